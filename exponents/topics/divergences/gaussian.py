"""Divergences between Gaussian models."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.models.forest import Forest
from exponents.models.parameters import Numbers
from exponents.runtime.checks import within_limit
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.divergences.path_products import PathProducts
from exponents.topics.divergences.precision import ROUNDING, Rounded

MAX_MATRIX_NODES = 5000


def tree_divergence(q: Side, p: Side, xp: Namespace) -> Rounded:
    """``D(Q || P)`` from the mean square, under Q, of each node's residual in P."""
    ratio, shift = _in_units_of_second(q, p, xp)
    (rho, left), (q_rho, q_left) = _to_parents(p, p.forest, xp), _to_parents(q, p.forest, xp)
    parents = p.forest.parents
    residual = (
        (ratio * q_rho - rho * ratio[parents]) ** 2
        + ratio**2 * q_left
        + (shift - rho * shift[parents]) ** 2
    )
    excess, logs = residual / left - 1, xp.log(ratio**2 * _to_parents(q, q.forest, xp)[1] / left)
    value = (excess - logs).sum() / 2
    if xp is not np:
        return Rounded(value)
    # The errors of single nodes are independent, so they add in squares.
    sizes = 1 + np.abs(excess) + np.abs(logs) + np.sqrt(residual) * _reach(p, ratio, shift) / left
    return Rounded(value, ROUNDING * float(np.linalg.norm(sizes)))


def _to_parents(side: Side, forest: Forest, xp: Namespace) -> tuple[Array, Array]:
    """Each node's correlation with its parent in ``forest`` (0 at a root), and ``1 - rho^2``."""
    tree, positions = side.model, np.array(side.positions)
    rho = tree.rho.values(xp)
    left = tree.unexplained if xp is np else 1 - rho**2
    correlations, unexplained = rho[positions], left[positions]
    parents = np.where(forest.parents < 0, -1, positions[forest.parents])
    if others := np.flatnonzero(tree.forest.parents[positions] != parents).tolist():
        zero = rho.tolist()[0] * 0
        steps = list(zip(rho.tolist(), left.tolist(), strict=True))
        paths = PathProducts(tree.forest, steps.__getitem__, _in_series)
        for node in others:
            u, v, link = int(parents[node]), side.positions[node], (zero, zero + 1)
            if u >= 0 and (top := paths.meeting(u, v)) >= 0:
                link = paths.down(top, v, paths.down(top, u, (1, 0)))
            correlations[node], unexplained[node] = link
    return correlations, unexplained


def _in_series(first: tuple[Any, Any], second: tuple[Any, Any]) -> tuple[Any, Any]:
    """``rho`` and ``1 - rho^2`` across two edges, without cancellation."""
    return first[0] * second[0], first[1] + first[0] ** 2 * second[1]


def _in_units_of_second(q: Side, p: Side, xp: Namespace) -> tuple[Array, Array]:
    """The scales and means of Q, where P has unit scales and zero means."""
    scales = p.model.scales_at(p.positions, xp)
    shift = _means(q, xp) - _means(p, xp)
    return q.model.scales_at(q.positions, xp) / scales, shift / scales


def _means(side: Side, xp: Namespace) -> Array:
    means = side.model.means[side.positions]
    return xp.number(means) if means.dtype == object else Numbers(means).values(xp)


def _reach(p: Side, ratio: Array, shift: Array) -> Array:
    """The size of the numbers whose rounding enters each node's residual."""
    return ratio + np.abs(shift) + np.abs(_means(p, np)) / p.model.scales_at(p.positions)


class DensePair:
    """Two Gaussians in coordinates where P is standard and Q has ``mean`` and ``covariance``."""

    def __init__(self, q: Side, p: Side, xp: Namespace) -> None:
        within_limit(len(q), MAX_MATRIX_NODES, "nodes for a comparison of full covariances")
        ratio, shift = _in_units_of_second(q, p, xp)
        self.xp = xp
        self.first = q.model.joint_at(q.positions, xp) * np.outer(ratio, ratio)
        self.second, self.shift = p.model.joint_at(p.positions, xp), shift
        self._reach = float(_reach(p, ratio, shift).max()) if xp is np else 0.0

    def divergence(self) -> Rounded:
        """``(tr(P^-1 Q) - d + m' P^-1 m - log det(P^-1 Q)) / 2``."""
        log_p, inverse = _inverted(self.second, self.xp)
        log_q, q_inverse = _inverted(self.first, self.xp)
        linear = (inverse * (self.first - self.second)).sum() + self.shift @ inverse @ self.shift
        return self._rounded((linear + log_p - log_q) / 2, inverse, q_inverse)

    def euclidean(self) -> Rounded:
        """``tr((P^-1 (Q - P))^2) / 4 + m' P^-1 m / 2``."""
        inverse = _inverted(self.second, self.xp)[1]
        relative = inverse @ (self.first - self.second)
        value = (relative * relative.T).sum() / 4 + self.shift @ inverse @ self.shift / 2
        return self._rounded(value, inverse)

    def chernoff_curve(self) -> Callable[[float], Rounded]:
        """The function ``t -> -log of the integral of Q^t P^(1 - t)``."""
        log_p, inverse = _inverted(self.second, self.xp)
        log_q, q_inverse = _inverted(self.first, self.xp)

        def curve(weight: float) -> Rounded:
            t = weight if self.xp is np else self.xp.number(weight)
            log_mixed, mixed = _inverted(self.first * (1 - t) + self.second * t, self.xp)
            means = t * (1 - t) * (self.shift @ mixed @ self.shift)
            value = (means + log_mixed - (1 - t) * log_q - t * log_p) / 2
            return self._rounded(value, inverse, q_inverse)

        return curve

    def _rounded(self, value: Scalar, *inverses: Array) -> Rounded:
        if self.xp is not np:
            return Rounded(value)
        # A diagonal entry of an inverse correlation matrix says how much it magnifies rounding.
        scaled = map(operator.mul, map(np.diag, inverses), map(np.diag, (self.second, self.first)))
        growth = sum(map(np.linalg.norm, scaled))
        size = 1 + abs(value) + self._reach * np.abs(self.shift).max()
        return Rounded(value, ROUNDING * growth * size if np.isfinite(value) else np.inf)


def _inverted(matrix: Array, xp: Namespace) -> tuple[Scalar, Array]:
    """The log-determinant and the inverse of a positive definite matrix."""
    if xp is np:
        from scipy.linalg.lapack import dpotrf, dpotri

        factor, failed = dpotrf(matrix, lower=True)
        if failed:
            return np.nan, np.full_like(matrix, np.nan)
        lower = dpotri(factor, lower=True)[0]
        return 2 * np.log(factor.diagonal()).sum(), lower + np.tril(lower, -1).T
    # Sweeping on every pivot turns a symmetric matrix into minus its inverse.
    swept, determinant = matrix, 1
    for index in range(len(matrix)):
        pivot, column = swept[index, index], swept[index] / swept[index, index]
        swept = swept - np.outer(swept[index], column)
        swept[index] = swept[:, index] = column
        swept[index, index], determinant = -1 / pivot, determinant * pivot
    return xp.log(determinant), -swept
