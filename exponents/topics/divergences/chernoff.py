"""The Chernoff information ``max over t of -log Z(t)``, where ``Z(t) = sum of Q^t P^(1 - t)``.

This is eq. 2.70 of the thesis. For two trees ``Z`` is a product of conditionals, which variable
elimination sums over the union of the trees. ``-log Z`` is concave, so a line search finds ``t``.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from exponents.formulas import elimination
from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.elimination import Factor, Step
from exponents.runtime.checks import MAX_TABLE_CELLS
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.latent_trees import LOG_DIGITS, conditional_factor
from exponents.topics.divergences.log_tables import (
    LogTables,
    from_log,
    log_sum,
    shortfall_log_terms,
)
from exponents.topics.divergences.rounding import LOST, Rounded, as_number, is_symbolic, rounding

#: ``t`` is a fraction, so that ``1 - t`` keeps its digits too.
Curve: TypeAlias = Callable[[Fraction], Rounded]

#: About how many times `peak` evaluates its curve.
EVALUATIONS = 12
# A table this small is quicker to list than to sum node by node.
_LISTED_CELLS = 64
# The value is flat at its maximum, so this error in t leaves it about 16 digits.
_T_TOLERANCE = 1e-8
# Nearer an end than this, the search goes on in the logarithm of the distance.
_NEAR_END = 1e-3


def peak(curve: Curve) -> Rounded:
    """The maximum of a concave function that is not negative on [0, 1], and where it lies."""

    def at(t: Fraction) -> Rounded:
        return curve(t)._replace(argument=float(t))

    middle = at(Fraction(1, 2))
    # The maximum is at most twice the middle, so it is infinite, or lost in rounding, with it.
    if not middle.error < middle.value < math.inf:
        return middle
    t = Fraction(_line_search(lambda t: curve(Fraction(t)).value / middle.value, 0, 1))
    if min(t, 1 - t) > _NEAR_END:
        return at(t)
    return max(at(t), _peak_near_end(at, round(t), middle.value), key=lambda each: each.value)


def _peak_near_end(at: Curve, end: int, scale: Scalar) -> Rounded:
    """Where the supports differ the maximum can lie at an end, and where they nearly do, by it."""

    def at_distance(log: float) -> Rounded:
        return at(abs(end - Fraction(math.exp(log))))

    stride, log = -math.log(_NEAR_END), math.log(_NEAR_END)
    best = at_distance(log)
    while (nearer := at_distance(log - stride)).value > best.value + best.error:
        best, log = nearer, log - stride
    log = _line_search(lambda x: at_distance(x).value / scale, log - stride, log + stride / 2)
    found, at_end = at_distance(log), at(Fraction(end))
    return at_end if at_end.value >= found.value - found.error else found


def _line_search(function: Callable[[float], Scalar], low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    found = minimize_scalar(
        lambda x: -float(function(float(x))),
        bounds=(low, high),
        method="bounded",
        options={"xatol": _T_TOLERANCE},
    )
    return float(found.x)


def small_peak(tables: LogTables) -> Rounded:
    """The Chernoff information from ``1 - Z``, which keeps its digits where ``Z`` is near 1."""

    def curve(t: Fraction) -> Rounded:
        shortfall = tables.total(shortfall_log_terms(t))
        if not shortfall.value < 0.5:
            return LOST
        return shortfall._replace(value=-precise(LOG_DIGITS).log1p(-shortfall.value))

    # Z is convex, so the shortfall at any t is at most twice that at the middle.
    return peak(curve) if curve(Fraction(1, 2)).value < 0.25 else LOST


class PowerSum:
    """A plan for ``Z(t)``. It is ``feasible`` if its tables are small enough to hold."""

    def __init__(self, q: AlignedModel, p: AlignedModel) -> None:
        self._models = q, p
        #: The order of elimination; None where the sum is over the full tables.
        self.steps: list[Step] | None = None
        #: The number of table cells that one sum visits.
        self.work = q.cells
        if q.markov and p.markov and q.cells > _LISTED_CELLS:
            links = np.concatenate([q.forest.links, p.forest.links]).tolist()
            graph, most = elimination.neighbour_sets(range(len(q)), links), MAX_TABLE_CELLS // 4
            steps, left = elimination.plan(graph, (), math.log2(most), q.sizes)
            cells = [step.cells(q.sizes) for step in steps]
            if not left and max(cells) <= most:
                self.steps, self.work = steps, sum(cells)
        self.feasible = self.steps is not None or q.cells <= MAX_TABLE_CELLS

    def _function(self, xp: Namespace) -> Callable[[Fraction], Scalar]:
        """``t -> Z(t)``, or in floats its logarithm. A state that either model forbids counts 0."""
        if (steps := self.steps) is None:
            first, second = (_full_factor(model, xp) for model in self._models)
            if xp is np:
                return lambda t: log_sum(_power(first, t, xp) + _power(second, 1 - t, xp))
            return lambda t: _power(first, t, xp) @ _power(second, 1 - t, xp)
        ours, theirs = (_tree_factors(model, xp) for model in self._models)

        def total(t: Fraction) -> Scalar:
            factors = _powers(ours, t, xp) + _powers(theirs, 1 - t, xp)
            return elimination.total(factors, steps, xp)

        return total

    def chernoff_curve(self, xp: Namespace) -> Curve:
        """The function ``t -> -log Z(t)``."""
        function, nodes = self._function(xp), len(self._models[0])

        def curve(t: Fraction) -> Rounded:
            value = -function(t) if xp is np else -xp.log(function(t))
            return Rounded(value, rounding(xp) * (nodes + abs(value)) if value < math.inf else 0)

        return curve

    def euclidean(self, xp: Namespace) -> Rounded:
        """``sum (Q - P)^2 / (2 P) = (Z(2) - 1) / 2``, where Q is impossible wherever P is."""
        total, size = self._function(xp)(Fraction(2)), float(len(self._models[0]))
        if is_symbolic(xp):
            return Rounded((total - 1) / 2)
        if xp is np:
            total, size = from_log(total), size + abs(total)
        return Rounded((total - 1) / 2, rounding(xp) * size * total)


def _full_factor(model: AlignedModel, xp: Namespace) -> Array:
    nodes = range(len(model))
    return (model.log_table(nodes) if xp is np else model.table(nodes, xp)).ravel()


def _tree_factors(model: AlignedModel, xp: Namespace) -> list[Factor]:
    families = enumerate(zip(model.forest.parents.tolist(), model.conditionals(xp), strict=True))
    return [conditional_factor(parent, node, table) for node, (parent, table) in families]


def _powers(factors: list[Factor], power: Fraction, xp: Namespace) -> list[Factor]:
    """Each factor to a power, all in one array, since most tables are tiny."""
    cells = _power(np.concatenate([table for _, table in factors], axis=None), power, xp)
    ends = np.cumsum([table.size for _, table in factors]).tolist()
    return [
        (scope, cells[end - table.size : end].reshape(table.shape))
        for (scope, table), end in zip(factors, ends, strict=True)
    ]


def _power(table: Array, power: Fraction, xp: Namespace) -> Array:
    """A factor's table to a power; a weight of 0 stays 0."""
    if xp is np:
        return np.where(table > -np.inf, table * float(power), table)
    allowed = np.asarray(table != 0)
    return np.where(allowed, np.where(allowed, table, 1) ** as_number(power, xp), 0)
