"""The probability of a user's event on every route, against closed forms and enumeration."""

import itertools
import math
import pickle

import numpy as np
import pytest
import sympy
from scipy import stats

import exponents as ex
from exponents.probabilities.empirical.enumeration import all_types
from exponents.probabilities.setting import Setting

COIN = ex.JointTable([0.8, 0.2])
CHAIN = ex.DiscreteTree.chain([0.2, 0.2])
GAUSSIAN = ex.GaussianTree.chain([0.5, 0.6])
INDEPENDENT = ex.JointTable([["1/5", "3/10"], ["1/5", "3/10"]])


def share(Q):
    return Q.probability({0: 1})


def assert_near(estimate, log10):
    """Within twice the 95% interval."""
    assert abs(estimate.log10 - log10) <= estimate.log10_high - estimate.log10_low


def test_types_are_listed_once_each():
    listed = np.concatenate(list(all_types(5, 4))).tolist()
    assert listed == [list(x) for x in itertools.product(range(6), repeat=4) if sum(x) == 5]


@pytest.mark.parametrize("n", [10, 1000, 20_000])
def test_a_share_of_exactly_three_tenths_counts_only_if_the_relation_says_so(n):
    tie = 3 * n // 10
    for event, expected in [
        (lambda Q: share(Q) >= 0.3, stats.binom.logsf(tie - 1, n, 0.2)),
        (lambda Q: share(Q) > 0.3, stats.binom.logsf(tie, n, 0.2)),
        (lambda Q: sympy.Eq(share(Q), 0.3), stats.binom.logpmf(tie, n, 0.2)),
    ]:
        exact = ex.error_probability(COIN, n, event=event)
        assert exact.certified
        assert exact.log10 * math.log(10) == pytest.approx(expected, abs=1e-9)
        tilted = ex.error_probability(COIN, n, event=event, method="importance", rtol=0.05, rng=0)
        assert_near(tilted, exact.log10)


@pytest.mark.parametrize(("n", "expected"), [(20, 0.1879152806), (1600, 3.1327e-30)])
def test_agreement_counts_err_as_often_as_their_two_crossovers_say(n, expected):
    def gaps(Q):
        return [Q.mean_product(0, 2) - Q.mean_product(1, end) for end in (0, 2)]

    def probability(event):
        return ex.error_probability(CHAIN, n, event=event, method="exact").value

    if n > 100:  # Both crossovers at once are negligible, and a tie is lost half the time.
        total = probability(lambda Q: gaps(Q)[0] >= 0) + probability(lambda Q: gaps(Q)[0] > 0)
        assert total == pytest.approx(expected, rel=1e-4, abs=0)
        return
    # The pair is left out if it is last: alone, by half among two, by a third among three.
    alone = probability(lambda Q: sympy.Max(*gaps(Q)) < 0)
    two = 2 * probability(lambda Q: sympy.Eq(gaps(Q)[0], 0) & (gaps(Q)[1] < 0))
    three = probability(lambda Q: sympy.Eq(gaps(Q)[0], 0) & sympy.Eq(gaps(Q)[1], 0))
    assert 1 - alone - two / 2 - three / 3 == pytest.approx(expected, rel=1e-9)


def test_a_crossover_as_an_event_ties_as_the_learner_does():
    def event(Q):
        return Q.mutual_information(0, 2) >= Q.mutual_information(0, 1)

    def negated(Q):  # This one is summed over the types, like any other event.
        return Q.mutual_information(0, 2) < Q.mutual_information(0, 1)

    options = {"crossover": ((0, 1), (0, 2)), "ties": "fail", "method": "exact"}
    expected = ex.error_probability(CHAIN, 8, **options).value
    assert ex.error_probability(CHAIN, 8, event=event).value == pytest.approx(expected, rel=1e-9)
    assert ex.error_probability(CHAIN, 8, event=negated).value == pytest.approx(1 - expected)
    assert_near(ex.simulate(CHAIN, 8, 20_000, event=negated, rng=0), math.log10(1 - expected))


ENUMERABLE = {
    "both signs": (INDEPENDENT, 80, lambda Q: Q.mutual_information(0, 1) >= 0.3),
    "weak pair": (CHAIN, 80, lambda Q: Q.mutual_information(0, 1) <= 0.01),
    "either": (CHAIN, 80, lambda Q: (share(Q) >= 0.8) | (Q.mean_product(0, 1) <= 0)),
    "ring": (ex.JointTable(["1/3"] * 3), 400, lambda Q: Q.entropy(0) <= 0.95),
    "corners": (ex.JointTable([0.5, 0.45, 0.05]), 400, lambda Q: Q.entropy(0) <= 0.1),
}


@pytest.mark.parametrize("name", ENUMERABLE)
def test_tilts_agree_with_enumeration(name):
    model, n, event = ENUMERABLE[name]
    exact = ex.error_probability(model, n, event=event, method="exact")
    tilted = ex.error_probability(model, n, event=event, method="importance", rtol=0.05, rng=0)
    assert exact.value < 1e-5
    assert_near(tilted, exact.log10)


