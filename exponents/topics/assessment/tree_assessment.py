"""The figures of `assess` for the Chow-Liu tree."""

import math

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.labels import Pair
from exponents.data.reader import table_job
from exponents.display.cells import cell_text
from exponents.formulas.arithmetic import Array
from exponents.learning.chow_liu import chow_liu
from exponents.learning.fitting import fit_forest
from exponents.learning.pairs import pair_statistics
from exponents.learning.ranking import AboveChance, Penalty
from exponents.learning.statistics import PairStatistics
from exponents.models.tree import Tree
from exponents.runtime.checks import within_limit
from exponents.topics.assessment.bootstrap import Bootstrap
from exponents.topics.assessment.candidate_pairs import CandidatePairs
from exponents.topics.assessment.fitted_tree import tree_exponent, tree_sample_size
from exponents.topics.assessment.markov_check import worst_violation
from exponents.topics.assessment.plug_in_exponent import plug_in_exponent
from exponents.topics.assessment.recovery import TreeRecovery
from exponents.topics.assessment.report import (
    METHOD,
    Assessment,
    ClosestRival,
    EdgeMap,
    NeededSamples,
)
from exponents.topics.assessment.resampler import Resampler
from exponents.topics.assessment.rough_sample_size import MOST_SAMPLES

MOST_COLUMNS = 2000
# A sample size is within reach up to this many times the data at hand.
_REACH = 10
# The rivals of each edge whose independence given the path is tested.
_TESTED_RIVALS = 4
# The weak edges that a note names.
_NAMED = 6


def assess_tree(
    dataset: Dataset, penalty: Penalty, error: float, wrong_edges: int, rng: np.random.Generator
) -> Assessment:
    n = _checked_size(dataset)
    with table_job(dataset):
        model, pairs = chow_liu(dataset, penalty=penalty), pair_statistics(dataset)
        if not model.edges:
            raise ValueError("no two columns share enough rows to be joined, so there is no tree")
        candidates = CandidatePairs(pairs, model.forest, penalty, rng)
        tree, weak_edges = _without_constants(model, dataset), _weak_edges(model, pairs)
    resampler = Resampler(dataset, n, candidates)
    bootstrap, support = resampler.bootstrap(resampler.affordable_trials, rng)
    needed = _needed(resampler, bootstrap, error, wrong_edges, rng)
    partial = _partial(resampler, bootstrap, needed, rng)
    violation = _violation(dataset, model, candidates)
    notes = violation + _cautions(tree, weak_edges, candidates)
    exponent = tree_exponent(tree, notes)
    # Sizes below the answer fail quickly, and exp(-n K) reaches the error a little below it.
    start = min(needed.low, n)
    if exponent is not None and exponent.value > 0 and not wrong_edges:
        start = -math.log(error) / exponent.value
    return Assessment(
        model=model,
        support=EdgeMap(zip(model.edges, support[candidates.edges].tolist(), strict=True)),
        rivals=_rivals(model, candidates, support),
        resamples=bootstrap.trials,
        exponent=plug_in_exponent(dataset, bootstrap),
        sample_size=needed,
        partial_sample_size=partial,
        tree_exponent=exponent,
        tree_sample_size=tree_sample_size(tree, penalty, needed, start, rng, notes),
        not_a_tree=bool(violation),
        weak_edges=weak_edges,
        notes=tuple(notes),
        _study=TreeRecovery(dataset, model.forest, penalty, n, int(rng.integers(2**63))),
    )


def _checked_size(dataset: Dataset) -> int:
    within_limit(len(dataset.nodes), MOST_COLUMNS, "columns to assess")
    if np.count_nonzero(~dataset.constant) < 2:
        raise ValueError("assess needs at least two columns that are not constant")
    n = round(dataset.samples)
    within_limit(n, MOST_SAMPLES, "samples, by their weights")
    return n


def _without_constants(model: Tree, dataset: Dataset) -> Tree:
    """A constant column can be in no edge, so the fitted tree's figures are about the others."""
    if not dataset.constant.any():
        return model
    varying = np.flatnonzero(~dataset.constant)
    pairs = pair_statistics(dataset.select(varying.tolist()))
    return fit_forest(pairs, varying.searchsorted(model.forest.links), warn=False)


def _needed(
    resampler: Resampler,
    bootstrap: Bootstrap,
    error: float,
    wrong_edges: int,
    rng: np.random.Generator,
) -> NeededSamples:
    sizes = value, _, high = resampler.sample_size(bootstrap, error, wrong_edges, rng)
    notes = []
    if value == math.inf:
        notes.append("out of reach, as edges tie with their rivals in these rows")
    elif high == math.inf:
        notes.append("no upper limit, as these rows cannot rule out a tie")
    return NeededSamples.rounded(sizes, METHOD, error, wrong_edges, tuple(notes))


def _partial(
    resampler: Resampler, bootstrap: Bootstrap, needed: NeededSamples, rng: np.random.Generator
) -> NeededSamples | None:
    """Where ``needed`` is out of reach, the size for the fewest wrong edges that are within it."""
    candidates, reach = resampler.candidates, _REACH * resampler.n
    if needed.value <= reach and needed.high < math.inf:
        return None
    lost = bootstrap.lost(candidates.strengths, reach, rng)
    fewest = max(needed.wrong_edges + 1, int(np.quantile(lost, 1 - needed.error, method="higher")))
    if fewest >= len(candidates.edges):
        return None
    return _needed(resampler, bootstrap, needed.error, fewest, rng)


def _rivals(tree: Tree, candidates: CandidatePairs, support: Array) -> EdgeMap[ClosestRival]:
    rivals = EdgeMap[ClosestRival]()
    for edge, rival in candidates.swaps(1):
        gap = max(0.0, float(candidates.scores[edge] - candidates.scores[rival]))
        rivals[tree.pair(candidates.links[edge])] = ClosestRival(
            tree.pair(candidates.links[rival]), gap, float(support[rival])
        )
    return rivals


def _violation(dataset: Dataset, tree: Tree, candidates: CandidatePairs) -> list[str]:
    """A sentence, if the data are clearly not Markov on the tree."""
    rivals = candidates.links[np.unique(candidates.swaps(_TESTED_RIVALS)[:, 1])]
    if (found := worst_violation(dataset, tree.forest, rivals)) is None:
        return []
    u, v, between = (tree.nodes[position] for position in found[0])
    return [
        f"The data are clearly not a tree: given {between}, which should separate them, {u} and "
        f"{v} still share {found[1]:.2g} nats. The fitted tree is only the best approximation."
    ]


def _weak_edges(tree: Tree, pairs: PairStatistics) -> tuple[Pair, ...]:
    """The edges below their chance level, the weakest first."""
    links = tree.forest.links
    excesses = pairs.informations(links) - AboveChance(pairs).levels(links)
    return tuple(tree.edges[index] for index in np.argsort(excesses) if excesses[index] < 0)


def _cautions(tree: Tree, weak_edges: tuple[Pair, ...], candidates: CandidatePairs) -> list[str]:
    notes = []
    if weak_edges:
        named = cell_text(list(weak_edges), most_items=_NAMED)
        notes.append(
            f"The data look like a forest: chance could explain {len(weak_edges):,} of the edges "
            f"({named}), which clthres leaves out."
        )
    if not tree.forest.connected:
        notes.append("Some columns share no rows, and the figures leave out how those are joined.")
    if candidates.screened:
        notes.append(
            f"Resamples choose among {len(candidates.links):,} pairs, each edge's strongest "
            "rivals, so with many equal rivals the figures are hopeful."
        )
    return notes
