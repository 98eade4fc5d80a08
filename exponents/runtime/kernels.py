"""Compile a loop with Numba, and cache it on disk without going stale."""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^(?:from|import) exponents\.([\w.]+)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile ``function`` on its first call; it runs serially and releases the GIL."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Like `kernel`, for a small helper of a hot loop: Numba pastes it into its callers."""
    return _compile(function, inline="always")


def reordering_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they vectorise."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def dual_use(function: Function) -> Function:
    """Leave ``function`` as plain Python, for many digits, and let kernels compile it too."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def _compile(function: Function, **options: Any) -> Function:
    # Numba watches only the kernel's own file, and names its cache after the function. With a
    # digest of every imported source in that name, an edit to a helper compiles afresh.
    function.__qualname__ += "_" + source_digest(Path(function.__code__.co_filename))
    jit = functools.partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:  # No folder is writable.
        return cast(Function, jit()(function))


@functools.cache
def source_digest(file: Path) -> str:
    """A digest of ``file`` and of the package's files that it imports, however indirectly."""
    found, waiting = {file}, [file]
    while waiting:
        new = _read(waiting.pop())[1] - found
        found |= new
        waiting += new
    return hashlib.sha256(b"".join(_read(each)[0] for each in sorted(found))).hexdigest()[:12]


@functools.cache
def _read(file: Path) -> tuple[bytes, set[Path]]:
    source = file.read_bytes()
    imported: set[Path] = set()
    for name in _IMPORT.findall(source.decode()):
        path = _PACKAGE.joinpath(*name.split("."))
        imported.update(path.glob("*.py") if path.is_dir() else [path.with_suffix(".py")])
    return source, imported
