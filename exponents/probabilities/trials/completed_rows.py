"""Samples of a discrete model, given the counts of a few nodes, drawn row by row."""

import abc
import functools
import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.model import DiscreteModel
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.trials.discrete_statistics import ChainRule
from exponents.probabilities.trials.rankings import RankedPairs
from exponents.probabilities.trials.row_statistics import RowStatistics

#: No larger joint table is built to complete rows from.
MOST_TABLE_CELLS = 2**22
# Rejection under a usual tilt takes about this many rows for each one kept, sorting included.
_USUAL_ROWS = 4
# A cell that this many rows for each one wanted do not fill is too rare.
_MOST_ROWS = 1000
_LEAST_BLOCK, _MOST_VALUES = 256, 2**20
# The measured cost of each outcome that a row could have.
_OUTCOME_SECONDS = 2e-9


class CompletedRows(abc.ABC):
    """`RowStatistics` that can also be drawn given a few nodes' counts, in ``seconds``."""

    def __init__(self, rows: RowStatistics, seconds: float) -> None:
        self._rows, self.batch, self.seconds = rows, rows.batch, seconds

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        return self._rows.ranked(rng, trials, stop)

    def ranked_given(
        self, rng: np.random.Generator, places: Array, given: Array, stop: Array
    ) -> RankedPairs:
        """The pairs of samples whose counts over the nodes ``places[i]`` are ``given[i]``."""
        rows = self._rows
        counts = np.zeros((len(given), rows.starts[-1], rows.starts[-1]), dtype=np.int64)
        for trial, (nodes, table) in enumerate(zip(places, given, strict=True)):
            self._complete(counts[trial : trial + 1], nodes, table, rng, stop)
        if stop[0]:  # The counts are unfinished.
            return RankedPairs(np.zeros((len(given), len(rows.pairs)), dtype=np.int64))
        return rows.ranking.rank(counts, rows.starts, rows.pairs)

    @abc.abstractmethod
    def _complete(
        self, counts: Array, nodes: Array, table: Array, rng: np.random.Generator, stop: Array
    ) -> None:
        """Add the counts of one sample."""


class RejectedRows(CompletedRows):
    """For any model. Rows are drawn, and each is kept while its cell still lacks some.

    Given its cell, a kept row follows the model. Under a tilt ``Q`` this draws about
    ``n max(Q / P)`` rows.
    """

    def __init__(self, rows: RowStatistics) -> None:
        super().__init__(rows, _USUAL_ROWS * rows.seconds)

    def _complete(
        self, counts: Array, nodes: Array, table: Array, rng: np.random.Generator, stop: Array
    ) -> None:
        rows, lacking, drawn = self._rows, table.ravel().astype(np.int64), 0
        while lacking.any() and not stop[0]:
            if drawn > _MOST_ROWS * max(rows.n, _LEAST_BLOCK):
                raise OutOfReach("the likeliest errors of this model fill cells too rare to draw")
            block = max(_LEAST_BLOCK, min(max(rows.n, drawn) // 2, _MOST_VALUES // len(rows.sizes)))
            codes, drawn = rows.source.draw(rng, block), drawn + block
            cells = np.ravel_multi_index(codes[nodes], table.shape)
            found = np.bincount(cells, minlength=len(lacking))
            order = np.argsort(cells.astype(np.min_scalar_type(len(lacking))), kind="stable")
            taken = np.minimum(found, lacking)
            kept = order[np.arange(block) < np.repeat(np.cumsum(found) - found + taken, found)]
            if len(kept):
                rows.count(counts, codes.take(kept, axis=1)[:, None])
            lacking -= taken


class ConditionedRows(CompletedRows):
    """Draws each row's other nodes from their conditional law, of about so many ``outcomes``."""

    def __init__(self, rows: RowStatistics, outcomes: int) -> None:
        super().__init__(rows, rows.seconds + rows.n * outcomes * _OUTCOME_SECONDS)
        self._block = max(1, _MOST_VALUES // outcomes)

    def _complete(
        self, counts: Array, nodes: Array, table: Array, rng: np.random.Generator, stop: Array
    ) -> None:
        ends = np.cumsum(table)
        for first in range(0, self._rows.n, self._block):
            if stop[0]:
                break
            rows = np.arange(first, min(first + self._block, self._rows.n))
            states = np.unravel_index(np.searchsorted(ends, rows, side="right"), table.shape)
            codes = self._drawn(dict(zip(nodes.tolist(), states, strict=True)), len(rows), rng)
            self._rows.count(counts, codes[:, None])

    @abc.abstractmethod
    def _drawn(self, given: dict[int, Array], rows: int, rng: np.random.Generator) -> Array:
        """``[node, row]``, for rows in which some nodes have the ``given`` states."""


class RowsFromTable(ConditionedRows):
    """For a model whose joint table can be held."""

    def __init__(self, rows: RowStatistics, model: DiscreteModel, positions: Array) -> None:
        super().__init__(rows, math.prod(np.sort(rows.sizes)[3:].tolist()))
        self._model, self._positions = model, positions

    @functools.cached_property
    def _joint(self) -> Array:
        return self._model.joint_at(self._positions.tolist())

    def _drawn(self, given: dict[int, Array], rows: int, rng: np.random.Generator) -> Array:
        others = [node for node in range(self._joint.ndim) if node not in given]
        laws = self._joint.transpose(*given, *others)[tuple(given.values())]
        codes = np.empty((self._joint.ndim, rows), dtype=np.uint16)
        codes[list(given)] = list(given.values())
        if others:
            cells = _outcomes(np.cumsum(laws.reshape(rows, -1), axis=1), rng)
            codes[others] = np.unravel_index(cells, laws.shape[1:])
        return codes


class RowsFromTree(ConditionedRows):
    """For a marginal of the Markov tree ``law``: likelihoods pass up, and states are drawn down."""

    def __init__(self, rows: RowStatistics, law: ChainRule) -> None:
        super().__init__(rows, int(law.sizes.sum()))
        self._law = law

    def _drawn(self, given: dict[int, Array], rows: int, rng: np.random.Generator) -> Array:
        tables, parents = self._law.tables, self._law.parents.tolist()
        given = {int(self._law.observed[node]): states for node, states in given.items()}
        below: dict[int, Array] = {}
        for node, parent in reversed(list(enumerate(parents))):
            if parent >= 0 and parent not in given and (node in given or node in below):
                upwards = tables[node].T
                message = upwards[given[node]] if node in given else below[node] @ upwards
                message *= below.get(parent, 1.0)
                below[parent] = message / message.sum(axis=1, keepdims=True)
        # The last line, of zeros, is the parent of a root.
        codes = np.zeros((len(tables) + 1, rows), dtype=np.uint16)
        for node, (table, parent) in enumerate(zip(tables, parents, strict=True)):
            if node in given:
                codes[node] = given[node]
            elif node in below:
                codes[node] = _outcomes(np.cumsum(table[codes[parent]] * below[node], axis=1), rng)
            else:
                codes[node] = _outcomes(np.cumsum(table, axis=1)[codes[parent]], rng)
        return codes[self._law.observed]


def _outcomes(sums: Array, rng: np.random.Generator) -> Array:
    """An outcome for each row of running sums of weights."""
    return (sums > rng.random((len(sums), 1)) * sums[:, -1:]).argmax(axis=1)
