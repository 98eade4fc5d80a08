"""Choose how to compute a measure between two models. None means that no exact route exists."""

import functools
import math
from collections.abc import Callable

from exponents.formulas.arithmetic import Namespace
from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit
from exponents.topics.divergences import discrete, gaussian
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.chernoff import EVALUATIONS, PowerSum, peak, small_peak
from exponents.topics.divergences.gaussian import CovariancePair, NearbyGaussians
from exponents.topics.divergences.gaussian_trees import narrow_plan, sparse_chernoff_curve
from exponents.topics.divergences.log_tables import (
    LogTables,
    divergence_log_terms,
    euclidean_log_terms,
)
from exponents.topics.divergences.nearby_models import differing_nodes, log_ratio_moments
from exponents.topics.divergences.rounding import (
    LOST,
    Alternative,
    Evaluation,
    Rounded,
    as_formula,
    settled,
)

_MAX_SYMBOLIC_WORK = 4096
# Many-digit covariance matrices up to this size take seconds, which beats giving no answer.
_MOST_PRECISE_NODES = 64
# Sums with up to this many cells a node cost about as much as reading the models.
_NARROW_CELLS = 256


def divergence_route(q: AlignedModel, p: AlignedModel) -> tuple[Evaluation, float] | None:
    """``D(Q || P)`` as a function of the arithmetic, and the work that it takes."""
    if q.markov and p.markov:
        family = gaussian if q.model.is_gaussian else discrete
        work = sum(size**2 for size in q.sizes) or len(q)
        return functools.partial(family.tree_divergence, q, p), work
    if q.model.is_gaussian:
        return lambda xp: CovariancePair(q, p, xp).divergence(), len(q) ** 3
    if q.cells > MAX_TABLE_CELLS:
        return None
    return functools.partial(discrete.full_divergence, q, p), _listing_work(q, p)


def _listing_work(q: AlignedModel, p: AlignedModel) -> float:
    return max(q.precise_work, p.precise_work)


def exact_divergence(q: AlignedModel, p: AlignedModel) -> Rounded | None:
    """``D(Q || P)``."""
    if (route := divergence_route(q, p)) is None:
        return _zero_if_equal(q, p)
    evaluate, work = route
    if q.markov and p.markov:
        return as_formula(evaluate) if _symbolic(q, p) else _settled(q, p, evaluate, work, True)
    if q.model.is_gaussian:
        return _of_covariances(q, p, evaluate, work, NearbyGaussians.divergence)
    alternatives = (
        lambda: LogTables(q, p).total(divergence_log_terms),
        lambda: log_ratio_moments(q, p).divergence(),
    )
    return _settled(q, p, evaluate, work, False, *alternatives)


def euclidean_divergence(q: AlignedModel, p: AlignedModel) -> Rounded | None:
    """The divergence to second order in ``Q - P``."""

    def of_gaussians(xp: Namespace) -> Rounded:
        return CovariancePair(q, p, xp).euclidean()

    if q.model.is_gaussian:
        return _of_covariances(q, p, of_gaussians, len(q) ** 3, NearbyGaussians.euclidean)
    exact = exact_divergence(q, p)
    if exact is not None and exact.error == 0 and exact.value in (0, math.inf):
        return exact
    if not (plan := PowerSum(q, p)).feasible:
        return None
    if plan.steps is not None:
        return _settled(q, p, plan.euclidean, plan.work, plan.work <= _NARROW_CELLS * len(q))
    alternatives = (
        lambda: LogTables(q, p).total(euclidean_log_terms),
        lambda: log_ratio_moments(q, p).euclidean(),
    )
    evaluate = functools.partial(discrete.full_euclidean, q, p)
    return _settled(q, p, evaluate, _listing_work(q, p), False, *alternatives)


def exact_chernoff(q: AlignedModel, p: AlignedModel) -> Rounded | None:
    """The Chernoff information, with the exponent ``t`` of Q as its ``argument``."""

    def of_gaussians(xp: Namespace) -> Rounded:
        return peak(CovariancePair(q, p, xp).chernoff_curve())

    def of_discrete(xp: Namespace) -> Rounded:
        return peak(plan.chernoff_curve(xp))

    if (zero := _zero_if_equal(q, p)) is not None:
        return zero
    if q.model.is_gaussian and (steps := narrow_plan(q, p)) is not None:
        work = EVALUATIONS * sum(len(step.cluster) ** 2 for step in steps)
        return _settled(q, p, lambda xp: peak(sparse_chernoff_curve(q, p, steps, xp)), work, True)
    if q.model.is_gaussian:
        work = EVALUATIONS * len(q) ** 3
        return _of_covariances(q, p, of_gaussians, work, lambda pair: peak(pair.chernoff_curve))
    if not (plan := PowerSum(q, p)).feasible:
        return None
    if plan.steps is not None:
        narrow = plan.work <= _NARROW_CELLS * len(q)
        return _settled(q, p, of_discrete, EVALUATIONS * plan.work, narrow)
    alternatives = lambda: log_ratio_moments(q, p).chernoff(), lambda: small_peak(LogTables(q, p))
    return _settled(q, p, of_discrete, EVALUATIONS * _listing_work(q, p), False, *alternatives)


def _of_covariances(
    q: AlignedModel,
    p: AlignedModel,
    evaluate: Evaluation,
    work: float,
    if_nearby: Callable[[NearbyGaussians], Rounded],
) -> Rounded:
    def by_eigenvalues() -> Rounded:
        pair = NearbyGaussians.of(q, p)
        return LOST if pair is None else if_nearby(pair)

    return _settled(q, p, evaluate, work, len(q) <= _MOST_PRECISE_NODES, by_eigenvalues)


def _settled(
    q: AlignedModel,
    p: AlignedModel,
    evaluate: Evaluation,
    work: float,
    insist: bool,
    *alternatives: Alternative,
) -> Rounded:
    if _symbolic(q, p):
        within_limit(int(min(work, MAX_TABLE_CELLS)), _MAX_SYMBOLIC_WORK, "terms for a formula")
        return as_formula(evaluate)
    alternatives = (lambda: _zero_if_equal(q, p) or LOST, *alternatives)
    return settled(evaluate, work, alternatives, insist=insist)


def _zero_if_equal(q: AlignedModel, p: AlignedModel) -> Rounded | None:
    return Rounded(0.0, 0.0, 0.5) if differing_nodes(q, p) == set() else None


def _symbolic(q: AlignedModel, p: AlignedModel) -> bool:
    return q.model.symbolic or p.model.symbolic
