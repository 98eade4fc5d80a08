"""Sanov's rate of an event, against closed forms, published values and direct minimisation."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy
from scipy.optimize import minimize_scalar
from scipy.special import rel_entr

import exponents as ex
from exponents.formulas.arithmetic import precise
from exponents.models.empirical.distribution import EmpiricalDistribution
from exponents.rates.sanov.affine_forms import Enclosures, XLogX
from exponents.rates.sanov.at_the_model import value_at

CHAIN = ex.DiscreteTree.chain([0.2, 0.3])
GAUSSIAN = ex.GaussianTree.chain([0.5, 0.6])
INDEPENDENT = ex.JointTable([["1/5", "3/10"], ["1/5", "3/10"]])
COIN = ex.JointTable([0.8, 0.2])
LOG2 = math.log(2)


def binary(a, p):
    return rel_entr([a, 1 - a], [p, 1 - p]).sum()


def shows(r, c):
    return math.log((1 - r * c) / math.sqrt((1 - r * r) * (1 - c * c)))


def share(Q):
    return Q.probability({0: 1})


def information(Q):
    return Q.mutual_information(0, 1)


def tetrad(Q):
    m = Q.mean_product
    return m(0, 2) * m(1, 3) >= m(0, 1) * m(2, 3)


EXACT = {
    "share": (COIN, lambda Q: share(Q) >= 0.3, binary(0.3, 0.2)),
    "equality": (COIN, lambda Q: sympy.Eq(share(Q), 0.1), binary(0.1, 0.2)),
    "either": (COIN, lambda Q: abs(share(Q) - 0.2) > 0.1, binary(0.3, 0.2)),
    "every row": (COIN, lambda Q: share(Q) >= 1, math.log(5)),
    "constant": (COIN, lambda Q: Q.entropy(0) <= 0, -math.log(0.8)),
    "uniform": (COIN, lambda Q: Q.entropy(0) >= sympy.log(2), binary(0.5, 0.2)),
    "both": (
        INDEPENDENT,
        lambda Q: (share(Q) >= 0.7) & (Q.probability({1: 1}) <= 0.4),
        binary(0.7, 0.5) + binary(0.4, 0.6),
    ),
    "conditional share": (
        CHAIN,
        lambda Q: Q.probability({0: 1, 1: 1}) / share(Q) <= 0.5,
        -math.log(0.9),
    ),
    "low entropy": (CHAIN, lambda Q: Q.entropy(0) <= 0.5, LOG2 - 0.5),
    "emptied cells": (CHAIN, lambda Q: Q.entropy(0, 1) <= 0.5, -math.log(0.4) - 0.5),
    "dependence": (INDEPENDENT, lambda Q: information(Q) >= 0.1, 0.1),
    "ring of minima": (ex.JointTable(np.full((3, 3), "1/9")), lambda Q: information(Q) >= 0.1, 0.1),
    "conditional": (CHAIN, lambda Q: Q.mutual_information(0, 2, given=[1]) >= 0.02, 0.02),
    "copy": (CHAIN, lambda Q: information(Q) >= sympy.log(2), -math.log(0.8)),
    "product": (ex.DiscreteTree.chain([0.3]), lambda Q: information(Q) <= 0, 0.0871766935724),
    "skewed product": (ex.DiscreteTree.chain([0.05]), lambda Q: information(Q) <= 0, 0.6202017153),
    "rare cells": (ex.DiscreteTree.chain([1e-200]), lambda Q: information(Q) <= 0.3, LOG2 - 0.3),
    "constant copy": (ex.DiscreteTree.chain([0]), lambda Q: Q.correlation(0, 1) <= 0.5, LOG2),
    "agreement": (
        ex.DiscreteTree.chain([0.2, 0.2]),
        lambda Q: Q.mean_product(0, 2) >= Q.mean_product(0, 1),
        -math.log(0.96),
    ),
    "tetrad": (ex.DiscreteTree.chain([0.13] * 3), tetrad, 0.0738489288),
    "correlation": (GAUSSIAN, lambda Q: Q.correlation(0, 1) <= -0.4, shows(0.5, -0.4)),
    "squared": (GAUSSIAN, lambda Q: Q.correlation(0, 2) ** 2 >= 0.64, shows(0.3, 0.8)),
    "partial": (GAUSSIAN, lambda Q: Q.mutual_information(0, 2, given=[1]) >= 0.1, 0.1),
    "two correlations": (
        ex.Gaussian([[1, 0.5, 0, 0], [0.5, 1, 0, 0], [0, 0, 1, 0.2], [0, 0, 0.2, 1]]),
        lambda Q: (Q.correlation(0, 1) <= 0.3) & (Q.correlation(2, 3) >= 0.4),
        shows(0.5, 0.3) + shows(0.2, 0.4),
    ),
    "variance": (GAUSSIAN, lambda Q: Q.mean_product(0, 0) >= 2, (1 - LOG2) / 2),
    "mean": (ex.Gaussian([[4]], means=1), lambda Q: Q.expectation(lambda x: x, 0) >= 7, 4.5),
    "large model": (
        ex.GaussianTree.chain([0.9] * 5000),
        lambda Q: Q.correlation(4000, 4002) <= 0.5,
        shows(0.81, 0.5),
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_rate_is_its_closed_form_and_the_divergence_of_its_minimiser(name):
    model, event, expected = EXACT[name]
    rate = ex.sanov(model, event)
    assert rate.certified
    assert rate.value == pytest.approx(expected, rel=1e-9)
    nearest = pickle.loads(pickle.dumps(rate)).minimizer
    joint = model.joint(nearest.nodes)
    if model.is_discrete:
        divergence = rel_entr(nearest.joint(), joint).sum()
    else:
        means = model.means[list(nearest.nodes)]
        divergence = ex.divergence(nearest, ex.Gaussian(joint, nodes=nearest.nodes, means=means))
    assert float(divergence) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("flip", [0.2, 0.05])
def test_a_weak_pair_agrees_with_the_maximum_over_its_margins(flip):
    """``D + t I`` is least at a Renyi divergence from a product, here found on a grid."""
    model = ex.DiscreteTree.chain([flip])
    rate = ex.sanov(model, lambda Q: information(Q) <= 0.01)
    t, grid = rate.multiplier, np.linspace(0, 1, 200_001)
    rows = np.column_stack([grid, 1 - grid]) ** (t / (1 + t)) @ model.joint() ** (1 / (1 + t))
    dual = -np.log((rows ** (1 + t)).sum(1).max()) - 0.01 * t
    assert rate.certified
    assert rate.value == pytest.approx(dual, rel=1e-7)
    assert rate.minimizer.mutual_information(0, 1) == pytest.approx(0.01, rel=1e-9)


def test_signed_correlations_tie_at_the_best_common_value():
    model = ex.Gaussian([[1, 0.5, 0, 0], [0.5, 1, 0, 0], [0, 0, 1, -0.2], [0, 0, -0.2, 1]])
    rate = ex.sanov(model, lambda Q: Q.correlation(2, 3) >= Q.correlation(0, 1))
    best = minimize_scalar(lambda c: shows(0.5, c) + shows(-0.2, c), bounds=(-0.2, 0.5))
    assert rate.certified
    assert rate.value == pytest.approx(best.fun, rel=1e-8)


@pytest.mark.parametrize("states", [3, 5])
def test_independence_is_the_loss_of_an_edge(states):
    model = ex.DiscreteTree.chain([0.3], n_states=states)
    rate = ex.sanov(model, lambda Q: information(Q) <= 0, digits=20)
    assert rate.certified
    assert rate.value == pytest.approx(ex.underestimation_exponent(model).value, rel=1e-9)


def test_a_constant_node_is_no_strong_correlation():
    rate = ex.sanov(ex.JointTable([[0.05, 0.8], [0.1, 0.05]]), lambda Q: Q.correlation(0, 1) >= 0.9)
    (a, b), (c, d) = rate.minimizer.joint()
    assert rate.certified
    assert (a * d - b * c) / math.sqrt((a + b) * (c + d) * (a + c) * (b + d)) == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("model", "event", "formula"),
    [
        (COIN, lambda Q: share(Q) >= 0.5, lambda m: m.log(m.mpf(5) / 4)),
        (COIN, lambda Q: Q.entropy(0) <= 0, lambda m: m.log(m.mpf(5) / 4)),
        (INDEPENDENT, lambda Q: information(Q) >= 0.1, lambda m: m.mpf(1) / 10),
        (CHAIN, lambda Q: Q.entropy(0) <= 0.5, lambda m: m.log(2) - 0.5),
        (GAUSSIAN, lambda Q: Q.correlation(0, 1) <= 0, lambda m: m.log(m.mpf(4) / 3) / 2),
        (GAUSSIAN, lambda Q: Q.mean_product(1, 1) >= 2, lambda m: (1 - m.log(2)) / 2),
    ],
)
def test_any_digits(model, event, formula):
    rate, context = ex.sanov(model, event, digits=80), precise(100).library
    assert isinstance(rate.value, mpmath.mpf)
    assert abs(context.mpf(rate.value) / formula(context) - 1) < context.mpf(10) ** -80


def test_a_tiny_rate_keeps_its_digits():
    gap, at_model = sympy.Rational(1, 10**30), sympy.log(5) - 4 * sympy.log(4) / 5
    rate = ex.sanov(COIN, lambda Q: Q.entropy(0) <= at_model - gap)
    assert rate.certified
    assert rate.value == pytest.approx(1e-60 / (2 * 0.16 * math.log(4) ** 2), rel=1e-9, abs=0)


@pytest.mark.parametrize("method", ["exact", "euclidean"])
@pytest.mark.parametrize(
    ("model", "event", "expected"),
    [
        (CHAIN, lambda Q: information(Q) >= 0.1, 0),
        (CHAIN, lambda Q: share(Q) > 0.5, 0),
        (INDEPENDENT, lambda Q: information(Q) > 0, 0),
        (GAUSSIAN, lambda Q: (Q.correlation(0, 1) >= 0.5) | (information(Q) < 0), 0),
        (CHAIN, lambda Q: share(Q) > 1, math.inf),
        (CHAIN, lambda Q: information(Q) < 0, math.inf),
        (CHAIN, lambda Q: information(Q) >= 0.7, math.inf),
        (CHAIN, lambda Q: (share(Q) >= 0.3) & (share(Q) < 0.3), math.inf),
        (CHAIN, lambda Q: information(Q) > Q.entropy(0), math.inf),
        (CHAIN, lambda Q: (share(Q) <= 0.1) & (Q.probability({0: 1, 2: 1}) >= 0.2), math.inf),
        (ex.DiscreteTree.chain([0]), lambda Q: Q.probability({0: 0, 1: 1}) > 0, math.inf),
        (GAUSSIAN, lambda Q: Q.correlation(0, 1) >= 1, math.inf),
        (
            GAUSSIAN,
            lambda Q: (
                (sympy.Min(*(Q.correlation(1, v) for v in (0, 2))) >= 0.9)
                & (Q.correlation(0, 2) <= 0)
            ),
            math.inf,
        ),
    ],
)
def test_an_event_that_holds_and_one_that_cannot(model, event, expected, method):
    rate = ex.sanov(model, event, method=method)
    assert rate.low == rate.value == expected


@pytest.mark.parametrize("method", ["exact", "euclidean"])
@pytest.mark.parametrize("model", [CHAIN, GAUSSIAN])
def test_a_crossover_is_crossover_rate(model, method):
    def crossover(Q):
        return Q.mutual_information(2, 0) >= information(Q)

    def nearly(Q):
        return Q.mutual_information(2, 0) >= information(Q) + 1e-30

    expected = ex.crossover_rate(model, (0, 1), (0, 2), method=method)
    assert ex.sanov(model, crossover, method=method).value == expected.value
    assert ex.sanov(model, nearly, method=method).value == pytest.approx(expected.value, rel=1e-9)


def test_an_open_problem_is_a_bracket_around_its_best_point():
    model = ex.DiscreteTree.chain([0.1], n_states=12)
    rate = ex.sanov(model, lambda Q: information(Q) <= 0.01)
    assert rate.kind == "bracket"
    assert 0.5 * rate.high < rate.low < rate.high == rate.value
    assert rel_entr(rate.minimizer.joint(), model.joint()).sum() == pytest.approx(rate.value)
    assert rate.minimizer.mutual_information(0, 1) <= 0.01 + 1e-12


@pytest.mark.parametrize(
    ("model", "quantity"),
    [
        (CHAIN, lambda Q: Q.correlation(0, 2) - Q.entropy(1, given=[2])),
        (CHAIN, lambda Q: Q.mutual_information(0, 1, given=[2]) * Q.mean_product(1, 2)),
        (GAUSSIAN, lambda Q: Q.mutual_information(0, 1, [2]) + Q.entropy(2, 0, given=[1])),
        (GAUSSIAN, lambda Q: Q.correlation(0, 1) + Q.expectation(lambda x, y: x * y + x, 1, 2)),
    ],
)
def test_the_euclidean_rate_is_the_exact_one_near_the_model(model, quantity):
    empirical = EmpiricalDistribution.of(model)
    level = float(value_at(model, empirical.statistic(quantity(empirical)), np)) + 1e-4
    exact, euclidean = (
        ex.sanov(model, lambda Q: quantity(Q) >= level, method=method).value
        for method in ("exact", "euclidean")
    )
    assert euclidean == pytest.approx(exact, rel=2e-3)


def test_symbols_give_a_formula_that_is_zero_where_the_event_holds():
    r, c = sympy.symbols("r c", positive=True)
    model = ex.GaussianTree.chain([r])
    formula = ex.sanov(model, lambda Q: Q.correlation(0, 1) <= c, method="euclidean").value
    assert sympy.simplify(formula.args[0].expr - (r - c) ** 2 / (2 * (1 - r**2) ** 2)) == 0
    assert formula.subs({r: 0.2, c: 0.5}) == 0
    with pytest.raises(ValueError, match="method='euclidean' gives a formula"):
        ex.sanov(model, lambda Q: Q.correlation(0, 1) <= c)


@pytest.mark.parametrize("flip", [0.1, 0.3, 0.45])
def test_a_formula_of_several_conditions_agrees_with_numbers(flip):
    def event(Q):
        return (information(Q) <= 0.05) & (Q.probability({0: 1, 1: 1}) >= 0.4) | (share(Q) >= 0.99)

    u = sympy.Symbol("u", positive=True)
    formula, number = (
        ex.sanov(ex.DiscreteTree.chain([each]), event, method="euclidean").value
        for each in (u, flip)
    )
    assert float(formula.subs(u, flip)) == pytest.approx(number, rel=1e-9)


def test_a_flat_margin_has_no_euclidean_rate():
    with pytest.raises(ValueError, match="no Euclidean approximation"):
        ex.sanov(INDEPENDENT, lambda Q: information(Q) >= 0.1, method="euclidean")


def test_affine_forms_enclose_their_expressions():
    x, y = sympy.symbols("x y", real=True)
    rng = np.random.default_rng(0)
    low, high = np.sort(rng.uniform([0.01, -2], [2, 2], (2, 500, 2)), axis=0)
    points = rng.uniform(low, high)
    enclosures = Enclosures([x, y], low, high)
    expressions = [x * y**3, y**2 / x, sympy.sqrt(x) - 1 / y, XLogX(x), x**y, y**-2, x**1.5]
    for expression in [*expressions, sympy.log(x + y**2), sympy.tanh(x * y), abs(y)]:
        with np.errstate(all="ignore"):
            form = enclosures.of(expression)
            plane = form.centre + (form.slopes * (points - enclosures.middle)).sum(1)
        values = sympy.lambdify([x, y], expression, [{"XLogX": lambda a: a * np.log(a)}, "numpy"])
        known = np.isfinite(form.error)
        assert known.mean() > 0.3
        assert (np.abs(values(*points.T) - plane) <= form.error + 1e-9)[known].all()
