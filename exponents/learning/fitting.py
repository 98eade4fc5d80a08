"""The parameters of a given forest, estimated from data.

Each edge gets the relative frequencies, or the correlation, of the rows that hold both its ends.
Without gaps that is the maximum of the likelihood (Tan's thesis, section 2.5.2).
"""

import math
from collections.abc import Callable
from typing import TypedDict

import numpy as np

from exponents.data.cells import listed
from exponents.data.columns import warn_of_data
from exponents.data.dataset import Dataset
from exponents.data.labels import Node
from exponents.data.options import GREATEST_WEIGHT
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import Correlations
from exponents.learning.counts import Counts
from exponents.learning.ranking import Penalty, is_penalised
from exponents.learning.statistics import PairStatistics, as_links
from exponents.models.discrete_tree import DiscreteTree, flat_offsets
from exponents.models.fit import Fit
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.inference import expected_counts, read_evidence, row_log_likelihoods
from exponents.runtime.checks import real_number
from exponents.runtime.kernels import kernel

# The empty cells of a row share at most this many samples, which is Jeffreys's prior for one cell.
_EMPTY_SAMPLES = 0.5
# A share of the total weight that is too small to show in any other cell.
_NEGLIGIBLE = 1e-6
# Correlations from here on are those of copies, apart from rounding.
_COPY_CORRELATION = 1 - 1e-12


class ReadingRecord(TypedDict):
    normal_scores: bool
    bin_medians: dict[Node, tuple[float, ...]] | None


def reading_record(dataset: Dataset) -> ReadingRecord:
    """The fields of a `Fit` that say how the table was read."""
    medians = dict(dataset.bin_medians) or None
    return {"normal_scores": dataset.normal_scores, "bin_medians": medians}


def checked_pseudocount(pseudocount: object, family: str) -> float:
    """``pseudocount`` as a float, for data of this family."""
    count = real_number(pseudocount, "pseudocount", -math.inf, GREATEST_WEIGHT)
    if count < 0:
        raise ValueError(f"pseudocount must be a number of at least 0, not {pseudocount!r}")
    if count and family != "discrete":
        raise ValueError("pseudocount smooths discrete probabilities, but these data are Gaussian")
    return count


def optional_pseudocount(pseudocount: object, family: str) -> float | None:
    """Like `checked_pseudocount`, where None asks for a small share in empty cells alone."""
    return None if pseudocount is None else checked_pseudocount(pseudocount, family)


def fit_forest(
    pairs: PairStatistics,
    links: Array,
    *,
    pseudocount: float | None = None,
    penalty: Penalty = None,
    learner: str = "Chow-Liu",
    warn: bool = True,
    raw: bool = False,
) -> DiscreteTree | GaussianTree:
    """The model on ``links``, with its `Fit`, which records the ``penalty`` that chose them.

    With ``raw``, normal scores give only the informations of the `Fit`. Their correlations can
    be far above the measurements', which would make the model too sure of its predictions.
    """
    dataset = pairs.dataset
    pseudocount = optional_pseudocount(pseudocount, dataset.family)
    forest = Forest.from_links(dataset.nodes, as_links(links).tolist())
    if warn:
        dataset.warn_of_constants()
    tree: DiscreteTree | GaussianTree
    if isinstance(pairs, Correlations):
        measured = pairs.raw if raw and dataset.normal_scores else pairs
        tree, empty_cells = _gaussian_tree(measured, forest, warn), 0
    else:
        assert isinstance(pairs, Counts)
        tree, empty_cells = _discrete_tree(pairs, forest, pseudocount)
    fit = Fit(
        learner,
        dataset.rows,
        dataset.rows_given,
        dataset.total,
        pseudocount or 0.0,
        pairs.informations(forest.links),
        pairs.rows(forest.links),
        penalty=penalty if is_penalised(pairs, penalty) else None,
        empty_cells=empty_cells,
        empty_count=empty_count(dataset)
        if pseudocount is None and not dataset.is_gaussian
        else 0.0,
        **reading_record(dataset),
    )
    return tree.with_fit(fit)


def _gaussian_tree(pairs: Correlations, forest: Forest, warn: bool) -> GaussianTree:
    nodes, rho = pairs.dataset.nodes, np.zeros(len(forest))
    rho[forest.children] = np.nan_to_num(pairs.correlations(forest.links))
    copies = forest.links[np.abs(rho[forest.children]) >= _COPY_CORRELATION]
    if warn and len(copies):
        sense = "in their ranks" if pairs.dataset.normal_scores else "up to scale"
        warn_of_data(
            f"these columns are duplicates, {sense}, so their correlation is kept just inside "
            f"1: {listed((nodes[u], nodes[v]) for u, v in copies)}"
        )
    # A constant gets the spread that floats cannot tell from none.
    scales = np.where(pairs.scales > 0, pairs.scales, np.spacing(np.abs(pairs.means) + 1))
    return GaussianTree.from_arrays(nodes, forest, rho, pairs.means.copy(), scales)


