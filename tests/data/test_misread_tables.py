"""A table that could be misread gives the clean table's tree, or names the cell or the cause."""

import io
import itertools
import unicodedata

import numpy as np
import pandas as pd
import pytest

import exponents as ex
from exponents.data.reader import read_data

ITEMS = pd.DataFrame(ex.DiscreteTree.chain([0.1, 0.2, 0.15]).sample(300, rng=0), columns=[*"abcd"])
LEVELS = pd.DataFrame(ex.GaussianTree.chain([0.8, 0.6]).sample(300, rng=0), columns=[*"xyz"]).round(
    3
)
WORDS = ITEMS.map(["low", "high"].__getitem__)
GAPS = np.arange(300) % 7 == 0


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False, **options)))


def with_cells(frame, column, rows, value):
    frame = frame.astype({column: object})
    frame.loc[rows, column] = value
    return through_csv(frame)


def test_nulls_of_an_arrow_dictionary_are_gaps():
    pa = pytest.importorskip("pyarrow")
    holed = WORDS.assign(a=WORDS.a.mask(GAPS), d=WORDS.d.mask(GAPS))
    columns = {name: pa.array(cells).dictionary_encode() for name, cells in holed.items()}
    table, expected = pa.table(columns), ex.chow_liu(holed)
    for form in (
        table,
        table.to_batches()[0],
        table.to_pandas(types_mapper=pd.ArrowDtype),
        columns,
    ):
        assert ex.chow_liu(form).log_likelihood(form) == pytest.approx(
            expected.log_likelihood(holed)
        )


def test_a_polars_enum_keeps_its_order():
    pl, _ = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    frame = pl.DataFrame(WORDS.to_dict("list")).cast(pl.Enum(["low", "mid", "high"]))
    assert ex.chow_liu(frame).states["a"] == ("low", "mid", "high")
    assert ex.chow_liu(frame.to_pandas(use_pyarrow_extension_array=True)) == ex.chow_liu(frame)
    with pytest.raises(TypeError, match="collect"):
        ex.chow_liu(frame.lazy())


@pytest.mark.parametrize("frame", [ITEMS, LEVELS], ids=["items", "measurements"])
def test_nan_in_a_nullable_column_is_a_gap(frame):
    values = np.where(GAPS, np.nan, frame.iloc[:, 0])
    nullable = pd.arrays.FloatingArray(values, np.zeros(300, bool))
    assert ex.chow_liu(frame.assign(n=nullable).iloc[:, 1:]) == ex.chow_liu(
        frame.assign(n=values).iloc[:, 1:]
    )


@pytest.mark.parametrize("options", [{}, {"bins": 3}, {"missing": "drop"}])
@pytest.mark.parametrize("rows", [[17], [17, 40, 99]])
@pytest.mark.parametrize("cell", ["#DIV/0!", "#NAME?", "refused", "-"])
@pytest.mark.parametrize(("frame", "column"), [(ITEMS, "b"), (LEVELS, "y")])
def test_a_stray_cell_is_named(frame, column, cell, rows, options):
    with pytest.raises(ValueError, match="in row 17") as caught:
        ex.chow_liu(with_cells(frame, column, rows, cell), **options)
    assert repr(cell) in str(caught.value)
    assert repr(column) in str(caught.value)


def test_a_stray_cell_is_named_among_words_and_in_held_out_rows():
    with pytest.raises(ValueError, match="'b' holds '#REF!', in row 17"):
        ex.chow_liu(with_cells(WORDS, "b", [17], "#REF!"))
    for options in ({"bins": 3}, {}):
        with pytest.raises(ValueError, match="'y' holds '#REF!'"):
            ex.chow_liu(LEVELS, **options).log_likelihood(with_cells(LEVELS, "y", [17], "#REF!"))


@pytest.mark.parametrize(("rows", "label"), [(range(6), "2+"), (range(60), "other")])
def test_a_class_beside_numbers_stays_a_state(rows, label):
    assert ex.chow_liu(with_cells(ITEMS, "b", list(rows), label)).states["b"] == ("0", "1", label)


@pytest.mark.parametrize("frame", [ITEMS, LEVELS, WORDS], ids=["items", "measurements", "words"])
def test_a_row_of_units_is_named(frame):
    header, rest = frame.to_csv(index=False).split("\n", 1)
    units = ",".join(["mg/l"] * frame.shape[1])
    with pytest.raises(ValueError, match=r"row 0 holds 'mg/l'|'mg/l', in row 0"):
        ex.chow_liu(pd.read_csv(io.StringIO(f"{header}\n{units}\n{rest}")))


@pytest.mark.parametrize("frame", [ITEMS, LEVELS.abs(), WORDS.join(LEVELS.x)])
def test_a_row_of_totals_is_named(frame):
    totals = frame.sum(numeric_only=True).reindex(frame.columns).astype(object)
    totals.iloc[0] = "Total" if pd.isna(totals.iloc[0]) else totals.iloc[0]
    with pytest.raises(ValueError, match="totals"):
        ex.chow_liu(through_csv(pd.concat([frame, totals.to_frame().T])))


def test_a_title_above_the_header_is_named():
    with pytest.raises(ValueError, match="skiprows"):
        ex.chow_liu(pd.read_csv(io.StringIO("Study\n" + ITEMS.to_csv(index=False))))


