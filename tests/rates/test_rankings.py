"""Exponents of other scores and of constrained trees, against references and brute force."""

import functools
import itertools
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from scipy import optimize, stats

import exponents as ex
from exponents.formulas.arithmetic import precise
from exponents.formulas.signs import sign_table
from exponents.rates.rankings.exponent import score_solver
from exponents.rates.solutions import Effort

Rule = ex.ChowLiuRule
AGREEMENT, SIGN, PRODUCT = (Rule(score=name) for name in ("agreement", "sign", "product"))
BINARY, GAUSSIAN = ex.DiscreteTree.chain([0.2, 0.2]), ex.GaussianTree.chain([0.5, 0.6])


def exponent(model, rule, **options):
    return ex.error_exponent(model, learner=rule, **options)


def random_edges(rng, d):
    order = rng.permutation(d).tolist()
    return [(order[rng.integers(max(0, i - 3), i)], order[i]) for i in range(1, d)]


def random_model(kind, rng, d=6):
    edges = random_edges(rng, d)
    if kind.endswith("gaussian"):
        rhos = rng.uniform(0.2, 0.95, d - 1) * rng.choice([-1, 1], d - 1)
        tree = ex.GaussianTree(dict(zip(edges, rhos, strict=True)), nodes=range(d))
        return tree.with_noise(rng.uniform(0, 0.03, d)) if kind == "noisy gaussian" else tree
    states = 3 if "three" in kind else 2
    if "symmetric" in kind:
        flips = dict(zip(edges, rng.uniform(0.05, 0.4, d - 1), strict=True))
        tree = ex.DiscreteTree.symmetric(flips, n_states=states, nodes=range(d))
    else:
        tables = {
            edge: rng.dirichlet([1] * states, states) * 0.4 + 0.6 * np.eye(states) for edge in edges
        }
        tree = ex.DiscreteTree({edges[0][0]: rng.dirichlet([9] * states)}, tables, nodes=range(d))
    if "table" in kind:
        return ex.JointTable(tree.joint(), truth=tree.edges)
    return tree.with_noise(rng.uniform(0, 0.02, d)) if "noisy" in kind else tree


def random_constraints(model, rng):
    others = [pair for pair in itertools.combinations(model.nodes, 2) if pair not in model.edges]
    return {
        "required": [edge for edge in model.edges[1:] if rng.random() < 0.3],
        "forbidden": [pair for pair in others if rng.random() < 0.5],
    }


def allowed_swaps(model, required=(), forbidden=()):
    return [(e, f) for e, f in model.forest.swaps() if e not in required and f not in forbidden]


def test_reference_values():
    assert exponent(BINARY, AGREEMENT).value == pytest.approx(-math.log(0.96), rel=1e-12)
    for model, rule in ((GAUSSIAN, SIGN), (GAUSSIAN.quantised(2), AGREEMENT)):
        found = exponent(model, rule)
        assert (found.kind, found.edge, found.pair) == ("exact", (0, 1), (0, 2))
        assert found.value == pytest.approx(0.0083775496, abs=1e-10)
    raw = exponent(GAUSSIAN, Rule(raw_products=True))
    assert raw.value == pytest.approx(-math.log1p(-0.25 * 0.4 / 2) / 2, rel=1e-12)


def test_many_digits():
    exact = ex.DiscreteTree.chain([Fraction(1, 5)] * 2)
    with mpmath.workdps(70):
        assert abs(exponent(exact, AGREEMENT, digits=60).value + mpmath.log("0.96")) < 1e-61
        raw = exponent(ex.GaussianTree.chain(["0.5", "0.6"]), PRODUCT, digits=60)
        assert abs(raw.value + mpmath.log("0.95") / 2) < 1e-61


def test_digits_tell_apart_edges_that_floats_do_not():
    star = ex.DiscreteTree.star(["0.2"] * 4 + ["0.19999999999999999999", "0.20000000000000000001"])
    assert set(exponent(star, AGREEMENT, digits=30).pair) == {5, 6}


