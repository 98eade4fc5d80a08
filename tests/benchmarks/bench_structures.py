"""Ranking structures against trying every placement, and series against SymPy's own."""

import networkx as nx
import sympy
from sympy.core.cache import clear_cache

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time
from tests.structures.test_extremal import every_placement


def ratios():
    rho, method = [i / 10 for i in range(1, 9)], "unit-variance"
    shapes = list(nx.nonisomorphic_trees(len(rho) + 1))
    brute = best_time(lambda: [every_placement(g, rho, "gaussian", method) for g in shapes], 1)
    for call in ex.compare_structures, ex.extremal_trees:
        ours = best_time(lambda call=call: call(rho, method=method))
        yield Ratio(f"{call.__name__}, 9 nodes", "every placement in NumPy", ours, brute, 2)

    small, flip = sympy.Symbol("epsilon", positive=True), sympy.Rational(1, 5)
    edge = (1 - small) / 2
    euclidean, exact = (
        ex.symbolic.touching_rate(edge, flip, family="binary", method=method)
        for method in ("euclidean", "exact")
    )

    def afresh(job):
        return best_time(lambda: (clear_cache(), job()), 1)

    ours = afresh(lambda: ex.symbolic.ratio_series(edge, flip, small, family="binary", order=3))
    theirs = afresh(lambda: (euclidean / exact).series(small, 0, 3))
    yield Ratio("ratio_series, binary, order 3", "sympy.series", ours, theirs, 2)
