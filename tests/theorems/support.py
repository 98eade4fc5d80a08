"""What the statements about rates share. Sources are in V. Y. F. Tan's PhD thesis (MIT, 2011)."""

import itertools

import pytest
from hypothesis import Phase, find, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.strategies import certainly_less, correlations, flips, tree_shapes

RHO_CRIT = 0.63055 - 1e-5


class Form:
    """A family of trees with one of its rates, on the range where that rate is monotone."""

    def __init__(self, family, method):
        self.family, self.method, self.values = family, method, flips()
        if family == "gaussian":
            most = RHO_CRIT if method == "unit-variance" else 0.99
            self.values = correlations(max_correlation=most)

    def __repr__(self):
        return f"{self.family}-{self.method}"

    def edges(self, max_nodes=7):
        """Dicts from the links of a tree to their parameters."""
        shapes = tree_shapes(max_nodes=max_nodes)
        return shapes.flatmap(
            lambda shape: st.tuples(*(st.tuples(st.just(link), self.values) for link in shape))
        ).map(dict)

    def strength(self, parameter):
        return abs(parameter if self.family == "gaussian" else 1 - 2 * parameter)

    def tree(self, edges):
        return (ex.GaussianTree if self.family == "gaussian" else ex.DiscreteTree.symmetric)(edges)

    def chain(self, parameters):
        return self.tree({(node, node + 1): value for node, value in enumerate(parameters)})

    def star(self, parameters):
        return self.tree({(0, leaf): value for leaf, value in enumerate(parameters, 1)})

    def exponent(self, tree):
        return ex.error_exponent(tree, method=self.method)

    def rate(self, tree, edge=(0, 1), pair=(0, 2)):
        return ex.crossover_rate(tree, edge, pair, method=self.method)


FORMS = [Form("gaussian", method) for method in ("exact", "euclidean", "unit-variance")]
FORMS += [Form("binary", method) for method in ("exact", "euclidean")]
for_every_form = pytest.mark.parametrize("form", FORMS, ids=repr)


def ascending(*results):
    """Whether the results may be in rising order, given their brackets and rounding."""
    return not any(certainly_less(b, a) for a, b in itertools.pairwise(results))


def swaps(tree):
    """Every non-edge with each edge on its path, and the length of that path."""
    for pair in itertools.combinations(tree.nodes, 2):
        path = tree.forest.path(*pair)
        if len(path) > 2:
            yield from ((edge, pair, len(path) - 1) for edge in itertools.pairwise(path))


def counterexample(strategy, refutes, tries=500):
    """The first example that refutes a claim; Hypothesis raises if there is none."""
    search = settings(settings.default, max_examples=tries, phases=[Phase.generate])
    return find(strategy, refutes, settings=search)
