"""Upper limits on the rate at which a rival subset overtakes the leader.

Any two tables in which the leader has no lead give one. They come from emptying a cell, from a
tie, and from sequential quadratic programming over the tilts of `subset_crossover`.
"""

import functools

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.topics.salient.subset_crossover import MOST_TILT, SubsetPair, TiltedTables, tilted

_MOST_TURNS = 1000
# A point that the solver leaves just short of the boundary is pushed over it by these factors.
_STRETCHES = (1, 1 + 1e-9, 1 + 1e-6, 1 + 1e-3, 1.1)


def emptying_cost(pair: SubsetPair, margins: Array) -> float:
    """The least rate at which the second sample misses a cell of the rival that the first has.

    The rival's empirical divergence is then infinite.
    """
    p, q = margins[:, pair.split :]
    least = q[p > 0].min()
    return float(-np.log1p(-least)) if least < 1 else np.inf


def tying_cost(pair: SubsetPair) -> float:
    """Where the rival is a function of the leader, the cost of a tie; otherwise infinite.

    Such a rival can only tie, which needs one conditional ``W`` of the leader given the rival on
    both tables. Descent cannot land on so thin a set, but ``W`` and the margins can take turns.
    """
    if pair.tables.shape[1] > pair.split:
        return np.inf
    p, q = pair.tables
    groups = pair.slots[1] - pair.split
    margins = np.array([np.bincount(groups, model) for model in (p, q)])
    # Where P is impossible throughout a group, W is Q's own conditional and costs nothing.
    held, moved, cost = p > 0, margins, np.inf
    groups = groups[held]
    logs = np.log(pair.tables[:, held] / margins[:, groups])
    for _ in range(_MOST_TURNS):
        shares = normalised_rows(moved.T).T
        shared = np.exp((shares[:, groups] * logs).sum(0))
        shared /= np.bincount(groups, shared)[groups]
        prices = [
            np.bincount(groups, x, margins.shape[1]) for x in shared * (np.log(shared) - logs)
        ]
        moved = margins * np.exp(-np.array(prices))
        before, cost = cost, float(-np.log(moved.sum(1)).sum())
        moved /= moved.sum(1, keepdims=True)
        if cost >= before * (1 - 1e-13):
            break
    return cost


def thinning(pair: SubsetPair, slot: int) -> Array | None:
    """The tilts that end the lead by thinning one cell of Q alone, if there are any."""
    direction = pair.untilted()
    direction[1, slot] = -1
    scale = _closing_scale(pair, direction, 0, MOST_TILT)
    return None if scale is None else scale * direction


def _closing_scale(pair: SubsetPair, tilts: Array, low: float, high: float) -> float | None:
    """A multiple of ``tilts`` between the limits that only just leaves no lead."""
    from scipy.optimize import brentq

    def lead(scale: float) -> float:
        return tilted(*pair, scale * tilts).lead

    if not lead(high) <= 0 < lead(low):
        return None
    scale = brentq(lead, low, high, xtol=1e-14)
    return next(each for each in (scale, scale * (1 + 1e-12), high) if lead(each) <= 0)


def local_cost(pair: SubsetPair, start: Array, unit: float) -> float:
    """The cost of a point without a lead, found by descent from ``start``; infinite if none is.

    ``unit`` is about the size of the answer.
    """
    from scipy.optimize import minimize

    origin = tilted(*pair, pair.untilted())
    # In these coordinates the cost near the origin is about half the squared length.
    scales = np.sqrt(unit / np.maximum(origin.margins, unit))

    @functools.lru_cache(1)
    def at(key: bytes) -> tuple[float, float, Array, Array]:
        point = tilted(*pair, np.frombuffer(key).reshape(scales.shape) * scales)
        cost, lead = (_gradient(pair, point, each) * scales for each in _cell_slopes(pair, point))
        spare, slope = -point.lead / origin.lead, -lead.ravel() / origin.lead
        return point.cost / unit, spare, cost.ravel() / unit, slope

    def part(index: int) -> object:
        return lambda x: at(x.tobytes())[index]

    found = minimize(
        part(0),
        (start / scales).ravel(),
        jac=part(2),
        method="SLSQP",
        constraints={"type": "ineq", "fun": part(1), "jac": part(3)},
        options={"maxiter": 200, "ftol": 1e-11},
    )
    # Whatever the solver says of itself, only a point checked to have no lead counts.
    tilts = np.nan_to_num(found.x).reshape(scales.shape) * scales
    for stretch in _STRETCHES:
        if (point := tilted(*pair, stretch * tilts)).lead <= 0:
            return point.cost
    return np.inf


def _cell_slopes(pair: SubsetPair, point: TiltedTables) -> tuple[Array, Array]:
    """The derivatives of the cost and of the lead by each cell of each table, up to constants."""
    ratios = point.margins[0] / point.margins[1]
    by_slot = np.array([np.log(np.where(ratios > 0, ratios, 1)), -ratios])
    return point.log_ratios, by_slot[:, pair.slots[0]] - by_slot[:, pair.slots[1]]


def _gradient(pair: SubsetPair, point: TiltedTables, slopes: Array) -> Array:
    moves = point.tables * (slopes - np.vecdot(point.tables, slopes)[:, None])
    return np.array([np.bincount(pair.slots.ravel(), np.tile(model, 2)) for model in moves])
