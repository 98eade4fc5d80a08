"""Approximate probabilities of error for large samples, refused where they cannot be trusted.

The probability of error is about the sum of those of the likeliest crossovers, each expanded around
its minimisers by `laplace`. Every term carries the relative size of what it neglects; with the
share of data sets that the sum counts twice, that decides whether an answer is given.
"""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.models.model import Model
from exponents.probabilities.asymptotics.double_counting import double_counting
from exponents.probabilities.asymptotics.laplace import AsymptoticTerm, discrete_term, gaussian_term
from exponents.probabilities.setting import ChowLiuProblem
from exponents.probabilities.truth import has_several_right_trees
from exponents.rates.closed_forms import touching_rates
from exponents.rates.minimisers import Tilt, crossover_tilts
from exponents.results.probabilities import Probability

#: The largest relative size of the neglected terms at which an answer is given.
MAX_NEGLECTED = 0.25
# Limits that keep a call to seconds: each crossover takes an eigendecomposition over its cells.
_MAX_CROSSOVERS = 20_000
_MAX_CELLS = 1500
# A crossover that is exp(-6) times as likely as the likeliest, for each node, is left out.
_LOG_WINDOW = 6
# The minimisers' rates are good to about this share, so n times them is not good to 1% for ever.
_RATE_ACCURACY = 1e-12


def asymptotic_probability(problem: ChowLiuProblem, n: int) -> Probability:
    """The Tandon-Tan-Zhu expansion where it applies, else a sum of Laplace terms."""
    model, tilts = problem.model, _tilts(problem, n)
    terms, rates = _terms(problem, tilts, n), np.array([tilt.rate for tilt in tilts])
    shares, neglected = _shares(terms, float(n) * (rates - problem.widest_penalty_gap(n)))
    overlap = double_counting(model, tilts, shares, n) if neglected < math.inf else 0.0
    total = AsymptoticTerm(float(logsumexp([term.log for term in terms])), neglected + overlap)
    note = "a sum over crossovers of Laplace's approximation"
    flip = _common_flip(model) if problem.crossover is None and problem.ties == "random" else None
    if flip is not None and neglected < math.inf:
        expansion = tandon_tan_zhu(flip, model.as_forest_model().forest.degrees, n)
        others = shares[rates > rates[0] * (1 + 1e-6)].sum()
        # Ranking by information errs a few percent more often, which the Laplace sum includes.
        apart = abs(expansion.log - total.log)
        if (neglected := max(expansion.neglected + others + overlap, apart)) <= MAX_NEGLECTED:
            total = AsymptoticTerm(expansion.log, neglected)
            note = "the Tandon-Tan-Zhu expansion, derived for a learner that ranks agreement counts"
    if not total.neglected <= MAX_NEGLECTED:
        size = f"about {total.neglected:.0%}" if total.neglected < 10 else "many times"
        raise _refusal(f"at n = {n:,} its corrections are not small ({size} of the leading term)")
    accuracy = f"neglected terms are of the order of {max(total.neglected, 0.01):.0%}"
    if -total.log * _RATE_ACCURACY > 0.01:
        accuracy = "at this depth only the leading digits of the logarithm are known"
    log, notes = total.log, (f"{note}; {accuracy}",)
    return Probability.from_logs(log, log, log, "approximation", "asymptotic", n=n, notes=notes)


def tandon_tan_zhu(flip: float, degrees: Array, n: int) -> AsymptoticTerm:
    """``(2F - h) * sum of deg (deg - 1) / 2``, for one flip probability on every binary edge.

    Tandon, Tan and Zhu (2020), Theorem 2, as given in V. Y. F. Tan's talk "Learning tree models in
    noise" (2021), slides 13 and 14. It neglects less than its correction of order ``1/n``.
    """
    rate = float(touching_rates("binary", "exact", flip, flip))
    variance = flip * math.sqrt(4 * flip * (1 - flip)) * math.exp(rate)
    z = math.sqrt(flip / (1 - flip))
    tie_correction = (1 - 3 * variance) / (8 * variance * n)
    tail_correction = z * (1 + z) / (2 * (1 - z) ** 2 * variance * n)
    factor = (1 + tie_correction) * (2 * (1 - tail_correction) / (1 - z) - 1)
    triples = float(np.sum(degrees * (degrees - 1) / 2))
    if factor <= 0:
        return AsymptoticTerm(-math.inf, math.inf)
    log = math.log(triples * factor) - n * rate - math.log(2 * math.pi * variance * n) / 2
    return AsymptoticTerm(log, max(tie_correction, tail_correction))


