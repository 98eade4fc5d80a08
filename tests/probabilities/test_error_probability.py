import math

import matplotlib.figure
import numpy as np
import pytest
from scipy.stats import binom

import exponents as ex
from tests.probabilities.agreement import assert_agree, random_discrete_tree, tied_table
from tests.references import REFERENCE, discrete_model, gaussian_model

CHAIN = ex.GaussianTree.chain([0.5, 0.6])
BINARY = ex.DiscreteTree.chain([0.2, 0.2])
STAR = ex.GaussianTree.star([i / 10 for i in range(1, 10)])


@pytest.mark.parametrize("case", REFERENCE["rare"], ids=lambda case: str(case["n"]))
def test_rare_references(case):
    result = ex.error_probability(ex.GaussianTree.chain(case["chain"]), case["n"], rng=0)
    assert (result.method, result.kind) == ("importance", "estimate")
    assert result.relative_error <= 0.02
    assert result.effective_samples > 5000
    miss = (result.log10 - case["log10_probability"]) * math.log(10)
    assert abs(miss) < 4 * math.hypot(0.01, case["relative_standard_error"])


@pytest.mark.parametrize("case", REFERENCE["sampled"][:4])
@pytest.mark.parametrize("method", ["auto", "importance"])
def test_sampled_references(case, method):
    result = ex.error_probability(gaussian_model(case), case["n"], method=method, rng=0)
    assert_agree(result, case["probability"], case["standard_error"])


@pytest.mark.parametrize("case", REFERENCE["enumerated"])
@pytest.mark.parametrize(("ties", "name"), [("random", "random_ties"), ("fail", "ties_fail")])
@pytest.mark.parametrize("method", ["importance", "simulate"])
def test_enumerated_references(case, ties, name, method):
    result = ex.error_probability(discrete_model(case), case["n"], method=method, ties=ties, rng=0)
    assert result.relative_error <= 0.02
    assert_agree(result, case[name])


def test_auto_enumerates_a_small_problem():
    result = ex.error_probability(BINARY, 10)
    assert result.certified
    assert result.value == pytest.approx(REFERENCE["enumerated"][0]["random_ties"], rel=1e-9)


@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        (ex.GaussianTree.star([0.6] * 7), 60, {}),
        (ex.GaussianTree.chain([0.15, 0.3, 0.3]), 800, {}),
        (ex.GaussianTree.chain([0.6, 0.7, 0.6, 0.7]), 40, {"wrong_edges": 1}),
        (ex.GaussianTree.star([0.2, 0.3, 0.5, 0.6, 0.7]), 40, {"wrong_edges": 2}),
        (ex.DiscreteTree.chain([0.4, 0.1, 0.2, 0.3]), 60, {"wrong_edges": 1, "ties": "fail"}),
        (ex.GaussianTree.chain([0.7, 0.8, 0.7]).with_noise(0.2), 150, {}),
        (STAR, 600, {"crossover": ((0, 2), (1, 9))}),
        (ex.DiscreteTree.star([0.2] * 4), 70, {}),
        (ex.DiscreteTree.chain([0.5, 0.4, 0.3], 3), 250, {}),
        (ex.DiscreteTree.chain([0.1, 0.2, 0.1]).with_noise(0.05), 150, {"ties": "fail"}),
        (random_discrete_tree(np.random.default_rng(3), [3, 2, 4, 2], 0.4), 220, {}),
        (BINARY, 15, {"crossover": ((0, 1), (0, 2))}),
        (tied_table(), 80, {}),
    ],
)
def test_importance_sampling_agrees_with_plain_sampling(model, n, options):
    tilted = ex.error_probability(model, n, method="importance", rtol=0.03, rng=0, **options)
    plain = ex.simulate(model, n, 150_000, rng=0, **options)
    assert plain.errors > 400
    assert_agree(tilted, plain)


def test_a_weak_pair_overtakes_far_from_the_direction_of_its_minimiser():
    rows = {
        (0, 1): [[0.4965, 0.3328, 0.1707], [0.3186, 0.0118, 0.6696], [0.7663, 0.0679, 0.1658]],
        (1, 2): [[0.8489, 0.1511], [0.999, 0.001], [0.0374, 0.9626]],
        (2, 3): [[0.6414, 0.3586], [0.8598, 0.1402]],
    }
    model = ex.DiscreteTree({0: [0.4557, 0.3613, 0.183]}, rows)
    options = {"crossover": ((1, 2), (0, 3)), "method": "importance", "rtol": 0.2}
    rough = [ex.error_probability(model, 47, rng=seed, **options) for seed in range(25)]
    # A billion plain trials give 3.92e-6, to 3%.
    assert sum(each.low < 3.92e-6 < each.high for each in rough) >= 21


