"""The exact probability of a user's event: the sum over the types of its classes of cells."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import divergence_terms
from exponents.models.empirical.cell_classes import CellClasses
from exponents.runtime.progress import progress

#: A sum that would take longer is refused.
MOST_SECONDS = 120.0
# A term is tabulated for each count of each class, at this cost.
_MOST_TABULATED, _TERM_SECONDS = 10**7, 5e-8
_BATCH_ENTRIES = 2**17
# The measured cost of a type: for each class, and for each class and quantity.
_CLASS_SECONDS, _QUANTITY_SECONDS = 2e-8, 2e-8
# From here three terms of Stirling's series are exact in floats.
_STIRLING_FROM = 100


def enumeration_seconds(classes: CellClasses, n: int) -> float:
    """A guess at the time; ``inf`` where the sum is refused."""
    size = len(classes)
    if (n + 1) * size > _MOST_TABULATED:
        return math.inf
    log_types = math.lgamma(n + size) - math.lgamma(size) - math.lgamma(n + 1)
    each = size * (_CLASS_SECONDS + _QUANTITY_SECONDS * len(classes.event.quantities))
    log_seconds = log_types + math.log(each)
    if log_seconds > math.log(MOST_SECONDS):
        return math.inf
    return math.exp(log_seconds) + _TERM_SECONDS * n * size


def log_probability(classes: CellClasses, n: int) -> float:
    """The logarithm of the probability that ``n`` samples fall in the event.

    Multinomial counts are Poisson counts given their sum, a form in which nothing large cancels.
    """
    size, counts = len(classes), np.arange(n + 1)
    remainders = _stirling_remainders(counts)
    terms = [
        -_deviances(counts, math.log(n) + log) - remainders for log in classes.log_probabilities
    ]
    sums = [-math.inf]
    with progress(math.comb(n + size - 1, n), "types") as advance:
        for types in all_types(n, size):
            held = types[classes.holds(types)]
            if len(held):
                sums.append(logsumexp(sum(map(np.take, terms, held.T))))
            advance(len(types))
    return float(np.logaddexp.reduce(sums) + remainders[n])


def _deviances(counts: Array, log_mean: float) -> Array:
    """``k log(k / mean) - k + mean``."""
    mean = math.exp(log_mean)
    deviances = xlogy(counts, counts) - counts * (log_mean + 1) + mean
    near = counts < 2 * mean
    deviances[near] = mean * divergence_terms((counts[near] - mean) / mean, np)
    return deviances


def _stirling_remainders(counts: Array) -> Array:
    """``log k! - k log k + k``."""
    small, large = counts[:_STIRLING_FROM], counts[_STIRLING_FROM:].astype(float)
    series = (1 / 12 - (1 / 360 - 1 / (1260 * large**2)) / large**2) / large
    direct = gammaln(small + 1) - xlogy(small, small) + small
    return np.concatenate([direct, np.log(2 * np.pi * large) / 2 + series])


def all_types(n: int, size: int) -> Iterator[Array]:
    """Every way to put ``n`` samples in ``size`` classes, in batches of rows."""
    most = max(1, _BATCH_ENTRIES // size)
    # The last column of a row holds the samples that are still to be shared out.
    stack: list[Iterator[Array]] = [iter([np.array([[n]])])]
    while stack:
        if (rows := next(stack[-1], None)) is None:
            stack.pop()
        elif rows.shape[1] == size:
            yield rows
        else:
            stack.append(_splits(rows, most))


def _splits(rows: Array, most: int) -> Iterator[Array]:
    """The rows with their last entry split in two in every way, ``most`` at a time."""
    ends = np.cumsum(rows[:, -1] + 1)
    for start in range(0, ends[-1], most):
        places = np.arange(start, min(start + most, ends[-1]))
        parents = np.searchsorted(ends, places, side="right")
        split = np.column_stack([rows[parents], ends[parents] - 1 - places])
        split[:, -2] -= split[:, -1]
        yield split
