"""An Ising model as factors for variable elimination, and the limits on its exact sums."""

from collections.abc import Collection, Sequence

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.elimination import Factor, Neighbours, Step, from_logs, plan_within
from exponents.runtime.checks import MAX_TABLE_CELLS

SPINS = np.array([-1, 1])
PRODUCTS = np.outer(SPINS, SPINS)

# A cell of many digits or symbols costs microseconds, where a float costs nanoseconds.
_MAX_OBJECT_CELLS = 2**20


def spin_factors(
    nodes: Sequence[int], fields: Array, links: Array, couplings: Array, xp: Namespace = np
) -> list[Factor]:
    """One factor a node and one a link."""
    single = from_logs(fields[:, None] * SPINS, xp)
    double = from_logs(couplings[:, None, None] * PRODUCTS, xp)
    scopes = [*((node,) for node in nodes), *map(tuple, links.tolist())]
    return list(zip(scopes, [*single, *double], strict=True))


def affordable_steps(graph: Neighbours, keep: Collection[int], xp: Namespace) -> list[Step]:
    """Steps that sum out all but ``keep``; a graph that is too wide is refused."""
    cells = MAX_TABLE_CELLS if xp is np else _MAX_OBJECT_CELLS
    steps = plan_within(graph, cells, set(keep))
    if steps is None:
        raise too_wide(cells)
    return steps


def too_wide(cells: int) -> ValueError:
    return ValueError(
        f"this graph is too densely joined for exact sums within {cells:,} table cells; "
        "walk_tree and walk_correlation give bounds, and sample gives estimates"
    )
