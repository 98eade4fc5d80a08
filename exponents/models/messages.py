"""Sum-product on a tree, one row of evidence at a time: messages up, then posteriors down."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_kernels import drawn_state
from exponents.runtime.kernels import inlined, kernel

# A sum of probabilities below this is redone in logarithms, before it can underflow.
_NEGLIGIBLE = 1e-200
#: What `discrete_passes` does after the upward pass: add counts, or fill the gaps in some way.
COUNTS, BEST_GUESSES, MODES, DRAWS = range(4)


@kernel
def discrete_passes(
    order: Array,
    parents: Array,
    sizes: Array,
    offsets: Array,
    flat: Array,
    logs: Array,
    evidence: Array,
    task: int,
    weights: Array,
    counts: Array,
    uniforms: Array,
    completed: Array,
) -> Array:
    """Each row's log-likelihood; for ``MODES``, that of its most probable completion.

    A row of positive weight adds its expected ``counts``. ``completed`` gets equally many
    completions of each possible row, which may be none.

    The upward pass leaves in ``given`` each unseen node's distribution given its parent and what
    lies below it. Beliefs are logarithms, since thousands of leaves can push their ratios past any
    float. The pass is not a function of its own, since handing it these arrays for each row would
    treble the time.
    """
    starts, repeats = _first_states(sizes), len(completed) // len(evidence)
    given, totals = np.empty(len(flat)), np.zeros(len(evidence))
    beliefs, shares = np.empty(starts[-1]), np.empty(starts[-1])
    firsts, tables = (starts, shares) if task == BEST_GUESSES else (offsets, given)
    for index in range(len(evidence)):
        row, total = evidence[index], 0.0
        for cell in range(len(beliefs)):
            beliefs[cell] = 0.0
        for step in range(len(order) - 1, -1, -1):
            node = order[step]
            parent, start, size = parents[node], starts[node], starts[node + 1] - starts[node]
            known = 0 if parent < 0 else row[parent]
            if known >= 0 and row[node] >= 0:
                total += logs[offsets[node] + known * size + row[node]]
                continue
            top = _exponentiate(beliefs, shares, start, size) if row[node] < 0 else 0.0
            height = starts[parent + 1] - starts[parent] if known < 0 else known + 1
            for above in range(max(known, 0), height):
                first = offsets[node] + above * size
                if row[node] >= 0:
                    message = logs[first + row[node]]
                else:
                    shift, mass = top, 0.0
                    for state in range(size):
                        given[first + state] = flat[first + state] * shares[state]
                        mass += given[first + state]
                    if not mass > _NEGLIGIBLE:
                        shift, mass = _rescaled(logs, beliefs, given, first, start, size)
                    if task == MODES:
                        mass = given[first + _likeliest(given, first, size)]
                    divisor = mass if mass > 0 else 1.0
                    for state in range(size):
                        given[first + state] /= divisor
                    message = shift + np.log(mass)
                if known < 0:
                    beliefs[starts[parent] + above] += message
                else:
                    total += message
        totals[index] = total
        if weights[index] > 0 and total > -np.inf:
            _descend(order, parents, starts, offsets, given, row, weights[index], shares, counts)
        for place in range(index * repeats, (index + 1) * repeats if total > -np.inf else 0):
            _complete(order, parents, sizes, firsts, tables, row, task, uniforms, completed, place)
    return totals


@kernel
def _first_states(sizes: Array) -> Array:
    """Where each node begins in an array of all the nodes' states, and where that ends."""
    starts: Array = np.zeros(len(sizes) + 1, np.int64)
    for node in range(len(sizes)):
        starts[node + 1] = starts[node] + sizes[node]
    return starts


@inlined
def _exponentiate(beliefs: Array, shares: Array, start: int, size: int) -> float:
    """Put a node's beliefs into ``shares``, as ratios to the greatest, which is returned."""
    top = -np.inf
    for state in range(size):
        top = max(top, beliefs[start + state])
    for state in range(size):
        shares[state] = np.exp(beliefs[start + state] - top)
    return top


@inlined
def _complete(
    order: Array,
    parents: Array,
    sizes: Array,
    firsts: Array,
    tables: Array,
    row: Array,
    task: int,
    uniforms: Array,
    completed: Array,
    place: int,
) -> None:
    """Fill ``completed[place]`` from the roots down.

    A node's table begins at ``firsts[node]``. It is the posterior for ``BEST_GUESSES``, and
    otherwise has a row for each state of the parent.
    """
    for node in order:
        first, size = firsts[node], sizes[node]
        if task != BEST_GUESSES and parents[node] >= 0:
            first += completed[place, parents[node]] * size
        if row[node] >= 0:
            completed[place, node] = row[node]
        elif task == DRAWS:
            completed[place, node] = drawn_state(tables, first, size, uniforms[place, node])
        else:
            completed[place, node] = _likeliest(tables, first, size)


