"""An answer that shows and exports as its table."""

from functools import cached_property
from typing import TYPE_CHECKING

from exponents.results.table import Table

if TYPE_CHECKING:
    import pandas as pd


class Tabular:
    """A subclass supplies ``table``."""

    @cached_property
    def table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    def to_latex(
        self,
        *,
        caption: str | None = None,
        label: str | None = None,
        digits: int | None = None,
        standalone: bool = False,
    ) -> str:
        """The table in LaTeX.

        Parameters
        ----------
        caption, label, digits, standalone
            As for `Table.to_latex`.

        Returns
        -------
        str
        """
        return self.table.to_latex(
            caption=caption, label=label, digits=digits, standalone=standalone
        )

    def to_frame(self) -> "pd.DataFrame":
        """See `Table.to_frame`."""
        return self.table.to_frame()

    def to_csv(self) -> str:
        """See `Table.to_csv`."""
        return self.table.to_csv()

    def to_json(self) -> str:
        """See `Table.to_json`."""
        return self.table.to_json()
