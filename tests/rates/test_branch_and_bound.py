"""Discrete crossovers outside the convex range."""

import itertools
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.rates.crossovers import Solver
from exponents.rates.minimisers import crossover_tilts
from exponents.rates.solutions import Effort
from tests.rates.test_properties import skewed_tree
from tests.references import FRONTIER, discrete_model

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(
    ("case", "tolerance"),
    [(case, 1e-9) for case in FRONTIER["crossovers"]]
    + [(case, 1e-6) for case in FRONTIER["three_states"]],
)
def test_reference_crossovers_are_exact_to_any_digits(case, tolerance):
    model = discrete_model(case)
    rate = ex.crossover_rate(model, case["edge"], case["pair"])
    longer = ex.crossover_rate(model, case["edge"], case["pair"], digits=60)
    assert (rate.kind, longer.kind, rate.certificate) == ("exact", "exact", None)
    assert rate.value == pytest.approx(float(case["rate"]), rel=tolerance)
    assert rate.value == pytest.approx(float(longer), rel=1e-10)


@pytest.mark.parametrize("case", FRONTIER["exponents"])
def test_reference_exponents_of_noisy_chains_are_exact(case):
    exponent = ex.error_exponent(discrete_model(case))
    assert exponent.certified
    assert exponent.value == pytest.approx(float(case["exponent"]), rel=1e-9)


@settings(max_examples=40)
@given(seeds, st.sampled_from([0.0, 0.3]), st.permutations(range(4)), st.booleans())
def test_no_search_from_many_starts_beats_a_binary_rate(seed, zeros, order, touching):
    model = skewed_tree(seed, 4, zeros=zeros, most_states=2)[0]
    links = model.link(order[:2]), model.link(order[::2] if touching else order[2:])
    edge, pair = sorted(links, key=lambda link: -model.mutual_information(*link))
    rate = ex.crossover_rate(model, edge, pair)
    searched = Solver(model).solve(edge, pair, Effort(prove=False)).solution
    assert rate.certified
    assert searched.low * (1 - 1e-9) <= rate.value <= searched.high * (1 + 1e-9)
    closest = rate.minimizer
    assert closest.mutual_information(*pair) >= closest.mutual_information(*edge) - 1e-11
    assert ex.divergence(closest, model).value == pytest.approx(rate.value, rel=1e-8, abs=1e-25)


def two_signs(lean):
    """An edge beside a pair that is independent but for ``lean``, which favours one sign."""
    flip, same = Fraction(1, 4), Fraction(1, 2) + lean
    cells = [
        (flip if i != j else 1 - flip) * (same if u == v else 1 - same) / 4
        for i, j, u, v in itertools.product((0, 1), repeat=4)
    ]
    return ex.JointTable(np.array(cells, dtype=object).reshape(2, 2, 2, 2))


def test_digits_choose_between_optima_that_floats_cannot_tell_apart():
    """By Pythagoras the rate is that of meeting halfway: twice the Bhattacharyya distance."""
    for lean in Fraction(1, 10**25), -Fraction(1, 10**25):
        rate = ex.crossover_rate(two_signs(lean), (0, 1), (2, 3), digits=40)
        with mpmath.workdps(60):
            same = mpmath.mpf(1) / 2 + mpmath.mpf(10) ** -25
            expected = -2 * mpmath.log(mpmath.sqrt(same * 3 / 4) + mpmath.sqrt((1 - same) / 4))
            assert abs(rate.value / expected - 1) < mpmath.mpf(10) ** -40
        assert rate.certified


def test_importance_sampling_gets_the_optima_of_both_signs():
    tilts = crossover_tilts(two_signs(Fraction(1, 100)), (0, 1), (2, 3))
    assert {bool(tilt.joint[:, :, 0, 0].sum() > 0.25) for tilt in tilts} == {False, True}


@pytest.mark.parametrize(("flip", "expected"), [(0.3, 0.0871766936), (0.05, 0.6202017153)])
def test_against_a_constant_node_the_edge_must_become_independent(flip, expected):
    edge = [[1 - flip, flip], [flip, 1 - flip]]
    model = ex.DiscreteTree({0: [0.5, 0.5]}, {(0, 1): edge, (1, 2): [[1, 0], [1, 0]]})
    for digits in (None, 30):
        rate = ex.crossover_rate(model, (0, 1), (0, 2), digits=digits)
        assert (rate.kind, rate.multiplier) == ("exact", np.inf)
        assert float(rate) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("rare", [1e-9, 1e-40, 1e-200])
