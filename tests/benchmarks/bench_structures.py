"""Ranking structures against trying every placement."""

import networkx as nx

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time
from tests.topics.structures.test_extremal import every_placement


def ratios():
    rho, method = [i / 10 for i in range(1, 9)], "unit-variance"
    shapes = list(nx.nonisomorphic_trees(len(rho) + 1))
    brute = best_time(lambda: [every_placement(g, rho, "gaussian", method) for g in shapes], 1)
    for call in ex.compare_structures, ex.extremal_trees:
        ours = best_time(lambda call=call: call(rho, method=method))
        yield Ratio(f"{call.__name__}, 9 nodes", "every placement in NumPy", ours, brute, 2)
