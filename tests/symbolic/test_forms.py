"""The derivations arrive at the published forms, and no longer than those."""

import mpmath
import pytest
import sympy
from sympy import Rational, log, sqrt

import exponents as ex
from exponents import symbolic
from exponents.rates.crossovers import Solver
from exponents.rates.solutions import Effort

a, b, c, s, u = sympy.symbols("a b c s u", positive=True)
x, y = (a * b) ** 2, a**2
GAP = log((1 - x) / (1 - y)) / 2


def assert_same(derived, published):
    assert sympy.cancel(derived / published) == 1
    assert sympy.count_ops(derived) <= sympy.count_ops(published)


def test_gaussian_euclidean_rate():
    assert_same(symbolic.touching_rate(a, b, method="euclidean"), GAP**2 * (1 - x) / (2 * (y - x)))


def test_unit_variance_rate_is_the_printed_one():
    """Tan's thesis, equations 4.51 to 4.53."""
    spread = 2 * (x**2 + x) / (1 - x) ** 2 + 2 * (y**2 + y) / (1 - y) ** 2
    spread -= 4 * x * (y + 1) / ((1 - x) * (1 - y))
    assert_same(symbolic.touching_rate(a, b, method="unit-variance"), GAP**2 / spread)


def test_gaussian_objective():
    ratio = (1 + s**2 - 2 * s * b) * (1 + s**2 + 2 * s * b - a**2 * (1 + s * b) ** 2)
    ratio /= 4 * s**2 * (1 - a**2) * (1 - b**2)
    assert symbolic.gaussian_objective(a, b, s) == log(ratio) / 2


def test_the_quartics_positive_root_attains_the_rate():
    edge, onward = Rational(3, 5), Rational(7, 10)
    _, root = sympy.real_roots(symbolic.gaussian_quartic(edge, onward, s))
    least = symbolic.gaussian_objective(edge, onward, root.evalf(50))
    rate = symbolic.GaussianRate(edge, onward)
    assert abs(least / rate.evalf(50) - 1) < 1e-40
    assert abs(least / rate.rewrite(sqrt).evalf(50) - 1) < 1e-40


def test_the_gaussian_rate_has_derivatives():
    rate, step = symbolic.GaussianRate, Rational(1, 10**10)
    p, q = sympy.symbols("p q", real=True)
    point = {p: Rational(-3, 5), q: Rational(-7, 10)}
    for symbol in p, q:
        ahead, behind = (rate(p, q).subs(symbol, symbol + h).subs(point) for h in (step, -step))
        slope = (ahead.evalf(40) - behind.evalf(40)) / (2 * step)
        derived = sympy.lambdify((p, q), rate(p, q).diff(symbol), "math", docstring_limit=0)
        assert derived(-0.6, -0.7) == pytest.approx(float(slope))


def test_the_gaussian_rate_prints_as_a_minimum_over_a_free_name():
    assert str(symbolic.GaussianRate(a, b)).startswith("min_s(log(")
    assert str(symbolic.GaussianRate(a, s)).startswith("min_s0(log(")
    assert sympy.latex(symbolic.GaussianRate(a, b) ** 2) == r"J_{\mathrm{G}}^{2}(a, b)"


def test_the_envelope_theorem_keeps_derivatives_short():
    slope, half = symbolic.GaussianRate(a, b).diff(a), Rational(1, 2)
    assert len(str(slope)) < 150
    point, step = {a: half, b: half}, Rational(1, 10**10)
    ahead, behind = (slope.subs(a, a + h).subs(point).evalf(40) for h in (step, -step))
    curvature = slope.diff(a).subs(point).evalf(20)
    assert float(curvature) == pytest.approx(float((ahead - behind) / (2 * step)), rel=1e-12)


def test_the_gaussian_rate_has_limits_at_the_ends_of_its_range():
    rate = symbolic.GaussianRate(a, Rational(1, 2))
    assert sympy.limit(rate, a, 1, "-") == sympy.oo
    assert sympy.limit(symbolic.GaussianRate(Rational(1, 2), b), b, 1, "-") == 0
    rest, near = rate + sympy.log(1 - a) / 2, 1 - Rational(1, 10**20)
    limit = sympy.limit(rest, a, 1, "-")
    assert complex(limit) == pytest.approx(float(rest.subs(a, near).evalf(30)), rel=1e-14)


