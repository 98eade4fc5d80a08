"""The verdict on the whole graph, from samples of a comparison's nodes alone."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import ForestModel
from exponents.probabilities.annealing.comparisons import Comparison
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.completed_rows import CompletedRows
from exponents.probabilities.trials.from_statistics import CompletingStatistics, statistics_of
from exponents.probabilities.trials.rankings import RankedPairs

# Completing a sample from its statistics costs about so many plain trials, and this much for each
# of its cells and each entry of the model's tables.
_COMPLETION_TRIALS, _COMPLETION_SECONDS = 3, 2e-8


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
        self._model, self._n = model, n
        swaps = [(edge, pair) for edge, pair in comparisons if edge and pair]
        self._swaps = truth.index(swaps).reshape(-1, 2).T
        self._edges = truth.index([edge for edge, pair in comparisons if edge and not pair])
        self._pairs = truth.index([pair for edge, pair in comparisons if pair and not edge])

    def seconds(self, comparison: Comparison) -> float:
        """A guess at the time to complete one sample."""
        if isinstance(self._statistics, CompletedRows):
            return self._statistics.seconds
        seconds = _COMPLETION_TRIALS * self._statistics.seconds
        if self._model.is_discrete:
            discrete = self._model.as_discrete()
            cells = min(self._n, discrete.table_cells(comparison.nodes))
            seconds += _COMPLETION_SECONDS * cells * float(discrete.sizes @ discrete.sizes)
        return seconds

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
        keys, kept = self._statistics.ranked_given(rng, places, given, stop)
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
        sure = np.zeros(len(keys), dtype=bool)
        if edges is None or pairs is None:
            assert kept is not None
            own = kept[pairs] if edges is None else ~kept[edges]
        else:
            own = keys[pairs] >= keys[edges]
            # A crossover without a tie is an error, so its tree is built only to be recorded.
            if kept is None and not self.verdicts.record:
                sure = keys[pairs] > keys[edges]
        shares = own / np.maximum(held, 1)
        if (unsure := own & ~sure).any():
            ranked = RankedPairs(keys[unsure], None if kept is None else kept[unsure])
            learnt = self.verdicts.learnt(ranked, rng)
            shares[unsure] = self.verdicts.errors(learnt, shares[unsure], tally, weight)
        return shares


class CompletedComparisons:
    """The `GraphVerdict` of some comparisons that have one law."""

    def __init__(self, completion: Completion, alike: list[Comparison]) -> None:
        self._completion, self._alike = completion, alike
        self.copies, self.seconds = len(alike), completion.seconds(alike[0])

    def shares(
        self, given: Array, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        chosen = [self._alike[index] for index in rng.integers(self.copies, size=len(given))]
        return self._completion.shares(chosen, given, rng, tally, weight, stop)
