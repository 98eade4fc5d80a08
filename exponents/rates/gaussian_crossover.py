"""One Gaussian crossover, for any correlation matrix over its three or four nodes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.rates.gaussian_descent import (
    correlations_of,
    invert,
    point_of,
    settle,
    settle_in_floats,
)
from exponents.rates.solutions import Effort, Optimum, Solution, within_digits
from exponents.runtime.checks import MAX_DIGITS, SolverError


def solve_gaussian(correlations: Callable[[Namespace], Array], effort: Effort) -> Solution:
    """Solve a crossover whose edge leads; ``correlations(xp)`` is its nodes' matrix."""
    xp: Namespace = np
    rounding, working = 2.0**-53, effort.digits + 20
    while working <= 8 * MAX_DIGITS:
        matrix = correlations(xp)
        precision, determinant = invert(matrix)
        noise = 16 * rounding * precision.trace()
        # Newton's equations have the square of the matrix's condition number.
        if (
            determinant > 0
            and noise * precision.trace() < 1e-6
            and (xp is not np or effort.digits < 15)
        ):
            solve = _three_nodes if len(matrix) == 3 else _four_nodes
            low, optima = solve(matrix, precision, determinant, noise, xp, effort)
            # Only a bound from the Lagrangian, with a multiplier up to 1, holds further out.
            best = min(optima, key=lambda optimum: optimum.rate) if len(matrix) == 3 else None
            outward = 0.0 if best is not None and not 0 <= best.multiplier <= 1 else None
            if low - noise > effort.ceiling:
                return Solution(low - noise, outward=outward)
            if within_digits(noise, low, effort.digits):
                solution = _widened(Solution.between(low, optima, effort.digits), noise)
                return replace(solution, outward=outward)
        xp, working = precise(working), 2 * working
        rounding = +xp.library.eps
    raise SolverError("the crossover rate is too small to resolve")


def _widened(solution: Solution, noise: Scalar) -> Solution:
    """A bracket with room for rounding."""
    if solution.low == solution.high:
        return solution
    return Solution(solution.low - noise, solution.high + noise, solution.optima)


def separation_bound(edge: Array, pair: Array, xp: Namespace = np) -> Array:
    """The least divergence of the edge's or the pair's margin, whichever is larger, at a tie.

    Moving a correlation by ``z`` on Fisher's scale costs ``log cosh z``, and the two meet halfway.
    """
    odds = (1 + abs(edge)) / (1 - abs(edge)) * (1 - abs(pair)) / (1 + abs(pair))
    root = xp.sqrt(xp.sqrt(np.maximum(odds, 1)))
    return xp.log1p((root - 1) ** 2 / (2 * root))


def _three_nodes(
    matrix: Array,
    precision: Array,
    determinant: Scalar,
    noise: Scalar,
    xp: Namespace,
    effort: Effort,
) -> tuple[Scalar, list[Optimum]]:
    """The global optimum, among the roots of a quartic.

    At a tie, ``U = X_j - s X_k`` is independent of ``X_i`` and ``X_j + s X_k`` for some ``s``. The
    closest such ``Q`` keeps the diagonal blocks of the precision matrix in those coordinates.
    """
    b, jj, jk, kk = matrix[1, 2], precision[1, 1], precision[1, 2], precision[2, 2]
    quartic = [jj, -jk - jj * b, 0 * b, jk + kk * b, -kk]
    if xp is np:
        roots = np.roots(quartic)
    else:
        roots = xp.library.polyroots(
            quartic, maxsteps=20 * xp.library.prec, extraprec=2 * xp.library.prec
        )
    optima = []
    for s in (root.real for root in roots if abs(root.imag) < 1e-4 * abs(root.real)):
        rising = (4 * quartic[0] * s + 3 * quartic[1]) * s**2 + quartic[3]
        if rising * s < -1e-6 * jj:  # A maximum.
            continue
        reading, direction = np.array([0, 1, -s]), np.array([0, s, -1]) / (2 * s)
        rate = xp.log((reading @ matrix @ reading) * (direction @ precision @ direction)) / 2
        along = np.outer(direction, reading)
        across = np.eye(3, dtype=int) - along
        tilted = along.T @ precision @ along + across.T @ precision @ across
        optima.append(_optimum(rate, invert(tilted)[0], tilted, precision))
    return min(optimum.rate for optimum in optima), optima


