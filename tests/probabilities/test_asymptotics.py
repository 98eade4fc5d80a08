import math

import numpy as np
import pytest

import exponents as ex
from tests.references import REFERENCE, discrete_model


def asymptotic(model, n, **options):
    return ex.error_probability(model, n, method="asymptotic", **options)


def relative_gap(model, n, rtol=0.03, **options):
    approximate = asymptotic(model, n, **options)
    sampled = ex.error_probability(model, n, method="importance", rtol=rtol, rng=0, **options)
    return abs(10 ** (approximate.log10 - sampled.log10) - 1)


@pytest.mark.parametrize("case", REFERENCE["rare"])
def test_rare_reference_values(case):
    result = asymptotic(ex.GaussianTree.chain(case["chain"]), case["n"])
    assert result.kind == "approximation"
    allowed = 3 * case["relative_standard_error"] + 3 / case["n"]
    assert abs(10 ** (result.log10 - case["log10_probability"]) - 1) < allowed


@pytest.mark.parametrize(
    ("model", "triples"),
    [(ex.DiscreteTree.chain([0.2] * 4), 3), (ex.DiscreteTree.star([0.8] * 4), 6)],
)
def test_tandon_tan_zhu_expansion(model, triples):
    u, n = 0.2, 300
    rate = -math.log(1 - u * (1 - math.sqrt(4 * u * (1 - u))))
    s, z = u * math.sqrt(4 * u * (1 - u)) * math.exp(rate), math.sqrt(u / (1 - u))
    h = math.exp(-n * rate) / math.sqrt(2 * math.pi * s * n) * (1 + (1 - 3 * s) / (8 * s * n))
    f = h / (1 - z) * (1 - z * (1 + z) / (2 * (1 - z) ** 2 * s * n))
    result = asymptotic(model, n)
    assert result.value == pytest.approx((2 * f - h) * triples, rel=1e-10)
    assert "agreement counts" in result.notes[0]


@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        # Both signs of a weak edge; a lattice, worth 25%; curvature, worth 30% or more.
        (ex.GaussianTree.chain([0.1, 0.02]), 12_000, {}),
        (ex.DiscreteTree.chain([0.02, 0.03]), 3000, {}),
        (discrete_model(REFERENCE["discrete"][9]), 30_000, {}),
        (ex.GaussianTree.chain([0.5, 0.6, 0.7]).with_noise(0.1), 1000, {}),
        (ex.GaussianTree.star([0.5, 0.6, 0.7]), 1000, {"crossover": ((0, 1), (2, 3))}),
    ],
)
def test_agrees_with_importance_sampling(model, n, options):
    assert relative_gap(model, n, **options) < 0.07


@pytest.mark.parametrize(
    ("model", "n", "options", "reason"),
    [
        (ex.DiscreteTree.chain([0.2, 0.2]), 10, {}, "corrections are not small"),
        (ex.GaussianTree.star([0.5] * 12), 60, {}, "corrections are not small"),
        (discrete_model(REFERENCE["discrete"][6]), 2000, {}, "corrections are not small"),
        (ex.GaussianTree.chain([0.5] * 3), 1000, {"wrong_edges": 1}, "wrong_edges=0"),
        (ex.GaussianTree.chain([0.5, 0.0]), 1000, {}, "does not decay"),
        (ex.GaussianTree({(0, 1): 0.5}, nodes=range(3)), 1000, {}, "forest"),
        (ex.Gaussian([[1, 0.6, 0.3], [0.6, 1, 0.3], [0.3, 0.3, 1]]), 1000, {}, "several optimal"),
    ],
)
def test_refusals(model, n, options, reason):
    with pytest.raises(ValueError, match=f"{reason}.*use method="):
        asymptotic(model, n, **options)


def test_two_nodes_cannot_err():
    assert asymptotic(ex.GaussianTree.chain([0.5]), 100).value == 0


def random_tree(rng, kind):
    size = int(rng.integers(3, 8))
    edges = [(int(rng.integers(v)), v) for v in range(1, size)]
    if kind == 0:
        return ex.GaussianTree({e: rng.uniform(0.05, 0.97) for e in edges})
    if kind == 1:
        return ex.GaussianTree(dict.fromkeys(edges, rng.uniform(0.1, 0.95))).with_noise(0.2)
    states = int(rng.choice([2, 2, 3]))
    if kind == 2:
        return ex.DiscreteTree.symmetric({e: rng.uniform(0.01, 0.45) for e in edges}, states)
    if kind == 3:
        return ex.DiscreteTree.symmetric(dict.fromkeys(edges, rng.uniform(0.01, 0.45)))
    rows = {e: rng.dirichlet([1] * states, states) for e in edges[:3]}
    return ex.DiscreteTree({0: rng.dirichlet([2] * states)}, rows)


@pytest.mark.slow
def test_accuracy_where_it_answers():
    rng, gaps = np.random.default_rng(0), []
    for case in range(300):
        model = random_tree(rng, case % 5)
        n = 5 + int(2 * 40 ** rng.random() / ex.error_exponent(model).value)
        try:
            asymptotic(model, n)
        except ValueError:
            continue
        gaps.append(relative_gap(model, n))
    print(len(gaps), np.quantile(gaps, [0.5, 0.95, 1]))
    assert len(gaps) > 200
    assert np.quantile(gaps, 0.95) < 0.1
    assert max(gaps) < 0.25
