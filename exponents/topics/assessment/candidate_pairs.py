"""A fitted tree against the pairs that could enter it."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest
from exponents.probabilities.trials.verdicts import spanning_trees

#: Up to this many pairs, all take part. Beyond it, each edge's strongest rivals do.
ALL_PAIRS = 5000
_FEWEST_RIVALS = 16
# Strengths that agree to this many bits are tied: rounding must not choose between copies.
_KEY_SCALE = 2.0**36
_KEY_CELLS = 2**21


def strength(informations: Array) -> Array:
    """``sqrt(I)``, whose sampling noise is about the same for weak and strong pairs."""
    return np.sqrt(np.where(informations > 1e-15, informations, 0.0))


class Contest:
    """The pairs in play, known by their index in ``links``.

    An edge's rivals are the pairs whose path in the tree runs through it.

    Attributes
    ----------
    links : ndarray
        Sorted rows of positions.
    informations, strengths : ndarray
        One entry a pair, from the data as they are.
    edges : ndarray
        The index of each of ``forest.links``.
    rivals : list of ndarray
        For each edge, its strongest rivals, the closest first.
    bottlenecks : ndarray
        For each pair, the weakest edge on its path.
    screened : bool
        Whether weak pairs were left out.
    """

    def __init__(self, forest: Forest, informations: Array) -> None:
        """``informations`` is the symmetric matrix, with NaN for a pair that cannot be an edge."""
        self.size = size = len(forest)
        below, usable = forest.subtrees(), np.triu(~np.isnan(informations), 1)
        rest = np.where(np.isnan(informations), -np.inf, informations)
        rest[tuple(forest.links.T)] = rest[tuple(forest.links.T[::-1])] = -np.inf
        wanted = max(_FEWEST_RIVALS, 2 * ALL_PAIRS // size)
        rivals = [_strongest_across(rest, side, wanted) for side in below]
        edges = forest.links @ [size, 1]
        self.screened = bool(usable.sum() > ALL_PAIRS)
        numbers = (
            np.unique(np.concatenate([edges, *rivals])) if self.screened else np.flatnonzero(usable)
        )
        self.links = np.column_stack(np.divmod(numbers, size))
        self.informations = informations[tuple(self.links.T)]
        self.strengths = strength(self.informations)
        self.edges = np.searchsorted(numbers, edges)
        self.rivals = [np.searchsorted(numbers, each) for each in rivals]
        self.bottlenecks = np.arange(len(numbers))
        for edge in np.argsort(-self.strengths[self.edges]):
            ends = below[edge][self.links]
            self.bottlenecks[ends[:, 0] != ends[:, 1]] = self.edges[edge]

    def swaps(self, most: int) -> Array:
        """Rows ``(edge, rival)`` of indices, with up to ``most`` rivals an edge."""
        pairs = zip(self.edges, self.rivals, strict=True)
        swaps = [(edge, rival) for edge, rivals in pairs for rival in rivals[:most]]
        return np.array(swaps, dtype=np.int64).reshape(-1, 2)

    def winners(self, strengths: Array, rng: np.random.Generator) -> Array:
        """Which pairs the maximum spanning tree of each row holds; ties fall at random."""
        cells = self.size * (self.size - 1) // 2
        places = self.links[:, 1] * (self.links[:, 1] - 1) // 2 + self.links[:, 0]
        step = min(len(strengths), 1 + _KEY_CELLS // cells)
        # Pairs out of play rank below all others, and do not tie.
        keys = np.tile(-(2**60) - np.arange(cells), (step, 1))
        no_priority, won = np.zeros((1, cells), dtype=np.int64), []
        for part in np.split(strengths, range(step, len(strengths), step)):
            keys[: len(part), places] = np.rint(part * _KEY_SCALE)
            seed = rng.integers(2**64, dtype=np.uint64)
            trees = spanning_trees(keys[: len(part)], no_priority, seed, self.size)
            held = np.zeros((len(part), cells), dtype=bool)
            np.put_along_axis(held, trees, True, axis=1)
            won.append(held[:, places])
        return np.concatenate(won)

    def lost(self, strengths: Array, rng: np.random.Generator) -> Array:
        """How many fitted edges each row of strengths loses."""
        return len(self.edges) - self.winners(strengths, rng)[:, self.edges].sum(1)


def _strongest_across(informations: Array, side: Array, count: int) -> Array:
    """The numbers ``u d + v`` of the strongest pairs with one end on ``side``, strongest first."""
    side = side if 2 * side.sum() <= len(side) else ~side
    inside, outside = np.flatnonzero(side), np.flatnonzero(~side)
    across = -informations[inside].take(outside, 1).ravel()
    top = np.sort(np.argpartition(across, min(count, len(across)) - 1)[:count])
    top = top[np.argsort(across[top], kind="stable")]
    rows, columns = np.divmod(top[np.isfinite(across[top])], len(outside))
    u, v = inside[rows], outside[columns]
    return np.minimum(u, v) * len(side) + np.maximum(u, v)
