"""Any small discrete distribution, as a full table."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import Array, Namespace
from exponents.models.model import DiscreteModel
from exponents.models.parameters import Numbers
from exponents.models.probabilities import as_grid, normalised, read_states, require_distributions
from exponents.models.projection import Projected
from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit


class JointTable(Projected, DiscreteModel):
    """A discrete distribution given cell by cell, with one axis a node.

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

    def __init__(
        self,
        array: Any,
        *,
        nodes: Iterable[Node] | None = None,
        truth: Iterable[Pair] | None = None,
        states: Mapping[Node, Sequence[Hashable]] | None = None,
    ) -> None:
        grid = as_grid(array)
        if grid.ndim == 0 or grid.size == 0:
            raise ValueError(f"a joint table needs one axis a node, not shape {grid.shape}")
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

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        kept = sorted(positions)
        others = tuple(set(range(len(self.nodes))) - set(kept))
        table = (self._floats if xp is np else self._exact).reshape(self.sizes)
        table = np.asarray(table.sum(others)).transpose([kept.index(p) for p in positions])
        return table if xp is np or xp is None else xp.number(table)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        cells = rng.choice(len(self._floats), size=n, p=self._floats)
        return np.column_stack(np.unravel_index(cells, tuple(self.sizes)))

    def _parameters(self) -> Hashable:
        return tuple(self._exact), tuple(self.states.values()), self.truth is None
