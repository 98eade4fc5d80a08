"""The bulk normal and gamma variates have their laws, far into the tails."""

import numpy as np
import pytest
from scipy import stats

from exponents.probabilities.trials.variates import standard_gammas, standard_normals
from exponents.runtime.random_bits import fresh_seed


def assert_follows(values, law):
    tail = np.geomspace(30 / len(values), 0.004, 12)
    levels = np.concatenate([[0], tail, np.linspace(0.005, 0.995, 500), 1 - tail[::-1], [1]])
    counts = np.histogram(values, law.ppf(levels))[0]
    assert stats.chisquare(counts, np.diff(levels) * len(values)).pvalue > 1e-3
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / len(values) ** 0.5


def test_normals():
    rng = np.random.default_rng(0)
    assert_follows(standard_normals(20_000_003, fresh_seed(rng), rng), stats.norm())


@pytest.mark.parametrize("shape", [0.5, 1.0, 2.5, 500.0, 1e11])
def test_gammas(shape):
    rng = np.random.default_rng(1)
    values = standard_normals(2_000_000, fresh_seed(rng), rng)
    standard_gammas(shape, values, fresh_seed(rng), rng)
    assert_follows(values, stats.gamma(shape) if shape < 1e6 else stats.norm(shape, shape**0.5))
