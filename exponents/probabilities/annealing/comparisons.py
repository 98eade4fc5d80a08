"""A stratum in which one comparison goes wrong, which concerns four nodes at most."""

import functools
from typing import NamedTuple, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Link
from exponents.probabilities.annealing.estimator import Shortcut
from exponents.probabilities.annealing.independent_pair import independent_pair
from exponents.probabilities.annealing.scores import InformationScores, PairScores
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.verdicts import pair_index


class Comparison(NamedTuple):
    """``pair`` is level with ``edge`` or above it. None stands for the other one's threshold."""

    edge: Link | None
    pair: Link | None

    @property
    def nodes(self) -> list[int]:
        """The edge and then the pair, any shared node first."""
        ends = [*(self.edge or ()), *(self.pair or ())]
        return list(dict.fromkeys(sorted(ends, key=ends.count, reverse=True)))


class GraphVerdict(Protocol):
    """Tells how much of an error of the whole graph the samples of a comparison's nodes are."""

    #: As `Stratum.copies` and `Stratum.verdict_seconds`.
    copies: int
    seconds: float

    def shares(
        self, given: Array, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        """`Stratum.shares`, from the samples as `Moves.sufficient` gives them."""


class ComparisonStratum(Stratum):
    """One comparison, with the ``scores`` of its nodes.

    It is a part of the error that ``verdict`` judges. Without one it is a crossover by itself, and
    ``tie_share`` of its ties count.
    """

    def __init__(
        self,
        scores: PairScores,
        comparison: Comparison,
        verdict: GraphVerdict | None,
        tie_share: float,
    ) -> None:
        self.scores, self.comparison = scores, comparison
        self._verdict, self._tie_share = verdict, tie_share
        self._edge, self._pair = (
            None if link is None else pair_index(*map(comparison.nodes.index, link))
            for link in comparison
        )
        # An independent pair can gain information in every direction.
        self.may_fit = comparison.edge is not None
        self.copies = 1 if verdict is None else verdict.copies

    @functools.cached_property
    def moves(self) -> Moves:
        return self.scores.moves()

    def shortcut(self) -> Shortcut | None:
        if self._edge is None and isinstance(self.scores, InformationScores):
            return independent_pair(self, self.scores.model.joint_at(self.comparison.nodes))
        return None

    def deficits(self, statistics: Array) -> Array:
        scores, surpluses = self.scores.scored(statistics)
        if self._edge is not None and self._pair is not None:
            leads = scores[:, self._edge] - scores[:, self._pair]
        else:
            assert surpluses is not None
            leads = surpluses[:, self._edge] if self._pair is None else -surpluses[:, self._pair]
        return np.where(leads > self.scores.rounding, leads, 0.0)

    @property
    def verdict_seconds(self) -> float:
        return 0.0 if self._verdict is None else self._verdict.seconds

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        if self._verdict is not None:
            return self._verdict.shares(self.moves.sufficient(inside), rng, tally, weight, stop)
        return self._wins(self.scores.ranked(inside, stop).keys)

    def _wins(self, keys: Array) -> Array:
        edge, pair = keys[:, self._edge], keys[:, self._pair]
        return (pair > edge) + self._tie_share * (pair == edge)
