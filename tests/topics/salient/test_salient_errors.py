import itertools
import math
import pickle

import numpy as np
import pytest
from scipy.special import rel_entr, softmax
from scipy.stats import binom

import exponents as ex
from tests.topics.divergences.examples import searched_rate

P, Q = ex.DiscreteTree.chain([0.2, 0.25]), ex.DiscreteTree.chain([0.35, 0.25])


def independent(*ones):
    return ex.DiscreteTree({node: [1 - one, one] for node, one in enumerate(ones)}, {})


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))]
)
def test_the_exponent_agrees_with_a_general_solver(seed):
    rng, (shape, k) = (
        np.random.default_rng(seed),
        [((2, 2), 1), ((2, 3), 1), ((2, 2, 2), 2)][seed % 3],
    )
    p = rng.dirichlet(np.full(math.prod(shape), 2)).reshape(shape)
    q = softmax(np.log(p) + rng.normal(size=shape))
    exponent = ex.salient_exponent(ex.JointTable(p), ex.JointTable(q), k)
    rivals = set(itertools.combinations(range(len(shape)), k)) - {exponent.nodes}
    starts = 2 if seed < 3 else 8
    found = min(searched_rate(p, q, exponent.nodes, rival, rng, starts) for rival in rivals)
    assert 0 < exponent.low <= exponent.value <= found * (1 + 1e-6)
    if exponent.certified:
        assert exponent.value == pytest.approx(found, rel=1e-5)


def exact_error(p, q, n):
    """For two independent bits and ``k = 1``: the chance that bit 1 looks no worse than bit 0."""
    shares = np.arange(n + 1) / n
    values = rel_entr.outer(shares, shares) + rel_entr.outer(1 - shares, 1 - shares)
    order = np.argsort(values, axis=None)
    first, second = (
        np.outer(*binom.pmf(np.arange(n + 1), n, [[a], [b]])).ravel()[order]
        for a, b in zip(p, q, strict=True)
    )
    ranked = values.ravel()[order]
    return first @ second[::-1].cumsum()[::-1][ranked.searchsorted(ranked * (1 - 1e-11))]


def test_the_simulator_and_the_exponent_agree_with_exact_errors():
    p, q = (0.7, 0.5), (0.4, 0.45)
    models = independent(*p), independent(*q)
    simulated = ex.simulate_salient(*models, 1, 30, 50_000, pseudocount=0, rng=0)
    assert pickle.loads(pickle.dumps(simulated)).decay_rate() > 0
    assert simulated.low < exact_error(p, q, 30) < simulated.high
    slope = math.log(exact_error(p, q, 300) / exact_error(p, q, 600) / math.sqrt(2)) / 300
    assert slope == pytest.approx(ex.salient_exponent(*models, 1).value, rel=0.01)


@pytest.mark.parametrize(
    ("sizes", "trials", "rel"),
    [
        ((200, 700), 150_000, 0.1),
        pytest.param((400, 1000), 6 * 10**6, 0.04, marks=pytest.mark.slow),
    ],
)
def test_the_simulated_error_decays_at_the_exponent(sizes, trials, rel):
    """The error is about ``c exp(-n C) / sqrt(n)``."""
    few, many = ex.simulate_salient(P, Q, 2, sizes, trials, rng=0)
    slope = math.log(few.value / many.value * math.sqrt(few.n / many.n)) / (many.n - few.n)
    assert slope == pytest.approx(ex.salient_exponent(P, Q, 2).value, rel=rel)


def test_an_empty_cell_can_be_the_likeliest_error():
    p, q = (0.9, 0.02), (0.1, 0.02)
    exponent = ex.salient_exponent(independent(*p), independent(*q), 1)
    assert exponent.value == pytest.approx(-math.log(0.98))
    assert exponent.low <= math.log(exact_error(p, q, 300) / exact_error(p, q, 600)) / 300
    assert exact_error(p, q, 600) == pytest.approx(math.exp(-600 * exponent.value), rel=0.01)
    assert "empty cell" in repr(exponent)


def test_a_rival_that_is_a_function_of_the_leader_can_only_tie():
    # Node 1 shows whether node 0 is 2. By symmetry the tie has states 0 and 1 equally likely.
    p, q = (
        ex.DiscreteTree({0: margin}, {(0, 1): [[1, 0], [1, 0], [0, 1]]})
        for margin in ([0.2, 0.5, 0.3], [0.5, 0.2, 0.3])
    )
    exponent = ex.salient_exponent(p, q, 1)
    assert exponent.low <= exponent.value == pytest.approx(-2 * math.log(0.3 + 2 * 0.1**0.5))


