import csv
import io
import json
import math
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sympy

import exponents as ex
from tests.display.samples import between, exact, rare


def test_rows_columns_and_frames_make_the_same_table():
    wanted = ex.Table([{"a": 1, "b": "x"}, {"a": 2, "b": "y"}])
    columns = {"a": [1, 2], "b": ["x", "y"]}
    listed = ex.Table([[1, "x"], [2, "y"]], columns="ab")
    for table in ex.Table(columns), ex.Table(pd.DataFrame(columns)), listed:
        assert (table.rows, repr(table)) == (wanted.rows, repr(wanted))
    assert wanted[-1] == {"a": 2, "b": "y"}
    assert wanted[1:]["b"] == ["y"]
    assert wanted[["b"]].columns == ("b",)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ex.Table([1, 2]), "a row must be a dict"),
        (lambda: ex.Table([[1]], columns="ab"), "1 cells, but there are 2"),
        (lambda: ex.Table({"a": [1], "b": []}), "equally long"),
        (lambda: ex.Table([{"a": 1}])["b"], "no column 'b'"),
        (lambda: ex.Table([{"a": 1}]).to_latex(label="a}b"), "plain key"),
        (lambda: ex.Table([{"a": 1}]).to_latex(digits=0), "digits"),
        (lambda: ex.Table([{"a": "x", "b": "y"}]).plot(), "no column of numbers"),
        (lambda: ex.Results([exact(1.0)], n=[1, 2]), "n has 2 entries for 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        call()


def test_numbers_align_on_their_points():
    table = ex.Table({"x": [1.5, -22.25, 300.0]})
    assert repr(table).splitlines()[2:] == ["  1.5", "-22.25", "300"]
    assert r"\hphantom{${-}00$}$1.5$" in table.to_latex()


def test_notes_say_what_each_number_is():
    bracket = between(0.2, 0.1, 0.2, "bracket", notes=("it did not close",))
    lines = repr(ex.Table({"K": [exact(0.25), bracket]})).splitlines()
    assert lines[2].endswith("exact")
    assert lines[3].endswith("[0.100, 0.200]  bracket")
    assert lines[4:] == ["K: exact or bracket with proven limits.", "Row 2: it did not close."]


def test_a_frame_keeps_limits_kinds_and_logarithms():
    frame = ex.Table({"p": [between(0.2, 0.1, 0.3), rare(-557.25)]}).to_frame()
    assert frame["p"].dtype == float
    assert frame.loc[0, ["p", "p low", "p high", "p kind"]].tolist() == [0.2, 0.1, 0.3, "estimate"]
    assert frame.loc[1, "p log10"] == pytest.approx(-557.25)


def test_files_hold_what_floats_cannot():
    table = ex.Table({"p": [rare(-557.0), exact(math.inf), exact(np.float64(1 / 3))]})
    from_csv = [row["p"] for row in csv.DictReader(io.StringIO(table.to_csv()))]
    rows = json.loads(table.to_json(), parse_constant=pytest.fail)["rows"]
    for tiny, infinite, third in from_csv, [row["p"]["value"] for row in rows]:
        assert float(Decimal(tiny).scaleb(557)) == pytest.approx(1, rel=1e-10)
        assert (float(infinite), float(third)) == (math.inf, 1 / 3)


def test_formulas_stay_formulas():
    a = sympy.Symbol("a")
    table = ex.Table([{"rate": exact(a**2 / 2), ex.Markup("rho", latex=r"$\rho$"): a}])
    assert r"\frac{a^{2}}{2}" in table.to_latex()
    assert r"$\rho$" in table.to_latex()
    assert r"\frac{a^{2}}{2}" in table._repr_html_()
    assert table.to_frame().loc[0, "rate"] == a**2 / 2
    assert pickle.loads(pickle.dumps(table)).to_latex() == table.to_latex()


def test_a_long_table_formats_only_the_rows_that_it_shows():
    class Unseen:
        def __str__(self):
            pytest.fail("a hidden row was formatted")

    table = ex.Table({"x": [*range(10), *[Unseen()] * 10_000, *range(10)]})
    assert "20 of 10,020 rows" in repr(table)
    assert "20 of 10,020 rows" in table._repr_html_()


def test_files_cut_nothing_short():
    table = ex.Table([{"tree": ex.GaussianTree.chain([0.5] * 30), "list": list(range(30))}])
    assert "29-30: 0.5" in table.to_csv()
    assert "28, 29" in table.to_csv()
    assert len(json.loads(table.to_json())["rows"][0]["tree"]["edges"]) == 30


def test_results_are_a_sequence():
    results = ex.Results([exact(0.5), exact(0.25), exact(0.125)], n=[1, 2, 3])
    assert [float(result) for result in results] == [0.5, 0.25, 0.125]
    assert np.asarray(results).tolist() == [0.5, 0.25, 0.125]
    assert results[1:].table["n"] == [2, 3]
    assert repr(pickle.loads(pickle.dumps(results))) == repr(results)


def test_an_empty_table_shows():
    assert repr(ex.Table([])) == "Table with no rows"
    assert ex.Results([]).to_frame().empty
