import functools
import itertools
import pickle
import tracemalloc
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import exponents as ex
from exponents.data.reader import read_data
from exponents.learning import counts, spanning
from exponents.learning.bits import overlaps, pack_states
from exponents.learning.pairs import pair_statistics
from exponents.learning.protocol import as_learner
from exponents.learning.ranking import best_links
from exponents.runtime.kernels import Kernel

CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def plain_information(rows, u, v, weights, family):
    both = ~np.isnan(rows[:, [u, v]]).any(1)
    x, y, weights = rows[both, u], rows[both, v], weights[both]
    if family == "gaussian":
        covariance = np.cov(x, y, aweights=weights)
        return -np.log1p(-(covariance[0, 1] ** 2) / covariance.diagonal().prod()) / 2
    table = np.zeros((int(x.max()) + 1, int(y.max()) + 1))
    np.add.at(table, (x.astype(int), y.astype(int)), weights / weights.sum())
    return sum(
        sign * xlogy(p, p).sum() for sign, p in [(1, table), (-1, table.sum(0)), (-1, table.sum(1))]
    )


def dependent_rows(n, sizes, rng):
    """Columns that each copy an earlier one in part; size 0 is Gaussian."""
    normal = rng.standard_normal((n, len(sizes)))
    for child in range(1, len(sizes)):
        normal[:, child] += rng.uniform(-1, 1) * normal[:, rng.integers(child)]
    if not any(sizes):
        return normal + 100
    return np.floor(normal.argsort(0).argsort(0) / n * np.array(sizes))


@pytest.mark.parametrize("weighting", ["none", "whole", "real"])
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("sizes", [[2] * 7, [3, 2, 5, 2, 4, 3], [30, 40, 25, 2], [0] * 6], ids=str)
def test_the_tree_has_the_greatest_information(sizes, gaps, weighting):
    rng = np.random.default_rng(0)
    rows = dependent_rows(700, sizes, rng)
    rows[rng.random(rows.shape) < gaps] = np.nan
    weights = {"none": None, "whole": rng.integers(4, size=700), "real": rng.random(700)}[weighting]
    fitted = ex.chow_liu(rows, weights=weights, penalty=None)
    matrix = pair_statistics(read_data(rows, weights=weights)).information_matrix()
    weights, graph = np.ones(700) if weights is None else weights, nx.Graph()
    for u, v in itertools.combinations(fitted.nodes, 2):
        graph.add_edge(u, v, weight=plain_information(rows, u, v, weights, fitted.family))
    assert matrix == pytest.approx(nx.to_numpy_array(graph), abs=1e-11)
    assert set(fitted.edges) == set(nx.maximum_spanning_tree(graph).edges)
    assert fitted.fit.informations == pytest.approx(matrix[tuple(fitted.links.T)], abs=1e-11)
    in_common = [weights @ ~np.isnan(rows[:, edge]).any(1) for edge in fitted.links]
    assert fitted.fit.edge_rows == pytest.approx(in_common)


def wide_rows(shape, rng):
    n, d = 120, 330
    if shape == "rare ones":
        return rng.random((n, d)) < rng.uniform(0.01, 0.1, d)
    if shape == "copies":
        return rng.integers(2, size=(n, 12))[:, rng.integers(12, size=d)]
    if shape == "gaps":
        return np.where(rng.random((n, d)) < 0.8, np.nan, rng.integers(3, size=(n, d)))
    if shape == "mixed":
        return dependent_rows(n, rng.integers(2, 6, d), rng)
    model = {
        "chain": ex.DiscreteTree.chain([0.01] * d),
        "star": ex.DiscreteTree.star([0.1] * d),
        "gaussian": ex.GaussianTree.chain([0.9] * d),
    }[shape]
    return model.sample(n, rng=rng)


