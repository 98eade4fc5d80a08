import itertools
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy

from exponents.runtime.checks import listed, real_number, whole_number, within_memory


@pytest.mark.parametrize(
    "five", [5, 5.0, np.int8(5), np.float32(5), np.array(5), Fraction(5), Decimal(5), sympy.S(5)]
)
def test_any_five_is_a_whole_number(five):
    assert repr(whole_number(five, "n")) == "5"


@pytest.mark.parametrize("bad", [True, 5.5, "5", None, [5], np.inf, np.nan, np.ones(2), sympy.pi])
def test_other_things_are_not(bad):
    with pytest.raises(ValueError, match="n must be a whole number"):
        whole_number(bad, "n")


@pytest.mark.parametrize("half", [Fraction(1, 2), Decimal("0.5"), mpmath.mpf(0.5), sympy.S.Half])
def test_any_half_is_a_float(half):
    assert repr(real_number(half, "error", 0, 1)) == "0.5"


@pytest.mark.parametrize("values", [range(10**12), range(10**30), itertools.count()])
def test_a_list_past_its_limit_is_refused(values):
    with pytest.raises(ValueError, match="too many entries in nodes"):
        listed(values, "nodes", 100)


def test_a_wrong_type_is_named():
    with pytest.raises(TypeError, match="nodes must be a list, not 3"):
        listed(3, "nodes")


def test_what_cannot_fit_in_memory_is_refused():
    with pytest.raises(ValueError, match=r"the sample would take 1,000,000\.0 GB"):
        within_memory(10**15, "the sample")
