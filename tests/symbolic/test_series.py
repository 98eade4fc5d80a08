"""Series of the approximate rate over the exact one."""

import pytest
import sympy
from sympy import Rational

import exponents as ex
from exponents.symbolic import GaussianRate, ratio_series
from exponents.symbolic.power_series import power_series

a, b, u, small = sympy.symbols("a b u epsilon", positive=True)


def test_the_gaussian_approximation_is_tight_as_the_onward_edge_gets_strong():
    series = ratio_series(a, 1 - small, small).removeO()
    assert sympy.cancel(series - 1 + small * (2 - 3 * a**2) / (4 * (1 - a**2))) == 0


def test_the_unit_variance_form_is_not():
    assert ratio_series(a, 1 - small, small, method="unit-variance", order=1).removeO() == 1 - a**2


def test_a_weak_edge_alone_is_not_enough():
    assert ratio_series(small, b, small, order=1).removeO() == (1 + b) / 2


def test_nor_is_a_strong_onward_binary_edge():
    limit = ratio_series(u, small, small, family="binary", order=1).removeO()
    assert sympy.expand(limit**2 - limit + Rational(1, 4)) == sympy.expand(u * (1 - u))


@pytest.mark.parametrize(
    ("family", "edge", "onward"),
    [
        ("gaussian", Rational(-3, 5), small - 1),
        ("gaussian", small, -small),
        ("gaussian", sympy.tanh(small), Rational(1, 2)),
        ("binary", Rational(1, 5), 1 - small),
        ("binary", (1 - small) / 2, Rational(7, 10)),
    ],
)
def test_the_remainder_has_the_stated_order(family, edge, onward):
    step = Rational(1, 10**6)
    series = ratio_series(edge, onward, small, family=family, order=3)
    kind = ex.GaussianTree if family == "gaussian" else ex.DiscreteTree
    chain = kind.chain([edge.subs(small, step), onward.subs(small, step)])
    approximate, exact = (
        sympy.Float(ex.crossover_rate(chain, (0, 1), (0, 2), method=method, digits=30).value, 30)
        for method in ("euclidean", "exact")
    )
    assert series.getn() == 3
    assert abs(series.removeO().subs(small, step).evalf(30) - approximate / exact) < 100 * step**3


def test_sympys_own_series_reaches_inside_the_exact_rate():
    assert sympy.expand(GaussianRate(a, b).series(a, 0, 3).removeO() - a**2 * (1 - b) / 4) == 0


@pytest.mark.parametrize(
    "expression",
    [sympy.log(1 + small) / small**2, sympy.sqrt(4 + small) / (1 - small), 1 / sympy.sin(small)],
)
def test_power_series_agree_with_sympys(expression):
    assert power_series(expression, small, 3) == expression.series(small, 0, 3)


def test_requests_without_a_series_say_why():
    with pytest.raises(sympy.PoleError, match="fractional powers"):
        ratio_series(small, small, small, family="binary")
    with pytest.raises(ValueError, match="no ratio"):
        ratio_series(0, small, small)
    with pytest.raises(ValueError, match="method"):
        ratio_series(a, small, small, method="exact")
    with pytest.raises(TypeError, match="SymPy symbol"):
        ratio_series(a, b, 0.1)
