"""The order of nodes tells a learner nothing, and built-in learners are simulated as they are."""

import functools
import itertools
import math

import numpy as np
import pytest
from scipy.special import chdtrc

import exponents as ex
from exponents.learning.protocol import FunctionLearner, Sample, as_learner
from exponents.learning.thresholds import chance_level
from tests.probabilities.agreement import assert_agree, random_discrete_tree

STAR = {(0, leaf): 0.05 for leaf in range(1, 6)}
# Two, four and two states; the first state of node 2 is rare enough to leave it constant.
UNEQUAL = ex.DiscreteTree(
    {0: [0.4, 0.6]},
    {
        (0, 1): [[0.7, 0.2, 0.05, 0.05], [0.1, 0.1, 0.3, 0.5]],
        (0, 2): [[0.5, 0.5], [0.05, 0.95]],
    },
)
# The edge (0, 1) has the larger alphabet, so the penalty favours its rival (0, 2).
HINDERED = ex.DiscreteTree(
    {0: [0.5, 0.5]},
    {(0, 1): [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], (1, 2): [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]},
)


def on_rows(learner, **options):
    return lambda rows: learner(rows, family="discrete", **options)


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize("nodes", [range(6), [1, 2, 3, 4, 5, 0]])
@pytest.mark.parametrize("learner", [on_rows(ex.chow_liu), functools.partial(ex.chow_liu, bins=2)])
def test_the_place_of_the_hub_does_not_matter(nodes, learner):
    star = ex.DiscreteTree.symmetric(STAR, nodes=nodes)
    assert_agree(ex.simulate(star, 30, 150, learner=learner, rng=0), 0.85, 0.005)


@pytest.mark.parametrize(
    ("source", "guess", "error"),
    [
        (ex.IsingModel(dict.fromkeys([(0, 1), (1, 2), (2, 3), (0, 3)], 0.3)), "01 12 23 03", 2 / 3),
        (
            ex.GaussianTree(
                dict.fromkeys([(0, "g"), (1, "g"), ("g", "h"), (2, "h"), (3, "h")], 0.8),
                hidden=["g", "h"],
            ),
            "0x 1x xy 2y 3y",
            2 / 3,
        ),
    ],
)
def test_guessing_by_position_works_only_when_the_order_is_kept(source, guess, error):
    edges = [[int(end) if end.isdigit() else end for end in pair] for pair in guess.split()]
    run = functools.partial(ex.simulate, source, 3, 200, learner=lambda rows: edges, rng=0)
    assert run(ties="order").errors == 0
    assert_agree(run(), error)


def test_options_that_name_columns_follow_the_shuffle():
    rows = np.random.default_rng(0).normal(size=(50, 3))
    dataset = Sample(rows, np.array([2, 0, 1]), "gaussian", None).dataset(bins={0: 2, 1: 3, 2: 4})
    assert dataset.sizes.tolist() == [4, 2, 3]


def test_a_wrapper_of_a_built_in_learner_is_a_users_function():
    wrapper = functools.wraps(ex.chow_liu)(lambda rows: [])
    assert isinstance(as_learner(wrapper), FunctionLearner)
    with pytest.raises(TypeError, match="unexpected keyword argument 'beta'"):
        as_learner(functools.partial(ex.chow_liu, beta=0.5))


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize(
    ("model", "n"), [(UNEQUAL, 3), (ex.DiscreteTree.symmetric({(2, 0): 0.2, (2, 1): 0.3}), 3)]
)
def test_enumeration_agrees_with_chow_liu_on_every_sample(model, n):
    table, expected = model.joint(), 0.0
    rule = ex.ChowLiuRule(penalty="chance")
    for rows in itertools.combinations_with_replacement(list(np.ndindex(table.shape)), n):
        orders = math.factorial(n) / math.prod(math.factorial(rows.count(x)) for x in set(rows))
        learnt = ex.chow_liu(np.array(rows), family="discrete").links.tolist()
        if model is not UNEQUAL and len(learnt) < 2:  # The thesis's learner joins constants too.
            learnt = [[0, 1], [0, 2]] if not learnt else sorted([*learnt, first_join(learnt[0])])
        if learnt != model.links.tolist():
            expected += orders * math.prod(table[row] for row in rows)
    options = {"learner": rule, "ties": "order"}
    exact = ex.error_probability(model, n, method="exact", **options)
    assert exact.value == pytest.approx(expected, rel=1e-10)
    assert_agree(ex.simulate(model, n, 20_000, rng=0, **options), expected)


