"""Resamples of a data set, each as a multinomial count for every row.

So the cost of a resample does not grow with its size.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array

# From this many equally likely rows, one draw serves a whole batch; see `ResampledRows._rotated`.
_FEWEST_ROTATED = 500


class ResampledRows:
    """The rows that resamples draw on: ``columns``, and each row's share."""

    def __init__(self, dataset: Dataset) -> None:
        self.columns, counts = dataset.distinct_rows()
        #: How many different rows there are.
        self.distinct = len(counts)
        self._alike = dataset.weights is None and len(counts) >= max(
            _FEWEST_ROTATED, dataset.rows / 2
        )
        if self._alike:
            self.columns, counts = dataset.columns, dataset.row_weights
        self.shares = counts / counts.sum()

    def draw(self, n: int, batch: int, rng: np.random.Generator) -> tuple[Array | slice, Array]:
        """Some rows, and how often each of ``batch`` resamples holds each: a column a resample."""
        if n * batch < len(self.shares) or (2 * n < len(self.shares) and not self._alike):
            drawn = rng.choice(len(self.shares), n * batch, p=self.shares)
            rows, places = np.unique(drawn, return_inverse=True)
            places = places * batch + np.arange(batch).repeat(n)
            return rows, np.bincount(places, minlength=batch * len(rows)).reshape(-1, batch)
        if self._alike:
            return slice(None), self._rotated(n, batch, rng)
        return slice(None), rng.multinomial(n, self.shares, batch).T

    def _rotated(self, n: int, batch: int, rng: np.random.Generator) -> Array:
        """The rotations of one draw, dealt to the rows in a random order.

        Equally likely rows are exchangeable, so each resample has exactly the multinomial law.
        Two of them are uncorrelated. They share only the spread of their counts, which among
        this many rows adds a few percent to the variance of a share of resamples.
        """
        counts = rng.multinomial(n, self.shares)
        windows = sliding_window_view(np.append(counts, counts[: batch - 1]), batch)
        return windows[rng.permutation(len(counts))]
