"""Divergences from log-probabilities, as sums of terms that are never negative.

With ``r = log(q / p)`` and ``h(x) = exp(x) - 1 - x``, and since both tables add up to 1,

    D(Q || P) = sum of q h(-r),
    1 - sum of q^t p^s = sum of q^t p^s (t h(s r) + s h(-t r)),    where s = 1 - t.

Each term is kept as a logarithm, so nothing cancels, underflows or overflows.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar, precise
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.latent_trees import LOG_DIGITS
from exponents.topics.divergences.rounding import LOST, Rounded, rounding

#: From ``log q``, ``log p`` and their difference, the logarithm of each cell's term.
LogTerms: TypeAlias = Callable[[Array, Array, Array], Array]

# Below this, eight terms of the series of h reach full precision; above, h loses under two digits.
_SERIES_RADIUS = 0.05
_SERIES = [1 / math.factorial(power) for power in range(9, 1, -1)]
# Past this, exp(x) swamps 1 + x.
_SWAMPING = 50.0
_CELLS_AT_ONCE = 2**18


def _log_weighted_h(logs: Array, x: Array, logs_plus_x: Array) -> Array:
    """``logs + log h(x)``. The caller gives ``logs + x``, which would cancel if both are huge."""
    small = 2 * np.log(np.abs(x)) + np.log(np.polyval(_SERIES, x))
    log_h = np.where(np.abs(x) < _SERIES_RADIUS, small, np.log(np.expm1(x) - x))
    return np.where(x > _SWAMPING, logs_plus_x, logs + log_h)


def log_ratios(log_q: Array, log_p: Array) -> Array:
    """``log(q / p)``, which is 0 where both are."""
    return np.subtract(log_q, log_p, out=np.zeros_like(log_q), where=log_q != log_p)


@np.errstate(all="ignore")
def divergence_log_terms(log_q: Array, log_p: Array, ratios: Array) -> Array:
    """The terms of ``D(Q || P)``."""
    return _log_weighted_h(log_q, -ratios, log_p)


@np.errstate(all="ignore")
def euclidean_log_terms(log_q: Array, log_p: Array, ratios: Array) -> Array:
    """The terms ``(q - p)^2 / (2 p)``."""
    larger = np.where(ratios > 0, log_q + ratios, log_p)
    return larger + 2 * np.log(-np.expm1(-np.abs(ratios))) - math.log(2)


def shortfall_log_terms(weight: Fraction) -> LogTerms:
    """The terms of ``1 - sum of Q^t P^(1 - t)``, where ``t`` is ``weight``."""
    # At an end, the least positive power still counts 0 for a state that one model forbids.
    t, s = max(float(weight), 1e-300), max(float(1 - weight), 1e-300)

    @np.errstate(all="ignore")
    def log_terms(log_q: Array, log_p: Array, ratios: Array) -> Array:
        geometric, finite = t * log_q + s * log_p, np.clip(ratios, -1e308, 1e308)
        return np.logaddexp(
            math.log(t) + _log_weighted_h(geometric, s * finite, log_q),
            math.log(s) + _log_weighted_h(geometric, -t * finite, log_p),
        )

    return log_terms


def log_sum(logs: Array) -> float:
    """The logarithm of the sum of the exponentials."""
    largest = float(logs.max())
    return largest + math.log(np.exp(logs - largest).sum()) if math.isfinite(largest) else largest


def from_log(log: float) -> Scalar:
    """``exp(log)``, with no limit on its size."""
    return precise(LOG_DIGITS).exp(log)


class LogTables:
    """The full tables of two discrete models, in logarithms."""

    def __init__(self, q: AlignedModel, p: AlignedModel) -> None:
        self.log_q, self.log_p = (model.log_table(range(len(model))).ravel() for model in (q, p))
        if all(model.ising is not None and not model.ising.has_field.any() for model in (q, p)):
            # Reversing all spins changes nothing, so half the states say all. That leaves cold
            # models with one dominant state.
            half = len(self.log_q) // 2
            self.log_q, self.log_p = (x[:half] + math.log(2) for x in (self.log_q, self.log_p))
        self._ratios = log_ratios(self.log_q, self.log_p)
        sizes = np.abs(np.nan_to_num([self.log_q, self.log_p], neginf=0)).max(0)
        #: The error of each of the ratios.
        self._noise = rounding() * (1 + sizes)
        self._derive_dominant_ratio()

    def _derive_dominant_ratio(self) -> None:
        """Where one cell holds nearly everything, its ``q - p`` is known best from the others'."""
        top = int(self.log_p.argmax())
        q, p = np.exp(self.log_q), np.exp(self.log_p)
        if min(q[top], p[top]) > 0.99:
            dominant, q[top], p[top] = p[top], 0, 0
            self._ratios[top] = math.log1p((p.sum() - q.sum()) / dominant)
            self._noise[top] = self._noise @ (q + p)

    def total(self, log_terms: LogTerms) -> Rounded:
        """The sum of the terms."""
        values, errors = [], []
        for start in range(0, len(self.log_q), _CELLS_AT_ONCE):
            cells = slice(start, start + _CELLS_AT_ONCE)
            log_q, log_p = self.log_q[cells], self.log_p[cells]
            ratios, noise = self._ratios[cells], self._noise[cells]
            terms = log_terms(log_q, log_p, ratios)
            values.append(log_sum(terms))
            errors.append(log_sum(_log_errors(terms, np.maximum(log_q, log_p), ratios, noise)))
        value, error = log_sum(np.array(values)), log_sum(np.array(errors))
        if math.isnan(value):
            return LOST
        return Rounded(math.inf) if value == math.inf else Rounded(from_log(value), from_log(error))


@np.errstate(all="ignore")
def _log_errors(log_terms: Array, log_larger: Array, ratios: Array, noise: Array) -> Array:
    """What noise in a log-ratio does to a term, which goes with its square while that is small."""
    moved = log_terms + np.log(noise * (1 + 2 / np.abs(ratios)))
    return np.where(np.abs(ratios) > noise, moved, log_larger + 2 * np.log(2 * noise))