def test_a_discrete_probability_far_below_the_smallest_float():
    # Both pairs agree on most rows, so the rival wins when it has fewer disagreements. That is a
    # sum over the rows in which the second edge flips; margins move it by a factor near 1.
    n, flips = 30_000, np.arange(2, 30_000)
    exponent = -math.log(1 - 0.2 * (1 - 2 * math.sqrt(0.16)))
    tilted = binom.pmf(flips, n, 0.16 / 0.96)
    ahead = np.arange(150)[:, None]
    surplus = (flips + 1) // 2 + ahead
    wins = binom.pmf(surplus, flips, 0.5) * 2.0 ** (flips - 2 * surplus)
    expected = math.log10(tilted @ (wins * np.where(2 * surplus == flips, 0.5, 1)).sum(axis=0))
    result = ex.error_probability(BINARY, n, rtol=0.1, crossover=((0, 1), (0, 2)), rng=0)
    assert result.value == 0
    assert result.log10 == pytest.approx(expected - n * exponent / math.log(10), abs=0.2)
    assert "e-53" in repr(result)


def test_tolerating_a_useless_edge_leaves_the_error_of_the_rest():
    # An independent leaf joins a wrong one of the three nodes twice in three times.
    leafy = ex.GaussianTree.chain([0.5, 0.6, 0])
    rest = ex.error_probability(CHAIN, 2000, rng=0)
    tolerant = ex.error_probability(leafy, 2000, wrong_edges=1, rng=1)
    assert tolerant.value < 1e-29
    assert tolerant.value / rest.value == pytest.approx(2 / 3, rel=0.1)


def test_certain_answers_are_exact_and_say_why():
    forest = ex.error_probability(ex.GaussianTree({(0, 1): 0.5, (2, 3): 0.5}), 100)
    assert (forest.value, forest.kind) == (1, "exact")
    assert "forest" in repr(forest)
    assert ex.error_probability(ex.GaussianTree.chain([0.5]), 100).log10 == -math.inf
    assert ex.error_probability(CHAIN, 100, wrong_edges=1).certified


def test_a_list_of_sizes_plots_with_its_slope():
    results = ex.error_probability(CHAIN, [200, 2000], rtol=0.1, rng=0)
    assert results[0].decay_rate() == ex.error_exponent(CHAIN).value
    assert results.plot(matplotlib.figure.Figure().subplots()).lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rtol": 0}, "rtol must be"),
        ({"method": "guess"}, "method must be one of"),
        ({"method": "exact"}, "importance"),
        ({"method": "simulate", "n": 2000}, "importance"),
        ({"method": "importance", "n": 4}, "simulate"),
        ({"method": "importance", "learner": lambda rows: []}, "simulate"),
    ],
)
def test_refusals_name_the_alternative(arguments, message):
    with pytest.raises(ValueError, match=message):
        ex.error_probability(CHAIN, **{"n": 100, "rng": 0} | arguments)


def test_an_estimate_on_a_few_weights_is_refused():
    # Two lost edges need two crossovers at once, which no single tilt brings about.
    with pytest.raises(ex.OutOfReach, match="effective samples"):
        ex.error_probability(
            ex.GaussianTree.chain([0.6] * 4),
            3000,
            method="importance",
            wrong_edges=1,
            rtol=0.002,
            rng=0,
        )


def test_both_samplers_find_the_same_mistakes():
    model = ex.GaussianTree({("a", "b"): 0.3, ("b", "c"): 0.7, ("c", "d"): 0.6})
    plain, tilted = (
        ex.mistakes(model, 300, method=method, rtol=0.03, rng=0)
        for method in ("simulate", "importance")
    )
    for found in (plain, tilted):
        assert found.trees[0][:2] == ((("a", "b"),), (("a", "c"),))
        assert sum(tree.probability.value for tree in found.trees) == pytest.approx(
            found.error.value
        )
        assert found.lost["b", "c"].value == 0 < found.lost["b", "c"].high < found.error.value / 100
    assert_agree(plain.lost["a", "b"], tilted.lost["a", "b"])
    assert_agree(plain.trees[1].probability, tilted.trees[1].probability)


def test_mistakes_show_as_a_table_and_on_the_tree():
    found = ex.mistakes(STAR, 4 * 10**6, rtol=0.1, rng=0)
    assert found["lost"][1] == [(0, 1)]
    assert "e-44" in repr(found)
    labels = [text.get_text() for text in found.plot(matplotlib.figure.Figure().subplots()).texts]
    assert sum(label.startswith("<") for label in labels) == 8


def test_no_error_is_possible_where_every_tree_is_optimal():
    found = ex.error_probability(ex.Gaussian([[1, 0.5, 0.5], [0.5, 1, 0.5], [0.5, 0.5, 1]]), 100)
    assert (found.value, found.kind) == (0, "exact")


def test_a_precision_out_of_reach_is_named_as_the_cause():
    with pytest.raises(ex.OutOfReach, match="trials for this precision; raise rtol"):
        ex.error_probability(ex.GaussianTree.chain([0.5, 0.6]), 2000, rtol=1e-6, rng=0)
