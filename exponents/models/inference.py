"""Conditioning a model on evidence: what each algorithm offers, and the passes over a tree.

Evidence is as `exponents.models.evidence` describes it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.evidence import read_evidence
from exponents.models.messages import COUNTS, discrete_passes, gaussian_passes
from exponents.models.pieces import row_blocks

if TYPE_CHECKING:
    from exponents.models.discrete_tree import DiscreteTree
    from exponents.models.gaussian_tree import GaussianTree
    from exponents.models.tree import Tree

__all__ = [
    "Inference",
    "expected_counts",
    "gap_patterns",
    "gaussian_posteriors",
    "impossible_row",
    "read_evidence",
    "row_log_likelihoods",
    "unseen",
]


class Inference(Protocol):
    """The algorithms behind a model's queries. Those that complete rows keep the seen cells."""

    def log_likelihoods(self, evidence: Array) -> Array:
        """Each row's log-probability or log-density, with its unseen nodes summed out."""

    def marginal(self, evidence: Array, position: int) -> Array | tuple[float, float]:
        """Given one row, a node's probabilities, or its mean and variance."""

    def best_guesses(self, evidence: Array) -> Array:
        """The rows with each unseen cell at its own most probable state, or at its mean."""

    def modes(self, evidence: Array) -> Array:
        """The rows with their unseen cells at the most probable combination."""

    def draw(self, evidence: Array, repeats: int, rng: np.random.Generator) -> Array:
        """``repeats`` random completions of each row in turn; codes are 64-bit integers."""


def unseen(evidence: Array) -> Array:
    """A mask of the gaps."""
    return np.isnan(evidence) if evidence.dtype.kind == "f" else evidence < 0


def gap_patterns(evidence: Array) -> Iterator[tuple[Array, Array]]:
    """Each distinct mask of gaps, with the numbers of the rows that have it."""
    gaps = unseen(evidence)
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    groups = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        yield gaps[rows[0]], rows


def impossible_row(row: int, rows: int) -> ValueError:
    """The error for conditioning on row number ``row`` of ``rows``, which cannot occur."""
    what = "the evidence" if rows == 1 else f"the row at position {row:,}"
    return ValueError(
        f"{what} has probability 0; a model fitted with a pseudocount rules nothing out"
    )


def row_log_likelihoods(tree: "Tree", evidence: Array) -> Array:
    """Each row's log-likelihood under a Markov tree."""
    if tree.is_gaussian:
        return _gaussian_passes(tree.as_gaussian_tree(), evidence, None)
    return expected_counts(tree.as_discrete_tree(), evidence, np.zeros(len(evidence)))[0]


def expected_counts(
    tree: "DiscreteTree", evidence: Array, weights: Array | None
) -> tuple[Array, Array]:
    """Each row's log-likelihood, and the posterior count of each cell of ``tree.flat``."""
    logs, counts = np.empty(len(evidence)), np.zeros(len(tree.flat))
    weights = np.ones(len(evidence)) if weights is None else np.asarray(weights, dtype=float)
    nothing = np.empty((0, 0)), np.empty((0, 0), dtype=np.int64)
    for rows in row_blocks(len(evidence), len(tree.flat)):
        logs[rows] = discrete_passes(
            *tree.arrays, tree.log_flat, evidence[rows], COUNTS, weights[rows], counts, *nothing
        )
    return logs, counts


def gaussian_posteriors(tree: "GaussianTree", evidence: Array) -> tuple[Array, Array, Array, Array]:
    """Each row's log-density, and each node's mean, variance and covariance with its parent.

    The moments are in standard units, with one row for each sample.
    """
    moments = np.empty((3, *evidence.shape))
    return _gaussian_passes(tree, evidence, moments), moments[0], moments[1], moments[2]


def _gaussian_passes(tree: "GaussianTree", evidence: Array, moments: Array | None) -> Array:
    scales, forest, logs = tree.scales, tree.forest, np.empty(len(evidence))
    moments = np.empty((0, 0, 0)) if moments is None else moments
    for rows in row_blocks(*evidence.shape):
        standard = evidence[rows] - tree.means
        standard /= scales
        logs[rows] = gaussian_passes(
            forest.order,
            forest.parents,
            tree.rho.floats,
            tree.unexplained,
            standard,
            moments,
            rows.start,
        )
        logs[rows] -= np.einsum("ij,j->i", standard == standard, np.log(scales))
    return logs
