"""Divergences between Gaussian models.

Two trees are compared node by node, in linear time; see also `gaussian_trees`. Other models
need the two covariance matrices.
"""

import math
from fractions import Fraction

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, Scalar, precise
from exponents.formulas.linear_algebra import Inverse, cholesky, invert, invert_lower
from exponents.models.forest import Forest
from exponents.models.parameters import Numbers
from exponents.runtime.checks import within_limit
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.chernoff import Curve
from exponents.topics.divergences.path_products import PathProducts
from exponents.topics.divergences.rounding import (
    LOST,
    NEAR_UNDERFLOW,
    Rounded,
    as_number,
    is_symbolic,
    rounding,
)

MAX_MATRIX_NODES = 5000
# The sizes up to which a difference of matrices is formed in many digits, and its eigenvalues are
# found, each in about a second.
_PRECISE_NODES, _SPECTRUM_NODES = 300, 1200


def tree_divergence(q: AlignedModel, p: AlignedModel, xp: Namespace) -> Rounded:
    """``D(Q || P)`` from the mean square, under Q, of each node's residual in P."""
    ratio, shift = in_units_of_second(q, p, xp)
    (rho, left), (q_rho, q_left) = to_parents(p, p.forest, xp), to_parents(q, p.forest, xp)
    parents = p.forest.parents
    residual = (
        (ratio * q_rho - rho * ratio[parents]) ** 2
        + ratio**2 * q_left
        + (shift - rho * shift[parents]) ** 2
    )
    own = ratio**2 * to_parents(q, q.forest, xp)[1]
    excess, logs = residual / left - 1, xp.log(own / left)
    value = (excess - logs).sum() / 2
    if is_symbolic(xp):
        return Rounded(value)
    if xp is np and min(left.min(), own.min()) < NEAR_UNDERFLOW:
        return LOST
    magnified = xp.sqrt(residual) * operand_sizes(p, ratio, shift, xp) / left
    # The errors of single nodes are independent, so they add in squares.
    return Rounded(value, rounding(xp) * _norm(1 + np.abs(excess) + np.abs(logs) + magnified, xp))


def to_parents(model: AlignedModel, forest: Forest, xp: Namespace) -> tuple[Array, Array]:
    """Each node's correlation with its parent in ``forest`` (0 at a root), and ``1 - rho^2``."""
    tree, positions = model.model.as_gaussian_tree(), np.array(model.positions)
    rho = tree.rho.values(xp)
    left = tree.unexplained if xp is np else xp.number(1 - tree.rho.exact() ** 2)
    correlations, unexplained = rho[positions], left[positions]
    parents = np.where(forest.parents < 0, -1, positions[forest.parents])
    if others := np.flatnonzero(tree.forest.parents[positions] != parents).tolist():
        zero = rho.tolist()[0] * 0
        steps = list(zip(rho.tolist(), left.tolist(), strict=True))
        paths = PathProducts(tree.forest, steps.__getitem__, _in_series)
        for node in others:
            u, v, link = int(parents[node]), model.positions[node], (zero, zero + 1)
            if u >= 0 and (top := paths.meeting(u, v)) >= 0:
                link = paths.down(top, v, paths.down(top, u, (1, 0)))
            correlations[node], unexplained[node] = link
    return correlations, unexplained


def _in_series(
    first: tuple[Scalar, Scalar], second: tuple[Scalar, Scalar]
) -> tuple[Scalar, Scalar]:
    """``rho`` and ``1 - rho^2`` across two edges, without cancellation."""
    return first[0] * second[0], first[1] + first[0] ** 2 * second[1]


def in_units_of_second(q: AlignedModel, p: AlignedModel, xp: Namespace) -> tuple[Array, Array]:
    """The scales and means of Q, where P has unit scales and zero means."""
    scales = p.model.as_gaussian().scales_at(p.positions, xp)
    shift = _means(q, xp) - _means(p, xp)
    return q.model.as_gaussian().scales_at(q.positions, xp) / scales, shift / scales


def _means(model: AlignedModel, xp: Namespace) -> Array:
    means = model.model.as_gaussian().means[model.positions]
    return xp.number(means) if means.dtype == object else Numbers(means).values(xp)


def operand_sizes(p: AlignedModel, ratio: Array, shift: Array, xp: Namespace) -> Array:
    """The size of the numbers whose rounding enters each node's residual."""
    scales = p.model.as_gaussian().scales_at(p.positions, xp)
    return ratio + np.abs(shift) + np.abs(_means(p, xp)) / scales


def _norm(vector: Array, xp: Namespace) -> Scalar:
    return xp.sqrt(vector @ vector)


