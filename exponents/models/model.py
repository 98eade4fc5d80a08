"""What every model shares: labelled nodes, true edges, and its information measures."""

import abc
import copy
import functools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from exponents.data.labels import Node, Pair, checked_pair, locate
from exponents.formulas.arithmetic import (
    BEYOND_FLOATS,
    Arithmetic,
    Array,
    Namespace,
    Scalar,
    precise,
    symbols,
)
from exponents.formulas.information import (
    gaussian_information,
    squared_partial_correlation,
    table_density,
    table_information,
)
from exponents.formulas.precision import FIRST_DIGITS
from exponents.models.forest import Forest, Link
from exponents.models.parameters import Numbers
from exponents.models.presentation import ModelDisplay
from exponents.models.rounding import propagated_rounding
from exponents.runtime.checks import (
    MAX_DENSE_NODES,
    MAX_DIGITS,
    MAX_TABLE_CELLS,
    whole_number,
    within_limit,
)

if TYPE_CHECKING:
    from exponents.models.discrete_tree import DiscreteTree
    from exponents.models.gaussian_tree import GaussianTree
    from exponents.models.noisy import NoisyTree
    from exponents.models.projection import InformationOrder
    from exponents.models.tree import Tree

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

# Floats give the relative accuracy 1e-16 / sqrt(I), so smaller informations get more digits.
_SMALL_INFORMATION = 1e-8
# Callers get these arrays, or views of them, without a copy.
_SHARED_ARRAYS = {"sizes", "means", "flat"}


class EdgeParameters(NamedTuple):
    """The one number that describes each edge of a tree, stored at the edge's child."""

    kind: Literal["correlation", "flip"]
    values: Numbers
    #: The number of states of every node; 0 for Gaussians.
    states: int


class ParameterRange(NamedTuple):
    """Parameters, and the limits between which any symbol in them must keep them."""

    values: Numbers
    least: float
    most: float


