"""The route of asymptotic expansions, for Chow-Liu with one right tree."""

from exponents.probabilities.asymptotics.approximations import asymptotic_probability
from exponents.probabilities.route import Route
from exponents.probabilities.running import StoppingRule
from exponents.probabilities.setting import Setting
from exponents.results.probabilities import Probability


class Asymptotics(Route):
    """Expand the probability of each likely crossover around its minimisers."""

    name = "asymptotic"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.problem = self.require_chow_liu()

    def probability(self, n: int, stopping: StoppingRule) -> Probability:
        return asymptotic_probability(self.problem, n)
