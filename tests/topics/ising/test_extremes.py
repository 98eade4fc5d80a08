"""Values that floats would cancel or underflow, against closed forms."""

import math
from fractions import Fraction

import mpmath
import networkx as nx
import numpy as np
import pytest

import exponents as ex
from tests.models.ising.brute import on_graph


def close(value):
    return pytest.approx(value, rel=1e-9, abs=0)


@pytest.mark.parametrize(("coupling", "steps"), [(0.1, 20), (1e-17, 2), (-1e-100, 3)])
def test_small_correlations_along_chains_and_rings(coupling, steps):
    t = math.tanh(coupling)
    chain, ring = (on_graph(g, coupling) for g in (nx.path_graph(30), nx.cycle_graph(2 * steps)))
    for model, expected in (chain, t**steps), (ring, 2 * t**steps / (1 + t ** (2 * steps))):
        walked = ex.walk_correlation(model, 0, steps)
        assert (walked.value, walked.kind) == (close(expected), "exact")
        assert model.correlation(0, steps) == close(expected)
        assert model.correlations()[0, steps] == close(expected)
    cut = ex.walk_correlation(chain, 0, steps, depth=steps - 1)
    assert cut.low < t**steps < cut.high


def test_results_below_the_floats_are_not_called_zero():
    def log(result):
        return float(mpmath.log(result.value))

    chain = on_graph(nx.path_graph(4), 1e-200)
    assert log(ex.walk_correlation(chain, 0, 3)) == close(-600 * math.log(10))
    biased = ex.IsingModel({(0, 1): 0.3}, fields=[0, -500])
    rare = -1000
    assert log(ex.walk_tree(biased, 1)) == close(rare)
    assert log(ex.corr_thres_exponent(biased)) == close(rare)
    frustrated = ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3, (2, 3): 0.3, (3, 0): -0.3})
    assert ex.walk_correlation(frustrated, 0, 2).value == frustrated.correlation(0, 2) == 0


def test_small_fields_give_small_mean_products():
    model = ex.IsingModel(
        {(0, 1): 1e-30, (3, 4): 1}, nodes=range(5), fields=[1e-20, 0, 1e-20, 0, 0]
    )
    assert model.correlations()[0].tolist() == close([1, 1e-30, 1e-40, 0, 0])
    assert ex.walk_correlation(model, 1, 2).value == close(1e-70)
    assert ex.walk_correlation(model, 0, 3).value == model.correlation(0, 3) == 0


@pytest.mark.parametrize("fields", [None, 30])
@pytest.mark.parametrize("coupling", [1e-60, 0.3, 100])
def test_the_equal_tree_keeps_tiny_probabilities_and_informations(coupling, fields):
    model = on_graph(nx.star_graph(3), coupling, fields=fields)
    tree = model.to_tree()
    assert tree.joint([1, 2]) == close(model.joint([1, 2]))
    assert tree.mutual_information(1, 2) == close(model.mutual_information(1, 2))
    assert model.marginals()[1] == close(tree.joint([1]))


@pytest.mark.parametrize("coupling", [1e-6, 1e-17, 1e-200])
def test_the_exponent_of_weak_couplings(coupling):
    chain = on_graph(nx.path_graph(3), coupling)
    for rate in (
        ex.corr_thres_exponent(chain, threshold=coupling / 2),
        ex.corr_thres_exponent(chain),
    ):
        assert float(rate.value / coupling / coupling) == pytest.approx(
            1 / 8, rel=5 * coupling + 1e-12
        )
        assert str(rate)
    n = ex.ising_sufficient_samples(chain)
    assert float(n.value * Fraction(coupling) ** 2) == pytest.approx(8 * math.log(240), rel=1e-5)
    assert str(n)
    assert str(ex.ising_sufficient_samples(ex.IsingEnsemble(100, 2, coupling)))


@pytest.mark.parametrize("couplings", [(20, 25), (25, 20), (900, 500)])
def test_the_exponent_tells_strong_couplings_apart(couplings):
    model = ex.IsingModel(dict(zip([(0, 1), (2, 3)], couplings, strict=True)))
    rate, rare = ex.corr_thres_exponent(model, threshold=0.999), 0.0005
    assert rate.pair == model.edges[np.argmin(couplings)]
    entropy = -rare * math.log(rare) - (1 - rare) * math.log1p(-rare)
    assert rate.value == close(2 * min(couplings) * rare - entropy)


def test_the_best_exponent_is_chernoffs_information():
    """Disagreements are Poisson, at the rates r and 2 r."""
    rate = ex.corr_thres_exponent(on_graph(nx.path_graph(3), 30))
    middle = 1 / math.log(2)
    assert rate.value == close(math.exp(-60) * (middle * math.log(middle) - middle + 1))


def test_a_threshold_on_a_correlation_has_no_exponent():
    chain = on_graph(nx.path_graph(3), 0.3)
    for pair in (0, 1), (0, 2):
        assert ex.corr_thres_exponent(chain, threshold=chain.correlation(*pair)).value == 0


def test_a_margin_outlasts_a_tanh_that_rounds_to_one():
    decay = ex.ising_conditions(ex.IsingModel({(0, 1): 30})).decay
    assert (decay.holds, decay.margin) == (True, close(2 * math.exp(-60)))
    assert str(ex.ising_conditions(ex.IsingModel({(0, 1): 5000})))


@pytest.mark.parametrize(("d", "degree", "n"), [(60, 1, 25), (5, 1e-200, 1), (12, 1e-30, 3)])
def test_a_floor_below_the_floats_keeps_its_logarithm(d, degree, n):
    pairs, names, floor = math.comb(d, 2), 2 ** (n * d), 0
    chance = mpmath.mpf(degree) / d
    for edges in range(pairs + 1):
        count = math.comb(pairs, edges)
        floor += max(0, count - names) * chance**edges * (1 - chance) ** (pairs - edges)
        names = max(0, names - count)
    assert ex.ising_error_floor(d, degree, n).log10 == close(float(mpmath.log10(floor)))


def test_ordinary_argument_types_and_early_limits():
    n = ex.ising_strong_converse(np.int64(100), Fraction(2), Fraction(1, 20))
    assert ex.ising_error_floor(100, 2, n).value <= 0.05
    assert type(ex.ising_weak_converse(100, 2)) is type(n)
    assert ex.ising_error_floor(100, 2, 10**21).value == 0
    with pytest.raises(ValueError, match="too many entries in sizes"):
        ex.ising_phase(range(3, 10**12), 1, 0.3, [10])
    with pytest.raises(TypeError, match="ratios must be a list"):
        ex.ising_phase([10], 1, 0.3, 10)
    with pytest.raises(ValueError, match="a range"):
        ex.IsingEnsemble(10, 1, range(10**12))


def test_edit_distance_takes_a_tree_learner():
    ensemble = ex.IsingEnsemble(2, 2, 0.5)
    for learner in ex.chow_liu, ex.clthres:
        assert ex.ising_edit_distance(ensemble, 500, 3, learner=learner, rng=0).value == 0
