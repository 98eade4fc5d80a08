"""Estimates of divergences between discrete models that are too large to sum over.

Both models are sampled equally often, which samples their even mixture ``M``. The densities
``Q / M`` and ``P / M`` are at most 2, so neither model's rare states make a heavy tail.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from exponents.formulas.arithmetic import Array
from exponents.models.inference import row_log_likelihoods
from exponents.models.model import Seed
from exponents.models.tree import Tree
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.tally import Z95
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.divergences.annealing import annealed_limits

_CELLS_AT_ONCE = 2**21
# The mixture shows the Chernoff information only if about this many samples suit both models.
_LEAST_OVERLAP = 200


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    method: str = "simulate"
    kind: str = "estimate"
    notes: tuple[str, ...] = ()


def sampled_divergence(q: Side, p: Side, rng: Seed) -> Estimate:
    """``D(Q || P) = E_M[q log(q / p) - q + p]``, whose terms are never negative."""
    ratios = _log_ratios(q, p, np.random.default_rng(rng))
    if (ratios == np.inf).any():
        return Estimate(math.inf, math.inf, math.inf, kind="exact")
    terms = 2 * (expit(ratios) * np.where(ratios == -np.inf, 0, ratios) - np.tanh(ratios / 2))
    mean, margin = _mean_and_margin(terms)
    notes = ("infinite instead if the first model allows a rare state that the second forbids",)
    return Estimate(
        mean, max(0.0, mean - margin), mean + margin, notes=notes if _may_forbid(p) else ()
    )


def _may_forbid(side: Side) -> bool:
    lacks_states = any(len(codes) < side.sizes[node] for node, codes in side.codes.items())
    return lacks_states or not getattr(side.model, "clean", side.model).flat.all()


def sampled_chernoff(q: Side, p: Side, rng: Seed) -> tuple[Estimate, float]:
    """The Chernoff information, and the best power of Q."""
    from scipy.optimize import minimize_scalar

    rng = np.random.default_rng(rng)
    ratios = _log_ratios(q, p, rng)
    first, second = log_expit(ratios), log_expit(-ratios)

    def geometric(t: float) -> Array:
        return 2 * np.exp(t * first + (1 - t) * second)

    def shortfall(t: float) -> Array:
        """Terms of ``1 - sum Q^t P^(1 - t)``, which keep their precision when the sum is near 1."""
        return 2 * (t * np.exp(first) + (1 - t) * np.exp(second)) - geometric(t)

    close = geometric(0.5).mean() > 0.5
    t = minimize_scalar(
        lambda t: -shortfall(t).mean() if close else geometric(t).mean(), bounds=(0, 1)
    ).x
    if geometric(t).sum() < _LEAST_OVERLAP:
        return _annealed(q, p, ratios, rng)
    mean, margin = _mean_and_margin(shortfall(t) if close else 1 - geometric(t))
    value, low, high = (max(0.0, -math.log1p(-x)) for x in (mean, mean - margin, mean + margin))
    return Estimate(value, low, high), float(t)


def _annealed(q: Side, p: Side, ratios: Array, rng: np.random.Generator) -> tuple[Estimate, float]:
    if not (q.markov and p.markov):
        raise OutOfReach(
            "the models are too far apart for plain sampling, and annealing needs two trees "
            "without hidden nodes or noise; divergence and j_divergence remain available"
        )
    # Annealing runs over the states that both allow, and these are their shares of Q and of P.
    shared = np.isfinite(ratios).sum(1)
    if shared.min() < _LEAST_OVERLAP:
        raise OutOfReach(
            "nearly every sample of one model is impossible in the other, so sampling cannot "
            "find the Chernoff information; fit the trees with a pseudocount"
        )
    starts = (rows[np.isfinite(_log_ratio(q, p, rows))] for rows in _batches(p, rng, None))
    ends = np.log(shared / ratios.shape[1])
    doubt = Z95 * math.sqrt(max(1 / shared - 1 / ratios.shape[1]))
    low, value, high, t = annealed_limits(q, p, starts, ends, rng)
    return Estimate(value, max(0.0, low - doubt), high + doubt, "annealing"), t


def _mean_and_margin(terms: Array) -> tuple[float, float]:
    """For one row of terms a model. The margin also allows for a term that no sample showed."""
    spread = Z95 * math.sqrt(terms.var(1, ddof=1).sum() / terms.shape[1]) / 2
    return float(terms.mean()), math.hypot(spread, np.abs(terms).max() / terms.size)


def _log_ratios(q: Side, p: Side, rng: np.random.Generator) -> Array:
    """``log Q / P`` for samples of Q, in the first row, and of P."""
    n = int(np.clip(1e7 / len(p.model.nodes), 2000, 10**5))
    return np.array(
        [np.concatenate([_log_ratio(q, p, x) for x in _batches(side, rng, n)]) for side in (q, p)]
    )


def _batches(side: Side, rng: np.random.Generator, n: int | None) -> Iterator[Array]:
    """``n`` samples, or samples without end, a batch at a time."""
    done, step = 0, max(1, _CELLS_AT_ONCE // len(side.model.nodes))
    while n is None or done < n:
        yield side.sample(step if n is None else min(step, n - done), rng)
        done += step


def _log_ratio(q: Side, p: Side, rows: Array) -> Array:
    return _log_likelihoods(q, rows) - _log_likelihoods(p, rows)


def _log_likelihoods(side: Side, rows: Array) -> Array:
    tree, positions = _as_tree(side)
    evidence = np.full((len(rows), len(tree.nodes)), -1, dtype=np.int16)
    evidence[:, positions], foreign = rows, np.zeros(len(rows), dtype=bool)
    for node, codes in side.codes.items():
        own = np.full(side.sizes[node], -1)
        own[codes] = range(len(codes))
        evidence[:, positions[node]] = own[rows[:, node]]
        foreign |= own[rows[:, node]] < 0
    return np.where(foreign, -np.inf, row_log_likelihoods(tree, evidence))


def _as_tree(side: Side) -> tuple[Any, list[int]]:
    """A tree with the side's distribution, and where the compared nodes stand in it."""
    model = side.model
    if isinstance(model, Tree):
        return model, side.positions
    if not hasattr(model, "latent"):
        raise ValueError(
            f"this {type(model).__name__} has more than 2**24 states and is not a tree, so its "
            "divergences are out of reach"
        )
    return model.latent, [len(model.nodes) + position for position in side.positions]
