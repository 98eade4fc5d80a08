"""The empirical informations of a discrete sample, drawn from its counts alone."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.noisy import NoisyTree
from exponents.probabilities.trials.count_kernels import packed_counts, split_counts
from exponents.probabilities.trials.count_keys import (
    MOST_TABULATED,
    information_key,
    information_keys,
)
from exponents.runtime.checks import within_limit
from exponents.runtime.random_bits import fresh_seed

MOST_SAMPLES = 10**12
MOST_STATES = 5000
_MOST_SECONDS = 100
_BATCH_CELLS = 2**17
_SMALL_TABLE = 2**18


@dataclass(frozen=True)
class Factorisation:
    """A distribution as one conditional table a node, with the nodes in the order of drawing.

    A table has a row for each state of the node's parent or, with ``whole_past``, for each
    joint state of all earlier nodes. ``observed`` lists the nodes that a learner sees.
    """

    parents: Array
    tables: tuple[Array, ...]
    observed: Array
    whole_past: bool

    @classmethod
    def of_tree(cls, tree: DiscreteTree, observed: Array) -> Self:
        order = tree.forest.order
        places, parents = np.argsort(order), tree.forest.parents[order]
        tables = tuple(tree.conditional_at(node) for node in order.tolist())
        return cls(np.where(parents < 0, -1, places[parents]), tables, places[observed], False)

    @classmethod
    def of_table(cls, table: Array) -> Self:
        tables = []
        for size in reversed(table.shape):
            tables.append(table.reshape(-1, size))
            table = tables[-1].sum(axis=1)
        nodes = np.arange(len(tables))
        return cls(nodes - 1, tuple(_normalised(rows) for rows in tables[::-1]), nodes, True)

    @property
    def sizes(self) -> Array:
        return np.array([table.shape[1] for table in self.tables])

    def splitting_seconds(self, n: int) -> float:
        patterns = np.exp(np.minimum(np.cumsum(np.log(self.sizes)), math.log(n)))
        return float(patterns @ (40e-9 + 0.5e-9 * np.arange(len(patterns))))

    def packing_seconds(self, n: int) -> float:
        if self.whole_past:
            return math.inf
        dealt = sum(table.size - len(table) for table in self.tables)
        overlaps = float((self.sizes[self.observed] - 1).sum()) ** 2 / 2
        return math.ceil(n / 512) * (dealt * 30e-9 + overlaps * 0.5e-9) + overlaps * 3e-9

    def hazards(self, nodes: Array, states: Array) -> Array:
        """The kernels' hazards for each row of evidence: ``nodes`` hold ``states``."""
        below: list[Any] = [1.0] * len(self.tables)
        hazards = []
        for node, table in reversed(list(enumerate(self.tables))):
            differs = states[..., None] != np.arange(table.shape[1])
            allowed = ~(differs & (nodes == node)[..., None]).any(axis=1)
            weights = table * allowed[:, None] * below.pop()
            tails = np.cumsum(weights[..., ::-1], axis=2)[..., ::-1]
            hazard = np.divide(weights, tails, out=np.ones(tails.shape), where=tails > 0)
            hazards.append(hazard.reshape(len(nodes), -1))
            if (parent := self.parents[node]) >= 0:
                shape = len(nodes), -1, self.tables[parent].shape[1]
                below[parent] = below[parent] * tails[..., 0].reshape(shape)
        return np.hstack(hazards[::-1])


