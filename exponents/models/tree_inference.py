"""Inference by message passing, for a model that is a marginal of a Markov tree.

The model's nodes are the last ones of the tree, from ``offset`` on. Any before them, such as the
clean values behind noisy nodes, are summed out.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_inference import GaussianInference
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.inference import (
    expected_counts,
    gaussian_posteriors,
    impossible_row,
    row_log_likelihoods,
)
from exponents.models.messages import BEST_GUESSES, DRAWS, MODES, discrete_passes
from exponents.models.pieces import row_blocks

# Listing this many completions of one row takes a second or two.
_MOST_COMPLETIONS = 2**20


def _padded(evidence: Array, offset: int, gap: float) -> Array:
    return np.pad(evidence, ((0, 0), (offset, 0)), constant_values=gap) if offset else evidence


class DiscreteTreeInference:
    """Sum-product, max-product, and sampling backwards along the messages."""

    def __init__(self, tree: DiscreteTree, offset: int) -> None:
        self.tree, self.offset = tree, offset

    def log_likelihoods(self, evidence: Array) -> Array:
        return row_log_likelihoods(self.tree, _padded(evidence, self.offset, -1))

    def marginal(self, evidence: Array, position: int) -> Array:
        tree, node = self.tree, self.offset + position
        logs, counts = expected_counts(tree, _padded(evidence, self.offset, -1), None)
        if logs[0] == -np.inf:
            raise impossible_row(0, 1)
        cells = counts[tree.offsets[node] : tree.offsets[node + 1]]
        return cells.reshape(-1, tree.sizes[node]).sum(0) / cells.sum()

    def best_guesses(self, evidence: Array) -> Array:
        return self._completed(evidence, BEST_GUESSES)

    def modes(self, evidence: Array) -> Array:
        if not self.offset:
            return self._completed(evidence, MODES)
        # With one gap in a row, its best guess is the mode.
        modes = self.best_guesses(evidence)
        for row in np.flatnonzero(np.count_nonzero(evidence < 0, axis=1) > 1):
            modes[row] = self._mode_by_listing(evidence[row])
        return modes

    def draw(self, evidence: Array, repeats: int, rng: np.random.Generator) -> Array:
        return self._completed(evidence, DRAWS, repeats, rng)

    def _completed(
        self, evidence: Array, task: int, repeats: int = 1, rng: np.random.Generator | None = None
    ) -> Array:
        tree, evidence = self.tree, _padded(evidence, self.offset, -1)
        completed = np.empty((len(evidence) * repeats, len(tree.nodes)), dtype=np.int64)
        counts, is_lone = np.zeros(len(tree.flat)), len(evidence) == 1
        for block in row_blocks(len(completed), len(tree.flat)):
            # The completions of a lone row share one upward pass.
            sources = np.zeros(1, dtype=int) if is_lone else np.r_[block] // repeats
            # Only best guesses need the downward pass, which a positive weight asks for.
            weights = np.full(len(sources), float(task == BEST_GUESSES))
            uniforms = np.empty((0, 0)) if rng is None else rng.random(completed[block].shape)
            rows, filled = evidence[sources], completed[block]
            logs = discrete_passes(
                *tree.arrays, tree.log_flat, rows, task, weights, counts, uniforms, filled
            )
            if logs.min() == -np.inf:
                raise impossible_row(int(sources[logs.argmin()]), len(evidence))
        return completed[:, self.offset :]

    def _mode_by_listing(self, row: Array) -> Array:
        """Maximising over some nodes while summing over others does not factorise on a tree."""
        gaps = np.flatnonzero(row < 0)
        sizes = self.tree.sizes[self.offset + gaps].tolist()
        if math.prod(sizes) > _MOST_COMPLETIONS:
            raise ValueError(
                f"here the most probable states of {len(gaps):,} nodes are found by listing their "
                f"combinations, and the limit is {_MOST_COMPLETIONS:,}; impute gives each its own "
                "most probable state"
            )
        best, mode = -np.inf, row
        for block in row_blocks(math.prod(sizes), len(self.tree.nodes)):
            candidates = np.tile(row, (block.stop - block.start, 1))
            candidates[:, gaps] = np.transpose(np.unravel_index(np.r_[block], sizes))
            logs = self.log_likelihoods(candidates)
            if logs.max() > best:
                best, mode = logs.max(), candidates[logs.argmax()]
        return mode


class GaussianTreeInference(GaussianInference):
    """Gaussian belief propagation, which takes time in proportion to the nodes."""

    def __init__(self, tree: GaussianTree, offset: int) -> None:
        self.tree, self.offset, self.means = tree, offset, tree.means[offset:]

    def log_likelihoods(self, evidence: Array) -> Array:
        return row_log_likelihoods(self.tree, _padded(evidence, self.offset, np.nan))

    def marginal(self, evidence: Array, position: int) -> tuple[float, float]:
        if not np.isnan(evidence[0, position]):
            return float(evidence[0, position]), 0.0
        node = self.offset + position
        _, means, variances, _ = self._posteriors(evidence)
        scale = self.tree.scales_at([node])[0]
        mean = self.means[position] + scale * means[0, node]
        return float(mean), float(scale * variances[0, node] * scale)

    def _conditional_means(self, evidence: Array) -> Array:
        standard = self._posteriors(evidence)[1]
        return self.means + (standard * self.tree.scales)[:, self.offset :]

    def _posteriors(self, evidence: Array) -> tuple[Array, Array, Array, Array]:
        return gaussian_posteriors(self.tree, _padded(evidence, self.offset, np.nan))

    def _unconditional(self, n: int, rng: np.random.Generator) -> Array:
        return self.tree.draw_codes(n, rng)[:, self.offset :]
