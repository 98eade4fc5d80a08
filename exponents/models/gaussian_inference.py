"""Conditioning a normal distribution on the seen cells of each row."""

import abc
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from exponents.data.pieces import awaited
from exponents.formulas.arithmetic import Array
from exponents.formulas.linear_algebra import invert_lower
from exponents.models.model import GaussianModel
from exponents.models.pieces import row_blocks


class GaussianInference(abc.ABC):
    """What follows from the conditional means alone."""

    means: Array

    @abc.abstractmethod
    def _conditional_means(self, evidence: Array) -> Array:
        """The mean of every node given each row."""

    @abc.abstractmethod
    def _unconditional(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` rows drawn without evidence."""

    def best_guesses(self, evidence: Array) -> Array:
        completed = evidence.copy()
        for rows in row_blocks(*evidence.shape):
            block = completed[rows]
            np.copyto(block, self._conditional_means(block), where=np.isnan(block))
        return completed

    def modes(self, evidence: Array) -> Array:
        return self.best_guesses(evidence)

    def draw(self, evidence: Array, repeats: int, rng: np.random.Generator) -> Array:
        """Draw without evidence, and correct by regression on what the seen cells then lack.

        The residual of that regression is independent of the seen cells, so this is exact.
        """
        completed = np.repeat(evidence, repeats, axis=0)
        for rows in row_blocks(*completed.shape):
            block = completed[rows]
            deviations = self._unconditional(len(block), rng) - self.means
            drawn = deviations + self._conditional_means(block - deviations)
            np.copyto(block, drawn, where=np.isnan(block))
        return completed


class CovarianceInference(GaussianInference):
    """Linear algebra on the precision matrix ``K``: a row costs the cube of its number of gaps.

    Given the seen nodes ``s``, the unseen ``u`` have the precision ``K_uu`` and, in standard units,
    the mean ``-K_uu^-1 K_us x_s``.
    """

    def __init__(self, model: GaussianModel) -> None:
        self.model, self.means, self.scales = model, model.means, model.scales

    @cached_property
    def _whitening(self) -> Array:
        return invert_lower(self.model.factor)

    @cached_property
    def _precision(self) -> Array:
        return awaited(np.matmul, self._whitening.T, self._whitening)

    def log_likelihoods(self, evidence: Array) -> Array:
        """The density of the seen cells is the joint one at the mode over the conditional one."""
        logs, constants = np.empty(len(evidence)), np.log(np.sqrt(2 * np.pi) * self.scales)
        for rows in row_blocks(*evidence.shape):
            standard, log_determinants = self._conditioned(evidence[rows])
            squares = np.square(standard @ self._whitening.T).sum(1)
            logs[rows] = -(squares + log_determinants) / 2 - ~np.isnan(evidence[rows]) @ constants
        return logs - np.log(self.model.factor.diagonal()).sum()

    def marginal(self, evidence: Array, position: int) -> tuple[float, float]:
        from scipy.linalg import solve_triangular

        [row], scale = evidence, self.scales[position]
        if not np.isnan(row[position]):
            return float(row[position]), 0.0
        seen = np.flatnonzero(~np.isnan(row))
        factor = self.model.factor_at([*seen.tolist(), position])
        standard = ((row - self.means) / self.scales)[seen]
        mean = factor[-1, :-1] @ solve_triangular(factor[:-1, :-1], standard, lower=True)
        return float(self.means[position] + scale * mean), float((scale * factor[-1, -1]) ** 2)

    def _conditional_means(self, evidence: Array) -> Array:
        return self.means + self._conditioned(evidence)[0] * self.scales

    def _conditioned(self, evidence: Array) -> tuple[Array, Array]:
        """The rows in standard units with their gaps at the mean, and each ``log det K_uu``."""
        gaps, log_determinants = np.isnan(evidence), np.zeros(len(evidence))
        standard = np.where(gaps, 0.0, (evidence - self.means) / self.scales)
        pulls = -standard @ self._precision if gaps.any() else standard
        for rows, nodes in _batches(gaps):
            sides = pulls[rows[:, None], nodes]
            if (nodes == nodes[0]).all():
                blocks = self._precision[np.ix_(nodes[0], nodes[0])]
                standard[rows[:, None], nodes] = awaited(np.linalg.solve, blocks, sides.T).T
            else:
                blocks = self._precision[nodes[:, :, None], nodes[:, None, :]]
                standard[rows[:, None], nodes] = np.linalg.solve(blocks, sides[..., None])[..., 0]
            log_determinants[rows] = np.linalg.slogdet(blocks)[1]
        return standard, log_determinants

    def _unconditional(self, n: int, rng: np.random.Generator) -> Array:
        return self.model.draw_codes(n, rng)


def _batches(gaps: Array) -> Iterator[tuple[Array, Array]]:
    """Rows with equally many gaps, and for each the nodes at which they lie."""
    counts = gaps.sum(1)
    for count in np.unique(counts[counts > 0]).tolist():
        rows = np.flatnonzero(counts == count)
        nodes = np.nonzero(gaps[rows])[1].reshape(-1, count)
        for block in row_blocks(len(rows), count if (nodes == nodes[0]).all() else count**2):
            yield rows[block], nodes[block]
