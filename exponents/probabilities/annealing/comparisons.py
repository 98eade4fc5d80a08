"""Strata in which one comparison goes wrong, which concerns four nodes at most.

Where one graph is right and no wrong edge is tolerated, every error holds one of these:

- a pair is level with an edge on its path, or above it (a crossover);
- an edge is below its threshold;
- a pair that joins two trees of the forest is above its threshold.

Only the nodes of the comparison are annealed. Some samples are then completed by drawing the other
nodes from the model, and an error counts ``1 / N``, with ``N`` the comparisons that it holds.
"""

import collections
import functools
import itertools
import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.forest import Link
from exponents.models.model import ForestModel, Model
from exponents.probabilities.annealing.count_moves import MOST_CELLS, MOST_SEARCHED_CELLS, pair_sums
from exponents.probabilities.annealing.estimator import Shortcut
from exponents.probabilities.annealing.independent_pair import independent_pair
from exponents.probabilities.annealing.many_states.filtered_crossover import CrossoverFilter
from exponents.probabilities.annealing.many_states.lead import Lead
from exponents.probabilities.annealing.many_states.row_moves import ROW_SECONDS, RowMoves
from exponents.probabilities.annealing.scores import InformationScores, pair_scores
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.completed_rows import CompletedRows
from exponents.probabilities.trials.from_statistics import CompletingStatistics, statistics_of
from exponents.probabilities.trials.verdicts import pair_index

MOST_COMPARISONS = 100_000
# Comparisons whose laws agree to so many significant bits are one stratum.
_SIGNIFICANT_BITS = 44
# With more rows than this for each cell, steps on the table mix sooner than sweeps over the rows.
_MOST_ROWS_PER_CELL = 50
# Measured: the sweeps for an effective sample, for each nat of a stratum's cost; and the time to
# rank a sample's pairs, for each cell of its joint table.
_SWEEPS_PER_NAT, _TABLE_SECONDS = 8, 1e-8
# Completing a sample costs about so many plain trials, and this much for each of its cells and
# each entry of the model's tables.
_COMPLETION_TRIALS, _COMPLETION_SECONDS = 3, 2e-8


class Comparison(NamedTuple):
    """``pair`` is level with ``edge`` or above it. None stands for the other one's threshold."""

    edge: Link | None
    pair: Link | None

    @property
    def nodes(self) -> list[int]:
        """The edge and then the pair, any shared node first."""
        ends = [*(self.edge or ()), *(self.pair or ())]
        return list(dict.fromkeys(sorted(ends, key=ends.count, reverse=True)))


