"""The probability of one crossover near one of its minimisers, by Laplace's method.

Seen from the minimiser ``Q``, in coordinates in which the Fisher information is the identity, the
boundary ``I_e = I_f`` has a normal of length ``sigma`` and a Hessian ``H`` along it. Then

    P ~ exp(-n J) / (t sigma sqrt(2 pi n det(1 + t H)))

This is Bahadur and Rao's prefactor, divided by a term for the curvature of the boundary.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from exponents.formulas.arithmetic import Array
from exponents.rates.minimisers import Tilt

# Poisson's terms fall like the inverse square of their number, or faster.
_HARMONICS = np.arange(1, 201)
# A characteristic function this close to 1 is 1 but for rounding, which a large n would magnify.
_ON_LATTICE = 1e-13
# With fewer samples expected in a cell, Stirling's series says nothing.
_LEAST_EXPECTED_COUNT = 1e-3


@dataclass(frozen=True)
class AsymptoticTerm:
    """The logarithm of an approximate probability, and the relative size of what it leaves out."""

    log: float
    neglected: float


UNKNOWN = AsymptoticTerm(-math.inf, math.inf)


def discrete_term(tilt: Tilt, possible: Array, n: int, ties: str, gap: float) -> AsymptoticTerm:
    """The term of a discrete minimiser, whose pair wins even where it trails by ``gap`` nats.

    ``possible`` marks the cells that the model can fill.
    """
    q, states = tilt.joint[possible], np.argwhere(possible)
    if not (math.isfinite(tilt.multiplier) and n * q.min() > _LEAST_EXPECTED_COUNT):
        return UNKNOWN
    root, density, hessian = np.sqrt(q), np.zeros(len(q)), np.zeros((len(q), len(q)))
    for sign, axes in _margins(tilt):
        same = (states[:, None, axes] == states[None, :, axes]).all(axis=2)
        mass = same @ q
        density += sign * np.log(mass)
        hessian += sign * same * np.outer(root / mass, root)
    level = np.eye(len(q)) - np.outer(root, root)
    smooth, curvatures = _smooth_term(tilt, n, density * root, level @ hessian @ level)
    if smooth is UNKNOWN:
        return UNKNOWN
    lattice_factor, tied = _lattice(q, density, curvatures, tilt.multiplier, n)
    neglected = smooth.neglected + _sparseness(tilt, n) + (0.0 if ties == "random" else tied)
    if gap:
        # The rate falls by t * gap. Its curvature, and the lattice's new phase, are left out.
        moved = abs(gap) * (n * abs(gap) / 2 + 1 / tilt.multiplier) / (q @ density**2)
        neglected += moved + abs(lattice_factor - 1)
        return AsymptoticTerm(smooth.log + tilt.multiplier * n * gap, neglected)
    return (
        AsymptoticTerm(smooth.log + math.log(lattice_factor), neglected)
        if lattice_factor > 0
        else UNKNOWN
    )


def gaussian_term(tilt: Tilt, n: int) -> AsymptoticTerm:
    """The term of a Gaussian minimiser, for a scatter matrix with ``n`` degrees of freedom."""
    factor, size = np.linalg.cholesky(tilt.joint), len(tilt.joint)
    signs, axes = zip(*_margins(tilt), strict=True)
    # Each margin projects onto the span of its one or two rows of the factor.
    first, last = (factor[[each[end] for each in axes]] for end in (0, -1))
    first /= np.sqrt(np.vecdot(first, first))[:, None]
    last -= np.vecdot(last, first)[:, None] * first
    weights = [len(each) - 1 for each in axes] / np.vecdot(last, last).clip(np.finfo(float).tiny)
    projections = first[:, :, None] * first[:, None]
    projections += weights[:, None, None] * last[:, :, None] * last[:, None]
    normal = -np.einsum("m,mab->ab", signs, projections).ravel() / math.sqrt(2)
    hessian = np.einsum("m,mac,mbd->abcd", signs, projections, projections)
    # Only symmetric matrices are directions.
    hessian = (hessian + hessian.transpose(1, 0, 2, 3)).reshape(size**2, -1) / 2
    smooth = _smooth_term(tilt, n, normal, hessian)[0]
    return AsymptoticTerm(smooth.log, smooth.neglected + size / n)


def _margins(tilt: Tilt) -> list[tuple[int, list[int]]]:
    """The signs and axes of the negative entropies that add up to ``I_e - I_f``."""
    margins = []
    for sign, link in ((1, tilt.edge), (-1, tilt.pair)):
        u, v = map(list(tilt.positions).index, link)
        margins += [(sign, [u, v]), (-sign, [u]), (-sign, [v])]
    return margins


def _smooth_term(tilt: Tilt, n: int, normal: Array, hessian: Array) -> tuple[AsymptoticTerm, Array]:
    """The term without lattice effects, and the eigenvalues of the Hessian along the boundary."""
    t, sigma, distance = tilt.multiplier, np.linalg.norm(normal), math.sqrt(2 * n * tilt.rate)
    if not t * sigma * distance > 0:
        return UNKNOWN, normal
    along = np.eye(len(normal)) - np.outer(normal, normal) / sigma**2
    curvatures = np.linalg.eigvalsh(along @ hessian @ along)
    eigenvalues = 1 + t * curvatures
    if eigenvalues[0] <= 0:
        return UNKNOWN, curvatures
    # The normal tail has the same leading term, and is exact for a flat boundary.
    flat = log_ndtr(-distance) + math.log(distance / (t * sigma * math.sqrt(n)))
    corrections = t * curvatures / eigenvalues
    neglected = (0.5 + np.sum(corrections**2) + np.sum(corrections) ** 2 / 2) / distance**2
    return AsymptoticTerm(float(flat - np.log(eigenvalues).sum() / 2), float(neglected)), curvatures


def _sparseness(tilt: Tilt, n: int) -> float:
    """The sum of the reciprocal counts in the two pair tables, on which Stirling's series runs."""
    total = 0.0
    for _, axes in _margins(tilt)[::3]:
        table = tilt.joint.sum(tuple(set(range(tilt.joint.ndim)) - set(axes)))
        total += np.sum(1 / table[table > 0]) / n
    return total / 4