@pytest.mark.parametrize(
    "shape", ["rare ones", "copies", "gaps", "mixed", "chain", "star", "gaussian"]
)
@pytest.mark.parametrize("threads", [1, 3])
def test_halving_finds_the_tree_of_the_whole_matrix(shape, threads, monkeypatch):
    monkeypatch.setattr(spanning, "_DENSE_NODES", 20)
    monkeypatch.setattr("exponents.runtime.workers.thread_count", lambda: threads)
    monkeypatch.setattr(spanning, "thread_count", lambda: 3 * threads)
    pairs = pair_statistics(read_data(wide_rows(shape, np.random.default_rng(threads))))
    nodes = np.flatnonzero(~pairs.dataset.constant)
    expected = nodes[spanning.maximum_spanning_links(pairs.strengths(nodes, nodes))]
    assert np.array_equal(best_links(pairs, None), expected)
    matrix = pairs.information_matrix()
    assert pairs.informations(expected) == pytest.approx(matrix[tuple(expected.T)], abs=1e-11)


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("sizes", [[2] * 5, [3, 2, 9, 18], [60, 40], [0] * 4], ids=str)
def test_a_small_table_gives_the_same_fit_without_the_compiler(sizes, gaps, monkeypatch):
    rng = np.random.default_rng(0)
    rows = dependent_rows(203, sizes, rng)
    rows[rng.random(rows.shape) < gaps] = np.nan
    family = "discrete" if any(sizes) else "rank"
    with monkeypatch.context() as patch:
        patch.setattr(Kernel, "seconds_uncompiled", 0.0)
        patch.setattr(Kernel, "_is_compiled", lambda self: False)
        uncompiled = ex.chow_liu(rows, family=family)
        assert Kernel.seconds_uncompiled > 0
    monkeypatch.setattr(Kernel, "seconds_uncompiled", np.inf)
    compiled = ex.chow_liu(rows, family=family)
    assert uncompiled.edges == compiled.edges
    assert uncompiled.log_likelihood(rows) == pytest.approx(compiled.log_likelihood(rows))


@pytest.mark.parametrize("sizes", [[2] * 70, [2, 3] * 35, [0] * 300], ids=len)
def test_the_size_of_the_pieces_of_work_changes_nothing(sizes, monkeypatch):
    rows = dependent_rows(300, sizes, np.random.default_rng(0))
    expected = ex.chow_liu(rows)
    matrix = pair_statistics(read_data(rows)).information_matrix()
    monkeypatch.setattr("exponents.learning.statistics._TILE_NANOSECONDS", 1)
    monkeypatch.setattr("exponents.learning.correlations._CELLS_IN_A_PRODUCT", 4000)
    assert ex.chow_liu(rows).edges == expected.edges
    assert pair_statistics(read_data(rows)).information_matrix() == pytest.approx(matrix, abs=1e-12)


def test_memory_is_far_below_a_matrix_of_pairs():
    rows = np.random.default_rng(0).integers(2, size=(64, 8000))
    ex.chow_liu(rows[:, :600])
    tracemalloc.start()
    edges = ex.chow_liu(rows).edges
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(edges) == 7999
    assert peak < 8000**2 * 8 / 4


def test_rows_past_the_table_of_logarithms(monkeypatch):
    rows = dependent_rows(500, [2, 3, 2, 4, 2], np.random.default_rng(0))
    expected = ex.chow_liu(rows)
    monkeypatch.setattr(counts, "MOST_TABULATED", 100)
    assert ex.chow_liu(rows) == expected


def test_overlaps_count_shared_samples():
    columns = np.random.default_rng(0).integers(-1, 3, (7, 2131), dtype=np.int8)
    columns[0] = 1  # Every bit is set, which fills the sums of bytes.
    planes = pack_states(columns, np.full(7, 3))
    marks = (columns[:, None] == np.arange(3)[:, None]).reshape(21, -1).astype(int)
    assert np.array_equal(overlaps(planes[:9], planes), marks[:9] @ marks.T)


@pytest.mark.parametrize("weights", [None, np.full(12, 0.3)])
def test_ties_do_not_depend_on_the_labels(weights):
    rng = np.random.default_rng(0)
    rows = rng.integers(3, size=(12, 40))
    relabelled = np.column_stack([rng.permutation(3)[column] for column in rows.T])
    assert ex.chow_liu(relabelled, weights=weights).edges == ex.chow_liu(rows).edges


def test_an_empty_cell_makes_no_star():
    rows = ex.DiscreteTree.chain([0.1, 0.1, 0.1]).sample(2000, rng=0)
    rare = rows[:, 3] * (np.arange(2000) % 10 == 0)
    fitted = ex.chow_liu(np.column_stack([rows, rare]))
    assert fitted.edges == ((0, 1), (1, 2), (2, 3), (3, 4))
    assert np.isfinite(fitted.fit.informations).all()


