"""Build the model in which one edge has moved."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from exponents.formulas.arithmetic import Scalar
from exponents.learning.spanning import sparse_spanning_links
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Forest, Link, ordered
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import EdgeParameters, ForestModel, Model
from exponents.models.tree import Tree


class Move(NamedTuple):
    """The side of node ``i`` is cut from ``j`` and hung on ``k``."""

    i: int
    j: int
    k: int

    def links(self, forest: Forest) -> list[Link]:
        """The edges after the move, each in its old place."""
        cut, joined = ordered(self.i, self.j), ordered(self.i, self.k)
        return [joined if (u, v) == cut else (u, v) for u, v in forest.links.tolist()]

    def parameters(self, forest: Forest, parameters: EdgeParameters) -> tuple[Scalar, Scalar]:
        """The exact parameters of ``i - j`` and of ``j - k``, which may be independent."""
        edge = parameters.values[[forest.child(self.i, self.j)]].exact()[0]
        if self.k == forest.parents[self.j] or self.j == forest.parents[self.k]:
            return edge, parameters.values[[forest.child(self.j, self.k)]].exact()[0]
        return edge, 1 - Fraction(1, parameters.states or 1)


def rehung(model: ForestModel, move: Move, power: float | None) -> Model:
    """The rival that ``move`` makes.

    With no ``power`` the edge keeps its parameter, up to sign. Otherwise the new edge has the
    model's own density ratio ``P(i, k) / (P(i) P(k))`` to that power, or for Gaussians that
    multiple of Fisher's ``z``.
    """
    if (clean := model.clean_model) is not None:
        return model.with_clean(_rehung_tree(clean.as_forest_model(), move, power))
    if model.markov_tree is None:
        return _reweighted(model, move, power)
    return _rehung_tree(model, move, power)


def _rehung_tree(model: ForestModel, move: Move, power: float | None) -> Tree:
    if power is None and (parameters := model.one_parameter_edges) is not None:
        return _with_same_parameter(model, move, parameters)
    forest = Forest.from_links(model.nodes, move.links(model.forest), [move.k])
    nearest = model.projected_onto(forest)
    if model.is_gaussian:
        gaussian = nearest.as_gaussian_tree()
        rho = gaussian.rho.floats.copy()
        rho[move.i] = math.tanh((power or 1) * math.atanh(rho[move.i]))
        if abs(rho[move.i]) == 1:
            raise ValueError("the new edge would copy a node")
        return GaussianTree.from_arrays(model.nodes, forest, rho, gaussian.means, gaussian.scales)
    tree = nearest.as_discrete_tree()
    rows, margin = tree.conditional_at(move.i), model.joint_at([move.i])
    with np.errstate(divide="ignore"):
        density = np.log(rows / np.where(margin > 0, margin, 1))
        rows = softmax(np.log(margin) + (power or 1) * density, axis=1)
    flat = tree.flat.copy()
    flat[tree.offsets[move.i] : tree.offsets[move.i + 1]] = rows.ravel()
    return DiscreteTree.from_arrays(model.nodes, forest, tree.sizes, flat, tree.states)


def _with_same_parameter(model: ForestModel, move: Move, parameters: EdgeParameters) -> Tree:
    pairs = list(map(model.pair, move.links(model.forest)))
    given = parameters.values[model.forest.children]
    values = dict(
        zip(pairs, given.floats if given.rationals is None else given.exact(), strict=True)
    )
    edge, onward = move.parameters(model.forest, parameters)
    new = model.pair((move.i, move.k))
    if model.is_gaussian:
        gaussian = model.as_gaussian()
        values[new] *= _sign(onward)
        return GaussianTree(values, nodes=model.nodes, means=gaussian.means, scales=gaussian.scales)
    if parameters.states == 2 and (sign := _sign(1 - 2 * onward)) != 1:
        values[new] = (1 - sign * (1 - 2 * edge)) / 2
    rival = DiscreteTree.symmetric(values, parameters.states, nodes=model.nodes)
    if (states := model.as_discrete().states) == rival.states:
        return rival
    return DiscreteTree(rival.roots, rival.transitions, nodes=model.nodes, states=states)


def _sign(value: Scalar) -> Scalar:
    """1 or -1, or a formula for them; 0 counts as positive."""
    if not getattr(value, "free_symbols", None):
        return -1 if value < 0 else 1
    import sympy

    return sympy.Piecewise((-1, value < 0), (1, True))


def _reweighted(model: ForestModel, move: Move, power: float | None) -> Model:
    """``P T' / T``, where ``T`` is the model's tree projection and ``T'`` the rival of ``T``."""
    tree = model.projected_onto(model.forest)
    everything = list(range(len(model.nodes)))
    own, old, new = (each.joint_at(everything) for each in (model, tree, rehung(tree, move, power)))
    if model.is_gaussian:
        joint = np.linalg.inv(np.linalg.inv(own) - np.linalg.inv(old) + np.linalg.inv(new))
        if not (joint.diagonal() > 0).all():
            raise ValueError("the rival's covariance is not positive definite")
        scales = np.sqrt(joint.diagonal())  # The rival keeps the model's variances.
        return model.with_joint_at(everything, (joint + joint.T) / 2 / np.outer(scales, scales))
    joint = new * np.divide(own, old, out=np.ones(own.shape), where=old > 0)
    return model.with_joint_at(everything, joint / (joint.sum() or 1))


def has_other_tree(model: ForestModel, move: Move, power: float | None) -> bool:
    """Whether no answer is right for both the model and its rival.

    A tree's rival has its own edges as its truth. That of any other model has its optimal trees.
    """
    if model.markov_tree is not None or model.clean_model is not None:
        return True
    size = len(model.nodes)
    pairs = list(itertools.combinations(range(size), 2))
    theirs = rehung(model, move, power).information_order.ranks(pairs)
    if model.accepts_any_projection:
        ours = model.information_order.ranks(pairs)
    else:
        edges = set(map(tuple, model.links.tolist()))
        ours = np.array([pair in edges for pair in pairs])
    rank = dict(zip(pairs, theirs.tolist(), strict=True))

    def best_total(weights: np.ndarray) -> int:
        tree = sparse_spanning_links(np.array(pairs), weights.astype(float), size)
        return sum(rank[u, v] for u, v in tree.tolist())

    # The first is the best for the rival among the trees that are right for the model.
    return best_total(ours * len(pairs) + theirs) < best_total(theirs)
