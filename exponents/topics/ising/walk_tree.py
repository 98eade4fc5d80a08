"""The self-avoiding-walk tree, which turns a marginal on any graph into one on a tree.

Each walk from the root is a vertex, and a walk that closes a cycle is a leaf of fixed spin. The
root then has the same marginal as in the graph, which one pass of effective fields from the leaves
gives. Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), use it for correlation
decay.
"""

import itertools
import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exponents.data.labels import Node
from exponents.display.pictures import Picture
from exponents.display.text import counted
from exponents.formulas.arithmetic import BEYOND_FLOATS, Namespace, Scalar, precise
from exponents.formulas.precision import FIRST_DIGITS, precisions, roundoff
from exponents.formulas.resolution import float_unless_tiny
from exponents.models.arguments import require_mapping
from exponents.models.ising.model import IsingModel, checked_ising
from exponents.results.result import Result, assumptions
from exponents.runtime.checks import MAX_DIGITS, whole_number

_MAX_WALKS = 10**6
_DRAWN_WALKS = 100
# Errors shrink as they pass up the tree, so only the last few operations count.
_ROUNDINGS = 16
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
            at: _WalkVertex(at, f"{self.model.nodes[walks[at].node]}{marks[walks[at].spin]}")
            for at in shown
        }
        edges = [(vertices[walks[at].parent], vertices[at]) for at in shown[1:]]
        cut = [vertices[at] for at in shown if walks[at].spin is None]
        title = f"{len(shown)} of {len(walks):,} walks" if len(shown) < len(walks) else ""
        return Picture(list(vertices.values()), edges, hidden=cut, title=title)


@dataclass(frozen=True)
class _WalkVertex:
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
    walks = tuple(_walks(model, start, dict(zip(fixed, given.values(), strict=True)), depth))
    exp = precise(FIRST_DIGITS).exp
    low, high = (float_unless_tiny(1 / (1 + exp(-2 * h))) for h in _root_fields(model, walks, np))
    found = {"model": model, "walks": walks, "notes": assumptions(model)}
    return WalkTree.bracket(low, high, _METHOD, value=(low + high) / 2, **found)


def walk_correlation(model: IsingModel, u: Node, v: Node, *, depth: int | None = None) -> Result:
    """``E[X_u X_v]`` from walk trees: one for ``u``, and one for ``v`` given each spin of ``u``.

    Parameters
    ----------
    model : IsingModel
    u, v : node
    depth : int, optional
        As for `walk_tree`.

    Returns
    -------
    Result
        Exact, with small values to full relative precision; a bracket if ``depth`` cuts a tree.

    Examples
    --------
    >>> import exponents as ex
    >>> triangle = ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3, (0, 2): 0.3})
    >>> round(ex.walk_correlation(triangle, 0, 1).value, 6)
    0.3671
    """
    first, second = checked_ising(model, "walk_correlation").positions([u, v])
    starts = [(first, {}), (second, {first: 1}), (second, {first: -1})]
    trees = [tuple(_walks(model, root, pinned, depth)) for root, pinned in starts]
    is_cut = any(walk.spin is None for walks in trees for walk in walks)
    if not is_cut and model.uncorrelated_at(first, second):
        return Result.point(0.0, "exact", _METHOD, notes=assumptions(model))
    for xp in precisions(last=_most_digits(model, trees[1])):
        means = [xp.tanh(np.array(_root_fields(model, walks, xp))) for walks in trees]
        values = [
            ((1 + mean) * if_up - (1 - mean) * if_down) / 2
            for mean, if_up, if_down in itertools.product(*means)
        ]
        if max(map(abs, values)) >= model.least_resolved(xp):
            break
    else:
        values = [0.0]
    low, high = min(values), max(values)
    if low < high:  # One limit may be far nearer to 0 than the other, and so mostly rounding.
        rounding = _ROUNDINGS * roundoff(xp) * (1 + model.largest_parameter)
        low, high = max(-1, low - rounding), min(1, high + rounding)
    low, high = float_unless_tiny(low), float_unless_tiny(high)
    return Result.bracket(low, high, _METHOD, value=(low + high) / 2, notes=assumptions(model))


def _most_digits(model: IsingModel, walks: tuple[Walk, ...]) -> int:
    """Digits that resolve what the longest walk passes on; a value that they do not is 0."""
    weakest = max(np.abs(model.link_couplings.floats).min(initial=1), sys.float_info.min)
    lost = -math.log10(math.tanh(weakest)) * max(walk.length for walk in walks)
    return min(MAX_DIGITS, BEYOND_FLOATS + math.ceil(lost))


def _walks(
    model: IsingModel, root: int, pinned: dict[int, int], depth: int | None
) -> Iterator[Walk]:
    """The walks in depth-first order."""
    longest = math.inf if depth is None else whole_number(depth, "depth", 0)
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
        elif not spin and onward and length >= longest:
            spin = None
        yield Walk(node, parent, length, spin)
        if spin == 0:
            places[node] = length
            path.append(node)
            waiting += [(other, number, length + 1) for other in sorted(onward, reverse=True)]
        if not waiting:
            return
    raise ValueError(f"the walk tree has more than {_MAX_WALKS:,} walks; cut it at a smaller depth")


def _root_fields(
    model: IsingModel, walks: tuple[Walk, ...], xp: Namespace
) -> tuple[Scalar, Scalar]:
    """The least and greatest effective field at the root, passed up from the leaves."""
    fields = model.node_fields[np.array([walk.node for walk in walks])]
    rows = [model.link_numbers[walk.node, walks[walk.parent].node] for walk in walks[1:]]
    couplings = model.link_couplings[np.array(rows, dtype=int)].values(xp).tolist()
    lows = fields.values(xp).tolist()
    highs = lows.copy()
    for number in reversed(range(len(walks))):
        _, parent, _, spin = walks[number]
        if spin != 0:
            lows[number], highs[number] = (spin or -1) * math.inf, (spin or 1) * math.inf
        if parent >= 0:
            ends = {lows[number], highs[number]}
            passed = [_passed_field(couplings[number - 1], end, xp) for end in ends]
            lows[parent] += min(passed)
            highs[parent] += max(passed)
    return lows[0], highs[0]


def _passed_field(coupling: Scalar, field: Scalar, xp: Namespace) -> Scalar:
    """``atanh(tanh J tanh h)``, in a form that holds where either tanh rounds to 1."""
    scalars = math if xp is np else xp.library
    j, h = abs(coupling), abs(field)
    far, near = (scalars.log1p(scalars.exp(-2 * gap)) for gap in (j + h, abs(j - h)))
    size = min(j, h) + (far - near) / 2
    return size if (coupling < 0) == (field < 0) else -size
