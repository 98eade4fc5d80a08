"""Three promises, put to every public question about small models with extreme parameters.

Renaming or reordering nodes and states changes no answer. An exact float agrees to 1e-9 with the
same quantity in many digits. Every result prints, pickles and lies within its own limits.
"""

import dataclasses
import inspect
import pickle
import re
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.formulas.arithmetic import precise
from tests.properties.cases import (
    DISCRETE,
    GAUSSIAN,
    KINDS,
    SHARES,
    TREES,
    cases,
    ordinary_cases,
    pairs_of_cases,
)
from tests.properties.checks import assert_agree, assert_holds, assert_sound, results_in

NOT_LOOPY = tuple(kind for kind in KINDS if kind != "ising")
CLOSED_FORM = ("gaussian tree", "symmetric tree")
# Sums of terms near 1 must resolve differences of 1e-200 squared, and their products.
MANY = precise(1700)


def share_of_examples(share):
    """Costly questions get fewer of the profile's examples."""
    return settings(max_examples=max(2, round(share * settings.default.max_examples)))


def crossover(names):
    return (names[0], names[1]), (names[2], names[-1] if len(names) > 3 else names[0])


def weak_pair(names):
    return lambda Q: Q.mutual_information(names[0], names[1]) <= 0.05


#: Each question, as a function of a model and its nodes' names, with the models that it takes.
QUESTIONS = {
    "exponent": (NOT_LOOPY, lambda m, x: ex.error_exponent(m)),
    "euclidean": (NOT_LOOPY, lambda m, x: ex.error_exponent(m, method="euclidean")),
    "crossover": (KINDS, lambda m, x: ex.crossover_rate(m, *crossover(x))),
    "event": (KINDS, lambda m, x: ex.sanov(m, weak_pair(x))),
    "euclidean event": (KINDS, lambda m, x: ex.sanov(m, weak_pair(x), method="euclidean")),
    "event's types": (DISCRETE, lambda m, x: ex.error_probability(m, 9, event=weak_pair(x))),
    "crossovers": (TREES, lambda m, x: ex.crossover_table(m, limit=3)),
    "enumeration": (DISCRETE[:4], lambda m, x: ex.error_probability(m, 5, method="exact")),
    "bound": (TREES, lambda m, x: ex.error_probability(m, 10**21, method="bound")),
    "trials": (NOT_LOOPY, lambda m, x: ex.simulate(m, [20, 10**6], 400, rng=0)),
    "best exponent": (CLOSED_FORM, lambda m, x: ex.best_exponent(m)),
    "floor": (CLOSED_FORM, lambda m, x: ex.error_floor(m, [7, 10**21])),
    "necessary": (CLOSED_FORM, lambda m, x: ex.necessary_samples(m, 1e-3)),
    "underestimation": (TREES, lambda m, x: ex.underestimation_exponent(m)),
    "overestimation": (TREES, lambda m, x: ex.overestimation_rate(m)),
    "projection": (NOT_LOOPY, lambda m, x: len(ex.forest_projection(m).edges)),
    "walks": (("ising",), lambda m, x: ex.walk_correlation(m, x[0], x[2]) ** 2),
    "thresholding": (("ising",), lambda m, x: ex.corr_thres_exponent(m, threshold=0.1)),
}
SAMPLED = {
    "probability": lambda m: ex.error_probability(m, 300, rtol=0.2, rng=0),
    "any learner": lambda m: ex.simulate(m, 12, 60, learner=lambda x: ex.chow_liu(x), rng=0),
    "mistakes": lambda m: ex.mistakes(m, 20, rtol=0.2, rng=0).error,
    "best exponent": ex.best_exponent,
    "floor": lambda m: ex.error_floor(m, 30),
    "sample size": lambda m: ex.sample_size(m, 0.2, rtol=0.2, rng=0),
}


def answer(question, *arguments):
    """The answer, or None if it is refused. A refusal may not depend on names either."""
    try:
        found = question(*arguments)
    except ValueError as refusal:
        assert "its own limits" not in str(refusal)  # noqa: PT017
        return None
    return found if hasattr(found, "to_latex") else ex.Result.point(found, "exact", "exact")


