"""Results made by hand, so that a test knows every digit."""

import math

import exponents as ex
from exponents.results.probabilities import Probability

NAMES = ["n_min 5% & $x", "<b>", "=1+1", "$a^$", "_first", "[1cm]", r"\input{x}~#", "β--é"]


def exact(value, **fields):
    return ex.Result.point(value, "exact", "exact", **fields)


def between(value, low, high, kind="estimate", **fields):
    return ex.Result(value=value, low=low, high=high, kind=kind, method="exact", **fields)


def rare(log10, spread=0.02, n=1):
    log = log10 * math.log(10)
    return Probability.from_logs(log, log - spread, log + spread, "estimate", "importance", n=n)


def awkward_tree():
    return ex.GaussianTree({(NAMES[0], name): 0.5 for name in NAMES[1:]})
