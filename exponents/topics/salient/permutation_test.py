"""Would the best subset look as good if the two groups did not differ at all?

The rows are dealt to the groups at random, and the whole search is repeated, so the p-value allows
for the choice among subsets. Each subset is measured by the root of its likelihood-ratio statistic,
standardised over all the deals, which puts subsets of any size of table or number of rows on one
scale. The chosen subset is then compared with the greatest such value of each deal. As the true
deal is treated like the others, the test is exact if the groups are exchangeable.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import within_memory
from exponents.runtime.kernels import inlined, kernel
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map
from exponents.topics.salient.exhaustive_decoder import SubsetSearch, tie_floor
from exponents.topics.salient.normal_divergences import centred
from exponents.topics.salient.subset_divergences import place_rows
from exponents.topics.salient.two_samples import Decoder, TwoSamples

MOST_PERMUTATIONS = 10**6
#: The longest test that is started, by a guess that depends on the problem alone.
_MOST_SECONDS = 1800
# The spread of the root of a chi-squared variable is at least this. A subset with less has a few
# distinct values only, and dividing by it would make them look extreme.
_LEAST_SPREAD = 0.6
# Rounding moves a standardised value by less than this.
_TIE = 1e-6
# Deals are counted so many at a time, which keeps their counts in the processor's cache.
_LANES = 512
_VALUES_AT_ONCE = 2**24


def permutation_p_value(
    samples: TwoSamples,
    decoder: Decoder,
    chosen: tuple[int, ...],
    permutations: int,
    rng: np.random.Generator,
) -> float:
    """The share of the deals, the true one included, that do as well as ``chosen`` did."""
    if decoder.method == "tree":
        as_good = _by_decoding_again(samples, decoder, permutations, rng)
    else:
        as_good = _by_greatest_statistic(samples, chosen, permutations, rng)
    return (1 + as_good) / (1 + permutations)


def _require_affordable(seconds: float, permutations: int) -> None:
    if seconds * permutations > _MOST_SECONDS:
        raise ValueError(
            f"too many permutations: {permutations:,}, where the limit for this search is "
            f"{int(_MOST_SECONDS / seconds):,}; take fewer, or lower k"
        )


def _by_decoding_again(
    samples: TwoSamples, decoder: Decoder, permutations: int, rng: np.random.Generator
) -> int:
    """The tree itself depends on the deal, so each deal is decoded afresh and gives its score."""
    rows = samples.rows
    _require_affordable(1e-3 + 1e-10 * rows.rows * len(rows.nodes) ** 2, permutations)
    floor, as_good = tie_floor(samples.decode(decoder).best.value), 0
    with progress(permutations, "permutations") as advance:
        for _ in range(permutations):
            dealt = TwoSamples(rows.take(rng.permutation(rows.rows)), samples.split)
            # A deal that cannot be scored counts against the finding, which keeps the test valid.
            as_good += not dealt.usable or dealt.decode(decoder).best.value >= floor
            advance(1)
    return as_good


def _by_greatest_statistic(
    samples: TwoSamples, chosen: tuple[int, ...], permutations: int, rng: np.random.Generator
) -> int:
    rows, k = samples.rows, len(chosen)
    seconds = 1e-10 * rows.rows + 1e-7
    if rows.is_gaussian:
        seconds = (k + 1) ** 2 * seconds + 5e-7
    search = SubsetSearch(len(rows.nodes), k, seconds * (permutations + 1))
    _require_affordable(search.subsets * seconds, permutations)
    ratios = _normal_ratios if rows.is_gaussian else _discrete_ratios
    statistics = ratios(rows, _deals(rows.rows, samples.split, permutations, rng))
    standardised = functools.partial(_standardised, statistics)
    greatest = np.full(permutations + 1, -np.inf)
    with progress(int(search.subsets), "subsets") as advance:
        for values in ordered_map(standardised, search.chunks()):
            greatest = np.maximum(greatest, values.max(0))
            advance(len(values))
    return int(np.count_nonzero(greatest[1:] >= standardised(np.array([chosen]))[0, 0] - _TIE))


def _deals(rows: int, split: int, permutations: int, rng: np.random.Generator) -> list[Array]:
    """Blocks ``[row, deal]`` that are 1 for the first group. The first deal is the true one."""
    within_memory(rows * permutations, "table of permutations")
    true, blocks = (np.arange(rows) < split).astype(np.uint8), []
    step = min(_LANES, 1 + _VALUES_AT_ONCE // rows)
    for start in range(0, permutations + 1, step):
        deals = rng.permuted(np.tile(true, (min(step, permutations + 1 - start), 1)), axis=1)
        blocks.append(np.ascontiguousarray(deals.T))
    blocks[0][:, 0] = true
    return blocks


def _standardised(statistics: Callable[[Array], Array], subsets: Array) -> Array:
    roots = np.sqrt(np.maximum(statistics(subsets), 0))
    spreads = np.maximum(roots.std(1, keepdims=True), _LEAST_SPREAD)
    return (roots - roots.mean(1, keepdims=True)) / spreads


def _discrete_ratios(rows: Dataset, deals: list[Array]) -> Callable[[Array], Array]:
    """The function from subsets to their G statistics, ``[subset, deal]``."""
    counts, columns = np.arange(rows.rows + 1), np.ascontiguousarray(rows.columns)
    data = columns, rows.sizes, xlogy(counts, counts)
    return lambda subsets: np.hstack([_g_statistics(*data, block, subsets) for block in deals])


@kernel
def _g_statistics(
    columns: Array, sizes: Array, n_log_n: Array, deals: Array, subsets: Array
) -> Array:
    """The deals are the innermost index, so that one row is counted into all of them at once."""
    (rows, lanes), k = deals.shape, subsets.shape[1]
    statistics = np.zeros((len(subsets), lanes))
    cells_of, earlier = np.zeros((k + 1, rows), np.int32), np.empty(rows, np.int64)
    in_cell, in_table = np.zeros(lanes, np.uint32), np.zeros(lanes, np.uint32)
    for index in range(len(subsets)):
        cells = place_rows(columns, sizes, subsets, index, cells_of)
        # Each cell's rows form a linked list: its last row, and each row's earlier one.
        last, used, out = np.zeros(cells, np.int64), 0, statistics[index]
        for row in range(rows):
            if cells_of[k, row] >= 0:
                earlier[row] = last[cells_of[k, row]]
                last[cells_of[k, row]] = row + 1
        for cell in range(cells):
            link, size = last[cell], 0
            if link == 0:
                continue
            while link > 0:
                _add(in_cell, deals[link - 1])
                link = earlier[link - 1]
                size += 1
            for lane in range(lanes):
                first, in_cell[lane] = in_cell[lane], 0
                out[lane] += n_log_n[first] + n_log_n[size - first] - n_log_n[size]
                in_table[lane] += first
            used += size
        for lane in range(lanes):
            first, in_table[lane] = in_table[lane], 0
            out[lane] = 2 * (out[lane] - n_log_n[first] - n_log_n[used - first] + n_log_n[used])
    return statistics


@inlined
def _add(counts: Array, deal: Array) -> None:
    for lane in range(len(counts)):
        counts[lane] += deal[lane]


def _normal_ratios(rows: Dataset, deals: list[Array]) -> Callable[[Array], Array]:
    """The function from subsets to twice the log-likelihood ratio of two normal laws to one."""
    columns = rows.columns - np.nanmean(rows.columns, 1, keepdims=True)
    columns = np.vstack([columns / np.nanstd(columns, 1, keepdims=True), np.ones(rows.rows)])

    def statistics(subsets: Array) -> Array:
        size = subsets.shape[1] + 1
        values = columns[np.column_stack([subsets, np.full(len(subsets), -1)])]
        values = np.where(np.isnan(values).any(1, keepdims=True), 0, values)
        products = (values[:, :, None] * values[:, None, :]).reshape(-1, rows.rows)
        first = np.hstack([products @ block.astype(float) for block in deals])
        first = np.moveaxis(first.reshape(len(subsets), size, size, -1), -1, 1)
        both = products.sum(1).reshape(len(subsets), 1, size, size)
        # A deal that leaves a group too few rows shows nothing.
        return np.nan_to_num(_deviance(both) - _deviance(first) - _deviance(both - first))

    return statistics


@np.errstate(all="ignore")
def _deviance(sums: Array) -> Array:
    """``n log det`` of the fitted covariance; NaN if it is singular."""
    _, covariances, rows = centred(sums)
    signs, logs = np.linalg.slogdet(covariances)
    return np.where((signs > 0) & (rows > sums.shape[-1]), rows * logs, np.nan)
