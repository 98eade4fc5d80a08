"""The kernel cache survives damage and races, and Ctrl-C never crashes a kernel's caller."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest

from exponents.runtime.kernel_cache import CacheEntries
from exponents.runtime.kernels import Kernel, kernel, small_job

ROOT = Path(__file__).parents[2]


def doubled(x):
    return 2 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "exponents"


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:100], lambda b: b[:-9] + b"0" * 9])
def test_a_damaged_entry_is_compiled_again(folder, damage):
    assert kernel(doubled)(2) == 4
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    second, third = kernel(doubled), kernel(doubled)
    assert (second(2), third(2)) == (4, 4)
    assert (len(second.stats.cache_misses), len(third.stats.cache_hits)) == (1, 1)


def test_a_full_disk_costs_only_the_cache(folder, monkeypatch):
    def refuse(path, content):
        path.touch()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert kernel(doubled)(2) == 4
    assert list(folder.iterdir()) == []


def test_writers_that_race_keep_each_entry_under_its_own_key(tmp_path):
    def write(key):
        for _ in range(50):
            CacheEntries(tmp_path, "kernel").save(key, [key] * 1000)

    writers = [threading.Thread(target=write, args=[key]) for key in (1, 2, 1, 2)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [CacheEntries(tmp_path, "kernel").load(key) for key in (1, 2)] == [
        [1] * 1000,
        [2] * 1000,
    ]


def test_only_the_first_small_jobs_run_uncompiled(folder, monkeypatch):
    monkeypatch.setattr(Kernel, "seconds_uncompiled", 0.0)
    function = kernel(doubled)
    with small_job():
        assert (function(2), function.signatures) == (4, [])
    monkeypatch.setattr(Kernel, "seconds_uncompiled", 1.0)
    with small_job():
        assert (function(2), len(function.signatures)) == (4, 1)


INTERRUPTED = """
import collections, os, signal, threading
import numpy as np
from exponents.runtime.kernels import kernel

Pair = collections.namedtuple("Pair", "first second")

@kernel
def slow(steps):
    total = np.zeros(2)
    for step in range(steps):
        total[step % 2] += np.sin(step)
    return Pair(total, total.copy())

heard = 0
for _ in range(6):  # The first interrupt falls in the compiler.
    try:
        threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            slow(10**6)
    except KeyboardInterrupt:
        heard += 1
    slow(1)
print(heard, signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_in_a_kernel_that_returns_a_named_tuple(tmp_path):
    script = tmp_path / "interrupted.py"
    script.write_text("import signal; signal.signal(2, signal.default_int_handler)" + INTERRUPTED)
    settings = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, script], env=settings, capture_output=True, timeout=120)
    assert (run.returncode, run.stdout.split(), run.stderr) == (0, [b"6", b"True"], b"")


def test_a_kernel_raises_what_its_code_raises(folder):
    @kernel
    def checked(values):
        if values[0] < 0:
            raise ValueError("negative")

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(ValueError, match="negative"):
        checked(-np.ones(1))
    assert signal.getsignal(signal.SIGINT) is handler
