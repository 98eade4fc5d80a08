"""Let a trial rank tied pairs at random, even inside a user's function that calls `chow_liu`.

On data, ties go to the first pair in column order. Shuffling the columns hides which pair that is,
but still favours stars, since all the first column's pairs come first. So a trial lends its random
generator to every spanning tree that is built while its learner runs.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.spanning import maximum_spanning_links, strongest_links
from exponents.learning.statistics import PairRanking

# A random order needs a matrix of all pairs. Wider tables have only their shuffled columns.
_MOST_NODES = 5000

_generator: ContextVar[np.random.Generator | None] = ContextVar("ties", default=None)


@contextlib.contextmanager
def ties_settled_by(rng: np.random.Generator | None) -> Iterator[None]:
    """On this thread, let `spanning_links` order ties by ``rng``; with None, by column order."""
    token = _generator.set(rng)
    try:
        yield
    finally:
        _generator.reset(token)


def spanning_links(ranking: PairRanking, nodes: Array) -> Array:
    """`strongest_links`, with ties in a uniformly random order while a trial asks for that."""
    rng = _generator.get()
    if rng is None or not 2 < len(nodes) <= _MOST_NODES:
        return strongest_links(ranking, nodes)
    strengths = ranking.strengths(nodes, nodes)
    first, second = np.triu_indices(len(nodes), 1)
    values = strengths[first, second]
    order = rng.permutation(len(values))
    order = order[np.argsort(values[order], kind="stable")]
    ranks = np.full(strengths.shape, -np.inf)
    ranks[first[order], second[order]] = np.where(
        values[order] > -np.inf, np.arange(len(order)), -np.inf
    )
    return nodes[maximum_spanning_links(np.maximum(ranks, ranks.T))]
