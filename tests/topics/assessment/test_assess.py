import math
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import exponents as ex
from exponents.data.reader import read_data
from exponents.results.probabilities import SampleSize
from exponents.topics.assessment.row_projection import row_crossover
from tests.topics.assessment import studies

BINARY = ex.DiscreteTree.chain([0.3, 0.1, 0.2])
GAUSSIAN = ex.GaussianTree.chain([0.4, 0.8, 0.6])
both_families = pytest.mark.parametrize("model", [BINARY, GAUSSIAN], ids=["binary", "gaussian"])


def with_gaps(rows, share=0.2):
    return np.where(np.random.default_rng(1).random(rows.shape) < share, np.nan, rows)


def resampled_trees(rows, n, trials):
    """The edges of Chow-Liu on resamples, by the public learner."""
    counts = np.random.default_rng(2).multinomial(n, np.full(len(rows), 1 / len(rows)), trials)
    return [ex.chow_liu(rows, weights=weights).edges for weights in counts]


@pytest.fixture(scope="module")
def named():
    frame = pd.DataFrame(GAUSSIAN.sample(150, rng=0), columns=["a", "b", "c", "n_min 5% & <$x"])
    return frame, ex.assess(frame, rng=0)


@both_families
def test_support_and_sample_size_are_those_of_resampled_rows_with_their_gaps(model):
    rows = with_gaps(model.sample(200, rng=0))
    report, trees = ex.assess(rows, error=0.2, rng=0), resampled_trees(rows, 200, 400)
    assert report.model == ex.chow_liu(rows)
    assert min(report.support.values()) < 0.95
    for edge, support in report.support.items():
        assert np.mean([edge in tree for tree in trees]) == pytest.approx(support, abs=0.08)
    larger = resampled_trees(rows, report.sample_size.value, 600)
    assert 0.13 < np.mean([tree != report.model.edges for tree in larger]) < 0.24


@both_families
def test_on_rows_from_a_tree_the_intervals_hold_the_truth(model):
    report = ex.assess(model.sample(5000, rng=3), rng=0)
    exponent, size = report.exponent, report.sample_size
    assert exponent.high / 3 < exponent.low < ex.error_exponent(model).value < exponent.high
    assert ex.simulate(model, size.low, 20_000, rng=0).low > 0.05
    assert ex.simulate(model, size.high, 20_000, rng=0).high < 0.05
    assert size.high < 4 * size.low
    assert (report.not_a_tree, report.weak_edges, report.notes) == (False, (), ())
    assert report.partial_sample_size is None


def test_reweighting_rows_finds_the_certified_crossover():
    cells = np.array(list(np.ndindex(2, 2, 2))).T
    rate = row_crossover(cells[[0, 1]], cells[[0, 2]], BINARY.joint([0, 1, 2]).ravel())
    assert rate == pytest.approx(ex.crossover_rate(BINARY, (0, 1), (0, 2)).value, rel=1e-4)


def test_a_rival_is_the_strongest_pair_across_the_edge(named):
    frame, report = named
    informations = -np.log1p(-(frame.corr() ** 2).where(~np.eye(4, dtype=bool))) / 2
    rival = report.rivals["b", "a"]
    assert rival.pair == ("a", informations["a"].drop("b").idxmax())
    assert rival.gap == pytest.approx(informations.loc["a", "b"] - informations.loc[rival.pair])


def test_a_tie_puts_the_tree_out_of_reach_but_not_most_of_it():
    rows = BINARY.sample(1000, rng=4)
    rows = np.column_stack([rows, rows[:, 3]])
    report = ex.assess(rows, rng=0)
    assert (report.exponent.value, report.sample_size.value) == (0, math.inf)
    assert min(report.support.values()) == pytest.approx(0.5, abs=0.05)
    partial = report.partial_sample_size
    assert partial.wrong_edges == 1
    asked = ex.assess(rows, wrong_edges=1, rng=1).sample_size
    assert asked.value == pytest.approx(partial.value, rel=0.2)
    with pytest.raises(ValueError, match="no number of samples is enough"):
        range(report.sample_size)


