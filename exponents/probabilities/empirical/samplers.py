"""The sufficient statistics of an event's nodes, drawn from the model or from its tilts.

Both families are exponential, so the likelihood ratio of a tilt is linear in a sample's statistics:
the counts of the classes of cells, or the sums of ``1``, ``z`` and ``z z'``. A draw takes a time
that does not depend on ``n``.
"""

from typing import Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.models.empirical.cell_classes import CellClasses
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.empirical.quantities import Mean
from exponents.models.model import GaussianModel
from exponents.runtime.checks import within_limit

MOST_DISCRETE_SAMPLES, MOST_GAUSSIAN_SAMPLES = 10**12, 10**18
# Measured costs: of a binomial draw, of a normal one, and of a quantity for each cell or entry.
_BINOMIAL_SECONDS, _NORMAL_SECONDS, _QUANTITY_SECONDS = 8e-8, 3e-8, 3e-8
# With less of a node's variance left, rounding would decide the event.
_LEAST_UNEXPLAINED = 1e-13


class EventSampler(Protocol):
    """Draws samples of one size. A law or a sample is given by the means of its statistics."""

    n: int
    #: A guess at the time to draw one sample and test the event.
    seconds: float
    #: The model's own law.
    law: Array

    def draw(self, rng: np.random.Generator, laws: Array, picks: Array) -> Array:
        """One sample from each of ``laws[picks]``."""

    def holds(self, samples: Array) -> Array:
        """Whether the event holds for each sample."""

    def as_laws(self, samples: Array) -> Array:
        """A law that is centred on each sample, and can give any sample that the model can."""

    def law_of(self, joint: Array, means: Array | None) -> Array:
        """A law of the event's nodes, given by its table or its moments in standard units."""

    def log_ratios(self, samples: Array, laws: Array) -> Array:
        """``log(law / model)`` of each sample, with one column per law."""


class CountSampler:
    """Multinomial counts. A sample is its counts, and a law the probabilities of the classes."""

    def __init__(self, classes: CellClasses, n: int) -> None:
        within_limit(n, MOST_DISCRETE_SAMPLES, "samples in a discrete trial")
        self.classes, self.n, self.law = classes, n, normalised_rows(classes.probabilities())
        evaluation = _QUANTITY_SECONDS * len(classes.event.quantities)
        self.seconds = len(classes) * (_BINOMIAL_SECONDS + evaluation)
        # The last class gets what the others leave, which is accurate only if it is a large one.
        self._order = np.argsort(self.law)

    def draw(self, rng: np.random.Generator, laws: Array, picks: Array) -> Array:
        ordered = laws[:, self._order]
        counts = rng.multinomial(
            self.n, ordered[0] if len(laws) == 1 else ordered[picks], len(picks)
        )
        return counts[:, np.argsort(self._order)]

    def holds(self, samples: Array) -> Array:
        return self.classes.holds(samples)

    def as_laws(self, samples: Array) -> Array:
        floor = np.maximum(np.minimum(self.n * self.law, 1 / len(self.law)), np.finfo(float).tiny)
        return normalised_rows(np.maximum(samples, floor))

    def law_of(self, joint: Array, means: Array | None) -> Array:
        shares = np.bincount(self.classes.labels, joint.astype(float).ravel()[self.classes.cells])
        return self.as_laws(self.n * shares[None])[0]

    def log_ratios(self, samples: Array, laws: Array) -> Array:
        return samples @ (np.log(laws) - self.classes.log_probabilities).T


class MomentSampler:
    """Gaussian moments. A sample or a law is the mean of ``(1, w) (1, w)'``, less the identity.

    Here ``w`` is white under the model, so that its law is 0 and small tilts keep their digits.
    """

    def __init__(self, model: GaussianModel, event: EmpiricalEvent, n: int) -> None:
        self.event, self.n, self.size = event, n, len(event.positions)
        within_limit(n, MOST_GAUSSIAN_SAMPLES, "samples in a Gaussian trial")
        if n < (least := least_gaussian_samples(event)):
            raise ValueError(
                f"n must be at least {least} for this event, not {n}: fewer Gaussian samples have "
                "a singular covariance"
            )
        self.factor = model.factor_at(event.positions)
        if self.factor.diagonal().min() ** 2 < _LEAST_UNEXPLAINED:
            raise ValueError(
                f"a correlation is within {_LEAST_UNEXPLAINED:g} of 1 or -1, too close for floats "
                "to tell whether a sample meets the event; sanov has no such limit"
            )
        self.law = np.zeros((self.size + 1, self.size + 1))
        evaluation = _QUANTITY_SECONDS * len(event.quantities)
        self.seconds = self.law.size * (_NORMAL_SECONDS + evaluation)

    def draw(self, rng: np.random.Generator, laws: Array, picks: Array) -> Array:
        """Bartlett's factor of the scatter matrix, and the mean, which is independent of it."""
        trials, width = len(picks), min(self.size, self.n - 1)
        roots, diagonal = np.tril(rng.standard_normal((trials, self.size, width))), np.arange(width)
        roots[:, diagonal, diagonal] = np.sqrt(
            rng.chisquare(self.n - 1 - diagonal, (trials, width))
        )
        white = np.concatenate([rng.standard_normal((trials, self.size, 1)), roots], axis=2)
        whole = np.zeros((trials, self.size + 1, width + 1))
        whole[:, 0, 0], whole[:, 1:] = 1, white / np.sqrt(self.n)
        identity = np.eye(self.size + 1)
        if laws.any():
            whole = np.linalg.cholesky(laws + identity)[picks] @ whole
        return whole @ whole.transpose(0, 2, 1) - identity

    def holds(self, samples: Array) -> Array:
        means = samples[:, 0, 1:]
        white = samples[:, 1:, 1:] + np.eye(self.size) - means[:, :, None] * means[:, None]
        return self.event.holds_for_moments(
            self.factor @ white @ self.factor.T, means @ self.factor.T
        )

    def as_laws(self, samples: Array) -> Array:
        # A little of the model keeps a law regular where the sample is singular.
        return samples * (1 - (self.n <= self.size + 1) / (self.n + 1))

    def law_of(self, joint: Array, means: Array | None) -> Array:
        shifts = np.zeros(self.size) if means is None else means.astype(float)
        whitening = np.linalg.inv(self.factor)
        row = np.concatenate([[1.0], whitening @ shifts])
        moments = np.outer(row, row) - np.eye(len(row))
        moments[1:, 1:] += whitening @ joint.astype(float) @ whitening.T
        return moments

    def log_ratios(self, samples: Array, laws: Array) -> Array:
        sizes, axes = np.linalg.eigh(laws)
        shrinkage = (axes * (sizes / (1 + sizes))[:, None]) @ axes.transpose(0, 2, 1)
        constants = (sizes / (1 + sizes) - np.log1p(sizes)).sum(1)
        products = samples.reshape(len(samples), -1) @ shrinkage.reshape(len(laws), -1).T
        return self.n / 2 * (products + constants)


def least_gaussian_samples(event: EmpiricalEvent) -> int:
    """The fewest samples from which every quantity of the event is defined."""
    centred = (each for each in event.quantities.values() if not isinstance(each, Mean))
    return 1 + max((len(each.positions) for each in centred), default=0)
