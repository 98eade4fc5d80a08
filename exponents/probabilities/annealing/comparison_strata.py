"""An error of the whole graph, as the strata of single comparisons.

Where one graph is right and no wrong edge is tolerated, every error holds one of these:

- a pair is level with an edge on its path, or above it (a crossover);
- an edge is below its threshold;
- a pair that joins two trees of the forest is above its threshold.

Only the nodes of the comparison are annealed. Some samples are then completed by drawing the other
nodes from the model, and an error counts ``1 / N``, with ``N`` the comparisons that it holds.
"""

import collections
import itertools
from collections.abc import Hashable, Iterator

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import ForestModel, Model
from exponents.probabilities.annealing.comparisons import (
    Comparison,
    ComparisonStratum,
    GraphVerdict,
)
from exponents.probabilities.annealing.completion import CompletedComparisons, Completion
from exponents.probabilities.annealing.many_states.crossover import (
    ManyStateCrossover,
    has_many_states,
)
from exponents.probabilities.annealing.scores import pair_scores
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.running import OutOfReach

MOST_COMPARISONS = 100_000
# Comparisons whose laws agree to so many significant bits are one stratum.
_SIGNIFICANT_BITS = 44


def comparison_stratum(
    model: Model,
    n: int,
    rule: ChowLiuRule,
    comparison: Comparison,
    verdict: GraphVerdict | None = None,
    tie_share: float = 1.0,
) -> ComparisonStratum:
    """The stratum of one comparison, of the kind that suits its nodes."""
    scores = pair_scores(model, np.array(comparison.nodes), n, rule)
    kind = ManyStateCrossover if has_many_states(scores, comparison) else ComparisonStratum
    return kind(scores, comparison, verdict, tie_share)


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
    return [
        comparison_stratum(model, n, rule, alike[0], CompletedComparisons(completion, alike))
        for alike in wanted
    ]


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