def test_an_almost_constant_node_is_exact_in_either_order_of_states(rare):
    edge, onward = np.array([[0.7, 0.3], [0.4, 0.6]]), np.array([[1, rare], [1, 2 * rare]])
    rates = [
        ex.crossover_rate(
            ex.DiscreteTree({0: [0.4, 0.6]}, {(0, 1): edge, (1, 2): onward[:, ::step]}),
            (0, 1),
            (0, 2),
        )
        for step in (1, -1)
    ]
    assert [rate.kind for rate in rates] == ["exact", "exact"]
    assert rates[0].value == pytest.approx(rates[1].value, rel=1e-9)
    assert rates[0].multiplier > 5


def test_weak_edges_keep_nine_digits_against_a_disjoint_pair():
    model = ex.DiscreteTree.chain(["0.49999", "0.49999", "0.49999"])
    rate, longer = (ex.crossover_rate(model, (1, 2), (0, 3), digits=d) for d in (None, 30))
    assert (rate.kind, longer.kind) == ("exact", "exact")
    assert rate.value == pytest.approx(float(longer), rel=1e-9, abs=0)
    assert rate.value == pytest.approx(1e-10, rel=1e-4, abs=0)  # A quarter of rho^2.


@pytest.mark.parametrize("weight", [1, 1e-5])
def test_against_an_independent_node_the_rate_is_exact_on_a_continuum_of_optima(weight):
    rng = np.random.default_rng(0)
    rows = rng.dirichlet([3] * 3, 3) * weight + (1 - weight) / 3
    model = ex.DiscreteTree({0: [0.2, 0.3, 0.5], 2: [0.3, 0.3, 0.4]}, {(0, 1): rows})
    rate, longer = (ex.crossover_rate(model, (0, 1), (0, 2), digits=d) for d in (None, 30))
    assert (rate.kind, longer.kind) == ("exact", "exact")
    assert rate.value == pytest.approx(float(longer), rel=1e-9, abs=0)


def test_a_tie_that_zeros_force_has_any_digits():
    """Node 2 negates node 1, and the cheapest error makes that node constant."""
    cells = np.zeros((2, 2, 2, 2), dtype=object)
    cells[0, 0, 1] = Fraction(113, 1000), Fraction(107, 1000)
    cells[0, 1, 0] = Fraction(4, 1000), Fraction(6, 1000)
    cells[1, 1, 0] = Fraction(295, 1000), Fraction(475, 1000)
    rate = ex.crossover_rate(ex.JointTable(cells), (0, 1), (2, 3), digits=300)
    assert (rate.kind, rate.multiplier) == ("exact", mpmath.inf)
    with mpmath.workdps(320):
        assert abs(rate.value + mpmath.log(mpmath.mpf(78) / 100)) < mpmath.mpf(10) ** -300


def test_a_ceiling_ends_the_work_and_is_not_remembered_as_the_answer():
    case = FRONTIER["crossovers"][4]
    solver, links, rate = Solver(discrete_model(case)), ((0, 1), (2, 3)), float(case["rate"])
    cut = solver.solve(*links, Effort(ceiling=0.95 * rate)).solution
    assert 0.95 * rate < cut.low < 0.99 * rate
    whole = solver.solve(*links, Effort()).solution
    assert whole.low == whole.high == pytest.approx(rate, rel=1e-9)
    assert whole.beyond < 0.9 * rate  # Only the convex bound holds further out.


def test_a_larger_table_gets_a_bracket_no_wider_than_the_search_alone_gives():
    model = skewed_tree(9, 4, most_states=4)[0]
    edge, pair = sorted([(0, 1), (2, 3)], key=lambda link: -model.mutual_information(*link))
    rate = ex.crossover_rate(model, edge, pair)
    searched = Solver(model).solve(edge, pair, Effort(prove=False)).solution
    assert searched.low <= rate.low <= rate.high <= searched.high * (1 + 1e-9)
    assert searched.low < searched.high


def test_pairs_that_differ_only_by_rounding_tie():
    ring = ex.JointTable(ex.IsingModel({(i, (i + 1) % 5): 0.2 for i in range(5)}).joint())
    rates = [
        ex.crossover_rate(ring, *links)
        for links in itertools.permutations([(0, 1), (1, 2), (3, 4)], 2)
    ]
    assert [(rate.value, rate.kind) for rate in rates] == [(0, "exact")] * 6
    assert ex.crossover_rate(ex.DiscreteTree.chain([2 / 3, 0.1], 3), (0, 1), (0, 2)).value == 0
