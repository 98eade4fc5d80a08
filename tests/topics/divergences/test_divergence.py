import math

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import minimize_scalar
from scipy.special import rel_entr

import exponents as ex
from tests.topics.divergences.examples import random_discrete, random_gaussian, random_links


def close(value, rel=1e-10):
    return pytest.approx(value, rel=rel, abs=0)


def by_table(q, p):
    return rel_entr(q.joint(q.observed), p.joint(q.observed)).sum()


def moments(q, p):
    shift = q.means[q.positions(q.observed)] - p.means[p.positions(q.observed)]
    return q.joint(q.observed), p.joint(q.observed), shift


def by_matrices(q, p):
    first, second, shift = moments(q, p)
    ratio = np.linalg.solve(second, first)
    means = shift @ np.linalg.solve(second, shift)
    return (np.trace(ratio) - len(ratio) - np.linalg.slogdet(ratio)[1] + means) / 2


def highest(curve):
    return -minimize_scalar(lambda t: -curve(t), bounds=(0, 1), options={"xatol": 1e-9}).fun


@pytest.mark.parametrize("seed", range(8))
def test_discrete_trees_and_forests_agree_with_their_tables(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 8)
    q, p = (random_discrete(sizes, rng, random_links(8, rng)[seed % 3 :]) for _ in range(2))
    first, second = q.joint(range(8)), p.joint(range(8))
    assert ex.divergence(q, p).value == close(by_table(q, p))
    assert ex.divergence(q, p).certified
    assert ex.j_divergence(q, p).value == close(by_table(q, p) + by_table(p, q))
    euclidean = ex.divergence(q, p, method="euclidean")
    assert euclidean.value == close(((first - second) ** 2 / second).sum() / 2)
    assert euclidean.kind == "approximation"
    chernoff = highest(lambda t: -np.log((first**t * second ** (1 - t)).sum()))
    assert ex.chernoff_information(q, p).value == close(chernoff)


@pytest.mark.parametrize("seed", range(8))
def test_gaussian_trees_and_forests_agree_with_their_matrices(seed):
    rng = np.random.default_rng(seed)
    q, p = (random_gaussian(30, rng, random_links(30, rng)[seed % 3 :]) for _ in range(2))
    assert ex.divergence(q, p).value == close(by_matrices(q, p))
    noisy = p.with_noise(0.3)
    assert ex.divergence(q, noisy).value == close(by_matrices(q, noisy))
    first, second, shift = moments(q, p)

    def curve(t):
        mixed = (1 - t) * first + t * second
        logs = [np.linalg.slogdet(matrix)[1] for matrix in (mixed, first, second)]
        means = t * (1 - t) * shift @ np.linalg.solve(mixed, shift)
        return (means + logs[0] - (1 - t) * logs[1] - t * logs[2]) / 2

    assert ex.chernoff_information(q, p).value == close(highest(curve))


@pytest.mark.parametrize("seed", range(8))
def test_a_subset_is_compared_with_the_marginal(seed):
    rng = np.random.default_rng(seed)
    small, large = random_discrete([2, 3, 2], rng), random_discrete([2, 3, 2, 2, 3, 2], rng)
    assert ex.divergence(small, large).value == close(by_table(small, large))
    assert "3 of the second model's 6 nodes" in ex.divergence(small, large).notes[0]
    small, large = random_gaussian(3, rng), random_gaussian(6, rng)
    assert ex.divergence(small, large).value == close(by_matrices(small, large))


def test_hidden_nodes_and_noise_are_summed_out():
    star = ex.DiscreteTree.symmetric({("h", leaf): 0.2 for leaf in range(3)}, hidden=["h"])
    noisy = ex.DiscreteTree.chain([0.1, 0.3]).with_noise(0.1)
    assert ex.divergence(star, noisy).value == close(by_table(star, noisy))
    assert ex.divergence(noisy, star).value == close(by_table(noisy, star))


def test_large_trees_of_different_shapes_need_no_table():
    size, flip = 3000, 0.001
    chain, star = ex.DiscreteTree.chain([flip] * size), ex.DiscreteTree.star([0.3] * size)
    differs = (1 - (1 - 2 * flip) ** np.arange(1, size + 1)) / 2
    entropy = -size * (flip * math.log(flip) + (1 - flip) * math.log1p(-flip))
    expected = -(differs * math.log(0.3) + (1 - differs) * math.log(0.7)).sum() - entropy
    assert ex.divergence(chain, star).value == close(expected)
    assert ex.chernoff_information(chain, star).certified


