import math

import numpy as np
import pytest

import exponents as ex
from exponents.probabilities.bounds.tilting_bound import _all_triples
from exponents.probabilities.bounds.upper_bounds import method_of_types
from exponents.rates.tied_trees import swaps
from tests.probabilities.agreement import gaussian_ring
from tests.references import REFERENCE, discrete_model


def bound(model, n, **options):
    return ex.error_probability(model, n, method="bound", **options)


@pytest.mark.parametrize("case", REFERENCE["rare"])
def test_gaussian_bound_is_within_three_decades(case):
    result = bound(ex.GaussianTree.chain(case["chain"]), case["n"])
    assert (result.kind, result.low, result.log10_high) == ("bound", 0, result.log10)
    assert 0 < result.log10 - case["log10_probability"] < 3


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ex.DiscreteTree.chain([0.2, 0.2]), {"ties": "fail"}),
        (ex.DiscreteTree.star([0.1, 0.2, 0.3], 3), {}),
        (discrete_model(REFERENCE["discrete"][6]), {}),
        (ex.DiscreteTree.chain([0.1, 0.2, 0.3]).with_noise(0.05), {}),
        (ex.GaussianTree.chain([0.1, 0.9, -0.3, 0.99]), {}),
        (ex.GaussianTree.chain([0.5, 0.6, 0.7]).with_noise(0.1), {}),
        (ex.GaussianTree.chain([0.99, 0.5, 0.9, 0.99]), {"crossover": ((1, 2), (0, 4))}),
        (ex.GaussianTree.star([0.5, 0.6, 0.7]), {"crossover": ((0, 1), (2, 3))}),
    ],
)
def test_bound_lies_above_the_probability_and_decays(model, options):
    watched = options.get("crossover")
    rate = ex.crossover_rate(model, *watched) if watched else ex.error_exponent(model)
    n = int(300 / rate.value)
    sampled = ex.error_probability(model, n, method="importance", rtol=0.3, rng=0, **options)
    assert sampled.log10_high < bound(model, n, **options).log10 < 0.7 * sampled.log10


def test_never_above_the_method_of_types():
    model, n = ex.DiscreteTree.chain([0.2] * 4), 5000
    rate = ex.error_exponent(model).value
    printed = math.log(4**2 * 3 // 2 * math.comb(n + 1 + 16, n + 1)) - n * rate
    assert method_of_types(n, 2, 24, rate) == pytest.approx(printed, rel=1e-8)
    assert bound(model, n).log10 < printed / math.log(10)


def test_an_open_certificate_uses_the_lower_end():
    # Where several trees are optimal an error may take two swaps, so the exponent is a bracket.
    model, n = gaussian_ring(), 10**9
    exponent = ex.error_exponent(model)
    assert exponent.low < exponent.high
    assert 0.999 * exponent.low < -bound(model, n).log10 * math.log(10) / n <= exponent.low


def test_triples_answer_for_every_crossover_once():
    rng = np.random.default_rng(0)
    model = ex.GaussianTree(
        {(int(rng.integers(v)), v): rng.uniform(0.1, 0.9) for v in range(1, 15)}
    )
    at_i, behind, at_k, beyond = _all_triples(model).ends
    crossovers = list(swaps(frozenset(map(model.link, model.edges)), 15))
    assert np.sum((at_i + behind) * (at_k + beyond)) == len(crossovers)


@pytest.mark.parametrize(
    ("model", "n", "value"),
    [
        (ex.GaussianTree.chain([0.5]), 100, 0),
        (ex.GaussianTree.chain([0.5, 0.0]), 10**6, 1),
        (ex.GaussianTree.chain([0.5, 0.6]), 3, 1),
        (ex.DiscreteTree.chain([0.2, 0.2]), 1, 1),
        (ex.DiscreteTree.symmetric({(0, 1): 0.1}, nodes=range(3)), 10**6, 1),
    ],
)
def test_trivial_bounds(model, n, value):
    assert bound(model, n).value == value
