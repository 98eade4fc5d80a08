"""The command line's grammar."""

import argparse
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NoReturn

from exponents.runtime.checks import MAX_DIGITS, MAX_STATES, real_number, whole_number

#: Maps each choice of ``--learner`` to its name in a caption.
LEARNERS = {
    "chow-liu": "Chow-Liu",
    "clthres": "CLThres",
    "agreement": "Agreement counts",
    "sign": "Agreement of signs",
}

_NEGATIVE = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
_WHOLE = r"\d[\d_]*(\.\d*)?([eE]\+?\d{1,3})?"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Read the arguments; bad ones raise ``ValueError``."""
    parser = _Parser(
        prog="exponents",
        description="Error exponents, error probabilities and sample sizes for learning trees.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")

    def command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        epilog = f"example: exponents {name} {example}"
        return commands.add_parser(name, help=summary, description=summary, epilog=epilog)

    compare = command("compare", "compare the star, a hybrid and the sorted chain", "0.2 0.5 0.8")
    compare.add_argument(
        "parameters",
        nargs="+",
        type=str.strip,
        metavar="PARAMETER",
        help="0.25 or 1/4, one an edge",
    )
    _add_questions(compare)
    tree = command("tree", "answer for any tree", "a-b:0.6 b-c:0.4 --error 0.01")
    tree.add_argument(
        "edges", nargs="+", type=_edge, metavar="U-V:PARAMETER", help="an edge and its parameter"
    )
    _add_questions(tree)
    papers = command("papers", "regenerate the published tables and figures", "figures --quick")
    papers.add_argument("outdir", type=Path, metavar="OUTDIR", help="the folder to write to")
    papers.add_argument("--quick", action="store_true", help="use fewer trials and points")
    return parser.parse_args(_regrouped(arguments))


def _add_questions(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--family",
        choices=["gaussian", "binary"],
        help="parameters are correlations (gaussian, the default) or flip probabilities (binary)",
    )
    add(
        "--states",
        type=_whole("the number of states", 2, MAX_STATES),
        help="states of a symmetric tree; with --family gaussian, equally likely bins of each node",
    )
    add(
        "--noise",
        type=str.strip,
        help="on every node: the variance that is added, or the chance that its state changes",
    )
    add("--learner", choices=LEARNERS, default="chow-liu", help="default: chow-liu")
    add(
        "--wrong-edges",
        type=_whole("the number of wrong edges", 0),
        default=0,
        metavar="K",
        help="a tree with at most this many wrong edges counts as right (default 0)",
    )
    add(
        "--n",
        nargs=1,
        action="extend",
        type=_whole("a sample size", 1),
        help="sample sizes, one or more, at which to find the error probability",
    )
    add(
        "--error",
        type=_target,
        help="find the sample size for this error probability, and the least for any learner",
    )
    add("--trials", type=_whole("trials", 1), help="use plain simulation with this many trials")
    add("--seed", type=_whole("the seed", 0), default=0, help="seed of the simulations (default 0)")
    add("--digits", type=_whole("digits", 1, MAX_DIGITS), help="digits of the exponents")
    add("--format", choices=["text", "latex", "csv", "json"], default="text", help="default: text")


def _regrouped(arguments: Sequence[str]) -> list[str]:
    """Let ``--n`` take several sizes without swallowing parameters, and let those be negative."""
    regrouped: list[str] = []
    for argument in arguments:
        if regrouped[-2:-1] == ["--n"] and re.fullmatch(_WHOLE, argument) and float(argument) > 1:
            regrouped.append("--n")
        # argparse takes -1/2 and -1e-3 for options, unless a space comes first.
        regrouped.append(" " + argument if _NEGATIVE.match(argument) else argument)
    return regrouped


def _whole(name: str, least: int, most: float = float("inf")) -> Callable[[str], int]:
    def read(text: str) -> int:
        text = text.strip()
        number = Decimal(text) if re.fullmatch(_WHOLE, text) else None
        value = int(number) if number is not None and number == int(number) else text
        try:
            return whole_number(value, name, least, most)
        except ValueError as error:
            raise argparse.ArgumentTypeError(error) from None

    return read


def _target(text: str) -> float:
    try:
        return real_number(float(text), "error", 0, 1)
    except ValueError:
        message = f"the error must be a number in (0, 1), not {text.strip()!r}"
        raise argparse.ArgumentTypeError(message) from None


def _edge(text: str) -> tuple[tuple[str, str], str]:
    pair, _, parameter = text.rpartition(":")
    names = [name.strip() for name in pair.split(" - " if " - " in pair else "-")]
    if len(names) != 2 or not all(names):
        raise argparse.ArgumentTypeError(
            f"an edge is written a-b:0.6, or 'x-ray - age:0.6' if a name has a hyphen, not {text!r}"
        )
    return (names[0], names[1]), parameter
