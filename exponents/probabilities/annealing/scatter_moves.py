"""Moves of a Gaussian sample's scatter matrix, in a time that does not depend on ``n``.

The entries of Bartlett's factor are independent normals and chi variables. Each normal takes a
Crank-Nicolson step ``z -> a z + b z'`` with ``a^2 + b^2 = 1``, and each chi variable becomes the
length of a normal vector after such a step. Both are reversible, so Wishart's law is kept.
"""

import copy
import math
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum, accept
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.trials.gaussian_statistics import white_roots
from exponents.runtime.kernels import reordering_kernel

# Measured costs of a step: for a sample, an entry of its scatter matrix, and a product within that.
_SAMPLE_SECONDS, _ENTRY_SECONDS, _PRODUCT_SECONDS = 1e-7, 8e-9, 3e-10
_MOST_SEARCHED_NODES = 5


class ScatterMoves(Moves):
    """States are lower triangular roots ``R``, and statistics the scatter matrices ``R R'``.

    ``factor`` is the Cholesky factor of the nodes' correlation matrix. ``freedom`` is ``n - 1``
    for a centred scatter matrix, and else ``n``.
    """

    def __init__(self, factor: Array, freedom: int) -> None:
        nodes = len(factor)
        if freedom <= nodes:
            raise OutOfReach(
                f"annealing needs n of at least {nodes + 2} for {nodes} Gaussian nodes; take "
                "method='simulate'"
            )
        self.freedom, self._model, self._reference = freedom, factor, np.ascontiguousarray(factor)
        self._slopes, self._offset = np.zeros(nodes**2), 0.0
        self.seconds = _SAMPLE_SECONDS + nodes**2 * (_ENTRY_SECONDS + _PRODUCT_SECONDS * nodes)
        self.size = 16 * nodes**2
        self.dimension = nodes * (nodes + 1) // 2 if nodes <= _MOST_SEARCHED_NODES else 0
        self._lower = np.tril_indices(nodes)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        return self._proposed(np.zeros((count, *self._model.shape)), 1.0, rng)

    def _proposed(
        self, roots: Array, share: float, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        fresh = white_roots(rng, len(roots), len(self._model) + 1, self.freedom)
        proposed, scatters = np.zeros(roots.shape), np.empty(roots.shape)
        spread = math.sqrt(share * (2 - share))
        _crank_nicolson(roots, fresh, self._reference, 1 - share, spread, proposed, scatters)
        return proposed, scatters

    def step(
        self,
        particles: Particles,
        stratum: Stratum,
        multiplier: float,
        share: float,
        rng: np.random.Generator,
    ) -> float:
        roots, scatters = self._proposed(particles.states, share, rng)
        gains = (scatters - particles.statistics).reshape(len(roots), -1) @ self._slopes
        moved = accept(particles, scatters, stratum.potentials(scatters), gains, multiplier, rng)
        particles.states[moved] = roots[moved]
        return len(moved) / len(roots)

    def fitted(self, particles: Particles) -> Self:
        fitted, whiten = copy.copy(self), np.linalg.inv(self._model)
        white = whiten @ particles.states
        covariance = np.einsum("tik,tjk->ij", white, white) / (len(white) * self.freedom)
        fitted._reference = self._model @ np.linalg.cholesky(covariance)
        # Both terms of the ratio are built from the same small numbers, so n may be huge.
        variances, axes = np.linalg.eigh(covariance)
        excess = 1 / variances - 1
        fitted._slopes = (whiten.T @ (axes * excess) @ axes.T @ whiten / 2).ravel()
        fitted._offset = -self.freedom / 2 * float(np.log1p(excess).sum())
        return fitted

    def displaced(self, offsets: Array) -> tuple[Array, Array, Array]:
        white, nodes = np.zeros((len(offsets), *self._model.shape)), np.arange(len(self._model))
        white[:, self._lower[0], self._lower[1]] = offsets / math.sqrt(self.freedom)
        logs = math.sqrt(2) * white[:, nodes, nodes]
        white[:, nodes, nodes] = 0
        costs = np.einsum("tij,tij->t", white, white) + (np.expm1(logs) - logs).sum(axis=1)
        white[:, nodes, nodes] = np.exp(logs / 2)
        roots = math.sqrt(self.freedom) * self._model @ white
        return roots, roots @ roots.mT.copy(), self.freedom / 2 * costs

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        return statistics.reshape(len(states), -1) @ self._slopes + self._offset


@reordering_kernel
def _crank_nicolson(
    roots: Array,
    fresh: Array,
    factor: Array,
    kept: float,
    spread: float,
    proposed: Array,
    scatters: Array,
) -> None:
    """Step from ``roots``, which are ``factor`` times Bartlett's.

    ``fresh`` has one more node. Its first column splits each chi variable into a normal along the
    old vector and the length of the rest.
    """
    size = len(factor)
    change = np.zeros((size, size))
    for sample in range(len(roots)):
        for column in range(size):
            length = kept * roots[sample, column, column] / factor[column, column]
            along = length + spread * fresh[sample, column + 1, 0]
            across = spread * fresh[sample, column + 1, column + 1]
            change[column, column] = math.sqrt(along * along + across * across) - length
            for row in range(column + 1, size):
                change[column, row] = spread * fresh[sample, np.uint64(row + 1), column + 1]
        for row in range(size):
            for column in range(row + 1):
                total = kept * roots[sample, row, column]
                for inner in range(size):
                    total += factor[row, inner] * change[column, inner]
                proposed[sample, row, column] = total
            for other in range(row + 1):
                total = 0.0
                for column in range(size):
                    total += proposed[sample, row, column] * proposed[sample, other, column]
                scatters[sample, row, other] = scatters[sample, other, row] = total
