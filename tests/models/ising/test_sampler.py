import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from scipy import stats

import exponents as ex
from exponents.models.ising import past, sampler
from exponents.models.ising.clusters import ClusterChain
from exponents.models.ising.gibbs import GibbsChain
from exponents.runtime.checks import SolverError
from tests.models.ising.brute import enumerate_spins, on_graph, small_models


def goodness_of_fit(cells, chances):
    """The chi-squared p-value, with rare cells pooled."""
    expected, counts = chances * len(cells), np.bincount(cells, minlength=len(chances))
    groups = np.where(expected < 5, chances.argmax(), np.arange(len(chances)))
    expected, counts = np.bincount(groups, expected), np.bincount(groups, counts)
    return stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue


def cells_of(spins):
    return (spins > 0) @ 2 ** np.arange(spins.shape[1])[::-1]


@given(small_models())
def test_samples_follow_the_enumerated_distribution(model):
    spins = model.sample(30_000, rng=0)
    assert set(np.unique(spins)) == {-1, 1}
    assert goodness_of_fit(cells_of(spins), enumerate_spins(model)[1]) > 1e-4


@given(small_models(strongest=0.4))
def test_coupling_from_the_past_follows_it_too(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampler, "_EFFORTS", ((2, 2**14),))
        spins = model.sample(30_000, rng=0)
    assert goodness_of_fit(cells_of(spins), enumerate_spins(model)[1]) > 1e-4


@pytest.mark.parametrize("signs", [np.ones(6), np.array([1, -1, -1, 1, -1, 1])])
@pytest.mark.parametrize("fields", [0, 0.3, [0, -0.4, 0, -0.1, 0, 0]])
def test_random_clusters_follow_it_too(fields, signs):
    links = on_graph(nx.wheel_graph(6), 1).links
    couplings = np.linspace(0.1, 0.7, len(links)) * signs[links].prod(1)
    pairs = map(tuple, links)
    model = ex.IsingModel(dict(zip(pairs, couplings, strict=True)), fields=signs * fields)
    chain = ClusterChain.from_links(links, couplings, model.node_fields.floats)
    codes = chain.draw(50_000, np.random.default_rng(0))
    assert goodness_of_fit(cells_of(codes.T), enumerate_spins(model)[1]) > 1e-3


@pytest.mark.parametrize(("last", "fields"), [(-1, [0, 0, 0]), (1, [0.1, 0, -0.1])])
def test_random_clusters_refuse_frustration(last, fields):
    links = on_graph(nx.complete_graph(3), 1).links
    assert ClusterChain.from_links(links, np.array([1.0, 1.0, last]), np.array(fields)) is None


@pytest.mark.slow
def test_a_cold_bipartite_antiferromagnet_visits_both_phases():
    spins = on_graph(nx.complete_bipartite_graph(25, 25), -0.2).sample(400, rng=0)
    assert (spins[:, 0] * spins[:, -1]).mean() < -0.98
    assert abs(spins[:, 0].mean()) < 0.17


def test_a_row_does_not_depend_on_how_far_back_it_starts():
    model = on_graph(nx.complete_graph(5), 0.3)
    chain = GibbsChain.from_links(model.links, np.full(10, 0.3), np.full(5, 0.1))
    draws = [each.draw(1000, np.random.default_rng(0)) for each in (chain, chain.tuned(1000))]
    assert np.array_equal(*draws)


@pytest.mark.parametrize("kind", [GibbsChain, ClusterChain])
def test_sweeps_in_short_pieces_give_the_same_rows(monkeypatch, kind):
    links = on_graph(nx.complete_graph(5), 0.3).links
    chain = kind.from_links(links, np.full(10, 0.3), np.full(5, 0.1))
    whole = chain.draw(200, np.random.default_rng(0))
    monkeypatch.setattr(past, "_VISITS_A_CALL", 1000 * kind.visit_cost)
    assert np.array_equal(chain.draw(200, np.random.default_rng(0)), whole)


@pytest.mark.parametrize(("coupling", "field", "n"), [(0.02, 0.02, 20_000), (0.09, 0.005, 2000)])
def test_wide_ferromagnets_have_the_curie_weiss_law_and_independent_rows(coupling, field, n):
    d = 30
    ups = (on_graph(nx.complete_graph(d), coupling, fields=field).sample(n, rng=0) > 0).sum(1)
    total = 2 * np.arange(d + 1) - d
    weights = [math.comb(d, k) for k in range(d + 1)] * np.exp(
        coupling * total**2 / 2 + field * total
    )
    assert goodness_of_fit(ups, weights / weights.sum()) > 1e-3
    assert abs(np.corrcoef(ups[1:], ups[:-1])[0, 1]) < 3.5 / math.sqrt(n)


def test_a_cold_small_model_visits_both_phases_independently():
    first = on_graph(nx.complete_graph(8), 2).sample(10_000, rng=0)[:, 0]
    assert abs(first.mean()) < 0.04
    assert abs((first[1:] * first[:-1]).mean()) < 0.04


def test_a_random_graph_has_its_exact_correlations():
    model = ex.IsingModel.erdos_renyi(100, 2, (0.3, 0.9), mixed=True, rng=1)
    spins = model.sample(10_000, rng=2).astype(float)
    assert np.abs(spins.T @ spins / 10_000 - model.correlations()).max() < 0.05
    assert np.array_equal(model.sample(5, rng=3), model.sample(5, rng=3))


def test_it_raises_where_mixing_is_not_proven():
    with pytest.raises(SolverError, match="did not provably mix"):
        on_graph(nx.complete_graph(30), -1).sample(1, rng=0)
