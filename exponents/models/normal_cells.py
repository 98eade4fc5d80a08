"""The probability of each combination of bins, for a few nodes of a Gaussian tree.

The nodes, with the branch points between them, form a small Gaussian tree. Sum-product runs on
it with each inner node's integral replaced by Gauss-Legendre quadrature. The panels end at the
node's own cut points and are no wider than a few conditional standard deviations, so every
integrand is smooth on each of them and the error falls exponentially with the number of points.
A leaf needs no quadrature: its message is a difference of normal distribution functions.

Everything is in standard units, in floats or in many digits.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.information import normalised_rows
from exponents.models.forest import Forest

# Over a panel of this many standard deviations, each point gains more than one digit.
_PANEL_WIDTH = 3.0
_FLOAT_DIGITS = 16
# A bin further out than this has a probability below every float.
_FURTHEST_CUT = 39.0
# The series for a pair needs 230 terms for each digit here, and more beyond.
_MOST_SERIES_CORRELATION = 0.99
# Rows of a kernel matrix that share one window of columns.
_KERNEL_ROWS = 128


class QuadratureGrid(NamedTuple):
    """Rising quadrature points, their weights, and the bin that each lies in."""

    points: Array
    weights: Array
    bins: Array


class Factor(NamedTuple):
    """For each point of a grid, a flattened table of the bins of ``nodes``."""

    table: Array
    nodes: list[int]


def bin_probabilities(
    forest: Forest, rho: Array, cuts: Mapping[int, Array], xp: Namespace = np
) -> Array:
    """The table of the nodes in ``cuts``, in that order. ``rho`` joins each node to its parent.

    Every leaf must be among them. The tables stay small if each root is central in its tree.
    """
    table, axes = np.ones(1, dtype=int), list[int]()
    for root in np.flatnonzero(forest.parents < 0).tolist():
        part = _BinnedTree(forest, rho, cuts, xp).table(root)
        table, axes = np.outer(table, part.table).ravel(), axes + part.nodes
    table = table.reshape([len(cuts[node]) + 1 for node in axes])
    return table.transpose([axes.index(node) for node in cuts])


def discretised(
    forest: Forest, rho: Array, cuts: Mapping[int, Array]
) -> tuple[list[QuadratureGrid], Iterator[Array]]:
    """Each node's grid, and its probabilities on that grid given each point of its parent's.

    Sum-product on this discrete tree is the same quadrature as in `bin_probabilities`.
    """
    tree = _BinnedTree(forest, rho, cuts, np)
    grids = [tree.grid(node) for node in range(len(forest))]

    def transition(node: int, parent: int) -> Array:
        means = np.zeros(1) if parent < 0 else rho[node] * grids[parent].points
        deviations = (grids[node].points - means[:, None]) / tree.residuals[node]
        return normalised_rows(np.exp(-(deviations**2) / 2) * grids[node].weights)

    return grids, itertools.starmap(transition, enumerate(forest.parents.tolist()))


class _BinnedTree:
    def __init__(self, forest: Forest, rho: Array, cuts: Mapping[int, Array], xp: Namespace):
        self.forest, self.rho, self.cuts, self.xp = forest, rho, cuts, xp
        self.residuals = xp.sqrt((1 - rho) * (1 + rho))
        self.digits = _FLOAT_DIGITS if xp is np else xp.library.dps
        every_cut = np.abs(np.concatenate([[0], *cuts.values()]).astype(float))
        self.furthest = min(every_cut.max(), _FURTHEST_CUT)
        #: Beyond this many standard deviations lies less mass than the arithmetic resolves.
        self.reach = math.sqrt(2 * math.log(10) * (self.digits + 3))

    def _children(self, node: int) -> list[int]:
        return [each for each in self.forest.neighbours[node] if each != self.forest.parents[node]]

    def table(self, root: int) -> Factor:
        """The probabilities for the tree below ``root``."""
        children = self._children(root)
        if not children:
            return Factor(_between(self.cuts[root][None], self.xp), [root])
        child, is_pair = children[0], len(children) == 1 and not self._children(children[0])
        if self.xp is not np and is_pair and abs(self.rho[child]) <= _MOST_SERIES_CORRELATION:
            table = _pair_series(self.cuts[root], self.cuts[child], self.rho[child], self.xp)
            return Factor(table, [root, child])
        grid = self.grid(root)
        # Summing as two halves meet spares the table of all the bins at every point.
        halves = [Factor((grid.weights * self._density(grid.points))[:, None], [])]
        halves.append(Factor(np.ones((len(grid.points), 1), dtype=int), []))
        for factor in sorted(self._factors(root, grid), key=lambda each: -each.table.shape[1]):
            halves.sort(key=lambda half: half.table.shape[1])
            halves[0] = _product(halves[0], factor)
        first, second = halves
        return Factor(first.table.T @ second.table, first.nodes + second.nodes)

    def _factors(self, node: int, grid: QuadratureGrid) -> list[Factor]:
        """The messages from the node's children, and its own bin if that is wanted."""
        factors = [self._message(child, grid.points) for child in self._children(node)]
        if node in self.cuts:
            factors.append(Factor(np.eye(len(self.cuts[node]) + 1, dtype=int)[grid.bins], [node]))
        return factors

    def _message(self, node: int, parent_values: Array) -> Factor:
        """The bins of ``node`` and of those below it, given each value of its parent."""
        means, residual = parent_values * self.rho[node], self.residuals[node]
        if not self._children(node):
            return Factor(_between((self.cuts[node] - means[:, None]) / residual, self.xp), [node])
        grid = self.grid(node)
        below = functools.reduce(_product, self._factors(node, grid))
        weighted, blocks = below.table * (grid.weights / residual)[:, None], []
        for start in range(0, len(means), _KERNEL_ROWS):
            centres = means[start : start + _KERNEL_ROWS]
            # In floats the window runs to underflow, so that no possible cell comes out as 0.
            reach = residual * (_FURTHEST_CUT if self.xp is np else self.reach)
            near = slice(
                *np.searchsorted(grid.points, [min(centres) - reach, max(centres) + reach])
            )
            kernel = self._density((grid.points[near] - centres[:, None]) / residual)
            blocks.append(kernel @ weighted[near])
        return Factor(np.concatenate(blocks), below.nodes)

    def _density(self, values: Array) -> Array:
        pi = np.pi if self.xp is np else +self.xp.library.pi
        return self.xp.exp(-values * values / 2) / self.xp.sqrt(2 * pi)

    def grid(self, node: int) -> QuadratureGrid:
        """Panels as narrow as the node's standard deviation given all its neighbours."""
        residuals = np.asarray(self.residuals[[node, *self._children(node)]], dtype=float)
        width = _PANEL_WIDTH / math.sqrt((residuals**-2).sum() - len(residuals) + 1)
        width /= max(1, self.furthest / _PANEL_WIDTH)  # The density falls faster in its tails.
        end = math.hypot(self.furthest, self.reach)
        ends = np.clip([-end, *self.cuts.get(node, ()), end], -end, end)
        unit_points, unit_weights = _legendre_rule(self.digits, self.xp)
        points, weights, bins = [], [], []
        for index, (low, high) in enumerate(itertools.pairwise(ends)):
            if panels := math.ceil((high - low) / width):
                low = low if self.xp is np else self.xp.number(low)
                step = (high - low) / panels
                points.append((np.arange(panels)[:, None] + unit_points).ravel() * step + low)
                weights.append(np.tile(unit_weights, panels) * step)
                bins.append(np.full(len(points[-1]), index))
        return QuadratureGrid(*map(np.concatenate, (points, weights, bins)))


