"""Any one crossover of any model: choose the solver that fits it."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, precise
from exponents.formulas.information import table_information
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.models.tree import Tree
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.solutions import Effort, Optimum, Solution, meets

_REMEMBERED_CELLS = 10_000


@dataclass(frozen=True)
class Crossover:
    """The pair ``pair`` overtaking the pair ``edge``, both as positions in order."""

    edge: Link
    pair: Link
    solution: Solution

    @property
    def positions(self) -> tuple[int, ...]:
        return axes(self.edge, self.pair)

    def at_least(self, bound: float, digits: int) -> "Crossover":
        """The same crossover, given a further lower bound on its rate."""
        low, high = self.solution.low, self.solution.high
        if low == high or bound <= low:
            return self
        low = high if meets(bound, high, digits) else bound
        return replace(self, solution=replace(self.solution, low=low))


def axes(edge: Link, pair: Link) -> tuple[int, ...]:
    """The nodes as ``(i, j, k, l)``, or as ``(i, j, k)`` where both pairs hold ``i``."""
    for i, j in (edge, edge[::-1]):
        if i in pair:
            return i, j, pair[0] + pair[1] - i
    return (*edge, *pair)


class Solver:
    """Solves a model's crossovers by one method, and each distinct problem once."""

    def __init__(self, model: Model, method: str = "exact", *, closed_forms: bool = True) -> None:
        self.model, self.method = model, method
        self.closed = ClosedForm.of(model, method) if closed_forms else None
        self._known: dict[Any, Solution] = {}

    def solve(self, edge: Link, pair: Link, effort: Effort) -> Crossover:
        positions = axes(edge, pair)
        solution = self._in_closed_form(positions, effort)
        if solution is None:
            solution = self._numerically(positions, effort)
        return Crossover(edge, pair, solution)

    def _in_closed_form(self, positions: tuple[int, ...], effort: Effort) -> Solution | None:
        if self.closed is None or len(positions) != 3:
            return None
        assert isinstance(self.model, Tree)
        forest = self.model.forest
        path = forest.path(positions[0], positions[2])
        if path is None or path[1] != positions[1]:
            return None
        edge, *onward = map(forest.child, path, path[1:])
        rate = self.closed.rate(edge, onward, effort.digits)
        return Solution(rate, rate)

    def _numerically(self, positions: tuple[int, ...], effort: Effort) -> Solution:
        joint = functools.cache(functools.partial(self.model.joint_at, positions))
        floats = joint(np)
        key = floats.shape, floats.tobytes(), effort.starts
        known = self._known.get(key)
        if known is not None and (known.high < np.inf or known.low > effort.ceiling):
            return known
        solution = self._afresh(positions, joint, effort)
        # Equal floats need not be equal numbers, so only what floats decided is reused.
        if (
            isinstance(solution.low, float)
            and solution.low > 0
            and floats.size <= _REMEMBERED_CELLS
        ):
            self._known[key] = solution
        return solution

    def _afresh(self, positions: tuple[int, ...], joint: Any, effort: Effort) -> Solution:
        if not self._edge_leads(positions, joint(np), effort.digits):
            exact = joint(np if effort.digits < 15 else precise(effort.digits + 5))
            return Solution(0.0, 0.0, (Optimum(0.0, 0.0, exact),))
        if self.method != "exact":
            from exponents.rates.euclidean import approximate

            return approximate(joint, self.model.family, self.method, effort.digits)
        if self.model.family == "gaussian":
            from exponents.rates.gaussian_crossover import solve_gaussian

            return solve_gaussian(joint, effort)
        from exponents.rates.discrete_crossover import solve_discrete

        return solve_discrete(joint, effort)

    def _edge_leads(self, positions: tuple[int, ...], floats: Array, digits: int) -> bool:
        """Whether ``I_e > I_f``. Informations that agree beyond the range of floats tie."""
        edge, pair = positions[:2], positions[::2] if len(positions) == 3 else positions[2:]
        gap = _rough_lead(floats, self.model.family)
        if abs(gap) > 1e-11:
            return gap > 0
        xp: Namespace = precise(BEYOND_FLOATS + digits)
        ahead, behind = (self.model.information_at(link, xp) for link in (edge, pair))
        scale = ahead if self.model.family == "gaussian" else 1  # Of the rounding error.
        return bool(ahead - behind > 1e20 * xp.library.eps * scale)


def _rough_lead(joint: Array, family: str) -> float:
    """A number of the sign of ``I_e - I_f``, right to about 1e-14."""
    if family == "gaussian":
        return float(abs(joint[0, 1]) - abs(joint[0, 2] if len(joint) == 3 else joint[2, 3]))
    edge = joint.reshape(*joint.shape[:2], -1).sum(2)
    pair = joint.sum(1 if joint.ndim == 3 else (0, 1))
    return table_information(edge, np) - table_information(pair, np)
