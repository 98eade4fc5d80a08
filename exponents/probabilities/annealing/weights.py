"""Weights of a population's samples, held as logarithms."""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.stratum import Particles


def resampled(
    particles: Particles, logs: Array, size: int, rng: np.random.Generator
) -> tuple[float, Particles]:
    """The logarithm of the mean weight, and a systematic sample in proportion to the weights."""
    return log_mean(logs), particles.take(systematic_sample(logs, size, rng))


def systematic_sample(logs: Array, size: int, rng: np.random.Generator) -> Array:
    """Places, each chosen in proportion to its weight, at evenly spaced quantiles."""
    sums = np.cumsum(np.exp(logs - logs.max()))
    marks = (np.arange(size) + rng.random()) * (sums[-1] / size)
    return np.minimum(np.searchsorted(sums, marks, side="right"), np.searchsorted(sums, sums[-1]))


def effective_share(logs: Array) -> float:
    """``(mean weight)^2 / mean squared weight``."""
    weights = np.exp(logs - logs.max())
    return float(weights.sum() ** 2 / (weights @ weights) / len(weights))


def log_mean(logs: Array) -> float:
    """The logarithm of the mean weight."""
    return float(logs.max()) + math.log(np.exp(logs - logs.max()).mean())
