import dataclasses
import datetime
import json
import pickle
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

import exponents as ex
from tests.models.test_stored import STORED

R = sympy.Symbol("r; import os", positive=True)
LABELS = [
    *("é\n", 2**70, 1.5, -np.inf, None, True, b"\xff", ("a", (1, None)), frozenset({1, "x"})),
    *(Fraction(1, 3), Decimal("0.10"), np.int8(7), R, pd.Interval(-np.inf, 0.1)),
    *(datetime.date(2020, 2, 29), pd.Timestamp("2020-01-01 03:00", tz="Europe/Paris")),
    *(
        pd.Period("2020Q1"),
        pd.Timedelta("1 day 1ns"),
        datetime.time(3, 4),
        np.datetime64("2001-01"),
    ),
]
BUILT = {
    "labels": ex.GaussianTree({}, nodes=LABELS),
    "states": ex.DiscreteTree({"a": np.full(20, 0.05)}, {}, states={"a": LABELS}),
    "digits": ex.GaussianTree.chain([Fraction(1, 3**9100), 0.1 + 0.2, np.float32(0.3), "0.1"]),
    "symbols": ex.GaussianTree({(0, 1): sympy.tanh(R) / sympy.sqrt(2)}, means=R, scales=sympy.pi),
    "symbolic table": ex.DiscreteTree({1: [R, 1 - R]}, {(1, 0): [[1, 0], ["1/3", "2/3"]]}),
    "flips": ex.DiscreteTree.symmetric({("b", "c"): "1/3", ("a", "b"): 0.1}, 3, hidden="b"),
    "float32": ex.Gaussian(np.array([[1, 0.3], [0.3, 2]], "float32"), truth=[], means=[1, 2]),
    "truth": ex.JointTable(ex.DiscreteTree.chain([0.1, 0.2]).joint(), truth=[(0, 2), (0, 1)]),
    "spins": ex.IsingModel({("a", "b"): R, ("b", "c"): "1/7"}, fields={"c": 0.5}),
    "noise": ex.GaussianTree.chain([0.5, 0.6]).with_noise([0, "1/3", 2]),
    "bins": ex.GaussianTree.chain([0.5]).quantised({0: 3, 1: [-1, "1/3"]}).with_missing({1: 0.2}),
}
MODELS = BUILT | {f"stored {name}": pickle.loads(stored[0]) for name, stored in STORED.items()}
#: What version 1 of the format wrote for `MODELS`. It must never be regenerated.
VERSION_1 = Path(__file__).with_name("models-version-1.json")


def assert_same_fit(found, fit):
    assert type(found) is type(fit)
    for field in dataclasses.fields(fit):
        one, other = getattr(found, field.name), getattr(fit, field.name)
        assert np.array_equal(one, other) if isinstance(other, np.ndarray) else one == other


def assert_same(found, model):
    assert found == model
    assert found.input_epsilon == model.input_epsilon
    if model.fit is not None:
        assert_same_fit(found.fit, model.fit)
    if not model.symbolic:
        assert np.array_equal(found.sample(5, rng=0), model.sample(5, rng=0), equal_nan=True)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_whole(name):
    text = MODELS[name].to_json()
    assert_same(ex.from_json(text), MODELS[name])
    assert ex.from_json(json.dumps(json.loads(text), indent=2).encode()).to_json() == text
    assert "exponents." not in text


def test_version_1_still_opens():
    stored = json.loads(VERSION_1.read_text())
    assert len(stored) == 24
    for name, whole in stored.items():
        assert_same(ex.from_json(json.dumps(whole)), MODELS[name])


def test_a_model_fitted_today_comes_back_whole():
    rows = ex.GaussianTree.chain([0.8, 0.6]).sample(300, rng=0)
    frame = pd.DataFrame({"x": rows[:, 0], "y": np.exp(rows[:, 1]), "z": rows[:, 2] > 0})
    for model in ex.chow_liu(frame), ex.clthres(frame[["x", "y"]], family="rank"):
        found = ex.from_json(model.to_json())
        assert_same(found, model)
        assert np.array_equal(found.log_likelihood(frame), model.log_likelihood(frame))


def edited(name, change):
    whole = json.loads(MODELS[name].to_json())
    del whole["checksum"]
    change(whole["model"])
    return json.dumps(whole)


TEXT = BUILT["noise"].to_json()
HUGE = {"formula": ["power", ["fraction", "9/1"], ["fraction", "9999999999/1"]]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-9], "damaged or is not JSON"),
        ("model.json", "not its name"),
        ("[1]", "not a model"),
        (TEXT.replace('"version": 1', '"version": 2'), "version 2 .* newer"),
        (TEXT.replace("0.6", "0.7"), "checksum"),
        (edited("flips", lambda m: m.pop("order")), "lacks the entry 'order'"),
        (edited("flips", lambda m: m.update(parents=[1, 0, 0])), "parent before"),
        (edited("flips", lambda m: m.update(flips=[0, 2, 0])), "must lie in"),
        (edited("flips", lambda m: m.update(kind="os.system")), "unknown kind"),
        (edited("flips", lambda m: m.update(flips=[0, {"formula": ["eval"]}, 0])), "operation"),
        (edited("flips", lambda m: m.update(flips=[0, HUGE, 0])), "too large"),
        (edited("stored chow_liu", lambda m: m["probabilities"].pop()), "needs .* probabilities"),
        (edited("stored chow_liu", lambda m: m["fit"].update(rows="many")), "damaged"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_damage_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        ex.from_json(text)


def test_a_label_that_cannot_be_written_is_named():
    with pytest.raises(TypeError, match="of type range"):
        ex.GaussianTree({}, nodes=[range(3)]).to_json()
