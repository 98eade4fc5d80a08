"""The self-avoiding-walk tree, which turns a marginal on any graph into one on a tree."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy.special import expit

from exponents.data.labels import Node
from exponents.display.pictures import Picture
from exponents.display.text import counted
from exponents.models.arguments import require_mapping
from exponents.models.ising.model import IsingModel, checked_ising
from exponents.results.result import Result, assumptions
from exponents.runtime.checks import whole_number

_MAX_WALKS = 10**6
_DRAWN_WALKS = 100
_METHOD = "self-avoiding-walk tree"


class Walk(NamedTuple):
    """A vertex of the tree: the walk number ``parent`` continued by one step, to ``node``.

    ``spin`` is -1 or +1 at a pinned leaf, None at a leaf where the tree is cut, and else 0.
    """

    node: int
    parent: int
    length: int
    spin: int | None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class WalkTree(Result):
    """The probability that the root is +1, with the ``walks`` of the tree that gave it."""

    model: IsingModel
    walks: tuple[Walk, ...]

    def details(self) -> list[str]:
        walks = counted(len(self.walks), "walk")
        return [f"P({self.model.nodes[self.walks[0].node]} = +1) from {walks}"]

    def picture(self) -> Picture:
        """The shortest walks. Pinned leaves show their spin, and cut leaves are dashed."""
        walks = self.walks
        shown = sorted(range(len(walks)), key=lambda number: walks[number].length)[:_DRAWN_WALKS]
        marks = {1: " (+)", -1: " (-)", 0: "", None: ""}
        vertices = {
            at: _Vertex(at, f"{self.model.nodes[walks[at].node]}{marks[walks[at].spin]}")
            for at in shown
        }
        edges = [(vertices[walks[at].parent], vertices[at]) for at in shown[1:]]
        cut = [vertices[at] for at in shown if walks[at].spin is None]
        title = f"{len(shown)} of {len(walks):,} walks" * (len(shown) < len(walks))
        return Picture(list(vertices.values()), edges, hidden=cut, title=title)


@dataclass(frozen=True)
class _Vertex:
    """Many vertices share one label."""

    number: int
    label: str

    def __str__(self) -> str:
        return self.label


def walk_tree(
    model: IsingModel,
    root: Node,
    *,
    depth: int | None = None,
    given: Mapping[Node, int] | None = None,
) -> WalkTree:
    """``P(X_root = +1)`` from the tree of self-avoiding walks that start at ``root``.

    A walk that closes a cycle ends in a leaf pinned to +1 or -1, by the direction it went round.
    On that tree the root has its exact marginal. The cost depends on the neighbourhood alone.

    Parameters
    ----------
    model : IsingModel
    root : node
    depth : int, optional
        Cut the tree after this many steps. The result is then a bracket over all spins at the
        cut, which narrows as fast as influence decays.
    given : dict, optional
        Maps other nodes to the spins, -1 or +1, to condition on.

    Returns
    -------
    WalkTree
        A result whose ``plot()`` draws the tree.

    Examples
    --------
    >>> import exponents as ex
    >>> triangle = ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3, (0, 2): 0.3}, fields=0.2)
    >>> round(ex.walk_tree(triangle, 0).value, 10) == triangle.joint([0])[1].round(10).item()
    True
    >>> ex.walk_tree(triangle, 0, depth=1).kind
    'bracket'
    """
    model, given = checked_ising(model, "walk_tree"), {} if given is None else given
    require_mapping(given, "given", "{'a': -1}")
    start, *fixed = model.positions([root, *given])
    for node, spin in given.items():
        if spin not in (-1, 1):
            raise ValueError(f"the spin given for node {node!r} must be -1 or +1, not {spin!r}")
    limit = math.inf if depth is None else whole_number(depth, "depth", 0)
    walks = tuple(_walks(model, start, dict(zip(fixed, given.values(), strict=True)), limit))
    low, high = (float(expit(2 * field)) for field in _root_fields(model, walks))
    return WalkTree(model=model, walks=walks, **_between(low, high, model))


def walk_correlation(model: IsingModel, u: Node, v: Node, *, depth: int | None = None) -> Result:
    """``E[X_u X_v]`` from walk trees: one for ``u``, and one for ``v`` given each spin of ``u``.

    It is exact up to an absolute rounding error near 1e-16, or with ``depth`` a bracket.

    Examples
    --------
    >>> import exponents as ex
    >>> triangle = ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3, (0, 2): 0.3})
    >>> round(ex.walk_correlation(triangle, 0, 1).value, 6)
    0.3671
    """
    if_up, if_down = (walk_tree(model, v, depth=depth, given={u: spin}) for spin in (1, -1))
    first = walk_tree(model, u, depth=depth)
    corners = itertools.product(*((each.low, each.high) for each in (first, if_up, if_down)))
    values = [up * (2 * a - 1) - (1 - up) * (2 * b - 1) for up, a, b in corners]
    return Result(**_between(min(values), max(values), model))


def _between(low: float, high: float, model: IsingModel) -> dict[str, Any]:
    kind = "exact" if low == high else "bracket"
    limits = {"value": (low + high) / 2, "low": low, "high": high}
    return limits | {"kind": kind, "method": _METHOD, "notes": assumptions(model)}


def _walks(model: IsingModel, root: int, pinned: dict[int, int], depth: float) -> Iterator[Walk]:
    """The walks in depth-first order."""
    path: list[int] = []
    places: dict[int, int] = {}
    waiting = [(root, -1, 0)]
    for number in range(_MAX_WALKS):
        node, parent, length = waiting.pop()
        while len(path) > length:
            del places[path.pop()]
        onward = model.neighbours[node].difference(path[-1:])
        spin: int | None = pinned.get(node, 0)
        if node in places:
            spin = 1 if path[-1] > path[places[node] + 1] else -1
        elif not spin and onward and length >= depth:
            spin = None
        yield Walk(node, parent, length, spin)
        if spin == 0:
            places[node] = length
            path.append(node)
            waiting += [(other, number, length + 1) for other in sorted(onward, reverse=True)]
        if not waiting:
            return
    raise ValueError(f"the walk tree has more than {_MAX_WALKS:,} walks; cut it at a smaller depth")


def _root_fields(model: IsingModel, walks: tuple[Walk, ...]) -> tuple[float, float]:
    """The least and greatest effective field at the root, passed up from the leaves."""
    fields, couplings = model.node_fields.floats.tolist(), model.link_couplings.floats.tolist()
    lows = [fields[walk.node] for walk in walks]
    highs = lows.copy()
    for number, (node, parent, _, spin) in zip(itertools.count(len(walks) - 1, -1), walks[::-1]):
        if spin != 0:
            lows[number], highs[number] = (spin or -1) * math.inf, (spin or 1) * math.inf
        if parent >= 0:
            coupling = couplings[model.link_numbers[node, walks[parent].node]]
            low, high = sorted(_passed(coupling, ends[number]) for ends in (lows, highs))
            lows[parent] += low
            highs[parent] += high
    return lows[0], highs[0]


def _passed(coupling: float, field: float) -> float:
    """``atanh(tanh J tanh h)``, in a form that holds where either tanh rounds to 1."""
    j, h = abs(coupling), abs(field)
    excess = math.log1p(math.exp(-2 * (j + h))) - math.log1p(math.exp(-2 * abs(j - h)))
    return math.copysign(min(j, h) + excess / 2, coupling) * math.copysign(1, field)
