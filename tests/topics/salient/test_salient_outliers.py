import numpy as np
import pytest

import exponents as ex


def groups(seed, shift=0.5):
    first, second = np.random.default_rng(seed).normal(size=(2, 500, 5))
    second[:, 3] += shift
    return first, second


@pytest.mark.parametrize(("k", "method"), [(1, "exhaustive"), (2, "exhaustive"), (2, "tree")])
def test_one_outlier_names_no_winner(k, method):
    first, second = groups(0)
    first[3, :2] = 40
    found = ex.salient_subset(first, second, k, method=method, permutations=19, rng=0)
    assert 3 in found.nodes
    assert found.p_value == 0.05
    assert "normal scores" in str(found)
    assert 3 not in ex.salient_subset(first, second, k, method=method, family="gaussian").nodes


def test_skewed_measurements_give_the_answer_of_their_logarithms():
    first, second = groups(1)
    first[:40, 2] = np.nan
    skewed = ex.salient_subset(np.exp(2 * first), np.exp(2 * second), 1)
    ranked = ex.salient_subset(first, second, 1, family="rank")
    assert skewed.nodes == ranked.nodes == (3,)
    assert skewed.value == pytest.approx(ranked.value, rel=1e-9)


def test_gaussian_groups_far_apart_keep_their_own_divergence():
    first, second = groups(2, shift=10)
    found = ex.salient_subset(first, second, 1)
    assert found.value == ex.salient_subset(first, second, 1, family="gaussian").value
    assert found.value == pytest.approx(50, rel=0.2)
