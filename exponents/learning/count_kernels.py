"""Compiled loops from discrete data to the counts and informations of pairs."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.bits import BLOCK, PANEL, count_block, popcount
from exponents.runtime.kernels import inlined, kernel


@kernel
def _add_line(
    line: Array, widths: Array, terms: Array, sums: Array, rest: Array, gaps: bool
) -> None:
    """Add minus each lane's count times its entropy, within one set of samples.

    ``line`` holds each lane's number of samples, then its counts of state 1, of state 2 and so
    on. The lanes with most states come first, and ``widths[s]`` of them have a state ``s``.
    """
    for lane in range(widths[0]):
        rest[lane] = line[lane]
    if gaps:
        for lane in range(widths[0]):
            sums[lane] -= terms[np.uint32(line[lane])]
    else:
        whole = terms[line[0]]
        for lane in range(widths[0]):
            sums[lane] -= whole
    start = widths[0]
    for state in range(1, len(widths)):
        counts = line[start:]
        for lane in range(widths[state]):
            rest[lane] -= counts[lane]
        for lane in range(widths[state]):
            sums[lane] += terms[np.uint32(counts[lane])]
        start += widths[state]
    for lane in range(widths[0]):
        sums[lane] += terms[np.uint32(rest[lane])]


@kernel
def plane_informations(
    halves: Array,
    totals: Array,
    row_planes: Array,
    row_sizes: Array,
    panels: Array,
    margins: Array,
    widths: Array,
    places: Array,
    terms: Array,
    unit: float,
    gaps: bool,
) -> Array:
    """The information of each row variable with each lane variable; -inf with no common sample.

    State 0 is never counted, since it is what the others leave. With ``gaps`` a variable's
    planes start with one that marks its samples; without, ``margins`` has those counts already.
    """
    lanes, length = widths[0], len(margins)
    informations = np.empty((len(row_sizes), lanes))
    counts = np.empty((BLOCK, PANEL * len(panels)), np.int32)
    line, left = np.empty(length, np.int32), np.empty(length, np.int32)
    sums, alone = np.empty(lanes, np.int64), np.zeros(lanes, np.int64)
    rest, scales = np.empty(lanes, np.int32), np.empty(lanes)
    known, plane = 0 if gaps else lanes, 0
    for row in range(len(row_sizes)):
        for i in range(length):
            left[i] = margins[i]
        for lane in range(lanes):
            sums[lane] = 0
        for state in range(0 if gaps else 1, row_sizes[row]):
            if plane % BLOCK == 0:
                count_block(halves, row_planes, plane, panels, counts)
            total, counted, target = totals[row_planes[plane]], counts[plane % BLOCK], line[known:]
            for i in range(known):
                line[i] = total
            for i in range(len(target)):
                target[i] = counted[i]
            plane += 1
            if state == 0:
                for i in range(length):
                    margins[i] = left[i] = line[i]
                continue
            for i in range(length):
                left[i] -= line[i]
            _add_line(line, widths, terms, sums, rest, gaps)
        _add_line(left, widths, terms, sums, rest, gaps)
        if gaps or row == 0:
            for lane in range(lanes):
                alone[lane], scales[lane] = 0, unit / margins[lane]
            _add_line(margins, widths, terms, alone, rest, gaps)
        for lane in range(lanes):
            information = max(sums[lane] - alone[lane], 0) * scales[lane]
            informations[row, places[lane]] = information if margins[lane] else -np.inf
    return informations


@kernel
def binary_candidates(
    halves: Array,
    chosen: Array,
    panels: Array,
    row_moments: Array,
    lane_moments: Array,
    floors: Array,
    terms: Array,
    unit: float,
) -> tuple[Array, Array]:
    """The rows that may reach some lane's floor, the last among them, and their informations.

    An information that is certainly below the floor may be given as -inf.

    The moments of a variable are its count of ones, ``1 / sqrt(ones * zeros)``, its skewness
    ``s`` and its kurtosis ``k``. As ``(1+x) log(1+x) - x <= x^2/2 - x^3/6 + x^4/3``, a pair with
    correlation ``r`` has ``I <= r^2/2 - r^3 s s'/6 + r^4 k k'/3``, which needs no logarithm.
    """
    n, lanes = len(terms) - 1, len(floors)
    counts = np.empty((BLOCK, PANEL * len(panels)), np.int32)
    places, informations = np.empty(len(chosen), np.int64), np.empty((len(chosen), lanes))
    slack, found = np.empty(lanes, np.float32), 0
    ones, scales = lane_moments[0], lane_moments[1]
    skews, kurtoses = lane_moments[2], lane_moments[3]
    for row in range(len(chosen)):
        if row % BLOCK == 0:
            count_block(halves, chosen, row, panels, counts)
        both, a, scale = counts[row % BLOCK], np.int32(row_moments[0, row]), row_moments[1, row]
        skew, kurtosis = row_moments[2, row] / np.float32(6), row_moments[3, row] / np.float32(3)
        close = False
        for lane in range(lanes):
            excess = np.int32(n * both[lane] - a * np.int32(ones[lane]))
            r = np.float32(excess) * scale * scales[lane]
            factor = np.float32(0.5) + r * (r * kurtosis * kurtoses[lane] - skew * skews[lane])
            slack[lane] = r * r * factor - floors[lane]
            close |= slack[lane] >= 0
        last = row == len(chosen) - 1
        if close or last:
            line, close = informations[found], last
            for lane in range(lanes):
                line[lane] = -np.inf
            for lane in range(lanes):
                if slack[lane] >= 0:
                    information = _binary_sum(terms, a, np.int32(ones[lane]), both[lane])
                    line[lane] = information * (unit / n)
                    close |= line[lane] >= floors[lane]
            places[found] = row
            found += close
    return places[:found], informations[:found]


@inlined
def _binary_sum(terms: Array, a: np.int32, b: np.int32, both: np.int32) -> int:
    n = len(terms) - 1
    cells = terms[both] + terms[a - both] + terms[b - both] + terms[n - a - b + both]
    return max(cells + terms[n] - terms[a] - terms[n - a] - terms[b] - terms[n - b], 0)


@kernel
def plane_tables(planes: Array, starts: Array, sizes: Array, links: Array, flat: Array) -> None:
    """Fill ``flat`` with the table of each link, one after another."""
    cell = 0
    for link in range(len(links)):
        u, v = links[link, 0], links[link, 1]
        for first in range(starts[u], starts[u] + sizes[u]):
            for second in range(starts[v], starts[v] + sizes[v]):
                count = 0
                for word in range(planes.shape[1]):
                    count += popcount(planes[first, word] & planes[second, word])
                flat[cell] = count
                cell += 1


@kernel
def row_tables(columns: Array, weights: Array, sizes: Array, links: Array, flat: Array) -> None:
    """Like `plane_tables`, adding the weight of one sample at a time to a zeroed ``flat``."""
    start = 0
    for link in range(len(links)):
        u, v = links[link, 0], links[link, 1]
        first, second, width, table = columns[u], columns[v], sizes[v], flat[start:]
        for i in range(len(weights)):
            if (first[i] | second[i]) >= 0:
                table[np.uint32(first[i] * width + second[i])] += weights[i]
        start += sizes[u] * width
