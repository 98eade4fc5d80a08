"""Importance sampling over the ways of erring, and over the samples of each.

A population draws ways, solves their tilts, and resamples them by ``exp(-cost) / chance``. Each one
left gets a block of samples from its tilt, which count only as far as they belong to that way. So
nothing is left out, and the estimate is without bias however rough the costs are.

A tilt lands a sample on the right side of ``k`` boundaries, and near all of them, about once in
``7^k`` times. Sums are additive, so a block draws each quarter of the rows a few times and takes
every combination of the quarters. Each combination is a sample from the tilt.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.tree_tilts.known_ways import KnownWays
from exponents.probabilities.annealing.tree_tilts.proposals import WayProposal, Ways
from exponents.probabilities.importance.weighted_tally import WeightedTally
from exponents.probabilities.running import batches

_PARTS, _FEWEST_OPTIONS, _MOST_OPTIONS = 4, 3, 9
# A block has this many combinations for each that is expected near all boundaries.
_COMBINATIONS_PER_HIT = 2.0
# A sample whose weight is below this, where the tilt's mean has 1, is kept only by chance.
_LIGHT_WEIGHT = 0.05
# Strengths in floats decide that a pair trails only by more than this. Ties need the exact keys.
_SLACK = 1e-6
# So many combinations are held at once.
_BATCH_COMBINATIONS = 2**15
_PILOT_SIZE, _FEWEST_PILOT_EFFECTIVE = 256, 6
_LEAST_SIZE, _MOST_SIZE = 8, 512
# The measured cost of testing a combination, and of the calls of one population.
_COMBINATION_SECONDS, _POPULATION_SECONDS = 3e-7, 3e-3


class TiltedTreeSampler:
    """An `Estimator` of the whole error, if ``is_reliable``."""

    def __init__(self, proposal: WayProposal, rng: np.random.Generator, stop: Array) -> None:
        self._proposal, self._family, self._verdicts = proposal, proposal.family, proposal.verdicts
        self._ways, crossovers = KnownWays(proposal, rng, stop), proposal.crossovers
        rarity = (1 + math.sqrt(math.pi * min(self._ways.cost, 1e6) / crossovers)) ** crossovers
        options = math.ceil((_COMBINATIONS_PER_HIT * rarity) ** (1 / _PARTS))
        self._options = min(max(options, _FEWEST_OPTIONS), _MOST_OPTIONS)
        self._rows = np.diff(np.arange(_PARTS + 1) * self._family.rows // _PARTS).tolist()
        self.is_reliable = False
        if self._ways.cost < math.inf:
            self._run_pilot(rng, stop)

    def _run_pilot(self, rng: np.random.Generator, stop: Array) -> None:
        values = self._values(_PILOT_SIZE, rng, WeightedTally(), self._ways.cost, stop)
        effective = values.sum() ** 2 / (values @ values) if values.any() else 0.0
        self.is_reliable = bool(effective >= _FEWEST_PILOT_EFFECTIVE)
        self._variance = _PILOT_SIZE / max(effective, 1)
        self.log_total = math.log(values.sum() or 1) - self._ways.cost

    def size(self, per_variance: float) -> int:
        return min(max(math.ceil(per_variance * self._variance), _LEAST_SIZE), _MOST_SIZE)

    def seconds(self, size: int) -> float:
        block = _PARTS * self._options * self._family.sum_seconds(self._rows[0])
        block += self._options**_PARTS * _COMBINATION_SECONDS
        return _POPULATION_SECONDS + size * (self._ways.seconds + block)

    def estimate(
        self,
        size: int,
        rng: np.random.Generator,
        tally: WeightedTally,
        log_scale: float,
        stop: Array,
    ) -> float:
        return float(self._values(size, rng, tally, log_scale, stop).sum())

    def _values(
        self,
        size: int,
        rng: np.random.Generator,
        tally: WeightedTally,
        log_scale: float,
        stop: Array,
    ) -> Array:
        """What each block adds to a population's estimate."""
        (ways, factors), values, done = self._ways.draw(rng, size), np.zeros(size), 0
        weights = np.exp(factors - ways.costs + log_scale) / self._options**_PARTS
        for count in batches(size, max(1, _BATCH_COMBINATIONS // self._options**_PARTS), stop):
            own = np.arange(done, done := done + count)
            values[own] = self._blocks(ways.take(own), weights[own], rng, tally)
        return values

    def _blocks(
        self, ways: Ways, weights: Array, rng: np.random.Generator, tally: WeightedTally
    ) -> Array:
        """The sum over each block, in which a sample at the tilt's mean has its ``weights``."""
        family, verdicts = self._family, self._verdicts
        parts = [family.sums(rng, ways.slopes, rows, self._options) for rows in self._rows]
        log_sums = family.moments(ways.slopes, ways.winners[:, :0]).log_sums
        # The log weights have an axis for the ways, and one for the options of each part.
        logs = ways.costs + family.rows * log_sums
        for part in parts:
            terms = np.vecdot(part, ways.slopes[:, None])
            logs = logs[..., None] - terms.reshape(len(terms), *[1] * (logs.ndim - 1), -1)
        # Russian roulette: a light sample is dropped, or else made as heavy as `_LIGHT_WEIGHT`.
        light = math.log(_LIGHT_WEIGHT)
        places = np.array(np.nonzero(logs > light - rng.standard_exponential(logs.shape)))
        places = self._screened(ways, parts, places)
        tally.tilted += logs.size
        if not places.shape[1]:
            return np.zeros(len(logs))
        own = ways.take(places[0])
        ranked = family.ranked(_combined(parts, places))
        learnt = verdicts.learnt(ranked, rng)
        shares = self._proposal.shares(own, ranked.keys, learnt)
        # Only a sample that belongs to its way is sure to have a weight within a float's range.
        logs_inside = np.where(shares > 0, np.maximum(logs[*places], light), -np.inf)
        shares *= weights[places[0]] * np.exp(logs_inside)
        values = verdicts.errors(learnt, shares, tally, 1)
        tally.errors += int(np.count_nonzero(values))
        return np.bincount(places[0], values, minlength=len(logs))

    def _screened(self, ways: Ways, parts: list[Array], places: Array) -> Array:
        """The combinations in which each winner has its sign, and may reach its loser."""
        family = self._family

        def strengths(pairs: Array) -> Array:
            entries = family.places[pairs][:, None]
            tables = [np.take_along_axis(part, entries, axis=2) for part in parts]
            return family.strengths(*(_combined(tables, places).T / family.rows))

        for winners, signs, losers in zip(ways.winners.T, ways.signs.T, ways.losers.T, strict=True):
            rising = strengths(winners)
            has_sign = (rising >= 0) == (signs[places[0]] > 0)
            places, rising = places[:, has_sign], rising[has_sign]
            places = places[:, np.abs(rising) >= np.abs(strengths(losers)) - _SLACK]
        return places


def _combined(parts: list[Array], places: Array) -> Array:
    """The sums of the samples at ``places``: a row of ways, and a row of options for each part."""
    ways, *options = places
    total = np.zeros((len(ways), parts[0].shape[2]))
    for part, chosen in zip(parts, options, strict=True):
        total += part.reshape(-1, part.shape[2]).take(ways * part.shape[1] + chosen, axis=0)
    return total
