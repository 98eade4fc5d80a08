"""What annealing asks of an event, and of the Markov chains that move its samples.

The two know nothing of each other. A `Stratum` says how far each sample is from one kind of error,
and `Moves` change samples while keeping the law ``P exp(-t * deficit)``, whatever the deficit is.
"""

import abc
import math
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.estimator import Shortcut
from exponents.probabilities.tally import Tally

# The verdicts on a population's samples may take this share of its time.
_VERDICT_TIME_SHARE = 0.2


@dataclass
class Particles:
    """A population of samples; the first axis of each array runs over them."""

    #: What the moves act on, such as rows, or the root of a scatter matrix.
    states: Array
    #: What a stratum reads: scatter matrices, joint tables of counts, or the counts of pairs.
    statistics: Array
    #: As `Stratum.potentials` gives them.
    deficits: Array

    def __len__(self) -> int:
        return len(self.deficits)

    def take(self, chosen: Array) -> "Particles":
        return Particles(self.states[chosen], self.statistics[chosen], self.deficits[chosen])

    def inside(self) -> "Particles":
        """The samples that are in the stratum."""
        return self.take(np.flatnonzero(self.deficits == 0))


class Stratum(abc.ABC):
    """One kind of error. Every error must belong to at least one stratum.

    A population can lose a way of erring that is unlikely on its path but likely at the end of it.
    So ways that differ much, such as the edge that is lost, belong in different strata.
    """

    #: How many strata, all equally likely, this one stands for.
    copies: int = 1
    #: False where the modes are known to lie all around the model, so that their mean is no guide.
    may_fit: bool = True
    #: A guess at the time of `deficits` for one sample.
    seconds: float = 1e-7
    #: The weight of the squared deficit in a potential, relative to the deficit, under the model.
    convexity: float = 0.5
    #: The mean deficit under the model, which the pilot run sets.
    usual_deficit: float = math.inf

    @property
    @abc.abstractmethod
    def moves(self) -> "Moves":
        """Chains that leave the model's law of the stratum's nodes unchanged."""

    @abc.abstractmethod
    def deficits(self, statistics: Array) -> Array:
        """How far each sample is from the stratum: 0 inside, and else positive, in any unit.

        It should fall steadily towards the stratum, as a gap between two scores does.
        """

    def shortcut(self) -> Shortcut | None:
        """A way to the stratum that is tried before tempering."""
        return None

    @property
    def curvature(self) -> float:
        return self.convexity / self.usual_deficit

    def potentials(self, statistics: Array) -> Array:
        """The deficits ``D`` as ``D + curvature * D^2``, in which the population is tempered.

        Without the square, a score with an exponential tail, such as the information of an
        independent pair, would leap to the stratum at one multiplier and leave the samples behind.
        """
        deficits = self.deficits(statistics)
        return deficits * (1 + self.curvature * deficits)

    @property
    def verdict_seconds(self) -> float:
        """A guess at the time of `shares` for one sample; 0 if all can be judged."""
        return 0.0

    def affordable_verdicts(self, samples: int, seconds: float) -> int:
        """How many of the samples that were found in ``seconds`` to give to `shares`."""
        if not self.verdict_seconds:
            return samples
        return min(samples, math.ceil(_VERDICT_TIME_SHARE * seconds / self.verdict_seconds))

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        """For samples with no deficit, ``1{error}`` over the number of strata that hold them.

        If mistakes are recorded, each goes into ``tally`` with ``weight`` times its share.
        """
        return np.ones(len(inside))


class Law(Protocol):
    """A law of samples, which take ``size`` bytes each."""

    size: int

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """The states and statistics of independent samples."""

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        """``log(model / this law)`` at each sample."""


class Moves(abc.ABC):
    """Metropolis steps whose proposals are reversible for a reference law, at first the model."""

    #: A guess at the time of one step of one sample, and the bytes that a sample takes.
    seconds: float
    size: int
    #: The length of an offset for `displaced`; 0 if the statistic is too large to be searched.
    dimension: int = 0
    #: Resampled copies stay alike for a while, which multiplies the weights' variance by this.
    correlation: float = 3.0
    #: A stage takes steps until their squares add up to this multiple of the deficit's variance.
    #: With much less a population lags behind its stage, and most estimates are far too low.
    travel: float = 4.0

    @abc.abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """The states and statistics of independent samples from the reference law."""

    @abc.abstractmethod
    def step(
        self,
        particles: Particles,
        stratum: Stratum,
        multiplier: float,
        share: float,
        rng: np.random.Generator,
    ) -> float:
        """Offer to redraw this ``share`` of each sample, in place; give the share accepted."""

    def fitted(self, particles: Particles) -> Self:
        """Moves whose reference law has the population's mean, so that steps can be long."""
        return self

    def overdispersed(self, particles: Particles) -> Self:
        """Moves whose reference law strays as far as the population does, in any direction."""
        return self

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        """``log(model / reference)`` at each sample."""
        return np.zeros(len(states))

    def displaced(self, offsets: Array) -> tuple[Array, Array, Array]:
        """The states, statistics and costs ``n D(Q || P)`` of samples away from the model's mean.

        Near it a cost is half the square of the offset.
        """
        raise NotImplementedError

    def sufficient(self, particles: Particles) -> Array:
        """The samples as ``ranked_given`` takes them: roots of scatters, or joint tables."""
        return particles.states


def accept(
    particles: Particles,
    statistics: Array,
    deficits: Array,
    log_ratios: Array | float,
    multiplier: float,
    rng: np.random.Generator,
) -> Array:
    """Metropolis's rule. It updates all but the states, and gives the places that moved."""
    losses = multiplier * (deficits - particles.deficits) - log_ratios
    moved = np.flatnonzero(losses < rng.standard_exponential(len(losses)))
    particles.statistics[moved], particles.deficits[moved] = statistics[moved], deficits[moved]
    return moved
