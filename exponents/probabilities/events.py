"""What counts as an error in a trial.

An event builds its own plain trials, and says what can be known of its probability without any. So
a new kind of event is one new class: plain trials take it at once, and every other route refuses it
until that route says otherwise.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np

from exponents.data.labels import checked_pair
from exponents.learning.rule import ChowLiuRule
from exponents.models.forest import Link
from exponents.models.model import ForestModel, Model
from exponents.probabilities.running import Experiment
from exponents.probabilities.trials.from_samples import LearnerTrials
from exponents.probabilities.trials.from_statistics import CrossoverTrials, TreeTrials
from exponents.probabilities.truth import (
    Truth,
    edges_outside_optimal_trees,
    has_several_right_trees,
)

if TYPE_CHECKING:
    from exponents.probabilities.route import Route
    from exponents.probabilities.setting import Setting
    from exponents.results.result import Result


class Certainty(NamedTuple):
    """A probability of 0 or 1 that holds at every sample size."""

    value: float
    reason: str


class Event(Protocol):
    """The outcomes of a trial that count as errors."""

    def trials(self, setting: "Setting", n: int) -> Experiment:
        """Plain trials with ``n`` samples each."""

    def certainty(self, setting: "Setting") -> Certainty | None:
        """The probability, where the shape of the problem alone decides it."""
        return None

    def inconsistency(self, model: Model, rule: ChowLiuRule) -> str | None:
        """Why the probability tends to 1 as ``n`` grows, where that can be shown."""
        return None

    def least_samples(self, usual: int) -> int:
        """The fewest samples that a trial may have, where a learner needs ``usual``."""
        return usual

    def routes(self) -> "tuple[type[Route], ...]":
        """The event's own routes, which replace those of the same names."""
        return ()

    def rate(self) -> "Result | None":
        """The rate at which the probability falls, where the event alone decides it."""
        return None


@dataclass(frozen=True)
class WrongGraph(Event):
    """The learner loses more than ``wrong_edges`` true edges, or adds more false ones.

    With ``record``, trials note which edges went wrong.
    """

    wrong_edges: int = 0
    record: bool = False

    def trials(self, setting: "Setting", n: int) -> Experiment:
        options = setting.ties, self.wrong_edges, self.record
        if setting.rule is not None and setting.model is not None:
            model = setting.model.as_forest_model()
            return TreeTrials(model, n, setting.rule, *options, setting.missing)
        return LearnerTrials(setting.source, n, setting.learner, *options)

    def certainty(self, setting: "Setting") -> Certainty | None:
        model, rule = setting.model, setting.rule
        if model is None or model.hidden:
            return None
        d, true = len(model.nodes), len(model.links)
        most_added = d * (d - 1) // 2 - true if rule is None else d - 1
        if self.wrong_edges >= max(true, most_added):
            return Certainty(0.0, "every graph that the learner can return is close enough")
        if setting.missing is not None:  # Pairs may lack rows, so any edge may be left out.
            return None
        if rule is not None and (rule.required or rule.forbidden):
            return self._under_constraints(model.as_forest_model(), rule)
        if rule is None or not rule.spans:
            return None
        return self._for_spanning_trees(model.as_forest_model())

    def _under_constraints(self, model: ForestModel, rule: ChowLiuRule) -> Certainty | None:
        constraints = rule.constraints(model.nodes)
        reason = constraints.conflict(model, self.wrong_edges)
        if reason is not None and not has_several_right_trees(model):
            return Certainty(1.0, reason)
        if not rule.spans:
            return None
        if model.forest.connected and constraints.conflict(model) is None:
            if len(model.links) - len(constraints.required) <= self.wrong_edges:
                return Certainty(0.0, "the required edges alone come close enough to the truth")
            if not (most_lost := constraints.most_lost(model.forest)):
                return Certainty(0.0, "the true tree alone meets the constraints")
            if most_lost <= self.wrong_edges:
                return Certainty(0.0, "every tree that meets the constraints is close enough")
        return self._for_spanning_trees(model)

    def _for_spanning_trees(self, model: ForestModel) -> Certainty | None:
        learnt, true = len(model.nodes) - 1, len(model.links)
        if learnt - true > self.wrong_edges:
            return Certainty(
                1.0,
                f"the truth is a forest of {learnt - true + 1:,} trees, and Chow-Liu always "
                "joins them into one; learner=clthres can learn a forest",
            )
        # A star's hub must join some node. Every other forest can be avoided altogether.
        always_right = int(model.forest.degrees.max() == learnt)
        if self.wrong_edges >= learnt - always_right:
            return Certainty(0.0, "every spanning tree is close enough to the truth")
        if not model.accepts_any_projection:
            return None
        if Truth(model).fewest_shared() >= learnt - self.wrong_edges:
            return Certainty(0.0, "every tree is close enough to an optimal projection")
        return None

    def inconsistency(self, model: Model, rule: ChowLiuRule) -> str | None:
        if not (rule.is_plain and model.has_forest_truth) or model.hidden:
            return None
        if (lost := edges_outside_optimal_trees(model.as_forest_model())) > self.wrong_edges:
            return (
                f"other pairs have more information than {lost:,} of the true edges, so Chow-Liu "
                "converges to a wrong tree and the error exponent is 0"
            )
        if rule.spans or model.accepts_any_projection:
            return None
        informations = np.array([model.mutual_information(*edge) for edge in model.edges])
        thresholds = rule.fixed_thresholds(len(model.nodes))[tuple(model.links.T)]
        if (weak := np.count_nonzero(informations < thresholds)) > self.wrong_edges:
            return f"the threshold is above the information of {weak:,} of the true edges"
        return None


@dataclass(frozen=True)
class PairOvertakesEdge(Event):
    """A crossover: the learner ranks ``pair`` above ``edge``."""

    edge: Link
    pair: Link

    @classmethod
    def of(cls, model: Model, crossover: object) -> Self:
        """From a user's ``(edge, pair)`` of labels."""
        try:
            edge, pair = map(checked_pair, checked_pair(crossover))
        except (TypeError, ValueError):
            raise ValueError(
                f"crossover must be (edge, pair), such as ((0, 1), (0, 2)), not {crossover!r}"
            ) from None
        if set(edge) == set(pair):
            raise ValueError(f"a crossover needs two different pairs, not {edge!r} twice")
        return cls(model.link(edge), model.link(pair))

    def trials(self, setting: "Setting", n: int) -> Experiment:
        if setting.rule is None or setting.model is None:
            raise ValueError(
                "crossover concerns Chow-Liu's ranking of pairs; this learner shows only its edges"
            )
        watched = setting.ties, self.edge, self.pair, setting.missing
        return CrossoverTrials(setting.model, n, setting.rule, *watched)

    def inconsistency(self, model: Model, rule: ChowLiuRule) -> str | None:
        if rule.by_information and model.information_order.compare(self.pair, self.edge) > 0:
            return "the pair has more information than the edge, so the error exponent is 0"
        return None
