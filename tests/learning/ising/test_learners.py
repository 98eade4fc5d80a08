import functools
import itertools
import math
import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exponents as ex
from exponents.data.reader import DataWarning
from tests.models.ising.brute import cmit_by_the_rule, empirical_information, on_graph, small_models

both_learners = pytest.mark.parametrize("learner", [ex.cmit, ex.corr_thres])


@pytest.fixture(scope="module")
def sparse():
    model = ex.IsingModel.erdos_renyi(20, 1.5, 0.3, rng=1)
    return model, model.sample(5000, rng=0)


@given(small_models(), st.integers(0, 3), st.sampled_from([None, 0.001, 0.005, 0.03]))
def test_cmit_applies_the_rule_and_reports_separators(model, size, threshold):
    spins = model.sample(400, rng=0)
    learnt = ex.cmit(spins, max_separator_size=size, threshold=threshold)
    fit = learnt.fit
    assert threshold in (None, fit.threshold)
    assert learnt.edges == cmit_by_the_rule(spins, fit.threshold, size)
    assert {*fit.separators, *learnt.edges} == set(itertools.combinations(model.nodes, 2))
    for (u, v), separator in fit.separators.items():
        assert len(separator) <= size
        assert empirical_information(spins, u, v, separator) <= fit.threshold


@pytest.mark.parametrize("size", [2, 3])
def test_cmit_finds_a_separator_that_no_correlation_points_to(size):
    rng = np.random.default_rng(0)
    spins = rng.choice([-1, 1], (2000, 24))
    separator = (5, 17, 23)[-size:]
    for node in (0, 9):
        spins[:, node] = spins[:, separator].prod(1) * rng.choice([-1, 1], 2000, p=[0.1, 0.9])
    assert ex.cmit(spins, max_separator_size=size - 1, threshold=0.02).edges == ((0, 9),)
    assert ex.cmit(spins, max_separator_size=size, threshold=0.02).separator(9, 0) == separator


def test_exact_independence_is_not_above_a_threshold_of_zero():
    assert ex.cmit(np.array(list(itertools.product([0, 1], repeat=3)) * 7), threshold=0).edges == ()


def test_corr_thres_applies_the_rule_across_blocks():
    spins = ex.IsingModel.erdos_renyi(600, 1, 0.4, mixed=True, rng=0).sample(200, rng=0)
    products = np.abs(spins.T.astype(float) @ spins) / 200
    expected = tuple(map(tuple, np.argwhere(np.triu(products >= 0.25, 1)).tolist()))
    assert ex.corr_thres(spins, threshold=0.25).edges == expected


def test_a_coupling_range_sets_the_midpoint(sparse):
    learnt = ex.corr_thres(sparse[1], coupling_range=(0.28, 0.3))
    assert learnt.fit.threshold == pytest.approx(math.tanh(0.28) / 2 + math.tanh(0.3) ** 2)
    assert learnt.edges == sparse[0].edges


@both_learners
@pytest.mark.parametrize(
    "recode",
    [
        lambda x: x > 0,
        lambda x: (x + 3) // 2,
        lambda x: (x + 1) / 2,
        lambda x: np.where(x > 0, "yes", "no").tolist(),
        lambda x: pd.DataFrame(np.where(x > 0, "b", "a")).astype(pd.CategoricalDtype(list("azb"))),
        lambda x: np.vstack([x, np.full((3, 20), np.nan)]),
    ],
)
def test_every_coding_gives_the_same_model(sparse, learner, recode):
    learnt = learner(recode(sparse[1]))
    assert learnt.edges == sparse[0].edges
    assert learnt.couplings == learner(sparse[1]).couplings


@both_learners
def test_names_constants_and_gaps(sparse, learner):
    frame = pd.DataFrame(sparse[1], columns=[f"s{i}" for i in range(20)]).assign(up=1, down=-1)
    frame.loc[:9, "s3"] = np.nan
    with pytest.warns(DataWarning, match="'up', 'down'"):
        learnt, dropped = learner(frame), learner(frame, missing="drop")
    assert learnt.edges == tuple((f"s{u}", f"s{v}") for u, v in sparse[0].edges)
    assert learnt.fields["up"] > 3 > -3 > learnt.fields["down"]
    assert (pickle.loads(pickle.dumps(learnt)).fit.rows, dropped.fit.rows) == (5000, 4990)
    assert learnt.fit.edge_rows.tolist() == [5000 - 10 * ("s3" in edge) for edge in learnt.edges]


def test_couplings_and_fields_are_fitted_on_loops_and_hubs():
    graph = nx.star_graph(15)
    graph.add_edges_from([(1, 2), (2, 3)])
    model = on_graph(graph, -0.25, fields=np.linspace(-0.3, 0.3, 16))
    learnt = ex.cmit(model.sample(40_000, rng=0))
    assert learnt.couplings == pytest.approx(model.couplings, abs=0.025)
    assert learnt.fields == pytest.approx(model.fields, abs=0.025)


