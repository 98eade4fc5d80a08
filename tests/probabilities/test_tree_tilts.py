"""The tilts towards wrong trees, against exact rates, plain trials and other samplers."""

import functools
import itertools

import numpy as np
import pytest

import exponents as ex
from exponents.probabilities.annealing import route
from exponents.probabilities.annealing.scores import pair_scores
from exponents.probabilities.annealing.tree_tilts.choice import _family
from exponents.probabilities.annealing.tree_tilts.known_ways import _distinct
from exponents.probabilities.annealing.tree_tilts.least_tilts import Demands, least_tilts
from exponents.probabilities.annealing.tree_tilts.lost_edges import LostEdges
from exponents.probabilities.annealing.tree_tilts.wrong_cuts import WrongCuts
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.setting import Setting
from exponents.probabilities.trials.rankings import RankedPairs
from tests.probabilities.agreement import (
    assert_agree,
    binary_ring,
    binary_tree,
    gaussian_ring,
    ising_ring,
    random_discrete_tree,
    tied_table,
)

slow = functools.partial(pytest.param, marks=pytest.mark.slow)
annealed = functools.partial(ex.error_probability, method="annealing", rtol=0.1, rng=0)
CHAIN = ex.DiscreteTree.chain([0.2] * 5)


@pytest.fixture
def only_tilts(monkeypatch):
    def refuse(*arguments):
        raise AssertionError("the error was left to tempering")

    monkeypatch.setattr(route, "planned_estimators", refuse)


def family_and_verdicts(model, n, **options):
    setting = Setting(model, **options)
    verdicts = route.Annealing(setting)._verdicts
    return _family(pair_scores(model, verdicts.truth.order, n, setting.rule)), verdicts


@pytest.mark.parametrize(
    "model",
    [
        ex.GaussianTree.chain([0.5, -0.6, 0.7]),
        random_discrete_tree(np.random.default_rng(2), [2] * 4),
    ],
    ids=["gaussian", "binary"],
)
def test_the_least_tilt_of_one_crossover_costs_its_rate(model):
    family, verdicts = family_and_verdicts(model, 10**5)
    swaps = list(model.forest.swaps())
    losers, winners = verdicts.truth.index(swaps).reshape(-1, 2).repeat(2, axis=0).T[..., None]
    signs, reaches = np.resize([1.0, -1.0], losers.shape), np.ones((len(losers), 1, 1), dtype=bool)
    starts = np.zeros((len(losers), len(family.ends)))
    costs = least_tilts(family, Demands(winners, signs, losers, reaches), starts).costs
    rates = [ex.crossover_rate(model, *swap).value for swap in swaps]
    assert costs.reshape(-1, 2).min(axis=1) / family.rows == pytest.approx(rates, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ex.DiscreteTree.chain([0.2] * 3), {"wrong_edges": 1}),
        (ex.DiscreteTree.star([0.2] * 4), {"wrong_edges": 1}),
        (
            ex.DiscreteTree.chain([0.2] * 4),
            {"wrong_edges": 1, "learner": ex.ChowLiuRule(required=[(1, 2)], forbidden=[(0, 2)])},
        ),
        (ising_ring(4, 0.3), {}),
        (tied_table(), {}),
    ],
)
def test_each_wrong_tree_is_shared_out_whole_among_the_ways(model, options):
    rng, stop = np.random.default_rng(0), np.zeros(1, dtype=bool)
    family, verdicts = family_and_verdicts(model, 4, **options)
    lost_edges = functools.partial(LostEdges, rng=rng, stop=stop)
    proposal = (lost_edges if verdicts.truth.unique else WrongCuts)(family, verdicts)
    ways = proposal.draw(rng, 6000)
    ways = _distinct(ways._replace(signs=np.abs(ways.signs)))
    # So few different keys make many ties.
    keys = rng.integers(4, size=(300, len(family.places)))
    learnt = verdicts.learnt(RankedPairs(keys), rng)
    wrong = verdicts.wrong(learnt)
    assert wrong.sum() > 50
    way, sample = np.array([*itertools.product(range(len(ways.costs)), np.flatnonzero(wrong))]).T
    shares = proposal.shares(ways.take(way), keys[sample], learnt[sample])
    assert np.bincount(sample, shares)[np.flatnonzero(wrong)] == pytest.approx(1)