def test_an_assumed_range_gives_the_published_form():
    model = ex.DiscreteTree.chain([u, u])
    assert ex.error_exponent(model).value.has(sympy.Min)
    with sympy.assuming(u < Rational(1, 2)):
        assert (
            str(ex.Formula(ex.error_exponent(model).value)) == "-log(1 - u*(1 - 2*sqrt(u*(1 - u))))"
        )


@pytest.mark.parametrize("values", [(1, 2, 1), (8, 3, 1), (2, 7, 9), (1, 1, 4)])
@pytest.mark.parametrize(("edge", "pair"), [((0, 1), (0, 2)), ((1, 2), (0, 1)), ((0, 2), (1, 2))])
def test_a_noisy_binary_triple_has_the_rate_of_the_general_solver(values, edge, pair):
    def model(first, second, noise):
        return ex.DiscreteTree.chain([first, second]).with_noise([Rational(1, 20), noise, 0])

    numbers = [Rational(value, 10) for value in values]
    formula = ex.crossover_rate(model(u, a, b), edge, pair).value
    solver = Solver(model(*numbers), closed_forms=False)
    general = solver.solve(edge, pair, Effort(30)).solution
    assert general.low == general.high
    derived = formula.subs(dict(zip((u, a, b), numbers, strict=True))).evalf(40)
    assert abs(derived - general.high) <= 1e-29 * general.high


def test_symmetric_binary_rate():
    v = (1 - b) / 2  # At most 1/2, since b is positive.
    rate = symbolic.touching_rate(u, v, family="binary")
    assert rate == -log(1 - v * (1 - 2 * sqrt(u * (1 - u))))


def test_the_mean_of_the_density_difference_is_the_information_gap():
    for model in ex.DiscreteTree.chain([0.1, 0.3], 3), ex.GaussianTree.chain([0.5, -0.6]):
        mean, _ = symbolic.density_moments(model, (0, 1), (0, 2))
        gap = model.mutual_information(0, 1) - model.mutual_information(0, 2)
        assert float(mean) == pytest.approx(gap, rel=1e-12)


def test_rho_crit_has_as_many_digits_as_asked():
    assert symbolic.rho_crit() == pytest.approx(0.63055, abs=5e-6)
    with mpmath.workdps(320):
        y = symbolic.rho_crit(300) ** 2
        assert abs((1 + 3 * y) * mpmath.log(1 - y) + 2 * y * (1 + y)) < mpmath.mpf(10) ** -300


def test_rho_crit_is_where_the_unit_variance_rate_peaks():
    def rate(rho):
        chain = ex.GaussianTree.chain([rho, 1e-9])
        return ex.crossover_rate(chain, (0, 1), (0, 2), method="unit-variance").value

    peak = symbolic.rho_crit()
    assert rate(peak - 1e-5) < rate(peak) > rate(peak + 1e-5)


def test_ascending_star_and_chain():
    rate = symbolic.touching_rate
    assert symbolic.star_exponent([a, b, c], ascending=True) == rate(a, c)
    assert symbolic.chain_exponent([a, b, c], ascending=True) == sympy.Min(rate(a, b), rate(b, c))
    assert symbolic.chain_exponent([a]) == sympy.oo
    with pytest.raises(ValueError, match="1/2 is stronger than 1/5"):
        symbolic.star_exponent([0.5, a, 0.2], ascending=True)


@pytest.mark.parametrize("method", ["exact", "euclidean"])
def test_a_ten_node_star_is_one_short_term(method):
    rho = sympy.symbols("rho1:10", positive=True)
    formula = ex.error_exponent(ex.GaussianTree.star(rho), method=method).value
    assert sympy.count_ops(formula) < 80
    numbers = [Rational(k, 10) for k in (3, 1, 4, 5, 9, 2, 6, 8, 7)]
    expected = ex.error_exponent(ex.GaussianTree.star(numbers), method=method).value
    assert float(formula.subs(zip(rho, numbers, strict=True))) == pytest.approx(expected, rel=1e-12)
