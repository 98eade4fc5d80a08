"""Single rows redrawn in turn, for a crossover of informations among nodes with many states.

``n I`` is a signed sum of ``k log k`` over a pair's counts, so a new row changes it by a few
look-ups, whatever the size of the table. This chain works out that one deficit for itself; every
other score takes the chains of `count_moves`.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.alias_tables import AliasTable, aliased_cell
from exponents.probabilities.annealing.count_moves import tables_of
from exponents.probabilities.annealing.many_states.lead import GROUP_SIGNS, TABLES, Lead
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum
from exponents.runtime.kernels import inlined, kernel
from exponents.runtime.random_bits import fresh_seed, random_word

#: The measured cost of offering one row.
ROW_SECONDS = 2e-8
# This share of the rows on offer comes from the square root of the model, so that rare cells, on
# which an error may rest, are tried as often as it needs them.
_FLATTENED_SHARE = 0.05
# A lead of ``n I`` within this of 0 is a tie, but for rounding.
_TIE = 1e-6
# ``places`` has a column for each group of counts.
_COLUMNS = len(GROUP_SIGNS)


class RowMoves(Moves):
    """States are the cells of the rows, and a statistic is the edge's lead in ``n I``.

    ``penalties[a, b]`` is taken from ``n I`` of a pair whose ends show ``a`` and ``b`` states.
    """

    # A sweep redraws most rows.
    correlation, travel = 1.0, 1.2

    def __init__(self, lead: Lead, penalties: Array | None) -> None:
        n = self.n = lead.n
        self._shape = lead.joint.shape
        model, root = lead.joint.ravel(), np.sqrt(lead.joint.ravel())
        offered = (1 - _FLATTENED_SHARE) * model + _FLATTENED_SHARE * root / root.sum()
        self._model, self._offered = AliasTable(model), AliasTable(offered)
        self._log_ratios = np.log(
            np.divide(model, offered, out=np.ones(len(model)), where=model > 0)
        )
        self._starts, self._places = lead.starts, lead.places
        counts = np.arange(1.0, n + 1)
        self._rises = np.concatenate([[0], np.log(counts + 1) + counts * np.log1p(1 / counts)])
        self._penalties = np.zeros((0, 0)) if penalties is None else penalties
        self.seconds, self.size = ROW_SECONDS * n, 4 * n

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        rows, leads = self._model.draw(rng, count * self.n).reshape(count, -1), np.empty(count)
        self._sweep(rows, leads, (0.0, 0.0), 0, rng)
        return rows, leads

    def step(
        self,
        particles: Particles,
        stratum: Stratum,
        multiplier: float,
        share: float,
        rng: np.random.Generator,
    ) -> float:
        """Offer every row once. Each is accepted or not by itself, so ``share`` is not needed."""
        slopes = multiplier, multiplier * stratum.curvature
        self._sweep(particles.states, particles.statistics, slopes, self.n, rng)
        particles.deficits = stratum.potentials(particles.statistics)
        return 1.0

    @staticmethod
    def deficits(leads: Array) -> Array:
        return np.where(leads > _TIE, leads, 0.0)

    def _sweep(
        self,
        rows: Array,
        leads: Array,
        slopes: tuple[float, float],
        offers: int,
        rng: np.random.Generator,
    ) -> None:
        tables = self._places, self._starts, self._rises, self._penalties
        offer = self._offered.columns, self._log_ratios, fresh_seed(rng)
        _sweep(rows, leads, slopes, offers, *tables, *offer)

    def sufficient(self, particles: Particles) -> Array:
        return tables_of(particles.states, self._shape)


@inlined
def _penalty_gap(penalties: Array, seen: Array) -> float:
    return penalties[seen[2], seen[3]] - penalties[seen[4], seen[5]]


@inlined
def _sign(column: int) -> float:
    """How a column's ``k log k`` enters the lead: the edge's cells and the pair's margins add."""
    return 1.0 if column == 0 or column >= 4 else -1.0


@kernel
def _sweep(
    rows: Array,
    leads: Array,
    slopes: tuple[float, float],
    offers: int,
    places: Array,
    starts: Array,
    rises: Array,
    penalties: Array,
    columns: Array,
    log_ratios: Array,
    seed: np.uint64,
) -> None:
    """Count each sample, and offer a new cell to its first ``offers`` rows.

    ``rises[k]`` is the rise of ``k log k`` from ``k`` to ``k + 1``. ``slopes`` are the
    weights of the deficit and of its square.
    """
    counts, penalised = np.empty(starts[-1], np.int32), len(penalties) > 0
    seen, then_seen = np.zeros(_COLUMNS, np.int64), np.zeros(_COLUMNS, np.int64)
    for sample in range(len(rows)):
        counts[:] = 0
        lead, gap, salt = 0.0, 0.0, random_word(seed, sample)
        for row in range(rows.shape[1]):
            for column in range(_COLUMNS):
                place = places[np.uint64(rows[sample, row]), column]
                lead += _sign(column) * rises[np.uint64(counts[place])]
                counts[place] += 1
        if penalised:
            for column in range(TABLES, _COLUMNS):
                seen[column] = 0
                for state in range(starts[column], starts[column + 1]):
                    seen[column] += counts[state] > 0
            gap = _penalty_gap(penalties, seen)
        for row in range(offers):
            old = np.uint64(rows[sample, row])
            new = np.uint64(aliased_cell(columns, random_word(salt, 2 * row)))
            then_lead, then_gap = lead, gap
            for column in range(_COLUMNS):
                source, target = places[old, column], places[new, column]
                left, joined = counts[source] - 1, counts[target] - (source == target)
                then_lead += _sign(column) * (rises[np.uint64(joined)] - rises[np.uint64(left)])
                if penalised:
                    then_seen[column] = seen[column] + (joined == 0) - (left == 0)
            if penalised:
                then_gap = _penalty_gap(penalties, then_seen)
            now, then = max(lead - gap, 0.0), max(then_lead - then_gap, 0.0)
            gain = log_ratios[new] - log_ratios[old]
            gain -= (then - now) * (slopes[0] + slopes[1] * (then + now))
            uniform = np.int64(random_word(salt, 2 * row + 1) >> np.uint64(11)) * 2.0**-53
            # The first test and the second settle most offers without an exponential.
            if uniform < 1 + gain or (uniform * (1 - gain) < 1 and uniform < math.exp(gain)):
                rows[sample, row], lead, gap = new, then_lead, then_gap
                for column in range(_COLUMNS):
                    counts[places[old, column]] -= 1
                    counts[places[new, column]] += 1
                    seen[column] = then_seen[column]
        leads[sample] = lead - gap
