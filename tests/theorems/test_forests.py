"""Forests and CLThres. Sources are in chapter 5 of V. Y. F. Tan's PhD thesis (MIT, 2011)."""

import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, logsumexp, rel_entr

import exponents as ex
from exponents.topics.forests.projection import project
from tests.topics.forests.examples import all_forests, star_among

seeds = st.integers(0, 10**6)
few = settings(max_examples=5)


def random_table(seed, shape):
    cells = np.random.default_rng(seed).gamma(1, size=shape) + 0.01
    return cells / cells.sum()


def table_and_lone_node(seed):
    """Three dependent nodes that form no tree, and a fourth that is exactly independent."""
    cells = np.random.default_rng(seed).integers(1, 100, (2, 2, 2, 1)) * [1, 3]
    return ex.JointTable(np.char.add(cells.astype(str), f"/{cells.sum()}").astype(object))


@settings(max_examples=10)
@given(seeds)
def test_an_edge_looks_independent_at_the_underestimation_rate(seed):
    """Eqs. 5.37 and 5.41, against the exact chance of the product tables on a fine grid."""
    table, steps = random_table(seed, (2, 2)), 300
    n, margins = steps**2, np.column_stack([np.arange(steps + 1), np.arange(steps, -1, -1)])
    counts = margins[:, None, :, None] * margins[None, :, None, :]
    chance = gammaln(n + 1) + logsumexp((counts * np.log(table) - gammaln(counts + 1)).sum((2, 3)))
    exponent = ex.underestimation_exponent(ex.JointTable(table, truth=[(0, 1)]))
    # Stirling's formula gives each table of four cells a prefactor of order n^(-3/2).
    assert -(chance + 1.5 * math.log(n)) / n == pytest.approx(exponent.value, abs=6 / n)


@few
@given(st.booleans(), st.floats(0.1, 0.3), st.integers(3, 5))
def test_false_edges_fade_like_exp_of_minus_n_eps(gaussian, flip, d):
    """Theorem 5.3. The prefactor 1 / sqrt(n eps) steepens the slope by 0.12 over this range."""
    model = ex.DiscreteTree.symmetric({(0, 1): flip}, nodes=range(d))
    if gaussian:
        model = ex.GaussianTree({(0, 1): 1 - 2 * flip}, nodes=range(d))
    learner = functools.partial(ex.clthres, beta=0.75)
    near, far = ex.simulate(model, [4**4, 6**4], 200_000, learner=learner, rng=0)
    slope = math.log(near.too_many / far.too_many) / (6 - 4)
    assert slope == pytest.approx(ex.overestimation_rate(model).value + 0.1, abs=0.2)
    assert far.too_many == far.errors


@few
@given(st.floats(0.2, 0.8), st.sampled_from([10**3, 10**6, 10**9]))
def test_an_independent_pairs_information_has_a_spread_of_order_one_over_n(chance, n):
    """Section 5.4: 2 n I is chi-squared, so it passes 3.841 one time in twenty at every n."""
    model = ex.DiscreteTree({0: [chance, 1 - chance], 1: [0.3, 0.7]}, {})
    learner = functools.partial(ex.clthres, threshold=3.841 / (2 * n))
    assert ex.simulate(model, n, 20_000, learner=learner, rng=0).value == pytest.approx(0.05, 0.15)


@settings(max_examples=10)
@given(seeds)
def test_no_forest_is_nearer_than_the_projection(seed):
    """Eq. 5.15, against every forest on four nodes."""
    model = table_and_lone_node(seed)
    forests = [ex.forest_projection(model), *(project(model, edges) for edges in all_forests(4))]
    distances = [rel_entr(model.joint(), forest.joint()).sum() for forest in forests]
    assert distances[0] <= min(distances) + 1e-14


@settings(max_examples=10)
@given(seeds, st.sampled_from([None, 0.6, 0.8]))
def test_clthres_converges_to_the_projection(seed, beta):
    """Corollary 5.4, on a distribution that is not a forest."""
    model, rows = table_and_lone_node(seed), np.array(list(np.ndindex(2, 2, 2, 2)))
    counts = np.random.default_rng(seed).multinomial(10**12, model.joint().ravel())
    assert ex.clthres(rows, weights=counts, beta=beta).edges == ex.forest_projection(model).edges


@few
@given(st.integers(8, 200), st.floats(0.1, 0.9))
def test_a_multiple_of_log_d_samples_suffices(d, share):
    """Theorem 5.5, with a constant that suits flips of 0.3. A tenth as many samples fail."""
    model, n = star_among(d, math.ceil(share * (d - 1))), round(200 * math.log(d))
    scarce, ample = ex.simulate(model, [n // 10, n], 200, learner=ex.clthres, rng=0)
    assert ample.value < 0.05 < 0.5 < scarce.value


@settings(max_examples=10)
@given(st.floats(0, 0.5), st.sampled_from([None, 3, 4]))
def test_no_learner_beats_the_counting_bound(flip, k):
    """Theorem 5.7 and eq. 5.92, against the best learner: the likeliest forest given one row."""
    forests = [edges for edges in all_forests(5) if k in (None, len(edges))]
    models = [ex.DiscreteTree.symmetric(dict.fromkeys(e, flip), nodes=range(5)) for e in forests]
    success = np.max([model.joint() for model in models], 0).sum() / len(models)
    assert 1 - success >= ex.forest_error_floor(1, 5, k).value > 0.7


@few
@given(st.integers(5, 21), st.sampled_from([10**3, 10**4]))
def test_the_risk_falls_like_d_over_n(d, n):
    """Theorem 5.10 and figure 5.5. Once the edges are right, each parameter costs 1 / (2 n)."""
    model, rng = star_among(d, d // 2), np.random.default_rng(d)
    risks = [ex.forest_risk(model, ex.clthres(model.sample(n, rng=rng))).value for _ in range(20)]
    assert np.mean(risks) == pytest.approx((d + d // 2) / (2 * n), rel=0.35)