def _product(first: Factor, second: Factor) -> Factor:
    table = first.table[:, :, None] * second.table[:, None, :]
    return Factor(table.reshape(len(table), -1), first.nodes + second.nodes)


def _between(cuts: Array, xp: Namespace) -> Array:
    """The standard normal mass of the bins that each row of ``cuts`` makes, exact in both tails."""
    from scipy.special import ndtr

    tails = (ndtr if xp is np else np.frompyfunc(xp.library.ncdf, 1, 1))(-np.abs(cuts))
    is_upper = np.asarray(cuts > 0, dtype=bool)
    # The distribution function is is_upper + signed; the two parts are differenced apart.
    signed = np.where(is_upper, -tails, tails)
    steps = np.diff(is_upper.astype(int), axis=1, prepend=0, append=1)
    return steps + np.diff(signed, axis=1, prepend=0, append=0)


def _pair_series(first: Array, second: Array, rho: Scalar, xp: Namespace) -> Array:
    """Mehler's expansion of the pair's density, integrated over the bins term by term.

    With ``h_k`` the orthonormal Hermite polynomials, the pair's distribution function exceeds the
    product of its margins by the sum over ``k >= 0`` of
    ``rho^(k + 1) / (k + 1) (phi h_k)(x) (phi h_k)(y)``. Unlike quadrature, this stays quick with
    hundreds of digits.
    """
    cuts, library = np.concatenate([first, second]), xp.library
    last, values = cuts * 0, np.frompyfunc(library.npdf, 1, 1)(cuts)
    excess, power, root = np.outer(first, second) * 0, rho, 0
    for k in itertools.count(1):
        excess += np.outer(values[: len(first)] * (power / k), values[len(first) :])
        if abs(power := power * rho) <= library.eps * abs(rho):
            break
        last, values = values, (cuts * values - last * root) / (root := library.sqrt(k))
    for axis in (0, 1):
        excess = np.diff(excess, axis=axis, prepend=0, append=0)
    table = np.outer(_between(first[None], xp), _between(second[None], xp)) + excess
    return np.maximum(table, library.zero)


@functools.lru_cache(maxsize=8)
def _legendre_rule(size: int, xp: Namespace) -> tuple[Array, Array]:
    """Gauss-Legendre points and weights on (0, 1). Newton's method extends the floats' digits."""
    points, weights = np.polynomial.legendre.leggauss(size)
    if xp is not np:
        points = xp.number(points)
        for _ in range(xp.library.dps.bit_length()):
            last, value = points * 0 + 1, points
            for degree in range(1, size):
                last, value = (
                    value,
                    ((2 * degree + 1) * points * value - degree * last) / (degree + 1),
                )
            slopes = size * (last - points * value) / (1 - points * points)
            points = points - value / slopes
        weights = 2 / ((1 - points * points) * slopes * slopes)
    return (points + 1) / 2, weights / 2
