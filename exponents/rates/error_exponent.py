"""The error exponent of Chow-Liu: the least rate over every edge and every pair that spans it.

That is theorem 3.4 of the thesis. In a Gaussian or symmetric tree it is the least closed form over
touching edges (corollary 4.2). Any other model goes to `crossover_search`, or to `tied_trees` if
it has several optimal trees.
"""

import math
from typing import NamedTuple

import numpy as np

from exponents.display.text import pair_text
from exponents.formulas.arithmetic import Scalar, precise
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Link, ordered
from exponents.models.model import ForestModel, Model
from exponents.models.tree import Tree
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.crossover_search import CrossoverSearch
from exponents.rates.crossovers import Solver
from exponents.rates.screens import closed_screen, without_repeats
from exponents.rates.solutions import FLOAT_DIGITS, RELIABLE_FLOATS, Effort, meets

# Floats cannot order closed forms this close, so many digits compare them.
_NEAR_TIE = 1e-9
# A correlation below this may be only the rounding of a flip of one half.
_NEAR_ZERO = 1e-6


class Weakest(NamedTuple):
    """Proven limits on ``K``, equal where it is certified, and the swap behind the upper one."""

    low: Scalar
    high: Scalar
    edge: Link | None = None
    pair: Link | None = None
    note: str = ""
    #: The wrong tree, where it is not the model's own edges after that swap.
    tree: frozenset[Link] | None = None


def trivial_exponent(model: ForestModel) -> Weakest | None:
    """The exponent where the shape alone settles it."""
    if not model.forest.connected:
        return Weakest(0.0, 0.0, note="the model is a forest, and Chow-Liu always joins its parts")
    if len(model.nodes) <= 2:
        return Weakest(math.inf, math.inf, note="there is only one tree on so few nodes")
    return None


def weakest_swap(
    model: Model, method: str = "exact", digits: int = FLOAT_DIGITS, *, upper: bool = True
) -> Weakest:
    """``K`` for a numeric model that has a tree as its truth.

    Without ``upper``, no time goes into an upper limit that the lower one does not need.
    """
    model = model.as_forest_model()
    if (trivial := trivial_exponent(model)) is not None:
        return trivial
    tree, found = model.markov_tree, None
    if tree is None:
        # In a noisy tree the search meets any lost edge, without ranking all pairs.
        found = _among_ties(model, method, digits, upper) if model.noisy_tree is None else None
    elif (closed := ClosedForm.of(tree, method)) is not None:
        found = _at_vanishing_edge(tree, closed) or _in_closed_form(tree, closed, digits)
    elif method == "exact" and digits <= FLOAT_DIGITS:
        found = _in_one_kernel(tree.as_discrete_tree())
    found = found or _by_search(model, method, digits)
    if found.high == 0 and found.edge and found.pair and not found.note:
        return found._replace(note=_why_zero(model, found.edge, found.pair))
    return found


def _why_zero(model: Model, edge: Link, pair: Link) -> str:
    lost, rival = map(pair_text, map(model.pair, (edge, pair)))
    if model.markov_tree is None and model.information_order.compare(edge, pair) < 0:
        return (
            f"Chow-Liu converges to a wrong tree: the pair {rival} is more informative than the "
            f"edge {lost}"
        )
    return f"the pair {rival} is as informative as the edge {lost}"


def _at_vanishing_edge(model: Tree, closed: ClosedForm) -> Weakest | None:
    """The exponent 0, if the flip of some edge is one half but for its rounding."""
    if model.is_gaussian:
        return None
    forest = model.forest
    weak = forest.children[closed.floats.size[forest.children] < _NEAR_ZERO]
    for child in weak[np.unique(closed.parameters.floats[weak], return_index=True)[1]].tolist():
        edge = ordered(child, int(forest.parents[child]))
        if model.information_order.vanishes(edge):
            i, j = edge if forest.degrees[edge[1]] > 1 else edge[::-1]
            k = next(node for node in forest.neighbours[j] if node != i)
            return Weakest(0.0, 0.0, edge, ordered(i, k))
    return None


def _in_closed_form(model: Tree, closed: ClosedForm, digits: int) -> Weakest:
    """Only touching edges matter, and each edge need only face its strongest neighbour."""
    ranks = None
    if digits > FLOAT_DIGITS and closed.parameters.rationals is not None:
        # Parameters that are equal as floats may differ in the digits asked for.
        slack = closed.strengths(slice(None), precise(digits + 5)).slack
        ranks = np.unique(slack, return_inverse=True)[1]
    screen = closed_screen(model, closed, ranks)
    edges, rivals = screen.first_rivals()
    rates = screen.bound(edges, rivals)
    close = np.flatnonzero(rates <= max(rates.min() * (1 + _NEAR_TIE), RELIABLE_FLOATS))
    if digits <= FLOAT_DIGITS and rates.min() > RELIABLE_FLOATS:
        close = np.array([rates.argmin()])
    best, tried = Weakest(math.inf, math.inf), set()
    for edge, rival in zip(edges[close].tolist(), rivals[close].tolist(), strict=True):
        i, j, k = (int(node) for node in (screen.ends[edge], screen.hubs[edge], screen.ends[rival]))
        children = [model.forest.child(i, j), model.forest.child(j, k)]
        if (key := closed.parameters[children].key()) not in tried and best.high > 0:
            tried.add(key)
            rate = closed.rate(children[0], children[1:], digits)
            if rate < best.high or best.edge is None:
                best = Weakest(rate, rate, ordered(i, j), ordered(i, k))
    return best


def _in_one_kernel(model: DiscreteTree) -> Weakest | None:
    from exponents.rates.discrete.screen import weakest_touching

    rate, i, j, k = weakest_touching(model.arrays, without_repeats(model, 2))
    return Weakest(rate, rate, ordered(i, j), ordered(i, k)) if rate < math.inf else None


def _among_ties(model: ForestModel, method: str, digits: int, upper: bool) -> Weakest | None:
    """The exponent where the model's tree is not the only optimal one."""
    from exponents.rates.tied_trees import tied_exponent, unbeaten_pair

    if (swap := unbeaten_pair(model)) is None:
        return None
    if not model.accepts_any_projection:
        return Weakest(0.0, 0.0, *swap)
    low, high, found, tree = tied_exponent(model, method, digits, upper)
    if found is None:
        return Weakest(low, high, note="every tree is an optimal projection, so none is wrong")
    note = "several trees are optimal projections"
    if low < high or method != "exact":
        note += ", and an error may need more than one crossover"
    return Weakest(low, high, found.edge, found.pair, note, tree)


def _by_search(model: Model, method: str, digits: int) -> Weakest:
    search = CrossoverSearch(Solver(model, method), Effort(digits)).run()
    best = search.ranked()[0]
    high = best.solution.high
    low = min(search.floor, *(found.solution.low for found in search.found))
    return Weakest(high if meets(low, high, digits) else low, high, best.edge, best.pair)
