"""Tables that underflow and terms that cancel, against sums in many digits."""

import itertools
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest

import exponents as ex

TINY = Fraction(1, 10**200)
mp = mpmath.MPContext()
mp.dps = 900


def assert_exactly(result, expected, rel=1e-9):
    assert result.kind == "exact"
    assert abs(mp.mpf(result.value) - expected) <= rel * expected
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def number(x):
    x = Fraction(str(x))
    return mp.mpf(x.numerator) / x.denominator


def by_classes(q, p):
    """Divergence and Chernoff information of two laws on classes with equal ratios inside."""
    divergence = mp.fsum(a * mp.log(a / b) for a, b in zip(q, p, strict=True))
    short = mpmath.MPContext()
    short.dps = 40 + max(0, -int(mp.log10(divergence)))
    logs = [(short.log(a), short.log(b)) for a, b in zip(q, p, strict=True)]
    low, high = short.zero, short.one
    for _ in range(60):
        t = (low + high) / 2
        terms = [short.exp(t * a + (1 - t) * b) for a, b in logs]
        slope = short.fdot(terms, [a - b for a, b in logs])
        low, high = (t, high) if slope < 0 else (low, t)
    return divergence, mp.mpf(-short.log(short.fsum(terms)))


def complete(size, coupling):
    """An Ising model on the complete graph, and the law of its number of positive spins."""
    model = ex.IsingModel(dict.fromkeys(itertools.combinations(range(size), 2), coupling))
    weights = [
        math.comb(size, k) * mp.exp(number(coupling) * (2 * k - size) ** 2 / 2)
        for k in range(size + 1)
    ]
    return model, [weight / mp.fsum(weights) for weight in weights]


def star(size, flip, noisy=False):
    """Leaves of a fair hidden hub, or noisy copies of one bit, and the law of their sum."""
    if noisy:
        model = ex.DiscreteTree.chain([0] * (size - 1)).with_noise(flip)
    else:
        model = ex.DiscreteTree.symmetric({("h", i): flip for i in range(size)}, hidden=["h"])
    a = number(flip)
    law = [math.comb(size, k) * a**k * (1 - a) ** (size - k) for k in range(size + 1)]
    return model, [(x + y) / 2 for x, y in zip(law, law[::-1], strict=True)]


def test_a_table_against_a_chain_whose_cells_underflow():
    uniform, chain = np.full([2] * 20, 2.0**-20), ex.DiscreteTree.chain([1e-18] * 19)
    expected = 19 * (-math.log(2) - math.log(1e-18) / 2)
    assert round(expected, 2) == 380.57
    assert_exactly(ex.divergence(uniform, chain), expected)


def test_cold_and_warm_complete_ising_models():
    (warm, q), (cold, p) = complete(20, 0.01), complete(20, 4)
    assert round(float(by_classes(q, p)[0]), 4) == 737.5989
    assert_exactly(ex.divergence(warm, cold), by_classes(q, p)[0])


def test_chains_that_always_and_never_flip():
    never, always = ex.DiscreteTree.chain([1e-200] * 2), ex.DiscreteTree.chain([1 - TINY] * 2)
    result = ex.chernoff_information(never, always)
    assert_exactly(result, 200 * math.log(10) - 2 * math.log(2))
    assert round(result.value, 4) == 459.1307
    assert_exactly(ex.j_divergence(never, always), 800 * math.log(10))


def pairs(size):
    gap = Fraction(1, 10**30)
    return [
        (complete, size, 0.01, 40),
        (complete, size, 30, 31),
        (complete, size, 4, 5),
        (complete, size, 0.05, 0.05 + 1e-9),
        (complete, size, Fraction(1, 20), Fraction(1, 20) + gap),
        (complete, size, 1e-200, 3e-200),
        (star, size, 0.3, 1e-200),
        (star, size, 0.3, TINY**2),
        (star, size, 0.2, 0.2 + 1e-11),
        (star, size, Fraction(1, 5), Fraction(1, 5) + gap),
        (lambda *given: star(*given, noisy=True), size, 0.1, 1 - TINY),
        (lambda *given: star(*given, noisy=True), size, 0.1, 0.1 + 1e-12),
    ]


@pytest.mark.parametrize(
    ("family", "size", "first", "second"),
    [*pairs(3), *(pytest.param(*pair, marks=pytest.mark.slow) for pair in pairs(19))],
)
def test_ising_hidden_and_noisy_models(family, size, first, second):
    (one, q), (other, p) = family(size, first), family(size, second)
    divergence, chernoff = by_classes(q, p)
    assert_exactly(ex.divergence(one, other), divergence)
    assert_exactly(ex.chernoff_information(one, other), chernoff)
    euclidean = mp.fsum((a - b) ** 2 / b for a, b in zip(q, p, strict=True)) / 2
    assert abs(ex.divergence(one, other, method="euclidean").value / euclidean - 1) < 1e-9


