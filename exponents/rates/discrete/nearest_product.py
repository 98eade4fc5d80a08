"""The product distribution nearest to a table: the global minimum of ``D(q x r || P)``.

With ``A = log P`` the objective is ``F = sum q log q + sum r log r - q A r``. It is convex in ``q``
and in ``r`` but not in both, and has several local minima once the dependence is strong. Each
minimum has ``q = softmax(A r)`` and ``r = softmax(q A)``. Branch and bound on boxes of ``q`` uses
this twice: to shrink a box around the minima that it can hold, and to find good points.
A product must avoid the empty cells of ``P``, so each largest block without any is searched apart.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array

#: The search stops within this many nats of the minimum; floats resolve little more.
TOLERANCE = 1e-13
# A probability below this counts as 0, so that its logarithm and its square stay finite.
_TINY = 1e-200
# More than the rounding of a mean of logarithms; boxes are widened by it.
_ROUNDING = 1e-10
# Boxes are examined in batches of about this much work, which stay in the cache.
BATCH_WORK = 2 * 10**6
# How often the first box is shrunk, and each half after it, which starts out small.
_FIRST_SWEEPS, _LATER_SWEEPS = 8, 2
# The turns of alternating minimisation: in each box, from the first starts, and for the answer.
_BOX_TURNS, _FIRST_TURNS, _LAST_TURNS = 20, 50, 200
# Work is counted in array entries; these stand for the fixed cost of a box, a block and a search.
_BOX_WORK, _BLOCK_WORK, _SEARCH_WORK = 1000, 10_000, 200_000


@dataclass(frozen=True)
class NearestProduct:
    """The best margins found, and what is proven about the minimum."""

    margins: tuple[Array, Array]
    lower: float
    #: Whether the objective was shown to have one local minimum only.
    unique: bool
    work: float


def spectral_bound(table: Array) -> Array:
    """``-2 log`` of the largest singular value of ``sqrt(P)``, which the minimum is not below.

    A divergence is at least ``-2 log sum sqrt(Q P)``, and ``sqrt(q)``, ``sqrt(r)`` have length 1.
    """
    return np.maximum(0, -2 * np.log(np.linalg.norm(np.sqrt(table), 2, (-2, -1))) - TOLERANCE)


def first_box_limits(tables: Array) -> tuple[Array, Array]:
    """Lower and upper limits for a stack of positive tables, from one box each, all at once.

    They meet wherever the objective is convex in that box once it has been shrunk.
    """
    bounds = _BoxBounds(tables.mT if tables.shape[1] > tables.shape[2] else tables)
    whole = bounds.whole_simplex(len(tables))
    _, lows, _, highs = bounds.examine(whole, _FIRST_SWEEPS)
    return lows - TOLERANCE, highs


def nearest_product(table: Array, cutoff: float, budget: float) -> NearestProduct:
    """Search for the minimum, giving up on values above ``cutoff`` or after ``budget`` steps."""
    rows, columns = table.sum(1) > 0, table.sum(0) > 0
    blocks = [(float(spectral_bound(table)), rows, columns)]
    margins, best, lower, work = (rows * 0.0, columns * 0.0), np.inf, np.inf, 0.0
    full, unique = table[np.ix_(rows, columns)].all(), False
    while blocks:
        bound, rows, columns = blocks.pop()
        block = table[np.ix_(rows, columns)]
        if best < np.inf and (bound >= min(best, cutoff) or work > budget):
            lower = min(lower, bound)
        elif not block.all():
            blocks += _smaller_blocks(table, rows, columns)
            work += _BLOCK_WORK + 10 * block.size
        elif best == np.inf or not _extends(table, rows, columns):
            search = _MarginSearch(block)
            proven = search.run(min(best, cutoff), (budget - work) / (1 + bool(blocks)))
            lower, work = min(lower, max(bound, proven - TOLERANCE)), work + search.work
            if search.bounds.best < best:
                best, unique = search.bounds.best, bool(full and search.unique)
                margins = (rows * 0.0, columns * 0.0)
                margins[0][rows], margins[1][columns] = search.best_margins()
    return NearestProduct(margins, lower, unique, work)


def _smaller_blocks(table: Array, rows: Array, columns: Array) -> list[tuple[float, Array, Array]]:
    """Without the row that has most empty cells, and without their columns; the likelier last."""
    row = (((table == 0) & columns).sum(1) * rows).argmax()
    choices = (rows & (np.arange(len(rows)) != row), columns), (rows, columns & (table[row] > 0))
    parts = [(table[np.ix_(*choice)], *choice) for choice in choices]
    blocks = [(float(spectral_bound(part)), u, v) for part, u, v in parts if part.any()]
    return sorted(blocks, key=lambda block: -block[0])


def _extends(table: Array, rows: Array, columns: Array) -> bool:
    """Whether a block without empty cells lies inside a larger one."""
    return bool(table[~rows][:, columns].all(1).any() or table[rows][:, ~columns].all(0).any())


class _MarginSearch:
    """Branch and bound on a positive table, over the margin with fewer states."""

    def __init__(self, table: Array) -> None:
        self.turned = table.shape[0] > table.shape[1]
        self.table = table.T if self.turned else table
        self.bounds, self.unique, self.work = (
            _BoxBounds(self.table[None]),
            False,
            float(_SEARCH_WORK),
        )
        starts = np.vstack([self.table.sum(1) / table.sum(), np.eye(len(self.table))])
        self.bounds.descend(starts, _FIRST_TURNS)

    def run(self, cutoff: float, budget: float) -> float:
        """Split boxes, least bound first, and return a lower bound on the minimum."""
        if (work := box_work(self.table.shape)) > 2 * BATCH_WORK:
            return 0.0
        boxes, bounds, convex, _ = self.bounds.examine(self.bounds.whole_simplex(1), _FIRST_SWEEPS)
        self.unique = bool(convex.any())
        while True:
            target = min(self.bounds.best, cutoff) - TOLERANCE
            waiting = np.argsort(bounds)[: np.count_nonzero(bounds < target)]
            if not len(waiting) or self.work > budget:
                return float(bounds.min(initial=target))
            now, later = np.split(waiting, [max(1, BATCH_WORK // work)])
            halves, their_bounds, *_ = self.bounds.examine(_bisect(boxes[:, now]), _LATER_SWEEPS)
            boxes = np.concatenate([boxes[:, later], halves], axis=1)
            bounds = np.concatenate([bounds[later], their_bounds])
            self.work += 2 * len(now) * work

    def best_margins(self) -> tuple[Array, Array]:
        q, r = self.bounds.descend(self.bounds.best_q[None], _LAST_TURNS)
        return (r[0], q[0]) if self.turned else (q[0], r[0])


def box_work(shape: tuple[int, ...]) -> int:
    """The work of examining one box of a table of this shape."""
    return math.prod(shape) * sum(shape) + _BOX_WORK


class _BoxBounds:
    """Bounds on boxes of ``q``: many boxes of one table, or one box for each of many tables."""

    def __init__(self, tables: Array) -> None:
        self.logs, self.best = np.log(tables), np.inf

    @cached_property
    def _maps(self) -> tuple["_SoftmaxBoxes", "_SoftmaxBoxes"]:
        return _SoftmaxBoxes(self.logs), _SoftmaxBoxes(self.logs.mT)

    def whole_simplex(self, count: int) -> Array:
        return np.stack([np.full((count, self.logs.shape[1]), end) for end in (0.0, 1.0)])

    def examine(self, boxes: Array, sweeps: int) -> tuple[Array, Array, Array, Array]:
        """The shrunk boxes that are not empty, and for each a bound, its convexity and a value.

        A whole simplex holds a minimum, so it is never dropped.
        """
        forward, backward = self._maps
        for _ in range(sweeps):
            r_boxes = forward(boxes)
            low, high = backward(r_boxes)
            boxes = np.stack([np.maximum(boxes[0], low), np.minimum(boxes[1], high)])
            alive = (boxes[0] <= boxes[1]).all(1)
            alive &= (boxes[0].sum(1) <= 1 + 1e-12) & (boxes[1].sum(1) >= 1 - 1e-12)
            boxes, r_boxes = boxes[:, alive], r_boxes[:, alive]
            if not alive.any():
                return boxes, np.empty(0), np.empty(0), np.empty(0)
        centre = self.descend(boxes.sum(0) / boxes.sum((0, 2))[:, None], turns=0)
        minimum = self.descend(centre[0], _BOX_TURNS)
        around_centre, _ = self._bound(boxes, r_boxes, *centre)
        around_minimum, convex = self._bound(boxes, r_boxes, *minimum)
        bounds = [around_centre, around_minimum, self._coarse_bound(boxes, centre[0])]
        return boxes, np.max(bounds, axis=0), convex, self._objective(*minimum)

    def descend(self, q: Array, turns: int) -> tuple[Array, Array]:
        """Minimise over each margin in turn from each row of ``q``; remember the best point."""
        r = softmax(_product(q, self.logs), axis=1)
        for _ in range(turns):
            q, previous = softmax(_product(r, self.logs.mT), axis=1), q
            r = softmax(_product(q, self.logs), axis=1)
            if (np.abs(q - previous) <= 1e-15 * q).all():
                break
        q, r = np.maximum(q, _TINY), np.maximum(r, _TINY)
        values = self._objective(q, r)
        if values.min() < self.best:
            self.best, self.best_q = values.min(), q[values.argmin()]
        return q, r

    def _objective(self, q: Array, r: Array) -> Array:
        return (q * np.log(q)).sum(1) + (r * (np.log(r) - _product(q, self.logs))).sum(1)

    def _coarse_bound(self, boxes: Array, q: Array) -> Array:
        """A lower bound for wide boxes: the entropy's tangent at ``q``, with ``r`` summed out."""
        costs = np.log(q)[:, None, :] - self.logs.mT
        order = np.argsort(costs, axis=2)
        low, high = np.take_along_axis(boxes[:, :, None], order[None], 3)
        return -logsumexp(-_least(np.take_along_axis(costs, order, 2), low, high), axis=1)

    def _bound(self, q_boxes: Array, r_boxes: Array, q: Array, r: Array) -> tuple[Array, Array]:
        """A lower bound in each box from an expansion about ``(q, r)``, and whether it is convex.

        A step ``x`` in one entry adds at least ``x^2 / (2 most)`` to the entropy terms, where
        ``most`` is the greatest value of that entry. The coupling ``A`` takes back at most a share
        of this: its largest singular value in the same scale.
        """
        q_field, r_field = _product(r, self.logs.mT), _product(q, self.logs)
        mean = (q * q_field).sum(1)[:, None, None]
        coupling = self.logs - q_field[:, :, None] - r_field[:, None, :] + mean
        q_most, r_most = np.maximum(q_boxes[1], q), np.maximum(r_boxes[1], r)
        scaled = np.sqrt(q_most)[:, :, None] * coupling * np.sqrt(r_most)[:, None, :]
        share = np.linalg.norm(scaled, 2, axis=(1, 2))[:, None]
        bound = self._objective(q, r)
        margins = (q, q_field, q_boxes, q_most), (r, r_field, r_boxes, r_most)
        for point, field, box, most in margins:
            slope = np.log(point) - field
            slope -= (point * slope).sum(1, keepdims=True)
            ends = box - point
            vertex = np.clip(-slope * most / np.maximum(1 - share, 1e-30), *ends)
            steps = np.stack([*ends, vertex])
            bound += (steps * (slope + (1 - share) * (steps / most) / 2)).min(0).sum(1)
        return bound, share[:, 0] < 1


