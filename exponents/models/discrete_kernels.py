"""Compiled loops over a discrete tree's flat array of conditional probabilities."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined, kernel


@kernel
def node_margins(order: Array, parents: Array, sizes: Array, offsets: Array, flat: Array) -> Array:
    """Each node's marginal as a row, padded with zeros."""
    margins = np.zeros((len(order), sizes.max()))
    for node in order:
        parent, size = parents[node], sizes[node]
        for row in range(1 if parent < 0 else sizes[parent]):
            weight = 1.0 if parent < 0 else margins[parent, row]
            for state in range(size):
                margins[node, state] += weight * flat[offsets[node] + row * size + state]
    return margins


@kernel
def draw_codes(
    order: Array,
    parents: Array,
    sizes: Array,
    offsets: Array,
    flat: Array,
    rng: np.random.Generator,
    rows: Array,
) -> None:
    """Fill ``rows`` with state codes by ancestral sampling."""
    for row in rows:
        for node in order:
            size = sizes[node]
            start = offsets[node] + (0 if parents[node] < 0 else row[parents[node]] * size)
            row[node] = drawn_state(flat, start, size, rng.random())


@inlined
def drawn_state(probabilities: Array, first: int, size: int, uniform: float) -> int:
    """The state in whose share of the unit interval ``uniform`` falls."""
    left, state = uniform, 0
    for cell in range(first, first + size - 1):
        left -= probabilities[cell]
        state += left >= 0
    while probabilities[first + state] == 0:  # Rounding must not reach an impossible state.
        state -= 1
    return state
