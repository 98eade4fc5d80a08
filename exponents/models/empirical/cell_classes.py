"""The possible cells of a table, merged wherever an event cannot tell them apart.

The counts of the classes are multinomial, and decide the event. A share has two classes and a
difference of two agreement counts three, however many cells the table has.
"""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.empirical.quantities import Mean, SampleQuantity
from exponents.models.empirical.statistic import Statistic
from exponents.models.model import DiscreteModel
from exponents.runtime.checks import within_limit

# Each cell gets exact values, which for this many take about a second.
MOST_CELLS = 2**16


class CellClasses:
    """The classes of the cells of the nodes that ``event`` names.

    Attributes
    ----------
    cells : ndarray
        The flat index of each possible cell.
    labels : ndarray
        The class of each of these.
    """

    def __init__(self, model: DiscreteModel, event: EmpiricalEvent) -> None:
        self.model, self.event, self.positions = model, event, event.positions
        cells = model.table_cells(self.positions)
        within_limit(cells, MOST_CELLS, "cells in the table of the event's nodes")
        self.shape = tuple(model.sizes[list(self.positions)].tolist())
        self._log_cells = model.log_joint_at(self.positions).ravel()
        self._log_cells = self._log_cells - np.logaddexp.reduce(self._log_cells)
        self.cells = np.flatnonzero(self._log_cells > -np.inf)
        self._states = np.array(np.unravel_index(self.cells, self.shape))
        self.labels = np.zeros(len(self.cells), dtype=np.int64)
        for keys in self._distinctions():
            self.labels = np.unique(self.labels * cells + keys, return_inverse=True)[1]
        # One cell stands for each class.
        self._states = self._states[:, np.unique(self.labels, return_index=True)[1]]
        self.log_probabilities = np.full(len(self), -np.inf)
        np.logaddexp.at(self.log_probabilities, self.labels, self._log_cells[self.cells])

    def __len__(self) -> int:
        return self._states.shape[1]

    def _distinctions(self) -> Iterator[Array]:
        """Arrays of whole numbers, which must agree at two cells of one class."""
        for condition in self.event.conditions:
            margin = condition.margin
            if margin.is_linear:
                yield _ranks(self.linear_values(margin))
                continue
            for quantity in margin.quantities.values():
                index = self.margin_index(quantity.positions)
                yield _ranks(quantity.values)[index] if isinstance(quantity, Mean) else index

    def margin_shape(self, positions: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.shape[self.positions.index(node)] for node in positions)

    def margin_index(self, positions: Sequence[int]) -> Array:
        """For each class, its flat index in the table of some nodes."""
        states = self._states[[self.positions.index(node) for node in positions]]
        return np.ravel_multi_index(tuple(states), self.margin_shape(positions))

    def mean_values(self, mean: Mean) -> Array:
        """The exact value of a mean's function in each class."""
        return np.array(mean.values, dtype=object)[self.margin_index(mean.positions)]

    def linear_values(self, margin: Statistic) -> Array:
        """The exact value in each class of the function whose mean is a linear ``margin``."""
        constant, slopes = margin.affine_form
        values = np.full(len(self), constant, dtype=object)
        for symbol, slope in slopes.items():
            mean = margin.quantities[symbol]
            assert isinstance(mean, Mean)
            values = values + self.mean_values(mean) * slope
        return values

    def probabilities(self, xp: Namespace = np) -> Array:
        """The probability of each class."""
        if xp is np:
            return np.exp(self.log_probabilities)
        cells = self.model.joint_at(self.positions, xp).ravel()[self.cells]
        return summed_by(cells[None], self.labels, len(self))[0]

    def table(self, shares: Array, xp: Namespace = np) -> Array:
        """The table nearest to the model's among those that give the classes these shares."""
        if xp is np:
            within = np.exp(self._log_cells[self.cells] - self.log_probabilities[self.labels])
        else:
            within = self.model.joint_at(self.positions, xp).ravel()[self.cells]
            within = within / self.probabilities(xp)[self.labels]
        table = np.full(len(self._log_cells), 0 * shares[0])
        table[self.cells] = within * shares[self.labels]
        return table.reshape(self.shape)

    def quantities(self, counts: Array, xp: Namespace = np) -> dict[sympy.Symbol, Array]:
        """The event's quantities, as far as it depends on them, for each row of class counts."""
        values = {}
        for symbol, quantity in self.event.quantities.items():
            index, shape = self._margins[quantity.positions]
            if isinstance(quantity, Mean):
                numbers = counts if xp is np else counts.astype(object)
                values[symbol] = numbers @ quantity.numbers(xp)[index] / numbers.sum(1)
                continue
            tables = summed_by(counts, index, math.prod(shape))
            if xp is np:
                values[symbol] = quantity.of_tables(tables.reshape(-1, *shape).astype(float))
            else:
                rows = map(tuple, tables.tolist())
                values[symbol] = np.array([_precisely(quantity, row, shape, xp) for row in rows])
        return values

    @functools.cached_property
    def _margins(self) -> dict[tuple[int, ...], tuple[Array, tuple[int, ...]]]:
        named = {each.positions for each in self.event.quantities.values()}
        return {nodes: (self.margin_index(nodes), self.margin_shape(nodes)) for nodes in named}

    def holds(self, counts: Array) -> Array:
        """Whether the event holds for each row of class counts. Rounding decides nothing."""
        return self.event.decided(counts, self.quantities)


# The many samples that tie share few tables of each pair.
@functools.lru_cache(maxsize=2**15)
def _precisely(
    quantity: SampleQuantity, counts: tuple[int, ...], shape: tuple[int, ...], xp: Namespace
) -> Scalar:
    return quantity.of_tables(xp.number(np.array(counts, dtype=object)).reshape(1, *shape), xp)[0]


def summed_by(rows: Array, index: Array, size: int) -> Array:
    """Add up the columns that have the same ``index``, in any arithmetic."""
    sums = np.repeat(0 * rows[:, :1], size, axis=1)
    for column, target in enumerate(index.tolist()):
        sums[:, target] += rows[:, column]
    return sums


def _ranks(values: Sequence[sympy.Expr] | Array) -> Array:
    seen: dict[sympy.Expr, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values])
