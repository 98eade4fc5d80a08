"""Probabilities of error, and the sample sizes that keep them small."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from exponents.formulas.arithmetic import Scalar
from exponents.results.result import Kind, Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Probability(Result):
    """The probability of an error at one sample size.

    Attributes
    ----------
    n : int
        The sample size.
    log10, log10_low, log10_high : float
        Logarithms of ``value``, ``low`` and ``high``, which stay right where those underflow.
    errors, trials : int or None
        The trials that failed, and all trials. Under importance sampling they count tilted
        trials, so their ratio is not the probability.
    effective_samples : float or None
        Under importance sampling, ``(sum of weights)^2 / sum of squared weights``.
    too_few, too_many, misplaced : int or None
        Under plain sampling, ``errors`` split by whether the learnt graph had fewer edges than
        the truth, more, or as many.
    decay : callable or None
        Computes the error exponent, for a plot against ``n``.
    """

    heading: ClassVar[str] = "error probability"

    n: int
    # Where these are not given, they are worked out from the value and its limits.
    log10: float = math.nan
    log10_low: float = math.nan
    log10_high: float = math.nan
    errors: int | None = None
    trials: int | None = None
    effective_samples: float | None = None
    too_few: int | None = None
    too_many: int | None = None
    misplaced: int | None = None
    decay: Callable[[], float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, p in ("log10", self.value), ("log10_low", self.low), ("log10_high", self.high):
            if math.isnan(getattr(self, name)):
                object.__setattr__(self, name, math.log10(min(p, 1)) if p > 0 else -math.inf)
        self._require_order(self.log10_low, self.log10, self.log10_high)

    def _operand(self) -> Scalar:
        if self.value >= sys.float_info.min or self.log10 == -math.inf:
            return self.value
        import mpmath

        return mpmath.power(10, self.log10)

    @classmethod
    def from_logs(
        cls, log: float, log_low: float, log_high: float, kind: Kind, method: str, **fields: Any
    ) -> Self:
        """From the natural logarithms of a probability and its limits, each capped at 0."""
        logs = [min(float(each), 0.0) for each in (log, log_low, log_high)]
        value, low, high = map(math.exp, logs)
        log10, below, above = (each / math.log(10) for each in logs)
        fields |= {"log10": log10, "log10_low": below, "log10_high": above}
        return cls(value=value, low=low, high=high, kind=kind, method=method, **fields)

    @property
    def relative_error(self) -> float:
        """Half the width of the interval, as a share of the value."""
        if self.log10_low == self.log10_high:
            return 0.0
        if self.log10_high - self.log10 > 300:
            return math.inf
        return (10 ** (self.log10_high - self.log10) - 10 ** (self.log10_low - self.log10)) / 2

    def log10_range(self) -> tuple[float, float, float]:
        return self.log10, self.log10_low, self.log10_high

    def decay_rate(self) -> float | None:
        return None if self.decay is None else self.decay()

    def columns(self) -> dict[str, object]:
        names = ["trials", "errors" if self.effective_samples is None else "effective_samples"]
        if self.too_few or self.too_many:
            names += ["too_few", "too_many", "misplaced"]
        counts = {name.replace("_", " "): getattr(self, name) for name in names}
        return {name: round(count) for name, count in counts.items() if count is not None}

    def details(self) -> list[str]:
        phrases = [f"n = {self.n:,}"]
        if self.effective_samples is not None:
            phrases.append(f"{self.effective_samples:,.0f} effective of {self.trials:,} trials")
        elif self.trials is not None:
            phrases.append(f"{self.errors:,} errors in {self.trials:,} trials")
        if self.too_few or self.too_many:
            phrases.append(
                f"{self.too_few:,} with too few edges, {self.too_many:,} with too many, "
                f"{self.misplaced:,} with misplaced ones"
            )
        return phrases


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SampleSize(Result):
    """A number of samples. It serves wherever an int does.

    From `sample_size` it is the size from which the probability of error stays at or below a
    target, and ``value`` is ``high``, the safe end of the interval. A necessary or a sufficient
    size is a bound.

    Attributes
    ----------
    error : float or None
        The target, where there is one.

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.GaussianTree.chain([0.5, 0.6])
    >>> n = ex.sample_size(chain, 0.05, rng=0)
    >>> len(chain.sample(n)) == n
    True
    """

    heading: ClassVar[str] = "sample size"

    error: float | None = None
    unit: str = "samples"

    def __index__(self) -> int:
        if self.value == math.inf:
            raise ValueError("no number of samples is enough, so this sample size is not an int")
        return math.ceil(self.value)

    def details(self) -> list[str]:
        return [] if self.error is None else [f"for an error of at most {self.error:g}"]
