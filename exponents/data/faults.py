"""Refuse tables and columns that would be misread, and name the cell or the cause."""

import itertools
import math
import re
from collections.abc import Hashable

import numpy as np

from exponents.data.cells import INEXACT_FROM, Cells, listed
from exponents.data.columns import (
    FEW_STATES,
    FEWEST_IDENTIFIERS,
    MANY_CELLS,
    Column,
    ColumnKind,
    TooManyValues,
    like_identifiers,
    warn_of_data,
)
from exponents.data.spellings import (
    DOUBTFUL_MARKS,
    FORMULA_ERROR,
    GAP_MARKS,
    INTEGER,
    is_number,
    looks_like_number,
    plain,
    undecorated,
)
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_STATES

# Text in up to this share of a column of numbers is a slip; in more, it is a state like "other".
_STRAY_SHARE = 0.05
# Among numbers, these mean that there is none, however often they occur.
_NO_NUMBER = re.compile(r"\W+|missing|n\.a\.?|n\.d\.?")
_SEPARATORS = ";\t|, "
# Rows that people fill with units, the wording of questions, or totals.
_NOTE_ROWS = (0, 1, -1)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average")
# Two columns of numbers among the first of these are enough to show a row of totals.
_COLUMNS_SEARCHED = 12
# Numbers in a file, or in single precision, agree to about this share.
_PRINTED_PRECISION = 1e-5


def refuse_misread_table(cells: Cells) -> None:
    """Refuse a file that was split wrongly or ends with totals, and a matrix of correlations."""
    if separator := _unused_separator(cells):
        raise ValueError(
            f"the column {cells.names[0]!r} seems to hold several, separated by {separator!r}; "
            f"read the file with sep={separator!r}, and decimal=',' if its numbers need that"
        )
    if len(cells.names) == 1 and cells.index is not None and cells.index.names[:2] == [None] * 2:
        raise ValueError(
            f"the data have the one column {cells.names[0]!r}, and the rest went into the index; "
            "if that is a title above the header, leave it out (skiprows= in read_csv)"
        )
    if _ends_with_totals(cells):
        raise ValueError("the last row holds the totals of the columns; leave it out")
    if _is_matrix_of_pairs(cells):
        raise ValueError(
            "the data are a matrix of correlations or other values of pairs, not rows of samples; "
            "pass the rows, or use Gaussian(matrix) for the model that has this covariance, or "
            "tree_from_weights(abs(matrix)) for its tree"
        )


def _unused_separator(cells: Cells) -> str | None:
    name, alone = str(cells.names[0]), len(cells.names) == 1
    if alone and (found := re.search("[;\t]", name)):
        return found.group()
    if cells.numeric:
        return None
    texts = [x for x in cells.source[:MANY_CELLS].iloc[:, 0].tolist() if isinstance(x, str)]  # type: ignore[union-attr]
    for separator in _SEPARATORS if alone else ";\t":
        counts = {text.count(separator) for text in texts}
        headless = alone and isinstance(cells.names[0], int) and separator != " "
        if len(counts) == 1 and 0 not in counts and (headless or name.count(separator) in counts):
            return separator
    return None


def _ends_with_totals(cells: Cells) -> bool:
    """Whether the last row is the sum of the others, in the first few columns of numbers."""
    if len(cells) < MANY_CELLS:
        return False
    columns = map(cells.column, range(min(len(cells.names), _COLUMNS_SEARCHED)))
    numeric = (np.asarray(x) for x in columns if x.dtype.kind in "iuf")
    totals = itertools.takewhile(_ends_with_total, (x for x in numeric if x[-1] == x[-1]))
    return len(list(itertools.islice(totals, 2))) == 2


def _ends_with_total(values: Array) -> bool:
    last = float(values[-1])
    # The first rows settle it for nearly every column, without a sum over all.
    if last in (0, 1) or not abs(last) > np.fmax.reduce(np.abs(values[: MANY_CELLS - 1])):
        return False
    return math.isclose(last, np.nansum(values[:-1], dtype=float), rel_tol=_PRINTED_PRECISION)


def _is_matrix_of_pairs(cells: Cells) -> bool:
    rows, names = len(cells), cells.names
    if rows < 2 or len(names) not in (rows, rows + 1):
        return False
    if all(isinstance(name, str) for name in names):
        if len(names) > rows:  # Read from a file, the labels of its rows are the first column.
            return cells.column(0).tolist() == list(names[1:])
        if cells.index is not None and set(cells.index) == set(names):
            return True
    block = cells.source
    if len(names) > rows or not isinstance(block, np.ndarray) or block.dtype.kind != "f":
        return False
    symmetric = all(
        np.allclose(part, other, rtol=_PRINTED_PRECISION, atol=0, equal_nan=True)
        for part, other in zip(block, block.T, strict=True)
    )
    return symmetric and bool((np.floor(block) < block).any())


