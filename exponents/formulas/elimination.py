"""Variable elimination: sum a product of tables over its nodes, one node at a time.

To sum out a node, multiply the factors that hold it, add along its axis, and keep the result as a
new factor over its neighbours. The cost is exponential in the width of the graph, not in its size.
The order is greedy: the node with the smallest table goes next.

Nodes are integers, and a table has one axis per node, in increasing order. In floats a factor holds
the logarithms of its weights, so nothing underflows. Many-digit numbers have no least exponent and
symbols none at all, so there it holds the weights themselves. `from_logs`, `to_logs` and
`to_weights` convert, so that a caller need not tell the two apart.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar

Scope: TypeAlias = tuple[int, ...]
Neighbours: TypeAlias = dict[int, set[int]]
Factor: TypeAlias = tuple[Scope, Array]

# Up to this size one call of the scalar logaddexp is quicker than several vectorised passes.
_SMALL_TABLE_CELLS = 512


class Step(NamedTuple):
    """A node to sum out, and its cluster: itself and the neighbours that it has by then."""

    node: int
    cluster: Scope

    @property
    def axis(self) -> int:
        return self.cluster.index(self.node)

    @property
    def given(self) -> Scope:
        return tuple(other for other in self.cluster if other != self.node)

    def cells(self, sizes: Sequence[int] | None = None) -> int:
        """The size of the cluster's table; without ``sizes`` every node has two states."""
        if sizes is None:
            return 2 ** len(self.cluster)
        return math.prod(sizes[node] for node in self.cluster)


def neighbour_sets(nodes: Iterable[int], links: Iterable[Sequence[int]]) -> Neighbours:
    neighbours: Neighbours = {node: set() for node in nodes}
    for u, v in links:
        neighbours[u].add(v)
        neighbours[v].add(u)
    return neighbours


def reachable(
    neighbours: Neighbours, starts: Iterable[int], blocked: Collection[int] = ()
) -> set[int]:
    """The nodes joined to ``starts`` by paths that avoid ``blocked``."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = (neighbours[waiting.pop()] - found).difference(blocked)
        found |= new
        waiting += new
    return found


def plan(
    graph: Neighbours,
    keep: Collection[int] = (),
    max_degree: float = math.inf,
    sizes: Sequence[int] | None = None,
) -> tuple[list[Step], Neighbours]:
    """Remove the node with the smallest table, join its neighbours, and repeat.

    Returns the steps, and the graph of what is left: ``keep``, and the nodes that have more than
    ``max_degree`` neighbours. ``sizes`` gives the numbers of states, where they differ.
    """
    left = {node: set(others) for node, others in graph.items()}

    def cost(node: int) -> float:
        others = left[node]
        if len(others) > max_degree:
            return math.inf
        return len(others) if sizes is None else sizes[node] * math.prod(sizes[v] for v in others)

    waiting = sorted((cost(node), node) for node in left)
    steps = []
    while waiting and waiting[0][0] < math.inf:
        queued_cost, node = heapq.heappop(waiting)
        if node in keep or node not in left or cost(node) != queued_cost:
            continue
        others = left.pop(node)
        steps.append(Step(node, tuple(sorted((node, *others)))))
        for other in others:
            left[other] |= others
            left[other] -= {node, other}
            heapq.heappush(waiting, (cost(other), other))
    return steps, left


def plan_within(
    graph: Neighbours, cells: int, keep: Collection[int] = (), sizes: Sequence[int] | None = None
) -> list[Step] | None:
    """Steps that remove all but ``keep``, or None if their tables would exceed ``cells``."""
    steps, left = plan(graph, keep, math.log2(cells), sizes)
    if len(left) > len(keep) or any(step.cells(sizes) > cells for step in steps):
        return None
    # Tables over three nodes cost little more than the model itself, however many there are.
    wide = sum(step.cells(sizes) for step in steps if len(step.cluster) > 3)
    return steps if wide <= cells else None


def from_logs(logs: Array, xp: Namespace = np) -> Array:
    """A factor's table, from the logarithms of its weights; ``-inf`` is a weight of 0."""
    return logs if xp is np else xp.exp(logs)


def to_logs(table: Array, xp: Namespace = np) -> Array:
    """The logarithms of the weights that a factor's table stands for."""
    return table if xp is np else xp.log(table)


def to_weights(table: Array, xp: Namespace = np) -> Array:
    """The weights that a factor's table stands for."""
    return np.exp(table) if xp is np else table


