"""Columns with few rows or many states, and the permutation test."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, chi2_contingency

import exponents as ex
from exponents.data.dataset import Dataset
from exponents.topics.salient.permutation_test import _deals, _discrete_ratios

NOISE = {
    "six states, 25 rows": lambda rng, n: seen_in(25, rng.integers(0, 6, n)),
    "rare, 25 rows": lambda rng, n: seen_in(25, rng.random(n) < 0.15),
    "300 sites": lambda rng, n: pd.Series(rng.integers(0, 300, n)).map("site {}".format),
    "uneven sites": lambda rng, n: pd.Series(rng.zipf(1.5, n) % 60).map("site {}".format),
    "skewed measurement, 25 rows": lambda rng, n: seen_in(25, rng.lognormal(size=n)),
}


def seen_in(rows, values):
    return np.where(np.arange(len(values)) < rows, values, np.nan)


def study(rng, noise, sizes=(500, 500), risk=0.45):
    """Cases and controls that differ only in how often they smoke."""
    for n, chance in zip(sizes, (risk, 0.3), strict=True):
        columns = {f"item {i}": rng.integers(0, 2, n) for i in range(5)}
        columns |= {"noise": NOISE[noise](rng, n), "smokes": rng.random(n) < chance}
        yield pd.DataFrame(columns)


def measurements(rng, sizes=(500, 500), shift=0.4):
    for n, mean in zip(sizes, (shift, 0), strict=True):
        columns = {f"item {i}": rng.normal(size=n) for i in range(4)}
        columns |= {"normal": seen_in(8, rng.normal(size=n)), "smokes": rng.normal(mean, size=n)}
        yield pd.DataFrame(columns | {"skewed": seen_in(25, rng.lognormal(size=n))})


def found(studies, k, **options):
    results = [ex.salient_subset(*groups, k, **options) for groups in studies]
    return sum("smokes" in result.nodes for result in results)


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize(
    ("runs", "k", "sizes"),
    [
        (4, 1, (500, 500)),
        *(
            pytest.param(40, k, sizes, marks=pytest.mark.slow)
            for k, sizes in [(1, (500, 500)), (2, (800, 800)), (1, (300, 3000))]
        ),
    ],
)
def test_few_rows_and_many_states_do_not_beat_a_real_risk_factor(noise, runs, k, sizes):
    rng = np.random.default_rng(0)
    assert found((study(rng, noise, sizes) for _ in range(runs)), k) == runs


def test_without_the_penalty_they_do():
    rng = np.random.default_rng(0)
    assert found((study(rng, "six states, 25 rows") for _ in range(10)), 1, penalty=None) <= 3


@pytest.mark.parametrize("method", ["exhaustive", "tree"])
@pytest.mark.parametrize("runs", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_measurements_with_few_rows_do_not_either(method, runs):
    rng = np.random.default_rng(0)
    for k in 1, 2, 3:
        assert found((measurements(rng) for _ in range(runs)), k, method=method) == runs


def test_a_strong_difference_in_few_rows_is_still_found():
    cases, controls = study(np.random.default_rng(0), "six states, 25 rows")
    cases["noise"], controls["noise"] = cases["noise"] % 2, controls["noise"] % 2 + 4
    assert ex.salient_subset(cases, controls, 1).nodes == ("noise",)


def test_measurements_with_gaps_use_the_rows_that_hold_the_whole_subset():
    rng = np.random.default_rng(0)
    groups = [rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) + 5 for _ in range(2)]
    gappy = [np.where(rng.random(rows.shape) < 0.1, np.nan, rows) for rows in groups]
    complete = [rows[~np.isnan(rows).any(1)] for rows in gappy]
    assert ex.salient_subset(*gappy, 3).value == pytest.approx(
        ex.salient_subset(*complete, 3).value
    )


def test_the_permuted_statistics_are_those_of_the_g_test():
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, 3, (150, 3))
    subsets, deals = np.array(list(itertools.combinations(range(3), 2))), _deals(150, 60, 4, rng)
    statistics = _discrete_ratios(Dataset.from_codes(codes, np.full(3, 3)), deals)(subsets)
    expected = [
        chi2_contingency(pd.crosstab(deal[kept], [*codes[kept][:, subset].T]), lambda_=0)[0]
        for subset in subsets
        for kept in [(codes[:, subset] >= 0).all(1)]
        for deal in deals[0].T
    ]
    np.testing.assert_allclose(statistics.ravel(), expected)


def lopsided(rng):
    """The noise column was measured in all the cases and in as many of the far more controls."""
    cases, controls = study(rng, "rare, 25 rows", (60, 1200), 0.3)
    return cases, controls.assign(
        **{name: seen_in(60, controls[name]) for name in controls.columns[:4]}
    )


NULLS = {
    "few rows": (lambda rng: study(rng, "six states, 25 rows", (100, 100), 0.3), "exhaustive"),
    "many states": (lambda rng: study(rng, "uneven sites", (60, 200), 0.3), "exhaustive"),
    "gaps that differ by group": (lopsided, "exhaustive"),
    "measurements": (lambda rng: measurements(rng, (60, 100), 0), "exhaustive"),
    "tree": (lambda rng: study(rng, "rare, 25 rows", (100, 100), 0.3), "tree"),
}


@pytest.mark.slow
@pytest.mark.parametrize("null", NULLS)
def test_the_p_value_keeps_its_level_on_pure_noise(null):
    rng, (draw, method), runs = np.random.default_rng(0), NULLS[null], 300
    results = (
        ex.salient_subset(*draw(rng), 2, method=method, permutations=19, rng=rng)
        for _ in range(runs)
    )
    p_values = np.array([result.p_value for result in results])
    for level in 0.05, 0.2:
        assert (p_values <= level).sum() <= binom.isf(0.005, runs, level)


@pytest.mark.parametrize("method", ["exhaustive", "tree"])
def test_a_real_difference_gets_a_small_p_value_and_none_a_large_one(method):
    rng, options = np.random.default_rng(1), {"method": method, "permutations": 19, "rng": 0}
    for groups in study(rng, "six states, 25 rows"), measurements(rng):
        cases, controls = groups
        result = ex.salient_subset(cases, controls, 2, **options)
        assert result.p_value == 0.05
        assert "p = 0.05" in repr(result)
        assert ex.salient_subset(controls, controls, 2, **options).p_value > 0.9
    assert ex.salient_subset(cases, controls, 2).p_value is None


def test_permutations_that_cannot_be_done_are_refused():
    rows, chain = np.random.default_rng(0).integers(0, 2, (2000, 60)), ex.DiscreteTree.chain([0.1])
    for arguments, permutations, message in [
        ((rows, rows), -1, "whole number"),
        ((rows, rows), 10**6, "too many permutations"),
        ((chain, chain), 9, "describe data"),
    ]:
        with pytest.raises(ValueError, match=message):
            ex.salient_subset(*arguments, 3, permutations=permutations)
