"""The parts of the resampler, each against a plain computation."""

import itertools

import numpy as np
import pytest
from scipy.special import ndtr

import exponents as ex
from exponents.data.reader import read_data
from exponents.learning.pairs import pair_statistics
from exponents.learning.spanning import sparse_spanning_links
from exponents.topics.assessment.candidate_pairs import CandidatePairs
from exponents.topics.assessment.resampled_pairs import resampled_pairs
from exponents.topics.assessment.resampled_rows import ResampledRows
from exponents.topics.assessment.rough_sample_size import rough_size
from tests.topics.assessment import studies


@pytest.mark.parametrize("size", [12, 300, 10**7, pytest.param(10**11, marks=pytest.mark.slow)])
@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("gaussian", [False, True])
def test_informations_are_those_of_the_weighted_rows(gaussian, gaps, size):
    rng = np.random.default_rng(0)
    frame = studies.returns(200, rng, 6) if gaussian else studies.mixed_study(200, rng, 6, gaps=0)
    dataset = read_data(frame.mask(rng.random(frame.shape) < gaps))
    links = np.array(list(itertools.combinations(range(6), 2)))
    counts = rng.multinomial(size, np.full(dataset.rows, 1 / dataset.rows), 3)
    pairs = resampled_pairs(dataset, dataset.columns, slice(None))
    informations, samples = pairs.informations(links, slice(None), counts.T)
    plain = [pair_statistics(dataset.with_weights(each)) for each in counts]
    np.testing.assert_allclose(informations.T, [p.informations(links) for p in plain], atol=1e-11)
    np.testing.assert_allclose(samples.T, [p.rows(links) for p in plain])


@pytest.mark.parametrize("reach", [0.002, 0.01, None])
def test_forests_are_the_heaviest_among_the_links_on_offer(reach):
    rng = np.random.default_rng(0)
    dataset = read_data(studies.factor_scores(300, 30, 3, rng))
    candidates = CandidatePairs(pair_statistics(dataset), ex.chow_liu(dataset).forest, None, rng)
    links, scores = candidates.links, candidates.scores
    weights = scores[:, None] + (reach or 0.1) * rng.uniform(-1, 1, (len(links), 200))
    if reach:
        pairs = candidates.open_pairs(scores - reach, scores + reach)
    else:
        pairs, weights[rng.random(weights.shape) < 0.8] = candidates.open_pairs(), -np.inf
    held = np.zeros(weights.shape, dtype=bool)
    held[candidates.edges] = True
    held[pairs.indices] = pairs.held(weights[pairs.indices], rng)
    expected = [sorted(sparse_spanning_links(links, each, 30).tolist()) for each in weights.T]
    assert [links[each].tolist() for each in held.T] == expected
    assert pairs.lost(held[pairs.indices]).any()


@pytest.mark.parametrize("size", [5, 1000, 10**6])
def test_a_share_of_resamples_varies_like_one_of_independent_draws(size):
    rng = np.random.default_rng(0)
    rows = ResampledRows(read_data(rng.normal(size=(600, 2)), family="gaussian"))
    values = (rows.columns[0] - rows.columns[0].mean()) / rows.columns[0].std()
    batches = (rows.draw(size, 64, rng) for _ in range(400))
    scores = np.array([values[some] @ counts for some, counts in batches]) / np.sqrt(size)
    assert scores.std() == pytest.approx(1, abs=0.02)
    assert (scores > 1.645).mean(1).var() == pytest.approx(0.05 * 0.95 / 64, rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize(("swaps", "start"), [(1, 300), (200, 40_000)])
def test_the_search_for_a_size_covers_the_truth(swaps, start):
    rng = np.random.default_rng(0)

    def error_at(n):
        return 1 - ndtr(np.sqrt(n / 500)) ** swaps

    def run(n, trials):
        return rng.binomial(trials, error_at(n)), trials

    low, high = np.transpose([rough_size(run, 0.05, 0.2, start, 2) for _ in range(100)])
    assert np.mean((error_at(low) >= 0.05) & (error_at(high) <= 0.05)) >= 0.9
    assert np.median(high / low) < 1.3
