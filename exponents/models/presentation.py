"""How a model shows itself: as text, in a notebook, in LaTeX and in a plot."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, SupportsFloat, TypedDict, Unpack

import numpy as np

from exponents.data.labels import Node, Pair, checked_pair
from exponents.display.cells import cell_text
from exponents.display.layout import neighbourhood
from exponents.display.pictures import Mark, Picture
from exponents.display.text import (
    Markup,
    counted,
    html_block,
    html_text,
    joined,
    pair_text,
    plain_text,
)
from exponents.formulas.arithmetic import Array, Scalar
from exponents.models.arguments import one_a_node, one_or_more_nodes, require_mapping
from exponents.models.distribution import Distribution
from exponents.models.parameters import Numbers
from exponents.runtime.checks import listed, real_number, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Groups = Mapping[Hashable, object] | Sequence[Hashable] | Callable[[Node], Hashable]

_LISTED_EDGES = 12
# A picture takes seconds past the first size; a notebook, which draws unasked, stops at the second.
_DRAWN_NODES, _NOTEBOOK_NODES = 600, 150
# A model that is too large to draw is shown as an excerpt of this size.
_EXCERPT_NODES = 25
_PARAMETER_DIGITS = 4
# Up to these sizes the optimal tree of a general model is found within a moment.
_QUICK_GAUSSIAN_NODES, _QUICK_DISCRETE_NODES = 30, 12
# A fraction whose denominator divides this is shown as a decimal.
_DECIMAL_DENOMINATOR = 10**30


class PictureOptions(TypedDict, total=False):
    """The arguments of `ModelDisplay.picture`."""

    edge: Pair | None
    pair: Pair | None
    weights: Mapping[Pair, SupportsFloat] | None
    marks: Iterable[Mark]
    title: str
    limit: int | None
    groups: Groups | None


class ModelDisplay(Distribution):
    """The methods of `Model` that show it."""

    def edge_parameters(self, links: Array) -> tuple[str, list[Scalar]]:
        """What the edges' parameters are called, and their values on the rows of ``links``.

        A model whose edges are not each described by one number gives no values.
        """
        return "edges", []

    def edge_strengths(self, links: Array) -> list[float]:
        """For each row of ``links`` a number from -1 to 1, like a correlation; or none."""
        return []

    def observation_notes(self) -> list[str]:
        """What stands between the graph and its samples, such as ``"noise 0.1"``."""
        return []

    def picture(
        self,
        edge: Pair | None = None,
        pair: Pair | None = None,
        *,
        weights: Mapping[Pair, SupportsFloat] | None = None,
        marks: Iterable[Mark] = (),
        title: str = "",
        limit: int | None = None,
        groups: Groups | None = None,
    ) -> Picture:
        """The graph with its parameters. An edge's width shows its strength.

        Parameters
        ----------
        edge, pair : tuple, optional
            Marked as the weakest edge and its rival.
        weights : dict, optional
            Maps edges to numbers from -1 to 1, shown in place of the parameters and strengths.
        marks : sequence of Mark, optional
        title : str, optional
        limit : int, optional
            Draw at most this many nodes, those around the marks. By default a model of up to
            600 nodes is drawn whole, and a larger one is cropped to 25.
        groups : dict, sequence or callable, optional
            Colours the nodes. It maps each node to its group, or each group to a list of nodes.

        Returns
        -------
        Picture
            To plot, or to write as TikZ or SVG.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5, 0.6]).with_noise(0.1).picture().title
        'noise 0.1'
        """
        marks, shown = self._marks(marks, edge, pair), self._weights(weights)
        if not isinstance(title, str):
            raise TypeError(f"title must be text, not {type(title).__name__}")
        # With symbols, the optimal tree of a general distribution is undecided.
        undecided = self.accepts_any_projection and self.symbolic
        links = np.empty((0, 2), dtype=int) if undecided else self.links
        if limit is None:
            limit = _DRAWN_NODES if len(self.nodes) <= _DRAWN_NODES else _EXCERPT_NODES
        seeds = [node for mark in marks for node in self.link(mark.pair)]
        kept = neighbourhood(links, len(self.nodes), seeds, whole_number(limit, "limit"))
        links = links[np.isin(links, kept).all(axis=1)]
        nodes, edges = [self.nodes[node] for node in kept], list(map(self.pair, links.tolist()))
        titles = [title, *self.observation_notes()]
        if len(kept) < len(self.nodes):
            titles.append(f"{len(kept)} of {len(self.nodes):,} nodes")
            marks = [mark for mark in marks if set(mark.pair) <= set(nodes)]
            shown = {key: weight for key, weight in shown.items() if set(key) <= set(nodes)}
        labels = shown or dict(zip(edges, self.edge_parameters(links)[1], strict=False))
        if not shown and not self.symbolic:
            shown = dict(zip(edges, self.edge_strengths(links), strict=False))
        title, colours = joined(filter(None, titles), "; "), self._groups(groups, nodes)
        return Picture(nodes, edges, labels, shown, self.hidden, marks, title, colours)

    def _marks(self, given: Iterable[Mark], edge: Pair | None, pair: Pair | None) -> list[Mark]:
        marks = listed(given, "marks")
        if not all(isinstance(mark, Mark) for mark in marks):
            raise TypeError("marks must be a list of Mark; edge= and pair= take pairs of nodes")
        if edge is not None:
            legend = joined(["weakest edge ", pair_text(checked_pair(edge))])
            marks.append(Mark(edge, "weak", legend))
        if pair is not None:
            marks.append(Mark(pair, "rival", joined(["rival ", pair_text(checked_pair(pair))])))
        return marks

    def _weights(self, weights: Mapping[Pair, SupportsFloat] | None) -> dict[Pair, SupportsFloat]:
        if weights is None:
            return {}
        if not hasattr(weights, "items"):
            require_mapping(weights, "weights", "{('a', 'b'): 0.9}")
        for pair, weight in weights.items():
            real_number(weight, f"the weight of {self.pair(self.link(pair))!r}")
        return dict(weights.items())

    def _groups(self, groups: Groups | None, drawn: list[Node]) -> dict[Node, Hashable]:
        """The group of each drawn node that has one."""
        if groups is None:
            return {}
        if callable(groups):
            groups = {node: groups(node) for node in drawn}
        elif isinstance(groups, Mapping) and all(map(self._lists_nodes, groups.items())):
            groups = {x: key for key in groups for x in one_or_more_nodes(groups[key], "a group")}
        elif isinstance(groups, str) or not isinstance(groups, Iterable):
            raise TypeError(f"groups must be a dict, a list or a function, not {groups!r}")
        by_node = dict(zip(self.nodes, one_a_node(groups, self.nodes, "groups", None), strict=True))
        return {node: by_node[node] for node in drawn if by_node[node] is not None}

    def _lists_nodes(self, item: tuple[Hashable, object]) -> bool:
        key, value = item
        is_label = isinstance(value, str) or (isinstance(value, tuple) and key in self._index)
        return isinstance(value, Iterable) and not is_label

    def plot(
        self, ax: "Axes | None" = None, *, label: str = "", **options: Unpack[PictureOptions]
    ) -> "Axes":
        """Draw the graph. ``error_exponent(model).plot()`` also marks the weakest edge.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        label : str, optional
            The title.
        **options
            As for `picture`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import exponents as ex
        >>> ax = ex.GaussianTree.star([0.5, 0.6, 0.7]).plot(groups={"leaves": [1, 2, 3]})
        """
        options.setdefault("title", label)
        return self.picture(**options).plot(ax)

    def to_latex(
        self,
        *,
        caption: str = "",
        label: str = "",
        standalone: bool = False,
        **options: Unpack[PictureOptions],
    ) -> str:
        r"""The graph as TikZ.

        Parameters
        ----------
        caption, label : str, optional
            With either, the picture is put in a ``figure``.
        standalone : bool, optional
            Write a whole document.
        **options
            As for `picture`.

        Returns
        -------
        str

        Examples
        --------
        >>> import exponents as ex
        >>> r"\begin{tikzpicture}" in ex.GaussianTree.chain([0.5]).to_latex()
        True
        """
        picture = self.picture(**options)
        return picture.to_latex(caption=caption, label=label, standalone=standalone)

    def __repr__(self) -> str:
        return plain_text(f"{type(self).__name__}({'; '.join([*self._facts(), self._listing()])})")

    def _repr_html_(self) -> str:
        if not self._edges_at_hand():
            return html_block(html_text(repr(self)))
        facts = self._facts()
        if (name := self.edge_parameters(self.links[:0])[0]) != "edges":
            facts.append(f"edges show {name}")
        heading = f"<b>{type(self).__name__}</b>: {html_text('; '.join(facts))}"
        limit = None if len(self.nodes) <= _NOTEBOOK_NODES else _EXCERPT_NODES
        return html_block(heading) + self.picture(limit=limit).to_svg()

    def _cell_text(self) -> str:
        """In a table, a small model is typeset as a thumbnail."""
        if not self._edges_at_hand() or not len(self.links):
            return repr(self)
        text, notes = self._listed_edges(), self.observation_notes()
        if len(self.nodes) <= _LISTED_EDGES + 1:
            picture = self.picture()
            latex, html = picture.to_latex(compact=True), picture.to_svg(compact=True)
            text = Markup(text, latex=latex, html=html)
        return joined([text, *notes], "; ") if notes else text

    def _edges_at_hand(self) -> bool:
        """Showing a model never waits for the optimal tree of a large one."""
        most = _QUICK_GAUSSIAN_NODES if self.is_gaussian else _QUICK_DISCRETE_NODES
        return not self.accepts_any_projection or (len(self.nodes) <= most and not self.symbolic)

    def _facts(self) -> list[str]:
        facts = [counted(len(self.nodes), "node"), *self._state_facts()]
        if self.hidden:
            facts.append(f"hidden {_some(self.hidden)}")
        facts += self.observation_notes()
        return facts if self.fit is None else [*facts, str(self.fit)]

    def _state_facts(self) -> list[str]:
        return []

    def _listing(self) -> str:
        if not self._edges_at_hand() or not len(self.links):
            return f"nodes {_some(self.nodes)}"
        name = self.edge_parameters(self.links[:0])[0]
        return f"{'optimal tree' if self.accepts_any_projection else name} {self._listed_edges()}"

    def _listed_edges(self) -> str:
        links = self.links[:_LISTED_EDGES]
        edges: list[str] = [pair_text(self.pair(link)) for link in links.tolist()]
        for index, value in enumerate(self.edge_parameters(links)[1]):
            edges[index] += f": {cell_text(value, _PARAMETER_DIGITS)}"
        if len(self.links) > len(links):
            edges.append(f"... ({len(self.links):,} edges)")
        return ", ".join(edges)


def as_given(parameters: Numbers) -> list[Scalar]:
    """Floats, except for formulas and for fractions, such as 1/3, that no decimal writes."""
    floats = parameters.shown()
    if parameters.rationals is None:
        return floats

    def is_decimal(exact: object) -> bool:
        return hasattr(exact, "denominator") and _DECIMAL_DENOMINATOR % exact.denominator == 0

    return [
        number if (is_decimal(exact) and abs(number) < 1) or type(number) is not float else exact
        for number, exact in zip(floats, parameters.rationals, strict=True)
    ]


def node_values_text(values: Numbers) -> str:
    """A parameter of each node, or the one that all share."""
    alike = (values.floats == values.floats[0]).all()
    shown = as_given(values[: 1 if alike else _LISTED_EDGES + 1])
    return _some([cell_text(value, _PARAMETER_DIGITS) for value in shown])


def _some(labels: Sequence[Hashable]) -> str:
    text = ", ".join(map(str, labels[:_LISTED_EDGES]))
    return text if len(labels) <= _LISTED_EDGES else f"{text}, ..."
