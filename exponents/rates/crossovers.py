"""Any one crossover of any model: choose the solver that fits it."""

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, precise
from exponents.formulas.precision import refined
from exponents.models.forest import Link, ordered
from exponents.models.model import Model
from exponents.rates.closed_forms import ClosedForm, noisy_triple_rate
from exponents.rates.solutions import Effort, Optimum, Solution, meets

# Up to this many cells the compiled descent is quicker than Gallager's form, and a table is
# cheap to remember.
_SMALL_CELLS = 1000
# Floats have the sign of a difference of informations right from this size on.
_CLEAR_LEAD = 1e-9
# Up to these sizes a first call is quicker as plain Python than the compiler is.
_SMALL_TREE_STATES, _SMALL_TREE_NODES, _SMALL_BINARY_NODES = 5, 100, 8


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


def is_small(model: Model) -> bool:
    """Whether the model's crossovers are a `small_job`."""
    if not model.is_discrete or len(model.nodes) > _SMALL_TREE_NODES:
        return False
    states = max(model.as_discrete().sizes.tolist())
    if model.markov_tree is not None:
        return states <= _SMALL_TREE_STATES
    return states <= 2 and len(model.nodes) <= _SMALL_BINARY_NODES


class Solver:
    """Solves a model's crossovers by one method, and each distinct problem once."""

    def __init__(self, model: Model, method: str = "exact", *, closed_forms: bool = True) -> None:
        self.model, self.method = model, method
        self.closed = ClosedForm.of(model, method) if closed_forms else None
        self._knows_triples = closed_forms and method == "exact"
        self._known: dict[Hashable, tuple[Solution, bool]] = {}

    def solve(self, edge: Link, pair: Link, effort: Effort) -> Crossover:
        positions = axes(edge, pair)
        solution = self._in_closed_form(positions, effort)
        if solution is None:
            solution = self._numerically(positions, effort)
        return Crossover(edge, pair, solution)

    def _in_closed_form(self, positions: tuple[int, ...], effort: Effort) -> Solution | None:
        if self.closed is None or len(positions) != 3:
            return None
        forest = self.model.as_forest_model().forest
        path = forest.path(positions[0], positions[2])
        if path is None or path[1] != positions[1]:
            return None
        edge, *onward = map(forest.child, path, path[1:])
        rate = self.closed.rate(edge, onward, effort.digits)
        if rate <= self.model.information_order.resolution and not self._edge_leads(positions):
            rate = 0.0
        return Solution(rate, rate)

    def _numerically(self, positions: tuple[int, ...], effort: Effort) -> Solution:
        joint = functools.cache(functools.partial(self.model.joint_at, positions))
        if not self._edge_leads(positions):
            xp = np if effort.digits < 15 else precise(effort.digits + 5)
            return Solution(0.0, 0.0, (Optimum(0.0, 0.0, functools.partial(joint, xp)),))
        if self._knows_triples and len(positions) == 3:
            rate = noisy_triple_rate(self.model, positions, effort.digits)
            if rate is not None:
                return Solution(rate, rate)
        if math.prod(self._shape(positions)) > _SMALL_CELLS:
            return self._afresh(positions, joint, effort)
        floats = joint(np)
        key = floats.shape, floats.tobytes(), effort._replace(ceiling=0.0)
        known, is_final = self._known.get(key, (None, False))
        if known is not None and (is_final or known.low > effort.ceiling):
            return known
        solution = self._afresh(positions, joint, effort)
        # Equal floats need not be equal numbers, so only what floats decided is reused.
        if isinstance(solution.low, float) and solution.low > 0:
            is_final = solution.low == solution.high or solution.low <= effort.ceiling
            self._known[key] = solution, is_final
        return solution

    def _afresh(
        self, positions: tuple[int, ...], joint: Callable[[Namespace], Array], effort: Effort
    ) -> Solution:
        if self.method != "exact":
            from exponents.rates.euclidean import approximate

            return approximate(joint, self.model.is_gaussian, self.method, effort.digits)
        if self.model.is_gaussian:
            from exponents.rates.gaussian.crossover import solve_gaussian

            return solve_gaussian(joint, effort)
        from exponents.rates.discrete.crossover import solve_discrete
        from exponents.rates.discrete.large_alphabets import solve_large
        from exponents.rates.discrete.triple_products import triple_of

        if len(positions) == 3 and math.prod(shape := self._shape(positions)) > _SMALL_CELLS:
            triple_in = functools.partial(triple_of, self.model, positions)
            return solve_large(triple_in, shape, joint, effort)
        return solve_discrete(joint, effort)

    def _shape(self, positions: tuple[int, ...]) -> list[int]:
        """The nodes' numbers of states. Positions past the last node are noise-free values."""
        if not self.model.is_discrete:
            return []
        sizes = self.model.as_discrete("a crossover").sizes
        return [int(sizes[node % len(sizes)]) for node in positions]

    def _edge_leads(self, positions: tuple[int, ...]) -> bool:
        """Whether ``I_e > I_f``, by more than the rounding of the model's parameters."""
        edge, pair = positions[:2], positions[::2] if len(positions) == 3 else positions[2:]
        if max(positions) < len(self.model.nodes):
            return self.model.information_order.compare(ordered(*edge), ordered(*pair)) > 0
        information = self.model.information_at  # Noise-free values are not ranked with the nodes.
        return refined(lambda xp: information(edge, xp) - information(pair, xp), _CLEAR_LEAD) > 0
