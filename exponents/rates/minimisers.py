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


class CompetitiveTilts:
    """The local optima of a model's cheapest crossovers, kept from one question to the next."""

    def __init__(
        self,
        model: Model,
        score: NamedScore = "information",
        constraints: EdgeConstraints = _NO_CONSTRAINTS,
    ) -> None:
        self._solver, self._constraints = _solver(model, score), constraints
        self._tilts: list[Tilt] = []
        #: The window that holds no others.
        self._window = -1.0

    def within(self, window: float, limit: int = 2000) -> list[Tilt]:
        """Those with rates up to ``K + window``; with ``limit`` or more, some may be lacking."""
        if window > self._window and len(self._up_to(window)) < limit:
            self._search(window, limit)
        return self._up_to(window)

    def _search(self, window: float, limit: int) -> None:
        found = cheapest_swaps(
            self._solver, self._constraints, _EFFORT, max(window, 1e-300), limit
        ).found
        self._tilts = sorted((x for each in found for x in _tilts(each)), key=lambda x: x.rate)
        self._window = window if len(found) < limit else -1.0

    def _up_to(self, window: float) -> list[Tilt]:
        ceiling = self._tilts[0].rate * (1 + 1e-6) + window if self._tilts else 0.0
        return [tilt for tilt in self._tilts if tilt.rate <= ceiling]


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
