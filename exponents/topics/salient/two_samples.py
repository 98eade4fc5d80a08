"""Two samples of the same columns, and the decoders that run on them."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from exponents.data.cells import Cells, listed
from exponents.data.dataset import Dataset
from exponents.data.normal_scores import plainly_not_gaussian, with_normal_scores
from exponents.data.options import Bins, Family
from exponents.data.reader import read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.bits import pack_states
from exponents.learning.pairs import pair_statistics
from exponents.learning.ranking import AboveChance, Penalty, is_penalised
from exponents.learning.spanning import strongest_links
from exponents.learning.statistics import PairRanking
from exponents.models.forest import Forest
from exponents.topics.salient import chance_levels
from exponents.topics.salient.exhaustive_decoder import ScoredSubset, SubsetSearch, most_cells
from exponents.topics.salient.normal_divergences import WhitenedPair, sample_moments
from exponents.topics.salient.subset_divergences import (
    MOST_PACKED_CELLS,
    Smoothing,
    counted_divergences,
    packed_divergences,
)
from exponents.topics.salient.subtree_decoder import best_subtree, require_program, subtree_score

if TYPE_CHECKING:
    import pandas as pd

#: Used where some subset's empirical divergence would be infinite. A fixed total, unlike a count
#: a cell, smooths all subsets alike, so a larger subset never has less divergence.
FALLBACK = Smoothing(in_all=8.0)
# A column with less of its variance left than this is a function of the others, up to rounding.
_LEAST_VARIANCE = 1e-12


class Decoder(NamedTuple):
    """How to choose ``k`` columns. Without a ``penalty`` it is the decoder of the thesis."""

    k: int
    #: "exhaustive" or "tree".
    method: str
    pseudocount: float | None = None
    penalty: Penalty = None


class Decoded(NamedTuple):
    """The best subset with its score, its plain divergence, and how the scores were made."""

    best: ScoredSubset
    divergence: float
    smoothing: Smoothing
    penalised: bool


class _InfiniteScore(Exception):
    """Ends a search that must start again with smoothing."""


@dataclass(frozen=True, eq=False)
class TwoSamples:
    """The rows of both samples, with common states. The first ``split`` are the first sample's."""

    rows: Dataset
    split: int

    @classmethod
    def read(
        cls, first: object, second: object, family: Family | None, bins: Bins | None
    ) -> "TwoSamples":
        """Columns are matched by name where both samples have names, and else by position.

        Normal scores come from the ranks in both samples together, so they keep the differences.
        """
        one, other = Cells.read(first), Cells.read(second)
        stacked = _stacked(one, other)
        rows = read_data(stacked, family=family, bins=bins, allow_ranks=family is not None)
        samples = cls(rows, int(np.count_nonzero(rows.kept < len(one))))
        for name, group in zip(("first", "second"), samples.groups, strict=True):
            if fault := _fault(group):
                raise ValueError(f"in the {name} data set, {fault}")
        # Each is tested alone, since two Gaussian samples that differ are not Gaussian together.
        if family is None and rows.is_gaussian and any(map(plainly_not_gaussian, samples.groups)):
            return cls(with_normal_scores(rows), samples.split)
        return samples

    @cached_property
    def groups(self) -> tuple[Dataset, Dataset]:
        in_first = np.arange(self.rows.rows) < self.split
        return self.rows.take(in_first), self.rows.take(~in_first)

    @property
    def usable(self) -> bool:
        return not any(map(_fault, self.groups))

    @cached_property
    def _alphabets(self) -> Array:
        return chance_levels.alphabets(self.rows)

    def search(self, k: int) -> SubsetSearch:
        rows = self.rows
        if not rows.is_gaussian:
            return sample_search(len(rows.nodes), k, rows.sizes, rows.rows)
        search = sample_search(len(rows.nodes), k, None, rows.rows)
        gaps = (1 - rows.present.mean()) * rows.rows * k if rows.has_gaps else 0
        return search._replace(seconds=search.seconds + 1e-9 * gaps * (k + 1) ** 2)

    def decode(self, decoder: Decoder) -> Decoded:
        """Choose a subset. Tables are smoothed by default only if a divergence is infinite."""
        forest = None
        if decoder.method == "tree":
            require_program(len(self.rows.nodes), decoder.k)
            forest = self._common_tree(decoder.penalty)
        if self.rows.is_gaussian or decoder.pseudocount is not None:
            return self._decode(decoder, forest, Smoothing(decoder.pseudocount or 0.0))
        with contextlib.suppress(_InfiniteScore):
            return self._decode(decoder, forest, None)
        return self._decode(decoder, forest, FALLBACK)

    def _decode(self, decoder: Decoder, forest: Forest | None, given: Smoothing | None) -> Decoded:
        """Without smoothing ``given``, an infinite divergence raises `_InfiniteScore`."""
        k, search, smoothing = decoder.k, self.search(decoder.k), given or Smoothing()
        penalised = decoder.penalty is not None and self._chance_differs(smoothing)
        subsets = search.subsets if forest is None else 2 * len(forest)
        chance = chance_levels.false_alarm_chance(subsets) if penalised else None
        if self.rows.is_gaussian:
            compare = self._normal_comparison(forest is None and k > 1, chance)
        else:
            compare = self._discrete_comparison(k if forest is None else 2, smoothing, chance)

        def plain(subsets: Array) -> Array:
            return compare(subsets)[0]

        def score(subsets: Array) -> Array:
            values = compare(subsets)
            if given is None and (values[0] == math.inf).any():
                raise _InfiniteScore
            return chance_levels.above_chance(*values) if penalised else values[0]

        best = search.best(score) if forest is None else best_subtree(forest, score, k)
        divergence = best.value
        if penalised and forest is None:
            divergence = float(plain(np.array([best.positions]))[0])
        elif penalised and forest is not None:
            divergence = subtree_score(forest, plain, best.positions)
        return Decoded(best, max(divergence, 0.0), smoothing, penalised)

    def _chance_differs(self, smoothing: Smoothing) -> bool:
        """Whether chance alone gives some subsets more divergence than others."""
        if self.rows.has_gaps or self.rows.is_gaussian:
            return self.rows.has_gaps
        # The same imaginary rows move a small group further than a large one, in uneven tables.
        lopsided = any(smoothing) and 2 * self.split != self.rows.rows
        mixed = self.rows.sizes.max() > 2 and self._alphabets.min() < self._alphabets.max()
        return lopsided or bool(mixed)

    def _discrete_comparison(
        self, k: int, smoothing: Smoothing, chance: float | None
    ) -> Callable[[Array], Array]:
        """From subsets to rows of divergences and, with a ``chance``, informations and levels."""
        rows, sizes = self.rows, self.rows.sizes
        packs = k > 1 and most_cells(sizes, k) <= MOST_PACKED_CELLS
        if packs:
            first, second = (pack_states(group.columns, sizes) for group in self.groups)
            planes = np.hstack([first, second]), sizes.cumsum() - sizes, sizes, first.shape[1]
        else:
            in_second = np.arange(rows.rows) >= self.split
            codes = np.ascontiguousarray(rows.columns), sizes, in_second, rows.row_weights[None]

        def compare(subsets: Array) -> Array:
            out = np.empty((len(subsets), 1 if chance is None else 3))
            if packs:
                packed_divergences(*planes, subsets, smoothing, out)
            else:
                counted_divergences(*codes, subsets, smoothing, out[None])
            if chance is not None:
                cells = self._alphabets[subsets].prod(1)
                out[:, 2] = chance_levels.discrete_levels(cells, out[:, 2], chance)
            return out.T

        return compare

    def _normal_comparison(self, dense: bool, chance: float | None) -> Callable[[Array], Array]:
        """Like `_discrete_comparison`."""
        first, second = (sample_moments(group, dense) for group in self.groups)
        tails = functools.cache(lambda: chance_levels.tail_factors(self.rows))

        def compare(subsets: Array) -> Array:
            pair = WhitenedPair(first(subsets), second(subsets), _LEAST_VARIANCE)
            self._require_regular(pair, subsets)
            if chance is None:
                return pair.divergences()[None]
            widest = tails()[subsets].max(1)
            with np.errstate(all="ignore"):
                levels = chance_levels.normal_levels(subsets.shape[1], pair.rows, widest, chance)
            return np.array([pair.divergences(), pair.informations(), levels])

        return compare

    def _require_regular(self, pair: WhitenedPair, subsets: Array) -> None:
        """A subset that is singular only because gaps leave it few rows is passed over."""
        sizes = np.array([[group.rows] for group in self.groups])
        for subset in subsets[pair.singular & (2 * pair.rows > sizes).all(0)][:1]:
            raise ValueError(
                f"{listed(self.rows.nodes[node] for node in subset)} have no positive definite "
                "covariance: one is a linear function of the others, or they have too few rows; "
                "drop one, or lower k"
            )

    def _common_tree(self, penalty: Penalty) -> Forest:
        """The Chow-Liu tree of the summed informations, where both samples have equal say."""
        nodes = self.rows.nodes
        links = strongest_links(_SummedInformations(self.groups, penalty), np.arange(len(nodes)))
        return Forest.from_links(nodes, links.tolist())


