"""An event rewritten, in exact arithmetic, as cases whose conditions are smooth.

``Abs``, ``Max`` and ``Min`` become further cases. A function of one quantity is inverted. The range
of each quantity then shows which conditions always hold, which never do, and which hold only at
an end of the range, where no finite Lagrange multiplier exists.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import sympy
from sympy import Interval, S

from exponents.models.empirical.event import (
    MOST_CASES,
    Condition,
    EmpiricalEvent,
    Relation,
    joined_cases,
)
from exponents.models.empirical.quantities import (
    Correlation,
    Entropy,
    Information,
    Mean,
    SampleQuantity,
)
from exponents.models.empirical.statistic import Statistic
from exponents.models.model import Model
from exponents.runtime.checks import within_limit

Case: TypeAlias = tuple[Condition, ...]
Quantities: TypeAlias = Mapping[sympy.Symbol, SampleQuantity]

_RELATIONS = {">=": sympy.Ge, ">": sympy.Gt, "==": sympy.Eq}
# Beyond this degree SymPy has no formula for the roots, and is slow to compare them.
_HIGHEST_DEGREE = 2


def smooth_cases(event: EmpiricalEvent) -> list[Case]:
    """The event's cases without ``Abs``, ``Max`` or ``Min``."""
    cases = [each for case in event.cases for each in joined_cases(list(map(_smooth, case)))]
    within_limit(len(cases), MOST_CASES, "cases in an event")
    return cases


def _with(condition: Condition, margin: sympy.Expr, relation: Relation | None = None) -> Condition:
    used = {k: v for k, v in condition.margin.quantities.items() if margin.has(k)}
    return Condition(Statistic(margin, used), relation or condition.relation)


def _smooth(condition: Condition) -> list[Case]:
    margin, kinks = condition.margin.expression, (sympy.Abs, sympy.Max, sympy.Min)
    parts = sympy.preorder_traversal(margin)
    kink = next(
        (x for x in parts if isinstance(x, kinks) and x.has(*condition.margin.quantities)), None
    )
    if kink is None:
        return [(condition,)]
    branches = (kink.args[0], -kink.args[0]) if isinstance(kink, sympy.Abs) else kink.args
    sign, mark = -1 if isinstance(kink, sympy.Min) else 1, sympy.Dummy(real=True)
    slope = sign * margin.xreplace({kink: mark}).diff(mark)
    each = [_smooth(_with(condition, margin.xreplace({kink: branch}))) for branch in branches]
    if condition.relation != "==" and slope.is_number:
        # A maximum is large if any branch is, and small if all are.
        return list(itertools.chain(*each)) if slope > 0 else joined_cases(each)
    cases = []
    for branch, own in zip(branches, each, strict=True):
        gaps = [sign * (branch - other) for other in branches if other is not branch]
        cases += joined_cases([own, *(_smooth(_with(condition, gap, ">=")) for gap in gaps)])
    return cases


