"""Run ``python -m tests.benchmarks [AREA ...]`` for Markdown tables of ratios and of growth.

Each ``bench_AREA.py`` yields ``ratios()``. The area ``growth`` is the report in ``growth.py``.
"""

import importlib
import os
import sys
from pathlib import Path

for variable in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"


def ratio_lines(area):
    yield "| job | against | ours | theirs | ratio | target |\n|---|---|--:|--:|--:|--:|"
    for row in importlib.import_module(f"tests.benchmarks.bench_{area}").ratios():
        ratio = row.theirs / row.ours
        target = f"{row.target:g}" + (" (missed)" if ratio < row.target else "")
        shown = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}"
        times = f"{row.ours:.2g} s | {row.theirs:.2g} s"
        yield f"| {row.job} | {row.rival} | {times} | {shown} | {target} |"


areas = sorted(file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*"))
for area in sys.argv[1:] or [*areas, "growth"]:
    print(f"\n### {area}\n")
    growth = area == "growth" and importlib.import_module("tests.benchmarks.growth")
    for line in growth.report() if growth else ratio_lines(area):
        print(line, flush=True)
