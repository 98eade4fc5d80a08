"""An edge's lead over a pair, ``n (I_edge - I_pair)``, as a signed sum of ``k log k``.

The sum runs over the *counts* of the crossover: the cells of the edge's table and of the pair's,
and then the margins of the edge's two ends and of the pair's.
"""

import functools

import numpy as np
from scipy.sparse import csr_array

from exponents.formulas.arithmetic import Array

#: How each group of counts enters the lead.
GROUP_SIGNS = (1.0, -1.0, -1.0, -1.0, 1.0, 1.0)
TABLES = 2


class Lead:
    """``ends`` holds the axes of ``joint`` for the edge and then for the pair."""

    def __init__(self, joint: Array, ends: list[int], n: int) -> None:
        self.joint, self.n = joint, n
        self._ends, self._sizes = ends, [joint.shape[end] for end in ends]
        a, b, c, d = self._sizes
        lengths = [a * b, c * d, a, b, c, d]
        #: Where each group of counts starts, each count's sign, and whether it is the pair's.
        self.starts = np.cumsum([0, *lengths])
        self.signs = np.repeat(GROUP_SIGNS, lengths)
        self.of_pair = np.repeat([False, True, False, False, True, True], lengths)

    @functools.cached_property
    def places(self) -> Array:
        """``[cell, group]``: the count to which a cell of the joint table adds."""
        states = np.indices(self.joint.shape).reshape(self.joint.ndim, -1)[self._ends]
        tables = states[::2] * np.array(self._sizes[1::2])[:, None] + states[1::2]
        return np.ascontiguousarray(np.vstack([tables, states]).T + self.starts[:-1], np.uint32)

    @functools.cached_property
    def coupling(self) -> csr_array:
        """The model's probability of each cell of the edge together with each of the pair."""
        cells = self.places[:, 0], self.places[:, 1] - self.starts[1]
        return csr_array((self.joint.ravel(), cells), shape=tuple(np.diff(self.starts[:3])))

    @functools.cached_property
    def unexplained(self) -> float:
        """The share of the variation in the pair's table that the edge's does not explain."""
        cells = self.coupling.tocoo()
        of_edge, of_pair = self.coupling.sum(axis=1), self.coupling.sum(axis=0)
        products = np.maximum(of_edge[cells.row] * of_pair[cells.col], np.finfo(float).tiny)
        # The squared canonical correlations add up to this. Those of a shared node are 1.
        squares, possible = float((cells.data**2 / products).sum()), np.count_nonzero(of_pair)
        shared = self._sizes[2] if self.joint.ndim == 3 else 1
        if possible == 1:  # Against constants, the edge's own table is free to vary.
            return 1.0
        return min(max((possible - squares) / max(possible - shared, 1), 0.0), 1.0)

    def with_margins(self, tables: Array) -> Array:
        """All counts, from those of the two tables."""
        a, b, c, d = self._sizes
        edge, pair = tables[: a * b].reshape(a, b), tables[a * b :].reshape(c, d)
        return np.concatenate([tables, edge.sum(1), edge.sum(0), pair.sum(1), pair.sum(0)])

    def model_means(self) -> Array:
        """The mean counts under the model."""
        axes = list(range(self.joint.ndim))
        tables = [np.einsum(self.joint, axes, ends) for ends in (self._ends[:2], self._ends[2:])]
        return self.n * self.with_margins(np.append(*tables))

    def table_slopes(self, slopes: Array) -> tuple[Array, Array]:
        """What a row in each cell of the two tables adds to ``slopes . counts``."""
        edge, pair, a, b, c, d = np.split(slopes, self.starts[1:-1])
        return edge + np.add.outer(a, b).ravel(), pair + np.add.outer(c, d).ravel()
