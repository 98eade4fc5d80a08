"""The exact sums of an Ising model: tables, mean products and the partition function."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from exponents.data.labels import Node
from exponents.formulas import elimination
from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.elimination import Factor, Neighbours
from exponents.formulas.precision import precisions
from exponents.formulas.resolution import least_resolved
from exponents.models.forest import Forest
from exponents.models.ising.elimination import PRODUCTS, affordable_steps, spin_factors
from exponents.models.ising.moments import mean_products, spin_marginals
from exponents.models.ising.parameters import nonzero
from exponents.models.model import DiscreteModel
from exponents.models.parameters import Numbers
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit
from exponents.runtime.workers import limits_blas


class IsingSums(DiscreteModel):
    """The part of `IsingModel` that variable elimination answers."""

    #: One coupling a row of ``links``, and one field a node.
    link_couplings: Numbers
    node_fields: Numbers
    _links: Array

    @property
    def links(self) -> Array:
        return self._links

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        return self.link_couplings, self.node_fields

    @cached_property
    def symbolic(self) -> bool:
        return self.link_couplings.symbolic or self.node_fields.symbolic

    @cached_property
    def has_field(self) -> Array:
        """Which nodes have a field other than 0."""
        return nonzero(self.node_fields)

    def least_resolved(self, xp: Namespace = np) -> Scalar:
        """The least difference of this model's probabilities that keeps ten digits in ``xp``."""
        return least_resolved(xp) * (1 + self.largest_parameter)

    @cached_property
    def largest_parameter(self) -> float:
        """The greatest size of a coupling or a field."""
        return float(np.abs(np.append(self.link_couplings.floats, self.node_fields.floats)).max())

    @cached_property
    def neighbours(self) -> Neighbours:
        """The positions joined to each position."""
        return elimination.neighbour_sets(range(len(self.nodes)), self.links.tolist())

    @cached_property
    def link_numbers(self) -> dict[tuple[int, int], int]:
        """The row of ``links`` that holds two positions, given either way round."""
        numbers = {(u, v): row for row, (u, v) in enumerate(self.links.tolist())}
        return numbers | {(v, u): row for (u, v), row in numbers.items()}

    @cached_property
    def is_forest(self) -> bool:
        """Whether the graph has no cycle."""
        return not elimination.plan(self.neighbours, max_degree=1)[1]

    @cached_property
    def _forest(self) -> Forest:
        return Forest.from_links(self.nodes, self.links.tolist())

    def factors(self, nodes: Iterable[int], xp: Namespace = np) -> list[Factor]:
        """The factors of some nodes, and of the links among them."""
        members = np.array(sorted(nodes), dtype=int)
        rows = np.flatnonzero(np.isin(self.links, members).all(1))
        fields, couplings = self.node_fields[members], self.link_couplings[rows]
        return spin_factors(
            members.tolist(), fields.values(xp), self.links[rows], couplings.values(xp), xp
        )

    def _marginal_factor(self, positions: Sequence[int], xp: Namespace) -> Array:
        self.require_table(positions)
        nodes, kept = elimination.reachable(self.neighbours, positions), tuple(sorted(positions))
        steps = affordable_steps({node: self.neighbours[node] for node in nodes}, kept, xp)
        left = elimination.eliminate(self.factors(nodes, xp), steps, xp)
        return elimination.normalised(left, kept, xp).transpose([kept.index(p) for p in positions])

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        if not len(positions):
            return np.ones(())
        return elimination.to_weights(self._marginal_factor(positions, xp), xp)

    def log_joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        """The logarithm of `joint_at`, which stays finite where that underflows."""
        if not len(positions):
            return np.zeros(())
        return elimination.to_logs(self._marginal_factor(positions, xp), xp)

    def log_partition(self, xp: Namespace = np) -> Scalar:
        """``log Z``, for ``log P(x) = sum J_uv x_u x_v + sum h_u x_u - log Z``."""
        steps = affordable_steps(self.neighbours, (), xp)
        total = elimination.total(self.factors(self.neighbours, xp), steps, xp)
        return elimination.to_logs(total, xp)

    def _float_information(self, positions: Sequence[int]) -> float | None:
        u, v, *given = positions
        if v not in elimination.reachable(self.neighbours, [u], given):
            return 0.0
        return super()._float_information(positions)

    def correlation(self, u: Node, v: Node) -> Scalar:
        """The exact mean product ``E[X_u X_v]``, with small values to full relative precision.

        On a forest without fields it is the product of ``tanh J`` along the path.

        Parameters
        ----------
        u, v : node

        Returns
        -------
        float, or a SymPy expression for a model with symbols

        Examples
        --------
        >>> import exponents as ex, sympy
        >>> a, b = sympy.symbols("a b")
        >>> ex.IsingModel({(0, 1): a, (1, 2): b}).correlation(0, 2)
        tanh(a)*tanh(b)
        """
        positions, xp = self.positions([u, v]), self.arithmetic
        if self.is_forest and not self.has_field.any():
            path = self._forest.path(*positions)
            rows = [self.link_numbers[link] for link in itertools.pairwise(path or ())]
            steps = xp.tanh(self.link_couplings[np.array(rows, dtype=int)].values(xp))
            return math.prod(steps.tolist()) if path else 0.0
        if self.uncorrelated_at(*positions):
            return 0.0
        if self.symbolic:
            return (self.joint_at(positions, xp) * PRODUCTS).sum()
        for xp in precisions():
            value = (self.joint_at(positions, xp) * PRODUCTS).sum()
            if abs(value) >= self.least_resolved(xp):
                break
        return float(value)

    def uncorrelated_at(self, u: int, v: int) -> bool:
        """Whether two positions lie in different components, of which one has no field."""
        first, second = (list(elimination.reachable(self.neighbours, [end])) for end in (u, v))
        return v not in first and not (self.has_field[first].any() and self.has_field[second].any())

    @limits_blas
    def correlations(self) -> Array:
        """The matrix of every ``E[X_u X_v]``, in ``nodes`` order.

        Small entries keep their relative precision, except on a wide graph, or one of several
        hundred nodes with fields or on cycles. Their error is then about 1e-15 in absolute terms.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> import exponents as ex
        >>> ex.IsingModel({(0, 1): 0.5, (1, 2): -0.5}).correlations()[0].round(3)
        array([ 1.   ,  0.462, -0.214])
        """
        self.require_numeric("the matrix of correlations")
        within_limit(len(self.nodes), MAX_DENSE_NODES, "nodes in a matrix of correlations")
        return mean_products(self, refine=True)

    def marginals(self) -> Array:
        """The exact distribution of each spin.

        Returns
        -------
        ndarray
            One row per node, with the chances of -1 and +1.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.IsingModel({(0, 1): 0.5}, fields=[1, 0]).marginals().round(3)
        array([[0.119, 0.881],
               [0.324, 0.676]])
        """
        self.require_numeric("the table of marginals")
        return spin_marginals(self)

    def bayesian_network(self) -> dict[tuple[int, ...], Array]:
        """An equal network: positions ``(*parents, node)``, and ``P(node | parents)`` on them."""
        steps = affordable_steps(self.neighbours, (), np)
        tables, _ = elimination.conditionals(self.factors(self.neighbours), steps)
        return {
            (*step.given, step.node): np.moveaxis(table, step.axis, -1)
            for step, table in zip(steps, tables, strict=True)
        }