class CovariancePair:
    """Two Gaussians, in units where P has zero means and unit variances."""

    def __init__(self, q: AlignedModel, p: AlignedModel, xp: Namespace) -> None:
        within_limit(len(q), MAX_MATRIX_NODES, "nodes for a comparison of full covariances")
        ratio, shift = in_units_of_second(q, p, xp)
        self.xp = xp
        self.first = q.model.joint_at(q.positions, xp) * np.outer(ratio, ratio)
        self.second, self.shift = p.model.joint_at(p.positions, xp), shift
        self.operand_size = 0 if is_symbolic(xp) else operand_sizes(p, ratio, shift, xp).max()

    def divergence(self) -> Rounded:
        """``(tr(P^-1 Q) - d + m' P^-1 m - log det(P^-1 Q)) / 2``."""
        p, q = _inverse(self.second, self.xp), _inverse(self.first, self.xp)
        linear = (p.matrix * (self.first - self.second)).sum() + self.shift @ p.matrix @ self.shift
        return self._rounded((linear + p.log_determinant - q.log_determinant) / 2, p, q)

    def euclidean(self) -> Rounded:
        """``tr((P^-1 (Q - P))^2) / 4 + m' P^-1 m / 2``."""
        p = _inverse(self.second, self.xp)
        relative = p.matrix @ (self.first - self.second)
        value = (relative * relative.T).sum() / 4 + self.shift @ p.matrix @ self.shift / 2
        return self._rounded(value, p)

    def chernoff_curve(self) -> Curve:
        """The function ``t -> -log of the integral of Q^t P^(1 - t)``."""
        p, q = _inverse(self.second, self.xp), _inverse(self.first, self.xp)

        def curve(weight: Fraction) -> Rounded:
            t, s = as_number(weight, self.xp), as_number(1 - weight, self.xp)
            mixed = _inverse(self.first * s + self.second * t, self.xp)
            means = t * s * (self.shift @ mixed.matrix @ self.shift)
            logs = mixed.log_determinant - s * q.log_determinant - t * p.log_determinant
            return self._rounded((means + logs) / 2, p, q)

        return curve

    def _rounded(self, value: Scalar, *inverses: Inverse) -> Rounded:
        """``inverses`` are those of P and, if it entered the value, of Q."""
        if is_symbolic(self.xp):
            return Rounded(value)
        # A diagonal entry of an inverse correlation matrix says how much it magnifies rounding.
        growth = sum(
            _norm(inverse.matrix.diagonal() * matrix.diagonal(), self.xp)
            for inverse, matrix in zip(inverses, (self.second, self.first), strict=False)
        )
        size = 1 + abs(value) + self.operand_size * np.abs(self.shift).max()
        return Rounded(value, rounding(self.xp) * growth * size)


def _inverse(matrix: Array, xp: Namespace) -> Inverse:
    if is_symbolic(xp):
        square = xp.library.Matrix(matrix)
        determinant = square.det(method="berkowitz")
        return Inverse(np.array(square.adjugate().tolist()) / determinant, xp.log(determinant))
    if xp is np and matrix.diagonal().min() < NEAR_UNDERFLOW:
        raise FloatingPointError("a variance is too small for floats")
    inverse = invert(matrix, xp)
    if not abs(inverse.log_determinant) < math.inf:
        raise FloatingPointError("the covariance is singular in this arithmetic")
    return inverse


class NearbyGaussians:
    """Two nearly equal Gaussians, by the eigenvalues ``l`` of ``P^-1 (Q - P)``.

    Along their eigenvectors the models are independent, with variances ``1 + l`` and 1. Only
    ``Q - P`` and these few numbers need many digits; the eigenvectors are found in floats.
    """

    def __init__(self, excess: Array, shift: Array, error: Scalar, digits: int) -> None:
        self._excess, self._shift, self._error, self._xp = excess, shift, error, precise(digits)

    @classmethod
    def of(cls, q: AlignedModel, p: AlignedModel) -> "NearbyGaussians | None":
        """None if the models are not near, or too large."""
        if len(q) > _SPECTRUM_NODES:
            return None
        xp = precise(BEYOND_FLOATS) if len(q) <= _PRECISE_NODES else np
        pair = CovariancePair(q, p, xp)
        difference, (factor, failed) = pair.first - pair.second, cholesky(pair.second.astype(float))
        gap = max(np.abs(difference).max(), np.abs(pair.shift).max())
        if failed or not rounding(xp) < gap < 1:
            return None
        whitening = invert_lower(factor)
        growth = _norm((whitening**2).sum(0), np)
        if not rounding() * growth < 1:
            return None
        values, vectors = np.linalg.eigh(whitening @ (difference / gap).astype(float) @ whitening.T)
        if gap * float(np.abs(values).max()) > 0.5:
            return None
        means = vectors.T @ whitening @ (pair.shift / gap).astype(float)
        size = float(_norm(values, np) + _norm(means, np))
        digits = 40 - 2 * int(precise(15).library.log10(gap))
        fine = precise(digits)
        gap = fine.number(gap)
        noise = float(growth) * (rounding() * gap * size + rounding(xp) * pair.operand_size)
        return cls(fine.number(values) * gap, fine.number(means) * gap, noise * gap * size, digits)

    def divergence(self) -> Rounded:
        terms = self._excess - self._xp.log1p(self._excess) + self._shift**2
        return Rounded(terms.sum() / 2, self._error)

    def euclidean(self) -> Rounded:
        return Rounded((self._excess**2 / 4 + self._shift**2 / 2).sum(), self._error)

    def chernoff_curve(self, weight: Fraction) -> Rounded:
        xp, excess, s = self._xp, self._excess, self._xp.number(1 - weight)
        means = self._shift**2 * (s * (1 - s)) / (1 + excess * s)
        terms = means + xp.log1p(excess * s) - xp.log1p(excess) * s
        return Rounded(terms.sum() / 2, self._error / 4)
