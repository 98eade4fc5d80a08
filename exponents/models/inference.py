"""Likelihoods and posteriors on trees, with gaps and hidden nodes summed out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array
from exponents.models.arguments import require_mapping
from exponents.models.evidence import evidence_row, read_evidence
from exponents.models.messages import discrete_passes, gaussian_passes

__all__ = [
    "expected_counts",
    "gaussian_posteriors",
    "log_likelihood",
    "marginal",
    "read_evidence",
    "row_log_likelihoods",
]


def log_likelihood(tree: Any, data: Any) -> Array:
    """The natural logarithm of each row's probability, or density."""
    tree.require_numeric("a likelihood")
    return row_log_likelihoods(tree, read_evidence(tree, data))


def marginal(tree: Any, node: Node, given: Mapping[Node, Any]) -> Array | tuple[float, float]:
    """A probability for each of the node's states, or its mean and variance."""
    require_mapping(given, "given", "{'rain': 'yes'}")
    [position], _ = tree.positions([node]), tree.positions(given)
    if tree.symbolic and not given:
        joint = tree.joint([node])
        return joint if tree.family == "discrete" else (tree.means[position], joint[0, 0])
    tree.require_numeric("a marginal given evidence")
    evidence = evidence_row(tree, dict(given))
    if tree.family == "gaussian":
        mean, variance, _ = (x[0, position] for x in gaussian_posteriors(tree, evidence)[1:])
        scale = tree.scales_at([position])[0]
        return float(tree.means[position] + scale * mean), float(scale**2 * variance)
    logs, counts = expected_counts(tree, evidence, np.ones(1))
    if logs[0] == -np.inf:
        raise ValueError(
            f"the evidence {dict(given)!r} has probability 0; "
            "a model fitted with a pseudocount rules nothing out"
        )
    cells = counts[tree.offsets[position] : tree.offsets[position + 1]]
    return cells.reshape(-1, tree.sizes[position]).sum(0) / cells.sum()


def row_log_likelihoods(tree: Any, evidence: Array) -> Array:
    """`log_likelihood` for what `read_evidence` gives."""
    if tree.family == "gaussian":
        return _gaussian_passes(tree, evidence, np.empty((0, 0, 0)))
    return expected_counts(tree, evidence, np.zeros(len(evidence)))[0]


def expected_counts(tree: Any, evidence: Array, weights: Array | None) -> tuple[Array, Array]:
    """Each row's log-likelihood, and the posterior count of each cell of ``tree.flat``."""
    counts = np.zeros(len(tree.flat))
    weights = np.ones(len(evidence)) if weights is None else np.asarray(weights, dtype=float)
    order, parents, sizes, offsets, flat = tree.arrays
    return discrete_passes(order, parents, sizes, offsets, flat, evidence, weights, counts), counts


def gaussian_posteriors(tree: Any, evidence: Array) -> tuple[Array, Array, Array, Array]:
    """Each row's log-density, and each node's mean, variance and covariance with its parent.

    The moments are in standard units, with one row a sample.
    """
    moments = np.empty((3, *evidence.shape))
    return _gaussian_passes(tree, evidence, moments), moments[0], moments[1], moments[2]


def _gaussian_passes(tree: Any, evidence: Array, moments: Array) -> Array:
    scales, forest = tree.scales, tree.forest
    standard = evidence - tree.means
    standard /= scales
    logs = gaussian_passes(
        forest.order, forest.parents, tree.rho.floats, tree.unexplained, standard, moments
    )
    return logs - np.einsum("ij,j->i", evidence == evidence, np.log(scales))
