"""Reading and checking tables of probabilities and their state labels."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import require_few_cells
from exponents.data.labels import Node, locate
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.models.arguments import read_labels, require_mapping
from exponents.models.forest import Forest, Link
from exponents.models.parameters import Numbers, Parameter
from exponents.runtime.checks import MAX_STATES, MAX_TABLE_CELLS, within_limit

#: An array, or nested lists that may hold exact numbers and symbols.
TableOfNumbers: TypeAlias = Union[ArrayLike, Sequence[Parameter], Sequence["TableOfNumbers"]]  # noqa: UP007

#: How far from 1 the probabilities that a user typed may add up.
ROUNDING = 1e-6


def as_grid(values: object, name: str = "a table", limit: int = MAX_TABLE_CELLS) -> Array:
    """Nested lists or an array, with every entry kept as it was given."""
    if hasattr(values, "to_numpy"):
        values = values.to_numpy()
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    require_few_cells(values, name, limit)
    try:
        return np.array(values, dtype=object)
    except ValueError:
        raise ValueError(f"the rows of {name} must all have one shape") from None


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
    if rows.dtype == object and any(hasattr(entry, "cancel") for entry in rows.flat):
        # A sum of symbols that is 1 should not stay in the formula as a denominator.
        cancelled = np.frompyfunc(lambda x: x.cancel() if hasattr(x, "cancel") else x, 1, 1)
        return rows / cancelled(rows.sum(-1, keepdims=True))
    return normalised_rows(rows)


def read_states(
    states: Mapping[Node, Sequence[Hashable]], nodes: Sequence[Node], sizes: Array
) -> dict[Node, tuple[Hashable, ...]]:
    """Every node's state labels; a node that ``states`` leaves out keeps its codes."""
    require_mapping(states, "states", "{'rain': ['no', 'yes']}")
    locate({node: position for position, node in enumerate(nodes)}, states)
    labels = {}
    for node, size in zip(nodes, sizes.tolist(), strict=True):
        labels[node] = read_labels(
            states.get(node, range(size)),
            f"the states of node {node!r}",
            f"in node {node!r}, state",
            MAX_TABLE_CELLS,
        )
        if len(labels[node]) != size:
            raise ValueError(f"node {node!r} has {size} states, but {len(labels[node])} labels")
    return labels


def node_tables(
    given: Mapping[Link, TableOfNumbers], nodes: Sequence[Node], forest: Forest
) -> list[Array]:
    """Each node's table from ``given[parent, node]``, with its direction and shape checked."""
    parents, grids = forest.parents.tolist(), {}
    for node in forest.order.tolist():
        parent, label = parents[node], nodes[node]
        if (parent, node) not in given:
            raise ValueError(
                f"node {label!r} is neither a root nor a child; give it a distribution in "
                "roots, or a transition (parent, child) that points away from its root"
            )
        if parent >= 0 and (-1, node) in given:
            raise ValueError(f"node {label!r} is both a root and a child; it can be only one")
        grid = grids[node] = as_grid(given[parent, node])
        rows = () if parent < 0 else grids[parent].shape[-1:]
        if grid.shape[:-1] != rows or grid.ndim == 0 or grid.size == 0:
            wanted = f"a matrix with {rows[0]} rows, one a parent state" if rows else "a list"
            raise ValueError(
                f"the probabilities of node {label!r} must be {wanted}, not shape {grid.shape}"
            )
        within_limit(grid.shape[-1], MAX_STATES, f"states in node {label!r}")
    return [grids[node] for node in range(len(parents))]