def spread(table: Array, scope: Scope, cluster: Scope) -> Array:
    """A table over ``scope``, and any further axes, shaped to broadcast over ``cluster``."""
    if len(scope) == len(cluster):
        return table
    lengths = iter(table.shape)
    return table.reshape([*(next(lengths) if node in scope else 1 for node in cluster), *lengths])


def combine(factors: Iterable[Factor], cluster: Scope, xp: Namespace = np) -> Array:
    """The product of factors that together cover ``cluster``, as a factor's table."""
    times = np.add if xp is np else np.multiply
    product, *others = (spread(table, scope, cluster) for scope, table in factors)
    for table in others:
        product = times(product, table)
    return product


def normalised(factors: Iterable[Factor], cluster: Scope, xp: Namespace = np) -> Array:
    """The distribution proportional to the product of ``factors``, as a factor's table."""
    table = combine(factors, cluster, xp)
    if xp is not np:
        return table / table.sum()
    table = table - table.max()
    # The largest weight is now 1. Adding the others apart keeps a tiny log-probability's digits.
    others = np.exp(table)
    others.flat[table.argmax()] = 0
    return table - np.log1p(others.sum())


def eliminate(factors: Iterable[Factor], steps: Sequence[Step], xp: Namespace = np) -> list[Factor]:
    """The factors of the nodes that ``steps`` leave, up to a constant."""
    return _sum_out(factors, steps, xp)[0]


def conditionals(
    factors: Iterable[Factor], steps: Sequence[Step], xp: Namespace = np
) -> tuple[list[Array], list[Factor]]:
    """Each step's probabilities ``P(node | rest of its cluster)``, and what `eliminate` returns.

    Every weight must be positive.
    """
    tables: list[Array] = []

    def record(product: Array, total: Array) -> None:
        tables.append(np.exp(product - total) if xp is np else product / total)

    return tables, _sum_out(factors, steps, xp, record)[0]


def max_conditionals(factors: Iterable[Factor], steps: Sequence[Step]) -> list[Array]:
    """Like `conditionals` in floats, with maxima for sums, and in logarithms.

    Going back through the steps, each node takes a state with the entry 0 to give a joint mode.
    """
    tables: list[Array] = []
    _sum_out(factors, steps, np, lambda product, most: tables.append(product - most), maximise=True)
    return tables


def total(
    factors: Iterable[Factor], steps: Sequence[Step], xp: Namespace = np, kept: Scope = ()
) -> Array:
    """The sum over every node but ``kept``, as a factor's table; a scalar if none is kept."""
    left, constants = _sum_out(factors, steps, xp)
    constant = math.fsum(constants) if xp is np else math.prod(constants)
    return np.asarray(combine([*left, ((), np.array(constant))], kept, xp))[()]


def _sum_out(
    factors: Iterable[Factor],
    steps: Sequence[Step],
    xp: Namespace,
    record: Callable[[Array, Array], None] | None = None,
    maximise: bool = False,
) -> tuple[list[Factor], list[Scalar]]:
    """The factors that are left, and the constants that multiply them."""
    turns, last = {step.node: turn for turn, step in enumerate(steps)}, len(steps)
    buckets: list[list[Factor]] = [[] for _ in range(last + 1)]

    def file(scope: Scope, table: Array) -> None:
        buckets[min([turns.get(node, last) for node in scope])].append((scope, table))

    for factor in factors:
        file(*factor)
    constants = []
    for step, bucket in zip(steps, buckets, strict=False):
        product, axis, given = combine(bucket, step.cluster, xp), step.axis, step.given
        bucket.clear()
        if maximise:
            summed = product.max(axis, keepdims=True)
        else:
            summed = _log_sum(product, axis) if xp is np else product.sum(axis, keepdims=True)
        if record is not None:
            record(product, summed)
        if not given:
            constants.append(summed.item())
            continue
        constant, summed = _split_constant(summed, xp)
        constants.append(constant)
        file(given, summed.squeeze(axis))
    return buckets[last], constants


def _split_constant(table: Array, xp: Namespace) -> tuple[Scalar, Array]:
    """Take a constant out of a table: it would pile up in logarithms, and clutter a formula."""
    if xp is np:
        largest = table.max()
        return (largest, table - largest) if largest > -np.inf else (0.0, table)
    first = table.flat[0]
    return (first, table / first) if first != 0 else (1, table)


def _log_sum(logs: Array, axis: int) -> Array:
    if logs.size <= _SMALL_TABLE_CELLS:
        return np.logaddexp.reduce(logs, axis, keepdims=True)
    largest = logs.max(axis, keepdims=True)
    largest[largest == -np.inf] = 0
    shares = logs - largest
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(shares, out=shares).sum(axis, keepdims=True))
