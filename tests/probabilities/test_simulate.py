import functools
import itertools
import math

import networkx as nx
import numpy as np
import pytest
import sympy
from scipy.stats import binom

import exponents as ex
from tests.probabilities.agreement import RawChowLiu, assert_agree, random_discrete_tree, tied_table
from tests.references import REFERENCE, discrete_model, gaussian_model

CHAIN = ex.GaussianTree.chain([0.5, 0.6])
BINARY = ex.DiscreteTree.chain([0.2, 0.2])
SHUFFLED = ex.GaussianTree(
    {("c", "a"): 0.7, ("a", "d"): -0.6, ("b", "d"): 0.8}, nodes="abcd", means=3
)
MIXED = random_discrete_tree(np.random.default_rng(3), [3, 2, 4, 2], 0.4)
FOREST = ex.DiscreteTree.symmetric({(0, 2): 0.2, (2, 3): 0.3}, nodes=range(4))


@pytest.mark.parametrize(
    "case", REFERENCE["sampled"], ids=lambda case: f"{case['name']}{case['n']}"
)
def test_sampled_references(case):
    result = ex.simulate(gaussian_model(case), case["n"], 100_000, rng=1)
    assert_agree(result, case["probability"], case["standard_error"])


@pytest.mark.parametrize("case", REFERENCE["enumerated"])
@pytest.mark.parametrize(("ties", "name"), [("random", "random_ties"), ("fail", "ties_fail")])
def test_enumerated_references(case, ties, name):
    assert_agree(
        ex.simulate(discrete_model(case), case["n"], 200_000, ties=ties, rng=1), case[name]
    )


@pytest.mark.parametrize(
    ("model", "n", "wrong_edges"),
    [
        (SHUFFLED, 15, 0),
        (SHUFFLED, 3, 1),
        (ex.GaussianTree.chain([0.97] * 6), 5, 2),
        (SHUFFLED.with_noise([0.5, 0, 0.2, 0.1]), 30, 0),
        (ex.Gaussian([[4, 1, 0.4], [1, 1, 0.4], [0.4, 0.4, 1]]), 30, 0),
        (MIXED, 60, 0),
        (MIXED, 2, 1),
        (MIXED.with_noise(0.05), 100, 0),
        (ex.JointTable(MIXED.joint([2, 0, 3, 1])), 60, 0),
        (tied_table(), 25, 0),
        (SHUFFLED.quantised(3), 40, 0),
        (FOREST, 20, 1),
    ],
)
def test_agrees_with_learning_from_raw_samples(model, n, wrong_edges):
    run = functools.partial(ex.simulate, model, n, wrong_edges=wrong_edges, rng=2)
    fast = run(20_000)
    assert 0.03 < fast.value < 0.9
    assert_agree(fast, run(500, learner=RawChowLiu()))


def test_any_optimal_tree_is_right_unless_one_is_declared():
    model = tied_table()
    assert ex.simulate(model, 5000, 2000, rng=0).errors == 0
    assert ex.simulate(model, 5000, 2000, ties="fail", rng=0).errors == 0
    assert_agree(ex.simulate(ex.JointTable(model.joint(), truth=model), 10**5, 5000, rng=0), 2 / 3)


@pytest.mark.parametrize("n", [50, 10**7, 10**12])
def test_a_copied_node_ties_at_every_sample_size(n):
    copy = ex.DiscreteTree(
        {0: [0.3, 0.7]}, {(0, 1): [[0.9, 0.1], [0.2, 0.8]], (1, 2): [[0, 1], [1, 0]]}
    )
    assert ex.simulate(copy, n, 500, ties="fail", rng=0).value == 1
    assert_agree(ex.simulate(copy, n, 4000, rng=0), 0.5)


