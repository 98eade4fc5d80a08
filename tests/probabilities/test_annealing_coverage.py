"""Do annealing's 95% intervals cover? Random cases, against enumeration or long plain runs."""

import collections
import functools

import numpy as np
import pytest

import exponents as ex
from tests.probabilities.agreement import ising_ring, random_discrete_tree
from tests.probabilities.test_coverage import awkward_triple, random_edges


def enumerated(kind):
    def case(rng):
        return awkward_triple(rng, kind), {"n": int(rng.integers(15, 36)), "ties": tie_rule(rng)}

    return case


def tie_rule(rng):
    return str(rng.choice(["random", "fail", "order"]))


def gaussian(rng):
    rhos = rng.uniform(0.1, 0.9, 3) * rng.choice([-1, 1], 3)
    return ex.GaussianTree(random_edges(rng, rhos)), {}


def many_states(rng):
    model = ex.DiscreteTree.chain(rng.uniform(0.2, 0.45, 2), int(rng.integers(5, 10)))
    return model, {"ties": tie_rule(rng)}


def penalised(rng):
    return random_discrete_tree(rng, rng.integers(2, 7, 3), 0.5), {"learner": ex.chow_liu}


def tolerant_gaussian(rng):
    rhos = rng.uniform(0.4, 0.8, 5) if rng.random() < 0.5 else [rng.uniform(0.4, 0.8)] * 5
    return ex.GaussianTree(random_edges(rng, rhos)), {"wrong_edges": int(rng.integers(1, 3))}


def tolerant_binary(rng):
    model = ex.DiscreteTree.symmetric(random_edges(rng, rng.uniform(0.1, 0.3, rng.choice([3, 7]))))
    return model, {"wrong_edges": 1, "ties": tie_rule(rng)}


def tolerant_skewed(rng):
    return random_discrete_tree(rng, [2] * int(rng.integers(4, 9)), 0.4), {"wrong_edges": 1}


def several_right_trees(rng):
    return ising_ring(int(rng.integers(4, 8)), rng.uniform(0.2, 0.6)), {"ties": tie_rule(rng)}


def weak_many_states(rng):
    states = int(rng.choice([5, 8, 20]))
    return ex.DiscreteTree.chain([rng.uniform(0.5, 0.7), rng.uniform(0.03, 0.3)], states), {}


def skewed_many_states(rng):
    return random_discrete_tree(rng, [int(rng.integers(5, 10))] * 4, 0.4), {}


def forest(rng):
    learner = functools.partial(ex.clthres, beta=rng.uniform(0.55, 0.7))
    if rng.random() < 0.5:
        model = ex.GaussianTree(random_edges(rng, rng.uniform(0.5, 0.8, 2)), nodes=range(5))
    else:
        flips, states = random_edges(rng, rng.uniform(0.1, 0.25, 2)), int(rng.integers(2, 5))
        model = ex.DiscreteTree.symmetric(flips, states, nodes=range(4))
    return model, {"learner": learner}


FAMILIES = {kind: enumerated(kind) for kind in ("zeros", "extreme", "no tree", "noisy")} | {
    family.__name__: family
    for family in (
        *(gaussian, many_states, weak_many_states, skewed_many_states, penalised, forest),
        *(tolerant_gaussian, tolerant_binary, tolerant_skewed, several_right_trees),
    )
}


def truth_of(model, options, rng):
    """By enumeration at the given size, or from 4,000 errors where they are 1 in 100 or fewer."""
    if "n" in options:
        return ex.error_probability(model, method="exact", **options)
    n = 12
    while (rough := ex.simulate(model, n, 2000, rng=rng, **options)).value > 0.01:
        n += n // 4
    return ex.simulate(model, n, round(4000 / max(rough.value, 0.004)), rng=rng, **options)


@pytest.mark.slow
def test_intervals_cover_at_least_92_times_in_100():
    covered = collections.defaultdict(list)
    for seed in range(280):
        rng, name = np.random.default_rng(seed), list(FAMILIES)[seed % len(FAMILIES)]
        model, options = FAMILIES[name](rng)
        truth = truth_of(model, options, rng)
        options |= {"n": truth.n, "rtol": 0.15, "rng": rng}
        found = ex.error_probability(model, method="annealing", **options)
        covered[name].append(found.low <= truth.value <= found.high)
    print({family: f"{sum(hits)} of {len(hits)}" for family, hits in covered.items()})
    assert np.mean([*covered.values()]) >= 0.92
