"""How a model shows itself."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from exponents.display.cells import cell_text
from exponents.display.layout import neighbourhood
from exponents.display.pictures import Mark, Pair, Picture
from exponents.display.text import (
    Markup,
    counted,
    html_block,
    html_text,
    joined,
    pair_text,
    plain_text,
)
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import whole_number

if TYPE_CHECKING:
    from exponents.models.parameters import Numbers

_LISTED_EDGES = 12
# A model with more nodes than the first is shown as an excerpt with the second.
_DRAWN_NODES, _EXCERPT_NODES = 150, 25
_PARAMETER_DIGITS = 4
_QUICK_PROJECTION = {"gaussian": 30, "discrete": 12}


class ModelDisplay:
    """Text, notebook, LaTeX and plots for `Model`, which supplies the graph."""

    def edge_parameters(self: Any, links: Array) -> tuple[str, list[Any]]:
        """What the edges' parameters are called, and their values on the rows of ``links``.

        A model whose edges are not each described by one number gives no values.
        """
        tree = getattr(self, "clean", self)
        name, parameters = "correlations", getattr(tree, "rho", None)
        if parameters is None:
            name, parameters = "flip probabilities", getattr(tree, "_flips", None)
        if parameters is None:
            return "edges", []
        return name, _as_given(parameters[[tree.forest.child(u, v) for u, v in links.tolist()]])

    def picture(
        self: Any,
        edge: Pair | None = None,
        pair: Pair | None = None,
        *,
        weights: Mapping[Pair, Any] | None = None,
        marks: Iterable[Mark] = (),
        title: str = "",
        limit: int | None = None,
    ) -> Picture:
        """The graph with its parameters, to plot or to write as TikZ.

        Parameters
        ----------
        edge, pair : tuple, optional
            Marked as the weakest edge and its rival.
        weights : dict, optional
            Maps edges to numbers from 0 to 1, shown in place of the parameters and as thickness.
        marks : sequence of Mark, optional
        title : str, optional
        limit : int, optional
            Draw at most this many nodes, those around the marks. By default a model of up to
            150 nodes is drawn whole, and a larger one is cropped to 25.
        """
        marks, weights = list(marks), dict(weights or {})
        if edge is not None:
            marks.append(Mark(edge, "weak", f"weakest edge {pair_text(edge)}"))
        if pair is not None:
            marks.append(Mark(pair, "rival", f"rival {pair_text(pair)}"))
        # With symbols, the optimal tree of a general distribution is undecided.
        links = np.empty((0, 2), dtype=int) if self._projected() and self.symbolic else self.links
        if limit is None:
            limit = _DRAWN_NODES if len(self.nodes) <= _DRAWN_NODES else _EXCERPT_NODES
        seeds = [node for mark in marks for node in self.link(mark.pair)]
        kept = neighbourhood(links, len(self.nodes), seeds, whole_number(limit, "limit"))
        links = links[np.isin(links, kept).all(axis=1)]
        nodes, edges = [self.nodes[node] for node in kept], list(map(self.pair, links.tolist()))
        if len(kept) < len(self.nodes):
            title = joined(filter(None, [title, f"{len(kept)} of {len(self.nodes):,} nodes"]), "; ")
            marks = [mark for mark in marks if set(mark.pair) <= set(nodes)]
            weights = {key: weight for key, weight in weights.items() if set(key) <= set(nodes)}
        labels = weights or dict(zip(edges, self.edge_parameters(links)[1], strict=False))
        return Picture(nodes, edges, labels, weights, self.hidden, marks, title)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the graph and return the Matplotlib axes; ``options`` are those of `picture`.

        ``error_exponent(model).plot()`` also marks the weakest edge and its rival.
        """
        return self.picture(**options).plot(ax)

    def to_latex(
        self, *, caption: str = "", label: str = "", standalone: bool = False, **options: Any
    ) -> str:
        """The graph as TikZ, in a ``figure`` if it has a caption or a label."""
        picture = self.picture(**options)
        return picture.to_latex(caption=caption, label=label, standalone=standalone)

    def __repr__(self) -> str:
        return plain_text(f"{type(self).__name__}({'; '.join([*self._facts(), self._listing()])})")

    def _repr_html_(self: Any) -> str:
        if not self._edges_at_hand():
            return html_block(html_text(repr(self)))
        name = self.edge_parameters(self.links[:0])[0]
        facts = self._facts() + [f"edges show {name}"] * (name != "edges")
        heading = f"<b>{type(self).__name__}</b>: {html_text('; '.join(facts))}"
        return html_block(heading) + self.picture().to_svg()

    def _cell_text(self: Any) -> str:
        """In a table, a small model is typeset as a thumbnail."""
        if not self._edges_at_hand():
            return repr(self)
        text = self._listed_edges() or repr(self)
        if len(self.nodes) > _LISTED_EDGES + 1:
            return text
        picture = self.picture()
        latex, html = picture.to_latex(compact=True), picture.to_svg(compact=True)
        return Markup(text, latex=latex, html=html)

    def _projected(self) -> bool:
        """Whether the edges are an optimal tree, which has to be worked out."""
        return getattr(self, "truth", ()) is None

    def _edges_at_hand(self: Any) -> bool:
        """Showing a model never waits for the optimal tree of a large one."""
        most = _QUICK_PROJECTION[self.family]
        return not self._projected() or (len(self.nodes) <= most and not self.symbolic)

    def _facts(self: Any) -> list[str]:
        facts = [counted(len(self.nodes), "node")]
        if (sizes := getattr(self, "sizes", None)) is not None:
            facts.append(f"{sizes.min()} to " * bool(np.ptp(sizes)) + counted(sizes.max(), "state"))
        if self.hidden:
            facts.append(f"hidden {_some(self.hidden)}")
        if (levels := getattr(self, "levels", None)) is not None:
            alike = (levels.floats == levels.floats[0]).all()
            shown = _as_given(levels[: 1 if alike else _LISTED_EDGES + 1])
            facts.append(f"noise {_some([cell_text(x, _PARAMETER_DIGITS) for x in shown])}")
        return facts if self.fit is None else [*facts, str(self.fit)]

    def _listing(self: Any) -> str:
        if not self._edges_at_hand() or not len(self.links):
            return f"nodes {_some(self.nodes)}"
        name = "optimal tree" if self._projected() else self.edge_parameters(self.links[:0])[0]
        return f"{name} {self._listed_edges()}"

    def _listed_edges(self: Any) -> str:
        links, total = self.links[:_LISTED_EDGES], len(self.links)
        edges = [pair_text(self.pair(link)) for link in links.tolist()]
        for index, value in enumerate(self.edge_parameters(links)[1]):
            edges[index] += f": {cell_text(value, _PARAMETER_DIGITS)}"
        return ", ".join(edges + [f"... ({total:,} edges)"] * (total > len(links)))


def _as_given(parameters: "Numbers") -> list[Any]:
    """Floats, except for formulas and for fractions, such as 1/3, that no decimal writes."""
    floats = parameters.floats.tolist()
    if parameters.rationals is None:
        return floats
    return [
        number if 10**30 % getattr(exact, "denominator", 3) == 0 and abs(number) < 1 else exact
        for number, exact in zip(floats, parameters.rationals, strict=True)
    ]


def _some(labels: list[Any] | tuple[Hashable, ...]) -> str:
    return ", ".join(map(str, labels[:_LISTED_EDGES])) + ", ..." * (len(labels) > _LISTED_EDGES)
