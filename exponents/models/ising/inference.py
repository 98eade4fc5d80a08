"""An Ising model given some of its spins, for many rows at once.

The seen spins add to their neighbours' fields, and leave an Ising model on the unseen ones, which
variable elimination solves. The number of the row is carried along as one more node that is never
summed out. On a narrow graph all rows share one elimination. Otherwise each connected set of gaps
has its own, with the rows that have it, so the cost depends on the gaps and not on the graph.
"""

import collections
import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from exponents.data.pieces import pieces
from exponents.formulas import elimination
from exponents.formulas.arithmetic import Array
from exponents.formulas.elimination import Factor, Step
from exponents.models.ising.elimination import PRODUCTS, SPINS, too_wide
from exponents.models.ising.moments import cluster_joints
from exponents.runtime.checks import MAX_TABLE_CELLS

if TYPE_CHECKING:
    from exponents.models.ising.model import IsingModel

# The tables of a block of rows hold about this many cells.
_CELLS_AT_ONCE = 2**22
# A gap that is eliminated on its own costs Python about as much as this many cells cost NumPy.
_CELLS_A_GAP = 500
# Logarithms or shares that differ by less than this tie, and spin -1 is taken.
_TIE = 1e-12


class _Subproblem(NamedTuple):
    """Some nodes, and rows in which no gap among them is joined to a gap elsewhere."""

    rows: Array
    nodes: list[int]
    #: None if the nodes are too densely joined for tables.
    steps: list[Step] | None


