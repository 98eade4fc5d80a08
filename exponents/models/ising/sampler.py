"""Exact, independent samples of an Ising model.

Summing out a node with at most two neighbours leaves an Ising model, so trees and chains of links
go first. Each core that remains is drawn from tables if it is narrow, and else by coupling from
the past. The nodes that were summed out then follow from their conditionals, in reverse.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.elimination import (
    Factor,
    Neighbours,
    Step,
    conditionals,
    plan,
    plan_within,
    reachable,
)
from exponents.runtime.checks import MAX_TABLE_CELLS, SolverError

if TYPE_CHECKING:
    from exponents.models.ising.past import PastChain

# Table cells and then sweeps to allow: first the cheap form of each route, then the costly one.
_EFFORTS = ((2**16, 64), (MAX_TABLE_CELLS, 2**14))


@dataclass(eq=False)
class Sampler:
    """Cores with their Markov chains, then ``(node, given, P(+1 | given))`` in reverse order."""

    size: int
    chains: list[tuple[list[int], "PastChain"]] = field(default_factory=list)
    tables: list[tuple[int, tuple[int, ...], Array]] = field(default_factory=list)

    @classmethod
    def prepare(cls, graph: Neighbours, factors: list[Factor]) -> Self:
        sampler = cls(len(graph))
        steps, cores = plan(graph, max_degree=2)
        for core, core_factors in _components(cores, sampler._tabulate(factors, steps)):
            sampler._add_core(core, core_factors)
        return sampler

    def _tabulate(self, factors: list[Factor], steps: list[Step]) -> list[Factor]:
        tables, left = conditionals(factors, steps)
        for step, table in zip(steps, tables, strict=True):
            self.tables.append((step.node, step.given, table.take(1, step.axis).ravel()))
        return left

    def _add_core(self, core: Neighbours, factors: list[Factor]) -> None:
        for cells, sweeps in _EFFORTS:
            if steps := plan_within(core, cells):
                self._tabulate(factors, steps)
                return
            for chain in _chains(list(core), factors, clusters=cells == MAX_TABLE_CELLS):
                if chain and (tuned := chain.tuned(sweeps)):
                    self.chains.append((list(core), tuned))
                    return
        raise SolverError(
            f"cannot sample this model exactly: a loopy part of {len(core):,} nodes is too densely "
            "joined for tables, and so strongly coupled that its Markov chains did not provably "
            "mix; weaken the couplings or thin the graph"
        )

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """State codes, one row per node and one column per sample."""
        codes = np.empty((self.size, n), dtype=np.uint8)
        for nodes, chain in self.chains:
            codes[nodes] = chain.draw(n, rng)
        for node, given, chances in reversed(self.tables):
            np.less(rng.random(n), chances.take(cell_numbers(codes, given)), out=codes[node])
        return codes


def cell_numbers(codes: Array, nodes: Iterable[int]) -> Array:
    """Each sample's cell in the flattened table of ``nodes``; ``codes`` has one row per node."""
    nodes = list(nodes)
    cells: Array = np.zeros(codes.shape[1], dtype=np.uint8 if len(nodes) <= 8 else np.uint32)
    for node in nodes:
        cells += cells
        cells += codes[node]
    return cells


def _components(
    graph: Neighbours, factors: list[Factor]
) -> Iterator[tuple[Neighbours, list[Factor]]]:
    starting_at: dict[int, list[Factor]] = {node: [] for node in graph}
    for factor in factors:
        starting_at[factor[0][0]].append(factor)
    for start in graph:
        if start in starting_at:
            nodes = sorted(reachable(graph, [start]))
            own = [factor for node in nodes for factor in starting_at.pop(node)]
            yield {node: graph[node] for node in nodes}, own


def _chains(
    nodes: list[int], factors: list[Factor], clusters: bool
) -> Iterator["PastChain | None"]:
    """The chains to try, None where one does not apply. Only these need Numba."""
    from exponents.models.ising.clusters import ClusterChain
    from exponents.models.ising.gibbs import GibbsChain

    parameters = _parameters(nodes, factors)
    yield GibbsChain.from_links(*parameters)
    if clusters:
        yield ClusterChain.from_links(*parameters)


def _parameters(nodes: list[int], factors: list[Factor]) -> tuple[Array, Array, Array]:
    """Links, couplings and fields, read off the logarithms of factors over one or two nodes."""
    index = {node: position for position, node in enumerate(nodes)}
    fields, couplings = np.zeros(len(nodes)), dict[tuple[int, int], float]()
    for scope, table in factors:
        u, v = index[scope[0]], index[scope[-1]]
        if u == v:
            fields[u] += (table[1] - table[0]) / 2
            continue
        (both_down, v_up), (u_up, both_up) = table.tolist()
        fields[u] += (both_up - both_down + u_up - v_up) / 4
        fields[v] += (both_up - both_down + v_up - u_up) / 4
        couplings[u, v] = couplings.get((u, v), 0.0) + (both_up + both_down - u_up - v_up) / 4
    return np.array(list(couplings), dtype=np.int64), np.array(list(couplings.values())), fields
