"""Divergences that are sampled, against models whose exact values are known."""

import math

import numpy as np
import pytest

import exponents as ex
from exponents.topics.divergences import importance_sampling
from exponents.topics.divergences.aligned_models import matched
from exponents.topics.divergences.importance_sampling import sampled_chernoff, sampled_divergence
from tests.topics.divergences.examples import random_discrete, random_links
from tests.topics.divergences.rare_states import KINDS, coverage


def assert_covers(estimate, exact, rel):
    assert estimate.low < estimate.high
    assert estimate.low <= exact <= estimate.high
    assert estimate.high - estimate.low <= 2 * rel * exact


def blocks(flips, count, noise=None):
    """Independent chains of three nodes."""
    edges = {(3 * i + j, 3 * i + j + 1): flips[j] for i in range(count) for j in (0, 1)}
    return ex.DiscreteTree.symmetric(edges).with_noise(noise or 0)


@pytest.mark.parametrize("flips", [pytest.param((0.1001, 0.3), marks=pytest.mark.slow), (0.3, 0.2)])
def test_noisy_models_past_the_table_limit_are_sampled(flips, monkeypatch):
    monkeypatch.setattr(importance_sampling, "_MOST_SAMPLES", 40_000)
    large, small = ([blocks(x, count, 0.05) for x in (flips, (0.1, 0.3))] for count in (9, 1))
    assert_covers(ex.divergence(*large, rng=0), 9 * ex.divergence(*small).value, 0.02)
    exact = 9 * ex.chernoff_information(*small).value
    assert_covers(ex.chernoff_information(*large, rng=0), exact, 0.02)


@pytest.mark.slow
def test_far_trees_are_annealed():
    rng = np.random.default_rng(0)
    p, q = (random_discrete([2, 3] * 20, rng, concentration=0.7) for _ in range(2))
    exact = ex.chernoff_information(p, q)
    estimate, weight = sampled_chernoff(*matched(p, q), 0)
    assert estimate.method == "annealing"
    assert_covers(estimate, exact.value, 0.03)
    assert weight == pytest.approx(exact.weight, abs=0.03)


@pytest.mark.slow
def test_intervals_cover_with_and_without_impossible_states():
    covered = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        size = [8, 30, 45][seed % 3]
        p, q = (random_discrete([3] * size, rng, concentration=1.0) for _ in range(2))
        if seed % 2:
            p = ex.chow_liu(
                p.sample(300, rng=rng)[:, np.argsort(p.nodes)], states=range(3), pseudocount=0
            )
        estimate, exact = sampled_chernoff(*matched(p, q), rng)[0], ex.chernoff_information(p, q)
        assert exact.certified
        covered.append(estimate.low <= exact.value <= estimate.high)
        estimate, exact = sampled_divergence(*matched(p, q), rng), ex.divergence(p, q)
        covered.append(estimate.low <= exact.value <= estimate.high)
    assert np.mean(covered) >= 0.9


@pytest.mark.slow
def test_a_thick_union_gives_a_labelled_estimate():
    rng = np.random.default_rng(0)
    p, q = (random_discrete([2] * 600, rng, random_links(600, rng)) for _ in range(2))
    one, other = ex.chernoff_information(p, q, rng=0), ex.chernoff_information(q, p, rng=1)
    assert (one.kind, one.method) == ("estimate", "annealing")
    assert max(one.low, other.low) < min(one.high, other.high) < 1.05 * one.value
    assert one.high < min(ex.divergence(p, q).value, ex.divergence(q, p).value)


@pytest.mark.slow
def test_a_forbidden_state_makes_a_sampled_divergence_infinite():
    loose, copies = blocks((0.2, 0.2), 9, 0.1), blocks((0, 0.2), 9, {2: 0.1})
    assert ex.j_divergence(loose, copies, rng=0).value == math.inf


def test_large_ising_models():
    def chain(coupling, *extra):
        return ex.IsingModel(dict.fromkeys([(i, i + 1) for i in range(40)] + [*extra], coupling))

    one_edge = ex.divergence(ex.IsingModel({(0, 1): 0.3}), ex.IsingModel({(0, 1): 0.5}))
    assert ex.divergence(chain(0.3), chain(0.5)).value == pytest.approx(40 * one_edge.value)
    with pytest.raises(ValueError, match="is not a tree"):
        ex.divergence(chain(0.3, (0, 40)), chain(0.5))


@pytest.mark.parametrize("kind", list(KINDS)[:1] + list(KINDS)[3:4])
def test_a_rare_state_is_sampled(kind, monkeypatch):
    monkeypatch.setattr(importance_sampling, "_MOST_SAMPLES", 20_000)
    (held, width), (also_held, other_width) = coverage(kind, 2)
    assert held == also_held == 2
    assert max(width, other_width) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_intervals_hold_the_truth_with_rare_states(kind, monkeypatch):
    monkeypatch.setattr(importance_sampling, "_MOST_SAMPLES", 20_000)
    (held, width), (also_held, other_width) = coverage(kind, 50)
    assert min(held, also_held) >= 46
    assert max(width, other_width) < 0.1


@pytest.mark.slow
def test_annealing_finds_a_mode_that_is_rare_in_both_trees():
    def chain(flip):
        step = [[1 - flip, flip, 0], [flip, 1 - flip, 0], [0, 0, 1]]
        return ex.DiscreteTree({0: [0.5, 0.5 - 1e-6, 1e-6]}, {(i, i + 1): step for i in range(80)})

    exact = ex.chernoff_information(chain(0.1), chain(0.9)).value
    assert exact == pytest.approx(math.log(1e6))
    estimate, _ = sampled_chernoff(*matched(chain(0.1), chain(0.9)), 0)
    assert estimate.method == "annealing"
    assert_covers(estimate, exact, 0.3)