def refuse_rows_of_notes(columns: list[Column], cells: Cells) -> None:
    """Refuse a first or last row whose text occurs nowhere else, in most columns of text."""
    texts = [column for column in columns if not (column.numeric or column.categorical)]
    for row in _NOTE_ROWS if len(cells) >= MANY_CELLS else ():
        alone = [column for column in texts if _stands_alone(column, row)]
        summary = any(_SUMMARY.fullmatch(plain(x.states[x.codes[row]])) for x in alone[:1])
        if len(alone) >= max(2, len(texts) / 2) or (summary and row == -1):
            labels = listed((column.states[column.codes[row]] for column in alone), 3)
            raise ValueError(
                f"row {_row_label(cells, row % len(cells))!r} holds {labels} in the columns "
                f"{listed((column.name for column in alone), 3)}, and no other row does; if it "
                "is a row of units, notes or totals, leave it out (skiprows= in read_csv), and "
                "otherwise make the columns categorical"
            )


def refuse_repeated_header(columns: list[Column], cells: Cells) -> None:
    """Refuse a row that holds the names of the columns, as joining two files leaves it."""
    texts = [column for column in columns if not column.numeric]
    if len(texts) < max(2, len(cells.names) / 2) or any(x.name not in x.states for x in texts):
        return
    named = np.all([x.codes == x.states.index(x.name) for x in texts], axis=0)
    # Ticked boxes are often written as their column's name, but then not only all at once.
    if all(x.counts[x.states.index(x.name)] == named.sum() and len(x.states) > 2 for x in texts):
        raise ValueError(
            f"row {_row_label(cells, int(named.argmax()))!r} repeats the header; leave it out"
        )


def _stands_alone(column: Column, row: int) -> bool:
    code = column.codes[row]
    if code < 0 or column.counts[code] > 1 or looks_like_number(column.states[code]):
        return False
    return int(np.count_nonzero(column.counts == 1)) <= len(_NOTE_ROWS)


def refuse_stray_cells(column: Column, cells: Cells) -> None:
    """Refuse a spreadsheet's error, and a little text in a column of numbers."""
    if column.numeric or column.categorical:
        return
    for code in _stray_codes(column)[:1]:
        row = _row_label(cells, int(np.argmax(column.codes == code)))
        label = column.states[code]
        cause = "holds" if FORMULA_ERROR.fullmatch(plain(label)) else "mixes numbers with"
        raise ValueError(
            f"column {column.name!r} {cause} {label!r}, in row {row!r}; correct it, or make it a "
            "gap (na_values= in read_csv), or if it is a state make the column categorical"
        )


def _stray_codes(column: Column) -> list[int]:
    labels, counts = column.states, column.counts
    words = [code for code, label in enumerate(labels) if not looks_like_number(label)]
    if errors := [code for code in words if FORMULA_ERROR.fullmatch(plain(labels[code]))]:
        return errors
    numerals, in_words = len(labels) - len(words), counts[words].sum()
    if numerals > max(FEW_STATES, len(words)) and any(
        not INTEGER.fullmatch(plain(label)) or is_number(label)
        for label in labels
        if looks_like_number(label)
    ):
        return words
    if numerals and (marks := [x for x in words if _NO_NUMBER.fullmatch(plain(labels[x]))]):
        return marks if len(marks) == len(words) else []
    if in_words > max(1, _STRAY_SHARE * counts.sum()) or 4 * in_words > counts.sum():
        return []
    # A label such as "5+" that recurs is the last class of a count.
    return [x for x in words if counts[x] == 1 or not re.search(r"\d", plain(labels[x]))]


def _row_label(cells: Cells, row: int) -> Hashable:
    source = cells.source
    return row if isinstance(source, np.ndarray) else source.index[row : row + 1].tolist()[0]


def refuse_serial_numbers(column: Column) -> None:
    """Refuse whole numbers that never repeat, and either rise or leave none out."""
    labels, size = column.labels, len(column.labels)
    if not (isinstance(labels, np.ndarray) and column.whole) or size < FEWEST_IDENTIFIERS:
        return
    codes = column.codes[column.codes >= 0]
    unbroken = int(labels[-1]) - int(labels[0]) == size - 1
    if len(codes) == size and unbroken:
        raise _identifier_error(column.name)
    if len(codes) == size and np.all(np.diff(codes) > 0):
        raise ValueError(
            f"column {column.name!r} rises in every row, like an identifier; drop it or make it "
            "the index, or if it is a measurement name it in bins= or pass family='gaussian'"
        )


