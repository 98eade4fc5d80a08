"""Annealing against reference values, enumeration, plain trials and the other sampler."""

import functools
import itertools
import math
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import beta, binom, chi2

import exponents as ex
from exponents.probabilities.annealing.alias_tables import AliasTable
from exponents.probabilities.annealing.wrong_trees import _best_trees, _spanning_trees
from exponents.probabilities.running import StoppingRule
from exponents.probabilities.setting import Setting
from exponents.probabilities.two_phase import TwoPhaseSampling
from tests.probabilities.agreement import (
    assert_agree,
    random_discrete_tree,
)
from tests.references import FRONTIER

CHAIN = ex.GaussianTree.chain([0.5, 0.6])
FOREST = ex.GaussianTree({(0, 1): 0.5, (1, 2): 0.4}, nodes=range(5))
COMMON, RARE = [0.4 * 0.49, 0.6 * 0.49], [(1 / 3 + 0.1) / 100, (2 / 3 - 0.1) / 100]
TABLE_3_1 = ex.JointTable([[COMMON, RARE], [RARE[::-1], COMMON]])
CROSSOVER = {"crossover": ((0, 1), (0, 2))}
slow = functools.partial(pytest.param, marks=pytest.mark.slow)
annealed = functools.partial(ex.error_probability, method="annealing", rtol=0.15, rng=0)


@pytest.mark.parametrize("case", FRONTIER["tails"], ids=lambda case: str(case["states"]))
@pytest.mark.parametrize("rtol", [0.4, slow(0.05)])
def test_tails_of_many_states(case, rtol):
    model = ex.DiscreteTree.chain(case["flips"], case["states"])
    found = ex.error_probability(model, case["n"], rtol=rtol, rng=0, **CROSSOVER)
    assert (found.method, found.kind) == ("annealing", "estimate")
    assert found.relative_error <= rtol
    assert_agree(found, case["value"], case["se"])


@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        (
            ex.GaussianTree.star([0.6] * 5),
            30,
            {"wrong_edges": 1, "learner": ex.ChowLiuRule(raw_products=True)},
        ),
        (FOREST, 300, {"learner": ex.clthres}),
        slow(
            ex.GaussianTree({(0, 1): 0.6, (1, 2): 0.6, (3, 4): 0.7, (4, 5): 0.6}),
            50,
            {"wrong_edges": 1},
        ),
        slow(ex.DiscreteTree.chain([0.4, 0.25], 8), 70, {}),
        slow(ex.GaussianTree.chain([0.7, 0.8, 0.7]).quantised(3), 150, {}),
        slow(
            random_discrete_tree(np.random.default_rng(3), [3, 6, 7], 0.4),
            90,
            {"learner": ex.chow_liu},
        ),
        slow(ex.DiscreteTree.chain([0.3] * 3, 3), 45, {"wrong_edges": 1}),
        slow(
            ex.DiscreteTree.chain([0.2] * 5),
            50,
            {"wrong_edges": 1, "learner": ex.ChowLiuRule(score="agreement")},
        ),
    ],
)
def test_annealing_agrees_with_plain_trials(model, n, options):
    plain = ex.simulate(model, n, 200_000, rng=0, **options)
    assert plain.errors > 150
    assert_agree(annealed(model, n, **options), plain)


@pytest.mark.parametrize("ties", ["random", "fail", "order"])
def test_each_tie_rule_agrees_with_enumeration(ties):
    model = ex.DiscreteTree.chain([0.1, 0.15])
    exact = ex.error_probability(model, 20, method="exact", ties=ties)
    assert_agree(annealed(model, 20, ties=ties, rtol=0.05), exact.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "n"),
    [
        (CHAIN, 7000),
        (ex.GaussianTree.star([0.1, -0.5, 0.5, 0.9]), 10**5),
        (ex.DiscreteTree.chain([0.2, 0.2]), 2449),
        (ex.DiscreteTree.chain([1e-5, 0.2]), 600),
        (ex.DiscreteTree.chain([0.2, 3e-10]), 333_333_333_333),
        (random_discrete_tree(np.random.default_rng(5), [2, 2, 2, 2], 0.3), 20_000),
    ],
)
def test_both_samplers_agree_far_in_the_tail(model, n):
    tilted = ex.error_probability(model, n, method="importance", rtol=0.1, rng=0)
    assert annealed(model, n).log10 == pytest.approx(tilted.log10, abs=0.15)


def test_false_edges_of_a_forest_follow_the_law_of_a_squared_correlation():
    # Each of the 7 pairs that join two trees passes the threshold with this probability.
    n, threshold = 3000, 0.01
    each = beta.sf(-math.expm1(-2 * threshold), 0.5, (n - 2) / 2)
    forest = ex.GaussianTree({(0, 1): 0.6, (1, 2): 0.6}, nodes=range(5))
    learner = functools.partial(ex.clthres, threshold=threshold)
    found = ex.error_probability(forest, n, learner=learner, rtol=0.1, rng=0)
    assert found.method == "annealing"
    assert found.value < 1e-12
    assert_agree(found, 7 * each)


