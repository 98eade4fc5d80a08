"""The Chernoff information of two Gaussian trees, from their sparse precision matrices.

With ``J = t J_Q + s J_P``, ``s = 1 - t``, and the mean ``m`` of Q where P has mean 0,

    -2 log Z(t) = log det J - t log det J_Q - s log det J_P + t m' J_Q m - t^2 m' J_Q J^-1 J_Q m.

``J`` has entries only on the union of the trees, so eliminating one node at a time is quick where
that union is narrow, and stays affordable in many digits.
"""

import collections
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exponents.formulas import elimination
from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.elimination import Step
from exponents.models.forest import Link, ordered
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.chernoff import Curve
from exponents.topics.divergences.gaussian import in_units_of_second, operand_sizes, to_parents
from exponents.topics.divergences.rounding import NEAR_UNDERFLOW, Rounded, as_number, rounding

# With more neighbours than this at some step, LAPACK on the full matrices is quicker.
_MOST_NEIGHBOURS = 6


class SparsePrecision(NamedTuple):
    """A tree's precision matrix ``J``: its entries with ``u <= v``, ``log det J`` and ``J m``."""

    entries: dict[Link, Scalar]
    log_determinant: Scalar
    potential: Array

    @classmethod
    def of(
        cls, model: AlignedModel, scales: Array, means: Array, xp: Namespace
    ) -> "SparsePrecision":
        """Each node adds the square of its residual given its parent, over that one's variance."""
        parents = model.forest.parents
        rho, unexplained = to_parents(model, model.forest, xp)
        slopes, variances = rho * scales / scales[parents], unexplained * scales**2
        if xp is np and variances.min() < NEAR_UNDERFLOW:
            raise FloatingPointError("a variance is too small for floats")
        diagonal, potential = 1 / variances, (means - slopes * means[parents]) / variances
        np.add.at(diagonal, parents, slopes**2 / variances)  # A root's slope is 0.
        np.add.at(potential, parents, -slopes * potential)
        entries = {(node, node): entry for node, entry in enumerate(diagonal.tolist())}
        for node, entry in enumerate((-slopes / variances).tolist()):
            if parents[node] >= 0:
                entries[ordered(int(parents[node]), node)] = entry
        return cls(entries, -xp.log(variances).sum(), potential)


def narrow_plan(q: AlignedModel, p: AlignedModel) -> list[Step] | None:
    """An order of elimination, if both models are trees and their union is narrow."""
    if not (q.markov and p.markov):
        return None
    links = np.concatenate([q.forest.links, p.forest.links]).tolist()
    graph = elimination.neighbour_sets(range(len(q)), links)
    steps, left = elimination.plan(graph, max_degree=_MOST_NEIGHBOURS)
    return None if left else steps


def sparse_chernoff_curve(
    q: AlignedModel, p: AlignedModel, steps: list[Step], xp: Namespace
) -> Curve:
    """The function ``t -> -log Z(t)``."""
    ratio, shift = in_units_of_second(q, p, xp)
    first = SparsePrecision.of(q, ratio, shift, xp)
    second = SparsePrecision.of(p, ratio * 0 + 1, shift * 0, xp)
    order = [(step.node, step.given) for step in steps]
    diagonal = np.array([first.entries[node, node] for node in range(len(q))])
    mean_noise = diagonal @ (np.abs(shift) * operand_sizes(p, ratio, shift, xp))

    def curve(weight: Fraction) -> Rounded:
        t, s = as_number(weight, xp), as_number(1 - weight, xp)
        mixed: dict[Link, Scalar] = collections.defaultdict(int)
        for share, tree in (t, first), (s, second):
            for link, entry in tree.entries.items():
                mixed[link] += share * entry
        pivots, explained, growth = _eliminated(mixed, (first.potential * t).tolist(), order)
        logs = xp.log(np.array(pivots)).sum(), t * first.log_determinant, s * second.log_determinant
        value = (logs[0] - logs[1] - logs[2] + t * (shift @ first.potential) - explained) / 2
        return Rounded(value, rounding(xp) * (growth + sum(map(abs, logs)) + t * mean_noise))

    return curve


def _eliminated(
    entries: dict[Link, Scalar], potential: list[Scalar], order: list[tuple[int, tuple[int, ...]]]
) -> tuple[list[Scalar], Scalar, Scalar]:
    """The pivots of ``J``, ``h' J^-1 h``, and by how much the pivots magnify rounding, in all."""
    sizes = [entries[node, node] for node in range(len(potential))]
    pivots, explained, growth = [], 0.0, 0.0
    for node, neighbours in order:
        if not (pivot := entries[node, node]) > 0:
            raise FloatingPointError("the precision matrix is singular in this arithmetic")
        pivots.append(pivot)
        explained += potential[node] * potential[node] / pivot
        growth += sizes[node] / pivot
        for place, u in enumerate(neighbours):
            slope = entries[ordered(node, u)] / pivot
            potential[u] -= slope * potential[node]
            sizes[u] += slope * slope * sizes[node]
            for v in neighbours[place:]:
                entries[u, v] -= slope * entries[ordered(node, v)]
    return pivots, explained, growth
