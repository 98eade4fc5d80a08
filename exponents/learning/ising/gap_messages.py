"""Belief propagation among the missing spins of each row.

Summing out a missing spin ``w`` adds ``atanh(tanh J tanh h)`` to a neighbour's field, where the
cavity field ``h`` is what ``w`` feels from everything else. That is exact unless the missing spins
of a row, with the neighbour, close a cycle.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.ising.spins import Spins

# Messages that all move at once can oscillate on cycles, unless each keeps a share of its past.
_DAMPING = 0.5


class GapMessages:
    """The cavity field of each node without each neighbour, in the rows where it is missing."""

    def __init__(
        self, spins: Spins, around: list[list[int]], link_rows: dict[tuple[int, int], int]
    ) -> None:
        self._spins, self._around, self._link_rows = spins, around, link_rows
        self._gaps = [np.flatnonzero(codes < 0) for codes in spins.codes]
        self._cavities = {pair: np.zeros(len(self._gaps[pair[0]])) for pair in link_rows}

    def update(self, couplings: Array, fields: Array) -> None:
        """Pass every message once. All move together, so the order of the nodes has no say."""
        updated = {}
        for node, others in enumerate(self._around):
            incoming = [self._passed(other, node, couplings)[self._gaps[node]] for other in others]
            total = fields[node] + sum(incoming)
            for other, returned in zip(others, incoming, strict=True):
                old = self._cavities[node, other]
                updated[node, other] = _DAMPING * old + (1 - _DAMPING) * (total - returned)
        self._cavities = updated

    def linearised(self, node: int, couplings: Array) -> tuple[Array, Array]:
        """``design, offsets``: near ``couplings``, the node feels ``design @ J + offsets``."""
        others = self._around[node]
        design, offsets = 2.0 * self._spins.codes[others] - 1, np.zeros(self._spins.n)
        for column, other in zip(design, others, strict=True):
            coupling, cavity = couplings[self._link_rows[other, node]], self._cavities[other, node]
            column[self._gaps[other]] = (
                np.tanh(cavity + coupling) + np.tanh(cavity - coupling)
            ) / 2
            offsets += self._passed(other, node, couplings) - coupling * column
        return design.T, offsets

    def _passed(self, source: int, target: int, couplings: Array) -> Array:
        """The field that ``source`` puts on ``target`` in each row."""
        coupling, cavity = (
            couplings[self._link_rows[source, target]],
            self._cavities[source, target],
        )
        fields = np.where(self._spins.codes[source] == 1, coupling, -coupling)
        agreeing, opposed = (np.logaddexp(x, -x) for x in (cavity + coupling, cavity - coupling))
        fields[self._gaps[source]] = (agreeing - opposed) / 2
        return fields
