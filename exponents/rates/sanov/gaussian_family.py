"""The tilts of a Gaussian model by quadratic forms, which are Gaussian again.

With ``z`` in standard units, a feature is an entry of ``M``, the mean of ``(1, z) (1, z)'``. The
entropy of some nodes is half the log-determinant of their block of ``M`` with its first row and
column. Where no shift of the means can help, those entries stay 0 and are no features.
"""

import functools

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.linear_algebra import cholesky, invert
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.empirical.quantities import Correlation, Information, Mean, SampleQuantity
from exponents.models.empirical.statistic import Statistic
from exponents.models.model import GaussianModel
from exponents.rates.sanov.family import Minimiser, Nodes, Tilted, TiltFamily
from exponents.runtime.checks import within_limit

MOST_NODES = 40
_LARGEST_DETERMINANT = 4
# In one step the precision along any direction changes by at most these shares.
_MOST_GAIN, _MOST_LOSS = 2.0, 0.6


class GaussianFamily(TiltFamily):
    """Tilts of the nodes that ``event`` names."""

    node_entropy = sympy.log(2 * sympy.pi * sympy.E) / 2

    def __init__(self, model: GaussianModel, event: EmpiricalEvent) -> None:
        super().__init__()
        self.model, self.positions = model, event.positions
        within_limit(len(self.positions), MOST_NODES, "Gaussian nodes in an event")
        self._shifts = event.needs_sample_means
        self._entries: dict[tuple[int, int], int] = {}
        self._blocks: dict[Nodes, list[int]] = {}

    def _rows(self, nodes: tuple[int, ...]) -> list[int]:
        return [0, *(1 + self.positions.index(node) for node in nodes)]

    def _entry(self, row: int, column: int) -> sympy.Expr:
        row, column = sorted((row, column))
        if row == 0 and (column == 0 or not self._shifts):
            return sympy.Integer(column == 0)
        if (row, column) not in self._entries:
            self._entries[row, column] = len(self)
            self._new_feature()
        return self.features[self._entries[row, column]]

    def _centred(self, row: int, column: int) -> sympy.Expr:
        return self._entry(row, column) - self._entry(0, row) * self._entry(0, column)

    def _mean(self, mean: Mean) -> sympy.Expr:
        rows = self._rows(mean.positions)
        entries = zip(mean.values, ((a, b) for a in rows for b in rows), strict=True)
        return sympy.Add(*(value * self._entry(*entry) for value, entry in entries if value != 0))

    def _linear(self, margin: Statistic) -> sympy.Expr:
        return margin.expression.xreplace(self._terms(margin.quantities))

    def _add_margin(self, nodes: Nodes) -> bool:
        self._blocks[nodes] = self._rows(tuple(sorted(nodes)))
        self._covariance_of(self._blocks[nodes][1:])
        return True

    def _covariance_of(self, rows: list[int]) -> sympy.Matrix:
        return sympy.Matrix([[self._centred(a, b) for a in rows] for b in rows])

    def second_moments(self, pair: Correlation) -> tuple[sympy.Expr, sympy.Expr, sympy.Expr]:
        _, u, v = self._rows(pair.positions)
        return self._centred(u, v), self._centred(u, u), self._centred(v, v)

    def at_range_end(
        self, quantity: SampleQuantity, value: sympy.Expr
    ) -> list[tuple[sympy.Expr, bool]]:
        if not (isinstance(quantity, Information) and value == 0):
            return []
        covariance = self._covariance_of(self._rows(quantity.positions)[1:])
        return [(covariance.minor(0, 1, method="laplace"), True)]

    @functools.cached_property
    def _basis(self) -> Array:
        """The derivative of ``M`` in each feature."""
        basis = np.zeros((len(self), len(self.positions) + 1, len(self.positions) + 1), dtype=int)
        for (row, column), feature in self._entries.items():
            basis[feature, row, column] = basis[feature, column, row] = 1
        return basis

    @functools.cached_property
    def _indices(self) -> tuple[Array, Array]:
        rows, columns = np.array(list(self._entries), dtype=int).reshape(-1, 2).T
        return rows, columns

    def _form(self, theta: Array) -> Array:
        """The symmetric matrix of ``2 theta . features``."""
        form = np.zeros((len(theta), *self._basis.shape[1:]), dtype=theta.dtype)
        form[:, *self._indices] = theta
        return form + form.transpose(0, 2, 1)

    @functools.cached_property
    def _factor(self) -> Array:
        return self.model.factor_at(self.positions)

    def at(self, theta: Array, xp: Namespace = np) -> Tilted:
        form = self._form(theta)
        factor = (
            self._factor if xp is np else cholesky(self.model.joint_at(self.positions, xp), xp)[0]
        )
        white, log_determinant = _resolvent(factor.T @ form[:, 1:, 1:] @ factor, xp)
        covariance = factor @ white @ factor.T
        means = (covariance @ form[:, 1:, :1])[:, :, 0]
        row = np.column_stack([np.ones(len(theta), dtype=theta.dtype), means])
        moments = row[:, :, None] * row[:, None]
        moments[:, 1:, 1:] += covariance
        log_partition = ((means * form[:, 0, 1:]).sum(1) - log_determinant) / 2
        return Tilted(moments[:, *self._indices], log_partition, moments)

    def covariance(self, tilted: Tilted) -> Array:
        """Isserlis's theorem."""
        moments, (a, b) = tilted.law, self._indices
        means = moments[:, 0, a] * moments[:, 0, b]
        same = moments[:, a[:, None], a] * moments[:, b[:, None], b]
        crossed = moments[:, a[:, None], b] * moments[:, b[:, None], a]
        return same + crossed - 2 * means[:, :, None] * means[:, None]

    def _inverse_block(
        self, nodes: Nodes, means: Array, xp: Namespace
    ) -> tuple[Array, Array, Array]:
        """A block's derivatives in the features, its inverse and its log-determinant."""
        rows = self._blocks[nodes]
        basis = self._basis[:, rows][:, :, rows]
        block = np.tensordot(means, basis, 1)
        block[:, 0, 0] = 1 + 0 * means[:, 0]
        return basis, *_resolvent(np.eye(len(rows), dtype=int) - block, xp)

    def entropy(self, nodes: Nodes, means: Array, xp: Namespace = np) -> tuple[Array, Array]:
        basis, inverse, log_determinant = self._inverse_block(nodes, means, xp)
        return log_determinant / 2, np.tensordot(inverse, basis, ((1, 2), (1, 2))) / 2

    def add_entropy_hessian(self, total: Array, nodes: Nodes, means: Array, weights: Array) -> None:
        basis, inverse, _ = self._inverse_block(nodes, means, np)
        products = inverse[:, None] @ basis
        flat = products.reshape(*total.shape[:2], -1)
        turned = products.transpose(0, 3, 2, 1).reshape(len(total), -1, len(self))
        total -= weights[:, None, None] / 2 * (flat @ turned)

    @property
    def has_short_entropies(self) -> bool:
        return all(len(nodes) <= _LARGEST_DETERMINANT for nodes in self.entropies)

    def entropy_formula(self, nodes: Nodes) -> sympy.Expr:
        return sympy.log(self._covariance_of(self._blocks[nodes][1:]).det(method="laplace")) / 2

    def longest_step(self, tilted: Tilted, step: Array) -> Array:
        # The changes are the eigenvalues of this product; two traces bound them.
        product = _centred(tilted.law) @ self._form(step)[:, 1:, 1:]
        size = product.shape[1]
        mean = np.einsum("bii->b", product) / size
        variance = np.maximum(np.einsum("bij,bji->b", product, product) / size - mean**2, 0)
        spread = np.sqrt(variance * (size - 1))
        return 1 / np.maximum(
            np.maximum((mean + spread) / _MOST_LOSS, (spread - mean) / _MOST_GAIN), 1
        )

    def reach(self, tilted: Tilted, divergence: Array) -> tuple[Array, Array]:
        """A quadratic form is sub-gamma, and a square falls no faster than a chi-square does."""
        deviations = np.sqrt(np.einsum("bii->bi", self.covariance(tilted)))
        radius, (rows, columns) = divergence[:, None], self._indices
        spread = np.sqrt(2) * deviations * (np.sqrt(radius) + radius)
        shrunk = tilted.means * np.exp(-radius - np.sqrt(radius * (radius + 4)))
        return np.where(rows == columns, shrunk, tilted.means - spread), tilted.means + spread

    def minimiser(self, rate: Scalar, law: Array, xp: Namespace) -> Minimiser:
        return Minimiser(rate, _centred(law[None])[0], law[0, 1:])


def _centred(moments: Array) -> Array:
    return moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:]


def _resolvent(matrices: Array, xp: Namespace) -> tuple[Array, Array]:
    """The inverse and log-determinant of ``I - matrix``; NaN unless that is positive definite."""
    if xp is not np:
        identity = xp.number(np.eye(matrices.shape[1], dtype=object))
        inverses = [invert(identity - matrix, xp) for matrix in matrices]
        return np.array([x.matrix for x in inverses]), np.array(
            [x.log_determinant for x in inverses]
        )
    sizes, axes = np.linalg.eigh(np.where(np.isfinite(matrices), matrices, 1.0))
    sizes[(sizes[:, -1] >= 1) | ~np.isfinite(matrices).all((1, 2))] = np.nan
    return (axes / (1 - sizes[:, None])) @ axes.transpose(0, 2, 1), np.log1p(-sizes).sum(1)
