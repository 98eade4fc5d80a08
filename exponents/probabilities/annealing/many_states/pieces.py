"""A sample cut into pieces of rows, with some independent options for each piece.

Counts are additive, so any choice of one option for each piece is a whole sample. A population
shares the options, and its time then hardly depends on the number of rows.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.alias_tables import AliasTable
from exponents.probabilities.annealing.many_states.lead import GROUP_SIGNS, Lead
from exponents.runtime.kernels import kernel

_GROUPS = len(GROUP_SIGNS)
# Measured costs of drawing and counting a row, and a cell of a joint table; and of a piece's count.
_ROW_SECONDS, _CELL_SECONDS, _COUNT_SECONDS = 6e-9, 6e-8, 8e-10


class Options(NamedTuple):
    """``[option, entry]``: a cell of the joint table, and its rows. Each piece has some entries."""

    cells: Array
    rows: Array


class Pieces:
    """Draws ``count`` pieces from a ``law`` of the cells, row by row or as tables."""

    def __init__(self, lead: Lead, law: Array, count: int) -> None:
        self._lead, self._law, ends = lead, law, np.arange(count + 1) * lead.n // count
        #: The rows of each piece.
        self.rows = np.diff(ends)
        by_rows, by_tables = _ROW_SECONDS * lead.n, _CELL_SECONDS * len(law) * count
        self._alias = AliasTable(law) if by_rows < by_tables else None
        self._ends = ends if by_rows < by_tables else np.arange(count + 1) * len(law)
        #: The entries of one option for every piece, and a guess at their time.
        self.entries = int(self._ends[-1])
        self.seconds = min(by_rows, by_tables) + _COUNT_SECONDS * count * len(lead.signs)

    def draw(self, rng: np.random.Generator, options: int) -> Options:
        if self._alias is None:
            tables = rng.multinomial(self.rows, self._law, (options, len(self.rows)))
            cells = np.tile(np.arange(len(self._law), dtype=np.int32), len(self.rows))
            rows = tables.reshape(options, -1)
            return Options(np.broadcast_to(cells, rows.shape), rows)
        cells = self._alias.draw(rng, options * self.entries).reshape(options, -1)
        return Options(cells, np.broadcast_to(1, cells.shape))

    def counts(self, drawn: Options, less: Array) -> Array:
        """``[piece, option]``: the counts of the lead, less some whole numbers for each piece."""
        counts = np.empty((len(less), len(drawn.cells), less.shape[1]), dtype=np.float32)
        _count(counts, *drawn, self._ends, self._lead.places, less, np.empty(less.shape[1]))
        return counts

    def joint_tables(self, drawn: Options, choices: Array) -> Array:
        """Of the samples that take the options ``choices[sample, piece]``."""
        tables, entries = (
            np.empty((len(choices), len(self._law)), np.int64),
            np.arange(self.entries),
        )
        for table, own in zip(tables, choices, strict=True):
            places = own.repeat(np.diff(self._ends)), entries
            table[:] = np.bincount(drawn.cells[places], drawn.rows[places], len(table))
        return tables.reshape(-1, *self._lead.joint.shape)


@kernel
def _count(
    counts: Array, cells: Array, rows: Array, ends: Array, places: Array, less: Array, sums: Array
) -> None:
    for piece in range(len(counts)):
        for option in range(len(cells)):
            for count in range(len(sums)):
                sums[count] = -less[piece, count]
            for entry in range(ends[piece], ends[piece + 1]):
                cell, added = np.uint64(cells[option, entry]), rows[option, entry]
                for group in range(_GROUPS):
                    sums[places[cell, group]] += added
            for count in range(len(sums)):
                counts[piece, option, count] = sums[count]
