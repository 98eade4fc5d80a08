"""A result stays within its limits, prints at any size, and acts as its value."""

import csv
import io
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import exponents as ex
from tests.display.samples import between, exact, rare

CHAIN = ex.GaussianTree.chain([0.5, 0.6])


@pytest.mark.parametrize("limits", [(3.1e-6, 7.6e-6, 3.3e-6), (2, 0, 1), (math.nan, 0, 1)])
def test_a_value_outside_its_limits_is_refused(limits):
    with pytest.raises(ex.SolverError, match="not within its own limits"):
        between(*limits)


def test_logarithms_outside_their_limits_are_refused():
    with pytest.raises(ex.SolverError, match="not within its own limits"):
        ex.Probability.from_logs(-2000, -1900, -1800, "estimate", "importance", n=1)


def test_results_act_as_their_values():
    half, quarter = exact(0.5), between(0.25, 0.2, 0.3)
    assert [half / quarter, half - quarter, 1 - quarter, 2 * half, -half] == [
        2,
        0.25,
        0.75,
        1,
        -0.5,
    ]
    assert np.float64(1) / half == 2
    assert sorted([half, 0.3, quarter]) == [0.25, 0.3, 0.5]
    assert round(exact(1 / 3), 2) == 0.33
    assert {exact(0.5), 0.5} == {half}


def test_probabilities_below_the_floats_divide_and_sort():
    larger, smaller = rare(-557), rare(-558)
    assert larger / smaller == pytest.approx(10, rel=1e-9)
    assert type(larger / smaller) is float
    assert 0 < smaller < larger
    assert min(larger, smaller) is smaller


def test_a_bound_too_small_for_any_digit_prints_as_a_power(ax):
    log = -3.2e19
    bound = ex.Probability.from_logs(log, -math.inf, log, "bound", "types", n=10**21)
    assert repr(bound).startswith("<= 10^(-1.38e19), proven bound")
    assert f"{bound:.2e}" == "<= 10^(-1.38e19)"
    assert bound.to_latex(bare=True) == r"$10^{-1.38\times10^{19}}$"
    table = ex.Table({"n": [10**21], "p": [bound]})
    assert table.to_csv().splitlines()[1].split(",")[1].startswith("1e-138974")
    assert table.plot(ax).lines[0].get_ydata()[0] == pytest.approx(log / math.log(10))


def test_many_digits_take_a_format_and_ordinary_integers():
    exponent = ex.error_exponent(CHAIN, digits=np.int64(30))
    assert type(exponent.digits) is int
    assert f"{exponent:.3f}" == "0.032"
    assert repr(exponent).startswith(f"{exponent:.31f}")


def test_a_count_beyond_the_floats_takes_a_format():
    assert f"{ex.SampleSize.point(4 * 10**400, 'exact', 'exact'):.2g}" == "4.0e+400"


def test_a_bare_number_has_no_words():
    assert between(0.2218, 0.2209, 0.2226).to_latex(bare=True) == "$0.2218$"
    assert exact(2.524555e-4).to_latex(bare=True, digits=2) == r"$2.5\times10^{-4}$"


def test_a_sample_size_serves_as_n():
    size = ex.SampleSize.point(7, "exact", "exact")
    assert len(CHAIN.sample(size)) == len(range(size)) == 7
    with pytest.raises(ValueError, match="no number of samples is enough"):
        range(ex.SampleSize.point(math.inf, "exact", "exact"))


def test_a_frame_keeps_a_labelled_index():
    frame = pd.DataFrame({"rate": [0.5, Fraction(1, 3)]}, index=["star", "chain"])
    assert ex.Table(frame)[0] == {"": "star", "rate": 0.5}
    assert ex.Table(frame["rate"].rename_axis("tree"))["tree"] == ["star", "chain"]
    assert ex.Table(frame.set_axis([100, 200]))[""] == [100, 200]
    assert ex.Table(frame.reset_index(drop=True)).columns == ("rate",)
    nested = pd.DataFrame(
        {"n": [1]}, index=pd.MultiIndex.from_tuples([("a", 5)], names=[None, "n"])
    )
    assert list(ex.Table(nested)[0].values()) == ["a", 5, 1]


@pytest.mark.parametrize("text", ["x\r=1+1", "x\n=1+1", "x\r\n@a", 'x",=1'])
def test_no_text_starts_a_new_cell_in_csv(text):
    written = ex.Table([{text: text}]).to_csv()
    assert list(csv.reader(io.StringIO(written, newline=""))) == [[text], [text]]


def test_overlaid_curves_are_named_once_each(ax):
    def curve(offset):
        return ex.Results([rare(-n / 10 - offset, n=n) for n in (10, 20)], n=[10, 20])

    for offset, name in enumerate(["star", "chain", "star"]):
        curve(offset).plot(ax, label=name)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["star", "chain"]
    assert len({line.get_color() for line in ax.lines}) == 2
