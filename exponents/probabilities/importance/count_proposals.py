"""Tilted laws for the counts of a discrete crossover.

A large table can gain information in many directions at nearly one cost. Given the crossover, the
rival pair's table then varies several times as much as under the minimiser, and about a nearer
centre, so the minimiser alone would give weights of infinite variance. Each tilt therefore comes
twice: as it is, and recentred with the rows of the pair's table spread by a Dirichlet law. A weak
pair can even gain in directions far from the minimiser's, so a third law spreads it all round the
model's table.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, rel_entr, xlog1py

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.probabilities.importance.proposals import Proposal, TiltedCrossover, row_products
from exponents.probabilities.importance.saddle_points import log_or_zero, saddle_points
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.trials.rankings import CountRanking

_MOST_CELLS = 2**23
_TINY = 1e-300
# The share of a tilt's trials that its spread law takes. Binary tables have no direction to spare,
# so there it is only a safeguard.
_SPREAD_SHARE, _BINARY_SPREAD_SHARE = 0.7, 0.15
# A pair is weak if its information is below this share of the distance that its tilt moves it.
_WEAK = 0.25
# The share of a weak pair's spread trials that go in all directions.
_ALL_ROUND_SHARE = 0.3
# Measured costs of drawing and weighing one table, and each of its cells.
_TABLE_SECONDS, _CELL_SECONDS = 5e-7, 6e-8
# From here two terms of Stirling's series give a log-gamma function to 1e-13.
_STIRLING_FROM = 100.0


class CountProposal(Proposal):
    """What the laws of counts share: tables with axes of one size."""

    def __init__(self, crossovers: Sequence[TiltedCrossover], n: int) -> None:
        super().__init__(crossovers, n)
        self.size = size = max(max(each.joint.shape) for each in crossovers)
        self.cells = size**self.axes
        if size**4 * len(self.owners) > _MOST_CELLS:
            raise OutOfReach(
                f"{len(crossovers):,} crossovers among nodes of {size} states are too many for "
                "importance sampling; take method='simulate'"
            )
        self.seconds = _TABLE_SECONDS + _CELL_SECONDS * self.cells
        self.nodes = np.array([(*each.nodes, each.nodes[0])[: self.axes] for each in crossovers])

    def model_and_tilts(self, crossovers: Sequence[TiltedCrossover]) -> tuple[Array, Array]:
        """For each component, the model's table and its own."""
        own = np.array([self._padded(each.joint) for each in crossovers])[self.owners]
        laws = [self._padded(law) for each in crossovers for law in (each.joint, *each.tilted)]
        # One sample's worth of the model fills the cells that a minimiser leaves empty.
        filled = np.maximum(laws, 0) * (own > 0) * self.n + own
        return own, normalised_rows(filled.reshape(len(own), -1)).reshape(own.shape)

    def _padded(self, table: Array) -> Array:
        """Four axes of one size: the pair, then the edge. A shared node is there twice."""
        padded = np.zeros((self.size,) * table.ndim)
        padded[tuple(map(slice, table.shape))] = table
        return padded if table.ndim == 4 else padded[..., None] * np.eye(self.size)[:, None, None]