@pytest.mark.parametrize(
    ("weights", "information"),
    [
        (None, 0.0),
        (1 + 4.472136e-5 * np.array([1, -1, -1, 1]), 1e-9),
        ((1 + 1e-9 * np.array([1, -1, -1, 1])) / 4, 5e-19),
        (np.array([60000, 20000, 20000, 60000], np.int32), 0.130812),
        (np.array([3, 1, 1, 3], np.int32) * 700_000_000, 0.130812),
    ],
)
def test_any_information_keeps_its_edge_and_its_digits(weights, information):
    fitted = ex.chow_liu(CORNERS, weights=weights)
    assert fitted.edges == ((0, 1),)
    assert fitted.fit.informations[0] == pytest.approx(information, rel=1e-6, abs=0)
    assert fitted.mutual_information(0, 1) == pytest.approx(information, rel=1e-6, abs=0)


def test_large_counts_do_not_overflow():
    rows = CORNERS.repeat([60000, 20000, 20000, 60000], axis=0)
    matrix = pair_statistics(read_data(rows)).information_matrix()
    assert matrix[0, 1] == pytest.approx(0.130812, rel=1e-6)


def test_tiny_informations_are_ranked():
    spins = np.array(list(itertools.product([-1, 1], repeat=3)))
    a, b, c = spins.T
    weights = 1 + 1e-9 * (a * b + 2 * a * c + 3 * b * c)
    assert ex.chow_liu(spins, weights=weights).edges == ((0, 2), (1, 2))


@pytest.mark.parametrize(
    "model", [ex.DiscreteTree.chain([0.1, 0.2]), ex.GaussianTree.chain([0.8, 0.6])]
)
@pytest.mark.parametrize("value", [0, 1])
def test_a_constant_column_stays_isolated(model, value):
    frame = pd.DataFrame(model.sample(300, rng=0))
    frame.insert(0, "flat", value)
    with pytest.warns(ex.DataWarning, match="isolated nodes: 'flat'") as caught:
        fitted = ex.chow_liu(frame)
    assert caught[0].filename == __file__
    assert (fitted.nodes, fitted.edges) == (("flat", 0, 1, 2), model.edges)
    assert np.isfinite(fitted.log_likelihood(frame)).all()


def test_one_column_and_one_row():
    assert ex.chow_liu([[0], [1], [1], [1]]).roots[0].tolist() == [0.25, 0.75]
    with pytest.warns(ex.DataWarning, match="constant"):
        assert ex.chow_liu([[0, 1, 1]]).edges == ()


@pytest.mark.parametrize("factor", [1, -3.7])
def test_duplicate_measurements_get_the_strongest_edge(factor):
    frame = pd.DataFrame(ex.GaussianTree.chain([0.8, 0.6]).sample(300, rng=0), columns=list("abc"))
    frame["copy"] = factor * frame.b
    with pytest.warns(ex.DataWarning, match=r"duplicates.*\('b', 'copy'\)"):
        fitted = ex.chow_liu(frame)
    assert 1 - 1e-12 < np.sign(factor) * fitted.correlations["b", "copy"] < 1
    assert fitted.edges[fitted.fit.informations.argmax()] == ("b", "copy")
    assert np.isfinite(fitted.log_likelihood(frame)).all()


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_gaussian_parameters_in_any_units(scale, shift):
    rows = ex.GaussianTree.chain([0.8, -0.6]).sample(300, rng=0)
    fitted = ex.chow_liu(rows * scale + shift)
    assert list(fitted.correlations.values()) == pytest.approx(np.corrcoef(rows.T).diagonal(1))
    assert fitted.scales / scale == pytest.approx(rows.std(0))
    assert fitted.means / scale == pytest.approx(rows.mean(0) + shift)


def test_columns_that_never_meet_are_not_joined():
    rows = ex.GaussianTree.chain([0.8, 0.1, 0.8]).sample(100, rng=0)
    rows[:50, :2] = rows[52:, 2:] = np.nan  # Two rows in common always lie on a line.
    with pytest.warns(ex.DataWarning, match="2 groups"):
        assert ex.chow_liu(rows).edges == ((0, 1), (2, 3))


def test_a_state_seen_only_beside_a_gap_stays_possible():
    rows = [[0, 0], [0, 0], [1, 1], [1, 0], [None, 2], [2, None]]
    assert np.isfinite(ex.chow_liu(rows).log_likelihood(rows)).all()


def test_weights_are_repeated_rows():
    rng = np.random.default_rng(0)
    rows, repeats = rng.integers(3, size=(40, 6)), rng.integers(30, size=40)
    fitted = ex.chow_liu(rows, weights=repeats, pseudocount=1)
    assert fitted == ex.chow_liu(rows.repeat(repeats, axis=0), pseudocount=1)


