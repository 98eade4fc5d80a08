"""The route of importance sampling, for a named score and a connected truth."""

import math
import statistics

from exponents.probabilities.importance.likely_crossovers import LikelyCrossovers, sample_seconds
from exponents.probabilities.importance.mixture import ImportanceTrials, completing_statistics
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
from exponents.probabilities.trials.from_statistics import CrossoverTrials, TreeTrials
from exponents.probabilities.truth import has_several_right_trees

# The scatter matrix of a crossover's four nodes must have full rank.
_LEAST_GAUSSIAN_SAMPLES = 5
# Measured costs of finding and tuning the tilts, in seconds for each pair of nodes.
_GAUSSIAN_TILT_SECONDS = 1e-4
_DISCRETE_TILT_SECONDS = 2e-3
# That is for a binary tree. It grows with the cube of the states, and by this factor off a tree.
_NO_TREE_FACTOR = 4
# From so many states tilting is seldom the cheapest, so its time is guessed without the tilts.
_MANY_STATES = 4


class ImportanceSampling(RareEventRoute):
    """Tilt the trials to the minimisers of every crossover that matters."""

    name = "importance"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.problem = self.require_spanning_tree()
        self._crossovers: LikelyCrossovers | None = None

    @property
    def crossovers(self) -> LikelyCrossovers:
        if self._crossovers is None:
            self._crossovers = LikelyCrossovers(self.problem)
        return self._crossovers

    @property
    def _states(self) -> int:
        """The median number of states of a node; 2 for Gaussians."""
        model = self.problem.model
        return int(statistics.median(model.as_discrete().sizes)) if model.is_discrete else 2

    def _solving_seconds(self) -> float:
        if self._crossovers is not None:
            return 0.0
        model, seconds = self.problem.model, _GAUSSIAN_TILT_SECONDS
        if model.is_discrete:
            seconds = _DISCRETE_TILT_SECONDS * (self._states / 2) ** 3
            seconds *= _NO_TREE_FACTOR if model.markov_tree is None else 1
        return seconds * len(model.nodes) ** 2 / 2

    def preparation_seconds(self) -> float:
        return self._solving_seconds() if self._states < _MANY_STATES else 0.0

    def seconds(self, plain: Experiment, samples: float) -> float:
        self._checked(plain)
        if self._states >= _MANY_STATES:
            each = sample_seconds(self._states**3, self.problem.score)
            return self._solving_seconds() + each * samples
        return self.crossovers.seconds_at(plain.n) * samples

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        return self._sample(self.setting.trials(n), stopping, PATIENCE_SECONDS, or_plain=False)

    def tally_if_cheaper(self, plain: Experiment, stopping: StoppingRule, patience: float) -> Tally:
        # With one crossover among few states, no other route would do better at any depth.
        single = not (self.problem.wrong_edges or has_several_right_trees(self.problem.model))
        patience = PATIENCE_SECONDS if single and self._states == 2 else patience
        return self._sample(plain, stopping, patience, or_plain=True)

    def _checked(self, plain: Experiment) -> TreeTrials | CrossoverTrials:
        """Refuse trials that cannot be tilted, before any crossover is solved."""
        assert isinstance(plain, TreeTrials | CrossoverTrials)
        if isinstance(plain, TreeTrials):
            completing_statistics(plain)
        if self.problem.model.is_gaussian and plain.n < _LEAST_GAUSSIAN_SAMPLES:
            raise OutOfReach(
                f"importance sampling needs n of at least {_LEAST_GAUSSIAN_SAMPLES} for a "
                "Gaussian model; take method='simulate'"
            )
        return plain

    def _sample(
        self, plain: Experiment, stopping: StoppingRule, patience: float, or_plain: bool
    ) -> Tally:
        """Sample the likeliest crossovers, and again with more if the error proves rarer."""
        plain, n, rtol = self._checked(plain), plain.n, stopping.rtol
        cost, listed, tally = self.crossovers.likely_cost(n), 0, Tally()
        while True:
            crossovers = self.crossovers.that_matter(n, cost, rtol)
            if (tilts := sum(len(each.tilts) for each in crossovers)) <= listed:
                return tally
            trials = interruptibly(ImportanceTrials, plain, crossovers, rtol, self.setting.rng)
            if or_plain and trials.plain_seconds > plain.seconds:
                return self.run(plain, stopping)
            tally, listed = self.run(trials, stopping, patience), tilts
            # An error that takes several crossovers is rarer than the likeliest of them, by more
            # than its prefactor. Dearer ones then matter too.
            rarity = -tally.probability(n).log10_high * math.log(10)
            cost = max(cost, rarity - math.log(10 + 10 * math.sqrt(cost)))
