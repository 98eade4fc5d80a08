"""The route of annealing, for any rule on the statistics of pairs, and for a user's event."""

from typing import Protocol, runtime_checkable

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.comparisons import (
    Comparison,
    ComparisonStratum,
    comparison_strata,
)
from exponents.probabilities.annealing.populations import Populations
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.annealing.wrong_trees import wrong_tree_strata
from exponents.probabilities.events import PairOvertakesEdge, WrongGraph
from exponents.probabilities.route import RareEventRoute
from exponents.probabilities.running import (
    PATIENCE_SECONDS,
    Experiment,
    OutOfReach,
    StoppingRule,
    interruptibly,
)
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.from_statistics import crossing_share
from exponents.probabilities.trials.rankings import KnownEdges
from exponents.probabilities.truth import Truth

# Measured where plain trials give out, near 1e-6: the pilot runs for each pair of nodes, and an
# effective sample, as a fixed part and a number of plain trials.
_PILOT_SECONDS, _SAMPLE_SECONDS, _SAMPLE_TRIALS = 0.02, 2e-4, 300


@runtime_checkable
class StratifiedEvent(Protocol):
    """An event that supplies its own strata, and so can be annealed."""

    def strata(self, setting: Setting, n: int) -> list[Stratum]:
        """Strata whose shares add up to the event."""


class Annealing(RareEventRoute):
    """Carry populations of samples into each kind of error."""

    name = "annealing"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        event, rule = setting.event, setting.rule
        if isinstance(event, StratifiedEvent):
            return
        if rule is None or not isinstance(event, WrongGraph | PairOvertakesEdge):
            raise ValueError(
                "method='annealing' is for Chow-Liu, CLThres or a ChowLiuRule, on a model whose "
                "truth is a forest without hidden nodes; take method='simulate', which runs any "
                "learner"
            )

    def seconds(self, plain: Experiment, samples: float) -> float:
        pilots = _PILOT_SECONDS * len(self.setting.source.nodes) ** 2 / 2
        if not isinstance(self.setting.event, WrongGraph):
            pilots = _PILOT_SECONDS
        return pilots + samples * (_SAMPLE_SECONDS + _SAMPLE_TRIALS * plain.seconds)

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        return self.tally_if_cheaper(self.setting.trials(n), stopping, PATIENCE_SECONDS)

    def tally_if_cheaper(self, plain: Experiment, stopping: StoppingRule, patience: float) -> Tally:
        return self.run(
            interruptibly(self._populations, plain.n, stopping.rtol), stopping, patience
        )

    def _populations(self, n: int, rtol: float, stop: Array) -> Populations:
        return Populations(self._strata(n, stop), n, rtol, self.setting.rng, stop)

    def _strata(self, n: int, stop: Array) -> list[Stratum]:
        setting, event, rule = self.setting, self.setting.event, self.setting.rule
        if isinstance(event, StratifiedEvent):
            return event.strata(setting, n)
        assert setting.model is not None
        assert rule is not None
        if isinstance(event, PairOvertakesEdge):
            swap = Comparison(event.edge, event.pair)
            share = crossing_share(setting.ties, event.edge, event.pair)
            return [ComparisonStratum(setting.model, n, rule, swap, share)]
        assert isinstance(event, WrongGraph)
        truth = Truth(model := setting.model.as_forest_model())
        verdicts = Verdicts(
            truth,
            setting.ties,
            event.wrong_edges,
            event.record,
            KnownEdges(rule, model, truth.order),
        )
        if setting.certainty is not None:
            raise OutOfReach(f"there is no rare error to anneal: {setting.certainty.reason}")
        if truth.unique and not event.wrong_edges:
            return comparison_strata(model, n, rule, verdicts, stop)
        if not rule.spans:
            raise OutOfReach(
                "annealing takes a learner that drops edges only with wrong_edges=0 and one right "
                "graph; take method='simulate'"
            )
        return wrong_tree_strata(model, n, rule, verdicts)
