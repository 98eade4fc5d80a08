"""``Z(t) = sum of Q^t P^(1 - t)`` for two trees, by annealing from P to Q with Gibbs sweeps.

A chain's work ``W(t)`` adds up ``log Q / P`` as ``t`` rises. Its mean falls short of
``log Z(t) / Z(0)`` by a divergence between paths, which only grows with ``t``. At ``t = 1`` the
shortfall is known, as ``Z(1)`` is. So the mean work bounds ``log Z(t)`` from both sides, however
badly the chains mix.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.divergences.discrete import conditional

_CHAINS = 24
_UPDATES = 2 * 10**6


def annealed_limits(
    q: Side, p: Side, starts: Iterator[Array], ends: Array, rng: np.random.Generator
) -> tuple[float, float, float, float]:
    """The low end of a 95% interval for ``max -log Z``, an estimate, the high end, and the best t.

    ``starts`` gives batches of samples of P that Q allows; ``ends`` is ``log Z`` at 1 and at 0.
    """
    size, states = len(q), max(q.sizes)
    within_limit(size * states**2, 2**25, "transition probabilities for annealing")
    trees = zip(*(_laid_out(side, states) for side in (q, p)), strict=True)
    logs, parents, children, firsts = map(np.array, trees)
    rows = next(starts)
    while len(rows) < _CHAINS:
        rows = np.concatenate([rows, next(starts)])
    # Steps are shorter towards the ends, where rare states make the work change fastest.
    grid = np.sin(np.linspace(0, np.pi / 2, int(np.clip(_UPDATES // size, 300, 5000)))) ** 2
    graph = logs, parents, children, firsts, np.array(q.sizes)
    work = np.array([_work(*graph, row.copy(), grid, rng) for row in rows[:_CHAINS]])
    above, below = -(ends[1] + work), work[:, -1:] - work - ends[0]
    middle = (above + below).mean(0) / 2
    best, quantile = int(middle.argmax()), stdtrit(_CHAINS - 1, 0.975) / np.sqrt(_CHAINS)
    low = below[:, best].mean() - quantile * below[:, best].std(ddof=1)
    high = (above.mean(0) + quantile * above.std(0, ddof=1)).max()
    value = float(middle[best])
    return min(float(low), value), value, max(float(high), value), float(grid[best])


def _laid_out(side: Side, states: int) -> tuple[Array, Array, Array, Array]:
    """Log conditionals ``[node, parent's state, state]``, parents, and each node's children."""
    pair, parents = side.pair_tables(np), side.forest.parents
    tables = np.zeros((len(side), states, states))
    for node, parent in enumerate(parents.tolist()):
        table = conditional(pair(parent, node))
        tables[node, : len(table), : table.shape[1]] = table
    children = np.argsort(parents, kind="stable")
    with np.errstate(divide="ignore"):
        return (
            np.log(tables),
            parents,
            children,
            parents[children].searchsorted(range(len(side) + 1)),
        )


@kernel
def _work(
    logs: Array,
    parents: Array,
    children: Array,
    firsts: Array,
    sizes: Array,
    row: Array,
    grid: Array,
    rng: np.random.Generator,
) -> Array:
    """One chain's work up to each point of ``grid``. Arrays have Q first and P second."""
    work, local, shares = np.zeros(len(grid)), np.empty((2, sizes.max())), np.empty(sizes.max())
    ratio = 0.0
    for side in range(2):
        for node in range(len(row)):
            above = 0 if parents[side, node] < 0 else row[parents[side, node]]
            ratio += (1 - 2 * side) * logs[side, node, above, row[node]]
    work[1] = grid[1] * ratio
    for step in range(1, len(grid) - 1):
        t = grid[step]
        for node in range(len(row)):
            top, total = -np.inf, 0.0
            for state in range(sizes[node]):
                for side in range(2):
                    above = 0 if parents[side, node] < 0 else row[parents[side, node]]
                    local[side, state] = logs[side, node, above, state]
                    for place in range(firsts[side, node], firsts[side, node + 1]):
                        child = children[side, place]
                        local[side, state] += logs[side, child, state, row[child]]
                shares[state] = t * local[0, state] + (1 - t) * local[1, state]
                top = max(top, shares[state])
            for state in range(sizes[node]):
                total += np.exp(shares[state] - top)
                shares[state] = total
            drawn, new, old = rng.random() * total, 0, row[node]
            while shares[new] <= drawn:
                new += 1
            ratio += local[0, new] - local[1, new] - local[0, old] + local[1, old]
            row[node] = new
        work[step + 1] = work[step] + (grid[step + 1] - t) * ratio
    return work
