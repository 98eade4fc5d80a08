"""The route of enumeration, for a spanning tree of a named score, on a small discrete problem."""

from exponents.probabilities.enumeration.exact_probability import (
    enumerated_probability,
    enumeration_seconds,
)
from exponents.probabilities.route import ExactRoute
from exponents.probabilities.running import StoppingRule
from exponents.probabilities.setting import Setting
from exponents.results.probabilities import Probability


class Enumeration(ExactRoute):
    """Sum the probabilities of the types on which the learner errs."""

    name = "exact"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.problem = self.require_spanning_tree()
        if not self.problem.model.is_discrete and setting.certainty is None:
            raise ValueError(
                "method='exact' lists types, so it needs a discrete model; use method='importance'"
            )

    def seconds(self, n: int) -> float:
        return enumeration_seconds(self.problem, n)

    def probability(self, n: int, stopping: StoppingRule) -> Probability:
        return enumerated_probability(self.problem, n)
