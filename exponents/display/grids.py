"""Columns of cells as a text table, an HTML table or a booktabs table."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from exponents.display.cells import Figures
from exponents.display.latex import fitted, wrapped
from exponents.display.text import Markup, html_block, html_text, latex_text, plain_text

_LINES_A_PAGE, _PICTURE_LINES, _FRACTION_LINES = 40, 6.5, 2.5
# One column of a two-column article holds about this many of the widest letters.
_CHARACTERS_A_LINE = 30
_NOTE_WIDTH = 100


@dataclass(frozen=True)
class GridColumn:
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

    columns: Sequence[GridColumn]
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
        columns = self.columns or [GridColumn("", [])]
        alignments, cells = zip(*map(_latex, columns), strict=True)
        specification = "".join(alignments)
        header, *rows = (" & ".join(row) + r" \\" for row in zip(*cells, strict=True))
        wide = sum(_width(_text(column)[0]) + 2 for column in columns) > _CHARACTERS_A_LINE
        pages = []
        for body in _pages(rows):
            lines = [rf"\begin{{tabular}}{{{specification}}}", r"\toprule", header, r"\midrule"]
            tabular = "\n".join(filter(None, [*lines, body, r"\bottomrule", r"\end{tabular}"]))
            pages.append(fitted(tabular) if wide else tabular)
        if self.notes:
            notes = "\\par\\noindent\n".join(map(latex_text, self.notes))
            pages[-1] += f"\n\\par\\smallskip\n{{\\footnotesize\\noindent {notes}\\par}}"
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


def _at_point(number: str) -> tuple[str, str]:
    """Split a written number after its units digit."""
    point = re.search(r"[.e]", number)
    return (number[: point.start()], number[point.start() :]) if point else (number, "")


def _text(column: GridColumn) -> list[str]:
    numbers = {
        row: _at_point(cell.number)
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


def _html(column: GridColumn) -> list[str]:
    style = f'style="text-align:{"right" if column.numeric else "left"}"'
    texts = (cell.number if isinstance(cell, Figures) else cell for cell in column.cells)
    cells = [f"<td {style}>{html_text(text)}</td>" for text in texts]
    for row, interval in enumerate(column.intervals):
        cells[row] += f'<td style="text-align:left;padding-left:0">{html_text(interval)}</td>'
    if column.intervals:
        style = 'colspan="2" style="text-align:center"'
    return [f"<th {style}>{html_text(column.header)}</th>", *cells]


def _latex(column: GridColumn) -> tuple[str, list[str]]:
    """The column's alignment, and its header and cells."""
    numbers = [cell.number for cell in column.cells if isinstance(cell, Figures)]
    whole = bool(numbers) and not any(re.search(r"[.e]", number) for number in numbers)
    padded = iter(map(latex_text, numbers) if whole else _on_their_points(numbers))
    cells = [next(padded) if isinstance(c, Figures) else latex_text(c) for c in column.cells]
    alignment, header = "r" if whole else "l", latex_text(column.header)
    if not (intervals := column.intervals):
        return alignment, [header, *cells]
    cells = [f"{cell} & {latex_text(text)}" for cell, text in zip(cells, intervals, strict=True)]
    return alignment + r"@{\enspace}l", [rf"\multicolumn{{2}}{{l}}{{{header}}}", *cells]


def _on_their_points(numbers: Sequence[Markup]) -> Iterator[str]:
    """Pad numbers with invisible signs and digits, which aligns them with no further package."""
    wholes = [_at_point(number)[0] for number in numbers]
    counts = [(w.count("="), w.count("-"), sum(map(str.isdigit, w))) for w in wholes]
    most = [max(count) for count in zip(*counts, strict=True)]
    for number, count in zip(numbers, counts, strict=True):
        fillers = zip((r"{\le}\,", "{-}", "0"), most, count, strict=True)
        missing = "".join(filler * (wanted - found) for filler, wanted, found in fillers)
        yield rf"\hphantom{{${missing}$}}{number.latex}" if missing else number.latex


def _height(row: str) -> float:
    """About how many lines of text a row is high."""
    if "{tikzpicture}" in row:
        return _PICTURE_LINES
    return row.count(r"\\") * (_FRACTION_LINES if r"\frac" in row else 1)


def _pages(rows: Sequence[str]) -> list[str]:
    """Rows in groups that fit a page. Fractions and pictures are tall, and are set apart."""
    pages: list[list[str]] = [[]]
    filled = 0.0
    for row in rows:
        lines = _height(row)
        if filled and filled + lines > _LINES_A_PAGE:
            pages, filled = [*pages, []], 0
        pages[-1].append(rf"\addlinespace {row}" if lines > 1 and filled > 0 else row)
        filled += lines
    return ["\n".join(page) for page in pages]
