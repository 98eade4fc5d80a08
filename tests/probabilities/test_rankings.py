"""Probabilities of error of other scores and of constrained trees, by every route."""

import itertools
import math

import numpy as np
import pytest
import sympy

import exponents as ex

Rule = ex.ChowLiuRule
AGREEMENT, SIGN = Rule(score="agreement"), Rule(score="sign")
BINARY, GAUSSIAN = ex.DiscreteTree.chain([0.2, 0.2]), ex.GaussianTree.chain([0.5, -0.6, 0.7])
CHAIN = ex.DiscreteTree.chain([0.2, 0.3, 0.1])
LABELLED = ex.DiscreteTree(
    {"b": [0.3, 0.3, 0.4]},
    {("b", "a"): [[0.2, 0.8], [0.7, 0.3], [0.5, 0.5]], ("b", "c"): 0.1 + 0.7 * np.eye(3)[::-1]},
    nodes="abc",
    states={"a": "yx", "b": "xyz", "c": "zyx"},
)


def close(first, second):
    """Whether two estimates are within about four standard errors."""
    margins = math.hypot(first.high - first.low, second.high - second.low)
    return abs(first.value - second.value) <= margins + 1e-12 * first.value


def least_conditional(Q, u, v):
    return sympy.Min(*(Q.mutual_information(u, v, [w]) for w in range(4) if w not in (u, v)))


def test_reference_probabilities_of_agreement_counts():
    small = ex.error_probability(BINARY, 20, learner=AGREEMENT)
    assert (small.kind, small.value) == ("exact", pytest.approx(0.1879152806, abs=1e-10))
    for method in ("auto", "annealing"):
        deep = ex.error_probability(
            BINARY, 1600, learner=AGREEMENT, method=method, rtol=0.05, rng=0
        )
        assert deep.value == pytest.approx(3.1327e-30, rel=2 * deep.relative_error, abs=0)


@pytest.mark.slow
def test_the_deep_reference_by_enumeration():
    deep = ex.error_probability(BINARY, 1600, learner=AGREEMENT, method="exact")
    assert deep.value == pytest.approx(3.1327e-30, rel=2e-5, abs=0)


@pytest.mark.parametrize("rule", [AGREEMENT, Rule(score="agreement", required=[("c", "b")])])
def test_enumeration_is_the_rule_on_every_sample(rule):
    table, error = LABELLED.joint(), 0.0
    cells = list(itertools.product("yx", "xyz", "zyx"))
    for rows in itertools.product(range(len(cells)), repeat=3):
        ab, ac, bc = (
            sum(cells[r][u] == cells[r][v] for r in rows) for u, v in ((0, 1), (0, 2), (1, 2))
        )
        # Of equal pairs the first in node order wins.
        if ac > ab or (ac >= bc and not rule.required):
            error += table.ravel()[list(rows)].prod()
    found = ex.error_probability(LABELLED, 3, learner=rule, ties="order", method="exact")
    assert found.value == pytest.approx(error, rel=1e-10)


@pytest.mark.parametrize("ties", ["random", "fail", "order"])
@pytest.mark.parametrize(
    ("model", "rule", "options"),
    [
        (LABELLED, AGREEMENT, {}),
        (CHAIN, SIGN, {"wrong_edges": 1}),
        (CHAIN, Rule(required=[(1, 2)], forbidden=[(1, 3)]), {}),
        (CHAIN, Rule(score="agreement", required=[(0, 3)]), {"wrong_edges": 1}),
        (GAUSSIAN, SIGN, {}),
        (GAUSSIAN, SIGN, {"crossover": ((1, 2), (0, 3))}),
    ],
)
def test_trials_agree_with_enumeration(model, rule, options, ties):
    options = {"learner": rule, "ties": ties, **options}
    exact = ex.error_probability(model, 7, method="exact", **options)
    assert 0 < exact.value < 1
    assert close(ex.simulate(model, 7, 20_000, rng=0, **options), exact)


