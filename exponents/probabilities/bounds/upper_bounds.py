"""Proven upper bounds on Chow-Liu's probability of error.

An error needs a crossover, and a crossover needs the empirical distribution of its nodes to stray
from the model by at least its rate. The method of types (thesis, eq. 3.26) bounds the chance of
that by counting types; Theorems 4 and 5 of the manual's proofs bound it by Markov's inequality.
"""

import math

from scipy.special import betaln

from exponents.probabilities.bounds.prefactors import SAFE, DivergenceMoments
from exponents.probabilities.bounds.tilting_bound import tilting_bound
from exponents.probabilities.setting import ChowLiuProblem
from exponents.probabilities.truth import has_several_right_trees
from exponents.rates.crossovers import Solver
from exponents.rates.error_exponent import weakest_swap
from exponents.rates.solutions import Effort
from exponents.results.probabilities import Probability

_TYPES = "the method of types"


def probability_bound(problem: ChowLiuProblem, n: int) -> Probability:
    """The least of the bounds that apply. Each holds for any tie rule and any ``wrong_edges``."""
    model, crossover, moments = (
        problem.model,
        problem.crossover,
        DivergenceMoments(problem.model, n),
    )
    logs, notes = {}, []
    if not problem.penalised:
        rate = _proven_rate(problem)
        if rate in (0, math.inf):
            value, note = (0.0, "no error is possible") if rate else (1.0, "no decay is proven")
            return Probability.upper_bound(value, "bound", n=n, notes=(note,))
        logs = _bounds_from_rate(problem, moments, rate, n)
    if (tree := model.markov_tree) is not None:
        gap = problem.widest_penalty_gap(n)
        spans = crossover is not None or tree.forest.connected
        logs["the tilting bound"] = tilting_bound(tree, moments, crossover, gap) if spans else 0.0
    best = min(logs, key=logs.__getitem__)
    notes.append(f"by {best}" if logs[best] < 0 else "no bound is below 1 at this n")
    if _TYPES in logs:
        notes.append(f"{_TYPES} gives {_power_of_ten(logs[_TYPES])}")
    if problem.wrong_edges:
        notes.append("it bounds the probability of any wrong edge")
    return Probability.from_logs(
        logs[best], -math.inf, logs[best], "bound", "bound", n=n, notes=tuple(notes)
    )


def _proven_rate(problem: ChowLiuProblem) -> float:
    if problem.crossover is None:
        return float(weakest_swap(problem.model, upper=False).low)
    return float(Solver(problem.model).solve(*problem.crossover, Effort()).solution.low)


def _bounds_from_rate(
    problem: ChowLiuProblem, moments: DivergenceMoments, rate: float, n: int
) -> dict[str, float]:
    """The logarithms of the bounds that need only the least rate, by name."""
    d, crossover = len(problem.model.nodes), problem.crossover
    nodes, subsets, crossovers = min(d, 4), math.comb(d, min(d, 4)), (d - 1) ** 2 * (d - 2) // 2
    if crossover is not None:
        nodes, subsets, crossovers = len({*crossover[0], *crossover[1]}), 1, 1
    logs = {"the divergence bound": math.log(subsets) + divergence_bound(moments, nodes, rate)}
    if moments.states and (crossover or not has_several_right_trees(problem.model)):
        logs[_TYPES] = method_of_types(n, moments.states, crossovers, rate)
    return logs


def _power_of_ten(log: float) -> str:
    return f"10^{math.ceil(10 * log / math.log(10)) / 10:.1f}"


def method_of_types(n: int, states: int, crossovers: int, rate: float) -> float:
    """The logarithm of ``crossovers * C(n + 1 + r^4, n + 1) * exp(-n K)`` (thesis, eq. 3.26)."""
    cells = float(states**4)
    types = -betaln(n + 2.0, cells) - math.log(cells)
    return float(math.log(crossovers) + types - n * rate * SAFE)


def divergence_bound(moments: DivergenceMoments, nodes: int, rate: float) -> float:
    """The logarithm of a bound on ``P(D(empirical || P) >= rate)`` over that many nodes."""
    s = moments.best_share(sum(map(moments.power, range(nodes))), rate)
    prefactor = sum(moments.log(s, given) for given in range(nodes))
    return float(prefactor - s * moments.n * rate * SAFE)
