"""Proven upper bounds on Chow-Liu's probability of error. The manual has the proofs."""

import math
from typing import Any

from scipy.special import betaln

from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.models.tree import Tree
from exponents.probabilities.bounds.prefactors import SAFE, Moments
from exponents.probabilities.bounds.tilting_bound import tilting_bound
from exponents.rates.crossovers import Solver
from exponents.rates.error_exponent import weakest_swap
from exponents.rates.solutions import Effort
from exponents.rates.tied_trees import contested_swap
from exponents.results.probabilities import Probability


def probability_bound(
    model: Model,
    n: int,
    *,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Link, Link] | None = None,
) -> Probability:
    """The least of the bounds that apply. Each holds for both tie rules and any ``wrong_edges``."""
    size, moments = len(model.nodes), Moments(model, n)
    if crossover is None:
        rate = float(weakest_swap(model).low)
        nodes, crossovers = min(size, 4), (size - 1) ** 2 * (size - 2) // 2
    else:
        rate = float(Solver(model).solve(*crossover, Effort()).solution.low)
        nodes, crossovers = len({*crossover[0], *crossover[1]}), 1
    if rate in (0, math.inf):
        value, note = (0.0, "no error is possible") if rate else (1.0, "no decay is proven")
        return Probability.between(value, 0.0, value, "bound", "bound", n=n, notes=(note,))
    subsets = 1 if crossover else math.comb(size, nodes)
    logs = {"the divergence bound": math.log(subsets) + divergence_bound(moments, nodes, rate)}
    if isinstance(model, Tree):
        logs["the tilting bound"] = tilting_bound(model, moments, crossover)
    notes = []
    if moments.states and (crossover or isinstance(model, Tree) or _one_right_tree(model)):
        types = logs["the method of types"] = method_of_types(n, moments.states, crossovers, rate)
        notes.append(f"the method of types gives {_power_of_ten(types)}")
    best = min(logs, key=logs.__getitem__)
    notes.insert(0, f"by {best}" if logs[best] < 0 else "no bound is below 1 at this n")
    if wrong_edges:
        notes.append("it bounds the probability of any wrong edge")
    return Probability.from_logs(
        logs[best], -math.inf, logs[best], "bound", "bound", n=n, notes=tuple(notes)
    )


def _one_right_tree(model: Any) -> bool:
    return model.truth is not None or contested_swap(model) is None


def _power_of_ten(log: float) -> str:
    return f"10^{math.ceil(10 * log / math.log(10)) / 10:.1f}"


def method_of_types(n: int, states: int, crossovers: int, rate: float) -> float:
    """The logarithm of ``crossovers * C(n + 1 + r^4, n + 1) * exp(-n K)`` (thesis, eq. 3.26)."""
    cells = float(states**4)
    types = -betaln(n + 2.0, cells) - math.log(cells)
    return float(math.log(crossovers) + types - n * rate * SAFE)


def divergence_bound(moments: Moments, nodes: int, rate: float) -> float:
    """The logarithm of a bound on ``P(D(empirical || P) >= rate)`` over that many nodes."""
    s = moments.best_share(sum(map(moments.power, range(nodes))), rate)
    prefactor = sum(moments.log(s, given) for given in range(nodes))
    return float(prefactor - s * moments.n * rate * SAFE)
