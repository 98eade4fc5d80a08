"""Ruling out whole branches of a noisy tree loses nothing."""

import itertools

import numpy as np
import pytest

import exponents as ex


def noisy_tree(seed, family, size=6):
    rng = np.random.default_rng(seed)
    edges = [(int(rng.integers(max(0, child - 2), child)), child) for child in range(1, size)]
    levels = rng.uniform(0, 0.06, size) * (rng.random(size) < 0.8)
    if family == "gaussian":
        tree = ex.GaussianTree({e: rng.uniform(0.2, 0.9) * rng.choice([-1, 1]) for e in edges})
    else:
        channels = {e: 0.5 * np.eye(2) + 0.5 * rng.dirichlet([1, 1], 2) for e in edges}
        tree = ex.DiscreteTree({0: rng.dirichlet([3, 3])}, channels)
    return tree.with_noise(levels)


def every_rate(model, method):
    swaps = model.forest.swaps()
    return sorted((ex.crossover_rate(model, *swap, method=method) for swap in swaps), key=float)


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(s, marks=pytest.mark.slow) for s in range(2, 40))]
)
@pytest.mark.parametrize(
    ("family", "method"),
    [
        *itertools.product(["gaussian", "discrete"], ["exact", "euclidean"]),
        ("gaussian", "unit-variance"),
    ],
)
def test_the_cheapest_swaps_are_those_of_solving_them_all(family, method, seed):
    model = noisy_tree(seed, family)
    rates, exponent = every_rate(model, method), ex.error_exponent(model, method=method)
    assert exponent.value == pytest.approx(rates[0].value, rel=1e-7)
    assert exponent.low >= min(rate.low for rate in rates) * (1 - 1e-7)
    if exponent.value > 0:
        listed = ex.crossover_table(model, method=method, limit=12)["rate"]
        assert list(map(float, listed)) == pytest.approx(list(map(float, rates[:12])), rel=1e-6)


def test_a_long_noisy_chain_has_the_exponent_of_a_short_one():
    long, short = (ex.DiscreteTree.chain([0.2] * edges).with_noise(0.05) for edges in (400, 4))
    exponent = ex.error_exponent(long)
    assert exponent.certified
    assert exponent.value == pytest.approx(ex.error_exponent(short).value, rel=1e-9)
