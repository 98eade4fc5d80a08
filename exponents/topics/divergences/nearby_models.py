"""Discrete models that are equal, or nearly equal, factor by factor.

Subtracting their tables would leave only rounding. But if each factor of Q is ``exp(r_i)`` times
that of P, and M lies geometrically half way, then by the midpoint rule

    R(x) = log Q(x) / P(x) = E_M[sum of r_i | x] - E_M[sum of r_i] + O(r^3).

The ``r_i`` come from the exact parameters, and the conditional mean from one sum over the hidden
nodes, by the complex-step derivative. Each measure is then a series in the moments of ``R``.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Scalar, precise
from exponents.formulas.elimination import Factor, Scope
from exponents.models.ising.model import IsingModel
from exponents.models.parameters import Numbers
from exponents.topics.divergences.aligned_models import AlignedModel, summed_out
from exponents.topics.divergences.rounding import LOST, Rounded, rounding

# So small a step changes no digit of the real part.
_COMPLEX_STEP = 1e-20
# Past this sum of log-ratios, the neglected terms are larger than the rounding of full tables.
_GREATEST_GAP = 1e-3


class LogRatioMoments(NamedTuple):
    """The variance and the third moment of ``R``, and the error of that variance."""

    variance: Scalar
    third: Scalar
    error: Scalar

    def divergence(self) -> Rounded:
        return Rounded(self.variance / 2 + self.third / 12, self.error / 2)

    def euclidean(self) -> Rounded:
        return Rounded(self.variance / 2 + self.third / 4, self.error / 2)

    def chernoff(self) -> Rounded:
        weight = 0.5 + self.third / (24 * self.variance) if self.variance > 0 else 0.5
        return Rounded(self.variance / 8, self.error / 8, float(weight))


_UNKNOWN = LogRatioMoments(LOST.value, LOST.value, LOST.error)


def log_ratio_moments(q: AlignedModel, p: AlignedModel) -> LogRatioMoments:
    """The moments; their error is infinite unless the models are near in every factor."""
    if (pairs := _paired_factors(q, p)) is None:
        return _UNKNOWN
    xp, middles, ratios = precise(BEYOND_FLOATS), {}, {}
    for scope, (first, second) in pairs.items():
        allowed = np.asarray(first != 0)
        if (allowed != np.asarray(second != 0)).any():
            return _UNKNOWN
        ratio = xp.log(np.where(allowed, first, 1) / np.where(allowed, second, 1))
        ratios[scope] = np.where(allowed, ratio - ratio[allowed][0], 0)  # Constants cancel.
        middle = xp.sqrt(first * second)
        middles[scope] = (middle / middle.max()).astype(float)
    gap = sum(np.abs(ratio).max() for ratio in ratios.values())
    if not 1e10 * rounding(xp) < gap < _GREATEST_GAP:
        return _UNKNOWN
    factors = [
        (scope, middles[scope] * (1 + 1j * _COMPLEX_STEP * (ratio / gap).astype(float)))
        for scope, ratio in ratios.items()
    ]
    table = summed_out(factors, len(q), xp).ravel()  # Only NumPy's factors would be logarithms.
    table = table[table.real > 0]
    shares, means = table.real / table.real.sum(), table.imag / table.real / _COMPLEX_STEP
    means -= shares @ means
    variance, third = float(shares @ means**2), float(shares @ means**3)
    noise = rounding() + gap**2
    error = gap**2 * noise * (2 * variance**0.5 + noise)
    return LogRatioMoments(gap**2 * variance, gap**3 * third, error)


def _paired_factors(q: AlignedModel, p: AlignedModel) -> dict[Scope, tuple[Array, Array]] | None:
    """The two tables of each scope, with ones where a model has none; None if they do not pair."""
    xp = precise(BEYOND_FLOATS)
    if q.codes or (ours := q.factors(xp)) is None or (theirs := p.factors(xp)) is None:
        return None
    if _sizes(ours) != _sizes(theirs):
        return None
    first, second = dict(ours), dict(theirs)
    ones = {scope: table * 0 + 1 for scope, table in (first | second).items()}
    return {scope: (first.get(scope, one), second.get(scope, one)) for scope, one in ones.items()}


def _sizes(factors: list[Factor]) -> set[tuple[int, int]]:
    return {pair for scope, table in factors for pair in zip(scope, table.shape, strict=True)}


def differing_nodes(q: AlignedModel, p: AlignedModel) -> set[int] | None:
    """Compared nodes whose values decide ``Q / P``, as far as the parameters show it.

    None means that they show nothing. That is so except for equal models, for two Ising models,
    and for two trees that are written alike and have no hidden node.
    """
    if q.positions != p.positions or q.codes:
        return None
    if (
        q.ising is not None
        and p.ising is not None
        and len(q) == len(q.ising.nodes) == len(p.ising.nodes)
    ):
        changes = _ising_terms(q.ising) ^ _ising_terms(p.ising)
        return {node for nodes, _ in changes for node in nodes}
    first, second = q.model.markov_tree, p.model.markov_tree
    if first is None or second is None or not len(q) == len(first.nodes) == len(second.nodes):
        return set() if q.model is p.model or q.model == p.model else None
    parents = first.forest.parents
    if q.positions != list(range(len(q))) or (parents != second.forest.parents).any():
        return None
    if first.is_gaussian:
        one, other = first.as_gaussian_tree(), second.as_gaussian_tree()
        moved = _unequal(one._scales, other._scales) | (one.means != other.means)
        changed = _unequal(one.rho, other.rho) | moved | (moved[parents] & (parents >= 0))
    else:
        ours, theirs = first.as_discrete_tree(), second.as_discrete_tree()
        if len(ours.given_numbers) != len(theirs.given_numbers):
            return None
        changed = _unequal(ours.given_numbers, theirs.given_numbers)
        if len(changed) > len(parents):  # One number per cell, not one flip per node.
            changed = np.logical_or.reduceat(changed, ours.offsets[:-1])
    return {*np.flatnonzero(changed).tolist(), *parents[changed].tolist()} - {-1}


def _ising_terms(model: IsingModel) -> set[tuple[Scope, Scalar]]:
    """The nodes and the exact size of each field and coupling."""
    scopes = [*((node,) for node in range(len(model.nodes))), *map(tuple, model.links.tolist())]
    return set(
        zip(scopes, [*model.node_fields.exact(), *model.link_couplings.exact()], strict=True)
    )


def _unequal(first: Numbers, second: Numbers) -> Array:
    if first.rationals is None and second.rationals is None:
        return first.floats != second.floats
    return np.asarray(first.exact() != second.exact(), dtype=bool)
