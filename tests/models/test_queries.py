"""impute, most_probable and conditional samples, against the full table or covariance."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import exponents as ex
from tests.models.test_inference import NORMAL, random_forest

RNG = np.random.default_rng(0)
TREE = random_forest(RNG)
DISCRETE = {
    "tree": TREE,
    "noisy": TREE.with_noise([0.1, 0, 0.2, 0.3, 0.05, 0.1]),
    "table": ex.JointTable(RNG.dirichlet(np.ones(48)).reshape(2, 3, 4, 2)),
    "quantised": ex.GaussianTree.chain([0.5, -0.8, 0.6]).quantised([-0.3, 0.9]),
}
GAUSSIAN = {
    "tree": NORMAL,
    "noisy": NORMAL.with_noise([0.5, 0, 1, 2, 0.1, 0, 3]),
    "dense": ex.Gaussian(np.cov(RNG.normal(size=(5, 9))), means=range(5)),
}


def gappy(model, n=25):
    rows = model.with_missing(0.5).sample(n, rng=1)
    rows[0] = np.nan
    return rows


def posterior(model, row):
    joint = model.joint()
    for axis in np.flatnonzero(row >= 0):
        joint = joint * (np.indices(joint.shape)[axis] == row[axis])
    return joint / joint.sum(), joint.sum()


@pytest.mark.parametrize("model", DISCRETE.values(), ids=DISCRETE)
def test_discrete_queries_against_the_table(model):
    rows, axes = gappy(model), range(len(model.nodes))
    guesses, modes, logs = model.impute(rows), model.most_probable(rows), model.log_likelihood(rows)
    for index in range(25):
        joint, total = posterior(model, rows[index])
        margins = [np.einsum(joint, axes, [axis]) for axis in axes]
        given = {node: state for node, state in enumerate(rows[index]) if state >= 0}
        assert guesses[index].tolist() == [margin.argmax() for margin in margins]
        assert joint[tuple(modes[index].astype(int))] == pytest.approx(joint.max())
        assert list(model.most_probable(given).values()) == modes[index].tolist()
        assert logs[index] == pytest.approx(np.log(total))
        assert model.marginal(index % 4, given) == pytest.approx(margins[index % 4])


@pytest.mark.parametrize("model", DISCRETE.values(), ids=DISCRETE)
def test_discrete_conditional_samples(model):
    row, n = np.full(len(model.nodes), np.nan), 20_000
    row[[1, 3]] = 2, 0
    joint = posterior(model, row)[0]
    for given in {1: 2, 3: 0}, np.tile(row, (n, 1)):
        counts = np.zeros(joint.shape)
        np.add.at(counts, tuple(model.sample(n, given, rng=0).T), 1)
        assert (np.abs(counts - n * joint) <= 4.5 * np.sqrt(n * joint)).all()


@pytest.mark.parametrize("model", GAUSSIAN.values(), ids=GAUSSIAN)
def test_gaussian_queries_against_the_covariance(model):
    rows, sigma, mu = gappy(model), model.covariance, model.means
    guesses, logs = model.impute(rows), model.log_likelihood(rows)
    assert guesses[0] == pytest.approx(mu)
    assert logs[0] == pytest.approx(0)
    assert np.array_equal(guesses[rows == rows], rows[rows == rows])
    for index in np.flatnonzero((rows == rows).any(1)):
        row, seen = rows[index], np.flatnonzero(rows[index] == rows[index])
        block, given = sigma[np.ix_(seen, seen)], {node: row[node] for node in seen.tolist()}
        gain = np.linalg.solve(block, sigma[seen]).T
        mean, spread = mu + gain @ (row - mu)[seen], sigma - gain @ sigma[seen]
        assert guesses[index] == pytest.approx(mean)
        assert list(model.most_probable(given).values()) == pytest.approx(mean)
        assert model.marginal(2, given) == pytest.approx((mean[2], spread[2, 2]))
        assert logs[index] == pytest.approx(multivariate_normal(mu[seen], block).logpdf(row[seen]))
    drawn, scales = model.sample(40_000, given, rng=0), np.sqrt(np.abs(spread.diagonal())) + 1e-6
    assert (drawn[:, seen] == row[seen]).all()
    assert np.abs((drawn.mean(0) - mean) / scales).max() < 0.02
    assert np.abs((np.cov(drawn.T) - spread) / np.outer(scales, scales)).max() < 0.03


def test_hidden_nodes_can_be_given_and_filled():
    star = ex.DiscreteTree.symmetric({("h", leaf): 0.1 for leaf in "abc"}, hidden="h")
    assert star.most_probable({"a": 1, "b": 1}) == {"h": 1, "a": 1, "b": 1, "c": 1}
    assert star.sample(2000, {"h": 1}, rng=0).mean(0) == pytest.approx([0.9] * 3, abs=0.03)
    assert star.impute({"a": 0, "b": 0, "c": 1, "h": None})["h"] == 0


def survey(n=300):
    rng = np.random.default_rng(0)
    high = pd.Series(rng.random(n) < 0.5, index=[f"p{i // 2}" for i in range(n)])
    columns = {
        "text": high.map({True: "yes", False: "no"}),
        "object": high.map({True: "a", False: "b"}).astype(object),
        "category": high.map({True: "hi", False: "lo"}).astype(
            pd.CategoricalDtype(["lo", "hi"], True)
        ),
        "nullable": (high * 4 + 1).astype("Int8"),
        "flag": high.astype("boolean"),
        "float32": high.astype("float32") + 1,
        "height": high * 30 + rng.normal(150, 1, n),
    }
    return pd.DataFrame(columns)


def test_a_frame_comes_back_with_only_its_gaps_changed():
    whole = survey()
    lost = np.random.default_rng(1).random(whole.shape) < 0.1
    frame = whole.mask(lost).assign(note=np.where(lost[:, 0], None, "kept"))
    before, model = frame.copy(), ex.chow_liu(whole, bins=2)
    for filled in model.impute(frame), model.most_probable(frame):
        pd.testing.assert_frame_equal(frame, before)
        pd.testing.assert_frame_equal(filled.mask(frame.isna()).iloc[:, :-1], frame.iloc[:, :-1])
        pd.testing.assert_frame_equal(filled.iloc[:, :6], whole.iloc[:, :6])
        assert filled["note"].equals(frame["note"])
        assert (filled["height"] - whole["height"]).abs().max() < 5


def test_other_containers_come_back_as_they_came():
    tree = ex.DiscreteTree(
        {"a": [0.5, 0.5]}, {("a", "b"): [[0.9, 0.1], [0.1, 0.9]]}, states={"a": "ny", "b": (5, 7)}
    )
    assert tree.impute({"a": "y", "b": None}) == {"a": "y", "b": 7}
    assert tree.impute([["?", 5], ["y", None]]) == [["n", 5], ["y", 7]]
    assert tree.impute([{"b": 7, "a": None}]) == [{"b": 7, "a": "y"}]
    assert tree.impute(pd.Series({"a": None, "b": 7})).to_dict() == {"a": "y", "b": 7}
    assert tree.impute(np.array([1, np.nan])).tolist() == [1, 1]
    assert tree.impute(pd.DataFrame({"a": [np.nan], "b": [5]})).to_numpy().tolist() == [["n", 5]]
    counts = pd.DataFrame({0: [3, None], 1: [None, 5]}, dtype="Int64")
    filled = ex.GaussianTree.chain([0.55]).impute(counts)
    pd.testing.assert_frame_equal(filled, pd.DataFrame({0: [3, 3], 1: [2, 5]}, dtype="Int64"))


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_frames_of_other_libraries_keep_their_types(library):
    module = pytest.importorskip(library)
    make = module.DataFrame if library == "polars" else module.table
    tree = ex.DiscreteTree(
        {"a": [0.5, 0.5]}, {("a", "b"): [[0.9, 0.1], [0.1, 0.9]]}, states={"a": "ny", "b": (5, 7)}
    )
    others = {"id": [2**60 + 1, None]}
    filled = tree.impute(make({"a": ["y", None], "b": [None, 5], **others}))
    expected = make({"a": ["y", "n"], "b": [7, 5], **others})
    assert filled.equals(expected)
    assert filled.schema == expected.schema


def test_a_sampled_frame_holds_labels():
    model = ex.chow_liu(survey(), bins=2)
    frame, codes = model.sample(50, frame=True, rng=0), model.sample(50, rng=0)
    assert tuple(frame.columns) == model.nodes
    assert frame["text"].tolist() == [("no", "yes")[code] for code in codes[:, 0]]
    assert model.log_likelihood(frame) == pytest.approx(model.log_likelihood(codes))
    assert (model.sample(50, {"height": 181.0}, True, rng=0)["text"] == "yes").mean() > 0.9


@pytest.mark.parametrize(("labels", "n"), list(itertools.product([(1, 2), (1, 0)], [1, 40])))
def test_codes_in_a_frame_are_never_read_as_labels(labels, n):
    rows = [[0.7, 0.3], [0.01, 0.99]]
    tree = ex.DiscreteTree({0: [0.1, 0.9]}, {(0, 1): rows}, states={0: labels, 1: labels})
    codes = tree.sample(n, rng=0)
    if labels == (1, 2) and codes.min() == 0:
        assert tree.log_likelihood(pd.DataFrame(codes)) == pytest.approx(tree.log_likelihood(codes))
    else:
        with pytest.raises(ValueError, match="frame=True"):
            tree.log_likelihood(pd.DataFrame(codes))


def test_codes_in_a_frame_are_never_read_as_measurements():
    model = ex.chow_liu(pd.DataFrame(NORMAL.sample(200, rng=0)[:, :2], columns=["a", "b"]), bins=3)
    codes = model.sample(20, rng=0)
    for rows in codes[:1], codes.tolist():
        with pytest.raises(ValueError, match="frame=True"):
            model.log_likelihood(pd.DataFrame(rows, columns=model.nodes))
    assert np.isfinite(
        model.log_likelihood(pd.DataFrame(codes, columns=["a", "b"]).astype(float))
    ).all()


def test_probabilities_below_all_floats_keep_their_logarithms():
    tiny, log = "1e-400", -400 * np.log(10)
    chain = ex.DiscreteTree.chain([tiny, tiny])
    assert chain.log_likelihood([0, 1, 1]) == pytest.approx([log - np.log(2)])
    assert chain.marginal(1, {0: 0, 2: 1}) == pytest.approx([0.5, 0.5])
    noisy = ex.DiscreteTree.chain([0]).with_noise(tiny)
    assert noisy.log_likelihood([0, 1]) == pytest.approx([log])
    table = ex.JointTable([["1/2", tiny], [0, "1/2"]])
    assert table.log_likelihood([[0, 1], [1, 0]]) == pytest.approx([log, -np.inf])
    information = ex.GaussianTree.chain(["0." + "9" * 400]).mutual_information(0, 1)
    assert information == pytest.approx(-(log + np.log(2)) / 2)
    assert ex.information_density(ex.DiscreteTree.chain([tiny]), (0, 1))[0, 1] == pytest.approx(
        log + np.log(2)
    )


@pytest.mark.parametrize(
    "copies", [ex.DiscreteTree.chain([0, 0]), ex.JointTable(np.eye(2)[..., None] * [0.25, 0.25])]
)
def test_an_impossible_row_is_named(copies):
    with pytest.raises(ValueError, match="row at position 1 has probability 0"):
        copies.impute([[0, 0, None], [0, 1, None]])
    with pytest.raises(ValueError, match="evidence has probability 0"):
        copies.sample(3, {0: 0, 1: 1})


def test_a_fit_is_indexed_by_edge():
    model = ex.chow_liu(survey()[["text", "height", "flag"]], bins=3)
    informations, (u, v) = model.fit.informations, model.edges[1]
    assert informations[u, v] == informations[v, u] == informations[1] == list(informations)[1]
    assert model.fit.edge_rows[u, v] == 300
    assert type(informations * 2) is type(informations[:, None]) is np.ndarray
    assert isinstance(informations.sum(), float)
    with pytest.raises(KeyError, match="not an edge"):
        informations[u, "age"]
