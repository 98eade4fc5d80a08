"""The disk cache of compiled kernels.

Numba's own cache watches only the file that holds a kernel, numbers its entries without a lock,
and fails for good on a file that was cut short. Here an entry is one file, named after everything
that decides its content and guarded by a checksum. Processes that compile at once write equal
files, and a damaged one is compiled again.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^(?:from|import) exponents\.([\w.]+)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(FunctionCache):
    """Numba's cache of one function, with its files replaced by `CacheEntries`."""

    def __init__(self, function: Callable[..., object], options: Mapping[str, object]) -> None:
        super().__init__(function)
        chosen = numba.config.CACHE_DIR
        folder = Path(chosen, "exponents") if chosen else Path(self.cache_path)
        settings = {name: sorted(x) if isinstance(x, set) else x for name, x in options.items()}
        sources = source_digest(Path(function.__code__.co_filename))
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        build = _digest((function.__module__, function.__qualname__, settings, sources, versions))
        self.entries = self._cache_file = CacheEntries(folder, f"{function.__name__}-{build}")

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only the next compilation.
            super().save_overload(signature, compiled)


class CacheEntries:
    """The files of one kernel: one for each signature and processor."""

    def __init__(self, folder: Path, stem: str) -> None:
        self._folder, self._stem = folder, stem

    def any(self) -> bool:
        return any(self._folder.glob(f"{self._stem}-*.nbc"))

    def load(self, key: object) -> object:
        """The entry under ``key``, or None if it is missing or damaged."""
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return pickle.loads(content) if hashlib.sha256(content).digest() == checksum else None

    def save(self, key: object, compiled: object) -> None:
        content, draft = dumps(compiled), self._folder / f"{uuid.uuid4().hex}.tmp"
        self._folder.mkdir(exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        return self._folder / f"{self._stem}-{_digest(key)}.nbc"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@functools.cache
def source_digest(file: Path) -> str:
    """A digest of ``file`` and of the package's files that it imports, however indirectly."""
    found, waiting = {file}, [file]
    while waiting:
        new = _source_and_imports(waiting.pop())[1] - found
        found |= new
        waiting += new
    sources = b"".join(_source_and_imports(each)[0] for each in sorted(found))
    return hashlib.sha256(sources).hexdigest()


@functools.cache
def _source_and_imports(file: Path) -> tuple[bytes, set[Path]]:
    source = file.read_bytes()
    imported: set[Path] = set()
    for name in _IMPORT.findall(source.decode()):
        path = _PACKAGE.joinpath(*name.split("."))
        imported.update(path.glob("*.py") if path.is_dir() else [path.with_suffix(".py")])
    # How kernels are stored and called does not change their code.
    return source, imported - {_PACKAGE / "runtime" / "kernels.py"}
