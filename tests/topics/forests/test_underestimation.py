import math

import numpy as np
import pytest
import sympy
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

import exponents as ex
from exponents.rates.discrete.nearest_product import nearest_product


def product_cost(table, q):
    """``min over r of D(q x r || P)`` for each row of ``q``, straight from the definition."""
    with np.errstate(divide="ignore"):
        return xlogy(q, q).sum(1) - np.log(np.prod(table ** q[:, :, None], axis=1).sum(1))


def many_starts(table, rng):
    logs = np.log(table, out=np.full(table.shape, -1e9), where=table > 0)
    q = rng.dirichlet(np.full(len(table), 0.2), 300)
    for _ in range(100):
        q = softmax(softmax(q @ logs, axis=1) @ logs.T, axis=1)
    return product_cost(table, q).min()


def random_table(rng, shape, concentration=0.5, empty=0.0):
    table = rng.gamma(concentration, size=shape) * (rng.random(shape) >= empty)
    return table / table.sum()


@pytest.mark.parametrize(
    ("flip", "expected"),
    [(0.3, 0.0871766936), (0.05, 0.6202017153), (0.95, 0.6202017153), (0, math.log(2))],
)
def test_symmetric_binary_edges(flip, expected):
    exponent = ex.underestimation_exponent(ex.DiscreteTree.chain([flip]))
    assert exponent.certified
    assert exponent.value == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("flip", [1 / (1 + math.e**2), 0.119, 0.1195, 1e-12])
def test_where_the_symmetric_solution_breaks(flip):
    model = ex.DiscreteTree.chain([flip])
    grid = np.linspace(0, 1, 200_001)
    least = product_cost(model.joint(), np.column_stack([grid, 1 - grid])).min()
    exponent = ex.underestimation_exponent(model)
    assert exponent.certified
    assert exponent.value == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("shape", [(2, 2), (2, 7), (5, 3), (4, 4), (6, 6)])
@pytest.mark.parametrize("empty", [0, 0.3])
def test_the_minimum_is_global_and_attained(shape, empty):
    rng = np.random.default_rng(shape)
    for _ in range(4):
        table = random_table(rng, shape, empty=empty)
        exponent = ex.underestimation_exponent(ex.JointTable(table, truth=[(0, 1)]))
        product = np.outer(*exponent.margins)
        attained = (xlogy(product, product) - xlogy(product, table)).sum()
        assert exponent.certified
        assert exponent.value == pytest.approx(attained, rel=1e-9, abs=1e-15)
        assert exponent.value <= many_starts(table, rng) + 1e-12


@pytest.mark.parametrize("empty", [0, 0.3])
def test_a_search_cut_short_still_bounds_the_minimum(empty):
    rng = np.random.default_rng(1)
    table = random_table(rng, (14, 14), 0.2, empty)
    found = nearest_product(table, np.inf, budget=5e5)
    assert 0 < found.lower < many_starts(table, rng) - 1e-3


def test_an_unfinished_search_is_a_bracket():
    table = random_table(np.random.default_rng(2), (130, 130), 0.3)
    exponent = ex.underestimation_exponent(ex.JointTable(table, truth=[(0, 1)]))
    assert exponent.kind == "bracket"
    assert 0 < exponent.low < exponent.value == exponent.high


def test_tiny_exponents_keep_their_digits():
    model = ex.DiscreteTree.chain(["0.499999998", "0.499999999", 0.3])
    exponent = ex.underestimation_exponent(model)
    assert (exponent.edge, exponent.kind) == ((1, 2), "exact")
    assert exponent.value == pytest.approx(2e-18, rel=1e-12, abs=0)


def test_the_weakest_edge_need_not_have_the_least_information():
    rare_copy, noisy = [[1, 0], [0, 1]], [[0.72, 0.28], [0.28, 0.72]]
    model = ex.DiscreteTree(
        {"a": [0.95, 0.05], "c": [0.5, 0.5]}, {("a", "b"): rare_copy, ("c", "d"): noisy}
    )
    exponent = ex.underestimation_exponent(model)
    assert model.mutual_information("a", "b") > model.mutual_information("c", "d")
    assert exponent.edge == ("a", "b")
    assert exponent.value == pytest.approx(-math.log(0.95), rel=1e-12)


def test_gaussian_edges_against_a_direct_minimisation():
    model = ex.GaussianTree.chain([0.9, -0.6, 0.8])
    covariance = model.joint([1, 2])

    def cost(log_variances):
        ratio = np.linalg.solve(covariance, np.diag(np.exp(log_variances)))
        return (np.trace(ratio) - 2 - np.log(np.linalg.det(ratio))) / 2

    exponent = ex.underestimation_exponent(model)
    assert exponent.edge == (1, 2)
    assert exponent.value == pytest.approx(minimize(cost, [0, 0]).fun, rel=1e-8)


def test_gaussian_symbols_give_a_formula():
    a = sympy.Symbol("a", positive=True)
    formula = ex.underestimation_exponent(ex.GaussianTree.chain([a, 0.5])).value
    assert float(formula.subs(a, 0.3)) == pytest.approx(-math.log(0.91) / 2)
    assert float(formula.subs(a, 0.8)) == pytest.approx(-math.log(0.75) / 2)


def test_degenerate_forests():
    assert ex.underestimation_exponent(ex.DiscreteTree.chain([0.5, 0.1])).value == 0
    assert ex.underestimation_exponent(ex.GaussianTree({}, nodes="ab")).value == math.inf
    product = ex.DiscreteTree({0: [0.3, 0.7]}, {(0, 1): [[0.1, 0.9], [0.1, 0.9]]})
    assert ex.underestimation_exponent(product).value == 0


def test_refusals_name_the_cause():
    with pytest.raises(ValueError, match="symbols"):
        ex.underestimation_exponent(ex.DiscreteTree.chain([sympy.Symbol("u")]))
    with pytest.raises(ValueError, match="'h' is hidden"):
        ex.underestimation_exponent(ex.GaussianTree({("h", "a"): 0.5}, hidden=["h"]))
    with pytest.raises(TypeError, match="expected a model"):
        ex.underestimation_exponent([[0.5, 0.5]])


@pytest.mark.parametrize("concentration", [0.3, 3])
def test_bounding_all_edges_at_once_finds_the_edge_that_each_alone_gives(concentration):
    rng = np.random.default_rng(1)
    sizes = rng.integers(2, 4, 25)
    parents = [int(rng.integers(child)) for child in range(1, 25)]
    tables = {
        (parent, child): rng.dirichlet([concentration] * sizes[child], sizes[parent])
        for child, parent in enumerate(parents, 1)
    }
    model = ex.DiscreteTree({0: np.ones(sizes[0]) / sizes[0]}, tables, nodes=range(24, -1, -1))
    alone = [ex.underestimation_exponent(ex.JointTable(model.joint(edge))) for edge in model.edges]
    exponent = ex.underestimation_exponent(model)
    assert exponent.certified
    assert exponent.value == pytest.approx(min(alone).value, rel=1e-9)
    assert exponent.edge == model.edges[alone.index(min(alone))]
