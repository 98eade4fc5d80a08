"""Approximate probabilities of error for large samples, refused where they cannot be trusted."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Link
from exponents.models.model import GaussianModel, Model
from exponents.models.projection import Projected
from exponents.models.tree import Tree
from exponents.probabilities.asymptotics.double_counting import double_counting
from exponents.probabilities.asymptotics.laplace import Term, discrete_term, gaussian_term
from exponents.probabilities.truth import Truth
from exponents.rates.closed_forms import ClosedForm, touching_rates
from exponents.rates.minimisers import Tilt, competitive_tilts, crossover_tilts
from exponents.results.probabilities import Probability

#: The largest relative size of the neglected terms at which an answer is given.
MAX_DOUBT = 0.25
_MAX_CROSSOVERS = 20_000
_MAX_CELLS = 1500


def asymptotic_probability(
    model: Model,
    n: int,
    *,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Link, Link] | None = None,
) -> Probability:
    """The Tandon-Tan-Zhu expansion where it applies, else a sum of Laplace terms."""
    if len(model.nodes) <= 2 and len(model.links) == len(model.nodes) - 1:
        notes = ("there is only one tree on so few nodes",)
        return Probability.between(0.0, 0.0, 0.0, "exact", "exact", n=n, notes=notes)
    tilts = _tilts(model, n, wrong_edges, crossover)
    terms = _terms(model, tilts, n, ties)
    logs = np.array([term.log for term in terms])
    rates = np.array([tilt.rate for tilt in tilts])
    shares, doubt = _shares(terms, n * rates)
    overlap = double_counting(model, tilts, shares, n) if doubt < math.inf else 0.0
    total = Term(float(logsumexp(logs)), doubt + overlap)
    note = "a sum over crossovers of Laplace's approximation"
    flip = _common_flip(model) if crossover is None and ties == "random" else None
    if flip is not None:
        expansion = tandon_tan_zhu(flip, model.forest.degrees, n)  # type: ignore[attr-defined]
        others = shares[rates > rates[0] * (1 + 1e-6)].sum()
        # Ranking by information errs a few percent more often, which the Laplace sum includes.
        apart = abs(expansion.log - total.log) if doubt < math.inf else math.inf
        if (neglected := max(expansion.doubt + others + overlap, apart)) <= MAX_DOUBT:
            total = Term(expansion.log, neglected)
            note = "the Tandon-Tan-Zhu expansion, derived for a learner that ranks agreement counts"
    if not total.doubt <= MAX_DOUBT:
        size = f"about {total.doubt:.0%}" if total.doubt < 10 else "many times"
        raise _refusal(f"at n = {n:,} its corrections are not small ({size} of the leading term)")
    notes = (f"{note}; neglected terms are of the order of {max(total.doubt, 0.01):.0%}",)
    log = total.log
    return Probability.from_logs(log, log, log, "approximation", "asymptotic", n=n, notes=notes)


def tandon_tan_zhu(flip: float, degrees: Array, n: int) -> Term:
    """``(2F - h) * sum of deg (deg - 1) / 2``, for one flip probability on every binary edge.

    Tandon, Tan and Zhu (2020), Theorem 2, as given in V. Y. F. Tan's talk "Learning tree models in
    noise" (2021), slides 13 and 14. The doubt is the size of its correction of order ``1/n``.
    """
    rate = float(touching_rates("binary", "exact", flip, flip))
    variance = flip * math.sqrt(4 * flip * (1 - flip)) * math.exp(rate)
    z = math.sqrt(flip / (1 - flip))
    tie_correction = (1 - 3 * variance) / (8 * variance * n)
    tail_correction = z * (1 + z) / (2 * (1 - z) ** 2 * variance * n)
    factor = (1 + tie_correction) * (2 * (1 - tail_correction) / (1 - z) - 1)
    triples = float(np.sum(degrees * (degrees - 1) / 2))
    if factor <= 0:
        return Term(-math.inf, math.inf)
    log = math.log(triples * factor) - n * rate - math.log(2 * math.pi * variance * n) / 2
    return Term(log, max(tie_correction, tail_correction))


def _common_flip(model: Any) -> float | None:
    """The flip probability, taken below 1/2, of a symmetric binary tree that has only one."""
    closed = ClosedForm.of(model, "exact")
    if closed is None or (closed.family, closed.states) != ("binary", 2):
        return None
    flips = {min(flip, 1 - flip) for flip in closed.parameters[model.forest.children].exact()}
    return float(flips.pop()) if len(flips) == 1 else None


def _refusal(reason: str, alternative: str = "importance") -> ValueError:
    return ValueError(f"method='asymptotic' is refused: {reason}; use method={alternative!r}")


def _tilts(
    model: Model, n: int, wrong_edges: int, crossover: tuple[Link, Link] | None
) -> Sequence[Tilt]:
    """Every minimiser that could add a noticeable share to the probability, cheapest first."""
    if crossover is not None:
        tilts = sorted(crossover_tilts(model, *crossover), key=lambda tilt: tilt.rate)
    elif not isinstance(model, Tree | Projected) or model.hidden:
        raise _refusal("it needs a true tree with no hidden nodes", "simulate")
    elif wrong_edges:
        raise _refusal("it covers single crossovers, so only wrong_edges=0")
    elif not model.forest.connected:
        raise _refusal("Chow-Liu never finds a forest, so the error does not decay", "simulate")
    elif isinstance(model, Projected) and not Truth(model).unique:
        raise _refusal("with several optimal trees an error may take two crossovers at once")
    else:
        window = 6 + math.log(len(model.nodes))
        tilts = competitive_tilts(model, window / n, limit=_MAX_CROSSOVERS)
    if len(tilts) >= _MAX_CROSSOVERS:
        raise _refusal(f"at n = {n:,} more than {_MAX_CROSSOVERS:,} crossovers compete")
    if not tilts:
        raise _refusal("the solver found no minimiser to expand around", "simulate")
    if tilts[0].rate <= 0:
        raise _refusal("the exponent is 0, so the error does not decay", "simulate")
    if n < 5 or max(tilt.joint.size for tilt in tilts) > _MAX_CELLS:
        raise _refusal(f"it needs n >= 5 and crossovers of at most {_MAX_CELLS:,} cells")
    return tilts


def _terms(model: Model, tilts: Sequence[Tilt], n: int, ties: str) -> list[Term]:
    """Each minimiser's term; equal problems, as in a star, are worked out once."""
    known: dict[Any, Term] = {}
    terms = []
    for tilt in tilts:
        axes = tuple(map(list(tilt.positions).index, (*tilt.edge, *tilt.pair)))
        key = axes, tilt.rate, tilt.joint.shape, tilt.joint.tobytes()
        if key not in known and isinstance(model, GaussianModel):
            known[key] = gaussian_term(tilt, n - 1)
        elif key not in known:
            known[key] = discrete_term(tilt, model.joint_at(tilt.positions) > 0, n, ties)
        terms.append(known[key])
    return terms


def _shares(terms: Sequence[Term], costs: Array) -> tuple[Array, float]:
    """Each term's share of the sum, and the doubt of the sum.

    However doubtful a term is, its crossover has a probability of about ``exp(-cost)`` at most.
    """
    logs, doubts = np.array([(term.log, term.doubt) for term in terms]).T
    if logs.max() == -math.inf:
        return np.zeros(len(terms)), math.inf
    shares, ceilings = softmax(logs), np.exp(np.minimum(-costs - logsumexp(logs), 100))
    errors = np.where(doubts < 1, shares * np.minimum(doubts, 1), np.maximum(ceilings, shares))
    return shares, float(errors.sum())
