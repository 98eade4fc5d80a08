"""A `ChowLiuRule` on rows of data: rank the pairs, span the nodes, drop the weak edges."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from exponents.data.columns import warn_of_data
from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import Correlations
from exponents.learning.counts import Counts
from exponents.learning.fitting import fit_forest
from exponents.learning.pairs import pair_statistics
from exponents.learning.random_ties import spanning_links
from exponents.learning.ranking import AboveChance, is_penalised
from exponents.learning.scored_pairs import ConstrainedPairs, ScoredPairs, scored_pairs
from exponents.learning.statistics import PairRanking
from exponents.learning.thresholds import edge_threshold
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree

if TYPE_CHECKING:
    from exponents.learning.rule import ChowLiuRule

# A score that falls short of its threshold by this share does so only by rounding.
_ROUNDING = 1e-12


class LearntForest(NamedTuple):
    """The edges that a rule keeps, and the statistics that their parameters come from."""

    pairs: Counts | Correlations
    links: Array
    learner: str
    #: The groups of columns that nothing could join, before any edge was dropped.
    parts: int


def learnt_forest(rule: "ChowLiuRule", dataset: Dataset) -> LearntForest:
    """The rule's edges in a data set, best first."""
    constraints, pairs = rule.constraints(dataset.nodes), pair_statistics(dataset)
    scored = None if rule.by_information else scored_pairs(pairs, rule.score)
    ranking: PairRanking = scored or pairs
    if is_penalised(pairs, rule.penalty):
        ranking = AboveChance(pairs)
    joined = ~dataset.constant
    if constraints:
        ranking = ConstrainedPairs(ranking, constraints, dataset.constant)
        joined[[end for link in constraints.required for end in link]] = True
    links = spanning_links(ranking, np.flatnonzero(joined))
    parts = int(np.count_nonzero(joined)) - len(links)
    if not rule.spans:
        links = links[
            _reach_thresholds(rule, pairs, scored, links) | constraints.masks(*links.T)[0]
        ]
    name = scored.name if scored else "Chow-Liu" if rule.spans else "CLThres"
    return LearntForest(pairs, links, name, parts)


def _reach_thresholds(
    rule: "ChowLiuRule", pairs: Counts | Correlations, scored: ScoredPairs | None, links: Array
) -> Array:
    d = len(pairs.dataset.nodes)
    least = rule.least_scores(d)[tuple(links.T)]
    if rule.thresholds_at_chance or rule.beta is not None:
        sizes = None if pairs.alphabets is None else tuple(pairs.alphabets[links.T])
        samples = pairs.rows(links) * pairs.dataset.sample_worth
        least = edge_threshold(samples, d, sizes, beta=rule.beta)
    scores = pairs.informations(links) if scored is None else scored.scores(links)
    return scores >= least * (1 - _ROUNDING)


def fitted_forest(
    rule: "ChowLiuRule", dataset: Dataset, pseudocount: float | None
) -> DiscreteTree | GaussianTree:
    """The model on the rule's edges, fitted as `chow_liu` fits its own."""
    pairs, links, learner, parts = learnt_forest(rule, dataset)
    if parts > 1:
        warn_of_data(
            f"the columns fall into {parts:,} groups that no allowed pair with a score can join, "
            "so the result is a forest"
        )
    return fit_forest(
        pairs, links, pseudocount=pseudocount, penalty=rule.penalty, learner=learner, raw=True
    )
