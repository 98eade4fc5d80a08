"""What a route to a probability of error is. Each has a folder, and a line in `routes.ROUTES`."""

import abc
from typing import ClassVar

from exponents.probabilities.running import PATIENCE_SECONDS, Experiment, StoppingRule, run_until
from exponents.probabilities.setting import ChowLiuProblem, Setting
from exponents.probabilities.tally import Tally
from exponents.results.probabilities import Probability


class Route(abc.ABC):
    """One way to answer for a setting. It may keep work from one sample size to the next.

    Its constructor raises a ValueError for a model, learner or event that it does not take, and
    does nothing slow. ``"auto"`` chooses among the kinds of route below, and never takes any other.
    """

    #: The ``method`` that asks for it.
    name: ClassVar[str]

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    @abc.abstractmethod
    def probability(self, n: int, stopping: StoppingRule) -> Probability:
        """The probability of error with ``n`` samples."""

    def require_spanning_tree(self) -> ChowLiuProblem:
        """Like `require_chow_liu`, for a route that takes every named score and constraint."""
        if self.setting.spanning_tree is None:
            raise ValueError(
                f"method={self.name!r} is for Chow-Liu, or a spanning tree of another named score, "
                "on a model whose truth is a tree without hidden nodes; take method='simulate', "
                "which runs any learner, or 'annealing' for any ChowLiuRule"
            )
        return self.setting.spanning_tree

    def require_chow_liu(self) -> ChowLiuProblem:
        """The setting as the theory of crossovers takes it, for a route that rests on that."""
        if self.setting.chow_liu is None:
            raise ValueError(
                f"method={self.name!r} is for plain Chow-Liu on a model whose truth is a tree "
                "without hidden nodes; take method='simulate', which runs any learner"
            )
        return self.setting.chow_liu


class ExactRoute(Route):
    """A route with no error but rounding. ``"auto"`` takes it if it is quick, or all else fails."""

    @abc.abstractmethod
    def seconds(self, n: int) -> float:
        """A guess at the processor time; ``inf`` where the job would be refused."""


class SamplingRoute(Route):
    """A route that runs trials, and so can also tell which mistakes they make."""

    @abc.abstractmethod
    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        """Run trials until ``stopping`` is met. Raise `OutOfReach` once it is clear it won't be."""

    def probability(self, n: int, stopping: StoppingRule) -> Probability:
        return self.tally(n, stopping).probability(n)

    def run(
        self, trials: Experiment, stopping: StoppingRule, patience: float = PATIENCE_SECONDS
    ) -> Tally:
        """`run_until` with the setting's seed and executor."""
        return run_until(trials, stopping, self.setting.rng, self.setting.executor, patience)


class RareEventRoute(SamplingRoute):
    """A sampler whose cost barely grows as errors get rarer.

    ``"auto"`` turns to the cheapest of them once plain trials must cost more, and to the next if
    that one raises a SolverError.
    """

    def preparation_seconds(self) -> float:
        """A guess at the time that `seconds` itself still needs."""
        return 0.0

    @abc.abstractmethod
    def seconds(self, plain: Experiment, samples: float) -> float:
        """A guess at the time for so many effective samples, at the size of the trials ``plain``.

        It depends on the problem alone, never on a clock, so that a seed repeats.
        """

    def tally_if_cheaper(self, plain: Experiment, stopping: StoppingRule, patience: float) -> Tally:
        """`tally`, unless a pilot run shows that the trials ``plain`` do better after all.

        It may raise `OutOfReach` once it must take over ``patience``, when the next route is due.
        """
        return self.tally(plain.n, stopping)
