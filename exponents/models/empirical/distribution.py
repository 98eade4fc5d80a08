"""``Q``: the empirical distribution as users see it, whose quantities are SymPy symbols."""

import itertools
import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import sympy

from exponents.data.columns import are_intervals
from exponents.data.labels import Node, locate
from exponents.formulas.arithmetic import symbols
from exponents.formulas.expressions import evaluable, without_floats
from exponents.models.arguments import one_or_more_nodes, require_mapping
from exponents.models.distribution import States
from exponents.models.empirical.quantities import (
    Correlation,
    Entropy,
    Information,
    Mean,
    SampleQuantity,
)
from exponents.models.empirical.statistic import Statistic
from exponents.models.model import Model
from exponents.models.parameters import exact_number
from exponents.runtime.checks import within_limit

# A function is called once for each cell, and its values are kept exactly.
_MOST_CELLS = 2**16
_SPINS = (sympy.S.NegativeOne, sympy.S.One)


class EmpiricalDistribution:
    """The empirical distribution ``Q`` of a sample, in which events and scores are written.

    Each method returns a SymPy expression, which stands for that quantity of the sample.

    Parameters
    ----------
    nodes : sequence
    states : dict or None
        Each node's state labels; None for Gaussian nodes.
    units : callable, optional
        Gives the mean and the standard deviation of the Gaussian node at a position. By default
        they are 0 and 1.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        states: States | None,
        units: Callable[[int], tuple[object, object]] | None = None,
    ) -> None:
        self.nodes, self._states, self._units = nodes, states, units
        self._index = {node: position for position, node in enumerate(nodes)}
        self._symbols: dict[SampleQuantity, sympy.Symbol] = {}
        self._quantities: dict[sympy.Symbol, SampleQuantity] = {}

    @classmethod
    def of(cls, model: Model) -> Self:
        """``Q`` for the samples of a model."""
        if model.is_discrete:
            return cls(model.nodes, model.states)
        gaussian = model.as_gaussian()
        return cls(
            model.nodes, None, lambda i: (gaussian.means[i], gaussian.scales_at([i], symbols())[0])
        )

    def mutual_information(self, u: Node, v: Node, given: Iterable[Node] = ()) -> sympy.Expr:
        """``I(u; v | given)``, in nats. For Gaussians, that of the sample covariance."""
        first, second, *rest = self._positions([u, v, *one_or_more_nodes(given, "given")])
        positions = (*sorted((first, second)), *sorted(rest))
        return self._symbol("mutual_information", Information(positions))

    def entropy(self, *nodes: Node, given: Iterable[Node] = ()) -> sympy.Expr:
        """``H(nodes | given)``, in nats. For Gaussians, that of the fitted normal distribution."""
        if not nodes:
            raise ValueError("Q.entropy needs at least one node")
        positions = self._positions([*nodes, *one_or_more_nodes(given, "given")])
        own, rest = sorted(positions[: len(nodes)]), sorted(positions[len(nodes) :])
        standard = self._symbol("entropy", Entropy((*own, *rest), len(own)))
        return standard + sum(sympy.log(self._mean_and_scale(node)[1]) for node in own)

    def correlation(self, u: Node, v: Node) -> sympy.Expr:
        """Pearson's correlation; 0 if a node is constant.

        Two states count as -1 and +1. More count as their labels, and bins as their ranks.
        """
        positions = tuple(sorted(self._positions([u, v])))
        scores = () if self._states is None else tuple(map(self._scores, positions))
        return self._symbol("correlation", Correlation(positions, scores))

    def mean_product(self, u: Node, v: Node) -> sympy.Expr:
        """The mean of ``x_u x_v``. Two states count as -1 and +1, and Gaussians as standardised."""
        positions = tuple(sorted(locate(self._index, dict.fromkeys([u, v]))))
        if self._states is None:
            z = [sympy.Dummy() for _ in positions]
            return self._quadratic("mean_product", positions, z[0] * z[-1], z)
        for node in (u, v):
            if len(self._states[node]) != 2:
                raise ValueError(
                    f"Q.mean_product needs two states, but node {node!r} has "
                    f"{len(self._states[node])}; use Q.expectation or Q.correlation"
                )
        values = [
            spins[0] * spins[-1] for spins in itertools.product(_SPINS, repeat=len(positions))
        ]
        return self._symbol("mean_product", Mean(positions, tuple(values)))

    def probability(self, states: Mapping[Node, Hashable]) -> sympy.Expr:
        """The share of the rows in which each of these discrete nodes has the state given."""
        if self._states is None:
            raise ValueError(
                "Q.probability needs discrete nodes, and these are Gaussian; quantised(levels) "
                "puts a Gaussian tree in bins"
            )
        require_mapping(states, "the argument of Q.probability", "{node: state}")
        if not states:
            raise ValueError("Q.probability needs at least one node")
        self._positions(states)
        for node, state in states.items():
            if state not in self._states[node]:
                raise ValueError(
                    f"node {node!r} has no state {state!r}; its states are "
                    f"{', '.join(map(repr, self._states[node][:20]))}"
                )
        wanted = tuple(states.values())
        return self._tabulated("probability", lambda *row: row == wanted, list(states))

    def expectation(self, function: Callable[..., object], *nodes: Node) -> sympy.Expr:
        """The mean of ``function(x_1, x_2, ...)`` over the rows.

        It gets the state labels of discrete nodes. Gaussian nodes are in their own units, and the
        function must be a polynomial of degree at most 2.
        """
        if not callable(function) or not nodes:
            raise TypeError("Q.expectation takes a function and then its nodes, at least one")
        positions = self._positions(nodes)
        if self._states is not None:
            return self._tabulated("expectation", function, nodes)
        z = {position: sympy.Dummy(real=True) for position in sorted(positions)}
        units = map(self._mean_and_scale, positions)
        rows = [mean + scale * z[i] for i, (mean, scale) in zip(positions, units, strict=True)]
        try:
            polynomial = without_floats(sympy.sympify(function(*rows), strict=True))
        except (TypeError, sympy.SympifyError):
            polynomial = None
        return self._quadratic("expectation", tuple(z), polynomial, list(z.values()))

    def statistic(self, expression: object, name: str = "the score") -> Statistic:
        """Parse an expression of this ``Q``'s quantities, which errors call ``name``."""
        if isinstance(expression, numbers.Real) and not isinstance(expression, bool):
            expression = _exact(expression, name)
        if not isinstance(expression, sympy.Expr):
            raise TypeError(f"{name} must be an expression of Q's quantities, not {expression!r}")
        used = sorted(
            expression.free_symbols & self._quantities.keys(), key=lambda x: x.dummy_index
        )
        expression = evaluable(without_floats(expression), set(used))
        return Statistic(expression, {symbol: self._quantities[symbol] for symbol in used})

    @property
    def was_asked(self) -> bool:
        """Whether any quantity has been asked for."""
        return bool(self._symbols)

    def _positions(self, nodes: Iterable[Node]) -> list[int]:
        return locate(self._index, nodes)

    def _symbol(self, name: str, quantity: SampleQuantity) -> sympy.Symbol:
        if quantity not in self._symbols:
            nodes = ", ".join(repr(self.nodes[position]) for position in quantity.positions)
            self._symbols[quantity] = symbol = sympy.Dummy(f"{name}({nodes})", real=True)
            self._quantities[symbol] = quantity
        return self._symbols[quantity]

    def _labels(self, position: int) -> tuple[Hashable, ...]:
        return () if self._states is None else self._states[self.nodes[position]]

    def _mean_and_scale(self, position: int) -> tuple[sympy.Expr, sympy.Expr]:
        mean, scale = (0, 1) if self._units is None else self._units(position)
        return _exact(mean, "a mean"), _exact(scale, "a standard deviation")

    def _scores(self, position: int) -> tuple[sympy.Expr, ...]:
        labels = self._labels(position)
        if len(labels) == 2:
            return _SPINS
        if are_intervals(labels):
            return tuple(map(sympy.Integer, range(len(labels))))
        if not all(isinstance(label, numbers.Real) for label in labels):
            raise ValueError(
                f"Q.correlation needs two states, numbers or bins, but node "
                f"{self.nodes[position]!r} has the states {', '.join(map(repr, labels[:20]))}"
            )
        return tuple(_exact(label, "a state") for label in labels)

    def _tabulated(
        self, name: str, function: Callable[..., object], nodes: Sequence[Node]
    ) -> sympy.Symbol:
        positions = self._positions(nodes)
        labels = list(map(self._labels, positions))
        within_limit(math.prod(map(len, labels)), _MOST_CELLS, f"cells in Q.{name}")
        values = [
            _exact(function(*row), f"the function of Q.{name} at {row!r}")
            for row in itertools.product(*labels)
        ]
        table = np.array(values, dtype=object).reshape(list(map(len, labels)))
        cells = tuple(table.transpose(np.argsort(positions)).ravel())
        return self._symbol(name, Mean(tuple(sorted(positions)), cells))

    def _quadratic(
        self, name: str, positions: tuple[int, ...], function: object, z: list[sympy.Symbol]
    ) -> sympy.Symbol:
        polynomial = function.as_poly(*z) if isinstance(function, sympy.Expr) else None
        if polynomial is None or polynomial.total_degree() > 2:
            raise ValueError(
                "Q.expectation of Gaussian nodes needs a polynomial of degree at most 2; "
                "quantised(levels) puts a Gaussian tree in bins, where any function will do"
            )
        factors = [sympy.S.One, *z]
        form = [
            polynomial.coeff_monomial(a * b) / (1 if a == b else 2)
            for a in factors
            for b in factors
        ]
        return self._symbol(name, Mean(positions, tuple(form)))


def _exact(value: object, name: str) -> sympy.Expr:
    if isinstance(value, bool | np.bool_ | sympy.logic.boolalg.BooleanAtom):
        return sympy.Integer(bool(value))
    if isinstance(value, float) and math.isfinite(value):
        value = sympy.Float(value)
    if isinstance(value, sympy.Expr):
        value = without_floats(value)
    try:
        return sympy.sympify(exact_number(value), strict=True)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None
