import functools
import math

import numpy as np
import pytest
from scipy.special import ndtr

import exponents as ex
from exponents.probabilities.routes import Routes
from exponents.probabilities.running import StoppingRule
from exponents.probabilities.setting import Setting
from exponents.probabilities.size_search import smallest_sample_size
from tests.probabilities.agreement import RawChowLiu

CHAIN = ex.GaussianTree.chain([0.5, 0.6])
FOREST = ex.GaussianTree({(0, 1): 0.5, (2, 3): 0.5})


def known(formula):
    def curve(n, goal):
        return ex.Probability.point(formula(n), "exact", "exact", n=n)

    return curve


@pytest.mark.parametrize("rate", [2.0, 0.07, 1e-3, 1e-7])
@pytest.mark.parametrize("start", [1, 10**4])
def test_the_search_finds_the_crossing_of_an_exact_curve(rate, start):
    size = smallest_sample_size(known(lambda n: math.exp(-rate * n)), 0.05, 0.01, start=start)
    assert size.low == size.value == math.ceil(math.log(20) / rate)


def test_the_search_lands_after_the_last_rise():
    def sawtooth(n):
        return min(1, math.exp(-n / 10) * (1.5 if n % 4 == 1 else 1))

    assert sawtooth(30) < 0.05 < sawtooth(33)
    assert smallest_sample_size(known(sawtooth), 0.05, 0.01).value == 34


@pytest.mark.parametrize(("log10", "n"), [(-3.7243, 200), (-29.1828, 2000)])
def test_it_inverts_the_rare_references(log10, n):
    size = ex.sample_size(CHAIN, 10**log10, rng=0)
    assert size.low <= n + 1 <= size.value + 1
    assert size.value == size.high <= size.low + 0.02 * n + 1
    assert isinstance(size.value, int)


@pytest.mark.parametrize("error", [0.6, 0.3])
def test_a_small_discrete_answer_matches_enumeration(error):
    model = ex.DiscreteTree.chain([0.2, 0.2])
    curve = ex.error_probability(model, range(1, 22), method="exact")
    expected = 1 + max(each.n for each in curve if each.value > error)
    assert ex.sample_size(model, error, rng=0).value == expected


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ex.GaussianTree.star([0.2, 0.4, 0.6]), {}),
        (ex.DiscreteTree.star([0.1, 0.2, 0.3, 0.3]), {}),
        (ex.GaussianTree.chain([0.3] * 5), {"wrong_edges": 1}),
        (FOREST, {"learner": functools.partial(ex.clthres, beta=0.625)}),
    ],
)
def test_the_answer_is_enough_and_a_little_less_is_not(model, options):
    size = ex.sample_size(model, 0.05, rtol=0.02, rng=0, **options)
    enough, short = ex.simulate(model, [size.value, int(0.9 * size.value)], 10**5, rng=1, **options)
    assert enough.low <= 0.05 < short.low


def test_it_works_for_any_learner():
    size = ex.sample_size(CHAIN, 0.2, rtol=0.2, learner=RawChowLiu(), rng=0)
    assert size.low <= ex.sample_size(CHAIN, 0.2, rng=0).value <= size.high < 2 * size.low


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ex.GaussianTree.chain([0.5]), {}),
        (ex.GaussianTree.star([0.5] * 5), {"wrong_edges": 4}),
        (ex.DiscreteTree.star([0.2] * 40).with_noise(0.1), {"wrong_edges": 39}),
        (FOREST, {"wrong_edges": 3, "learner": ex.clthres}),
        (FOREST, {"wrong_edges": 4, "learner": RawChowLiu()}),
        # Two strong pairs, and four equal weak ones of which every tree needs one.
        (ex.Gaussian(np.kron(np.eye(2), [[0.7, 0.5], [0.5, 0.7]]) + 0.3), {"wrong_edges": 2}),
    ],
)
def test_no_samples_are_needed_where_no_error_is_possible(model, options):
    size = ex.sample_size(model, 1e-9, **options)
    assert (size.value, size.kind) == (0, "exact")
    for found in ex.error_probability(model, [size, 500], **options):
        assert (found.value, found.kind) == (0, "exact")
    assert ex.simulate(model, 3, 200, rng=0, **options).errors == 0


NOISY = ex.GaussianTree.chain([0.5, 0.9]).with_noise([0, 0.24, 0])
# Node 2 splits a state of node 1 at random, so it never looks less informative about node 0.
REFINED = ex.DiscreteTree(
    {0: [0.5, 0.5]}, {(0, 1): [[0.8, 0.2], [0.2, 0.8]], (1, 2): [[1, 0, 0], [0, 0.5, 0.5]]}
)


