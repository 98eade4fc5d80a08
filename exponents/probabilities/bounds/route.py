"""The route of proven upper bounds, for Chow-Liu."""

from exponents.probabilities.bounds.upper_bounds import probability_bound
from exponents.probabilities.route import Route
from exponents.probabilities.running import StoppingRule
from exponents.probabilities.setting import Setting
from exponents.results.probabilities import Probability


class UpperBound(Route):
    """Take the least of the bounds that apply."""

    name = "bound"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.problem = self.require_chow_liu()
        if self.problem.penalised and self.problem.model.markov_tree is None:
            raise ValueError(
                "where alphabets differ, chow_liu ranks pairs by information less a chance level, "
                "and method='bound' covers that on Markov trees only; take method='importance', or "
                "leave out learner for the bound on plain informations"
            )

    def probability(self, n: int, stopping: StoppingRule) -> Probability:
        return probability_bound(self.problem, n)
