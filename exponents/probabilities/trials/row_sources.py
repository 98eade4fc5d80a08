"""Ways to draw the rows of a discrete model, as ``codes[node, row]`` for some of its nodes."""

import functools
from typing import Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.model import DiscreteModel
from exponents.models.quantised import QuantisedTree
from exponents.probabilities.trials.discrete_statistics import ChainRule
from exponents.probabilities.trials.gaussian_statistics import tree_steps
from exponents.probabilities.trials.random_words import WORD_BLOCK, fresh_streams
from exponents.probabilities.trials.row_kernels import SHARED, SLOTS, fill_bins, fill_tree_rows
from exponents.probabilities.trials.variates import standard_normals

# Guide tables for more contexts would take over 32 MB.
_MOST_CONTEXTS = 2**14
# Measured costs of one value: from a guide table, and of each state in a shared slot; from a
# normal, and of each cut; from the model's own sampler.
_GUIDED_SECONDS, _SHARED_SECONDS = 6e-10, 1e-11
_NORMAL_SECONDS, _CUT_SECONDS = 1.2e-9, 6e-11
_MODEL_SECONDS = 4e-8
LEAST_VALUE_SECONDS = _GUIDED_SECONDS


class RowSource(Protocol):
    """Draws independent rows."""

    #: A guess at the time of one row.
    seconds: float

    def draw(self, rng: np.random.Generator, rows: int) -> Array:
        """Codes of 16 bits, with a line for each node."""


def row_source(model: DiscreteModel, positions: Array) -> RowSource:
    """The quickest source of a model's rows."""
    if isinstance(model, QuantisedTree):
        return BinnedRows(model, positions)
    if (latent := model.latent_form()) is not None:
        tree, first = latent
        if tree.as_discrete_tree().sizes[tree.forest.parents].sum() <= _MOST_CONTEXTS:
            return TreeRows(ChainRule.of_tree(tree.as_discrete_tree(), first + positions))
    return ModelRows(model, positions)


class TreeRows:
    """Rows drawn down a Markov tree, of which some nodes are observed."""

    def __init__(self, law: ChainRule) -> None:
        self.law = law
        self.seconds = float(np.sum(_GUIDED_SECONDS + _SHARED_SECONDS * law.sizes))

    @functools.cached_property
    def _laid_out(self) -> tuple[Array, Array, Array]:
        """The parents, guides and ends of `fill_tree_rows`. A root's parent is a line of zeros."""
        tables = self.law.tables
        heights = np.array([len(table) for table in tables])
        firsts = np.cumsum(heights) - heights
        ends = np.full((heights.sum(), self.law.sizes.max()), float(SLOTS))
        for first, table in zip(firsts, tables, strict=True):
            sums = np.cumsum(table, axis=1)
            ends[first : first + len(table), : table.shape[1]] = sums / sums[:, -1:] * SLOTS
        slots = np.arange(SLOTS)
        guides = np.empty((len(ends), SLOTS), dtype=np.uint16)
        for guide, own in zip(guides, ends, strict=True):
            states = np.searchsorted(own, slots, side="right")
            guide[:] = states + SHARED * (own[states] < slots + 1)
        return np.column_stack([self.law.parents, firsts]), guides.ravel(), ends

    def draw(self, rng: np.random.Generator, rows: int) -> Array:
        codes = np.empty((len(self.law.tables) + 1, -(-rows // 8) * 8), dtype=np.uint16)
        codes[-1] = 0
        words = np.empty(codes.shape[1] // 4 + 1 + WORD_BLOCK, dtype=np.uint64)
        fill_tree_rows(codes, *self._laid_out, words, fresh_streams(rng))
        return _chosen(codes, self.law.observed, rows)


class BinnedRows:
    """The bins of rows that are drawn down a Gaussian tree."""

    def __init__(self, model: QuantisedTree, positions: Array) -> None:
        order = model.forest.order
        self._parents, self._steps = tree_steps(model.clean)
        self._places, self._sizes = np.argsort(order)[positions], model.sizes[order]
        self._cuts = np.zeros((len(order), self._sizes.max() - 1))
        for cuts, node in zip(self._cuts, order.tolist(), strict=True):
            cuts[: model.sizes[node] - 1] = model.standard_cuts_at(node, np)
        self.seconds = float(np.sum(_NORMAL_SECONDS + _CUT_SECONDS * self._sizes))

    def draw(self, rng: np.random.Generator, rows: int) -> Array:
        values = standard_normals(len(self._sizes) * rows, rng).reshape(-1, rows)
        codes = np.empty(values.shape, dtype=np.uint16)
        fill_bins(codes, values, self._parents, self._steps, self._cuts, self._sizes)
        return _chosen(codes, self._places, rows)


class ModelRows:
    """Rows from the model's own sampler."""

    def __init__(self, model: DiscreteModel, positions: Array) -> None:
        self.model, self.positions = model, positions
        self.seconds = _MODEL_SECONDS * len(model.nodes)

    def draw(self, rng: np.random.Generator, rows: int) -> Array:
        return self.model.draw_codes(rows, rng).T[self.positions].astype(np.uint16, order="C")


def _chosen(codes: Array, lines: Array, rows: int) -> Array:
    """Some lines, which are copied only if they must be."""
    leading = np.array_equal(lines, np.arange(len(lines)))
    return np.ascontiguousarray(codes[: len(lines), :rows] if leading else codes[lines, :rows])