@pytest.mark.parametrize("trials", [150, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("model", "rule"),
    [
        (GAUSSIAN.with_noise(0.1), Rule(score="sign", forbidden=[(0, 2)])),
        (GAUSSIAN, Rule(score="product", threshold=0.1, required=[(0, 1)])),
        (GAUSSIAN, Rule(score=lambda Q, u, v: abs(Q.correlation(u, v)) - abs(u - v) / 20)),
        (GAUSSIAN, Rule(score=lambda Q, u, v: Q.expectation(lambda x, y: x * y + x, u, v) ** 2)),
        (LABELLED, Rule(score=lambda Q, u, v: Q.entropy(u) - 2 * Q.entropy(v, given=[u]))),
        (CHAIN, Rule(score="agreement", threshold=0.65)),
        pytest.param(CHAIN, Rule(score=least_conditional), marks=pytest.mark.slow),
    ],
)
def test_trials_from_statistics_are_the_rule_on_rows(model, rule, trials):
    from exponents.probabilities.running import run_trials
    from exponents.probabilities.trials.from_samples import LearnerTrials

    trials //= 5 if callable(rule.score) else 1
    on_rows = run_trials(LearnerTrials(model, 30, rule, "random", 0, False), trials, 0).probability(
        30
    )
    assert 0.05 < on_rows.value < 0.95
    assert close(ex.simulate(model, 30, 5000, learner=rule, rng=0), on_rows)


def test_trials_on_rows_read_spins_and_known_means():
    ring = ex.IsingModel({(0, 1): 1.0, (1, 2): 1.0, (2, 3): 1.0, (0, 3): 0.01})
    for learner in (AGREEMENT, Rule()):
        assert ex.simulate(ring, 500, 10, learner=learner, wrong_edges=1, rng=0).errors == 0
    edges = {(0, 1): 0.5, (1, 2): 0.6}
    centred, moved = (
        ex.simulate(model.with_missing(0.1), 20, 100, learner=SIGN, rng=0).errors
        for model in (ex.GaussianTree(edges), ex.GaussianTree(edges, means=[0.5, -0.5, 0.5]))
    )
    assert 0 < centred == moved


@pytest.mark.parametrize("model", [LABELLED, ex.DiscreteTree.chain([0.5, 0.5], n_states=3)])
def test_agreements_from_rows_are_those_from_counts(model):
    from exponents.probabilities.trials.rankings import AgreementRanking
    from exponents.probabilities.trials.row_statistics import RowStatistics

    order = model.forest.order
    statistics = RowStatistics(model, order, 50, AgreementRanking(AGREEMENT, 50, model, order))
    keys = []
    for statistics.by_rows in (True, False):
        keys.append(statistics.ranked(np.random.default_rng(0), 20, np.zeros(1, bool)).keys)
    np.testing.assert_array_equal(*keys)


def test_a_written_score_ties_as_the_named_one_does():
    written = Rule(score=lambda Q, u, v: sympy.exp(Q.mean_product(u, v) / 3))
    for ties in ("random", "fail"):
        exact = ex.error_probability(CHAIN, 9, learner=AGREEMENT, ties=ties, method="exact")
        assert close(ex.simulate(CHAIN, 9, 20_000, learner=written, ties=ties, rng=0), exact)


@pytest.mark.parametrize(
    "method", ["importance", pytest.param("annealing", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("model", "rule", "n"),
    [
        (LABELLED, AGREEMENT, 150),
        (GAUSSIAN, SIGN, 300),
        (ex.Gaussian(ex.GaussianTree.star([0.6] * 4).covariance), SIGN, 200),
        (GAUSSIAN, Rule(score="product"), 150),
        (GAUSSIAN, Rule(required=[(0, 1)], forbidden=[(1, 3)]), 30),
        (CHAIN, Rule(score="agreement", forbidden=[(1, 3)]), 100),
    ],
)
def test_rare_event_routes_agree_with_plain_trials(model, rule, n, method):
    plain = ex.simulate(model, n, 30_000, learner=rule, rng=0)
    assert plain.errors > 100
    assert close(
        ex.error_probability(model, n, learner=rule, method=method, rtol=0.1, rng=0), plain
    )


def test_a_score_of_ones_own_at_depth():
    written = Rule(score=lambda Q, u, v: sympy.exp(Q.mean_product(u, v)))
    deep = ex.error_probability(BINARY, 1600, learner=written, rtol=0.1, rng=0)
    assert deep.value == pytest.approx(3.1327e-30, rel=0.15, abs=0)


def test_sample_size():
    size = ex.sample_size(BINARY, 0.05, learner=AGREEMENT, rng=0).value
    before, at = ex.error_probability(BINARY, [size - 1, size], learner=AGREEMENT, method="exact")
    assert before.value > 0.05 >= at.value
    assert ex.sample_size(BINARY, 3.1327e-30, learner=AGREEMENT, rng=0).value == pytest.approx(
        1600, rel=0.02
    )


def test_what_the_constraints_decide():
    assert ex.sample_size(BINARY, learner=Rule(forbidden=[(0, 2)])).value == 0
    assert ex.error_probability(BINARY, 99, learner=Rule(required=[(0, 2)])).value == 1
    with pytest.raises(ValueError, match="true edges are forbidden"):
        ex.sample_size(BINARY, learner=Rule(forbidden=[(0, 1)]))
    with pytest.raises(ValueError, match="exponent is 0"):
        ex.sample_size(ex.DiscreteTree.chain([0.8, 0.2]), learner=AGREEMENT, rng=0)


def test_forbidding_the_rival_repairs_an_inconsistent_learner():
    noisy = ex.GaussianTree.chain([0.8, 0.8, 0.5]).with_noise({1: 1.0})
    assert ex.error_exponent(noisy).value == 0
    assert 10 < ex.sample_size(noisy, learner=Rule(forbidden=[(0, 2), (0, 3)]), rng=0).value < 1000


@pytest.mark.parametrize("method", ["asymptotic", "bound"])
def test_the_theory_of_chow_liu_refuses_other_rules(method):
    with pytest.raises(ValueError, match="plain Chow-Liu"):
        ex.error_probability(BINARY, 500, learner=AGREEMENT, method=method)
