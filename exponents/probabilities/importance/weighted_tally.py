"""The estimate of importance sampling, its interval, and when those can be trusted."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy.special import stdtrit

from exponents.probabilities.tally import Z95, Tally, binomial_interval
from exponents.results.probabilities import Probability

#: With fewer effective samples, or fewer blocks, the variance itself is too uncertain.
LEAST_EFFECTIVE = 50
LEAST_BLOCKS = 30


@dataclass
class WeightedTally(Tally):
    """Sums over blocks, which are its ``trials``, in units of ``exp(log_unit)``."""

    method: ClassVar[str] = "importance"

    total: float = 0.0
    squares: float = 0.0
    #: The number of tilted trials, the sum of their weights and that of the squares.
    tilted: int = 0
    weights: float = 0.0
    squared_weights: float = 0.0
    log_unit: float = field(default=0.0, kw_only=True)

    @property
    def _mean(self) -> float:
        return self.total / self.trials

    @property
    def _relative_variance(self) -> float:
        if self.squares == 0 or self.trials < 2:
            return math.inf
        return max(self.trials * self.squares / self.total**2 - 1, 0) / (self.trials - 1)

    @property
    def effective(self) -> float:
        """The effective size of the tilted trials, or less if the blocks vary more than they do."""
        if self.total == 0:
            return 0.0
        return 1 / max(self.squared_weights / self.weights**2, self._relative_variance)

    @property
    def _margin(self) -> float:
        """Half the interval of the logarithm, allowing for an outcome that no block has shown."""
        spread = math.sqrt(self._relative_variance + (1.5 / self.trials) ** 2)
        return spread * float(stdtrit(max(self.trials - 1, 1), 0.975))

    @property
    def sound(self) -> bool:
        return self.trials >= LEAST_BLOCKS and self.effective >= LEAST_EFFECTIVE

    @property
    def _log_ceiling(self) -> float:
        """An upper limit from the share of blocks that erred, for when too few have."""
        blocks = min(self.trials, self.weights**2 / (self.squared_weights or 1))
        if blocks < LEAST_EFFECTIVE:
            return math.inf
        crossing = self.weights / self.tilted
        share = min(self.total / self.trials / crossing, 1)
        return math.log(2 * crossing * binomial_interval(share * blocks, blocks)[1])

    @property
    def effective_blocks(self) -> float:
        """The number of blocks of equal weight that would tell as much."""
        return self.total**2 / self.squares if self.squares else 0.0

    @property
    def effective_errors(self) -> float:
        return self.effective_blocks

    def probability(self, n: int) -> Probability:
        return self._share(1, 1, 1, n)

    def probability_of(self, weight: float, n: int) -> Probability:
        share, blocks = min(weight / self.total, 1), self.effective_blocks
        return self._share(share, *binomial_interval(share * blocks, blocks), n)

    def _share(self, share: float, low: float, high: float, n: int) -> Probability:
        """A share of the errors, with the uncertainty of the share and of the whole."""
        with np.errstate(divide="ignore", invalid="ignore"):
            log, log_low, log_high = np.log(np.array([share, low, high]) * self._mean)
            below = log - np.hypot(log - log_low, self._margin) if share else log
            above = log + np.hypot(log_high - log, self._margin) if share else log_high
        logs = [log, below, above] if self.sound else [log, -np.inf, self._log_ceiling]
        log, below, above = np.array(logs) + self.log_unit
        counts = {"errors": self.errors, "trials": self.tilted, "effective_samples": self.effective}
        return Probability.from_logs(log, below, above, "estimate", self.method, n=n, **counts)

    def trials_needed(self, rtol: float, target: float | None) -> float:
        wanted = LEAST_EFFECTIVE if target is not None else max(LEAST_EFFECTIVE, (Z95 / rtol) ** 2)
        return self.trials * wanted / (self.effective + 4) if self.trials >= LEAST_BLOCKS else 0

    def shortfall(self, n: int, needed: float) -> str:
        if self.sound:
            return (
                f"importance sampling at n = {n:,} would need over "
                f"{needed * self.tilted / self.trials:.0e} trials for this precision; raise rtol, "
                "or take method='asymptotic' or 'bound'"
            )
        return (
            f"importance sampling at n = {n:,} rests on {self.effective:,.0f} effective samples "
            f"of {self.tilted:,}, too few to trust, as single crossovers describe this error "
            "badly; take method='annealing' or 'bound'"
        )
