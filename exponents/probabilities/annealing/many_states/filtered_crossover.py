"""The particle filter as an estimator of one crossover's part in an error."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import softmax, xlogy

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.count_moves import MOST_SEARCHED_CELLS
from exponents.probabilities.annealing.estimator import Tuning
from exponents.probabilities.annealing.many_states.lead import Lead
from exponents.probabilities.annealing.many_states.mean_field import MeanField, mean_field
from exponents.probabilities.annealing.many_states.particle_filter import Filtered, ParticleFilter
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.weights import log_mean, systematic_sample
from exponents.probabilities.importance.weighted_tally import WeightedTally
from exponents.probabilities.tally import Tally

#: `Stratum.shares`, for joint tables.
TableShares = Callable[[Array, np.random.Generator, Tally, float, Array], Array]

# From a multiplier of 1 the pair's counts feed on themselves, and there may be several modes.
_FIRST_MULTIPLIER, _LARGEST_MULTIPLIER, _MOST_PILOTS = 0.15, 0.95, 25
# A pair with fewer degrees of freedom has a separate mode of the opposite sign, which a population
# seldom reaches. That mode is negligible only below a smaller multiplier.
_LEAST_FREEDOM, _NARROW_MULTIPLIER = 4, 0.7
# The lead's spread grows with the multiplier, so a step goes at most this share of the way to 1.
_LONGEST_STEP = 0.35
# The mean lead is brought within so many standard deviations of 0.
_LEVEL = 0.4
_PILOT_SIZE, _PILOT_OPTIONS, _LAST_PILOTS = 800, 48, 4
# The steps follow the sum of their variances, which is thus under 1 for each.
_STEPS_PER_VARIANCE, _FEWEST_STEPS = 2.0, 8
# A population's relative variance, times its size, was measured as about this line in that sum.
_VARIANCE_SLOPE, _VARIANCE_AT_ZERO = 6.0, 30.0
# As many options as samples would add about this share to a population's variance.
_OPTION_VARIANCE_SHARE, _FEWEST_OPTIONS = 1 / 30, 4
# No more counts of samples, or entries of options, are held at once.
_MOST_COUNTS, _MOST_ENTRIES = 2**21, 2**24
_LEAST_SIZE = 64
# A lead within this of 0 may be a tie, which the exact verdict then settles.
_ROUNDING, _ROUNDING_PER_ROW = 1e-8, 1e-13
# A penalty is taken as fixed if each state expects so many rows, since one may otherwise be absent.
_SURELY_SEEN = 30
# The measured cost of the calls of one population.
_POPULATION_SECONDS = 4e-4
# The first pilot takes a step for so many counts, which the variance of a large table needs.
_COUNTS_PER_STEP = 40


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
        means = lead.model_means()
        self._margins = np.split(means, lead.starts[2:-1])[1:]
        freedom = math.prod(np.count_nonzero(each) - 1 for each in self._margins[2:])
        is_narrow = 0 < freedom < _LEAST_FREEDOM
        self._largest_multiplier = _NARROW_MULTIPLIER if is_narrow else _LARGEST_MULTIPLIER
        # Disjoint pairs are convex half as far. Beyond that a search is surer, where there is one.
        if lead.joint.ndim == 4 and freedom and lead.joint.size <= MOST_SEARCHED_CELLS:
            self._largest_multiplier /= 2
        #: The pair wins where the lead is at most this.
        self.allowance = _ROUNDING + _ROUNDING_PER_ROW * lead.n
        if penalties is not None:
            a, b, c, d = map(np.count_nonzero, self._margins)
            self.allowance += penalties[a, b] - penalties[c, d]
        self.distance = float(xlogy(means, means) @ lead.signs) - self.allowance

    def tuned(self, log_negligible: float, rng: np.random.Generator, stop: Array) -> Tuning:
        """Raise the multiplier by Newton's method until the lead's mean is 0."""
        field, multiplier, low, high = None, _FIRST_MULTIPLIER, 0.0, 1.0
        steps = _FEWEST_STEPS + len(self.lead.signs) // _COUNTS_PER_STEP
        for _ in range(_MOST_PILOTS):
            field = mean_field(self.lead, multiplier, field)
            sampler = ParticleFilter(self.lead, field, steps)
            options = min(_PILOT_OPTIONS, _MOST_ENTRIES // sampler.pieces.entries)
            if stop[0] or options < _FEWEST_OPTIONS or not self._has_fixed_penalty(field):
                break
            pilot = sampler.run(_PILOT_SIZE, options, rng)
            log_bound, mean, spread = self._tilted_lead(sampler, pilot)
            if log_bound + math.log(self.stratum.copies) < log_negligible:
                return Tuning(is_negligible=True)
            steps = max(math.ceil(_STEPS_PER_VARIANCE * pilot.variance), _FEWEST_STEPS)
            low, high = (multiplier, high) if mean > 0 else (low, multiplier)
            if abs(mean) < _LEVEL * spread or (high - low) * spread < _LEVEL:
                return self._measured(ParticleFilter(self.lead, field, steps), options, rng)
            if low >= self._largest_multiplier:
                break
            multiplier += min(mean / spread**2, _LONGEST_STEP * (1 - multiplier))
            if not low < multiplier < high:
                multiplier = (low + high) / 2
            multiplier = min(multiplier, self._largest_multiplier)
        return Tuning()

    def _tilted_lead(self, sampler: ParticleFilter, pilot: Filtered) -> tuple[float, float, float]:
        """The log of Chernoff's bound, and the lead's mean and spread under ``exp(-t * lead)``."""
        leads = pilot.leads - self.allowance
        logs = pilot.log_weights - sampler.field.multiplier * leads
        mean = float(softmax(logs) @ leads)
        spread = math.sqrt(softmax(logs) @ np.square(leads - mean))
        # A pilot whose weight is on a few samples shows too small a spread.
        return log_mean(logs), mean, max(spread, sampler.linear_spread, _ROUNDING)

    def _has_fixed_penalty(self, field: MeanField) -> bool:
        if self._penalties is None or not np.ptp(self._penalties[2:, 2:]):
            return True
        margins = field.means[self.lead.starts[2] :][np.concatenate(self._margins) > 0]
        return bool(margins.min() >= _SURELY_SEEN)

    def _measured(self, sampler: ParticleFilter, options: int, rng: np.random.Generator) -> Tuning:
        """A few populations give the stratum's probability, and the filter's variance."""
        pilots = [sampler.run(_PILOT_SIZE, options, rng) for _ in range(_LAST_PILOTS)]
        logs = [np.where(x.leads <= self.allowance, x.log_weights, -np.inf) for x in pilots]
        if np.isneginf(logs).all():
            return Tuning()
        log_total = log_mean(np.concatenate(logs)) + math.log(self.stratum.copies)
        found = FilteredCrossover(self, sampler, log_total, min(each.variance for each in pilots))
        size = found.size(math.inf)
        seconds = found.seconds(size) / size * found.variance
        pays = found.variance < size and seconds < self._rival_seconds * max(-log_total, 1)
        return Tuning(found if pays else None, log_total=log_total)


class FilteredCrossover:
    """An `Estimator` with a fixed multiplier; ``of_steps`` is `Filtered.variance`."""

    def __init__(
        self, crossover: CrossoverFilter, sampler: ParticleFilter, log_total: float, of_steps: float
    ) -> None:
        self._crossover, self._sampler, self.log_total = crossover, sampler, log_total
        #: Of a population's estimate, times its size.
        self.variance = _VARIANCE_AT_ZERO + _VARIANCE_SLOPE * of_steps

    def size(self, per_variance: float) -> int:
        most = _MOST_COUNTS // len(self._sampler.lead.signs)
        return math.ceil(max(min(per_variance * self.variance, most), _LEAST_SIZE))

    def _options(self, size: int) -> int:
        """The number that gives the least variance for its time."""
        sampler = self._sampler
        best = size * math.sqrt(
            _OPTION_VARIANCE_SHARE * sampler.sample_seconds / sampler.pieces.seconds
        )
        return max(min(math.ceil(best), _MOST_ENTRIES // sampler.pieces.entries), _FEWEST_OPTIONS)

    def seconds(self, size: int) -> float:
        samples, options = size * self._sampler.sample_seconds, self._options(size)
        return _POPULATION_SECONDS + samples + options * self._sampler.pieces.seconds

    def estimate(
        self,
        size: int,
        rng: np.random.Generator,
        tally: WeightedTally,
        log_scale: float,
        stop: Array,
    ) -> float:
        crossover, population = self._crossover, self._sampler.run(size, self._options(size), rng)
        inside = population.leads <= crossover.allowance
        tally.tilted += size
        tally.errors += int(inside.sum())
        if stop[0] or not inside.any():
            return 0.0
        logs, stratum = np.where(inside, population.log_weights, -np.inf), crossover.stratum
        judged = stratum.affordable_verdicts(int(inside.sum()), self.seconds(size))
        tables = self._sampler.joint_tables(population, systematic_sample(logs, judged, rng))
        weight = stratum.copies * math.exp(log_mean(logs) + log_scale) / judged
        return float(weight * crossover.shares(tables, rng, tally, weight, stop).sum())
