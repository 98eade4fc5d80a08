"""A tilt of the model for each likely way of losing ``k`` edges, for importance sampling.

Such an error has hundreds of modes, and a population keeps only a few. But they can be listed. Add
the false pairs to the true tree one by one: each displaces one edge at most. So every such error
holds a tree that lacks exactly ``k`` true edges, each of them no more informative than any pair on
its path in that tree. A tree's tilt is the law ``Q`` of least ``D(Q || P)`` with that property.

The trees are found by a beam search, one lost edge at a time. Pairs are compared by their strength
``sqrt(2 n I)``, whose variance changes little with the tilt.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.pair_tilts import PairTilts, TiltMixture

# The dual ascent takes so many steps, of these lengths in the multipliers and in the slopes.
_STEPS, _MULTIPLIER_STEP, _SLOPE_STEP = 30, 0.4, 0.5
# No step of a multiplier asks for a rise of more than this share of the lost edge's strength.
_LARGEST_GAP = 0.25
# Trees are solved in batches, the likeliest first, until a batch adds this share of the mass.
_BATCH, _NEGLIGIBLE_SHARE = 256, 1e-3
# The search is given up beyond the first number of trees, and extends at most the second.
_MOST_TREES, _BEAM = 12_000, 1024
# Tilts get this power of their masses, which lack the factors that are not exponential.
_FLATTENING = 0.8
# A strength below this is noise, and two strengths differ by at least this variance.
_LEAST_STRENGTH, _LEAST_VARIANCE = 1.0, 1e-9


class TiltedTrees(NamedTuple):
    """Trees as masks over the pairs; their slopes, strengths of pairs, and ``n D(Q || P)``."""

    trees: Array
    slopes: Array
    strengths: Array
    costs: Array

    def take(self, chosen: Array) -> "TiltedTrees":
        return TiltedTrees(*(each[chosen] for each in self))


class WrongTreeSearch:
    """``true`` masks the ``pairs``, and ``scores`` holds their ``n I`` in samples of the model."""

    def __init__(self, family: PairTilts, pairs: Array, true: Array, scores: Array) -> None:
        self._family, self._true = family, true
        nodes = np.eye(pairs.max() + 1)
        self._incidences = (nodes[pairs[:, 0]] - nodes[pairs[:, 1]])[:, 1:]
        covariance = np.cov(np.sqrt(2 * scores.clip(0)).T)
        variances = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
        #: Of the difference between the strengths of two pairs.
        self._variances = variances.clip(_LEAST_VARIANCE)
        self._to_slopes = np.eye(len(family.lower[0]))[family.places.ravel()]

    def mixture(self, lost: int, stop: Array) -> TiltMixture | None:
        """The tilts for ``lost`` edges; None if too many trees matter."""
        found = self._solved(self._true[None])
        for level in range(1, lost + 1):
            trees, parts = self._extensions(found), []
            for first in range(0, min(len(trees), _BEAM if level < lost else _MOST_TREES), _BATCH):
                if stop[0]:
                    return None
                parts.append(self._solved(trees[first : first + _BATCH]))
                found = TiltedTrees(*map(np.concatenate, zip(*parts, strict=True)))
                log_share = logsumexp(-parts[-1].costs) - logsumexp(-found.costs)
                if level == lost and log_share < math.log(_NEGLIGIBLE_SHARE):
                    break
            if not parts or (level == lost and len(found.costs) >= _MOST_TREES):
                return None
        found = found.take(np.argsort(-found.costs))
        found = found.take(np.cumsum(softmax(-found.costs)) > _NEGLIGIBLE_SHARE**2 * _BATCH)
        return TiltMixture(self._family, found.slopes, softmax(-_FLATTENING * found.costs))

    def _paths(self, trees: Array) -> tuple[Array, Array]:
        """The edges of each tree, and ``[tree, pair, edge]``: is the edge on the pair's path?"""
        edges = np.nonzero(trees)[1].reshape(len(trees), -1)
        return edges, np.abs(self._incidences @ np.linalg.inv(self._incidences[edges])) > 0.5

    def _extensions(self, found: TiltedTrees) -> Array:
        """The trees that lack one more true edge, by rising cost in a normal approximation."""
        edges, paths = self._paths(found.trees)
        allowed = paths & ~self._true[:, None] & self._true[edges][:, None]
        tree, pair, place = np.nonzero(allowed)
        edge, strengths = edges[tree, place], found.strengths
        weakest = np.where(paths, np.take_along_axis(strengths, edges, 1)[:, None], np.inf)
        rises = [
            (strengths[tree, edge] - strengths[tree, other]).clip(0) ** 2
            / (2 * self._variances[edge, other])
            for other in (pair, edges[tree, weakest.argmin(axis=2)[tree, pair]])
        ]
        order = np.argsort(found.costs[tree] + np.maximum(*rises))[: 4 * _MOST_TREES]
        trees, rows = found.trees[tree[order]], np.arange(len(order))
        trees[rows, edge[order]], trees[rows, pair[order]] = False, True
        packed = np.packbits(trees, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        return trees[np.sort(np.unique(keys, return_index=True)[1])]

    def _solved(self, trees: Array) -> TiltedTrees:
        """By dual ascent, with a multiplier for each lost edge and each pair on its path."""
        family, rows = self._family, np.arange(len(trees))[:, None]
        edges, paths = self._paths(trees)
        lost = np.nonzero(self._true & ~trees)[1].reshape(len(trees), -1)
        compared, variances = paths[rows, lost], self._variances[lost[..., None], edges[:, None]]
        multipliers = np.zeros(compared.shape)
        slopes = np.zeros((len(trees), len(family.lower[0])))
        means, log_sums = family.moments(slopes)
        for _ in range(_STEPS):
            informations, derivatives = family.informations(*means.T[family.places].mT)
            strengths = np.sqrt(2 * family.rows * informations.clip(0))
            of_lost = strengths[rows, lost][..., None]
            gaps = np.minimum(of_lost - strengths[rows, edges][:, None], _LARGEST_GAP * of_lost)
            multipliers = compared * (multipliers + _MULTIPLIER_STEP * gaps / variances).clip(0)
            pulls = np.zeros(trees.shape)
            pulls[rows, edges], pulls[rows, lost] = multipliers.sum(1), -multipliers.sum(2)
            pulls /= strengths.clip(_LEAST_STRENGTH)
            wanted = np.hstack([pulls * each for each in derivatives]) @ self._to_slopes
            proposed = slopes + _SLOPE_STEP * (wanted - slopes)
            then_means, then_sums = family.moments(proposed)
            valid = np.isfinite(then_sums)
            slopes[valid], means[valid] = proposed[valid], then_means[valid]
            log_sums[valid] = then_sums[valid]
            multipliers[~valid] /= 2
        # A tilt that falls short of its comparisons is charged for the rest of the way.
        gaps = compared * (of_lost - strengths[rows, edges][:, None]).clip(0)
        rest = (multipliers * gaps + gaps**2 / (2 * variances)).max(axis=2).sum(axis=1)
        costs = family.rows * (np.vecdot(slopes, means) - log_sums) + rest
        return TiltedTrees(trees, slopes, strengths, costs)
