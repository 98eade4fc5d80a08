"""Inverses and factors of positive definite matrices, in floats or many digits.

Floats go to LAPACK. Object arrays go through Gaussian elimination, which needs no pivoting on a
positive definite matrix.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar

# LAPACK does not hear Ctrl-C, so each call gets about a third of a second of work on one core.
_OPERATIONS_PER_CALL = 5 * 10**9
# Narrower products would be limited by memory rather than by arithmetic.
_NARROWEST_BLOCK = 48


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
        return _float_cholesky(matrix)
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
        return Inverse(_float_inverse(factor), log_determinant)
    whitening, inverse = invert_lower(factor, xp), matrix * 0
    for u, v in zip(*np.tril_indices(len(matrix)), strict=True):
        inverse[u, v] = inverse[v, u] = xp.library.fdot(whitening[u:, u], whitening[u:, v])
    return Inverse(inverse, log_determinant)


def _blocks(size: int) -> list[slice]:
    """Ranges of columns so narrow that a product with the whole matrix is one short call."""
    width = max(_OPERATIONS_PER_CALL // max(size, 1) ** 2, _NARROWEST_BLOCK)
    return [slice(start, start + width) for start in range(0, size, width)]


def _float_cholesky(matrix: Array) -> Cholesky:
    """Block by block, each less what the earlier columns explain."""
    from scipy.linalg.blas import dtrsm
    from scipy.linalg.lapack import dpotrf

    if len(blocks := _blocks(len(matrix))) <= 1:
        return Cholesky(*dpotrf(matrix, lower=True))
    factor = np.zeros(matrix.shape)
    for block in blocks:
        done = factor[block.start :, : block.start]
        rest = matrix[block.start :, block] - done @ factor[block, : block.start].T
        factor[block, block], failed = dpotrf(rest[: rest.shape[1]], lower=True)
        if failed:
            return Cholesky(factor, block.start + failed)
        below = rest[rest.shape[1] :]
        factor[block.stop :, block] = dtrsm(1, factor[block, block], below, 1, 1, 1)
    return Cholesky(factor, 0)


def _float_inverse(factor: Array) -> Array:
    """From the last block to the first, each joined to the inverse of the factor after it."""
    from scipy.linalg.blas import dtrsm
    from scipy.linalg.lapack import dpotri

    inverse = np.empty(factor.shape)
    for block in _blocks(len(factor))[::-1]:
        lower, later = dpotri(factor[block, block], lower=True)[0], slice(block.stop, None)
        # Above its diagonal the factor is 0, and LAPACK leaves that as it is.
        inverse[block, block] = np.where(lower != 0, lower, lower.T)
        if block.stop < len(factor):
            slopes = dtrsm(1, factor[block, block], factor[later, block], 1, 1)
            inverse[later, block] = -inverse[later, later] @ slopes
            inverse[block, later] = inverse[later, block].T
            explained = slopes.T @ inverse[later, block]
            inverse[block, block] -= (explained + explained.T) / 2
    return inverse


def invert_lower(factor: Array, xp: Namespace = np) -> Array:
    """The inverse of a lower triangular matrix, by forward substitution."""
    from scipy.linalg import solve_triangular

    if xp is np:
        inverse = np.eye(len(factor))
        for block in _blocks(len(factor)):
            rest = slice(block.start, None)
            columns = inverse[rest, block]
            columns[:] = solve_triangular(factor[rest, rest], columns, lower=True)
        return inverse
    inverse = factor * 0
    for row in range(len(factor)):
        inverse[row, row] = 1 / factor[row, row]
        for column in range(row):
            earlier = xp.library.fdot(factor[row, column:row], inverse[column:row, column])
            inverse[row, column] = -earlier * inverse[row, row]
    return inverse


def schur_complement(matrix: Array, kept: int) -> Array:
    """The covariance of the first ``kept`` variables given the rest.

    It takes symbols too, and further axes for many matrices.
    """
    while len(matrix) > kept:
        matrix = matrix[:-1, :-1] - matrix[:-1, -1:] * matrix[-1:, :-1] / matrix[-1, -1]
    return matrix
