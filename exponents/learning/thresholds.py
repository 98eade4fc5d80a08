"""The information that chance reaches, and that an edge must reach to stay in a forest."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, stdtrit

from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import real_number

#: The numbers of states at the two ends of pairs; None for Gaussian columns.
Alphabets: TypeAlias = tuple[ArrayLike, ArrayLike] | None

# Half of the 1% that is promised, since the chi-squared law is only a limit.
_GREATEST_LEVEL = 0.005
# Reached at about 1e60 samples. A level that underflowed would make every threshold infinite.
_LEAST_LEVEL = 1e-150
# A cell adds 1 to the mean of 2 n I when it is well filled, but up to 1.16 when it expects about
# one sample. Without this allowance, independent columns with many states would be joined.
_SPARSE_CELL_EXCESS = 0.16


def edge_threshold(
    n: ArrayLike,
    d: int,
    sizes: Alphabets = None,
    *,
    beta: float | None = None,
    threshold: float | None = None,
) -> Array:
    """``eps_n`` in nats: ``n^-beta``, or ``threshold``, or else the `chance_level`."""
    beta, threshold = checked_cut(beta, threshold)
    n = np.asarray(n, dtype=float)
    if beta is not None:
        return np.asarray(np.maximum(n, 1) ** -beta)
    if threshold is not None:
        return np.full(n.shape, threshold)
    return chance_level(n, d, sizes)


def chance_level(n: ArrayLike, d: int, sizes: Alphabets = None) -> Array:
    """The information that chance alone gives a pair seen in ``n`` rows, among ``d`` columns.

    Were all ``d (d - 1) / 2`` pairs independent, any would pass it with probability
    `false_edge_level`. ``sizes`` holds the numbers of states that the two ends show, and is None
    for Gaussian columns. It broadcasts with ``n``.
    """
    n = np.asarray(n, dtype=float)
    return chance_information(n, false_edge_level(n) / max(1, d * (d - 1) // 2), sizes)


def checked_cut(beta: object, threshold: object) -> tuple[float | None, float | None]:
    """``beta`` and ``threshold`` as floats; at most one may be given."""
    if beta is not None and threshold is not None:
        raise ValueError("give beta or threshold, not both: beta sets the threshold to n^-beta")
    return (
        None if beta is None else real_number(beta, "beta", 0, 1),
        None if threshold is None else checked_threshold(threshold),
    )


def checked_threshold(threshold: object) -> float:
    """A threshold on information, in nats."""
    if (nats := real_number(threshold, "threshold")) < 0:
        raise ValueError(f"threshold is an information, so at least 0, not {threshold!r}")
    return nats


def false_edge_level(n: Array) -> Array:
    """``min(0.005, n^(-log(log n) / 2))``.

    It falls faster than any power of ``n`` but slower than exponentially, which gives the
    threshold both conditions of consistency: ``eps_n -> 0`` and ``n eps_n / log n -> inf``.
    """
    log_n = np.log(np.maximum(n, 3))
    return np.clip(np.exp(-log_n * np.log(log_n) / 2), _LEAST_LEVEL, _GREATEST_LEVEL)


def chance_information(
    n: Array, level: float | Array, sizes: Alphabets, strata: float | Array = 1
) -> Array:
    """The empirical information that an independent pair exceeds with probability ``level``.

    It is exact for Gaussians, by Student's t, and a widened chi-squared limit for tables. A pair
    of tables may be independent within each of ``strata`` groups of rows.
    """
    if sizes is None:
        freedom = np.maximum(n - 2, 1)
        return np.where(n > 2, np.log1p(stdtrit(freedom, level / 2) ** 2 / freedom) / 2, np.inf)
    rows, columns = (np.asarray(size, dtype=float) for size in sizes)
    freedom = strata * ((rows - 1) * (columns - 1) + _SPARSE_CELL_EXCESS * rows * columns)
    return np.where(n > 0, chdtri(freedom, level) / (2 * np.maximum(n, 1)), np.inf)
