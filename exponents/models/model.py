"""The kinds of model, and the methods by which a model tells other layers what it is.

A `Model` is a `LabelledGraph` with a `Distribution`, which shows itself (`ModelDisplay`) and
answers queries about rows of data (`ModelQueries`). It is a `DiscreteModel` or a `GaussianModel`.
Where its true edges have no cycle it is also a `ForestModel`: a `Tree` if it is Markov on them,
and otherwise `Projected`.
"""

import abc
import math
import numbers
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from exponents.data.columns import are_intervals
from exponents.data.pieces import awaited
from exponents.display.text import counted
from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise, symbols
from exponents.formulas.information import (
    gaussian_information,
    independent_part,
    normalised_rows,
    squared_partial_correlation,
    table_information,
)
from exponents.formulas.linear_algebra import cholesky, invert_lower
from exponents.models.arguments import PerNode
from exponents.models.distribution import States
from exponents.models.exports import ModelExports
from exponents.models.forest import Forest
from exponents.models.parameters import Numbers
from exponents.models.presentation import ModelDisplay
from exponents.models.queries import ModelQueries
from exponents.runtime.checks import MAX_DENSE_NODES, MAX_TABLE_CELLS, within_limit, within_memory
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    from exponents.models.discrete_tree import DiscreteTree
    from exponents.models.gaussian_tree import GaussianTree
    from exponents.models.inference import Inference
    from exponents.models.noisy import NoisyTree
    from exponents.models.tree import Tree

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

# Floats give the relative accuracy 1e-16 / sqrt(I), so smaller informations get more digits.
_SMALL_INFORMATION = 1e-8
# A partial correlation has the error 1e-16 over the least eigenvalue of the correlation matrix.
# Above these two limits that leaves its information ten digits.
_SMALL_EIGENVALUE, _SMALL_PARTIAL_INFORMATION = 1e-3, 1e-5
# A pivot is a standard deviation, which floats give to 1e-16 over its square, relatively.
_SMALL_PIVOT, _LEAST_FLOAT_PIVOT = 1e-3, 1e-7
# A factorisation in many digits takes a fraction of a second at this size.
_MOST_PRECISE_NODES = 50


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


class Model(ModelDisplay, ModelQueries, ModelExports):
    """A distribution over labelled nodes, with the edges that a learner should find."""

    #: Whether this is a `ForestModel`.
    has_forest_truth: ClassVar[bool] = False

    @property
    def markov_tree(self) -> "Tree | None":
        """The model itself, if it is held as a tree or forest on which it is Markov."""
        return None

    @property
    def clean_model(self) -> "Model | None":
        """For an `ObservedTree`, the model behind its channels."""
        return None

    def with_clean(self, tree: "Tree") -> "Model":
        """Another tree on the same nodes, seen as this model is."""
        return tree

    @property
    def noisy_tree(self) -> "NoisyTree | None":
        """The model itself, if it is a Markov tree seen through noise of its own family."""
        return None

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

    @property
    def without_gaps(self) -> "Model":
        """The model from which no cell goes missing."""
        return self

    @property
    def missing_shares(self) -> Array | None:
        """The share of its cells that each node loses; None if no cell goes missing."""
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

    def with_missing(self, share: PerNode) -> "Model":
        """The model with each cell of a sample lost independently, whatever its value.

        A question that does not allow for the gaps refuses it, and names those that do.

        Parameters
        ----------
        share : number, sequence or dict
            The probability of a gap, below 1: one for all nodes, or one for each.

        Returns
        -------
        Model
            Its samples hold NaN in the gaps, and its ``complete`` is this model.

        Examples
        --------
        >>> import exponents as ex, numpy as np
        >>> rows = ex.GaussianTree.chain([0.5]).with_missing({1: 0.2}).sample(10_000, rng=0)
        >>> np.isnan(rows).mean(0).round(1)
        array([0. , 0.2])
        """
        from exponents.models.missing import with_missing

        return with_missing(self, share)

    def require_complete(self) -> None:
        """Refuse a model whose samples have missing cells."""


class ForestModel(Model):
    """A model whose true edges form a tree or forest. It need not be Markov on them."""

    has_forest_truth = True
    forest: Forest

    @property
    def links(self) -> Array:
        return self.forest.links

    def as_forest_model(self, digits: int | None = None) -> Self:
        return self

    def edge_strengths(self, links: Array) -> list[float]:
        return [self._strength(u, v) for u, v in links.tolist()]

    def _strength(self, u: int, v: int) -> float:
        """The correlation, or that of a Gaussian pair with the same information."""
        joint = self.joint_at([u, v])
        if self.is_gaussian:
            return float(joint[0, 1])
        size = math.sqrt(-math.expm1(-2 * table_information(joint, np)))
        if not all(_are_ordered(self.states[self.nodes[node]]) for node in (u, v)):
            return size
        excess = joint - independent_part(joint)
        return math.copysign(size, np.arange(len(joint)) @ excess @ np.arange(joint.shape[1]))


