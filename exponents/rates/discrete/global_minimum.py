"""The global minimum of a discrete crossover outside the convex range, by branch and bound.

`ChordBound` gives the lower limits. The upper ones come from descents that start in the box of
least bound, and an exclusion region around each local minimum ends the splitting there.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.precision import FIRST_DIGITS
from exponents.rates.discrete.branch_and_bound import Boxes, Precision, least_open_bound, rounded_up
from exponents.rates.discrete.descent import DescentEnd
from exponents.rates.discrete.exclusion import ExclusionRegion, exclusion_region
from exponents.rates.discrete.local_optima import LARGEST_MULTIPLIER, LEAST_CELL, LocalSolver
from exponents.rates.discrete.relaxation import LOG_OF_ZERO, ChordBound
from exponents.rates.discrete.starts import always_tied, conditioned, likeliest_states
from exponents.rates.discrete.table import CrossoverTable
from exponents.rates.discrete.ties import tie_region
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Optimum
from exponents.runtime.checks import MAX_DIGITS

# A local optimum further than this share above the best is pruned without a region.
_COMPETITIVE = 1e-6
# Two descents that end within this squared distance, relative to the rate, found one optimum.
_SAME_POINT = 1e-12
# A descent towards a tie leaves less than this in the cells that it was emptying.
_NEGLIGIBLE_CELL = 1e-3
# A descent from a tie, whose multiplier is infinite, starts from this one.
_LARGEST_START = 100.0


class CrossoverRelaxation:
    """The `Relaxation` of one crossover, with the feasible points found so far."""

    def __init__(self, local: LocalSolver, effort: Effort) -> None:
        self.local, self.effort = local, effort
        self._exact = precise(max(effort.digits + 10, FIRST_DIGITS))
        self.possible = local.possible
        self.bound = ChordBound(self.possible, 1.0 if effort.outward else LARGEST_MULTIPLIER)
        self.simplices = self.bound.simplices
        self.optima: list[Optimum] = []
        self.regions: list[ExclusionRegion] = []
        self._log_p: dict[Scalar, Array] = {}
        #: Of the boxes examined since the last review: the one of least bound, and its ``Q``.
        self._lowest: tuple[Boxes, Array] | None = None
        self._reviews = self._next_descent = 0
        self.high: Scalar = math.inf
        #: The ties that were met, by their cells, and those of them that still lack a region.
        self._ties_met: set[bytes] = set()
        self._open_ties: list[Array] = []
        for kept in likeliest_states(local.floats.table):
            self._tie(kept)

    @property
    def evaluations(self) -> int:
        return self.bound.evaluations

    @property
    def cutoff(self) -> Scalar:
        """A box whose bound is above this cannot change the answer."""
        closed = self.high - self.high / (2 * 10**self.effort.digits)
        return min(closed, math.nextafter(self.effort.ceiling * (1 + 1e-15), math.inf))

    def lower_limit(self, budget: float) -> Scalar:
        """A proven bound, which is the cutoff unless ``budget`` evaluations run out."""
        least = least_open_bound(self, self.bound.whole_space(), budget, 4 * MAX_DIGITS)
        return self.cutoff if least is None else min(least, self.cutoff)

    def confine(self, boxes: Boxes, precision: Precision) -> Boxes:
        farthest = rounded_up(2 * min(self.high, self.effort.ceiling), precision)
        return self.bound.within(boxes, self._logarithms(precision), farthest, precision)

    def examine(self, boxes: Boxes, precision: Precision) -> Boxes:
        cutoff = rounded_up(self.cutoff, precision)
        boxes, q, values = self.bound.raised(boxes, self._logarithms(precision), cutoff, precision)
        q, kept = q.reshape(self.possible.size, -1), np.ones(boxes.size, dtype=bool)
        # A better point in a box is within this divergence of the box's own ``Q``.
        reach = -(values - rounded_up(2 * self.high - self.cutoff, precision))
        if self.cutoff < self.effort.ceiling:
            for region in self.regions:
                region = ExclusionRegion(*map(precision.convert, region))
                kept &= ~region.holds(q, reach, precision.xp)
        if kept.any():
            box = np.flatnonzero(kept)[boxes.bounds[kept].argmin()]
            if self._lowest is None or boxes.bounds[box] < self._lowest[0].bounds[0]:
                self._lowest = boxes.take(slice(box, box + 1)), q[:, box]
        return boxes.take(kept)

    def review(self, boxes: Boxes, precision: Precision) -> Boxes:
        lowest, self._lowest, high = self._lowest, None, self.high
        self._reviews += 1
        while self._open_ties and precision.cost > 1 and not self.effort.outward:
            self._exclude_tie(self._open_ties.pop())
        if lowest is not None and self._reviews >= self._next_descent:
            box, q = lowest[0], lowest[1].reshape(self.possible.shape)
            gap, t = box.gaps(precision.xp).sum(), box.duals[0, 0]
            if precision.xp is np:
                gap, q, t = float(gap), q.astype(float), float(t)
            if not self._is_known(q, gap):
                self.descend_from(q, t)
        if self.high == high:
            return boxes
        return boxes.take(~(boxes.bounds > rounded_up(self.cutoff, precision)))

    def start_from(self, feasible: Optimum) -> None:
        """Take up a feasible point that was found elsewhere."""
        self.descend_from(feasible.joint, min(feasible.multiplier, _LARGEST_START))
        if feasible.rate < self.high * (1 - _COMPETITIVE):
            self._add(feasible)

    def descend_from(self, q: Array, t: Scalar) -> None:
        """Record the local optimum, or else the tie, that a descent from ``q`` leads to."""
        if self.effort.outward:
            end = self.local.floats.descend(self.local.floats.ratio_of(q), min(t, 1), 1.0)
            self.high = min(self.high, end.point.divergence + max(end.point.lead, 0) + end.noise)
            return
        table, end = self.local.descent_from(q, t)
        found = table.optimum(end)
        filled = found.joint > 0
        if not filled.all() and always_tied(filled):
            self._try_ties(found.joint)
            return
        useful = end.optimal and found.rate <= self.high * (1 + _COMPETITIVE)
        useful = useful and not self._is_known(found.joint, _SAME_POINT * found.rate)
        if not useful:
            if table.xp is not np or not end.optimal:  # Such descents are slow.
                self._next_descent = self._reviews + 1 + self._reviews // 4
        elif not self._add_with_region(table, end) and end.multiplier <= 1:
            # Just below 1, some cells are so small that only the face without them has a region.
            face = self.local.on_face(table, end)
            if face is not None:
                self._add_with_region(*face)
        if not end.optimal or found.joint[filled].min() < _NEGLIGIBLE_CELL**4:
            self._try_ties(found.joint)

    def _add_with_region(self, table: CrossoverTable, end: DescentEnd) -> bool:
        """Record a local optimum in all its digits, and say whether it has an exclusion region."""
        table, end = self.local.in_all_digits(table, end, LARGEST_MULTIPLIER)
        if not end.optimal:
            self._next_descent = self._reviews + 1 + self._reviews // 4
            return False
        self._add(found := table.optimum(end))
        region = exclusion_region(self._table(table.xp), found, table.xp, self.effort.digits)
        self.regions += [] if region is None else [region]
        return region is not None

    def _try_ties(self, joint: Array) -> None:
        """Drop the least likely cells of ``joint`` until the informations cannot but tie."""
        masses = joint.astype(float)
        for least in np.unique(masses * (masses < _NEGLIGIBLE_CELL)).tolist():
            kept = masses > least
            if always_tied(kept):
                self._tie(kept)

    def _tie(self, kept: Array) -> None:
        """Record ``P`` given the cells ``kept``, on which the informations always tie."""
        kept = kept & self.possible
        if kept.tobytes() in self._ties_met:
            return
        self._ties_met.add(kept.tobytes())
        tie = conditioned(kept, self.local.floats.table, np)
        if tie.rate <= self.high * (1 + _COMPETITIVE):
            if self.effort.digits > FLOAT_DIGITS or tie.rate <= LEAST_CELL:
                tie = conditioned(kept, self.local.joint(self._exact), self._exact)
            self._add(tie)
            self._open_ties.append(kept)

    def _exclude_tie(self, kept: Array) -> None:
        """Floats were not enough, so a tie that zeros may force is worth a region."""
        p = self.local.joint(self._exact)
        tie = conditioned(kept, p, self._exact)
        if tie.rate <= self.high * (1 + _COMPETITIVE) and not self.possible.all():
            region = tie_region(p, tie, self._logarithms, self._exact)
            self.regions += [] if region is None else [region]

    def _add(self, optimum: Optimum) -> None:
        self.optima.append(optimum)
        self.high = min(self.high, optimum.rate)

    def _is_known(self, q: Array, squared_distance: Scalar) -> bool:
        """Whether a local optimum that was found lies that near to ``q``, in Hellinger's sense."""
        roots = q**0.5
        return any(
            ((roots - optimum.joint**0.5) ** 2).sum() <= squared_distance
            for optimum in self.optima
            if optimum.multiplier < math.inf
        )

    def _table(self, xp: Namespace) -> Array:
        """``P``, with no possible cell lost to underflow."""
        table = self.local.joint(xp)
        return np.where(self.possible & (table == 0), LEAST_CELL, table)

    def _logarithms(self, precision: Precision) -> Array:
        if precision.roundoff not in self._log_p:
            xp = precision.xp
            if xp is np and (precision.cost > 1 or self.local.floats.table.min() <= LEAST_CELL):
                xp = self._exact
            logs = xp.log(np.where(self.possible, self.local.joint(xp), 1))
            logs = precision.convert(np.where(self.possible, logs, LOG_OF_ZERO))
            self._log_p[precision.roundoff] = logs.reshape(*logs.shape[:2], -1, 1)
        return self._log_p[precision.roundoff]
