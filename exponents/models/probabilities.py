"""Reading and checking tables of probabilities and their state labels."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from exponents.data.labels import Node, distinct, locate
from exponents.formulas.arithmetic import Array
from exponents.models.arguments import require_mapping
from exponents.models.parameters import Numbers

ROUNDING = 1e-6


def as_grid(values: Any) -> Array:
    """Nested lists or an array, with every entry kept as it was given."""
    if hasattr(values, "to_numpy"):
        values = values.to_numpy()
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    return np.array(values, dtype=object)


def require_distributions(numbers: Numbers, starts: Array, describe: Callable[[int], str]) -> None:
    """Check that each run of entries from one of ``starts`` to the next is a distribution."""
    numbers.require(lambda index: f"each entry of {describe(index)}", 0, 1 + ROUNDING)
    totals = np.add.reduceat(numbers.floats, starts)
    ends = np.append(starts[1:], len(numbers))
    for row in np.flatnonzero(~(np.abs(totals - 1) <= ROUNDING * (1 + 1e-9))):
        total = totals[row]
        if np.isnan(total):
            total = numbers[starts[row] : ends[row]].exact().sum()
            total = total.cancel() if hasattr(total, "cancel") else total
            if not getattr(total, "free_symbols", None) and abs(total - 1) <= ROUNDING:
                continue
        raise ValueError(
            f"{describe(starts[row])} sums to {total}; probabilities must sum to 1 (within 1e-6)"
        )


def normalised(rows: Array) -> Array:
    """Each row divided by its sum, which removes the rounding that was let through."""
    totals = rows.sum(-1, keepdims=True)
    if rows.dtype == object:
        totals = np.frompyfunc(lambda x: x.cancel() if hasattr(x, "cancel") else x, 1, 1)(totals)
    return rows / totals


def read_states(
    states: Any, nodes: Sequence[Node], sizes: Array
) -> dict[Node, tuple[Hashable, ...]]:
    """Every node's state labels; a node that ``states`` leaves out keeps its codes."""
    require_mapping(states, "states", "{'rain': ['no', 'yes']}")
    locate({node: position for position, node in enumerate(nodes)}, states)
    labels = {}
    for node, size in zip(nodes, sizes.tolist(), strict=True):
        labels[node] = distinct(states.get(node, range(size)), f"in node {node!r}, state")
        if len(labels[node]) != size:
            raise ValueError(f"node {node!r} has {size} states, but {len(labels[node])} labels")
    return labels