class DiscreteModel(Model):
    """A model whose nodes take finitely many states, coded from 0."""

    family = "discrete"
    is_discrete = True
    #: The number of states of each node.
    sizes: Array

    @cached_property
    def states(self) -> States:
        """Each node's state labels, in the order of their codes."""
        codes = {size: tuple(range(size)) for size in np.unique(self.sizes).tolist()}
        return dict(zip(self.nodes, map(codes.__getitem__, self.sizes.tolist()), strict=True))

    def as_discrete(self, task: str = "this") -> Self:
        return self

    def _state_facts(self) -> list[str]:
        least, most = self.sizes.min(), counted(self.sizes.max(), "state")
        return [most if least == self.sizes.max() else f"{least} to {most}"]

    def table_cells(self, positions: Sequence[int]) -> int:
        """The number of cells in the joint table of some nodes."""
        return math.prod(self.sizes[list(positions)].tolist())

    def require_table(self, positions: Sequence[int]) -> None:
        """Refuse a joint table that is too large to hold."""
        within_limit(self.table_cells(positions), MAX_TABLE_CELLS, "table cells")

    def projected_onto(self, forest: Forest) -> "Tree":
        from exponents.models.discrete_tree import DiscreteTree

        conditionals = []
        for family in forest.families():
            joint = np.atleast_2d(self.joint_at(family))
            conditionals.append(normalised_rows(joint, empty=joint.sum(0)).ravel())
        flat = np.concatenate(conditionals)
        return DiscreteTree.from_arrays(self.nodes, forest, self.sizes, flat, self.states)

    def with_joint_at(self, positions: Sequence[int], joint: Array, xp: Namespace = np) -> Model:
        from exponents.models.joint_table import JointTable

        states = {self.nodes[node]: self.states[self.nodes[node]] for node in sorted(positions)}
        return JointTable(joint.transpose(np.argsort(positions)), nodes=states, states=states)

    def log_joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        """The logarithm of `joint_at`."""
        with np.errstate(divide="ignore"):
            return xp.log(self.joint_at(positions, xp))

    def bayesian_network(self) -> dict[tuple[int, ...], Array]:
        """An equal Bayesian network: for each ``(*parents, node)``, a table with those axes."""
        joint, tables = self.joint_at(range(len(self.nodes))), {}
        while joint.ndim:
            tables[tuple(range(joint.ndim))] = normalised_rows(joint, np.ones(joint.shape[-1]))
            joint = joint.sum(-1)
        return tables

    def inference(self) -> "Inference":
        from exponents.models.table_inference import TableInference
        from exponents.models.tree_inference import DiscreteTreeInference

        if (latent := self.latent_form()) is None:
            return TableInference(self)
        return DiscreteTreeInference(latent[0].as_discrete_tree(), latent[1])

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
    @limits_blas
    def precision(self) -> Array:
        """The inverse of the covariance matrix."""
        if self.symbolic:
            return np.array(symbols().library.Matrix(self.covariance).inv().tolist())
        whitening = invert_lower(self.factor) / self.scales
        return awaited(np.matmul, whitening.T, whitening)

    @cached_property
    def factor(self) -> Array:
        """The lower Cholesky factor of the correlation matrix."""
        return self.factor_at(range(len(self.nodes)))

    def factor_at(self, positions: Sequence[int]) -> Array:
        """The lower Cholesky factor of `joint_at`; a ValueError unless it is positive definite."""
        within_limit(len(positions), MAX_DENSE_NODES, "nodes in a covariance matrix")
        factor, failed = cholesky(self.joint_at(positions))
        least = 0.0 if failed else factor.diagonal().min()
        # Floats cannot tell a tiny pivot from none, so more digits decide.
        if least < _SMALL_PIVOT and len(positions) <= _MOST_PRECISE_NODES:
            xp = precise(self.resolving_digits)
            factor, failed = cholesky(self.joint_at(positions, xp), xp)
        elif not failed and least < _LEAST_FLOAT_PIVOT:
            failed = int(factor.diagonal().argmin()) + 1
        if failed:
            raise ValueError(
                "the covariance must be positive definite, but node "
                f"{self.nodes[positions[failed - 1]]!r} has no positive variance left given the "
                "nodes before it"
            )
        return factor.astype(float, copy=False)

    def inference(self) -> "Inference":
        from exponents.models.gaussian_inference import CovarianceInference
        from exponents.models.tree_inference import GaussianTreeInference

        if (latent := self.latent_form()) is None:
            return CovarianceInference(self)
        return GaussianTreeInference(latent[0].as_gaussian_tree(), latent[1])

    def _symbolic_marginal(self, position: int) -> tuple[Scalar, Scalar]:
        return self.means[position], self._in_own_units([position], self.arithmetic)[0, 0]

    def _in_own_units(self, positions: Sequence[int], xp: Namespace) -> Array:
        within_limit(len(positions), MAX_DENSE_NODES, "nodes in a covariance matrix")
        within_memory(3 * 8 * len(positions) ** 2, "this covariance matrix")
        scales = self.scales_at(positions, xp)
        return self.joint_at(positions, xp) * np.outer(scales, scales)

    def information_at(self, positions: Sequence[int], xp: Namespace = np) -> Scalar:
        return gaussian_information(squared_partial_correlation(self.joint_at(positions, xp)), xp)

    def _float_information(self, positions: Sequence[int]) -> float | None:
        if awaited(np.linalg.eigvalsh, self.joint_at(positions))[0] < _SMALL_EIGENVALUE:
            return None
        information = float(self.information_at(positions))
        is_accurate = len(positions) == 2 or information > _SMALL_PARTIAL_INFORMATION
        return information if is_accurate else None


def _are_ordered(states: Sequence[Hashable]) -> bool:
    """Whether the sign of a dependence on a node with these states means anything."""
    numeric = all(isinstance(state, numbers.Real) for state in states)
    return len(states) == 2 or numeric or are_intervals(states)


def checked_model(model: object, *, missing: bool = False) -> Model:
    """``model``, if it is one. A caller that allows for missing cells passes ``missing``."""
    if not isinstance(model, Model):
        raise TypeError(
            f"expected a model such as GaussianTree or DiscreteTree, not {type(model).__name__}; "
            "chow_liu(data) fits one to data"
        )
    if not missing:
        model.require_complete()
    return model
