"""CLThres and assess, against the NumPy baseline of Chow-Liu, which neither prunes nor fits."""

import numpy as np

import exponents as ex
from exponents.data.reader import read_data
from exponents.learning.pairs import pair_statistics
from exponents.topics.assessment.candidate_pairs import CandidatePairs
from exponents.topics.assessment.resampler import Resampler
from tests.benchmarks import baselines
from tests.benchmarks.bench_chow_liu import random_tree
from tests.benchmarks.timing import Ratio, best_time
from tests.topics.assessment import studies
from tests.topics.forests.examples import star_among


def learner_ratio(d, n, **options):
    rows = np.ascontiguousarray(star_among(d, d // 2).sample(n, rng=0))
    # Five folds and the last fit take six spanning trees.
    trees, job = (6, "clthres with cross-validation") if options else (1, "clthres")
    ours = best_time(lambda: ex.clthres(rows, rng=0, **options))
    theirs = trees * best_time(lambda: baselines.chow_liu_discrete(rows))
    return Ratio(f"{job}, binary, d={d}, n={n:,}", f"{trees} x chow_liu_discrete", ours, theirs, 2)


def trial_ratio(d=101, k=50, n=1000):
    model, rng = star_among(d, k), np.random.default_rng(0)
    flips = np.where(np.arange(d) <= k, 0.3, 0.5)
    ours = best_time(lambda: ex.simulate(model, n, 3000, learner=ex.clthres, rng=0)) / 3000
    theirs = best_time(lambda: baselines.simulate_binary_loop([0] * d, flips, n, 100, rng)) / 100
    return Ratio(f"simulate clthres, d={d}, per trial", "simulate_binary_loop", ours, theirs, 2)


def resample_ratio(states, d, n):
    """One of the thousands of resamples behind `assess`."""
    rng = np.random.default_rng(0)
    rows = np.ascontiguousarray(random_tree(d, states, rng).sample(n, rng=rng))
    learn = baselines.chow_liu_discrete if states else baselines.chow_liu_gaussian
    theirs = best_time(lambda: [learn(rows[rng.integers(n, size=n)]) for _ in range(20)]) / 20
    dataset = read_data(rows)
    candidates = CandidatePairs(pair_statistics(dataset), ex.chow_liu(rows).forest, "chance", rng)
    resampler = Resampler(dataset, n, candidates)
    ours = best_time(lambda: resampler.bootstrap(256, rng)) / 256
    job = f"assess, {f'{states} states' if states else 'Gaussian'}, d={d}, n={n:,}, per resample"
    return Ratio(job, learn.__name__, ours, theirs, 2)


def report_ratio(name, frame):
    """A whole report, against a plain loop over only its bootstrap's resamples."""
    rng, dataset = np.random.default_rng(0), read_data(frame)
    learn = baselines.chow_liu_gaussian if dataset.is_gaussian else baselines.chow_liu_discrete
    rows = dataset.values if dataset.is_gaussian else np.maximum(dataset.values, 0).astype(int)
    theirs = best_time(lambda: learn(rows[rng.integers(len(rows), size=len(rows))]))
    count = ex.assess(frame, rng=0).resamples
    ours = best_time(lambda: ex.assess(frame, rng=0), 1)
    return Ratio(f"assess, {name}", f"{count} x {learn.__name__}", ours, count * theirs, 2)


def ratios():
    yield learner_ratio(1000, 10_000)
    yield learner_ratio(1000, 10_000, beta="cv")
    yield trial_ratio()
    yield resample_ratio(2, 16, 10_000)
    yield resample_ratio(4, 50, 5000)
    yield resample_ratio(None, 50, 5000)
    rng = np.random.default_rng(1)
    yield report_ratio("1,500 rows of 57 mixed columns", studies.case_control(1500, rng))
    yield report_ratio("1,250 rows of 452 measurements", studies.returns(1250, rng))
