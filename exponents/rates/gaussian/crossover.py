"""One Gaussian crossover, for any correlation matrix over its three or four nodes.

The rate is ``min D(Q || P)`` over the covariances in which the pair's correlation is as large as
the edge's (thesis, theorem 4.1). Three nodes reduce to the roots of a quartic. Four nodes take the
first of these that settles them: a bound from the two margins, the convex Lagrangian
(`gaussian.descent`), and branch and bound (`gaussian.branching`). Each starts in floats, and goes
on from what it found as the digits double.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.gaussian import separation_bound
from exponents.formulas.linear_algebra import invert
from exponents.rates.gaussian.branching import PairsBranchAndBound, ShapeBox
from exponents.rates.gaussian.dual import DualPoint, PairsDual, adjugate, determinant
from exponents.rates.gaussian.margin import GaussianMargin, resolved_margins
from exponents.rates.solutions import Effort, Optimum, Solution, within_digits
from exponents.runtime.checks import SolverError

# Rounding splits a multiple root into the complex plane, by at most its cube root.
_NEARLY_REAL = 1e-4
# Branch and bound waits for an arithmetic that resolves this many digits of the rate.
_DIGITS_TO_BRANCH = 4
# exp(2 D) is a float up to about here.
_LARGEST_CEILING = 300


def solve_gaussian(correlations: Callable[[Namespace], Array], effort: Effort) -> Solution:
    """Solve a crossover whose edge leads; ``correlations(xp)`` is its nodes' matrix."""
    solver = (_TouchingPairs if len(correlations(np)) == 3 else _DisjointPairs)(effort)
    for margin in resolved_margins(correlations, effort.digits):
        if (solution := solver.attempt(margin)) is not None:
            return solution
    raise SolverError("the crossover rate is too small to resolve")


class _TouchingPairs:
    """The global optimum for three nodes, among the roots of a quartic.

    At a tie, ``U = X_j - s X_k`` is independent of ``X_i`` and ``X_j + s X_k`` for some ``s``. The
    closest such ``Q`` keeps the diagonal blocks of the precision matrix in those coordinates.
    """

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self._roots: list[Scalar] | None = None

    def attempt(self, margin: GaussianMargin) -> Solution | None:
        """The solution, or None if it needs more digits."""
        optima = [self._optimum(margin, s) for s in self._minimising_ratios(margin)]
        best = min(optima, key=lambda optimum: optimum.rate)
        # Further out the rate itself holds only as a bound from the Lagrangian.
        outward, (edge, pair) = None, margin.matrix[0, 1:]
        if not 0 <= best.multiplier <= 1:
            outward = max(separation_bound(edge, pair, margin.xp) - margin.noise, 0)
        if best.rate - margin.noise > self.effort.ceiling:
            return Solution(best.rate - margin.noise, outward=outward)
        if not within_digits(margin.noise, best.rate, self.effort.digits):
            return None
        return replace(Solution.between(best.rate, optima, self.effort.digits), outward=outward)

    def _minimising_ratios(self, margin: GaussianMargin) -> Iterator[Scalar]:
        b, (jj, jk, kk) = margin.matrix[1, 2], margin.precision[(1, 1, 2), (1, 2, 2)]
        quartic = [jj, -jk - jj * b, 0 * b, jk + kk * b, -kk]
        if margin.xp is np:
            roots = np.roots(quartic)
        else:
            context = margin.xp.library
            bits, earlier = context.prec, self._roots and list(map(context.mpc, self._roots))
            roots = context.polyroots(quartic, 20 * bits, extraprec=2 * bits, roots_init=earlier)
            self._roots = roots if len(set(roots)) == len(roots) else None
        for s in (root.real for root in roots if abs(root.imag) < _NEARLY_REAL * abs(root.real)):
            slope = (4 * quartic[0] * s + 3 * quartic[1]) * s**2 + quartic[3]
            if slope * s >= -(_NEARLY_REAL**1.5) * jj:  # Otherwise it is a maximum.
                yield s

    def _optimum(self, margin: GaussianMargin, s: Scalar) -> Optimum:
        reading, direction = np.array([0, 1, -s]), np.array([0, s, -1]) / (2 * s)
        growth = (reading @ margin.matrix @ reading) * (direction @ margin.precision @ direction)
        along = np.outer(direction, reading)
        across = np.eye(3, dtype=int) - along
        tilted = along.T @ margin.precision @ along + across.T @ margin.precision @ across
        return margin.optimum(margin.xp.log(growth) / 2, invert(tilted, margin.xp).matrix, tilted)


