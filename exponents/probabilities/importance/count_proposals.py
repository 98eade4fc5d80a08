"""Tilted laws for the counts of a discrete crossover.

A large table can gain information in many directions at nearly one cost. Given the crossover, the
rival pair's table then varies several times as much as under the minimiser, and about a nearer
centre, so the minimiser alone would give weights of infinite variance. Each tilt therefore comes
twice: as it is, and recentred with the rows of the pair's table spread by a Dirichlet law.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from exponents.formulas.arithmetic import Array
from exponents.probabilities.importance.proposals import Crossover, Proposal, row_products
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.trials.count_keys import information_keys

_MOST_CELLS = 2**23
_TINY = 1e-300


class DiscreteProposal(Proposal):
    """Laws of the counts, drawn in turn for the first node, the second and the rest."""

    def __init__(self, crossovers: Sequence[Crossover], n: int) -> None:
        super().__init__(crossovers, n)
        self.size = size = max(max(each.joint.shape) for each in crossovers)
        self.cells = size**self.axes
        if size**4 * len(self.owners) > _MOST_CELLS:
            raise OutOfReach(
                f"{len(crossovers):,} crossovers among nodes of {size} states are too many for "
                "importance sampling; take method='simulate'"
            )
        self.seconds = 5e-7 + 6e-8 * self.cells
        self.nodes = np.array([(*each.nodes, each.nodes[0])[: self.axes] for each in crossovers])
        own = np.array([self._padded(each.joint) for each in crossovers])[self.owners]
        laws = [self._padded(law) for each in crossovers for law in (each.joint, *each.tilted)]
        # One sample's worth of the model fills the cells that a minimiser leaves empty.
        tables = _normalised(np.maximum(laws, 0) * (own > 0) * n + own)
        tilted = np.flatnonzero(np.diff(self.owners, prepend=-1) == 0)
        centres, spreads = _saddle_points(own[tilted], tables[tilted], n)
        # Binary tables have no direction to spare, so there the spread law is only a safeguard.
        shares = self.prior[tilted] * (0.15 if size == 2 else 0.7)
        self.prior[tilted] -= shares
        places = tilted + 1
        self.owners = np.insert(self.owners, places, self.owners[tilted])
        self.prior = np.insert(self.prior, places, shares)
        tables, own = np.insert(tables, places, centres, 0), np.insert(own, places, own[tilted], 0)
        if self.axes == 3:
            tables, own = tables.sum(axis=-1), own.sum(axis=-1)
        self._set_laws(tables, own, np.insert(np.ones(len(laws)), places, spreads))

    def _padded(self, table: Array) -> Array:
        """Four axes of one size: the pair, then the edge. A shared node is there twice."""
        padded = np.zeros((self.size,) * table.ndim)
        padded[tuple(map(slice, table.shape))] = table
        return padded if table.ndim == 4 else padded[..., None] * np.eye(self.size)[:, None, None]

    def _set_laws(self, tables: Array, own: Array, spreads: Array) -> None:
        self._slopes = (_log(tables) - _log(own)).reshape(len(tables), -1)
        tables = tables.reshape(len(tables), self.size, self.size, -1)
        pair = tables.sum(axis=3)
        self._first = pair.sum(axis=2)
        self._second = pair / np.maximum(self._first, _TINY)[..., None]
        self._rest = tables / np.maximum(pair, _TINY)[..., None]
        self._spread = spreads > 1
        strengths = self._first * self.n / np.where(self._spread, spreads - 1, 1)[:, None]
        self._alphas = self._second * np.maximum(strengths, 1)[..., None]

    def draw(self, rng: np.random.Generator, components: Array) -> tuple[Array, Array]:
        second, spread = self._second[components], self._spread[components]
        masses = rng.standard_gamma(self._alphas[components[spread]])
        second[spread] = masses / np.maximum(np.einsum("tab->ta", masses), _TINY)[..., None]
        pair = rng.multinomial(rng.multinomial(self.n, self._first[components]), second)
        counts = rng.multinomial(pair, self._rest[components])
        edge = np.einsum("tabc->tac" if self.axes == 3 else "tabc->tc", counts)
        keys = self._keys(pair, edge.reshape(pair.shape))
        return counts.reshape(-1, *[self.size] * self.axes), np.sign(keys[:, 0] - keys[:, 1])

    def _keys(self, *tables: Array) -> Array:
        """The keys of two tables a trial, laid out as the counts of four nodes."""
        kept = self.size - 1
        counts, states = np.zeros((len(tables[0]), 4 * kept, 4 * kept), np.int64), np.arange(kept)
        for index, table in enumerate(tables):
            first, second = 2 * index * kept, (2 * index + 1) * kept
            counts[:, second : second + kept, first:second] = table[:, :-1, :-1]
            counts[:, second + states, second + states] = np.einsum("tab->ta", table[:, :-1])
            counts[:, first + states, first + states] = np.einsum("tab->tb", table[..., :-1])
        return information_keys(counts, kept * np.arange(5), np.array([[1, 0], [3, 2]]), self.n)

    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        counts = statistics.reshape(-1, *self._rest.shape[1:]).astype(float)
        ratios = row_products(counts.reshape(-1, self.cells)[rows], self._slopes[components])
        spread = np.flatnonzero(self._spread[components])
        pair, alphas = (
            np.einsum("tabc->tab", counts)[rows[spread]],
            self._alphas[components[spread]],
        )
        ratios[spread] += np.einsum("tab->t", _rising(alphas, pair))
        totals = np.einsum("tab->ta", alphas), np.einsum("tab->ta", pair)
        ratios[spread] -= np.einsum("ta->t", _rising(*totals))
        return ratios


def _saddle_points(own: Array, tilts: Array, n: int) -> tuple[Array, Array]:
    """The mean of each crossover's counts, and the factor by which the pair's variance grows.

    Near a tilt, the whitened tables ``y`` of the pair and the edge are normal under the model,
    and ``n (I_edge - I_pair)`` is quadratic in them. Weighting by ``exp(-t * that)`` leaves them
    normal; ``t`` is set so that the two informations are equal on average.
    """
    count, size = tilts.shape[:2]
    cross = tilts.reshape(count, size**2, size**2)
    pair, edge = cross.sum(axis=2), cross.sum(axis=1)
    means, blank = np.hstack([pair, edge]), np.zeros(cross.shape)
    moments = np.block([[blank, cross], [cross.mT, blank]]) + means[:, None] * np.eye(2 * size**2)
    variances, axes = np.linalg.eigh(moments - means[:, None] * means[..., None])
    scales = np.sqrt(np.where(variances > 1e-14, variances, np.inf))[:, None]
    (pair_slope, pair_curve), (edge_slope, edge_curve) = map(_derivatives, (pair, edge))
    root, slope = axes * np.where(np.isinf(scales), 0, scales), np.hstack([-pair_slope, edge_slope])
    curves, turn = np.linalg.eigh(
        root.mT @ np.block([[-pair_curve, blank], [blank, edge_curve]]) @ root
    )
    root, scores = root @ turn, axes / scales @ turn
    ratio = cross * (_log(own) - _log(tilts)).reshape(cross.shape)
    pull = np.hstack([ratio.sum(axis=2), ratio.sum(axis=1)]) - means * ratio.sum((1, 2))[:, None]
    pull, gains = (
        np.einsum("lf,lfy->ly", *each) * n**0.5 for each in ((pull, scores), (slope, root))
    )
    low, high = np.zeros(count), 1 / np.maximum(-curves[:, 0], 0.1)
    for _ in range(25):
        t = (low + high) / 2
        spreads = 1 / (1 + t[:, None] * curves)
        shifts = (pull - t[:, None] * gains) * spreads
        gap = (gains * shifts + curves * (shifts**2 + spreads) / 2).sum(axis=1)
        ahead = n * row_products(means, slope) + gap > 0
        low, high = np.where(ahead, t, low), np.where(ahead, high, t)
    steps = np.einsum("lfy,ly->lf", scores, shifts) / n**0.5
    change = steps[:, : size**2, None] + steps[:, None, size**2 :]
    change -= row_products(steps, means)[:, None, None]
    centres = _normalised(tilts * np.clip(1 + change, 0.2, 5).reshape(tilts.shape))
    # One factor serves all directions, so the widest count most.
    excess = np.maximum(spreads - 1, 1e-3)
    return centres, 1 + (1 - 1 / size) * row_products(excess, excess) / excess.sum(axis=1)


def _derivatives(cells: Array) -> tuple[Array, Array]:
    """The gradient and the Hessian of the information of flattened square tables."""
    size = round(cells.shape[1] ** 0.5)
    row, column = np.divmod(np.arange(size**2), size)
    slope, curve = np.zeros(cells.shape), np.zeros((*cells.shape, size**2))
    for sign, label in ((1, np.arange(size**2)), (-1, row), (-1, column)):
        alike = label[:, None] == label
        masses = cells @ alike
        slope += sign * _log(masses)
        curve += sign * alike / np.where(masses > 0, masses, np.inf)[:, None]
    return slope, curve


def _rising(start: Array, steps: Array) -> Array:
    """``log(start (start + 1) ... (start + steps - 1) / start^steps)``."""
    start, steps = np.maximum(start, _TINY), steps * (start > 0)
    return gammaln(start + steps) - gammaln(start) - steps * np.log(start)


def _log(table: Array) -> Array:
    """The logarithm, with 0 in impossible cells."""
    return np.log(np.where(table > 0, table, 1))


def _normalised(tables: Array) -> Array:
    return tables / tables.sum(axis=(1, 2, 3, 4), keepdims=True)
