import itertools
import math
import time

import numpy as np
import pandas as pd
import pytest

import exponents as ex
from tests.topics.divergences.examples import (
    as_table,
    frequencies,
    random_discrete,
    random_gaussian,
    table_divergence,
    two_classes,
)


def planted(d, family=ex.DiscreteTree, usual=0.2, changed=(0.05, 0.45)):
    """Two chains that differ only on the edges 3-4 and 4-5."""
    return [family.chain([x if i in (3, 4) else usual for i in range(d - 1)]) for x in changed]


def ranked(d, k, divergence):
    subsets = itertools.combinations(range(d), k)
    return sorted(((divergence(subset), subset) for subset in subsets), reverse=True)


def assert_leads(result, ranking):
    assert (tuple(sorted(result.nodes)), result.value) == (
        ranking[0][1],
        pytest.approx(ranking[0][0], rel=1e-10),
    )
    if len(ranking) > 1:
        assert tuple(sorted(result.runner_up)) == ranking[1][1]
        assert result.margin == pytest.approx(ranking[0][0] - ranking[1][0])


def normal_divergence(first, second, subset):
    (m, a), (n, b) = ((x[[*subset]], y[np.ix_(subset, subset)]) for x, y in (first, second))
    ratio, means = np.linalg.solve(b, a), (m - n) @ np.linalg.solve(b, m - n)
    return (np.trace(ratio) - len(ratio) - np.linalg.slogdet(ratio)[1] + means) / 2


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_the_exhaustive_decoder_equals_brute_force_on_discrete_input(k):
    rng, sizes = np.random.default_rng(k), [2, 3, 4, 2, 3]
    p, q = (random_discrete(sizes, rng, concentration=4) for _ in range(2))
    tables = as_table(p), as_table(q)
    result = ex.salient_subset(p, q, k)
    assert result.certified
    assert_leads(result, ranked(5, k, lambda subset: table_divergence(*tables, subset)))
    X, y = two_classes(p, q, (400, 300))

    def empirical(subset):
        shape = [sizes[node] for node in subset]
        first, second = (frequencies(X[y == side][:, subset], shape, 0.25) for side in (0, 1))
        return table_divergence(first, second, range(k))

    result = ex.salient_subset(X[y == 0], X[y == 1], k, pseudocount=0.25, penalty=None)
    assert_leads(result, ranked(5, k, empirical))


@pytest.mark.parametrize("k", [1, 2, 4])
def test_the_exhaustive_decoder_equals_brute_force_on_gaussian_input(k):
    rng = np.random.default_rng(k)
    p, q = random_gaussian(6, rng), random_gaussian(6, rng)
    exact = [(m.means[m.positions(range(6))], as_table(m)) for m in (p, q)]
    assert_leads(ex.salient_subset(p, q, k), ranked(6, k, lambda s: normal_divergence(*exact, s)))
    X, y = two_classes(p, q, (90, 70))
    seen = [(X[y == side].mean(0), np.cov(X[y == side].T, bias=True)) for side in (0, 1)]
    result = ex.salient_subset(X[y == 0], X[y == 1], k)
    assert_leads(result, ranked(6, k, lambda subset: normal_divergence(*seen, subset)))


def test_models_without_a_full_table_are_searched_subset_by_subset():
    p, q = (model.with_noise(0.05) for model in planted(18))
    result = ex.salient_subset(p, q, 2)
    expected = table_divergence(p.joint([3, 5]), q.joint([3, 5]), [0, 1])
    assert result.value >= expected
    assert result.nodes in [(3, 4), (4, 5), (3, 5)]
    assert ex.salient_subset(p, q, 3).nodes == (3, 4, 5)


@pytest.mark.parametrize("family", [ex.DiscreteTree, ex.GaussianTree])
def test_large_trees_take_the_dynamic_program(family):
    p, q = planted(300, family, *([0.2] if family is ex.DiscreteTree else [0.6, (0.9, 0.5)]))
    result = ex.salient_subset(p, q, 6)
    assert (result.method, result.kind) == ("tree", "exact")
    assert result.value == pytest.approx(ex.divergence(p, q).value)
    assert ex.saliency(p, q, result.nodes)
    samples = p.sample(8000, rng=0), q.sample(8000, rng=1)
    with pytest.raises(ValueError, match=r"too large.*method='tree'"):
        ex.salient_subset(*samples, 5)
    found = ex.salient_subset(*samples, 5, method="tree")
    assert {3, 4, 5} <= set(found.nodes)
    assert found.method == "tree"
    assert "assumes a common tree" in repr(found)


def test_a_subtree_that_may_not_be_best_of_all_is_a_bound():
    p = ex.GaussianTree({(0, 1): 0.1, (1, 2): 0.1}, means={0: 1, 2: 1.1})
    q = ex.GaussianTree.chain([0.1, 0.1])
    connected, best = ex.salient_subset(p, q, 2, method="tree"), ex.salient_subset(p, q, 2)
    assert (connected.nodes, connected.kind, connected.high) == ((1, 2), "bound", math.inf)
    assert (best.nodes, best.kind) == ((0, 2), "exact")


def test_frames_are_matched_by_name_and_share_their_states():
    p, q = planted(7)
    first, second = p.sample(500, rng=0), q.sample(400, rng=1)
    expected = ex.salient_subset(first, second, 3)
    one, other = (
        pd.DataFrame(np.array(["no", "yes"])[rows], columns=list("abcdefg"))
        for rows in (first, second)
    )
    one.loc[len(one)] = "?"
    result = ex.salient_subset(one, other[list("gfedcba")].astype("category"), 3)
    assert (result.nodes, result.value) == (("d", "e", "f"), pytest.approx(expected.value))
    assert "nodes {d, e, f}" in repr(result)
    one.loc[:99, "d"] = None
    without = ex.salient_subset(first[100:], second, 3)
    assert ex.salient_subset(one, other, 3).value == pytest.approx(without.value)