class _DisjointPairs:
    """The global optimum for four nodes, and what coarser arithmetics have found out about it."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        #: A lower bound from the Lagrangian or the margins, which holds further out too.
        self._outward: Scalar = 0.0
        self._shapes: list[tuple[Scalar, Scalar]] = []
        self._boxes: list[ShapeBox] = []
        self._gave_up = False

    def attempt(self, margin: GaussianMargin) -> Solution | None:
        """The solution, or None if it needs more digits."""
        effort = self.effort
        self._raise_bound(_margins_bound(margin), margin)
        if margin.xp is np and self._outward <= effort.ceiling:
            self._raise_bound(_convex_bound(margin), margin)
        if self._outward > effort.ceiling or (effort.outward and margin.xp is not np):
            return Solution(self._outward)
        if margin.xp is np and (solution := self._descend(margin)) is not None:
            return solution
        dual = PairsDual(margin)
        minima = [dual.local_minimum(dual.solve(*shape)) for shape in self._starts(margin)]
        rate = margin.xp.log(min(point.growth for point in minima)) / 2
        self._shapes = [point[:2] for point in minima]
        # Once few boxes are left, only an arithmetic that may settle them examines them again.
        if not within_digits(dual.noise, rate, effort.digits if self._boxes else _DIGITS_TO_BRANCH):
            return None
        if self._wants_proof:
            return self._branch(margin, dual, minima, rate)
        return self._solution(margin, self._outward, _feasible(margin, dual, minima))

    @property
    def _wants_proof(self) -> bool:
        effort = self.effort
        return effort.prove and effort.starts > 0 and not (effort.explore or effort.outward)

    def _raise_bound(self, bound: Scalar, margin: GaussianMargin) -> None:
        self._outward = max(self._outward, bound - margin.noise)

    def _solution(
        self, margin: GaussianMargin, low: Scalar, optima: list[Optimum]
    ) -> Solution | None:
        """Exact if ``low`` meets the best optimum; None if these digits cannot tell."""
        least = min((optimum.rate for optimum in optima), default=0)
        if not within_digits(margin.noise, least, self.effort.digits):
            return None
        solution = Solution.between(low, optima, self.effort.digits)
        high = solution.high if solution.low == solution.high else solution.high + margin.noise
        return replace(solution, high=high, outward=self._outward)

    def _descend(self, margin: GaussianMargin) -> Solution | None:
        """The solution, if the local optima in floats are all that is needed."""
        optima, low = [], self._outward
        for optimum, stationary in _local_optima(margin, self.effort.explore):
            optima.append(optimum)
            if stationary and 0 <= optimum.multiplier <= 0.5:
                self._raise_bound(optimum.rate, margin)
                low = optimum.rate
        joint = min(optima, key=lambda optimum: optimum.rate).joint
        ratio = math.sqrt(joint[2, 2] / joint[3, 3])
        self._shapes = [(abs(joint[2, 3]) * ratio / joint[2, 2], math.copysign(ratio, joint[2, 3]))]
        solution = self._solution(margin, low, optima)
        if solution is None or (self._wants_proof and solution.low < solution.high):
            return None
        return solution

    def _starts(self, margin: GaussianMargin) -> list[tuple[Scalar, Scalar]]:
        """The ``(c, s)`` found so far, or else those that meet halfway."""
        edge, pair = abs(margin.matrix[0, 1]), margin.matrix[2, 3]
        if self._shapes and not self.effort.explore:
            return [_converted(shape, margin) for shape in self._shapes]
        signs = (1.0, -1.0) if self.effort.explore else (-1.0 if pair < 0 else 1.0,)
        return [_converted(((edge + abs(pair)) / 2, sign), margin) for sign in signs]

    def _branch(
        self, margin: GaussianMargin, dual: PairsDual, minima: list[DualPoint], rate: Scalar
    ) -> Solution | None:
        """Branch and bound, over the boxes that coarser arithmetics could not decide."""
        xp, effort = margin.xp, self.effort
        tolerance = max(dual.noise, rate / 10**effort.digits / 2 if xp is not np else 0)
        ceiling = math.inf
        if effort.ceiling < _LARGEST_CEILING:
            ceiling = xp.exp(2 * (effort.ceiling + 2 * margin.noise))
        search = PairsBranchAndBound(dual, minima, tolerance, ceiling)
        boxes = [ShapeBox(_converted(c, margin), _converted(s, margin)) for c, s in self._boxes]
        if not search.prove(boxes):
            gave_up, self._gave_up = self._gave_up, True  # More digits get one more try.
            optima = _feasible(margin, dual, search.minima)
            return self._solution(margin, self._outward, optima) if gave_up else None
        low = xp.log(min(search.best.growth / (1 + tolerance), ceiling)) / 2 - margin.noise
        if low > effort.ceiling:
            return Solution(low, outward=self._outward)
        tied = [p for p in search.minima if p.growth <= search.best.growth * (1 + 2 * tolerance)]
        self._shapes = [point[:2] for point in tied if point in search.close_boxes]
        self._shapes = self._shapes or [search.best[:2]]
        self._boxes = list(search.close_boxes.values())
        solution = self._solution(margin, low, _feasible(margin, dual, tied))
        return solution if solution is not None and solution.low == solution.high else None


def _converted(two: tuple[Scalar, Scalar], margin: GaussianMargin) -> tuple[Scalar, Scalar]:
    return two if margin.xp is np else (margin.xp.number(two[0]), margin.xp.number(two[1]))


def _margins_bound(margin: GaussianMargin) -> Scalar:
    """By hypercontractivity, ``D(Q_e || P_e) + D(Q_f || P_f) <= (1 + canonical) D(Q || P)``.

    ``canonical`` is the largest correlation between combinations of the edge and of the pair.
    """
    matrix, xp = margin.matrix, margin.xp
    edge, pair, cross = matrix[:2, :2], matrix[2:, 2:], matrix[:2, 2:]
    squares = adjugate(edge) @ cross @ adjugate(pair) @ cross.T
    squares = squares / (determinant(edge) * determinant(pair))
    spread = (squares[0, 0] - squares[1, 1]) ** 2 + 4 * squares[0, 1] * squares[1, 0]
    canonical = xp.sqrt(abs(squares.trace() + xp.sqrt(abs(spread))) / 2)
    return 2 * separation_bound(matrix[0, 1], matrix[2, 3], xp) / (1 + canonical)


def _convex_bound(margin: GaussianMargin) -> float:
    """At t = 1/2 the Lagrangian is convex, so a stationary point is its least."""
    from exponents.rates.gaussian.descent import descend, point_of

    _, value, stationary = descend(margin.precision, point_of(margin.matrix), 0.5, 0, margin.noise)
    return value + margin.log_determinant / 2 if stationary else 0.0


def _local_optima(margin: GaussianMargin, explore: bool) -> Iterator[tuple[Optimum, bool]]:
    """Feasible points of both signs in floats, and whether each is stationary."""
    from exponents.rates.gaussian.descent import correlations_of, descend, point_of

    edge, pair = margin.matrix[0, 1], abs(margin.matrix[2, 3])
    shares = np.repeat([0.5, 0.05, 0.95] if explore else [0.5], 2)
    signs = [1, -1] * (len(shares) // 2)
    tied = edge * (1 - shares) + math.copysign(pair, edge) * shares
    starts = point_of(_with_correlations(margin.matrix, tied, signs * tied))
    starts[:, -1] = signs * starts[:, 4]
    reached: dict[int, Array] = {}
    for start, sign in zip(starts, signs, strict=True):
        point, value, stationary = descend(margin.precision, start, 0.0, sign, margin.noise)
        if sign in reached and np.abs(point - reached[sign]).max() <= margin.noise**0.5:
            continue
        if stationary:
            reached.setdefault(sign, point)
        joint = correlations_of(point) * (point[:4] * point[:4, None])
        rate = value + margin.log_determinant / 2
        yield margin.optimum(rate, joint, invert(joint).matrix), stationary


def _with_correlations(matrix: Array, edge: Array, pair: Array) -> Array:
    """Stretch the sum and difference of each couple of nodes to give it each new correlation."""
    stretch = np.zeros((len(edge), 4, 4))
    for first, target in ((0, edge), (2, pair)):
        now, second = matrix[first, first + 1], first + 1
        plus, minus = np.sqrt((1 + target) / (1 + now)), np.sqrt((1 - target) / (1 - now))
        stretch[:, first, second] = stretch[:, second, first] = (plus - minus) / 2
        stretch[:, first, first] = stretch[:, second, second] = (plus + minus) / 2
    return stretch @ matrix @ stretch


def _feasible(margin: GaussianMargin, dual: PairsDual, points: list[DualPoint]) -> list[Optimum]:
    """The points' covariances, each made an exact tie, so that its divergence is an upper limit."""
    optima = []
    for point in points:
        joint = dual.covariance(point)
        if not joint[0, 0] > 0:
            continue
        size = abs(joint[2, 3]) * dual.sqrt(joint[0, 0] * joint[1, 1] / (joint[2, 2] * joint[3, 3]))
        joint[0, 1] = joint[1, 0] = size if joint[0, 1] >= 0 else -size
        tilted, log_determinant = invert(joint, margin.xp)
        rate = ((margin.precision * joint).sum() - 4 - log_determinant + margin.log_determinant) / 2
        if rate < math.inf:
            optima.append(margin.optimum(rate, joint, tilted))
    return optima
