"""Any multivariate normal distribution, from its covariance matrix."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, precise
from exponents.models.arguments import read_means
from exponents.models.model import GaussianModel
from exponents.models.parameters import Numbers
from exponents.models.probabilities import as_grid
from exponents.models.projection import Projected
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit


class Gaussian(Projected, GaussianModel):
    """A normal distribution with any positive definite covariance.

    Parameters
    ----------
    covariance : array_like
        A symmetric positive definite matrix. A data frame also names the nodes.
    nodes : sequence, optional
        A label for each row. By default they count from 0.
    truth : sequence of pairs, optional
        The edges that a learner should find. By default any optimal tree projection is right,
        and ``edges`` is the first of them.
    means : number, sequence or dict, optional
        By default 0.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.Gaussian([[1, 0.5, 0.1], [0.5, 1, 0.4], [0.1, 0.4, 1]]).edges
    ((0, 1), (1, 2))
    """

    _entries: Numbers

    def __init__(
        self,
        covariance: Any,
        *,
        nodes: Iterable[Node] | None = None,
        truth: Iterable[Pair] | None = None,
        means: Any = None,
    ) -> None:
        grid = as_grid(covariance)
        if grid.ndim != 2 or grid.shape[0] != grid.shape[1] or grid.size == 0:
            raise ValueError(f"a covariance must be a square matrix, not shape {grid.shape}")
        size = len(grid)
        within_limit(size, MAX_DENSE_NODES, "nodes in a covariance matrix")
        self._declare(size, getattr(covariance, "columns", None) if nodes is None else nodes, truth)
        labels = self.nodes
        entries = Numbers.read(
            grid.ravel(), lambda i: f"the covariance of {labels[i // size], labels[i % size]!r}"
        )
        entries[:: size + 1].require(
            lambda i: f"for a positive definite covariance, the variance of node {labels[i]!r}",
            0,
            strict=True,
        )
        self._set(_entries=entries, means=read_means(means, labels))
        self._require_symmetric()
        if not self.symbolic:
            self._set(factor=self._factorise())

    #: The lower Cholesky factor of the correlation matrix.
    factor: Array

    def _require_symmetric(self) -> None:
        size = len(self.nodes)
        if self.symbolic:
            matrix = self._entries.exact().reshape(size, size)
            unequal = matrix != matrix.T
        else:
            matrix = self._entries.floats.reshape(size, size)
            unequal = np.abs(matrix - matrix.T) > 1e-9 * np.outer(self.scales, self.scales)
        for u, v in np.argwhere(unequal)[:1]:
            raise ValueError(
                f"a covariance must be symmetric, but nodes {self.pair((u, v))!r} have "
                f"{matrix[u, v]} and {matrix[v, u]}"
            )

    def _factorise(self) -> Array:
        from scipy.linalg.lapack import dpotrf

        everything = range(len(self.nodes))
        factor, failed = dpotrf(self.joint_at(everything), lower=True)
        # Floats cannot tell a tiny pivot from none, so more digits decide.
        if (failed or factor.diagonal().min() < 1e-6) and len(everything) <= 50:
            factor, failed = _precise_factor(self.joint_at(everything, precise(BEYOND_FLOATS)))
        elif not failed and factor.diagonal().min() < 1e-7:
            failed = factor.diagonal().argmin() + 1
        if failed:
            raise ValueError(
                f"the covariance must be positive definite, but node {self.nodes[failed - 1]!r} "
                "has no positive variance left given the nodes before it"
            )
        return factor

    @cached_property
    def symbolic(self) -> bool:
        return self._entries.symbolic or self.means.dtype == object

    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        diagonal = np.array(positions, dtype=int) * (len(self.nodes) + 1)
        return xp.sqrt(self._entries[diagonal].values(xp))

    def _in_own_units(self, positions: Sequence[int], xp: Namespace) -> Array:
        rows = np.array(positions, dtype=int)
        cells = (rows[:, None] * len(self.nodes) + rows).ravel()
        matrix = self._entries[cells].values(xp).reshape(len(rows), len(rows))
        return (matrix + matrix.T) / 2

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        scales = self.scales_at(positions, xp)
        matrix = self._in_own_units(positions, xp) / np.outer(scales, scales)
        np.fill_diagonal(matrix, scales / scales)
        return matrix

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal((n, len(self.nodes))) @ self.factor.T * self.scales + self.means

    def _parameters(self) -> Hashable:
        return self._entries.key(), tuple(self.means), self.truth is None


def _precise_factor(matrix: Array) -> tuple[Array, int]:
    """The Cholesky factor in floats, and the number of the first pivot that fails, or 0."""
    factor = np.zeros(matrix.shape)
    for column in range(len(factor)):
        if matrix[0, 0] < 1e-300:
            return factor, column + 1
        scaled = matrix[:, 0] / matrix[0, 0] ** 0.5
        factor[column:, column] = scaled
        matrix = (matrix - np.outer(scaled, scaled))[1:, 1:]
    return factor, 0