def test_a_margin_that_dies_out_along_a_chain_is_not_a_forbidden_state():
    def chain(stay):
        steps = {(i, i + 1): [[1, 0], [1 - stay, stay]] for i in range(1100)}
        return ex.DiscreteTree({0: [0, 1]}, steps)

    sticky, leaky = chain(1), chain(0.5)
    assert_exactly(ex.divergence(sticky, leaky), 1100 * math.log(2))
    assert ex.divergence(leaky, sticky).value == math.inf


@pytest.mark.parametrize(
    ("a", "b"),
    [(0.5, 1 - TINY), (1 - TINY, 1 - 2 * TINY), (0.5, 1 - TINY**2), (1e-200, 3e-200)],
)
def test_gaussian_correlations_near_their_limits(a, b):
    x, y = number(a), number(b)
    expected = (1 - x * y) / (1 - y * y) - 1 - mp.log((1 - x * x) / (1 - y * y)) / 2
    one, other = ex.GaussianTree.chain([a]), ex.GaussianTree.chain([b])
    assert_exactly(ex.divergence(one, other), expected)
    assert_exactly(ex.divergence(one.with_noise([TINY**4, 0]), other), expected)
    assert 0 < ex.chernoff_information(one, other).value < expected
    assert_exactly(ex.salient_subset(one, other, 2), expected)


def test_gaussian_scales_past_the_range_of_floats():
    wide, narrow = (ex.GaussianTree({}, nodes=[0], scales=x) for x in (1e200, 1e-200))
    assert_exactly(ex.divergence(wide, narrow), mp.mpf(10) ** 800 / 2)
    assert_exactly(ex.divergence(narrow, wide), 400 * math.log(10) - 0.5)
    ratio = 800 * math.log(10)  # Of the variances, as a logarithm.
    assert_exactly(ex.chernoff_information(wide, narrow), (ratio - 1 - math.log(ratio)) / 2)


@pytest.mark.slow
def test_large_gaussians_that_nearly_agree():
    def noisy(rho):
        return ex.GaussianTree({(2 * i, 2 * i + 1): rho for i in range(40)}).with_noise(1)

    x, y = mp.mpf(1) / 4, (number(0.5) + number(1e-30)) / 2
    expected = 40 * ((1 - x * y) / (1 - y * y) - 1 - mp.log((1 - x * x) / (1 - y * y)) / 2)
    one, other = noisy(0.5), noisy(Fraction(1, 2) + Fraction(1, 10**30))
    assert_exactly(ex.divergence(one, other), expected)
    assert_exactly(ex.chernoff_information(one, other), expected / 4)


def two_groups():
    rng = np.random.default_rng(0)
    first, second = (pd.DataFrame(rng.integers(0, 3, (200, 3)), columns=list("abc")) for _ in "12")
    second["b"] = second["b"].clip(upper=1)
    return first, second


def test_fitted_trees_are_a_finite_distance_apart_where_a_group_lacks_a_state():
    first, second = two_groups()
    one, other = ex.chow_liu(first), ex.chow_liu(second)
    declared = ex.divergence(one, ex.chow_liu(second, states=range(3))).value
    assert ex.divergence(one, other).value == pytest.approx(declared, rel=0.01)
    assert ex.j_divergence(one, other).value == pytest.approx(ex.j_divergence(other, one).value)
    assert ex.salient_subset(one, other, 1).nodes == ("b",)
    assert ex.salient_subset(one, other, 1).value < math.inf
    assert ex.divergence(one, ex.chow_liu(second, pseudocount=0)).value == math.inf


def test_groups_that_were_binned_separately_are_refused_with_the_remedy():
    rng = np.random.default_rng(0)
    first, second = (rng.normal(size=(200, 3)) for _ in range(2))
    one = ex.chow_liu(first, bins=3)
    with pytest.raises(ValueError, match=r"different bins.*states=pooled\.states"):
        ex.divergence(one, ex.chow_liu(second, bins=3))
    states = ex.chow_liu(np.vstack([first, second]), bins=3).states
    assert 0 < ex.divergence(*(ex.chow_liu(x, states=states) for x in (first, second))).value < 0.5


@pytest.mark.parametrize("rho", [1 - 1e-10, 1 - TINY])
def test_long_gaussian_chains_with_correlations_near_one(rho):
    def edges(correlation, count):
        return ex.GaussianTree({(2 * i, 2 * i + 1): correlation for i in range(count)})

    def curve(t):
        mixed = (1 - t) * mp.mpf(0.5) + t * number(rho)
        return (
            mp.log(1 - mixed**2) - (1 - t) * mp.log(0.75) - t * mp.log(1 - number(rho) ** 2)
        ) / 2

    result = ex.chernoff_information(edges(0.5, 50), edges(rho, 50))
    best = mp.mpf(result.weight)
    assert curve(best) >= max(curve(best - 1e-6), curve(best + 1e-6))
    assert_exactly(result, 50 * curve(best))
