"""The particle filter as an estimator of one crossover's part in an error."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.estimator import Tuning
from exponents.probabilities.annealing.many_states.lead import Lead
from exponents.probabilities.annealing.many_states.mean_field import MeanField, mean_field
from exponents.probabilities.annealing.many_states.particle_filter import ParticleFilter
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.weights import log_mean, systematic_sample
from exponents.probabilities.importance.weighted_tally import WeightedTally
from exponents.probabilities.tally import Tally

#: `Stratum.shares`, for joint tables.
TableShares = Callable[[Array, np.random.Generator, Tally, float, Array], Array]

# From a multiplier of 1 the pair's counts feed on themselves, and there may be several modes.
_FIRST_MULTIPLIER, _LARGEST_MULTIPLIER, _MOST_PILOTS = 0.15, 0.95, 25
# The lead's spread grows with the multiplier, so a step goes at most this share of the way to 1.
_LONGEST_STEP = 0.35
# The mean lead is brought within so many standard deviations of 0.
_LEVEL = 0.4
_PILOT_SIZE, _PILOT_OPTIONS, _LAST_PILOTS = 800, 48, 4
# The steps follow the sum of their variances, which is thus under 1 for each.
_STEPS_PER_VARIANCE, _FEWEST_STEPS, _MOST_STEPS = 2.0, 8, 128
# A population's relative variance, times its size, was measured as about this line in that sum.
_VARIANCE_SLOPE, _VARIANCE_AT_ZERO = 6.0, 30.0
# The options that a population shares add about this share to its variance, if they are as many.
_OPTION_VARIANCE_SHARE, _FEWEST_OPTIONS = 1 / 30, 4
# No more counts of samples, or entries of options, are held at once.
_MOST_COUNTS, _MOST_ENTRIES = 2**21, 2**24
_LEAST_SIZE = 64
# A penalty is taken as fixed if each state expects so many rows, since one may otherwise be absent.
_SURELY_SEEN = 30
# Measured costs of the calls of one population, and of a row or a cell of a joint table.
_POPULATION_SECONDS, _TABLE_SECONDS = 4e-4, 1e-8


class CrossoverFilter:
    """A `Shortcut` to a stratum in which a pair overtakes an edge.

    ``penalties`` are as for `RowMoves`. Tempering is preferred if it takes under ``rival_seconds``
    for each effective sample and each nat of the stratum's cost.
    """

    def __init__(
        self,
        lead: Lead,
        penalties: Array | None,
        stratum: Stratum,
        shares: TableShares,
        rival_seconds: float,
    ) -> None:
        self.lead, self.stratum, self.shares = lead, stratum, shares
        self._penalties, self._rival_seconds = penalties, rival_seconds
        untilted = mean_field(lead, 0.0)
        self.distance = lead.of_means(untilted.means)
        self._margins = np.split(untilted.means, lead.starts[2:-1])[1:]
        #: The pair wins where the lead is at most this.
        self.allowance = 1e-8 + 1e-13 * lead.n
        if penalties is not None:
            a, b, c, d = map(np.count_nonzero, self._margins)
            self.allowance += penalties[a, b] - penalties[c, d]

    def tuned(self, log_negligible: float, rng: np.random.Generator, stop: Array) -> Tuning:
        """Raise the multiplier by Newton's method until the lead's mean is 0."""
        field, multiplier, low, high = None, _FIRST_MULTIPLIER, 0.0, 1.0
        steps = _FEWEST_STEPS + len(self.lead.signs) // 40
        for _ in range(_MOST_PILOTS):
            field = mean_field(self.lead, multiplier, field)
            chain = ParticleFilter(self.lead, field, min(steps, _MOST_STEPS, self.lead.n))
            too_large = chain.pieces.entries * _FEWEST_OPTIONS > _MOST_ENTRIES
            if stop[0] or too_large or not self._has_fixed_penalty(field):
                break
            options = min(_PILOT_OPTIONS, _MOST_ENTRIES // chain.pieces.entries)
            pilot = chain.run(_PILOT_SIZE, options, rng)
            leads = pilot.leads - self.allowance
            logs = pilot.log_weights - multiplier * leads
            # Chernoff's bound.
            if log_mean(logs) + math.log(self.stratum.copies) < log_negligible:
                return Tuning(is_negligible=True)
            mean = float(softmax(logs) @ leads)
            # A pilot whose weight is on a few samples shows too small a spread.
            spread = max(
                math.sqrt(softmax(logs) @ np.square(leads - mean)), chain.linear_spread, 1e-9
            )
            steps = max(math.ceil(_STEPS_PER_VARIANCE * pilot.variance), _FEWEST_STEPS)
            low, high = (multiplier, high) if mean > 0 else (low, multiplier)
            if abs(mean) < _LEVEL * spread or (high - low) * spread < _LEVEL:
                chain = ParticleFilter(self.lead, field, min(steps, _MOST_STEPS, self.lead.n))
                return self._measured(chain, options, rng)
            multiplier += min(mean / spread**2, _LONGEST_STEP * (1 - multiplier))
            if not low < multiplier < high:
                multiplier = (low + high) / 2
            if multiplier > _LARGEST_MULTIPLIER:
                break
        return Tuning()

    def _has_fixed_penalty(self, field: MeanField) -> bool:
        margins = field.means[self.lead.starts[2] :][np.concatenate(self._margins) > 0]
        return self._penalties is None or bool(margins.min() >= _SURELY_SEEN)

    def _measured(self, chain: ParticleFilter, options: int, rng: np.random.Generator) -> Tuning:
        """A few populations give the stratum's probability, and the filter's variance."""
        pilots = [chain.run(_PILOT_SIZE, options, rng) for _ in range(_LAST_PILOTS)]
        logs = [np.where(x.leads <= self.allowance, x.log_weights, -np.inf) for x in pilots]
        if np.isneginf(logs).all():
            return Tuning()
        log_total = log_mean(np.concatenate(logs)) + math.log(self.stratum.copies)
        found = FilteredCrossover(self, chain, log_total, min(each.variance for each in pilots))
        size = found.size(math.inf)
        seconds = found.seconds(size) / size * found.variance
        pays = found.variance < size and seconds < self._rival_seconds * max(-log_total, 1)
        return Tuning(found if pays else None, log_total=log_total)


class FilteredCrossover:
    """An `Estimator` with a fixed multiplier."""

    def __init__(
        self, crossover: CrossoverFilter, chain: ParticleFilter, log_total: float, steps: float
    ) -> None:
        self._crossover, self._chain, self.log_total = crossover, chain, log_total
        #: Of a population's estimate, times its size.
        self.variance = _VARIANCE_AT_ZERO + _VARIANCE_SLOPE * steps

    def size(self, per_variance: float) -> int:
        most = _MOST_COUNTS // len(self._chain.lead.signs)
        return math.ceil(max(min(per_variance * self.variance, most), _LEAST_SIZE))

    def _options(self, size: int) -> int:
        """The number that gives the least variance for its time."""
        chain = self._chain
        best = size * math.sqrt(
            _OPTION_VARIANCE_SHARE * chain.sample_seconds / chain.pieces.seconds
        )
        return max(min(math.ceil(best), _MOST_ENTRIES // chain.pieces.entries), _FEWEST_OPTIONS)

    def seconds(self, size: int) -> float:
        samples, options = size * self._chain.sample_seconds, self._options(size)
        return _POPULATION_SECONDS + samples + options * self._chain.pieces.seconds

    def estimate(
        self,
        size: int,
        rng: np.random.Generator,
        tally: WeightedTally,
        log_scale: float,
        stop: Array,
    ) -> float:
        crossover, population = self._crossover, self._chain.run(size, self._options(size), rng)
        inside = population.leads <= crossover.allowance
        tally.tilted += size
        tally.errors += int(inside.sum())
        if stop[0] or not inside.any():
            return 0.0
        logs, stratum = np.where(inside, population.log_weights, -np.inf), crossover.stratum
        table_seconds = _TABLE_SECONDS * (self._chain.pieces.entries + crossover.lead.joint.size)
        judged = stratum.affordable_verdicts(int(inside.sum()), self.seconds(size), table_seconds)
        tables = self._chain.joint_tables(population, systematic_sample(logs, judged, rng))
        weight = stratum.copies * math.exp(log_mean(logs) + log_scale) / judged
        return float(weight * crossover.shares(tables, rng, tally, weight, stop).sum())
