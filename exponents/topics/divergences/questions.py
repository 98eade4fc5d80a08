"""How far apart two models are, and so how fast a test between them errs."""

import math
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from numpy.typing import ArrayLike

from exponents.data.labels import Node
from exponents.models.joint_table import JointTable
from exponents.models.model import Model, Seed, checked_model
from exponents.models.probabilities import as_grid
from exponents.results.result import Kind, Result, assumptions
from exponents.runtime.checks import one_of
from exponents.runtime.workers import limits_blas
from exponents.topics.divergences.aligned_models import AlignedModel, matched, matched_fully
from exponents.topics.divergences.rounding import Rounded
from exponents.topics.divergences.routes import (
    euclidean_divergence,
    exact_chernoff,
    exact_divergence,
)
from exponents.topics.divergences.state_labels import with_unseen_states

Distribution: TypeAlias = Model | ArrayLike
Answer = TypeVar("Answer", bound=Result)

# Up to this many nodes an Ising model's own table is as quick as its tree, and rounds no parameter.
_MOST_LISTED_SPINS = 12
# The digits kept of a tree's probabilities, past those that tell the couplings apart.
_TREE_DIGITS = 40


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ChernoffInformation(Result):
    """The exponent of the best test, with the power ``weight`` of the first model that gives it."""

    weight: float

    def details(self) -> list[str]:
        return [f"weight {self.weight:.3g} on the first model"]


@limits_blas
def divergence(
    q: Distribution, p: Distribution, *, method: str = "exact", rng: Seed = None
) -> Result:
    """The Kullback-Leibler divergence ``D(Q || P) = E_Q[log Q / P]``, in nats.

    Nodes and states are matched by label, and hidden nodes are summed out. If ``q`` has only some
    of the nodes of ``p``, it is compared with the marginal of ``p``. Two trees need no full table.

    Parameters
    ----------
    q, p : Model or array_like
        Two models of one family, or tables of probabilities. Symbols give a formula.
    method : {"exact", "euclidean"}
        The Euclidean form is the second-order term: ``sum (Q - P)^2 / (2 P)``, or for Gaussians
        ``tr((P^-1 (Q - P))^2) / 4 + m' P^-1 m / 2``, where the means differ by ``m``.
    rng : int or Generator, optional
        Used only for discrete models that have hidden nodes or noise and more than 2**24 states.
        Their divergence is sampled, and its ``kind`` is ``"estimate"``.

    Returns
    -------
    Result
        Infinite if ``q`` allows a state that ``p`` forbids. A tree fitted with the default
        smoothing forbids nothing, not even a state that its data never showed. A value outside
        the range of floats is an ``mpmath.mpf``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 3.36 for the Euclidean form.

    Examples
    --------
    >>> import exponents as ex
    >>> round(ex.divergence([0.5, 0.5], [0.25, 0.75]).value, 6)
    0.143841
    >>> chain, star = ex.GaussianTree.chain([0.5, 0.5]), ex.GaussianTree.star([0.5, 0.5])
    >>> round(float(ex.divergence(chain, star)), 6)
    0.166667
    """
    one_of(method, "method", ("exact", "euclidean"))
    return _divergence(*_as_models(q, p), method, rng)


def _divergence(first: Model, second: Model, method: str, rng: Seed) -> Result:
    q, p = matched(first, with_unseen_states(second, first))
    notes = _notes(q, p)
    if method == "euclidean":
        if (rounded := euclidean_divergence(q, p)) is None:
            raise ValueError(
                "the Euclidean form needs a table of more than 2**24 cells for these models; "
                'method="exact" needs none'
            )
        return labelled(Result, rounded, "approximation", method, notes)
    if (rounded := exact_divergence(q, p)) is None:
        from exponents.topics.divergences.importance_sampling import sampled_divergence

        return sampled_divergence(q, p, rng).as_result(Result, notes)
    return labelled(Result, rounded, "exact", method, notes)


@limits_blas
def j_divergence(p: Distribution, q: Distribution, *, rng: Seed = None) -> Result:
    """The J-divergence ``D(P || Q) + D(Q || P)`` of two models with the same nodes, in nats.

    Parameters
    ----------
    p, q : Model or array_like
        Two models of one family with the same nodes, or tables of probabilities.
    rng : int or Generator, optional
        Used only where the answer is an estimate.

    Returns
    -------
    Result
        The sum of the two values of `divergence`.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 6.5.

    Examples
    --------
    >>> import exponents as ex
    >>> round(float(ex.j_divergence(ex.DiscreteTree.chain([0.1]), ex.DiscreteTree.chain([0.3]))), 6)
    0.269985
    """
    first, second = _as_models(p, q)
    matched_fully(first, second)
    one, other = _divergence(first, second, "exact", rng), _divergence(second, first, "exact", rng)
    if infinite := [each for each in (one, other) if each.value == math.inf]:
        return infinite[0]
    less_sure = max(one, other, key=lambda each: (each.kind == "estimate", not each.certified))
    return Result(
        value=one.value + other.value,
        low=one.low + other.low,
        high=one.high + other.high,
        kind=less_sure.kind,
        method=less_sure.method,
        unit=one.unit,
        notes=tuple(dict.fromkeys(one.notes + other.notes)),
    )


