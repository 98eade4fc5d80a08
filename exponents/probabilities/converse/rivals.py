"""The models with another tree that are hardest to tell from a given one.

A rival cuts an edge ``i - j`` and hangs the side of ``i`` on a neighbour ``k`` of ``j``. In a
Gaussian or symmetric tree the edge keeps its parameter, up to sign. In other models the new edge is
made just strong enough that Chernoff's tilted law has ``I(i; k) = I(i; j)``. That law is then a
crossover, so ``C`` is at least Chow-Liu's exponent: the rival is no easy way to a low limit.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import brentq

from exponents.formulas.arithmetic import Array, Scalar
from exponents.formulas.information import squared_partial_correlation, table_information
from exponents.models.forest import Forest
from exponents.models.model import EdgeParameters, ForestModel, Model
from exponents.probabilities.converse.closed_forms import GaussianTest, SymmetricTest
from exponents.probabilities.converse.likelihood_ratio import (
    TiltedTest,
    covariance_test,
    table_test,
)
from exponents.probabilities.converse.rehanging import Move, has_other_tree, rehung
from exponents.runtime.checks import within_limit

# The rivals of least Chernoff information that are kept: at a small n, another may have the
# highest floor.
_KEPT_RIVALS = 6
# Each edge is tried on this many of the strongest edges at either end.
_ONWARD_EDGES = 3
# A model that is not Markov is compared with its rival as a whole, up to these sizes.
_MOST_OBSERVED_CELLS, _MOST_OBSERVED_GAUSSIANS, _MOST_GAUSSIANS = 2**12, 100, 1000
# The new edge's log-odds are at most 2^this times those of the model's own pair.
_MOST_DOUBLINGS = 40
_MOST_EXTRA_DOUBLINGS, _EXTRA_STEP = 3, 0.1


class Test(Protocol):
    """The best test between a model and its rival, with equal priors."""

    @property
    def chernoff(self) -> Scalar:
        """Its exponent, or a number just above."""

    def log_error(self, n: int) -> float:
        """The logarithm of its error with ``n`` samples, or a number below."""


@dataclass(frozen=True)
class Alternative:
    """A rival as the move that makes it. ``power`` is as for `rehung`."""

    move: Move
    power: float | None
    test: Test
    #: Whether ``test`` sees the clean nodes, which tell more than the observed ones.
    sees_clean_nodes: bool = False


def hardest_rivals(model: ForestModel) -> list[Alternative]:
    """A few rivals, in rising order of their Chernoff information. Two nodes have none."""
    if (parameters := model.one_parameter_edges) is not None:
        found = list(_same_parameter_rivals(model, parameters))
    elif (clean := model.clean_model) is not None and not _is_small(model):
        inner = hardest_rivals(clean.as_forest_model())
        return [Alternative(each.move, each.power, each.test, True) for each in inner]
    else:
        found = _balanced_rivals(model)
    return sorted(found, key=lambda rival: rival.test.chernoff)


def _is_small(model: Model) -> bool:
    if model.is_gaussian:
        return len(model.nodes) <= _MOST_OBSERVED_GAUSSIANS
    return model.as_discrete().table_cells(range(len(model.nodes))) <= _MOST_OBSERVED_CELLS


def moves(forest: Forest, order: Array, onward_edges: int) -> Array:
    """Rows ``i, j, k``, where ``j - k`` is among the first few edges at ``j`` in ``order``.

    An edge that touches no other can move to any third node.
    """
    arcs = np.concatenate([forest.links[order], forest.links[order, ::-1]])
    arcs = arcs[np.lexsort((np.tile(np.arange(len(order)), 2), arcs[:, 0]))]
    (j, i), degrees = arcs.T, forest.degrees
    first, rows = np.searchsorted(j, j), []
    for place in range(onward_edges + 1):
        k = i[np.minimum(first + place, len(i) - 1)]
        rows.append(np.column_stack([i, j, k])[(place < degrees[j]) & (k != i)])
    lone = arcs[(degrees[i] == 1) & (degrees[j] == 1)].tolist() if len(forest) > 2 else []
    rows.append(np.array([(u, v, min({0, 1, 2} - {u, v})) for u, v in lone], int).reshape(-1, 3))
    return np.concatenate(rows)


def _same_parameter_rivals(model: ForestModel, parameters: EdgeParameters) -> Iterator[Alternative]:
    """``exp(2 C) - 1``, or ``1 - exp(-C)``, is a product of one factor for each of two edges."""
    forest, r = model.forest, parameters.states
    x, rest = parameters.values.floats, parameters.values.complements(np)
    with np.errstate(divide="ignore"):
        if model.is_gaussian:
            own = 2 * np.log(np.abs(x)) - np.log(rest * (1 + x))
            onward, apart = np.log(np.minimum(rest, 1 + x)), 0.0
        else:
            own = 2 * np.log(np.abs(rest - x / (r - 1)) / (np.sqrt(rest) + np.sqrt(x / (r - 1))))
            onward, apart = np.log(np.minimum(x, rest) if r == 2 else x), math.log(1 - 1 / r)
    i, j, k = moves(forest, np.argsort(onward[forest.children], kind="stable"), 1).T
    moved, next_edge = (
        np.where(forest.parents[i] == j, i, j),
        np.where(forest.parents[k] == j, k, j),
    )
    touches = (forest.parents[k] == j) | (forest.parents[j] == k)
    sizes = own[moved] + np.where(touches, onward[next_edge], apart)
    for row in np.argsort(sizes, kind="stable")[:_KEPT_RIVALS].tolist():
        move = Move(int(i[row]), int(j[row]), int(k[row]))
        edge, beyond = move.parameters(forest, parameters)
        if model.is_gaussian:
            test: Test = GaussianTest(edge, abs(beyond), model.resolving_digits)
        else:
            beyond = min(beyond, 1 - beyond) if r == 2 else beyond
            test = SymmetricTest(edge, beyond, r, model.resolving_digits)
        yield Alternative(move, None, test)


def _balanced_rivals(model: ForestModel) -> list[Alternative]:
    """Moves are tried in the order of ``I(i; j | k)``, the divergence from the wrong tree."""
    if model.is_gaussian:
        within_limit(len(model.nodes), _MOST_GAUSSIANS, "nodes in a Gaussian that is not a tree")
    weights = [model.information_order.weight((u, v)) for u, v in model.links.tolist()]
    rows = moves(model.forest, np.argsort(weights)[::-1], _ONWARD_EDGES).tolist()
    ordered = sorted(itertools.starmap(Move, rows), key=lambda move: model.information_at(move))
    tried = (_balanced_rival(model, move) for move in ordered[: 10 * _KEPT_RIVALS])
    found = list(itertools.islice(filter(None, tried), _KEPT_RIVALS))
    return [rival for rival, balanced in found if balanced] or [rival for rival, _ in found]


class _TiltedPair(NamedTuple):
    test: TiltedTest
    #: How far the pair ``(i, k)`` is ahead of the edge under the tilted law.
    lead: float


def _balanced_rival(model: ForestModel, move: Move) -> tuple[Alternative, bool] | None:
    """The rival and whether it is balanced; None if its tree is no different."""
    local, local_move = _deciding_nodes(model, move)

    def compare(doublings: float) -> _TiltedPair:
        return _compare(local, local_move, 2**doublings)

    found, doublings = compare(0), 0.0
    while found.lead < 0 and doublings < _MOST_DOUBLINGS:
        stronger = compare(doublings + 1)
        if not math.isfinite(stronger.test.chernoff):
            break
        found, doublings = stronger, doublings + 1
    balanced = found.lead >= 0
    if balanced and doublings:
        doublings = brentq(lambda x: compare(x).lead, doublings - 1, doublings, xtol=1e-10) + 2e-10
        found = compare(doublings)
    # Among tied trees, the new edge must also pass those that could stand in for the old one.
    for extra in np.arange(0, _MOST_EXTRA_DOUBLINGS, _EXTRA_STEP).tolist():
        found = compare(doublings + extra) if extra else found
        if math.isinf(found.test.chernoff):
            break
        if has_other_tree(model, move, power := 2 ** (doublings + extra)):
            return Alternative(move, power, found.test), balanced
    return None


def _deciding_nodes(model: ForestModel, move: Move) -> tuple[ForestModel, Move]:
    """In a Markov tree only the three nodes of the move tell the two models apart."""
    if model.markov_tree is None:
        return model, move
    i, j, k = np.argsort(np.argsort(move)).tolist()
    chain = Forest.from_links(range(3), [(i, j), (j, k)])
    return model.with_joint_at(move, model.joint_at(move)).projected_onto(chain), Move(i, j, k)


def _compare(model: ForestModel, move: Move, power: float) -> _TiltedPair:
    everything, (i, j, k) = range(len(model.nodes)), move
    try:
        rival = rehung(model, move, power).joint_at(everything)
    except ValueError:  # An edge this strong gives no valid model.
        return _TiltedPair(TiltedTest(math.inf), -1.0)
    if model.is_gaussian:
        test, tilted = covariance_test(model.joint_at(everything), rival)
        pair, edge = (squared_partial_correlation(tilted[np.ix_(x, x)]) for x in ([i, k], [i, j]))
    else:
        test, tilted = table_test(model.joint_at(everything), rival)
        margins = (np.einsum(tilted, list(everything), x) for x in ([i, k], [i, j]))
        pair, edge = (table_information(margin, np) for margin in margins)
    return _TiltedPair(test, pair - edge)
