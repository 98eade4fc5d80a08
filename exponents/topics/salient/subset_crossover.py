"""Two subsets, a leader ``S`` and a rival ``T``, and tilts of the two tables on their union.

    J = min { D(P' || P) + D(Q' || Q) : D(P'_T || Q'_T) >= D(P'_S || Q'_S) }

This is the problem of proposition 7.2 of the thesis. Every minimiser
multiplies ``P`` and ``Q`` each by a function of ``x_S`` and one of ``x_T``.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import divergence_term
from exponents.runtime.kernels import kernel

#: Tilts are floored here, below their greatest, so that no cell underflows.
MOST_TILT = 300.0


class SubsetPair(NamedTuple):
    """``tables[model, cell]`` holds P and Q. ``slots[0]`` gives each cell's slot among the cells of
    the leader, and ``slots[1]`` among those of the rival, which are numbered on from ``split``.
    """

    tables: Array
    slots: Array
    split: int

    @classmethod
    def of(cls, p: Array, q: Array, leader: list[int], rival: list[int]) -> "SubsetPair":
        """From two tables and the axes of each subset. States that neither allows are left out."""
        held = np.nonzero((p > 0) | (q > 0))
        first, second = (
            np.unique(
                np.ravel_multi_index([held[axis] for axis in axes], [p.shape[a] for a in axes]),
                return_inverse=True,
            )[1]
            for axes in (leader, rival)
        )
        split = int(first.max()) + 1
        return cls(np.array([p[held], q[held]]), np.array([first, second + split]), split)

    def untilted(self) -> Array:
        return np.zeros((2, self.slots.max() + 1))


class TiltedTables(NamedTuple):
    """What a tilt costs, and the leader's remaining lead. Arrays are ``[model, slot or cell]``."""

    cost: float
    lead: float
    margins: Array
    tables: Array
    log_ratios: Array


@kernel
def tilted(tables: Array, slots: Array, split: int, tilts: Array) -> TiltedTables:
    """Multiply each model's cells by ``exp`` of the ``tilts`` of their two slots, and normalise."""
    cells, cost, lead = tables.shape[1], 0.0, 0.0
    margins, moved, logs = np.zeros(tilts.shape), np.empty(tables.shape), np.empty(tables.shape)
    for model in range(2):
        top, total = -np.inf, 0.0
        for cell in range(cells):
            logs[model, cell] = tilts[model, slots[0, cell]] + tilts[model, slots[1, cell]]
            if tables[model, cell] > 0:
                top = max(top, logs[model, cell])
        for cell in range(cells):
            logs[model, cell] = min(max(logs[model, cell] - top, -MOST_TILT), 0.0)
            moved[model, cell] = np.exp(logs[model, cell])
            total += tables[model, cell] * moved[model, cell]
        shift = np.log(total)
        for cell in range(cells):
            logs[model, cell] -= shift
            cost += tables[model, cell] * divergence_term(np.expm1(logs[model, cell]))
            moved[model, cell] *= tables[model, cell] / total
            margins[model, slots[0, cell]] += moved[model, cell]
            margins[model, slots[1, cell]] += moved[model, cell]
    for slot in range(tilts.shape[1]):
        p, q = margins[0, slot], margins[1, slot]
        lead += (1 if slot < split else -1) * q * divergence_term((p - q) / q)
    return TiltedTables(cost, lead, margins, moved, logs)
