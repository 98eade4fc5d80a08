"""Columns of cells as a text table, an HTML table or a booktabs table."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from exponents.display.cells import Figures
from exponents.display.latex import fitted, wrapped
from exponents.display.text import html_block, html_text, latex_text, plain_text

_ROWS_A_PAGE = 40
# A line of LaTeX's article class holds about this many digits.
_CHARACTERS_A_LINE = 64
_NOTE_WIDTH = 100


@dataclass(frozen=True)
class Column:
    """Numbers line up on their decimal points, and their intervals beside them."""

    header: str
    cells: Sequence[Figures | str]

    @property
    def numeric(self) -> bool:
        return any(isinstance(cell, Figures) for cell in self.cells)

    @property
    def intervals(self) -> list[str]:
        """One a cell, or none at all where no cell has limits."""
        intervals = [cell.interval if isinstance(cell, Figures) else "" for cell in self.cells]
        return intervals if any(intervals) else []


@dataclass(frozen=True)
class Grid:
    """Rounded cells, ready to be written in any format."""

    columns: Sequence[Column]
    caption: str = ""
    notes: Sequence[str] = ()

    def to_text(self) -> str:
        lines = [plain_text(self.caption)] if self.caption else []
        lines += ["  ".join(row).rstrip() for row in zip(*map(_text, self.columns), strict=True)]
        for note in self.notes:
            lines += textwrap.wrap(
                plain_text(note), _NOTE_WIDTH, subsequent_indent="  ", break_on_hyphens=False
            )
        return "\n".join(lines)

    def to_html(self) -> str:
        rows = [f"<tr>{''.join(row)}</tr>" for row in zip(*map(_html, self.columns), strict=True)]
        caption = f"<caption>{html_text(self.caption)}</caption>" if self.caption else ""
        notes = "".join(f"<div><small>{html_text(note)}</small></div>" for note in self.notes)
        head, body = "".join(rows[:1]), "\n".join(rows[1:])
        return html_block(
            f'<table style="font-variant-numeric:tabular-nums">{caption}'
            f"<thead>{head}</thead><tbody>\n{body}\n</tbody></table>{notes}"
        )

    def to_latex(self, label: str = "", standalone: bool = False) -> str:
        """A table too wide for the line shrinks to fit, and a long one continues on new pages."""
        columns = self.columns or [Column("", [])]
        specification = "".join(map(_latex_specification, columns))
        header, *rows = (
            " & ".join(row) + r" \\" for row in zip(*map(_latex, columns), strict=True)
        )
        wide = sum(_width(_text(column)[0]) + 2 for column in columns) > _CHARACTERS_A_LINE
        # Displayed fractions need more room between rows.
        separator = "\n\\addlinespace\n" if any(r"\frac" in row for row in rows) else "\n"
        pages = []
        for start in range(0, len(rows) or 1, _ROWS_A_PAGE):
            body = separator.join(rows[start : start + _ROWS_A_PAGE])
            lines = [rf"\begin{{tabular}}{{{specification}}}", r"\toprule", header, r"\midrule"]
            tabular = "\n".join(filter(None, [*lines, body, r"\bottomrule", r"\end{tabular}"]))
            pages.append(fitted(tabular) if wide else tabular)
        if self.notes:
            notes = "\\par\n".join(map(latex_text, self.notes))
            pages[-1] += f"\n\\par\\smallskip\n{{\\footnotesize\\raggedright {notes}\\par}}"
        return wrapped("table", pages, self.caption, label, standalone)


def _width(text: str) -> int:
    """The terminal cells that ``text`` fills."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def _padded(texts: Sequence[str], *, right: bool = False) -> list[str]:
    width = max(map(_width, texts), default=0)
    gaps = (" " * (width - _width(text)) for text in texts)
    return [gap + text if right else text + gap for text, gap in zip(texts, gaps, strict=True)]


def _at_point(number: str, ends: str) -> tuple[str, str]:
    """Split a written number after its units digit; ``ends`` matches what may follow that."""
    point = re.search(ends, number)
    return (number[: point.start()], number[point.start() :]) if point else (number, "")


def _text(column: Column) -> list[str]:
    numbers = {
        row: _at_point(cell.number, r"[.e]")
        for row, cell in enumerate(column.cells)
        if isinstance(cell, Figures)
    }
    wholes = _padded([whole for whole, _ in numbers.values()], right=True)
    fractions = _padded([fraction for _, fraction in numbers.values()])
    aligned = dict(zip(numbers, map(str.__add__, wholes, fractions), strict=True))
    cells = [aligned.get(row) or plain_text(str(cell)) for row, cell in enumerate(column.cells)]
    if intervals := column.intervals:
        pairs = zip(_padded(cells), _padded(intervals), strict=True)
        cells = [f"{cell} {interval}" for cell, interval in pairs]
    header, *cells = _padded([plain_text(column.header), *cells], right=column.numeric)
    return [header, "-" * _width(header), *cells]


def _html(column: Column) -> list[str]:
    side = "right" if column.numeric else "left"
    style = f'style="text-align:{side}"'
    texts = (cell.text if isinstance(cell, Figures) else cell for cell in column.cells)
    cells = [f"<td {style}>{html_text(text)}</td>" for text in texts]
    return [f"<th {style}>{html_text(column.header)}</th>", *cells]


def _latex_specification(column: Column) -> str:
    return "r@{}l" + r"@{\;\;}l" * bool(column.intervals) if column.numeric else "l"


def _latex(column: Column) -> list[str]:
    if not column.numeric:
        return [latex_text(str_cell) for str_cell in [column.header, *column.cells]]
    intervals = column.intervals
    span = rf"\multicolumn{{{2 + bool(intervals)}}}{{c}}"
    cells = [f"{span}{{{latex_text(column.header)}}}"]
    for cell in column.cells:
        if not isinstance(cell, Figures):
            cells.append(f"{span}{{{latex_text(cell)}}}")
            continue
        whole, fraction = _at_point(cell.number.latex, r"\.|\\times")
        parts = [whole + "$", "${}" + fraction] if fraction else [whole, ""]
        cells.append(" & ".join(parts + [latex_text(cell.interval)] * bool(intervals)))
    return cells
