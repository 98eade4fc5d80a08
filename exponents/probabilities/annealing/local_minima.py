"""A second, independent search for the modes of a stratum, where its statistic is small.

A population follows one path from the model. If the stratum is not convex, a cheaper way into it
may lie far from that path, as where one node becomes a copy of another and not a constant. So
chains are started all over the space of statistics, and cooled in ``n D(Q || P)`` plus a multiple
of the deficit. Each distinct minimum gives a reference law. Their mixture is tuned by the
cross-entropy method, and reaches the stratum by importance sampling.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum
from exponents.probabilities.annealing.weights import effective_share, resampled

_CHAINS, _LEAST_STEPS, _MOST_STEPS, _STEPS_PER_DIMENSION = 64, 60, 300, 15
# The valley along the stratum's boundary narrows as the cost rises. So beyond this cost the walks
# are longer in proportion, or they would end too far above their minima to be told apart.
_USUAL_COST, _MOST_LENGTHENING = 40.0, 40.0
_LAST_TEMPERATURE = 0.3
# A step grows or shrinks by these factors, so that about a third are accepted.
_GROWTH, _SHRINKAGE = 1.2, 0.9
# The deficit is charged at this multiple of the mean slope of the cost on the way to the stratum.
_STIFFNESS = 6.0
# A minimum that costs this many nats more than the error is left out. The search is given up
# halfway if all chains cost this many times as much.
_MARGIN, _HOPELESS = 12.0, 2.0
_MOST_MINIMA = 10
# A point of a convex mode is no further from its minimum, in nats, than it costs more. A law covers
# the points within this multiple of that, and those that are this near in any case.
_FLATNESS, _NEAR = 3.0, 4.0
# Two laws within so many nats of each other have found one minimum.
_SAME = 1.5
_ROUNDS, _DRAWS = 7, 512
# A law is refitted to at least this share of its draws.
_LEAST_EFFECTIVE = 0.15
# Laws get this power of their shares of the stratum, since the small ones are known least well.
_FLATTENING = 0.7
# Each widening adds so many laws with this share in all, from so many draws.
_WIDENINGS, _FURTHER_LAWS, _FURTHER_SHARE, _WIDENING_DRAWS = 4, 12, 0.5, 8192
_NEGLIGIBLE_SHARE, _KNOWN_SHARE = 1e-5, 0.25
# A sample is in a gap of the mixture if its weight is this many times the stratum's probability.
_GAP_WEIGHT = 300.0
# A walk that looks for gaps is charged this much for each nat by which its weight falls short.
_GAP_STIFFNESS = 2.0
# Gaps are sought up to so many times, and the laws of each search get this share in all.
_GAP_SEARCHES, _GAP_SHARE = 6, 0.1


class Mixture:
    """A mixture of reference laws, which can be drawn from but has no steps."""

    def __init__(self, laws: list[Moves], shares: Array, is_complete: bool) -> None:
        #: False if there were more minima than laws, as where they form a sphere.
        self.is_complete = is_complete
        self.laws, self.shares, self.size = laws, shares, laws[0].size

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        counts = rng.multinomial(count, self.shares).tolist()
        parts = [law.draw(rng, size) for law, size in zip(self.laws, counts, strict=True) if size]
        states, statistics = map(np.concatenate, zip(*parts, strict=True))
        return states, statistics

    def joined(self, laws: list[Moves], share: float) -> "Mixture":
        """With further laws, which together are drawn ``share`` times as often as the present."""
        shares = np.append(self.shares, np.full(len(laws), share / len(laws)))
        return Mixture(self.laws + laws, shares / shares.sum(), self.is_complete)

    def log_terms(self, states: Array, statistics: Array) -> Array:
        """``log(share * law / model)``, with a row for each law."""
        ratios = [law.log_ratios(states, statistics) for law in self.laws]
        return np.log(self.shares)[:, None] - ratios

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        terms = self.log_terms(states, statistics)
        largest = terms.max(axis=0)
        return -largest - np.log(np.exp(terms - largest).sum(axis=0))


def mixture_of_minima(
    stratum: Stratum, cost: float, known: list[Moves], rng: np.random.Generator
) -> Mixture | None:
    """Laws for the ways into the stratum that are not far rarer than ``exp(-cost)``.

    None means that the ``known`` laws cover them all.
    """
    if not stratum.moves.dimension:
        return None
    laws = _distinct_laws(stratum.moves, known, *_cooled(stratum, cost, rng), cost)
    if len(laws) == len(known):
        return None
    mixture = Mixture(laws, np.full(len(laws), 1 / len(laws)), len(laws) < _MOST_MINIMA)
    for _ in range(_ROUNDS):
        mixture = _refitted(mixture, stratum, _multiplier(stratum, cost), rng)
    # Refitting may have moved a known law off its mode, so it comes once more as it was.
    shares = np.append(mixture.shares, [_KNOWN_SHARE] * len(known))
    return Mixture(mixture.laws + known, shares / shares.sum(), mixture.is_complete)


def widened(mixture: Mixture, stratum: Stratum, rng: np.random.Generator) -> Mixture:
    """The mixture with further laws, each centred on one of its draws inside the stratum.

    A mode can be a ridge, longer than one law is wide. The weights would then have a tail that a
    run seldom sees, and its estimate would be too low.
    """
    for _ in range(_WIDENINGS):
        states, statistics = mixture.draw(rng, _WIDENING_DRAWS)
        inside = np.flatnonzero(stratum.deficits(statistics) == 0)
        if not len(inside):
            break
        found = Particles(states, statistics, np.zeros(len(states))).take(inside)
        logs = mixture.log_ratios(found.states, found.statistics)
        centres = resampled(found, logs, _FURTHER_LAWS, rng)[1]
        laws = [stratum.moves.fitted(centres.take(np.full(_DRAWS, i))) for i in range(len(centres))]
        mixture = mixture.joined(laws, _FURTHER_SHARE)
    return mixture


def without_gaps(
    mixture: Mixture, stratum: Stratum, cost: float, rng: np.random.Generator, stop: Array
) -> Mixture:
    """The mixture with further laws at the likeliest errors that it would hardly ever draw.

    Its own draws cannot show those, and the first search loses a mode with a narrow basin, such as
    a constant column. So these walks are kept out of all that the mixture covers.
    """
    moves, log_gap = stratum.moves, math.log(_GAP_WEIGHT) - cost

    def charges(states: Array, statistics: Array) -> Array:
        return _GAP_STIFFNESS * np.maximum(log_gap - mixture.log_ratios(states, statistics), 0)

    for _ in range(_GAP_SEARCHES):
        if stop[0]:
            break
        offsets, energies = _cooled(stratum, cost, rng, charges)
        states, statistics, _ = moves.displaced(offsets)
        ends = Particles(states, statistics, np.zeros(len(states)))
        cheap = np.argsort(energies)[: np.count_nonzero(energies < cost + _MARGIN)]
        if not len(cheap):
            break
        mixture = _covering(ends.take(cheap), mixture, moves, log_gap)
    return mixture


def with_samples(found: Particles, mixture: Mixture, stratum: Stratum, cost: float) -> Mixture:
    """The mixture with further laws at those errors ``found`` that it would hardly ever draw."""
    logs, log_gap = mixture.log_ratios(found.states, found.statistics), math.log(_GAP_WEIGHT) - cost
    if not len(in_gaps := np.flatnonzero(logs > log_gap)):
        return mixture
    return _covering(found.take(in_gaps), mixture, stratum.moves, log_gap)


def _covering(points: Particles, mixture: Mixture, moves: Moves, log_gap: float) -> Mixture:
    """The mixture with a law at each point in turn that no earlier such law covers."""
    laws: list[Moves] = []
    wanted = np.ones(len(points), dtype=bool)
    while wanted.any() and len(laws) < _FURTHER_LAWS:
        first = int(wanted.argmax())
        laws.append(moves.fitted(points.take(np.full(_DRAWS, first))))
        log_ratios = laws[-1].log_ratios(points.states, points.statistics)
        wanted &= log_ratios > max(log_gap + math.log(_GAP_SHARE), log_ratios[first])
    return mixture.joined(laws, _GAP_SHARE)


def _multiplier(stratum: Stratum, cost: float) -> float:
    return _STIFFNESS * (cost + 1) / stratum.usual_deficit


def _cooled(
    stratum: Stratum,
    cost: float,
    rng: np.random.Generator,
    charges: Callable[[Array, Array], Array] | None = None,
) -> tuple[Array, Array]:
    """The last offsets and energies of independent random walks, as their temperature falls."""
    dimension, multiplier = stratum.moves.dimension, _multiplier(stratum, cost)

    def energies_at(offsets: Array) -> Array:
        states, statistics, costs = stratum.moves.displaced(offsets)
        energies = costs + multiplier * stratum.potentials(statistics)
        return energies if charges is None else energies + charges(states, statistics)

    hottest = 1 + 2 * cost / dimension
    offsets = rng.standard_normal((_CHAINS, dimension))
    offsets *= math.sqrt(hottest) * rng.uniform(0.5, 2, (_CHAINS, 1))
    energies, lengths = energies_at(offsets), np.full(_CHAINS, math.sqrt(hottest / dimension))
    steps = min(max(_STEPS_PER_DIMENSION * dimension, _LEAST_STEPS), _MOST_STEPS)
    steps = math.ceil(steps * min(max(cost / _USUAL_COST, 1), _MOST_LENGTHENING))
    for step, temperature in enumerate(np.geomspace(hottest, _LAST_TEMPERATURE, steps).tolist()):
        proposed = offsets + lengths[:, None] * rng.standard_normal(offsets.shape)
        rises = energies_at(proposed) - energies
        moved = rises < temperature * rng.standard_exponential(_CHAINS)
        offsets[moved], energies[moved] = proposed[moved], (energies + rises)[moved]
        lengths *= np.where(moved, _GROWTH, _SHRINKAGE)
        if step == steps // 2 and energies.min() > _HOPELESS * (cost + _MARGIN + dimension):
            break
    return offsets, energies


def _distinct_laws(
    moves: Moves, known: list[Moves], offsets: Array, energies: Array, cost: float
) -> list[Moves]:
    """The known laws, and one at each cheap minimum that no law before it covers."""
    states, statistics, costs = moves.displaced(offsets)
    ends, laws = Particles(states, statistics, np.zeros(len(states))), list(known)
    # The walks end about this far above their minima.
    wanted = energies < min(cost + moves.dimension, energies.min()) + _MARGIN + moves.dimension / 2
    reaches = _FLATNESS * (energies - energies.min()) + moves.dimension + _NEAR
    while True:
        if laws:
            wanted &= costs + laws[-1].log_ratios(states, statistics) > reaches
        if not wanted.any() or len(laws) >= _MOST_MINIMA:
            return laws
        best = int(np.where(wanted, energies, np.inf).argmin())
        laws.append(moves.fitted(ends.take(np.full(_DRAWS, best))))
        wanted[best] = False


def _refitted(
    mixture: Mixture, stratum: Stratum, multiplier: float, rng: np.random.Generator
) -> Mixture:
    """One round of the cross-entropy method: each law moves to the weighted mean of its draws."""
    laws: list[Moves] = []
    masses: list[float] = []
    for law, share in zip(mixture.laws, mixture.shares, strict=True):
        states, statistics = law.draw(rng, _DRAWS)
        particles = Particles(states, statistics, stratum.potentials(statistics))
        # The stratum's mass is split among the laws in proportion to their densities.
        logs = mixture.log_ratios(states, statistics) - multiplier * particles.deficits
        mass = np.logaddexp.reduce(logs) + math.log(share)
        while effective_share(logs) < _LEAST_EFFECTIVE:
            logs = logs * 0.6
        typical = resampled(particles, logs, _DRAWS, rng)[1]
        law = stratum.moves.fitted(typical)
        own, *others = (
            each.log_ratios(typical.states, typical.statistics).mean() for each in (law, *laws)
        )
        if others and min(others) < own + _SAME:
            nearest = int(np.argmin(others))
            masses[nearest] = np.logaddexp(masses[nearest], mass)
        else:
            laws.append(law)
            masses.append(mass)
    logs = np.array(masses)
    kept = np.flatnonzero(logs - logsumexp(logs) > math.log(_NEGLIGIBLE_SHARE))
    shares = softmax(_FLATTENING * logs[kept])
    return Mixture(
        [laws[index] for index in kept],
        shares,
        mixture.is_complete or len(kept) <= _MOST_MINIMA // 2,
    )
