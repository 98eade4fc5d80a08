import types

import numpy as np
import pytest
from matplotlib.figure import Figure

import exponents as ex
from exponents.questions.verify import slope
from tests.references import REFERENCE, discrete_model


def test_gaussian_rows_separate_the_two_learners():
    *chow_liu, raw = ex.verify(ex.GaussianTree.chain([0.9, -0.9]), rng=0)
    assert [row["event"] for row in chow_liu] == ["crossover", "crossover", "whole tree"]
    for row in chow_liu:
        assert row["closed form"].value == pytest.approx(0.0958833986664755, rel=1e-10)
        assert row["exact rate"].value == pytest.approx(0.0958833986664755, rel=1e-9)
        assert 0.094 < row["simulated slope"].low < 0.09588 < row["simulated slope"].high < 0.098
    assert raw["agrees"]
    assert raw["closed form"].value == pytest.approx(0.00327158322594, rel=1e-9)
    assert 4 * raw["closed form"].value < raw["simulated slope"].low < 0.03


def test_unit_variance_form_describes_raw_products_when_very_noisy():
    *_, tree, raw = ex.verify(ex.GaussianTree.chain([0.7, 0.999]), limit=1, rng=0)
    weak = ex.crossover_rate(tree["closed form"].model, (0, 1), (0, 2), method="unit-variance")
    measured = raw["simulated slope"]
    assert measured.low < weak.value < measured.high < tree["exact rate"].value


def test_raw_product_rule_is_a_learner_that_ranks_raw_products():
    def learner(samples):
        products = np.abs(samples.T @ samples)
        pairs = sorted([(0, 1), (0, 2), (1, 2)], key=products.__getitem__)
        return types.SimpleNamespace(edges=pairs[1:])

    model = ex.GaussianTree.chain([0.9, 0.9])
    plain = ex.simulate(model, 40, 3000, learner=learner, rng=0)
    rule = ex.simulate(model, 40, 10**5, learner=ex.ChowLiuRule(raw_products=True), rng=0)
    assert plain.low < rule.value < plain.high


def test_discrete_model_without_an_exact_closed_form():
    table = ex.verify(discrete_model(REFERENCE["discrete"][5]), limit=1, rng=0)
    assert table["agrees"] == [True, True]
    assert table[1]["closed form"].kind == "approximation"
    measured = table[1]["simulated slope"]
    assert not measured.low < table[1]["closed form"].value < measured.high


def test_slope_needs_small_probabilities():
    errors = ex.simulate(ex.GaussianTree.star([0.1] * 5), [10, 20], 1000, rng=0)
    with pytest.raises(ValueError, match="not in the tail"):
        slope(*errors)


@pytest.mark.parametrize("rhos", [[0.5], [0.5, 0.0]])
def test_no_slope_to_verify(rhos):
    with pytest.raises(ValueError, match="no slope"):
        ex.verify(ex.GaussianTree.chain(rhos))


def test_error_curves_draw_all_four_routes_above_the_floor():
    table = ex.error_curves(ex.GaussianTree.chain([0.5, 0.6]), trials=10**4, rtol=0.2, rng=0)
    assert table[-1]["simulation"] is None
    assert (
        table[-1]["floor"].value < table[-1]["importance"].value < table[-1]["bound"].value < 1e-10
    )
    ax = table.plot(Figure().subplots())
    labels = {text.get_text() for text in ax.get_legend().get_texts()}
    assert labels == {"simulation", "importance", "asymptotic", "bound", "floor"}


def test_error_curves_without_decay_need_sample_sizes():
    forest = ex.GaussianTree({(0, 1): 0.5}, nodes=range(3))
    with pytest.raises(ValueError, match="give n"):
        ex.error_curves(forest)
    assert ex.error_curves(forest, [10], trials=10, rng=0)[0]["simulation"].value == 1