@pytest.mark.parametrize(
    ("model", "rule", "value"),
    [
        (ex.DiscreteTree.chain([0.2, 1e-200]), AGREEMENT, 0.2e-200),
        (ex.GaussianTree.chain([1e-100, 0.5]), PRODUCT, 1e-200 / 8),
        (ex.GaussianTree.chain([1e-100, 0.5]), SIGN, 0.75e-200 / (2 * math.pi**2)),
        (ex.GaussianTree.chain([0.5, 1 - Fraction(1, 10**30)]), PRODUCT, 1e-30 / 16),
    ],
)
def test_tiny_exponents_keep_their_digits(model, rule, value):
    assert exponent(model, rule).value == pytest.approx(value, rel=1e-9, abs=0)


def test_a_rule_that_converges_to_a_wrong_tree_has_exponent_zero():
    negative = ex.DiscreteTree.chain([0.8, 0.2, 0.1])
    found = exponent(negative, AGREEMENT)
    assert found.value == 0
    assert "scores at least as much" in found.notes[0]
    assert exponent(negative, SIGN).value == pytest.approx(ex.error_exponent(negative).value)


def test_a_tie_up_to_rounding_is_a_tie():
    table = ex.DiscreteTree.chain([0.1, 0.3]).joint()
    tied = ex.JointTable(
        (table + table.transpose(0, 2, 1)) / 2 * (1 / 3) * 3, truth=[(0, 1), (1, 2)]
    )
    assert exponent(tied, AGREEMENT).value == 0


def test_cramer_rate_of_four_nodes_by_direct_optimisation():
    model = random_model("noisy three", np.random.default_rng(0), 4)
    x, table = np.indices((3,) * 4), model.joint()
    (i, j), (u, v) = edge, pair = model.edges[0], tuple({0, 1, 2, 3} - set(model.edges[0]))
    steps = 1 * (x[u] == x[v]) - (x[i] == x[j])
    best = optimize.minimize_scalar(
        lambda t: np.log((table * np.exp(t * steps)).sum()), bounds=(0, 9)
    )
    found = score_solver(model, "agreement").solve(edge, pair, Effort()).solution
    assert found.high == pytest.approx(-best.fun, rel=1e-8)


def test_the_signs_of_four_normals():
    tree = ex.GaussianTree.chain([0.9, -0.4, 0.99])
    table = sign_table(tree.joint(), np)
    np.testing.assert_allclose(table, tree.quantised(2).joint(), atol=1e-13)
    digits = sign_table(tree.joint_at(range(4), precise(25)), precise(25))
    np.testing.assert_allclose(table, digits.astype(float), atol=1e-14)
    equal = np.full((4, 4), 0.5) + np.eye(4) / 2
    assert sign_table(equal, np)[1, 1, 1, 1] == pytest.approx(1 / 5, rel=1e-13)


CASES = [
    *itertools.product(
        ["symmetric", "symmetric three", "noisy symmetric", "three", "noisy three", "table three"],
        ["agreement"],
    ),
    *itertools.product(["symmetric", "noisy", "table", "gaussian", "noisy gaussian"], ["sign"]),
    *itertools.product(["gaussian", "noisy gaussian"], ["product"]),
]


