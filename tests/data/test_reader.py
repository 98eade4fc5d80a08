"""Data as people have it gives the tree of clean data, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

import exponents as ex
from exponents.data.reader import read_data

NAMES = list("abcde")
TRUTH = ex.DiscreteTree.symmetric(
    {("a", "c"): 0.1, ("c", "b"): 0.2, ("c", "e"): 0.15, ("e", "d"): 0.3}, nodes=NAMES
)


@pytest.fixture(scope="module")
def clean():
    return pd.DataFrame(TRUTH.sample(600, rng=0), columns=NAMES)


@pytest.fixture(scope="module")
def measured():
    return pd.DataFrame(
        ex.GaussianTree.chain([0.8, -0.7, 0.6]).sample(600, rng=0), columns=list("wxyz")
    )


def holed(frame):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.15)


def named(frame, *labels):
    return frame.map(lambda code: labels[int(code)] if code == code else labels[2])


CODINGS = {
    "text": (lambda f: named(f, "yes", "no"), ("no", "yes")),
    "digits as text": (lambda f: f.astype(str), ("0", "1")),
    "booleans": (lambda f: f.astype(bool), (False, True)),
    "nullable booleans": (lambda f: f.astype("boolean"), (False, True)),
    "spins": (lambda f: 2 * f - 1, (-1, 1)),
    "from one": (lambda f: f + 1, (1, 2)),
    "far apart": (lambda f: f * 256 + 2000, (2000, 2256)),
    "floats": (lambda f: f.astype(float), (0, 1)),
    "half floats": (lambda f: f.astype(np.float16), (0, 1)),
    "objects": (lambda f: f.astype(object), (0, 1)),
    "nullable": (lambda f: f.astype("Int8"), (0, 1)),
    "categorical": (
        lambda f: named(f, "lo", "hi").astype(pd.CategoricalDtype(["lo", "hi"])),
        ("lo", "hi"),
    ),
    "one of each": (lambda f: f.astype({"b": bool, "c": str, "d": "category", "e": float}), (0, 1)),
    "dict": (lambda f: f.to_dict("list"), (0, 1)),
    "records": (lambda f: f.to_records(index=False), (0, 1)),
}


@pytest.mark.parametrize("coding", CODINGS)
def test_any_coding_gives_the_same_fit(clean, coding):
    recode, states = CODINGS[coding]
    fitted, expected = ex.chow_liu(recode(clean)), ex.chow_liu(clean)
    assert fitted.edges == expected.edges == TRUTH.edges
    assert repr(fitted.states["a"]) == repr(states)
    assert fitted.log_likelihood(recode(clean)) == pytest.approx(expected.log_likelihood(clean))


@pytest.mark.parametrize(
    "hold",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda rows: np.repeat(rows, 2, axis=1)[::-1, ::2],
        lambda rows: rows.astype(">i8"),
        lambda rows: np.array(["n", "y"])[rows],
        lambda rows: pytest.importorskip("scipy.sparse").csr_array(rows),
    ],
)
def test_any_container_gives_the_same_fit(clean, hold):
    rows = clean.to_numpy()
    assert np.array_equal(ex.chow_liu(hold(rows)).flat, ex.chow_liu(rows).flat)


def test_the_input_is_left_alone(clean):
    rows = np.asfortranarray(clean.to_numpy() + 1, dtype=np.int8)
    ex.chow_liu(rows)
    assert np.array_equal(rows, clean + 1)
    assert rows.flags.writeable


@pytest.mark.parametrize(
    "mark",
    [
        lambda f: named(f, "n", "y", None),
        lambda f: named(f, "n", "y", "?"),
        lambda f: named(f, "n", "y", " "),
        lambda f: named(f, 0, 1, "N/A"),
        lambda f: f.astype("Int64"),
        lambda f: f.astype("category"),
        lambda f: f.to_numpy().tolist(),
        lambda f: np.ma.masked_equal(f.fillna(9).to_numpy(int), 9),
    ],
)
def test_a_gap_is_never_a_state(clean, mark):
    gaps = holed(clean)
    assert np.array_equal(read_data(mark(gaps)).columns, gaps.fillna(-1).T)


def test_a_category_that_looks_like_a_gap_is_not_silent(clean):
    with pytest.warns(ex.DataWarning, match=r"'a' has the category '\?'"):
        ex.chow_liu(clean.assign(a=named(holed(clean), "n", "y", "?").a.astype("category")))


@pytest.mark.parametrize("table", ["clean", "measured"])
def test_empty_rows_change_nothing(table, request):
    frame = request.getfixturevalue(table)
    fitted = ex.chow_liu(frame.reindex(range(-40, 600)))
    assert fitted == ex.chow_liu(frame)
    assert str(fitted.fit) == "Chow-Liu on 600 of 640 rows"


def test_dropped_rows_leave_no_state_behind(clean):
    gaps = holed(clean)
    gaps.loc[0] = [7, np.nan, 0, 0, 0]
    fitted = ex.chow_liu(gaps, missing="drop")
    assert fitted == ex.chow_liu(gaps.dropna())
    assert fitted.fit.rows == len(gaps.dropna())


SERIAL = np.arange(600)
DOUBTFUL_COLUMNS = {
    "row numbers": (SERIAL, "identifier"),
    "shuffled numbers": (SERIAL * 7 % 600, "identifier"),
    "rising numbers": (SERIAL**2 + 10**12, "identifier"),
    "names": ([f"p{i}" for i in SERIAL], "identifier"),
    "names used twice": ([f"p{i // 2}" for i in SERIAL], "identifier"),
    "categorical names": (pd.Categorical([f"p{i}" for i in SERIAL]), "identifier"),
    "times": (pd.date_range("2020", periods=600), "identifier"),
    "decimal commas": (["0,5", "1,5", "2"] * 200, "typed as text, such as '0,5'"),
    "decimal points": ([f"{i / 7:.2f}" for i in SERIAL], "typed as text"),
    "percentages": (["5%", "10%"] * 300, "typed as text"),
    "a note among numbers": ([*(SERIAL[1:] % 40 / 7), "<0.1"], "mixes numbers with '<0.1'"),
    "case and spaces": (["Yes", "yes ", "no"] * 200, "'Yes', 'yes '"),
    "number and text": ([1, "1", 0] * 200, "differ only"),
    "gap or state": (["EU", "NA"] * 300, "'NA', which may be a gap"),
    "infinite": ([np.inf, 0.0] * 300, "infinite"),
    "complex": ([1j, 0] * 300, "complex"),
    "empty": (np.nan, "no values"),
}


@pytest.mark.parametrize("options", [{}, {"family": "discrete"}, {"bins": 3}])
@pytest.mark.parametrize("kind", DOUBTFUL_COLUMNS)
def test_a_doubtful_column_is_named(clean, kind, options):
    values, message = DOUBTFUL_COLUMNS[kind]
    with pytest.raises(ValueError, match=message) as caught:
        ex.chow_liu(clean.assign(odd=values), **options)
    assert "'odd'" in str(caught.value)


@pytest.mark.parametrize("family", [None, "gaussian"])
@pytest.mark.parametrize("values", [SERIAL + 1, ["0,5", "1,5"] * 300, [np.inf, 0.5] * 300])
def test_a_doubtful_column_among_measurements_is_named(measured, values, family):
    with pytest.raises(ValueError, match="'odd'"):
        ex.chow_liu(measured.assign(odd=values), family=family)


def test_an_identifier_in_a_short_table(clean):
    with pytest.raises(ValueError, match=r"'who'.*identifier"):
        ex.chow_liu(clean[:8].assign(who=list("stuvwxyz")))


def test_a_categorical_keeps_labels_that_look_alike(clean):
    frame = clean.assign(a=named(clean, "Yes", "yes ").a.astype("category"))
    assert ex.chow_liu(frame).states["a"] == ("Yes", "yes ")


def test_measurements_beside_categories_are_binned(clean, measured):
    frame = clean[["a", "b"]].join(measured[["w", "x"]]).assign(age=18 + SERIAL % 60)
    fitted = ex.chow_liu(frame)
    assert fitted == ex.chow_liu(frame, bins=4)
    assert str(fitted.fit) == "Chow-Liu on 600 rows; cut into bins: 'w', 'x', 'age'"
    assert fitted.fit.bin_medians["age"] == (25, 40, 55, 70)
    assert np.isfinite(fitted.log_likelihood(frame.assign(w=frame.w * 9, age=5))).all()
    assert ex.chow_liu(frame, bins={"w": [0]}).sizes.tolist() == [2, 2, 2, 4, 4]
    assert ex.chow_liu(frame[::2], states=fitted.states).states == fitted.states
    with pytest.raises(ValueError, match=r"'w' holds measurements.*bins="):
        ex.chow_liu(measured, family="discrete")


def test_a_count_with_rare_values_is_binned_with_the_measurements(clean, measured):
    frame = clean[["a"]].assign(w=measured.w, visits=np.append(SERIAL[1:] % 9, 14), site=SERIAL % 9)
    fitted = ex.chow_liu(frame)
    assert list(fitted.fit.bin_medians) == ["w", "visits"]
    assert np.isfinite(fitted.log_likelihood(frame.assign(visits=11))).all()
    assert list(ex.chow_liu(frame, bins=4).fit.bin_medians) == ["w"]


def test_each_column_has_its_own_kind(clean, measured):
    assert ex.chow_liu((measured * 10 + 170).round()).family == "gaussian"
    assert ex.chow_liu(clean - 0.5).edges == TRUTH.edges
    assert ex.chow_liu(clean - 0.5, family="gaussian").family == "gaussian"
    assert ex.chow_liu(measured.assign(w=(measured.w * 10 + 170).round())).family == "gaussian"
    assert ex.chow_liu(measured.assign(score=SERIAL % 40)).family == "gaussian"
    assert ex.chow_liu(ex.DiscreteTree.chain([0.3], 40).sample(500, rng=0)).family == "discrete"


@pytest.mark.parametrize("rows", [12, 29, 31, 600])
@pytest.mark.parametrize(
    "values", [SERIAL % 3, SERIAL % 3 / 2, SERIAL % 7 / 2, SERIAL**2 % 101 + 50, SERIAL * 0.0]
)
def test_a_block_is_read_as_its_columns_are(measured, values, rows):
    frame = measured.assign(odd=values)[:rows]
    frame.loc[:4, "w"] = np.nan
    block, columns = read_data(frame), read_data(frame.astype(object))
    assert block.family == columns.family
    assert np.array_equal(block.columns, columns.columns, equal_nan=True)


def test_bins_cut_measurements_at_their_quantiles(measured):
    frame = measured.assign(z=np.where(measured.z > 0, "up", "down"))
    fitted = ex.chow_liu(frame, bins=4)
    cut = frame.assign(**{name: pd.qcut(frame[name], 4, labels=False) for name in "wxy"})
    assert fitted.edges == (("w", "x"), ("x", "y"), ("y", "z"))
    assert fitted.log_likelihood(frame) == pytest.approx(ex.chow_liu(cut).log_likelihood(cut))
    assert fitted.marginal("w", {"w": 1e9}).tolist() == [0, 0, 0, 1]


def test_bins_by_column_and_with_a_pile_at_one_end(measured):
    frame = measured[["w", "x", "y"]].assign(x=measured.x.clip(upper=-1.5))
    fitted = ex.chow_liu(frame, bins={"w": [0, 1], "x": 3, "y": 2})
    assert fitted.sizes.tolist() == [3, 2, 2]
    assert fitted.states["w"][1] == pd.Interval(0, 1)


def test_weights_follow_the_index(clean):
    weights = pd.Series(np.random.default_rng(0).random(600))
    assert ex.chow_liu(clean, weights=weights[::-1]) == ex.chow_liu(clean, weights=weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "600 rows"),
        ({"weights": -np.ones(600)}, "not negative"),
        ({"weights": np.full(600, np.nan)}, "finite"),
        ({"weights": np.zeros(600)}, "all zero"),
        ({"family": "binary"}, "family must be"),
        ({"missing": "mean"}, "missing must be"),
        ({"bins": 1}, "bins must be"),
        ({"bins": {"q": 2}}, "names 'q'"),
        ({"bins": {"a": [1, 0]}}, "must increase"),
        ({"bins": 2, "family": "gaussian"}, "make the data discrete"),
        ({"states": [0, 2]}, "'a' holds 1"),
        ({"pseudocount": -1}, "pseudocount must be"),
        ({"pseudocount": 1, "family": "gaussian"}, "Gaussian"),
    ],
)
def test_bad_options(clean, options, message):
    with pytest.raises(ValueError, match=message):
        ex.chow_liu(clean, **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([0, 1, 0], "2-D"),
        ([[0, 1], [0]], "equal length"),
        (np.empty((0, 3)), "empty"),
        ("table.csv", "read_csv"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), "'a' appears twice"),
        (pd.DataFrame({"a": [[0], [1]]}), "one value per cell"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ex.chow_liu(data)
