import math

import numpy as np
import pytest
from scipy.special import logsumexp

import exponents as ex
from exponents.formulas import elimination
from exponents.formulas.arithmetic import precise

SIZES = [2, 3, 9, 8, 10, 1]
LINKS = [(0, 1), (1, 2), (2, 3), (3, 4), (2, 4), (0, 4)]


@pytest.mark.parametrize("xp", [np, precise(30)])
@pytest.mark.parametrize("scale", [1, 3000])
def test_the_total_is_the_sum_over_all_states(xp, scale):
    rng = np.random.default_rng(0)
    logs = [(s, scale * rng.normal(size=[SIZES[v] for v in s])) for s in [*LINKS, (5,)]]
    logs[2][1][0] = -np.inf
    everything = elimination.combine(logs, tuple(range(6)))
    steps = elimination.plan_within(elimination.neighbour_sets(range(6), LINKS), 10**4, (), SIZES)
    factors = [(scope, elimination.from_logs(table, xp)) for scope, table in logs]
    found = elimination.to_logs(elimination.total(factors, steps, xp), xp)
    assert float(found) == pytest.approx(logsumexp(everything), rel=1e-13)


def test_kept_nodes_have_their_unnormalised_table():
    logs = np.array([[-900.0, -np.inf], [-900.0, -np.inf], [-2000.0, -3000.0]])
    steps, _ = elimination.plan({0: {1}, 1: {0}}, keep=[1])
    found = elimination.total([((0, 1), logs)], steps, kept=(1,))
    assert found == pytest.approx([math.log(2) - 900, -3000])


def test_a_sum_of_zeros_is_zero():
    steps, _ = elimination.plan({0: {1}, 1: {0}})
    assert elimination.total([((0, 1), np.full((40, 40), -np.inf))], steps) == -np.inf


def test_a_plan_with_too_large_a_table_is_refused():
    graph = elimination.neighbour_sets(range(6), LINKS)
    assert elimination.plan_within(graph, 100, (), SIZES) is None


def test_ising_log_probabilities_do_not_underflow():
    model = ex.IsingModel({(0, 1): 1000, (1, 2): 1000, (0, 2): 1000})
    assert model.log_joint_at([2, 0])[0, 1] == pytest.approx(-4000, abs=1e-11)
    assert model.log_partition() == pytest.approx(3000 + math.log(2), abs=1e-11)
    assert float(model.log_joint_at([2, 0], precise(30))[0, 1]) == -4000
    biased = ex.IsingModel({}, nodes=[0], fields=50)
    assert biased.log_joint_at([0])[1] == pytest.approx(-math.exp(-100), rel=1e-13, abs=0)
