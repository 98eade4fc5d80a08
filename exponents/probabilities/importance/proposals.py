"""Tilted laws for the statistics of a crossover's three or four nodes.

A proposal is a list of components, each of which belongs to one crossover. Every crossover has
one component for each of its tilts, or several, and one for the model itself, which keeps the
weights bounded. The axes of a statistic start with the two ends of the rival pair.
"""

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.model import Model
from exponents.probabilities.trials.gaussian_statistics import white_roots
from exponents.rates.minimisers import Tilt

# The share of trials drawn from the model itself, which bounds every weight by its reciprocal.
_OWN_SHARE = 0.03
# The measured cost of drawing and weighing one Gaussian statistic.
_WISHART_SECONDS = 1e-6


@dataclass(frozen=True)
class TiltedCrossover:
    """A rival pair overtaking an edge, with the cheap ways in which it can.

    ``nodes`` is the pair, shared node first, then the edge's other nodes. The model's ``joint``
    and the ``tilted`` ones have their axes in that order. The pair wins even where it trails the
    edge by ``penalty_gap`` nats.
    """

    edge: tuple[int, int]
    nodes: tuple[int, ...]
    joint: Array
    tilts: tuple[Tilt, ...]
    tilted: tuple[Array, ...]
    penalty_gap: float = 0.0

    @classmethod
    def of(cls, model: Model, tilts: Sequence[Tilt]) -> Self:
        edge, pair = tilts[0].edge, tilts[0].pair
        shared_first = sorted(pair, key=lambda node: node not in edge)
        nodes = (*shared_first, *(node for node in edge if node not in pair))
        tilted = []
        for tilt in tilts:
            axes, joint = [list(tilt.positions).index(node) for node in nodes], tilt.joint
            tilted.append(joint[np.ix_(axes, axes)] if model.is_gaussian else joint.transpose(axes))
        return cls(edge, nodes, model.joint_at(nodes), tuple(tilts), tuple(tilted))

    @property
    def rates(self) -> list[float]:
        """Each tilt's rate, to first order in ``penalty_gap``."""
        if not self.penalty_gap:
            return [tilt.rate for tilt in self.tilts]
        gains = (min(tilt.multiplier, 1) * self.penalty_gap for tilt in self.tilts)
        return [max(0.0, tilt.rate - gain) for tilt, gain in zip(self.tilts, gains, strict=True)]


class Proposal(abc.ABC):
    """Components sorted by ``owners``, the crossover of each, with a ``prior`` share of trials."""

    #: Each crossover's nodes, one for each axis of its statistic.
    nodes: Array
    #: The size of one statistic, and a guess at the time to draw and weigh it.
    cells: int
    seconds: float

    def __init__(self, crossovers: Sequence[TiltedCrossover], n: int) -> None:
        self.n, self.axes = n, max(len(each.nodes) for each in crossovers)
        self.least_rate = min(rate for each in crossovers for rate in each.rates)
        owners, shares = [], []
        for index, crossover in enumerate(crossovers):
            excesses = [n * (rate - self.least_rate) for rate in crossover.rates]
            # Prefactors are unknown, so the dearer tilts get more than their exponential share.
            own = [math.exp(-excess) * (1 + excess) + 1e-12 for excess in excesses]
            shares += [_OWN_SHARE * sum(own), *own]
            owners += [index] * (1 + len(own))
        self.owners, self.prior = np.array(owners), np.array(shares) / sum(shares)

    @abc.abstractmethod
    def draw(self, rng: np.random.Generator, components: Array) -> tuple[Array, Array]:
        """A statistic from each component, and the sign of the pair's lead over the edge."""

    @abc.abstractmethod
    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        """``log(component / model)`` at ``statistics[rows]``."""

    def in_model_units(self, statistics: Array, owners: Array) -> Array:
        """Statistics as ``ranked_given`` takes them."""
        return statistics


class GaussianProposal(Proposal):
    """Wishart laws. A statistic is a root of the scatter matrix, whitened by the model."""

    def __init__(self, crossovers: Sequence[TiltedCrossover], n: int, centred: bool = True) -> None:
        super().__init__(crossovers, n)
        #: Correlations are centred; raw products are not.
        self._centred, self._freedom = centred, n - 1 if centred else n
        self.cells, self.seconds = self.axes**2, _WISHART_SECONDS
        self.nodes = np.array([(*each.nodes, -1)[: self.axes] for each in crossovers])
        self._touching = np.array([len(each.nodes) == 3 for each in crossovers])
        self._factors = np.linalg.cholesky([self._padded(each.joint) for each in crossovers])
        laws = [self._padded(law) for each in crossovers for law in (each.joint, *each.tilted)]
        whiten = np.linalg.inv(self._factors)[self.owners]
        variances, axes = np.linalg.eigh(whiten @ np.array(laws) @ whiten.mT)
        self._roots = axes * np.sqrt(variances)[:, None]
        # Both terms of the ratio are built from the same small numbers, so n may be huge.
        excess = 1 / variances - 1
        self._slopes = ((axes * excess[:, None]) @ axes.mT / 2).reshape(len(laws), -1)
        self._offsets = self._freedom / 2 * np.log1p(excess).sum(axis=1)

    def _padded(self, covariance: Array) -> Array:
        padded = np.eye(self.axes)
        padded[: len(covariance), : len(covariance)] = covariance
        return padded

    def draw(self, rng: np.random.Generator, components: Array) -> tuple[Array, Array]:
        white = self._roots[components] @ white_roots(
            rng, len(components), self.axes, self._freedom
        )
        owners = self.owners[components]
        roots = self.in_model_units(white, owners)
        edge_end = np.where(self._touching[owners, None], roots[:, 0], roots[:, -1])
        score = _squared_cosine if self._centred else _product_size
        gaps = score(roots[:, 0], roots[:, 1]) - score(roots[:, 2], edge_end)
        return white, np.sign(gaps)

    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        scatter = (statistics @ statistics.mT.copy()).reshape(len(statistics), self.cells)
        return self._offsets[components] - row_products(scatter[rows], self._slopes[components])

    def in_model_units(self, statistics: Array, owners: Array) -> Array:
        return self._factors[owners] @ statistics


def row_products(first: Array, second: Array) -> Array:
    return np.einsum("ti,ti->t", first, second)


def _product_size(first: Array, second: Array) -> Array:
    return np.abs(row_products(first, second))


def _squared_cosine(first: Array, second: Array) -> Array:
    return row_products(first, second) ** 2 / (
        row_products(first, first) * row_products(second, second)
    )
