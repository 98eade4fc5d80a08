"""Newton directions for the discrete crossover problem, by conjugate gradients in floats.

In the inner product of ``Q``, the Hessian of ``D(Q || P) + t (I_e - I_f)`` is
``1 + t (A_e - A_f)``, where ``A_uv = E[. | u, v] - E[. | u] - E[. | v]``. Applying it takes one
pass over the cells, so no matrix is formed and large alphabets work.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import dual_use, dual_use_inlined, kernel

# A rough direction serves as well as a fine one, so conjugate gradients need not converge.
_MOST_ROUNDS = 400


class CellLayout(NamedTuple):
    """Where each possible cell falls in the two pair tables, which are stored end to end."""

    in_edge: Array
    in_pair: Array
    #: For each entry of the pair tables, its place in the four margins, also stored end to end.
    rows: Array
    columns: Array
    #: The entry at which the second pair table starts.
    split: int
    #: One flag, which another thread raises to end a long descent.
    cancelled: Array


@kernel
def lay_out(table: Array, sizes: Array) -> tuple[Array, CellLayout]:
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
    cancelled = np.zeros(1, np.int64)
    return cells[:count], CellLayout(
        in_edge[:count], in_pair[:count], rows, columns, split, cancelled
    )


@dual_use_inlined
def add_up(layout: CellLayout, values: Array, pairs: Array, singles: Array) -> None:
    """Sum the cells' ``values`` into the pair tables and the margins."""
    in_edge, in_pair, rows, columns = layout.in_edge, layout.in_pair, layout.rows, layout.columns
    for entry in range(len(pairs)):
        pairs[entry] = 0
    for entry in range(len(singles)):
        singles[entry] = 0
    for cell in range(len(values)):
        pairs[in_edge[cell]] += values[cell]
        pairs[in_pair[cell]] += values[cell]
    for entry in range(len(pairs)):
        singles[rows[entry]] += pairs[entry]
        singles[columns[entry]] += pairs[entry]


@dual_use_inlined
def inner(q: Array, first: Array, second: Array) -> float:
    """``E_Q[first * second]``."""
    total = 0.0
    for cell in range(len(q)):
        total += q[cell] * first[cell] * second[cell]
    return total


@dual_use_inlined
def hessian_space(layout: CellLayout, q: Array) -> tuple[Array, ...]:
    """The reciprocals of the pair tables and margins of ``Q``, and two such arrays to work in."""
    entries = len(layout.rows)
    masses = np.empty(entries + layout.columns[-1] + 1, q.dtype)
    work = np.empty_like(masses)
    add_up(layout, q, masses[:entries], masses[entries:])
    for entry in range(len(masses)):
        masses[entry] = 1 / masses[entry] if masses[entry] * 1e300 > 1 else 0
    return masses[:entries], masses[entries:], work[:entries], work[entries:]


@dual_use_inlined
def apply_lead_hessian(
    layout: CellLayout, q: Array, space: tuple[Array, ...], vector: Array, image: Array
) -> None:
    """Write ``(A_e - A_f) vector`` to ``image``: the Hessian of ``I_e - I_f`` applied to it."""
    pair_inverses, single_inverses, pairs, singles = space
    in_edge, in_pair, rows, columns = layout.in_edge, layout.in_pair, layout.rows, layout.columns
    for cell in range(len(q)):
        image[cell] = q[cell] * vector[cell]
    add_up(layout, image, pairs, singles)
    for entry in range(len(singles)):
        singles[entry] *= single_inverses[entry]
    for entry in range(len(pairs)):
        mean = pairs[entry] * pair_inverses[entry]
        pairs[entry] = mean - singles[rows[entry]] - singles[columns[entry]]
    for cell in range(len(q)):
        image[cell] = pairs[in_edge[cell]] - pairs[in_pair[cell]]


class NewtonMatrix(NamedTuple):
    """``Hessian + damping + stiffness normal normal'`` at ``Q``, with a normal of length 1."""

    q: Array
    normal: Array
    multiplier: float
    stiffness: float


@kernel
def newton_responses(
    layout: CellLayout, matrix: NewtonMatrix, gradient: Array, damping: float, tolerance: float
) -> tuple[Array, Array, float]:
    """The solutions for a unit gradient and for the normal, and the damping that they needed."""
    space = hessian_space(layout, matrix.q)
    while True:
        to_gradient, positive = _conjugate_gradients(
            layout, space, matrix, gradient, damping, tolerance
        )
        to_normal = to_gradient
        if positive and matrix.stiffness > 0:
            to_normal, positive = _conjugate_gradients(
                layout, space, matrix, matrix.normal, damping, tolerance
            )
        if positive or not damping < 1e30:
            return to_gradient, to_normal, damping
        damping = max(4 * damping, 1e-3 * matrix.multiplier, 1e-6)


@dual_use
def _conjugate_gradients(
    layout: CellLayout,
    space: tuple[Array, ...],
    matrix: NewtonMatrix,
    target: Array,
    damping: float,
    tolerance: float,
) -> tuple[Array, bool]:
    """The solution for a unit ``target``, and whether the curvature stayed positive."""
    q, normal, multiplier, stiffness = matrix
    cells, image, cancelled = len(q), np.empty(len(q)), layout.cancelled
    solution, residual, direction = np.zeros(cells), target.copy(), target.copy()
    size = inner(q, residual, residual)
    for _ in range(min(_MOST_ROUNDS, 3 * cells)):
        if size <= tolerance**2 or cancelled[0]:
            break
        apply_lead_hessian(layout, q, space, direction, image)
        along = stiffness * inner(q, normal, direction)
        for cell in range(cells):
            damped = (1 + damping) * direction[cell]
            image[cell] = damped + multiplier * image[cell] + along * normal[cell]
        curvature = inner(q, direction, image)
        if not curvature > 0:
            return solution, False
        for cell in range(cells):
            solution[cell] += size / curvature * direction[cell]
            residual[cell] -= size / curvature * image[cell]
        previous, size = size, inner(q, residual, residual)
        for cell in range(cells):
            direction[cell] = residual[cell] + size / previous * direction[cell]
    return solution, True
