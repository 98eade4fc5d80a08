import math

import numpy as np
import pytest
import sympy
from scipy.special import rel_entr

import exponents as ex
from exponents.topics.forests.necessary_samples import _forests, log_forest_count
from exponents.topics.forests.projection import project
from tests.topics.forests.examples import all_forests


@pytest.fixture
def loopy():
    """Three dependent nodes that form no tree, and a fourth apart from them."""
    cells = np.array([9, 2, 1, 4, 3, 1, 1, 7, 2, 5, 4, 1]).reshape(2, 3, 2)
    return ex.JointTable(np.multiply.outer(cells, [1, 3]) * sympy.Rational(1, 160))


def test_the_projection_is_the_nearest_forest_with_fewest_edges(loopy):
    def distance(forest):
        return rel_entr(loopy.joint(), forest.joint()).sum()

    projection = ex.forest_projection(loopy)
    nearest = min(distance(project(loopy, edges)) for edges in all_forests(4))
    assert distance(projection) == pytest.approx(nearest, rel=1e-12)
    assert len(projection.edges) == 2
    assert all(3 not in edge for edge in projection.edges)


def test_the_projection_of_a_forest_drops_only_independent_edges():
    tree = ex.GaussianTree.chain([0.5, 1e-9])
    assert ex.forest_projection(tree) is tree
    broken = ex.GaussianTree({("a", "b"): -0.5, ("b", "c"): 0}, means=3, scales=[1, 2, 4])
    projection = ex.forest_projection(broken)
    assert projection.edges == (("a", "b"),)
    assert projection.covariance == pytest.approx(broken.covariance)
    assert projection.means == pytest.approx(broken.means)


def test_a_state_that_never_occurs_projects_cleanly():
    table = [[0.4, 0.1], [0, 0], [0.2, 0.3]]
    assert ex.forest_projection(ex.JointTable(table)).joint() == pytest.approx(np.array(table))


def test_discrete_risk_is_the_excess_divergence(loopy):
    estimate = ex.DiscreteTree(
        {3: [0.5, 0.5], 1: [0.2, 0.3, 0.5]},
        {(3, 0): [[0.6, 0.4], [0.3, 0.7]], (1, 2): [[0.5, 0.5], [0.2, 0.8], [0.9, 0.1]]},
    )
    projection, table = ex.forest_projection(loopy), loopy.joint()
    excess = rel_entr(table, estimate.joint(range(4))) - rel_entr(table, projection.joint())
    assert ex.forest_risk(loopy, estimate).value == pytest.approx(excess.sum(), rel=1e-12)
    assert ex.forest_risk(loopy, projection).value == pytest.approx(0, abs=1e-25)


def test_gaussian_risk_is_the_excess_divergence():
    model = ex.Gaussian([[1, 0.5, 0.4], [0.5, 2, 0.9], [0.4, 0.9, 1]])
    estimate = ex.GaussianTree({(0, 2): 0.3}, nodes=range(3), means=0.1, scales=1.2)
    excess = float(ex.divergence(model, estimate))
    excess -= float(ex.divergence(model, ex.forest_projection(model)))
    assert ex.forest_risk(model, estimate).value == pytest.approx(excess, rel=1e-12)


def test_risk_of_a_forbidden_state_or_of_other_nodes():
    model = ex.DiscreteTree.chain([0.2])
    assert ex.forest_risk(model, ex.DiscreteTree.chain([0])).value == math.inf
    with pytest.raises(ValueError, match="only one has 2"):
        ex.forest_risk(model, ex.DiscreteTree.chain([0.2, 0.2]))


def test_overestimation_needs_two_varying_parts(loopy):
    assert ex.overestimation_rate(loopy).value == 1
    assert ex.overestimation_rate(ex.DiscreteTree.chain([0.5, 0.1])).value == 1
    constant = ex.DiscreteTree({0: [0.5, 0.5], 2: [1, 0]}, {(0, 1): [[0.9, 0.1], [0.1, 0.9]]})
    assert ex.overestimation_rate(constant).value == math.inf


def test_forests_are_counted_exactly():
    forests = all_forests(5)
    assert [_forests(5, k) for k in range(5)] == np.bincount(list(map(len, forests))).tolist()
    assert log_forest_count(5, None) == pytest.approx(math.log(len(forests)))
    assert _forests(30, 29) == 30**28


