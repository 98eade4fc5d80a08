"""The Ising learners against PC, and the sampler's sweeps against dwave-samplers."""

import time

import numpy as np
import pandas as pd
import pyagrum
from dwave.samplers import SimulatedAnnealingSampler

import exponents as ex
from exponents.models.ising.gibbs import GibbsChain
from tests.benchmarks.timing import Ratio, best_time


def pc_edges(frame):
    learner = pyagrum.BNLearner(frame)
    learner.setNumberOfThreads(1)
    graph = learner.usePC().useG2Test().setPCAlpha(0.01).setPCMaxCondSetSize(2).learnPDAG()
    return {tuple(sorted(pair)) for pair in graph.edges() | graph.arcs()}


def as_frame(spins):
    return pd.DataFrame((spins + 1) // 2).rename(columns=str)


def learner_ratios(d, n, target):
    frame = as_frame(ex.IsingModel.erdos_renyi(d, 2, 0.3, rng=0).sample(n, rng=0))
    if d <= 100:
        theirs = best_time(lambda: pc_edges(frame))
    else:
        start = time.process_time()
        pc_edges(frame)
        theirs = time.process_time() - start
    for learner in ex.cmit, ex.corr_thres:
        ours = best_time(lambda: learner(frame), repeats=3 if d <= 100 else 1)  # noqa: B023
        yield Ratio(f"{learner.__name__}, d={d}, n={n}", "pyAgrum PC", ours, theirs, target)


def gap_ratios(d, n, share):
    """The rival has no use for rows with gaps, so it is given the table before they were made."""
    frame = as_frame(ex.IsingModel.erdos_renyi(d, 2, 0.3, rng=0).sample(n, rng=0))
    gappy = frame.mask(np.random.default_rng(0).random(frame.shape) < share)
    theirs = best_time(lambda: pc_edges(frame))
    for learner in ex.cmit, ex.corr_thres:
        ours = best_time(lambda: learner(gappy))  # noqa: B023
        job = f"{learner.__name__}, d={d}, n={n}, {share:.0%} gaps"
        yield Ratio(job, "pyAgrum PC, without gaps", ours, theirs, 2)


def dwave_time(model, rows, sweeps):
    energies = {edge: -coupling for edge, coupling in model.couplings.items()}

    def sample():
        SimulatedAnnealingSampler().sample_ising(
            model.fields,
            energies,
            num_reads=rows,
            beta_schedule_type="custom",
            beta_schedule=[1.0] * sweeps,
            proposal_acceptance_criteria="Gibbs",
        )

    return best_time(sample, repeats=1)


def sweep_ratio(d, mean_degree, coupling, rows=256, sweeps=100):
    model = ex.IsingModel.erdos_renyi(d, mean_degree, coupling, rng=0)
    chain = GibbsChain.from_links(model.links, model.link_couplings.floats, np.zeros(d))
    keys = np.random.default_rng(0).integers(2**64, size=rows, dtype=np.uint64)
    ours = best_time(lambda: chain.run(keys, sweeps))
    job = f"{d * rows * sweeps:,} spin updates, mean degree {mean_degree}"
    return Ratio(job, "dwave-samplers", ours, dwave_time(model, rows, sweeps), 3)


def sample_ratio(d, mean_degree, coupling, rows=1000, burn_in=100):
    """Exact rows through the public call, planning included, against rows after a burn-in."""

    def model():
        return ex.IsingModel.erdos_renyi(d, mean_degree, coupling, rng=0)

    ours = best_time(lambda: model().sample(rows, rng=0))
    job = f"{rows:,} exact Ising rows, d={d}, mean degree {mean_degree}"
    return Ratio(
        job, f"dwave-samplers, {burn_in} sweeps", ours, dwave_time(model(), rows, burn_in), 2
    )


def ratios():
    yield from learner_ratios(100, 5000, 4)
    yield from learner_ratios(1000, 2000, 1)
    yield from gap_ratios(57, 2000, 0.03)
    yield from gap_ratios(100, 5000, 0.03)
    yield sweep_ratio(1000, 2, 0.3)
    yield sweep_ratio(1000, 10, 0.05)
    yield sample_ratio(1000, 2, 0.3)
    yield sample_ratio(1000, 10, 0.05)
