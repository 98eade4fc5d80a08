"""The ``exponents`` command: a thin shell over the public names."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from exponents.cli.arguments import parse
from exponents.cli.commands import COMMANDS
from exponents.cli.messages import worded
from exponents.runtime.checks import SolverError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, 1 where a solver fails."""
    # Leave at once: Python would otherwise wait for a kernel that is still compiling.
    previous = signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A code page cannot hold every node's name.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        print(COMMANDS[options.command](options).rstrip("\n"), flush=True)
    except BrokenPipeError:
        # Python flushes the stream again as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, SolverError) as error:
        print("exponents: error:", *worded(str(error)).split(), file=sys.stderr)
        return 2 if isinstance(error, ValueError | OSError) else 1
    finally:
        signal.signal(signal.SIGINT, previous)
    return 0
