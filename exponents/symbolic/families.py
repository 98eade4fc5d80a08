"""Trees with one parameter per edge: their touching rates, and how their edges compare."""

import abc
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import sympy
from sympy import Expr

from exponents.data.labels import Pair
from exponents.formulas.arithmetic import Array, symbols
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import Model
from exponents.models.parameters import Parameter
from exponents.models.tree import Tree, chain_edges
from exponents.symbolic.gaussian import GaussianRate
from exponents.symbolic.moments import moments_at
from exponents.symbolic.ranges import Ranges
from exponents.symbolic.symmetric import symmetric_rate

EDGE, ONWARD = sympy.symbols("edge onward", cls=sympy.Dummy, real=True)


class Family(abc.ABC):
    """How the parameter of an edge enters the formulas."""

    methods: ClassVar[tuple[str, ...]]
    limits: ClassVar[tuple[int, int]]

    @abc.abstractmethod
    def tree(self, edges: Mapping[Pair, Parameter]) -> Tree:
        """The model with these edges and parameters."""

    def parameters(self, tree: Model) -> Array:
        """The parameter of each edge of a model, in the order of its edges."""
        edges = tree.one_parameter_edges
        assert edges is not None
        return edges.values[tree.as_forest_model().forest.children].values(symbols())

    @abc.abstractmethod
    def correlation(self, parameter: Expr) -> Expr:
        """The number that multiplies along paths. The larger its size, the stronger the edge."""

    @abc.abstractmethod
    def parameter(self, correlation: Expr) -> Expr:
        """The inverse of `correlation`."""

    @abc.abstractmethod
    def unsigned(self, parameter: Expr, ranges: Ranges) -> Expr:
        """The parameter of an equally strong edge whose correlation is not negative."""

    @abc.abstractmethod
    def template(self, method: str) -> Expr:
        """The rate of an edge against the pair one edge further, in ``EDGE`` and ``ONWARD``."""

    @abc.abstractmethod
    def extreme(self, unsigned: Sequence[Expr], *, strongest: bool) -> Expr:
        """The strongest or the weakest of some unsigned parameters."""

    def signed_onward(self, method: str) -> bool:
        """Whether the template holds for a negative onward correlation."""
        return True

    def along(self, parameters: Sequence[Expr]) -> Expr:
        """The parameter of the one edge that does what a path does."""
        if len(parameters) == 1:
            return parameters[0]
        return self.parameter(sympy.Mul(*map(self.correlation, parameters)))

    def rate(self, edge: Expr, onward: Expr, method: str) -> Expr:
        """The template filled in; where ``signed_onward`` is false, ``onward`` is unsigned."""
        if self.correlation(edge) == 0 or self.correlation(onward) ** 2 == 1:
            return sympy.S.Zero
        if method != "exact" and edge in self.limits:
            return _derive(self, edge, onward, method)  # Empty cells have no logarithm.
        return self.template(method).xreplace({EDGE: edge, ONWARD: onward})

    def chain(self, parameters: Sequence[Parameter]) -> Tree:
        return self.tree(chain_edges(parameters))


@functools.lru_cache(maxsize=64)
def _derive(family: Family, edge: Expr, onward: Expr, method: str) -> Expr:
    if method == "exact" and isinstance(family, Symmetric):
        return symmetric_rate(edge, onward, family.n_states)
    return moments_at(family.chain([edge, onward]), (0, 1), (0, 2), method).half_snr


@dataclass(frozen=True)
class Normal(Family):
    """Gaussian trees, whose parameters are correlations."""

    methods = ("exact", "euclidean", "unit-variance")
    limits = (-1, 1)

    def tree(self, edges: Mapping[Pair, Parameter]) -> Tree:
        return GaussianTree(edges)

    def correlation(self, parameter: Expr) -> Expr:
        return parameter

    def parameter(self, correlation: Expr) -> Expr:
        return correlation

    def unsigned(self, parameter: Expr, ranges: Ranges) -> Expr:
        return ranges.size(parameter)

    def extreme(self, unsigned: Sequence[Expr], *, strongest: bool) -> Expr:
        return (sympy.Max if strongest else sympy.Min)(*unsigned, evaluate=False)

    def template(self, method: str) -> Expr:
        if method == "exact":
            return GaussianRate(EDGE, ONWARD)
        return _derive(self, EDGE, ONWARD, method)


@dataclass(frozen=True)
class Symmetric(Family):
    """Symmetric discrete trees, whose parameters are flip probabilities."""

    n_states: int = 2
    methods = ("exact", "euclidean")
    limits = (0, 1)

    def tree(self, edges: Mapping[Pair, Parameter]) -> Tree:
        return DiscreteTree.symmetric(edges, self.n_states)

    def correlation(self, parameter: Expr) -> Expr:
        return 1 - parameter * self.n_states / (self.n_states - 1)

    def parameter(self, correlation: Expr) -> Expr:
        return (1 - correlation) * (self.n_states - 1) / self.n_states

    def unsigned(self, parameter: Expr, ranges: Ranges) -> Expr:
        if ranges.at_most(sympy.S.Zero, self.correlation(parameter)):
            return parameter
        if self.n_states > 2:  # Only two states can be relabelled to turn a flip into its opposite.
            raise ValueError(
                f"with {self.n_states} states the exact rate has a closed form only for flips "
                f"known to be at most {self.n_states - 1}/{self.n_states}, unlike {parameter}; "
                "method='euclidean' gives a formula, and method='exact' works with numbers"
            )
        if ranges.at_most(self.correlation(parameter), sympy.S.Zero):
            return 1 - parameter
        return sympy.Min(parameter, 1 - parameter, evaluate=False)

    def extreme(self, unsigned: Sequence[Expr], *, strongest: bool) -> Expr:
        return (sympy.Min if strongest else sympy.Max)(*unsigned, evaluate=False)

    def template(self, method: str) -> Expr:
        return _derive(self, EDGE, ONWARD, method)

    def signed_onward(self, method: str) -> bool:
        return method != "exact"


FAMILIES = {"gaussian": Normal(), "binary": Symmetric()}


def family_of(model: Model) -> Family | None:
    """The family of a tree that has one parameter per edge."""
    if (edges := model.one_parameter_edges) is None:
        return None
    return Normal() if edges.kind == "correlation" else Symmetric(edges.states)
