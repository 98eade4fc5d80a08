"""The exponential family in which an I-projection lies, and an event's conditions in its terms.

Every quantity is a function of the means ``y`` of finitely many features, such as the cells of a
margin or the entries of a covariance. Among the laws with given means the nearest to ``P`` is a
tilt ``P exp(theta . features - Lambda(theta))``, whose divergence is ``theta . y - Lambda(theta)``
(Csiszar, 1975). So the search runs over ``theta``. Arrays hold many tilts, along their first axis.
"""

import abc
import functools
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.models.empirical.quantities import (
    Correlation,
    Entropy,
    Information,
    Mean,
    SampleQuantity,
)
from exponents.models.empirical.statistic import Statistic

Nodes: TypeAlias = frozenset[int]


class Tilted(NamedTuple):
    """Some tilts. Where one does not exist, its entries are NaN."""

    means: Array
    log_partition: Array
    #: The probabilities of the classes of cells, or the matrix of moments.
    law: Array


class Minimiser(NamedTuple):
    """A law in the closure of the event that no law near it improves on."""

    rate: Scalar
    #: The table, or the covariance in standard units, of the event's nodes in increasing order.
    joint: Array
    #: The means of Gaussian nodes, in standard units.
    means: Array | None = None
    #: One for each condition of its case; empty where they are not known.
    multipliers: tuple[Scalar, ...] = ()


