"""Models with several optimal trees, whether the ties are exact or only up to rounding."""

from fractions import Fraction

import numpy as np
import pytest
import sympy

import exponents as ex
from exponents.rates import tied_errors


def circulant(size, diagonal, neighbour):
    shift = np.roll(np.eye(size, dtype=int), 1, axis=0)
    return diagonal * np.eye(size, dtype=int) + neighbour * (shift + shift.T)


def limits(model):
    exponent = ex.error_exponent(model)
    return exponent.low, exponent.high


def test_a_ring_of_spins_has_the_limits_of_the_exact_ring():
    table = ex.IsingModel({(i, (i + 1) % 5): 0.2 for i in range(5)}).joint()
    exact = np.vectorize(lambda cell: Fraction(cell).limit_denominator(10**7))(table.round(13))
    low, high = limits(ex.JointTable(table))
    assert (low, high) == pytest.approx(limits(ex.JointTable(exact)), rel=1e-7)
    assert 0.006 < low < high < 0.0094


def test_a_gaussian_ring_from_an_inverse_has_the_limits_of_the_exact_ring():
    exact = sympy.Matrix(circulant(6, 1, sympy.Rational(-3, 10))).inv().tolist()
    rounded = np.linalg.inv(circulant(6, 1, -0.3))
    assert limits(ex.Gaussian(rounded)) == pytest.approx(limits(ex.Gaussian(exact)), rel=1e-7)


@pytest.mark.parametrize("size", [8, 16, 40])
def test_a_long_ring_has_the_value_of_a_short_one(size):
    exponent = ex.error_exponent(ex.Gaussian(circulant(size, 1, 0.4)))
    assert exponent.value == pytest.approx(0.0486, abs=5e-5)
    assert len(exponent.error_tree) == size - 1
    assert any(v - u not in (1, size - 1) for u, v in exponent.error_tree)


def test_the_order_of_the_nodes_changes_neither_limit():
    matrix, order = np.linalg.inv(circulant(7, 1, -0.35)), [3, 0, 6, 1, 5, 2, 4]
    shuffled = matrix[np.ix_(order, order)]
    assert limits(ex.Gaussian(shuffled)) == pytest.approx(limits(ex.Gaussian(matrix)), rel=1e-7)


def test_the_limit_stays_finite_where_no_minimisation_succeeds(monkeypatch):
    monkeypatch.setattr(tied_errors, "_MOST_PARAMETERS", 0)
    assert 0.0486 < ex.error_exponent(ex.Gaussian(circulant(8, 1, 0.4))).value < np.inf


def test_an_edge_that_must_lose_to_two_tied_pairs_costs_more_than_one_swap():
    model = ex.Gaussian([[1, 0.6, 0.3], [0.6, 1, 0.3], [0.3, 0.3, 1]])
    both = ex.error_exponent(model)
    assert both.low == pytest.approx(ex.crossover_rate(model, (0, 1), (0, 2)).value, rel=1e-8)
    assert both.low < both.high < np.inf


def test_independent_nodes_have_no_wrong_tree():
    assert ex.error_exponent(ex.Gaussian(np.eye(60))).value == np.inf


def test_a_flip_of_one_half_but_for_rounding_is_no_edge():
    model = ex.DiscreteTree.chain([0.1, 0.7 - 0.2])
    assert ex.error_exponent(model).value == ex.underestimation_exponent(model).value == 0
    assert ex.forest_projection(model).edges == ((0, 1),)
    assert ex.error_exponent(ex.DiscreteTree.chain([0.1, "0.49999999999999994"])).value > 0
