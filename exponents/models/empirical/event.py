"""An event of the empirical distribution, parsed into inequalities joined by "and" and "or"."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean, BooleanAtom

from exponents.formulas.arithmetic import Array, Namespace, precise
from exponents.formulas.expressions import evaluate
from exponents.models.empirical.distribution import EmpiricalDistribution
from exponents.models.empirical.quantities import Mean, SampleQuantity
from exponents.models.empirical.statistic import (
    ROUNDING,
    Statistic,
    moment_quantities,
    table_quantities,
)
from exponents.models.model import Model
from exponents.runtime.checks import within_limit

#: An event as users write it.
EventFunction: TypeAlias = Callable[[EmpiricalDistribution], Boolean]
Relation: TypeAlias = Literal[">=", ">", "=="]

MOST_CASES = 256
_EXAMPLE = "lambda Q: Q.mutual_information(0, 1) <= 0.05"
# A near tie is settled in this many digits or more, of which rounding may spoil so many.
_TIE_DIGITS, _LOST_DIGITS = 80, 25


class QuantityLimit(NamedTuple):
    """The value with which a condition compares a single quantity."""

    quantity: SampleQuantity
    value: sympy.Expr
    is_lower: bool


@dataclass(frozen=True, eq=False)
class Condition:
    """``margin >= 0``, ``margin > 0`` or ``margin == 0``. An undefined margin fails."""

    margin: Statistic
    relation: Relation = ">="

    @functools.cached_property
    def limit(self) -> QuantityLimit | None:
        """The condition as a limit on one quantity, if it is one. It must hold no other symbol."""
        if len(self.margin.quantities) != 1 or not self.margin.is_affine:
            return None
        constant, slopes = self.margin.affine_form
        ((symbol, quantity),) = self.margin.quantities.items()
        if slopes[symbol] == 0:
            return None
        return QuantityLimit(quantity, -constant / slopes[symbol], bool(slopes[symbol] > 0))

    def holds(self, margins: Array | float) -> Array:
        """Whether it holds at each of these values of the margin."""
        if self.relation == "==":
            return np.asarray(margins == 0)
        return np.asarray(margins > 0 if self.relation == ">" else margins >= 0)


@dataclass(frozen=True, eq=False)
class EmpiricalEvent:
    """The samples that meet all the conditions of at least one case."""

    cases: tuple[tuple[Condition, ...], ...]

    @classmethod
    def of(cls, model: Model, event: object) -> Self:
        """Call a user's function of ``Q``, and parse what it returns."""
        if not callable(event):
            raise TypeError(f"event must be a function of Q, such as {_EXAMPLE}, not {event!r}")
        empirical = EmpiricalDistribution.of(model)
        try:
            relation = event(empirical)
        except TypeError as error:
            if "truth value of Relational" not in str(error):
                raise
            raise TypeError(
                "an event joins its relations by & and |, each in brackets, and uses SymPy's Min "
                "and Max; 'and', 'or', 'if', min, max and chains such as a < x < b cannot work"
            ) from error
        return cls.from_relation(empirical, relation)

    @classmethod
    def from_relation(cls, empirical: EmpiricalDistribution, relation: object) -> Self:
        """Parse a SymPy relation between the quantities of ``empirical``."""
        if isinstance(relation, bool | np.bool_):
            raise ValueError(
                f"the event gave {relation}, which is not a relation about Q such as {_EXAMPLE}; "
                "write an equality as sympy.Eq(a, b)"
            )
        if isinstance(relation, sympy.Expr) or not isinstance(relation, Boolean):
            raise TypeError(
                f"an event must return a relation about Q, such as {_EXAMPLE}, not {relation!r}"
            )
        conditions = functools.cache(functools.partial(_conditions, empirical))

        def cases(part: Boolean) -> list[tuple[Condition, ...]]:
            if isinstance(part, sympy.Or):
                return [case for each in part.args for case in cases(each)]
            if isinstance(part, sympy.And):
                return joined_cases(list(map(cases, part.args)))
            return conditions(part)

        found = cases(sympy.to_nnf(relation, simplify=False))
        within_limit(len(found), MOST_CASES, "cases in an event")
        return cls(tuple(found))

    @functools.cached_property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(dict.fromkeys(itertools.chain(*self.cases)))

    @functools.cached_property
    def quantities(self) -> dict[sympy.Symbol, SampleQuantity]:
        return {k: v for each in self.conditions for k, v in each.margin.quantities.items()}

    @functools.cached_property
    def positions(self) -> tuple[int, ...]:
        """The nodes that it names, in increasing order; the first node if it names none."""
        named = {node for each in self.conditions for node in each.margin.positions}
        return tuple(sorted(named or {0}))

    @property
    def parameters(self) -> set[sympy.Symbol]:
        """The user's own symbols in it."""
        return {symbol for each in self.conditions for symbol in each.margin.parameters}

    @property
    def needs_sample_means(self) -> bool:
        """For Gaussians, whether one scatter matrix, centred or not, is too little to decide it."""
        means = [each for each in self.quantities.values() if isinstance(each, Mean)]
        is_odd = any(any(each.values[1 : len(each.positions) + 1]) for each in means)
        return is_odd or 0 < len(means) < len(self.quantities)

    def holds_for_counts(self, counts: Array) -> Array:
        """Whether it holds for each table of counts over `positions`. Rounding decides nothing."""
        return self.decided(
            counts, lambda some, xp: table_quantities(self.quantities, some, self.positions, xp)
        )

    def holds_for_moments(self, covariances: Array, means: Array | None) -> Array:
        """Whether it holds for each Gaussian sample of `positions`, in standard units."""
        values = moment_quantities(self.quantities, covariances, means, self.positions)
        margins = [evaluate(each.margin.expression, values) for each in self.conditions]
        return self._joined(margins, len(covariances))

    def decided(
        self, counts: Array, measure: Callable[[Array, Namespace], Mapping[sympy.Symbol, Array]]
    ) -> Array:
        """`holds_for_counts`, where ``measure`` gives the quantities of counts in an arithmetic.

        A margin that floats cannot tell from 0 is worked out again in many digits.
        """
        values, margins = measure(counts, np), []
        for condition in self.conditions:
            margin, rounding = condition.margin.with_rounding(values)
            if (close := np.flatnonzero(~(np.abs(margin) > rounding))).size:
                distinct, where = np.unique(counts[close], axis=0, return_inverse=True)
                xp = precise(self._tie_digits)
                exact = condition.margin.precisely(measure(distinct, xp), xp)
                scale = np.where(np.isfinite(rounding[close]), rounding[close] / ROUNDING, 1)
                exact = np.broadcast_to(exact, len(distinct))[where.ravel()]
                ties = abs(exact) <= scale * xp.library.mpf(10) ** (_LOST_DIGITS - self._tie_digits)
                margin = margin.copy()
                margin[close] = np.where(ties, 0, [float(xp.library.sign(x)) for x in exact])
            margins.append(margin)
        return self._joined(margins, len(counts))

    @functools.cached_property
    def _tie_digits(self) -> int:
        """Enough to resolve the product of any two of the event's constants."""
        constants = [x for c in self.conditions for x in c.margin.expression.atoms(sympy.Rational)]
        return _TIE_DIGITS + 2 * max((math.ceil(math.log10(x.q)) for x in constants), default=0)

    def _joined(self, margins: Sequence[Array], samples: int) -> Array:
        held = {c: c.holds(margin) for c, margin in zip(self.conditions, margins, strict=True)}
        found = np.zeros(samples, dtype=bool)
        for case in self.cases:
            found |= np.all([np.broadcast_to(held[each], samples) for each in case], axis=0)
        return found