def _common_flip(model: Model) -> float | None:
    """The flip probability, taken below 1/2, of a symmetric binary tree that has only one."""
    edges = model.one_parameter_edges
    if edges is None or (edges.kind, edges.states) != ("flip", 2):
        return None
    children = model.as_forest_model().forest.children
    flips = {min(flip, 1 - flip) for flip in edges.values[children].exact()}
    return float(flips.pop()) if len(flips) == 1 else None


def _refusal(reason: str, alternative: str = "importance") -> ValueError:
    return ValueError(f"method='asymptotic' is refused: {reason}; use method={alternative!r}")


def _tilts(problem: ChowLiuProblem, n: int) -> Sequence[Tilt]:
    """Every minimiser that could add a noticeable share to the probability, cheapest first."""
    if problem.crossover is not None:
        tilts = crossover_tilts(problem.model, *problem.crossover)
        tilts = sorted(tilts, key=lambda tilt: tilt.rate)
    elif problem.wrong_edges:
        raise _refusal("it covers single crossovers, so only wrong_edges=0")
    elif not (model := problem.model.as_forest_model()).forest.connected:
        raise _refusal("Chow-Liu never finds a forest, so the error does not decay", "simulate")
    elif has_several_right_trees(model):
        raise _refusal("with several optimal trees an error may take two crossovers at once")
    else:
        window = (_LOG_WINDOW + math.log(len(model.nodes))) / n + 2 * problem.widest_penalty_gap(n)
        tilts = problem.tilts.within(window, _MAX_CROSSOVERS)
    if len(tilts) >= _MAX_CROSSOVERS:
        raise _refusal(f"at n = {n:,} more than {_MAX_CROSSOVERS:,} crossovers compete")
    if not tilts:
        raise _refusal("the solver found no minimiser to expand around", "simulate")
    if tilts[0].rate <= 0:
        raise _refusal("the exponent is 0, so the error does not decay", "simulate")
    if n < 5 or max(tilt.joint.size for tilt in tilts) > _MAX_CELLS:
        raise _refusal(f"it needs n >= 5 and crossovers of at most {_MAX_CELLS:,} cells")
    return tilts


def _terms(problem: ChowLiuProblem, tilts: Sequence[Tilt], n: int) -> list[AsymptoticTerm]:
    """Each minimiser's term; equal problems, as in a star, are worked out once."""
    known: dict[Hashable, AsymptoticTerm] = {}
    model, terms = problem.model, []
    for tilt in tilts:
        axes = tuple(map(list(tilt.positions).index, (*tilt.edge, *tilt.pair)))
        key = axes, tilt.rate, tilt.joint.shape, tilt.joint.tobytes()
        if key not in known and model.is_gaussian:
            known[key] = gaussian_term(tilt, n - 1)
        elif key not in known:
            possible = model.joint_at(tilt.positions) > 0
            gap = problem.penalty_gap(n, tilt.edge, tilt.pair)
            known[key] = discrete_term(tilt, possible, n, problem.ties, gap)
        terms.append(known[key])
    return terms


def _shares(terms: Sequence[AsymptoticTerm], costs: Array) -> tuple[Array, float]:
    """Each term's share of the sum, and the share that the sum neglects.

    However poor a term is, its crossover has a probability of about ``exp(-cost)`` at most.
    """
    logs, neglected = np.array([(term.log, term.neglected) for term in terms]).T
    if logs.max() == -math.inf:
        return np.zeros(len(terms)), math.inf
    shares, ceilings = softmax(logs), np.exp(np.minimum(-costs - logsumexp(logs), 100))
    errors = np.where(
        neglected < 1, shares * np.minimum(neglected, 1), np.maximum(ceilings, shares)
    )
    return shares, float(errors.sum())
