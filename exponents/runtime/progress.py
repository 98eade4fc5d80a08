"""Show a person that a long call is still working. Logs and quick calls get nothing."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

#: How long a call may take before anything is shown.
QUIET_SECONDS = 2.0


def _is_watched() -> bool:
    """Whether standard error leads to a terminal or a notebook."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def progress(total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Give a function that counts finished work; a bar appears once the run proves long."""
    start, done, bar = time.monotonic(), 0, None

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(amount)
        elif time.monotonic() - start > QUIET_SECONDS and _is_watched():
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, unit=f" {unit}", unit_scale=True, leave=False)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


@contextlib.contextmanager
def notice(text: str) -> Iterator[None]:
    """Show one line for the duration, and then clear it."""
    from tqdm import tqdm

    with tqdm(desc=text, bar_format="{desc}", leave=False, disable=not _is_watched()):
        yield
