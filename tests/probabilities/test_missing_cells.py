"""Trials with missing cells, against the learners themselves on rows with gaps."""

import functools
import itertools

import numpy as np
import pytest

import exponents as ex
from exponents.learning.protocol import Sample, as_learner
from exponents.probabilities.setting import Setting
from exponents.probabilities.trials.count_keys import InformationKeys
from exponents.probabilities.trials.incomplete.pair_sums import PairSums, add_rows
from exponents.probabilities.trials.row_statistics import RowStatistics
from exponents.probabilities.trials.verdicts import spanning_trees
from tests.probabilities.agreement import assert_agree, random_discrete_tree
from tests.probabilities.test_statistics import RUNNING, assert_same_means

NORMAL = ex.GaussianTree.chain([0.7, -0.6, 0.8])
UNEQUAL = random_discrete_tree(np.random.default_rng(3), [3, 2, 4, 2], 0.6)
SHARES = [0.3, 0, 0.6, 0.1]
LEARNERS = [
    ex.chow_liu,
    functools.partial(ex.chow_liu, penalty=None),
    ex.clthres,
    functools.partial(ex.clthres, beta=0.7),
    functools.partial(ex.clthres, threshold=0.1),
]


def ranked_rows(statistics, rows):
    """What a trial makes of the statistics of these very rows."""
    if not hasattr(statistics, "starts"):
        sums = np.zeros((6, 6, 1))
        add_rows(sums, np.nan_to_num(rows.T[None]), ~np.isnan(rows.T[None]))
        return statistics.ranking.rank(PairSums(*sums))
    sizes = np.diff(statistics.starts)
    marks = np.hstack([rows[:, [node]] == np.arange(size) for node, size in enumerate(sizes)])
    counts = marks.T.astype(int) @ marks
    return statistics.ranking.rank(counts[None], statistics.starts, statistics.pairs)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("complete", [NORMAL, UNEQUAL])
def test_statistics_give_the_edges_that_the_learner_finds_in_the_same_rows(complete, learner):
    model, rng, compared = complete.with_missing(SHARES), np.random.default_rng(0), 0
    for n in (9, 25, 150):
        trials = Setting(model, learner, "order").trials(n)
        truth, sizes = trials.truth, getattr(complete, "sizes", None)
        for rows in np.split(np.array(model.sample(15 * n, rng=rng)), 15):
            if np.isnan(rows).all(axis=0).any():
                continue
            keys, kept = ranked_rows(trials.statistics, rows[:, truth.order])
            priorities = truth.tie_priorities("order")[None]
            tree = spanning_trees(keys.copy(), priorities, np.uint64(0), 4)[0]
            ours = truth.links(tree if kept is None else tree[kept[0, tree]])
            theirs = as_learner(learner).edges(Sample(rows, np.arange(4), model.family, sizes))
            assert ours == tuple(sorted(map(tuple, theirs)))
            compared += 1
    assert compared > 40


@pytest.mark.parametrize("n", [4, 12, 300])
@pytest.mark.parametrize("complete", [NORMAL, NORMAL.with_noise(0.3)])
def test_patterns_and_rows_give_gaussian_sums_one_law(complete, n):
    statistics, draws = Setting(complete.with_missing(SHARES)).trials(n).statistics, []
    for statistics.by_rows in (True, False):
        keys = statistics.ranked(np.random.default_rng(0), 4000, RUNNING).keys
        draws.append(np.maximum(keys, 0).view(float))
    assert_same_means(*draws)


@pytest.mark.parametrize("complete", [UNEQUAL, ex.JointTable(UNEQUAL.joint())])
def test_every_sampler_gives_discrete_counts_one_law(complete):
    rng, trials = np.random.default_rng(0), Setting(complete.with_missing(SHARES)).trials(200)
    order, statistics = trials.truth.order, trials.statistics
    rows = RowStatistics(complete, order, 200, statistics.ranking, np.array(SHARES)[order])
    counted = rows.ranked(rng, 3000, RUNNING).keys
    statistics = getattr(statistics, "completing", None) or statistics
    for packed in {False, not statistics.law.whole_past}:
        statistics.packed = packed
        assert_same_means(counted, statistics.ranked(rng, 3000, RUNNING).keys)
    assert (counted > 0).mean() > 0.99


@pytest.mark.parametrize("scale", [1, 10**8])
def test_pairs_in_different_rows_tie_where_their_informations_do(scale):
    tables = scale * np.array([[[3, 1], [1, 2]], [[6, 3], [3, 9]], [[4, 1], [1, 2]], [[0, 0]] * 2])
    counts = np.zeros((1, 16, 16), dtype=np.int64)
    for index, table in enumerate(tables):
        counts[0, 4 * index + 2 : 4 * index + 4, 4 * index : 4 * index + 2] = table
    pairs = np.arange(8).reshape(4, 2)[:, ::-1].copy()
    keys, rows = InformationKeys(30 * scale).of_shared_rows(counts, 2 * np.arange(9), pairs)
    assert rows[0].tolist() == [7 * scale, 21 * scale, 8 * scale, 0]
    assert keys[0, 3] < keys[0, 0] == keys[0, 1] < keys[0, 2]


