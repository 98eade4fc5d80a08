"""What the tests of the simulator share: a plain Chow-Liu, and comparisons of estimates."""

import itertools
import math

import networkx as nx
import numpy as np

import exponents as ex


def standard_error(result):
    return (result.high - result.low) / 3.92


def assert_agree(first, second, error=0.0):
    """Within four standard errors; ``second`` is a result, or a number with its ``error``."""
    if isinstance(second, ex.Result):
        second, error = second.value, standard_error(second)
    assert abs(first.value - second) <= 4 * math.hypot(standard_error(first), error), (
        first,
        second,
    )


def discrete_information(first, second):
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1 / len(first))
    held = table > 0
    return (table[held] * np.log(table[held] / np.outer(table.sum(1), table.sum(0))[held])).sum()


class RawChowLiu:
    """Chow-Liu written out on raw samples, with ties in random order."""

    def __init__(self, threshold=-1.0):
        self.threshold, self.rng = threshold, np.random.default_rng(0)

    def __call__(self, rows):
        pairs = list(itertools.combinations(range(rows.shape[1]), 2))
        if rows.dtype.kind == "f":
            squares = np.corrcoef(rows.T) ** 2
            weights = {pair: -np.log1p(-squares[pair]) / 2 for pair in pairs}
        else:
            weights = {pair: discrete_information(*rows[:, pair].T) for pair in pairs}
        parts, edges = nx.utils.UnionFind(), []
        for u, v in sorted(pairs, key=lambda pair: (-round(weights[pair], 11), self.rng.random())):
            if parts[u] != parts[v]:
                parts.union(u, v)
                edges += [(u, v)] * bool(weights[u, v] >= self.threshold)
        return edges


def random_discrete_tree(rng, sizes, concentration=1.0):
    def rows(count, size):
        return 0.005 + (1 - 0.005 * size) * rng.dirichlet([concentration] * size, count)

    parents = [int(rng.integers(child)) for child in range(1, len(sizes))]
    transitions = {(u, v): rows(sizes[u], sizes[v]) for v, u in enumerate(parents, 1)}
    return ex.DiscreteTree({0: rows(1, sizes[0])[0]}, transitions)


def tied_table():
    """Nodes 0, 1 and 2 are exchangeable, so three trees are optimal; node 3 hangs from node 0."""
    core = np.where(np.indices((2, 2, 2)).sum(axis=0) % 3 == 0, 0.35, 0.05)
    return ex.JointTable(core[..., None] * np.array([[0.8, 0.2], [0.2, 0.8]])[:, None, None])


def gaussian_ring():
    shift = np.roll(np.eye(5), 1, axis=0)
    return ex.Gaussian(np.linalg.inv(np.eye(5) - 0.2 * (shift + shift.T)))


def ising_ring(size, coupling):
    """As a table with no declared truth, so that each path around the ring is a right tree."""
    return ex.JointTable(
        ex.IsingModel({(i, (i + 1) % size): coupling for i in range(size)}).joint()
    )


def binary_ring():
    return ising_ring(5, 0.2)


def binary_tree(root, firsts):
    """From the probability of the first state: at node 0, and given each state of a parent."""
    transitions = {edge: [[p, 1 - p] for p in rows] for edge, rows in firsts.items()}
    return ex.DiscreteTree({0: [root, 1 - root]}, transitions)
