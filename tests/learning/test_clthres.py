import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import exponents as ex
from exponents.learning.protocol import as_learner
from exponents.learning.thresholds import edge_threshold
from tests.topics.forests.examples import star_among

LINKS = {(0, 1): 0.1, (1, 2): 0.3, (4, 5): 0.2}
BINARY = ex.DiscreteTree.symmetric(LINKS, nodes=range(8))
GAUSSIAN = ex.GaussianTree({link: 1 - 2 * flip for link, flip in LINKS.items()}, nodes=range(8))
both_families = pytest.mark.parametrize("model", [BINARY, GAUSSIAN], ids=["binary", "gaussian"])


@both_families
@pytest.mark.parametrize("options", [{}, {"beta": 0.5}, {"threshold": 0.03}])
def test_the_forest_is_recovered(model, options):
    assert ex.clthres(model.sample(3000, rng=0), **options).edges == model.edges


@both_families
def test_cross_validation_keeps_every_edge_and_seldom_adds_one(model):
    found = [ex.clthres(model.sample(3000, rng=s), beta="cv", rng=s).edges for s in range(30)]
    assert all(set(edges) >= set(model.edges) for edges in found)
    assert found.count(model.edges) >= 24


@both_families
@pytest.mark.parametrize("beta", [0.1, 0.3, 0.7, 0.99])
def test_beta_keeps_the_chow_liu_edges_that_reach_the_threshold(model, beta):
    rows = model.sample(200, rng=1)
    tree, forest = ex.chow_liu(rows), ex.clthres(rows, beta=beta)
    assert forest.edges == tuple(e for e in tree.edges if tree.mutual_information(*e) >= 200**-beta)
    assert (forest.fit.beta, forest.fit.threshold) == (beta, pytest.approx(200**-beta))


def test_an_edge_at_the_threshold_stays():
    rows = BINARY.sample(200, rng=2)
    assert len(ex.clthres(rows, threshold=ex.clthres_path(rows).informations[1]).edges) == 2
    assert ex.clthres(rows, threshold=0).edges == ex.chow_liu(rows).edges


def test_exactly_independent_columns_both_stay_as_nodes():
    forest = ex.clthres(pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}))
    assert (forest.nodes, forest.edges) == (("a", "b"), ())


@pytest.mark.parametrize(
    ("n", "d", "states"),
    [(30, 300, 2), (2000, 400, 2), (100, 60, 5), (600, 40, 20), (3000, 20, 50)],
)
def test_independent_columns_stay_apart(n, d, states):
    rows = np.random.default_rng(n).integers(states, size=(n, d))
    assert ex.clthres(rows, states=range(states)).edges == ()


@pytest.mark.parametrize("n", [4, 10, 1000])
def test_independent_measurements_stay_apart(n):
    assert ex.clthres(np.random.default_rng(n).normal(size=(n, 200)), family="gaussian").edges == ()


def test_columns_with_many_states_do_not_hide_a_binary_edge():
    rng = np.random.default_rng(3)
    rows = np.hstack(
        [ex.DiscreteTree.chain([0.3]).sample(3000, rng=rng), rng.integers(25, size=(3000, 2))]
    )
    assert ex.clthres(rows, family="discrete").edges == ((0, 1),)


def test_a_column_that_is_mostly_gaps_is_judged_on_its_own_rows():
    rows = BINARY.sample(5000, rng=4).astype(float)
    rows[15:, 7] = np.nan
    assert ex.clthres(rows).edges == BINARY.edges


@pytest.mark.parametrize("sizes", [None, (2, 2), (10, 4)])
def test_the_default_meets_the_conditions_of_consistency(sizes):
    n = np.logspace(10, 40, 7)
    thresholds = edge_threshold(n, 2, sizes)
    assert (thresholds < n**-0.5).all()
    assert (n * thresholds / np.log(n) > np.log(np.log(n)) / 3).all()


@both_families
def test_whole_weights_are_repeated_rows(model):
    rows, weights = model.sample(100, rng=5), np.arange(100) % 4
    weighted, repeated = ex.clthres(rows, weights=weights), ex.clthres(rows.repeat(weights, 0))
    assert weighted.edges == repeated.edges
    assert weighted.fit.threshold == pytest.approx(repeated.fit.threshold)


@pytest.mark.parametrize("scale", [1e-3, 1e6 + 0.5])
def test_the_scale_of_other_weights_does_not_matter(scale):
    forest = ex.clthres(BINARY.sample(1000, rng=6), weights=np.full(1000, scale))
    assert forest.edges == BINARY.edges
    assert "worth 1,000 samples" in str(forest.fit)


def test_cross_validation_shares_out_repeated_rows_and_is_seeded():
    rows, counts = np.unique(BINARY.sample(3000, rng=7), axis=0, return_counts=True)
    first, second = (ex.clthres(rows, weights=counts, beta="cv", rng=1) for _ in range(2))
    assert first.edges == BINARY.edges
    assert first.fit.beta == second.fit.beta


