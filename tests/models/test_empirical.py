"""The quantities of Q, and the parsing of events."""

import numpy as np
import pytest
import sympy
from scipy import stats

import exponents as ex
from exponents.formulas.arithmetic import precise
from exponents.models.empirical.distribution import EmpiricalDistribution
from exponents.models.empirical.event import EmpiricalEvent

CHAIN = ex.DiscreteTree.chain([0.2, 0.3])
GAUSSIAN = ex.GaussianTree.chain([0.5, 0.6])
LABELLED = ex.JointTable(
    [[0.3, 0.2, 0], [0.1, 0.1, 0.3]], nodes="xy", states={"x": ["no", "yes"], "y": list("abc")}
)


def test_discrete_quantities_are_those_of_the_rows():
    model = ex.JointTable(np.full((2, 3, 2), "1/12"))
    rows, counts = np.asarray(model.sample(40, rng=0)), np.zeros((1, 2, 3, 2), dtype=int)
    np.add.at(counts[0], tuple(rows.T), 1)
    (x, y, z), Q = rows.T, EmpiricalDistribution.of(model)

    def entropy(*nodes):
        return stats.entropy(np.unique(rows[:, nodes], axis=0, return_counts=True)[1])

    expected = {
        Q.entropy(2, 0, given=[1]): entropy(0, 1, 2) - entropy(1),
        Q.mutual_information(2, 1, 0): entropy(0, 1)
        + entropy(0, 2)
        - entropy(0, 1, 2)
        - entropy(0),
        Q.correlation(1, 0): np.corrcoef(x, y)[0, 1],
        Q.mean_product(0, 2): np.mean((2 * x - 1) * (2 * z - 1)),
        Q.probability({1: 2, 0: 0}): np.mean((y == 2) & (x == 0)),
        sympy.exp(Q.expectation(lambda a, b: a - 0.5 * b, 1, 0)): np.exp(np.mean(y - x / 2)),
    }
    for xp in np, precise(30):
        found = [float(Q.statistic(each).of_tables(counts, (0, 1, 2), xp)[0]) for each in expected]
        assert found == pytest.approx(list(expected.values()), rel=1e-12)


def test_gaussian_quantities_are_those_of_the_rows_in_their_own_units():
    model = ex.Gaussian([[4, 1, 0], [1, 9, 2], [0, 2, 1]], means=[1, 2, 3])
    rows, Q = model.sample(30, rng=0), EmpiricalDistribution.of(model)
    z, covariance = (rows - [1, 2, 3]) / [2, 3, 1], np.cov(rows.T, ddof=0)
    precision = np.linalg.inv(covariance)
    partial = precision[0, 2] ** 2 / precision[0, 0] / precision[2, 2]
    expected = {
        Q.entropy(0, 1): stats.multivariate_normal(cov=covariance[:2, :2]).entropy(),
        Q.entropy(1, given=[0, 2]): stats.norm(scale=precision[1, 1] ** -0.5).entropy(),
        Q.mutual_information(0, 2, given=[1]): -np.log1p(-partial) / 2,
        Q.correlation(1, 2): np.corrcoef(rows.T)[1, 2],
        Q.mean_product(0, 1): np.mean(z[:, 0] * z[:, 1]),
        Q.expectation(lambda a, b: a * b - a, 2, 0): np.mean(rows[:, 2] * (rows[:, 0] - 1)),
    }
    moments = np.cov(z.T, ddof=0)[None], z.mean(0)[None], (0, 1, 2)
    found = [Q.statistic(each).of_moments(*moments)[0] for each in expected]
    assert found == pytest.approx(list(expected.values()), rel=1e-12)


@pytest.mark.parametrize(
    ("event", "held"),
    [
        (lambda Q: Q.probability({0: 1}) >= 0.3, [False, True, True, True]),
        (lambda Q: Q.probability({0: 1}) > 0.3, [False, False, True, True]),
        (lambda Q: Q.probability({0: 1}) - 0.1 >= 0.2, [False, True, True, True]),
        (lambda Q: Q.probability({0: 1}) <= 1 / 3, [True, True, True, False]),
        (lambda Q: sympy.Eq(Q.probability({0: 1}), 0.3), [False, True, False, False]),
        (lambda Q: ~(Q.entropy(0) < sympy.log(2)), [False, False, False, True]),
        (lambda Q: 1 / (Q.probability({0: 1}) - 0.3) ** 0.5 > 3, [False, True, True, False]),
    ],
)
def test_rounding_decides_no_boundary(event, held):
    counts = np.array([[22, 8], [21, 9], [20, 10], [15, 15]])
    assert EmpiricalEvent.of(CHAIN, event).holds_for_counts(counts).tolist() == held


def test_an_independent_table_has_an_information_of_exactly_zero():
    margins = np.random.default_rng(0).integers(1, 30, (2, 50, 2))
    tables = margins[0, :, :, None] * margins[1, :, None]

    def held(relation):
        event = EmpiricalEvent.of(CHAIN, lambda Q: relation(Q.mutual_information(0, 1)))
        return set(event.holds_for_counts(tables).tolist())

    assert held(lambda x: x < 0) == held(lambda x: x > 0) == held(lambda x: 1 / x < 1) == {False}
    assert held(lambda x: x <= 0) == held(lambda x: sympy.sqrt(x) < 0.1) == {True}


def test_one_row_in_a_trillion_breaks_a_tie():
    event = EmpiricalEvent.of(CHAIN, lambda Q: Q.mutual_information(0, 1) > 0)
    tables = np.array([[[6, 9], [14, 21]]] * 2) * 10**10
    tables[1, 0, 0] += 1
    assert event.holds_for_counts(tables).tolist() == [False, True]


@pytest.mark.parametrize(
    ("model", "event", "message"),
    [
        (CHAIN, lambda Q: Q.entropy("z") > 0, "unknown node 'z'"),
        (CHAIN, lambda Q: Q.mutual_information(0, 0) > 0, "node 0 appears twice"),
        (CHAIN, lambda Q: sympy.Symbol("a") > 1, "a > 1 is not about Q"),
        (CHAIN, lambda Q: (Q.entropy(0) > 0) & (sympy.Symbol("a") > 1), "a > 1 is not about Q"),
        (CHAIN, lambda Q: Q.entropy(0) == 0, "sympy.Eq"),
        (CHAIN, lambda Q: Q.entropy(0), "must return a relation about Q"),
        (CHAIN, lambda Q: 0 < Q.entropy(0) < 1, "joins its relations by &"),
        (CHAIN, lambda Q: sympy.sin(Q.entropy(0)) > 0, "sin cannot be applied"),
        (CHAIN, lambda Q: Q.expectation(str.lower, "z") > 0, "unknown node 'z'"),
        (CHAIN, 0.05, "event must be a function of Q"),
        (LABELLED, lambda Q: Q.probability({"x": 1}) > 0, "node 'x' has no state 1"),
        (LABELLED, lambda Q: Q.mean_product("x", "y") > 0, "mean_product needs two states"),
        (LABELLED, lambda Q: Q.correlation("x", "y") > 0, "correlation needs two states, numbers"),
        (LABELLED, lambda Q: Q.expectation(str, "y") > 0, "must be a finite number"),
        (GAUSSIAN, lambda Q: Q.probability({0: 1}) > 0, "probability needs discrete nodes"),
        (GAUSSIAN, lambda Q: Q.expectation(abs, 0) > 1, "polynomial of degree at most 2"),
    ],
)
def test_a_bad_event_is_named(model, event, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ex.sanov(model, event)
