import functools
import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.data.reader import read_data
from exponents.learning.ising import complete_search, pairwise_search
from exponents.learning.protocol import as_learner
from tests.models.ising.brute import empirical_information, on_graph, small_models

both_learners = pytest.mark.parametrize("learner", [ex.cmit, ex.corr_thres])


def with_gaps(spins, share, seed=0):
    return np.where(np.random.default_rng(seed).random(spins.shape) < share, np.nan, spins)


def own_rows_information(spins, u, v, given):
    held = ~np.isnan(spins[:, [u, v, *given]]).any(1)
    return empirical_information(spins[held], u, v, given)


@settings(max_examples=15)
@given(small_models(), st.integers(0, 3), st.sampled_from([0.002, 0.02]))
def test_each_test_of_cmit_uses_its_own_rows(model, size, threshold):
    spins = with_gaps(model.sample(500, rng=0), 0.1)
    expected = tuple(
        (u, v)
        for u, v in itertools.combinations(model.nodes, 2)
        if all(
            own_rows_information(spins, u, v, given) > threshold
            for k in range(size + 1)
            for given in itertools.combinations(set(model.nodes) - {u, v}, k)
        )
    )
    learnt = ex.cmit(spins, max_separator_size=size, threshold=threshold)
    assert learnt.edges == expected
    left = [own_rows_information(spins, *pair, s) for pair, s in learnt.fit.separators.items()]
    assert max(left, default=0) <= threshold


def test_each_pair_of_corr_thres_uses_its_own_rows():
    spins = with_gaps(
        ex.IsingModel.erdos_renyi(30, 2, 0.4, mixed=True, rng=0).sample(200, rng=0), 0.3
    )
    products = np.abs(np.nanmean(spins[:, :, None] * spins[:, None], 0))
    expected = tuple(map(tuple, np.argwhere(np.triu(products >= 0.3, 1)).tolist()))
    assert ex.corr_thres(spins, threshold=0.3).edges == expected


@both_learners
def test_57_items_with_gaps_in_most_rows(learner):
    model = ex.IsingModel.erdos_renyi(57, 1.5, 0.3, rng=0)
    learnt = learner(with_gaps(model.sample(4000, rng=0), 0.03))
    assert learnt.edges == model.edges
    assert learnt.couplings == pytest.approx(model.couplings, abs=0.06)


@pytest.mark.parametrize(
    "learner", [ex.cmit, ex.corr_thres, functools.partial(ex.cmit, threshold=0.01)]
)
def test_columns_that_few_rows_hold_cost_no_edge(learner):
    model = on_graph(nx.cycle_graph(12), 0.3)
    noise = np.random.default_rng(0).choice([-1.0, 1.0], (2800, 4))
    noise[50:, 0] = noise[:-4, 1] = noise[200:, 2] = noise[:1400, 3] = np.nan
    edges = learner(np.column_stack([model.sample(2800, rng=0), noise])).edges
    assert tuple(edge for edge in edges if edge[1] < 12) == model.edges
    assert isinstance(learner, functools.partial) or edges == model.edges


def test_a_hub_without_one_complete_row_gets_its_couplings_and_field():
    model = on_graph(nx.star_graph(30), 0.15, fields=np.linspace(0.3, -0.3, 31))
    spins = with_gaps(model.sample(8000, rng=0), 0.35)
    assert np.isnan(spins).any(1).all()
    learnt = ex.cmit(spins)
    assert learnt.couplings == pytest.approx(model.couplings, abs=0.06)
    assert learnt.fields == pytest.approx(model.fields, abs=0.07)


@both_learners
@pytest.mark.parametrize("ticks", [([7], [7]), ([7], [7, 9]), ([7, 9], [7, 9]), ([7, 8], [7, 9])])
def test_rare_items_cost_no_edge_elsewhere(learner, ticks):
    spins = np.full((300, 8), -1)
    spins[:, :6] = ex.IsingModel({(0, 1): 0.5}, nodes=range(6)).sample(300, rng=0)
    spins[ticks[0], 6] = spins[ticks[1], 7] = 1
    assert set(learner(spins).edges) - {(6, 7)} == {(0, 1)}


def test_a_cluster_of_rare_items_does_not_raise_the_threshold():
    model = on_graph(nx.path_graph(4), 0.6)
    spins = np.column_stack([model.sample(300, rng=101), np.full((300, 4), -1)])
    spins[:3, 4:] = [[1, 1, -1, -1], [-1, 1, 1, 1], [-1, -1, -1, 1]]
    assert ex.corr_thres(spins).edges[:3] == model.edges


@both_learners
@pytest.mark.parametrize("share", [0, 0.3])
def test_column_order_has_no_say(learner, share):
    model = ex.IsingModel.erdos_renyi(12, 3, 0.4, rng=0)
    frame = pd.DataFrame(with_gaps(model.sample(200, rng=0), share))
    first, second = learner(frame), learner(frame.iloc[:, ::-1])
    assert first.edges
    assert first.couplings == pytest.approx({e[::-1]: j for e, j in second.couplings.items()})


@both_learners
def test_a_weighted_resample_gives_the_graph_of_its_rows(learner):
    spins = with_gaps(on_graph(nx.cycle_graph(6), 0.3).sample(300, rng=0), 0.05)
    counts = np.random.default_rng(0).multinomial(300, np.full(300, 1 / 300))
    links = as_learner(learner).links(read_data(spins).with_weights(counts))
    assert sorted(map(tuple, links.tolist())) == list(learner(spins.repeat(counts, 0)).edges)


@pytest.mark.parametrize("share", [0, 0.05])
def test_the_search_in_short_pieces_finds_the_same(monkeypatch, share):
    spins = with_gaps(on_graph(nx.petersen_graph(), 0.35).sample(3000, rng=0), share)
    whole = ex.cmit(spins, max_separator_size=3)
    for module in complete_search, pairwise_search:
        monkeypatch.setattr(module, "WORDS_A_CALL", 1)
    pieces = ex.cmit(spins, max_separator_size=3)
    assert (pieces.edges, dict(pieces.fit.separators)) == (whole.edges, dict(whole.fit.separators))
