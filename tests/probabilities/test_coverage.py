"""Do 95% intervals cover? Random cases, against enumeration or long plain runs."""

import collections

import numpy as np
import pytest

import exponents as ex
from exponents.probabilities.enumeration.exact_probability import enumeration_seconds
from exponents.probabilities.setting import ChowLiuProblem
from tests.probabilities.agreement import random_discrete_tree


def random_edges(rng, values):
    return {(int(rng.integers(child)), child): value for child, value in enumerate(values, 1)}


def weak_edges(rng):
    return ex.GaussianTree(random_edges(rng, rng.uniform(0.05, 0.3, 3) * rng.choice([-1, 1], 3)))


def gaussian_tree(rng):
    return ex.GaussianTree(random_edges(rng, rng.uniform(0.3, 0.95, rng.integers(2, 7))))


def equal_star(rng):
    if rng.random() < 0.5:
        return ex.GaussianTree.star([rng.uniform(0.2, 0.8)] * 6)
    return ex.DiscreteTree.star([rng.uniform(0.1, 0.4)] * 4)


def skewed(rng):
    return random_discrete_tree(rng, [2] * rng.integers(3, 5), 0.3)


def several_states(rng):
    return random_discrete_tree(rng, rng.integers(2, 5, 3))


def many_ties(rng):
    return ex.DiscreteTree.chain(rng.uniform(0.03, 0.2, 2))


FAMILIES = [weak_edges, gaussian_tree, equal_star, skewed, several_states, many_ties]


def coverage(cases, rtol, plain_errors, costs):
    """For each family, whether each interval covered the truth."""
    covered = collections.defaultdict(list)
    for seed in range(cases):
        rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
        model, options = family(rng), {"ties": str(rng.choice(["random", "fail"]))}
        n = min(6 + int(rng.uniform(*costs) / ex.error_exponent(model).value), 10**9)
        found = ex.error_probability(model, n, method="importance", rtol=rtol, rng=rng, **options)
        if model.is_discrete and enumeration_seconds(ChowLiuProblem(model, **options), n) < 0.2:
            truth = ex.error_probability(model, n, method="exact", **options)
        else:
            truth = ex.simulate(model, n, round(plain_errors / found.value), rng=rng, **options)
        covered[family.__name__].append(found.low <= truth.value <= found.high)
    return covered


def awkward_triple(rng, kind):
    def rows(concentration, zeros, count=2):
        table = rng.dirichlet([concentration] * 2, count) + 1e-4
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(1, keepdims=True))
        return table / table.sum(1, keepdims=True)

    if kind == "no tree":
        return ex.JointTable(rng.dirichlet([0.4] * 8).reshape(2, 2, 2))
    if kind == "noisy":
        return ex.DiscreteTree.chain(rng.uniform(0.01, 0.2, 2)).with_noise(rng.uniform(0, 0.05, 3))
    law = (1, 0.4) if kind == "zeros" else (0.2, 0)
    return ex.DiscreteTree({0: rows(1, 0, 1)[0]}, {(0, 1): rows(*law), (1, 2): rows(*law)})


def test_intervals_cover_the_enumerated_error_of_awkward_models():
    covered = []
    for seed in range(240):
        rng = np.random.default_rng(seed)
        model = awkward_triple(rng, ["zeros", "extreme", "no tree", "noisy"][seed % 4])
        n, ties = int(rng.integers(8, 24)), str(rng.choice(["random", "fail"]))
        truth = ex.error_probability(model, n, method="exact", ties=ties).value
        found = ex.error_probability(model, n, method="importance", rtol=0.15, ties=ties, rng=rng)
        covered.append(found.low <= truth <= found.high)
    print(f"{sum(covered)} of {len(covered)}")
    assert np.mean(covered) >= 0.92


@pytest.mark.slow
def test_intervals_cover_at_least_92_times_in_100():
    covered = coverage(360, 0.15, 5000, (1, 3.5))
    print({family: f"{sum(hits)} of {len(hits)}" for family, hits in covered.items()})
    assert np.mean([*covered.values()]) >= 0.92


@pytest.mark.slow
def test_intervals_cover_where_some_wrong_edges_are_tolerated():
    covered = []
    for seed in range(240):
        rng, wrong_edges = np.random.default_rng(seed), 1 + seed % 3 // 2
        model = [
            ex.GaussianTree(random_edges(rng, rng.uniform(0.05, 0.9, 6))),
            ex.DiscreteTree.symmetric(random_edges(rng, rng.uniform(0.1, 0.45, 6))),
            ex.GaussianTree.star([rng.uniform(0.2, 0.8)] * 6),
            random_discrete_tree(rng, [2] * 6, 0.5),
        ][seed % 4]
        n, options = 10, {"wrong_edges": wrong_edges, "rng": rng}
        while ex.simulate(model, n, 1000, **options).value > 0.02:
            n += n // 2
        found = ex.error_probability(model, n, method="importance", rtol=0.15, **options)
        truth = ex.simulate(model, n, round(3000 / found.value), **options)
        covered.append(found.low <= truth.value <= found.high)
    print(f"{sum(covered)} of {len(covered)}")
    assert np.mean(covered) >= 0.92


@pytest.mark.slow
def test_intervals_cover_far_in_the_tail():
    """No other route reaches so far, so the truth is a run with 36 times the trials."""
    covered = []
    for seed in range(24):
        rng = np.random.default_rng(seed)
        model = FAMILIES[seed % len(FAMILIES)](rng)
        n = int(rng.uniform(15, 60) / ex.error_exponent(model).value)
        truth = ex.error_probability(model, n, rtol=0.03, rng=rng).log10
        rough = ex.error_probability(model, [n] * 10, rtol=0.18, rng=rng)
        covered += [each.log10_low <= truth <= each.log10_high for each in rough]
    print(f"{sum(covered)} of {len(covered)}")
    assert np.mean(covered) >= 0.92


@pytest.mark.slow
@pytest.mark.parametrize("error", [0.3, 0.01])
def test_sample_sizes_cover_and_are_safe(error):
    model = ex.GaussianTree.chain([0.1, 0.5, 0.6])
    truth = ex.sample_size(model, error, rtol=0.002, rng=0)
    sizes = [ex.sample_size(model, error, rtol=0.03, rng=seed) for seed in range(1, 101)]
    middle = (truth.low + truth.high) / 2
    assert np.mean([size.low <= middle <= size.high for size in sizes]) >= 0.92


@pytest.mark.slow
def test_intervals_cover_the_error_of_chow_liu_where_alphabets_differ():
    covered = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        model = random_discrete_tree(
            rng, rng.permutation([2, 3, *rng.integers(2, 5, 1 + seed % 2)])
        )
        options = {"learner": ex.chow_liu, "rng": rng}
        n = 10 + int(3 / ex.error_exponent(model).value)
        while ex.simulate(model, n, 1000, **options).value > 0.02:
            n += n // 4
        found = ex.error_probability(model, n, method="importance", rtol=0.1, **options)
        truth = ex.simulate(model, n, min(round(5000 / found.value), 10**6), **options)
        assert truth.low <= ex.error_probability(model, n, method="bound", **options).value
        covered.append(found.low <= truth.value <= found.high)
    print(f"{sum(covered)} of {len(covered)}")
    assert np.mean(covered) >= 0.88
