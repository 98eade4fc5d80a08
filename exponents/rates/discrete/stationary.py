"""Newton's method on the stationarity conditions of a small crossover, from a start nearby.

With a multiplier in the tens or more, the descent's merit function has a narrow valley that it may
not follow. Branch and bound supplies starts so close that no merit function is needed. The
equations ``log(Q / P) + t (S_e - S_f) = J`` and ``I_e = I_f`` are taken in ``log Q``, so that a
cell of no weight converges as fast as any other.
"""

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar
from exponents.rates.discrete.table import CrossoverTable, lead_density, margin, signed_margins

_MOST_STEPS = 30
# The error is squared at each step, so after one this short only rounding is left.
_LAST_STEP = 1e-8
_LEAST_LOG = -600.0


@np.errstate(all="ignore")
def newton_point(
    table: CrossoverTable, start: Array, multiplier: Scalar
) -> tuple[Array, float] | None:
    """A stationary distribution and its multiplier; None if the steps do not converge."""
    shape, size = table.table.shape, len(table.p)
    states = np.column_stack(np.unravel_index(table.cells, shape))
    together = [
        (sign, axes, (states[:, None, axes] == states[None, :, axes]).all(axis=2))
        for sign, axes in signed_margins(len(shape))
    ]
    log_q = np.maximum(np.log(start.astype(float).ravel()[table.cells]), _LEAST_LOG)
    t, jacobian = float(multiplier), np.zeros((size + 2, size + 2))
    for _ in range(_MOST_STEPS):
        q = np.exp(log_q) / np.exp(log_q).sum()
        joint = table.joint(q)
        density = lead_density(joint, np).ravel()[table.cells]
        jacobian[:size, :size] = np.eye(size)
        for sign, axes, same in together:
            masses = np.broadcast_to(margin(joint, axes), shape).ravel()[table.cells]
            jacobian[:size, :size] += t * sign * same * q / masses[:, None]
        jacobian[:size, size], jacobian[:size, size + 1] = density, 1
        jacobian[size, :size], jacobian[size + 1, :size] = q * density, q
        gradient = np.log(q / table.p) + t * density
        # A cell at the floor that would fall further is as good as empty.
        gradient -= q @ gradient
        gradient[(log_q <= _LEAST_LOG) & (gradient > 0)] = 0
        try:
            step = np.linalg.solve(jacobian, -np.array([*gradient, q @ density, 0]))
        except np.linalg.LinAlgError:
            return None
        log_q, t = np.maximum(np.log(q) + step[:size], _LEAST_LOG), t + step[size]
        if not 0 < t < np.inf:
            return None
        if abs(step[:size])[log_q > _LEAST_LOG].max() < _LAST_STEP:
            return table.joint(np.exp(log_q)), t
    return None
