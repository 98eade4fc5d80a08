import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.models.ising import inference
from tests.models.ising.brute import enumerate_spins, on_graph, small_models
from tests.models.ising.test_sampler import cells_of, goodness_of_fit


def with_gaps(spins, share):
    return np.where(np.random.default_rng(0).random(spins.shape) < share, np.nan, spins)


def matching(model, row):
    """Every row of spins, and its probability where it agrees with the seen cells of ``row``."""
    rows, chances = enumerate_spins(model)
    return rows, chances * ((rows == row) | np.isnan(row)).all(1)


@settings(max_examples=12)
@given(small_models(), st.sampled_from([0, 10**9]))
def test_queries_equal_enumeration_by_either_grouping(model, cells_a_gap):
    data = with_gaps(model.sample(12, rng=0), 0.5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inference, "_CELLS_A_GAP", cells_a_gap)
        found = model.log_likelihood(data), model.impute(data), model.most_probable(data)
        drawn = model.sample(6000, given=np.tile(data[:2], (3000, 1)), rng=0)
    assert len(data) == 12
    for row, log, guesses, mode in zip(data, *found, strict=True):
        rows, chances = matching(model, row)
        assert log == pytest.approx(np.log(chances.sum()), abs=1e-12)
        assert np.array_equal(guesses, np.sign(chances @ rows))
        assert np.array_equal(mode, rows[chances.argmax()])
    rows, chances = matching(model, data[1])
    assert drawn[1::2].mean(0) == pytest.approx(chances @ rows / chances.sum(), abs=0.08)


def test_marginals_and_draws_given_some_spins():
    model = on_graph(nx.wheel_graph(6), -0.3, fields=0.2)
    rows, chances = matching(model, np.array([np.nan, 1, np.nan, -1, np.nan, np.nan]))
    chances /= chances.sum()
    assert model.marginal(2, {1: 1, 3: -1})[1] == pytest.approx(chances @ (rows[:, 2] > 0))
    assert model.marginal(1, {1: 1}).tolist() == [0, 1]
    drawn = model.sample(20_000, given={1: 1, 3: -1}, rng=0)
    assert goodness_of_fit(cells_of(drawn), chances) > 1e-3


def test_a_graph_too_wide_for_tables_is_imputed_and_drawn_given_spins():
    model = on_graph(nx.complete_graph(40), 0.02, fields=0.001)
    data = with_gaps(model.sample(50, rng=0), 0.03)
    lone = np.isnan(data).sum(1) == 1
    expected = np.sign(0.02 * np.nansum(data[lone], 1) + 0.001)
    assert np.array_equal(model.impute(data)[lone][np.isnan(data[lone])], expected)
    drawn = model.sample(2000, given=dict.fromkeys(range(5), 1), rng=0)
    assert (drawn[:, :5] == 1).all()
    assert 0.15 < drawn[:, 5:].mean() < 0.4
    with pytest.raises(ValueError, match="too densely joined"):
        model.most_probable()


def test_unlikely_evidence_does_not_underflow():
    model = on_graph(nx.cycle_graph(4), 1000, fields=[0, 0.5, 0, 0])
    assert model.marginal(1, {0: 1, 2: -1})[1] == pytest.approx(1 / (1 + np.exp(-1)))
    assert model.most_probable({0: 1, 2: -1})[1] == 1
    assert model.log_likelihood([[1, np.nan, -1, np.nan]]) == pytest.approx(np.log(2) - 4000)


def test_a_fitted_model_works_in_its_labels_and_survives_json():
    spins = on_graph(nx.cycle_graph(4), 0.6).sample(2000, rng=0)
    frame = pd.DataFrame(np.where(spins > 0, "yes", "no"), columns=list("abcd"))
    frame.loc[:99, "b"] = None
    model = ex.cmit(frame)
    agreeing = frame[:100].query("a == c")
    assert model.impute(agreeing)["b"].tolist() == agreeing["a"].tolist()
    assert set(model.sample(9, given={"a": "no"}, frame=True, rng=0)["a"]) == {"no"}
    again = ex.from_json(model.to_json())
    assert (again, again.separator("a", "c")) == (model, ("b", "d"))


def test_the_bayesian_network_has_the_same_distribution():
    model = on_graph(nx.petersen_graph(), 0.4, fields=np.linspace(-1, 1, 10))
    operands = [x for family, table in model.bayesian_network().items() for x in (table, family)]
    assert np.einsum(*operands, range(10)) == pytest.approx(model.joint())
