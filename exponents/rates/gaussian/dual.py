"""Four Gaussian nodes, as a convex problem for each value of two numbers.

The edge is nodes ``(0, 1)`` and the pair ``(2, 3)``. Under a covariance ``S`` the pair wins exactly
if, for some ``c >= 0`` and ``s``,

    c (S_22 + s^2 S_33) = 2 s S_23     and     c (S_00 + r^2 S_11) >= 2 r S_01  for every r.

Take ``c`` as the size of the pair's correlation, and ``s`` as its sign times the ratio of the two
scales. With multipliers ``l`` and ``m >= 0`` these conditions add forms to the model's precision
matrix, and the least divergence at ``(c, s)`` is the maximum over ``l``, ``m`` and ``r`` of

    log(det(precision + diag(m B, l A)) / det(precision)) / 2,
    A = [[c, -s], [-s, c s^2]],   B = [[-c, r], [r, -c r^2]].

The best ``m`` and ``r`` have closed forms, which leaves a concave function of ``l``. The proof is
Theorem 10 of the manual's proofs.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar
from exponents.formulas.linear_algebra import invert
from exponents.rates.gaussian.margin import GaussianMargin

# Far more than convergence takes: Newton's steps, and the trials of one multiplier.
_MOST_STEPS, _MOST_TRIALS = 200, 500
# A Newton step moves neither coordinate by more than the inverse tanh of this.
_LONGEST_STEP = 0.5
_MOST_HALVINGS = 30
# Newton's Hessian is a difference of gradients, so the multipliers must be right to the noise.
_SECANT_SPARE = 2.0**-20


class DualPoint(NamedTuple):
    """The best multipliers at ``(c, s)``, and ``exp(2 D)`` for the divergence that they prove."""

    c: Scalar
    s: Scalar
    pair_multiplier: Scalar
    edge_multiplier: Scalar
    r: Scalar
    growth: Scalar


def pair_form(c: Scalar, s: Scalar) -> Array:
    """``A``. With ``r`` for ``s`` it is ``-B``."""
    return np.array([[c, -s], [-s, c * s * s]])


def adjugate(matrix: Array) -> Array:
    """The determinant times the inverse, of a symmetric 2 x 2 matrix."""
    return np.array([[matrix[1, 1], -matrix[0, 1]], [-matrix[0, 1], matrix[0, 0]]])


def determinant(matrix: Array) -> Any:
    """Of a 2 x 2 matrix of numbers or of polynomials."""
    return matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]


class PairsDual:
    """The dual problems of one crossover, in one arithmetic."""

    def __init__(self, margin: GaussianMargin) -> None:
        self.matrix, self.precision, self.xp = margin.matrix, margin.precision, margin.xp
        #: A bound on the relative rounding error of a growth.
        self.noise = margin.noise * margin.condition
        self.determinant = self.xp.exp(-margin.log_determinant)
        self.sqrt = math.sqrt if self.xp is np else self.xp.library.sqrt
        self._pair_block, self._cross = self.precision[2:, 2:], self.precision[:2, 2:]
        self._pair_determinant = determinant(self._pair_block)
        self._edge_block = _entries(self.precision)
        self._explained = _entries(self._cross @ adjugate(self._pair_block) @ self._cross.T)

    def solve(self, c: Scalar, s: Scalar, guess: Scalar = 0) -> DualPoint:
        """Find the pair's multiplier by the secant method, inside a shrinking bracket."""
        form = adjugate(pair_form(c, s))
        # The determinant of the pair's block is a quadratic in the multiplier.
        block = self._pair_determinant, (self._pair_block * form).sum(), s * s * (c * c - 1)
        explained = _entries(self._cross @ form @ self._cross.T)
        root = self.sqrt(block[1] ** 2 - 4 * block[0] * block[2]) + abs(block[1])
        low, high = 0 * c, -root / (2 * block[2]) if block[1] > 0 else 2 * block[0] / root
        slope, point = self._at(c, s, low, block, explained)
        if point is None:
            return DualPoint(c, s, low, low, s, 1 + low)
        if slope <= 0:
            return point
        trial, widest = guess if low < guess < high else high / 2, high
        moves = widest, widest
        for _ in range(_MOST_TRIALS):
            new_slope, new_point = self._at(c, s, trial, block, explained)
            low, high = (trial, high) if new_slope > 0 else (low, trial)
            # The bracket may span many orders of magnitude, so it is halved in the logarithm.
            following = self.sqrt(low * high) if low else high * min(high / widest, 0.5)
            if new_point is not None:
                if new_slope == slope:
                    return new_point
                step = new_slope * (trial - point.pair_multiplier) / (slope - new_slope)
                slope, point = new_slope, new_point
                if abs(slope * step) <= self.noise**2 * _SECANT_SPARE:
                    break
                # Brent's rule: a secant step must be under half the move before the last.
                if low < trial + step < high and abs(step) < moves[0] / 2:
                    following = trial + step
            if following == trial:
                break
            trial, moves = following, (moves[1], abs(following - trial))
        return point

    def _at(
        self,
        c: Scalar,
        s: Scalar,
        multiplier: Scalar,
        block: Sequence[Scalar],
        explained: Sequence[Scalar],
    ) -> tuple[Scalar, DualPoint | None]:
        """The slope of ``log growth`` in the pair's multiplier; no point outside its domain."""
        size = block[0] + multiplier * (block[1] + multiplier * block[2])
        size_slope = block[1] + 2 * multiplier * block[2]
        # The Schur complement on the edge, times ``size``, and its slope.
        parts = list(zip(self._edge_block, self._explained, explained, strict=True))
        n00, n01, n11 = (size * own - fixed - multiplier * more for own, fixed, more in parts)
        d00, d01, d11 = (size_slope * own - more for own, _, more in parts)
        if not (size > 0 and n00 > 0 and n11 > 0):
            return 0, None
        mean, sign = self.sqrt(n00 * n11), -1 if n01 < 0 else 1
        held = min(c, abs(n01) / mean)  # The size of the edge's correlation.
        gap, unexplained = mean - held * abs(n01), (1 - held) * (1 + held)
        if not gap > 0:
            return 0, None
        slope = ((d00 * n11 + n00 * d11) / mean - 2 * held * sign * d01) / gap - size_slope / size
        r = -sign * mean / n00
        edge_multiplier = max(abs(n01) - c * mean, 0 * c) / (unexplained * size * abs(r))
        growth = gap * gap / (unexplained * size * self.determinant)
        return slope, DualPoint(c, s, multiplier, edge_multiplier, r, growth)

    def covariance(self, point: DualPoint) -> Array:
        """The closest covariance that meets the conditions at ``(c, s)``."""
        tilted = self.precision.copy()
        tilted[:2, :2] -= pair_form(point.c, point.r) * point.edge_multiplier
        tilted[2:, 2:] += pair_form(point.c, point.s) * point.pair_multiplier
        return invert(tilted, self.xp).matrix

    def moved(self, point: DualPoint, along_c: Scalar, along_s: Scalar) -> DualPoint:
        """The point after steps of about these sizes in ``artanh c`` and in ``log |s|``."""
        c = abs(point.c + along_c) / (1 + point.c * along_c)
        return self.solve(c, point.s * (2 + along_s) / (2 - along_s), point.pair_multiplier)

    def local_minimum(self, point: DualPoint) -> DualPoint:
        """Newton's method over ``(c, s)``, with halved steps where it does not descend."""
        for _ in range(_MOST_STEPS):
            gradient = self._gradient(point)
            step = self._newton_step(point, gradient)
            promise = -(gradient @ step)
            if not promise > self.noise**2:
                break
            step = step / max(1, abs(step).max() / _LONGEST_STEP)
            for _ in range(_MOST_HALVINGS):
                trial, step = self.moved(point, *step), step / 2
                if trial.growth <= point.growth * (1 + self.noise):
                    point = trial
                    break
            else:
                break
            if promise <= self.noise:
                break
        return point

    def _gradient(self, point: DualPoint) -> Array:
        """Of ``log growth``, in the coordinates of `moved`, by the envelope theorem."""
        c, s, pair_multiplier, edge_multiplier, r, _ = point
        q = self.covariance(point)
        along_c = pair_multiplier * (q[2, 2] + s * s * q[3, 3])
        along_c -= edge_multiplier * (q[0, 0] + r * r * q[1, 1])
        along_s = 2 * pair_multiplier * s * (c * s * q[3, 3] - q[2, 3])
        return np.array([along_c * (1 - c * c), along_s])

    def _newton_step(self, point: DualPoint, gradient: Array) -> Array:
        """With a Hessian from differences; where that is not positive, from its diagonal."""
        small = self.sqrt(self.noise)
        # The edge's multiplier vanishes about the root of the rate away, so that step is shorter.
        shorter = small * self.sqrt(min(abs(point.growth - 1) + self.noise, 1))
        cc = (self._gradient(self.moved(point, shorter, 0)) - gradient)[0] / shorter
        cs, ss = (self._gradient(self.moved(point, 0, small)) - gradient) / small
        hessian = np.array([[cc, cs], [cs, ss]])
        if cc > 0 and determinant(hessian) > 0:
            return -(adjugate(hessian) @ gradient) / determinant(hessian)
        return -gradient / (abs(hessian.diagonal()) + self.noise)


def _entries(matrix: Array) -> list[Scalar]:
    """The three entries of the leading symmetric 2 x 2 block, as plain scalars."""
    return matrix[(0, 0, 1), (0, 1, 1)].tolist()
