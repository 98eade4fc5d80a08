"""Small models of every kind, with extreme parameters, each written down in two ways."""

import itertools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

import exponents as ex

GAUSSIAN = ("gaussian tree", "noisy gaussian tree", "gaussian")
DISCRETE = ("symmetric tree", "discrete tree", "noisy discrete tree", "table", "ising")
KINDS = GAUSSIAN + DISCRETE
TREES = ("gaussian tree", "symmetric tree", "discrete tree")

_ORDINARY = st.integers(5, 95).map(lambda percent: percent / 100)
_EXTREMES = [1e-200, 1e-18, 3e-10, 1e-4, 0.5 - 1e-9, 1 - 1e-4, 1 - 1e-12]
#: Numbers strictly between 0 and 1, a third of them extreme.
SHARES = st.one_of(_ORDINARY, _ORDINARY, st.sampled_from(_EXTREMES))


@dataclass(frozen=True)
class Case:
    """A model on the nodes 0 to ``size - 1``; ``parents[i]`` is the parent of node ``i + 1``."""

    kind: str
    parents: tuple
    shares: tuple
    #: The other way to write it down: an order of the nodes, and those with their states swapped.
    order: tuple
    swapped: tuple

    @property
    def size(self):
        return len(self.parents) + 1

    @property
    def edges(self):
        return [(parent, child + 1) for child, parent in enumerate(self.parents)]

    def plain(self):
        """The model, and each node's name."""
        return self._build(range(self.size), list(range(self.size)), [False] * self.size)

    def renamed(self):
        return self._build(self.order, [f"node {9 - i}" for i in range(self.size)], self.swapped)

    def _build(self, order, names, swapped):
        nodes = [names[i] for i in order]
        signs = [-1 if each else 1 for each in swapped]
        noise = dict(zip(names, self.shares[-self.size :], strict=True))

        def on_edges(parameter, edges=self.edges):
            pairs = zip(edges, self.shares, strict=False)
            return {(names[u], names[v]): parameter(x, signs[u] * signs[v]) for (u, v), x in pairs}

        if self.kind in ("gaussian tree", "noisy gaussian tree"):
            model = ex.GaussianTree(on_edges(lambda x, sign: sign * x), nodes=nodes)
        elif self.kind == "gaussian":
            matrix = self._covariance() * np.outer(signs, signs)
            model = ex.Gaussian(matrix[np.ix_(order, order)], nodes=nodes)
        elif self.kind == "symmetric tree":
            flips = on_edges(lambda x, sign: _exact(x) if sign > 0 else 1 - _exact(x))
            model = ex.DiscreteTree.symmetric(flips, nodes=nodes)
        elif self.kind == "ising":
            loop = [] if self.parents[-1] == 0 else [(0, self.size - 1)]
            couplings = on_edges(lambda x, sign: sign * 4 * x, self.edges + loop)
            model = ex.IsingModel(couplings, nodes=nodes)
        elif self.kind == "table":
            table = np.flip(self._cells(), tuple(np.flatnonzero(swapped))).transpose(order)
            model = ex.JointTable(table, nodes=nodes)
        else:
            root, *matrices = self._conditionals()
            transitions = {
                (names[u], names[v]): matrix[:: signs[u], :: signs[v]]
                for (u, v), matrix in zip(self.edges, matrices, strict=True)
            }
            model = ex.DiscreteTree({names[0]: root[0, :: signs[0]]}, transitions, nodes=nodes)
        if self.kind.startswith("noisy"):
            model = model.with_noise({node: level / 2 for node, level in noise.items()})
        return model, names

    def _conditionals(self):
        rows = np.array([[1 - _exact(x), _exact(x)] for x in self.shares[: 2 * self.size]])
        return [np.array([rows[2 * i], rows[2 * i + 1][::-1]]) for i in range(self.size)]

    def _cells(self):
        weights = np.array([_exact(x) for x in self.shares[: 2**self.size]])
        return (weights / weights.sum()).reshape((2,) * self.size)

    def _covariance(self):
        factor = np.eye(self.size, dtype=int).astype(object)
        below = itertools.combinations(range(self.size), 2)
        for (column, row), share in zip(below, self.shares, strict=False):
            factor[row, column] = _exact(share)
        return factor @ factor.T


def _exact(share):
    return Fraction(repr(share))


@st.composite
def cases(draw, kinds=KINDS, shares=SHARES):
    size = draw(st.integers(3, 4))
    return Case(
        kind=draw(st.sampled_from(kinds)),
        parents=tuple(draw(st.integers(0, child)) for child in range(size - 1)),
        shares=draw(st.tuples(*[shares] * 2**size)),
        order=tuple(draw(st.permutations(range(size)))),
        swapped=draw(st.tuples(*[st.booleans()] * size)),
    )


@st.composite
def pairs_of_cases(draw, kinds):
    """Two models of the same nodes and states."""
    first = draw(cases(kinds))
    # An Ising model calls its states -1 and 1, so it is compared only with another.
    alike = [kind for kind in kinds if (kind == "ising") == (first.kind == "ising")]
    second = draw(cases(alike).filter(lambda case: case.size == first.size))
    return first, Case(second.kind, second.parents, second.shares, second.order, first.swapped)


def ordinary_cases(kinds=KINDS):
    return cases(kinds, _ORDINARY)
