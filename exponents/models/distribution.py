"""A model's marginals and informations, in floats, many digits or symbols."""

import abc
import functools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import (
    BEYOND_FLOATS,
    Arithmetic,
    Array,
    Namespace,
    Scalar,
    precise,
    symbols,
)
from exponents.formulas.precision import FIRST_DIGITS, precisions, roundoff
from exponents.models.arguments import one_or_more_nodes
from exponents.models.forest import Link
from exponents.models.graph import LabelledGraph
from exponents.models.parameters import Numbers
from exponents.models.rounding import propagated_rounding
from exponents.runtime.checks import MAX_DIGITS

if TYPE_CHECKING:
    from exponents.models.information_order import InformationOrder

#: Each node's state labels, in the order of their codes.
States = Mapping[Node, tuple[Hashable, ...]]
# A value this many times its rounding error has all the digits of a float, with ten to spare.
_RESOLVED = 1e26


class Distribution(LabelledGraph):
    """A probability distribution over the nodes of a graph.

    Public methods take labels. Those whose names end in ``_at`` take positions in ``nodes`` and an
    arithmetic ``xp``, and serve the other layers.
    """

    #: ``"discrete"`` or ``"gaussian"``, for messages and for the readers of data.
    family: ClassVar[str]
    is_discrete: ClassVar[bool] = False
    is_gaussian: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def symbolic(self) -> bool:
        """Whether a parameter holds a SymPy symbol."""

    @abc.abstractmethod
    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        """The table of distinct nodes, or for Gaussians their correlation matrix."""

    @abc.abstractmethod
    def information_at(self, positions: Sequence[int], xp: Namespace = np) -> Scalar:
        """Mutual information of the first two positions given the others."""

    @abc.abstractmethod
    def _float_information(self, positions: Sequence[int]) -> float | None:
        """The information in floats, or None where rounding would spoil it."""

    @property
    def states(self) -> States:
        """Each node's state labels, in the order of their codes. A Gaussian node has none."""
        return {}

    @property
    def arithmetic(self) -> Namespace:
        """SymPy for a model with symbols, else floats."""
        return symbols() if self.symbolic else np

    def require_numeric(self, task: str) -> None:
        """Refuse a ``task`` that cannot work with symbols."""
        if self.symbolic:
            raise ValueError(f"{task} needs numbers, but this model's parameters hold symbols")

    def joint(self, nodes: Iterable[Node] | None = None) -> Array:
        """The marginal distribution of some nodes.

        Parameters
        ----------
        nodes : sequence, optional
            By default all, hidden ones included.

        Returns
        -------
        ndarray
            A table of probabilities, or for a Gaussian model a covariance matrix. Its axes are in
            the order given.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.DiscreteTree.chain([0.1, 0.2]).joint([0, 2])
        array([[0.37, 0.13],
               [0.13, 0.37]])
        """
        positions = self.positions(self.nodes if nodes is None else nodes)
        return self._in_own_units(positions, self.arithmetic)

    def _in_own_units(self, positions: Sequence[int], xp: Namespace) -> Array:
        return self.joint_at(positions, xp)

    def mutual_information(self, u: Node, v: Node, given: Iterable[Node] = ()) -> Scalar:
        """``I(X_u; X_v | X_given)``, with small values to full relative precision.

        Parameters
        ----------
        u, v : node
        given : node or sequence of nodes, optional

        Returns
        -------
        float or sympy.Expr
            In nats.

        Examples
        --------
        >>> import exponents as ex
        >>> chain = ex.DiscreteTree.chain([0.25, 0.1])
        >>> round(chain.mutual_information(0, 1), 6), chain.mutual_information(0, 2, given=[1])
        (0.130812, 0.0)
        """
        positions = self.positions([u, v, *one_or_more_nodes(given, "given")])
        if self.symbolic:
            return self.information_at(positions, symbols())
        information = self._float_information(positions)
        if information is None or not math.isfinite(information):
            information = self._precise_information(positions)
        return max(0.0, float(information))

    def _precise_information(self, positions: Sequence[int]) -> Scalar:
        """A table's information has an absolute error; well above that, it needs no more digits."""
        first = FIRST_DIGITS if self.is_discrete else self.resolving_digits
        for xp in precisions(first, self.resolving_digits, floats=False):
            information = self.information_at(positions, xp)
            if information > roundoff(xp) * _RESOLVED:
                break
        return information

    @cached_property
    def information_order(self) -> "InformationOrder":
        """The pairs' mutual informations, for comparing with each other and with 0."""
        from exponents.models.information_order import InformationOrder

        self.require_numeric("ranking the pairs by information")
        return InformationOrder(self)

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        """The parameters that `joint_at` reads, as they were given."""
        return ()

    @cached_property
    def input_epsilon(self) -> float:
        """The relative spacing of the coarsest float among the parameters; 0 if all are exact."""
        return max((float(each.epsilons.max(initial=0)) for each in self.inputs), default=0.0)

    @cached_property
    def resolving_digits(self) -> int:
        """Digits that resolve any float, and the square of any exact parameter's last digit."""
        longest = max((each.longest for each in self.inputs), default=0)
        return min(max(BEYOND_FLOATS, 2 * longest + FIRST_DIGITS), MAX_DIGITS)

    def rounding_at(self, positions: Sequence[int]) -> Array:
        """A bound on the error that float parameters put on each entry of `joint_at`."""
        joint = functools.partial(self.joint_at, positions)
        return np.asarray(propagated_rounding(joint, precise(FIRST_DIGITS)), dtype=float)

    def plainly_ties(self, first: Link, second: Link) -> bool:
        """True if two pairs' informations can be seen to tie without working them out."""
        return first == second

    def gap_rounding(
        self, first: Sequence[int], second: Sequence[int] | None, xp: Arithmetic
    ) -> Scalar:
        """A bound on the error that float parameters put on ``I(first) - I(second)``."""

        def gap(xp: Namespace) -> Scalar:
            behind = 0 if second is None else self.information_at(second, xp)
            return self.information_at(first, xp) - behind

        return propagated_rounding(gap, xp)
