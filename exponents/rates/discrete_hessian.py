"""Newton directions for the discrete crossover problem, by conjugate gradients in floats.

In the inner product of ``Q``, the Hessian of ``D(Q || P) + t (I_e - I_f)`` is
``1 + t (A_e - A_f)``, where ``A_uv = E[. | u, v] - E[. | u] - E[. | v]``. Applying it takes one
pass over the cells, so no matrix is formed and large alphabets work.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import dual_use, kernel

_MOST_ROUNDS = 400


class Layout(NamedTuple):
    """Where each possible cell falls in the two pair tables, which are stored end to end."""

    in_edge: Array
    in_pair: Array
    #: For each entry of the pair tables, its place in the four margins, also stored end to end.
    rows: Array
    columns: Array
    #: The entry at which the second pair table starts.
    split: int


@kernel
def lay_out(table: Array, sizes: Array) -> tuple[Array, Layout]:
    """The possible cells of a flat table over ``(i, j, k)`` or ``(i, j, k, l)``, and their layout.

    The edge is ``(i, j)``. The pair is ``(i, k)`` or ``(k, l)``.
    """
    height = sizes[0] if len(sizes) == 3 else sizes[2]
    split, width = sizes[0] * sizes[1], sizes[-1]
    rest = len(table) // split
    cells = np.empty(len(table), np.int64)
    in_edge, in_pair, count = np.empty_like(cells), np.empty_like(cells), 0
    for cell in range(len(table)):
        if table[cell] > 0:
            entry = cell // rest
            shared = entry // sizes[1] * width if len(sizes) == 3 else 0
            cells[count], in_edge[count] = cell, entry
            in_pair[count] = split + shared + cell % rest
            count += 1
    rows = np.empty(split + height * width, np.int64)
    columns = np.empty_like(rows)
    for entry in range(split):
        rows[entry], columns[entry] = entry // sizes[1], sizes[0] + entry % sizes[1]
    for entry in range(height * width):
        rows[split + entry] = sizes[0] + sizes[1] + entry // width
        columns[split + entry] = sizes[0] + sizes[1] + height + entry % width
    return cells[:count], Layout(in_edge[:count], in_pair[:count], rows, columns, split)


@dual_use
def add_up(layout: Layout, values: Array, pairs: Array, singles: Array) -> None:
    """Sum the cells' ``values`` into the pair tables and the margins."""
    for entry in range(len(pairs)):
        pairs[entry] = 0
    for entry in range(len(singles)):
        singles[entry] = 0
    for cell in range(len(values)):
        pairs[layout.in_edge[cell]] += values[cell]
        pairs[layout.in_pair[cell]] += values[cell]
    for entry in range(len(pairs)):
        singles[layout.rows[entry]] += pairs[entry]
        singles[layout.columns[entry]] += pairs[entry]


@dual_use
def inner(q: Array, first: Array, second: Array) -> float:
    """``E_Q[first * second]``."""
    total = 0.0
    for cell in range(len(q)):
        total += q[cell] * first[cell] * second[cell]
    return total


@kernel
def solve_hessian(
    layout: Layout,
    q: Array,
    normal: Array,
    target: Array,
    multiplier: float,
    stiffness: float,
    damping: float,
    tolerance: float,
) -> tuple[Array, bool]:
    """Solve ``(Hessian + damping + stiffness normal normal') x = target`` for a unit ``target``.

    Also says whether the curvature stayed positive; if not, ``x`` is useless.
    """
    cells, entries, margins = len(q), len(layout.rows), layout.columns[-1] + 1
    pair_mass, single_mass = np.empty(entries), np.empty(margins)
    pairs, singles = np.empty(entries), np.empty(margins)
    add_up(layout, q, pair_mass, single_mass)
    solution, image, left, heading = np.zeros(cells), np.empty(cells), target.copy(), target.copy()
    size = inner(q, left, left)
    for _ in range(min(_MOST_ROUNDS, 3 * cells)):
        if size <= tolerance**2:
            break
        for cell in range(cells):
            image[cell] = q[cell] * heading[cell]
        add_up(layout, image, pairs, singles)
        for entry in range(margins):
            singles[entry] /= max(single_mass[entry], 1e-300)
        for entry in range(entries):
            mean = pairs[entry] / max(pair_mass[entry], 1e-300)
            pairs[entry] = mean - singles[layout.rows[entry]] - singles[layout.columns[entry]]
        along = stiffness * inner(q, normal, heading)
        for cell in range(cells):
            bend = pairs[layout.in_edge[cell]] - pairs[layout.in_pair[cell]]
            image[cell] = (1 + damping) * heading[cell] + multiplier * bend + along * normal[cell]
        curvature = inner(q, heading, image)
        if not curvature > 0:
            return solution, False
        for cell in range(cells):
            solution[cell] += size / curvature * heading[cell]
            left[cell] -= size / curvature * image[cell]
        previous, size = size, inner(q, left, left)
        for cell in range(cells):
            heading[cell] = left[cell] + size / previous * heading[cell]
    return solution, True
