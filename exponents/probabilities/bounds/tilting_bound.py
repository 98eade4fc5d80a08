"""A bound for trees whose prefactor does not grow with n: Theorem 5 of the manual's proofs.

For the path ``u ... i - j - k ... v`` and any ``t < 1``, the pair ``(u, v)`` overtakes the edge
``(i, j)`` with probability at most ``M_t exp(-n g(t))``. Here ``g`` is the dual function of the
crossover on ``(i, j, k)``, and ``M_t`` a product of up to three moments. A pair that wins even when
it trails by ``gap`` nats adds the factor ``exp(t n gap)``, by the same proof.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest, Link, ordered
from exponents.models.tree import Tree
from exponents.probabilities.bounds.prefactors import SAFE, DivergenceMoments
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.crossovers import Solver
from exponents.rates.screens import Screen, closed_screen, discrete_screen
from exponents.rates.solutions import Effort

# Limits on memory and time. Past the first there is no bound, past the second a looser one.
_MOST_TRIPLES = 4 * 10**6
_MOST_SOLVED = 10_000
_BATCH = 50
# Solving stops once the rough terms that are left add under exp(-5), or 1%, to the bound.
_NEGLIGIBLE_LOG = 5


@dataclass(frozen=True)
class _Triples:
    """Paths ``i - j - k``, each answering for the pairs ``(u, v)`` whose path holds it."""

    paths: Array
    #: ``g(t) >= rate`` at some ``t <= multiplier``.
    rates: Array
    multipliers: Array
    #: Rows that count the pairs with ``u = i``, ``u != i``, ``v = k`` and ``v != k``.
    ends: Array

    def logs(self, moments: DivergenceMoments, chosen: Array | slice, gap: float) -> Array:
        """The logarithms of the chosen triples' bounds."""
        t, (at_i, behind, at_k, beyond) = self.multipliers[chosen], self.ends[:, chosen]
        slope = self.rates[chosen] * SAFE / t - gap
        power = moments.power(1) + moments.power(2) * (np.sign(behind) + np.sign(beyond))
        s = np.minimum(moments.best_share(power, slope), t)
        further = moments.log(s, 2)
        with np.errstate(divide="ignore"):
            both_ends = [
                np.logaddexp(np.log(near), np.log(far) + further)
                for near, far in ((at_i, behind), (at_k, beyond))
            ]
        return moments.log(s, 1) + sum(both_ends) - s * moments.n * slope

    def solve(self, index: int, solver: Solver) -> None:
        """Replace a triple's rough rate by the best that the convex problem proves."""
        i, j, k = self.paths[index].tolist()
        solution = solver.solve(ordered(i, j), ordered(i, k), Effort(starts=0)).solution
        self.rates[index] = min(solution.beyond, 1e100)
        if solution.low == solution.high > 0 and solution.optima:
            self.multipliers[index] = min(1.0, float(solution.optima[0].multiplier) + 1e-3)


def tilting_bound(
    model: Tree, moments: DivergenceMoments, crossover: tuple[Link, Link] | None, gap: float
) -> float:
    """The logarithm of the bound; ``inf`` where it does not apply.

    Every triple starts from a rough rate. Those with the largest terms are then solved.
    """
    triples = _all_triples(model) if crossover is None else _one_triple(model.forest, *crossover)
    if triples is None:
        return math.inf
    solver, logs = Solver(model, closed_forms=False), triples.logs(moments, slice(None), gap)
    order, solved = np.argsort(-logs), -math.inf
    waiting = np.logaddexp.accumulate(logs[order][::-1])[::-1]
    for start in range(0, min(len(order), _MOST_SOLVED), _BATCH):
        if solved >= 0 or waiting[start] < solved - _NEGLIGIBLE_LOG:
            break
        batch = order[start : start + _BATCH]
        for index in batch.tolist():
            triples.solve(index, solver)
        logs[batch] = np.minimum(logs[batch], triples.logs(moments, batch, gap))
        solved = np.logaddexp(solved, logsumexp(logs[batch]))
    return float(logsumexp(logs))


def _one_triple(forest: Forest, edge: Link, pair: Link) -> _Triples | None:
    """The triple that answers for one crossover, if the edge lies on the pair's path."""
    route = forest.path(*pair) or []
    for path in (route, route[::-1]):
        for start in range(len(path) - 2):
            if ordered(*path[start : start + 2]) == edge:
                behind, beyond = start > 0, start + 3 < len(path)
                ends = np.array([[not behind], [behind], [not beyond], [beyond]], dtype=float)
                return _Triples(np.array([path[start : start + 3]]), np.zeros(1), np.ones(1), ends)
    return None


def _all_triples(model: Tree) -> _Triples | None:
    """Triples that answer for every crossover once."""
    forest = model.forest
    if np.sum(forest.degrees**2) > _MOST_TRIPLES:
        return None
    closed = ClosedForm.of(model, "exact")
    screen = (
        closed_screen(model, closed)
        if closed
        else discrete_screen(model.as_discrete_tree(), "exact", len(forest))
    )
    rivals_of = np.diff(screen.starts)[screen.hubs]
    edges = np.repeat(np.arange(len(screen.hubs)), rivals_of)
    firsts = screen.starts[screen.hubs] - (np.cumsum(rivals_of) - rivals_of)
    rivals = np.arange(len(edges)) + firsts[edges]
    edges, rivals = edges[edges != rivals], rivals[edges != rivals]
    further, ones = _nodes_past(forest, screen), np.ones(len(edges))
    behind = np.where(_safer_direction(screen), further, 0)
    paths = np.column_stack([screen.ends[edges], screen.hubs[edges], screen.ends[rivals]])
    ends = np.array([ones, behind[edges], ones, further[rivals]])
    return _Triples(paths, screen.bound(edges, rivals), ones, ends)


def _nodes_past(forest: Forest, screen: Screen) -> Array:
    """The number of nodes further out than the end of each half-edge."""
    below, parents = [1] * len(forest), forest.parents.tolist()
    for node in forest.order[:0:-1].tolist():
        below[parents[node]] += below[node]
    sizes, downwards = np.array(below), forest.parents[screen.ends] == screen.hubs
    return np.where(downwards, sizes[screen.ends], len(forest) - sizes[screen.hubs]) - 1


def _safer_direction(screen: Screen) -> Array:
    """One half of each edge, to answer for the pairs that reach out from both its ends."""
    edges, rivals = screen.first_rivals()
    rates = np.zeros(len(screen.hubs))
    rates[edges] = screen.bound(edges, rivals)
    links = np.sort([screen.hubs, screen.ends], axis=0)
    safer = np.zeros(len(rates), dtype=bool)
    safer[np.lexsort((rates, *links))[1::2]] = True
    return safer
