"""A model, a learner and a meaning of "error", checked once and turned into trials at any ``n``."""

import functools
from concurrent.futures import Executor
from typing import Any

import numpy as np

from exponents.data.labels import checked_pair
from exponents.learning.protocol import FunctionLearner, Learner, as_learner
from exponents.learning.rule import ChowLiuRule
from exponents.models.forest import Link
from exponents.models.ising.ensemble import IsingEnsemble
from exponents.models.ising.model import IsingModel
from exponents.models.model import Seed, checked_model
from exponents.probabilities.running import Experiment
from exponents.probabilities.trials.from_samples import LearnerTrials
from exponents.probabilities.trials.from_statistics import CrossoverTrials, TreeTrials
from exponents.results.result import assumptions
from exponents.runtime.checks import one_of, whole_number


class Setting:
    """The trial options of `simulate`. With ``record``, trials note which edges went wrong."""

    def __init__(
        self,
        model: Any,
        learner: Any,
        ties: str,
        wrong_edges: int,
        crossover: Any,
        rng: Seed,
        executor: Executor | None,
        record: bool = False,
    ) -> None:
        self.notes: tuple[str, ...] = ()
        if not isinstance(model, IsingEnsemble):
            checked_model(model).require_numeric("a probability of error")
            self.notes = assumptions(model)
        if not (executor is None or isinstance(executor, Executor)):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as Dask's "
                f"client.get_executor(), not {type(executor).__name__}"
            )
        if not (learner is None or callable(learner) or isinstance(learner, ChowLiuRule)):
            raise TypeError(f"learner must be a function of the samples, not {learner!r}")
        self.source, self.executor, self.record = model, executor, record
        self.rng = np.random.default_rng(rng)
        self.ties = one_of(ties, "ties", ("random", "fail"))
        self.wrong_edges = whole_number(wrong_edges, "wrong_edges", 0)
        self.crossover = None if crossover is None else self._checked_crossover(crossover)
        #: The model as Chow-Liu's own trials take it.
        self.model = model.to_tree() if isinstance(model, IsingModel) and model.is_forest else model
        #: Whether the answer depends on the pairs' statistics alone, given such a learner.
        self._direct = crossover is not None or (
            not isinstance(self.model, IsingModel | IsingEnsemble) and not self.model.hidden
        )
        self.learner = self._default_learner() if learner is None else learner

    def _checked_crossover(self, crossover: Any) -> tuple[Link, Link]:
        if isinstance(self.source, IsingEnsemble) or self.wrong_edges:
            raise ValueError("a crossover is watched in one model, and without wrong_edges")
        try:
            edge, pair = map(checked_pair, checked_pair(crossover))
        except ValueError:
            raise ValueError(
                f"crossover must be (edge, pair), such as ((0, 1), (0, 2)), not {crossover!r}"
            ) from None
        if set(edge) == set(pair):
            raise ValueError(f"a crossover needs two different pairs, not {edge!r} twice")
        return self.source.link(edge), self.source.link(pair)

    def _default_learner(self) -> Any:
        if self._direct:
            return ChowLiuRule()
        if isinstance(self.source, IsingModel | IsingEnsemble):
            from exponents.learning.ising.cmit import cmit

            self.notes += ("the learner is cmit, as the graph need not be a tree",)
            return cmit
        from exponents.learning.latent.learner import latent_tree

        self.notes += ("the learner is latent_tree, as some nodes are hidden",)
        return latent_tree

    def _adapted(self, n: int) -> ChowLiuRule | Learner:
        """What to run at ``n``."""
        base, keywords = self.learner, {}
        if isinstance(self.learner, functools.partial) and not self.learner.args:
            base, keywords = self.learner.func, self.learner.keywords
        if not hasattr(base, "in_trials") or hasattr(base, "__wrapped__"):
            learner = as_learner(self.learner)
            rule = learner.rule(self.source)
            return rule if rule is not None and self._direct else learner
        adapted = base.in_trials(self.source, n, **keywords)
        if isinstance(adapted, ChowLiuRule) and not self._direct:
            adapted = functools.partial(base, **{"family": self.source.family, **keywords})
        return adapted if isinstance(adapted, ChowLiuRule) else FunctionLearner(adapted, True)

    @functools.cached_property
    def is_chow_liu(self) -> bool:
        """Whether the theory of crossovers describes these trials."""
        rule = self._adapted(1000)
        return isinstance(rule, ChowLiuRule) and rule.spans and rule.by_information and self._direct

    def trials(self, n: int) -> Experiment:
        """Plain trials with ``n`` samples each."""
        learner = self._adapted(n)
        if isinstance(learner, ChowLiuRule) and self._direct:
            if self.crossover is not None:
                return CrossoverTrials(self.model, n, learner, self.ties, *self.crossover)
            return TreeTrials(self.model, n, learner, self.ties, self.wrong_edges, self.record)
        if self.crossover is not None or self.ties != "random":
            raise ValueError(
                "crossover and ties='fail' concern Chow-Liu's ranking of pairs; this learner "
                "shows only its edges, and settles its own ties"
            )
        return LearnerTrials(self.source, n, learner, self.wrong_edges, self.record)
