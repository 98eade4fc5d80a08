"""The cheapest reweighting of a data set's rows that lets a pair overtake an edge.

Unlike a model's crossover, it allows gaps, and measurements that are not normal. The search is
local: it starts from the data as they are. Each step linearises the constraint by the pairs'
influence functions, and moves towards the exponential tilt that would meet it.
"""

import numpy as np
from scipy.special import logsumexp

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import gaussian_information, table_density

_STEPS = 300
# Full steps can oscillate, since the influence functions move with the weights.
_DAMPING = 0.5
# The search ends once a step would change the rate by this share.
_TOLERANCE = 1e-6


def row_crossover(edge: Array, pair: Array, shares: Array, lead: float = 0.0) -> float | None:
    """``min D(Q || shares)`` over weightings ``Q`` with ``I(edge) = I(pair) + lead``, or None.

    ``edge`` and ``pair`` hold two columns each: codes with -1 for a gap, or floats with NaN.
    """
    influence = _gaussian_influence if edge.dtype.kind == "f" else _table_influence
    log_ratio = np.zeros(len(shares))
    for _ in range(_STEPS):
        weights = shares * np.exp(log_ratio)
        with np.errstate(all="ignore"):
            (first, slope), (second, other) = influence(edge, weights), influence(pair, weights)
            gap, slope = first - second - lead, slope - other
            variance, rate = weights @ slope**2, float(weights @ log_ratio)
        if not (0 < variance < np.inf and np.isfinite(gap)):
            return None
        # At the optimum, log(Q / P) is a multiple of the slope; this multiple closes the gap.
        multiplier = (gap - weights @ (slope * log_ratio)) / variance
        step = log_ratio - rate + multiplier * slope
        if weights @ step**2 <= _TOLERANCE * rate:
            return rate + float(multiplier * gap)
        log_ratio -= step * _DAMPING / max(1, -step.min())
        log_ratio -= logsumexp(log_ratio, b=shares)
    return None


def _table_influence(ends: Array, weights: Array) -> tuple[float, Array]:
    """A pair's information, and its derivative as weight moves to each row."""
    held = (ends >= 0).all(0)
    u, v = np.maximum(ends, 0).astype(np.int64)
    shape, mass = (u.max() + 1, v.max() + 1), weights @ held
    table = np.bincount(u * shape[1] + v, weights * held, shape[0] * shape[1]).reshape(shape) / mass
    density = table_density(table, np)
    information = float((table * density).sum())
    return information, held * (density[u, v] - information) / mass


def _gaussian_influence(ends: Array, weights: Array) -> tuple[float, Array]:
    held = ~np.isnan(ends).any(0)
    mass, values = weights @ held, np.where(held, ends, 0)
    values = (values - (values @ weights)[:, None] / mass) * held
    values /= np.abs(values).max(1, keepdims=True)  # So that the squares stay within floats.
    u, v = values / np.sqrt(values**2 @ weights / mass)[:, None]
    rho = (u * v) @ weights / mass
    slope = rho / (1 - rho**2) * (u * v - rho * (u**2 + v**2) / 2) / mass
    return gaussian_information(rho**2, np), slope
