"""All shapes of tree on the same edges, from the hardest to the easiest to learn."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from exponents.models.forest import Link
from exponents.models.parameters import Parameter
from exponents.questions.rates import error_exponent
from exponents.results.table import Table
from exponents.topics.structures.extremal_trees import EdgeSet
from exponents.topics.structures.placements import Placements, shapes

MAX_COMPARED_NODES = 12
# Enough to tell shapes apart, and few enough for one column of a paper.
_PRINTED_DIGITS = 4


class ShapeTable(Table):
    """The table of `compare_structures`, whose LaTeX fits one column of a two-column paper."""

    def to_latex(
        self,
        *,
        caption: str | None = None,
        label: str | None = None,
        digits: int | None = None,
        standalone: bool = False,
    ) -> str:
        """Each shape's best placement and its exponent, with the common worst one in a note.

        ``table[list(table.columns)]`` is a plain table with every column.

        Parameters
        ----------
        caption, label, digits, standalone
            As for `Table.to_latex`.

        Returns
        -------
        str
        """
        digits = digits or _PRINTED_DIGITS
        pictures = [replace(model.picture(), named=False) for model in self["best placement"]]
        worst = f"{float(self.rows[0]['worst']):.{digits}g}"
        narrow = Table(
            {"best placement": pictures, "best": self["best"]},
            caption=self.caption,
            label=self.label,
            notes=[f"The worst placement on every shape has the exponent {worst}."],
        )
        return narrow.to_latex(caption=caption, label=label, digits=digits, standalone=standalone)


def compare_structures(
    parameters: Iterable[Parameter], *, family: str = "gaussian", method: str = "exact"
) -> Table:
    """Every shape of tree, with the worst and the best placement of these parameters on it.

    Parameters
    ----------
    parameters : sequence of numbers
        One correlation or flip probability per edge, at most 11.
    family : {"gaussian", "binary"}
    method : {"exact", "euclidean", "unit-variance"}

    Returns
    -------
    Table
        One row per shape, from the hardest to the easiest. ``worst`` and ``best`` are error
        exponents, and ``worst placement`` and ``best placement`` the models that have them.
        Shapes of equal ``best`` are ranked by their number of ``touching pairs`` of edges.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), section 4.6.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.compare_structures([0.1, 0.4, 0.7, 0.9])
    >>> table["shape"], [round(exponent.value, 6) for exponent in table["best"]]
    (['star', 'degrees 3, 2', 'chain'], [0.000252, 0.001512, 0.001512])
    """
    edges = EdgeSet(parameters, family, method)
    count = len(edges)
    if count >= MAX_COMPARED_NODES:
        raise ValueError(
            f"too many nodes to list every shape: {count + 1:,}, where the limit is "
            f"{MAX_COMPARED_NODES}; extremal_trees gives the hardest and the easiest at any size"
        )
    rates = edges.touching(*np.indices((count, count)).reshape(2, -1)).reshape(count, count)
    placements, rows = Placements(rates), []
    for shape in shapes(count + 1):
        placement = placements.best(shape)
        worst, best = edges.on(shape, placements.worst()), edges.on(shape, placement)
        name, touching = _description(shape)
        row = {
            "shape": name,
            "touching pairs": touching,
            "worst": error_exponent(worst, method=method),
            "best": error_exponent(best, method=method),
            "worst placement": worst,
            "best placement": best,
        }
        rows.append((placements.exponent(shape, placement), -touching, row))
    rows.sort(key=lambda ranked: ranked[:2])
    return ShapeTable(
        [row for *_, row in rows],
        caption="Error exponents by shape, hardest first",
        notes=[
            "Every shape has the star's worst exponent: the hardest two edges can always touch."
        ],
    )


def _description(shape: Sequence[Link]) -> tuple[str, int]:
    """The shape's name, and its number of touching pairs of edges."""
    degrees = Counter(node for link in shape for node in link).values()
    inner = sorted((degree for degree in degrees if degree > 1), reverse=True)
    name = "chain" if max(degrees) <= 2 else f"degrees {', '.join(map(str, inner))}"
    touching = sum(degree * (degree - 1) // 2 for degree in inner)
    return "star" if len(inner) == 1 and len(shape) > 2 else name, touching
