"""The pairs of a data set, ranked by a score other than information or under constraints.

With gaps, each pair's score comes from the rows that hold all the nodes that it names.

Signs and raw products are defined for standardised measurements. A table is taken to be that
already, as the samples of a standard model are, unless it plainly is not.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy.special import chdtr, chdtrc, stdtr

from exponents.data.normal_scores import FALSE_ALARMS
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import Correlations
from exponents.learning.counts import Counts
from exponents.learning.statistics import CELLS_AT_ONCE, PairRanking
from exponents.models.constraints import EdgeConstraints
from exponents.models.scores import Score, ScoreFunction, require_meaning, state_codes
from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit

if TYPE_CHECKING:
    from exponents.models.traced_score import ScoreGroup

#: Turns the cells of some columns into numbers, with 0 at a gap.
Feature: TypeAlias = Callable[[Array, slice], Array]

# Adding this and taking it off rounds to 2e-13, so that the order of a sum does not break a tie.
_TIE_OFFSET = 1024.0
# A product of matrices takes about this many samples in a nanosecond.
_PRODUCT_SAMPLES = 20
# A user's score is held for all pairs at once.
_MOST_COLUMNS = 5000


class ScoredPairs(PairRanking):
    """A ranking by a score, whose ``name`` goes into the record of the fit."""

    name: str

    def scores(self, links: Array) -> Array:
        """The score of each link."""
        return np.array([self.strengths(link[:1], link[1:])[0, 0] for link in links])


def scored_pairs(pairs: Counts | Correlations, score: Score) -> ScoredPairs:
    """The ranking of a data set's pairs by any score but information."""
    dataset = pairs.dataset
    require_meaning(score, dataset.is_gaussian, dataset.states)
    if callable(score):
        return UserScores(pairs, score)
    if score == "agreement":
        return _agreements(pairs)
    if isinstance(pairs, Counts):
        spins = np.array([-1.0, 1.0, 0.0])
        return MeanProducts(pairs, "signs", [lambda u, some: spins[dataset.columns[u, some]]])
    if score == "sign":
        return _signs(pairs)
    if _is_plainly_not_standard(pairs):
        name, (means, scales) = "products of standardised columns", _own_units(pairs)
    else:
        name, means, scales = "raw products", 0 * pairs.means, 1 + 0 * pairs.means

    def values(nodes: Array, some: slice) -> Array:
        return np.nan_to_num(
            (dataset.columns[nodes, some] - means[nodes, None]) / scales[nodes, None]
        )

    return MeanProducts(pairs, name, [values])


class MeanProducts(ScoredPairs):
    """The size of the mean of ``sum of f(x_u) f(x_v)`` over some features ``f``."""

    def __init__(self, pairs: Counts | Correlations, name: str, features: list[Feature]) -> None:
        self._pairs, self.name, self._features = pairs, name, features

    @property
    def pair_cost(self) -> float:
        return (1 + len(self._features)) * (self._pairs.dataset.rows / _PRODUCT_SAMPLES + 2)

    def strengths(self, rows: Array, lanes: Array) -> Array:
        dataset, sums = self._pairs.dataset, np.zeros((len(rows), len(lanes)))
        for some in pieces(dataset.rows, len(rows) + len(lanes), CELLS_AT_ONCE):
            for feature in self._features:
                first = np.asarray(feature(rows, some), dtype=float)
                second = first if rows is lanes else np.asarray(feature(lanes, some), dtype=float)
                sums += (
                    first if dataset.weights is None else first * dataset.weights[some]
                ) @ second.T
        held = self._pairs.row_tile(rows, lanes) if dataset.has_gaps else dataset.total
        with np.errstate(invalid="ignore"):
            return np.fmax(np.abs(sums / held) + _TIE_OFFSET - _TIE_OFFSET, -np.inf)


def _agreements(pairs: Counts | Correlations) -> MeanProducts:
    dataset = pairs.dataset
    codes = state_codes(dataset.states, by_label=True)
    holders = np.bincount(np.concatenate(codes))

    def indicator(label: int) -> Feature:
        # No cell, not even a gap, is -2.
        own = np.array([np.append(np.flatnonzero(each == label), -2)[0] for each in codes])
        return lambda nodes, some: dataset.columns[nodes, some] == own[nodes, None]

    shared = np.flatnonzero(holders > 1).tolist()
    return MeanProducts(pairs, "agreement counts", list(map(indicator, shared)))


def _signs(pairs: Correlations) -> MeanProducts:
    dataset, name, centres = pairs.dataset, "signs", np.zeros(len(pairs.means))
    if _is_plainly_off_centre(pairs):
        name = "signs about the medians"
        centres = np.array([_median(column, dataset.row_weights) for column in dataset.columns])

    def signs(nodes: Array, some: slice) -> Array:
        cells, centre = dataset.columns[nodes, some], centres[nodes, None]
        return (cells > centre).astype(float) - (cells <= centre)

    return MeanProducts(pairs, name, [signs])


def _median(column: Array, weights: Array) -> float:
    """The median, or the value before it where no value lies above it."""
    held = ~np.isnan(column)
    values = column[held]
    median = np.quantile(values, 0.5, weights=weights[held], method="inverted_cdf")
    return float(min(median, values[values < values.max()].max(initial=-np.inf)))


def _tested_columns(pairs: Correlations) -> tuple[Array, Array, Array]:
    """The samples, means and standard deviations of the columns that can be tested."""
    samples = pairs.dataset.filled_weights * pairs.dataset.sample_worth
    tested = (samples >= 2) & (pairs.scales > 0)
    return samples[tested], pairs.means[tested], pairs.scales[tested]


