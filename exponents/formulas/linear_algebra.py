"""Inverses and factors of positive definite matrices, in floats or many digits.

Floats go to LAPACK. Object arrays go through Gaussian elimination, which needs no pivoting on a
positive definite matrix.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar


class Cholesky(NamedTuple):
    """A lower triangular factor, which is complete only if ``failed`` is 0."""

    factor: Array
    #: The number, counted from 1, of the first variable with no variance left given earlier ones.
    failed: int


class Inverse(NamedTuple):
    """The inverse of a matrix, and the logarithm of the matrix's own determinant."""

    matrix: Array
    log_determinant: Scalar


def cholesky(matrix: Array, xp: Namespace = np) -> Cholesky:
    """The factor ``L`` with ``L L' = matrix``.

    In many digits, a pivot that is only the rounding of its diagonal entry counts as none.
    """
    if xp is np:
        from scipy.linalg.lapack import dpotrf

        return Cholesky(*dpotrf(matrix, lower=True))
    factor, rest = matrix * 0, matrix
    for column in range(len(matrix)):
        if not rest[0, 0] > len(matrix) * 16 * xp.library.eps * abs(matrix[column, column]):
            return Cholesky(factor, column + 1)
        factor[column:, column] = rest[:, 0] / xp.sqrt(rest[0, 0])
        rest = rest[1:, 1:] - np.outer(factor[column + 1 :, column], factor[column + 1 :, column])
    return Cholesky(factor, 0)


def invert(matrix: Array, xp: Namespace = np) -> Inverse:
    """The inverse and the log-determinant; both are NaN unless the matrix is positive definite."""
    factor, failed = cholesky(matrix, xp)
    if failed:
        return Inverse(np.full_like(matrix, np.nan), np.nan)
    log_determinant = 2 * xp.log(factor.diagonal()).sum()
    if xp is np:
        from scipy.linalg.lapack import dpotri

        lower = dpotri(factor, lower=True)[0]
        return Inverse(lower + np.tril(lower, -1).T, log_determinant)
    whitening, inverse = _invert_lower(factor, xp), matrix * 0
    for u, v in zip(*np.tril_indices(len(matrix)), strict=True):
        inverse[u, v] = inverse[v, u] = xp.library.fdot(whitening[u:, u], whitening[u:, v])
    return Inverse(inverse, log_determinant)


def _invert_lower(factor: Array, xp: Namespace) -> Array:
    """The inverse of a lower triangular matrix, by forward substitution."""
    inverse = factor * 0
    for row in range(len(factor)):
        inverse[row, row] = 1 / factor[row, row]
        for column in range(row):
            earlier = xp.library.fdot(factor[row, column:row], inverse[column:row, column])
            inverse[row, column] = -earlier * inverse[row, row]
    return inverse


def schur_complement(matrix: Array, kept: int) -> Array:
    """The covariance of the first ``kept`` variables given the rest. It takes symbols too."""
    while len(matrix) > kept:
        matrix = matrix[:-1, :-1] - np.outer(matrix[:-1, -1], matrix[-1, :-1]) / matrix[-1, -1]
    return matrix
