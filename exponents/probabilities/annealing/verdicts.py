"""The learner's exact verdict on annealed samples, ties included."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.rankings import KnownEdges, RankedPairs
from exponents.probabilities.trials.verdicts import spanning_trees
from exponents.probabilities.truth import Truth
from exponents.runtime.random_bits import fresh_seed


class Verdicts:
    """Learns a graph from ranked pairs, and compares it with the truth."""

    def __init__(
        self, truth: Truth, ties: str, wrong_edges: int, record: bool, known_edges: KnownEdges
    ) -> None:
        self.truth, self.wrong_edges, self.record = truth, wrong_edges, record
        self.known_edges = known_edges
        self._priorities = truth.tie_priorities(ties)[None]

    @property
    def one_comparison_decides(self) -> bool:
        """Whether a single crossover, or a single threshold passed, is an error."""
        return self.truth.unique and not self.wrong_edges

    def learnt(self, ranked: RankedPairs, rng: np.random.Generator) -> Array:
        """The edges that are learnt from each sample, as masks over the pairs."""
        ranked = self.known_edges.applied(ranked)
        trees = spanning_trees(
            ranked.keys, self._priorities, fresh_seed(rng), len(self.truth.order)
        )
        learnt = np.zeros(ranked.keys.shape, dtype=bool)
        np.put_along_axis(learnt, trees, True, axis=1)
        return learnt if ranked.kept is None else learnt & ranked.kept

    def wrong(self, learnt: Array) -> Array:
        """Which graphs are errors."""
        edges = np.maximum(np.count_nonzero(self.truth.true), np.count_nonzero(learnt, axis=1))
        return edges - self.truth.shared(learnt) > self.wrong_edges

    def errors(self, learnt: Array, shares: Array, tally: Tally, weight: float) -> Array:
        """The ``shares`` of the graphs that are errors, which are recorded if that is wanted."""
        shares = shares * self.wrong(learnt)
        if self.record and (erred := shares > 0).any():
            for mistake, total in self.truth.mistakes(learnt[erred], weight * shares[erred]):
                tally.record(mistake, total)
        return shares
