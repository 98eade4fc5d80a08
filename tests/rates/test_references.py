"""The exact layer against values computed without it."""

import mpmath
import pytest

import exponents as ex
from tests.references import REFERENCE, discrete_model, gaussian_model


def each(group):
    return pytest.mark.parametrize("case", REFERENCE[group], ids=lambda case: case["name"])


def agrees(value, text, digits):
    with mpmath.workdps(digits + 10):
        return abs(value / mpmath.mpf(text) - 1) < mpmath.mpf(10) ** (1 - digits)


@each("discrete")
def test_discrete_exponent(case):
    model = discrete_model(case)
    exponent = ex.error_exponent(model)
    assert exponent.certified
    assert exponent.low <= exponent.value == exponent.high
    assert agrees(exponent.value, case["exponent"], 11 if case["proven"] else 8)
    if case["proven"]:
        assert agrees(ex.error_exponent(model, digits=45).value, case["exponent"], 45)
    if case["multiplier"]:
        assert exponent.multiplier == pytest.approx(float(case["multiplier"]), rel=1e-7)
    if case["unique"]:
        assert [list(exponent.edge), list(exponent.pair)] == [case["edge"], case["pair"]]
        assert set(exponent.error_tree) == set(model.edges) - {exponent.edge} | {exponent.pair}


@each("discrete")
def test_discrete_euclidean_exponent(case):
    model = discrete_model(case)
    rough = ex.error_exponent(model, method="euclidean")
    assert rough.kind == "approximation"
    assert agrees(rough.value, case["euclidean"], 11)
    assert agrees(
        ex.error_exponent(model, method="euclidean", digits=30).value, case["euclidean"], 29
    )


@each("discrete")
def test_best_touching_crossover(case):
    rows = ex.crossover_table(discrete_model(case), limit=None).rows
    touching = min(row["rate"].value for row in rows if row["steps"] == 2)
    assert agrees(touching, case["best_adjacent"], 8)


@each("disjoint_pairs")
def test_disjoint_pairs(case):
    model = discrete_model(next(c for c in REFERENCE["discrete"] if c["name"] == case["name"]))
    assert agrees(ex.crossover_rate(model, case["edge"], case["pair"]).value, case["rate"], 10)
    rough = ex.crossover_rate(model, case["edge"], case["pair"], method="euclidean")
    assert agrees(rough.value, case["euclidean"], 11)


@each("gaussian")
@pytest.mark.parametrize(
    ("method", "key"),
    [("exact", "exponent"), ("euclidean", "euclidean"), ("unit-variance", "unit_variance")],
)
def test_gaussian_exponent(case, method, key):
    model = gaussian_model(case)
    assert agrees(ex.error_exponent(model, method=method).value, case[key], 11)
    digits = 45 if method == "exact" else 29
    assert agrees(ex.error_exponent(model, method=method, digits=45).value, case[key], digits)


def test_several_optimal_trees_give_the_thesis_bound_and_a_real_error():
    # Thesis table 3.1, at xi = 0.1 and kappa = 0.01.
    common, rare = [0.4 * 0.49, 0.6 * 0.49], [(1 / 3 + 0.1) / 100, (2 / 3 - 0.1) / 100]
    exponent = ex.error_exponent(ex.JointTable([[common, rare], [rare[::-1], common]]))
    assert exponent.kind == "bracket"
    assert exponent.low == pytest.approx(0.434212, abs=1e-6)
    assert exponent.high == pytest.approx(0.512400, abs=1e-6)
    assert (0, 1) not in exponent.error_tree
