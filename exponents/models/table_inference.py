"""Inference for a small discrete model, by looking rows up in its full table."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.inference import gap_patterns, impossible_row
from exponents.models.model import DiscreteModel
from exponents.models.pieces import row_blocks


class Posteriors(NamedTuple):
    """For some rows with the same gaps, the distribution of the cells in those gaps."""

    rows: Array
    nodes: Array
    #: One table over ``nodes`` for each row, flattened.
    tables: Array
    log_likelihoods: Array


class TableInference:
    """Rows that share their gaps are conditioned together, in logarithms."""

    def __init__(self, model: DiscreteModel) -> None:
        self.model, self.sizes = model, model.sizes

    @cached_property
    def _logs(self) -> Array:
        return self.model.log_joint_at(range(len(self.sizes)))

    def _posteriors(self, evidence: Array, possible: bool = True) -> Iterator[Posteriors]:
        for gaps, alike in gap_patterns(evidence):
            seen, nodes = np.flatnonzero(~gaps), np.flatnonzero(gaps)
            table = self._logs.transpose([*seen, *nodes])[None]
            for block in row_blocks(len(alike), int(self.sizes[nodes].prod())):
                rows = alike[block]
                logs = table[np.zeros_like(rows), *evidence[rows][:, seen].T]
                tables, totals = _normalised(logs.reshape(len(rows), -1))
                if possible and totals.min() == -np.inf:
                    raise impossible_row(rows[totals.argmin()], len(evidence))
                yield Posteriors(rows, nodes, tables, totals)

    def log_likelihoods(self, evidence: Array) -> Array:
        logs = np.empty(len(evidence))
        for found in self._posteriors(evidence, possible=False):
            logs[found.rows] = found.log_likelihoods
        return logs

    def marginal(self, evidence: Array, position: int) -> Array:
        """Only the nodes that are named enter, so the model may be large."""
        [row] = evidence
        others = [node for node in np.flatnonzero(row >= 0).tolist() if node != position]
        logs = self.model.log_joint_at([*others, position])[tuple(row[others])]
        if row[position] >= 0:
            logs = np.where(np.arange(len(logs)) == row[position], logs, -np.inf)
        [table], [total] = _normalised(logs[None])
        if total == -np.inf:
            raise impossible_row(0, 1)
        return table

    def best_guesses(self, evidence: Array) -> Array:
        completed = evidence.astype(np.int64)
        for rows, nodes, tables, _ in self._posteriors(evidence):
            for node in nodes:
                tables = tables.reshape(len(rows), self.sizes[node], -1)
                completed[rows, node] = tables.sum(2).argmax(1)
                tables = tables.sum(1)
        return completed

    def modes(self, evidence: Array) -> Array:
        completed = evidence.astype(np.int64)
        for rows, nodes, tables, _ in self._posteriors(evidence):
            self._write(completed, rows, nodes, tables.argmax(1))
        return completed

    def draw(self, evidence: Array, repeats: int, rng: np.random.Generator) -> Array:
        completed = np.repeat(evidence.astype(np.int64), repeats, axis=0)
        for rows, nodes, tables, _ in self._posteriors(evidence):
            for row, table in zip(rows.tolist(), tables, strict=True):
                for block in row_blocks(repeats if len(nodes) else 0, len(nodes)):
                    cells = rng.choice(len(table), block.stop - block.start, p=table)
                    self._write(completed, row * repeats + np.r_[block], nodes, cells)
        return completed

    def _write(self, completed: Array, rows: Array, nodes: Array, cells: Array) -> None:
        if len(nodes):
            completed[rows[:, None], nodes] = np.transpose(
                np.unravel_index(cells, self.sizes[nodes])
            )


def _normalised(logs: Array) -> tuple[Array, Array]:
    """Each row of logarithms as probabilities that add up to 1, and the logarithm of its sum."""
    largest = np.nan_to_num(logs.max(1, keepdims=True), neginf=0)
    weights = np.exp(logs - largest)
    totals = weights.sum(1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        return weights / totals, (largest + np.log(totals))[:, 0]
