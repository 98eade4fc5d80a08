"""A user's score in trials, evaluated for all pairs of a batch of samples at once.

Most scores need only what Chow-Liu's trials draw: each pair's table, or the scatter matrix. One
that names a third node, or needs the sample means too, gets `WholeSampleStatistics`.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.empirical.quantities import Mean
from exponents.models.model import Model
from exponents.models.traced_score import ScoreGroup, TracedScore, tied_ranks
from exponents.probabilities.trials.count_keys import pair_tables
from exponents.probabilities.trials.gaussian_statistics import white_roots
from exponents.probabilities.trials.rankings import RankedPairs, least_scores, pair_ends
from exponents.probabilities.trials.scatter import Scatter
from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit

# A batch holds about this many cells, and each takes about this long.
_BATCH_CELLS, _CELL_SECONDS = 2**18, 3e-8
_MOST_ROW_CELLS = 10**8


class UserRanking:
    """The score of each pair among ``positions``. It is both a count and a scatter ranking."""

    def __init__(self, rule: ChowLiuRule, n: int, model: Model, positions: Array) -> None:
        assert callable(rule.score)
        self.n, self._model, self._positions = n, model, positions
        links = pair_ends(positions).T
        self.groups = TracedScore.of(rule.score, model).groups(links)
        if symbols := {x for group in self.groups for x in group.statistic.parameters}:
            raise ValueError(f"trials need numbers, but the score holds the symbols {symbols}")
        self.floors = None if rule.spans else least_scores(rule, len(model.nodes), positions)
        self._places = np.zeros(len(model.nodes), dtype=np.int64)
        self._places[positions], self._pairs = np.arange(len(positions)), len(links)
        self.quantities = [x for group in self.groups for x in group.statistic.quantities.values()]
        means = [each for each in self.quantities if isinstance(each, Mean)]
        self.centred = not means
        #: Whether the pairs' own tables, or one scatter matrix, give every score.
        self.is_pairwise = all(group.positions.shape[1] == 2 for group in self.groups)
        if model.is_gaussian and means:
            has_linear_terms = any(any(x.values[1 : len(x.positions) + 1]) for x in means)
            self.is_pairwise &= len(means) == len(self.quantities) and not has_linear_terms

    def of_counts(self, counts: Array, starts: Array, pairs: Array) -> tuple[Array, Array]:
        """The scores, and limits on their rounding, from the arguments of a `CountRanking`."""
        sizes, found = self._model.as_discrete().sizes, np.empty((2, len(counts), len(pairs)))
        for group in self.groups:
            shape, own = sizes[group.positions[0]], pairs[group.places]
            tables = pair_tables(counts, starts, own, self.n, int(shape.max()))
            turned = self._positions[own[:, 0]] > self._positions[own[:, 1]]
            tables = np.where(turned[:, None, None], tables.mT, tables)[..., : shape[0], : shape[1]]
            values = group.of_tables(tables.reshape(-1, *shape))
            found[..., group.places] = np.reshape(values, (2, len(counts), -1))
        return found[0], found[1]

    def of_moments(
        self, covariances: Array, means: Array | None, places: Array | None = None
    ) -> Array:
        """The scores of Gaussian samples, whose axes hold each node at its entry in ``places``."""
        scores = np.empty((len(covariances), self._pairs))
        for group in self.groups:
            own = (self._places if places is None else places)[group.positions]
            size = own.shape[1]
            # With the samples last in memory, each entry of the small matrices is one long row.
            among = covariances.T[own.T[:, None], own.T[None]].reshape(size, size, -1).T
            centres = None if means is None else means.T[own.T].reshape(size, -1).T
            with np.errstate(all="ignore"):
                values = group.statistic.of_moments(among, centres, range(size))
            scores[:, group.places] = values.reshape(len(own), -1).T
        return np.fmax(scores, -np.inf)

    def rank(self, statistics: Array | Scatter, *layout: Array) -> RankedPairs:
        if not isinstance(statistics, Scatter):
            return self.ranked(*self.of_counts(statistics, *layout))
        size, trials = statistics.squares.shape
        covariances, (later, earlier) = np.empty((size, size, trials)), np.tril_indices(size, -1)
        covariances[later, earlier] = covariances[earlier, later] = statistics.products / self.n
        covariances[np.diag_indices(size)] = statistics.squares / self.n
        return self.ranked(self.of_moments(covariances.T, None))

    def ranked(self, scores: Array, rounding: Array | None = None) -> RankedPairs:
        """Keys for some scores. Without ``rounding``, only equal floats tie."""
        if rounding is None:
            keys = np.sign(scores).astype(np.int64) * np.abs(scores).view(np.int64)
        else:
            keys, scores = tied_ranks(scores, rounding), scores + rounding
        return RankedPairs(keys, None if self.floors is None else scores >= self.floors)


class WholeSampleStatistics:
    """Draws the joint table, or the means and covariances, of all nodes that the scores name."""

    def __init__(self, model: Model, n: int, ranking: UserRanking) -> None:
        self.model, self.n, self.ranking = model, n, ranking
        nodes = np.unique(np.concatenate([group.positions.ravel() for group in ranking.groups]))
        self._places = np.zeros(len(model.nodes), dtype=np.int64)
        self._places[nodes] = np.arange(len(nodes))
        self._pairs = sum(len(group.places) for group in ranking.groups)
        #: A root of the correlations; or the probability of each cell, unless rows are fewer.
        self._law: Array | None = None
        if model.is_gaussian:
            self._law, cells = model.as_gaussian().factor_at(nodes.tolist()), len(nodes) ** 2
            if n <= (most := max(len(each.positions) for each in ranking.quantities)):
                raise ValueError(
                    f"n must be at least {most + 1} for this score, not {n}: fewer Gaussian "
                    "samples have a singular covariance"
                )
        else:
            discrete = model.as_discrete()
            self._nodes, cells = nodes, min(discrete.table_cells(nodes.tolist()), n)
            within_limit(cells * len(nodes), _MOST_ROW_CELLS, "values in a trial of this score")
            if cells < n:
                self._law = discrete.joint_at(nodes.tolist())
            largest = max(
                discrete.table_cells(group.positions[0].tolist()) for group in ranking.groups
            )
            within_limit(largest, MAX_TABLE_CELLS, "table cells in a score")
            cells = max(cells, largest) * self._pairs
        self.batch, self.seconds = max(1, _BATCH_CELLS // cells), _CELL_SECONDS * cells

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        if self.model.is_gaussian:
            return self.ranking.ranked(
                self.ranking.of_moments(*self._moments(rng, trials), self._places)
            )
        found, (codes, weights) = np.zeros((2, trials, self._pairs)), self._rows(rng, trials)
        for group in self.ranking.groups:
            for place, nodes in zip(group.places, group.positions, strict=True):
                if not stop[0]:
                    found[..., place] = self._scores(group, nodes, codes, weights)
        return self.ranking.ranked(*found)

    def _moments(self, rng: np.random.Generator, trials: int) -> tuple[Array, Array]:
        """The sample mean is normal, and independent of the centred scatter matrix."""
        assert self._law is not None
        size, freedom = len(self._law), self.n - 1
        if size <= freedom:
            roots = self._law @ white_roots(rng, trials, size, freedom)
        else:
            roots = self._law @ rng.standard_normal((trials, size, freedom))
        means = rng.standard_normal((trials, size)) @ self._law.T
        return roots @ roots.mT / self.n, means / np.sqrt(self.n)

    def _rows(self, rng: np.random.Generator, trials: int) -> tuple[Array, Array]:
        """Codes as ``[node, trial, row]``, and how often each row occurs in its trial."""
        if self._law is None:
            rows = self.model.draw_codes(trials * self.n, rng)[:, self._nodes]
            return rows.T.reshape(-1, trials, self.n), np.ones((trials, self.n))
        cells = np.indices(self._law.shape).reshape(self._law.ndim, 1, -1)
        return cells, rng.multinomial(self.n, self._law.ravel(), trials)

    def _scores(
        self, group: ScoreGroup, nodes: Array, codes: Array, weights: Array
    ) -> tuple[Array, Array]:
        shape = (len(weights), *self.model.as_discrete().sizes[nodes])
        cells = np.ravel_multi_index(
            (np.arange(len(weights))[:, None], *codes[self._places[nodes]]), shape
        )
        return group.of_tables(
            np.bincount(cells.ravel(), weights.ravel(), np.prod(shape)).reshape(shape)
        )
