"""The exhaustive decoder: of all subsets of ``k`` nodes, take that of greatest divergence.

This is eq. 7.7 of the thesis. The subsets are scored in short chunks, on threads.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_TABLE_CELLS
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map
from exponents.topics.salient.subset_divergences import Scorer

#: The longest search that is started, by a guess that depends on the problem alone.
MOST_SECONDS = 60.0
#: Rounding of the tables alone can make a divergence of this size.
ROUNDING_FLOOR = 1e-24
_CHUNK_SECONDS = 0.05
# What long sums of floats do to a divergence, relatively, and what rounded tables do to its root.
_SUM_ROUNDING, _TABLE_ROUNDING = 1e-11, 1e-13

Values = TypeVar("Values", float, Array)


def tie_floor(value: Values) -> Values:
    """The least divergence that rounding, of sums and of the tables, cannot tell from ``value``."""
    lowered = value * (1 - _SUM_ROUNDING * np.sign(value))
    return lowered - _TABLE_ROUNDING * np.sqrt(np.clip(value, 0, 1)) - ROUNDING_FLOOR


class ScoredSubset(NamedTuple):
    """A subset as sorted positions, and its score; then the next best, if it is known."""

    positions: tuple[int, ...]
    value: float
    runner_up: "ScoredSubset | None" = None
    #: Whether the runner-up is as good, up to rounding.
    tied: bool = False


class SubsetSearch(NamedTuple):
    """All subsets of ``k`` of ``d`` nodes, with a guess at the ``seconds`` that each takes."""

    d: int
    k: int
    seconds: float

    @property
    def subsets(self) -> float:
        """The number of subsets; infinite past the range of floats."""
        return math.comb(self.d, self.k) if log_subsets(self.d, self.k) < 600 else math.inf

    @property
    def total_seconds(self) -> float:
        return self.subsets * self.seconds

    def require_affordable(self, advice: str) -> None:
        if self.total_seconds <= MOST_SECONDS:
            return
        digits = int(log_subsets(self.d, self.k) / math.log(10))
        count = f"{self.subsets:,}" if digits < 15 else f"about 1e{digits}"
        reason = f"each subset of {self.k:,} nodes needs a table that is too large to hold"
        if self.seconds < math.inf:
            reason = (
                f"{self.d:,} nodes have {count} subsets of {self.k:,}, where the limit for this "
                f"input is {int(MOST_SECONDS / self.seconds):,}"
            )
        raise ValueError(f"the exhaustive search is too large: {reason}; {advice}")

    def chunks(self) -> Iterator[Array]:
        """The subsets in lexicographic order, as arrays of rows."""
        subsets, size = itertools.combinations(range(self.d), self.k), _CHUNK_SECONDS / self.seconds
        while True:
            flat = itertools.chain.from_iterable(itertools.islice(subsets, math.ceil(size)))
            if not len(chunk := np.fromiter(flat, np.int64)):
                return
            yield chunk.reshape(-1, self.k)

    def best(self, score: Scorer) -> ScoredSubset:
        """The first subset of greatest divergence, with its runner-up."""
        parts = ordered_map(functools.partial(_leaders, score), self.chunks())
        # The first chunk may compile a kernel, which does not make the search a long one.
        done, kept = next(parts)
        with progress(int(self.subsets), "subsets") as advance:
            advance(done)
            for count, leaders in parts:
                both = sorted(kept + leaders)
                kept = [both[i] for i in _two_best(np.array([each.value for each in both]))]
                advance(count)
        if not kept:
            raise ValueError(f"no {self.k} columns are all present in a row of each data set")
        if len(kept) == 1:
            return kept[0]
        best, second = kept
        return best._replace(runner_up=second, tied=bool(second.value >= tie_floor(best.value)))


def _leaders(score: Scorer, subsets: Array) -> tuple[int, list[ScoredSubset]]:
    values = score(subsets)
    leaders = [
        ScoredSubset(tuple(subsets[i].tolist()), float(values[i])) for i in _two_best(values)
    ]
    return len(subsets), leaders


def _two_best(values: Array) -> list[int]:
    """The places of up to two greatest values that are not NaN; a tie goes to the first."""
    values, places = np.where(np.isnan(values), -np.inf, values), list[int]()
    while len(places) < 2 and (top := values.max(initial=-np.inf)) > -np.inf:
        places.append(int(np.argmax(values >= min(top, tie_floor(top)))))
        values[places[-1]] = -np.inf
    return places


def log_subsets(d: int, k: int) -> float:
    """``log C(d, k)``."""
    return max(0.0, math.lgamma(d + 1) - math.lgamma(k + 1) - math.lgamma(d - k + 1))


def most_cells(sizes: Sequence[int] | Array, k: int) -> float:
    """The size of the largest table of ``k`` nodes; infinite if it is too large to hold."""
    cells = math.prod(np.sort(sizes)[-k:].astype(float).tolist())
    return cells if cells <= MAX_TABLE_CELLS else math.inf
