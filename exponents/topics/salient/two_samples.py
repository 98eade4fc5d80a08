"""Two samples of the same columns, and the decoders that run on them."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exponents.data.cells import Cells, listed
from exponents.data.dataset import Dataset
from exponents.data.reader import read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.bits import pack_states
from exponents.learning.correlations import Correlations
from exponents.learning.pairs import pair_statistics
from exponents.learning.spanning import strongest_links
from exponents.learning.statistics import PairStatistics
from exponents.models.forest import Forest
from exponents.topics.salient.exhaustive_decoder import Choice, Search, most_cells
from exponents.topics.salient.subset_divergences import (
    MOST_PACKED_CELLS,
    Added,
    Moments,
    Scorer,
    counted_divergences,
    normal_divergences,
    packed_divergences,
)
from exponents.topics.salient.subtree_decoder import best_subtree, require_program

#: Used where some subset's empirical divergence would be infinite. A fixed total, unlike a count
#: a cell, smooths all subsets alike, so a larger subset never has less divergence.
FALLBACK = Added(in_all=8.0)


@dataclass(frozen=True, eq=False)
class TwoSamples:
    """The rows of both samples, with common states. The first ``split`` are the first sample's."""

    rows: Dataset
    split: int

    @classmethod
    def read(cls, first: Any, second: Any, family: str | None, bins: Any) -> "TwoSamples":
        """Columns are matched by name where both samples have names, and else by position."""
        one, other = Cells.read(first), Cells.read(second)
        rows = read_data(_stacked(one, other), family=family, bins=bins)
        samples = cls(rows, int(np.count_nonzero(rows.kept < len(one))))
        for name, side in zip(("first", "second"), samples.sides, strict=True):
            _require_usable(side, name)
        return samples

    @cached_property
    def sides(self) -> tuple[Dataset, Dataset]:
        in_first = np.arange(self.rows.rows) < self.split
        return self.rows.take(in_first), self.rows.take(~in_first)

    @cached_property
    def _pairs(self) -> list[Any]:
        return [pair_statistics(side) for side in self.sides]

    def search(self, k: int) -> Search:
        sizes = self.rows.sizes if self.rows.family == "discrete" else None
        return sample_search(len(self.rows.nodes), k, sizes, self.rows.rows)

    def decode(self, k: int, method: str, pseudocount: float | None) -> tuple[Choice, Added]:
        """The choice of the "exhaustive" or the "tree" decoder, and the smoothing used."""
        decoder: Callable[[Scorer], Choice] = self.search(k).best
        if method == "tree":
            require_program(len(self.rows.nodes), k)
            decoder = functools.partial(best_subtree, self._common_tree(), k=k)
        if self.rows.family == "gaussian":
            p, q = (_moments(pairs, dense=method != "tree" and k > 1) for pairs in self._pairs)
            return decoder(functools.partial(normal_divergences, p, q, self.rows.nodes)), Added()
        widest = 2 if method == "tree" else k
        added = Added(pseudocount or 0.0)
        if pseudocount is None:
            try:
                return decoder(functools.partial(_finite, self._counting(widest, added))), added
            except OverflowError:
                added = FALLBACK
        return decoder(self._counting(widest, added)), added

    def _counting(self, k: int, added: Added) -> Scorer:
        rows, sizes = self.rows, self.rows.sizes
        if k > 1 and most_cells(sizes, k) <= MOST_PACKED_CELLS:
            first, second = (pack_states(side.columns, sizes) for side in self.sides)
            packed = np.hstack([first, second]), sizes.cumsum() - sizes, sizes, first.shape[1]
            return lambda subsets: packed_divergences(*packed, subsets, added)
        sides = np.arange(rows.rows) >= self.split
        data = np.ascontiguousarray(rows.columns), rows.sizes, sides, rows.row_weights[None]
        return lambda subsets: counted_divergences(*data, subsets, added)[0]

    def _common_tree(self) -> Forest:
        """The Chow-Liu tree of the summed informations, where both samples have equal say."""
        nodes = self.rows.nodes
        links = strongest_links(_Summed(self.rows, self._pairs), np.arange(len(nodes)))
        return Forest.from_links(nodes, links.tolist())


def sample_search(d: int, k: int, sizes: Array | None, rows: int, weighted: bool = False) -> Search:
    """The exhaustive search over ``rows`` samples, which are Gaussian if ``sizes`` is None."""
    if sizes is None:
        return Search(d, k, 5e-7 + 1e-7 * k**2 + 1e-9 * k**3)
    # Neighbours in the search differ in this many last nodes, on average.
    fresh = min(k, (d + 1) / (d - k + 1))
    if (most := most_cells(sizes, k)) == math.inf:
        return Search(d, k, math.inf)
    cells, steps = min(most, float(sizes.mean()) ** k), 1 + fresh / 2
    if k > 1 and most <= MOST_PACKED_CELLS and not weighted:
        steps *= cells / 200
    return Search(d, k, 5e-8 * k + 1e-9 * rows * steps + 3e-8 * cells)


def _finite(score: Scorer, subsets: Array) -> Array:
    if (values := score(subsets)).max(initial=0, where=values == values) == math.inf:
        raise OverflowError
    return values


def _moments(pairs: Correlations, dense: bool) -> Moments:
    if not dense:
        return Moments(pairs.means, pairs.scales, pairs.correlations)
    matrix = pairs.correlation_matrix()
    return Moments(pairs.means, pairs.scales, lambda links: matrix[tuple(links.T)])


class _Summed(PairStatistics):
    """The sum of two samples' informations."""

    def __init__(self, dataset: Dataset, parts: list[PairStatistics]) -> None:
        super().__init__(dataset)
        self._parts = parts

    def strengths(self, rows: Array, lanes: Array) -> Array:
        total = np.zeros((len(rows), len(lanes)))
        for part in self._parts:
            strengths = part.strengths(rows, lanes)
            known = strengths > -np.inf
            total += np.where(known, part._as_informations(np.where(known, strengths, 0)), -np.inf)
        return total

    def informations(self, links: Array) -> Array:
        return np.sum([part.informations(links) for part in self._parts], axis=0)

    def rows(self, links: Array) -> Array:
        return np.sum([part.rows(links) for part in self._parts], axis=0)


def _stacked(one: Cells, other: Cells) -> Any:
    names = one.names if one.named or not other.named else other.names
    if one.named and other.named:
        if strangers := set(one.names) ^ set(other.names):
            raise ValueError(
                f"columns {listed(sorted(strangers, key=repr))} are in only one of the data sets; "
                "columns are matched by name"
            )
        places = {name: place for place, name in enumerate(other.names)}
        other = other.select([places[name] for name in names])
    elif len(one.names) != len(other.names):
        raise ValueError(
            f"the data sets have {len(one.names):,} and {len(other.names):,} columns; "
            "they must have the same"
        )
    if one.numeric and other.numeric and not (one.named or other.named):
        return np.concatenate([one.source, other.source])
    import pandas as pd

    index = pd.Index(names, tupleize_cols=False)
    frames = [pd.DataFrame(cells.source).set_axis(index, axis=1) for cells in (one, other)]
    return pd.concat(frames, ignore_index=True)


def _require_usable(side: Dataset, name: str) -> None:
    unusable, fault = ~side.present.any(1), "hold no values"
    if side.family == "gaussian" and not unusable.any():
        unusable, fault = side.constant, "are constant, so no normal distribution fits them"
    if unusable.any():
        columns = listed(side.nodes[position] for position in np.flatnonzero(unusable))
        raise ValueError(f"in the {name} data set, these columns {fault}; drop them: {columns}")
