"""Importance sampling of a user's event, from a mixture of tilts.

The mixture starts with every local minimiser that can matter, so that each sign and each case is
covered. Where the event's boundary curves around the model, as along a ring of minimisers, those
tilts leave heavy-tailed weights. Pilot runs then add tilts centred on the samples that carry the
weight (population Monte Carlo). The mixture is fixed before any trial counts, so the estimate is
unbiased; one whose largest weights still stand out is refused.
"""

import math
from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.empirical.samplers import EventSampler
from exponents.probabilities.empirical.trials import BATCH_ENTRIES
from exponents.probabilities.importance.weighted_tally import WeightedTally
from exponents.probabilities.running import OutOfReach, batches
from exponents.probabilities.tally import Tally

# A minimiser is left out if it is less likely than the best by a factor of more than exp of this.
_NEGLIGIBLE = 40.0
# The share of the minimisers' trials that is spread evenly, as their prefactors are unknown.
_EVEN_SHARE = 0.2
# Each pilot run adds as many tilts as there are, within these limits, with this share of trials.
_FEWEST_ADDED, _MOST_TILTS, _ADDED_SHARE = 32, 4096, 0.4
# With more statistics than this, a sample is too noisy a centre for a tilt.
_MOST_STATISTICS = 30
# A pilot run draws so many samples at a time, until it has so many effective ones, or gives up.
_PILOT_BATCH, _PILOT_EFFECTIVE, _MOST_PILOT_BATCHES = 4000, 600, 100
# Weights are even if none is this many times a typical one. At a flat boundary the ratio is 2.
_EVEN, _UNEVEN = 5.0, 8.0
# Uneven weights will do if none is more than this share of their sum.
_LARGEST_SHARE = 0.004
_FEWEST_HITS = 30
# The mean of so many effective samples is near enough to normal for the interval to cover.
_BLOCK_EFFECTIVE = 25
_PRODUCT_SECONDS, _TILT_SECONDS = 3e-10, 6e-9


class TiltedEventTrials:
    """Independent blocks of tilted trials.

    ``laws`` are the minimisers as laws of ``sampler``, and ``rates`` their divergences.
    """

    threaded = True

    def __init__(
        self,
        sampler: EventSampler,
        laws: Array,
        rates: Sequence[float],
        rng: np.random.Generator,
        stop: Array,
    ) -> None:
        self.sampler, self.n = sampler, sampler.n
        costs = self.n * (np.array(rates) - min(rates))
        likelihoods = np.exp(-costs[costs <= _NEGLIGIBLE])
        self.laws = laws[costs <= _NEGLIGIBLE]
        self.shares = (1 - _EVEN_SHARE) * likelihoods / likelihoods.sum()
        self.shares += _EVEN_SHARE / len(likelihoods)
        self.log_unit, self.block = self._adapt(rng, stop)
        evaluation = len(self.laws) * (_TILT_SECONDS + _PRODUCT_SECONDS * sampler.law.size)
        self.seconds = self.block * (sampler.seconds + evaluation)

    def _adapt(self, rng: np.random.Generator, stop: Array) -> tuple[float, int]:
        """Widen the mixture until its weights are even. Give their log unit and a block's size."""
        while True:
            is_last = 2 * len(self.laws) > _MOST_TILTS or self.sampler.law.size > _MOST_STATISTICS
            samples, logs, drawn = self._pilot(rng, stop, is_last)
            weights = np.exp(logs - logs.max())
            if _unevenness(weights) <= _EVEN or (is_last and weights.sum() * _LARGEST_SHARE >= 1):
                return float(logs.max()), math.ceil(_BLOCK_EFFECTIVE * drawn / _effective(weights))
            if is_last:
                raise OutOfReach(
                    f"tilts to the minimisers leave too uneven weights at n = {self.n:,}; take "
                    "method='annealing'"
                )
            # Gumbel noise draws the centres in proportion to their weights, without replacement.
            ranks = np.argsort(-logs - rng.gumbel(size=len(logs)))
            chosen = ranks[: max(_FEWEST_ADDED, len(self.laws))]
            added = np.sqrt(weights[chosen]) + np.finfo(float).tiny
            self.laws = np.concatenate([self.laws, self.sampler.as_laws(samples[chosen])])
            self.shares = np.append(
                (1 - _ADDED_SHARE) * self.shares, _ADDED_SHARE * added / added.sum()
            )

    def _pilot(
        self, rng: np.random.Generator, stop: Array, is_last: bool
    ) -> tuple[Array, Array, int]:
        """Samples in the event, their log weights, and the number that were drawn."""
        found, logs, drawn = [], np.empty(0), 0
        while drawn < _MOST_PILOT_BATCHES * _PILOT_BATCH and not stop[0]:
            for size in batches(_PILOT_BATCH, self._batch, stop):
                samples, own = self._weighted(rng, size)
                found.append(samples[own > -np.inf])
                logs, drawn = np.append(logs, own[own > -np.inf]), drawn + size
            if len(logs) >= _FEWEST_HITS and _is_decisive(np.exp(logs - logs.max()), is_last):
                break
        if len(logs) < _FEWEST_HITS:
            raise OutOfReach(
                f"only {len(logs)} of {drawn:,} tilted trials met the event at n = {self.n:,}, "
                "which may be too few samples for it to happen"
            )
        return np.concatenate(found), logs, drawn

    @property
    def _batch(self) -> int:
        return max(
            1, min(BATCH_ENTRIES // self.sampler.law.size, 16 * BATCH_ENTRIES // len(self.laws))
        )

    def _weighted(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """Samples from the mixture, and the log weight of each; ``-inf`` outside the event."""
        samples = self.sampler.draw(rng, self.laws, rng.choice(len(self.laws), size, p=self.shares))
        held, logs = self.sampler.holds(samples), np.full(size, -np.inf)
        if held.any():
            ratios = self.sampler.log_ratios(samples[held], self.laws)
            peaks = ratios.max(1)
            logs[held] = -peaks - np.log(np.exp(ratios - peaks[:, None]) @ self.shares)
        return samples, logs

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = WeightedTally(log_unit=self.log_unit)
        logs = [self._weighted(rng, x)[1] for x in batches(trials * self.block, self._batch, stop)]
        if stop[0]:
            return tally
        weights = np.exp(np.concatenate(logs) - self.log_unit)
        means = weights.reshape(trials, self.block).mean(1)
        tally.trials, tally.total, tally.squares = trials, float(means.sum()), float(means @ means)
        tally.tilted, tally.errors = len(weights), sum(int((x > -np.inf).sum()) for x in logs)
        tally.weights, tally.squared_weights = float(weights.sum()), float(weights @ weights)
        return tally


def _effective(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _unevenness(weights: Array) -> float:
    """The largest weight over a typical one; infinite if too few carry weight to tell."""
    if _effective(weights) < _FEWEST_HITS:
        return math.inf
    return float(weights.max() * weights.sum() / (weights @ weights))


def _is_decisive(weights: Array, is_last: bool) -> bool:
    """Whether a pilot's weights, of which the largest is 1, show what to do next."""
    if is_last:
        return weights.sum() * _LARGEST_SHARE >= 1 and _effective(weights) >= _PILOT_EFFECTIVE
    is_uneven = _unevenness(weights) > _UNEVEN and len(weights) >= _MOST_TILTS
    return is_uneven or _effective(weights) >= _PILOT_EFFECTIVE