@pytest.mark.parametrize("repeats", [2, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ["exact", "euclidean"])
@pytest.mark.parametrize(("kind", "score"), CASES)
def test_the_search_finds_the_least_of_all_swaps(kind, score, method, repeats):
    rng = np.random.default_rng(1)
    for repeat in range(repeats):
        model = random_model(kind, rng, 5 if repeats == 2 else 6)
        constraints = random_constraints(model, rng) if repeat % 2 else {}
        solver = score_solver(model, score, method)
        rates = {s: solver.solve(*s, Effort()).solution.high for s in model.forest.swaps()}
        least = min((rates[swap] for swap in allowed_swaps(model, **constraints)), default=math.inf)
        found = exponent(model, Rule(score=score, **constraints), method=method)
        assert found.value == pytest.approx(least, rel=1e-9)
        listed = []
        for swaps in solver.swaps(Rule().constraints(()), False).within(lambda _: np.array(9.0)):
            for bound, i, j, u, v in zip(solver.lower_bounds(swaps), *swaps[:4], strict=True):
                listed.append((tuple(sorted((i, j))), tuple(sorted((u, v)))))
                assert bound <= rates[listed[-1]] * (1 + 1e-11)
        assert sorted(listed) == sorted(rates)


@pytest.mark.parametrize("repeats", [1, pytest.param(10, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["symmetric", "gaussian", "noisy gaussian", "binary"])
def test_constraints_only_remove_swaps(kind, repeats):
    rng = np.random.default_rng(2)
    for _ in range(repeats):
        model = random_model(kind, rng, 5)
        constraints = random_constraints(model, rng)
        rates = [
            ex.crossover_rate(model, *swap).value for swap in allowed_swaps(model, **constraints)
        ]
        found = exponent(model, Rule(**constraints))
        assert found.value == pytest.approx(min(rates, default=math.inf), rel=1e-8)
        assert found.certified


def test_a_forbidden_pair_does_not_hide_its_equal_copies():
    channel = [[0.8, 0.2], [0.3, 0.7]]
    star = ex.DiscreteTree({0: [0.4, 0.6]}, {(0, leaf): channel for leaf in range(1, 20)})
    forbidden = [pair for pair in itertools.combinations(range(1, 20), 2) if pair != (17, 19)]
    for score in ("information", "agreement"):
        found = exponent(star, Rule(score=score, forbidden=forbidden))
        assert found.pair == (17, 19)
        assert found.value == pytest.approx(exponent(star, Rule(score=score)).value)


def test_constraints_that_decide_the_exponent():
    assert exponent(GAUSSIAN, Rule(forbidden=[(0, 2)])).value == math.inf
    assert exponent(GAUSSIAN, Rule(score="sign", required=GAUSSIAN.edges)).value == math.inf
    assert exponent(GAUSSIAN, Rule(forbidden=[(1, 0)])).value == 0
    assert "not in the truth: (0, 2)" in exponent(GAUSSIAN, Rule(required=[(2, 0)])).notes[0]


@pytest.mark.parametrize("rule", [AGREEMENT, SIGN])
def test_a_large_symmetric_tree_has_the_exponent_of_chow_liu(rule):
    rng = np.random.default_rng(0)
    flips = dict(zip(random_edges(rng, 5000), rng.uniform(0.05, 0.4, 4999), strict=True))
    tree = ex.DiscreteTree.symmetric(flips)
    assert exponent(tree, rule).value == pytest.approx(ex.error_exponent(tree).value, rel=1e-9)


def test_the_minimiser_ties_the_scores_at_the_rate():
    found = pickle.loads(pickle.dumps(exponent(BINARY, AGREEMENT)))
    joint = found.minimizer.joint()
    assert np.trace(joint.sum(2)) == pytest.approx(np.trace(joint.sum(1)))
    assert stats.entropy(joint.ravel(), BINARY.joint().ravel()) == pytest.approx(found.value)
    assert found.multiplier == pytest.approx(math.log(2))
    covariance = exponent(GAUSSIAN, PRODUCT).minimizer.covariance
    assert covariance[0, 1] == pytest.approx(covariance[0, 2])


a, b = sympy.symbols("a b", real=True)


@pytest.mark.parametrize("method", ["exact", pytest.param("euclidean", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("build", "rule"),
    [
        (lambda x, y: ex.DiscreteTree.chain([x, y, x]), AGREEMENT),
        (lambda x, y: ex.DiscreteTree.star([x, y], n_states=3), AGREEMENT),
        (lambda x, y: ex.DiscreteTree.chain([x, y]), SIGN),
        (lambda x, y: ex.DiscreteTree.chain([x, x]).with_noise(y / 10), SIGN),
        (lambda x, y: ex.GaussianTree.star([x, y, -x]), SIGN),
        (lambda x, y: ex.GaussianTree.chain([x, -y]), PRODUCT),
        (lambda x, y: ex.GaussianTree.chain([x, y, x]), Rule(forbidden=[(0, 2)])),
    ],
)
def test_formulas_give_the_numbers(build, rule, method):
    formula = exponent(build(a, b), rule, method=method).value
    for x, y in ((0.2, 0.3), (0.8, 0.1)):
        number = exponent(build(x, y), rule, method=method).value
        assert float(formula.subs({a: x, b: y})) == pytest.approx(number, rel=1e-8)


def test_a_formula_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="no closed form"):
        exponent(ex.GaussianTree.chain([a, a, a]), SIGN)


def reading_labels(score):
    """The same score, in a form that no named one is recognised in."""
    return Rule(score=lambda Q, u, v: score(Q, u, v) + 0 * len(str(u)))


@pytest.mark.parametrize("method", ["exact", "euclidean"])
@pytest.mark.parametrize(
    ("model", "score", "named"),
    [
        (ex.DiscreteTree.star([0.1, 0.3, 0.2]), lambda Q, u, v: Q.mean_product(u, v), AGREEMENT),
        (ex.GaussianTree.chain([0.5, -0.6]), lambda Q, u, v: abs(Q.mean_product(u, v)), PRODUCT),
        (GAUSSIAN, lambda Q, u, v: Q.mutual_information(u, v), Rule()),
    ],
)
def test_a_named_score_written_out(model, score, named, method):
    expected = exponent(model, named, method=method).value
    assert Rule(score=score).by_name(model) == named
    assert callable(reading_labels(score).by_name(model).score)
    assert exponent(model, reading_labels(score), method=method).value == pytest.approx(expected)


def test_a_linear_score_is_the_least_of_its_events():
    def closeness(Q, u, v):
        return Q.expectation(lambda x, y: -abs(x - y), u, v)

    model = random_model("three", np.random.default_rng(3), 5)
    rates = [
        ex.sanov(model, lambda Q, e=e, f=f: closeness(Q, *f) >= closeness(Q, *e)).value
        for e, f in model.forest.swaps()
    ]
    found = exponent(model, Rule(score=closeness))
    assert 0 < found.value == pytest.approx(min(rates))
    assert set(found.minimizer.nodes) == {*found.edge, *found.pair}


def test_a_fixed_threshold():
    forest = ex.GaussianTree({(0, 1): 0.8, (1, 2): 0.8}, nodes=range(4))
    added = exponent(forest, Rule(threshold=0.02))
    assert added.value == pytest.approx(0.02)
    assert "adds the edge" in added.notes[0]
    dropped = exponent(BINARY, Rule(score="agreement", threshold=0.75))
    assert dropped.value == pytest.approx(stats.entropy([0.75, 0.25], [0.8, 0.2]))
    assert exponent(BINARY, Rule(score="agreement", threshold=0.9)).value == 0


def test_built_in_learners():
    assert exponent(GAUSSIAN, ex.chow_liu).value == ex.error_exponent(GAUSSIAN).value
    coupling = math.atanh(0.6)
    ising = ex.IsingModel({(0, 1): coupling, (1, 2): coupling})
    assert exponent(ising, ex.corr_thres).value == ex.corr_thres_exponent(ising).value
    fixed = functools.partial(ex.corr_thres, threshold=0.5)
    assert exponent(BINARY, fixed).value == pytest.approx(stats.entropy([0.75, 0.25], [0.8, 0.2]))
    fields = ex.IsingModel({(0, 1): 0.7, (1, 2): -0.8}, fields={0: 0.2, 2: -0.1})
    expected = ex.corr_thres_exponent(fields, threshold=0.5).value
    assert 0 < expected == pytest.approx(exponent(fields.to_tree(), fixed).value)


@pytest.mark.parametrize(
    ("model", "learner", "options", "message"),
    [
        (BINARY, ex.cmit, {}, "takes a ChowLiuRule"),
        (BINARY, lambda rows: [], {}, "takes a ChowLiuRule"),
        (GAUSSIAN, functools.partial(ex.chow_liu, bins=2), {}, "takes a ChowLiuRule"),
        (BINARY, ex.clthres, {}, "underestimation_exponent"),
        (BINARY, ex.corr_thres, {"digits": 20}, "leave out method and digits"),
        (GAUSSIAN, AGREEMENT, {}, "score='sign'"),
        (GAUSSIAN, SIGN, {"method": "unit-variance"}, "raw products"),
        (BINARY, PRODUCT, {}, "this is discrete"),
        (ex.DiscreteTree.chain([0.1, 0.1], n_states=3), SIGN, {}, "two states"),
        (ex.Gaussian(np.full((3, 3), 0.5) + np.eye(3) / 2), SIGN, {}, "truth="),
    ],
)
def test_refusals(model, learner, options, message):
    with pytest.raises(ValueError, match=message):
        exponent(model, learner, **options)