def first_join(edge):
    return [0, 2] if edge == [0, 1] else [0, 1]


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize(
    ("learner", "n", "options"),
    [(ex.chow_liu, 40, {}), (ex.clthres, 150, {}), (ex.clthres, 60, {"beta": 0.7})],
)
def test_counts_give_what_the_call_gives_on_rows(learner, n, options):
    model = random_discrete_tree(np.random.default_rng(5), [2, 6, 2, 3], 0.5)
    run = functools.partial(ex.simulate, model, n, rng=0)
    fast = run(20_000, learner=functools.partial(learner, **options))
    plain = run(20_000, learner=functools.partial(learner, penalty=None, **options))
    assert abs(fast.value - plain.value) > 0.02
    assert_agree(fast, run(300, learner=on_rows(learner, **options)))


@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        (UNEQUAL, 120, {}),
        (HINDERED, 110, {}),
        (HINDERED, 100, {"crossover": ((0, 1), (0, 2))}),
    ],
)
def test_importance_sampling_and_the_bound_follow_the_penalty(model, n, options):
    run = functools.partial(ex.error_probability, model, n, rtol=0.05, rng=0, **options)
    plain = ex.simulate(model, n, 100_000, learner=ex.chow_liu, rng=0, **options)
    assert plain.errors > 200
    assert_agree(run(method="importance", learner=ex.chow_liu), plain)
    assert not 0.7 < run().value / plain.value < 1.4
    assert run(method="bound", learner=ex.chow_liu).value > plain.high


def test_the_asymptotics_and_the_bound_follow_the_penalty_deep_in_the_tail():
    run = functools.partial(ex.error_probability, HINDERED, 30_000, rtol=0.1, rng=0)
    sampled = run(learner=ex.chow_liu)
    assert sampled.log10 > run(method="asymptotic").log10 + 0.5
    assert run(method="asymptotic", learner=ex.chow_liu).log10 == pytest.approx(
        sampled.log10, abs=0.1
    )
    assert sampled.log10 < run(method="bound", learner=ex.chow_liu).log10 < 0.9 * sampled.log10


def test_the_penalty_settles_a_tie_in_a_huge_sample():
    split = ex.DiscreteTree(
        {0: [0.5, 0.5]}, {(0, 1): [[0.8, 0.2], [0.2, 0.8]], (1, 2): [[1, 0, 0], [0, 0.5, 0.5]]}
    )
    # The rival (0, 2) leads by a chi-squared variable over 2 n, less the gap of the penalties.
    n = 10**8
    gap = chance_level(n, 3, (2, 3)) - chance_level(n, 3, (2, 2))
    assert_agree(ex.simulate(split, n, 5000, learner=ex.chow_liu, rng=0), chdtrc(1, 2 * n * gap))


@pytest.mark.parametrize("method", ["exact", "importance", "simulate", "asymptotic", "bound"])
def test_with_equal_alphabets_every_route_takes_chow_liu(method):
    model, n = ex.DiscreteTree.chain([0.2, 0.3]), 12 if method in ("exact", "simulate") else 2000
    run = functools.partial(ex.error_probability, model, n, method=method, rtol=0.2, rng=0)
    assert run(learner=ex.chow_liu).log10 == run().log10