def _is_plainly_off_centre(pairs: Correlations) -> bool:
    """Whether Student's test rules out a mean of 0 for some column."""
    n, means, scales = _tested_columns(pairs)
    chances = 2 * stdtr(n - 1, -np.abs(means) / scales * np.sqrt(n - 1))
    return bool((chances * len(n) < FALSE_ALARMS).any())


def _is_plainly_not_standard(pairs: Correlations) -> bool:
    """Whether a mean of 0, or by the chi-squared test a variance of 1, is ruled out."""
    n, _, scales = _tested_columns(pairs)
    with np.errstate(over="ignore"):
        squares = n * scales**2
    chances = 2 * np.minimum(chdtr(n - 1, squares), chdtrc(n - 1, squares))
    return _is_plainly_off_centre(pairs) or bool((chances * len(n) < FALSE_ALARMS).any())


def _own_units(pairs: Correlations) -> tuple[Array, Array]:
    return pairs.means, np.where(pairs.scales > 0, pairs.scales, 1)


class UserScores(ScoredPairs):
    """A function of ``Q``, for all pairs at once. A pair whose score is undefined is no edge."""

    name = "a given score"

    def __init__(self, pairs: Counts | Correlations, function: ScoreFunction) -> None:
        from exponents.models.traced_score import TracedScore, tied_ranks

        self._pairs, dataset = pairs, pairs.dataset
        d, self._standard = len(dataset.nodes), dataset.columns
        within_limit(d, _MOST_COLUMNS, "columns for a score of your own")
        if isinstance(pairs, Correlations) and _is_plainly_not_standard(pairs):
            means, scales = _own_units(pairs)
            self._standard = (dataset.columns - means[:, None]) / scales[:, None]
            traced = TracedScore(function, dataset.nodes, None, lambda u: (means[u], scales[u]))
        else:
            states = None if dataset.is_gaussian else dataset.states
            traced = TracedScore(function, dataset.nodes, states)
        varying = np.flatnonzero(~dataset.constant)
        links = varying[np.column_stack(np.triu_indices(len(varying), 1))]
        values, rounding = np.empty((2, 1, len(links)))
        for group in traced.groups(links):
            self._evaluate(group, values[0], rounding[0])
        ranks = np.where(values > -np.inf, tied_ranks(values, rounding), -np.inf)
        self._ranks, self._values = np.full((2, d, d), -np.inf)
        for u, v in (links.T, links.T[::-1]):
            self._ranks[u, v], self._values[u, v] = ranks[0], (values + rounding)[0]

    def strengths(self, rows: Array, lanes: Array) -> Array:
        return self._ranks[np.ix_(rows, lanes)]

    def scores(self, links: Array) -> Array:
        return self._values[tuple(links.T)]

    def _evaluate(self, group: "ScoreGroup", values: Array, rounding: Array) -> None:
        if symbols := group.statistic.parameters:
            raise ValueError(f"learning needs numbers, but the score holds the symbols {symbols}")
        dataset = self._pairs.dataset
        cells = (
            1 if dataset.is_gaussian else int(dataset.sizes[group.positions[0]].prod(dtype=float))
        )
        within_limit(cells, MAX_TABLE_CELLS, "table cells in a score")
        cost = max(cells, dataset.rows * group.positions.shape[1])
        for some in pieces(len(group.places), cost, CELLS_AT_ONCE):
            if isinstance(self._pairs, Counts):
                tables = _tables(self._pairs, group.positions[some])
                found, defined = group.of_tables(tables), tables.reshape(len(tables), -1).any(1)
            else:
                covariances, means, defined = self._moments(group.positions[some])
                found = group.of_moments(covariances, means)
            values[group.places[some]] = np.where(defined, found[0], -np.inf)
            rounding[group.places[some]] = found[1]

    def _moments(self, positions: Array) -> tuple[Array, Array, Array]:
        """For each row of nodes its covariance, its means, and whether it has rows enough."""
        cells = self._standard[positions]
        held = ~np.isnan(cells).any(axis=1, keepdims=True)
        weights = held * self._pairs.dataset.row_weights
        with np.errstate(invalid="ignore"):
            weights /= weights.sum(axis=2, keepdims=True)
        cells = np.where(held, cells, 0)
        means = np.vecdot(cells, weights)
        cells -= means[..., None]
        # Any two points lie on a line.
        return (cells * weights) @ cells.mT, means, held.sum((1, 2)) > 2


def _tables(counts: Counts, positions: Array) -> Array:
    """The table of each row of nodes, all of one shape."""
    dataset = counts.dataset
    shape = tuple(dataset.sizes[positions[0]].tolist())
    if len(shape) == 2:
        return counts.tables(positions)[0].reshape(-1, *shape)
    tables = []
    for codes in dataset.columns[positions]:
        held = (codes >= 0).all(axis=0)
        cells = np.ravel_multi_index(codes[:, held], shape)
        tables.append(np.bincount(cells, dataset.row_weights[held], np.prod(shape)))
    return np.reshape(tables, (-1, *shape))


class ConstrainedPairs(PairRanking):
    """A ranking with the required edges first, and without the forbidden ones.

    A constant column takes no edge but those that are required.
    """

    def __init__(self, ranking: PairRanking, constraints: EdgeConstraints, constant: Array) -> None:
        self._ranking, self._constraints, self._constant = ranking, constraints, constant

    @property
    def pair_cost(self) -> float:
        return self._ranking.pair_cost

    def strengths(self, rows: Array, lanes: Array) -> Array:
        required, forbidden = self._constraints.masks(rows[:, None], lanes)
        forbidden |= self._constant[rows, None] | self._constant[lanes]
        allowed = np.where(forbidden, -np.inf, self._ranking.strengths(rows, lanes))
        return np.where(required, np.finfo(float).max, allowed)