@pytest.mark.parametrize("slip", ["low.", "\uff4c\uff4f\uff57", "<b>low</b>", "lo\nw"])
def test_a_slip_of_a_label_is_named(slip):
    with pytest.raises(ValueError, match="slip for 'low'"):
        ex.chow_liu(with_cells(WORDS, "b", [17], slip))


def test_spare_spaces_and_separators_change_nothing():
    spaced = WORDS.mask(np.tile(GAPS[:, None], 4), " " + WORDS + " ")
    text = spaced.to_csv(index=False, lineterminator=",,\n")
    assert ex.chow_liu(pd.read_csv(io.StringIO(text))) == ex.chow_liu(WORDS)


def test_marks_of_gaps_among_measurements():
    marked, clean = (with_cells(LEVELS, "y", GAPS, mark) for mark in ("?", None))
    assert ex.chow_liu(marked).log_likelihood(marked) == pytest.approx(
        ex.chow_liu(clean).log_likelihood(clean)
    )
    fitted = ex.chow_liu(with_cells(ITEMS, "b", GAPS, "?"))
    assert np.isfinite(fitted.log_likelihood(ITEMS)).all()


@pytest.mark.parametrize("options", [{"sep": ";"}, {"sep": "\t"}, {"sep": "|"}, {"sep": " "}])
@pytest.mark.parametrize("frame", [ITEMS, LEVELS, WORDS], ids=["items", "measurements", "words"])
def test_the_wrong_separator_is_named(frame, options):
    with pytest.raises(ValueError, match="read the file with sep="):
        ex.chow_liu(through_csv(frame, **options))


def test_decimal_commas_with_semicolons_are_named():
    with pytest.raises(ValueError, match="sep=';'"):
        ex.chow_liu(through_csv(LEVELS, sep=";", decimal=","))


@pytest.mark.parametrize(
    "matrix",
    [
        LEVELS.corr(),
        LEVELS.cov(),
        LEVELS.corr().where(np.tri(3, dtype=bool)),
        np.corrcoef(LEVELS.T, dtype="float32"),
        through_csv(LEVELS.corr().reset_index()),
    ],
)
def test_a_matrix_of_correlations_is_not_rows(matrix):
    with pytest.raises(ValueError, match=r"Gaussian\(matrix\)"):
        ex.chow_liu(matrix)


@pytest.mark.parametrize("kind", [str, object, "category"])
def test_unicode_spellings_are_one_state(kind):
    composed, decomposed = (unicodedata.normalize(form, "élevé") for form in ("NFC", "NFD"))
    clean = WORDS.replace("high", composed)
    mixed = clean.mask((clean == composed) & GAPS[:, None], decomposed).astype(kind)
    fitted = ex.chow_liu(mixed)
    assert set(fitted.states["a"]) == {composed, "low"}
    assert fitted.log_likelihood(mixed) == pytest.approx(ex.chow_liu(clean).log_likelihood(clean))


def test_large_integers_stay_apart():
    frame = ITEMS.assign(a=ITEMS.a + 2**60, b=ITEMS.b.astype(float))
    for form in (frame, frame.astype(object), frame.astype(object).to_numpy()):
        assert read_data(form).labels[0] == (2**60, 2**60 + 1)
    with pytest.raises(ValueError, match=r"'a'.*above 2\^53"):
        ex.chow_liu(frame.astype(float))


@pytest.mark.parametrize("option", ["states", "weights"])
def test_endless_options_are_refused_at_once(option):
    with pytest.raises(ValueError, match="too many"):
        ex.chow_liu(ITEMS, **{option: range(10**12)})
    with pytest.raises(ValueError, match="too many"):
        ex.chow_liu(LEVELS, bins={"x": itertools.count()})


def test_a_repeated_header_among_words_is_named():
    text = WORDS.to_csv(index=False)
    with pytest.raises(ValueError, match="row 300 repeats the header"):
        ex.chow_liu(pd.read_csv(io.StringIO(text + text)))


def test_boxes_ticked_with_their_own_names_are_no_header():
    ticks = pd.DataFrame({name: np.where(ITEMS[name] == 1, name, "no") for name in ITEMS})
    assert ex.chow_liu(ticks).edges == ex.chow_liu(ITEMS).edges


@pytest.mark.parametrize("remedy", [{"family": "gaussian"}, {"bins": {"people": 3}}])
def test_a_rising_count_is_kept_as_its_message_says(remedy):
    frame = LEVELS.assign(people=1000 + np.arange(300) ** 2)
    if "bins" in remedy:
        frame = frame.assign(a=ITEMS.a)
    with pytest.raises(ValueError, match="'people' rises in every row"):
        ex.chow_liu(frame)
    assert "people" in ex.chow_liu(frame, **remedy).nodes


def test_numbers_held_as_categories_fall_into_a_fitted_bin():
    frame = ITEMS.assign(x=LEVELS.x.mask(GAPS))
    model, categories = ex.chow_liu(frame), frame.astype("category")
    assert model.log_likelihood(categories) == pytest.approx(model.log_likelihood(frame))
    assert model.impute(categories).x.tolist() == model.impute(frame).x.tolist()
