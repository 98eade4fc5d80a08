"""Weights of a population's samples, held as logarithms."""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.stratum import Particles


def resampled(
    particles: Particles, logs: Array, size: int, rng: np.random.Generator
) -> tuple[float, Particles]:
    """The logarithm of the mean weight, and a systematic sample in proportion to the weights."""
    sums = np.cumsum(np.exp(logs - (largest := logs.max())))
    marks = (np.arange(size) + rng.random()) * (sums[-1] / size)
    chosen = np.minimum(np.searchsorted(sums, marks, side="right"), len(sums) - 1)
    return float(largest) + math.log(sums[-1] / len(sums)), particles.take(chosen)


def effective_share(logs: Array) -> float:
    """``(mean weight)^2 / mean squared weight``."""
    weights = np.exp(logs - logs.max())
    return float(weights.sum() ** 2 / (weights @ weights) / len(weights))


def log_mean(logs: Array) -> float:
    """The logarithm of the mean weight."""
    return float(logs.max()) + math.log(np.exp(logs - logs.max()).mean())