class _SummedInformations(PairRanking):
    """The sum of two samples' informations, each less its chance level under a penalty."""

    def __init__(self, groups: tuple[Dataset, Dataset], penalty: Penalty) -> None:
        self._tiles = [
            AboveChance(pairs).strengths if is_penalised(pairs, penalty) else pairs.information_tile
            for pairs in map(pair_statistics, groups)
        ]

    def strengths(self, rows: Array, lanes: Array) -> Array:
        first, second = self._tiles
        return first(rows, lanes) + second(rows, lanes)


def sample_search(
    d: int, k: int, sizes: Array | None, rows: int, weighted: bool = False
) -> SubsetSearch:
    """The exhaustive search over ``rows`` samples, which are Gaussian if ``sizes`` is None.

    The constants are seconds, fitted to timings of the kernels.
    """
    if sizes is None:
        return SubsetSearch(d, k, 5e-7 + 1e-7 * k**2 + 1e-9 * k**3)
    # Neighbours in the search differ in this many last nodes, on average.
    fresh = min(k, (d + 1) / (d - k + 1))
    if (most := most_cells(sizes, k)) == math.inf:
        return SubsetSearch(d, k, math.inf)
    cells, steps = min(most, float(sizes.mean()) ** k), 1 + fresh / 2
    if k > 1 and most <= MOST_PACKED_CELLS and not weighted:
        steps *= cells / 200
    return SubsetSearch(d, k, 5e-8 * k + 1e-9 * rows * steps + 3e-8 * cells)


def _stacked(one: Cells, other: Cells) -> "Array | pd.DataFrame":
    names = one.names if one.named or not other.named else other.names
    if one.named and other.named:
        if unshared := set(one.names) ^ set(other.names):
            raise ValueError(
                f"columns {listed(sorted(unshared, key=repr))} are in only one of the data sets; "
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


def _fault(group: Dataset) -> str:
    """Why a group's columns cannot be compared; empty if they can."""
    unusable, fault = ~group.present.any(1), "hold no values"
    if group.is_gaussian and not unusable.any():
        unusable, fault = group.constant, "are constant, so no normal distribution fits them"
    if not unusable.any():
        return ""
    columns = listed(group.nodes[position] for position in np.flatnonzero(unusable))
    return f"these columns {fault}; drop them: {columns}"
