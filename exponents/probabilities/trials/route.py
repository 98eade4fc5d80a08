"""The route of plain trials, which takes every model, learner and event."""

from exponents.probabilities.route import SamplingRoute
from exponents.probabilities.running import StoppingRule
from exponents.probabilities.tally import Tally


class PlainTrials(SamplingRoute):
    """Count the errors in independent trials."""

    name = "simulate"

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        return self.run(self.setting.trials(n), stopping)
