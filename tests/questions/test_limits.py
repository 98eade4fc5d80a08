"""The limits on every learner, against sums and integrals that do not use their formulas."""

import itertools
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from scipy import stats
from scipy.special import gammaln, logsumexp, xlogy

import exponents as ex
from exponents.formulas.chernoff import gaussian_separation

STAR = ex.GaussianTree.star([i / 10 for i in range(1, 10)])


def best_test_error(p, q, n):
    """Half the sum of min(P, Q) over every type."""
    p, q = p.ravel(), q.ravel()
    counts = np.array(
        [
            np.bincount(cells, minlength=len(p))
            for cells in itertools.combinations_with_replacement(range(len(p)), n)
        ]
    )
    ways = gammaln(n + 1) - gammaln(counts + 1).sum(1)
    return math.exp(logsumexp(ways + np.minimum(*(xlogy(counts, x).sum(1) for x in (p, q))))) / 2


def skewed_tree(seed, sizes=(2, 2, 2)):
    rng = np.random.default_rng(seed)
    rows = {
        (i, i + 1): rng.dirichlet([1] * s, r) for i, (r, s) in enumerate(itertools.pairwise(sizes))
    }
    return ex.DiscreteTree({0: rng.dirichlet([2] * sizes[0])}, rows)


def test_the_reference_values():
    chain = ex.GaussianTree.chain([0.5, 0.6])
    assert ex.best_exponent(chain).value == pytest.approx(0.0322692606, rel=2e-9)
    assert ex.error_floor(chain, 100).value == pytest.approx(0.0056362734, rel=1e-8)
    binary = ex.error_floor(ex.DiscreteTree.chain([0.2, 0.2]), 100)
    assert (binary.kind, binary.value) == ("bound", pytest.approx(0.0022545242, rel=3e-8))
    needed = ex.necessary_samples(STAR, 0.01)
    assert (needed.kind, len(range(needed)), needed.pair) == ("bound", 10719, (1, 9))
    assert ex.error_floor(STAR, needed) <= 0.01 < ex.error_floor(STAR, needed - 1)


@pytest.mark.parametrize("rhos", [(0.5, -0.6), (-0.999, 0.01), (1e-5, 0.9), (0.3, 1 - 1e-9)])
@pytest.mark.parametrize("n", [1, 7, 1000, 10**9])
def test_the_gaussian_floor_is_a_tail_of_students_t(rhos, n):
    model = ex.GaussianTree.chain(rhos)
    limit, floor = ex.best_exponent(model), ex.error_floor(model, n)
    assert limit.value == pytest.approx(ex.chernoff_information(model, limit.rival).value, rel=1e-8)
    with mpmath.workdps(30):
        x = mpmath.expm1(2 * mpmath.mpf(limit.value))
        start, scale = mpmath.asinh(mpmath.sqrt(x)), 1 / (n * mpmath.sqrt(x / (1 + x)) + n**0.5)
        ends = [start + scale * step for step in (0, 1, 4, 16, 100)]
        tail = mpmath.quad(lambda w: (mpmath.cosh(w) / mpmath.cosh(start)) ** -n, ends)
        log = mpmath.log(tail / mpmath.beta(mpmath.mpf(n) / 2, 0.5)) - n * limit.value
    assert floor.log10 == pytest.approx(float(log) / math.log(10), rel=1e-10)


@pytest.mark.parametrize(
    ("flips", "states", "n"),
    [
        *(((0.2, 0.3), 2, n) for n in (1, 2, 9)),
        ((0.9, 0.7), 2, 8),
        ((0.0, 0.3), 2, 5),
        ((0.5, 0.1), 2, 5),
        ((0.3, 0.0), 2, 5),
        ((0.2, 0.3), 3, 3),
        ((0.6, 0.95), 3, 3),
        ((0.9, 1.0), 3, 2),
    ],
)
def test_the_symmetric_floor_is_the_error_of_the_best_test(flips, states, n):
    model = ex.DiscreteTree.chain(flips, states)
    floor = ex.error_floor(model, n)
    assert floor.rival.edges != model.edges
    assert floor.value == pytest.approx(
        best_test_error(model.joint(), floor.rival.joint(), n), 1e-11
    )


