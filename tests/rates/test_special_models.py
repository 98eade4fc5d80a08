"""Exponents of 0 and infinity, large and odd shapes, and bad input."""

import math
import pickle

import numpy as np
import pytest

import exponents as ex

LOPSIDED = [[0.8, 0.2], [0.3, 0.7]]


def lopsided_chain(*matrices):
    return ex.DiscreteTree({0: [0.4, 0.6]}, {(i, i + 1): m for i, m in enumerate(matrices)})


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ex.GaussianTree({(0, 1): 0.5, (2, 3): 0.5}), "forest"),
        (ex.GaussianTree.chain([0.5, 0]), "as informative"),
        (ex.DiscreteTree.chain([0.2, 0]), "as informative"),
        (lopsided_chain(LOPSIDED, [[0.1, 0.9], [0.1, 0.9]]), "as informative"),
        (lopsided_chain(LOPSIDED, [[0, 1], [1, 0]]), "as informative"),
        (ex.GaussianTree.chain([0.9, 0.9]).with_noise([0, 2, 0]), "wrong tree"),
        (ex.DiscreteTree.chain([0.1, 0.1]).with_noise([0, 0.3, 0]), "wrong tree"),
        (ex.Gaussian(np.eye(3) + 1, truth=[(0, 1), (1, 2)]), "as informative"),
    ],
)
def test_zero_comes_with_its_reason(model, reason):
    for method in ("exact", "euclidean"):
        exponent = ex.error_exponent(model, method=method)
        assert exponent.value == 0
        assert reason in exponent.notes[0]


@pytest.mark.parametrize(
    "model", [ex.GaussianTree.chain([0.5]), lopsided_chain(LOPSIDED), ex.Gaussian(np.eye(4) + 1)]
)
def test_no_wrong_tree_gives_infinity(model):
    exponent = ex.error_exponent(model)
    assert (exponent.value, exponent.certified, exponent.error_tree) == (math.inf, True, None)


def test_a_pair_that_already_wins_has_rate_zero():
    rate = ex.crossover_rate(ex.GaussianTree.chain([0.3, 0.8]), (0, 1), (1, 2))
    assert (rate.value, rate.multiplier) == (0, 0)
    assert rate.minimizer.covariance[1, 2] == pytest.approx(0.8)


def test_where_only_ties_are_feasible_the_bracket_holds_the_closest_tie():
    # Node 2 merges two states of node 0, so 1 can tell no more about 2 than about 0.
    rows = np.array([[0.7, 0.3], [0.2, 0.8], [0.5, 0.5]])
    model = ex.DiscreteTree({0: [0.2, 0.3, 0.5]}, {(0, 1): rows, (0, 2): [[1, 0], [1, 0], [0, 1]]})
    share = np.linspace(1e-6, 1 - 1e-6, 10**6)[:, None]
    merged = rows[:2] * [[0.2], [0.3]]
    blended = (merged[0] / share) ** share * (merged[1] / (1 - share)) ** (1 - share)
    rate = ex.crossover_rate(model, (0, 1), (1, 2))
    assert rate.kind == "bracket"
    assert rate.value == pytest.approx(-np.log(0.5 + blended.sum(1).max()), rel=1e-8)


def test_many_equal_leaves_have_the_exponent_of_two():
    def star(leaves):
        return ex.DiscreteTree({0: [0.4, 0.6]}, {(0, i + 1): LOPSIDED for i in range(leaves)})

    for method in ("exact", "euclidean"):
        small, large = (ex.error_exponent(star(k), method=method).value for k in (2, 5000))
        assert large == pytest.approx(small, rel=1e-12)


def test_twenty_states():
    rng = np.random.default_rng(1)
    links = {(int(rng.integers(i)), i): rng.dirichlet(np.ones(20), 20) for i in range(1, 10)}
    model = ex.DiscreteTree({0: np.full(20, 0.05)}, links)
    exponent = ex.error_exponent(model)
    assert exponent.certified
    assert ex.divergence(exponent.minimizer, model).value == pytest.approx(exponent.value, rel=1e-9)


def test_a_list_gives_a_sequence_of_results():
    models = [ex.GaussianTree.chain([0.5, rho]) for rho in (0.2, 0.9)]
    assert [each.value for each in ex.error_exponent(models)] == [
        ex.error_exponent(model).value for model in models
    ]


def test_a_result_survives_pickling():
    tree = ex.GaussianTree({("a", "b"): 0.3, ("b", "c"): -0.6}, scales=[1, 2, 3], means=5)
    exponent = pickle.loads(pickle.dumps(ex.error_exponent(tree)))
    assert exponent.minimizer.nodes == ("a", "b", "c")
    assert ex.divergence(exponent.minimizer, tree).value == pytest.approx(exponent.value, rel=1e-9)


CHAIN = ex.DiscreteTree.chain([0.1, 0.2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ex.crossover_rate(CHAIN, (0, 1), (0, 7)), "unknown node 7"),
        (lambda: ex.crossover_rate(CHAIN, (0, 1), (1, 0)), "must differ"),
        (lambda: ex.error_exponent(CHAIN, method="newton"), "'exact', 'euclidean'"),
        (lambda: ex.error_exponent(CHAIN, method="unit-variance"), "for Gaussian models"),
        (lambda: ex.error_exponent(CHAIN, digits=10**6), "from 1 to 5,000"),
        (lambda: ex.error_exponent(np.eye(3)), "expected a model"),
        (lambda: ex.crossover_table(CHAIN, limit=0), "limit"),
        (lambda: ex.error_exponent(ex.GaussianTree({(0, 1): 0.5}, hidden=[0])), "hidden node 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
