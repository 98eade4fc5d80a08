"""The record that a learnt model keeps of its data."""

from dataclasses import dataclass, field

from exponents.data.cells import listed
from exponents.data.labels import Node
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
    penalty : str or None
        ``"chance"`` if the pairs were ranked by their information less chance levels that differ.
    normal_scores : bool
        Whether the edges and correlations are those of the columns' normal scores. The means and
        scales are still those of the columns themselves.
    bin_medians : dict or None
        For each column that was cut into bins, the median measurement in each bin.
    empty_cells : int
        How many empty cells were given a small share.
    """

    learner: str
    rows: int
    rows_given: int
    total: float
    pseudocount: float
    informations: Array = field(repr=False)
    edge_rows: Array = field(repr=False)
    penalty: str | None = field(default=None, kw_only=True)
    normal_scores: bool = field(default=False, kw_only=True)
    bin_medians: dict[Node, tuple[float, ...]] | None = field(
        default=None, kw_only=True, repr=False
    )
    empty_cells: int = field(default=0, kw_only=True)

    def __str__(self) -> str:
        given = f" of {self.rows_given:,}" if self.rows < self.rows_given else ""
        noun = "row" if self.rows_given == 1 else "rows"
        text = f"{self.learner} on {self.rows:,}{given} {noun}"
        if self.total != self.rows:
            text += f" of total weight {self.total:,.10g}"
        if len(self.edge_rows) and (least := self.edge_rows.min()) < self.total * (1 - 1e-9):
            text += f"; with gaps, each edge rests on at least {least:,.10g}"
        if self.normal_scores:
            text += "; normal scores rank the pairs"
        if self.bin_medians:
            text += f"; cut into bins: {listed(tuple(self.bin_medians))}"
        return text
