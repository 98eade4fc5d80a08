"""Gallager's form for touching pairs of many states."""

import functools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.rates.discrete.crossover import solve_discrete
from exponents.rates.discrete.large_alphabets import solve_large
from exponents.rates.discrete.triple_products import triple_of
from exponents.rates.solutions import Effort
from tests.references import FRONTIER


def random_chain(seed, states, blur=(0, 0)):
    """Each matrix is mixed with the uniform one by its share in ``blur``."""
    draw = functools.partial(np.random.default_rng(seed).dirichlet, [1] * states)
    root, matrices = draw(), [draw(states) * (1 - share) + share / states for share in blur]
    return ex.DiscreteTree({0: root}, {(0, 1): matrices[0], (1, 2): matrices[1]})


@pytest.mark.parametrize("case", FRONTIER["many_states"])
def test_reference_rates(case):
    rate = ex.crossover_rate(random_chain(case["seed"], case["states"]), (0, 1), (0, 2))
    assert rate.certified
    assert rate.value == pytest.approx(float(case["rate"]), rel=1e-9)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.permutations(range(5)), st.sampled_from([0, 0.2]), st.booleans())
def test_the_two_solvers_agree(seed, order, zeros, dense):
    """Wherever the paths of the three nodes meet, and in a table that is no tree."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(5, 9, 5)

    def rows(height, width):
        table = rng.dirichlet([0.7] * width, height)
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(1, keepdims=True))
        return table / table.sum(1, keepdims=True)

    links = {(u, v): rows(sizes[u], sizes[v]) for u, v in [(0, 1), (1, 2), (1, 3), (3, 4)]}
    model = ex.DiscreteTree({0: rows(1, sizes[0])[0]}, links)
    i, *ends = order[:3]
    positions = (i, *sorted(ends, key=lambda end: -model.mutual_information(i, end)))
    if dense:
        model, positions = ex.JointTable(model.joint(positions)), (0, 1, 2)
    joint = functools.partial(model.joint_at, positions)
    shape, effort = list(joint(np).shape), Effort(starts=0)
    descent = solve_discrete(joint, effort)
    gallager = solve_large(functools.partial(triple_of, model, positions), shape, joint, effort)
    assert gallager.low == pytest.approx(descent.low, rel=1e-9 if descent.optima else 1e-3)
    assert gallager.high == pytest.approx(descent.high, rel=1e-9)


@pytest.mark.parametrize("blur", [(0.999, 0), (0, 0.999), (0.99, 0.99), (1 - 1e-5, 0)])
def test_weak_edges_stay_exact(blur):
    model = random_chain(5, 11, blur)
    rate = ex.crossover_rate(model, (0, 1), (0, 2))
    descent = solve_discrete(functools.partial(model.joint_at, (0, 1, 2)), Effort())
    assert rate.certified
    assert rate.value == pytest.approx(float(descent.high), rel=1e-9, abs=0)


def test_a_multiplier_just_below_one_closes_without_the_table():
    """Each state of a skewed binary chain is split into sixteen that are almost alike."""
    rng, case = np.random.default_rng(0), FRONTIER["crossovers"][2]

    def split(rows):
        rows = np.kron(rows, np.ones((16 if len(rows) > 1 else 1, 16)))
        rows = rows * rng.uniform(0.9, 1.1, rows.shape)
        return rows / rows.sum(axis=1, keepdims=True)

    links = {(u, v): split(matrix) for u, v, matrix in case["transitions"]}
    model = ex.DiscreteTree({0: split([case["root"]])[0]}, links)
    joint = functools.partial(model.joint_at, (0, 1, 2))
    found = solve_large(functools.partial(triple_of, model, (0, 1, 2)), [32] * 3, None, Effort())
    assert found.low == found.high == pytest.approx(solve_discrete(joint, Effort()).high, rel=1e-9)


def test_the_table_is_built_only_for_the_minimizer():
    model = random_chain(0, 150)
    tracemalloc.start()
    try:
        rate = ex.crossover_rate(model, (0, 1), (0, 2))
        assert 0.5 < rate.multiplier < 1
        assert tracemalloc.get_traced_memory()[1] < 8 * 150**3 / 2
    finally:
        tracemalloc.stop()
    assert rate.certified


def test_the_minimizer_is_feasible_and_its_divergence_is_the_value():
    model = random_chain(1, 15)
    rate = ex.crossover_rate(model, (0, 1), (0, 2))
    closest = rate.minimizer
    assert closest.mutual_information(0, 2) >= closest.mutual_information(0, 1) - 1e-11
    assert ex.divergence(closest, model).value == pytest.approx(rate.value, rel=1e-9)
