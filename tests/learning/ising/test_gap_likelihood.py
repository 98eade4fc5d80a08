import networkx as nx
import numpy as np
import pytest
from scipy.optimize import approx_fprime

import exponents as ex
from exponents.learning.ising import gap_likelihood
from tests.models.ising.brute import on_graph


def rows_with_gaps(model, n, share):
    spins = model.sample(n, rng=0)
    return np.where(np.random.default_rng(0).random(spins.shape) < share, 0, spins).astype(np.int8)


def loss_and_slopes(rows, links, parameters):
    slopes, arcs = np.zeros(len(parameters)), gap_likelihood._Arcs.of(links)
    return gap_likelihood._add_rows(rows, arcs, *np.split(parameters, [len(links)]), slopes), slopes


def test_on_a_tree_the_objective_is_the_exact_pseudo_likelihood():
    couplings = {(0, 1): 0.9, (1, 2): -0.6, (2, 3): 0.5, (2, 4): 1.2}
    model = ex.IsingModel(couplings, fields=[0.3, -0.2, 0.1, 0.4, -0.5])
    rows = rows_with_gaps(model, 60, 0.5)
    seen = np.where(rows == 0, np.nan, rows)
    expected = 0.0
    for node in range(5):
        others = np.where(np.arange(5) == node, np.nan, seen)
        expected += (model.log_likelihood(others) - model.log_likelihood(seen)).sum()
    parameters = np.array([*model.couplings.values(), 0.3, -0.2, 0.1, 0.4, -0.5])
    assert loss_and_slopes(rows, model.links, parameters)[0] == pytest.approx(expected, rel=1e-12)


def test_the_gradient_holds_among_triangles():
    model = on_graph(nx.wheel_graph(7), 0.3)
    rows = rows_with_gaps(model, 40, 0.6)
    parameters = np.random.default_rng(1).normal(0, 0.7, len(model.links) + 7)
    numeric = approx_fprime(parameters, lambda x: loss_and_slopes(rows, model.links, x)[0], 1e-7)
    assert loss_and_slopes(rows, model.links, parameters)[1] == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("learner", [ex.cmit, ex.corr_thres])
def test_heavy_gaps_in_real_data_leave_moderate_couplings(data_folder, learner):
    spins = 2 * np.loadtxt(data_folder / "nltcs.test.data", delimiter=",") - 1
    spins[np.random.default_rng(0).random(spins.shape) < 0.6] = np.nan
    # Without gaps the greatest is about 1.
    assert 0.3 < max(map(abs, learner(spins).couplings.values())) < 2


def test_a_search_that_is_cut_short_raises(monkeypatch):
    rows = rows_with_gaps(on_graph(nx.path_graph(6), 0.8), 1000, 0.5)
    monkeypatch.setattr(gap_likelihood, "_MAX_STEPS", 1)
    with pytest.raises(ex.SolverError, match="did not converge"):
        ex.cmit(np.where(rows == 0, np.nan, rows))
