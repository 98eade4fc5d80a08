"""Only trustworthy digits are shown."""

import decimal
import math
import re
from decimal import Decimal

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.display.numbers import number_text
from tests.display.samples import between, exact, rare


def shown(result):
    return re.split(r", [a-z]{4}", repr(result))[0]


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (exact(2.52455453181615e-4), "2.524555e-4"),
        (exact(0.0408219945), "0.04082199"),
        (exact(0.0), "0"),
        (exact(0.5), "0.5"),
        (exact(math.inf), "inf"),
        (between(0.22178, 0.22097, 0.22259), "0.2218 [0.2209, 0.2226]"),
        (between(0.0, 0.0, 3.6888e-5), "0 [0, 3.7e-5]"),
        (between(0.0018, 0.000984, 0.00305), "0.0018 [0.00098, 0.0031]"),
        (between(1.0, 0.99996311, 1.0), "1.000000 [0.999963, 1.000000]"),
        (between(0.00123868, 0.00121119, 0.00123868, "bracket"), "0.001239 [0.001211, 0.001239]"),
        (between(0.4342129, 0.4342129, math.inf, "bracket"), "0.434 [0.434, inf]"),
        (between(0.12345671, 0, 0.12345671, "bound"), "<= 0.1234568"),
        (between(0.12345679, 0.12345679, math.inf, "bound"), ">= 0.1234567"),
        (between(0.05, 0, 0.05, "bound"), "<= 0.05"),
        (between(123456789, 123400000.5, 123456789), "123456789 [123400000, 123456789]"),
        (rare(-557.2483), "5.65e-558 [5.53e-558, 5.76e-558]"),
        (rare(-320.5), "3.16e-321 [3.09e-321, 3.23e-321]"),
        (rare(-1e9 - 0.5), "3.16e-1000000001 [3.09e-1000000001, 3.23e-1000000001]"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_digits_shown(result, text):
    assert shown(result) == text


@settings(max_examples=200)
@given(
    st.lists(st.floats(0, 1e12), min_size=3, max_size=3).map(sorted),
    st.sampled_from(["estimate", "bracket"]),
)
def test_the_printed_interval_holds_the_true_one_and_the_printed_value(numbers, kind):
    low, value, high = numbers
    printed = map(Decimal, re.findall(r"[\d.e-]+", shown(between(value, low, high, kind))))
    printed_value, printed_low, printed_high = printed
    assert printed_low <= Decimal(repr(low))
    assert printed_high >= Decimal(repr(high))
    assert printed_low <= printed_value <= printed_high


@pytest.mark.parametrize("digits", [1, 5, 50, 1000, 5000])
def test_digits_asked_for_are_shown_in_every_format(digits):
    with mpmath.workdps(digits + 10):
        result = exact(mpmath.mpf(2) / 3, digits=digits)
    wanted, table = "0." + "6" * (digits - 1) + "7", ex.Table([{"rate": result}])
    assert shown(result) == wanted
    for text in result.to_latex(), table.to_latex(), table.to_csv(), table.to_json():
        assert wanted in text


def test_fewer_digits_still_round_a_bracket_outwards():
    table = ex.Table([{"K": between(0.1255, 0.12549, 0.12551, "bracket")}])
    assert "[0.12, 0.13]" in table.to_text(digits=2)


def test_rounding_never_makes_a_correlation_one():
    assert number_text(0.99999999912345678, 3) == "0.999999999"
    assert "0.999999999" in repr(ex.GaussianTree.chain([1 - 1e-9]))


def test_a_users_decimal_context_changes_nothing():
    result = between(0.22178, 0.22097, 0.22259)
    with decimal.localcontext(prec=2, rounding=decimal.ROUND_UP):
        assert shown(result) == "0.2218 [0.2209, 0.2226]"


def test_format_specifications_reach_below_the_floats():
    assert f"{exact(0.123456):.2f}" == "0.12"
    assert f"{rare(-557.2483):.1e}" == "5.6e-558"


def test_a_result_says_what_it_is():
    result = ex.Result.point(0.25, "approximation", "euclidean", unit="nats", notes=("a reason",))
    assert repr(result) == "0.25 nats, approximation (euclidean); a reason"
    assert result.to_latex() == "$0.25$ nats, approximation (euclidean)"
