"""Crossover rates of raw products: Gaussians whose means and variances are known.

What one sample adds to the pair's lead is a quadratic form ``Z = x' M x / 2``, so
``E[exp(t Z)] = det(I - t M R)^(-1/2)``, with ``R`` the correlations. The rate is half the greatest
logarithm of that polynomial in ``t``. Products are ranked by size, so the pair may take either
sign. The Euclidean approximation has the variance of eqs. 4.51 to 4.53 of the thesis.
"""

import functools

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.cramer import bernstein_bound, product_variance, touching_product_rate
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
        t, excess = _highest_point(_determinant_coefficients(product), xp)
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
        orientation = sign * np.where(swaps.edge < 0, -1, 1)
        ends = orientation * swaps.near * swaps.far - SCORE_ROUNDING
        variance = product_variance(swaps.edge, swaps.pair, ends + orientation * swaps.crossed)
        if self.method != "exact":
            return bernstein_bound(lead, variance, 0)
        touching = (swaps.u == swaps.i) | (swaps.v == swaps.j)
        distant = bernstein_bound(lead, variance, _SCALE)
        return np.where(touching, touching_product_rate(lead, ends, np), distant)


def _determinant_coefficients(matrix: Array) -> list[Scalar]:
    """Those of ``t, t^2, ...`` in ``det(I - t matrix)``, by Faddeev and LeVerrier's recursion."""
    coefficients, power = [], matrix
    for degree in range(1, len(matrix) + 1):
        coefficients.append(-power.trace() / degree)
        power = matrix @ power + matrix * coefficients[-1]
    return coefficients


def _highest_point(coefficients: list[Scalar], xp: Namespace) -> tuple[Scalar, Scalar]:
    """Where the determinant is greatest before its first root, and by how much it exceeds 1 there.

    Its logarithm is self-concordant, so damped Newton steps never pass that root.
    """
    t, terms = 0 * coefficients[0], list(enumerate(coefficients, 1))
    for _ in range(_MOST_STEPS):
        excess = sum(c * t**k for k, c in terms)
        slope = sum(k * c * t ** (k - 1) for k, c in terms) / (1 + excess)
        curvature = slope**2 - sum(k * (k - 1) * c * t ** (k - 2) for k, c in terms[1:]) / (
            1 + excess
        )
        if (step := slope / curvature) ** 2 <= roundoff(xp) * t**2:
            return t + step, excess
        t += step / (1 + xp.sqrt(slope * step))
    raise SolverError("the rate of a crossover of raw products did not converge")


def _tilted(correlations: Array, form: Array, xp: Namespace) -> Array:
    tilted = invert(invert(correlations, xp)[0] - form, xp)[0]
    return (tilted + tilted.T) / 2