def joined_cases(parts: list[list[tuple[Condition, ...]]]) -> list[tuple[Condition, ...]]:
    """The cases of "all of these", where each part is a list of cases."""
    within_limit(math.prod(map(len, parts)), MOST_CASES, "cases in an event")
    return [tuple(dict.fromkeys(itertools.chain(*each))) for each in itertools.product(*parts)]


def _conditions(empirical: EmpiricalDistribution, part: Boolean) -> list[tuple[Condition, ...]]:
    # SymPy settles a relation such as x >= x by itself.
    if isinstance(part, BooleanAtom) and empirical.was_asked:
        return [()] if part else []
    if isinstance(part, sympy.Rel):
        left, right = (empirical.statistic(side, "each side of a relation") for side in part.args)
        if quantities := {**left.quantities, **right.quantities}:
            ahead = Statistic(left.expression - right.expression, quantities)
            behind = Statistic(-ahead.expression, quantities)
            alternatives: dict[str, list[Condition]] = {
                ">=": [Condition(ahead, ">=")],
                ">": [Condition(ahead, ">")],
                "<=": [Condition(behind, ">=")],
                "<": [Condition(behind, ">")],
                "==": [Condition(ahead, "==")],
                "!=": [Condition(ahead, ">"), Condition(behind, ">")],
            }
            return [(condition,) for condition in alternatives[part.rel_op]]
    raise ValueError(f"the relation {part} is not about Q; an event looks like {_EXAMPLE}")