class TiltFamily(abc.ABC):
    """The tilts of a model. Features are added as conditions ask for them, before any tilt."""

    def __init__(self) -> None:
        #: The symbol for the mean of each feature.
        self.features: list[sympy.Symbol] = []
        #: The symbol for the entropy of each set of nodes.
        self.entropies: dict[Nodes, sympy.Symbol] = {}
        #: Positive symbols for standard deviations, and the variances that they are the roots of.
        self.deviations: dict[sympy.Expr, sympy.Symbol] = {}

    def __len__(self) -> int:
        return len(self.features)

    def _new_feature(self) -> sympy.Symbol:
        self.features.append(sympy.Dummy(f"y{len(self)}", real=True))
        return self.features[-1]

    def in_features(self, margin: Statistic) -> sympy.Expr:
        """A margin in terms of `features` and `entropies`."""
        if margin.is_linear:
            return self._linear(margin)
        return self._rooted(margin.expression.xreplace(self._terms(margin.quantities)))

    def without_denominator(self, margin: Statistic) -> sympy.Expr:
        """`in_features`, times a factor that is never negative and clears the denominator."""
        if margin.is_linear:
            return self._linear(margin)
        terms = self._terms(margin.quantities)
        marks = {
            symbol: sympy.Dummy(positive=True)
            for symbol, quantity in margin.quantities.items()
            if self._is_nonnegative(quantity)
        }
        marked = margin.expression.xreplace({**terms, **marks})
        top, bottom = sympy.fraction(sympy.together(marked))
        cleared = top if bottom.is_positive and not bottom.is_number else marked
        return self._rooted(cleared.xreplace({marks[symbol]: terms[symbol] for symbol in marks}))

    def _rooted(self, expression: sympy.Expr) -> sympy.Expr:
        return expression.xreplace({root: sympy.sqrt(x) for x, root in self.deviations.items()})

    def _terms(
        self, quantities: Mapping[sympy.Symbol, SampleQuantity]
    ) -> dict[sympy.Symbol, sympy.Expr]:
        return {symbol: self._term(quantity) for symbol, quantity in quantities.items()}

    def _term(self, quantity: SampleQuantity) -> sympy.Expr:
        if isinstance(quantity, Mean):
            return self._mean(quantity)
        if isinstance(quantity, Correlation):
            covariance, *variances = self.second_moments(quantity)
            if 0 in variances:
                return sympy.S.Zero
            roots = [self.deviations.setdefault(x, sympy.Dummy(positive=True)) for x in variances]
            return covariance / roots[0] / roots[1]
        nodes = frozenset(quantity.positions)
        if isinstance(quantity, Entropy):
            given = frozenset(quantity.positions[quantity.size :])
            return self._entropy(nodes) - self._entropy(given) + quantity.size * self.node_entropy
        u, v = ({node} for node in quantity.positions[:2])
        apart = self._entropy(nodes - u) + self._entropy(nodes - v)
        return apart - self._entropy(nodes) - self._entropy(nodes - u - v)

    def _entropy(self, nodes: Nodes) -> sympy.Expr:
        if not nodes or not self._add_margin(nodes):
            return sympy.S.Zero
        return self.entropies.setdefault(nodes, sympy.Dummy(f"H{sorted(nodes)}", real=True))

    def _is_nonnegative(self, quantity: SampleQuantity) -> bool:
        return isinstance(quantity, Information)

    def divergence(self, theta: Array, tilted: Tilted) -> Array:
        return (theta * tilted.means).sum(1) - tilted.log_partition

    @functools.cached_property
    def model_variances(self) -> Array:
        """The variance of each feature with no tilt."""
        return self.covariance(self.at(np.zeros((1, len(self)))))[0].diagonal()

    @property
    def has_short_entropies(self) -> bool:
        """Whether every `entropy_formula` is short enough to work with."""
        return True

    #: What each node adds to an entropy beyond its part in `entropies`.
    node_entropy: sympy.Expr = sympy.S.Zero
    #: A divergence that no law exceeds.
    largest_divergence: float = np.inf

    @abc.abstractmethod
    def _mean(self, mean: Mean) -> sympy.Expr:
        """A mean in terms of the features."""

    @abc.abstractmethod
    def _linear(self, margin: Statistic) -> sympy.Expr:
        """A linear margin in terms of the features."""

    @abc.abstractmethod
    def _add_margin(self, nodes: Nodes) -> bool:
        """Add the features that give the entropy of some nodes; False if it is always 0."""

    @abc.abstractmethod
    def second_moments(self, pair: Correlation) -> tuple[sympy.Expr, sympy.Expr, sympy.Expr]:
        """A pair's covariance and its two variances."""

    @abc.abstractmethod
    def at_range_end(
        self, quantity: SampleQuantity, value: sympy.Expr
    ) -> list[tuple[sympy.Expr, bool]]:
        """Regular conditions for ``quantity == value``, where its gradient vanishes there.

        Each is a margin, and whether it must be 0 rather than at least 0. Else the list is empty.
        """

    @abc.abstractmethod
    def at(self, theta: Array, xp: Namespace = np) -> Tilted:
        """The tilts with these parameters."""

    @abc.abstractmethod
    def covariance(self, tilted: Tilted) -> Array:
        """The covariance of the features under float tilts."""

    @abc.abstractmethod
    def entropy(self, nodes: Nodes, means: Array, xp: Namespace = np) -> tuple[Array, Array]:
        """The entropy of some nodes, and its gradient in the means."""

    @abc.abstractmethod
    def add_entropy_hessian(self, total: Array, nodes: Nodes, means: Array, weights: Array) -> None:
        """Add these multiples of the entropy's Hessian to ``total``."""

    @abc.abstractmethod
    def entropy_formula(self, nodes: Nodes) -> sympy.Expr:
        """The entropy of some nodes in terms of the features alone."""

    @abc.abstractmethod
    def longest_step(self, tilted: Tilted, step: Array) -> Array:
        """The share of each step in ``theta``, at most 1, over which a linear model is fair."""

    @abc.abstractmethod
    def reach(self, tilted: Tilted, divergence: Array) -> tuple[Array, Array]:
        """Limits on the means of every law within this divergence of each tilt."""

    @abc.abstractmethod
    def minimiser(self, rate: Scalar, law: Array, xp: Namespace) -> Minimiser:
        """One tilt as a law of the event's nodes."""

    def correlation_cuts(self, pair: Correlation, limit: sympy.Expr) -> list[sympy.Expr]:
        """Margins that follow if the correlation is as far from 0 as ``limit``, on its side."""
        return []

    def least_mean(self, weights: Array) -> float:
        """The least that this combination of the features' means can be."""
        return -np.inf

    def face(self, theta: Array) -> "tuple[TiltFamily, Array] | None":
        """A fresh family without the cells that this tilt all but empties, and their new shares."""
        return None

    def parameters_of(self, law: Array) -> Array:
        """The tilt that is closest to a law that `face` gave."""
        raise NotImplementedError
