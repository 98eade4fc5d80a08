"""Derived formulas equal the numeric layer, with its rearranged forms, to 30 digits."""

import itertools
import pickle

import mpmath
import numpy as np
import pytest
import sympy
from sympy import Rational

import exponents as ex

SYMBOLS = sympy.symbols("x y z")
GAUSSIAN, DISCRETE = ex.GaussianTree, ex.DiscreteTree
CLOSED_FORMS = [
    (GAUSSIAN, "exact"),
    (GAUSSIAN, "euclidean"),
    (GAUSSIAN, "unit-variance"),
    (DISCRETE, "exact"),
    (DISCRETE, "euclidean"),
]


def points(least, count):
    """Random valid values: of either sign, or on either side of 1/2."""
    drawn = np.random.default_rng(count).integers(least * 1008 + 1, 1009, (count, len(SYMBOLS)))
    return [[Rational(int(k), 1009) for k in row] for row in drawn]


def assert_agree(question, build, values):
    formula = question(build(*SYMBOLS)).value
    for point in values:
        derived = formula.xreplace(dict(zip(SYMBOLS, point, strict=True))).evalf(40, maxn=500)
        number = sympy.Float(question(build(*point), digits=35).value, 40)
        assert abs(derived - number) <= number * Rational(1, 10**30), point


def rate_of(edge, pair, method):
    return lambda model, **more: ex.crossover_rate(model, edge, pair, method=method, **more)


def exponent_by(method):
    return lambda model, **more: ex.error_exponent(model, method=method, **more)


def least_of(family):
    return -1 if family is GAUSSIAN else 0


@pytest.mark.parametrize(("family", "method"), CLOSED_FORMS)
@pytest.mark.parametrize(("edge", "pair"), [((0, 1), (0, 2)), ((3, 2), (0, 3)), ((0, 2), (0, 3))])
def test_rates_along_a_path(family, method, edge, pair):
    values = points(least_of(family), 4)
    assert_agree(rate_of(edge, pair, method), lambda *p: family.chain(p), values)


@pytest.mark.parametrize(("family", "method"), CLOSED_FORMS)
def test_rates_near_the_limits(family, method):
    tiny = Rational(1, 10**12)
    weak = tiny if family is GAUSSIAN else Rational(1, 2) + tiny
    values = [(*two, 0) for two in itertools.product([weak, 1 - tiny], repeat=2)]
    assert_agree(rate_of((0, 1), (0, 2), method), lambda *p: family.chain(p[:2]), values)


@pytest.mark.parametrize(("family", "method"), [f for f in CLOSED_FORMS if f[1] != "exact"])
@pytest.mark.parametrize(("edge", "pair"), [((1, 2), (0, 3)), ((0, 1), (2, 3)), ((0, 1), (1, 3))])
def test_approximations_for_any_two_pairs(family, method, edge, pair):
    values = points(least_of(family), 4)
    assert_agree(rate_of(edge, pair, method), lambda *p: family.chain(p), values)


@pytest.mark.parametrize(("family", "method"), CLOSED_FORMS)
@pytest.mark.parametrize("shape", ["chain", "star"])
def test_exponents(family, method, shape):
    values = points(least_of(family), 3)
    assert_agree(exponent_by(method), lambda *p: getattr(family, shape)(p), values)


def skewed(x, y, z):
    channel = [[1 - y, y], [z, 1 - z]]
    return ex.DiscreteTree({0: [x, 1 - x]}, {(0, 1): channel, (1, 2): [[1, 0], [z, 1 - z]]})


@pytest.mark.parametrize(
    "build",
    [
        skewed,
        lambda x, y, z: DISCRETE.chain([x, y, z], n_states=3),
        lambda x, y, z: DISCRETE.chain([x, 0, y]),
        lambda x, y, z: DISCRETE.chain([x, y]).with_noise([0, z, 0]),
        lambda x, y, z: GAUSSIAN.chain([x, -y]).with_noise([0, z, 0]),
        lambda x, y, z: GAUSSIAN.star([x, 0.5, -0.7, x * y]),
        lambda x, y, z: GAUSSIAN({(0, 1): 0.3, (1, 2): 0.8, (2, 3): 0.9}, scales=x),
    ],
    ids=["skewed", "three states", "copy", "noisy flips", "noisy", "mixed", "scales only"],
)
def test_euclidean_exponents_of_other_models(build):
    assert_agree(exponent_by("euclidean"), build, points(0, 4))


@pytest.mark.parametrize("states", [2, 3, 5])
def test_the_exact_symmetric_rate_is_the_general_solvers(states):
    u = SYMBOLS[0]
    formula = ex.crossover_rate(DISCRETE.chain([u, 0.3], states), (0, 1), (0, 2)).value
    for flip in Rational(1, 10), Rational(19, 20):
        table = ex.JointTable(DISCRETE.chain([flip, 0.3], states).joint())
        solved = ex.crossover_rate(table, (0, 1), (0, 2))
        assert solved.certified
        assert float(formula.subs(u, flip)) == pytest.approx(solved.value, rel=1e-9)


def test_the_exact_gaussian_rate_is_the_general_solvers():
    general = ex.Gaussian(GAUSSIAN.chain([-0.7, 0.4]).covariance)
    solved = ex.crossover_rate(general, (0, 1), (0, 2)).value
    assert float(ex.symbolic.touching_rate(-0.7, 0.4)) == pytest.approx(solved, rel=1e-9)


@pytest.mark.parametrize(("family", "method"), CLOSED_FORMS)
def test_formulas_survive_lambdify_and_pickle(family, method):
    formula = ex.error_exponent(family.chain(SYMBOLS), method=method).value
    assert pickle.loads(pickle.dumps(formula)) == formula
    point = [0.3, 0.8, 0.6] if family is DISCRETE else [0.3, -0.8, 0.6]
    expected = pytest.approx(ex.error_exponent(family.chain(point), method=method).value, rel=1e-9)
    for module in "numpy", "mpmath":
        assert float(sympy.lambdify(SYMBOLS, formula, module)(*point)) == expected


def test_evaluation_keeps_tiny_rates_and_the_global_precision():
    before = mpmath.mp.prec
    assert float(ex.symbolic.GaussianRate(1e-60, 0.3)) == pytest.approx(
        0.175e-120, rel=1e-12, abs=0
    )
    assert mpmath.mp.prec == before
