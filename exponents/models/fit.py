"""The record that a learnt model keeps of its data."""

from dataclasses import dataclass, field

from exponents.formulas.arithmetic import Array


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
    edge_rows : ndarray
        For each edge, the summed weight of the rows that hold both its ends.
    """

    learner: str
    rows: int
    rows_given: int
    total: float
    pseudocount: float
    informations: Array = field(repr=False)
    edge_rows: Array = field(repr=False)

    def __str__(self) -> str:
        given = f" of {self.rows_given:,}" if self.rows < self.rows_given else ""
        text = f"{self.learner} on {self.rows:,}{given} row{'s' * (self.rows_given != 1)}"
        if self.total != self.rows:
            text += f" of total weight {self.total:,.10g}"
        if len(self.edge_rows) and (least := self.edge_rows.min()) < self.total * (1 - 1e-9):
            text += f"; with gaps, each edge rests on at least {least:,.10g}"
        return text
