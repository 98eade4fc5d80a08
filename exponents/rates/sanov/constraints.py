"""The conditions of one case as functions of a family's means, with their derivatives."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.expressions import evaluate_all
from exponents.models.empirical.event import Condition
from exponents.models.empirical.quantities import Correlation
from exponents.rates.sanov.cases import Case
from exponents.rates.sanov.family import Nodes, TiltFamily


class Linearisation(NamedTuple):
    """Margins at many points, with the axes point, margin and feature."""

    values: Array
    gradients: Array
    #: From multipliers, the Hessian of the sum of the margins with those weights.
    hessian: Callable[[Array], Array]


class Constraints:
    """Margins that must be at least 0, or 0 where ``equal``, in the symbols of ``family``."""

    def __init__(self, family: TiltFamily, case: Case) -> None:
        self.family, self.case = family, case
        self.margins: list[sympy.Expr] = []
        self._sources: list[Condition | None] = []
        equal, strict = [], []
        for condition in case:
            regular = _regular_form(family, condition)
            plain = (
                []
                if regular
                else [(family.in_features(condition.margin), condition.relation == "==")]
            )
            for margin, is_equality in regular or plain:
                self.margins.append(margin)
                self._sources.append(None if regular else condition)
                equal.append(is_equality)
                strict.append(condition.relation == ">")
        self.equal, self.strict = np.array(equal, dtype=bool), np.array(strict, dtype=bool)
        self.cuts = self._cuts()
        self._atoms = [*family.features, *family.entropies.values()]
        self._slopes = [self._derivatives(margin) for margin in self.margins]

    @property
    def is_as_written(self) -> bool:
        """Whether there is one margin for each condition."""
        return all(self._sources)

    def cleared(self) -> list[sympy.Expr]:
        """The margins without denominators: the same sign wherever they were defined."""
        pairs = zip(self.margins, self._sources, strict=True)
        return [x if c is None else self.family.without_denominator(c.margin) for x, c in pairs]

    def _cuts(self) -> list[sympy.Expr]:
        """Further margins that are at least 0 throughout the case."""
        found = []
        for condition in self.case:
            if (limit := condition.limit) is None or not isinstance(limit.quantity, Correlation):
                continue
            if limit.value != 0 and (
                limit.is_lower == (limit.value > 0) or condition.relation == "=="
            ):
                found += self.family.correlation_cuts(limit.quantity, limit.value)
        return found

    def _derivatives(self, expression: sympy.Expr) -> dict[int, sympy.Expr]:
        used = expression.free_symbols
        return {i: expression.diff(atom) for i, atom in enumerate(self._atoms) if atom in used}

    @functools.cached_property
    def _second_derivatives(self) -> dict[tuple[int, int, int], sympy.Expr]:
        return {
            (row, i, j): second
            for row, slopes in enumerate(self._slopes)
            for i, slope in slopes.items()
            for j in slopes
            if j <= i and slope.has(self._atoms[j]) and (second := slope.diff(self._atoms[j])) != 0
        }

    def entropy_weights(self) -> list[dict[Nodes, float]] | None:
        """The weight of each entropy in each margin; None unless the rest of each is linear."""
        if any(slope.free_symbols for slopes in self._slopes for slope in slopes.values()):
            return None
        entropies = list(enumerate(self.family.entropies, len(self.family)))
        return [{x: float(each[i]) for i, x in entropies if i in each} for each in self._slopes]

    def at(self, means: Array, xp: Namespace = np) -> Linearisation:
        family, size = self.family, len(self.family)
        entropies = [family.entropy(nodes, means, xp) for nodes in family.entropies]
        known = dict(zip(self._atoms, [*means.T, *(value for value, _ in entropies)], strict=True))
        places = [(row, i) for row, slopes in enumerate(self._slopes) for i in slopes]
        found = evaluate_all([*self.margins, *(self._slopes[r][i] for r, i in places)], known, xp)
        values = np.zeros((len(means), len(self.margins)), dtype=means.dtype)
        slopes = np.zeros((*values.shape, len(self._atoms)), dtype=means.dtype)
        for row in range(len(self.margins)):
            values[:, row] = found[row]
        for (row, atom), slope in zip(places, found[len(self.margins) :], strict=True):
            slopes[:, row, atom] = slope
        gradients = slopes[:, :, :size].copy()
        for atom, (_, gradient) in enumerate(entropies, size):
            gradients += slopes[:, :, atom, None] * gradient[:, None]

        def hessian(multipliers: Array) -> Array:
            total = self._outer_hessian(multipliers, known, [gradient for _, gradient in entropies])
            for atom, nodes in enumerate(family.entropies, size):
                weights = (multipliers * slopes[:, :, atom]).sum(1)
                family.add_entropy_hessian(total, nodes, means, weights)
            return total

        return Linearisation(values, gradients, hessian)

    def _outer_hessian(
        self, multipliers: Array, known: dict[sympy.Symbol, Array], gradients: list[Array]
    ) -> Array:
        """The part of the Hessian that comes from the expressions, by the chain rule."""
        points, size, second = len(multipliers), len(self.family), self._second_derivatives
        if not second:
            return np.zeros((points, size, size))
        outer = np.zeros((points, len(self._atoms), len(self._atoms)))
        for (row, i, j), value in zip(
            second, evaluate_all(list(second.values()), known), strict=True
        ):
            outer[:, i, j] += multipliers[:, row] * value
            outer[:, j, i] = outer[:, i, j]
        if not gradients:
            return outer
        identity = np.broadcast_to(np.eye(size), (points, size, size))
        inner = np.concatenate([identity, np.stack(gradients, axis=1)], axis=1)
        return inner.transpose(0, 2, 1) @ outer @ inner


def _regular_form(family: TiltFamily, condition: Condition) -> list[tuple[sympy.Expr, bool]]:
    """Other margins for a condition that pins one quantity at an end of its range."""
    if condition.relation == ">" or (limit := condition.limit) is None:
        return []
    pins = condition.relation == "==" or limit.is_lower == (limit.value != 0)
    return family.at_range_end(limit.quantity, limit.value) if pins else []