@both_families
def test_the_path_holds_every_forest(model):
    frame = pd.DataFrame(model.sample(500, rng=8), columns=list("abcdefgh"))
    path = ex.clthres_path(frame)
    assert [len(forest.edges) for forest in path] == list(range(8))
    assert path[-1] == ex.chow_liu(frame)
    assert path.at(beta=0.4) == ex.clthres(frame, beta=0.4)
    gains = np.diff([forest.log_likelihood(frame).mean() for forest in path[:]])
    assert gains == pytest.approx(path.informations, abs=1e-12)
    assert len(path.at(beta=path.table["least beta"][2] + 1e-9).edges) == 3
    assert "a-b" in repr(path)
    assert path.plot(Figure().subplots()).lines


def test_a_forest_pickles_with_its_fit():
    forest = ex.clthres(BINARY.sample(300, rng=9), beta=0.5)
    assert pickle.loads(pickle.dumps(forest)).fit.beta == 0.5


def test_a_constant_column_is_named():
    frame = pd.DataFrame(BINARY.sample(300, rng=10)[:, :2], columns=["a", "b"]).assign(c=1)
    with pytest.warns(UserWarning, match="'c'"):
        assert ex.clthres(frame, beta="cv", rng=0).edges == (("a", "b"),)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta": 0.5, "threshold": 0.1}, "not both"),
        ({"beta": "cv", "threshold": 0.1}, "not both"),
        ({"beta": 1}, "beta must be"),
        ({"beta": "auto"}, "or 'cv'"),
        ({"threshold": -0.1}, "at least 0"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"beta": "cv", "folds": 1}, "folds must be"),
        ({"beta": "cv", "folds": 40}, "at least 80 samples"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ex.clthres(BINARY.sample(50, rng=0), **options)


def test_the_heart_data_prefer_a_sparse_forest_unless_smoothed(data_folder):
    """Figure 5.6 of the thesis, whose steps lie at thresholds of half of n^-beta."""
    train, test = (
        pd.read_csv(data_folder / f"SPECT.{part}", header=None) for part in ("train", "test")
    )

    def best(pseudocount):
        path = ex.clthres_path(train, pseudocount=pseudocount)
        return max(path, key=lambda forest: forest.log_likelihood(test).sum()).edges

    published = ex.clthres(train, threshold=80**-0.25 / 2)
    assert published.log_likelihood(train).sum() == pytest.approx(-798, abs=1)
    assert published.edges == ex.clthres(train, beta=0.4).edges
    assert best(1e-4) == ex.clthres(train, threshold=80**-0.275 / 2).edges
    assert len(best(1)) > 2 * len(published.edges)


MIXED = ex.DiscreteTree(
    {0: [0.5, 0.5], 2: [0.3, 0.3, 0.4], 3: [0.25] * 4},
    {(0, 1): [[0.8, 0.2], [0.3, 0.7]]},
    nodes=range(4),
)


@pytest.mark.parametrize(
    ("model", "n", "options"), [(BINARY, 150, {}), (GAUSSIAN, 60, {"beta": 0.65}), (MIXED, 60, {})]
)
def test_the_simulator_runs_the_same_learner(model, n, options):
    assert isinstance(
        as_learner(functools.partial(ex.clthres, **options)).rule(model), ex.ChowLiuRule
    )
    fast = ex.simulate(model, n, 20_000, learner=functools.partial(ex.clthres, **options), rng=0)
    plain = ex.simulate(model, n, 400, learner=lambda rows: ex.clthres(rows, **options), rng=0)
    assert 0.1 < fast.value < 0.9
    assert plain.value == pytest.approx(fast.value, abs=3.5 * (0.25 / 400) ** 0.5)


def test_the_published_star_is_best_learnt_with_beta_near_five_eighths():
    """Figures 5.3 and 5.4 of the thesis."""
    errors = {
        beta: ex.simulate(
            star_among(101, 50), 500, 500, learner=functools.partial(ex.clthres, beta=beta), rng=0
        )
        for beta in (0.375, 0.5, 0.625, 0.75)
    }
    assert errors[0.625].high < 0.06 < 0.2 < errors[0.5].low
    assert errors[0.375].too_few == 500
    assert errors[0.75].too_many > 490


def test_sample_size_takes_the_learner():
    n = ex.sample_size(BINARY, 0.1, rtol=0.05, learner=ex.clthres, rng=0).value
    fewer, enough = ex.simulate(BINARY, [round(0.85 * n), n], 20_000, learner=ex.clthres, rng=1)
    assert enough.low < 0.1 < fewer.low


def test_the_simulator_can_cross_validate():
    learner = functools.partial(ex.clthres, beta="cv")
    assert ex.simulate(BINARY, 1000, 20, learner=learner, rng=0).errors <= 5
    with pytest.raises(TypeError, match="betta"):
        ex.simulate(BINARY, 10, 10, learner=functools.partial(ex.clthres, betta=0.5))
