"""The route of annealing, for any rule on the statistics of pairs, and for a user's event."""

import functools
import math
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.comparison_strata import (
    comparison_strata,
    comparison_stratum,
)
from exponents.probabilities.annealing.comparisons import Comparison
from exponents.probabilities.annealing.estimator import Estimator
from exponents.probabilities.annealing.planning import planned_estimators
from exponents.probabilities.annealing.populations import Populations, effective_samples
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.tree_tilts.choice import has_tree_tilts, tilted_tree_sampler
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.annealing.wrong_trees import FEW_NODES, MOST_NODES, wrong_tree_strata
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

# Costs measured where plain trials give out, near 1e-6. Where comparisons are annealed: the pilot
# runs for each pair of nodes, an effective sample, and each cell of a pair's table in that.
_PILOT_SECONDS, _SAMPLE_SECONDS, _CELL_SECONDS = 0.01, 1e-5, 8e-6
# Other scores than the information are tempered, which takes this many times as long.
_WITHOUT_FILTER = 30
# For each pair of nodes, of the pilot runs and of an effective sample: where whole trees are
# tempered, and for each crossover where the model is tilted towards them.
_TEMPERED_TREE_SECONDS, _TILTED_TREE_SECONDS = (0.05, 5e-5), (2e-3, 4e-6)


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

    @functools.cached_property
    def _verdicts(self) -> Verdicts:
        """For an error of the whole graph; `OutOfReach` if there are no strata for it."""
        setting, event, rule = self.setting, self.setting.event, self.setting.rule
        assert isinstance(event, WrongGraph)
        assert setting.model is not None
        assert rule is not None
        if setting.certainty is not None:
            raise OutOfReach(f"there is no rare error to anneal: {setting.certainty.reason}")
        truth = Truth(model := setting.model.as_forest_model())
        known = KnownEdges(rule, model, truth.order)
        verdicts = Verdicts(truth, setting.ties, event.wrong_edges, event.record, known)
        most = MOST_NODES if truth.unique or not event.wrong_edges else FEW_NODES
        if not verdicts.one_comparison_decides and (len(truth.order) > most or not rule.spans):
            raise OutOfReach(
                "annealing takes wrong_edges, or several right trees, only for a learner of "
                f"spanning trees on up to {MOST_NODES} nodes, and both on up to {FEW_NODES}; take "
                "method='simulate'"
            )
        return verdicts

    def seconds(self, plain: Experiment, samples: float) -> float:
        model, rule, pairs = self.setting.model, self.setting.rule, 1
        assert model is not None
        if isinstance(self.setting.event, WrongGraph):
            pairs = math.comb(len(model.nodes), 2)
            if not (verdicts := self._verdicts).one_comparison_decides:
                pilots, sample = _TEMPERED_TREE_SECONDS
                if rule and has_tree_tilts(model.as_forest_model(), plain.n, rule, verdicts):
                    pilots, sample = _TILTED_TREE_SECONDS
                    pairs *= verdicts.wrong_edges + 1
                return pairs * (pilots + samples * sample)
        states = int(model.as_discrete().sizes.max()) if model.is_discrete else 2
        cells = states**2 if states > 2 else 0
        if rule is not None and not rule.by_information:
            cells *= _WITHOUT_FILTER
        return pairs * _PILOT_SECONDS + samples * (_SAMPLE_SECONDS + _CELL_SECONDS * cells)

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        return self.tally_if_cheaper(self.setting.trials(n), stopping, PATIENCE_SECONDS)

    def tally_if_cheaper(self, plain: Experiment, stopping: StoppingRule, patience: float) -> Tally:
        estimators = interruptibly(self._estimators, plain.n, stopping.rtol)
        return self.run(Populations(estimators, plain.n, stopping.rtol), stopping, patience)

    def _estimators(self, n: int, rtol: float, stop: Array) -> Sequence[Estimator]:
        setting, rng = self.setting, self.setting.rng
        if isinstance(setting.event, WrongGraph) and not self._verdicts.one_comparison_decides:
            assert setting.model is not None
            assert setting.rule is not None
            model = setting.model.as_forest_model()
            if sampler := tilted_tree_sampler(model, n, setting.rule, self._verdicts, rng, stop):
                return [sampler]
        return planned_estimators(self._strata(n, stop), rtol, effective_samples(rtol), rng, stop)

    def _strata(self, n: int, stop: Array) -> list[Stratum]:
        setting, event, rule = self.setting, self.setting.event, self.setting.rule
        if isinstance(event, StratifiedEvent):
            return event.strata(setting, n)
        assert setting.model is not None
        assert rule is not None
        if isinstance(event, PairOvertakesEdge):
            swap = Comparison(event.edge, event.pair)
            share = crossing_share(setting.ties, event.edge, event.pair)
            return [comparison_stratum(setting.model, n, rule, swap, tie_share=share)]
        model, verdicts = setting.model.as_forest_model(), self._verdicts
        if verdicts.one_comparison_decides:
            return comparison_strata(model, n, rule, verdicts, stop)
        return wrong_tree_strata(model, n, rule, verdicts)
