"""Any two Gaussian pairs: exact rates, which no search beats, and their certificates."""

import dataclasses
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import exponents as ex
from exponents.formulas.arithmetic import precise
from exponents.rates.gaussian import crossover as gaussian_crossover
from exponents.rates.gaussian.polynomials import Polynomial, X, Y, is_positive


def random_model(seed, size=4):
    """A covariance in which the edge (0, 1) leads, and the other pair."""
    rng = np.random.default_rng(seed)
    loadings = rng.standard_normal((size, size + seed % 3))
    matrix = np.corrcoef(np.hstack([loadings, -loadings]))
    pair, other = ((2, 3), [2, 3, 0, 1]) if size == 4 else ((0, 2), [0, 2, 1])
    if abs(matrix[0, 1]) < abs(matrix[pair]):
        matrix = matrix[np.ix_(other, other)]
    return ex.Gaussian(matrix), pair


def searched_rate(matrix, pair, starts, rng):
    """The least divergence that SLSQP finds over Cholesky factors, from random starts."""
    size, precision = len(matrix), np.linalg.inv(matrix)

    def covariance(point):
        factor = np.zeros((size, size))
        factor[np.tril_indices(size)] = point
        return factor @ factor.T

    def divergence(point):
        ratio = precision @ covariance(point)
        return (ratio.trace() - size - np.linalg.slogdet(ratio)[1]) / 2

    def lead(point):
        q = covariance(point)
        squares = q**2 / np.outer(q.diagonal(), q.diagonal())
        return squares[pair] - squares[0, 1]

    best, lower = math.inf, np.tril_indices(size)
    for _ in range(starts):
        start = (
            np.linalg.cholesky(matrix) @ (np.eye(size) + np.tril(rng.normal(0, 0.5, matrix.shape)))
        )[lower]
        constraint = {"type": "ineq", "fun": lambda point: lead(point) - 1e-10}
        point = minimize(divergence, start, constraints=constraint, method="SLSQP", tol=1e-12).x
        best = min(best, divergence(point)) if lead(point) >= 0 else best
    return best


def assert_no_search_beats(seed, size, starts):
    model, pair = random_model(seed, size)
    rate = ex.crossover_rate(model, (0, 1), pair)
    found = searched_rate(model.covariance, pair, starts, np.random.default_rng(seed))
    assert rate.certified
    assert found >= rate.value * (1 - 1e-9)
    # The value is not too low either: the minimiser is feasible and has that divergence.
    closest = rate.minimizer
    assert closest.mutual_information(*pair) >= closest.mutual_information(0, 1) * (1 - 1e-9)
    assert ex.divergence(closest, model).value == pytest.approx(rate.value, rel=1e-8)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([4, 4, 3]))
def test_no_search_from_many_starts_beats_an_exact_value(seed, size):
    assert_no_search_beats(seed, size, starts=3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100))
def test_no_long_search_beats_an_exact_value(seed):
    assert_no_search_beats(seed, 4, starts=20)


def test_branch_and_bound_finds_the_optimum_from_the_wrong_sign(monkeypatch):
    model = ex.GaussianTree.chain([0.5, 0.6, 0.7])
    right = ex.crossover_rate(model, (1, 2), (0, 3)).value
    monkeypatch.setattr(gaussian_crossover._DisjointPairs, "_descend", lambda *_: None)
    monkeypatch.setattr(gaussian_crossover._DisjointPairs, "_starts", lambda *_: [(0.3, -1.0)])
    rate = ex.crossover_rate(model, (1, 2), (0, 3))
    assert rate.certified
    assert rate.value == pytest.approx(right, rel=1e-10)


@pytest.mark.parametrize(
    ("edge", "pair"),
    [
        ("0.5", "0.2"),
        ("0.9", "0"),
        ("-0.999", "0.9"),
        ("3e-120", "-1e-120"),
        ("0.5", "0.4" + "9" * 30),
    ],
)
def test_independent_pairs_meet_halfway_on_fishers_scale(edge, pair):
    rate = ex.crossover_rate(
        ex.GaussianTree({(0, 1): edge, (2, 3): pair}), (0, 1), (2, 3), digits=40
    )
    mp = precise(400).library
    half = (mp.atanh(abs(mp.mpf(edge))) - mp.atanh(abs(mp.mpf(pair)))) / 2
    assert rate.certified
    assert abs(2 * mp.log(mp.cosh(half)) / rate.value - 1) < 1e-39