@pytest.mark.parametrize("k", [0, 1, 10, 250, 450, 499])
def test_the_count_for_many_nodes_is_a_close_lower_bound(k):
    exact = math.log(_forests(500, k))
    assert exact - 0.2 * 500 <= log_forest_count(500, k) <= exact + 1e-9


@pytest.mark.parametrize(("d", "k", "r"), [(101, 50, 2), (101, None, 3), (10**9, 10**8, 2)])
def test_the_necessary_size_is_where_the_floor_allows_the_error(d, k, r):
    needed = ex.forest_necessary_samples(d, k, n_states=r, error=0.1)
    assert (needed.kind, needed.low, needed.high) == ("bound", needed.value, math.inf)
    assert ex.forest_error_floor(needed.value, d, k, n_states=r).value <= 0.1
    assert ex.forest_error_floor(needed.value - 1, d, k, n_states=r).value > 0.1


def test_open_constants_stay_symbols():
    d, k, n = sympy.symbols("d k n", positive=True)
    law = ex.forest_sufficient_samples(d, k)
    assert set(law.constants) == {"C_1", "C_2", "zeta", "beta"}
    assert law.value.free_symbols == {d, k, *law.constants.values()}
    chosen = dict(zip(law.constants.values(), [1, 2, 1, 0.5], strict=True))
    assert float(law.value.subs({d: 101, k: 50, **chosen})) == pytest.approx(math.log(51**2) ** 3)
    risk = ex.forest_risk_order(n, d)
    assert risk.value.free_symbols == {n, d, *risk.constants.values()}
    converse = ex.forest_necessary_samples(d, k, n_states=4)
    limit = converse.value.subs({d: 256, k: 129, converse.constants["eta"]: 0})
    assert float(limit) == pytest.approx(2)
    assert "C_1" in repr(law)
    assert r"\zeta" in law.to_latex()


def test_terms_that_cannot_apply_are_left_out():
    assert "zeta" not in str(ex.forest_sufficient_samples(10, 9).value)
    assert "C_2" not in str(ex.forest_sufficient_samples(10, 0).value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ex.forest_sufficient_samples(10, 10), "k must be"),
        (lambda: ex.forest_sufficient_samples(10, None), "k must be"),
        (lambda: ex.forest_sufficient_samples(10, 3, beta=1), "beta must be"),
        (lambda: ex.forest_necessary_samples(1), "d must be"),
        (lambda: ex.forest_necessary_samples(10, n_states=1), "n_states must be"),
        (lambda: ex.forest_error_floor(-1, 10), "n must be"),
    ],
)
def test_impossible_shapes_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_converse_gives_a_sample_size_and_a_probability():
    needed = ex.forest_necessary_samples(10**6)
    assert len(range(needed)) == 20
    floors = [ex.forest_error_floor(n, 10**6) for n in (needed.value - 1, needed)]
    assert [floor.n for floor in floors] == [19, 20]
    assert floors[0].value > 0.05 >= floors[1].value
    assert floors[1].log10 == -math.inf
    assert ex.forest_error_floor(10**400, 5).value == 0
    assert ex.forest_error_floor(1, 4, 3).value == 0  # As many data sets as trees.


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_tree_is_projected_as_if_all_pairs_were_ranked(seed):
    rng = np.random.default_rng(seed)
    edges = {(int(rng.integers(child)), child): rng.uniform(-0.99, 0.99) for child in range(1, 30)}
    noisy = ex.GaussianTree(edges).with_noise(rng.exponential(2, 30) * rng.integers(0, 2, 30))
    projection = ex.forest_projection(noisy)
    assert projection.edges == ex.Gaussian(noisy.covariance).edges != noisy.edges


def test_a_long_noisy_chain_is_projected_without_a_matrix():
    noisy = ex.GaussianTree.chain([0.5] * 1499).with_noise(0.1)
    assert ex.forest_projection(noisy).edges == noisy.edges
    assert "weights" not in vars(noisy.information_order)


def test_a_tree_has_no_risk_against_itself_whatever_its_rounding():
    tree = ex.DiscreteTree.chain(["1/20", "43/50", "49/100"])
    assert ex.forest_risk(tree, tree).value == 0
