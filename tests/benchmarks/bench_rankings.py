"""Trials and exponents of other scores, against Chow-Liu's and against a learner in Python."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

import exponents as ex
from tests.benchmarks.bench_simulation import random_tree
from tests.benchmarks.timing import Ratio, best_time

Rule = ex.ChowLiuRule


def trial_seconds(model, learner, trials):
    return best_time(lambda: ex.simulate(model, 1000, trials, learner=learner, rng=0), 2) / trials


def python_learner(scores):
    def learner(rows):
        weights = scores(rows)
        return zip(
            *minimum_spanning_tree(np.triu(weights.max() + 1 - weights, 1)).nonzero(), strict=True
        )

    return learner


def joint_entropies(rows):
    ones = rows.astype(float)
    cells = np.array([x.T @ y for x in (ones, 1 - ones) for y in (ones, 1 - ones)]) / len(rows)
    return (cells * np.log(np.maximum(cells, 1e-300))).sum(axis=0)


def named_trials(binary, gaussian):
    five = ex.DiscreteTree.symmetric(dict.fromkeys(binary.edges, 0.4), n_states=5)
    forty = ex.DiscreteTree.symmetric(dict.fromkeys(binary.edges, 0.8), n_states=40)
    for name, model, rule, plain, trials in (
        ("agreement, binary", binary, Rule(score="agreement"), binary, 20_000),
        ("agreement, five states", five, Rule(score="agreement"), five, 3000),
        ("agreement, 40 states", forty, Rule(score="agreement"), forty, 1000),
        ("signs, binary", binary, Rule(score="sign"), binary, 20_000),
        ("signs, Gaussian", gaussian, Rule(score="sign"), gaussian.quantised(2), 2000),
        ("raw products", gaussian, Rule(score="product"), gaussian, 200_000),
        ("a required edge", gaussian, Rule(required=gaussian.edges[:1]), gaussian, 200_000),
    ):
        rival = "Chow-Liu" if plain is model else "Chow-Liu on the signs"
        times = trial_seconds(model, rule, trials), trial_seconds(plain, None, trials)
        yield Ratio(f"simulate, {name}, d=10, per trial", rival, *times, 0.5)


def user_trials(binary, gaussian):
    for name, model, score, scores in (
        ("joint entropy", binary, lambda Q, u, v: -Q.entropy(u, v), joint_entropies),
        (
            "signed correlation",
            gaussian,
            lambda Q, u, v: Q.correlation(u, v),
            lambda x: np.corrcoef(x.T),
        ),
    ):
        ours = trial_seconds(model, Rule(score=score), 20_000)
        theirs = trial_seconds(model, python_learner(scores), 300)
        yield Ratio(
            f"simulate, {name}, d=10, per trial", "NumPy and SciPy on rows", ours, theirs, 30
        )


def exponents(size):
    for family, score in (("binary", "agreement"), ("Gaussian", "sign"), ("Gaussian", "product")):
        model = random_tree(family, size)[0]
        ours = best_time(lambda m=model, s=score: ex.error_exponent(m, learner=Rule(score=s)))
        theirs = best_time(lambda f=family: random_tree(f, size), 1)
        yield Ratio(f"error_exponent, {score}, d={size:,}", "building the model", ours, theirs, 0.5)


def ratios():
    models = random_tree("binary", 10)[0], random_tree("Gaussian", 10)[0]
    yield from named_trials(*models)
    yield from user_trials(*models)
    yield from exponents(100_000)
