"""Any small discrete distribution, as a full table."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import BEYOND_FLOATS, Arithmetic, Array, Namespace, Scalar
from exponents.formulas.information import table_density
from exponents.models.model import DiscreteModel
from exponents.models.parameters import Numbers, exact_logs
from exponents.models.pieces import row_blocks
from exponents.models.probabilities import (
    TableOfNumbers,
    as_grid,
    normalised,
    read_states,
    require_distributions,
)
from exponents.models.projection import Projected
from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit

# A cell is taken to be a normalised product of a factor or two for each node.
_CELL_UNITS = 16
# How much a complement may have magnified the rounding of a small probability.
_COMPLEMENT_UNITS = 2**12
# In a larger table the densities are subtracted in floats, which blurs gaps below about 1e-30.
_MOST_PRECISE_CELLS = 4096


class JointTable(Projected, DiscreteModel):
    """A discrete distribution given cell by cell, with one axis per node.

    Parameters
    ----------
    array : array_like
        The probabilities; at most 2**24 cells.
    nodes : sequence, optional
        A label for each axis. By default they count from 0.
    truth : sequence of pairs, optional
        The edges that a learner should find. By default any optimal tree projection is right,
        and ``edges`` is the first of them.
    states : dict, optional
        Maps a node to the labels of its states.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), section 3.6.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.JointTable(ex.DiscreteTree.star([0.1, 0.2]).joint(), nodes="hab").edges
    (('h', 'a'), ('h', 'b'))
    """

    _cells: Numbers
    _unstored = Projected._unstored | {"_numerators"}

    def __init__(
        self,
        array: TableOfNumbers,
        *,
        nodes: Iterable[Node] | None = None,
        truth: Iterable[Pair] | None = None,
        states: Mapping[Node, Sequence[Hashable]] | None = None,
    ) -> None:
        grid = as_grid(array, "a joint table", MAX_TABLE_CELLS)
        if grid.ndim == 0 or grid.size == 0:
            raise ValueError(f"a joint table needs one axis per node, not shape {grid.shape}")
        within_limit(grid.size, MAX_TABLE_CELLS, "table cells")
        cells = Numbers.read(
            grid.ravel(), lambda i: f"cell {tuple(map(int, np.unravel_index(i, grid.shape)))}"
        )
        require_distributions(cells, np.zeros(1, dtype=int), lambda _: "the table")
        self._declare(grid.ndim, nodes, truth)
        self._set(_cells=cells, sizes=np.array(grid.shape, dtype=np.int64))
        if states is not None:
            self._set(states=read_states(states, self.nodes, self.sizes))

    @cached_property
    def symbolic(self) -> bool:
        return self._cells.symbolic

    @cached_property
    def _floats(self) -> Array:
        return normalised(self._cells.floats)

    @cached_property
    def _exact(self) -> Array:
        return normalised(self._cells.exact())

    @cached_property
    def _numerators(self) -> Array | None:
        """Cells given as floats, over a common denominator: integers add faster than Fractions."""
        if self._cells.rationals is not None:
            return None
        distinct, where = np.unique(self._cells.floats, return_inverse=True)
        ratios = [Decimal(repr(cell)).as_integer_ratio() for cell in distinct.tolist()]
        common = math.lcm(*{denominator for _, denominator in ratios})
        return np.array([top * (common // bottom) for top, bottom in ratios], dtype=object)[where]

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        return (self._cells,)

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        if xp is np:
            return self._summed(self._floats, positions)
        if self._numerators is None:
            table = self._summed(self._exact, positions)
        else:
            table = self._summed(self._numerators, positions)
            table = table * Fraction(1, table.sum())
        return table if xp is None else xp.number(table)

    def log_joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        if xp is np and self.resolving_digits > BEYOND_FLOATS:  # A cell may be below all floats.
            table = self._summed(self._exact, positions)
            return exact_logs(table).reshape(table.shape)
        return super().log_joint_at(positions, xp)

    def _summed(self, cells: Array, positions: Sequence[int]) -> Array:
        kept = sorted(positions)
        others = tuple(set(range(len(self.nodes))) - set(kept))
        table = np.asarray(cells.reshape(self.sizes).sum(others), dtype=cells.dtype)
        return table.transpose([kept.index(position) for position in positions])

    def rounding_at(self, positions: Sequence[int]) -> Array:
        table, epsilon = self.joint_at(positions), self.input_epsilon
        # The exponential of a sum has the sum's absolute error as its relative error.
        relative = epsilon * (_CELL_UNITS - np.log(np.where(table > 0, table, 1)))
        # A factor 1 - x has an absolute error, however small it is.
        return table * relative + np.minimum(epsilon / 2, table * epsilon * _COMPLEMENT_UNITS)

    def gap_rounding(
        self, first: Sequence[int], second: Sequence[int] | None, xp: Arithmetic
    ) -> Scalar:
        """The derivative of an information in a cell is its density there, less its mean."""
        nodes = list(dict.fromkeys([*first, *(second or ())]))
        exactly = self.table_cells(nodes) <= _MOST_PRECISE_CELLS

        def derivative(positions: Sequence[int]) -> Array:
            table = self.joint_at(positions, xp)
            density = table_density(table, xp)
            density = np.asarray(density - (table * density).sum(), object if exactly else float)
            density = np.expand_dims(density, tuple(range(density.ndim, len(nodes))))
            return np.moveaxis(density, range(table.ndim), [nodes.index(p) for p in positions])

        slopes = derivative(first) - (0 if second is None else derivative(second))
        return (np.abs(slopes) * self.rounding_at(nodes)).sum()

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        rows = np.empty((n, len(self.nodes)), dtype=np.int64)
        for block in row_blocks(n, 1):
            cells = rng.choice(len(self._floats), block.stop - block.start, p=self._floats)
            rows[block] = np.transpose(np.unravel_index(cells, tuple(self.sizes)))
        return rows

    def _parameters(self) -> Hashable:
        return tuple(self._exact), tuple(self.states.values()), self.truth is None
