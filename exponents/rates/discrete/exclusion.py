"""A region around a strict local minimum of a crossover that holds no other global one.

Branch and bound would need more boxes for every digit near a minimum. With the region it stops
after a few, and Newton's method supplies the rest. Near a stationary ``R``, each divergence in
``L_t(Q) - L_t(R)`` is close to its quadratic form, so the least curvature along the constraint
says how far the minimum stays strict. Source: Theorem 8 of the manual's proofs, whose constants
these are.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.rates.discrete.table import lead_density, margin, signed_margins
from exponents.rates.solutions import FLOAT_DIGITS, Optimum

# Floats find a curvature to about 1e-14, so one below this counts as none.
_LEAST_CURVATURE = 1e-9
# The computed point may miss stationarity by this share of what the region can bear.
_LARGEST_RESIDUAL = 0.01
# The curvature comes from a dense matrix, with a row for each cell.
_MOST_CELLS = 500
# A mass this many digits below the last one of the rate cannot move it.
_SPARE_DIGITS = 15


class ExclusionRegion(NamedTuple):
    """All ``Q`` with ``|sqrt(Q) - roots| <= radii`` in every cell."""

    roots: Array
    radii: Array

    def holds(self, q: Array, divergences: Array, xp: Namespace) -> Array:
        """For each column of ``q``, whether all within that divergence of it lie in the region."""
        reach = xp.sqrt(np.maximum(divergences, 0))
        return (abs(xp.sqrt(q) - self.roots[:, None]) + reach <= self.radii[:, None]).all(axis=0)


def exclusion_region(
    p: Array, optimum: Optimum, xp: Namespace, digits: int = FLOAT_DIGITS
) -> ExclusionRegion | None:
    """The region around a stationary point, if it is a strict minimum. ``xp`` is its arithmetic."""
    r, t, filled = optimum.joint, optimum.multiplier, optimum.joint > 0
    if p.size > _MOST_CELLS or not (0 < t < np.inf and optimum.rate > 0):
        return None
    density = lead_density(r, xp)[filled]
    deviation = xp.sqrt((r[filled] * density**2).sum())
    if not deviation > 0:
        return None
    curvature = _least_curvature(r, float(t), density / deviation, xp)
    spread = curvature / (5 * (1 + 2 * t) * (1 + 1 / deviation))
    emptied = (p > 0) & ~filled
    if emptied.any():
        spread = min(spread, abs(t - 1) * deviation / (12 * (1 + 6 * t)), 1 / (2 * p.size))
    residual = abs(xp.log(r[filled] / p[filled]) + density * t - optimum.rate).max()
    if curvature < _LEAST_CURVATURE or not 0 <= residual < _LARGEST_RESIDUAL * spread * curvature:
        return None
    radii = np.where(filled, xp.sqrt(r) * (spread / 2.1), 1)
    if emptied.any():
        log_negligible = xp.log(optimum.rate * deviation) - (digits + _SPARE_DIGITS) * np.log(10)
        mass = _mass_that_vanishes(p, optimum, emptied, spread, log_negligible, xp)
        if not mass > 0:
            return None
        radii[emptied] = min(xp.sqrt(mass / int(emptied.sum())), radii[filled].min())
    return ExclusionRegion(xp.sqrt(r).ravel(), radii.ravel())


def _least_curvature(r: Array, t: float, normal: Array, xp: Namespace) -> float:
    """The least eigenvalue of the Lagrangian's Hessian along the constraint, against Fisher's."""
    filled = r > 0
    states, hessian = np.argwhere(filled), np.eye(filled.sum())
    for sign, axes in signed_margins(r.ndim):
        masses = np.broadcast_to(margin(r, axes), r.shape)[filled]
        shares = xp.sqrt(r[filled] / masses).astype(float)
        same = (states[:, None, axes] == states[None, :, axes]).all(axis=2)
        hessian += t * sign * same * np.outer(shares, shares)
    roots = xp.sqrt(r[filled])
    along = np.linalg.svd(np.array([roots, roots * normal], dtype=float))[2][2:]
    return float(np.linalg.eigvalsh(along @ hessian @ along.T).min(initial=1.0))


def _mass_that_vanishes(
    p: Array,
    optimum: Optimum,
    emptied: Array,
    spread: Scalar,
    log_negligible: Scalar,
    xp: Namespace,
) -> Scalar:
    """A mass so small that an optimum with no more in the emptied cells has none that matters.

    An entry ``m`` of the pair's table is at a stationary point a multiple of ``m^t``. For ``t > 1``
    that is less than a small ``m``, and for ``t`` just below 1 it can make ``m`` negligible. The
    mass is 0 if it does not, or if cells are empty for another reason.
    """
    r, power = optimum.joint, optimum.multiplier - abs(optimum.multiplier - 1) / 4
    edge, i, j, pair, u, v = (
        np.broadcast_to(margin(r, axes), r.shape)[emptied] for _, axes in signed_margins(r.ndim)
    )
    if (pair > 0).any() or not ((edge > 0) & (u > 0) & (v > 0)).all():
        return 0.0
    log_gains = xp.log(i / edge) + xp.log(j) - xp.log(u) - xp.log(v) + 15 * spread
    terms = xp.log(p[emptied]) + log_gains * power
    log_total = terms.max() + xp.log(xp.exp(terms - terms.max()).sum()) + optimum.rate
    if power > 1:
        return xp.exp(-max(log_gains.max(), log_total / (power - 1), 0)) / 2
    return xp.exp(-max(log_gains.max(), 0)) / 2 if log_total < (1 - power) * log_negligible else 0.0