@pytest.mark.usefixtures("only_tilts")
@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        (ex.GaussianTree.star([0.6] * 6), 40, {"wrong_edges": 2}),
        (CHAIN, 60, {"wrong_edges": 1, "ties": "order"}),
        slow(ex.GaussianTree.chain([0.6] * 9), 55, {"wrong_edges": 2}),
        slow(ex.DiscreteTree.chain([0.2] * 9), 70, {"wrong_edges": 2}),
        slow(ex.GaussianTree.chain([0.1] * 6), 1500, {"wrong_edges": 1}),
        slow(ex.DiscreteTree.chain([0, 0.2, 0.1, 0.2]), 100, {"wrong_edges": 1}),
        slow(CHAIN, 3, {"wrong_edges": 1}),
        slow(CHAIN, 60, {"wrong_edges": 1, "learner": ex.ChowLiuRule(required=[(0, 1), (2, 3)])}),
        slow(tied_table(), 80, {}),
        slow(gaussian_ring(), 400, {}),
        slow(ising_ring(6, 0.3), 250, {"ties": "fail"}),
    ],
)
def test_tilts_agree_with_plain_trials(model, n, options):
    plain = ex.simulate(model, n, 500_000, rng=0, **options)
    assert plain.errors > 100
    assert_agree(annealed(model, n, **options), plain)


@pytest.mark.usefixtures("only_tilts")
def test_errors_of_a_ring_need_two_crossovers():
    # The value is from a mixture of all 120 wrong trees' tilts, which SLSQP found.
    found = ex.error_probability(binary_ring(), 10_000, rtol=0.05, rng=0)
    assert found.method == "annealing"
    assert_agree(found, 2.194e-42, 2.8e-44)


@pytest.mark.usefixtures("only_tilts")
def test_a_crossover_far_cheaper_than_its_normal_approximation_is_found(monkeypatch):
    # One crossover is an error here, so importance sampling can check the tilts.
    monkeypatch.setattr(Verdicts, "one_comparison_decides", False)
    firsts = {(0, 1): (0.99998, 0.665), (1, 2): (0.848, 0.00165), (0, 3): (0.9923, 0.0005)}
    model = binary_tree(0.9817, firsts | {(2, 4): (0.9343, 0.000025)})
    tilted = ex.error_probability(model, 26_000, method="importance", rtol=0.1, rng=0)
    assert_agree(annealed(model, 26_000), tilted)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "n", "wrong_edges"),
    [
        (ex.GaussianTree.chain([0.6] * 9), 400, 1),
        # A weak pair can overtake an edge with either sign.
        (ex.GaussianTree.chain([0.15] * 6), 3500, 1),
        (ex.GaussianTree.star([0.6] * 7), 200, 2),
        (ex.DiscreteTree.chain([0.2] * 4), 400, 1),
    ],
)
def test_tilts_and_tempering_agree_far_in_the_tail(model, n, wrong_edges, monkeypatch):
    tilted = annealed(model, n, wrong_edges=wrong_edges, rtol=0.05)
    monkeypatch.setattr(route, "tilted_tree_sampler", lambda *arguments: None)
    assert tilted.value < 1e-12
    assert_agree(annealed(model, n, wrong_edges=wrong_edges, rtol=0.2), tilted)


def test_mistakes_where_several_trees_are_right():
    found = ex.mistakes(tied_table(), 60, method="annealing", rtol=0.1, rng=0)
    plain = ex.mistakes(tied_table(), 60, method="simulate", rtol=0.1, rng=0)
    assert_agree(found.lost[0, 3], plain.lost[0, 3])
    assert_agree(found.trees[0].probability, plain.trees[0].probability)


def test_an_error_that_the_constraints_rule_out_is_exactly_zero():
    learner = ex.ChowLiuRule(forbidden=[(0, 2), (0, 3)])
    model = ex.DiscreteTree.chain([0.2] * 3)
    found = ex.error_probability(model, 60, learner=learner, wrong_edges=1)
    assert (found.value, found.kind) == (0, "exact")
    assert ex.error_probability(model, 60, learner=learner, rtol=0.2, rng=0).value > 0
