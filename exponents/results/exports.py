"""Tables for other programs: flat columns, CSV and JSON. Nothing is rounded here."""

import csv
import io
import json
import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal

import numpy as np

from exponents.display.cells import cell_text
from exponents.display.formulas import expression_text
from exponents.display.numbers import as_decimal, is_formula, is_number, significant
from exponents.display.text import csv_text, pair_text
from exponents.models.model import Model
from exponents.results.presentation import ResultDisplay
from exponents.results.typesetting import Cells, results_in

_LIMITS = ("value", "low", "high")


def _numbers(result: ResultDisplay, *, for_file: bool) -> list[object]:
    """Value and limits. A file can hold what a float cannot: many digits, or 1e-557."""
    given = [result.value, result.low, result.high]
    if not for_file or is_formula(result.value):
        return given
    quantity = result.quantity()
    if quantity.logarithmic:
        logs = quantity.value, quantity.low, quantity.high
        return [f"1e{log:.0f}" if log.is_finite() else 0.0 for log in logs]
    if result.digits is not None:
        figures = quantity.rounded()
        return [figures.value, *(figures.limits or [figures.value] * 2)]
    decimals = quantity.value, quantity.low, quantity.high
    return [
        number if as_decimal(number) == exact else significant(exact, 12)
        for number, exact in zip(given, decimals, strict=True)
    ]


def flat_columns(cells: Cells, *, for_file: bool = False) -> dict[Hashable, list[object]]:
    """Each column of results becomes its values, then what else a reader needs to trust them."""
    flat: dict[Hashable, list[object]] = {}
    for name, column in cells.items():
        parts = [_parts(cell, for_file) for cell in column]
        flat[name] = [part["value"] for part in parts]
        wanted = ["low", "high", "kind"] if results_in(column) else []
        wanted += [key for key in ("log10", "notes") if any(key in part for part in parts)]
        for key in wanted:
            header = f"{name} {key}"
            while header in cells:
                header += "_"
            flat[header] = [part.get(key) for part in parts]
    return flat


def _parts(cell: object, for_file: bool) -> dict[str, object]:
    if not isinstance(cell, ResultDisplay):
        return {"value": cell}
    parts = dict(zip(_LIMITS, _numbers(cell, for_file=for_file), strict=True), kind=cell.kind)
    if (logs := cell.log10_range()) is not None:
        parts["log10"] = logs[0]
    return parts | ({"notes": "; ".join(cell.notes)} if cell.notes else {})


def to_csv(cells: Cells) -> str:
    flat = flat_columns(cells, for_file=True)
    return "".join(map(_csv_line, [list(flat), *zip(*flat.values(), strict=True)]))


def _csv_line(row: Sequence[object]) -> str:
    # The writer quotes only the characters of its own line ending, so that must hold both.
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\r\n").writerow(map(_csv_cell, row))
    return stream.getvalue().removesuffix("\r\n") + "\n"


def _csv_cell(cell: object) -> object:
    if is_number(cell):
        return cell if isinstance(cell, numbers.Integral | Decimal) else float(cell)
    return csv_text(_in_full(cell))


def _in_full(cell: object) -> str:
    """Text for a cell, with no list cut short."""
    if isinstance(cell, Model):
        edges, (_, values) = map(pair_text, cell.edges), cell.edge_parameters(cell.links)
        return ", ".join(map("{}: {}".format, edges, values) if values else edges)
    return expression_text(cell) if is_formula(cell) else cell_text(cell, 17, most_items=None)


def to_json(rows: Iterable[Mapping[Hashable, object]], caption: str, notes: Sequence[str]) -> str:
    content = {"caption": caption, "notes": notes, "rows": list(rows)}
    return json.dumps(_json_value(content), indent=2, allow_nan=False)


def _json_value(cell: object) -> object:
    """A number that a float cannot hold is a string, which ``float`` or ``Decimal`` reads."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if cell is None or isinstance(cell, str | int):
        return cell
    if isinstance(cell, ResultDisplay):
        fields = {"method": cell.method, "unit": cell.unit, **cell.columns(), "notes": cell.notes}
        return _json_value(_parts(cell, for_file=True) | fields)
    if isinstance(cell, Model):
        name, values = cell.edge_parameters(cell.links)
        return _json_value({"nodes": cell.nodes, name: values, "edges": cell.edges})
    if isinstance(cell, Mapping):
        return {str(cell_text(key)): _json_value(value) for key, value in cell.items()}
    if isinstance(cell, Sequence | set | frozenset):
        return list(map(_json_value, cell))
    if is_number(cell) and not isinstance(cell, Decimal) and math.isfinite(cell):
        return float(cell)
    return expression_text(cell) if is_formula(cell) else str(cell)
