"""Compile a loop with Numba, cache it on disk, and keep Ctrl-C safe around it."""

import _signal  # type: ignore[import-not-found]  # `signal` without its enums, ten times as fast
import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from types import FrameType
from typing import ClassVar, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from exponents.runtime.kernel_cache import KernelCache
from exponents.runtime.progress import QUIET_SECONDS, notice

Function = TypeVar("Function", bound=Callable[..., object])

# Once small jobs have run uncompiled for this long, more are likely to follow, and compiling pays.
_UNCOMPILED_SECONDS = 0.1
_POLL_SECONDS = 0.05
# The signals whose handlers commonly raise: Ctrl-C, a test's timeout, and a request to stop.
_HELD = [vars(_signal)[name] for name in ("SIGINT", "SIGALRM", "SIGTERM") if hasattr(_signal, name)]


def kernel(function: Function) -> Function:
    """Compile ``function`` on its first call; it runs serially and releases the GIL.

    Ctrl-C is heard when it returns, so one call should take well under a second.
    """
    return _kernel(function)


def inlined(function: Function) -> Function:
    """Like `kernel`, for a small helper of a hot loop: Numba pastes it into its callers."""
    return _kernel(function, inline="always")


def reordering_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they vectorise."""
    return _kernel(function, fastmath={"reassoc", "contract", "nsz"})


def dual_use(function: Function) -> Function:
    """Leave ``function`` as plain Python, for many digits, and let kernels compile it too."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def dual_use_inlined(function: Function) -> Function:
    """Like `dual_use`, but inlined: on a small table, passing the arrays is half the cost."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


def _kernel(function: Function, **options: object) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "boundscheck": None}
    options |= {"no_cfunc_wrapper": True}  # No kernel is called from C, so that need not compile.
    dispatcher = Kernel(function, targetoptions=options)
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        dispatcher._cache = KernelCache(function, options)
    return cast(Function, dispatcher)


class _ThreadState(threading.local):
    in_small_job = False
    #: The signals that arrived during the kernel that is running.
    pending: tuple[int, ...] = ()
    handlers: Sequence[tuple[int, Callable[[int, FrameType], object]]] = ()


_thread = _ThreadState()


@contextlib.contextmanager
def small_job(is_small: bool = True, seconds: float = _UNCOMPILED_SECONDS) -> Iterator[None]:
    """Spare a newcomer's first calls the compiler: run kernels that were never compiled as Python.

    A job is small if it takes a fraction of a second that way. Its kernels must mean the same in
    Python, so they may not rely on intrinsics or on the overflow of plain integers. Once the
    process has run kernels that way for ``seconds``, they are compiled after all.
    """
    if not is_small or _thread.in_small_job or Kernel.seconds_uncompiled > seconds:
        yield
        return
    _thread.in_small_job = True
    try:
        yield
    finally:
        _thread.in_small_job = False


class Kernel(CPUDispatcher):
    """A compiled function, as Python calls it.

    Numba runs Python code to wrap the arrays and tuples that a kernel returns, and crashes if that
    code raises, as on Ctrl-C. So signals are held back until the call is over.
    """

    #: Totals over this process.
    seconds_uncompiled: ClassVar[float] = 0.0
    seconds_compiling: ClassVar[float] = 0.0
    _on_disk: bool | None = None

    def __call__(self, *arguments: object, **keywords: object) -> object:
        if _thread.in_small_job and not self._is_compiled():
            return self._run_uncompiled(arguments, keywords)
        if threading.get_ident() != threading.main_thread().ident:
            return super().__call__(*arguments, **keywords)
        held = [(number, each) for number in _HELD if callable(each := _signal.getsignal(number))]
        try:
            for number, _ in held:
                _signal.signal(number, _note_signal)
            _thread.handlers = held
            return super().__call__(*arguments, **keywords)
        finally:
            for number, handler in held:
                _signal.signal(number, handler)
            if _thread.pending:
                _deliver_signals()

    def _is_compiled(self) -> bool:
        if self._on_disk is None:
            self._on_disk = isinstance(self._cache, KernelCache) and self._cache.entries.any()
        return self._on_disk or bool(self.overloads)

    def _run_uncompiled(self, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        # Kernels call one another, so the total is set and not added to.
        origin = time.thread_time() - Kernel.seconds_uncompiled
        with np.errstate(all="ignore"):
            result = self.py_func(*arguments, **keywords)
        Kernel.seconds_uncompiled = time.thread_time() - origin
        return result

    def _compile_for_args(self, *arguments: object) -> object:
        """Compile on another thread, so that this one can hear Ctrl-C and say why it waits."""
        with contextlib.ExitStack() as cleanup:
            compiler = ThreadPoolExecutor(1)
            cleanup.callback(compiler.shutdown, wait=False)
            compiled, shown = compiler.submit(super()._compile_for_args, *arguments), False
            while not wait([compiled], _POLL_SECONDS).done:
                _deliver_signals()
                if self._cache_misses and not shown:
                    Kernel.seconds_compiling += _POLL_SECONDS
                    if shown := Kernel.seconds_compiling > QUIET_SECONDS:
                        cleanup.enter_context(notice("compiling for this machine, once only ..."))
            return compiled.result()


def _note_signal(number: int, frame: FrameType | None) -> None:
    _thread.pending += (number,)


def _deliver_signals() -> None:
    """Call the program's own handlers, which may raise."""
    pending, _thread.pending = _thread.pending, ()
    for number, handler in _thread.handlers:
        if number in pending:
            handler(number, sys._getframe())