@pytest.mark.parametrize("method", ["exhaustive", "tree"])
def test_an_empty_cell_brings_in_a_pseudocount(method):
    first, second = [[0, 0]] * 5 + [[1, 1]] * 4 + [[2, 1]], [[0, 0]] * 9 + [[1, 0]]
    second = [*second, [0, 1]] * 20
    assert ex.salient_subset(first, second, 1, method=method, pseudocount=0).value == math.inf
    result = ex.salient_subset(first, second, 1, method=method, penalty=None)
    smoothed = (np.array([[5, 4, 1], [200, 20, 0]]) + 8 / 3) / [[18], [228]]
    assert result.value == pytest.approx(table_divergence(*smoothed, [0]))
    assert "8 rows spread" in repr(result)


def test_on_sparse_tables_a_larger_subset_never_has_less():
    p, q = planted(10)
    first, second = p.sample(60, rng=0), q.sample(60, rng=1)
    values = [ex.salient_subset(first, second, k).value for k in range(4, 11)]
    assert values == sorted(values)


def test_the_whole_needs_no_search_and_the_faintest_difference_is_not_called_zero():
    chain, star = ex.DiscreteTree.chain([0.2] * 59), ex.DiscreteTree.star([0.3] * 59)
    assert ex.salient_subset(chain, star, 60).value == ex.divergence(chain, star).value
    p, q = (ex.DiscreteTree.chain([0.2, flip, 0.2]) for flip in ("0.2", "0.20000000000000000001"))
    result = ex.salient_subset(p, q, 2)
    assert result.low <= ex.divergence(p, q).value <= result.high < 1e-27


def test_ties_and_infinities_are_shown():
    p, q = planted(7)
    result = ex.salient_subset(p, q, 4)
    assert (result.nodes, result.runner_up, result.margin) == ((0, 3, 4, 5), (1, 3, 4, 5), 0)
    assert "tied with" in repr(result)
    loose, copy = ex.DiscreteTree.chain([0.2, 0.3, 0.2]), ex.DiscreteTree.chain([0.2, 0, 0.2])
    for method in "exhaustive", "tree":
        result = ex.salient_subset(loose, copy, 2, method=method)
        assert (result.nodes, result.value, result.kind) == ((1, 2), math.inf, "exact")
    assert ex.saliency(loose, copy, [0, 1]).value == math.inf
    assert not ex.saliency(loose, copy, [0, 1])
    with pytest.raises(ValueError, match="infinite"):
        ex.saliency(loose, copy, [1, 2])


def test_saliency_measures_what_is_left_outside():
    p, q = planted(7)
    outside = ex.saliency(p, q, [4, 3])
    assert not outside
    assert outside.value == pytest.approx(ex.divergence([0.05, 0.95], [0.45, 0.55]).value)
    assert ex.saliency(p, q, [0, 3, 4, 5]).value == 0
    assert ex.saliency(p, p, [])
    with pytest.raises(ValueError, match="unknown node 9"):
        ex.saliency(p, q, [9])


ROWS = np.random.default_rng(0).integers(0, 2, (50, 4))
REALS = np.random.default_rng(0).normal(size=(50, 4))
CHAIN, STAR = ex.DiscreteTree.chain([0.1] * 3), ex.DiscreteTree.star([0.2] * 3)


@pytest.mark.parametrize(
    ("first", "second", "k", "options", "message"),
    [
        (ROWS, ROWS, 5, {}, "k = 5 is larger than the number of nodes, d = 4"),
        (CHAIN, STAR, 5, {}, "k = 5 is larger"),
        (ROWS, ROWS, 0, {}, "k must be a whole number"),
        (ROWS, ROWS, 1.5, {}, "k must be a whole number"),
        (ROWS, ROWS[:, :3], 1, {}, "4 and 3 columns"),
        ({"a": [0, 1]}, {"b": [0, 1]}, 1, {}, "'a', 'b' are in only one"),
        (ROWS, np.c_[ROWS[:, :3], np.full(50, np.nan)], 1, {}, "second data set.*no values"),
        (REALS, REALS[:, [0, 0, 1, 2]], 2, {}, "0, 1 have no positive definite"),
        (REALS, REALS * [1, 1, 1, 0], 2, {}, "constant.*3"),
        (REALS, REALS, 2, {"pseudocount": 1}, "Gaussian"),
        (CHAIN, STAR, 2, {"method": "tree"}, "close no cycle"),
        (CHAIN, STAR, 2, {"bins": 3}, "describe data"),
        (CHAIN, ROWS, 2, {}, "not one of each"),
    ],
)
def test_bad_input_is_refused(first, second, k, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ex.salient_subset(first, second, k, **options)


@pytest.mark.parametrize("k", [8, 100, 199])
def test_a_search_that_is_too_large_is_refused_at_once(k):
    chain, star = ex.DiscreteTree.chain([0.1] * 199), ex.DiscreteTree.star([0.1] * 199)
    rows = np.tile(ROWS, 50)
    ex.salient_subset(ROWS, ROWS, 1)  # Compiles the reader.
    start = time.process_time()
    for arguments, method in ((rows, rows), "exhaustive"), ((chain, star), "auto"):
        with pytest.raises(ValueError, match="exhaustive search is too large"):
            ex.salient_subset(*arguments, k, method=method)
    assert time.process_time() - start < 5
