"""Latent trees to recover, and a judge that goes by labels."""

import networkx as nx
import numpy as np

import exponents as ex
from exponents.models.hidden import SplitDistance

METHODS = ["clnj", "clrg", "nj", "rg"]
# Two hidden nodes, of degrees 3 and 4, and two observed inner nodes.
MIXED = [(0, "h"), (1, "h"), ("h", 2), (2, 3), (2, "g"), ("g", 4), ("g", 5), ("g", 6), (6, 7)]


def hidden_of(edges):
    return sorted({node for edge in edges for node in edge if isinstance(node, str)})


def gaussian(edges, rhos):
    rhos = np.broadcast_to(rhos, len(edges)).tolist()
    return ex.GaussianTree(dict(zip(edges, rhos, strict=True)), hidden=hidden_of(edges))


def symmetric(edges, flip, n_states=2):
    return ex.DiscreteTree.symmetric(dict.fromkeys(edges, flip), n_states, hidden=hidden_of(edges))


def recovered(model, fitted):
    """Whether the shapes agree, and the fitted one has no hidden node to spare."""
    same_size = len(model.hidden) == len(fitted.hidden)
    return same_size and SplitDistance(model)(fitted.edges) == (0, 0)


def random_minimal_edges(size, rng, hidden_share=0.7):
    """A random tree in which some nodes of three neighbours or more are hidden."""
    edges = [(int(rng.integers(max(0, i - rng.integers(1, size)), i)), i) for i in range(1, size)]
    degrees = np.bincount(np.ravel(edges))
    hides = (degrees > 2) & (rng.random(size) < hidden_share)
    names = [f"x{node}" if hides[node] else node for node in range(size)]
    return [(names[u], names[v]) for u, v in rng.permutation(edges).tolist()]


def binary_edges(leaves, rng):
    """A random tree whose inner nodes are all hidden and have three neighbours."""
    edges = [("x2", 0), ("x2", 1), ("x2", 2)]
    for leaf in range(3, leaves):
        index, new = rng.integers(len(edges)), f"x{leaf}"
        u, v = edges[index]
        edges[index] = u, new
        edges += [(new, v), (new, leaf)]
    return edges


def random_discrete(edges, sizes, rng, strength=0.75):
    """Uneven tables that keep some states apart; ``sizes`` goes by node, and is 2 by default."""
    tables = {}
    for u, v in nx.bfs_edges(nx.Graph(edges), edges[0][0]):
        height, width = sizes.get(u, 2), sizes.get(v, 2)
        cells = np.arange(max(height, width))
        pattern = np.zeros((height, width))
        pattern[cells % height, rng.permutation(width)[cells % width]] = 1
        noise = rng.dirichlet(np.full(width, 3), height)
        tables[u, v] = strength * pattern / pattern.sum(1, keepdims=True) + (1 - strength) * noise
    root = {edges[0][0]: rng.dirichlet(np.full(sizes.get(edges[0][0], 2), 20))}
    return ex.DiscreteTree(root, tables, hidden=hidden_of(edges))