def assert_same_answer(question, first, second):
    one, other = answer(question, *first), answer(question, *second)
    assert (one is None) == (other is None)
    assume(one is not None)
    assert_agree(one, other)


@pytest.mark.parametrize("name", QUESTIONS)
@share_of_examples(0.4)
@given(st.data())
def test_names_and_order_change_no_answer(name, data):
    kinds, question = QUESTIONS[name]
    case = data.draw(cases(kinds))
    assert_same_answer(question, case.plain(), case.renamed())


@pytest.mark.filterwarnings("ignore::exponents.DataWarning")
@pytest.mark.parametrize("name", SAMPLED)
@share_of_examples(0.1)
@given(ordinary_cases(TREES))
def test_names_and_order_change_no_estimate(name, case):
    assert_same_answer(SAMPLED[name], case.plain()[:1], case.renamed()[:1])


TWO_MODELS = {
    "divergence": lambda p, q, x: ex.divergence(p, q),
    "both ways": lambda p, q, x: ex.j_divergence(p, q),
    "chernoff": lambda p, q, x: ex.chernoff_information(p, q),
    "risk": lambda p, q, x: ex.forest_risk(
        p, q.as_discrete_tree() if q.is_discrete else q.as_gaussian_tree()
    ),
    "subset": lambda p, q, x: ex.salient_subset(p, q, 2),
    "saliency": lambda p, q, x: ex.saliency(p, q, x[:2]),
}
SALIENT_ERRORS = {
    "exponent": lambda p, q, x: ex.salient_exponent(p, q, 1),
    "sufficient": lambda p, q, x: ex.salient_sufficient_samples(p, q, 1),
    "necessary": lambda p, q, x: ex.salient_necessary_samples(p, q, 1),
    "trials": lambda p, q, x: ex.simulate_salient(p, q, 1, 20, 300, rng=0),
}


def both_ways(pair):
    (p, names), (q, _) = (case.plain() for case in pair)
    (renamed_p, new_names), (renamed_q, _) = (case.renamed() for case in pair)
    return (p, q, names), (renamed_p, renamed_q, new_names)


@pytest.mark.parametrize("name", TWO_MODELS)
@share_of_examples(0.4)
@given(st.one_of(pairs_of_cases(GAUSSIAN), pairs_of_cases(DISCRETE)))
def test_names_and_order_change_no_comparison(name, pair):
    assert_same_answer(TWO_MODELS[name], *both_ways(pair))


@pytest.mark.parametrize("name", SALIENT_ERRORS)
@share_of_examples(0.1)
@given(pairs_of_cases(DISCRETE))
def test_names_and_order_change_no_error_of_the_salient_decoder(name, pair):
    if name == "necessary":  # It averages over renumbered nodes, so states must match across nodes.
        pair = [dataclasses.replace(case, swapped=(False,) * case.size) for case in pair]
    assert_same_answer(SALIENT_ERRORS[name], *both_ways(pair))


@pytest.mark.parametrize("method", ["exact", "euclidean"])
@share_of_examples(0.5)
@given(cases(NOT_LOOPY))
def test_a_float_rate_agrees_with_fifty_digits(method, case):
    model, names = case.plain()
    for question, pairs in (ex.error_exponent, ()), (ex.crossover_rate, crossover(names)):
        fine = assert_sound(question(model, *pairs, method=method, digits=50))
        rough = assert_sound(question(model, *pairs, method=method))
        assert rough.low * (1 - 1e-9) <= fine.high
        assert fine.low <= rough.high * (1 + 1e-9)


@pytest.mark.parametrize("method", ["exact", "euclidean"])
@share_of_examples(0.3)
@given(cases())
def test_a_float_rate_of_an_event_agrees_with_fifty_digits(method, case):
    model, names = case.plain()
    fine, rough = (ex.sanov(model, weak_pair(names), method=method, digits=d) for d in (50, None))
    assert assert_sound(rough).low * (1 - 1e-9) <= assert_sound(fine).high
    assert fine.low <= rough.high * (1 + 1e-9)


