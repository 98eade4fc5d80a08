"""Models are built from what people write, and are then immutable values."""

import contextlib
import copy
import pickle
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy

import exponents as ex
from tests.models.examples import AB, DISCRETE, GAUSSIAN, ROOT, TABLE, discrete_tree, for_each


def test_nodes_come_in_order_of_appearance_and_pairs_in_node_order():
    tree = ex.GaussianTree({("z", "m"): 0.5, ("a", "m"): 0.4})
    assert (tree.nodes, tree.edges) == (("z", "m", "a"), (("z", "m"), ("m", "a")))
    tree = ex.GaussianTree(tree.correlations, nodes=["a", "alone", "m", "z"])
    assert tree.correlations == {("a", "m"): 0.4, ("m", "z"): 0.5}


@pytest.mark.parametrize("kind", [ex.GaussianTree, ex.DiscreteTree])
def test_chains_and_stars_count_from_zero(kind):
    assert kind.chain(np.array([0.1, 0.2, 0.3])).edges == ((0, 1), (1, 2), (2, 3))
    assert kind.star(pd.Series([0.1, 0.2, 0.3])).edges == ((0, 1), (0, 2), (0, 3))


def test_any_hashable_is_a_label():
    labels = (("x", 1), None, frozenset("ab"))
    tree = ex.DiscreteTree.symmetric({labels[:2]: 0.1, labels[1:]: 0.2})
    assert tree.nodes == labels
    assert tree.joint([labels[2], labels[0]])[0, 0] == pytest.approx(0.37)


@pytest.mark.parametrize(
    "tenth",
    [
        "0.1",
        "1/10",
        "1e-1",
        Fraction(1, 10),
        Decimal("0.1"),
        np.float32(0.1),
        sympy.Rational(1, 10),
        sympy.Float(0.1),
    ],
    ids=repr,
)
def test_a_float_means_the_decimal_that_it_prints_as(tenth):
    assert ex.GaussianTree.chain([tenth]) == ex.GaussianTree.chain([0.1])
    assert ex.DiscreteTree.chain([tenth]) == ex.DiscreteTree.chain([0.1])


def test_an_mpf_keeps_all_its_digits():
    with mpmath.workdps(50):
        third = mpmath.mpf(1) / 3
    (rho,) = ex.GaussianTree.chain([third]).rho.exact()[1:]
    assert abs(rho - Fraction(1, 3)) < 1e-50


def test_rounded_rows_are_normalised():
    tree = ex.DiscreteTree({0: [0.3333333] * 3}, {(0, 1): AB})
    assert tree.joint([0]) == pytest.approx([1 / 3] * 3, rel=1e-15)


def test_a_symmetric_tree_written_out_is_the_same_model():
    written = ex.DiscreteTree({0: [0.5, 0.5]}, {(0, 1): [[0.9, 0.1], [0.1, 0.9]]})
    assert written == ex.DiscreteTree.chain([0.1])
    assert written.flips.floats.tolist() == [0, 0.1]
    assert discrete_tree().flips is None


def test_state_labels():
    states = discrete_tree(states={"b": ["no", "yes"]}).states
    assert (states["a"], states["b"]) == ((0, 1, 2), ("no", "yes"))


def test_general_models_take_the_truth_or_their_best_tree():
    assert ex.JointTable(TABLE, nodes="abcd").edges == discrete_tree().edges
    assert ex.JointTable(TABLE, truth=[(3, 0), (1, 0)]).edges == ((0, 1), (0, 3))
    assert ex.Gaussian(np.full((3, 3), 0.5) + np.eye(3)).edges == ((0, 1), (0, 2))
    assert ex.Gaussian(pd.DataFrame(np.eye(2), columns=["x", "y"])).nodes == ("x", "y")


def test_rounding_never_decides_the_best_tree():
    more = "0.5000000000000000000000001"
    assert (1, 2) in ex.Gaussian([[1, 0.5, 0.5], [0.5, 1, more], [0.5, more, 1]]).edges


@for_each(DISCRETE | GAUSSIAN)
def test_models_are_picklable_values(build):
    model = build()
    model.mutual_information(*model.edges[0])  # What a model has cached must travel too.
    for twin in build(), pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert twin == model
        assert hash(twin) == hash(model)
        assert np.array_equal(twin.sample(5, rng=0), model.sample(5, rng=0))


def test_different_models_are_unequal():
    chain = ex.GaussianTree.chain([0.5, 0.5])
    models = [build() for build in (DISCRETE | GAUSSIAN).values()]
    models += [
        chain,
        chain.with_noise(0.1),
        chain.with_noise(0.2),
        ex.GaussianTree.star([0.5, 0.5]),
    ]
    models += [ex.GaussianTree(chain.correlations, **{name: 2}) for name in ("means", "scales")]
    assert len(set(models)) == len(models)


@for_each(DISCRETE | GAUSSIAN)
def test_attributes_cannot_be_set_or_deleted(build):
    with pytest.raises(AttributeError, match="immutable"):
        build().nodes = ()
    with pytest.raises(AttributeError, match="immutable"):
        del build().nodes


def public_arrays(model):
    yield model.joint()
    for name in "covariance", "precision", "means", "scales", "sizes":
        if hasattr(model, name):
            yield getattr(model, name)
    for name in "roots", "transitions":
        yield from getattr(model, name, {}).values()


@for_each(DISCRETE | GAUSSIAN)
@pytest.mark.parametrize("travelled", [False, True], ids=["as built", "unpickled"])
def test_writing_into_what_a_model_returns_leaves_it_unchanged(build, travelled):
    model = pickle.loads(pickle.dumps(build())) if travelled else build()
    for array in public_arrays(model):
        with contextlib.suppress(ValueError):  # A read-only array is as good as a copy.
            array += 1
    pairs = list(zip(public_arrays(model), public_arrays(build()), strict=True))
    assert pairs
    for found, expected in pairs:
        assert np.array_equal(found, expected)


def test_changing_the_input_afterwards_leaves_a_model_unchanged():
    root, table, covariance = np.array(ROOT), TABLE.copy(), np.eye(2)
    models = ex.DiscreteTree({0: root}, {}), ex.JointTable(table), ex.Gaussian(covariance)
    for array in root, table, covariance:
        array += 1
    for model, expected in zip(models, (ROOT, TABLE, np.eye(2)), strict=True):
        assert np.allclose(model.joint(), expected)