@pytest.mark.slow
def test_a_mode_far_from_the_annealing_path_is_found():
    # Tempering alone heads for constant columns, and gives 1e-58 at n = 200.
    assert_agree(annealed(TABLE_3_1, 36), ex.error_probability(TABLE_3_1, 36, method="exact").value)
    found = ex.error_probability(TABLE_3_1, 200, rtol=0.1, rng=0)
    assert found.log10 == pytest.approx(-200 * 0.5124 / math.log(10), abs=2.5)


@pytest.mark.slow
def test_both_of_two_equal_modes_are_found_far_in_the_tail():
    found = [annealed(TABLE_3_1, 1000, rng=seed) for seed in range(6)]
    for other in found[1:]:
        assert_agree(other, found[0])


@pytest.mark.slow
def test_minor_modes_with_narrow_basins_are_found():
    # Samples with a nearly constant column are 4% of this error.
    exact = ex.error_probability(TABLE_3_1, 36, method="exact").value
    values = [annealed(TABLE_3_1, 36, rtol=0.02, rng=seed).value for seed in range(6)]
    assert np.mean(values) == pytest.approx(exact, rel=0.012, abs=0)


@pytest.mark.slow
def test_a_sphere_of_minimisers_is_not_taken_for_one_mode():
    # Given node 1, the ends of this chain are independent.
    chain = ex.DiscreteTree.chain([0.3, 0.3])
    found = annealed(chain, 20_000, event=lambda Q: Q.mutual_information(0, 2, given=[1]) >= 0.0015)
    assert found.value == pytest.approx(chi2.sf(60, 2), rel=0.3, abs=0)


def test_mistakes_by_annealing():
    found = ex.mistakes(FOREST, 300, learner=ex.clthres, method="annealing", rtol=0.1, rng=0)
    plain = ex.mistakes(FOREST, 300, learner=ex.clthres, method="simulate", rtol=0.1, rng=0)
    assert found.error.method == "annealing"
    assert_agree(found.error, plain.error)
    assert_agree(found.trees[0].probability, plain.trees[0].probability)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, slow(ProcessPoolExecutor)])
def test_one_seed_gives_one_answer_on_any_executor(pool):
    with pool(2) as executor:
        assert annealed(CHAIN, 300, executor=executor).value == annealed(CHAIN, 300).value


@pytest.mark.parametrize(
    ("model", "n", "options", "message"),
    [
        (CHAIN, 100, {"learner": lambda rows: []}, "runs any learner"),
        (CHAIN, 4, {}, "n of at least 5"),
        (FOREST, 100, {"learner": ex.clthres, "wrong_edges": 1}, "spanning trees"),
        (ex.GaussianTree.chain([0.5] * 70), 100, {"wrong_edges": 1}, "up to 64 nodes"),
    ],
)
def test_refusals_name_the_cause(model, n, options, message):
    with pytest.raises(ValueError, match=message):
        annealed(model, n, **options)


def test_exchanges_find_the_best_wrong_tree():
    pairs = np.column_stack(np.tril_indices(5, -1))
    trees, scores = _spanning_trees(pairs, 5), np.random.default_rng(0).normal(size=(40, 10))
    assert len(trees) == 125
    levels, weights, totals = trees[60].astype(np.int64), scores @ trees.T, np.empty((2, 40))
    for most, lacks in itertools.product((1, 2, 3), np.flatnonzero(levels)):
        _best_trees(scores + 2 * levels, pairs, levels, most, lacks, -1, totals)
        raised = weights + 2 * (trees @ levels)
        allowed = (trees @ levels <= most) & ~trees[:, lacks]
        least = raised.max(axis=1) - raised[:, allowed].max(axis=1)
        truth_wins = raised.argmax(axis=1) == 60
        assert truth_wins.sum() > 10
        assert totals[1, truth_wins] == pytest.approx(least[truth_wins])
        assert (totals[1] >= least - 1e-12).all()
        assert np.array_equal(totals[1] == 0, least == 0)


def test_an_alias_table_draws_each_cell_with_its_probability():
    law = np.array([0.5, 0, 0.2, 0.299, 0.001])
    counts = np.bincount(AliasTable(law).draw(np.random.default_rng(0), 10**6), minlength=5)
    assert (np.abs(counts - 10**6 * law) <= 4 * np.sqrt(10**6 * law)).all()


@pytest.mark.parametrize("ignores_strength", [False, True])
def test_two_phases_are_unbiased_whether_or_not_the_table_tells(ignores_strength):
    def learner(rows):
        errs = rows[:3, 0].all() if ignores_strength else (rows[:, 0] == rows[:, 1]).sum() < 14
        return [(0, 2), (1, 2)] if errs else [(0, 1), (1, 2)]

    setting = Setting(ex.DiscreteTree.chain([0.2, 0.1]), learner, ties="order", rng=0)
    found = TwoPhaseSampling(setting).probability(20, StoppingRule(0.1))
    assert_agree(found, 1 / 8 if ignores_strength else binom.cdf(13, 20, 0.8))
