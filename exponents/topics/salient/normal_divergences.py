"""The divergence of two normal distributions, or samples, on each of many subsets of nodes."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import Correlations
from exponents.runtime.kernels import kernel

_VALUES_AT_ONCE = 2**22


class NormalMoments(NamedTuple):
    """A normal distribution on each of some subsets: ``[subset, node]`` and ``[subset, u, v]``."""

    means: Array
    scales: Array
    correlations: Array
    #: For a sample, the rows behind each subset.
    rows: Array


#: Takes subsets as rows of positions.
SubsetMoments: TypeAlias = Callable[[Array], NormalMoments]


def pairwise_moments(
    means: Array, scales: Array, correlations: Callable[[Array], Array], rows: float = np.inf
) -> SubsetMoments:
    """From the moments of all nodes. ``correlations`` takes rows of two distinct positions."""

    def moments(subsets: Array) -> NormalMoments:
        count, size = subsets.shape
        matrices, (u, v) = np.tile(np.eye(size), (count, 1, 1)), np.triu_indices(size, 1)
        links = np.column_stack([subsets[:, u].ravel(), subsets[:, v].ravel()])
        matrices[:, u, v] = matrices[:, v, u] = correlations(links).reshape(count, len(u))
        return NormalMoments(means[subsets], scales[subsets], matrices, np.full(count, rows))

    return moments


def sample_moments(sample: Dataset, dense: bool) -> SubsetMoments:
    """Each subset's moments over the rows that hold all its columns.

    ``dense`` says that most pairs of columns will be asked for.
    """
    pairs = Correlations(sample)
    if sample.has_gaps:
        return _complete_row_moments(sample, pairs.means, pairs.scales, dense)
    if not dense:
        return pairwise_moments(pairs.means, pairs.scales, pairs.correlations, sample.rows)
    matrix = pairs.correlation_matrix()
    return pairwise_moments(pairs.means, pairs.scales, lambda x: matrix[tuple(x.T)], sample.rows)


def _complete_row_moments(
    sample: Dataset, means: Array, scales: Array, dense: bool
) -> SubsetMoments:
    """Sums over all rows, with gaps as 0, less the sums over the few rows that have a gap."""
    gaps, d = ~sample.present, len(sample.nodes)
    standard = np.where(gaps, 0, (sample.columns - means[:, None]) / scales[:, None])
    columns = np.vstack([standard, np.ones(sample.rows)])  # The last gives sums and counts.
    products = columns @ columns.T if dense else None
    gap_rows, gap_starts = np.nonzero(gaps)[1].copy(), np.append(0, gaps.sum(1).cumsum())

    def sums_of(chosen: Array) -> Array:
        if products is not None:
            return products[chosen[:, :, None], chosen[:, None, :]]
        pieces = np.array_split(chosen, 1 + chosen.size * sample.rows // _VALUES_AT_ONCE)
        return np.concatenate([columns[piece] @ columns[piece].mT for piece in pieces])

    def moments(subsets: Array) -> NormalMoments:
        chosen = np.column_stack([subsets, np.full(len(subsets), d)])
        sums = sums_of(chosen)
        _drop_incomplete_rows(columns, gap_rows, gap_starts, chosen, sums)
        with np.errstate(all="ignore"):
            shifts, covariances, rows = centred(sums)
            spreads = np.sqrt(covariances.diagonal(0, 1, 2))
            correlations = covariances / (spreads[:, :, None] * spreads[:, None, :])
        own = scales[subsets]
        return NormalMoments(means[subsets] + shifts * own, spreads * own, correlations, rows)

    return moments


def centred(sums: Array) -> tuple[Array, Array, Array]:
    """Means, covariances and counts, from sums of products of columns whose last is all ones."""
    rows = sums[..., -1, -1]
    means = sums[..., -1, :-1] / rows[..., None]
    seconds = sums[..., :-1, :-1] / rows[..., None, None]
    return means, seconds - means[..., :, None] * means[..., None, :], rows


@kernel
def _drop_incomplete_rows(
    columns: Array, gap_rows: Array, gap_starts: Array, chosen: Array, sums: Array
) -> None:
    size, dropped_for = chosen.shape[1], np.zeros(columns.shape[1], np.int64)
    for index in range(len(chosen)):
        nodes = chosen[index]
        for node in nodes[: size - 1]:
            for row in gap_rows[gap_starts[node] : gap_starts[node + 1]]:
                if dropped_for[row] <= index:
                    dropped_for[row] = index + 1
                    for u in range(size):
                        for v in range(size):
                            sums[index, u, v] -= columns[nodes[u], row] * columns[nodes[v], row]


class WhitenedPair:
    """P in coordinates where Q is standard: its Cholesky ``factor`` and its ``mean``.

    A subset is ``singular`` if, in either distribution, a node has less than ``least_variance`` of
    its variance left given the others. Its results are NaN.
    """

    def __init__(self, p: NormalMoments, q: NormalMoments, least_variance: float) -> None:
        first, singular = _factors(p.correlations, least_variance)
        second, also_singular = _factors(q.correlations, least_variance)
        self.singular, self.rows = singular | also_singular, np.array([p.rows, q.rows])
        with np.errstate(all="ignore"):
            ratio, shift = p.scales / q.scales, (p.means - q.means) / q.scales
            whitened = np.concatenate([ratio[..., None] * first, shift[..., None]], axis=2)
            for row in range(first.shape[1]):  # Forward substitution, for all subsets at once.
                whitened[:, row] -= np.einsum("sj,sjc->sc", second[:, row, :row], whitened[:, :row])
                whitened[:, row] /= second[:, row, row, None]
        whitened[self.singular] = np.nan
        self._factors = first, second
        self._whitened, self.factor, self.mean = whitened, whitened[..., :-1], whitened[..., -1]

    def least_variances(self) -> Array:
        """The least share of its variance that a node has left, in either distribution."""
        return np.minimum(*(factor.diagonal(0, 1, 2) for factor in self._factors)).min(1) ** 2

    @np.errstate(all="ignore")
    def divergences(self) -> Array:
        """``D(P || Q)``, as a sum of terms that are never negative."""
        variances = self.factor.diagonal(0, 1, 2) ** 2
        others = np.einsum(
            "suv,suv,uv->s", self._whitened, self._whitened, 1 - np.eye(*self._whitened.shape[1:])
        )
        return ((variances - 1 - np.log(variances)).sum(1) + others) / 2

    @np.errstate(all="ignore")
    def informations(self) -> Array:
        """The log-likelihood per row that two normal distributions gain over one pooled one."""
        first, second = (self.rows / self.rows.sum(0))[..., None, None]
        apart = self.mean[:, :, None] * self.mean[:, None, :]
        own = self.factor @ self.factor.mT
        pooled = first * own + second * np.eye(self.mean.shape[1]) + first * second * apart
        log_own = 2 * np.log(self.factor.diagonal(0, 1, 2)).sum(1)
        return (np.linalg.slogdet(pooled)[1] - first[:, 0, 0] * log_own) / 2


def _factors(matrices: Array, least_variance: float) -> tuple[Array, Array]:
    """Lower Cholesky factors, and which matrices are too near singular to have one."""
    identity = np.eye(matrices.shape[1])
    singular = ~np.isfinite(np.einsum("suv->s", matrices))
    if singular.any():
        matrices = np.where(singular[:, None, None], identity, matrices)
    try:
        factors = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        singular |= np.linalg.eigvalsh(matrices)[:, 0] <= least_variance
        factors = np.linalg.cholesky(np.where(singular[:, None, None], identity, matrices))
    singular[np.nonzero(factors.diagonal(0, 1, 2) ** 2 <= least_variance)[0]] = True
    return factors, singular
