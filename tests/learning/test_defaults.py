"""The defaults on real tables: the chance level, normal scores and empty cells."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import exponents as ex
from exponents.data import normal_scores
from exponents.data.normal_scores import plainly_not_gaussian
from exponents.data.reader import read_data
from exponents.learning import ranking, spanning
from exponents.learning.pairs import pair_statistics
from exponents.learning.thresholds import chance_level
from tests.learning.test_chow_liu import dependent_rows

learners = pytest.mark.parametrize(
    "learn",
    [ex.chow_liu, ex.clthres, lambda *args, **options: ex.clthres_path(*args, **options)[-1]],
)


@learners
@pytest.mark.parametrize("noise", ["many states", "few rows", "few measurements"])
def test_noise_is_no_hub(learn, noise):
    rng, measured = np.random.default_rng(1), noise == "few measurements"
    chain = ex.GaussianTree.chain([0.2] * 7) if measured else ex.DiscreteTree.chain([0.4] * 7)
    column = rng.normal(size=2000) if measured else rng.integers(4, size=2000).astype(float)
    if noise == "many states":
        column = rng.integers(150, size=2000)
    else:
        column[5 if measured else 15 :] = np.nan
    rows = np.column_stack([chain.sample(2000, rng=rng), column])
    assert set(learn(rows).edges) >= set(chain.edges)
    assert learn(rows).fit.penalty == "chance"
    assert len(set(learn(rows, penalty=None).edges) & set(chain.edges)) <= 3


@pytest.mark.parametrize("weighting", ["none", "whole", "real"])
@pytest.mark.parametrize("kept", [0, 2**24])
@pytest.mark.parametrize(("most", "gaps"), [(5, 0), (5, 0.3), (0, 0.3)])
def test_the_tree_is_the_best_above_chance(most, gaps, kept, weighting, monkeypatch):
    monkeypatch.setattr(spanning, "_DENSE_NODES", 8)
    monkeypatch.setattr(ranking, "_MOST_LEVELS_KEPT", kept)
    rng, d = np.random.default_rng(0), 20
    sizes = rng.integers(2, most + 1, d) if most else np.zeros(d)
    rows = dependent_rows(200, sizes, rng)
    rows[rng.random(rows.shape) < gaps * rng.random(d)] = np.nan
    weights = {"none": None, "whole": rng.integers(1, 4, 200), "real": rng.random(200)}[weighting]
    dataset = read_data(rows, weights=weights)
    samples = np.rint(
        dataset.present * dataset.row_weights @ dataset.present.T * dataset.sample_worth
    )
    levels = chance_level(samples, d, (sizes[:, None], sizes) if most else None)
    expected = ex.tree_from_weights(pair_statistics(dataset).information_matrix() - levels)
    assert ex.chow_liu(rows, weights=weights).edges == expected.edges


def test_equal_alphabets_keep_the_tree_and_unused_states_cost_nothing():
    rows = dependent_rows(40, [3] * 12, np.random.default_rng(0))
    plain = ex.chow_liu(rows, penalty=None)
    assert ex.chow_liu(rows) == plain
    assert ex.chow_liu(rows, states={3: range(30)}).edges == plain.edges


@pytest.mark.parametrize("sizes", [[2, 3, 4, 2], [0] * 4])
def test_huge_weights_have_no_chance_level_to_speak_of(sizes):
    rows = dependent_rows(50, sizes, np.random.default_rng(0))
    rows[::5, 1] = np.nan
    expected = ex.chow_liu(rows, penalty=None).edges
    assert ex.clthres(rows, weights=np.full(50, 1e280)).edges == expected


def test_a_distribution_given_as_weights_has_no_chance_level():
    near = [[0.4, 0.3, 0.2, 0.1], [0.1, 0.2, 0.3, 0.4]]
    model = ex.DiscreteTree(
        {0: [0.5] * 2}, {(0, 1): near, (1, 2): [[0.9, 0.1]] * 2 + [[0.1, 0.9]] * 2}
    )
    cells = list(itertools.product(range(2), range(4), range(2)))
    assert ex.chow_liu(cells, weights=model.joint().ravel()).edges == model.edges


def test_a_sparse_first_column_spoils_no_margin():
    frame = pd.DataFrame(ex.DiscreteTree.chain([0.2, 0.3, 0.1], 3).sample(2000, rng=0), dtype=float)
    frame.loc[30:, 0] = np.nan
    fitted = ex.chow_liu(frame)
    assert fitted.marginal(3) == pytest.approx(np.bincount(frame[3].astype(int)) / 2000)
    reordered = ex.chow_liu(frame[[1, 2, 3, 0]])
    assert fitted.log_likelihood(frame) == pytest.approx(reordered.log_likelihood(frame))
    assert list(fitted.roots) == [0]


@learners
def test_one_shared_jump_makes_no_edge(learn):
    chain = ex.GaussianTree.chain([0.6] * 4)
    rows = chain.sample(500, rng=0)
    rows[7, [0, 4]] = 40
    assert (0, 4) in learn(rows, family="gaussian").edges
    fitted = learn(rows)
    assert fitted.edges == chain.edges
    assert "normal scores" in str(fitted.fit)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_normal_scores_with_ties_gaps_and_weights(scale):
    rng = np.random.default_rng(0)
    rows = np.exp(ex.GaussianTree.chain([0.8, -0.6]).sample(300, rng=rng)).round(1)
    rows[::9, 1], repeats = np.nan, rng.integers(1, 4, 300)
    fitted = ex.chow_liu(rows * scale, family="rank", weights=repeats)
    frame = pd.DataFrame(rows.repeat(repeats, 0))
    scores = pd.DataFrame(stats.norm.ppf(frame.rank() / (frame.count() + 1)))
    informations = -np.log1p(-(scores.corr().to_numpy().diagonal(1) ** 2)) / 2
    assert list(fitted.fit.informations) == pytest.approx(informations)
    assert list(fitted.correlations.values()) == pytest.approx(frame.corr().to_numpy().diagonal(1))
    assert fitted.means / scale == pytest.approx(frame.mean())
    assert fitted.scales / scale == pytest.approx(frame.std(ddof=0))


@pytest.mark.parametrize(("n", "d"), [(4, 50), (20, 5000), (60, 2000), (1000, 100)])
def test_gaussian_data_are_left_as_they_are(n, d):
    assert not plainly_not_gaussian(read_data(np.random.default_rng(n).normal(size=(n, d))))


@pytest.mark.parametrize("law", [stats.expon, stats.t(3), stats.lognorm(1), stats.uniform])
def test_other_laws_are_noticed(law):
    assert plainly_not_gaussian(read_data(law.rvs(size=(1000, 3), random_state=0)))


def test_normal_scores_of_complete_rows():
    rows = np.random.default_rng(0).exponential(size=(101, 3)).round(1)
    scores = stats.zscore(stats.norm.ppf(stats.rankdata(rows, axis=0) / 102))
    read = read_data(rows, family="rank", allow_ranks=True)
    assert read.values == pytest.approx(scores * rows.std(0) + rows.mean(0))
    assert np.array_equal(read.take(np.arange(9)).select([2]).raw.values, rows[:9, [2]])


def test_the_tests_of_shape_agree_with_scipy():
    columns, n = stats.gamma(9).rvs(size=(300, 4), random_state=0) ** 2, np.full(4, 300.0)
    skewed = normal_scores._skewness_chance(n, stats.skew(columns))
    heavy = normal_scores._kurtosis_chance(n, stats.kurtosis(columns, fisher=False))
    assert skewed == pytest.approx(stats.skewtest(columns).pvalue, rel=1e-9, abs=0)
    assert heavy == pytest.approx(stats.kurtosistest(columns).pvalue, rel=1e-9, abs=0)


def test_empty_cells_and_no_others_get_a_share():
    rows = np.array([[0, 0]] * 60 + [[1, 0]] * 10 + [[1, 1]] * 30)
    fitted, plain = ex.chow_liu(rows), ex.chow_liu(rows, pseudocount=0)
    share = 0.5 * 18 / (0.5 + 18)
    assert fitted.transitions[0, 1][0] == pytest.approx(np.array([60, share]) / (60 + share))
    assert fitted.transitions[0, 1][1].tolist() == plain.transitions[0, 1][1].tolist()
    assert (fitted.roots[0].tolist(), fitted.fit.empty_cells) == ([0.6, 0.4], 1)
    assert plain.log_likelihood([[0, 1]]) == -np.inf
    assert ex.chow_liu(rows, weights=np.full(100, 0.01)).flat == pytest.approx(fitted.flat)
    declared = ex.chow_liu(rows, states=range(40))
    assert declared.flat.min() > 0
    assert declared.marginal(1)[2:].sum() < 0.02


def test_ordinary_numbers_serve_as_arguments():
    rows = ex.DiscreteTree.chain([0.1, 0.2]).sample(200, rng=0)
    forest = ex.clthres(rows, beta=Fraction(1, 3), pseudocount=Fraction(1, 2))
    assert "beta = 0.333333" in str(forest.fit)
    assert "threshold 0.1" in str(ex.clthres(rows, threshold=Fraction(1, 10)).fit)
    assert ex.clthres_path(rows)[np.int8(-1)].edges == ((0, 1), (1, 2))
    with pytest.raises(ValueError, match="penalty must be"):
        ex.clthres(rows, penalty="bic")


def test_rounding_breaks_no_tie():
    """A cyclic shift of the rows maps each pair of neighbours in a ring onto the next."""
    base = np.random.default_rng(0).normal(size=(40, 5))
    base = base + np.roll(base, 1, axis=1)
    rows = np.vstack([np.roll(base, shift, axis=1) for shift in range(5)])
    for scales in (1, [1, 3, 0.7, 11, 1e5]):
        assert ex.chow_liu(rows * scales).edges == ((0, 1), (0, 4), (1, 2), (2, 3))
    copies = np.array([[0, 0], [1, 1], [2, 2]] * 7)
    assert ex.clthres(copies, threshold=np.log(3)).edges == ((0, 1),)