class Model(ModelDisplay, abc.ABC):
    """A distribution over labelled nodes, with the edges that a learner should find.

    Public methods take labels. Those whose names end in ``_at`` take positions in ``nodes`` and an
    arithmetic ``xp``, and serve the other layers.
    """

    family: ClassVar[str]
    is_discrete: ClassVar[bool] = False
    is_gaussian: ClassVar[bool] = False
    #: Whether this is a `ForestModel`.
    has_forest_truth: ClassVar[bool] = False
    nodes: tuple[Node, ...]
    hidden: tuple[Node, ...] = ()
    #: How the model was learnt from data; None for a model that was written down.
    fit: Any = None

    @property
    @abc.abstractmethod
    def links(self) -> Array:
        """The edges as sorted rows of positions ``(u, v)`` with ``u < v``."""

    @property
    @abc.abstractmethod
    def symbolic(self) -> bool:
        """Whether a parameter holds a SymPy symbol."""

    @abc.abstractmethod
    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        """The table of distinct nodes, or for Gaussians their correlation matrix."""

    @abc.abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` rows of values or state codes over all nodes, hidden ones included."""

    @abc.abstractmethod
    def _parameters(self) -> Hashable:
        """What, beside nodes and edges, makes two models of one class equal."""

    @property
    def markov_tree(self) -> "Tree | None":
        """The model itself, if it is held as a tree or forest on which it is Markov."""
        return None

    @property
    def noisy_tree(self) -> "NoisyTree | None":
        """The model itself, if it is a Markov tree seen through noise of its own family."""
        return None

    @property
    def accepts_any_projection(self) -> bool:
        """Whether no truth was declared, so that every optimal tree projection is right."""
        return False

    @property
    def one_parameter_edges(self) -> EdgeParameters | None:
        """The edges' parameters, if the model is a Gaussian or a symmetric Markov tree."""
        return None

    def parameter_ranges(self) -> list[ParameterRange]:
        """The limits that the model sets on its parameters."""
        return []

    def latent_form(self) -> "tuple[Tree, int] | None":
        """A Markov tree with this model as a marginal, and the position of our first node in it."""
        return None

    def simplest(self, digits: int | None = None) -> "Model":
        """The equal Markov tree, good to ``digits`` digits, if there is one; else the model."""
        return self

    def as_forest_model(self, digits: int | None = None) -> "ForestModel":
        """The model as Chow-Liu's theory takes it; a ValueError if its truth is no forest."""
        raise ValueError(f"the true graph of this {type(self).__name__} is not a tree or forest")

    def as_discrete(self, task: str = "this") -> "DiscreteModel":
        """The model itself; a ValueError that names ``task`` unless it is discrete."""
        raise ValueError(f"{task} needs a discrete model, not a {type(self).__name__}")

    def as_gaussian(self, task: str = "this") -> "GaussianModel":
        """The model itself; a ValueError that names ``task`` unless it is Gaussian."""
        raise ValueError(f"{task} needs a Gaussian model, not a {type(self).__name__}")

    def as_discrete_tree(self) -> "DiscreteTree":
        """The model itself; a ValueError unless it is a `DiscreteTree`."""
        raise ValueError(f"this needs a DiscreteTree, not a {type(self).__name__}")

    def as_gaussian_tree(self) -> "GaussianTree":
        """The model itself; a ValueError unless it is a `GaussianTree`."""
        raise ValueError(f"this needs a GaussianTree, not a {type(self).__name__}")

    @abc.abstractmethod
    def projected_onto(self, forest: Forest) -> "Tree":
        """The tree in floats that has this model's marginals on the edges of ``forest``."""

    @abc.abstractmethod
    def with_joint_at(self, positions: Sequence[int], joint: Array, xp: Namespace = np) -> "Model":
        """Another law of some nodes, given as `joint_at` gives it, in our labels and units."""

    @cached_property
    def edges(self) -> tuple[Pair, ...]:
        """The true edges, each in ``nodes`` order."""
        return tuple((self.nodes[u], self.nodes[v]) for u, v in self.links.tolist())

    @cached_property
    def information_order(self) -> "InformationOrder":
        """The pairs' mutual informations, for comparing with each other and with 0."""
        from exponents.models.projection import InformationOrder

        self.require_numeric("ranking the pairs by information")
        return InformationOrder(self)

    @cached_property
    def observed(self) -> tuple[Node, ...]:
        """The nodes that are not hidden: the columns of a sample."""
        hidden = set(self.hidden)
        return tuple(node for node in self.nodes if node not in hidden)

    @cached_property
    def _index(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def positions(self, nodes: Iterable[Node]) -> list[int]:
        """The positions of distinct nodes."""
        return locate(self._index, nodes)

    def link(self, pair: Any) -> Link:
        """The positions of a pair of nodes, in order."""
        u, v = sorted(self.positions(checked_pair(pair)))
        return u, v

    def pair(self, link: Iterable[int]) -> Pair:
        """The labels of two positions, in ``nodes`` order."""
        u, v = sorted(link)
        return self.nodes[u], self.nodes[v]

    def require_numeric(self, task: str) -> None:
        if self.symbolic:
            raise ValueError(f"{task} needs numbers, but this model's parameters hold symbols")

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """Draw ``n`` independent rows of values or state codes, one column an observed node.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5, 0.6]).sample(4, rng=0).shape
        (4, 3)
        """
        self.require_numeric("sampling")
        rows = self._draw(whole_number(n, "n"), np.random.default_rng(rng))
        return self._for_users(rows[:, self.positions(self.observed)] if self.hidden else rows)

    def draw_codes(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` rows of values or state codes over all nodes, for the other layers."""
        return self._draw(n, rng)

    def _for_users(self, rows: Array) -> Array:
        """Freshly drawn rows, in the form that `sample` returns."""
        return rows

    def joint(self, nodes: Iterable[Node] | None = None) -> Array:
        """The marginal of ``nodes`` (default: all), with its axes in the order given.

        A discrete model gives a table of probabilities, a Gaussian one a covariance matrix.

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

    @property
    def arithmetic(self) -> Namespace:
        """SymPy for a model with symbols, else floats."""
        return symbols() if self.symbolic else np

    def mutual_information(self, u: Node, v: Node, given: Iterable[Node] = ()) -> Scalar:
        """``I(X_u; X_v | X_given)`` in nats, with small values to full relative precision.

        Examples
        --------
        >>> import exponents as ex
        >>> chain = ex.DiscreteTree.chain([0.25, 0.1])
        >>> round(chain.mutual_information(0, 1), 6), chain.mutual_information(0, 2, given=[1])
        (0.130812, 0.0)
        """
        positions = self.positions([u, v, *([given] if isinstance(given, str) else given)])
        if self.symbolic:
            return self.information_at(positions, symbols())
        information = self._float_information(positions)
        if information is None:
            information = self.information_at(positions, precise(self.resolving_digits))
        return max(0.0, float(information))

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

    @abc.abstractmethod
    def information_at(self, positions: Sequence[int], xp: Namespace = np) -> Scalar:
        """Mutual information of the first two positions given the others."""

    @abc.abstractmethod
    def _float_information(self, positions: Sequence[int]) -> float | None:
        """The information in floats, or None where rounding would spoil it."""

    def to_networkx(self) -> Any:
        """The graph of ``nodes`` and ``edges`` as a ``networkx.Graph``, with the parameters."""
        from exponents.models.conversions import to_networkx

        return to_networkx(self)

    def _set(self, **attributes: Any) -> None:
        for name in attributes.keys() & _SHARED_ARRAYS:
            attributes[name].flags.writeable = False
        self.__dict__.update(attributes)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "information_order"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def with_fit(self, fit: Any) -> Self:
        """The same model, marked as learnt from data."""
        marked = copy.copy(self)
        marked._set(fit=fit)
        return marked

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"models are immutable: build a new one instead of setting {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"models are immutable: {name!r} cannot be deleted")

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Model)
            and type(self) is type(other)
            and (self.nodes, self.hidden, self.edges) == (other.nodes, other.hidden, other.edges)
            and self._parameters() == other._parameters()
        )

    def __hash__(self) -> int:
        return hash((self.nodes, self.edges))


