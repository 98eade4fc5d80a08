"""Local minima of the divergence over one case, found roughly by steps from many starts."""

import math
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.rates.sanov.constraints import Constraints
from exponents.rates.sanov.interior_point import (
    Iterates,
    deviations,
    first_iterates,
    newton_step,
)

_MOST_STEPS = 70
# A search stops this near to its minimum, and is worth refining from this near, as shares of it.
_CONVERGED, _PROMISING = 1e-11, 1e-4
# Floats resolve a divergence to about this many nats.
_RESOLUTION = 1e-15
# Points closer than this share of their distance from the model are one minimum.
_SAME_POINT = 1e-2
# Starts lie at these multiples of the distance at which the event is expected.
_START_DISTANCES = (0.5, 1.0, 2.0, 4.0)


class RoughMinimum(NamedTuple):
    rate: float
    theta: Array
    multipliers: Array
    #: Which margins bind.
    active: Array


def random_starts(constraints: Constraints, count: int, rate: float) -> Array:
    """Tilts in random directions, around the distance of an event of this rate."""
    family, rng = constraints.family, np.random.default_rng(0)
    theta = np.zeros((count, len(family)))
    scales = np.sqrt(family.model_variances + rate * family.model_variances.max())
    half = rng.standard_normal(((count + 1) // 2, len(family))) / scales
    # Opposite directions, since minima often come in pairs of opposite sign.
    directions = np.stack([half, -half], axis=1).reshape(-1, len(family))[:count]
    lengths = np.sqrt(
        ((directions @ family.covariance(family.at(theta[:1]))[0]) * directions).sum(1)
    )
    distances = np.resize(np.repeat(_START_DISTANCES, 2), count) * math.sqrt(2 * rate)
    step = directions * (distances / np.maximum(lengths, math.sqrt(rate)))[:, None]
    for _ in range(2):
        theta += step / 2 * family.longest_step(family.at(theta), step / 2)[:, None]
    return theta


def rough_minima(constraints: Constraints, starts: Array, descend: bool) -> list[RoughMinimum]:
    """The distinct points to which the starts lead, cheapest first."""
    family, equal = constraints.family, constraints.equal
    tilted = family.at(starts)
    margins, covariance = constraints.at(tilted.means), family.covariance(tilted)
    misses = np.where(equal, np.abs(margins.values), -margins.values) / deviations(
        margins, covariance
    )
    distance = np.sqrt(2 * np.abs(family.divergence(starts, tilted)))
    distance = np.clip(np.maximum(misses.max(1), distance), math.sqrt(_RESOLUTION), 1)
    now, ended = first_iterates(starts, margins, covariance, equal, distance), []
    for remaining in range(_MOST_STEPS, 0, -1):
        following, gaps = newton_step(family, now, tilted, margins, equal, descend)
        rates = np.abs(family.divergence(now.theta, tilted))
        alive = np.isfinite(following.theta).all(1) & (remaining > 1)
        done = ~alive | (gaps <= _CONVERGED * rates + _RESOLUTION)
        ended.append(now.rows(done & (gaps <= _PROMISING * rates + _RESOLUTION)))
        if done.all():
            break
        now = following.rows(~done)
        tilted = family.at(now.theta)
        margins = constraints.at(tilted.means)
    return _distinct(constraints, Iterates(*map(np.concatenate, zip(*ended, strict=True))))


def _distinct(constraints: Constraints, ends: Iterates) -> list[RoughMinimum]:
    if not len(ends.theta):
        return []
    family = constraints.family
    tilted = family.at(ends.theta)
    rates = family.divergence(ends.theta, tilted)
    unit = deviations(constraints.at(tilted.means), family.covariance(tilted))
    active = constraints.equal | (ends.multipliers * unit**2 > ends.slacks)
    kept: list[int] = []
    for row in np.argsort(rates).tolist():
        # The symmetric divergence between two tilts.
        apart = (
            (ends.theta[kept] - ends.theta[row]) * (tilted.means[kept] - tilted.means[row])
        ).sum(1)
        if (apart > _SAME_POINT**2 * rates[row] + _RESOLUTION).all():
            kept.append(row)
    return [RoughMinimum(rates[i], ends.theta[i], ends.multipliers[i], active[i]) for i in kept]


def at_no_tilt(constraints: Constraints) -> RoughMinimum:
    """The model itself, from which to refine a minimum that is too near for floats to see."""
    family, margins = constraints.family, len(constraints.margins)
    return RoughMinimum(0.0, np.zeros(len(family)), np.zeros(margins), constraints.equal)