class _SoftmaxBoxes:
    """Maps boxes of distributions ``q`` to boxes that hold ``softmax(q A)``."""

    def __init__(self, logs: Array) -> None:
        contrasts = logs.mT[:, None, :, :] - logs.mT[:, :, None, :]
        self.order = np.argsort(contrasts, axis=3)
        self.contrasts = np.sort(contrasts, axis=3)

    def __call__(self, boxes: Array) -> Array:
        rows = np.arange(boxes.shape[1])[:, None, None, None]
        least = _least(self.contrasts, *boxes[:, rows, self.order]) - _ROUNDING
        ends = np.exp([-logsumexp(-least, axis=1), -logsumexp(least, axis=2)])
        return np.stack([np.where(ends[0] > _TINY, ends[0], 0), np.clip(ends[1], _TINY, 1)])


def _product(rows: Array, matrices: Array) -> Array:
    """Each row times its own matrix, or all of them times the only one."""
    return rows @ matrices[0] if len(matrices) == 1 else (rows[:, None] @ matrices)[:, 0]


def _least(costs: Array, low: Array, high: Array) -> Array:
    """The least mean of rising ``costs`` over the distributions in a box: fill the cheap first."""
    room = high - low
    spare = 1 - low.sum(-1, keepdims=True) - (room.cumsum(-1) - room)
    return ((low + np.clip(spare, 0, room)) * costs).sum(-1)


def _bisect(boxes: Array) -> Array:
    """Both halves of each box, cut across its longest axis."""
    cut = np.arange(boxes.shape[1]), (boxes[1] - boxes[0]).argmax(1)
    lower, upper = boxes.copy(), boxes.copy()
    lower[1][cut] = upper[0][cut] = boxes.mean(0)[cut]
    return np.concatenate([lower, upper], axis=1)