@pytest.mark.parametrize("gap", ["1e-5", "1e-12", "1e-40"])
def test_tiny_divergences_keep_their_relative_precision(gap):
    with mpmath.workdps(200):
        a, b = mpmath.mpf("0.3") + mpmath.mpf(gap), mpmath.mpf("0.3")
        binary = float(a * mpmath.log(a / b) + (1 - a) * mpmath.log((1 - a) / (1 - b)))
        normal = float((1 - a * b) / (1 - b * b) - 1 - mpmath.log((1 - a * a) / (1 - b * b)) / 2)
        table, matrix = [a, 1 - a], [[1, a], [a, 1]]
    for family, expected in (ex.DiscreteTree, binary), (ex.GaussianTree, normal):
        q, p = family.chain([0.2, a, 0.4]), family.chain([0.2, 0.3, 0.4])
        assert ex.divergence(q, p).value == close(expected)
        assert ex.divergence(q, p, method="euclidean").value == close(
            expected, 2 * float(gap) + 1e-10
        )
        assert ex.chernoff_information(q, p).value == close(expected / 4, 2 * float(gap) + 1e-10)
    assert ex.divergence(table, [0.3, 0.7]).value == close(binary)
    assert ex.divergence(ex.Gaussian(matrix), ex.GaussianTree.chain([0.3])).value == close(normal)


def test_one_distribution_written_two_ways_has_divergence_zero():
    chain = ex.DiscreteTree.chain([0.1, 0.2])
    backwards = ex.DiscreteTree.symmetric({(2, 1): 0.2, (1, 0): 0.1})
    assert ex.divergence(chain, backwards).value == 0
    assert ex.chernoff_information(chain, backwards).value == 0


def test_supports_decide_infinity():
    copy, loose = ex.DiscreteTree.chain([0, 0.2]), ex.DiscreteTree.chain([0.5, 0.2])
    for method in "exact", "euclidean":
        assert ex.divergence(loose, copy, method=method).value == math.inf
    assert ex.divergence(copy, loose).value == close(math.log(2))
    assert ex.chernoff_information(copy, loose).value == close(math.log(2))
    assert ex.chernoff_information([1, 0], [0, 1]).value == math.inf
    assert ex.chernoff_information([0.5, 0.5, 0], [0, 0.2, 0.8]).value == close(math.log(5))
    assert ex.divergence([0.5, 0.5], ["1e-400", 1]).value == close(200 * math.log(10) - math.log(2))


def test_states_are_matched_by_label():
    q = ex.JointTable([0.2, 0.8], nodes=["rain"], states={"rain": ["yes", "no"]})
    p = ex.DiscreteTree({"rain": [0.8, 0.2]}, {}, states={"rain": ["no", "yes"]})
    assert ex.divergence(q, p).value == 0
    assert (
        ex.divergence(pd.Series({"a": 0.2, "b": 0.8}), pd.Series({"b": 0.8, "a": 0.2})).value == 0
    )
    fitted = ex.DiscreteTree({"rain": [1]}, {}, states={"rain": ["yes"]})
    fitted = fitted.with_fit(ex.chow_liu([[0], [1]], pseudocount=0).fit)
    assert ex.divergence(fitted, p).value == close(math.log(5))
    assert ex.divergence(p, fitted).value == math.inf


@pytest.mark.parametrize("family", [ex.DiscreteTree, ex.GaussianTree])
@pytest.mark.parametrize("method", ["exact", "euclidean"])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_symbols_give_formulas(family, method, noise):
    def measure(a, b):
        p = family.star([b, 0.4]).with_noise(noise)
        return ex.divergence(family.chain([a, 0.3]), p, method=method).value

    a, b = sympy.symbols("a b", positive=True)
    assert float(measure(a, b).subs({a: 0.2, b: 0.35})) == close(measure(0.2, 0.35), 1e-9)


@pytest.mark.parametrize(
    ("q", "p", "message"),
    [
        (ex.DiscreteTree.chain([0.1]), ex.GaussianTree.chain([0.1]), "discrete model with a gauss"),
        (ex.GaussianTree.chain([0.1, 0.2]), ex.GaussianTree.chain([0.1]), "node 2 of the first"),
        (ex.DiscreteTree.chain([0.1]), ex.DiscreteTree.chain([0.1], 3), "has the states"),
        ([0.5, 0.5], [[0.25, 0.25], [0.25, 0.25]], "same shape"),
        ([0.5, 0.6], [0.5, 0.5], "sums to"),
    ],
)
def test_models_that_do_not_match_are_refused(q, p, message):
    with pytest.raises(ValueError, match=message):
        ex.divergence(q, p)
