"""Certificates of discrete rates: they pass as built, and fail when tampered with."""

import pickle
from dataclasses import replace

import mpmath
import numpy as np
import pytest

import exponents as ex
from tests.rates.test_large_alphabets import random_chain
from tests.rates.test_properties import skewed_tree

WITH_ZEROS = ex.DiscreteTree(
    {"a": ["1/3", "2/3", 0]},
    {
        ("a", "b"): [[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]],
        ("b", "c"): [[0.7, 0.2, 0.1], [0, 0.5, 0.5]],
    },
)
CROSSOVERS = {
    "zeros": (WITH_ZEROS, ("a", "b"), ("a", "c")),
    "closed form": (ex.DiscreteTree.chain([0.2, 0.3]), (0, 1), (0, 2)),
    "tiny rate": (ex.DiscreteTree.chain(["0.4999999", 0.2]), (0, 1), (0, 2)),
    "disjoint": (skewed_tree(3, 4, most_states=4)[0], (0, 1), (2, 3)),
}


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize("name", CROSSOVERS)
def test_a_certificate_proves_the_digits_of_its_rate(name, digits):
    rate = ex.crossover_rate(*CROSSOVERS[name], digits=digits)
    certificate = pickle.loads(pickle.dumps(rate.certificate))
    assert certificate.check() is True
    assert mpmath.mp.dps == mpmath.iv.dps == 15
    low, high = certificate.limits()
    with mpmath.workdps(50):
        tolerance = mpmath.mpf(10) ** -(digits or 9)
        assert rate.value * (1 - tolerance) <= low <= high <= rate.value * (1 + tolerance)


@pytest.mark.parametrize("name", ["zeros", "disjoint"])
def test_a_tampered_certificate_fails(name):
    honest = ex.crossover_rate(*CROSSOVERS[name]).certificate
    rng = np.random.default_rng(0)
    changes = [
        {"t": honest.t * 0.99},
        {"t": 1.5},
        {"t": np.nan},
        {"U": honest.U * rng.uniform(0.99, 1.01, honest.U.shape)},
        {"U": honest.U * 0},
        {"Q": honest.P},
        {"Q": 0.999 * honest.Q + 0.001 * honest.P},  # Closer, but not feasible.
        {"Q": honest.Q * rng.uniform(0.99, 1.01, honest.Q.shape)},
        {"Q": -honest.Q},
        {"P": honest.P * 0.99},
        {"low": honest.low * (1 + 1e-8)},
        {"high": honest.high * (1 - 1e-8)},
    ]
    assert [replace(honest, **change).check() for change in changes] == [False] * len(changes)


def test_a_large_alphabet_has_one_too():
    assert ex.error_exponent(random_chain(0, 11)).certificate.check()


def test_only_an_exact_positive_rate_has_one():
    model = ex.DiscreteTree.chain([0.2, 0.3])
    assert ex.crossover_rate(model, (0, 2), (0, 1)).certificate is None
    assert ex.crossover_rate(model, (0, 1), (0, 2), method="euclidean").certificate is None
