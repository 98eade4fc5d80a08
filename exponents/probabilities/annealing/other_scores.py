"""Agreement counts, signs and a user's score as real numbers."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import Model
from exponents.probabilities.annealing.scores import PairScores, Scored
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.trials.rankings import least_scores

# An undefined or infinite score counts as this, so that gaps stay finite.
_LARGEST_SCORE = 1e12


class AgreementScores(PairScores):
    """The counts that are also the ranking's keys."""

    def scored(self, statistics: Array) -> Scored:
        counts = self.count_ranking.rank(statistics, self.starts, self.pairs).keys.astype(float)
        if self.rule.spans:
            return Scored(counts)
        least = least_scores(self.rule, len(self.model.nodes), self.positions)
        return Scored(counts, counts - self.n * least)


class ExpressionScores(PairScores):
    """``n`` times a user's score."""

    def __init__(self, model: Model, positions: Array, n: int, rule: ChowLiuRule) -> None:
        from exponents.probabilities.trials.user_scores import UserRanking

        super().__init__(model, positions, n, rule)
        self._ranking = UserRanking(rule, n, model, positions)
        if not self._ranking.is_pairwise:
            raise OutOfReach(
                "annealing takes a score of the pair's own table or scatter matrix, with no third "
                "node and no sample mean; take method='simulate'"
            )

    def scored(self, statistics: Array) -> Scored:
        if self.model.is_gaussian:
            values = self._ranking.of_moments(statistics / self.n, None)
        else:
            values, rounding = self._ranking.of_counts(statistics, self.starts, self.pairs)
            values = _levelled(values, rounding)
        scores, floors = self.n * values.clip(-_LARGEST_SCORE, _LARGEST_SCORE), self._ranking.floors
        return Scored(scores, None if floors is None else scores - self.n * floors)


def _levelled(values: Array, rounding: Array) -> Array:
    """The values of each row, with those that the ranking ties made equal."""
    from exponents.models.traced_score import tied_ranks

    ranks, rows = tied_ranks(values, rounding), np.arange(len(values))[:, None]
    by_rank = np.empty(values.shape)
    by_rank[rows, ranks] = values
    return by_rank[rows, ranks]