@pytest.mark.parametrize("complete", [NORMAL, UNEQUAL, NORMAL.quantised(3)])
def test_any_learner_is_handed_the_gaps(complete):
    model, seen = complete.with_missing(0.3), []

    def learner(rows):
        seen.append(np.isnan(rows).mean())
        return ex.chow_liu(rows, family=model.family)

    slow = ex.simulate(model, 70, 150, learner=learner, rng=0)
    assert np.mean(seen) == pytest.approx(0.3, abs=0.01)
    assert_agree(slow, ex.simulate(model, 70, 5000, learner=ex.chow_liu, rng=0))


def test_dropping_rows_is_a_smaller_sample():
    dropping = functools.partial(ex.chow_liu, missing="drop")
    model = NORMAL.with_missing(0.5)
    assert ex.simulate(model, 4, 30, learner=dropping, rng=0).value > 0.9
    assert ex.simulate(model, 160, 150, learner=dropping, rng=0).low > 0.4
    assert ex.simulate(model, 160, 2000, rng=0).high < 0.3


def test_two_nodes_err_when_they_share_too_few_rows():
    pair = ex.GaussianTree.chain([0.5]).with_missing(0.5)
    # Fewer than three of eight rows hold both, each with probability 1/4.
    found = ex.error_probability(pair, 8, rng=0)
    assert found.value == pytest.approx(0.678543, rel=0.04)
    assert found.too_few == found.errors


@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        (NORMAL.with_missing(SHARES), 500, {"learner": ex.chow_liu}),
        (ex.GaussianTree.chain([0.3, -0.4]).with_missing(0.2), 500, {"learner": ex.clthres}),
        (NORMAL.with_missing(0.2), 150, {"crossover": ((1, 2), (1, 3))}),
    ],
)
def test_importance_agrees_with_plain_trials(model, n, options):
    tilted = ex.error_probability(model, n, method="importance", rtol=0.04, rng=0, **options)
    assert 1e-3 < tilted.value < 0.2
    assert_agree(tilted, ex.simulate(model, n, 60_000, rng=0, **options))


def test_hardly_any_gaps_leave_a_deep_tail_as_it_was():
    chain = ex.GaussianTree.chain([0.5, 0.6])
    found = ex.error_probability(chain.with_missing(1e-9), 2000, rtol=0.05, rng=0)
    assert found.log10 == pytest.approx(-29.18, abs=0.05)


def test_gaps_raise_the_sample_size_and_keep_the_mistakes():
    chain = ex.GaussianTree.chain([0.3, 0.8])
    size = ex.sample_size(chain.with_missing(0.3), 0.05, rtol=0.03, rng=0)
    assert size.value > 2 * ex.sample_size(chain, 0.05, rtol=0.03, rng=0).value
    assert ex.simulate(chain.with_missing(0.3), size, 20_000, rng=1).value == pytest.approx(
        0.048, abs=0.007
    )
    found = ex.mistakes(chain.with_missing(0.3), 2000, rtol=0.1, rng=0)
    assert (found.trees[0].lost, found.trees[0].added) == (((0, 1),), ((0, 2),))


def test_a_forest_is_still_hopeless_for_chow_liu():
    forest = ex.GaussianTree({(0, 1): 0.8, (2, 3): 0.8}).with_missing(0.1)
    with pytest.raises(ValueError, match="always joins them"):
        ex.sample_size(forest)


@pytest.mark.parametrize("method", ["exact", "bound", "asymptotic", "annealing"])
def test_other_methods_name_those_that_work(method):
    with pytest.raises(ValueError, match="missing cells; 'auto', 'simulate'"):
        ex.error_probability(UNEQUAL.with_missing(0.1), 10, method=method)


@pytest.mark.slow
def test_importance_covers_plain_trials_on_random_models():
    rng, covered = np.random.default_rng(0), []
    for size, learner in itertools.product([3, 4, 5, 6] * 3, [None, ex.chow_liu, ex.clthres]):
        rho = rng.uniform(0.2, 0.95, size) * rng.choice([-1, 1], size)
        tree = ex.GaussianTree({(int(rng.integers(i)), i): rho[i] for i in range(1, size)})
        model = tree.with_missing(
            rng.choice([0, 0.02, 0.2, 0.5], size) + (np.arange(size) == 0) / 9
        )
        options = {"learner": learner, "rng": rng}
        n = ex.sample_size(model, 0.005, rtol=0.1, **options)
        try:
            tilted = ex.error_probability(model, n, method="importance", rtol=0.03, **options)
        except ValueError:
            continue
        plain = ex.simulate(model, n, 200_000, **options)
        spread = np.hypot(plain.high - plain.low, tilted.high - tilted.low) / 2
        covered.append(abs(plain.value - tilted.value) <= spread)
    assert len(covered) >= 27
    assert np.mean(covered) >= 0.85
