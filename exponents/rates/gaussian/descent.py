"""Local minima over the covariances of four Gaussian nodes, by damped Newton steps in floats.

The objective is the Lagrangian ``D(Q || P) + t (I_e - I_f)`` of thesis theorem 4.1, or the
divergence alone with the two correlations tied. Most crossovers need nothing more: the Lagrangian
is convex up to ``t = 1/2``, so it rules a crossover out or certifies it within microseconds.

The edge is nodes ``(0, 1)`` and the pair ``(2, 3)``. A covariance is ten numbers: four scales, then
the correlations of `_ROWS` with `_COLUMNS`, which start with the edge's and end with the pair's.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import dual_use, kernel

_ROWS, _COLUMNS = (0, 0, 0, 1, 1, 2), (1, 2, 3, 2, 3, 3)
_EDGE, _PAIR = 4, 9
_MOST_STEPS = 300
# Levenberg's damping starts at so many times the noise, and rises faster than it falls.
_FIRST_DAMPING, _DAMPING_RISE, _DAMPING_FALL = 100, 30, 10


@dual_use
def _inverse(matrix: Array) -> tuple[Array, float]:
    """The inverse and determinant of a positive definite matrix; for any other, determinant 0.

    LAPACK cannot be called from a kernel without raising on the second kind.
    """
    inverse, determinant = matrix.copy(), 1.0
    for axis in range(len(matrix)):
        pivot = inverse[axis, axis]
        if not pivot > 0:
            return inverse, 0.0
        determinant, inverse[axis, axis] = determinant * pivot, 1
        for column in range(len(matrix)):
            inverse[axis, column] /= pivot
        for row in range(len(matrix)):
            if row != axis:
                factor, inverse[row, axis] = inverse[row, axis], 0
                for column in range(len(matrix)):
                    inverse[row, column] -= factor * inverse[axis, column]
    return inverse, determinant


@dual_use
def correlations_of(point: Array) -> Array:
    matrix = np.empty((4, 4))
    for node in range(4):
        matrix[node, node] = 1
    for entry in range(6):
        matrix[_ROWS[entry], _COLUMNS[entry]] = point[4 + entry]
        matrix[_COLUMNS[entry], _ROWS[entry]] = point[4 + entry]
    return matrix


def point_of(covariance: Array) -> Array:
    """The ten numbers of a covariance, or of each in a stack."""
    scales = np.sqrt(covariance.diagonal(0, -2, -1))
    correlations = covariance / (scales[..., None] * scales[..., None, :])
    return np.ascontiguousarray(np.concatenate([scales, correlations[..., _ROWS, _COLUMNS]], -1))


@dual_use
def _lagrangian(precision: Array, point: Array, multiplier: float) -> float:
    """``D(Q || P) + t (I_e - I_f)`` less ``log det P / 2``; infinite off the domain."""
    matrix = correlations_of(point)
    determinant, trace = _inverse(matrix)[1], 0.0
    for row in range(4):
        determinant *= point[row] * max(point[row], 0.0)
        for column in range(4):
            trace += precision[row, column] * point[row] * point[column] * matrix[row, column]
    if not determinant > 0:
        return np.inf
    lead = np.log((1 - point[_PAIR] ** 2) / (1 - point[_EDGE] ** 2))
    return (trace - 4 - np.log(determinant) + multiplier * lead) / 2


@dual_use
def _derivatives(
    precision: Array, point: Array, multiplier: float, sign: int
) -> tuple[Array, Array]:
    matrix = correlations_of(point)
    inverse = _inverse(matrix)[0]
    gradient, hessian = np.empty_like(point), np.zeros((10, 10))
    for a in range(4):
        gradient[a], hessian[a, a] = -1 / point[a], 1 / point[a] ** 2
        for b in range(4):
            gradient[a] += precision[a, b] * matrix[a, b] * point[b]
            hessian[a, b] += precision[a, b] * matrix[a, b]
    for entry in range(6):
        a, b, here = _ROWS[entry], _COLUMNS[entry], 4 + entry
        gradient[here] = precision[a, b] * point[a] * point[b] - inverse[a, b]
        hessian[a, here] = hessian[here, a] = precision[a, b] * point[b]
        hessian[b, here] = hessian[here, b] = precision[a, b] * point[a]
        for other in range(6):
            c, d = _ROWS[other], _COLUMNS[other]
            hessian[here, 4 + other] = inverse[a, c] * inverse[b, d] + inverse[a, d] * inverse[b, c]
    for here, weight in ((_EDGE, multiplier), (_PAIR, -multiplier)):
        unexplained = 1 - point[here] ** 2
        gradient[here] += weight * point[here] / unexplained
        hessian[here, here] += weight * (2 - unexplained) / unexplained**2
    if sign:  # The pair's correlation follows the edge's, and drops out.
        gradient[_EDGE], gradient[_PAIR] = gradient[_EDGE] + sign * gradient[_PAIR], 0
        for other in range(10):
            hessian[_EDGE, other] += sign * hessian[_PAIR, other]
        for other in range(10):
            hessian[other, _EDGE] += sign * hessian[other, _PAIR]
        for other in range(_PAIR):
            hessian[_PAIR, other] = hessian[other, _PAIR] = 0
    return gradient, hessian


@kernel
def descend(
    precision: Array, point: Array, multiplier: float, sign: int, noise: float
) -> tuple[Array, float, bool]:
    """Lower the Lagrangian to within ``noise`` of a local minimum; say whether that was reached.

    With a ``sign``, the pair's correlation is held at that sign times the edge's.
    """
    value, damping = _lagrangian(precision, point, multiplier), 0.0
    for _ in range(_MOST_STEPS):
        gradient, hessian = _derivatives(precision, point, multiplier, sign)
        for entry in range(10):
            hessian[entry, entry] += damping * abs(hessian[entry, entry])
        inverse, determinant = _inverse(hessian)
        trial, promise = point.copy(), 0.0
        for row in range(10):
            for column in range(10):
                trial[row] -= inverse[row, column] * gradient[column]
                promise += gradient[row] * inverse[row, column] * gradient[column]
        if sign:
            trial[_PAIR] = sign * trial[_EDGE]
        reached = _lagrangian(precision, trial, multiplier)
        if determinant > 0 and reached <= value + noise:
            if promise <= noise and damping == 0:
                return trial, reached, True
            point, value = trial, reached
            damping = damping / _DAMPING_FALL if min(damping, promise) > noise else 0.0
        else:
            damping = max(damping * _DAMPING_RISE, noise * _FIRST_DAMPING)
    return point, value, False
