"""Crossover rates of raw products: Gaussians whose means and variances are known.

What one sample adds to the pair's lead is a quadratic form ``Z = x' M x / 2``, so
``E[exp(t Z)] = det(I - t M R)^(-1/2)``, with ``R`` the correlations. The rate is half the greatest
logarithm of that polynomial in ``t``. Products are ranked by size, so the pair may take either
sign. The Euclidean approximation has the variance of eqs. 4.51 to 4.53 of the thesis.
"""

import functools

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.cramer import Values, product_variance, touching_product_rate
from exponents.formulas.linear_algebra import invert
from exponents.formulas.precision import roundoff
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Link
from exponents.rates.crossovers import axes
from exponents.rates.rankings.solver import MOST_NODES, SCORE_ROUNDING, LinearSolver, ranks_by_size
from exponents.rates.rankings.swaps import AllPairs, NearbyPairs, PathStrengths, Swaps, SwapSource
from exponents.rates.solutions import Optimum
from exponents.runtime.checks import SolverError, within_limit

# Where the edge leads, no eigenvalue of M R is above this, and Z has no greater variance than that.
_SCALE, _MOST_VARIANCE = 2, 8
# A damped step gains about a third of a nat, and no rate that floats can state is above 400.
_MOST_STEPS = 5000
_STEPS_FOR_A_BOUND = 4


class ProductSolver(LinearSolver):
    """The size of the mean product of standardised Gaussians."""

    def score(self, link: Link, xp: Namespace) -> Scalar:
        return abs(self.model.joint_at(link, xp)[0, 1])

    def optima(self, edge: Link, pair: Link, xp: Namespace) -> list[Optimum]:
        correlations = self.model.joint_at(positions := axes(edge, pair), xp)
        own, other = np.zeros((2, *correlations.shape), dtype=np.int64)
        for form, link in ((own, edge), (other, pair)):
            u, v = map(positions.index, link)
            form[u, v] = form[v, u] = 1
        own = own if correlations[0, 1] > 0 else -own
        return [self._optimum(sign * other - own, correlations, xp) for sign in (1, -1)]

    def _optimum(self, form: Array, correlations: Array, xp: Namespace) -> Optimum:
        product = form.astype(correlations.dtype) @ correlations
        if self.method != "exact":
            trace, squares = product.trace(), (product * product.T).sum()
            return Optimum(trace**2 / (4 * squares), -trace / squares, correlations)
        t, excess = _highest_point(np.array(_determinant_coefficients(product)).tolist(), xp)
        return Optimum(
            xp.log1p(excess) / 2, t, functools.partial(_tilted, correlations, t * form, xp)
        )

    def swaps(self, constraints: EdgeConstraints, least_only: bool) -> SwapSource:
        forest, size = self.model.as_forest_model().forest, len(self.model.nodes)
        if (edges := self.model.one_parameter_edges) is None:
            within_limit(size, MOST_NODES, "nodes in a ranking of all pairs")
            correlations = self.model.joint_at(range(size))
            return AllPairs(forest, correlations, np.abs(correlations), constraints)
        sizes = np.abs(edges.values.floats)
        ranks = ranks_by_size(sizes if edges.values.rationals is None else edges.values.exact())
        paths = PathStrengths(sizes, ranks, np.positive, np.positive, False)
        return NearbyPairs(forest, paths, constraints, least_only)

    def widest_gap(self, rate: float, edges: Array) -> Array:
        variance = _MOST_VARIANCE if self.model.markov_tree is None else 2 + edges**2
        linear = _SCALE * rate if self.method == "exact" else 0
        return linear + np.sqrt(linear**2 + 2 * rate * variance) + SCORE_ROUNDING

    def lower_bounds(self, swaps: Swaps) -> Array:
        # In a tree the pair's own sign is the cheaper, and all strengths are given as positive.
        signs = (1, -1) if self.model.markov_tree is None else (1,)
        return np.min([self._bound(swaps, sign) for sign in signs], axis=0)

    def _bound(self, swaps: Swaps, sign: int) -> Array:
        lead = np.maximum(np.abs(swaps.edge) - sign * swaps.pair - SCORE_ROUNDING, 0)
        own_sign = np.where(swaps.edge < 0, -1, 1)
        ends = sign * own_sign * swaps.near * swaps.far - SCORE_ROUNDING
        if self.method != "exact":
            covariance = ends + sign * own_sign * swaps.to_near * swaps.to_far
            return lead**2 / (2 * product_variance(swaps.edge, swaps.pair, covariance))
        bounds = touching_product_rate(lead, ends, np)
        distant = (swaps.u != swaps.i) & (swaps.v != swaps.j) & (lead > 0)
        edge, pair, near, far, to_near, to_far = (each[distant] for each in swaps[4:])
        one = np.ones(len(edge))
        # The rows of M R, for the nodes i, j, u and v.
        own_rows = [[edge, one, to_near, far], [one, edge, near, to_far]]
        pair_rows = [[to_far, far, pair, one], [near, to_near, one, pair]]
        product = np.concatenate([-own_sign[distant] * own_rows, sign * np.array(pair_rows)])
        bounds[distant] = _chernoff_bounds(_determinant_coefficients(np.moveaxis(product, 2, 0)))
        return bounds


def _determinant_coefficients(matrix: Array) -> list[Array]:
    """Those of ``t, t^2, ...`` in ``det(I - t matrix)``, by Faddeev and LeVerrier's recursion."""
    coefficients, power = [], matrix
    for degree in range(1, matrix.shape[-1] + 1):
        coefficients.append(-power.trace(axis1=-2, axis2=-1) / degree)
        power = matrix @ power + matrix * np.expand_dims(coefficients[-1], (-2, -1))
    return coefficients


def _newton_step(coefficients: list[Values], t: Values, xp: Namespace) -> tuple[Values, Values]:
    """By how much the determinant exceeds 1 at ``t``, and a step towards its greatest value.

    Its logarithm is self-concordant, so this damped step never passes its first root.
    """
    terms = list(enumerate(coefficients, 1))
    excess = sum((c * t**k for k, c in terms), start=0 * t)
    slope = sum(k * c * t ** (k - 1) for k, c in terms) / (1 + excess)
    bend = sum(k * (k - 1) * c * t ** (k - 2) for k, c in terms[1:]) / (1 + excess)
    step = slope / (slope**2 - bend)
    return excess, step / (1 + xp.sqrt(slope * step))


def _highest_point(coefficients: list[Scalar], xp: Namespace) -> tuple[Scalar, Scalar]:
    """Where the determinant is greatest before its first root, and its excess over 1 there."""
    t = 0 * coefficients[0]
    for _ in range(_MOST_STEPS):
        excess, step = _newton_step(coefficients, t, xp)
        if step**2 <= roundoff(xp) * t**2:
            return t + step, excess
        t += step
    raise SolverError("the rate of a crossover of raw products did not converge")


def _chernoff_bounds(coefficients: list[Array]) -> Array:
    """Lower bounds on many rates, since any ``t`` before the first root gives one."""
    t = np.zeros(len(coefficients[0]))
    for _ in range(_STEPS_FOR_A_BOUND):
        t += _newton_step(coefficients, t, np)[1]
    return np.log1p(_newton_step(coefficients, t, np)[0] - _SCALE * t * SCORE_ROUNDING) / 2


def _tilted(correlations: Array, form: Array, xp: Namespace) -> Array:
    tilted = invert(invert(correlations, xp)[0] - form, xp)[0]
    return (tilted + tilted.T) / 2
