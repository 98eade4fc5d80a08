"""Run an experiment's trials in chunks, so that one seed gives one answer wherever they run."""

import collections
import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.model import Seed
from exponents.probabilities.tally import Tally
from exponents.results.probabilities import Probability
from exponents.runtime.checks import SolverError
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map, thread_count

Outcome = TypeVar("Outcome")

# Chunks start small, so that an easy question ends early, and grow to spare the scheduler.
_FIRST_CHUNK_SECONDS = 0.001
_LAST_CHUNK_SECONDS = 0.1
#: The most processor time, by an experiment's own estimate, that is spent on reaching a precision.
PATIENCE_SECONDS = 3600.0
# A run is looked at after every chunk, so a verdict needs more than the 95% interval.
_VERDICT_WIDTH = 1.7


class OutOfReach(SolverError, ValueError):
    """Sampling cannot give the answer to the precision that was asked for."""


class Experiment(Protocol):
    """Independent trials at one sample size. It is pickled to reach an executor's workers."""

    n: int
    #: A guess at one trial's time. It depends on the problem alone, never on a clock.
    seconds: float
    #: Whether the trials may run on threads, and gain by it.
    threaded: bool

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        """Run some trials. Once ``stop[0]`` is set nobody reads the result, so return at once."""


@dataclass(frozen=True)
class StoppingRule:
    """Stop at the relative precision ``rtol``, or once clearly above or below ``target``.

    Either way, at least ``least_errors`` errors must have been seen in whole trials.
    """

    rtol: float
    target: float | None = None
    least_errors: float = 0

    def compare(self, estimate: Probability) -> int:
        """1 if the probability is clearly above the target, -1 if clearly below, else 0."""
        if self.target is None:
            return 0
        gap = estimate.log10 - math.log10(self.target)
        if estimate.log10 == -math.inf:
            return -int(estimate.high * _VERDICT_WIDTH**2 <= self.target)
        if gap > 0:
            return int(gap >= _VERDICT_WIDTH * (estimate.log10 - estimate.log10_low))
        return -int(-gap >= _VERDICT_WIDTH * (estimate.log10_high - estimate.log10))

    def met(self, estimate: Probability) -> bool:
        return estimate.relative_error <= self.rtol or self.compare(estimate) != 0


def run_trials(
    experiment: Experiment, trials: int, rng: Seed = None, executor: Executor | None = None
) -> Tally:
    """The tally of exactly ``trials`` trials."""
    return collections.deque(running_tallies(experiment, trials, rng, executor), maxlen=1)[0]


def run_until(
    experiment: Experiment,
    stopping: StoppingRule,
    rng: Seed = None,
    executor: Executor | None = None,
    patience: float = PATIENCE_SECONDS,
) -> Tally:
    """Run until ``stopping`` is met. Raise `OutOfReach` once that must take over ``patience``."""
    with contextlib.closing(running_tallies(experiment, None, rng, executor)) as tallies:
        while True:
            tally = next(tallies)
            estimate = tally.probability(experiment.n)
            met = stopping.met(estimate) if tally.sound else stopping.compare(estimate) < 0
            if met and tally.effective_errors >= stopping.least_errors:
                return tally
            needed = max(tally.trials, tally.trials_needed(stopping.rtol, stopping.target))
            if needed * experiment.seconds > patience:
                raise OutOfReach(tally.shortfall(experiment.n, needed))


def running_tallies(
    experiment: Experiment, trials: int | None, rng: Seed, executor: Executor | None
) -> Generator[Tally, None, None]:
    """The tally so far, after each chunk; endless if ``trials`` is None."""
    entropy = np.random.default_rng(rng).integers(2**63, size=2).tolist()
    stop = np.zeros(1, dtype=bool)
    run = functools.partial(_run_chunk, experiment, entropy, stop)
    chunks = enumerate(_chunk_sizes(experiment.seconds, trials))
    with contextlib.ExitStack() as cleanup:
        if executor is None and experiment.threaded:
            # Even one worker has its own thread: this one stays free to hear Ctrl-C.
            executor = ThreadPoolExecutor(thread_count())
            cleanup.push(functools.partial(_shut_down, executor))
        cleanup.callback(stop.fill, True)
        if executor is None:
            parts: Iterator[Tally] = map(run, chunks)
        else:
            parts = cleanup.enter_context(contextlib.closing(ordered_map(run, chunks, executor)))
        # The first chunk may compile a kernel, which does not make the run a long one.
        total = next(parts)
        advance = cleanup.enter_context(progress(trials, "trials"))
        advance(total.trials)
        yield total
        for part in parts:
            advance(part.trials)
            total += part
            yield total


def _shut_down(pool: Executor, raised: type[BaseException] | None, *details: object) -> None:
    """Let no thread outlive the call, unless Ctrl-C ends it. A stopped chunk returns soon."""
    pool.shutdown(wait=raised is not KeyboardInterrupt)


def _run_chunk(
    experiment: Experiment, entropy: list[int], stop: Array, chunk: tuple[int, int]
) -> Tally:
    index, trials = chunk
    seed = np.random.SeedSequence(entropy, spawn_key=(index,))
    return experiment.run(np.random.Generator(np.random.SFC64(seed)), trials, stop)


def _chunk_sizes(seconds: float, trials: int | None) -> Iterator[int]:
    done = 0
    while trials is None or done < trials:
        duration = min(_FIRST_CHUNK_SECONDS + done * seconds / 8, _LAST_CHUNK_SECONDS)
        size = math.ceil(duration / seconds)
        size = size if trials is None else min(size, trials - done)
        done += size
        yield size


def batches(trials: int, most: int, stop: Array) -> Iterator[int]:
    """Cut a chunk into batches of at most ``most`` trials, until ``stop[0]`` is set."""
    sizes = (min(most, trials - start) for start in range(0, trials, most))
    return itertools.takewhile(lambda _: not stop[0], sizes)


def interruptibly(job: Callable[..., Outcome], *arguments: object) -> Outcome:
    """``job(*arguments, stop)`` on another thread, so that Ctrl-C is heard and sets ``stop``."""
    stop, worker = np.zeros(1, dtype=bool), ThreadPoolExecutor(1)
    try:
        return worker.submit(job, *arguments, stop).result()
    finally:
        stop.fill(True)
        worker.shutdown(wait=False)
