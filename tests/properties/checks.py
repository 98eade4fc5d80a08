"""What must hold of every answer."""

import math
import pickle
import sys

import mpmath
import pytest

import exponents as ex
from exponents.display.numbers import is_formula


def results_in(answer):
    """The scalar results in a result, a sequence of them or a table."""
    if isinstance(answer, ex.Result):
        return [answer]
    cells = (
        [cell for row in answer for cell in row.values()]
        if isinstance(answer, ex.Table)
        else answer
    )
    return [cell for cell in cells if isinstance(cell, ex.Result)]


def assert_sound(answer):
    """It prints, it pickles, and each of its numbers lies within its own limits."""
    assert repr(pickle.loads(pickle.dumps(answer))) == repr(answer)
    assert "nan" not in repr(answer).split()
    assert answer._repr_html_()
    assert answer.to_latex()
    numbers = [result for result in results_in(answer) if not is_formula(result.value)]
    assert all(result.low <= result.value <= result.high for result in numbers)
    assert all(result.low == result.high for result in numbers if result.kind == "exact")
    assert all(f"{result:.3g}" for result in numbers)
    return answer


def assert_agree(first, second):
    """Two answers to one question are sound, and equal as far as their kinds promise."""
    ones, others = results_in(assert_sound(first)), results_in(assert_sound(second))
    assert len(ones) == len(others)
    for one, other in zip(ones, others, strict=True):
        if {one.kind, other.kind} <= {
            "exact",
            "approximation",
        } or one.kind == other.kind == "bound":
            assert one.value == pytest.approx(other.value, rel=2e-9, abs=sys.float_info.min)
        else:
            # Two 95% intervals, each widened by half on both sides, all but never miss each other.
            widths = [r.high - r.low for r in (one, other) if r.kind == "estimate"]
            slack = sum(widths) / 2 + 2e-9 * min(one.high, other.high)
            assert max(one.low, other.low) <= min(one.high, other.high) + slack


def assert_holds(result, truth):
    """An exact float is within 1e-9 of the many-digit ``truth``, and proven limits contain it."""
    assert_sound(result)
    assert result.kind != "estimate"
    if truth == mpmath.inf:
        assert result.high == math.inf
    else:
        assert result.low * (1 - 1e-9) <= truth
        # The nearest float is all that a float can promise.
        assert truth <= result.high * (1 + 1e-9) or truth < sys.float_info.min
