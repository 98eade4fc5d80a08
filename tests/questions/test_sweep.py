import numpy as np
import pytest

import exponents as ex
from tests.display.samples import exact


def test_every_combination_is_a_row():
    table = ex.sweep(lambda a, b: a * b, a=np.array([1, 2]), b=(x for x in (10, 20)))
    rows = [(1, 10, 10), (1, 20, 20), (2, 10, 20), (2, 20, 40)]
    assert [tuple(row.values()) for row in table] == rows


def test_a_function_may_return_several_cells_or_rows():
    assert ex.sweep(lambda a: {"twice": 2 * a}, a=[1]).columns == ("a", "twice")
    both = ex.sweep(lambda a: (exact(a), ex.Result.point(a, "approximation", "euclidean")), a=[1])
    assert both.columns == ("a", "exact", "euclidean")
    nested = ex.sweep(lambda a: ex.Results([exact(a), exact(a / 2)], n=[1, 2]), a=[0.5, 0.25])
    assert (len(nested), nested.inputs) == (4, ("a", "n"))


def test_a_result_never_overwrites_a_grid():
    table = ex.sweep(lambda value, function: value + function, value=[1], function=[2])
    assert list(table[0].values()) == [1, 2, 3]


def test_a_failure_names_its_point():
    with pytest.raises(ValueError, match=r"at \{'rho': 1\}"):
        ex.sweep(lambda rho: ex.GaussianTree.chain([rho]), rho=[0.5, 1])


@pytest.mark.parametrize(
    ("grids", "message"),
    [
        ({}, "at least one grid"),
        ({"a": []}, "empty"),
        ({"a": 0.5}, "list of values"),
        ({"a": range(10**12)}, "too many entries in the grid a"),
        ({"a": range(10**30)}, "too many entries in the grid a"),
        ({"a": range(10**4), "b": range(10**4)}, "too many points"),
    ],
)
def test_bad_grids_are_refused(grids, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ex.sweep(pytest.fail, **grids)
