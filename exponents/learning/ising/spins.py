"""Two-valued data in any coding, as rows of bits."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Hashable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import rel_entr

from exponents.data.cells import listed
from exponents.data.columns import TooManyValues, warn_of_data
from exponents.data.reader import Dataset, read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.bits import pack_states


@dataclasses.dataclass(frozen=True, eq=False)
class Spins:
    """Complete data: ``codes`` has one row a node, with 1 for spin +1 and 0 for spin -1."""

    codes: Array

    @property
    def d(self) -> int:
        return self.codes.shape[0]

    @property
    def n(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def bits(self) -> Array:
        return np.ascontiguousarray(pack_states(self.codes.view(np.int8), np.full(self.d, 2))[1::2])

    @cached_property
    def ups(self) -> Array:
        """How often each spin is +1."""
        return np.bitwise_count(self.bits).sum(1, dtype=np.int64)

    @cached_property
    def spreads(self) -> Array:
        """``n`` times each code's standard deviation; infinite for a constant, to cancel it."""
        spreads = np.sqrt(self.ups * (self.n - self.ups))
        return np.where(spreads > 0, spreads, np.inf)

    def correlations(self, u: Any, v: Any, both: Array) -> Array:
        """Pearson's correlations of nodes ``u`` and ``v``, which are +1 together ``both`` times."""
        covariances = both * float(self.n) - self.ups[u] * self.ups[v]
        return covariances / self.spreads[u] / self.spreads[v]

    def mean_products(self, u: Any, v: Any, both: Array) -> Array:
        """The means of ``x_u x_v``, likewise; 0 for a constant."""
        totals = (self.n - 2 * self.ups[u]) - 2 * self.ups[v] + 4.0 * both
        return totals / np.where(np.isinf(self.spreads[u] * self.spreads[v]), np.inf, self.n)

    def informations(self, links: Array) -> Array:
        """The empirical mutual information of each link."""
        both = np.zeros(len(links), dtype=np.int64)
        for words in self.bits.T:
            both += np.bitwise_count(words[links[:, 0]] & words[links[:, 1]])
        first, second = self.ups[links.T]
        cells = np.array([[self.n - first - second + both, second - both], [first - both, both]])
        expected = cells.sum(1, keepdims=True) * cells.sum(0, keepdims=True) / self.n
        return np.maximum(rel_entr(cells, expected).sum((0, 1)), 0) / self.n


def read_spins(data: Any) -> tuple[Spins, Dataset]:
    """The spins of the complete rows, and the data set with two labels for each column."""
    try:
        dataset = read_data(data, family="discrete")
    except TooManyValues as error:
        raise ValueError(f"{error.fault}; a spin has two values, so recode it or drop it") from None
    if (dataset.sizes != 2).any():
        dataset = _with_two_labels(dataset)
    if dataset.has_gaps:
        dataset = _complete_rows(dataset)
    dataset.warn_of_constants()
    return Spins(dataset.columns.astype(np.int8, copy=False).view(np.uint8)), dataset


def _with_two_labels(dataset: Dataset) -> Dataset:
    """Drop the categories that never occur, and give a constant the label that it lacks."""
    columns, labels = dataset.columns.copy(), list(dataset.labels)
    usual = [two for two, _ in collections.Counter(labels).most_common() if len(two) == 2]
    for position in np.flatnonzero(dataset.sizes != 2):
        column = columns[position]
        codes = np.unique(column[column >= 0])
        seen: tuple[Hashable, ...] = tuple(labels[position][code] for code in codes)
        if len(seen) > 2:
            raise ValueError(
                f"column {dataset.nodes[position]!r} has {len(seen)} values ({listed(seen)}), but "
                "a spin has two; recode it, or use chow_liu, which takes any number of states"
            )
        if len(seen) == 1:
            labels[position] = next((two for two in usual if seen[0] in two), (*seen, None))
        else:
            labels[position] = seen
        columns[position] = np.where(column < 0, -1, column == codes[-1])
        columns[position] -= (column >= 0) & (labels[position][0] == seen[-1])
    return dataclasses.replace(dataset, columns=columns, labels=labels)


def _complete_rows(dataset: Dataset) -> Dataset:
    """Tests on different rows would not share one threshold, so rows with a gap are left out."""
    present = dataset.present
    complete, gaps = (~present).sum(0) == 0, (~present).sum(1)
    worst = listed(dataset.nodes[at] for at in np.argsort(-gaps, kind="stable") if gaps[at])
    lost = f"{np.count_nonzero(~complete):,} of {dataset.rows:,} rows have gaps (most in {worst})"
    if complete.mean() < 0.5:
        raise ValueError(
            f"{lost}, and this learner needs complete rows; drop those columns or rows first, "
            "or use chow_liu, which uses each pair's own rows"
        )
    warn_of_data(f"{lost} and are left out")
    used = np.zeros(dataset.rows_given, dtype=bool)
    used[dataset.kept[complete]] = True
    return dataclasses.replace(dataset.take(complete), used=used)


def graph_only(find: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt a learner to trials, which need only the ``links`` of ``find(spins, **options)``."""

    def adapt(model: Any, n: int, **options: Any) -> Callable[[Array], Any]:
        if model.family != "discrete" or model.sizes.max() > 2:
            raise ValueError("corr_thres and cmit need a model whose nodes have two states")
        return functools.partial(_edges, find, **options)

    return adapt


def _edges(find: Callable[..., Any], samples: Array, **options: Any) -> Any:
    spins = Spins(np.ascontiguousarray((np.asarray(samples) > 0).T).view(np.uint8))
    return SimpleNamespace(edges=list(map(tuple, find(spins, **options).links.tolist())))