@limits_blas
def chernoff_information(
    p: Distribution, q: Distribution, *, rng: Seed = None
) -> ChernoffInformation:
    """``C = -min over t in [0, 1] of log sum P^t Q^(1 - t)``: the best test errs like ``exp(-nC)``.

    It is exact for Gaussians, for tables, and for two discrete trees whose union can be summed
    out with tables of at most 2**22 cells. Otherwise it is an estimate, drawn with ``rng``.

    Parameters
    ----------
    p, q : Model or array_like
        Two models of one family with the same nodes, or tables of probabilities.
    rng : int or Generator, optional
        Used only where the answer is an estimate.

    Returns
    -------
    ChernoffInformation
        A result whose ``weight`` is the best ``t``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 2.70.

    Examples
    --------
    >>> import exponents as ex
    >>> best = ex.chernoff_information([0.1, 0.9], [0.9, 0.1])
    >>> round(best.value, 6), round(best.weight, 6)
    (0.510826, 0.5)
    """
    first, second = matched_fully(*_as_models(p, q))
    for aligned in first, second:
        aligned.model.require_numeric("the Chernoff information")
    notes = _notes(first, second)
    if (rounded := exact_chernoff(first, second)) is None:
        from exponents.topics.divergences.importance_sampling import sampled_chernoff

        estimate, weight = sampled_chernoff(first, second, rng)
        return estimate.as_result(ChernoffInformation, notes, weight=weight)
    return labelled(ChernoffInformation, rounded, "exact", "exact", notes, weight=rounded.argument)


def _as_models(first: Distribution, second: Distribution) -> tuple[Model, Model]:
    """Two models; a plain table takes its nodes from the other, or else counts them from 0."""
    models = [checked_model(given) for given in (first, second) if isinstance(given, Model)]
    nodes = models[0].observed if models else None
    one, other = (x if isinstance(x, Model) else _as_table(x, nodes) for x in (first, second))
    if not models and len(one.nodes) != len(other.nodes):
        shapes = one.joint().shape, other.joint().shape
        raise ValueError(f"the tables must have the same shape, not {shapes[0]} and {shapes[1]}")
    return simplest(one, other)


def _as_table(given: ArrayLike, nodes: tuple[Node, ...] | None) -> Model:
    if (grid := as_grid(given)).ndim == 0:
        raise TypeError(f"expected a model or a table of probabilities, not {given!r}")
    if grid.ndim == 1 and hasattr(given, "keys"):  # A pandas Series names its states.
        nodes = nodes or (0,)
        return JointTable(grid, nodes=nodes, states={nodes[0]: list(given.keys())})
    return JointTable(grid, nodes=nodes)


def simplest(first: Model, second: Model) -> tuple[Model, Model]:
    """The models, with a large Ising model on a forest as the equal tree, which needs no table."""

    def simple(model: Model) -> Model:
        if len(model.nodes) <= _MOST_LISTED_SPINS or model.markov_tree is not None:
            return model
        return model.simplest(_TREE_DIGITS + longest_input(first, second))

    return simple(first), simple(second)


def longest_input(*models: Model) -> int:
    """The most digits in a parameter that was given exactly."""
    return max((numbers.longest for model in models for numbers in model.inputs), default=0)


def _notes(q: AlignedModel, p: AlignedModel) -> tuple[str, ...]:
    notes = list(assumptions(q.model, p.model))
    if len(p) < len(p.model.observed):
        notes.append(f"on {len(p)} of the second model's {len(p.model.observed)} nodes")
    if q.model.hidden or p.model.hidden:
        notes.append("hidden nodes summed out")
    return tuple(notes)


def labelled(
    cls: type[Answer], rounded: Rounded, kind: Kind, method: str, notes: tuple[str, ...], **own: Any
) -> Answer:
    """A result of ``kind``, or an approximation if rounding has spoilt the value."""
    if not rounded.exact:
        error = max(float(rounded.error), sys.float_info.min)
        kind, notes = "approximation", (*notes, f"rounding error of about {error:.1g}")
    return cls.point(rounded.value, kind, method, unit="nats", notes=notes, **own)