@both_learners
def test_a_copied_column_gets_a_finite_coupling(learner):
    column = np.arange(1000) % 2
    assert 3 < learner(np.column_stack([column, column])).couplings[0, 1] < 10


@both_learners
def test_fields_alone_give_no_edges(learner):
    model = ex.IsingModel({(0, 1): 0.4}, nodes=range(30), fields=np.linspace(-1, 1, 30))
    assert learner(model.sample(4000, rng=0)).edges == model.edges


def test_cmit_succeeds_where_no_threshold_on_correlations_can():
    model = ex.IsingModel({(0, 1): 0.9, (1, 2): 0.9, (2, 3): 0.15})
    spins = model.sample(10_000, rng=0)
    assert ex.corr_thres_exponent(model).value == 0
    assert ex.corr_thres(spins).edges != model.edges
    assert ex.cmit(spins).edges == model.edges


@both_learners
def test_hubs_keep_their_edges(learner):
    graph = nx.disjoint_union(nx.star_graph(60), nx.star_graph(60))
    graph.add_edge(0, 61)
    model = on_graph(graph, 0.4)
    assert learner(model.sample(2000, rng=0)).edges == model.edges


def test_many_samples_do_not_turn_unblocked_paths_into_edges():
    model = on_graph(nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4)), 0.4)
    spins = model.sample(200_000, rng=0)
    assert len(ex.cmit(spins, threshold=6**2 / 400_000).edges) > len(model.edges)
    assert ex.cmit(spins).edges == model.edges


@both_learners
def test_simulate_takes_a_model_or_an_ensemble(sparse, learner):
    for source in sparse[0], ex.IsingEnsemble(20, 1, 0.3):
        assert ex.simulate(source, 30, 10, learner=learner, rng=0).errors == 10
        assert ex.simulate(source, 5000, 10, learner=learner, rng=0).errors == 0
    blind = functools.partial(learner, threshold=0.9)
    assert ex.simulate(sparse[0], 5000, 3, learner=blind, rng=0).errors == 3


@pytest.mark.slow
def test_sample_size_takes_an_ensemble():
    ensemble, learner = ex.IsingEnsemble(6, 1, 0.4), ex.corr_thres
    n = ex.sample_size(ensemble, 0.3, rtol=0.3, learner=learner, rng=0).value
    assert ex.simulate(ensemble, n, 200, learner=learner, rng=1).low < 0.3
    assert ex.simulate(ensemble, n // 2, 200, learner=learner, rng=1).value > 0.3


@pytest.mark.parametrize(
    ("learn", "message"),
    [
        (lambda x: ex.cmit(pd.DataFrame(x).assign(c=np.arange(5000) % 3)), "'c' has 3 values"),
        (lambda x: ex.corr_thres(pd.DataFrame(x).assign(c=np.arange(5000) / 7)), "'c'.*two"),
        (lambda x: ex.cmit(x, missing="impute"), "missing must be one of"),
        (lambda x: ex.cmit(x, threshold=math.nan), "threshold"),
        (lambda x: ex.cmit(x, max_separator_size=-1), "max_separator_size"),
        (lambda x: ex.cmit(np.tile(x[:50], 50), max_separator_size=4), "too many separator"),
        (lambda x: ex.corr_thres(x, threshold=0), "threshold"),
        (lambda x: ex.corr_thres(x, threshold=0.2, coupling_range=0.3), "not both"),
        (lambda x: ex.corr_thres(x, coupling_range=(0.1, 0.6)), "homogeneity fails"),
    ],
)
def test_bad_input_is_named(sparse, learn, message):
    with pytest.raises(ValueError, match=message):
        learn(sparse[1])


@pytest.mark.slow
@both_learners
def test_defaults_recover_95_percent_of_random_graphs(learner):
    assert (
        ex.simulate(ex.IsingEnsemble(100, 2, 0.3), 5000, 200, learner=learner, rng=0).value < 0.05
    )


@pytest.mark.slow
def test_corr_thres_needs_no_dense_matrix():
    model = ex.IsingModel.erdos_renyi(10_000, 1, 0.3, rng=0)
    spins = model.sample(6000, rng=0)
    tracemalloc.start()
    learnt = ex.corr_thres(spins)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert learnt.edges == model.edges
    assert peak < 2 * 10_000**2


@pytest.mark.parametrize(
    ("graph", "size"),
    [(nx.ladder_graph(5), 2), (nx.petersen_graph(), 3)],
    ids=["ladder", "petersen"],
)
def test_pairs_with_one_large_separator_are_not_kept_by_chance(graph, size):
    model = ex.IsingModel(dict.fromkeys(graph.edges, 0.35), nodes=sorted(graph))
    samples = (model.sample(20_000, rng=seed) for seed in range(30))
    found = [ex.cmit(rows, max_separator_size=size).edges for rows in samples]
    assert found.count(model.edges) >= 29
