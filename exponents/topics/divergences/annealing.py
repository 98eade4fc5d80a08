"""``Z(t) = sum of Q^t P^(1 - t)`` for two trees, by annealing from P to Q with Gibbs sweeps.

A chain's work ``W(t)`` adds up ``log Q / P`` as ``t`` rises, and ``exp W`` has the mean
``Z(t) / Z(0)``. The mean work falls short of its logarithm by what the chain has dissipated. At
``t = 1`` the shortfall is known, as ``Z(1)`` is, so the mean work brackets ``log Z(t)``.

That fails if a mode is rare in both models, matters only between them, and no chain finds it. So
further chains start in the rare states of P, with their importance weights.
"""

import math

import numpy as np
from scipy.special import logsumexp, stdtrit

from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.proposals import TreeProposal, latent_tree, rare_cell_weights

_CHAINS = 24
# A chain makes about this many updates of a node, in a number of sweeps between the two limits.
_UPDATES, _LEAST_SWEEPS, _MOST_SWEEPS = 2 * 10**6, 300, 5000
_STEPS_AT_ONCE = 10**7
_CANDIDATE_STARTS = 400
# A start with less weight than this is one that the plain chains would miss.
_RARE_WEIGHT = 0.02
# By Markov's inequality, an unbiased estimate is this many times too large at most 1 time in 40.
# The same factor is allowed the other way.
_RARE_FACTOR = 40


