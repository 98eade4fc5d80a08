"""The likeliest ways for a Gaussian sample with missing cells to show a crossover.

A pair's correlation is a function of sums over the rows that hold it. So the I-projection onto a
crossover is ``Q = P exp(psi - Lambda)``, where ``psi`` adds one quadratic form if a row holds the
edge and another if it holds the pair. Linearised about a guess at ``Q``, the crossover is a half
space, whose projection is Cramér's tilt; repeating that converges in a few steps. Any tilt gives an
unbiased estimate, so its accuracy affects only the variance.

Correlations are taken on Fisher's scale, ``z = atanh(r)``. The arrays run over crossovers first.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array

_LINEARISATIONS, _BISECTIONS = 8, 40
#: Which of the edge and the pair a row holds, in each of the cases of `RowLaws`.
HELD = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


class Crossings(NamedTuple):
    """The events ``sign r(pair) >= least(|r(edge)|)``, which between them cover the errors."""

    #: The places of the edge's ends, then the pair's.
    ends: Array
    #: 1 or -1; or 0 where the pair stands for the edge's threshold, and has no information.
    signs: Array
    #: The nats by which the pair may trail the edge, and still win.
    allowances: Array

    def take(self, chosen: Array) -> "Crossings":
        return Crossings(*(each[chosen] for each in self))

    def leads(self, correlations: Array) -> Array:
        """How far each event is from failing, on Fisher's scale, at these two correlations."""
        edge, pair = correlations.T
        # The correlation that has the edge's information, less the allowance.
        least = np.sqrt(np.maximum(-np.expm1(np.log1p(-(edge**2)) + 2 * self.allowances), 0))
        threshold = np.sqrt(-np.expm1(-2 * np.maximum(self.allowances, 0)))
        overtaking = self.signs * np.arctanh(pair) - np.arctanh(least)
        return np.where(self.signs, overtaking, np.arctanh(threshold) - np.arctanh(np.abs(edge)))


class IncompleteTilts(NamedTuple):
    """For each crossing, the law ``Q`` of a row."""

    ends: Array
    #: ``[crossing, 2, 2, 2]``: ``psi`` adds ``v' form v / 2`` for the edge and the pair, if held.
    forms: Array
    #: ``Lambda = log E exp(psi)``, and the same within each case.
    cumulants: Array
    case_cumulants: Array
    #: ``D(Q || P)``.
    rates: Array
    #: The shares of rows that hold the edge and the pair, under ``Q``.
    held: Array

    def take(self, chosen: Array) -> "IncompleteTilts":
        return IncompleteTilts(*(each[chosen] for each in self))

    def covariances(self, covariance: Array, shares: Array) -> Array:
        """``[crossing, case, node, node]``, by Woodbury's identity."""
        forms, columns = _by_case(self.forms, case_masses(self.ends, shares)), covariance[self.ends]
        local = np.take_along_axis(columns, self.ends[:, None], axis=2)[:, None]
        change = np.linalg.solve(np.eye(4) - forms @ local, forms)
        return covariance + columns.mT[:, None] @ change @ columns[:, None]


def case_masses(ends: Array, shares: Array) -> Array:
    """The probability that a row holds neither pair, the edge alone, the pair alone, or both."""
    lost = shares[ends]
    same = ends[:, :2, None] == ends[:, None, 2:]
    in_edge, in_pair = same.any(axis=1), same.any(axis=2)
    common = np.where(in_pair, 1 - lost[:, :2], 1).prod(axis=1)
    edge = np.where(in_pair, 1, 1 - lost[:, :2]).prod(axis=1)
    pair = np.where(in_edge, 1, 1 - lost[:, 2:]).prod(axis=1)
    neither = 1 - common + common * (1 - edge) * (1 - pair)
    some = common * edge * (1 - pair), common * (1 - edge) * pair, common * edge * pair
    return np.column_stack([neither, *some])


