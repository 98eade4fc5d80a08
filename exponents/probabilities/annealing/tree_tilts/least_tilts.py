"""The tilt of least ``D(Q || P)`` under which some pairs are as informative as some others.

This is sequential quadratic programming. Around the present tilt the divergence is quadratic in the
slopes, and the pairs' strengths are linear. Hildreth's method, which raises one multiplier at a
time, solves that problem. A tilt only shapes a proposal, so two digits are enough.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.tree_tilts.families import PairTilts
from exponents.runtime.kernels import kernel

# A search ends once a step moves a sample's mean by under this many standard deviations.
_SETTLED, _MOST_STEPS = 0.4, 20
# No step moves one row's mean by more standard deviations. Under 0.7 a Gaussian tilt stays a law.
_TRUSTED = 0.35
# The curvature of the strengths is left out, so later steps are damped lest they swing.
_DAMPING = 0.75
_MOST_SWEEPS, _SWEEP_PRECISION = 60, 1e-5
_LEAST_VARIANCE = 1e-12


class Demands(NamedTuple):
    """For each tilt, the pairs that must be at least as informative as some others."""

    #: ``[tilt, winner]``: the pairs that win, and the signs of their correlations.
    winners: Array
    signs: Array
    #: ``[tilt, loser]``: other pairs.
    losers: Array
    #: ``[tilt, winner, loser]``: whether the one must reach the other.
    reaches: Array

    def take(self, chosen: Array) -> "Demands":
        return Demands(*(each[chosen] for each in self))


class LeastTilts(NamedTuple):
    """Slopes, the signed strength of every pair, and the cost ``n D(Q || P)``."""

    slopes: Array
    strengths: Array
    costs: Array


class LinearStrengths(NamedTuple):
    """Some pairs' strengths near a tilt, as functions of the means of some entries of ``s``."""

    entries: Array
    strengths: Array
    gradients: Array
    covariances: Array
    #: The strengths of all pairs, and ``D(Q || P)``.
    of_all: Array
    divergences: Array


def linear_strengths(family: PairTilts, slopes: Array, pairs: Array) -> LinearStrengths:
    """Expand the strengths of each tilt's own ``pairs``, which must be distinct."""
    count, width = pairs.shape
    squares = len(family.places) + np.arange(family.nodes)
    entries = np.hstack([pairs, np.broadcast_to(squares, (count, family.nodes))])
    means, covariances, log_sums = family.moments(slopes, entries)
    tilts, own = np.arange(count)[:, None], np.arange(width)
    of_all = family.strengths(*means.T[family.places.T].mT)
    by_both, *by_ends = family.derivatives(*means[tilts, np.moveaxis(family.places[pairs], 2, 0)])
    gradients = np.zeros((count, width, entries.shape[1]))
    gradients[:, own, own] = by_both
    for end, by_end in zip(np.moveaxis(family.ends[pairs], 2, 0), by_ends, strict=True):
        gradients[tilts, own, width + end] = by_end
    divergences = np.vecdot(slopes, means) - log_sums
    return LinearStrengths(
        entries, of_all[tilts, pairs], gradients, covariances, of_all, divergences
    )


def least_tilts(family: PairTilts, demands: Demands, starts: Array) -> LeastTilts:
    """Search from the slopes ``starts``, which may concern only the pairs of the demands."""
    count = len(starts)
    found = LeastTilts(starts.copy(), np.empty((count, len(family.places))), np.empty(count))
    unsettled = np.arange(count)
    for step in range(_MOST_STEPS):
        own = demands.take(unsettled)
        near = linear_strengths(
            family, found.slopes[unsettled], np.hstack([own.winners, own.losers])
        )
        slopes = found.slopes[unsettled[:, None], near.entries]
        changes = _quadratic_solution(near, own, slopes) - slopes
        shifts = np.vecdot(near.covariances, changes[:, None])
        lengths = np.sqrt(np.abs(np.vecdot(changes, shifts)))
        divergences = near.divergences + np.vecdot(slopes, shifts) + lengths**2 / 2
        found.costs[unsettled], found.strengths[unsettled] = family.rows * divergences, near.of_all
        excess = np.maximum(lengths / _TRUSTED, np.abs(changes).max(axis=1) / family.largest_step)
        changes /= np.maximum(excess, 1 / _DAMPING if step > 1 else 1)[:, None]
        found.slopes[unsettled[:, None], near.entries] += changes
        if not len(unsettled := unsettled[lengths * family.rows**0.5 > _SETTLED]):
            break
    return found


def _quadratic_solution(near: LinearStrengths, demands: Demands, slopes: Array) -> Array:
    """The slopes on the entries that would meet the demands if the strengths were linear."""
    signs = np.hstack([demands.signs, np.ones(demands.losers.shape)])
    gradients = near.gradients * signs[..., None]
    responses = gradients @ near.covariances
    untilted = signs * near.strengths - np.vecdot(responses, slopes[:, None])
    pulls = np.zeros(signs.shape)
    _hildreth(untilted, responses @ gradients.mT, demands.reaches, pulls)
    return (pulls[:, None] @ gradients)[:, 0]


@kernel
def _hildreth(strengths: Array, covariances: Array, reaches: Array, pulls: Array) -> None:
    """The least ``pulls' C pulls`` such that ``strengths + C pulls`` meets the demands.

    The winners come first. Each must reach both its loser's strength and minus that.
    """
    winners, losers = reaches.shape[1], reaches.shape[2]
    multipliers = np.empty((winners, losers, 2))
    for tilt in range(len(strengths)):
        now, covariance, total = strengths[tilt], covariances[tilt], 0.0
        multipliers[:] = 0
        for _ in range(_MOST_SWEEPS):
            moved = 0.0
            for demand in range(2 * winners * losers):
                winner, place, side = demand // (2 * losers), demand // 2 % losers, demand % 2
                if not reaches[tilt, winner, place]:
                    continue
                loser, sign = winners + place, 1.0 - 2 * side
                variance = covariance[winner, winner] + covariance[loser, loser]
                variance = max(variance - 2 * sign * covariance[winner, loser], _LEAST_VARIANCE)
                rise = (sign * now[loser] - now[winner]) / variance
                rise = max(rise, -multipliers[winner, place, side])
                if rise != 0:
                    multipliers[winner, place, side] += rise
                    pulls[tilt, winner] += rise
                    pulls[tilt, loser] -= sign * rise
                    moved += rise * rise * variance
                    for pair in range(len(now)):
                        now[pair] += rise * (
                            covariance[winner, pair] - sign * covariance[loser, pair]
                        )
            total += moved
            if moved <= _SWEEP_PRECISION * total:
                break
