"""The quantities of an empirical distribution, evaluated on many samples at once.

A discrete sample is a table of counts or probabilities. A Gaussian one is its mean and its
covariance with divisor ``n``, both in standard units. Arrays have one leading axis for the samples,
and then the quantity's own nodes in the order of its ``positions``. Any arithmetic will do.
"""

import abc
import functools
from dataclasses import dataclass

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.information import (
    count_informations,
    gaussian_information,
    table_information,
)
from exponents.formulas.linear_algebra import schur_complement


@dataclass(frozen=True)
class SampleQuantity(abc.ABC):
    """A number that depends on the empirical distribution of the nodes at ``positions``."""

    positions: tuple[int, ...]

    @abc.abstractmethod
    def of_tables(self, tables: Array, xp: Namespace = np) -> Array:
        """Its value for each table of counts."""

    @abc.abstractmethod
    def of_moments(self, covariances: Array, means: Array, xp: Namespace = np) -> Array:
        """Its value for each Gaussian sample."""


@dataclass(frozen=True)
class Information(SampleQuantity):
    """The mutual information of the first two nodes, given the others."""

    def of_tables(self, tables: Array, xp: Namespace = np) -> Array:
        if xp is not np:
            return np.array([table_information(table, xp) for table in _shares(tables)])
        slices = np.moveaxis(tables.reshape(*tables.shape[:3], -1), 3, 1)
        weights = _shares(slices.sum((2, 3)))
        return (np.nan_to_num(count_informations(slices)) * weights).sum(1)

    def of_moments(self, covariances: Array, means: Array, xp: Namespace = np) -> Array:
        pair = _given_the_rest(covariances, 2)
        return gaussian_information(pair[0, 1] ** 2 / (pair[0, 0] * pair[1, 1]), xp)


@dataclass(frozen=True)
class Entropy(SampleQuantity):
    """The entropy of the first ``size`` nodes given the others; for Gaussians, that of the fit."""

    size: int

    def of_tables(self, tables: Array, xp: Namespace = np) -> Array:
        shares = _shares(tables)
        given = shares.sum(tuple(range(1, self.size + 1)), keepdims=True)
        held = np.asarray(shares != 0)
        terms = shares * xp.log(np.where(held, given, 1) / np.where(held, shares, 1))
        return terms.reshape(len(tables), -1).sum(1)

    def of_moments(self, covariances: Array, means: Array, xp: Namespace = np) -> Array:
        variances = [
            _given_the_rest(covariances[:, node:, node:], 1)[0, 0] for node in range(self.size)
        ]
        unit = _numbers((2 * sympy.pi * sympy.E,), xp)[0]
        return xp.log(np.array(variances) * unit).sum(0) / 2


@dataclass(frozen=True)
class Correlation(SampleQuantity):
    """Pearson's correlation of two nodes; 0 if either is constant.

    ``scores`` holds, for each discrete node, the numbers that its states count as.
    """

    scores: tuple[tuple[sympy.Expr, ...], ...] = ()

    def of_tables(self, tables: Array, xp: Namespace = np) -> Array:
        shares, centred, variances, varies = _shares(tables), [], 1, True
        for scores, margin in zip(self.scores, (shares.sum(2), shares.sum(1)), strict=True):
            values = _numbers(scores, xp)
            centred.append(values - (margin @ values)[:, None])
            variances = variances * (margin * centred[-1] ** 2).sum(1)
            varies = varies & (np.asarray(margin != 0).sum(1) > 1)
        covariance = (shares * centred[0][:, :, None] * centred[1][:, None]).sum((1, 2))
        return np.where(varies, covariance, 0 * covariance) / xp.sqrt(
            np.where(varies, variances, 1)
        )

    def of_moments(self, covariances: Array, means: Array, xp: Namespace = np) -> Array:
        return covariances[:, 0, 1] / xp.sqrt(covariances[:, 0, 0] * covariances[:, 1, 1])


@dataclass(frozen=True)
class Mean(SampleQuantity):
    """The mean of a function of some nodes: the quantities that are linear in the distribution.

    ``values`` holds the function's value in each cell, row by row. For Gaussians it is the
    symmetric matrix ``A`` of the function ``(1, z) A (1, z)'``, with ``z`` in standard units.
    """

    values: tuple[sympy.Expr, ...]

    @functools.cached_property
    def largest(self) -> float:
        """The greatest size of the values."""
        return float(np.abs(_floats(self.values)).max())

    @functools.cached_property
    def is_nonnegative(self) -> bool:
        """Whether no value is negative. For a table, the mean then never is."""
        return bool(_floats(self.values).min() >= 0)

    def numbers(self, xp: Namespace = np) -> Array:
        """The values in an arithmetic."""
        return _numbers(self.values, xp)

    def of_tables(self, tables: Array, xp: Namespace = np) -> Array:
        cells = tables.reshape(len(tables), -1)
        return cells @ self.numbers(xp) / cells.sum(1)

    def of_moments(self, covariances: Array, means: Array, xp: Namespace = np) -> Array:
        form = self.numbers(xp).reshape(len(self.positions) + 1, -1)
        products = covariances + means[:, :, None] * means[:, None]
        return (products * form[1:, 1:]).sum((1, 2)) + 2 * means @ form[0, 1:] + form[0, 0]


def _shares(tables: Array) -> Array:
    return tables / tables.sum(tuple(range(1, tables.ndim)), keepdims=True)


def _given_the_rest(covariances: Array, kept: int) -> Array:
    """The covariance of the first nodes given the rest, with the samples on the last axis."""
    return schur_complement(np.moveaxis(covariances, 0, -1), kept)


def _numbers(values: tuple[sympy.Expr, ...], xp: Namespace) -> Array:
    return _floats(values) if xp is np else xp.number(np.array(values, dtype=object))


@functools.lru_cache(maxsize=256)
def _floats(values: tuple[Scalar, ...]) -> Array:
    return np.array(values, dtype=float)
