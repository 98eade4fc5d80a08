"""What `Populations` asks of a way to estimate one part of an error."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.importance.weighted_tally import WeightedTally


class Estimator(Protocol):
    """Gives independent estimates of a part's probability, each from one population of samples.

    All its tuning is done beforehand by a pilot run, so the estimates are without bias.
    """

    @property
    def log_total(self) -> float:
        """The pilot run's estimate."""

    def size(self, per_variance: float) -> int:
        """The population whose estimate has about the relative variance ``1 / per_variance``."""

    def seconds(self, size: int) -> float:
        """A guess at the time of one estimate."""

    def estimate(
        self,
        size: int,
        rng: np.random.Generator,
        tally: WeightedTally,
        log_scale: float,
        stop: Array,
    ) -> float:
        """One estimate, times ``exp(log_scale)``. Its samples and mistakes go into ``tally``."""


class Tuning(NamedTuple):
    """What the pilot run of a shortcut has found. With neither result, tempering takes over."""

    estimator: Estimator | None = None
    is_negligible: bool = False
    #: The stratum's probability, where it was reached.
    log_total: float = -math.inf


class Shortcut(Protocol):
    """A way to a stratum that may be quicker than tempering."""

    #: The deficit at the model, by which the nearest strata are tried first.
    distance: float

    def tuned(self, log_negligible: float, rng: np.random.Generator, stop: Array) -> Tuning:
        """Run its pilot, which ends early once the stratum is below ``exp(log_negligible)``."""
