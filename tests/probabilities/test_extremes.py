"""Right answers at huge counts and sizes, and where rounding could decide."""

import math
import pickle

import mpmath
import numpy as np
import pytest
from scipy.special import gammaincinv

import exponents as ex
from exponents.probabilities.bracketing import bracket_size, first_enough
from exponents.probabilities.importance.count_proposals import log_rising_ratio
from exponents.probabilities.tally import binomial_interval
from exponents.rates.minimisers import crossover_tilts
from tests.probabilities.agreement import assert_agree, binary_ring, binary_tree, gaussian_ring


@pytest.mark.parametrize("hits", [1, 999, 1000, 1001, 10**6])
@pytest.mark.parametrize("trials", [327e9, 10**13, 10**19])
def test_a_rare_share_gets_poissons_interval(hits, trials):
    expected = gammaincinv([hits, hits + 1], [0.025, 0.975]) / trials
    assert binomial_interval(hits, trials) == pytest.approx(expected, rel=1e-7, abs=0)


def test_the_interval_where_scipys_inverse_fails():
    assert binomial_interval(1000, 327_000_000) == pytest.approx((2.871477e-6, 3.253676e-6))


@pytest.mark.parametrize("trials", [1, 7, 10**9, 10**12, 10**18])
@pytest.mark.parametrize("share", [0, 1e-12, 0.3, 0.5, 1 - 1e-9, 1])
def test_the_interval_holds_the_share(trials, share):
    low, high = binomial_interval(share * trials, trials)
    assert 0 <= low <= share * trials / trials <= high <= 1
    assert high - low <= 2 / math.sqrt(trials)


@pytest.mark.parametrize("start", [1e-3, 5, 99, 101, 1e6, 1e15])
@pytest.mark.parametrize("steps", [0, 1, 40, 10**7])
def test_the_rising_factorial_does_not_cancel(start, steps):
    with mpmath.workdps(60):
        a = mpmath.mpf(start)
        expected = float(mpmath.loggamma(a + steps) - mpmath.loggamma(a) - steps * mpmath.log(a))
    found = log_rising_ratio(np.array([start], float), np.array([steps], float))[0]
    assert found == pytest.approx(expected, rel=1e-13, abs=1e-12 + 1e-15 * steps)


def test_importance_sampling_of_a_rare_flip_in_a_huge_sample():
    found = ex.error_probability(ex.DiscreteTree.chain([0.2, 3e-10]), 333333333333, rng=0)
    assert_agree(found, 1.349e-10)


@pytest.mark.parametrize("method", ["bound", "asymptotic"])
@pytest.mark.parametrize("n", [10**21, 1e40])
@pytest.mark.parametrize(
    "model",
    [
        ex.GaussianTree.chain([0.5, 0.6]),
        ex.DiscreteTree.chain([0.2, 0.2]),
        ex.DiscreteTree.chain([0.2, 0.3, 0.1], 3),
    ],
)
def test_a_tiny_answer_keeps_its_logarithm(model, n, method):
    found = ex.error_probability(model, n, method=method)
    expected = -n * ex.error_exponent(model).value / math.log(10)
    assert found.log10 == pytest.approx(expected, rel=1e-6 if method == "asymptotic" else 0.01)
    assert not repr(found).startswith("0")
    assert pickle.loads(pickle.dumps(found)).log10 == found.log10


@pytest.mark.parametrize("ring", [gaussian_ring, binary_ring])
def test_rounding_picks_no_true_tree_on_a_ring(ring):
    assert ex.simulate(ring(), 10_000, 2000, rng=0).errors == 0
    assert ex.simulate(ring(), 10_000, 3, learner=lambda rows: ex.chow_liu(rows), rng=0).errors == 0


@pytest.mark.parametrize("ring", [gaussian_ring, binary_ring])
def test_importance_sampling_accepts_every_optimal_tree_of_a_ring(ring):
    tilted = ex.error_probability(ring(), 400, method="importance", rtol=0.15, rng=0)
    assert_agree(tilted, ex.simulate(ring(), 400, 50_000, rng=0))


def test_a_sample_size_serves_as_n():
    chain = ex.GaussianTree.chain([0.5, 0.6])
    size = ex.sample_size(chain, 0.05, rtol=0.1, rng=0)
    assert ex.simulate(chain, size, size, rng=0).trials == size.value
    assert ex.error_probability(chain, [size], method="bound")[0].n == size.value
    assert ex.mistakes(chain, size, rtol=0.3, rng=0).error.n == size.value
    assert ex.error_curves(chain, size, trials=100, rtol=0.3, rng=0)["n"] == [size.value]


@pytest.mark.parametrize("start", [0, 1, 36, 37, 10**9])
def test_bracketing_asks_once_for_each_size_within_its_limits(start):
    asked = []
    assert first_enough(lambda n: asked.append(n) or n >= 37, start, least=3, most=10**6) == 37
    assert len(set(asked)) == len(asked) < 70
    assert 3 <= min(asked) <= max(asked) <= 10**6
    assert bracket_size(lambda n: True, start, least=0) == (-1, 0)
    assert bracket_size(lambda n: False, start, most=50) == (50, None)


@pytest.mark.parametrize(("guessed", "most_asked"), [(70_000, 5), (0, 40), (10**9, 40)])
def test_a_good_guess_shortens_the_bracketing_and_a_bad_one_still_ends_it(guessed, most_asked):
    asked = []

    def enough(n):
        asked.append(n)
        return n >= 70_000

    options = {"step": 50_000, "width": 0.001, "guess": lambda failing, passing: guessed}
    failing, passing = bracket_size(enough, 50_000, **options)
    assert failing < 70_000 <= passing <= 1.001 * failing
    assert len(asked) <= most_asked


def test_optima_that_differ_only_in_rare_cells_are_both_sampled():
    # Node 0 has one state in 94 rows. Node 2 can match those too often or too seldom.
    firsts = {(0, 1): (0.3452528, 0.0465332), (1, 2): (0.99999995, 0.9568561)}
    model, n = binary_tree(6.7e-6, firsts), 14_000_000
    found = ex.error_probability(model, n, method="importance", rtol=0.05, rng=0)
    assert_agree(found, ex.error_probability(model, n, method="annealing", rtol=0.05, rng=0))
    assert len(crossover_tilts(model, (0, 1), (0, 2))) == 2
