"""The parameters of a given forest, estimated from data."""

import numbers
from collections.abc import Callable

import numpy as np

from exponents.data.cells import listed
from exponents.data.columns import warn_of_data
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import NEARLY_ONE, Correlations
from exponents.learning.counts import Counts
from exponents.learning.statistics import PairStatistics, as_links
from exponents.models.discrete_tree import DiscreteTree, flat_offsets
from exponents.models.fit import Fit
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.inference import expected_counts, read_evidence, row_log_likelihoods
from exponents.runtime.kernels import kernel

_FAINT = 1e-6


def checked_pseudocount(pseudocount: float, family: str) -> float:
    if not (isinstance(pseudocount, numbers.Real) and 0 <= pseudocount < 1e290):
        raise ValueError(f"pseudocount must be a finite number of at least 0, not {pseudocount!r}")
    if pseudocount and family == "gaussian":
        raise ValueError("pseudocount smooths discrete probabilities, but these data are Gaussian")
    return float(pseudocount)


def fit_forest(
    pairs: PairStatistics,
    links: Array,
    *,
    pseudocount: float = 0,
    learner: str = "Chow-Liu",
    warn: bool = True,
) -> DiscreteTree | GaussianTree:
    """The model on ``links`` with each edge fitted to the rows that hold both its ends."""
    dataset = pairs.dataset
    pseudocount = checked_pseudocount(pseudocount, dataset.family)
    forest = Forest.from_links(dataset.nodes, as_links(links).tolist())
    if warn:
        dataset.warn_of_constants()
    tree: DiscreteTree | GaussianTree
    if isinstance(pairs, Correlations):
        tree = _gaussian_tree(pairs, forest, warn)
    else:
        assert isinstance(pairs, Counts)
        tree = _discrete_tree(pairs, forest, pseudocount)
    rows = dataset.rows, dataset.rows_given, dataset.total
    edges = pairs.informations(forest.links), pairs.rows(forest.links)
    return tree.with_fit(Fit(learner, *rows, pseudocount, *edges))


def _gaussian_tree(pairs: Correlations, forest: Forest, warn: bool) -> GaussianTree:
    nodes, rho = pairs.dataset.nodes, np.zeros(len(forest))
    rho[forest.children] = np.nan_to_num(pairs.correlations(forest.links))
    copies = forest.links[np.abs(rho[forest.children]) >= 1 - 100 * (1 - NEARLY_ONE)]
    if warn and len(copies):
        warn_of_data(
            "these columns are duplicates, up to scale, so their correlation is kept just inside "
            f"1: {listed((nodes[u], nodes[v]) for u, v in copies)}"
        )
    # A constant gets the spread that floats cannot tell from none.
    scales = np.where(pairs.scales > 0, pairs.scales, np.spacing(np.abs(pairs.means) + 1))
    return GaussianTree.from_arrays(nodes, forest, rho, pairs.means.copy(), scales)


def _discrete_tree(pairs: Counts, forest: Forest, pseudocount: float) -> DiscreteTree:
    dataset, parents, sizes = pairs.dataset, forest.parents, pairs.dataset.sizes
    counts = family_tables(pairs.tables, parents, sizes)

    def tree_of(counts: Array, pseudocount: float) -> DiscreteTree:
        flat = conditional_tables(counts, parents, sizes, pseudocount)
        return DiscreteTree.from_arrays(dataset.nodes, forest, sizes, flat, dataset.states)

    tree = tree_of(counts, pseudocount)
    if not dataset.has_gaps or tree.flat.all():
        return tree
    # Pairwise counts can rule out a row that has gaps, as when a state is seen only beside one.
    # The empty cells then get what those rows would put there under a barely smoothed model.
    partial = dataset.take(np.flatnonzero(~dataset.present.all(axis=0)))
    rows = read_evidence(tree, partial)
    if row_log_likelihoods(tree, rows).min() > -np.inf:
        return tree
    smoothed = tree_of(counts, _FAINT * dataset.total)
    expected = expected_counts(smoothed, rows, partial.weights)[1]
    return tree_of(np.where(counts > 0, counts, expected), 0.0)


def family_tables(
    tables: Callable[[Array], tuple[Array, Array]], parents: Array, sizes: Array
) -> Array:
    """Each node's table with its parent, laid out like a tree's ``flat``.

    ``tables`` is like `Counts.tables`. A root is paired with itself, and its rows are summed.
    """
    nodes = np.arange(len(parents))
    flat, starts = tables(np.column_stack([np.where(parents < 0, nodes, parents), nodes]))
    return _with_roots_summed(flat, starts, flat_offsets(parents, sizes))


@kernel
def _with_roots_summed(tables: Array, starts: Array, offsets: Array) -> Array:
    cells = np.zeros(offsets[-1])
    for node in range(len(offsets) - 1):
        length = offsets[node + 1] - offsets[node]
        for start in range(starts[node], starts[node + 1], length):
            for cell in range(length):
                cells[offsets[node] + cell] += tables[start + cell]
    return cells


@kernel
def conditional_tables(counts: Array, parents: Array, sizes: Array, pseudocount: float) -> Array:
    """Conditional probabilities from counts laid out like a tree's ``flat``.

    ``pseudocount`` is added to every cell. A row that is still empty gets the node's margin.
    """
    flat, start = np.empty(len(counts)), 0
    for node in range(len(sizes)):
        size, height = sizes[node], 1 if parents[node] < 0 else sizes[parents[node]]
        margin, totals, total = np.zeros(size), np.zeros(height), 0.0
        for cell in range(height * size):
            count = counts[start + cell] + pseudocount
            margin[cell % size] += count
            totals[cell // size] += count
            total += count
        for cell in range(height * size):
            if totals[cell // size] > 0:
                flat[start + cell] = (counts[start + cell] + pseudocount) / totals[cell // size]
            else:
                flat[start + cell] = margin[cell % size] / total if total > 0 else 1 / size
        start += height * size
    return flat


normalised_rows = conditional_tables
