import functools
import itertools

import networkx as nx

import exponents as ex


@functools.cache
def all_forests(d):
    pairs = list(itertools.combinations(range(d), 2))
    graphs = (edges for k in range(1, d) for edges in itertools.combinations(pairs, k))
    return [(), *(edges for edges in graphs if nx.is_forest(nx.Graph(edges)))]


def star_among(d, k):
    """The thesis's forest: a binary star of ``k`` edges with flips of 0.3, among ``d`` nodes."""
    return ex.DiscreteTree.symmetric({(0, leaf): 0.3 for leaf in range(1, k + 1)}, nodes=range(d))