class QuantityRanges:
    """The values that quantities can take on the samples that a model can give."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.of = functools.cache(self._range)

    def _range(self, quantity: SampleQuantity) -> Interval:
        if self.model.is_gaussian:
            return _gaussian_range(quantity)
        possible = self._possible(quantity)
        if isinstance(quantity, Mean):
            values = set(np.array(quantity.values, dtype=object)[possible.ravel()])
            return Interval(min(values), max(values))
        if isinstance(quantity, Entropy):
            most = possible.sum(tuple(range(quantity.size))).max()
            return Interval(0, sympy.log(int(most)))
        fewest = min(int(possible.any(other).sum(0).max()) for other in (0, 1))
        if isinstance(quantity, Information):
            return Interval(0, sympy.log(fewest))
        return Interval(-1, 1) if fewest > 1 else Interval(0, 0)

    def _possible(self, quantity: SampleQuantity) -> np.ndarray:
        return self.model.as_discrete().log_joint_at(quantity.positions) > -np.inf

    def reduced_cases(self, event: EmpiricalEvent) -> list[Case]:
        """The smooth cases of an event, `reduced`."""
        return [each for case in smooth_cases(event) for each in self.reduced(case)]

    def reduced(self, case: Case) -> list[Case]:
        """Cases with the same union, of which none is plainly empty or has an idle condition."""
        inverted = joined_cases(list(map(self._inverted, case)))
        return [kept for each in inverted if (kept := self._pruned(each)) is not None]

    def _inverted(self, condition: Condition) -> list[Case]:
        """A condition on a function of one quantity, as limits on the quantity itself."""
        margin = condition.margin
        if margin.is_affine or len(margin.quantities) != 1 or not _is_invertible(margin):
            return [(condition,)]
        ((symbol, quantity),) = margin.quantities.items()
        relation = _RELATIONS[condition.relation](margin.expression, 0)
        try:
            solved = sympy.solveset(relation, symbol, S.Reals) & self.of(quantity)
        except (NotImplementedError, TypeError, ValueError):
            return [(condition,)]
        pieces = solved.args if isinstance(solved, sympy.Union) else (solved,)
        if not all(x.is_Interval or x.is_FiniteSet or x is S.EmptySet for x in pieces):
            return [(condition,)]
        return [case for piece in pieces for case in _within(condition, symbol, piece)]

    def _pruned(self, case: Case) -> Case | None:
        """The case less its idle conditions; None if it is empty."""
        allowed: dict[sympy.Expr, sympy.Set] = {}
        kept: dict[sympy.Expr, list[tuple[Condition, sympy.Set]]] = {}
        for condition in case:
            constant, varying = condition.margin.expression.as_independent(
                *condition.margin.quantities, as_Add=True
            )
            if not condition.margin.quantities or varying == 0:
                if not _RELATIONS[condition.relation](constant, 0):
                    return None
                continue
            leading = varying.as_ordered_terms()[0].as_coeff_Mul()[0]
            key = sympy.Add(*(term / leading for term in sympy.Add.make_args(varying)))
            own = half_line(-constant / leading, leading > 0, condition.relation)
            whole = self._span(key, condition.margin.quantities)
            allowed[key] = allowed.get(key, whole) & own
            if allowed[key] is S.EmptySet:
                return None
            if not (condition.margin.is_affine and whole.is_subset(own)):
                kept.setdefault(key, []).append((condition, own))
        return tuple(each for key in kept for each in self._tightest(kept[key], allowed[key]))

    def _tightest(self, rivals: list[tuple[Condition, sympy.Set]], allowed: sympy.Set) -> Case:
        """Of conditions on one expression, those that set the ends of what is ``allowed``."""
        if allowed.is_FiniteSet:
            at_point = [c for c, own in rivals if allowed.inf in (own.inf, own.sup)]
            if at_point and (ends := self._at_range_ends(at_point[0])):
                return ends
            return tuple(Condition(c.margin, "==") for c in at_point[:1]) or (rivals[0][0],)
        rivals = sorted(rivals, key=lambda rival: rival[0].relation != ">")
        lower = [c for c, own in rivals if own.inf == allowed.inf and own.inf.is_finite]
        upper = [c for c, own in rivals if own.sup == allowed.sup and own.sup.is_finite]
        return (*lower[:1], *upper[:1]) or (rivals[0][0],)

    def _at_range_ends(self, condition: Condition) -> Case:
        """If it needs every quantity at an end of its range, conditions that say so one by one."""
        margin = condition.margin
        if not margin.is_affine:
            return ()
        for sign in (1, -1):
            ends = {}
            for symbol, slope in margin.affine_form[1].items():
                whole = self.of(margin.quantities[symbol])
                ends[symbol] = (whole.sup, 1) if sign * slope > 0 else (whole.inf, -1)
            if margin.expression.xreplace({k: v[0] for k, v in ends.items()}) == 0:
                return tuple(
                    _with(condition, up * (k - end), ">=") for k, (end, up) in ends.items()
                )
        return ()

    def _span(self, expression: sympy.Expr, quantities: Quantities) -> sympy.Set:
        """A set that holds all the values of an expression."""
        if expression in quantities:
            return self.of(quantities[expression])
        if expression.is_number:
            return sympy.FiniteSet(expression)
        is_power = expression.is_Pow and expression.exp.is_Integer and expression.exp > 0
        if not (expression.is_Add or expression.is_Mul or is_power):
            return S.Reals
        spans = [self._span(part, quantities) for part in expression.args]
        if expression.is_Add:
            low, high = sum(x.inf for x in spans), sum(x.sup for x in spans)
            return Interval(low, high, *(any(_is_open(x, end) for x in spans) for end in (0, 1)))
        if is_power:
            ends = [spans[0].inf ** expression.exp, spans[0].sup ** expression.exp]
            ends += [S.Zero] if spans[0].inf < 0 < spans[0].sup else []
            return Interval(min(ends), max(ends))
        corners = itertools.product(*((x.inf, x.sup) for x in spans))
        products = [S.Zero if 0 in corner else math.prod(corner) for corner in corners]
        is_open = all(x.is_FiniteSet or (_is_open(x, 0) and _is_open(x, 1)) for x in spans)
        if min(products) == max(products):
            return sympy.FiniteSet(products[0])
        return Interval(min(products), max(products), is_open, is_open)


def _is_open(span: sympy.Set, end: int) -> bool:
    return bool(span.is_Interval and (span.left_open, span.right_open)[end])


def _gaussian_range(quantity: SampleQuantity) -> Interval:
    if isinstance(quantity, Correlation):
        return Interval.open(-1, 1)
    if isinstance(quantity, Information):
        return Interval(0, S.Infinity)
    if not isinstance(quantity, Mean):
        return S.Reals
    size = len(quantity.positions) + 1
    form = sympy.Matrix(size, size, quantity.values)
    square, linear = form[1:, 1:], form[1:, 0]
    for sign in (1, -1):
        if (sign * square).is_positive_semidefinite and square.row_join(
            linear
        ).rank() == square.rank():
            if square.is_zero_matrix:
                return Interval(form[0, 0], form[0, 0])
            # The extreme of the quadratic is taken only on a set of probability 0.
            end = form[0, 0] - (linear.T * square.pinv() * linear)[0, 0]
            return Interval.open(*sorted([end, sign * S.Infinity]))
    return S.Reals


def _is_invertible(margin: Statistic) -> bool:
    """Whether SymPy solves it quickly: the quantity occurs once, or in a low-degree fraction."""
    (symbol,) = margin.quantities
    if margin.expression.is_rational_function(symbol):
        parts = margin.expression.as_numer_denom()
        return all(sympy.degree(part, symbol) <= _HIGHEST_DEGREE for part in parts)
    return margin.expression.count(symbol) == 1 and not margin.expression.has(sympy.tanh)


def half_line(end: sympy.Expr, upwards: bool, relation: str) -> sympy.Set:
    if relation == "==":
        return sympy.FiniteSet(end)
    if upwards:
        return Interval(end, S.Infinity, left_open=relation == ">")
    return Interval(S.NegativeInfinity, end, right_open=relation == ">")


def _within(condition: Condition, symbol: sympy.Symbol, piece: sympy.Set) -> list[Case]:
    if not piece.is_Interval:
        return [(_with(condition, symbol - point, "=="),) for point in piece.args]
    limits = (symbol - piece.inf, piece.left_open), (piece.sup - symbol, piece.right_open)
    finite = [(gap, is_open) for gap, is_open in limits if not gap.has(S.Infinity)]
    return [tuple(_with(condition, gap, ">" if is_open else ">=") for gap, is_open in finite)]