def _optimum(rate: Scalar, joint: Array, tilted: Array, precision: Array) -> Optimum:
    """Read the multiplier off the edge's entry of the stationarity condition."""
    spread = joint[0, 0] * joint[1, 1] - joint[0, 1] ** 2
    change = tilted[0, 1] - precision[0, 1]
    multiplier = change * spread / joint[0, 1] if joint[0, 1] else math.inf
    return Optimum(rate, multiplier, (joint + joint.T) / 2)


def _four_nodes(
    matrix: Array,
    precision: Array,
    determinant: Scalar,
    noise: Scalar,
    xp: Namespace,
    effort: Effort,
) -> tuple[Scalar, list[Optimum]]:
    """Local optima of both signs, and the best of the lower bounds."""

    def settled(start: Array, multiplier: float, sign: int) -> tuple[Array, Scalar, bool]:
        if xp is np:
            point, value, done = settle_in_floats(precision, start, multiplier, sign, noise)
        else:
            point, value, done = settle(precision, start, multiplier, sign, noise, xp.library)
        return point, value + xp.log(determinant) / 2, done

    # By hypercontractivity, D(Q_e || P_e) + D(Q_f || P_f) <= (1 + canonical correlation) D(Q || P).
    low = 2 * separation_bound(matrix[0, 1], matrix[2, 3], xp) / (1 + _canonical(matrix, xp))
    if low - noise > effort.ceiling:
        return low, []
    # The Lagrangian is convex in the distribution at t = 1/2, so a stationary point is its least.
    _, convex, done = settled(point_of(matrix, xp), 0.5, 0)
    low = max(low, convex) if done else low
    optima, edge, pair = [], matrix[0, 1], abs(matrix[2, 3])
    for share in (
        (0.5, 0.05, 0.95)[: 1 + effort.starts // 16] if low - noise <= effort.ceiling else ()
    ):
        tied = edge * (1 - share) + (1 if edge > 0 else -1) * pair * share
        for sign in (1, -1):
            start = point_of(_with_correlations(matrix, tied, sign * tied, xp), xp)
            start[-1] = sign * start[4]
            point, rate, done = settled(start, 0.0, sign)
            joint = correlations_of(point) * np.outer(point[:4], point[:4])
            optima.append(_optimum(rate, joint, invert(joint)[0], precision))
            if done and 0 <= optima[-1].multiplier <= 0.5:
                low = rate
    return low, optima


def _canonical(matrix: Array, xp: Namespace) -> Scalar:
    """The largest correlation between a combination of the edge's nodes and one of the pair's."""
    cross = matrix[:2, 2:]
    squares = invert(matrix[:2, :2])[0] @ cross @ invert(matrix[2:, 2:])[0] @ cross.T
    spread = (squares[0, 0] - squares[1, 1]) ** 2 + 4 * squares[0, 1] * squares[1, 0]
    return xp.sqrt(abs(squares.trace() + xp.sqrt(abs(spread))) / 2)


def _with_correlations(matrix: Array, edge: Scalar, pair: Scalar, xp: Namespace) -> Array:
    """Stretch the sum and difference of each couple of nodes to give it a new correlation."""
    stretch = matrix * 0
    for first, target in ((0, edge), (2, pair)):
        now = matrix[first, first + 1]
        plus, minus = xp.sqrt((1 + target) / (1 + now)), xp.sqrt((1 - target) / (1 - now))
        stretch[first : first + 2, first : first + 2] = (plus - minus) / 2
        stretch[first, first] = stretch[first + 1, first + 1] = (plus + minus) / 2
    return stretch @ matrix @ stretch
