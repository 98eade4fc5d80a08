import itertools

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.stats import multivariate_normal

import exponents as ex
from exponents.models.inference import expected_counts, gaussian_posteriors, read_evidence

PAIR = ex.DiscreteTree(
    {"A": [0.75, 0.25]}, {("A", "B"): [[0.8, 0.2], [0.4, 0.6]]}, states={"A": ["no", "yes"]}
)
CORRELATIONS = {(0, 1): 0.7, (1, 2): -0.5, (1, 3): 0.9, (3, 4): 0.0, (5, 6): 0.3}
NORMAL = ex.GaussianTree(CORRELATIONS, means=range(7), scales=[1, 2, 0.5, 3, 1, 4, 2])


def random_forest(rng, hidden=()):
    sizes, links = [2, 3, 2, 4, 2, 3], [(2, 0), (0, 1), (0, 3), (4, 5)]
    transitions = {(u, v): rng.dirichlet(np.ones(sizes[v]), sizes[u]) for u, v in links}
    transitions[0, 1][0] = [0, 0.5, 0.5]
    roots = {root: rng.dirichlet(np.ones(sizes[root])) for root in (2, 4)}
    return ex.DiscreteTree(roots, transitions, nodes=range(6), hidden=hidden)


def with_gaps(rows, rng):
    return np.where(rng.random(rows.shape) < 0.5, np.nan, rows)


def masked_joint(tree, row):
    joint = tree.joint()
    for axis in np.flatnonzero(row >= 0):
        joint = joint * (np.indices(joint.shape)[axis] == row[axis])
    return joint


def test_a_gap_is_summed_out():
    for row in (
        [[None, 1]],
        [np.nan, 1],
        {"B": 1, "A": None},
        pd.DataFrame({"B": [1], "A": ["?"]}),
    ):
        assert np.exp(PAIR.log_likelihood(row)) == pytest.approx([0.3])
    assert PAIR.log_likelihood([[None, None]]) == pytest.approx([0])


@pytest.mark.parametrize("hidden", [(), (0, 4)])
def test_discrete_passes_against_the_full_table(hidden):
    rng = np.random.default_rng(0)
    tree = random_forest(rng, hidden)
    rows, weights = with_gaps(tree.sample(40, rng=rng), rng), rng.random(40)
    evidence = read_evidence(tree, rows)
    joints = [masked_joint(tree, row) for row in evidence]
    assert np.exp(tree.log_likelihood(rows)) == pytest.approx([joint.sum() for joint in joints])
    posterior = sum(w * joint / joint.sum() for w, joint in zip(weights, joints, strict=True))
    families = [
        [node] if up < 0 else [up, node] for node, up in enumerate(tree.forest.parents.tolist())
    ]
    expected = [np.einsum(posterior, range(6), family).ravel() for family in families]
    assert expected_counts(tree, evidence, weights)[1] == pytest.approx(np.concatenate(expected))
    for row, joint, node in zip(evidence, joints, itertools.cycle(range(6))):
        given = {other: state for other, state in enumerate(row) if state >= 0}
        expected = np.einsum(joint, range(6), [node]) / joint.sum()
        assert tree.marginal(node, given) == pytest.approx(expected)


def test_gaussian_passes_against_the_covariance():
    rng = np.random.default_rng(0)
    rows = with_gaps(NORMAL.sample(40, rng=rng), rng)
    rows = rows[~np.isnan(rows).all(1)]
    assert np.isnan(rows).any(1).sum() > 20
    sigma, mu, children = NORMAL.covariance, NORMAL.means, NORMAL.forest.children
    logs, crossed = NORMAL.log_likelihood(rows), gaussian_posteriors(NORMAL, rows)[3]
    for index, row in enumerate(rows):
        seen = np.flatnonzero(~np.isnan(row))
        block = sigma[np.ix_(seen, seen)]
        assert logs[index] == pytest.approx(multivariate_normal(mu[seen], block).logpdf(row[seen]))
        gain = np.linalg.solve(block, sigma[seen]).T
        mean, spread = mu + gain @ (row - mu)[seen], sigma - gain @ sigma[seen]
        node = index % 7
        found = NORMAL.marginal(node, dict(zip(seen.tolist(), row[seen], strict=True)))
        assert found == pytest.approx((mean[node], spread[node, node]))
        standard = spread / np.outer(NORMAL.scales, NORMAL.scales)
        assert crossed[index, children] == pytest.approx(
            standard[children, NORMAL.forest.parents[children]]
        )


def test_correlations_near_one_keep_their_digits():
    tree = ex.GaussianTree({(0, 1): "0.999999999999", (1, 2): "0.999999999999"}, hidden=[1])
    variance = 4e-12
    expected = -(np.log(2 * np.pi) + 9 + np.log(2 * np.pi * variance)) / 2
    assert tree.log_likelihood([[3.0, 3.0]]) == pytest.approx([expected], rel=1e-9)


