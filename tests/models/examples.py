"""One small model of each kind."""

import numpy as np
import pytest

import exponents as ex

ROOT = [0.2, 0.5, 0.3]
AB = [[0.9, 0.1], [0.4, 0.6], [0.0, 1.0]]
AC = [[0.7, 0.3], [0.2, 0.8], [0.5, 0.5]]
CD = [[0.1, 0.2, 0.3, 0.4], [0.6, 0.1, 0.0, 0.3]]
TABLE = np.einsum("a,ab,ac,cd->abcd", ROOT, AB, AC, CD)
CORRELATIONS = {("a", "b"): 0.6, ("c", "a"): -0.5, ("c", "d"): 0.8}


def discrete_tree(**options):
    return ex.DiscreteTree({"a": ROOT}, {("a", "b"): AB, ("a", "c"): AC, ("c", "d"): CD}, **options)


def gaussian_tree(**options):
    return ex.GaussianTree(CORRELATIONS, means=[1, -2, 0, 5], scales=[1, 2, 0.5, 3], **options)


DISCRETE = {
    "tree": discrete_tree,
    "symmetric": lambda: ex.DiscreteTree.star([0.1, "1/3", 0.9], n_states=3),
    "forest": lambda: ex.DiscreteTree({"a": ROOT, "c": [0.4, 0.6]}, {("a", "b"): AB}),
    "table": lambda: ex.JointTable(TABLE, nodes="abcd"),
    "noisy": lambda: discrete_tree().with_noise([0.1, 0, 0.3, 0.2]),
}
GAUSSIAN = {
    "normal tree": gaussian_tree,
    "normal forest": lambda: ex.GaussianTree({(0, 1): 0.5}, nodes=[2, 1, 0]),
    "normal": lambda: ex.Gaussian([[2, 0.5, -0.3], [0.5, 1, 0.4], [-0.3, 0.4, 3]]),
    "noisy normal": lambda: gaussian_tree().with_noise({"a": 0.5, "d": 2}),
}


def for_each(builders):
    return pytest.mark.parametrize("build", builders.values(), ids=builders)
