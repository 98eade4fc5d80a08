"""Tilted laws for the statistics of a crossover's three or four nodes.

A proposal is a list of components, each of which belongs to one crossover. Every crossover has
one component for each of its tilts, or several, and one for the model itself, which keeps the
weights bounded. The axes of a statistic start with the two ends of the rival pair.
"""

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from exponents.exact.tilts import Tilt
from exponents.formulas.arithmetic import Array
from exponents.simulation.count_keys import information_keys
from exponents.simulation.gaussian_statistics import white_roots
from exponents.simulation.running import OutOfReach

_OWN_SHARE = 0.03
_MOST_CELLS = 2**25


@dataclass(frozen=True)
class Crossover:
    """A rival pair overtaking an edge, with the cheap ways in which it can.

    ``nodes`` is the pair, shared node first, then the edge's other nodes. The model's ``joint``
    and the ``tilted`` ones have their axes in that order.
    """

    edge: tuple[int, int]
    nodes: tuple[int, ...]
    joint: Array
    tilts: tuple[Tilt, ...]
    tilted: tuple[Array, ...]

    @classmethod
    def of(cls, model: Any, tilts: Sequence[Tilt]) -> "Crossover":
        edge, pair = tilts[0].edge, tilts[0].pair
        shared_first = sorted(pair, key=lambda node: node not in edge)
        nodes = (*shared_first, *(node for node in edge if node not in pair))
        tilted = []
        for tilt in tilts:
            axes, joint = [list(tilt.positions).index(node) for node in nodes], tilt.joint
            gaussian = model.family == "gaussian"
            tilted.append(joint[np.ix_(axes, axes)] if gaussian else joint.transpose(axes))
        return cls(edge, nodes, model.joint_at(nodes), tuple(tilts), tuple(tilted))


class Proposal(abc.ABC):
    """Components sorted by ``owners``, the crossover of each, with a ``prior`` share of trials."""

    #: Each crossover's nodes, one for each axis of its statistic.
    nodes: Array
    #: The size of one statistic, and a guess at the time to draw and weigh it.
    cells: int
    seconds: float

    def __init__(self, crossovers: Sequence[Crossover], n: int) -> None:
        self.n, self.axes = n, max(len(each.nodes) for each in crossovers)
        self.least_rate = min(tilt.rate for each in crossovers for tilt in each.tilts)
        owners, shares = [], []
        for index, crossover in enumerate(crossovers):
            excesses = [n * (tilt.rate - self.least_rate) for tilt in crossover.tilts]
            # Prefactors are unknown, so the dearer tilts get more than their exponential share.
            own = [math.exp(-excess) * (1 + excess) + 1e-12 for excess in excesses]
            shares += [_OWN_SHARE * sum(own), *own]
            owners += [index] * (1 + len(own))
        self.owners, self.prior = np.array(owners), np.array(shares) / sum(shares)

    @abc.abstractmethod
    def draw(self, rng: np.random.Generator, components: Array) -> tuple[Array, Array]:
        """A statistic from each component, and the sign of ``I(pair) - I(edge)`` in it."""

    @abc.abstractmethod
    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        """``log(component / model)`` at ``statistics[rows]``."""

    def in_model_units(self, statistics: Array, owners: Array) -> Array:
        """Statistics as ``keys_given`` takes them."""
        return statistics


class GaussianProposal(Proposal):
    """Wishart laws. A statistic is a root of the scatter matrix, whitened by the model."""

    def __init__(self, crossovers: Sequence[Crossover], n: int) -> None:
        super().__init__(crossovers, n)
        self.cells, self.seconds = self.axes**2, 1e-6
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
        self._offsets = (n - 1) / 2 * np.log1p(excess).sum(axis=1)

    def _padded(self, covariance: Array) -> Array:
        padded = np.eye(self.axes)
        padded[: len(covariance), : len(covariance)] = covariance
        return padded

    def draw(self, rng: np.random.Generator, components: Array) -> tuple[Array, Array]:
        white = self._roots[components] @ white_roots(rng, len(components), self.axes, self.n - 1)
        owners = self.owners[components]
        roots = self.in_model_units(white, owners)
        edge_end = np.where(self._touching[owners, None], roots[:, 0], roots[:, -1])
        gaps = _squared_cosine(roots[:, 0], roots[:, 1]) - _squared_cosine(roots[:, 2], edge_end)
        return white, np.sign(gaps)

    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        scatter = (statistics @ statistics.mT.copy()).reshape(len(statistics), self.cells)
        return self._offsets[components] - _dot(scatter[rows], self._slopes[components])

    def in_model_units(self, statistics: Array, owners: Array) -> Array:
        return self._factors[owners] @ statistics