@pytest.mark.parametrize(
    "model",
    [
        ex.IsingModel({(0, 1): 0.5, (1, 2): 0.4, (2, 3): 0.6, (3, 0): 0.3}),
        ex.Gaussian([[1, 0.6, 0.5], [0.6, 1, 0.55], [0.5, 0.55, 1]]),
    ],
)
def test_it_says_when_the_data_are_not_a_tree(model):
    report = ex.assess(model.sample(2000, rng=0), error=0.3, rng=0)
    assert report.not_a_tree
    assert "clearly not a tree" in repr(report)


def test_it_says_when_the_data_look_like_a_forest():
    rows = ex.GaussianTree({(0, 1): 0.7, (2, 3): 0.6}).sample(500, rng=0)
    report = ex.assess(rows, error=0.3, rng=0)
    assert set(report.model.edges) - set(report.weak_edges) == {(0, 1), (2, 3)}
    assert "look like a forest" in repr(report)
    assert (report.not_a_tree, report.sample_size.high) == (False, math.inf)


def test_figures_about_the_fitted_tree_state_their_assumption(named):
    report = named[1]
    for figure in report.tree_exponent, report.tree_sample_size, ex.error_exponent(report.model):
        assert "takes the fitted model as the true distribution" in figure.notes
    assert report.sample_size.method == report.exponent.method == "resampled rows"


def test_it_shows_as_one_table_and_one_plot(named):
    frame, report = named
    assert list(report.to_frame()["support"]) == sorted(report.support.values())
    assert "closest rival" in report.to_csv()
    assert "closest rival" in report.to_json()
    assert "&amp; &lt;$x" in report._repr_html_()
    assert r"n\_min 5\% \&" in report.to_latex()
    assert set(frame) <= {text.get_text() for text in report.plot(Figure().subplots()).texts}
    assert repr(pickle.loads(pickle.dumps(report))) == repr(ex.assess(frame, rng=0))


def test_a_needed_size_is_a_sample_size(named):
    size = named[1].sample_size
    assert isinstance(size, SampleSize)
    assert len(range(size)) == size.value


def test_copies_share_their_support_whatever_their_order():
    rows = BINARY.sample(700, rng=4)
    report = ex.assess(rows[:, [3, 3, 3, 2, 1, 0]], error=0.3, rng=0)
    assert [report.support[0, 1], report.support[0, 2]] == pytest.approx([2 / 3] * 2, abs=0.04)
    assert report.support[0, 3] == pytest.approx(1 / 3, abs=0.04)


def test_the_units_of_measurements_change_nothing():
    rows = GAUSSIAN.sample(150, rng=0)
    plain, scaled = (
        ex.assess(rows * [1, unit, 1 / unit, 1], error=0.3, rng=0) for unit in (1, 1e170)
    )
    assert scaled.support == pytest.approx(plain.support)
    assert scaled.exponent.value == pytest.approx(plain.exponent.value)


def with_rare_noise(frame, rng):
    """One more six-point item, which 50 people answered at random."""
    noise = np.full(len(frame), np.nan)
    noise[rng.choice(len(frame), 50, replace=False)] = rng.integers(1, 7, 50)
    return frame.assign(noise=noise)


def assert_noise_changes_nothing(items):
    clean = ex.assess(items, error=0.3, rng=0)
    report = ex.assess(with_rare_noise(items, np.random.default_rng(0)), error=0.3, rng=0)
    [joined] = (edge for edge in report.support if "noise" in edge)
    assert report.support[joined] < 0.7
    assert joined in report.weak_edges
    real = {edge: report.support[edge] for edge in clean.support}
    assert real == pytest.approx(clean.support, abs=0.1)
    # However large the resamples, the chance dependence of 50 rows must not win them over.
    assert report.recovery(10**6)["share found"][0].value > 0.9


def test_an_item_that_few_answered_gets_no_false_support():
    chain = ex.DiscreteTree.chain([0.6] * 7, n_states=6)
    assert_noise_changes_nothing(pd.DataFrame(chain.sample(2000, rng=0)).add_prefix("item"))


