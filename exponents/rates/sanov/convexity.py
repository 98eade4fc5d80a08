"""Hidden convexity: where the Lagrangian is convex, a stationary point is the global minimum.

If margins are linear but for entropies, ``D - t . g`` is linear less ``H(all) + sum w_A H(A)``.
A conditional entropy ``H(A) - H(B)``, with ``B`` inside ``A``, is concave, for tables and for
Gaussian moments alike. So the Lagrangian is convex if every negative weight can be set against the
positive weights of larger sets. Source: "Convexity" in the manual's page on events.
"""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.rates.sanov.constraints import Constraints
from exponents.rates.sanov.family import Nodes

# A weight that is unmatched by less than this is the rounding of a multiplier.
_ROUNDING = 1e-11
# Short of the edge of convexity by this share, the Lagrangian's minimum is regular.
_INSIDE = 0.98
# A rough multiplier may fall short of the edge of convexity by less than this factor.
_BEYOND = 1.001
_HALVINGS, _MOST_STEPS, _CONVERGED = 45, 60, 1e-20


def unmatched(weights: Mapping[Nodes, float]) -> dict[Nodes, float]:
    """Negative weights that, once taken out, leave a sum of conditional entropies."""
    spare = {nodes: weights[nodes] for nodes in sorted(weights, key=len) if weights[nodes] > 0}
    left = {}
    # Large sets are matched first: they have the fewest partners, and cost most to branch on.
    for nodes in sorted(weights, key=len, reverse=True):
        owed = -weights[nodes]
        for larger in spare:
            if owed > 0 and nodes <= larger:
                taken = min(owed, spare[larger])
                owed, spare[larger] = owed - taken, spare[larger] - taken
        if owed > 0:
            left[nodes] = -owed
    return left


def is_convex(constraints: Constraints, multipliers: Sequence[float] | Array) -> bool:
    """Whether the Lagrangian with these multipliers is shown to be convex."""
    if (weights := constraints.entropy_weights()) is None or len(multipliers) != len(weights):
        return False
    total = collections.defaultdict(float, {frozenset().union(*constraints.family.entropies): 1.0})
    for multiplier, own in zip(multipliers, weights, strict=True):
        for nodes, weight in own.items():
            total[nodes] += float(multiplier) * weight
    return -sum(unmatched(total).values()) <= _ROUNDING


def _convex_multiple(constraints: Constraints, multipliers: Array) -> Array:
    """The largest multiple, up to a little more than 1, for which the Lagrangian is convex."""
    low, high = 0.0, _BEYOND
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if is_convex(constraints, middle * multipliers) else (low, middle)
        )
    return low * multipliers


def tangent_bound(constraints: Constraints, theta: Array, multipliers: Array) -> float:
    """The least value of the tangent at ``theta`` to a convex Lagrangian; 0 if there is none.

    It is tight where the minimiser empties a cell just as the Lagrangian ceases to be convex.
    """
    if constraints.entropy_weights() is None:
        return 0.0
    family, t = constraints.family, _convex_multiple(constraints, multipliers)
    tilted = family.at(theta[None])
    margins = constraints.at(tilted.means)
    pull = t @ margins.gradients[0]
    constant = pull @ tilted.means[0] - t @ margins.values[0] - tilted.log_partition[0]
    return float(np.fmax(constant + family.least_mean(theta - pull), 0.0))


def convex_bound(constraints: Constraints, multipliers: Array) -> float:
    """The least Lagrangian at a multiple of these multipliers for which it is convex; else 0."""
    if constraints.entropy_weights() is None:
        return 0.0
    family, t = constraints.family, _INSIDE * _convex_multiple(constraints, multipliers)[None]
    theta = np.zeros((1, len(family)))
    for _ in range(_MOST_STEPS):
        tilted = family.at(theta)
        margins, covariance = constraints.at(tilted.means), family.covariance(tilted)[0]
        residual = t[0] @ margins.gradients[0] - theta[0]
        # The Lagrangian is (1 - _INSIDE) D plus a convex part, which lies above its tangent.
        spare = 1 - _INSIDE
        slope = theta + residual / spare
        gap = (
            family.at(slope).log_partition
            - tilted.log_partition
            - residual @ tilted.means[0] / spare
        )
        if residual @ covariance @ residual <= _CONVERGED and np.isfinite(gap[0]):
            value = family.divergence(theta, tilted) - (t * margins.values).sum() - spare * abs(gap)
            return max(float(value[0]), 0.0)
        curvature = np.eye(len(family)) - margins.hessian(t)[0] @ covariance
        if not np.isfinite(curvature).all():
            break
        step = np.linalg.solve(curvature, residual)[None]
        theta = theta + step * family.longest_step(tilted, step)
    return 0.0
