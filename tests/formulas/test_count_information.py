from fractions import Fraction

import numpy as np
import pytest
from scipy.special import rel_entr

from exponents.formulas.information import count_informations, normalised_rows


def test_informations_of_a_stack_of_counts():
    tables = np.random.default_rng(0).integers(4, size=(2, 5, 3, 4))
    shares = tables / tables.sum((2, 3), keepdims=True)
    products = shares.sum(2, keepdims=True) * shares.sum(3, keepdims=True)
    assert count_informations(tables) == pytest.approx(rel_entr(shares, products).sum((2, 3)))
    assert np.isnan(count_informations(np.zeros((2, 2))))
    close = 1 + 1e-9 * np.array([[1, -1], [-1, 1]])
    assert count_informations(close) == pytest.approx(5e-19, rel=1e-6, abs=0)


def test_rows_are_normalised_in_any_arithmetic():
    rows = np.array([[Fraction(1), Fraction(2)], [Fraction(0), Fraction(0)]])
    assert normalised_rows(rows).tolist() == [[Fraction(1, 3), Fraction(2, 3)], [0, 0]]
    assert normalised_rows(np.array([[1, 3], [0, 0]]), np.array([2, 2]))[1].tolist() == [0.5, 0.5]
