"""One discrete crossover: the certificate, more digits where needed, and the global search."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.information import independent_part, table_divergence
from exponents.rates.discrete_descent import Goal, Stop, descend, descend_in_floats
from exponents.rates.discrete_hessian import lay_out
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Optimum, Solution, meets, within_digits
from exponents.runtime.checks import MAX_DIGITS, SolverError

# A bracket needs no more digits than its ends can show.
_BRACKET_DIGITS = 7
# The global search makes fewer starts on large tables, and far fewer in many digits.
_FLOAT_SEARCH_CELLS = 1_000_000
_PRECISE_SEARCH_CELLS = 100
# Where floats stall short of the bound, a table up to this size gets more digits.
_RETRIED_CELLS = 100
# Zeros in P can make the multiplier infinite. Beyond this one, rounding would steer the descent.
_LARGEST_MULTIPLIER = 1e6


class _Problem:
    """The table of ``P`` over ``(i, j, k)`` or ``(i, j, k, l)``, in one arithmetic."""

    def __init__(self, table: Array, xp: Namespace = np, digits: int = FLOAT_DIGITS) -> None:
        self.table, self.xp, self.digits = table, xp, digits
        self.convex = 1.0 if table.ndim == 3 else 0.5
        possible = np.ravel(table > 0).astype(float)
        self.cells, self.layout = lay_out(possible, np.array(table.shape))
        self.p = table.ravel()[self.cells]

    def descend(self, start: Array, multiplier: Scalar, cap: float, enough: float) -> Stop:
        if self.xp is np:
            return descend_in_floats(
                self.p, self.layout, start, multiplier, self.convex, cap, enough
            )
        context = self.xp.library
        tolerance = context.mpf(10) ** -max(self.digits + 4, 24)
        goal = Goal(self.convex, cap, enough, +context.eps, tolerance, 200 + self.digits // 4)
        return descend(
            self.p, self.layout, self.xp.number(start), context.mpf(multiplier), goal, context
        )

    def optimum(self, rate: Scalar, multiplier: Scalar, q: Array) -> Optimum:
        joint = np.zeros(self.table.size, self.table.dtype)
        joint[self.cells] = q
        return Optimum(rate, multiplier, joint.reshape(self.table.shape))


def solve_discrete(table: Callable[[Namespace], Array], effort: Effort) -> Solution:
    """Solve a crossover whose edge leads; ``table(xp)`` is ``P`` over its nodes."""
    solution = _solve(table, effort, min(effort.digits, _BRACKET_DIGITS))
    if solution.low < solution.high and meets(solution.low, solution.high, _BRACKET_DIGITS - 2):
        return _solve(table, effort, effort.digits)  # Rounding may be all that holds it open.
    return solution


def _solve(table: Callable[[Namespace], Array], effort: Effort, bracket_digits: int) -> Solution:
    problem = _Problem(table(np))
    stop = problem.descend(np.ones(len(problem.p)), 0.0, problem.convex, effort.ceiling)
    working = effort.digits + 20
    while stop.low <= effort.ceiling:
        capped = stop.multiplier == problem.convex and not stop.optimal
        stalled = (
            problem.xp is np and not (capped or stop.optimal) and len(problem.p) <= _RETRIED_CELLS
        )
        if not stalled and within_digits(
            stop.noise, stop.value, effort.digits if stop.optimal else bracket_digits
        ):
            break
        if working > 4 * MAX_DIGITS:
            raise SolverError("the crossover rate is too small to resolve")
        cells, xp = len(problem.p), precise(working)
        problem = _Problem(table(xp), xp, effort.digits)
        warm = stop.optimal and stop.noise < 1e-3 * stop.value and len(problem.p) == cells
        start, t = (stop.point.ratio, stop.multiplier) if warm else (np.ones(len(problem.p)), 0.0)
        stop = problem.descend(start, t, problem.convex, effort.ceiling)
        working *= 2
    if stop.low > effort.ceiling:
        return Solution(stop.low)
    if stop.optimal:
        best = problem.optimum(stop.value, stop.multiplier, stop.point.q)
        others = _search(problem, stop, effort.starts) if effort.explore else []
        others = [
            other for other in others if best.rate <= other.rate and other.multiplier < math.inf
        ]
        return Solution.between(stop.value, [best, *others], effort.digits)
    low = stop.low
    if not meets(low, stop.value, 3):  # At the end of the convex range the valley can be flat.
        inside = problem.descend(np.ones(len(problem.p)), 0.0, 0.999 * problem.convex, math.inf)
        low = max(low, inside.low)
    return Solution.between(low, _search(problem, stop, effort.starts), effort.digits)


def _search(problem: _Problem, bounding: Stop, starts: int) -> list[Optimum]:
    """Local optima from many starts, and the best other feasible point if it beats them all."""
    if not starts:
        return []
    budget = _FLOAT_SEARCH_CELLS if problem.xp is np else _PRECISE_SEARCH_CELLS
    optima, others = [], list(_constant_nodes(problem))
    for start, multiplier in _starts(problem, bounding, min(starts, 2 + budget // len(problem.p))):
        stop = problem.descend(start, multiplier, _LARGEST_MULTIPLIER, math.inf)
        # Where only ties are feasible, the last of the lead costs twice its multiplier to remove.
        unpaid = 2.01 * stop.multiplier * max(stop.point.lead, 0)
        rate = stop.point.divergence + unpaid + stop.noise
        found = problem.optimum(rate, stop.multiplier, stop.point.q)
        if stop.optimal:
            optima.append(found)
            continue
        if (tie := _as_tie(problem, found.joint)) is not None:
            others.append(tie)
        if unpaid <= 1e-4 * stop.point.divergence and stop.multiplier > 0:
            others.append(found)
    best = min(optima + others, key=lambda optimum: optimum.rate)
    return [best, *optima]


def _as_tie(problem: _Problem, joint: Array) -> Optimum | None:
    """The chain ``i - k - j`` with the margins of ``joint``, in which the pair cannot trail."""
    # Cells that the descent was emptying may stand in the way.
    for kept in (joint, joint * (joint > 1e-9)) if joint.ndim == 3 else ():
        chain = independent_part(kept / kept.sum())
        if not chain[problem.table == 0].any():
            return Optimum(table_divergence(chain, problem.table, problem.xp), math.inf, chain)
    return None


def _constant_nodes(problem: _Problem) -> Iterator[Optimum]:
    """``P`` given the likeliest state of one end of the edge, which then has no information."""
    for states in np.unravel_index(problem.cells, problem.table.shape)[:2]:
        kept = states == np.bincount(states, problem.p.astype(float)).argmax()
        mass = problem.p[kept].sum()
        rate = problem.xp.log1p(problem.p[~kept].sum() / mass)
        yield problem.optimum(rate, math.inf, problem.p * kept / mass)


def _starts(problem: _Problem, bounding: Stop, count: int) -> Iterator[tuple[Array, float]]:
    """Tilts of the pair's table, in opposite pairs, from as faint as the edge to overwhelming."""
    yield bounding.point.ratio, problem.convex
    rng, layout = np.random.default_rng(0), problem.layout
    faintest = min(max(float(bounding.point.roughness), 1e-100), 1.0)
    for index in range(count // 2):
        tilt, multiplier = rng.standard_normal(len(layout.rows)), 1.0 + index % 3
        if index % 2:
            # Optima often have empty cells, and a descent rarely finds its way to those.
            scale, tilt = 6.0, np.sign(tilt + rng.uniform(-1, 1))
        else:
            scale = 3 * faintest ** (1 - (index // 2) % 4 / 3)
        for sign in (1, -1):
            yield np.exp(sign * scale * tilt[layout.in_pair]), multiplier
