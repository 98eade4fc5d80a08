import functools
import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.stats import binom

import exponents as ex
from tests.models.ising.brute import enumerate_spins, on_graph, small_models


@given(small_models(most=6), st.sampled_from([None, 0, 1, 2, 3]))
def test_walk_trees_equal_or_bracket_enumeration(model, depth):
    rows, chances = enumerate_spins(model)
    down = rows[:, 2] < 0
    for result, expected in [
        (ex.walk_tree(model, 1, depth=depth), chances @ (rows[:, 1] > 0)),
        (
            ex.walk_tree(model, 0, depth=depth, given={2: -1}),
            np.average(rows[:, 0] > 0, weights=chances * down),
        ),
        (ex.walk_correlation(model, 0, 1, depth=depth), chances @ (rows[:, 0] * rows[:, 1])),
    ]:
        assert result.low - 1e-13 <= expected <= result.high + 1e-13
        assert result.certified == (result.low == result.high)
        assert result.certified or depth is not None


def test_walk_trees_take_long_chains_and_huge_couplings():
    chain = on_graph(nx.path_graph(5000), 500, fields={4999: 0.5})
    assert ex.walk_tree(chain, 0).value == pytest.approx(1 / (1 + math.exp(-1)))


def test_a_spin_must_be_given_as_a_spin():
    with pytest.raises(ValueError, match="node 1 must be -1 or"):
        ex.walk_tree(ex.IsingModel({(0, 1): 1}), 0, given={1: 0})


@pytest.mark.parametrize(("d", "degree"), [(2, 1), (5, 1), (12, 6), (12, 9), (30, 2), (40, 17)])
def test_the_converse_equals_exact_counting(d, degree):
    pairs, chance = math.comb(d, 2), Fraction(degree, d)
    graphs = [
        (chance**k * (1 - chance) ** (pairs - k), math.comb(pairs, k)) for k in range(pairs + 1)
    ]
    graphs.sort(reverse=True)
    floors = []
    for n in range(d // 2 + 1):
        names, floor = 2 ** (n * d), 1
        for each, count in graphs:
            floor, names = floor - each * min(count, names), max(0, names - count)
        assert ex.ising_error_floor(d, degree, n).value == pytest.approx(floor, rel=1e-9, abs=0)
        floors.append(floor)
    for error in 0.5, 0.05, 1e-12:
        assert ex.ising_strong_converse(d, degree, error).value == sum(f > error for f in floors)


def test_the_two_converses_meet_on_large_graphs():
    weak = ex.ising_weak_converse(10**6, 20).value
    assert weak == pytest.approx(10 * math.log2(math.e * 10**6 / 20), rel=1e-4)
    assert ex.ising_strong_converse(10**6, 20, 0.5).value == math.ceil(weak)


@pytest.mark.parametrize(("threshold", "pair"), [(0.22, (1, 2)), (0.15, (0, 2))])
def test_the_exponent_is_the_slope_of_the_binomial_tail(threshold, pair):
    model = ex.IsingModel({(0, 1): 0.35, (1, 2): -0.3})
    rate = ex.corr_thres_exponent(model, threshold=threshold)
    tail = binom.logcdf if pair in model.edges else binom.logsf
    agree = (1 + abs(model.correlation(*pair))) / 2
    near, far = (tail(round(n * (1 + threshold) / 2), n, agree) for n in (50_000, 100_000))
    assert rate.pair == pair
    assert rate.value == pytest.approx((near - far - math.log(2) / 2) / 50_000, rel=1e-3)
    assert ex.corr_thres_exponent(model).value > rate.value


def test_the_exponent_counts_columns_that_stay_constant():
    model = ex.IsingModel({(0, 1): 0.5}, fields=[1, 1.5])
    rate = ex.corr_thres_exponent(model, threshold=0.3)
    assert rate.value == pytest.approx(-math.log(model.joint([1])[1]), rel=1e-12)
    assert "column 1 is then constant" in rate.notes
    error = ex.simulate(
        model, 60, 600, learner=functools.partial(ex.corr_thres, threshold=0.3), rng=0
    )
    assert error.low < 1.2 * math.exp(-60 * rate.value) < 1.2 * error.high


def test_the_open_constant_of_cmit_stays_a_symbol():
    law = ex.ising_sufficient_samples(ex.IsingEnsemble(100, 1, (0.1, 0.3)), learner=ex.cmit)
    assert float(law.value / law.constants["C"]) == pytest.approx(math.log(100) / 0.1**4)


def test_the_sufficient_size_suffices():
    model = on_graph(nx.cycle_graph(5), 0.4)
    learner = functools.partial(ex.corr_thres, threshold=ex.corr_thres_exponent(model).threshold)
    n = ex.ising_sufficient_samples(model, 0.2).value
    assert ex.simulate(model, n, 100, learner=learner, rng=0).high < 0.2
    assert ex.simulate(model, n // 8, 100, learner=learner, rng=0).low > 0.2


def test_conditions_show_their_margins():
    conditions = ex.ising_conditions(ex.IsingModel({(0, 1): -0.9, (1, 2): 0.2}))
    margins = [1 - 4 / 3 * math.tanh(0.9), math.tanh(0.2) - 2 * math.tanh(0.9) ** 2]
    assert conditions["margin"] == pytest.approx(margins)
    assert (conditions["holds"], bool(conditions)) == (["yes", "no"], False)


@pytest.mark.parametrize(
    ("source", "learner", "message"),
    [
        (ex.IsingEnsemble(100, 5, 0.3), "cmit", "correlation decay .* fails"),
        (ex.IsingEnsemble(100, 1, (0, 0.3)), "cmit", "non-singularity"),
        (ex.IsingEnsemble(100, 1, (0.1, 0.4)), "corr_thres", "homogeneity .* fails"),
        (ex.IsingEnsemble(100, 1, 0.3, mixed=True), "corr_thres", "ferromagnetism"),
        (on_graph(nx.complete_bipartite_graph(2, 5), 0.3), "corr_thres", "non-edge 0-1"),
    ],
)
def test_a_guarantee_names_the_condition_that_fails(source, learner, message):
    with pytest.raises(ValueError, match=message):
        ex.ising_sufficient_samples(source, learner=learner)


def test_edit_distance_counts_lost_and_false_pairs():
    def one_pair(spins):
        return ex.IsingModel({(1, 0): 1})

    distance = ex.ising_edit_distance(ex.IsingEnsemble(4, 2, 0.3), 1, 300, learner=one_pair, rng=0)
    assert distance.low < 1 < distance.high < 1.2


def test_pictures_show_separators_walks_and_the_converse():
    square = on_graph(nx.cycle_graph(4), 0.3)
    assert square.separator_picture(0, 2).hidden == (1, 3)
    assert ex.IsingModel({(0, 1): 1}, nodes=range(3)).separator(0, 2) == ()
    texts = [text.get_text() for text in ex.walk_tree(square, 0).plot(Figure().subplots()).texts]
    assert sorted(texts) == ["0", "0 (+)", "0 (-)", "1", "1", "2", "2", "3", "3"]
    axes = ex.ising_phase([10], 2, 0.3, [5, 500], trials=3, rng=0).plot(Figure().subplots())
    converse = next(line for line in axes.lines if "converse" in line.get_label())
    assert converse.get_ydata()[0] == pytest.approx(1 - ex.ising_error_floor(10, 2, 1).value)
