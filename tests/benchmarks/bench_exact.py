"""Error exponents against one local solve a crossover, and many digits against ``findroot``."""

import functools
import itertools
import subprocess
import sys
import time

import mpmath
import numpy as np

import exponents as ex
from exponents.rates.discrete.crossover import solve_discrete
from exponents.rates.solutions import Effort
from tests.benchmarks.baselines import exponent_slsqp
from tests.benchmarks.timing import Ratio, best_time
from tests.rates.test_large_alphabets import random_chain
from tests.references import FRONTIER, REFERENCE, discrete_model


def random_tree(rng, size, states=2, star=False):
    """The tree as the baseline takes it."""
    parents = [0] + [0 if star else int(rng.integers(node)) for node in range(1, size)]
    flat = np.ones(states)
    return parents, rng.dirichlet(flat), rng.dirichlet(flat, (size, states))


def as_model(parents, root, transitions):
    links = {(parents[node], node): transitions[node] for node in range(1, len(parents))}
    return ex.DiscreteTree({0: root}, links)


def fresh_time(build, repeats=3):
    """The time of `error_exponent` on models that have cached nothing yet."""
    models = [build() for _ in range(repeats + 1)]
    return best_time(lambda: ex.error_exponent(models.pop()), repeats)


def by_findroot(table, start, multiplier):
    """Solve the stationarity conditions of a three-node table to 50 digits."""
    with mpmath.workdps(55):
        log = np.frompyfunc(mpmath.log, 1, 1)
        log_p = log(np.frompyfunc(lambda x: mpmath.mpf(repr(x)), 1, 1)(table))

        def residuals(*unknowns):
            q = np.array(unknowns[:-2], dtype=object).reshape(table.shape)
            edge, pair = q.sum(2, keepdims=True), q.sum(1, keepdims=True)
            density = log(edge / edge.sum(0)) - log(pair / pair.sum(0))
            tilt = log(q) - log_p + unknowns[-2] * density - unknowns[-1]
            return [*tilt.flat, (q * density).sum(), q.sum() - 1]

        divergence = (start * np.log(start / table)).sum()
        root = mpmath.findroot(residuals, [*start.ravel().tolist(), multiplier, divergence])
        return root[len(root) - 1]


def many_digits():
    case = next(case for case in REFERENCE["discrete"] if case["name"] == "three states")
    model, edge, pair, axes = discrete_model(case), (0, 2), (1, 2), (2, 0, 1)
    rough = ex.crossover_rate(model, edge, pair)
    solve = functools.partial(
        by_findroot, model.joint(axes), rough.minimizer.joint(axes), rough.multiplier
    )
    assert abs(solve() / rough.value - 1) < 1e-9
    ours = best_time(lambda: ex.crossover_rate(model, edge, pair, digits=50))
    return Ratio("`digits=50`, three states", "`mpmath.findroot`", ours, best_time(solve), 10)


def by_descent(model):
    """The descent on all the cells of the table, which is how small alphabets are solved."""
    return solve_discrete(functools.partial(model.joint_at, (0, 1, 2)), Effort())


def large_alphabets():
    for states in 40, 60:
        model = random_chain(states + 1, states)
        ours = best_time(functools.partial(ex.crossover_rate, model, (0, 1), (0, 2)))
        theirs = best_time(functools.partial(by_descent, model), 1)
        yield Ratio(f"one crossover, {states} states", "the descent on all cells", ours, theirs, 25)
    tree = random_tree(np.random.default_rng(1), 10, 40)
    ours = fresh_time(functools.partial(as_model, *tree))
    one = best_time(functools.partial(by_descent, random_chain(41, 40)), 1)
    yield Ratio("`error_exponent`, 40 states, d=10", "one such descent", ours, one, 2)
    for states, seconds in (200, 2.0), (1000, 60.0):
        model, start = random_chain(states + 1, states), time.process_time()
        assert ex.crossover_rate(model, (0, 1), (0, 2)).certified
        ours = time.process_time() - start
        yield Ratio(f"one crossover, {states:,} states", f"{seconds:g} s", ours, seconds, 1)


def branch_and_bound():
    for group, name, seconds in ("crossovers", "binary", 0.05), ("three_states", "three states", 5):
        jobs = [
            functools.partial(ex.crossover_rate, discrete_model(case), case["edge"], case["pair"])
            for case in FRONTIER[group]
        ]
        ours = max(map(best_time, jobs))
        yield Ratio(
            f"branch and bound, {name}, slowest reference", f"{seconds:g} s", ours, seconds, 1
        )
    case = next(case for case in REFERENCE["discrete"] if case["name"] == "three states")
    ours = best_time(lambda: ex.error_exponent(discrete_model(case), digits=5000), 1)
    yield Ratio("`digits=5000`, three states", "4 s", ours, 4.0, 1)


def import_time(module):
    command = [sys.executable, "-c", f"import {module}"]
    return best_time(lambda: subprocess.run(command, check=True), clock=time.perf_counter)


def ratios():
    rng, rival = np.random.default_rng(2027), "`exponent_slsqp`"
    small = [random_tree(rng, 3) for _ in range(1000)]
    theirs = best_time(lambda: list(itertools.starmap(exponent_slsqp, small)), 1)
    ours = fresh_time(lambda: list(itertools.starmap(as_model, small)))
    yield Ratio("`error_exponent`, list of 1000 three-node binary models", rival, ours, theirs, 50)
    ours = np.mean([fresh_time(functools.partial(as_model, *tree)) for tree in small[:200]])
    yield Ratio("`error_exponent`, one such model", rival, ours, theirs / len(small), 3)

    twenty = best_time(functools.partial(exponent_slsqp, *random_tree(rng, 20)), 1)
    shape = dict.fromkeys(enumerate(random_tree(rng, 10**5)[0][1:], 1))
    weights = rng.uniform(0.05, 0.45, len(shape)).tolist()
    edges = dict(zip(shape, weights, strict=True))
    large = {
        "random binary tree, d=10,000": lambda: as_model(*random_tree(rng, 10**4)),
        "random binary star, d=10,000": lambda: as_model(*random_tree(rng, 10**4, star=True)),
        "Gaussian tree, d=100,000": lambda: ex.GaussianTree(edges),
        "Gaussian star, d=100,000": lambda: ex.GaussianTree.star(weights),
        "symmetric binary tree, d=100,000": lambda: ex.DiscreteTree.symmetric(edges),
        "symmetric binary star, d=100,000": lambda: ex.DiscreteTree.star(weights),
        "20 states, d=10": lambda: as_model(*random_tree(rng, 10, 20)),
    }
    for name, build in large.items():
        yield Ratio(f"`error_exponent`, {name}", f"{rival}, d=20", fresh_time(build, 1), twenty, 1)
    yield many_digits()
    yield from branch_and_bound()
    yield from large_alphabets()
    ours, theirs = import_time("exponents"), import_time("scipy.optimize")
    yield Ratio("`import exponents`", "`import scipy.optimize`", ours, theirs, 1)
