"""The certificate of a Gaussian crossover, by Theorem 1 of the manual's proofs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.linear_algebra import schur_complement
from exponents.results.certificates import Certificate

if TYPE_CHECKING:
    from mpmath.ctx_iv import MPIntervalContext, ivmpf


@dataclass(frozen=True, kw_only=True, eq=False)
class GaussianCertificate(Certificate):
    """The `Certificate` of a Gaussian crossover. ``P`` is the correlation matrix of the nodes.

    With ``S`` the information density, ``log(U / P) + t (S_e(U) - S_f(U))`` is a quadratic
    ``c + x' G x / 2``. Let ``m = 1 - t`` for touching pairs and ``1 - 2 t`` for disjoint ones. If
    ``t >= 0``, ``m > 0`` and ``U^-1 + G / m`` is positive definite,

        rate >= c + m log det(I + U G / m) / 2

    Attributes
    ----------
    U : ndarray
        A covariance on the nodes, in the units of ``P``, as ``Q`` is.
    """

    U: Array

    def _lower_limit(self, iv: "MPIntervalContext") -> "ivmpf | None":
        p, u = self._model(iv), self._covariance(self.U, iv)
        share = 1 if len(p) == 3 else 2
        if u is None or not 0 <= self.t < 1 / share:
            return None
        log_p, log_u = _log_determinant(p, iv), _log_determinant(u, iv)
        if log_p is None or log_u is None:
            return None
        t, m = iv.mpf(self.t), 1 - share * iv.mpf(self.t)
        form = _inverse(p) - _inverse(u)
        constant = (log_p - log_u) / 2
        for sign, nodes in zip((1, -1), self._pairs, strict=True):
            pair = u[np.ix_(nodes, nodes)]
            form[np.ix_(nodes, nodes)] += (np.diag(1 / pair.diagonal()) - _inverse(pair)) * t * sign
            constant -= sign * t * iv.log(1 - _squared_correlation(pair)) / 2
        tilted = _log_determinant(_inverse(u) + form / m, iv)
        return None if tilted is None else constant + m * (tilted + log_u) / 2

    def _upper_limit(self, iv: "MPIntervalContext") -> "ivmpf | None":
        p, q = self._model(iv), self._covariance(self.Q, iv)
        if q is None:
            return None
        log_p, log_q = _log_determinant(p, iv), _log_determinant(q, iv)
        if log_p is None or log_q is None:
            return None
        edge, pair = (_squared_correlation(q[np.ix_(nodes, nodes)]) for nodes in self._pairs)
        if not edge.b <= pair.a:
            return None
        return ((_inverse(p) * q).sum() - len(q) + log_p - log_q) / 2

    @property
    def _pairs(self) -> tuple[list[int], list[int]]:
        return [0, 1], [0, 2] if len(self.P) == 3 else [2, 3]

    def _model(self, iv: "MPIntervalContext") -> Array:
        """Intervals that hold the model's correlations."""
        return np.frompyfunc(iv.mpf, 1, 1)(self.P) * (1 + iv.mpf([-1, 1]) / 10**self.digits)

    def _covariance(self, matrix: Array, iv: "MPIntervalContext") -> Array | None:
        """The matrix as intervals, if it is finite and symmetric."""
        matrix = np.asarray(matrix)
        if (
            matrix.shape != self.P.shape
            or not ((matrix == matrix.T) & (abs(matrix) < np.inf)).all()
        ):
            return None
        return np.frompyfunc(iv.mpf, 1, 1)(matrix)


def _squared_correlation(pair: Array) -> "ivmpf":
    return pair[0, 1] ** 2 / (pair[0, 0] * pair[1, 1])


def _log_determinant(matrix: Array, iv: "MPIntervalContext") -> "ivmpf | None":
    """The sum of the logarithms of the pivots; None unless each is proven positive."""
    total = iv.zero
    while len(matrix):
        if not matrix[-1, -1].a > 0:
            return None
        total += iv.log(matrix[-1, -1])
        matrix = schur_complement(matrix, len(matrix) - 1)
    return total


def _inverse(matrix: Array) -> Array:
    identity = np.eye(len(matrix), dtype=int).astype(object)
    return -schur_complement(np.block([[0 * matrix, identity], [identity, matrix]]), len(matrix))
