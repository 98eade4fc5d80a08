"""Plain trials of a user's event."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.empirical.samplers import EventSampler
from exponents.probabilities.running import batches
from exponents.probabilities.tally import Tally

# A batch's statistics stay in the processor's cache.
BATCH_ENTRIES = 2**16


class EventTrials:
    """Trials that count the samples in which the event holds."""

    threaded = True

    def __init__(self, sampler: EventSampler) -> None:
        self.sampler, self.n, self.seconds = sampler, sampler.n, sampler.seconds

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally, sampler = Tally(), self.sampler
        for size in batches(trials, max(1, BATCH_ENTRIES // sampler.law.size), stop):
            held = sampler.holds(sampler.draw(rng, sampler.law[None], np.zeros(size, dtype=int)))
            tally.count(held, held, 0)
        return tally
