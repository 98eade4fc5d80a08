"""Digits: tiny rates, strong edges and many-digit answers."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

import exponents as ex
from exponents.runtime.kernels import Kernel


def flips_as_tables(u, v):
    """A symmetric chain that the closed forms cannot see."""
    table = [
        [[(u if i != j else 1 - u) * (v if j != k else 1 - v) / 2 for k in (0, 1)] for j in (0, 1)]
        for i in (0, 1)
    ]
    return ex.JointTable(table)


def symmetric_rate(u, v):
    u, v = (mpmath.mpf(x.numerator) / x.denominator for x in (u, v))
    return -mpmath.log(1 - v * (1 - 2 * mpmath.sqrt(u * (1 - u))))


@pytest.mark.parametrize(
    ("u", "v"),
    [
        ("0.4999999999", "0.2"),
        ("0.499999", "0.4"),
        ("0.49999999999999999999999999", "0.49"),
        ("0.2", "1e-7"),
        ("0.2", "1e-20"),
        ("1e-9", "1e-9"),
        ("0", "0.2"),
    ],
)
def test_floats_keep_nine_digits_in_every_corner(u, v):
    u, v = Fraction(u), Fraction(v)
    with mpmath.workdps(100):
        expected = float(symmetric_rate(u, v))
    for model in (flips_as_tables(u, v), ex.DiscreteTree.chain([u, v])):
        rate = ex.crossover_rate(model, (0, 1), (0, 2))
        assert rate.certified
        assert type(rate.value) is float
        assert rate.value == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("method", ["exact", "euclidean", "unit-variance"])
@pytest.mark.parametrize(
    ("a", "b"), [("1e-10", "0.5"), ("0.5", "0.999999999"), ("0.999999999", "0.999999999")]
)
def test_gaussian_floats_keep_nine_digits(a, b, method):
    a, b = Fraction(a), Fraction(b)
    matrix = ex.Gaussian([[1, a, a * b], [a, 1, b], [a * b, b, 1]])
    expected = ex.crossover_rate(matrix, (0, 1), (0, 2), method=method, digits=30).value
    for model in (matrix, ex.GaussianTree.chain([float(a), float(b)])):
        rate = ex.crossover_rate(model, (0, 1), (0, 2), method=method)
        assert rate.value == pytest.approx(float(expected), rel=1e-9, abs=0)


def test_a_thousand_digits_leave_the_global_precision_alone():
    u, v = Fraction(1, 5), Fraction(1, 3)
    rate = ex.crossover_rate(flips_as_tables(u, v), (0, 1), (0, 2), digits=1000)
    assert mpmath.mp.dps == 15
    assert type(rate.value) is mpmath.mpf
    with mpmath.workdps(1020):
        assert abs(rate.value / symmetric_rate(u, v) - 1) < mpmath.mpf("1e-1000")


@pytest.mark.parametrize("build", [ex.GaussianTree.star, ex.DiscreteTree.star])
def test_digits_tell_apart_parameters_that_are_equal_as_floats(build):
    near = [Fraction(1, 4) + Fraction(step, 10**25) for step in (1, 0, 3, 2)]
    model = build(near)
    rates = [
        ex.crossover_rate(model, (0, leaf), (leaf, other), digits=40).value
        for leaf in range(1, 5)
        for other in range(1, 5)
        if other != leaf
    ]
    assert ex.error_exponent(model, digits=40).value == min(rates)


def test_a_rate_below_the_floats_is_not_called_zero():
    model = ex.GaussianTree.chain([1e-200, 0.1])
    exponent = ex.error_exponent(model)
    assert exponent.kind == "bracket"
    assert exponent.low == 0 < exponent.high
    assert mpmath.nstr(ex.error_exponent(model, digits=15).value, 10) == "2.25e-401"


def test_a_tiny_rate_has_a_minimizer_of_that_divergence():
    model = ex.DiscreteTree.chain(["0.4999999999", 0.2])
    exponent = ex.error_exponent(model)
    divergence = ex.divergence(exponent.minimizer, model).value
    assert divergence == pytest.approx(exponent.value, rel=1e-9, abs=0)


def test_digits_may_be_a_numpy_integer():
    model = flips_as_tables(Fraction(1, 5), Fraction(1, 3))
    plain, from_numpy = (ex.error_exponent(model, digits=d) for d in (20, np.int64(20)))
    assert repr(from_numpy) == repr(plain)
    assert type(from_numpy.digits) is int
    assert from_numpy.multiplier == plain.multiplier


def test_a_first_small_job_gives_the_same_uncompiled(monkeypatch):
    model = ex.DiscreteTree.chain([0.3, 0.2, 0.4]).with_noise([0.1, 0, 0, 0.05])
    rows = (0.9, 0.1), (0, 1)
    tree = ex.DiscreteTree({0: [0.3, 0.7]}, {(0, 1): rows, (1, 2): rows})

    def values():
        return [ex.error_exponent(tree).value, ex.crossover_rate(model, (1, 2), (0, 3)).value]

    compiled = values()
    monkeypatch.setattr(Kernel, "_is_compiled", lambda kernel: False)
    monkeypatch.setattr(Kernel, "seconds_uncompiled", -100.0)
    assert values() == pytest.approx(compiled, rel=1e-12)
    assert Kernel.seconds_uncompiled > -100