def least_rates(crossings: Crossings, covariance: Array, shares: Array) -> Array:
    """A lower limit on each rate: one of the two correlations must move half of the way."""
    ends = crossings.ends
    gaps = np.maximum(-crossings.leads(covariance[ends[:, ::2], ends[:, 1::2]]), 0)
    held = ((1 - shares[ends[:, ::2]]) * (1 - shares[ends[:, 1::2]])).min(axis=1)
    # In a complete sample, moving z by g costs log cosh g.
    return -np.log1p(-held * np.tanh(gaps / 2) * np.tanh(gaps / 4))


def solved_tilts(crossings: Crossings, covariance: Array, shares: Array) -> IncompleteTilts:
    """The I-projection onto each event; the model itself where that lies in the event."""
    ends, masses = crossings.ends, case_masses(crossings.ends, shares)
    local = covariance[ends[:, :, None], ends[:, None]]
    variances, axes = np.linalg.eigh(local)  # It is singular where the pairs share a node.
    roots = (axes * np.sqrt(np.maximum(variances, 0))[:, None])[:, None]
    directions = np.column_stack([np.where(local[:, 0, 1] < 0, 1, -1), crossings.signs])
    tilted, moments = masses, np.broadcast_to(local[:, None], (len(ends), 4, 4, 4))
    for _ in range(_LINEARISATIONS):
        correlations, influences = _influences(tilted, moments)
        forms = influences * directions[..., None, None]
        slopes, turns = np.linalg.eigh(roots.mT @ _by_case(forms, masses) @ roots)
        strengths = _cramer_strengths(slopes, masses, -crossings.leads(correlations))
        tilted, case_cumulants, means = _tilted_cases(slopes, masses, strengths)
        scaled = roots @ turns / np.sqrt(1 - strengths[:, None, None] * slopes)[..., None, :]
        moments = scaled @ scaled.mT
    cumulants = np.log1p(np.vecdot(masses, np.expm1(case_cumulants)))
    forms, rates = forms * strengths[:, None, None, None], strengths * means - cumulants
    return IncompleteTilts(ends, forms, cumulants, case_cumulants, rates, tilted @ HELD)


def _influences(masses: Array, moments: Array) -> tuple[Array, Array]:
    """The two pairs' correlations, and the quadratic forms by which a row moves their ``z``."""
    held = masses @ HELD
    sums = np.einsum("kc,cp,kcpapb->kpab", masses, HELD, moments.reshape(-1, 4, 2, 2, 2, 2))
    scales = np.sqrt(np.einsum("kpaa->kpa", sums) / held[..., None])
    correlations = sums[..., 0, 1] / held / scales.prod(axis=2)
    forms = np.where(np.eye(2), -correlations[..., None, None], 1)
    forms /= scales[..., None] * scales[..., None, :]
    return correlations, forms / (held * (1 - correlations**2))[..., None, None]


def _by_case(forms: Array, masses: Array) -> Array:
    """The form on all four ends in each case; 0 in a case that never occurs."""
    whole = np.einsum("kpab,cp,pq->kcpaqb", forms, HELD, np.eye(2)).reshape(-1, 4, 4, 4)
    return whole * (masses > 0)[..., None, None]


def _tilted_cases(slopes: Array, masses: Array, strengths: Array) -> tuple[Array, Array, Array]:
    """Each case's mass and cumulant, and the form's mean, where ``slopes`` are its eigenvalues."""
    bends = strengths[:, None, None] * slopes
    cumulants = -np.log1p(-bends).sum(axis=2) / 2
    tilted = masses * np.exp(cumulants)
    tilted /= tilted.sum(axis=1, keepdims=True)
    return tilted, cumulants, np.vecdot(tilted, (slopes / (1 - bends)).sum(axis=2)) / 2


def _cramer_strengths(slopes: Array, masses: Array, wanted: Array) -> Array:
    """The multiple of each form under whose tilt its mean is ``wanted``, or 0 if it is more."""
    most = 1 / slopes.max(axis=(1, 2))
    # Bisection on the log odds of the share of the most, which resolves both ends.
    low, high = np.full(len(most), -40.0), np.full(len(most), 12.0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        short = _tilted_cases(slopes, masses, most / (1 + np.exp(-middle)))[2] < wanted
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return most / (1 + np.exp(-low))
