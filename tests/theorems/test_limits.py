"""No learner beats the limits of Le Cam's two-point method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.strategies import discrete_trees, gaussian_trees, symmetric_trees


@pytest.mark.filterwarnings("ignore::exponents.DataWarning")
@settings(max_examples=15)
@given(st.one_of(gaussian_trees(), symmetric_trees(), discrete_trees()), st.sampled_from([10, 60]))
def test_no_learner_beats_the_floor_on_both_models(model, n):
    floor = ex.error_floor(model, n)
    pair = [model, floor.rival or model]

    def likelier(rows):
        """The best learner for these two models, as it knows that the truth is one of them."""
        return pair[int(np.argmax([each.log_likelihood(rows).sum() for each in pair]))]

    learners = [(None, "random", 2000), (ex.clthres, "random", 2000), (likelier, "order", 40)]
    for learner, ties, trials in learners:
        errors = [ex.simulate(m, n, trials, learner=learner, ties=ties, rng=0) for m in pair]
        assert floor.value <= max(error.high for error in errors)


@given(symmetric_trees())
def test_chow_liu_has_the_best_exponent_on_symmetric_binary_trees(model):
    assert ex.error_exponent(model).value == pytest.approx(ex.best_exponent(model).value, rel=1e-9)


@given(gaussian_trees())
def test_chow_liu_does_not_exceed_the_best_exponent(model):
    assert ex.error_exponent(model).value <= ex.best_exponent(model).value * (1 + 1e-9)