def test_thousands_of_leaves_do_not_underflow():
    star = ex.DiscreteTree.symmetric({(0, leaf): 0.1 for leaf in range(1, 2002)}, hidden=[0])
    row = np.r_[np.zeros(1000, int), np.ones(1001, int)]
    assert star.log_likelihood([row]) == pytest.approx([1000 * np.log(0.09) + np.log(0.5)])
    assert star.marginal(0, dict(enumerate(row, 1))) == pytest.approx([0.1, 0.9])


def test_a_certain_edge_outweighs_any_number_of_leaves():
    flips = {("top", "hub"): 0} | {("hub", leaf): 0.1 for leaf in range(1000)}
    tree = ex.DiscreteTree.symmetric(flips, hidden=["hub"])
    assert tree.log_likelihood([[1] + [0] * 1000]) == pytest.approx(
        [np.log(0.5) + 1000 * np.log(0.1)]
    )


def test_impossible_rows():
    copies = ex.DiscreteTree.chain([0, 0])
    assert copies.log_likelihood([[0, None, 1], [0, 1, 1]]).tolist() == [-np.inf, -np.inf]
    with pytest.raises(ValueError, match="probability 0"):
        copies.marginal(1, {0: 0, 2: 1})


def test_frames_match_by_name_and_label():
    frame = pd.DataFrame({"B": [1, 0], "note": [0.5, 7], "A": ["yes", "no"]})
    assert np.exp(PAIR.log_likelihood(frame)) == pytest.approx([0.15, 0.6])
    assert np.exp(PAIR.log_likelihood(frame.iloc[0])) == pytest.approx([0.15])
    assert PAIR.marginal("A", {"B": 1}) == pytest.approx([0.5, 0.5])
    assert PAIR.marginal("B", {"A": "yes"}) == pytest.approx([0.4, 0.6])


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (1, 0), (True, False), ("x", "y"), (5, 9)])
def test_a_sample_is_always_read_as_codes(labels):
    arguments = {0: [0.2, 0.8]}, {(0, 1): [[0.7, 0.3], [0.1, 0.9]]}
    tree = ex.DiscreteTree(*arguments, states={0: labels, 1: labels})
    for n, seed in itertools.product([1, 2, 30], range(4)):
        rows = tree.sample(n, rng=seed)
        expected = np.log(tree.joint()[rows[:, 0], rows[:, 1]])
        assert tree.log_likelihood(rows) == pytest.approx(expected)
        assert tree.log_likelihood(rows[:1]) == pytest.approx(expected[:1])
        assert tree.log_likelihood(np.array(labels)[rows]) == pytest.approx(expected)


def test_a_sample_of_a_binned_model_holds_codes():
    fitted = ex.chow_liu(NORMAL.sample(200, rng=0)[:, :2], bins=3)
    rows = fitted.sample(20, rng=0)
    assert np.exp(fitted.log_likelihood(rows)) == pytest.approx(fitted.joint()[tuple(rows.T)])


def test_a_new_state_is_smoothed_only_if_declared():
    train = pd.DataFrame({"a": list("xxyy"), "b": [0, 0, 1, 1]})
    test = pd.DataFrame({"a": ["z"], "b": [0]})
    with pytest.raises(ValueError, match="column 'a' holds 'z'"):
        ex.chow_liu(train, pseudocount=1).log_likelihood(test)
    for fitted in (
        ex.chow_liu(train.astype({"a": pd.CategoricalDtype(list("xyz"))}), pseudocount=1),
        ex.chow_liu(train, states={"a": list("xyz")}, pseudocount=1),
    ):
        assert np.exp(fitted.log_likelihood(test)) == pytest.approx([1 / 7 / 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PAIR.log_likelihood(np.zeros((1, 3))), "3 columns"),
        (lambda: PAIR.log_likelihood(np.array([[0, 2]])), "'B' holds 2"),
        (
            lambda: PAIR.log_likelihood(pd.DataFrame({"A": ["no"], "b": [0]})),
            "no column for 'B'.*'b'",
        ),
        (lambda: PAIR.marginal("C"), "unknown node 'C'"),
        (lambda: PAIR.marginal("B", {"A": "maybe"}), "'maybe'"),
        (lambda: NORMAL.marginal(0, {1: "high"}), "'high'"),
        (lambda: NORMAL.log_likelihood(np.full((1, 7), np.inf)), "infinite"),
        (lambda: ex.GaussianTree.chain([sympy.Symbol("r")]).log_likelihood([[0, 0]]), "symbols"),
    ],
)
def test_bad_evidence(call, message):
    with pytest.raises(ValueError, match=message):
        call()
