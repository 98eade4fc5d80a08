"""Models that are seen through noise, in bins, or with gaps."""

import itertools

import mpmath
import numpy as np
import pytest
from scipy.stats import multivariate_normal

import exponents as ex
from exponents.formulas.arithmetic import precise

CHAIN = ex.GaussianTree.chain([0.5, 0.6])


@pytest.mark.parametrize(
    ("levels", "exponent"), [(2, 0.0083775496), (4, 0.0198656), (8, 0.0266069), (16, 0.0297041)]
)
def test_the_exponent_in_equally_likely_bins(levels, exponent):
    assert ex.error_exponent(CHAIN.quantised(levels)).value == pytest.approx(exponent, abs=6e-8)


@pytest.mark.parametrize("rhos", [(0.5, 0.6), (-0.9999, 0.999), (1e-5, -0.3)])
def test_signs_against_the_orthant_formula(rhos):
    tree = ex.GaussianTree.chain(rhos)
    angles = np.arcsin(tree.covariance[np.triu_indices(3, 1)])
    for signs in itertools.product((-1, 1), repeat=3):
        expected = 1 / 8 + np.outer(signs, signs)[np.triu_indices(3, 1)] @ angles / (4 * np.pi)
        found = tree.quantised(2).joint()[tuple(int(sign > 0) for sign in signs)]
        assert found == pytest.approx(expected, abs=1e-14)


def test_many_digits():
    xp, model = precise(30), CHAIN.quantised(2)
    with mpmath.workdps(40):
        angles = [mpmath.asin(mpmath.mpf(rho)) / mpmath.pi for rho in ("0.5", "0.6", "0.3")]
        assert abs(model.joint_at([0, 1], xp)[1, 1] - (0.25 + angles[0] / 2)) < 1e-28
        assert abs(model.joint_at([0, 1, 2], xp)[1, 1, 1] - (0.125 + sum(angles) / 4)) < 1e-28
    weak = ex.GaussianTree.chain([1e-100]).quantised(2)
    assert weak.mutual_information(0, 1) == pytest.approx(2e-200 / np.pi**2, rel=1e-12, abs=0)


def test_cut_points_on_a_forest_with_branch_points():
    edges = {(0, 1): 0.7, (1, 2): -0.8, (1, 3): 0.9, (3, 4): 0.6, (3, 5): 0.5}
    tree = ex.GaussianTree(edges, nodes=range(7), means=1, scales=[1, 2, 3, 1, 2, 1, 1])
    model, nodes = tree.quantised([0, 2.5]), [5, 0, 6, 2, 4]
    table = model.joint(nodes)
    normal = multivariate_normal(tree.means[nodes], tree.joint(nodes), seed=0)
    assert table[:2, :1, :2, :2, :1].sum() == pytest.approx(
        normal.cdf([2.5, 0, 2.5, 2.5, 0]), abs=2e-5
    )
    assert np.einsum(model.joint(), range(7), nodes) == pytest.approx(table, abs=1e-15)
    counts = np.zeros(table.shape)
    np.add.at(counts, tuple(model.sample(50_000, rng=0)[:, nodes].T), 1)
    assert (np.abs(counts - 50_000 * table) < 4.5 * np.sqrt(50_000 * table) + 2).all()


def test_a_large_tree_is_a_marginal_of_its_hidden_quadrature():
    model = ex.GaussianTree.chain([0.5, -0.9, 0.7] * 10).quantised(3)
    tree, first = model.latent_form()
    assert tree.joint_at([first + 1, first + 2, first + 5]) == pytest.approx(
        model.joint([1, 2, 5]), rel=1e-12
    )
    assert model.marginal(2, {1: 0}) == pytest.approx(3 * model.joint([1, 2])[0], rel=1e-12)
    assert ex.simulate(model, 2000, 3, rng=0).errors == 0


@pytest.mark.parametrize("levels", [1, 2.5, "4", [], [1, 1], [2, 1], [0, np.inf], {0: 2}, 10**6])
def test_bad_levels(levels):
    with pytest.raises(ValueError, match="levels"):
        CHAIN.quantised(levels)


def test_cells_go_missing_independently():
    model = ex.DiscreteTree.chain([0.1, 0.2]).with_missing([0.2, 0, 0.5])
    rows = model.sample(20_000, rng=0)
    gaps = np.isnan(rows)
    assert gaps.mean(0) == pytest.approx([0.2, 0, 0.5], abs=0.012)
    assert (gaps[:, 0] & gaps[:, 2]).mean() == pytest.approx(0.1, abs=0.008)
    assert ex.chow_liu(rows).edges == model.edges
    assert np.array_equal(model.sample(20_000, frame=True, rng=0).isna(), gaps)
    assert not np.isnan(model.sample(50, given={0: 1}, rng=0)[:, 0]).any()
    assert model.with_missing(0.5) == model.complete.with_missing([0.6, 0.5, 0.75])
    assert CHAIN.with_missing(0) is CHAIN
    with pytest.raises(ValueError, match="below 1"):
        CHAIN.with_missing(1)


@pytest.mark.parametrize(
    "question",
    [
        ex.error_exponent,
        ex.crossover_table,
        ex.forest_projection,
        ex.underestimation_exponent,
        ex.information_distances,
        lambda model: ex.divergence(model, model.complete),
    ],
)
def test_a_question_never_overlooks_the_gaps(question):
    with pytest.raises(ValueError, match=r"missing cells.*Those that do"):
        question(CHAIN.with_missing(0.2))


@pytest.mark.parametrize(
    ("model", "note"),
    [
        (CHAIN.with_noise([0, 0.24, 0]), "noise 0, 0.24, 0"),
        (CHAIN.quantised(5), "quantised in 5 bins"),
        (CHAIN.with_missing(0.2), "missing 0.2"),
    ],
)
def test_a_model_is_shown_as_it_is_observed(model, note):
    table = ex.Table({"model": [model]})
    shown = repr(model), model.to_latex(), model.picture().to_svg(), table.to_latex()
    assert all(note in text for text in shown)


@pytest.mark.parametrize(
    "groups", [{0: "a", 2: "b"}, {"a": [0], "b": (2,)}, ["a", None, "b"], {0: "a", 2: "b"}.get]
)
def test_groups_and_strengths_in_a_picture(groups):
    picture = ex.GaussianTree.chain([0.5, -0.6]).picture(groups=groups)
    assert picture.groups == {0: "a", 2: "b"}
    assert picture.weights == {(0, 1): 0.5, (1, 2): -0.6}