class DiscreteProposal(Proposal):
    """Multinomial laws, some with the rival pair's table overdispersed by a Dirichlet law.

    A pair can gain information in many directions at nearly one cost. Given the crossover, its
    table therefore varies up to ``1 / (1 - multiplier)`` times as much as under the tilt, and the
    tilt alone would give weights of infinite variance. Each tilt comes with a ladder of spreads.
    """

    def __init__(self, crossovers: Sequence[Crossover], n: int) -> None:
        super().__init__(crossovers, n)
        self.size = size = max(max(each.joint.shape) for each in crossovers)
        self.cells = size**self.axes
        if self.cells * len(self.owners) > _MOST_CELLS:
            raise OutOfReach(
                f"{len(crossovers):,} crossovers with {self.cells:,} cells each are too many for "
                "importance sampling; take method='simulate'"
            )
        self.seconds = 1e-6 + 1e-7 * self.cells
        self.nodes = np.array([(*each.nodes, each.nodes[0])[: self.axes] for each in crossovers])
        own = np.array([self._padded(each.joint) for each in crossovers])[self.owners]
        laws = [self._padded(law) for each in crossovers for law in (each.joint, *each.tilted)]
        # One sample's worth of the model fills the cells that a minimiser leaves empty.
        tables = np.maximum(laws, 0) * (own > 0) * n + own
        tables /= tables.sum(axis=(1, 2), keepdims=True)
        self._pair, possible = tables.sum(axis=2), own > 0
        self._rest = tables / np.where(self._pair > 0, self._pair, 1)[..., None]
        self._slopes = np.log(np.where(possible, tables, 1) / np.where(possible, own, 1))
        self._slopes = self._slopes.reshape(len(tables), -1)
        ladders = [self._ladder(tilt) for each in crossovers for tilt in (None, *each.tilts)]
        self._laws = np.repeat(np.arange(len(ladders)), list(map(len, ladders)))
        spreads, shares = np.concatenate(ladders).T
        self.owners, self.prior = self.owners[self._laws], self.prior[self._laws] * shares
        self._spread = spreads > 1
        self._alphas = (
            self._pair[self._laws] * (n / np.where(self._spread, spreads - 1, 1))[:, None]
        )

    def _padded(self, table: Array) -> Array:
        """One row for each cell of the pair. A missing fourth node is a copy of the first."""
        padded = np.zeros((self.size,) * table.ndim)
        padded[tuple(map(slice, table.shape))] = table
        if table.ndim < self.axes:
            padded = padded[..., None] * np.eye(self.size)[:, None, None]
        return padded.reshape(self.size**2, -1)

    def _ladder(self, tilt: Tilt | None) -> list[tuple[float, float]]:
        """Factors by which the variance of the pair's table grows, each with its share."""
        if tilt is None:
            return [(1, 1)]
        if self.size == 2:
            return [(1, 0.85), (3, 0.15)]
        room = 1 - tilt.multiplier if tilt.multiplier < 1 else 0
        widest, step = 1 / max(room, 1 / (2 + self.n * tilt.rate)), 1 + 2.5 / self.size
        spreads = np.geomspace(1, widest, 2 + int(math.log(widest, step)))
        return [(spread, 1 / len(spreads)) for spread in spreads]

    def draw(self, rng: np.random.Generator, components: Array) -> tuple[Array, Array]:
        laws, spread = self._laws[components], self._spread[components]
        pair = self._pair[laws]
        masses = rng.standard_gamma(self._alphas[components[spread]]) + 1e-300 * pair[spread]
        pair[spread] = masses / masses.sum(axis=1, keepdims=True)
        pair_counts = rng.multinomial(self.n, pair)
        counts = rng.multinomial(pair_counts, self._rest[laws]).reshape(
            -1, *[self.size] * self.axes
        )
        edge_counts = np.einsum("tabc->tac" if self.axes == 3 else "tabcd->tcd", counts)
        keys = self._keys(np.stack([pair_counts.reshape(edge_counts.shape), edge_counts], axis=1))
        return counts, np.sign(keys[:, 0] - keys[:, 1])

    def _keys(self, tables: Array) -> Array:
        """The keys of two tables a trial, laid out as the counts of four nodes."""
        kept = self.size - 1
        counts, states = np.zeros((len(tables), 4 * kept, 4 * kept), np.int64), np.arange(kept)
        for index in range(2):
            first, second, table = 2 * index * kept, (2 * index + 1) * kept, tables[:, index]
            counts[:, second : second + kept, first:second] = table[:, :-1, :-1]
            counts[:, second + states, second + states] = np.einsum("tab->ta", table[:, :-1])
            counts[:, first + states, first + states] = np.einsum("tab->tb", table[..., :-1])
        return information_keys(counts, kept * np.arange(5), np.array([[1, 0], [3, 2]]), self.n)

    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        counts = statistics.reshape(len(statistics), self.cells).astype(float)
        ratios = _dot(counts[rows], self._slopes[self._laws[components]])
        spread = np.flatnonzero(self._spread[components])
        pair_counts = np.einsum("tab->ta", counts.reshape(-1, *self._rest.shape[1:]))[rows[spread]]
        ratios[spread] += _dirichlet_gain(pair_counts, self._alphas[components[spread]], self.n)
        return ratios


def _dirichlet_gain(counts: Array, alphas: Array, n: int) -> Array:
    """The log ratio of a Dirichlet-multinomial law to the multinomial law with its mean."""

    def rising(start: Array, steps: Any) -> Array:
        return gammaln(start + steps) - gammaln(start) - steps * np.log(start)

    cells = rising(np.maximum(alphas, 1e-300), counts * (alphas > 0))
    return np.einsum("ta->t", cells) - rising(np.einsum("ta->t", alphas), n)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("ti,ti->t", first, second)


def _squared_cosine(first: Array, second: Array) -> Array:
    return _dot(first, second) ** 2 / (_dot(first, first) * _dot(second, second))
