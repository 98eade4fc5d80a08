"""The share of edges that a study of each size would find, and support for any learner."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import exponents as ex
from tests.topics.assessment import studies
from tests.topics.divergences.examples import random_discrete

RING = ex.IsingModel({(i, (i + 1) % 6): 0.5 for i in range(6)})


def drawn_from(model):
    return lambda n, rng: model.sample(n, rng=rng)


POPULATIONS = {
    "weak chain": drawn_from(ex.GaussianTree.chain([0.3] * 11)),
    "near ties": drawn_from(ex.GaussianTree.chain([0.4, 0.95] * 4)),
    "binary star": drawn_from(ex.DiscreteTree.star([0.3] * 7)),
    "unequal alphabets": drawn_from(
        random_discrete([2, 6, 3, 2, 5, 2, 4, 3], np.random.default_rng(0))
    ),
    "no tree": lambda n, rng: studies.factor_scores(n, 12, 3, rng),
}


def fresh_share(draw, size, truth, rng, learner=ex.chow_liu, trials=150):
    found = [truth & set(learner(draw(size, rng)).edges) for _ in range(trials)]
    return np.mean(list(map(len, found))) / len(truth)


@pytest.mark.parametrize("name", ["near ties", "binary star"])
def test_recovery_is_what_fresh_studies_find(name):
    draw, rng = POPULATIONS[name], np.random.default_rng(0)
    report = ex.assess(draw(1500, rng), error=0.3, rng=0)
    table = report.recovery([40, 150])
    truth = set(ex.chow_liu(draw(10**5, rng)).edges)
    shares = [fresh_share(draw, size, truth, rng) for size in table["n"]]
    assert [share.value for share in table["share found"]] == pytest.approx(shares, abs=0.05)
    assert [
        s.low < share < s.high for s, share in zip(table["share found"], shares, strict=True)
    ] == [True] * 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::exponents.DataWarning")
@pytest.mark.parametrize("n", [120, 500])
@pytest.mark.parametrize("name", POPULATIONS)
def test_the_intervals_of_recovery_cover_the_truth(name, n):
    draw, rng, sizes = POPULATIONS[name], np.random.default_rng(0), [n // 3, n, 4 * n]
    truth = set(ex.chow_liu(draw(10**6, rng)).edges)
    shares = np.array([fresh_share(draw, size, truth, rng, trials=300) for size in sizes])
    found = [
        ex.assess(draw(n, rng), error=0.5, wrong_edges=99, rng=rng).recovery(sizes)["share found"]
        for _ in range(20)
    ]
    value, low, high = (
        np.array([[getattr(s, end) for s in row] for row in found])
        for end in ("value", "low", "high")
    )
    covered = np.count_nonzero((low <= shares) & (shares <= high))
    print(
        name, n, covered, shares.round(2), *(each.mean(0).round(2) for each in (value, low, high))
    )
    assert covered >= 54


def test_recovery_repeats_prints_and_plots():
    report = ex.assess(POPULATIONS["near ties"](200, 0), error=0.3, rng=0)
    table = report.recovery()
    assert table["n"] == [50, 100, 200, 400, 800, 1600, 3200]
    [alone] = pickle.loads(pickle.dumps(report)).recovery(np.int64(200))["share found"]
    assert alone == table["share found"][2]
    assert alone.value == pytest.approx(np.mean(list(report.support.values())), abs=0.02)
    assert "share found" in table.plot(Figure().subplots()).get_ylabel()
    with pytest.raises(ValueError, match="n must be a whole number"):
        report.recovery([100, 1])
    with pytest.raises(ValueError, match="too many"):
        report.recovery(range(3, 10**12))


def test_a_loopy_network_gets_support_and_recovery():
    frame = pd.DataFrame(RING.sample(1500, rng=0), columns=list("abcdef"))
    report = ex.assess(frame, learner=ex.cmit, rng=0)
    assert report.model == ex.cmit(frame)
    assert len(report.support) == 6
    assert min(report.support.values()) > 0.99 > 0.5 > max(report.other_pairs.values(), default=0)
    [share] = report.recovery(100)["share found"]
    truth = fresh_share(drawn_from(RING), 100, set(RING.edges), np.random.default_rng(0), ex.cmit)
    assert share.low < truth < share.high < share.low + 0.4
    assert "in the fitted graph" in repr(pickle.loads(pickle.dumps(report)))
    assert report.plot(Figure().subplots(), label="ring", groups={"a": 1}).get_title() == "ring"


def test_a_function_of_the_rows_gets_the_support_of_the_learner_that_it_wraps():
    frame = pd.DataFrame(POPULATIONS["near ties"](100, 0)).add_prefix("x")
    expected = ex.assess(frame, learner=ex.chow_liu, error=0.3, rng=0).support
    assert min(expected.values()) < 0.8
    report = ex.assess(frame, learner=lambda rows: ex.chow_liu(rows).edges, rng=0)
    assert report.support == pytest.approx(expected, abs=0.12)
    assert "x0" in report.to_latex()


def test_a_partial_learner_keeps_its_reading_options():
    learner = functools.partial(ex.clthres, bins=3, beta=0.6)
    rows = POPULATIONS["near ties"](200, 0)[:, :4]
    assert ex.assess(rows, learner=learner, rng=0).model == learner(rows)


@pytest.mark.slow
def test_a_latent_trees_edges_are_known_by_their_splits():
    edges = {("g", "h"): 0.6} | {("gh"[leaf // 3], leaf): 0.8 for leaf in range(6)}
    rows = ex.GaussianTree(edges, hidden=["g", "h"]).sample(2000, rng=0)
    report = ex.assess(rows, learner=ex.latent_tree, rng=0)
    assert len(report.support) == 7
    assert min(report.support.values()) > 0.95


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"learner": "cmit"}, TypeError, "learner must be a function"),
        ({"learner": len}, TypeError, "must return pairs"),
        ({"learner": lambda rows: [(0, "z")]}, ValueError, "does not join two"),
        ({"learner": ex.cmit, "wrong_edges": 1}, ValueError, "concern the Chow-Liu tree"),
        ({"learner": lambda rows: [], "bins": 3}, ValueError, "bins= cannot reach"),
    ],
)
def test_a_bad_learner_is_named(options, kind, message):
    with pytest.raises(kind, match=message):
        ex.assess(RING.sample(50, rng=0), **options)