def test_a_rare_flip_breaks_the_tie_in_a_huge_sample():
    # Without a flip the two pairs tie. With k, the rival wins if most fall on the noisy rows.
    flips = np.arange(1, 12)
    chances = [math.exp(-1) / math.factorial(k) for k in flips]
    wins = binom.sf(flips // 2, flips, 0.2) + binom.pmf(flips / 2, flips, 0.2) / 2
    result = ex.simulate(ex.DiscreteTree.chain([0.2, 1e-9]), 10**9, 20_000, rng=0)
    assert_agree(result, math.exp(-1) / 2 + chances @ wins)


def test_a_split_state_never_ties_in_a_huge_sample():
    # The rival leads by a chi-squared variable over 2 n, in sums of terms as large as n log n.
    split = ex.DiscreteTree(
        {0: [0.5, 0.5]}, {(0, 1): [[0.8, 0.2], [0.2, 0.8]], (1, 2): [[1, 0, 0], [0, 0.5, 0.5]]}
    )
    assert ex.simulate(split, 10**12, 300, rng=0).value == 1


def test_one_sample_leaves_every_tree_equally_likely_by_kruskal():
    # Of the 16 trees on four nodes, a random order of the pairs gives each star 1/15.
    assert_agree(ex.simulate(ex.DiscreteTree.star([0.1] * 3), 1, 200_000, rng=0), 14 / 15)


def test_a_crossover_counts_half_of_the_ties():
    swap = ((0, 1), (0, 2))
    assert_agree(ex.simulate(BINARY, 1, 5000, crossover=swap, rng=0), 0.5)
    assert ex.simulate(BINARY, 1, 100, crossover=swap, ties="fail", rng=0).value == 1


@pytest.mark.parametrize("raw", [False, True])
def test_a_crossover_agrees_with_raw_samples(raw):
    rows = ex.GaussianTree.chain([0.7, 0.8, 0.9]).sample(8 * 40_000, rng=0).reshape(-1, 8, 4)
    if not raw:
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    products = np.abs(rows.mT @ rows)
    result = ex.simulate(
        ex.GaussianTree.chain([0.7, 0.8, 0.9]),
        8,
        40_000,
        crossover=((2, 1), (0, 3)),
        learner=ex.ChowLiuRule(raw_products=raw),
        rng=0,
    )
    assert_agree(result, np.mean(products[:, 0, 3] > products[:, 1, 2]), 0.002)


@pytest.mark.parametrize(
    "model", [FOREST, ex.GaussianTree({(0, 2): 0.6, (2, 3): 0.4}, nodes=range(4))]
)
def test_clthres_errors_are_split_as_on_raw_samples(model):
    fast = ex.simulate(
        model, 40, 20_000, learner=functools.partial(ex.clthres, threshold=0.045), rng=0
    )
    raw = ex.simulate(model, 40, 600, learner=RawChowLiu(0.045), rng=0)
    assert fast.too_few + fast.too_many + fast.misplaced == fast.errors
    for kind in ("too_few", "too_many", "misplaced"):
        share = getattr(fast, kind) / fast.trials
        assert share > 0.02
        assert abs(getattr(raw, kind) / 600 - share) < 4 * math.sqrt(share / 600)


def test_chow_liu_by_name_takes_the_fast_path():
    named = ex.simulate(BINARY, 10, 5000, learner=ex.chow_liu, rng=0)
    assert named.errors == ex.simulate(BINARY, 10, 5000, rng=0).errors


def test_a_learner_speaks_in_column_positions():
    graph = nx.Graph([(0, 2), (3, 0), (1, 3)])
    assert ex.simulate(SHUFFLED, 5, 20, learner=lambda rows: graph, ties="order").errors == 0
    # Under random ties a guess is right for 2 of the 24 orders of the columns.
    assert_agree(ex.simulate(SHUFFLED, 5, 400, learner=lambda rows: graph, rng=0), 11 / 12)
    extra = ex.simulate(SHUFFLED, 5, 20, learner=lambda rows: nx.complete_graph(4))
    assert extra.errors == extra.too_many == 20
    with pytest.raises(ValueError, match="column positions"):
        ex.simulate(SHUFFLED, 5, 20, learner=lambda rows: SHUFFLED)
    with pytest.raises(ZeroDivisionError):
        ex.simulate(SHUFFLED, 5, 20, learner=lambda rows: 1 / 0)


def test_an_ensemble_draws_a_fresh_graph_for_each_trial():
    result = ex.simulate(ex.IsingEnsemble(3, 1, 0.3), 2, 400, learner=lambda rows: [], rng=0)
    assert_agree(result, 1 - (2 / 3) ** 3)


def test_an_ising_tree_is_simulated_as_a_tree():
    ising = ex.IsingModel({(0, 1): math.log(2), (1, 2): math.log(2)})
    assert_agree(ex.simulate(ising, 10, 50_000, rng=0), REFERENCE["enumerated"][0]["random_ties"])


def test_hidden_nodes_may_be_renamed():
    model = ex.GaussianTree({("h", leaf): 0.8 for leaf in "abc"}, hidden=["h"])
    assert ex.simulate(model, 5, 5, learner=lambda rows: [(i, "x") for i in range(3)]).errors == 0
    assert ex.simulate(model, 5, 5, learner=lambda rows: [(0, 1), (1, 2)]).errors == 5


def test_a_list_of_sizes_gives_a_list_of_results():
    results = ex.simulate(CHAIN, np.array([10, 100]), 2000, rng=0)
    assert [each.n for each in results] == [10, 100]
    assert results[0].low > results[1].high


def test_the_interval_is_clopper_and_pearson():
    result = ex.simulate(CHAIN, 10**6, 100, rng=0)
    assert (result.value, result.low, result.log10, result.kind) == (0, 0, -math.inf, "estimate")
    assert result.high == pytest.approx(1 - 0.025**0.01)


@pytest.mark.parametrize("model", [ex.GaussianTree({}, nodes="a"), ex.DiscreteTree.chain([0.1])])
def test_the_smallest_trees_are_always_learnt(model):
    assert ex.simulate(model, 3, 10).errors == 0


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (BINARY, {"n": 0}, "n must be a whole number"),
        (BINARY, {"n": []}, "empty list"),
        (BINARY, {"n": range(3, 10**12)}, "too many entries in n"),
        (BINARY, {"n": itertools.count(1)}, "too many entries in n"),
        (CHAIN, {"n": 10**400}, "at most 1e"),
        (BINARY, {"n": 10**13}, "too many samples"),
        (BINARY, {"trials": 2.5}, "trials must be"),
        (BINARY, {"ties": "first"}, "ties must be one of"),
        (BINARY, {"wrong_edges": -1}, "wrong_edges must be"),
        (BINARY, {"crossover": (0, 1)}, r"\(edge, pair\)"),
        (BINARY, {"crossover": ((0, 1), (0, 7))}, "unknown node 7"),
        (BINARY, {"crossover": ((0, 1), (1, 0))}, "two different pairs"),
        (BINARY, {"learner": lambda rows: [], "ties": "fail"}, "settles its own ties"),
        (CHAIN, {"n": 2}, "at least 3"),
        (ex.GaussianTree.chain([0.5, "0.999999999999999"]), {}, "too close for floats"),
        (ex.GaussianTree.chain([sympy.Symbol("a"), 0.5]), {}, "symbols"),
        (ex.DiscreteTree.chain([0.1] * 100), {"n": 10**12}, "one trial"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        ex.simulate(model, **{"n": 10, "trials": 10} | arguments)