def test_four_nodes_tend_to_three_as_two_of_them_merge():
    model = ex.GaussianTree.chain([1 - Fraction(1, 10**24), 0.5, 0.6])
    disjoint, touching = (ex.crossover_rate(model, (1, 2), (u, 3)) for u in (0, 1))
    assert disjoint.certified
    assert disjoint.value == pytest.approx(touching.value, rel=1e-10)


@pytest.mark.slow
def test_a_nearly_singular_model_whose_multiplier_has_a_sharp_corner():
    upper = [0.9458828478337363, -0.962353429340606, 0.8705195477981287]
    upper += [-0.8223879320163118, 0.9830485686848723, -0.7042025659550842]
    matrix = np.eye(4)
    matrix[np.triu_indices(4, 1)] = matrix.T[np.triu_indices(4, 1)] = upper
    assert ex.crossover_rate(ex.Gaussian(matrix), (0, 1), (2, 3)).certified


def test_more_digits_extend_fewer():
    model = ex.GaussianTree.chain([0.5, 0.6, 0.7])
    few, many = (ex.crossover_rate(model, (1, 2), (0, 3), digits=digits) for digits in (30, 300))
    assert (few.kind, many.kind, few.multiplier > 0.5) == ("exact", "exact", True)
    assert abs(precise(60).number(few.value) / many.value - 1) < 1e-30


@pytest.mark.parametrize(("shift", "proven"), [(2.0**-200, True), (-(2.0**-200), False)])
def test_positivity_is_decided_exactly_at_a_minimum(shift, proven):
    tenth = Polynomial.constant(0.1)
    slope = Polynomial.constant(2.0**-90)
    bowl = (X - slope) * (X - slope) + Y * Y * (Polynomial.constant(1) + tenth * X)
    assert is_positive(bowl + Polynomial.constant(shift)) is proven


def test_a_dip_away_from_the_origin_is_not_called_positive():
    half = Polynomial.constant(0.5)
    assert not is_positive((X - half) * (X - half) + Y * Y - Polynomial.constant(1e-9))


@pytest.mark.parametrize(
    ("model", "pair", "digits"),
    [
        (ex.GaussianTree.chain([0.5, 0.6]), (0, 2), None),
        (ex.GaussianTree.chain([0.5, 0.6]), (0, 2), 50),
        (ex.GaussianTree.chain([1e-30, 1e-30]), (0, 2), None),
        (ex.GaussianTree.chain([1 - Fraction(1, 10**20), 0.5]), (0, 2), None),
        (ex.GaussianTree.chain([-0.7, 0.6]).with_noise(0.2), (0, 2), None),
        (ex.GaussianTree.chain([0.6, 0.3, 0.5]), (2, 3), None),
    ],
)
def test_a_certificate_proves_the_rate(model, pair, digits):
    certificate = ex.crossover_rate(model, (0, 1), pair, digits=digits).certificate
    assert certificate.check()
    low, high = map(precise(80).number, certificate.limits())
    value = ex.crossover_rate(model, (0, 1), pair, digits=70).value
    assert low - low / 10**69 <= value <= high
    assert high - low <= 2 * low / 10 ** (digits or 9)


def test_a_tampered_certificate_fails():
    good = ex.error_exponent(ex.GaussianTree.chain([0.5, 0.6])).certificate
    changes = [
        {"t": good.t * 0.99},
        {"t": 1.5},
        {"U": good.U * 1.01},
        {"U": -good.U},
        {"Q": good.P.astype(float)},
        {"Q": good.Q * 1.01},
        {"Q": np.triu(good.Q)},
        {"low": good.high},
        {"high": good.low},
    ]
    assert good.check()
    assert [dataclasses.replace(good, **change).check() for change in changes] == [False] * 9