class ForestModel(Model):
    """A model whose true edges form a tree or forest. It need not be Markov on them."""

    has_forest_truth = True
    forest: Forest

    @property
    def links(self) -> Array:
        return self.forest.links

    def as_forest_model(self, digits: int | None = None) -> Self:
        return self


class DiscreteModel(Model):
    """A model whose nodes take finitely many states, coded from 0."""

    family = "discrete"
    is_discrete = True
    #: The number of states of each node.
    sizes: Array

    @cached_property
    def states(self) -> Mapping[Node, tuple[Hashable, ...]]:
        """Each node's state labels, in the order of their codes."""
        codes = {size: tuple(range(size)) for size in np.unique(self.sizes).tolist()}
        return dict(zip(self.nodes, map(codes.__getitem__, self.sizes.tolist()), strict=True))

    def as_discrete(self, task: str = "this") -> Self:
        return self

    def table_cells(self, positions: Sequence[int]) -> int:
        """The number of cells in the joint table of some nodes."""
        return math.prod(self.sizes[list(positions)].tolist())

    def require_table(self, positions: Sequence[int]) -> None:
        """Refuse a joint table that is too large to hold."""
        within_limit(self.table_cells(positions), MAX_TABLE_CELLS, "table cells")

    def projected_onto(self, forest: Forest) -> "Tree":
        from exponents.models.discrete_tree import DiscreteTree

        conditionals = []
        for child, parent in enumerate(forest.parents.tolist()):
            joint = np.atleast_2d(self.joint_at([child] if parent < 0 else [parent, child]))
            # A parent state that never occurs gets the child's margin.
            joint = np.where(joint.any(1, keepdims=True), joint, joint.sum(0))
            conditionals.append((joint / joint.sum(1, keepdims=True)).ravel())
        flat = np.concatenate(conditionals)
        return DiscreteTree.from_arrays(self.nodes, forest, self.sizes, flat, self.states)

    def with_joint_at(self, positions: Sequence[int], joint: Array, xp: Namespace = np) -> Model:
        from exponents.models.joint_table import JointTable

        states = {self.nodes[node]: self.states[self.nodes[node]] for node in sorted(positions)}
        return JointTable(joint.transpose(np.argsort(positions)), nodes=states, states=states)

    def information_at(self, positions: Sequence[int], xp: Namespace = np) -> Scalar:
        return table_information(self.joint_at(positions, xp), xp)

    def _float_information(self, positions: Sequence[int]) -> float | None:
        information = self.information_at(positions)
        return information if information > _SMALL_INFORMATION else None


