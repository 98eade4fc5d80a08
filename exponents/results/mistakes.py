"""Which edges a learner loses, and which wrong trees it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from exponents.data.labels import Pair
from exponents.display.pictures import Mark, Picture
from exponents.display.text import joined, pair_text
from exponents.models.model import Model
from exponents.results.probabilities import Probability
from exponents.results.table import Table


class WrongTree(NamedTuple):
    """A wrong answer, as the true edges that it lacks and the false ones that it has."""

    lost: tuple[Pair, ...]
    added: tuple[Pair, ...]
    probability: Probability


class Mistakes(Table):
    """A table of mistakes, likeliest first. Its plot is the tree with each edge's risk.

    Attributes
    ----------
    error : Probability
        Of any mistake.
    lost : dict
        Maps each true edge to the probability that it is lost.
    trees : tuple of WrongTree
        The likeliest wrong answers.
    """

    def __init__(
        self,
        model: Model,
        error: Probability,
        lost: Mapping[Pair, Probability],
        trees: Sequence[WrongTree],
    ) -> None:
        self.error, self.lost, self.trees = error, dict(lost), tuple(trees)
        risks = sorted(lost.items(), key=lambda item: -item[1].log10)
        rows = [
            ("any", None, None, error),
            *(("edge", [edge], None, risk) for edge, risk in risks),
            *(("tree", list(tree.lost), list(tree.added), tree.probability) for tree in trees),
        ]
        super().__init__(
            rows,
            columns=("mistake", "lost", "added", "probability"),
            caption=f"Mistakes at n = {error.n:,}",
            picture=self._draw(model),
        )

    def _draw(self, model: Model) -> Picture:
        """Edges are as thick as their share of the errors; the likeliest wrong tree is marked."""
        marks = []
        for tree in self.trees[:1]:
            marks += [
                Mark(edge, "weak", joined(["likeliest to lose ", _listed(tree.lost)]))
                for edge in tree.lost
            ]
            marks += [
                Mark(pair, "rival", joined(["for ", _listed(tree.added)])) for pair in tree.added
            ]
        shares = {edge: 10 ** (risk.log10 - self.error.log10) for edge, risk in self.lost.items()}
        title = f"Probability that each edge is lost, n = {self.error.n:,}"
        picture = model.picture(weights=shares, marks=marks, title=title)
        return replace(picture, labels={edge: _label(self.lost[edge]) for edge in picture.edges})


def _listed(pairs: Sequence[Pair]) -> str:
    return joined(map(pair_text, pairs), ", ")


def _label(risk: Probability) -> str:
    """Two digits of a probability, or of its upper limit if no trial lost the edge."""
    quantity = risk.quantity()
    if quantity.logarithmic:
        return quantity.rounded(2).number
    return f"{quantity.value:.2g}" if quantity.value else f"< {quantity.high:.2g}"
