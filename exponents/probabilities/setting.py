"""A model, a learner and a meaning of "error", checked once for every route and every ``n``."""

import copy
import dataclasses
import functools
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.protocol import Source, as_learner
from exponents.learning.rule import ChowLiuRule
from exponents.learning.thresholds import chance_level
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Link
from exponents.models.ising.ensemble import IsingEnsemble
from exponents.models.model import Model, Seed, checked_model
from exponents.models.scores import NamedScore
from exponents.models.signs import signs_of
from exponents.probabilities.events import Certainty, Event, PairOvertakesEdge, WrongGraph
from exponents.probabilities.running import Experiment
from exponents.probabilities.truth import has_several_right_trees
from exponents.rates.minimisers import CompetitiveTilts
from exponents.results.result import assumptions
from exponents.runtime.checks import one_of, whole_number

TIE_RULES = ("random", "fail", "order")


@dataclass(frozen=True)
class ChowLiuProblem:
    """A setting that the theory of crossovers describes: a spanning tree of a named score.

    Attributes
    ----------
    model : Model
        Without ``crossover``, its truth is a forest with no hidden node.
    ties, wrong_edges
        As in `simulate`.
    crossover : (edge, pair) or None
        As positions.
    penalised : bool
        Whether the alphabets differ, and each pair's chance level is taken from its information.
    score, constraints
        By default those of Chow-Liu. The signs of Gaussians come as a discrete ``model``.
    """

    model: Model
    ties: str = "random"
    wrong_edges: int = 0
    crossover: tuple[Link, Link] | None = None
    penalised: bool = False
    score: NamedScore = "information"
    constraints: EdgeConstraints = dataclasses.field(default_factory=EdgeConstraints)

    @property
    def is_plain(self) -> bool:
        """Whether it is Chow-Liu's, with no edge required or forbidden."""
        return self.score == "information" and not self.constraints

    @functools.cached_property
    def tilts(self) -> CompetitiveTilts:
        """The minimisers of the likeliest crossovers, which the routes share."""
        return CompetitiveTilts(self.model, self.score, self.constraints)

    def penalty_gap(self, n: int, edge: Link, pair: Link) -> float:
        """The nats by which ``pair`` may trail ``edge`` and still win, if all states occur."""
        if not self.penalised:
            return 0.0
        sizes = self.model.as_discrete().sizes
        return self._level(n, *sizes[list(edge)]) - self._level(n, *sizes[list(pair)])

    def widest_penalty_gap(self, n: int) -> float:
        """The most nats by which any pair may trail an edge and still win."""
        if not self.penalised:
            return 0.0
        largest = np.sort(self.model.as_discrete().sizes)[-2:]
        return max(0.0, self._level(n, *largest) - self._level(n, 2, 2))

    def _level(self, n: int, rows: int, columns: int) -> float:
        return float(chance_level(n, len(self.model.nodes), (rows, columns)))