class DiscreteProposal(CountProposal):
    """Laws of the counts, drawn in turn for the first node, the second and the rest."""

    def __init__(
        self, crossovers: Sequence[TiltedCrossover], n: int, ranking: CountRanking
    ) -> None:
        super().__init__(crossovers, n)
        self.ranking, size = ranking, self.size
        own, tables = self.model_and_tilts(crossovers)
        tilted = np.flatnonzero(np.diff(self.owners, prepend=-1) == 0)
        gaps = np.array([each.penalty_gap for each in crossovers])[self.owners[tilted]]
        centres, spreads = saddle_points(own[tilted], tables[tilted], n, gaps)
        shares = self.prior[tilted] * (_BINARY_SPREAD_SHARE if size == 2 else _SPREAD_SHARE)
        self.prior[tilted] -= shares
        if size > 2:
            weak, all_round, widths = _around_weak_pairs(own[tilted], tables[tilted], n)
            shares = np.append(shares, _ALL_ROUND_SHARE * shares[weak])
            shares[weak] *= 1 - _ALL_ROUND_SHARE
            centres, spreads = np.concatenate([centres, all_round]), np.append(spreads, widths)
            tilted = np.append(tilted, tilted[weak])
        places = tilted + 1
        self.owners = np.insert(self.owners, places, self.owners[tilted])
        self.prior = np.insert(self.prior, places, shares)
        tables, own = np.insert(tables, places, centres, 0), np.insert(own, places, own[tilted], 0)
        if self.axes == 3:
            tables, own = tables.sum(axis=-1), own.sum(axis=-1)
        self._set_laws(tables, own, np.insert(np.ones(len(own) - len(places)), places, spreads))

    def _set_laws(self, tables: Array, own: Array, spreads: Array) -> None:
        self._slopes = (log_or_zero(tables) - log_or_zero(own)).reshape(len(tables), -1)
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
        signs = (keys[:, 0] > keys[:, 1]).astype(int) - (keys[:, 0] < keys[:, 1])
        return counts.reshape(-1, *[self.size] * self.axes), signs

    def _keys(self, *tables: Array) -> Array:
        """The keys of two tables a trial, laid out as the counts of four nodes."""
        kept = self.size - 1
        counts, states = np.zeros((len(tables[0]), 4 * kept, 4 * kept), np.int64), np.arange(kept)
        for index, table in enumerate(tables):
            first, second = 2 * index * kept, (2 * index + 1) * kept
            counts[:, second : second + kept, first:second] = table[:, :-1, :-1]
            counts[:, second + states, second + states] = np.einsum("tab->ta", table[:, :-1])
            counts[:, first + states, first + states] = np.einsum("tab->tb", table[..., :-1])
        return self.ranking.rank(counts, kept * np.arange(5), np.array([[1, 0], [3, 2]])).keys

    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        counts = statistics.reshape(-1, *self._rest.shape[1:]).astype(float)
        ratios = row_products(counts.reshape(-1, self.cells)[rows], self._slopes[components])
        spread = np.flatnonzero(self._spread[components])
        pair, alphas = (
            np.einsum("tabc->tab", counts)[rows[spread]],
            self._alphas[components[spread]],
        )
        ratios[spread] += np.einsum("tab->t", log_rising_ratio(alphas, pair))
        totals = np.einsum("tab->ta", alphas), np.einsum("tab->ta", pair)
        ratios[spread] -= np.einsum("ta->t", log_rising_ratio(*totals))
        return ratios


def _around_weak_pairs(own: Array, tilts: Array, n: int) -> tuple[Array, Array, Array]:
    """Which tilts have a weak pair, and for those a centre and a spread that reach all around it.

    The centre is the tilt with the model's rows in the pair's table.
    """
    tilted, modelled = tilts.sum(axis=(3, 4)), own.sum(axis=(3, 4))
    first = tilted.sum(axis=2, keepdims=True)
    centres = first * normalised_rows(modelled)
    independent = first * centres.sum(axis=1, keepdims=True)
    moved = rel_entr(tilted, centres).sum(axis=(1, 2))
    weak = np.flatnonzero(rel_entr(centres, independent).sum(axis=(1, 2)) < _WEAK * moved)
    freedom = np.count_nonzero(centres, axis=(1, 2)) - np.count_nonzero(first, axis=(1, 2))
    factors = (centres / np.maximum(tilted, _TINY))[weak, ..., None, None]
    return weak, tilts[weak] * factors, 1 + 2 * n * (moved / np.maximum(freedom, 1))[weak]


def log_rising_ratio(start: Array, steps: Array) -> Array:
    """``log(start (start + 1) ... (start + steps - 1) / start^steps)``.

    For a large ``start`` the two log-gamma functions in it are far larger than their difference, so
    that is taken from Stirling's series.
    """
    start, steps = np.maximum(start, _TINY), steps * (start > 0)
    large, logs = start >= _STIRLING_FROM, np.empty(start.shape)
    a, k = start[~large], steps[~large]
    logs[~large] = gammaln(a + k) - gammaln(a) - k * np.log(a)
    a, k = start[large], steps[large]
    logs[large] = (
        xlog1py(a + k - 0.5, k / a) - k + _stirling_remainder(a + k) - _stirling_remainder(a)
    )
    return logs


def _stirling_remainder(x: Array) -> Array:
    return (1 - 1 / (30 * x * x)) / (12 * x)
