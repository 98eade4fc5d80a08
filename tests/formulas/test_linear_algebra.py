"""The inverse and the factor, against the Hilbert matrix, whose inverse is known in integers."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import invhilbert

from exponents.formulas import linear_algebra
from exponents.formulas.arithmetic import precise
from exponents.formulas.linear_algebra import cholesky, invert, schur_complement


def hilbert(size):
    return np.array([[Fraction(1, u + v + 1) for v in range(size)] for u in range(size)])


def test_many_digits_invert_what_floats_cannot():
    xp = precise(80)
    inverse = invert(xp.number(hilbert(14)), xp).matrix
    assert abs(inverse / invhilbert(14, exact=True) - 1).max() < 1e-55


def test_floats_and_many_digits_agree():
    xp, floats = precise(30), hilbert(3).astype(float)
    for found in (invert(floats), invert(xp.number(hilbert(3)), xp)):
        assert float(found.log_determinant) == pytest.approx(-math.log(2160), rel=1e-13)
        assert found.matrix.astype(float) == pytest.approx(invhilbert(3), rel=1e-12)
    factor = cholesky(xp.number(hilbert(3)), xp).factor.astype(float)
    assert factor == pytest.approx(cholesky(floats).factor, rel=1e-13)


def test_a_singular_matrix_names_its_first_dependent_variable():
    xp = precise(40)
    loadings = np.array([[1, 0], [Fraction(1, 3), Fraction(1, 7)], [Fraction(2, 9), 5]])
    singular = xp.number(loadings @ loadings.T)
    assert cholesky(singular, xp).failed == 3
    assert math.isnan(invert(singular, xp).log_determinant)
    assert math.isnan(invert(np.array([[1.0, 2.0], [2.0, 1.0]])).log_determinant)


def test_the_schur_complement_inverts_a_block_of_the_inverse():
    assert schur_complement(hilbert(4), 1)[0, 0] == Fraction(1, 16)


@pytest.mark.parametrize("size", [96, 130])
def test_blocks_give_what_one_call_does(size, monkeypatch):
    monkeypatch.setattr(linear_algebra, "_OPERATIONS_PER_CALL", 1)
    matrix = np.cov(np.random.default_rng(0).standard_normal((size, 300)))
    assert cholesky(matrix).factor == pytest.approx(np.linalg.cholesky(matrix), abs=1e-13)
    assert invert(matrix).matrix == pytest.approx(np.linalg.inv(matrix), abs=1e-12)
    matrix[70, 70] = 0
    assert cholesky(matrix).failed == 71


def test_a_triangular_inverse_in_blocks(monkeypatch):
    monkeypatch.setattr(linear_algebra, "_OPERATIONS_PER_CALL", 1)
    factor = np.linalg.cholesky(np.eye(110) + 0.3)
    assert linear_algebra.invert_lower(factor) @ factor == pytest.approx(np.eye(110), abs=1e-13)
