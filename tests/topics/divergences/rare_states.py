"""Pairs of models with rare states, too large for a table, whose divergences are known."""

import functools

import mpmath
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import binom

import exponents as ex

LEAVES = 30


def from_laws(q, p):
    """The divergence and Chernoff information of two laws, as rows of weights of states."""
    with mpmath.workdps(50):
        q, p = (
            [mpmath.fdot(weights, column) for column in zip(*rows, strict=True)]
            for weights, rows in (q, p)
        )
        cells = [(a / sum(q), b / sum(p)) for a, b in zip(q, p, strict=True)]
        divergence = sum(a * mpmath.log(a / b) for a, b in cells)

        def log_sum(t):
            t = mpmath.mpf(float(t))
            return float(mpmath.log(sum(a**t * b ** (1 - t) for a, b in cells)) / divergence)

        least = minimize_scalar(log_sum, bounds=(0, 1)).fun
        return float(divergence), -float(least * divergence)


def hub(chances, ones, name="h"):
    """Binary leaves of a hidden hub, and the law of their sum."""
    emission = [[1 - one, one] for one in ones]
    model = ex.DiscreteTree(
        {name: chances}, {(name, leaf): emission for leaf in range(LEAVES)}, hidden=[name]
    )
    return model, (chances, [binom.pmf(range(LEAVES + 1), LEAVES, one) for one in ones])


def nested(first, second, one):
    """The hub's rare state is reached only through a rare state of a node above it."""
    steps = {("top", "h"): [[1, 0], [1 - second, second]]}
    steps |= {("h", leaf): [[0.8, 0.2], [1 - one, one]] for leaf in range(LEAVES)}
    model = ex.DiscreteTree({"top": [1 - first, first]}, steps, hidden=["top", "h"])
    return model, hub([1 - first * second, first * second], [0.2, one])[1]


def compared(first, second):
    return first[0], second[0], *from_laws(first[1], second[1])


def blocks(first, second, count):
    """Independent noisy chains of three nodes, with a rare state that children copy."""

    def model(rare, count):
        roots = {3 * i: [0.6, 0.4 - rare, rare] for i in range(count)}
        step = [[0.7, 0.3, 0], [0.2, 0.8, 0], [0.05, 0.05, 0.9]]
        steps = {(3 * i + j, 3 * i + j + 1): step for i in range(count) for j in (0, 1)}
        return ex.DiscreteTree(roots, steps).with_noise(1e-3)

    small = model(first, 1), model(second, 1)
    truths = (count * f(*small).value for f in (ex.divergence, ex.chernoff_information))
    return model(first, count), model(second, count), *truths


def only_together():
    """Two rare symptoms with equal chances in both models, which the second keeps apart."""
    rare = 1e-5
    fair = {leaf: [0.5, 0.5] for leaf in range(3, LEAVES)}

    def model(chances, others):
        steps = {
            ("h", leaf): np.eye(2)[[state >> leaf & 1 for state in range(4)]] for leaf in range(3)
        }
        return ex.DiscreteTree({"h": chances} | others, steps, hidden=["h"])

    laws = [[1 - 2 * rare + both, rare - both, rare - both, both] for both in (rare**2, 1e-100)]
    small = [model(law, {}) for law in laws]
    truths = (f(*small).value for f in (ex.divergence, ex.chernoff_information))
    return *(model(law, fair) for law in laws), *truths


KINDS = {
    "rare hub state, other leaves": lambda: compared(
        hub([1 - 1e-6, 1e-6], [0.1, 0.9]), hub([1 - 1e-6, 1e-6], [0.1, 0.6])
    ),
    "rare hub state, other chance": lambda: compared(
        hub([1 - 1e-6, 1e-6], [0.1, 0.9]), hub([1 - 1e-9, 1e-9], [0.1, 0.9], "g")
    ),
    "rare hub state beside a small common difference": lambda: compared(
        hub([1 - 1e-6, 1e-6], [0.1, 0.9]), hub([1.0], [0.1002])
    ),
    "seen only in the tail of a rare state": lambda: compared(
        hub([1 - 1e-12, 1e-12], [0.3, 0.7]), hub([1 - 3e-12, 3e-12], [0.3, 0.7])
    ),
    "two rare states with opposite tails": lambda: compared(
        hub([1 - 2e-9, 1e-9, 1e-9], [0.5, 0.2, 0.8]), hub([1 - 8e-9, 4e-9, 4e-9], [0.5, 0.2, 0.8])
    ),
    "a rare state below a rare state": lambda: compared(
        nested(1e-4, 1e-4, 0.9), nested(1e-4, 1e-4, 0.7)
    ),
    "noisy chains with rare states": lambda: blocks(1e-7, 1e-10, 10),
    "two rare states together": only_together,
    "no rare state": lambda: compared(hub([0.5, 0.5], [0.3, 0.7]), hub([0.3, 0.7], [0.2, 0.6])),
}


@functools.cache
def example(kind):
    """Two models, their divergence and their Chernoff information."""
    return KINDS[kind]()


def coverage(kind, runs):
    """For both measures, the intervals that hold the truth, and the median relative half-width."""
    q, p, *truths = example(kind)
    for measure, truth in zip((ex.divergence, ex.chernoff_information), truths, strict=True):
        results = [measure(q, p, rng=seed) for seed in range(runs)]
        assert {result.kind for result in results} == {"estimate"}
        widths = [(result.high - result.low) / (2 * truth) for result in results]
        yield sum(result.low <= truth <= result.high for result in results), np.median(widths)
