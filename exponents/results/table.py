"""Tables of results."""

from collections.abc import Iterable, Mapping
from typing import Any


class Table:
    def __init__(
        self, rows: Iterable[Mapping[str, Any]], *, caption: str = "", notes: Iterable[str] = ()
    ) -> None:
        self.rows = tuple(map(dict, rows))
        self.caption, self.notes = caption, tuple(notes)
