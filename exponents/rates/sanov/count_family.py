"""The tilts of a discrete model, on the classes of cells that an event can tell apart."""

import functools
import math

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.models.empirical.cell_classes import CellClasses, summed_by
from exponents.models.empirical.quantities import (
    Correlation,
    Entropy,
    Information,
    Mean,
    SampleQuantity,
)
from exponents.models.empirical.statistic import Statistic
from exponents.rates.sanov.affine_forms import XLogX
from exponents.rates.sanov.family import Minimiser, Nodes, Tilted, TiltFamily
from exponents.runtime.checks import within_limit

# A Newton step on this many takes about half a second.
MOST_FEATURES = 1300
_TINY = 1e-300
# In one step a cell's logarithm moves this far at most, unless the cell is rare before and after.
_LONGEST_LOG_STEP, _RARE_CELL, _NEGLIGIBLE_CELL, _LONGEST_FALL = 2.0, 1e-3, 1e-9, 20.0
# A cell that has shrunk by this factor may be on its way to 0.
_EMPTIED = 1e-6


class CountFamily(TiltFamily):
    """Tilts of the classes in ``support``, by default all."""

    def __init__(self, classes: CellClasses, support: Array | None = None) -> None:
        super().__init__()
        self.classes = classes
        self.support = np.arange(len(classes)) if support is None else support
        self._logs = classes.log_probabilities[self.support]
        self._log_mass = 0.0 if support is None else np.logaddexp.reduce(self._logs)
        self.largest_divergence = -self._logs.min()
        # Each feature as the classes in which it is not 0, and its exact values there.
        self._columns: dict[tuple[tuple[int, ...], tuple[sympy.Expr, ...]], int] = {}
        self._margins: dict[Nodes, Array] = {}
        self._exact: dict[Namespace, tuple[Array, Array]] = {}

    def _feature(self, values: Array) -> sympy.Expr:
        """The mean of a function with these values on the support."""
        if len(set(values)) == 1:
            return values[0]
        rows = np.flatnonzero(values != 0)
        return self.features[self._column(rows, tuple(values[rows]))]

    def _column(self, rows: Array, values: tuple[sympy.Expr, ...]) -> int:
        if (key := (tuple(rows.tolist()), values)) not in self._columns:
            within_limit(len(self) + 1, MOST_FEATURES, "cells in the margins of an event")
            self._columns[key] = len(self)
            self._new_feature()
        return self._columns[key]

    def _index(self, positions: tuple[int, ...]) -> Array:
        return self.classes.margin_index(positions)[self.support]

    def _share(self, index: Array, cell: int) -> sympy.Expr:
        return self._feature(np.where(index == cell, sympy.S.One, sympy.S.Zero))

    def _mean(self, mean: Mean) -> sympy.Expr:
        return self._feature(self.classes.mean_values(mean)[self.support])

    def _linear(self, margin: Statistic) -> sympy.Expr:
        return self._feature(self.classes.linear_values(margin)[self.support])

    def _add_margin(self, nodes: Nodes) -> bool:
        index = self._index(tuple(sorted(nodes)))
        if len(cells := np.unique(index)) > 1 and nodes not in self._margins:
            within_limit(len(cells), MOST_FEATURES, "cells in the margins of an event")
            rows = [np.flatnonzero(index == cell) for cell in cells]
            self._margins[nodes] = np.array(
                [self._column(x, (sympy.S.One,) * len(x)) for x in rows]
            )
        return len(cells) > 1

    def _is_nonnegative(self, quantity: SampleQuantity) -> bool:
        is_share = isinstance(quantity, Mean) and quantity.is_nonnegative
        return is_share or isinstance(quantity, Information | Entropy)

    def _scores(self, pair: Correlation) -> list[Array]:
        """The number that each node counts as, in each class."""
        indices = (self._index((node,)) for node in pair.positions)
        return [np.array(x, dtype=object)[i] for x, i in zip(pair.scores, indices, strict=True)]

    def second_moments(self, pair: Correlation) -> tuple[sympy.Expr, sympy.Expr, sympy.Expr]:
        u, v = self._scores(pair)
        mean = self._feature
        return (
            mean(u * v) - mean(u) * mean(v),
            mean(u * u) - mean(u) ** 2,
            mean(v * v) - mean(v) ** 2,
        )

    def correlation_cuts(self, pair: Correlation, limit: sympy.Expr) -> list[sympy.Expr]:
        """They shut out constant nodes, which meet the condition without its denominator."""
        if all(len(scores) == 2 for scores in pair.scores):
            # Frechet's bound: the squared correlation is at most the ratio of the margins' odds.
            u, v = ((1 + self._feature(scores)) / 2 for scores in self._scores(pair))
            v = v if limit > 0 else 1 - v
            odds = u * (1 - v), v * (1 - u)
            return [sympy.expand(a - limit**2 * b) for a, b in (odds, odds[::-1])]
        # A covariance is at most one variance times the other's range over its own least gap.
        variances, cuts = self.second_moments(pair)[1:], []
        for own, other in (0, 1), (1, 0):
            gap, span = np.diff(sorted(pair.scores[own])).min(), np.ptp(pair.scores[other])
            cuts.append((span / gap) ** 2 * variances[own] - limit**2 * variances[other])
        return cuts

    def at_range_end(
        self, quantity: SampleQuantity, value: sympy.Expr
    ) -> list[tuple[sympy.Expr, bool]]:
        positions = quantity.positions
        if isinstance(quantity, Information) and value == 0:
            return [(minor, True) for minor in self._minors(positions)]
        if isinstance(quantity, Entropy) and quantity.size == len(positions):
            return self._uniform(positions, value)
        if isinstance(quantity, Information) and len(positions) == 2:
            for own, other in (positions, positions[::-1]):
                if uniform := self._uniform((own,), value):
                    return [*uniform, (-self._term(Entropy((own, other), 1)), False)]
        return []

    def _uniform(
        self, positions: tuple[int, ...], entropy: sympy.Expr
    ) -> list[tuple[sympy.Expr, bool]]:
        """The conditions for a uniform margin, if that has this entropy."""
        cells = np.unique(self.classes.margin_index(positions))
        if entropy != sympy.log(len(cells)):
            return []
        index = self._index(positions)
        return [(self._share(index, x) - sympy.Rational(1, len(cells)), True) for x in cells[1:]]

    def _minors(self, positions: tuple[int, ...]) -> list[sympy.Expr]:
        """``Q(u, v, s) Q(s) - Q(u, s) Q(v, s)`` for enough cells to give independence."""
        u, v, *given = positions
        margins = [positions, tuple(given), (u, *given), (v, *given)]
        index = [self._index(x) if x else np.zeros(len(self.support), dtype=int) for x in margins]
        rows, columns, *rest = self.classes.margin_shape(positions)
        slices, minors = math.prod(rest), []
        for a, b, s in np.ndindex(rows, columns, slices):
            cells = (a * columns + b) * slices + s, s, a * slices + s, b * slices + s
            # The first row and column that can occur follow from the others.
            firsts = [x[index[1] == s].min(initial=np.iinfo(int).max) for x in index[2:]]
            if cells[2] > firsts[0] and cells[3] > firsts[1]:
                both, neither, row, column = map(self._share, index, cells)
                minors.append(both * neither - row * column)
        return [minor for minor in minors if minor != 0] or [sympy.S.Zero]

    @functools.cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        """The class, the feature and the exact value of each entry that is not 0."""
        rows = np.array([row for key in self._columns for row in key[0]], dtype=int)
        columns = np.repeat(np.arange(len(self)), [len(key[0]) for key in self._columns])
        return rows, columns, np.array([x for key in self._columns for x in key[1]], dtype=object)

    @functools.cached_property
    def _matrix(self) -> Array:
        rows, columns, values = self._entries
        matrix = np.zeros((len(self.support), len(self)))
        matrix[rows, columns] = [1.0 if x is sympy.S.One else float(x) for x in values]
        return matrix

    def at(self, theta: Array, xp: Namespace = np) -> Tilted:
        if xp is not np:
            return self._in_many_digits(theta, xp)
        scores = theta @ self._matrix.T
        logs = scores + self._logs
        peak = logs.max(1, keepdims=True)
        weights = np.exp(logs - peak)
        total = weights.sum(1, keepdims=True)
        law, log_partition = weights / total, (peak + np.log(total))[:, 0]
        # A small tilt keeps its digits in this form.
        small = np.abs(scores).max(1) < 1
        excess = np.expm1(scores[small]) @ np.exp(self._logs - self._log_mass)
        log_partition[small] = self._log_mass + np.log1p(excess)
        return Tilted(law @ self._matrix, log_partition, law)

    def _in_many_digits(self, theta: Array, xp: Namespace) -> Tilted:
        rows, columns, exact = self._entries
        if xp not in self._exact:
            self._exact[xp] = self.classes.probabilities(xp)[self.support], xp.number(exact)
        model, values = self._exact[xp]
        weights = model[None]
        if len(self):
            weights = model * xp.exp(summed_by(theta[:, columns] * values, rows, len(model)))
        law = weights / weights.sum(1, keepdims=True)
        means = summed_by(law[:, rows] * values, columns, len(self)) if len(self) else theta
        return Tilted(means, xp.log(weights.sum(1)), law)

    def covariance(self, tilted: Tilted) -> Array:
        centred = (self._matrix - tilted.means[:, None]) * np.sqrt(tilted.law)[:, :, None]
        return centred.transpose(0, 2, 1) @ centred

    def entropy(self, nodes: Nodes, means: Array, xp: Namespace = np) -> tuple[Array, Array]:
        shares, gradient = means[:, self._margins[nodes]], 0 * means
        logs = xp.log(np.maximum(shares, _TINY) if xp is np else shares)
        gradient[:, self._margins[nodes]] = -logs
        return -(shares * logs).sum(1), gradient

    def add_entropy_hessian(self, total: Array, nodes: Nodes, means: Array, weights: Array) -> None:
        own = self._margins[nodes]
        total[:, own, own] -= weights[:, None] / np.maximum(means[:, own], _TINY)

    def entropy_formula(self, nodes: Nodes) -> sympy.Expr:
        return -sympy.Add(*(XLogX(self.features[column]) for column in self._margins[nodes]))

    def longest_step(self, tilted: Tilted, step: Array) -> Array:
        changes = step @ self._matrix.T - (step * tilted.means).sum(1, keepdims=True)
        rise = np.maximum(_LONGEST_LOG_STEP, np.log(_RARE_CELL / np.maximum(tilted.law, _TINY)))
        fall = np.where(tilted.law < _NEGLIGIBLE_CELL, _LONGEST_FALL, _LONGEST_LOG_STEP)
        # A small cell may always return to its value under the model.
        excess = np.log(np.maximum(tilted.law, _TINY)) - self._logs
        fall = fall + np.maximum(excess, 0) * (tilted.law < 10 * _RARE_CELL)
        return 1 / np.maximum(np.maximum(changes / rise, -changes / fall).max(1), 1)

    def reach(self, tilted: Tilted, divergence: Array) -> tuple[Array, Array]:
        """Bernstein's inequality, within the features' own ranges."""
        least, most, radius = self._matrix.min(0), self._matrix.max(0), divergence[:, None]
        variances = np.einsum("bn,bnm->bm", tilted.law, (self._matrix - tilted.means[:, None]) ** 2)
        spread = np.sqrt(2 * variances * radius)
        low = tilted.means - spread - (tilted.means - least) * radius / 3
        high = tilted.means + spread + (most - tilted.means) * radius / 3
        return np.maximum(low, least), np.minimum(high, most)

    def minimiser(self, rate: Scalar, law: Array, xp: Namespace) -> Minimiser:
        shares = np.full(len(self.classes), 0 * law[0])
        shares[self.support] = law
        return Minimiser(rate, self.classes.table(shares, xp))

    def least_mean(self, weights: Array) -> float:
        return float((self._matrix @ weights).min())

    def face(self, theta: Array) -> tuple[TiltFamily, Array] | None:
        law = self.at(theta[None]).law[0]
        kept = law > _EMPTIED * np.exp(self._logs)
        return None if kept.all() else (CountFamily(self.classes, self.support[kept]), law[kept])

    def parameters_of(self, law: Array) -> Array:
        design = np.column_stack([self._matrix, np.ones(len(law))])
        return np.linalg.lstsq(design, np.log(law) - self._logs)[0][:-1]
