"""Choose how to compute a measure between two sides. None means that no exact route is feasible."""

import math
from typing import Any

from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit
from exponents.topics.divergences import discrete, gaussian
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.divergences.power_sums import PowerSum
from exponents.topics.divergences.precision import Rounded, peak, settled

_MAX_SYMBOLIC_WORK = 4096
#: How many times the search for the Chernoff information evaluates its curve.
_EVALUATIONS = 12


def exact_divergence(q: Side, p: Side) -> Rounded | None:
    """``D(Q || P)``."""
    is_gaussian = q.model.family == "gaussian"
    if q.markov and p.markov:
        family = gaussian if is_gaussian else discrete
        return settled(lambda xp: family.tree_divergence(q, p, xp), symbolic=_symbolic(q, p, 0))
    if is_gaussian:
        return settled(lambda xp: gaussian.DensePair(q, p, xp).divergence(), **_dense(q, p))
    if q.cells > MAX_TABLE_CELLS:
        return None
    symbolic = _symbolic(q, p, q.cells)
    return settled(lambda xp: discrete.full_divergence(q, p, xp), symbolic=symbolic, work=q.cells)


def euclidean_divergence(q: Side, p: Side) -> Rounded | None:
    """The divergence to second order in ``Q - P``."""
    if q.model.family == "gaussian":
        return settled(lambda xp: gaussian.DensePair(q, p, xp).euclidean(), **_dense(q, p))
    exact = exact_divergence(q, p)
    if exact is not None and exact.error == 0 and exact.value in (0, math.inf):
        return exact
    plan = PowerSum(q, p)
    if not plan.feasible:
        return None
    return settled(plan.euclidean, symbolic=_symbolic(q, p, plan.work), work=plan.work)


def exact_chernoff(q: Side, p: Side) -> Rounded | None:
    """The Chernoff information, with the exponent ``t`` of Q as its ``argument``."""
    if q.model is p.model or q.model == p.model:
        return Rounded(0.0, 0.0, 0.5)
    if q.model.family == "gaussian":
        return settled(
            lambda xp: peak(gaussian.DensePair(q, p, xp).chernoff_curve()),
            work=_EVALUATIONS * len(q) ** 3,
        )
    plan = PowerSum(q, p)
    if not plan.feasible:
        return None
    return settled(lambda xp: peak(plan.chernoff_curve(xp)), work=_EVALUATIONS * plan.work)


def _dense(q: Side, p: Side) -> dict[str, Any]:
    return {"symbolic": _symbolic(q, p, len(q) ** 3), "work": len(q) ** 3}


def _symbolic(q: Side, p: Side, work: float) -> bool:
    symbolic = q.model.symbolic or p.model.symbolic
    if symbolic:
        within_limit(int(work), _MAX_SYMBOLIC_WORK, "terms for a formula")
    return symbolic
