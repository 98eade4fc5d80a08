"""The bulk normal and chi variates have their laws, far into the tails."""

import numpy as np
import pytest
from scipy import stats

from exponents.probabilities.trials.random_words import WORD_BLOCK, fill_words, fresh_streams
from exponents.probabilities.trials.variates import chi_laws, fill_chis, standard_normals


def assert_follows(values, law):
    tail = np.geomspace(30 / len(values), 0.004, 12)
    levels = np.concatenate([[0], tail, np.linspace(0.005, 0.995, 500), 1 - tail[::-1], [1]])
    counts = np.histogram(values, law.ppf(levels))[0]
    assert stats.chisquare(counts, np.diff(levels) * len(values)).pvalue > 1e-3
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / len(values) ** 0.5


def test_each_stream_of_words_is_numpys_sfc64():
    streams, words = fresh_streams(np.random.default_rng(0)), np.empty(5 * WORD_BLOCK, np.uint64)
    theirs = np.random.SFC64()
    theirs.state = theirs.state | {"state": {"state": streams[3::16].copy()}}
    fill_words(words, len(words), streams)
    assert np.array_equal(words[3::16], theirs.random_raw(20))


def test_normals():
    assert_follows(standard_normals(20_000_003, np.random.default_rng(0)), stats.norm())


@pytest.mark.parametrize("freedom", [1, 2, 5, 1000, 2 * 10**11])
def test_chis(freedom):
    rng, chis = np.random.default_rng(1), np.empty(2_000_000)
    law = chi_laws(np.full(len(chis), freedom), 0, 1)[0]
    fill_chis(chis, law, standard_normals(len(chis), rng), rng.bit_generator.random_raw(len(chis)))
    limit = stats.norm(freedom, (2 * freedom) ** 0.5)
    assert_follows(chis**2, stats.chi2(freedom) if freedom < 1e6 else limit)
