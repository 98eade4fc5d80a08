"""Draw the pair counts of a discrete sample without drawing its rows.

This adds to ``counts[trial]``, a lower triangle with a row and a column for each state of each
observed node but its last; ``starts`` gives a node's first row, or -1 if it is hidden. A trial is
made of groups of rows. Each group is ``(trial, rows, law)``, where ``hazards[law]`` holds every
``P(state | no earlier state, context)``, laid out like ``DiscreteTree.flat``.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel


@kernel
def split_counts(
    layout: Array,
    whole_past: bool,
    hazards: Array,
    groups: Array,
    rng: np.random.Generator,
    counts: Array,
    stop: Array,
) -> None:
    """Split the rows by binomials, node after node, in a time that stops growing with ``n``.

    A node's context is its parent's state or, with ``whole_past``, all the states before it.
    """
    parents, sizes, offsets, starts = layout[0], layout[1], layout[2], layout[3]
    work = np.zeros((5, len(sizes) + 1), dtype=np.int64)
    left, states, contexts, filled, held = work[0], work[1], work[2], work[3], work[4]
    for group in range(len(groups)):
        trial, law = groups[group, 0], groups[group, 2]
        node, left[0], states[0] = 0, groups[group, 1], 0
        while node >= 0 and not stop[0]:
            if left[node] == 0:
                node -= 1
                continue
            state, rows = states[node], left[node]
            cell = (0 if parents[node] < 0 else contexts[parents[node]] * sizes[node]) + state
            hazard = hazards[law, offsets[node] + cell]
            if hazard < 1:
                rows = np.int64(rng.random() < hazard) if rows == 1 else rng.binomial(rows, hazard)
            states[node] += 1
            if rows == 0:
                continue
            left[node] -= rows
            contexts[node], known = cell if whole_past else state, filled[node]
            if starts[node] >= 0 and state < sizes[node] - 1:
                held[known] = own = np.uint64(starts[node] + state)
                known += 1
                for earlier in range(known):
                    counts[trial, own, np.uint64(held[earlier])] += rows
            if node + 1 < len(sizes):
                node += 1
                left[node], states[node], filled[node] = rows, 0, known
