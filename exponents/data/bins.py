"""Cut a column of measurements into intervals."""

import itertools
from collections.abc import Iterable

import numpy as np

from exponents.data.columns import Column, looked_up
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_STATES, listed, whole_number

# Eight equally likely bins keep about nine tenths of a Gaussian pair's information.
_MOST_DEFAULT_BINS = 8


def default_bins(samples: float) -> int:
    """About ``n^(1/5)``: 3 from 98 samples, 4 from 526, 5 from 1,846, and at most 8.

    More bins lose less of the information, but raise the level that chance reaches.
    """
    return min(max(round(samples**0.2), 2), _MOST_DEFAULT_BINS)


def binned(column: Column, bins: object, weights: Array | None) -> tuple[Column, tuple[float, ...]]:
    """The column cut at its quantiles or at the points listed, and the median of each bin."""
    import pandas as pd

    values = column.labels
    if not isinstance(values, np.ndarray):
        raise ValueError(f"bins= names column {column.name!r}, which does not hold numbers")
    below = np.cumsum(column.masses(weights))
    if isinstance(bins, Iterable) and not isinstance(bins, str):
        cuts = _checked_cuts(bins, column)
    else:
        cuts = _quantiles(values, below, whole_number(bins, "bins", 2, MAX_STATES)).astype(float)
    ends = [-np.inf, *cuts.tolist(), np.inf]
    intervals = tuple(itertools.starmap(pd.Interval, itertools.pairwise(ends)))
    codes = looked_up(cuts.searchsorted(values), column.codes)
    return Column(column.name, codes, intervals, True), _medians(values, below, cuts)


def _checked_cuts(points: Iterable[object], column: Column) -> Array:
    points = listed(points, "a list of cut points", MAX_STATES - 1)
    try:
        cuts = np.array(points, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"the cut points of column {column.name!r} must be numbers") from None
    if cuts.ndim != 1 or not np.all(cuts[1:] > cuts[:-1]) or np.isnan(cuts).any():
        raise ValueError(f"the cut points of column {column.name!r} must increase")
    return cuts[np.isfinite(cuts)]


def _quantiles(values: Array, below: Array, bins: int) -> Array:
    """Cut points among sorted ``values``, where ``below`` is the weight up to each."""
    if len(values) <= bins:
        return values[:-1]
    places = np.searchsorted(below * bins, np.arange(1, bins) * below[-1])
    # A cut at the greatest value would leave the last bin empty.
    return values[np.unique(np.minimum(places, len(values) - 2))]


def _medians(values: Array, below: Array, cuts: Array) -> tuple[float, ...]:
    """An empty bin gets its middle, or its one finite end."""
    stops = np.append(values.searchsorted(cuts, "right"), len(values))
    upper = np.append(0, below)[stops]
    lower = np.append(0, upper[:-1])
    medians = values[below.searchsorted((lower + upper) / 2)].astype(float)
    if len(cuts):
        middles = np.append(cuts[0], cuts) / 2 + np.append(cuts, cuts[-1]) / 2
        medians = np.where(upper > lower, medians, middles)
    return tuple(medians.tolist())
