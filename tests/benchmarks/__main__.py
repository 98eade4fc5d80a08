"""Run ``python -m tests.benchmarks [AREA ...]``: each ``bench_AREA.py`` yields ``ratios()``."""

import importlib
import os
import sys
from pathlib import Path

for variable in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

areas = sorted(file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*"))
print("| job | against | ours | theirs | ratio | target |\n|---|---|--:|--:|--:|--:|")
for area in sys.argv[1:] or areas:
    for row in importlib.import_module(f"tests.benchmarks.bench_{area}").ratios():
        ratio = row.theirs / row.ours
        missed = " (missed)" if ratio < row.target else ""
        print(
            f"| {row.job} | {row.rival} | {row.ours:.3g} s | {row.theirs:.3g} s "
            f"| {ratio:.3g} | {row.target:g}{missed} |",
            flush=True,
        )