class _Chains:
    """Gibbs chains along the path from P to Q."""

    def __init__(self, q: AlignedModel, p: AlignedModel, rng: np.random.Generator) -> None:
        size, states = len(q), max(q.sizes)
        within_limit(size * states**2, 2**25, "transition probabilities for annealing")
        trees = zip(*(_laid_out(model, states) for model in (q, p)), strict=True)
        logs, parents, children, firsts = map(np.array, trees)
        self._graph, self._rng = (logs, parents, children, firsts, np.array(q.sizes)), rng
        sweeps = int(np.clip(_UPDATES // size, _LEAST_SWEEPS, _MOST_SWEEPS))
        # Steps are shorter towards the ends, where rare states make the work change fastest.
        self.grid = np.sin(np.linspace(0, np.pi / 2, sweeps)) ** 2
        self._pieces = np.array_split(self.grid[1:-1], 1 + sweeps * size * states // _STEPS_AT_ONCE)

    def work(self, starts: Array, ratios: Array) -> Array:
        """``[chain, t]``, from rows with these values of ``log Q / P``."""
        paths = []
        for row, ratio in zip(starts.astype(np.int64), ratios, strict=True):
            changes = [_sweeps(*self._graph, row, piece, self._rng) for piece in self._pieces]
            paths.append(np.concatenate([[ratio], *changes]).cumsum())
        return np.pad((np.array(paths) * np.diff(self.grid)).cumsum(1), ((0, 0), (1, 0)))


def annealed_limits(
    q: AlignedModel, p: AlignedModel, ends: Array, rng: np.random.Generator
) -> tuple[float, float, float, float]:
    """The low end of a 95% interval for ``max -log Z``, an estimate, the high end, and the best t.

    ``ends`` is ``log Z`` at 1 and at 0.
    """
    chains = _Chains(q, p, rng)
    first = TreeProposal(q, latent_tree(q).logs)
    second = TreeProposal.of(p, rare_cell_weights(latent_tree(p)))
    work = chains.work(*_plain_starts(first, second, rng))
    above, below = -(ends[1] + work), work[:, -1:] - work - ends[0]
    quantile = stdtrit(_CHAINS - 1, 0.975) / math.sqrt(_CHAINS)
    middle = (above + below).mean(0) / 2
    low = np.minimum(below.mean(0) - quantile * below.std(0, ddof=1), middle)
    high = above.mean(0) + quantile * above.std(0, ddof=1)
    rare, allowance = _rare_log_sum(chains, first, second, rng), math.log(_RARE_FACTOR)
    low = low - np.logaddexp(0, middle + rare + allowance)
    middle, high = -np.logaddexp(-middle, rare), np.minimum(high, allowance - rare)
    best = int(middle.argmax())
    value, t = float(middle[best]), float(chains.grid[best])
    return float(low[best]), value, max(float(high.max()), value), t


def _plain_starts(
    first: TreeProposal, second: TreeProposal, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Samples of P that Q allows, and their log-ratios."""
    starts: list[tuple[Array, float]] = []
    while len(starts) < _CHAINS:
        rows = second.draw(_CHAINS, rng)
        ratios = first.log_densities(rows)[0] - second.log_densities(rows)[0]
        starts += zip(rows[ratios > -np.inf], ratios[ratios > -np.inf], strict=True)
    rows, ratios = map(np.array, zip(*starts[:_CHAINS], strict=True))
    return rows, ratios


def _rare_log_sum(
    chains: _Chains, first: TreeProposal, second: TreeProposal, rng: np.random.Generator
) -> Array:
    """The logarithm of the part of ``Z(t)`` that is reached from the rare states of P."""
    nothing = np.full(len(chains.grid), -np.inf)
    if second.cell_weights is None:
        return nothing
    rows = np.concatenate(
        [second.draw(_CHAINS, rng, conditioned=True) for _ in range(_CANDIDATE_STARTS // _CHAINS)]
    )
    free, conditioned = second.log_densities(rows)
    log_weights, ratios = free - conditioned, first.log_densities(rows)[0] - free
    rare = np.flatnonzero((log_weights < math.log(_RARE_WEIGHT)) & (ratios > -np.inf))
    if not len(rare):
        return nothing
    taken = rare[:_CHAINS]
    logs = log_weights[taken, None] + chains.work(rows[taken], ratios[taken])
    return logsumexp(logs, 0) + math.log(len(rare) / len(rows) / len(taken))


def _laid_out(model: AlignedModel, states: int) -> tuple[Array, Array, Array, Array]:
    """Log conditionals ``[node, parent's state, state]``, parents, and each node's children."""
    parents, logs = model.forest.parents, np.full((len(model), states, states), -np.inf)
    for node, table in enumerate(model.conditionals(np)):
        logs[node, : len(table), : table.shape[1]] = table
    children = np.argsort(parents, kind="stable")
    return logs, parents, children, parents[children].searchsorted(range(len(model) + 1))


@kernel
def _sweeps(
    logs: Array,
    parents: Array,
    children: Array,
    firsts: Array,
    sizes: Array,
    row: Array,
    grid: Array,
    rng: np.random.Generator,
) -> Array:
    """A Gibbs sweep at each ``t`` of ``grid``, and what each adds to ``log Q / P`` of ``row``.

    The arrays have Q first and P second.
    """
    changes, states = np.zeros(len(grid)), logs.shape[2]
    local, shares = np.empty((2, states)), np.empty(states)
    for step in range(len(grid)):
        t = grid[step]
        for node in range(len(row)):
            top, total = -np.inf, 0.0
            for state in range(sizes[node]):
                for tree in range(2):
                    above = 0 if parents[tree, node] < 0 else row[parents[tree, node]]
                    local[tree, state] = logs[tree, node, above, state]
                    for place in range(firsts[tree, node], firsts[tree, node + 1]):
                        child = children[tree, place]
                        local[tree, state] += logs[tree, child, state, row[child]]
                shares[state] = t * local[0, state] + (1 - t) * local[1, state]
                top = max(top, shares[state])
            for state in range(sizes[node]):
                total += np.exp(shares[state] - top)
                shares[state] = total
            drawn, new, old = rng.random() * total, 0, row[node]
            while shares[new] <= drawn:
                new += 1
            changes[step] += local[0, new] - local[1, new] - local[0, old] + local[1, old]
            row[node] = new
    return changes
