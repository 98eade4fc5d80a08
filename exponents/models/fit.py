"""The record that a learnt model keeps of its data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from exponents.data.cells import listed
from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array


class EdgeValues(np.ndarray):
    """An array in the order of ``edges``, which an edge also indexes, either way round."""

    nodes: Sequence[Node] = ()
    links: Array = np.empty((0, 2), dtype=int)

    @classmethod
    def of(cls, values: Array, nodes: Sequence[Node], links: Array) -> Self:
        labelled = values.view(cls)
        labelled.nodes, labelled.links = nodes, links
        return labelled

    @cached_property
    def _places(self) -> dict[frozenset[Node], int]:
        ends = (frozenset((self.nodes[u], self.nodes[v])) for u, v in self.links.tolist())
        return {edge: place for place, edge in enumerate(ends)}

    def __getitem__(self, key: Any) -> Any:
        # To an array with one axis, a pair means something only if it adds an axis or skips some.
        is_pair = type(key) is tuple and len(key) == 2 and len(self.nodes) > 0
        if is_pair and not any(end is None or end is ... for end in key):
            if (edge := frozenset(key)) not in self._places:
                raise KeyError(f"{key!r} is not an edge")
            key = self._places[edge]
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Array, context: object = None, scalar: bool = False, /) -> Any:
        return np.asarray(array)[()] if scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return EdgeValues.of, (np.asarray(self), self.nodes, self.links)

    def __deepcopy__(self, memo: object) -> Self:
        return self.of(np.array(self), self.nodes, self.links)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(frozen=True, eq=False)
class Fit:
    """How a model was learnt: the ``fit`` of a model that a learner returns.

    Attributes
    ----------
    learner : str
    rows, rows_given : int
        The rows used, and the rows of the table. Empty rows and rows of weight 0 are not used,
        nor rows with a gap under ``missing="drop"``.
    total : float
        The summed weight of the rows used; without weights, their number.
    pseudocount : float
    informations : ndarray
        Each edge's empirical mutual information in nats, unsmoothed, in the order of ``edges``.
        An edge indexes it too, as in ``informations["a", "b"]``.
    edge_rows : ndarray
        For each edge, the summed weight of the rows that hold both its ends; indexed likewise.
    penalty : str or None
        ``"chance"`` if the pairs were ranked by their information less chance levels that differ.
    normal_scores : bool
        Whether the edges were chosen by the columns' normal scores. ``informations`` are then those
        of the scores.
    bin_medians : dict or None
        For each column that was cut into bins, the median measurement in each bin.
    empty_cells : int
        How many empty cells were given a small share.
    empty_count : float
        The most weight that the empty cells of a row share; 0 where a pseudocount was given.
    """

    learner: str
    rows: int
    rows_given: int
    total: float
    pseudocount: float
    informations: Array = field(repr=False)
    edge_rows: Array = field(repr=False)
    penalty: str | None = field(default=None, kw_only=True)
    normal_scores: bool = field(default=False, kw_only=True)
    bin_medians: dict[Node, tuple[float, ...]] | None = field(
        default=None, kw_only=True, repr=False
    )
    empty_cells: int = field(default=0, kw_only=True)
    empty_count: float = field(default=0.0, kw_only=True)

    def indexed_by(self, nodes: Sequence[Node], links: Array) -> Self:
        """The same record, with its arrays indexed by these edges unless they know their own."""
        if isinstance(self.informations, EdgeValues) or len(self.informations) != len(links):
            return self
        return replace(
            self,
            informations=EdgeValues.of(np.asarray(self.informations), nodes, links),
            edge_rows=EdgeValues.of(np.asarray(self.edge_rows), nodes, links),
        )

    def __str__(self) -> str:
        given = f" of {self.rows_given:,}" if self.rows < self.rows_given else ""
        noun = "row" if self.rows_given == 1 else "rows"
        text = f"{self.learner} on {self.rows:,}{given} {noun}"
        if self.total != self.rows:
            text += f" of total weight {self.total:,.10g}"
        if len(self.edge_rows) and (least := self.edge_rows.min()) < self.total * (1 - 1e-9):
            text += f"; with gaps, each edge rests on at least {least:,.10g}"
        if self.normal_scores:
            text += "; normal scores rank the pairs"
        if self.bin_medians:
            text += f"; cut into bins: {listed(tuple(self.bin_medians))}"
        return text
