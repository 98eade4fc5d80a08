"""Local optima of a discrete crossover, each in the digits that it needs."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.precision import FIRST_DIGITS, precisions
from exponents.rates.discrete.descent import DescentEnd, lagrangian_gradient
from exponents.rates.discrete.digits import refined_start
from exponents.rates.discrete.stationary import newton_point
from exponents.rates.discrete.table import CrossoverTable
from exponents.rates.solutions import FLOAT_DIGITS, within_digits
from exponents.runtime.checks import MAX_DIGITS, SolverError

#: Zeros in P can make the multiplier infinite. Beyond this one, rounding would steer the descent.
LARGEST_MULTIPLIER = 1e6
#: A bracket needs no more digits than its ends can show.
BRACKET_DIGITS = 7
#: A float cell below this may have lost digits, or vanished, on its way from the parameters.
LEAST_CELL = 1e-280
_GUARD_DIGITS = 20
# A step of the descent gains about 13 digits. Past this many, doubling them is quicker.
_DESCENDED_DIGITS = 100
# Where floats stall short of the convex bound, a table up to this size gets more digits.
_RETRIED_CELLS = 100
# A cell whose gradient is still this steep when the descent ends is on its way to being empty.
_EMPTYING_GRADIENT = 1e-2
# Just below ``t = 1`` the gradient is too flat to tell, and a cell this far below ``P`` is tried.
_EMPTYING_RATIO = 1e-18

Descent = tuple[CrossoverTable, DescentEnd]


class LocalSolver:
    """Descents on one crossover; ``joint(xp)`` is ``P`` over its nodes."""

    def __init__(self, joint: Callable[[Namespace], Array], digits: int) -> None:
        self.joint, self.digits = joint, digits
        self.floats = CrossoverTable(joint(np))

    @cached_property
    def possible(self) -> Array:
        """The cells that ``P`` can fill, however small."""
        return self.joint(np if self.floats.table.min() > LEAST_CELL else precise(FIRST_DIGITS)) > 0

    def convex_descent(self, ceiling: float, bound_digits: int = BRACKET_DIGITS) -> Descent:
        """The best bound of the convex range, and the optimum if its multiplier lies there."""
        cap = self.floats.convex
        table, end = self._resolved(self.floats, None, 0.0, cap, ceiling, bound_digits)
        if end.optimal and end.low <= ceiling:
            table, end = self.in_all_digits(table, end, cap)
        return table, end

    def descent_from(self, start: Array, multiplier: Scalar) -> Descent:
        """A descent with no cap from a distribution, whose end has the digits of a float result."""
        table, end = self._resolved(self.floats, start, multiplier, LARGEST_MULTIPLIER)
        if not end.optimal and (near := newton_point(self.floats, start, multiplier)) is not None:
            table, end = self._resolved(self.floats, *near, LARGEST_MULTIPLIER)
        return (end.optimal and end.multiplier > 1 and self.on_face(table, end)) or (table, end)

    def on_face(self, table: CrossoverTable, end: DescentEnd) -> Descent | None:
        """The optimum without the cells that a descent was emptying, if there are any."""
        emptying = lagrangian_gradient(end.point, end.multiplier) > _EMPTYING_GRADIENT
        if end.multiplier <= 1:
            emptying |= end.point.ratio < _EMPTYING_RATIO
        if not emptying.any():
            return None
        face = CrossoverTable(table.table, table.xp, table.joint(~emptying) > 0)
        found = self._resolved(face, table.joint(end.point.q), end.multiplier, LARGEST_MULTIPLIER)
        return found if found[1].optimal else None

    def _resolved(
        self,
        table: CrossoverTable,
        start: Array | None,
        multiplier: Scalar,
        cap: float,
        ceiling: float = math.inf,
        bound_digits: int = BRACKET_DIGITS,
    ) -> Descent:
        """Descend, and again in more digits while rounding spoils the value."""
        digits, previous = max(FLOAT_DIGITS, bound_digits), None
        for table in self._finer_tables(table, digits):  # noqa: B020
            if previous is not None and len(previous.point.q) == len(table.p):
                end = table.descend(previous.point.ratio, previous.multiplier, cap, ceiling, digits)
            else:
                ratio = None if start is None else table.ratio_of(start)
                end = table.descend(ratio, multiplier, cap, ceiling, digits)
            stalled = not end.optimal and end.multiplier < cap <= table.convex
            retried = stalled and table.xp is np and len(table.p) <= _RETRIED_CELLS
            wanted = FLOAT_DIGITS if end.optimal else bound_digits
            resolved = within_digits(end.noise, abs(end.value + table.offset), wanted)
            # Outside the convex range a descent that fails is merely one start lost.
            failed = cap > table.convex and not end.optimal and end.noise < end.point.divergence
            if end.low > ceiling or (resolved and not retried) or failed:
                return table, end
            previous = end if end.optimal and end.noise < 1e-3 * end.value else None
        raise SolverError("the crossover rate is too small to resolve")

    def _finer_tables(self, table: CrossoverTable, digits: int) -> Iterator[CrossoverTable]:
        yield table
        first = digits + _GUARD_DIGITS if table.xp is np else 2 * table.xp.library.dps
        for xp in precisions(first, 4 * MAX_DIGITS, floats=False):
            yield CrossoverTable(self.joint(xp), xp, table.face)

    def in_all_digits(self, table: CrossoverTable, end: DescentEnd, cap: float) -> Descent:
        """Carry an optimum from the digits of a float result to those that were asked for."""
        if self.digits <= FLOAT_DIGITS:
            return table, end

        def table_in(xp: Namespace) -> CrossoverTable:
            return CrossoverTable(self.joint(xp), xp, table.face)

        # Rounding errors are not relative to a small rate, so it needs as many more digits.
        spare = _GUARD_DIGITS - min(int(precise(15).library.log10(abs(end.value) or 1)), 0)
        final = table_in(precise(self.digits + spare))
        ratio, t = end.point.ratio, end.multiplier
        if len(final.p) != len(table.p):  # Some cells are below the range of floats.
            ratio = final.ratio_of(table.joint(end.point.q))
            end = final.descend(ratio, t, cap)
            ratio, t = end.point.ratio, end.multiplier
        if end.optimal and self.digits > _DESCENDED_DIGITS:
            # The value is flat around the optimum, which therefore needs half its digits.
            ratio, t = refined_start(table_in, end, self.digits // 2 + 9, spare)
        return final, final.descend(ratio, min(t, cap), cap, digits=self.digits)
