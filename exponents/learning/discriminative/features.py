"""New rows, read the way that a classifier's training rows were."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import Cells, listed
from exponents.data.code_kernels import small_codes
from exponents.data.columns import Column, warn_of_data
from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.inference import read_evidence
from exponents.models.tree import Tree

UNSEEN_RULES = ("warn", "gap", "error")
_UNSEEN = -2


def read_features(tree: Tree, data: ArrayLike, unseen: str) -> Array:
    """Evidence for ``tree`` from columns in its order. Cells are labels, and never state codes."""
    cells = Cells.read(data)
    if tree.is_gaussian:
        table = cells.source
        if not isinstance(table, np.ndarray):
            table = table.set_axis(list(tree.nodes), axis=1)
        return read_evidence(tree, table)
    tree = tree.as_discrete_tree()
    codes, novel = np.empty((len(tree.nodes), len(cells)), dtype=np.int16), []
    for row, column in zip(codes, _columns(tree, cells), strict=True):
        row[:] = column.codes_among(tree.states[column.name], unknown=_UNSEEN)
        if row.min() == _UNSEEN:
            novel.append((column.name, column.states[column.codes[row.argmin()]]))
    if novel and unseen != "gap":
        message = f"these columns hold values that training never showed: {listed(novel)}"
        if unseen == "error":
            raise ValueError(f"{message}; declare them in a categorical, or set unseen='gap'")
        warn_of_data(f"{message}; they count as gaps, and unseen='gap' silences this warning")
    return np.ascontiguousarray(np.maximum(codes, -1, out=codes).T)


def _columns(tree: DiscreteTree, cells: Cells) -> Iterator[Column]:
    small = cells.numeric and small_codes(cells.source)
    for position, node in enumerate(tree.nodes):
        if small:
            yield Column(node, small[0][position], np.array(small[1][position], dtype=int))
        else:
            yield Column.read(node, cells.column(position), tree.states[node])
