"""Sum-product for many rows at once, which is what EM and the search spend their time on.

`discrete_passes` takes one row at a time, in logarithms, so that it can score any model. A fit can
keep every probability above `FLOOR`, and then plain products do, and vectorise over the rows.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import flat_offsets, table_heights
from exponents.models.forest import Forest
from exponents.runtime.kernels import reordering_kernel

#: Added to every probability; too small to show in any count.
FLOOR = 1e-12
# Subnormal numbers are slow, so likelihoods that could become so are dropped.
_NEGLIGIBLE = 1e-280
# A product of this many factors, none below FLOOR, is still a float.
_FACTORS_AT_ONCE = 24


class SumProduct:
    """Messages on one forest for ``width`` rows: a line for each state, and a column for each row.

    After `run`, `below` is the likelihood of what lies below a node given its state, and `sent`
    the same given its parent's state, both up to a factor. `above` is the weight of the parent's
    states given all else, such that ``above * sent`` sums to the row's weight.
    """

    def __init__(self, forest: Forest, sizes: Array, width: int) -> None:
        heights = table_heights(forest.parents, sizes)
        self._own, self._upper = np.append(0, sizes.cumsum()), np.append(0, heights.cumsum())
        offsets = flat_offsets(forest.parents, sizes)
        self._layout = forest.order, forest.parents, offsets, self._own, self._upper
        self._below, self._posteriors = np.empty((2, self._own[-1], width))
        self._sent, self._above = np.empty((2, self._upper[-1], width))

    def run(self, flat: Array, columns: Array, weights: Array, counts: Array) -> float:
        """The rows' log-likelihood. Their expected counts are added to ``counts``.

        ``columns`` holds the codes of the first nodes, a line each; the others are hidden.
        """
        flat, messages = flat + FLOOR, (self._below, self._sent)
        logs = _upward(*self._layout, flat, columns, *messages)
        _downward(*self._layout, flat, weights, *messages, self._above, self._posteriors, counts)
        return float(logs @ weights)

    @property
    def below(self) -> list[Array]:
        return np.split(self._below, self._own[1:-1])

    @property
    def sent(self) -> list[Array]:
        return np.split(self._sent, self._upper[1:-1])

    @property
    def above(self) -> list[Array]:
        return np.split(self._above, self._upper[1:-1])


@reordering_kernel
def _upward(
    order: Array,
    parents: Array,
    offsets: Array,
    own: Array,
    upper: Array,
    flat: Array,
    columns: Array,
    below: Array,
    sent: Array,
) -> Array:
    """Send the messages from the leaves to the roots, and give each row's log-likelihood."""
    width = below.shape[1]
    logs, scales, sums = np.zeros(width), np.ones(width), np.empty(width)
    below[own[len(columns)] :] = 1.0
    for node in range(len(columns)):
        for state in range(own[node + 1] - own[node]):
            line = own[node] + state
            for k in range(width):
                below[line, k] = (columns[node, k] == state) | (columns[node, k] < 0)
    for step in range(len(order) - 1, -1, -1):
        node = order[step]
        parent, size = parents[node], own[node + 1] - own[node]
        height = upper[node + 1] - upper[node]
        sums[:] = 0.0
        for a in range(height):
            message = sent[upper[node] + a]
            message[:] = 0.0
            for b in range(size):
                chance, line = flat[offsets[node] + a * size + b], below[own[node] + b]
                for k in range(width):
                    message[k] += chance * line[k]
            if parent < 0:
                sums[:] = message
                continue
            line = below[own[parent] + a]
            for k in range(width):
                line[k] *= message[k]
                sums[k] += line[k]
        for k in range(width):
            scales[k] *= sums[k]
            sums[k] = 1 / sums[k]
        for a in range(height if parent >= 0 else 0):
            line = below[own[parent] + a]
            for k in range(width):
                line[k] = line[k] * sums[k] if line[k] > _NEGLIGIBLE else 0.0
        if step % _FACTORS_AT_ONCE == 0:
            for k in range(width):
                logs[k], scales[k] = logs[k] + np.log(scales[k]), 1.0
    return logs


@reordering_kernel
def _downward(
    order: Array,
    parents: Array,
    offsets: Array,
    own: Array,
    upper: Array,
    flat: Array,
    weights: Array,
    below: Array,
    sent: Array,
    above: Array,
    posteriors: Array,
    counts: Array,
) -> None:
    """Pass the posteriors from the roots to the leaves, and add up the expected counts."""
    width = below.shape[1]
    for node in order:
        parent, size = parents[node], own[node + 1] - own[node]
        posteriors[own[node] : own[node + 1]] = 0.0
        for a in range(upper[node + 1] - upper[node]):
            source = weights if parent < 0 else posteriors[own[parent] + a]
            message, share = sent[upper[node] + a], above[upper[node] + a]
            for k in range(width):
                share[k] = source[k] / message[k]
            for b in range(size):
                cell, line, count = offsets[node] + a * size + b, own[node] + b, 0.0
                chance, likelihood, target = flat[cell], below[line], posteriors[line]
                for k in range(width):
                    joint = chance * share[k] * likelihood[k]
                    target[k] += joint
                    count += joint
                counts[cell] += count