class DiscreteStatistics:
    """Draws the keys of all pairs among ``positions``, in the order of `judge`."""

    def __init__(self, model: Any, positions: Array, n: int) -> None:
        within_limit(n, MOST_SAMPLES, "samples in a discrete trial")
        sizes = model.sizes[positions]
        within_limit(int(sizes.sum()), MOST_STATES, "states, over all nodes, to simulate")
        self.n, self.starts = n, np.concatenate([[0], np.cumsum(sizes - 1)])
        self.pairs = np.column_stack(np.tril_indices(len(sizes), -1))
        self.law = law = min(
            _factorisations(model, positions),
            key=lambda law: min(law.splitting_seconds(n), law.packing_seconds(n)),
        )
        self.packed = law.packing_seconds(n) < law.splitting_seconds(n)
        cells = int(self.starts[-1]) ** 2 + len(self.pairs)
        if n > MOST_TABULATED:
            cells += 8 * len(self.pairs) * int(sizes.max()) ** 2
        self.seconds = min(law.packing_seconds(n), law.splitting_seconds(n)) + 3e-9 * cells
        if self.seconds > _MOST_SECONDS:
            raise ValueError(
                f"one trial with {len(sizes):,} discrete nodes and n = {n:,} would take about "
                f"{self.seconds:,.0f} s, where the limit is {_MOST_SECONDS} s; lower n"
            )
        self.batch = max(1, _BATCH_CELLS // (cells + 1))
        firsts = np.full(len(law.tables), -1)
        firsts[law.observed] = self.starts[:-1]
        offsets = np.cumsum([0, *(table.size for table in law.tables[:-1])])
        self._layout = np.array([law.parents, law.sizes, offsets, firsts], dtype=np.int64)
        self._hazards = law.hazards(*np.empty((2, 1, 0), dtype=int))

    def key(self, nats: Array) -> Array:
        """The least key of a pair with this much information."""
        return information_key(nats, self.n)

    def keys(self, rng: np.random.Generator, trials: int, stop: Array) -> Array:
        groups = np.zeros((trials, 3), dtype=np.int64)
        groups[:, 0], groups[:, 1] = np.arange(trials), self.n
        counts = self._no_counts(trials)
        self._add(counts, self._hazards, groups, rng, stop)
        return self._keys(counts, stop)

    def keys_given(
        self, rng: np.random.Generator, places: Array, tables: Array, stop: Array
    ) -> Array:
        """Keys of samples whose counts over the nodes ``places[i]`` are ``tables[i]``."""
        counts, cells = self._no_counts(len(tables)), np.argwhere(tables)
        step = max(1, 8 * _BATCH_CELLS // self._hazards.size)
        kinds = np.unique(places, axis=0, return_inverse=True)[1].ravel()
        for part in np.split(cells, range(step, len(cells), step)):
            trials, states = part[:, 0], part[:, 1:]
            # Many trials give the same states to the same nodes, and share one law.
            evidence = np.ravel_multi_index((kinds[trials], *states.T), tables.shape)
            _, firsts, laws = np.unique(evidence, return_index=True, return_inverse=True)
            groups = np.column_stack([trials, tables[tuple(part.T)], laws])
            hazards = self.law.hazards(self.law.observed[places[trials[firsts]]], states[firsts])
            self._add(counts, hazards, groups, rng, stop)
        return self._keys(counts, stop)

    def _no_counts(self, trials: int) -> Array:
        return np.zeros((trials, self.starts[-1], self.starts[-1]), dtype=np.int64)

    def _add(
        self, counts: Array, hazards: Array, groups: Array, rng: np.random.Generator, stop: Array
    ) -> None:
        if self.packed:
            packed_counts(self._layout, hazards, groups, fresh_seed(rng), counts, stop)
        else:
            split_counts(self._layout, self.law.whole_past, hazards, groups, rng, counts, stop)

    def _keys(self, counts: Array, stop: Array) -> Array:
        if stop[0]:  # The counts are unfinished.
            counts[:] = 0
        return information_keys(counts, self.starts, self.pairs, self.n)


def _factorisations(model: Any, positions: Array) -> list[Factorisation]:
    """The ways to draw some nodes: down their tree if they are all of it, or from their table."""
    size, laws = len(model.nodes), []
    if len(positions) == size and np.array_equal(positions, model.forest.order):
        if isinstance(model, DiscreteTree):
            return [Factorisation.of_tree(model, positions)]
        if isinstance(model, NoisyTree) and isinstance(model.latent, DiscreteTree):
            laws.append(Factorisation.of_tree(model.latent, size + positions))
    if not laws or math.prod(model.sizes.tolist()) <= _SMALL_TABLE:
        laws.append(Factorisation.of_table(model.joint_at(positions.tolist())))
    return laws


def _normalised(rows: Array) -> Array:
    totals = rows.sum(axis=1, keepdims=True)
    return rows / np.where(totals > 0, totals, 1)