def test_pseudocounts_smooth_but_keep_the_edges():
    fitted = ex.chow_liu([[0, 0], [0, 0], [1, 1]], pseudocount=1)
    assert fitted.roots[0] == pytest.approx([3 / 5, 2 / 5])
    assert fitted.transitions[0, 1] == pytest.approx(np.array([[3 / 4, 1 / 4], [1 / 3, 2 / 3]]))
    rows = dependent_rows(30, [2, 5, 3, 4, 2, 5], np.random.default_rng(0))
    assert ex.chow_liu(rows, pseudocount=100).edges == ex.chow_liu(rows).edges


def test_a_fitted_model_pickles_with_its_record():
    fitted = ex.chow_liu(CORNERS)
    copy = pickle.loads(pickle.dumps(fitted))
    assert (copy, copy.fit.rows) == (fitted, 4)


def test_as_a_learner_in_trials():
    model = ex.GaussianTree.chain([0.6, 0.4, 0.5])
    rule = as_learner(functools.partial(ex.chow_liu, missing="drop")).rule(model)
    assert rule == ex.ChowLiuRule(penalty="chance")
    for options in ({"bins": 2}, {"family": "rank"}):
        learner = functools.partial(ex.chow_liu, **options)
        assert as_learner(learner).rule(model) is None
        assert ex.simulate(model, 5000, 5, learner=learner, rng=0).errors == 0


def test_tree_from_weights_in_every_form():
    matrix = np.random.default_rng(0).integers(-2, 2, (9, 9))
    matrix = matrix + matrix.T
    pairs = {(u, v): matrix[u, v] for u, v in itertools.combinations(range(9), 2)}
    graph = nx.Graph((u, v, {"weight": weight}) for (u, v), weight in pairs.items())
    tree = ex.tree_from_weights(matrix)
    assert nx.is_tree(tree.to_networkx())
    assert sum(tree.weights.values()) == nx.maximum_spanning_tree(graph).size("weight")
    for form in (pairs, graph, matrix.tolist(), pd.DataFrame(matrix)[::-1]):
        assert ex.tree_from_weights(form) == tree.edges
    assert pickle.loads(pickle.dumps(tree)).weights == tree.weights


def test_exact_weights_are_compared_exactly_and_floats_up_to_rounding():
    for low, high in [(Fraction(1, 3), Fraction(1, 3) + Fraction(1, 10**30)), (2**60, 2**60 + 1)]:
        for weights in (
            {(0, 1): low, (0, 2): low, (1, 2): high},
            [[0, low, low], [low, 0, high], [low, high, 0]],
        ):
            assert ex.tree_from_weights(weights).edges == ((0, 1), (1, 2))
    chain = ex.GaussianTree.chain([0.7] * 20)
    single = np.corrcoef(chain.sample(500, rng=0).T, dtype="float32")
    assert ex.tree_from_weights(single).edges == chain.edges


def test_tree_from_weights_ties_and_forests():
    assert ex.tree_from_weights(np.zeros((3, 3))).edges == ((0, 1), (0, 2))
    assert ex.tree_from_weights({("a", "b"): 0, ("c", "d"): -1}).edges == (("a", "b"), ("c", "d"))
    assert ex.tree_from_weights([[0, -np.inf], [-np.inf, 0]]).nodes == (0, 1)
    assert ex.tree_from_weights([[5]]).edges == ()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([[0, 1], [2, 0]], "symmetric"),
        ([[0, np.nan], [np.nan, 0]], "NaN"),
        (np.ones((2, 3)), "square"),
        ({(0, 1): 1, (1, 0): 2}, "twice"),
        ([[0, "a"], ["a", 0]], "must be numbers"),
        (nx.path_graph(3), "must be a number"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        ex.tree_from_weights(weights)


def test_gaps_never_make_a_row_of_the_data_impossible():
    """The ends differ only where the middle is missing, which no pair's table shows."""
    rows = np.array([[0, 0, 0], [1, 1, 1]] * 20 + [[0, np.nan, 1]])
    fitted = ex.chow_liu(rows)
    assert fitted.edges == ((0, 1), (1, 2))
    assert np.exp(fitted.log_likelihood(rows[-1])) == pytest.approx(1 / 41, rel=0.1)
