"""Salient subsets of models whose tables underflow, whose terms cancel, or which tie."""

import itertools
import math
from fractions import Fraction

import pytest

import exponents as ex

TINY = Fraction(1, 10**200)


def close(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=0)


def independent(*ones):
    return ex.DiscreteTree({node: [1 - one, one] for node, one in enumerate(ones)}, {})


@pytest.mark.parametrize("noise", [0, TINY**2])
def test_a_cell_that_underflows_is_not_forbidden(noise):
    fair, stiff = (ex.DiscreteTree.chain(x) for x in ([0.5] * 3, [0.1, 1e-200, TINY**2]))
    stiff = stiff.with_noise({0: noise})
    result = ex.salient_subset(fair, stiff, 3)
    assert (result.nodes, result.kind) == ((1, 2, 3), "exact")
    assert result.value == close(300 * math.log(10) - 2 * math.log(2))
    assert ex.saliency(fair, stiff, [1, 2, 3]).value == close(-math.log(0.36) / 2)


def test_the_dynamic_program_survives_underflow():
    fair, stiff = (ex.DiscreteTree.chain(x) for x in ([0.5] * 3, [0.5, 1e-200, TINY**2]))
    result = ex.salient_subset(fair, stiff, 2, method="tree")
    assert (result.nodes, result.value) == ((2, 3), close(200 * math.log(10) - math.log(2)))


@pytest.mark.parametrize("family", [ex.DiscreteTree, ex.GaussianTree])
@pytest.mark.parametrize(("method", "d"), [("exhaustive", 4), ("tree", 200)])
def test_a_difference_that_floats_cannot_hold_is_found(family, method, d):
    flips = [Fraction(1, 5)] * (d - 1)
    p, q = family.chain(flips), family.chain([flips[0], flips[0] + Fraction(1, 10**30), *flips[2:]])
    result = ex.salient_subset(p, q, 2, method=method)
    assert (result.nodes, result.kind) == ((1, 2), "exact")
    assert result.value == close(ex.divergence(p, q).value)
    assert 0 < result.value < 1e-58


@pytest.mark.parametrize("family", [ex.DiscreteTree, ex.GaussianTree])
def test_a_small_divergence_outside_a_large_one_keeps_its_digits(family):
    p, q = family.chain([0.1, 0.3, 0.2]), family.chain([0.4, 0.3, 0.2 + 1e-12])
    outside = ex.saliency(p, q, [0, 1])
    assert outside.value == close(
        ex.divergence(family.chain([0.2]), family.chain([0.2 + 1e-12])).value
    )
    assert outside.certified
    assert outside
    assert not ex.saliency(p, q, [0, 1], rtol=1e-30)
    assert ex.saliency(p, q, [0, 1, 2, 3]).value == 0


def test_exact_inputs_keep_exact_comparisons_and_rounded_ones_tie():
    fair, third = independent(*[Fraction(1, 2)] * 2), Fraction(1, 3)
    ahead = independent(third, third - Fraction(1, 10**30))
    assert ex.salient_subset(ahead, fair, 1).nodes == (1,)
    assert ex.salient_subset(ahead, fair, 1).margin == close(math.log(2) * 1e-30)
    exponent = ex.salient_exponent(ahead, fair, 1)
    usual = ex.salient_exponent(independent(1 / 3, 1 / 3 - 1e-5), fair, 1)
    assert (exponent.kind, exponent.value) == ("bracket", close(usual.value * 1e-50, 1e-3))
    assert ex.salient_subset(independent(0.3, 0.1 + 0.2), fair, 1).margin == 0
    assert ex.salient_exponent(independent(0.3, 0.1 + 0.2), fair, 1).value == 0


@pytest.mark.parametrize("rare", [1e-20, 1e-200, TINY**2])
def test_an_exponent_that_rests_on_a_rare_cell_is_neither_zero_nor_too_large(rare):
    exponent = ex.salient_exponent(independent(0.9, rare), independent(0.1, rare), 1)
    assert exponent.low <= exponent.value <= exponent.high
    assert float(exponent.value * round(1 / Fraction(rare))) == close(1, 1e-6)


def test_the_necessary_samples_keep_their_digits():
    def samples(step):
        half = Fraction(1, 2)
        first = independent(half + step, *[half] * 9)
        return ex.salient_necessary_samples(first, independent(*[half] * 10), 1)

    assert samples(Fraction(1, 10**20)).value == close(samples(Fraction(1, 10**6)).value * 1e28)
    assert len(range(samples(Fraction(1, 10)))) == samples(Fraction(1, 10)).value
    assert samples(0).value == math.inf


def test_the_tree_decoder_shows_ties_and_its_error_ignores_the_order_of_the_nodes():
    p, q = ex.DiscreteTree.chain([0.1, 0.2, 0.1]), ex.DiscreteTree.chain([0.3, 0.2, 0.3])
    tied = ex.salient_subset(p, q, 2, method="tree")
    assert ({tied.nodes, tied.runner_up}, tied.margin) == ({(0, 1), (2, 3)}, 0)

    def error(nodes):
        first, second = (
            ex.DiscreteTree.symmetric({(0, 1): x, (1, 2): 0.02, (2, 3): 0.02}, nodes=nodes)
            for x in (0.02, 0.4)
        )
        return ex.simulate_salient(first, second, 2, 12, 300, method="tree", rng=0)

    forwards, backwards = error([0, 1, 2, 3]), error([3, 2, 1, 0])
    assert max(forwards.low, backwards.low) < min(forwards.high, backwards.high)


def test_the_order_in_which_labelled_states_are_listed_changes_no_bound():
    def model(first, labels):
        chances = {0: [first, 1 - first]} | dict.fromkeys(range(1, 9), (0.8, 0.2))
        states = {node: labels if node == 0 else ["no", "yes"] for node in chances}
        return ex.DiscreteTree(chances, {}, states=states)

    usual = ex.salient_necessary_samples(model(0.75, ["no", "yes"]), model(0.8, ["no", "yes"]), 1)
    turned = ex.salient_necessary_samples(model(0.25, ["yes", "no"]), model(0.8, ["no", "yes"]), 1)
    assert usual.value == turned.value > 100


@pytest.mark.slow
def test_dense_ising_models_need_no_sum_in_many_digits():
    couplings = dict.fromkeys(itertools.combinations(range(18), 2), 0.05)
    p, q = ex.IsingModel(couplings), ex.IsingModel(couplings | {(3, 7): 0.5})
    outside = ex.saliency(p, q, [3, 7])
    assert (outside.value, outside.kind, outside.salient) == (0, "exact", True)
    assert ex.salient_subset(p, q, 1).high < 1e-23
