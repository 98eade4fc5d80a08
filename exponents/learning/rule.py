"""Chow-Liu and CLThres as rules on the statistics of pairs, which need no rows of data."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from exponents.formulas.arithmetic import Array
from exponents.learning.thresholds import edge_threshold
from exponents.runtime.checks import one_of

if TYPE_CHECKING:
    from exponents.learning.protocol import Sample, Source


@dataclass(frozen=True)
class ChowLiuRule:
    """A learner that the simulator runs from sufficient statistics, without drawing samples.

    It takes the maximum spanning tree of the empirical informations, and drops its weak edges.
    With no arguments it is the learner that the theory describes.

    Parameters
    ----------
    threshold : float, array_like or "chance"
        The nats that an edge needs to stay: one number, a matrix with one for each pair of
        columns, or the level that chance reaches, as in `clthres`.
    raw_products : bool
        Take Gaussian means and variances as known, and rank pairs by the size of their mean
        product.
    beta : float, optional
        Take the threshold ``n^-beta``.
    penalty : {None, "chance"}
        With ``"chance"``, rank pairs by information less their chance level, as `chow_liu` does.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), sections 2.5.2 and 5.3.

    Examples
    --------
    >>> import exponents as ex
    >>> forest = ex.GaussianTree({(0, 1): 0.8, (2, 3): 0.8})
    >>> ex.simulate(forest, 500, 1000, learner=ex.ChowLiuRule(threshold=0.1), rng=0).errors
    0
    """

    threshold: ArrayLike | Literal["chance"] = 0.0
    raw_products: bool = False
    beta: float | None = dataclasses.field(default=None, kw_only=True)
    penalty: Literal["chance"] | None = dataclasses.field(default=None, kw_only=True)

    thread_safe = True

    def __post_init__(self) -> None:
        if self.penalty is not None:
            one_of(self.penalty, "penalty", ("chance",))
        if not self.thresholds_at_chance:
            nats = np.asarray(self.threshold)
            if nats.dtype.kind not in "iufO" or not (nats.astype(float) >= 0).all():
                raise ValueError(
                    "threshold must be 'chance', or informations of at least 0, not "
                    f"{self.threshold!r}"
                )
        if self.beta is not None:
            edge_threshold(1, 2, beta=self.beta, threshold=1 if self._has_threshold else None)

    @classmethod
    def clthres(
        cls,
        beta: float | None = None,
        threshold: float | None = None,
        penalty: Literal["chance"] | None = "chance",
    ) -> Self:
        """The rule that `clthres` follows with these arguments."""
        edge_threshold(1, 2, beta=beta, threshold=threshold)
        if beta is not None:
            return cls(beta=beta, penalty=penalty)
        return cls("chance" if threshold is None else threshold, penalty=penalty)

    @property
    def thresholds_at_chance(self) -> bool:
        """Whether each pair's threshold is its chance level."""
        return isinstance(self.threshold, str) and self.threshold == "chance"

    @property
    def _has_threshold(self) -> bool:
        return self.thresholds_at_chance or bool(np.any(self.threshold))

    @property
    def spans(self) -> bool:
        """Whether it drops no edge, and so always returns a spanning tree."""
        return self.beta is None and not self._has_threshold

    @property
    def by_information(self) -> bool:
        """Whether it ranks pairs by their empirical information, with or without the penalty."""
        return not self.raw_products

    def fixed_thresholds(self, d: int) -> Array:
        """The part of each pair's threshold that does not vanish as ``n`` grows, as a matrix."""
        nats = np.asarray(0 if self.thresholds_at_chance else self.threshold, dtype=float)
        if (nats.ndim and not set(nats.shape) <= {1, d}) or nats.ndim > 2:
            raise ValueError(f"threshold must be a number or a {d} by {d} matrix, not {nats.shape}")
        return np.broadcast_to(nats, (d, d))

    def rule(self, source: "Source") -> Self:
        """As a `Learner`, it is its own rule."""
        return self

    def edges(self, sample: "Sample") -> NoReturn:
        """As a `Learner`, it cannot run on rows."""
        raise ValueError("a ChowLiuRule needs a model whose truth is an observed forest")