def _discrete_tree(
    pairs: Counts, forest: Forest, pseudocount: float | None
) -> tuple[DiscreteTree, int]:
    """The tree, and how many of its cells were empty and got a share."""
    dataset, rooted = pairs.dataset, _rooted_at_fullest(pairs, forest)
    counts, empty_cells = family_tables(pairs.tables, rooted.parents, dataset.sizes), 0
    if pseudocount is None:
        empty_cells = share_empty_cells(counts, rooted.parents, dataset.sizes, dataset)
    tree = _tree_of_counts(dataset, rooted, counts, pseudocount or 0.0)
    if dataset.has_gaps and not tree.flat.all():
        tree = _allowing_rows_with_gaps(tree, dataset, counts)
    return tree if rooted is forest else _rerooted(tree, dataset, forest), empty_cells


def _tree_of_counts(
    dataset: Dataset, forest: Forest, counts: Array, pseudocount: float = 0.0
) -> DiscreteTree:
    flat = conditional_tables(counts, forest.parents, dataset.sizes, pseudocount)
    return DiscreteTree.from_arrays(dataset.nodes, forest, dataset.sizes, flat, dataset.states)


def _rooted_at_fullest(pairs: Counts, forest: Forest) -> Forest:
    """The forest with each tree's root at the column that has fewest gaps.

    Every margin follows from the root's, so a sparse first column would spoil them all.
    """
    dataset = pairs.dataset
    if not dataset.has_gaps:
        return forest
    fullest_first = np.argsort(-dataset.filled_weights, kind="stable").tolist()
    rooted = Forest.from_links(dataset.nodes, forest.links.tolist(), fullest_first)
    return forest if np.array_equal(rooted.parents, forest.parents) else rooted


def _rerooted(tree: DiscreteTree, dataset: Dataset, forest: Forest) -> DiscreteTree:
    """The same distribution, written from the roots of ``forest``."""
    sizes, old_parents = tree.sizes.tolist(), tree.forest.parents.tolist()
    old = np.split(tree.flat, flat_offsets(tree.forest.parents, tree.sizes)[1:-1])
    tables = []
    for node, parent in enumerate(forest.parents.tolist()):
        if parent == old_parents[node]:
            tables.append(old[node])
        elif parent < 0:
            tables.append(tree.margins[node, : sizes[node]])
        else:
            joint = old[parent].reshape(sizes[node], -1).T * tree.margins[node, : sizes[node]]
            tables.append(joint.ravel())
    return _tree_of_counts(dataset, forest, np.concatenate(tables))


def _allowing_rows_with_gaps(tree: DiscreteTree, dataset: Dataset, counts: Array) -> DiscreteTree:
    """Pairwise counts can rule out a row that has gaps, as when a state is seen only beside one.

    The empty cells then get what those rows would put there under a barely smoothed model.
    """
    partial = dataset.take(np.flatnonzero(~dataset.present.all(axis=0)))
    rows = read_evidence(tree, partial)
    if row_log_likelihoods(tree, rows).min() > -np.inf:
        return tree
    smoothed = _tree_of_counts(dataset, tree.forest, counts, _NEGLIGIBLE * dataset.total)
    expected = expected_counts(smoothed, rows, partial.weights)[1]
    return _tree_of_counts(dataset, tree.forest, np.where(counts > 0, counts, expected))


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


def empty_count(dataset: Dataset) -> float:
    """The most weight that the empty cells of a row share."""
    if dataset.is_distribution:
        return _NEGLIGIBLE * dataset.total
    return _EMPTY_SAMPLES / dataset.sample_worth


def share_empty_cells(counts: Array, parents: Array, sizes: Array, dataset: Dataset) -> int:
    """Put a small count in the empty cells of a tree's tables, and say how many there were."""
    if empty_cells := len(counts) - int(np.count_nonzero(counts)):
        _fill_empty_cells(counts, parents, sizes, empty_count(dataset))
    return empty_cells


@kernel
def _fill_empty_cells(counts: Array, parents: Array, sizes: Array, most: float) -> None:
    """Put a small count in each empty cell of tables laid out like a tree's ``flat``.

    Where independence would put ``E`` in the empty cells of a row, they share
    ``most E / (most + E)`` in the same proportions. That is the posterior mean of a Poisson count
    of 0 under a gamma prior with mean ``E`` and shape ``most``. A row with no count is left so.
    """
    start = 0
    for node in range(len(sizes)):
        size, height = sizes[node], 1 if parents[node] < 0 else sizes[parents[node]]
        margin, total = np.zeros(size), 0.0
        for cell in range(height * size):
            margin[cell % size] += counts[start + cell]
        for state in range(size):
            margin[state] = margin[state] if margin[state] > 0 else most
            total += margin[state]
        for _ in range(height):
            held = empty_share = 0.0
            for state in range(size):
                held += counts[start + state]
                empty_share += 0.0 if counts[start + state] > 0 else margin[state] / total
            scale = held * (most / (most + held * empty_share))
            for state in range(size):
                if counts[start + state] == 0:
                    counts[start + state] = scale * (margin[state] / total)
            start += size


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