class GaussianModel(Model):
    """A multivariate normal model."""

    family = "gaussian"
    is_gaussian = True
    means: Array

    @abc.abstractmethod
    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        """The standard deviations of some nodes."""

    def as_gaussian(self, task: str = "this") -> Self:
        return self

    def projected_onto(self, forest: Forest) -> "Tree":
        from exponents.models.gaussian_tree import GaussianTree

        rho = np.zeros(len(forest))
        for child in forest.children.tolist():
            rho[child] = self.joint_at([int(forest.parents[child]), child])[0, 1]
        return GaussianTree.from_arrays(self.nodes, forest, rho, self.means, self.scales)

    def with_joint_at(self, positions: Sequence[int], joint: Array, xp: Namespace = np) -> Model:
        from exponents.models.gaussian import Gaussian

        order, kept = np.argsort(positions), sorted(positions)
        scales = self.scales_at(kept, xp)
        covariance = joint[np.ix_(order, order)] * np.outer(scales, scales)
        return Gaussian(covariance, nodes=[self.nodes[i] for i in kept], means=self.means[kept])

    @property
    def scales(self) -> Array:
        """The standard deviation of each node."""
        return self.scales_at(range(len(self.nodes)), self.arithmetic)

    @property
    def covariance(self) -> Array:
        """The covariance matrix, in ``nodes`` order."""
        return self.joint()

    @property
    def precision(self) -> Array:
        """The inverse of the covariance matrix."""
        if self.symbolic:
            return np.array(symbols().library.Matrix(self.covariance).inv().tolist())
        scales = self.scales
        return np.linalg.inv(self.joint_at(range(len(scales)))) / np.outer(scales, scales)

    def _in_own_units(self, positions: Sequence[int], xp: Namespace) -> Array:
        within_limit(len(positions), MAX_DENSE_NODES, "nodes in a covariance matrix")
        scales = self.scales_at(positions, xp)
        return self.joint_at(positions, xp) * np.outer(scales, scales)

    def information_at(self, positions: Sequence[int], xp: Namespace = np) -> Scalar:
        return gaussian_information(squared_partial_correlation(self.joint_at(positions, xp)), xp)

    def _float_information(self, positions: Sequence[int]) -> float | None:
        if np.linalg.eigvalsh(self.joint_at(positions))[0] < 1e-3:
            return None
        information = float(self.information_at(positions))
        return information if len(positions) == 2 or information > 1e-5 else None


def information_density(model: Model, pair: Pair) -> Array | Callable[[Any, Any], Any]:
    """The information density ``S = log P_uv / (P_u P_v)``, whose mean is ``I(X_u; X_v)``.

    Parameters
    ----------
    model : Model
    pair : tuple
        Two nodes ``(u, v)``.

    Returns
    -------
    ndarray or callable
        For a discrete model a table with one row a state of ``u``, holding ``-inf`` in cells of
        probability 0. For a Gaussian model a function of the values ``(x_u, x_v)``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), section 3.5.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.information_density(ex.DiscreteTree.chain([0.25]), (0, 1)).round(4)
    array([[ 0.4055, -0.6931],
           [-0.6931,  0.4055]])
    """
    positions, xp = checked_model(model).positions(checked_pair(pair)), model.arithmetic
    joint = model.joint_at(positions, xp)
    if not isinstance(model, GaussianModel):
        return np.where(joint == 0, -np.inf, table_density(joint, xp))
    rho, information = joint[0, 1], model.mutual_information(*pair)
    means, scales = model.means[positions], model.scales_at(positions, xp)

    def density(x_u: Any, x_v: Any) -> Any:
        u, v = (x_u - means[0]) / scales[0], (x_v - means[1]) / scales[1]
        return information + rho * (2 * u * v - rho * (u * u + v * v)) * xp.exp(2 * information) / 2

    return density


def checked_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(
            f"expected a model such as GaussianTree or DiscreteTree, not {type(model).__name__}; "
            "chow_liu(data) fits one to data"
        )
    return model