class IsingInference:
    """Exact likelihoods, marginals, modes and draws, given rows of codes with -1 for a gap."""

    def __init__(self, model: "IsingModel") -> None:
        self._model, self._size = model, len(model.nodes)
        self._links, self._couplings = model.links, model.link_couplings.floats
        upper = csr_array((self._couplings, tuple(self._links.T)), shape=(self._size, self._size))
        self._weights = upper + upper.T

    def log_likelihoods(self, evidence: Array) -> Array:
        logs = np.full(len(evidence), -self._log_partition)
        for rows, spins, fields in self._blocks(evidence):
            # Each link between seen spins is in the fields of both, so it counts half there.
            logs[rows] += (spins * (fields + self._model.node_fields.floats)).sum(1) / 2
            for part in self._subproblems(spins == 0):
                factors, steps = self._tables(part, spins, fields)
                seen = np.count_nonzero(spins[part.rows[:, None], part.nodes], axis=1)
                total = elimination.total(factors, steps, kept=(self._size,))
                logs[rows.start + part.rows] += total - seen * math.log(2)
        return np.minimum(logs, 0)

    @cached_property
    def _log_partition(self) -> float:
        return self._model.log_partition()

    def marginal(self, evidence: Array, position: int) -> Array:
        [(_, [spins], [fields])] = self._blocks(evidence)
        if spins[position]:
            return (spins[position] == SPINS).astype(float)
        return self._conditional_model(spins == 0, fields).joint_at([position])

    def best_guesses(self, evidence: Array) -> Array:
        guesses = np.zeros(evidence.shape, dtype=np.int64)
        for rows, spins, fields in self._blocks(evidence):
            for part in self._subproblems(spins == 0):
                factors, steps = self._tables(part, spins, fields)
                tables, _ = elimination.conditionals(factors, steps)
                # Each row has weight 1, however unlikely it is.
                row_step = Step(self._size, (self._size,))
                joints = cluster_joints([*steps, row_step], [*tables, np.ones(len(part.rows))])
                for step, joint in zip(steps, joints, strict=False):
                    down, up = (
                        np.moveaxis(joint, step.axis, 0).reshape(2, -1, len(part.rows)).sum(1)
                    )
                    guesses[rows.start + part.rows, step.node] = up > down + _TIE
        return np.where(evidence < 0, guesses, evidence)

    def modes(self, evidence: Array) -> Array:
        modes = np.zeros(evidence.shape, dtype=np.int64)
        for rows, spins, fields in self._blocks(evidence):
            for part in self._subproblems(spins == 0):
                factors, steps = self._tables(part, spins, fields)
                codes = {self._size: np.arange(len(part.rows))}
                tables = elimination.max_conditionals(factors, steps)
                for step, table in zip(steps[::-1], tables[::-1], strict=True):
                    down = table.take(0, step.axis)[tuple(codes[node] for node in step.given)]
                    codes[step.node] = (down < -_TIE).view(np.uint8)
                    modes[rows.start + part.rows, step.node] = codes[step.node]
        return np.where(evidence < 0, modes, evidence)

    def draw(self, evidence: Array, repeats: int, rng: np.random.Generator) -> Array:
        drawn = np.zeros((len(evidence), repeats, self._size), dtype=np.int64)
        for rows, spins, fields in self._blocks(evidence):
            for part in self._subproblems(spins == 0):
                if part.steps is None or len(evidence) == 1:
                    self._draw_by_row(part, spins, fields, drawn[rows], rng)
                    continue
                factors, steps = self._tables(part, spins, fields)
                codes = {self._size: np.arange(len(part.rows))[:, None]}
                tables, _ = elimination.conditionals(factors, steps)
                for step, table in zip(steps[::-1], tables[::-1], strict=True):
                    up = table.take(1, step.axis)[tuple(codes[node] for node in step.given)]
                    codes[step.node] = (rng.random((len(part.rows), repeats)) < up).view(np.uint8)
                    drawn[rows.start + part.rows, :, step.node] = codes[step.node]
        np.copyto(drawn, evidence[:, None], where=evidence[:, None] >= 0)
        return drawn.reshape(-1, self._size)

    def _draw_by_row(
        self, part: _Subproblem, spins: Array, fields: Array, drawn: Array, rng: np.random.Generator
    ) -> None:
        """Use the model's own sampler, which needs no tables where the couplings are weak."""
        for row in part.rows.tolist():
            model = self._conditional_model(spins[row] == 0, fields[row], part.nodes)
            drawn[row][:, part.nodes] = model.draw_codes(drawn.shape[1], rng)

    def _conditional_model(
        self, unseen: Array, fields: Array, nodes: list[int] | None = None
    ) -> "IsingModel":
        """The model of one row on some whole components of its gaps; seen nodes are isolated."""
        kept = np.arange(self._size) if nodes is None else np.array(nodes)
        free = (unseen[self._links] & np.isin(self._links, kept)).all(1)
        links, labels = kept.searchsorted(self._links[free]), tuple(range(len(kept)))
        return self._model.from_arrays(labels, links, self._couplings[free], fields[kept])

    def _blocks(self, evidence: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Blocks of rows, their spins with 0 for a gap, and the fields that the seen ones give."""
        for rows in pieces(len(evidence), self._size + len(self._links), _CELLS_AT_ONCE):
            spins = np.where(evidence[rows] < 0, 0.0, 2.0 * evidence[rows] - 1)
            yield rows, spins, self._model.node_fields.floats + spins @ self._weights

    @cached_property
    def _all_steps(self) -> list[Step] | None:
        return elimination.plan_within(self._model.neighbours, _CELLS_AT_ONCE)

    def _subproblems(self, gaps: Array) -> Iterator[_Subproblem]:
        """Subproblems that hold each gap once, in blocks of rows whose tables fit the memory."""
        rows, shared = np.flatnonzero(gaps.any(1)), self._all_steps
        if shared is not None and len(rows) * _cells(shared) <= _CELLS_A_GAP * gaps.sum():
            parts = [_Subproblem(rows, list(range(self._size)), shared)]
        else:
            parts = [self._planned(*each) for each in _connected_gaps(gaps, self._links)]
        for part in parts:
            for some in pieces(len(part.rows), _cells(part.steps or []), _CELLS_AT_ONCE):
                yield part._replace(rows=part.rows[some])

    def _planned(self, nodes: tuple[int, ...], rows: Array) -> _Subproblem:
        members = set(nodes)
        graph = {node: self._model.neighbours[node] & members for node in nodes}
        return _Subproblem(rows, list(nodes), elimination.plan_within(graph, MAX_TABLE_CELLS))

    def _tables(
        self, part: _Subproblem, spins: Array, fields: Array
    ) -> tuple[list[Factor], list[Step]]:
        """Factors and steps whose last axis is the row. A seen node is left as a fair coin."""
        if part.steps is None:
            raise too_wide(MAX_TABLE_CELLS)
        row, numbers = self._size, self._model.link_numbers
        unseen = {node: spins[part.rows, node] == 0 for node in part.nodes}
        factors: list[Factor] = []
        for u, free in unseen.items():
            factors.append(((u, row), SPINS[:, None] * (free * fields[part.rows, u])))
            for v in self._model.neighbours[u]:
                if v > u and v in unseen:
                    couplings = self._couplings[numbers[u, v]] * (free & unseen[v])
                    factors.append(((u, v, row), PRODUCTS[..., None] * couplings))
        return factors, [Step(node, (*cluster, row)) for node, cluster in part.steps]


def _cells(steps: list[Step]) -> int:
    return sum(step.cells() for step in steps)


def _connected_gaps(gaps: Array, links: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each set of nodes that is a component of some row's gaps, with the rows where it is."""
    rows, joined = np.nonzero(gaps[:, links[:, 0]] & gaps[:, links[:, 1]])
    ends = rows[:, None] * gaps.shape[1] + links[joined]
    alone = gaps.copy()
    alone.flat[ends] = False
    for node in np.flatnonzero(alone.any(0)).tolist():
        yield (node,), np.flatnonzero(alone[:, node])
    cells, places = np.unique(ends, return_inverse=True)
    graph = coo_array((np.ones(len(ends)), tuple(places.reshape(-1, 2).T)), shape=(len(cells),) * 2)
    components = collections.defaultdict(list)
    for label, cell in zip(
        connected_components(graph, directed=False)[1], cells.tolist(), strict=True
    ):
        components[label].append(divmod(cell, gaps.shape[1]))
    rows_of = collections.defaultdict(list)
    for members in components.values():
        rows_of[tuple(node for _, node in members)].append(members[0][0])
    yield from ((nodes, np.array(found)) for nodes, found in rows_of.items())