def test_a_tiny_lead_keeps_its_digits_or_says_that_it_cannot():
    def exponent(step):
        return ex.salient_exponent(independent(0.7, 0.7 - step), independent(0.5, 0.5), 1)

    assert exponent(1e-4).certified
    limit = exponent(1e-4).value / 1e-8
    for step in 1e-6, 1e-8, 1e-10:
        result = exponent(step)
        assert result.low * (1 - 1e-3) <= limit * step**2 <= result.high * (1 + 1e-3)
        assert result.high <= 1.1 * limit * step**2


def test_impossible_states_change_nothing():
    padded = (ex.JointTable(np.pad(model.joint(), (0, 1))) for model in (P, Q))
    assert ex.salient_exponent(*padded, 2).value == pytest.approx(
        ex.salient_exponent(P, Q, 2).value
    )


@pytest.mark.slow
def test_both_kinds_of_trial_agree_with_the_decoder():
    rng = np.random.default_rng(0)
    found = [ex.salient_subset(P.sample(40, rng=rng), Q.sample(40, rng=rng), 2) for _ in range(400)]
    share = np.mean([each.nodes != (0, 1) or each.margin == 0 for each in found])
    assert ex.simulate_salient(P, Q, 2, 40, 20_000, rng=0).value == pytest.approx(share, abs=0.07)
    for family, usual, other in (ex.DiscreteTree, 0.2, 0.35), (ex.GaussianTree, 0.8, 0.5):
        p, q = family.chain([usual, 0.25, 0.3]), family.chain([other, 0.25, 0.3])
        few, many = ex.simulate_salient(p, q, 2, [8, 2000], 40, method="tree", rng=0)
        assert few.errors > many.errors == 0


def test_sample_sizes_are_in_order():
    p, q = (0.7, 0.5), (0.4, 0.45)
    models = independent(*p), independent(*q)
    needed = ex.salient_sample_size(*models, 1, error=0.01, pseudocount=0, rtol=0.05, rng=0)
    assert exact_error(p, q, needed.value) <= 0.01 < exact_error(p, q, int(0.85 * needed.value))
    enough = ex.salient_sufficient_samples(*models, 1, error=0.01).value
    assert ex.salient_necessary_samples(*models, 1, error=0.01).value < needed.value < enough
    rate = ex.salient_exponent(*models, 1).low
    bounds = [math.comb(n + 3, 3) ** 2 * math.exp(-n * rate) for n in (enough - 1, enough)]
    assert bounds[0] > 0.01 >= bounds[1]


@pytest.mark.slow
def test_the_scaling_law():
    p, q = independent(0.6, *[0.5] * 29), independent(*[0.5] * 30)
    law = ex.salient_sufficient_samples(p, q, 1, method="thesis")
    assert law.value == math.floor(math.log(29) / ex.salient_exponent(p, q, 1).low) + 1
    assert law.kind == "approximation"


def test_the_printed_converse_is_not_a_bound():
    p, q = independent(0.99, *[0] * 99), independent(0.01, *[0] * 99)
    assert ex.salient_necessary_samples(p, q, 1, error=0.5, method="thesis").value == 21
    assert ex.simulate_salient(p, q, 1, 1, 200, rng=0).high < 0.1
    assert ex.salient_necessary_samples(p, q, 1, error=0.5).value == 1


def test_questions_without_an_answer():
    assert ex.salient_exponent(P, Q, 3).value == math.inf
    assert ex.salient_sample_size(P, Q, 3).value == 1
    assert ex.salient_exponent(P, Q, 1).value == 0
    long = ex.DiscreteTree.chain([0.2] * 99), ex.DiscreteTree.chain([0.3] + [0.2] * 98)
    normal = ex.GaussianTree.chain([0.2]), ex.GaussianTree.chain([0.3])
    for call, message in [
        (lambda: ex.simulate_salient(P, Q, 1, 10, 10), "ties with another"),
        (lambda: ex.simulate_salient(*long, 9, 10, 10, method="tree"), "ties with another"),
        (lambda: ex.salient_sufficient_samples(P, Q, 1), "ties with another"),
        (lambda: ex.simulate_salient(P, Q, 2, [], 10), "not an empty list"),
        (lambda: ex.salient_exponent(P, Q, 4), "larger than the number of nodes"),
        (lambda: ex.salient_exponent(*long, 5), "too large"),
        (lambda: ex.salient_exponent(*normal, 1), "discrete models"),
        (lambda: ex.salient_necessary_samples(*normal, 1), "discrete models"),
        (lambda: ex.salient_exponent(independent(0.5, 0.5), independent(0, 0.4), 1), "infinite"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