def test_the_binary_floor_far_in_the_tail():
    n, votes = 20_000, np.arange(20_001)
    ties = np.where(votes % 2, -np.inf, stats.binom.logpmf(votes // 2, votes, 0.2) - math.log(2))
    beyond = [stats.binom.logpmf(votes // 2 + step, votes, 0.2) for step in range(1, 40)]
    log = logsumexp(stats.binom.logpmf(votes, n, 0.2) + logsumexp([ties, *beyond], axis=0))
    floor = ex.error_floor(ex.DiscreteTree.chain([0.2, 0.2]), n)
    assert (floor.value, floor.log10) == (0, pytest.approx(log / math.log(10), rel=1e-11))


OTHER_MODELS = [
    *(skewed_tree(seed) for seed in range(4)),
    skewed_tree(4, (2, 3, 2)),
    ex.DiscreteTree({0: [0.5, 0.5]}, {(0, 1): [[1, 0], [0.2, 0.8]], (1, 2): [[0.7, 0.3], [0, 1]]}),
    ex.DiscreteTree.chain([0.2, 0.1]).with_noise([0.0, 0.02, 0.1]),
    ex.JointTable(np.random.default_rng(0).dirichlet([2] * 8).reshape(2, 2, 2)),
    ex.IsingModel({(0, 1): 0.5, (1, 2): -0.7}, fields=0.3),
    ex.GaussianTree.chain([0.5, 0.7]).quantised(2),
]


@pytest.mark.parametrize("model", OTHER_MODELS, ids=range(len(OTHER_MODELS)))
def test_other_discrete_limits_are_proven_and_not_far_off(model):
    limit = ex.best_exponent(model)
    assert limit.rival.edges != model.edges
    chernoff = ex.chernoff_information(
        *(ex.JointTable(each.joint()) for each in (model, limit.rival))
    )
    assert chernoff.value <= limit.value <= chernoff.value * (1 + 1e-8)
    assert ex.error_exponent(model).low <= limit.value
    for floor in ex.error_floor(model, [1, 6]):
        truth = best_test_error(model.joint(), floor.rival.joint(), floor.n)
        assert truth * 0.6 < floor.value <= truth


@pytest.mark.parametrize(
    "model",
    [
        ex.GaussianTree.chain([0.5, -0.6, 0.7]).with_noise([0.1, 0.1, 0.3, 0.0]),
        ex.Gaussian([[1, 0.5, 0.1], [0.5, 1, 0.4], [0.1, 0.4, 1]]),
    ],
)
def test_other_gaussian_floors_lie_under_the_best_test(model):
    limit, floor = ex.best_exponent(model), ex.error_floor(model, 40)
    assert limit.value == pytest.approx(ex.chernoff_information(model, limit.rival).value, rel=1e-8)
    assert ex.error_exponent(model).low <= limit.value
    laws = [stats.multivariate_normal(cov=each.covariance) for each in (model, floor.rival)]
    errors = []
    for true, other in (laws, laws[::-1]):
        rows = true.rvs((5000, 40), random_state=0)
        errors.append(np.mean((other.logpdf(rows) - true.logpdf(rows)).sum(1) > 0))
    assert 0.25 * np.mean(errors) < floor.value < np.mean(errors)


def test_a_tree_given_as_a_table_has_the_same_limit():
    for tree, dense in (ex.GaussianTree, ex.Gaussian), (ex.DiscreteTree, ex.JointTable):
        model = tree.chain([0.3, 0.2, 0.4])
        assert ex.best_exponent(dense(model.joint())) == pytest.approx(
            ex.best_exponent(model).value
        )


def test_a_rival_of_a_model_with_several_right_trees_has_none_of_them():
    ring = ex.JointTable(ex.IsingModel({(i, (i + 1) % 4): 0.4 for i in range(4)}).joint())
    assert not set(ex.best_exponent(ring).rival.edges) <= {(0, 1), (1, 2), (2, 3), (0, 3)}


def test_a_large_noisy_tree_has_the_limit_of_its_clean_one():
    clean = ex.DiscreteTree.chain([0.2] * 30)
    limit = ex.best_exponent(clean.with_noise(0.05))
    assert limit == ex.best_exponent(clean)
    assert limit.rival == ex.best_exponent(clean).rival.with_noise(0.05)


def test_the_ends_of_the_range():
    pair, tied = ex.GaussianTree.chain([0.5]), ex.GaussianTree.chain([0.0, 0.5])
    assert (ex.best_exponent(pair), ex.error_floor(pair, 5), ex.necessary_samples(pair)) == (
        math.inf,
        0,
        0,
    )
    assert ex.best_exponent(pair).rival is None
    assert (ex.best_exponent(tied), ex.error_floor(tied, 5)) == (0, pytest.approx(0.5))
    assert (ex.necessary_samples(tied), ex.necessary_samples(tied, 0.5)) == (math.inf, 0)
    forest = ex.GaussianTree({(0, 1): 0.6}, nodes=range(3))
    assert ex.best_exponent(forest) == pytest.approx(math.log(1 + 0.36 / 1.28) / 2)
    faint = ex.necessary_samples(ex.GaussianTree.chain([1e-200, 0.5]), 0.05)
    assert Fraction(faint.value, 10**400) == pytest.approx(4 * stats.norm.isf(0.05) ** 2, rel=1e-9)
    assert pickle.loads(pickle.dumps(faint)).rival == faint.rival


def test_formulas_equal_the_numbers():
    a, b, n = sympy.symbols("a b n", positive=True)
    point = {a: sympy.Rational(1, 5), b: sympy.Rational(3, 10), n: 4}
    for chain in (
        ex.GaussianTree.chain,
        ex.DiscreteTree.chain,
        lambda x: ex.DiscreteTree.chain(x, 3),
    ):
        symbolic, numeric = chain([a, b]), chain([0.2, 0.3])
        exponent, floor = ex.best_exponent(symbolic), ex.error_floor(symbolic, n)
        assert float(exponent.value.subs(point)) == pytest.approx(ex.best_exponent(numeric).value)
        assert float(floor.value.subs(point).doit()) == pytest.approx(
            ex.error_floor(numeric, 4).value
        )
        assert exponent.to_latex() != floor.to_latex()


def test_the_gaussian_formula_follows_from_the_determinants():
    a, b = sympy.symbols("a b", positive=True)
    pair = ex.GaussianTree.chain([a, b]), ex.GaussianTree({(0, 2): a, (1, 2): b}, nodes=range(3))
    p, q = (sympy.Matrix(each.covariance) for each in pair)
    assert sympy.cancel(((p + q) / 2).det() / p.det() - 1 - gaussian_separation(a, b)) == 0


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (ex.GaussianTree.star([0.5] * 3).covariance, "expected a model"),
        (ex.GaussianTree({(0, i): 0.5 for i in (1, 2, 3)}, hidden=[0]), "0 is hidden"),
        (ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3, (0, 2): 0.3}), "cycle|not a tree"),
        (
            ex.GaussianTree.chain([sympy.Symbol("a"), 0.5]).with_noise(0.1),
            "give this model numbers",
        ),
    ],
)
def test_what_has_no_limit_is_refused(model, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ex.best_exponent(model)