@inlined
def _likeliest(weights: Array, first: int, size: int) -> int:
    best = 0
    for state in range(1, size):
        if weights[first + state] > weights[first + best]:
            best = state
    return best


@kernel
def _rescaled(
    logs: Array, beliefs: Array, given: Array, first: int, start: int, size: int
) -> tuple[float, float]:
    """Redo a message whose parent state rules out the child's likeliest states."""
    shift, mass = -1e300, 0.0
    for state in range(size):
        shift = max(shift, logs[first + state] + beliefs[start + state])
    for state in range(size):
        given[first + state] = np.exp(logs[first + state] + beliefs[start + state] - shift)
        mass += given[first + state]
    return shift, mass


@kernel
def _descend(
    order: Array,
    parents: Array,
    starts: Array,
    offsets: Array,
    given: Array,
    row: Array,
    weight: float,
    posteriors: Array,
    counts: Array,
) -> None:
    """``given`` holds each unseen node's distribution given its parent and what lies below."""
    for node in order:
        parent, start, size = parents[node], starts[node], starts[node + 1] - starts[node]
        for state in range(size):
            posteriors[start + state] = 0.0
        known = 0 if parent < 0 else row[parent]
        height = starts[parent + 1] - starts[parent] if known < 0 else known + 1
        for above in range(max(known, 0), height):
            mass = posteriors[starts[parent] + above] if known < 0 else weight
            first = offsets[node] + above * size
            if row[node] >= 0:
                counts[first + row[node]] += mass
                continue
            for state in range(size):
                counts[first + state] += mass * given[first + state]
                posteriors[start + state] += mass * given[first + state]


@kernel
def gaussian_passes(
    order: Array,
    parents: Array,
    rho: Array,
    unexplained: Array,
    evidence: Array,
    moments: Array,
    first_row: int,
) -> Array:
    """Each row's log-density in standard units.

    ``moments``, unless it is empty, gets every node's posterior mean, variance and covariance
    with its parent, from ``first_row`` on.

    What lies below an unseen node is ``exp(-precision (x - centre)^2 / 2)``
    times a constant; unlike natural parameters, this form does not cancel as ``rho`` nears 1.
    """
    totals, precisions, centres = np.zeros(len(evidence)), np.empty(len(rho)), np.empty(len(rho))
    constants = np.empty(len(rho))
    for node in range(len(rho)):
        constants[node] = np.log(2 * np.pi * unexplained[node]) / 2
    for index in range(len(evidence)):
        row, total = evidence[index], 0.0
        for node in range(len(rho)):
            seen = row[node] == row[node]
            precisions[node], centres[node] = np.inf if seen else 0.0, row[node] if seen else 0.0
        for step in range(len(order) - 1, -1, -1):
            node = order[step]
            parent, precision = parents[node], precisions[node]
            if precision == 0:
                continue
            if precision == np.inf:
                total -= constants[node]
            else:
                total -= np.log1p(precision * unexplained[node]) / 2
            spread = unexplained[node] + 1 / precision
            residual = centres[node] - (0.0 if parent < 0 else rho[node] * centres[parent])
            gain = rho[node] ** 2 / spread
            if gain < _NEGLIGIBLE or precisions[parent] == np.inf:
                total -= residual**2 / spread / 2
                continue
            joint = precisions[parent] + gain
            total -= residual**2 / spread * (precisions[parent] / joint) / 2
            centres[parent] += rho[node] * residual / (spread * joint)
            precisions[parent] = joint
        totals[index], place = total, first_row + index
        for node in order[: len(order) if moments.size else 0]:
            parent, kept = parents[node], 1 / (1 + precisions[node] * unexplained[node])
            mean = 0.0 if parent < 0 else moments[0, place, parent]
            variance, slope = 0.0 if parent < 0 else moments[1, place, parent], kept * rho[node]
            pull = 1 / (1 + 1 / (precisions[node] * unexplained[node]))
            moments[0, place, node] = slope * mean + pull * centres[node]
            moments[1, place, node] = kept * unexplained[node] + slope**2 * variance
            moments[2, place, node] = slope * variance
    return totals