def in_many_digits(model, nodes=None):
    """The table, or the covariance matrix, with its axes in the order of the plain nodes."""
    positions = model.positions(range(len(model.nodes)) if nodes is None else nodes)
    joint = model.joint_at(positions, MANY)
    if model.is_discrete:
        return joint
    scales = model.scales_at(positions, MANY)
    return MANY.library.matrix((joint * np.outer(scales, scales)).tolist())


def divergence_by_definition(q, p):
    if isinstance(q, np.ndarray):
        return sum(x * MANY.log(x / y) for x, y in zip(q.flat, p.flat, strict=True))
    ratio = p**-1 * q
    trace = sum(ratio[i, i] for i in range(len(ratio)))
    return (trace - len(ratio) - MANY.log(MANY.library.det(ratio))) / 2


@given(st.one_of(pairs_of_cases(GAUSSIAN), pairs_of_cases(DISCRETE)))
def test_a_divergence_agrees_with_its_definition(pair):
    (q, _), (p, _) = (case.plain() for case in pair)
    truth = divergence_by_definition(in_many_digits(q), in_many_digits(p))
    assert_holds(ex.divergence(q, p), mpmath.mpf(abs(truth)))


@share_of_examples(0.5)
@given(pairs_of_cases(DISCRETE))
def test_chernoff_information_agrees_with_its_definition(pair):
    (p, _), (q, _) = (case.plain() for case in pair)
    found = ex.chernoff_information(p, q)
    assume(found.value > 1e-25)
    xp = precise(60)
    first, second = (xp.number(MANY.log(in_many_digits(model)).ravel()) for model in (p, q))

    def log_sum(t):
        return xp.log(xp.exp(first * t + second * (1 - t)).sum())

    low, high = xp.number(0), xp.number(1)
    for _ in range(45):  # Ternary search, as the function is convex.
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if log_sum(left) < log_sum(right) else (left, high)
    assert_holds(found, mpmath.mpf(-log_sum((low + high) / 2)))


@given(cases())
def test_an_information_agrees_with_its_definition(case):
    model, _ = case.plain()
    joint = in_many_digits(model, [0, 2])
    if model.is_discrete:
        product = np.outer(joint.sum(1), joint.sum(0))
    else:
        product = MANY.library.diag([joint[0, 0], joint[1, 1]])
    truth = mpmath.mpf(abs(divergence_by_definition(joint, product)))
    assert_holds(ex.Result.point(model.mutual_information(0, 2), "exact", "exact"), truth)
    density = ex.information_density(model, (0, 2))
    assert not np.isnan(density if model.is_discrete else density(0.5, -1.0)).any()


@given(cases(("ising",)))
def test_walks_agree_with_the_table(case):
    model, _ = case.plain()
    table = in_many_digits(model, [0, 2])
    assert_holds(ex.walk_correlation(model, 0, 2), mpmath.mpf(2 * table.trace() - 1))
    given_up = table[1, 1] / table[:, 1].sum()
    assert_holds(ex.walk_tree(model, 0, given={2: 1}), mpmath.mpf(given_up))


@share_of_examples(0.3)
@given(st.lists(SHARES, min_size=3, max_size=4), st.sampled_from(["gaussian", "binary"]), st.data())
def test_the_order_of_parameters_changes_no_structure(shares, family, data):
    shuffled = data.draw(st.permutations(shares))
    tables = [ex.compare_structures(each, family=family) for each in (shares, shuffled)]
    assert_agree(*(ex.Results(sorted(table["best"])) for table in map(assert_sound, tables)))
    extremes = [ex.extremal_trees(each, family=family) for each in (shares, shuffled)]
    assert_agree(*map(ex.error_exponent, extremes))


@share_of_examples(0.3)
@given(cases(CLOSED_FORM), SHARES)
def test_names_and_order_change_no_leaf(case, share):
    def rates(tree, names):
        worst, best = ex.extremal_leaves(tree, share)
        assert {worst, best} <= set(names)
        return ex.Results(sorted(results_in(ex.compare_leaves(tree, share))))

    assert_same_answer(rates, case.plain(), case.renamed())


