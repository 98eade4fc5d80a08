"""The lemmas and theorems of docs/proofs.md, on random distributions."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from scipy.special import logsumexp, rel_entr

import exponents as ex
from exponents.probabilities.bounds.prefactors import DivergenceMoments
from exponents.rates.crossovers import Solver
from exponents.rates.discrete.exclusion import exclusion_region
from exponents.rates.discrete.relaxation import ChordBound
from exponents.rates.solutions import Effort
from tests.references import FRONTIER, discrete_model

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
shares = st.floats(0.01, 0.99)
# The number of nodes, the pair that faces the edge (0, 1), and the end of the convex range.
layouts = st.sampled_from([(3, (0, 2), 1.0), (4, (2, 3), 0.5)])


def table(rng, shape):
    return rng.dirichlet(np.ones(math.prod(shape))).reshape(shape)


def near(rng, q):
    moved = q * np.exp(rng.choice([0.05, 0.5, 2]) * rng.standard_normal(q.shape))
    return moved / moved.sum()


def margin(q, *axes):
    return q.sum(tuple(set(range(q.ndim)) - set(axes)), keepdims=True)


def density(q, u, v):
    return np.log(margin(q, u, v) / margin(q, u) / margin(q, v))


def lagrangian(q, p, t, edge, pair):
    return np.sum(q * (np.log(q / p) + t * (density(q, *edge) - density(q, *pair))))


def random_chain(rng, sizes):
    rows = {
        (v - 1, v): rng.dirichlet(np.ones(sizes[v]), sizes[v - 1]) for v in range(1, len(sizes))
    }
    return ex.DiscreteTree({0: table(rng, sizes[:1])}, rows)


@given(seeds, layouts, st.floats(0, 1))
def test_lagrangian_lies_above_its_tangent_by_a_share_of_the_divergence(rng, layout, share):
    """Lemmas 1 and 2, and Theorem 1."""
    nodes, pair, convex = layout
    p = table(rng, rng.integers(2, 4, nodes))
    r, t = near(rng, p), share * convex
    q, cells = near(rng, r), np.log(r / p) + t * (density(r, 0, 1) - density(r, *pair))
    value, spare = lagrangian(q, p, t, (0, 1), pair), max(1 - share, 1e-9)
    assert value >= np.sum(q * cells) + (1 - share) * rel_entr(q, r).sum() - 1e-12
    assert value >= -spare * logsumexp(-cells / spare, b=r) - 1e-8 >= cells.min() - 2e-8


@pytest.mark.parametrize(("t", "convex"), [(1.0, True), (1.1, False)])
def test_convexity_ends_at_one(t, convex):
    def at(step):
        q = (1 + step * np.einsum("i,j,k", [1, -1], [1, 1], [1, -1])) / 8
        return lagrangian(q, np.full((2, 2, 2), 1 / 8), t, (0, 1), (0, 2))

    assert (at(-0.3) + at(0.3) - 2 * at(0) > -1e-12) == convex


@given(seeds, st.floats(0, 1))
def test_a_distant_pair_costs_at_least_the_touching_one(rng, t):
    """Theorem 2, for the path u - i - j - k - v."""
    p = random_chain(rng, rng.integers(2, 4, 5)).joint()
    q = near(rng, p)
    touching = lagrangian(margin(q, 1, 2, 3), margin(p, 1, 2, 3), t, (1, 2), (1, 3))
    for pair in (0, 4), (1, 4), (0, 3):
        assert lagrangian(q, p, t, (1, 2), pair) >= touching - 1e-12


@given(seeds)
def test_screening_bound_is_below_the_rate(rng):
    """Theorem 3."""
    chain = random_chain(rng, rng.integers(2, 4, 3))
    edge, middle = chain.joint([0, 1]), chain.joint([1])
    alpha = chain.transitions[1, 2].min(axis=0).sum()
    kappa = 1 - np.linalg.norm(np.sqrt(edge / middle) @ middle)
    assert 0 < alpha * kappa <= ex.crossover_rate(chain, (0, 1), (0, 2)).low


def gallager_value(p, v, t):
    return -np.log((((p * v**t).sum(2) ** (1 / (1 + t))).sum(0) ** (1 + t)).sum())


@given(seeds, st.floats(0.05, 0.95))
def test_every_v_is_above_the_rate_and_every_u_below(rng, t):
    """Theorem 6."""
    chain = random_chain(rng, rng.integers(2, 4, 3))
    rate, p = ex.crossover_rate(chain, (0, 1), (0, 2)), chain.joint()
    q = near(rng, rate.minimizer.joint() + 1e-6)
    v, u = margin(q, 0, 2) / margin(q, 2), margin(q, 0, 1) / margin(q, 1)
    best = optimize.minimize_scalar(lambda t: -gallager_value(p, v, t), bounds=(0, 40))
    assert -best.fun >= rate.low * (1 - 1e-6) or best.x > 39
    assert -np.log(np.linalg.norm((p * u**-t).sum(1), 1 / (1 - t), axis=0).sum()) <= rate.high


@given(seeds, layouts, st.floats(0.01, 5), st.sampled_from([1e-3, 0.05, 0.5]))
def test_the_chord_bound_is_below_the_lagrangian_in_its_box(rng, layout, t, width):
    """Theorem 7, as the solver evaluates it."""
    nodes, (u, v), _ = layout
    p = table(rng, rng.integers(2, 4, nodes))
    q, bound = near(rng, p), ChordBound(p > 0, math.inf)
    confined = [(margin(q, u, v) / margin(q, v)).ravel(), margin(q, 0).ravel()]
    inside = np.concatenate(confined[: nodes - 2])[:, None]
    below, above = width * rng.random((2, *inside.shape))
    box = bound.whole_space()._replace(
        lower=np.maximum(inside - below, 0), upper=np.minimum(inside + above, 1)
    )
    duals = np.array([t, *np.log(table(rng, [p.shape[u]]))])[: len(box.duals), None]
    log_p = np.log(p).reshape(*p.shape[:2], -1, 1)
    least = bound.minimum(log_p, bound.simplices.chords(box, np), duals, np)
    distance = rel_entr(q.ravel(), least.q.ravel()).sum()
    assert lagrangian(q, p, t, (0, 1), (u, v)) >= least.value[0] + distance - 1e-12


@pytest.mark.parametrize("case", FRONTIER["crossovers"][:2])
def test_no_tie_in_an_exclusion_region_is_closer(case):
    """Theorem 8."""
    rng, model = np.random.default_rng(0), discrete_model(case)
    found = Solver(model).solve(tuple(case["edge"]), tuple(case["pair"]), Effort())
    p, best = model.joint(found.positions), found.solution.optima[0]
    region = exclusion_region(p, best, np)
    r, normal = best.joint, density(best.joint, 0, 1) - density(best.joint, 2, 3)

    def moved(along, direction):
        q = (region.roots + direction * region.radii / 2).reshape(p.shape) ** 2 + along * r * normal
        return q / q.sum()

    def lead(along, direction):
        q = moved(along, direction)
        return np.sum(q * (density(q, 0, 1) - density(q, 2, 3)))

    costs = [
        rel_entr(moved(optimize.brentq(lead, -0.1, 0.1, (direction,), 1e-16), direction), p).sum()
        for direction in rng.uniform(-1, 1, (50, p.size))
    ]
    assert min(costs) > best.rate


@given(st.floats(0.1, 0.95), st.floats(0.05, 0.95))
def test_gaussian_multiplier_is_below_one(a, b):
    lost = a * a * (1 - b * b) / (1 - a * a)
    s = optimize.brentq(lambda s: s**-3 - s - lost * (s - b), 1e-3, 1)
    w = 1 + s**-2 + lost
    rate = ex.crossover_rate(ex.GaussianTree.chain([a, b]), (0, 1), (0, 2))
    assert rate.multiplier == pytest.approx(w / (w + 2 * b / s), rel=1e-6)


@given(seeds, st.integers(1, 25), shares)
def test_moment_of_the_empirical_divergence(rng, n, s):
    """Lemma 5, for three cells."""
    lower, upper = np.triu_indices(n + 1)
    counts, p = np.column_stack([lower, upper - lower, n - upper]), table(rng, (3,))
    logs = stats.multinomial.logpmf(counts, n, p) + s * n * rel_entr(counts / n, p).sum(axis=1)
    assert logsumexp(logs) <= DivergenceMoments(ex.DiscreteTree.chain([0.1], 3), n).log(s, 0)


@given(st.integers(20, 200), st.floats(0.01, 0.75), st.integers(0, 3))
def test_moment_of_a_gaussian_regression(n, s, p):
    """Lemma 6: the bound exceeds the integral by no more than Stirling's remainder."""
    half = (n - p) / 2

    def integrand(y):
        chi_squared = (half - 1) * math.log(y / 2) - y / 2 - math.lgamma(half) - math.log(2)
        return math.exp(chi_squared + s * (y - n - n * math.log(y / n)) / 2)

    exact = math.log(integrate.quad(integrand, 0, 30 * n, points=[n])[0]) - p / 2 * math.log1p(-s)
    bound = DivergenceMoments(ex.GaussianTree.chain([0.5]), n + 1).log(s, p)
    assert exact - 1e-7 <= bound <= exact + 1 / (3 * (n - p))