class ComparisonStratum(Stratum):
    """One comparison; ``tie_share`` of its ties count."""

    def __init__(
        self, model: Model, n: int, rule: ChowLiuRule, comparison: Comparison, tie_share: float = 1
    ) -> None:
        nodes, self._tie_share = comparison.nodes, tie_share
        self._scores = scores = pair_scores(model, np.array(nodes), n, rule)
        self._edge, self._pair = (
            None if link is None else pair_index(*map(nodes.index, link)) for link in comparison
        )
        cells = model.as_discrete().table_cells(nodes) if model.is_discrete else 0
        # An independent pair can gain information in every direction.
        self.may_fit = comparison.edge is not None
        self._lead: Lead | None = None
        is_crossover = isinstance(scores, InformationScores) and comparison.edge and comparison.pair
        if is_crossover and cells <= MOST_CELLS and cells > 2 ** len(nodes):
            ends = [nodes.index(end) for link in comparison for end in link or ()]
            self._lead = Lead(model.joint_at(nodes), ends, n)
        self._by_rows = (
            self._lead is not None and MOST_SEARCHED_CELLS < cells > n / _MOST_ROWS_PER_CELL
        )
        if self._by_rows:
            self.share_seconds = _TABLE_SECONDS * cells

    @functools.cached_property
    def moves(self) -> Moves:  # type: ignore[override]
        if self._by_rows and self._lead is not None:
            return RowMoves(self._lead, self._scores.penalties)
        return self._scores.moves()

    def shortcut(self) -> Shortcut | None:
        lead, scores = self._lead, self._scores
        if self._edge is None and isinstance(scores, InformationScores):
            return independent_pair(self, scores.model.joint_at(scores.positions.tolist()))
        # The filter cannot rule out a second mode of disjoint pairs, but a search can.
        if lead is None or (lead.joint.ndim == 4 and lead.joint.size <= MOST_SEARCHED_CELLS):
            return None
        rival = _SWEEPS_PER_NAT * ROW_SECONDS * lead.n if self._by_rows else math.inf
        return CrossoverFilter(lead, self._scores.penalties, self, self._shares_given, rival)

    def deficits(self, statistics: Array) -> Array:
        if isinstance(self.moves, RowMoves):
            return self.moves.deficits(statistics)
        scores, surpluses = self._scores.scored(statistics)
        if self._edge is not None and self._pair is not None:
            leads = scores[:, self._edge] - scores[:, self._pair]
        else:
            assert surpluses is not None
            leads = surpluses[:, self._edge] if self._pair is None else -surpluses[:, self._pair]
        return np.where(leads > self._scores.rounding, leads, 0.0)

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        if self._by_rows:
            return self._shares_given(self.moves.sufficient(inside), rng, tally, weight, stop)
        return self._wins(self._scores.ranked(inside, stop).keys)

    def _shares_given(
        self, given: Array, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        """`shares`, from the samples as `Moves.sufficient` gives them."""
        scores, width = self._scores, self._scores.starts[-1]
        counts = np.ascontiguousarray((self._pair_sums @ given.reshape(len(given), -1).T).T)
        ranked = scores.count_ranking.rank(
            counts.reshape(-1, width, width), scores.starts, scores.pairs
        )
        return self._wins(ranked.keys)

    @functools.cached_property
    def _pair_sums(self) -> csr_array:
        assert self._lead is not None
        return pair_sums(self._lead.joint.shape, np.arange(self._lead.joint.size))

    def _wins(self, keys: Array) -> Array:
        edge, pair = keys[:, self._edge], keys[:, self._pair]
        return (pair > edge) + self._tie_share * (pair == edge)


class Completion:
    """Gives the verdict on whole samples, given those of the nodes of a comparison."""

    def __init__(
        self,
        model: ForestModel,
        n: int,
        rule: ChowLiuRule,
        verdicts: Verdicts,
        comparisons: list[Comparison],
    ) -> None:
        self.verdicts, truth = verdicts, verdicts.truth
        statistics = statistics_of(model, truth.order, n, rule)
        statistics = getattr(statistics, "completing", None) or statistics
        if not isinstance(statistics, CompletingStatistics):
            raise OutOfReach(
                "annealing cannot complete the samples of a model that is no tree and too large "
                "for a table; take method='simulate' or 'asymptotic'"
            )
        self._statistics, self._places = statistics, np.argsort(truth.order)
        self.by_rows = isinstance(statistics, CompletedRows)
        self.seconds = statistics.seconds * (1 if self.by_rows else _COMPLETION_TRIALS)
        swaps = [(edge, pair) for edge, pair in comparisons if edge and pair]
        self._swaps = truth.index(swaps).reshape(-1, 2).T
        self._edges = truth.index([edge for edge, pair in comparisons if edge and not pair])
        self._pairs = truth.index([pair for edge, pair in comparisons if pair and not edge])

    def shares(
        self,
        comparisons: list[Comparison],
        given: Array,
        rng: np.random.Generator,
        tally: Tally,
        weight: float,
        stop: Array,
    ) -> Array:
        """``1{error} / N`` for samples, each with the statistic ``given`` for its comparison."""
        places = self._places[np.array([each.nodes for each in comparisons])]
        keys, kept = ranked = self._statistics.ranked_given(rng, places, given, stop)
        held = np.count_nonzero(keys[:, self._swaps[1]] >= keys[:, self._swaps[0]], axis=1)
        if kept is not None:
            held += np.count_nonzero(
                np.hstack([~kept[:, self._edges], kept[:, self._pairs]]), axis=1
            )
        # A deficit of 0 allows for rounding, so the comparison itself may not hold.
        index, samples = self.verdicts.truth.index, np.arange(len(keys))
        edges, pairs = (
            None if links[0] is None else (samples, index(links))
            for links in zip(*comparisons, strict=True)
        )
        if edges is None or pairs is None:
            assert kept is not None
            own = kept[pairs] if edges is None else ~kept[edges]
        else:
            own = keys[pairs] >= keys[edges]
        learnt = self.verdicts.learnt(ranked, rng)
        return self.verdicts.errors(learnt, own / np.maximum(held, 1), tally, weight)


class CompletedStratum(ComparisonStratum):
    """Comparisons with one law, as a part of the error of the whole graph."""

    def __init__(
        self,
        model: Model,
        n: int,
        rule: ChowLiuRule,
        alike: list[Comparison],
        completion: Completion,
    ) -> None:
        super().__init__(model, n, rule, alike[0])
        self._alike, self._completion, self.copies = alike, completion, len(alike)
        self.share_seconds += completion.seconds
        if model.is_discrete and not completion.by_rows:
            discrete = model.as_discrete()
            cells = min(n, discrete.table_cells(alike[0].nodes))
            self.share_seconds += (
                _COMPLETION_SECONDS * cells * float(discrete.sizes @ discrete.sizes)
            )

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        return self._shares_given(self.moves.sufficient(inside), rng, tally, weight, stop)

    def _shares_given(
        self, given: Array, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        chosen = [self._alike[index] for index in rng.integers(self.copies, size=len(given))]
        return self._completion.shares(chosen, given, rng, tally, weight, stop)


def comparison_strata(
    model: ForestModel, n: int, rule: ChowLiuRule, verdicts: Verdicts, stop: Array
) -> list[Stratum]:
    """The strata of an error, where one graph is right and no wrong edge is tolerated."""
    comparisons = list(itertools.islice(_comparisons(model, rule), MOST_COMPARISONS + 1))
    if len(comparisons) > MOST_COMPARISONS:
        raise OutOfReach(
            f"an error can start in over {MOST_COMPARISONS:,} ways, too many for annealing; take "
            "method='importance' or 'simulate'"
        )
    completion = Completion(model, n, rule, verdicts, comparisons)
    classes = collections.defaultdict(list)
    for comparison in itertools.takewhile(lambda _: not stop[0], comparisons):
        classes[_law(model, rule, comparison)].append(comparison)
    wanted = itertools.takewhile(lambda _: not stop[0], classes.values())
    return [CompletedStratum(model, n, rule, alike, completion) for alike in wanted]


def _comparisons(model: ForestModel, rule: ChowLiuRule) -> Iterator[Comparison]:
    forest, edges = model.forest, [(u, v) for u, v in model.links.tolist()]
    constraints = rule.constraints(model.nodes)
    edges = [edge for edge in edges if edge not in constraints.required]
    yield from (Comparison(*swap) for swap in forest.swaps() if constraints.allow(*swap))
    if rule.spans:
        return
    yield from (Comparison(edge, None) for edge in edges)
    # Where thresholds differ, pairs that are dropped later can first displace an edge.
    follows_states = rule.thresholds_at_chance and not _has_two_states(model)
    thresholds_differ = np.ndim(rule.threshold) > 0 or follows_states != (rule.penalty is not None)
    for pair in itertools.combinations(range(len(forest)), 2):
        if forest.path(*pair) is None and pair not in constraints.forbidden:
            yield Comparison(None, pair)
            if thresholds_differ:
                yield from (Comparison(edge, pair) for edge in edges)


def _has_two_states(model: Model) -> bool:
    return model.is_gaussian or bool(model.as_discrete().sizes.max() <= 2)


def _law(model: Model, rule: ChowLiuRule, comparison: Comparison) -> Hashable:
    """What decides a comparison's probability; equal for copies, as in a star with equal edges."""
    follows_labels = rule.score == "agreement" and len(set(model.states.values())) > 1
    if callable(rule.score) or follows_labels or np.ndim(rule.threshold):
        return comparison
    fractions, exponents = np.frexp(model.joint_at(comparison.nodes))
    rounded = np.ldexp(np.round(np.ldexp(fractions, _SIGNIFICANT_BITS)), exponents)
    return comparison.edge is None, comparison.pair is None, rounded.shape, rounded.tobytes()