LEARNERS = {
    "chow_liu": (TREES, ex.chow_liu),
    "clthres": (TREES, ex.clthres),
    "path": (TREES, lambda frame: ex.clthres_path(frame)[1]),
    "weights": (TREES, lambda frame: ex.tree_from_weights(frame.corr().abs())),
    "cmit": (("ising",), ex.cmit),
    "corr_thres": (("ising",), ex.corr_thres),
}


@pytest.mark.filterwarnings("ignore::exponents.DataWarning")
@pytest.mark.parametrize("name", LEARNERS)
@share_of_examples(0.1)
@given(st.data())
def test_the_order_of_columns_changes_no_learnt_graph(name, data):
    kinds, learner = LEARNERS[name]
    case = data.draw(ordinary_cases(kinds))
    frame = pd.DataFrame(case.plain()[0].sample(5001, rng=0))
    sizes = frame.corr().abs().to_numpy()[np.triu_indices(case.size, 1)]
    assume(len(set(sizes.round(12))) == len(sizes))  # Ties go by the order of the columns.
    one, other = learner(frame), learner(frame[list(case.order)])
    assert set(map(frozenset, one.edges)) == set(map(frozenset, other.edges))


@share_of_examples(0.3)
@given(ordinary_cases(("gaussian tree",)))
def test_distances_give_the_tree_back(case):
    model, _ = case.renamed()
    tree = ex.tree_from_distances(ex.information_distances(model), nodes=model.nodes, shortest=1e-9)
    assert set(map(frozenset, tree.edges)) == set(map(frozenset, model.edges))


@share_of_examples(0.5)
@given(st.sampled_from([3, 10, 1000, 10**6]), st.sampled_from([1, 30, 10**9, 10**21]), SHARES)
def test_the_laws_of_ensembles_are_sound(d, n, error):
    laws = [
        lambda: ex.forest_error_floor(n, d),
        lambda: ex.forest_necessary_samples(d, error=error),
        lambda: ex.forest_risk_order(n, d),
        lambda: ex.forest_sufficient_samples(d, 2),
        lambda: ex.ising_error_floor(d, 1.5, n),
        lambda: ex.ising_strong_converse(d, 1.5, error=error),
        lambda: ex.ising_weak_converse(d, 1.5),
    ]
    assert all(assert_sound(law()) is not None for law in laws)


@share_of_examples(0.3)
@given(cases(("ising",)))
def test_names_and_order_change_no_guarantee(case):
    assert_same_answer(lambda m, x: ex.ising_conditions(m), case.plain(), case.renamed())
    assert_same_answer(lambda m, x: ex.ising_sufficient_samples(m), case.plain(), case.renamed())


@pytest.mark.filterwarnings("ignore::exponents.DataWarning")
@pytest.mark.slow
@share_of_examples(0.1)
@given(ordinary_cases(TREES))
def test_the_reports_are_sound(case):
    model, _ = case.renamed()
    assume(ex.error_exponent(model).value > 0)
    rows, ensemble = model.sample(300, rng=0), ex.IsingEnsemble(8, 1, 0.5)
    reports = [
        ex.verify(model, limit=1, rng=0),
        ex.error_curves(model, [20, 200], trials=500, rtol=0.3, rng=0),
        ex.assess(rows, rng=0).sample_size,
        ex.ising_edit_distance(ensemble, 200, trials=3, rng=0),
        ex.ising_phase([8], 1, 0.5, [50], trials=3, rng=0),
        ex.salient_sample_size(*(ex.DiscreteTree.chain([x, 0.3]) for x in (0.1, 0.4)), 2, rng=0),
    ]
    assert all(assert_sound(report) is not None for report in reports)
    latent = ex.latent_tree(rows)
    assert pickle.loads(pickle.dumps(latent)) == latent


def test_every_public_question_is_asked():
    public = {name for name in ex.__all__ if inspect.isfunction(getattr(ex, name))}
    asked = set(re.findall(r"\bex\.(\w+)", Path(__file__).read_text(encoding="utf-8")))
    no_question = {name for name in public if name.startswith("from_")}
    assert public - asked == no_question | {"sweep", "ising_paper_table"}
