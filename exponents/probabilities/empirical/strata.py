"""A user's event as strata for annealing, one for each of its smooth cases."""

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array
from exponents.models.empirical.cell_classes import CellClasses
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.empirical.quantities import Information, Mean
from exponents.models.empirical.statistic import moment_quantities
from exponents.models.model import GaussianModel
from exponents.probabilities.annealing.count_moves import TableMoves
from exponents.probabilities.annealing.estimator import Shortcut
from exponents.probabilities.annealing.independent_pair import independent_pair
from exponents.probabilities.annealing.scatter_moves import ScatterMoves
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.tally import Tally
from exponents.rates.sanov.cases import Case

# The spread of a margin, which is its unit, is measured on so many samples.
_UNIT_SAMPLES = 256
# Where a margin is undefined, the sample counts as this many units away.
_FAR = 1e3


def sole_pair(classes: CellClasses) -> Array | None:
    """The table of the classes, if the event concerns only the information of one pair."""
    quantity, *others = classes.event.quantities.values()
    if others or not isinstance(quantity, Information) or len(quantity.positions) != 2:
        return None
    return classes.model.joint_at(quantity.positions)


class CountStatistics:
    """What the event makes of the counts of its classes."""

    def __init__(self, classes: CellClasses, n: int) -> None:
        self.moves: Moves = TableMoves(classes.probabilities(), n)
        self.quantities, self.holds = classes.quantities, classes.holds
        self.pair = sole_pair(classes)


class ScatterStatistics:
    """What the event makes of a scatter matrix, centred unless all its quantities are means."""

    pair = None

    def __init__(self, model: GaussianModel, event: EmpiricalEvent, n: int) -> None:
        if event.needs_sample_means:
            raise OutOfReach(
                "annealing does not move the means of Gaussian nodes, as this event needs"
            )
        is_raw = any(isinstance(each, Mean) for each in event.quantities.values())
        self.moves: Moves = ScatterMoves(model.factor_at(event.positions), n if is_raw else n - 1)
        self.event, self.n = event, n

    def quantities(self, scatters: Array) -> dict[sympy.Symbol, Array]:
        return moment_quantities(
            self.event.quantities, scatters / self.n, None, self.event.positions
        )

    def holds(self, scatters: Array) -> Array:
        return self.event.holds_for_moments(scatters / self.n, None)


class EventStratum(Stratum):
    """The samples in the closure of one case, among all the ``cases`` of an event."""

    def __init__(
        self,
        statistics: CountStatistics | ScatterStatistics,
        cases: list[Case],
        own: Case,
        seconds: float,
    ) -> None:
        self.statistics, self.cases, self.own = statistics, cases, own
        self.seconds = seconds
        plain = statistics.quantities(self.moves.draw(np.random.default_rng(0), _UNIT_SAMPLES)[1])
        spreads = [np.nan_to_num(each.margin.with_rounding(plain)[0]).std() for each in own]
        self._units = np.array([spread if 0 < spread < np.inf else 1.0 for spread in spreads])

    @property
    def moves(self) -> Moves:
        return self.statistics.moves

    def shortcut(self) -> Shortcut | None:
        pair = self.statistics.pair
        return None if pair is None else independent_pair(self, pair)

    def deficits(self, statistics: Array) -> Array:
        misses = _misses(self.own, self.statistics.quantities(statistics), len(statistics))
        return np.nan_to_num(misses / self._units, nan=_FAR, posinf=_FAR).sum(1)

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        values = self.statistics.quantities(inside.statistics)
        holders = sum((_misses(case, values, len(inside)) == 0).all(1) for case in self.cases)
        return self.statistics.holds(inside.statistics) / np.maximum(holders, 1)


def _misses(case: Case, values: dict[sympy.Symbol, Array], samples: int) -> Array:
    """By how much each sample misses each condition; 0 within rounding."""
    misses = np.zeros((samples, len(case)))
    for column, condition in enumerate(case):
        margin, rounding = condition.margin.with_rounding(values)
        miss = np.abs(margin) if condition.relation == "==" else -margin
        misses[:, column] = np.where(miss <= np.nan_to_num(rounding, posinf=0), 0, miss)
    return misses
