"""Published results on public data sets."""

import numpy as np
import pandas as pd
import pytest

import exponents as ex


def test_nltcs(data_folder):
    train, test = (
        pd.read_csv(data_folder / f"nltcs.{part}.data", header=None) for part in ("train", "test")
    )
    assert ex.chow_liu(train, pseudocount=1).log_likelihood(test).mean() == pytest.approx(
        -6.759, abs=5e-4
    )


@pytest.mark.parametrize("states", [None, [0, 1]])
def test_plants(data_folder, states):
    train, test = (
        pd.read_csv(data_folder / f"plants.{part}.data.gz", header=None)
        for part in ("train", "test")
    )
    with pytest.warns(ex.DataWarning, match="isolated nodes: 0$"):
        fitted = ex.chow_liu(train, pseudocount=1, states=states)
    assert fitted.log_likelihood(test).mean() == pytest.approx(-16.524, abs=5e-4)


def test_newsgroups(data_folder):
    frame = pd.read_csv(data_folder / "20news_w100.csv.gz")
    assert ex.chow_liu(frame, pseudocount=0).log_likelihood(frame).sum() == pytest.approx(
        -238_712.6, abs=0.05
    )


def test_spect(data_folder):
    train, test = (
        pd.read_csv(data_folder / f"SPECT.{part}", header=None) for part in ("train", "test")
    )
    assert ex.chow_liu(train, pseudocount=1).log_likelihood(test).mean() > 23 * np.log(0.5)


def test_mushrooms(data_folder):
    file = data_folder / "agaricus-lepiota.data"
    with pytest.warns(ex.DataWarning, match="isolated nodes: 16$"):
        raw, marked = [
            ex.chow_liu(pd.read_csv(file, header=None, na_values=gap)) for gap in (None, "?")
        ]
    assert raw == marked
    assert (0, 5) in raw.edges  # Odour tells which are poisonous.


def test_house_votes(data_folder):
    frame = pd.read_csv(data_folder / "house-votes-84.data")
    fitted = ex.chow_liu(frame)
    assert set(fitted.sizes) == {2}
    assert ("Class", " physician-fee-freeze") in fitted.edges
    assert np.isfinite(fitted.log_likelihood(frame)).all()
    assert ex.chow_liu(frame, missing="drop").fit.rows == 232


def test_sachs(data_folder):
    frame = np.log(pd.read_csv(data_folder / "sachs.2005.continuous.txt", sep="\t"))
    assert (
        ex.chow_liu(frame, family="gaussian").edges
        == ex.tree_from_weights(frame.corr().abs()).edges
    )
    assert ("raf", "mek") in ex.chow_liu(frame, bins=3).edges


def test_ability(data_folder):
    frame = pd.read_csv(data_folder / "ability.csv")
    fitted = ex.chow_liu(frame)
    assert (fitted.fit.rows, fitted.fit.rows_given) == (1509, 1525)
    assert fitted.fit.edge_rows.tolist() == [
        len(frame[list(edge)].dropna()) for edge in fitted.edges
    ]


@pytest.mark.parametrize("learn", [ex.chow_liu, ex.clthres])
def test_a_sparse_item_leaves_the_questionnaire_alone(data_folder, learn):
    frame, rng = pd.read_csv(data_folder / "bfi.csv.gz"), np.random.default_rng(0)
    noise = pd.Series(rng.integers(1, 7, 50), rng.choice(len(frame), 50, replace=False))
    items = frame.iloc[:, :25]
    assert set(learn(items.assign(noise=noise)).edges) >= set(learn(items).edges)
    assert np.isfinite(learn(frame[::2]).log_likelihood(frame[1::2])).all()
