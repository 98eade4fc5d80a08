"""How far apart two models are, and so how fast a test between them errs."""

from dataclasses import dataclass
from typing import Any

from exponents.models.ising.model import IsingModel
from exponents.models.joint_table import JointTable
from exponents.models.model import Model, Seed
from exponents.models.probabilities import as_grid
from exponents.results.result import Kind, Result, assumptions
from exponents.runtime.checks import one_of
from exponents.topics.divergences.aligned_models import Side, matched, matched_fully
from exponents.topics.divergences.precision import Rounded
from exponents.topics.divergences.routes import (
    euclidean_divergence,
    exact_chernoff,
    exact_divergence,
)

#: A value that rounding may have changed by more than this fraction is not called exact.
_EXACT_ENOUGH = 1e-9


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ChernoffInformation(Result):
    """The exponent of the best test, with the power ``weight`` of the first model that gives it."""

    weight: float

    def details(self) -> list[str]:
        return [f"weight {self.weight:.3g} on the first model"]


def divergence(q: Any, p: Any, *, method: str = "exact", rng: Seed = None) -> Result:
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
        Infinite if ``q`` allows a state that ``p`` forbids.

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
    return _divergence(*matched(*as_models(q, p)), method, rng)


def _divergence(q: Side, p: Side, method: str, rng: Seed) -> Result:
    notes = _notes(q, p)
    if method == "euclidean":
        if (rounded := euclidean_divergence(q, p)) is None:
            raise ValueError(
                "the Euclidean form needs a table of more than 2**24 cells for these models; "
                'method="exact" needs none'
            )
        return labelled(Result, rounded, "approximation", method, notes)
    if (rounded := exact_divergence(q, p)) is None:
        from exponents.topics.divergences.estimates import sampled_divergence

        return _estimate(Result, sampled_divergence(q, p, rng), notes)
    return labelled(Result, rounded, "exact", method, notes)


def j_divergence(p: Any, q: Any, *, rng: Seed = None) -> Result:
    """The J-divergence ``D(P || Q) + D(Q || P)`` of two models with the same nodes, in nats.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 6.5.

    Examples
    --------
    >>> import exponents as ex
    >>> round(float(ex.j_divergence(ex.DiscreteTree.chain([0.1]), ex.DiscreteTree.chain([0.3]))), 6)
    0.269985
    """
    first, second = matched_fully(*as_models(p, q))
    one, other = _divergence(first, second, "exact", rng), _divergence(second, first, "exact", rng)
    less_sure = other if one.certified else one
    return Result(
        value=one.value + other.value,
        low=one.low + other.low,
        high=one.high + other.high,
        kind=less_sure.kind,
        method=less_sure.method,
        unit=one.unit,
        notes=tuple(dict.fromkeys(one.notes + other.notes)),
    )


def chernoff_information(p: Any, q: Any, *, rng: Seed = None) -> ChernoffInformation:
    """``C = -min over t in [0, 1] of log sum P^t Q^(1 - t)``: the best test errs like ``exp(-nC)``.

    It is exact for Gaussians, for tables, and for two discrete trees whose union can be summed
    out with tables of at most 2**22 cells. Otherwise it is an estimate, drawn with ``rng``.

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
    first, second = matched_fully(*as_models(p, q))
    for side in first, second:
        side.model.require_numeric("the Chernoff information")
    notes = _notes(first, second)
    if (rounded := exact_chernoff(first, second)) is None:
        from exponents.topics.divergences.estimates import sampled_chernoff

        estimate, weight = sampled_chernoff(first, second, rng)
        return _estimate(ChernoffInformation, estimate, notes, weight=weight)
    return labelled(ChernoffInformation, rounded, "exact", "exact", notes, weight=rounded.argument)


def as_models(first: Any, second: Any) -> tuple[Model, Model]:
    """Two models; a plain table takes its nodes from the other, or else counts them from 0."""
    models = [model for model in (first, second) if isinstance(model, Model)]

    def as_model(given: Any) -> Model:
        if isinstance(given, Model):
            return given
        if hasattr(given, "index") and hasattr(given, "items") and given.ndim == 1:
            nodes = models[0].observed if models else (0,)  # A pandas Series names its states.
            return JointTable(given, nodes=nodes, states={nodes[0]: list(given.index)})
        if (grid := as_grid(given)).ndim == 0:
            raise TypeError(f"expected a model or a table of probabilities, not {given!r}")
        return JointTable(grid, nodes=models[0].observed if models else None)

    one, other = simplest(as_model(first)), simplest(as_model(second))
    if not models and len(one.nodes) != len(other.nodes):
        shapes = one.joint().shape, other.joint().shape
        raise ValueError(f"the tables must have the same shape, not {shapes[0]} and {shapes[1]}")
    return one, other


def simplest(model: Model) -> Model:
    """A large Ising model on a forest as the equal tree, which needs no table."""
    if isinstance(model, IsingModel) and len(model.nodes) > 12 and model.is_forest:
        return model.to_tree().with_fit(model.fit)
    return model


def _notes(q: Side, p: Side) -> tuple[str, ...]:
    notes = list(assumptions(q.model, p.model))
    if len(p) < len(p.model.observed):
        notes.append(f"on {len(p)} of the second model's {len(p.model.observed)} nodes")
    if q.model.hidden or p.model.hidden:
        notes.append("hidden nodes summed out")
    return tuple(notes)


def labelled(
    cls: type[Result], rounded: Rounded, kind: Kind, method: str, notes: tuple[str, ...], **own: Any
) -> Any:
    """A result of ``kind``, or an approximation if rounding has spoilt the value."""
    if rounded.error and rounded.error > _EXACT_ENOUGH * rounded.value:
        kind, notes = "approximation", (*notes, f"rounding error of about {rounded.error:.1g}")
    return cls.point(rounded.value, kind, method, unit="nats", notes=notes, **own)


def _estimate(cls: type[Result], sampled: Any, notes: tuple[str, ...], **own: Any) -> Any:
    return cls(
        value=sampled.value,
        low=sampled.low,
        high=sampled.high,
        kind=sampled.kind,
        method=sampled.method,
        unit="nats",
        notes=notes + sampled.notes,
        **own,
    )
