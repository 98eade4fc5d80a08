"""The distributions that typical errors look like, for sampling rare errors and for asymptotics."""

import math
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.models.scores import NamedScore
from exponents.rates.crossovers import Crossover, Solver
from exponents.rates.rankings.exponent import cheapest_swaps, score_solver
from exponents.rates.solutions import Effort

_EFFORT = Effort(digits=6, starts=16, explore=True)
_NO_CONSTRAINTS = EdgeConstraints()


@dataclass(frozen=True, eq=False)
class Tilt:
    """A local optimum of one crossover.

    ``positions`` is ``(i, j, k)`` for the edge ``(i, j)`` and the pair ``(i, k)``, or else the edge
    and then the pair. ``joint`` is the optimum over them: a table, or a covariance in the units in
    which the model has unit variances.
    """

    edge: Link
    pair: Link
    positions: tuple[int, ...]
    rate: float
    multiplier: float
    joint: Array


def competitive_tilts(
    model: Model,
    within: float,
    limit: int = 2000,
    score: NamedScore = "information",
    constraints: EdgeConstraints = _NO_CONSTRAINTS,
) -> list[Tilt]:
    """The local optima, of at most ``limit`` crossovers, with rates up to ``K + within``."""
    search = cheapest_swaps(_solver(model, score), constraints, _EFFORT, max(within, 1e-300), limit)
    tilts = sorted(
        (tilt for found in search.found for tilt in _tilts(found)), key=lambda tilt: tilt.rate
    )
    return [tilt for tilt in tilts if tilt.rate <= tilts[0].rate * (1 + 1e-6) + within]


def crossover_tilts(
    model: Model, edge: Link, pair: Link, score: NamedScore = "information"
) -> list[Tilt]:
    """The local optima of one crossover, cheapest first."""
    return _tilts(_solver(model, score).solve(edge, pair, _EFFORT._replace(starts=64)))


def _solver(model: Model, score: NamedScore) -> Solver:
    if score == "information":
        return Solver(model, closed_forms=False)
    return score_solver(model, score)


def _tilts(found: Crossover) -> list[Tilt]:
    return [
        Tilt(
            found.edge,
            found.pair,
            found.positions,
            float(optimum.rate),
            float(optimum.multiplier),
            np.asarray(optimum.joint, dtype=float),
        )
        for optimum in found.solution.optima
        if optimum.rate < math.inf
    ]