def test_noise_beside_the_personality_items_gets_no_false_support(data_folder):
    assert_noise_changes_nothing(pd.read_csv(data_folder / "bfi.csv.gz").iloc[:, :25])


@pytest.mark.parametrize("penalty", ["chance", None])
def test_a_mixed_table_with_gaps_is_resampled_as_chow_liu_reads_it(penalty):
    frame = studies.mixed_study(600, np.random.default_rng(0), d=6, gaps=0.1)
    report = ex.assess(frame, error=0.3, penalty=penalty, rng=0)
    assert report.model == ex.chow_liu(frame, penalty=penalty)
    counts = np.random.default_rng(2).multinomial(600, np.full(600, 1 / 600), 400)
    binned = read_data(frame)
    trees = [ex.chow_liu(binned.with_weights(each), penalty=penalty).edges for each in counts]
    support = {edge: np.mean([edge in tree for tree in trees]) for edge in report.model.edges}
    assert report.support == pytest.approx(support, abs=0.08)


def test_one_shared_jump_supports_no_edge():
    frame = pd.DataFrame(ex.GaussianTree.chain([0.6] * 4).sample(400, rng=0))
    frame.loc[0, [0, 4]] = 60
    report = ex.assess(frame, error=0.3, rng=0)
    assert report.model == ex.chow_liu(frame)
    assert report.support == pytest.approx({(i, i + 1): 1 for i in range(4)}, abs=0.01)


def test_whole_weights_are_repeated_rows():
    rows = BINARY.sample(600, rng=5)
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    plain, weighted = (
        ex.assess(r, weights=w, rng=0) for r, w in [(rows, None), (distinct, counts)]
    )
    assert weighted.support == pytest.approx(plain.support, abs=0.02)
    assert weighted.exponent.value == pytest.approx(plain.exponent.value)


def test_two_varying_columns_cannot_be_joined_wrongly():
    frame = pd.DataFrame(BINARY.sample(100, rng=0)[:, :2], columns=["a", "b"]).assign(c=1)
    with pytest.warns(ex.DataWarning, match="'c'"):
        report = ex.assess(frame, rng=0)
    assert (report.support, report.exponent.value) == ({("a", "b"): 1}, math.inf)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (1, {}, "at least two columns"),
        (2001, {}, "too many columns"),
        (3, {"error": 1}, "error must be"),
        (3, {"error": 1e-6}, "cannot see an error below"),
        (3, {"penalty": "bic"}, "penalty must be"),
        (3, {"wrong_edges": -1}, "wrong_edges must be"),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(ValueError, match=message):
        ex.assess(np.random.default_rng(0).normal(size=(30, columns)), **options)


def test_the_ability_items_need_far_more_rows_than_their_fitted_tree_suggests(data_folder):
    rows = pd.read_csv(data_folder / "ability.csv").dropna().to_numpy(int)
    report = ex.assess(rows, rng=0)
    assert 330 < report.tree_sample_size.value < 390
    assert 90_000 < report.sample_size.value < 125_000
    assert (report.not_a_tree, report.sample_size.high) == (True, math.inf)
    assert report.partial_sample_size.value < 10 * len(rows)
    trees = resampled_trees(rows, 100_000, 1000)
    assert 0.035 < np.mean([tree != report.model.edges for tree in trees]) < 0.08


@pytest.mark.slow
@pytest.mark.parametrize("n", [200, 2000])
@both_families
def test_the_intervals_cover_the_truth_as_often_as_they_claim(model, n):
    exponent, size = ex.error_exponent(model).value, ex.sample_size(model, rng=0).value
    reports = [ex.assess(model.sample(n, rng=seed), rng=seed) for seed in range(100)]
    covered = [
        sum(r.exponent.low <= exponent <= r.exponent.high for r in reports),
        sum(r.sample_size.low <= size <= r.sample_size.high for r in reports),
    ]
    print(model.family, n, covered)
    assert min(covered) >= 90
    assert not any(report.not_a_tree for report in reports)