@pytest.mark.parametrize(
    ("model", "error", "options", "message"),
    [
        (NOISY, 0.7, {}, "tends to 1"),
        (NOISY, 0.7, {"crossover": ((0, 1), (0, 2))}, "tends to 1"),
        (NOISY, 0.9, {"learner": ex.clthres}, "tends to 1"),
        (CHAIN, 0.9, {"learner": ex.ChowLiuRule(threshold=0.145)}, "threshold is above"),
        (REFINED, 0.7, {}, "exponent is 0.*still 1"),
        (
            ex.GaussianTree.chain([0.5, 0.9, 0.9, 0.5]).with_noise([0, 0.24, 0, 0.24, 0]),
            0.3,
            {"wrong_edges": 1},
            "2 of the true edges",
        ),
    ],
)
def test_a_learner_that_converges_to_an_error_has_no_sample_size(model, error, options, message):
    with pytest.raises(ex.OutOfReach, match=message):
        ex.sample_size(model, error, rng=0, **options)


def test_any_learner_is_tried_far_beyond_the_answer():
    def relapsing(rows):
        error = math.exp((200 - len(rows)) / 100) if len(rows) > 50 else 0
        return [(0, 1), (0, 2) if ndtr(rows[0, 0]) < error else (1, 2)]

    size = ex.sample_size(NOISY, 0.5, rtol=0.1, learner=relapsing, ties="order", rng=0)
    assert size.low <= math.ceil(200 + 100 * math.log(2)) <= size.high


def test_a_tie_that_leaves_less_than_the_target_has_a_sample_size():
    copied = ex.DiscreteTree.chain([0.2, 0])
    assert ex.sample_size(copied, 0.7, rng=0).value == 1
    assert 5 < ex.sample_size(REFINED, 0.1, learner=ex.ChowLiuRule(penalty="chance"), rng=0) < 100


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (CHAIN, {"error": 0}, "error must be"),
        (CHAIN, {"error": 1}, "error must be"),
        (CHAIN, {"rtol": -1}, "rtol must be"),
        (FOREST, {}, "forest.*clthres"),
        (ex.GaussianTree.chain([0.9, 0.9]).with_noise([0, 2, 0]), {}, "exponent is 0"),
        (ex.GaussianTree.chain([0.5, 0, 0.5, 0, 0.5]), {"wrong_edges": 1}, "still"),
    ],
)
def test_bad_and_unreachable_targets_say_why(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        ex.sample_size(model, rng=0, **arguments)


def test_a_rare_target_with_a_tolerated_edge():
    model = ex.GaussianTree.chain([0.1, 0.5, 0.6, 0.7])
    size = ex.sample_size(model, 1e-12, rtol=0.03, wrong_edges=1, rng=0)
    low, high = ex.error_probability(model, [size.low, size.high], rtol=0.1, wrong_edges=1, rng=1)
    assert low.value > 1e-12 > high.value


def test_a_size_too_safe_to_measure_is_passed_on_an_upper_limit():
    model = ex.GaussianTree.chain([0.6] * 4)
    routes = Routes(Setting(model, wrong_edges=1, rng=0), "importance")
    limit = routes.probability(140, StoppingRule(0.2, target=1e-4))
    measured = ex.error_probability(model, 140, rtol=0.2, wrong_edges=1, rng=0)
    assert limit.effective_samples < 50
    assert limit.low == 0 < measured.high < limit.high < 1e-4


@pytest.mark.parametrize("start", [32, 200, 1000])
def test_the_interval_holds_the_last_peak_of_a_curve_that_flattens(start):
    def rippled(n):
        return min(1, math.exp(-n / 35) + 9 * n**-1.5 * math.exp(0.05 * math.cos(3.6 * n)))

    def curve(n, goal):
        value, factor = rippled(n), 1 + goal.rtol
        return ex.Probability.estimate(value, value / factor, value * factor, "simulate", n=n)

    expected = 1 + max(n for n in range(1, 2000) if rippled(n) > 1e-3)
    options = {"start": start, "ripple": lambda n: 0.05, "flattens": True}
    size = smallest_sample_size(curve, 1e-3, 0.01, **options)
    assert size.low <= expected <= size.high < 1.04 * expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_threshold_on_fair_binary_nodes_is_safe_at_every_later_size(seed):
    forest = ex.DiscreteTree.symmetric({(0, 1): 0.2, (1, 2): 0.25}, 2, nodes=range(5))
    size = ex.sample_size(forest, 1e-3, learner=ex.clthres, rng=seed)
    # The error is 0.99e-3 at n = 419, yet 1.05e-3 at 422 and 1.02e-3 at 431, each to 2%.
    assert size.low <= 432 <= size.value <= 455


@pytest.mark.slow
def test_a_bend_just_beyond_the_answer_does_not_prolong_the_search(monkeypatch):
    asked, probability = [], Routes.probability
    monkeypatch.setattr(Routes, "probability", lambda *each: asked.append(1) or probability(*each))
    forest = ex.DiscreteTree.symmetric({(0, 1): 0.15, (2, 3): 0.22}, 2, nodes=range(6))
    assert 143 <= ex.sample_size(forest, 2e-3, learner=ex.clthres, rng=0).value <= 152
    assert len(asked) < 60
