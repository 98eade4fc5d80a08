"""Belief propagation among the missing spins of each row.

Summing out a missing spin ``w`` adds ``atanh(tanh J tanh h)`` to a neighbour's field, where ``h``
is the field that ``w`` feels from everything else. That is exact unless the missing spins of a
row, with the neighbour, close a cycle.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.ising.spins import Spins


class GapMessages:
    """The field that each node passes to each neighbour, in the rows where it is missing."""

    def __init__(
        self, spins: Spins, around: list[list[int]], link_rows: dict[tuple[int, int], int]
    ) -> None:
        self._spins, self._around, self._link_rows = spins, around, link_rows
        self._gaps = [np.flatnonzero(codes < 0) for codes in spins.codes]
        self._messages = {pair: np.zeros(len(self._gaps[pair[0]])) for pair in link_rows}

    def update(self, couplings: Array, fields: Array) -> None:
        """Pass every message once. All move together, so the order of the nodes has no say."""
        updated = {}
        for node, others in enumerate(self._around):
            gaps = self._gaps[node]
            strengths = [couplings[self._link_rows[node, other]] for other in others]
            incoming = [
                self._passed(other, node, coupling)[gaps]
                for other, coupling in zip(others, strengths, strict=True)
            ]
            total = fields[node] + sum(incoming)
            for other, coupling, returned in zip(others, strengths, incoming, strict=True):
                rest = total - returned
                agreeing = np.logaddexp(rest + coupling, -rest - coupling)
                opposed = np.logaddexp(rest - coupling, coupling - rest)
                updated[node, other] = (agreeing - opposed) / 2
        self._messages = updated

    def _passed(self, source: int, target: int, coupling: float) -> Array:
        """The field that ``source`` puts on ``target`` in each row."""
        fields = np.where(self._spins.codes[source] == 1, coupling, -coupling)
        fields[self._gaps[source]] = self._messages[source, target]
        return fields

    def from_gaps(self, node: int) -> Array:
        """The field that the node's missing neighbours put on it in each row."""
        fields = np.zeros(self._spins.n)
        for other in self._around[node]:
            fields[self._gaps[other]] += self._messages[other, node]
        return fields
