"""The time and memory of each public call at a usual size and at ten times that, and start-up."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import sympy

import exponents as ex
from tests.benchmarks.bench_chow_liu import random_tree
from tests.benchmarks.bench_exact import as_model
from tests.benchmarks.bench_exact import random_tree as random_tables
from tests.benchmarks.timing import best_time
from tests.learning.latent.examples import binary_edges, gaussian


def seeded():
    return np.random.default_rng(0)


def tree(d, states=None):
    return random_tree(d, states, seeded())


def rows(n, d, states=None):
    return tree(d, states).sample(n, rng=0)


def words(n, d):
    return pd.DataFrame(np.array(["no", "maybe", "yes"], dtype=object)[rows(n, d, 3)])


def mixed(n, d):
    """Measurements and yes-or-no answers in turn, with 3% of the cells missing."""
    frame = pd.DataFrame(rows(n, d))
    for column in range(0, d, 2):
        frame[column] = np.where(frame[column] > 0, "yes", "no")
    return frame.mask(seeded().random(frame.shape) < 0.03)


def spins(n, d):
    return ex.IsingModel.erdos_renyi(d, 2, 0.3, rng=0).sample(n, rng=0)


def leaves(n, d):
    edges = binary_edges(d, seeded())
    return gaussian(edges, seeded().uniform(0.7, 0.9, len(edges))).sample(n, rng=0)


def rare(model):
    return partial(ex.error_probability, model, int(30 / ex.error_exponent(model).value), rng=0)


def flips(count):
    return seeded().uniform(0.1, 0.35, count).tolist()


def two_chains(d):
    return ex.DiscreteTree.chain(flips(d - 1)), ex.DiscreteTree.chain(flips(d - 1)[::-1])


def classes(n, d):
    first, second = (model.sample(n // 2, rng=0) for model in two_chains(d))
    return np.vstack([first, second]), np.repeat([0, 1], n // 2)


def ising(d):
    return ex.IsingModel.erdos_renyi(d, 1, 0.2, rng=0)


def ensemble(d):
    return ex.IsingEnsemble(d, 2, 0.3)


def one_odd_bit(d):
    fair = {node: [0.5, 0.5] for node in range(d)}
    return ex.DiscreteTree(fair | {0: [0.8, 0.2]}, {}), ex.DiscreteTree(fair, {}), 1


def weights(d):
    halves = seeded().random((d, d))
    return halves + halves.T


def network(d):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    chain = DiscreteBayesianNetwork([(v - 1, v) for v in range(1, d)])
    tables = (TabularCPD(v, 2, [[0.8, 0.3], [0.2, 0.7]], [v - 1], [2]) for v in range(1, d))
    chain.add_cpds(TabularCPD(0, 2, [[0.5], [0.5]]), *tables)
    return chain


# A job's name, its usual size, and what makes the call for a size.
JOBS = [
    ("`GaussianTree.chain`, edges", 10**4, lambda d: partial(ex.GaussianTree.chain, flips(d))),
    ("`DiscreteTree`, nodes", 10**3, lambda d: partial(as_model, *random_tables(seeded(), d))),
    ("`sample`, 100 nodes, rows", 10**4, lambda n: partial(tree(100, 3).sample, n)),
    ("`log_likelihood`, 100 nodes, rows", 10**4,
     lambda n: partial(tree(100, 3).log_likelihood, rows(n, 100, 3))),
    ("`marginal`, chain, nodes", 10**4, lambda d: partial(two_chains(d)[0].marginal, 0, {9: 1})),
    ("`error_exponent`, equal star, leaves", 10**4,
     lambda d: partial(ex.error_exponent, ex.GaussianTree.star([0.5] * d))),
    ("`error_exponent`, three states, nodes", 10**4,
     lambda d: partial(ex.error_exponent, as_model(*random_tables(seeded(), d, 3)))),
    ("`error_exponent`, noisy chain, nodes", 100,
     lambda d: partial(ex.error_exponent, two_chains(d)[0].with_noise(0.05))),
    ("`error_exponent`, 10 nodes, states", 4,
     lambda r: partial(ex.error_exponent, as_model(*random_tables(seeded(), 10, r)))),
    ("`error_exponent`, digits", 100,
     lambda k: partial(ex.error_exponent, as_model(*random_tables(seeded(), 10)), digits=k)),
    ("`error_exponent`, symbolic star, leaves", 10,
     lambda d: partial(ex.error_exponent, ex.GaussianTree.star(sympy.symbols(f"r:{d}")))),
    ("`crossover_table`, nodes", 100, lambda d: partial(ex.crossover_table, tree(d, 2))),
    ("`extremal_trees`, edges", 10**4, lambda d: partial(ex.extremal_trees, flips(d))),
    ("`simulate`, Gaussian, 10,000 trials, nodes", 10,
     lambda d: partial(ex.simulate, tree(d), 1000, 10**4)),
    ("`simulate`, binary, 10,000 trials, nodes", 10,
     lambda d: partial(ex.simulate, tree(d, 2), 1000, 10**4)),
    ("`simulate`, Gaussian, trials", 10**5, lambda k: partial(ex.simulate, tree(10), 1000, k)),
    ("`error_probability` near 1e-14, Gaussian, nodes", 10, lambda d: rare(tree(d))),
    ("`error_probability` near 1e-14, equal binary star, leaves", 10,
     lambda d: rare(ex.DiscreteTree.star([0.2] * d))),
    ("`sample_size`, binary, nodes", 10, lambda d: partial(ex.sample_size, tree(d, 2), rng=0)),
    ("`mistakes`, nodes", 10, lambda d: partial(ex.mistakes, tree(d), 500, rng=0)),
    ("`verify`, nodes", 10, lambda d: partial(ex.verify, tree(d), rng=0)),
    ("`chow_liu`, 100 columns of text, rows", 10**4, lambda n: partial(ex.chow_liu, words(n, 100))),
    ("`chow_liu`, 1,000 Gaussian rows, columns", 500,
     lambda d: partial(ex.chow_liu, rows(1000, d))),
    ("`clthres`, 1,000 binary rows, columns", 10**3,
     lambda d: partial(ex.clthres, rows(1000, d, 2))),
    ("`assess`, 1,000 binary rows, columns", 10,
     lambda d: partial(ex.assess, rows(1000, d, 2), rng=0)),
    ("`IsingModel.sample`, 1,000 rows, nodes", 100, lambda d: partial(spins, 1000, d)),
    ("`corr_thres`, 2,000 rows, columns", 300, lambda d: partial(ex.corr_thres, spins(2000, d))),
    ("`cmit`, 2,000 rows, columns", 100, lambda d: partial(ex.cmit, spins(2000, d))),
    ("`latent_tree`, 2,000 Gaussian rows, columns", 200,
     lambda d: partial(ex.latent_tree, leaves(2000, d))),
    ("`DiscriminativeTrees.fit`, 2,000 rows, columns", 100,
     lambda d: partial(ex.DiscriminativeTrees().fit, *classes(2000, d))),
    ("`chernoff_information`, chains, nodes", 100,
     lambda d: partial(ex.chernoff_information, *two_chains(d))),
    ("`salient_subset`, chains, k = 10, nodes", 10**3,
     lambda d: partial(ex.salient_subset, *two_chains(d), 10)),
    ("`Table.to_latex`, rows", 10**3, lambda n: ex.Table({"x": flips(n), "y": flips(n)}).to_latex),
    ("`sweep`, points", 100, lambda k: partial(
        ex.sweep, lambda u: ex.error_exponent(ex.DiscreteTree.chain([u, 0.2])), u=flips(k))),
    ("`information_density`, states", 100,
     lambda r: partial(ex.information_density, tree(3, r), (0, 2))),
    ("`compare_leaves`, nodes", 100, lambda d: partial(ex.compare_leaves, tree(d), 0.2)),
    ("`extremal_leaves`, nodes", 10**4, lambda d: partial(ex.extremal_leaves, tree(d), 0.2)),
    ("`error_curves`, nodes", 5, lambda d: partial(ex.error_curves, tree(d), rng=0)),
    ("`tree_from_weights`, nodes", 300, lambda d: partial(ex.tree_from_weights, weights(d))),
    ("`from_networkx`, nodes", 10**4, lambda d: partial(ex.from_networkx, tree(d).to_networkx())),
    ("`from_pgmpy`, nodes", 100, lambda d: partial(ex.from_pgmpy, network(d))),
    ("`underestimation_exponent`, nodes", 10**3,
     lambda d: partial(ex.underestimation_exponent, tree(d, 3))),
    ("`overestimation_rate`, nodes", 100, lambda d: partial(ex.overestimation_rate, tree(d, 2))),
    ("`forest_projection`, nodes", 100, lambda d: partial(ex.forest_projection, tree(d, 2))),
    ("`forest_risk`, nodes", 100, lambda d: partial(ex.forest_risk, *two_chains(d))),
    ("`forest_error_floor`, nodes", 10**4, lambda d: partial(ex.forest_error_floor, 5, d, d // 2)),
    ("`forest_necessary_samples`, nodes", 10**4, lambda d: partial(ex.forest_necessary_samples, d)),
    ("`forest_sufficient_samples`, nodes", 10**4,
     lambda d: partial(ex.forest_sufficient_samples, d, d // 2)),
    ("`forest_risk_order`, nodes", 10**4, lambda d: partial(ex.forest_risk_order, 1000, d)),
    ("`walk_tree`, depth 6, nodes", 10**3, lambda d: partial(ex.walk_tree, ising(d), 0, depth=6)),
    ("`walk_correlation`, depth 6, nodes", 10**3,
     lambda d: partial(ex.walk_correlation, ising(d), *ising(d).edges[0], depth=6)),
    ("`corr_thres_exponent`, nodes", 100, lambda d: partial(ex.corr_thres_exponent, ising(d))),
    ("`ising_conditions`, nodes", 10**4, lambda d: partial(ex.ising_conditions, ising(d))),
    ("`ising_sufficient_samples`, nodes", 100,
     lambda d: partial(ex.ising_sufficient_samples, ising(d))),
    ("`ising_error_floor`, nodes", 10**4, lambda d: partial(ex.ising_error_floor, d, 2, 10)),
    ("`ising_strong_converse`, nodes", 10**4, lambda d: partial(ex.ising_strong_converse, d, 2)),
    ("`ising_weak_converse`, nodes", 10**4, lambda d: partial(ex.ising_weak_converse, d, 2)),
    ("`ising_edit_distance`, trials", 10,
     lambda k: partial(ex.ising_edit_distance, ensemble(50), 1000, trials=k, rng=0)),
    ("`ising_phase`, trials", 10,
     lambda k: partial(ex.ising_phase, [30], 2, 0.3, [100, 400], trials=k, rng=0)),
    ("`ising_paper_table`, trials", 2, lambda k: partial(ex.ising_paper_table, k, rng=0)),
    ("`j_divergence`, chains, nodes", 10**3, lambda d: partial(ex.j_divergence, *two_chains(d))),
    ("`saliency`, chains, nodes", 10**3, lambda d: partial(ex.saliency, *two_chains(d), [0, 1])),
    ("`simulate_salient`, 1,000 trials, nodes", 10,
     lambda d: partial(ex.simulate_salient, *one_odd_bit(d), 50, 1000, rng=0)),
    ("`salient_sample_size`, rtol 0.1, nodes", 5,
     lambda d: partial(ex.salient_sample_size, *one_odd_bit(d), rtol=0.1, rng=0)),
    ("`salient_sufficient_samples`, nodes", 10,
     lambda d: partial(ex.salient_sufficient_samples, *one_odd_bit(d))),
    ("`salient_necessary_samples`, nodes", 10**3,
     lambda d: partial(ex.salient_necessary_samples, *one_odd_bit(d))),
    ("`necessary_samples`, Gaussian, nodes", 10**4,
     lambda d: partial(ex.necessary_samples, tree(d))),
    ("`best_exponent`, three states, nodes", 100,
     lambda d: partial(ex.best_exponent, as_model(*random_tables(seeded(), d, 3)))),
    ("`error_floor`, binary, samples", 10**6, lambda n: partial(ex.error_floor, tree(10, 2), n)),
    ("`sanov`, a weak edge in a chain, nodes", 10**3, lambda d: partial(
        ex.sanov, two_chains(d)[0], lambda Q: Q.mutual_information(0, 1) <= 0.01)),
    ("`error_exponent`, agreement counts, nodes", 10**3, lambda d: partial(
        ex.error_exponent, tree(d, 2), learner=ex.ChowLiuRule(score="agreement"))),
    ("`error_exponent`, 10 quantised nodes, bins", 2,
     lambda r: lambda: ex.error_exponent(tree(10).quantised(r))),
    ("`simulate`, 20% missing, 1,000 trials, nodes", 5,
     lambda d: partial(ex.simulate, tree(d).with_missing(0.2), 1000, 1000)),
    ("`chow_liu`, 50 mixed columns with gaps, rows", 10**4,
     lambda n: partial(ex.chow_liu, mixed(n, 50))),
    ("`impute`, 50 mixed columns, rows", 10**3,
     lambda n: partial(ex.chow_liu(frame := mixed(n, 50)).impute, frame)),
    ("`most_probable`, nodes", 10**4, lambda d: tree(d, 3).most_probable),
    ("`to_json` and `from_json`, nodes", 10**3,
     lambda d: partial(lambda model: ex.from_json(model.to_json()), tree(d, 3))),
    ("`recovery` at one size, 1,000 rows, columns", 10,
     lambda d: partial(ex.assess(rows(1000, d, 2), rng=0).recovery, 500)),
    ("`picture().to_latex()`, nodes", 45, lambda d: lambda: tree(d).picture().to_latex()),
]  # fmt: skip

COMMANDS = [
    "compare 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9",
    "tree a-b:0.2 b-c:0.3 --family binary --error 1e-9",
]


def measure(call):
    seconds = best_time(call, 1)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2g} s", f"{peak / 1e6:,.1f} MB"


def start_up(command):
    """The time of a first run, which compiles, and of a second."""
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            arguments = [sys.executable, "-m", "exponents", *command.split()]
            subprocess.run(arguments, env=environment, check=True, capture_output=True)
            yield f"{time.perf_counter() - start:.1f} s"


def report():
    yield "| call, and what grows | size | time | at 10 times | memory | at 10 times |"
    yield "|---|--:|--:|--:|--:|--:|"
    for name, size, call_at in JOBS:
        times, peaks = zip(measure(call_at(size)), measure(call_at(10 * size)), strict=True)
        yield f"| {' | '.join([name, f'{size:,}', *times, *peaks])} |"
    yield "\n| command | first run | later runs |\n|---|--:|--:|"
    for command in COMMANDS:
        yield f"| `exponents {command}` | {' | '.join(start_up(command))} |"
