"""Any multivariate normal distribution, from its covariance matrix."""

from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import Arithmetic, Array, Namespace, Scalar
from exponents.formulas.linear_algebra import invert
from exponents.models.arguments import PerNode, read_means
from exponents.models.forest import Link
from exponents.models.model import GaussianModel
from exponents.models.parameters import Numbers
from exponents.models.pieces import row_blocks
from exponents.models.probabilities import TableOfNumbers, as_grid
from exponents.models.projection import Projected
from exponents.models.rounding import EPSILON, amplified
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit
from exponents.runtime.workers import limits_blas

# Two correlations that should be equal may differ by this much, or by their type's rounding.
_ASYMMETRY = 1e-9
# The error of a computed correlation, and the backward error of an inverse, in units of epsilon.
_UNITS = 4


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

    _unstored = Projected._unstored | {"_correlations", "_precision_sizes"}

    @limits_blas
    def __init__(
        self,
        covariance: TableOfNumbers,
        *,
        nodes: Iterable[Node] | None = None,
        truth: Iterable[Pair] | None = None,
        means: PerNode | None = None,
    ) -> None:
        grid = as_grid(covariance, "covariance", MAX_DENSE_NODES**2)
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
            self._set(factor=self.factor_at(range(size)))

    def _require_symmetric(self) -> None:
        size = len(self.nodes)
        if self.symbolic:
            matrix = self._entries.exact().reshape(size, size)
            unequal = matrix != matrix.T
        else:
            matrix = self._entries.floats.reshape(size, size)
            tolerance = max(_ASYMMETRY, amplified(self.input_epsilon))
            unequal = np.abs(matrix - matrix.T) > tolerance * np.outer(self.scales, self.scales)
        for u, v in np.argwhere(unequal)[:1]:
            raise ValueError(
                f"a covariance must be symmetric, but nodes {self.pair((u, v))!r} have "
                f"{matrix[u, v]} and {matrix[v, u]}"
            )

    @cached_property
    def symbolic(self) -> bool:
        return self._entries.symbolic or self.means.dtype == object

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        return (self._entries,)

    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        diagonal = np.array(positions, dtype=int) * (len(self.nodes) + 1)
        return xp.sqrt(self._entries[diagonal].values(xp))

    def _in_own_units(self, positions: Sequence[int], xp: Namespace) -> Array:
        matrix = self._block(positions).values(xp).reshape(len(positions), len(positions))
        return matrix / 2 + matrix.T / 2

    def _block(self, positions: Sequence[int]) -> Numbers:
        rows = np.array(positions, dtype=int)
        return self._entries[(rows[:, None] * len(self.nodes) + rows).ravel()]

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        scales = self.scales_at(positions, xp)
        matrix = self._in_own_units(positions, xp) / np.outer(scales, scales)
        np.fill_diagonal(matrix, scales / scales)
        return matrix

    def rounding_at(self, positions: Sequence[int]) -> Array:
        """A computed correlation has an absolute error, and one that was typed a relative one."""
        typed, computed = self._epsilons(positions)
        seen = (computed > 0) * min(self._asymmetry, amplified(self.input_epsilon))
        return _UNITS * (typed * np.abs(self.joint_at(positions)) + computed) + seen

    @cached_property
    def _asymmetry(self) -> float:
        """Error that can be seen: how far the two triangles disagree, as correlations."""
        matrix = self._entries.floats.reshape(len(self.nodes), -1)
        return float((np.abs(matrix - matrix.T) / self.scales / self.scales[:, None]).max())

    def _epsilons(self, positions: Sequence[int]) -> tuple[Array, Array]:
        """The epsilons of the entries that were typed, and of those that were computed."""
        block = self._block(positions)
        is_short = np.array(list(map(_is_short, block.floats.tolist(), block.epsilons)))
        epsilons = block.epsilons * (block.rounding > 0)
        shape = len(positions), len(positions)
        return (epsilons * is_short).reshape(shape), (epsilons * ~is_short).reshape(shape)

    def plainly_ties(self, first: Link, second: Link) -> bool:
        """Equal entries tie, and so do computed correlations that are within one unit."""
        if self._entries.rationals is None:
            correlations = self._correlations
            one, other = abs(correlations[first]), abs(correlations[second])
            if abs(one - other) > EPSILON:
                return False
            if self._is_computed(first) or self._is_computed(second):
                return True
        return self._pair_entries(first) == self._pair_entries(second)

    def _is_computed(self, link: Link) -> bool:
        entry = self._entries.floats[link[0] * len(self.nodes) + link[1]]
        return not _is_short(float(entry), EPSILON)

    def _pair_entries(self, link: Link) -> tuple[object, ...]:
        """The entries that settle a pair's information."""
        (u, v), size, entries = link, len(self.nodes), self._entries
        given = entries.floats if entries.rationals is None else entries.rationals
        between = given[u * size + v], given[v * size + u]
        return (*between, given[u * size + u], given[v * size + v]) if any(between) else ()

    def gap_rounding(
        self, first: Sequence[int], second: Sequence[int] | None, xp: Arithmetic
    ) -> Scalar:
        """The entries' own rounding, and what an inversion that gave them may have added.

        A computed inverse is the exact inverse of a precision matrix ``K`` whose entries are off
        by a few units. With ``A`` the gap's gradient in the covariance ``S``, its gradient in
        ``K`` is ``-S A S``.
        """
        nodes = list(dict.fromkeys([*first, *(second or ())]))
        matrix = self.joint_at(nodes, xp)
        gradient = _information_gradient(matrix, [nodes.index(p) for p in first], xp)
        if second is not None:
            gradient -= _information_gradient(matrix, [nodes.index(p) for p in second], xp)
        bound, size = (np.abs(gradient) * self.rounding_at(nodes)).sum(), np.abs(gradient).sum()
        if (epsilon := self._epsilons(nodes)[1].max()) and size:
            rows, precisions = self._correlations[nodes], self._precision_sizes
            slopes = np.abs(rows.T @ (gradient / size).astype(float) @ rows)
            bound += size * min(_UNITS * epsilon * np.vdot(slopes, precisions), amplified(epsilon))
        return bound

    @cached_property
    def _correlations(self) -> Array:
        return self.joint_at(range(len(self.nodes)))

    @cached_property
    def _precision_sizes(self) -> Array:
        return np.nan_to_num(np.abs(invert(self._correlations).matrix))

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        rows, scales = np.empty((n, len(self.nodes))), self.scales
        for block in row_blocks(*rows.shape):
            rows[block] = (
                rng.standard_normal(rows[block].shape) @ self.factor.T * scales + self.means
            )
        return rows

    def _parameters(self) -> Hashable:
        return self._entries.key(), tuple(self.means), self.truth is None


def _is_short(value: float, epsilon: float) -> bool:
    """Whether a float prints in half its digits, as one that was typed does."""
    return 100.0 ** len(Decimal(repr(value)).normalize().as_tuple().digits) * epsilon <= 1


def _information_gradient(matrix: Array, positions: list[int], xp: Arithmetic) -> Array:
    """The gradient of ``I(u; v | s) = log(|us| |vs| / (|uvs| |s|)) / 2`` in the covariance."""
    u, v, *given = positions
    gradient = matrix * 0
    for sign, nodes in ((1, [u, *given]), (1, [v, *given]), (-1, positions), (-1, given)):
        if nodes:
            block = np.ix_(nodes, nodes)
            gradient[block] += invert(matrix[block], xp).matrix * sign / 2
    return gradient