def refuse_row_numbers(names: tuple[Hashable, ...], columns: Array) -> None:
    """Among measurements, refuse a column that rises by 1 in every row."""
    if columns.shape[1] > FEW_STATES:
        for position in np.flatnonzero(columns[:, 1] == columns[:, 0] + 1):
            if (np.diff(columns[position]) == 1).all():
                raise _identifier_error(names[position])


def _identifier_error(name: Hashable) -> ValueError:
    return ValueError(
        f"column {name!r} numbers the rows, like an identifier; drop it, or make it the index"
    )


def require_categories(column: Column) -> None:
    """Refuse a column whose labels cannot be meant as the states of a variable."""
    name, labels = column.name, column.labels
    if isinstance(labels, np.ndarray):
        _refuse_merged_integers(name, labels)
    elif column.categorical:
        _warn_of_marks(name, labels)
    else:
        refuse_numbers_as_text(column)
        _refuse_doubtful_labels(name, labels)
    size, cells = int(np.count_nonzero(column.counts)), int(column.counts.sum())
    if column.kind is ColumnKind.MEASUREMENTS and not column.whole and size > FEW_STATES:
        raise TooManyValues(
            f"column {name!r} holds measurements ({size:,} different values), not categories",
            "cut it with bins=, such as bins=4",
        )
    if len(labels) > MAX_STATES or like_identifiers(size, cells):
        remedy = "cut it with bins=" if column.numeric else "turn it into numbers if it is a time"
        raise TooManyValues(
            f"column {name!r} has {len(labels):,} different values in {cells:,} rows, like an "
            "identifier, and would seem to explain every other column",
            f"drop it, make it the index, {remedy}, or declare up to "
            f"{MAX_STATES:,} states with states=",
        )
    if not (column.numeric or column.categorical):
        _refuse_slips(column)


def _refuse_merged_integers(name: Hashable, labels: Array) -> None:
    if labels.dtype.kind == "f" and (np.abs(labels) >= INEXACT_FROM).any():
        raise ValueError(
            f"column {name!r} holds {np.abs(labels).max():.0f} as a float, and floats cannot tell "
            "whole numbers above 2^53 apart; read the column as text or as 'Int64'"
        )


def _warn_of_marks(name: Hashable, labels: tuple[Hashable, ...]) -> None:
    for label in labels:
        if (text := plain(label)) in GAP_MARKS or FORMULA_ERROR.fullmatch(text):
            warn_of_data(
                f"column {name!r} has the category {label!r}, which counts as a state; "
                "if it marks a gap, remove it with .cat.remove_categories"
            )
            return


def refuse_numbers_as_text(column: Column) -> None:
    """Refuse text that spells fractions, or more whole numbers than a category has."""
    texts = [x for x in column.states if isinstance(x, str) and looks_like_number(x)]
    fractions = [x for x in texts if not INTEGER.fullmatch(plain(x))]
    if 2 * len(texts) > len(column.labels) and (fractions or len(texts) > FEW_STATES):
        # A comma, a sign of currency or a word says best why the column is text.
        suspects = [x for x in column.states if not looks_like_number(x)]
        suspects += [x for x in fractions if re.search(r"[^-\d.e]", plain(x))]
        raise ValueError(
            f"column {column.name!r} holds numbers typed as text, "
            f"{'beside' if len(texts) < len(column.labels) else 'such as'} "
            f"{(suspects or fractions or texts)[0]!r}; convert it (pandas.to_numeric, or "
            "decimal=',' in read_csv), drop it if it is an identifier, or make it categorical"
        )


def _refuse_slips(column: Column) -> None:
    """Refuse a rare label that is another one with some markup or a full stop."""
    commonest: dict[str, Hashable] = {}
    rare = column.counts <= max(1, _STRAY_SHARE * column.counts.sum())
    for code in np.argsort(-column.counts, kind="stable").tolist():
        label = column.states[code]
        usual = commonest.setdefault(text := undecorated(label), label)
        if text and usual != label and rare[code]:
            raise ValueError(
                f"column {column.name!r} holds {label!r}, which looks like a slip for {usual!r}; "
                "correct it, or make the column categorical"
            )


def _refuse_doubtful_labels(name: Hashable, labels: tuple[Hashable, ...]) -> None:
    spellings: dict[str, list[Hashable]] = {}
    for label in labels:
        spellings.setdefault(plain(label), []).append(label)
    for text, alike in spellings.items():
        if len(alike) > 1:
            raise ValueError(
                f"column {name!r} has the labels {listed(alike)}, which differ only in "
                "case, spaces or type; unify them, or make the column categorical"
            )
        if text in DOUBTFUL_MARKS:
            raise ValueError(
                f"column {name!r} holds {alike[0]!r}, which may be a gap or a state; "
                "replace it by None, or make the column categorical"
            )
