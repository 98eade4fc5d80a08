"""Round the cells of a table, and write the notes that say what its numbers are."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

from exponents.display.cells import KIND_PHRASES, Figures, cell_text, in_one_notation
from exponents.display.grids import Grid, GridColumn
from exponents.display.numbers import DIGITS, is_formula, is_number, plain_number
from exponents.display.text import joined
from exponents.results.presentation import ResultDisplay

Cells: TypeAlias = Mapping[Hashable, Sequence[object]]

_END_ROWS = 10
_MOST_NOTES = 8


def typeset(
    cells: Cells, caption: str, notes: Sequence[str], digits: int | None, most_rows: int | None
) -> Grid:
    """A table of more than ``most_rows`` keeps only its two ends."""
    size = max(map(len, cells.values()), default=0)
    cut = most_rows is not None and size > most_rows
    rows = [*range(_END_ROWS), *range(size - _END_ROWS, size)] if cut else list(range(size))
    shown = {name: [column[row] for row in rows] for name, column in cells.items()}
    columns = [part for name, column in shown.items() for part in _columns(name, column, digits)]
    notes = [*_kind_notes(shown), *_result_notes(shown, rows), *notes]
    if cut:
        columns = [
            GridColumn(c.header, [*c.cells[:_END_ROWS], "...", *c.cells[_END_ROWS:]])
            for c in columns
        ]
        notes.insert(0, f"{len(rows)} of {size:,} rows; to_text() shows them all.")
    return Grid(columns, caption, list(dict.fromkeys(notes)))


def results_in(column: Sequence[object]) -> list[ResultDisplay]:
    return [cell for cell in column if isinstance(cell, ResultDisplay)]


def _columns(name: Hashable, column: Sequence[object], digits: int | None) -> Iterator[GridColumn]:
    """The column itself, and one of kinds where its results differ in kind."""
    yield GridColumn(cell_text(name), in_one_notation([_rounded(cell, digits) for cell in column]))
    if len({result.kind for result in results_in(column)}) > 1:
        yield GridColumn("kind", [c.kind if isinstance(c, ResultDisplay) else "" for c in column])


def _rounded(cell: object, digits: int | None) -> Figures | str:
    if isinstance(cell, ResultDisplay) and not is_formula(cell.value):
        return cell.quantity().rounded(digits)
    if isinstance(cell, float) and math.isnan(cell):
        return ""
    if is_number(cell) and not isinstance(cell, Fraction):
        return Figures(plain_number(cell, digits or DIGITS, as_typed=digits is None))
    return cell_text(cell, digits or DIGITS)


def _kind_notes(cells: Cells) -> list[str]:
    """One line for the columns that hold the same kind of number."""
    described: dict[str, list[str]] = {}
    for name, column in cells.items():
        if results := results_in(column):
            kinds = " or ".join(dict.fromkeys(KIND_PHRASES[result.kind] for result in results))
            units = " or ".join(dict.fromkeys(result.unit for result in results if result.unit))
            text = f"{kinds}, in {units}" if units else kinds
            described.setdefault(text, []).append(cell_text(name))
    return [joined([joined(names, ", "), f": {text}."]) for text, names in described.items()]


def _result_notes(cells: Cells, rows: Sequence[int]) -> list[str]:
    """The results' own notes, each once, with the rows that it is about."""
    places: dict[str, dict[int, None]] = {}
    for column in cells.values():
        for row, cell in zip(rows, column, strict=True):
            for note in cell.notes if isinstance(cell, ResultDisplay) else ():
                places.setdefault(note, {})[row + 1] = None
    notes = []
    for note, found in list(places.items())[:_MOST_NOTES]:
        where = f"{'Rows' if len(found) > 1 else 'Row'} {cell_text(sorted(found))}"
        notes.append(f"{'Note' if len(found) == len(rows) else where}: {note.rstrip('.')}.")
    if len(places) > _MOST_NOTES:
        notes.append(f"The results carry {len(places) - _MOST_NOTES} more notes.")
    return notes