class Setting:
    """The trial options of `simulate`. With ``record``, trials note which edges went wrong.

    Attributes
    ----------
    source : Model or IsingEnsemble
        What the samples are drawn from, as the user gave it.
    model : Model or None
        The same distribution in its simplest form; None for an ensemble.
    missing : ndarray or None
        The share of its cells that each node of ``source`` loses. ``model`` loses none.
    event : Event
    learner : Learner
    rule : ChowLiuRule or None
        The learner as a rule, where trials can run from the statistics of pairs.
    notes : tuple of str
        The assumptions that every answer carries.
    """

    def __init__(
        self,
        source: Source,
        learner: object = None,
        ties: str = "random",
        wrong_edges: int = 0,
        crossover: object = None,
        rng: Seed = None,
        executor: Executor | None = None,
        record: bool = False,
        event: object = None,
    ) -> None:
        self.source = source
        self.model: Model | None = None
        self.missing: Array | None = None
        self.notes: tuple[str, ...] = ()
        if not isinstance(source, IsingEnsemble):
            checked_model(source, missing=True).require_numeric("a probability of error")
            self.model, self.notes = source.without_gaps.simplest(), assumptions(source)
            self.missing = source.missing_shares
        if not (executor is None or isinstance(executor, Executor)):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as Dask's "
                f"client.get_executor(), not {type(executor).__name__}"
            )
        self.rng, self.executor = np.random.default_rng(rng), executor
        self.ties = one_of(ties, "ties", TIE_RULES)
        self.event = self._event(whole_number(wrong_edges, "wrong_edges", 0), crossover, record)
        if event is not None:
            if (learner, crossover, ties) != (None, None, "random") or wrong_edges:
                raise ValueError(
                    "an event says by itself what counts, so it takes no learner, ties, "
                    "wrong_edges or crossover"
                )
            self.event = self._user_event(event)
        self.learner = as_learner(self._default_learner() if learner is None else learner)
        rule = self.learner.rule(source)
        if rule is not None and self.missing is not None and not rule.by_information:
            rule = None  # Other scores run on the rows.
        self.rule = self._simplified(rule) if rule is not None and self._pairs_decide else None
        if self.rule is not None and not self.rule.is_plain:
            self._take_score(self.rule)

    def _take_score(self, rule: ChowLiuRule) -> None:
        """Name a user's score if it has a name, and see a Gaussian model as its signs show it."""
        assert self.model is not None
        if isinstance(self.event, PairOvertakesEdge) and (rule.required or rule.forbidden):
            raise ValueError("a crossover compares two scores; leave out required and forbidden")
        self.rule = rule = rule.by_name(self.model)
        if rule.score == "sign" and self.model.is_gaussian:
            if isinstance(self.event, WrongGraph) and has_several_right_trees(self.model):
                self.rule = None  # The signs would keep only one of the right trees.
            else:
                self.model = signs_of(self.model.as_gaussian())

    def _event(self, wrong_edges: int, crossover: object, record: bool) -> Event:
        if crossover is None:
            return WrongGraph(wrong_edges, record)
        if self.model is None or wrong_edges:
            raise ValueError("a crossover is watched in one model, and without wrong_edges")
        return PairOvertakesEdge.of(self.model, crossover)

    def _user_event(self, event: object) -> Event:
        from exponents.probabilities.empirical.event import UserEvent

        if self.model is None:
            raise ValueError("an event is watched in one model, not in an ensemble")
        if self.missing is not None:
            raise ValueError(
                "event= concerns whole rows, so it does not allow for missing cells; crossover=, "
                "wrong_edges= and learner= do"
            )
        parsed = UserEvent(self.model, event)
        if (crossover := parsed.crossover) is None:
            return parsed
        self.ties = "fail"
        return PairOvertakesEdge(*crossover)

    @property
    def _pairs_decide(self) -> bool:
        """Whether a rule's error is a matter of the statistics of the model's pairs alone."""
        if self.model is None:
            return False
        observed_forest = self.model.has_forest_truth and not self.model.hidden
        return observed_forest or not isinstance(self.event, WrongGraph)

    def _default_learner(self) -> object:
        if self._pairs_decide:
            return ChowLiuRule()
        if self.model is not None and self.model.hidden:
            from exponents.learning.latent.learner import latent_tree

            self.notes += ("the learner is latent_tree, as some nodes are hidden",)
            return latent_tree
        from exponents.learning.ising.cmit import cmit

        self.notes += ("the learner is cmit, as the graph need not be a tree",)
        return cmit

    def _simplified(self, rule: ChowLiuRule) -> ChowLiuRule:
        """The rule without its penalty, where every pair has the same one."""
        if self.missing is not None:
            return rule
        if self.model is not None and self.model.is_discrete:
            sizes = self.model.as_discrete().sizes
            # A rule that drops edges has no theory to keep, so it may follow the states that occur.
            if np.ptp(sizes) or (not rule.spans and sizes.max() > 2):
                return rule
        return dataclasses.replace(rule, penalty=None)

    @property
    def chow_liu(self) -> ChowLiuProblem | None:
        """`spanning_tree`, if the learner is plain Chow-Liu."""
        problem = self.spanning_tree
        return problem if problem is not None and problem.is_plain else None

    @functools.cached_property
    def spanning_tree(self) -> ChowLiuProblem | None:
        """The setting as the theory of crossovers takes it; None where that does not apply."""
        model, rule, event = self.model, self.rule, self.event
        if model is None or rule is None or not rule.spans or callable(rule.score):
            return None
        if self.missing is not None:
            return None
        problem = ChowLiuProblem(
            model,
            self.ties,
            penalised=rule.penalty is not None,
            score=rule.score,
            constraints=rule.constraints(model.nodes),
        )
        if isinstance(event, WrongGraph):
            return dataclasses.replace(problem, wrong_edges=event.wrong_edges)
        if isinstance(event, PairOvertakesEdge):
            return dataclasses.replace(problem, crossover=(event.edge, event.pair))
        return None

    @functools.cached_property
    def certainty(self) -> Certainty | None:
        """The probability of error, where it is 0 or 1 at every sample size."""
        return self.event.certainty(self)

    def without_gaps(self) -> Self:
        """The same question about the complete model, to which the learner tends as ``n`` grows."""
        complete = copy.copy(self)
        for answer in ("spanning_tree", "certainty"):
            vars(complete).pop(answer, None)
        complete.source, complete.missing = self.model or self.source, None
        complete.rule = None if self.rule is None else complete._simplified(self.rule)
        return complete

    def trials(self, n: int) -> Experiment:
        """Plain trials with ``n`` samples each."""
        return self.event.trials(self, n)
