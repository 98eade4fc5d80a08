"""Newton's method over the covariances of four Gaussian nodes, in floats or many digits.

The edge is nodes ``(0, 1)`` and the pair ``(2, 3)``. A covariance is ten numbers: four scales, then
the correlations of `_ROWS` with `_COLUMNS`, which start with the edge's and end with the pair's.
"""

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.runtime.kernels import dual_use, kernel

_ROWS, _COLUMNS = (0, 0, 0, 1, 1, 2), (1, 2, 3, 2, 3, 3)
_EDGE, _PAIR = 4, 9
_MOST_STEPS = 300


@dual_use
def invert(matrix: Array) -> tuple[Array, Scalar]:
    """The inverse and determinant of a positive definite matrix; for any other, determinant 0."""
    inverse, determinant = matrix.copy(), matrix[0, 0] * 0 + 1
    for axis in range(len(matrix)):
        pivot = inverse[axis, axis]
        if not pivot > 0:
            return inverse, determinant * 0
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
    matrix = np.empty((4, 4), point.dtype)
    for node in range(4):
        matrix[node, node] = point[0] * 0 + 1
    for entry in range(6):
        matrix[_ROWS[entry], _COLUMNS[entry]] = point[4 + entry]
        matrix[_COLUMNS[entry], _ROWS[entry]] = point[4 + entry]
    return matrix


def point_of(covariance: Array, xp: Namespace) -> Array:
    scales = xp.sqrt(covariance.diagonal())
    return np.concatenate([scales, (covariance / np.outer(scales, scales))[_ROWS, _COLUMNS]])


@dual_use
def _lagrangian(precision: Array, point: Array, multiplier: float, xp: Namespace) -> Scalar:
    """``D(Q || P) + t (I_e - I_f)`` less ``log det P / 2``; infinite off the domain."""
    matrix = correlations_of(point)
    determinant, trace = invert(matrix)[1], point[0] * 0
    for row in range(4):
        determinant *= point[row] * max(point[row], 0.0)
        for column in range(4):
            trace += precision[row, column] * point[row] * point[column] * matrix[row, column]
    if not determinant > 0:
        return trace * 0 + np.inf
    lead = xp.log((1 - point[_PAIR] ** 2) / (1 - point[_EDGE] ** 2))
    return (trace - 4 - xp.log(determinant) + multiplier * lead) / 2


@dual_use
def _derivatives(
    precision: Array, point: Array, multiplier: float, sign: int
) -> tuple[Array, Array]:
    matrix = correlations_of(point)
    inverse = invert(matrix)[0]
    gradient, hessian = np.empty_like(point), np.zeros((10, 10), point.dtype)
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


@dual_use
def settle(
    precision: Array, point: Array, multiplier: float, sign: int, noise: Scalar, xp: Namespace
) -> tuple[Array, Scalar, bool]:
    """Lower the Lagrangian to within ``noise`` of a local minimum; say whether that was reached.

    With a ``sign``, the pair's correlation is held at that sign times the edge's.
    """
    value, damping = _lagrangian(precision, point, multiplier, xp), point[0] * 0
    for _ in range(_MOST_STEPS):
        gradient, hessian = _derivatives(precision, point, multiplier, sign)
        for entry in range(10):
            hessian[entry, entry] += damping * abs(hessian[entry, entry])
        inverse, determinant = invert(hessian)
        trial, promise = point.copy(), noise * 0
        for row in range(10):
            for column in range(10):
                trial[row] -= inverse[row, column] * gradient[column]
                promise += gradient[row] * inverse[row, column] * gradient[column]
        if sign:
            trial[_PAIR] = sign * trial[_EDGE]
        reached = _lagrangian(precision, trial, multiplier, xp)
        if determinant > 0 and reached <= value + noise:
            if promise <= noise and damping == 0:
                return trial, reached, True
            point, value, damping = trial, reached, damping / 10 if damping > noise else damping * 0
            damping = damping * 0 if promise <= noise else damping
        else:
            damping = max(damping * 30, noise * 100)
    return point, value, False


@kernel
def settle_in_floats(
    precision: Array, point: Array, multiplier: float, sign: int, noise: float
) -> tuple[Array, float, bool]:
    return settle(precision, point, multiplier, sign, noise, np)
