"""What must hold for every model."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import exponents as ex
from tests.benchmarks.baselines import crossovers

seeds = st.integers(0, 2**32)


def skewed_tree(seed, size, concentration=0.4, zeros=0.0, most_states=3):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, most_states + 1, size)
    parents = [0] + [int(rng.integers(node)) for node in range(1, size)]

    def rows(count, node):
        table = rng.dirichlet([concentration] * sizes[node], count) + 1e-4
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(1, keepdims=True))
        return table / table.sum(1, keepdims=True)

    links = {(parents[node], node): rows(sizes[parents[node]], node) for node in range(1, size)}
    return ex.DiscreteTree({0: rows(1, 0)[0]}, links), parents


def random_gaussian(seed, size):
    factor = np.random.default_rng(seed).standard_normal((size, size + 1))
    return ex.Gaussian(factor @ factor.T)


def information(table, axes):
    pair = table.sum(tuple(set(range(table.ndim)) - set(axes)))
    return (pair * np.log(pair / np.outer(pair.sum(1), pair.sum(0)))).sum()


def best_local_solve(measure, centre, seed, starts=3):
    """The least feasible cost that SLSQP reaches; ``measure`` gives a point's cost and slack."""
    rng, costs = np.random.default_rng(seed), []
    slack = {"type": "ineq", "fun": lambda point: measure(point)[1] - 1e-10}
    for start in centre + rng.standard_normal((10 * starts, len(centre))):
        with np.errstate(all="ignore"):
            point = minimize(lambda x: measure(x)[0], start, constraints=slack, tol=1e-10).x
            cost, room = measure(point)
        costs += [cost] if room >= 0 else []
        if len(costs) == starts:
            break
    assert costs, "no start ended at a feasible point"
    return min(costs)


@settings(max_examples=8)
@given(seeds)
def test_no_local_solve_beats_a_discrete_rate(seed):
    model = skewed_tree(seed, 3)[0]
    edge, table = model.edges[0], model.joint()
    pair = next(pair for pair in itertools.combinations(range(3), 2) if pair not in model.edges)

    def measure(logits):
        q = np.exp(np.clip(logits - logits.max(), -200, 0)).reshape(table.shape)
        q /= q.sum()
        return (q * np.log(q / table)).sum(), information(q, pair) - information(q, edge)

    rate = ex.crossover_rate(model, edge, pair)
    assert rate.certified
    assert best_local_solve(measure, np.log(table).ravel(), seed) >= rate.value * (1 - 1e-9)


@settings(max_examples=10)
@given(seeds, st.sampled_from([(0, 2), (2, 3)]))
def test_no_local_solve_beats_a_gaussian_rate(seed, pair):
    model, lower = random_gaussian(seed, 4), np.tril_indices(4)
    factor = np.linalg.cholesky(model.covariance)

    def measure(point):
        tilt = np.zeros((4, 4))
        tilt[lower] = point
        q = factor @ tilt @ tilt.T @ factor.T
        squares = q**2 / np.outer(q.diagonal(), q.diagonal())
        cost = (tilt**2).sum() / 2 - 2 - np.log(np.abs(tilt.diagonal())).sum()
        return cost, squares[pair] - squares[0, 1]

    rate = ex.crossover_rate(model, (0, 1), pair)
    assert rate.certified
    assert best_local_solve(measure, np.eye(4)[lower], seed) >= rate.value * (1 - 1e-9)


@given(seeds, st.sampled_from(["positive", "zeros", "gaussian"]), st.sampled_from([(0, 2), (2, 3)]))
def test_the_minimizer_is_feasible_and_its_divergence_is_the_value(seed, kind, pair):
    zeros = 0.25 * (kind == "zeros")
    model = random_gaussian(seed, 4) if kind == "gaussian" else skewed_tree(seed, 4, 0.4, zeros)[0]
    rate = ex.crossover_rate(model, (0, 1), pair)
    closest = rate.minimizer
    assert closest.mutual_information(*pair) >= closest.mutual_information(0, 1) - 1e-11
    assert ex.divergence(closest, model).value == pytest.approx(rate.value, rel=1e-8, abs=1e-25)


@settings(max_examples=15)
@given(seeds, st.sampled_from([("exact", 2), ("euclidean", 3)]), st.sampled_from([0.0, 0.2]))
def test_the_search_finds_what_solving_every_crossover_finds(seed, kind, zeros):
    check_search(seed, *kind, zeros)


@pytest.mark.slow
@settings(max_examples=15)
@given(seeds, st.sampled_from([0.0, 0.2]))
def test_the_search_finds_it_with_three_states(seed, zeros):
    check_search(seed, "exact", 3, zeros)


def check_search(seed, method, most_states, zeros):
    model, parents = skewed_tree(seed, 5, zeros=zeros, most_states=most_states)
    rates = [ex.crossover_rate(model, *swap, method=method) for swap in crossovers(parents)]
    values = sorted(rate.value for rate in rates)
    exponent = ex.error_exponent(model, method=method)
    assert exponent.value == pytest.approx(values[0], rel=1e-8, abs=0)
    assert exponent.low <= values[0] * (1 + 1e-9)
    listed = [rate.value for rate in ex.crossover_table(model, method=method, limit=5)["rate"]]
    assert listed == pytest.approx(values[:5], rel=1e-8, abs=0)


@given(seeds)
def test_relabelling_nodes_and_states_changes_nothing(seed):
    model, rng = skewed_tree(seed, 4)[0], np.random.default_rng(seed)
    shuffles = [rng.permutation(size) for size in model.sizes]
    links = {
        (f"x{u}", f"x{v}"): matrix[np.ix_(shuffles[u], shuffles[v])]
        for (u, v), matrix in model.transitions.items()
    }
    nodes = [f"x{node}" for node in rng.permutation(4)]
    renamed = ex.DiscreteTree({"x0": model.roots[0][shuffles[0]]}, links, nodes=nodes)
    before, after = ex.error_exponent(model), ex.error_exponent(renamed)
    assert after.value == pytest.approx(before.value, rel=1e-8, abs=0)
    assert after.kind == before.kind


@given(st.lists(st.floats(0.02, 0.45), min_size=3, max_size=3), st.integers(2, 4))
def test_closed_forms_equal_the_general_solver(flips, states):
    tree = ex.DiscreteTree.chain(flips, states)
    table = ex.JointTable(tree.joint())
    for method, pair in itertools.product(["exact", "euclidean"], [(0, 2), (0, 3)]):
        closed, general = (ex.crossover_rate(m, (0, 1), pair, method=method) for m in (tree, table))
        assert closed.value == pytest.approx(general.value, rel=1e-9, abs=0)
        assert closed.kind == general.kind


@given(
    st.lists(st.floats(0.05, 0.98), min_size=3, max_size=3),
    st.sampled_from(["exact", "euclidean", "unit-variance"]),
)
def test_a_gaussian_tree_and_its_covariance_have_one_exponent(rhos, method):
    tree = ex.GaussianTree.chain(rhos)
    closed, general = (
        ex.error_exponent(model, method=method) for model in (tree, ex.Gaussian(tree.covariance))
    )
    assert closed.value == pytest.approx(general.value, rel=1e-9, abs=0)