def _lattice(q: Array, density: Array, curvatures: Array, t: float, n: int) -> tuple[float, float]:
    """The factor by which a lattice changes the probability, and roughly the share of exact ties.

    Where ``S_e - S_f`` takes equally spaced values, as in symmetric models, its characteristic
    function returns to modulus 1, and each return adds a term to Poisson's summation formula.
    Elsewhere its ``n``-th power vanishes and the factor is 1.
    """
    gaps = np.abs(density[:, None] - density)
    span = gaps.flat[np.argmax(np.outer(q, q) * gaps**2)]
    frequencies = 2 * math.pi / span * _HARMONICS
    values = np.exp(-1j * np.outer(frequencies, density)) @ q
    moduli = np.where(np.abs(values) > 1 - _ON_LATTICE, 1, np.abs(values))
    # The mean of S_e - S_f is 0 at a minimiser, so on an exact lattice the phase is rounding too.
    phases = np.where(np.abs(values - 1) < math.sqrt(_ON_LATTICE), 0, np.angle(values))
    returns = moduli ** float(n) * np.exp(1j * float(n) * phases)
    points = t + 1j * frequencies
    curved = np.sqrt((1 + t * curvatures) / (1 + np.outer(points, curvatures))).prod(axis=1)
    lattice_factor = 1 + 2 * np.sum(returns * curved * t / points).real
    tied = abs(returns[0]) * t * span**2 / math.sqrt(2 * math.pi * n * (q @ density**2))
    return float(lattice_factor), float(tied)
