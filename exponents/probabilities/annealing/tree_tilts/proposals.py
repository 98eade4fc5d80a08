"""What the sampler asks of a random choice of wrong trees."""

import abc
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.tree_tilts.families import PairTilts
from exponents.probabilities.annealing.tree_tilts.least_tilts import (
    Demands,
    least_tilts,
    linear_strengths,
)
from exponents.probabilities.annealing.verdicts import Verdicts

# Costs are only estimates, so an option's chance follows this power of ``exp(-cost)``. A share of
# the choices follows a far lower power, in case an estimate is off by many nats.
_FLATTENING, _CAUTIOUS_FLATTENING, _CAUTIOUS_SHARE = 0.6, 0.2, 0.15
_LEAST_VARIANCE = 1e-12
SIGNS = np.array([1.0, -1.0])


class Ways(NamedTuple):
    """Ways of erring that were drawn at random, and the tilt of each."""

    slopes: Array
    strengths: Array
    #: ``n D(Q || P)``, and the logarithm of the chance with which the way was drawn.
    costs: Array
    log_chances: Array
    #: ``[way, test]``: in each of its samples this pair has this sign, and reaches that pair.
    winners: Array
    signs: Array
    losers: Array
    #: ``[way, test, pair]``: the pairs of which the winner is the best.
    rivals: Array

    def take(self, chosen: Array) -> "Ways":
        return Ways(*(each[chosen] for each in self))

    def joined(self, other: "Ways") -> "Ways":
        return Ways(*map(np.concatenate, zip(self, other, strict=True)))

    @property
    def names(self) -> Array:
        """Equal exactly for the same way."""
        rivals = np.packbits(self.rivals[:, 0], axis=1)
        return row_names(self.winners, self.signs, self.losers, rivals)


def row_names(*tables: Array) -> Array:
    """A value for each row of some tables of small integers, by which rows can be compared."""
    rows = np.hstack(tables, dtype=np.int16, casting="unsafe")
    return rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()


class WayProposal(abc.ABC):
    """Splits an error into ways, far too many to list, and draws the likely ones most often."""

    #: The crossovers that a way takes, and a guess at the time to draw one.
    crossovers: int
    seconds: float

    def __init__(self, family: PairTilts, verdicts: Verdicts) -> None:
        self.family, self.verdicts = family, verdicts
        pairs = np.arange(len(family.places))
        near = linear_strengths(family, np.zeros((1, len(family.ends))), pairs[None])
        #: The signed strengths of the pairs under the model, and their covariances in one row.
        self.strengths = near.strengths[0]
        self._covariances = (near.gradients @ near.covariances @ near.gradients.mT)[0]
        #: ``[winner, sign, loser]``: what a crossover costs at the model, over its rough cost.
        self._corrections = np.ones((len(pairs), len(SIGNS), len(pairs)))

    def calibrate(self, winners: Array, losers: Array) -> None:
        """Solve some crossovers, if their rough costs could be far too high."""
        if self.family.has_normal_tails:
            return
        winners, losers = (np.repeat(each, len(SIGNS))[:, None] for each in (winners, losers))
        signs = np.resize(SIGNS, winners.shape)
        demands = Demands(winners, signs, losers, np.ones((len(signs), 1, 1), dtype=bool))
        starts = np.zeros((len(signs), len(self.family.ends)))
        solved = least_tilts(self.family, demands, starts).costs
        rough = self.rough_costs(self.strengths[None], winners.T, signs.T, losers.T)[0]
        places = winners[:, 0], (signs[:, 0] < 0).astype(int), losers[:, 0]
        self._corrections[places] = (1 + solved.clip(0)) / (1 + rough)

    @abc.abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Ways:
        """Independent ways."""

    def draw_near(self, rng: np.random.Generator, strengths: Array) -> Ways:
        """For each of some tilts, a way that is cheap there. Its chance is not known."""
        return self.draw(rng, len(strengths))

    @abc.abstractmethod
    def shares(self, ways: Ways, keys: Array, learnt: Array) -> Array:
        """The share of each sample that belongs to its way, given that the signs are right.

        The shares of a sample with a wrong tree add up to 1 over all ways.
        """

    def paths(self, trees: Array) -> Array:
        """``[..., pair, place]``: is the edge at that place of a tree on the pair's path?"""
        incidences = np.subtract(*np.eye(self.family.nodes)[:, 1:][self.family.scores.pairs.T])
        return np.abs(incidences @ np.linalg.inv(incidences[trees])) > 0.5

    def rough_costs(self, strengths: Array, winners: Array, signs: Array, losers: Array) -> Array:
        """Of one crossover each, in the normal approximation around some tilts' ``strengths``.

        The other arguments broadcast together, with the tilt as their first axis.
        """
        tilts = np.arange(len(strengths)).reshape(-1, *[1] * (np.ndim(losers) - 1))
        of_losers, variances = strengths[tilts, losers], self._covariances.diagonal()
        gaps = np.maximum(np.abs(of_losers) - signs * strengths[tilts, winners], 0)
        shared = signs * np.sign(of_losers) * self._covariances[winners, losers]
        spreads = np.maximum(variances[winners] + variances[losers] - 2 * shared, _LEAST_VARIANCE)
        corrections = self._corrections[winners, (signs < 0).astype(int), losers]
        # A large rate grows only with the logarithm of its normal approximation.
        return self.family.rows / 2 * np.log1p(gaps**2 / spreads) * corrections


def log_chances(costs: Array) -> Array:
    """Of the options along the last axis, from estimates of their costs."""
    return np.logaddexp(
        np.log1p(-_CAUTIOUS_SHARE) + log_softmax(-_FLATTENING * costs, axis=-1),
        np.log(_CAUTIOUS_SHARE) + log_softmax(-_CAUTIOUS_FLATTENING * costs, axis=-1),
    )