def test_a_population_keeps_up_where_its_path_is_nearly_flat():
    model, n, event = ENUMERABLE["corners"]
    found = ex.error_probability(model, n, event=event, method="annealing", rtol=0.1, rng=0)
    assert_near(found, ex.error_probability(model, n, event=event, method="exact").log10)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["importance", "annealing"])
def test_intervals_cover(method):
    covered, repeats = [], 100 if method == "importance" else 20
    for model, n, event in ENUMERABLE.values():
        truth = ex.error_probability(model, n, event=event, method="exact").log10
        options = {"event": event, "method": method, "rtol": 0.1, "rng": 0}
        estimates = ex.error_probability(model, [n] * repeats, **options)
        covered += [each.log10_low <= truth <= each.log10_high for each in estimates]
    assert stats.binom.cdf(sum(covered), len(covered), 0.95) > 0.005


GAUSSIAN_TAILS = {
    "both signs": (
        lambda Q: Q.mutual_information(0, 2, given=[1]) >= 0.1,
        lambda n: stats.beta.logsf(-math.expm1(-0.2), 0.5, (n - 3) / 2),
    ),
    "square": (lambda Q: Q.mean_product(0, 0) >= 1.6, lambda n: stats.chi2.logsf(1.6 * n, n)),
    "variance": (
        lambda Q: Q.entropy(1) <= stats.norm(scale=0.7).entropy(),
        lambda n: stats.chi2.logcdf(0.49 * n, n - 1),
    ),
    "mean": (
        lambda Q: abs(Q.expectation(lambda x: x, 2)) >= 0.45,
        lambda n: math.log(2) + stats.norm.logsf(0.45 * math.sqrt(n)),
    ),
}


@pytest.mark.parametrize("name", GAUSSIAN_TAILS)
def test_gaussian_events_follow_their_laws(name):
    event, law = GAUSSIAN_TAILS[name]
    assert_near(ex.simulate(GAUSSIAN, 5, 20_000, event=event, rng=0), law(5) / math.log(10))
    rare = ex.error_probability(GAUSSIAN, 2300, event=event, rtol=0.05, rng=0)
    assert rare.log10 < -60
    assert_near(rare, law(2300) / math.log(10))


def test_annealing_takes_an_event():
    event, law = GAUSSIAN_TAILS["variance"]
    found = ex.error_probability(GAUSSIAN, 100, event=event, method="annealing", rtol=0.2, rng=0)
    assert_near(found, law(100) / math.log(10))


@pytest.mark.parametrize(("level", "error"), [(0.3, 0.01), (0.25, 1e-3)])
def test_a_sample_size_is_past_the_last_tooth(level, error):
    sizes = np.arange(1, 5000)
    tails = stats.binom.sf(-(-sizes * round(100 * level) // 100) - 1, sizes, 0.2)
    size = ex.sample_size(COIN, error, event=lambda Q: share(Q) >= level)
    assert size.value == sizes[tails > error].max() + 1


@pytest.mark.slow
def test_a_gaussian_sample_size():
    event, law = GAUSSIAN_TAILS["both signs"]
    size = ex.sample_size(GAUSSIAN, 1e-9, event=event, rtol=0.02, rng=0)
    assert size.value == pytest.approx(next(n for n in range(9, 999) if law(n) < -20.723), rel=0.04)


def test_certain_and_impossible_events():
    def impossible(Q):
        return Q.mutual_information(0, 1) > Q.entropy(0)

    assert ex.error_probability(CHAIN, 10**6, event=impossible).high == 0
    assert ex.simulate(GAUSSIAN, 9, 5, event=lambda Q: Q.entropy(1) <= Q.entropy(1)).value == 1
    assert ex.simulate(CHAIN, 9, 5, event=lambda Q: share(Q) < share(Q)).value == 0
    assert ex.sample_size(CHAIN, event=impossible).value == 0
    assert ex.error_probability(GAUSSIAN, 50, event=lambda Q: Q.correlation(0, 1) < 1).low == 1
    with pytest.raises(ValueError, match="out of reach"):
        ex.sample_size(COIN, event=lambda Q: share(Q) <= 0.3)


def test_results_and_trials_pickle():
    found = ex.error_probability(COIN, 10, event=lambda Q: share(Q) >= 0.5)
    assert pickle.loads(pickle.dumps(found)).decay() == pytest.approx(math.log(1.25))
    trials = Setting(COIN, event=lambda Q: Q.entropy(0) >= 0.6).trials(20)
    tallies = [
        each.run(np.random.default_rng(0), 100, np.zeros(1, dtype=bool))
        for each in (trials, pickle.loads(pickle.dumps(trials)))
    ]
    assert tallies[0] == tallies[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": ex.chow_liu}, "takes no learner"),
        ({"crossover": ((0, 1), (0, 2))}, "takes no learner"),
        ({"method": "exact"}, "needs a discrete model"),
        ({"n": 2}, "n must be at least 3"),
        ({"event": lambda Q: Q.correlation(0, 1) <= sympy.Symbol("c")}, "the event holds c"),
    ],
)
def test_what_an_event_cannot_take_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        ex.error_probability(
            GAUSSIAN, **{"n": 9, "event": lambda Q: Q.correlation(0, 1) <= 0, **options}
        )
