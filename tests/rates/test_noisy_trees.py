"""Ruling out whole branches of a noisy tree loses nothing."""

import itertools

import numpy as np
import pytest

import exponents as ex
from exponents.rates.closed_forms import noisy_triple_rate


def noisy_tree(seed, family, size=6):
    rng = np.random.default_rng(seed)
    edges = [(int(rng.integers(max(0, child - 2), child)), child) for child in range(1, size)]
    levels = rng.uniform(0, 0.06, size) * (rng.random(size) < 0.8)
    if family == "gaussian":
        tree = ex.GaussianTree({e: rng.uniform(0.2, 0.9) * rng.choice([-1, 1]) for e in edges})
    elif family == "symmetric":
        tree = ex.DiscreteTree.symmetric(
            {e: rng.choice([0.1, 0.6]) + rng.uniform(0, 0.3) for e in edges}
        )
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
        ("symmetric", "exact"),
    ],
)
def test_the_cheapest_swaps_are_those_of_solving_them_all(family, method, seed):
    model = noisy_tree(seed, family)
    rates, exponent = every_rate(model, method), ex.error_exponent(model, method=method)
    assert exponent.value == pytest.approx(rates[0].value, rel=1e-7)
    assert exponent.low == exponent.high
    if exponent.value > 0:
        listed = ex.crossover_table(model, method=method, limit=12)["rate"]
        assert list(map(float, listed)) == pytest.approx(list(map(float, rates[:12])), rel=1e-6)


def test_a_long_noisy_chain_has_the_exponent_of_a_short_one():
    long, short = (ex.DiscreteTree.chain([0.2] * edges).with_noise(0.05) for edges in (400, 4))
    exponent = ex.error_exponent(long)
    assert exponent.certified
    assert exponent.value == pytest.approx(ex.error_exponent(short).value, rel=1e-9)


def test_weak_noisy_edges_are_exact_though_their_disjoint_pairs_are_not_convex():
    exponent = ex.error_exponent(ex.DiscreteTree.chain([0.42] * 99).with_noise(0.05))
    triple = ex.DiscreteTree.chain([0.42] * 2).with_noise(0.05).joint()
    edge_only, pair_only = 2 * triple[0, 0, 1], 2 * triple[0, 1, 0]
    assert exponent.certified
    assert exponent.value == pytest.approx(-np.log1p(-((edge_only**0.5 - pair_only**0.5) ** 2)))


@pytest.mark.parametrize("digits", [None, 25])
def test_a_noisy_star_is_decided_by_its_weakest_and_strongest_leaves(digits):
    rho = np.linspace(0.2, 0.8, 300)
    many, two = (ex.GaussianTree.star(each).with_noise(0.1) for each in (rho, rho[[0, -1]]))
    exponent = ex.error_exponent(many, digits=digits)
    assert (exponent.kind, exponent.edge, exponent.pair) == ("exact", (0, 1), (1, 300))
    assert (
        abs(exponent.value - ex.error_exponent(two, digits=digits).value) < 1e-12 * exponent.value
    )


@pytest.mark.parametrize("flips", [[0, 0.3], [1e-200, 0.2], [0.5 - 1e-9, 0.3], [0.9, 0.8]])
def test_the_closed_form_for_triples_covers_clean_chains(flips):
    model = ex.DiscreteTree.chain(flips)
    expected = ex.crossover_rate(model, (0, 1), (0, 2), digits=20).value
    assert noisy_triple_rate(model, (0, 1, 2), 10) == pytest.approx(
        float(expected), rel=1e-10, abs=0
    )
