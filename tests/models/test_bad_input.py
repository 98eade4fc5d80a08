"""Bad input raises an error that names the node or value, and what is allowed."""

import numpy as np
import pytest
import sympy

import exponents as ex
from exponents.runtime.checks import MAX_DENSE_NODES, MAX_STATES, MAX_TABLE_CELLS
from tests.models.examples import TABLE, discrete_tree, gaussian_tree

FAIR, CHANNEL = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]]


def gaussian(*edges, **options):
    return ex.GaussianTree(dict.fromkeys(map(tuple, edges), 0.5), **options)


def pair(root=FAIR, matrix=CHANNEL, **options):
    return ex.DiscreteTree({"a": root}, {("a", "b"): matrix}, **options)


CASES = {
    "'b' and 'c' closes a cycle": lambda: gaussian("ab", "bc", "ca"),
    "'a' and 'b' is given twice": lambda: gaussian("ab", "ba"),
    "'a' to itself": lambda: gaussian("aa"),
    "unknown node 'b'; the nodes are 'a', 'c'": lambda: gaussian("ab", nodes="ac"),
    "node 'a' appears twice": lambda: gaussian("ab", nodes="aba"),
    "pair of nodes": lambda: gaussian("abc"),
    "at least one node": lambda: gaussian(),
    "every node is hidden": lambda: gaussian("ab", hidden=["a", "b"]),
    "unknown node 'h'": lambda: gaussian("ab", hidden=["h"]),
    "scale of node 'b' must lie in": lambda: gaussian("ab", scales={"b": 0}),
    "means has 3 entries, but there are 2 nodes": lambda: gaussian("ab", means=[0, 1, 2]),
    "mean of node 'a' must be a finite": lambda: gaussian("ab", means=np.nan),
    r"root 'a' sums to 1\.1.*within 1e-6": lambda: pair(root=[0.5, 0.6]),
    r"row 1 of the transition \('a', 'b'\) sums to 0\.9999": lambda: pair(
        matrix=[FAIR, [0.5, 0.49999]]
    ),
    r"root 'a' must lie in \[0, 1\], not 1\.5": lambda: pair(root=[1.5, -0.5]),
    "row 0 of the transition.*finite number": lambda: pair(matrix=[[np.nan, 1], FAIR]),
    "node 'b' must be a matrix with 2 rows": lambda: pair(matrix=[FAIR] * 3),
    "node 'b' must be a matrix": lambda: pair(matrix=[FAIR, [1]]),
    "node 'b' has 2 states, but 3 labels": lambda: pair(states={"b": "xyz"}),
    "state 'x' appears twice": lambda: pair(states={"b": "xx"}),
    "'b' is neither a root nor a child": lambda: ex.DiscreteTree(
        {"a": FAIR}, {("b", "a"): CHANNEL}
    ),
    "'b' is both a root and a child": lambda: ex.DiscreteTree(
        {"a": FAIR, "b": FAIR}, {("a", "b"): CHANNEL}
    ),
    r"root 'a' sums to p \+ 1/2": lambda: pair(root=[sympy.Symbol("p"), 0.5]),
    r"edge \(1, 2\) must lie in \[0, 1\], not 1\.1": lambda: ex.DiscreteTree.chain([0.1, 1.1]),
    "n_states must be a whole number from 2": lambda: ex.DiscreteTree.chain([0.1], n_states=1),
    "table sums to 2": lambda: ex.JointTable(np.full((2, 2), 0.5)),
    r"cell \(0, 1\) must be a finite": lambda: ex.JointTable([[0.5, np.nan], [0, 0.5]]),
    "names 2 nodes, but the distribution has 4": lambda: ex.JointTable(TABLE, nodes="ab"),
    "closes a cycle": lambda: ex.JointTable(TABLE, truth=[(0, 1), (1, 2), (0, 2)]),
    "positive definite, but node 'y'": lambda: ex.Gaussian([[1, 2], [2, 1]], nodes="xy"),
    "positive definite, but node 1": lambda: ex.Gaussian([[0.01, 0.03], [0.03, 0.09]]),
    "variance of node 1 must lie in": lambda: ex.Gaussian([[1, 0], [0, -1]]),
    r"symmetric, but nodes \(0, 1\) have 0\.5 and 0\.4": lambda: ex.Gaussian([[1, 0.5], [0.4, 1]]),
    "square matrix": lambda: ex.Gaussian([[1, 0, 0], [0, 1, 0]]),
    r"noise level of node 'a' must lie in \[0, 1\]": lambda: discrete_tree().with_noise(1.5),
    r"noise level of node 'b' must lie in \[0, inf\)": lambda: gaussian_tree().with_noise(
        {"b": -1}
    ),
    "unknown node 'e'": lambda: discrete_tree().joint(["a", "e"]),
    "'a' appears twice": lambda: discrete_tree().mutual_information("a", "b", given=["a"]),
    "sampling needs numbers": lambda: ex.GaussianTree.chain([sympy.Symbol("a")]).sample(5),
}


@pytest.mark.parametrize("message", CASES)
def test_the_message_names_the_cause(message):
    with pytest.raises(ValueError, match=message):
        CASES[message]()


@pytest.mark.parametrize(
    "rho", [1, -1.0, "3/2", Ellipsis, np.nan, np.inf, None, 1j, "1/0", "1e999999999", "0.2 + 0.3"]
)
def test_a_bad_correlation_names_its_edge(rho):
    with pytest.raises(ValueError, match=r"correlation of edge \(1, 2\) must"):
        ex.GaussianTree.chain([0.5, rho])


@pytest.mark.parametrize("rho", [sympy.I, sympy.oo, 1 + sympy.Symbol("a", positive=True)])
def test_an_expression_that_cannot_be_a_correlation(rho):
    with pytest.raises(ValueError, match=r"correlation of edge \(0, 1\) must"):
        ex.GaussianTree.chain([rho])


@pytest.mark.parametrize("n", [0, -1, 2.5, np.nan, "10", True])
def test_a_bad_sample_size(n):
    with pytest.raises(ValueError, match="n must be a whole number of at least 1"):
        gaussian_tree().sample(n)


def test_the_wrong_container_says_what_is_expected():
    with pytest.raises(TypeError, match="must be a dict"):
        ex.GaussianTree([0.5, 0.6])
    with pytest.raises(TypeError, match="one parameter per edge"):
        ex.DiscreteTree.chain(0.1)


@pytest.mark.parametrize(
    ("what", "call"),
    [
        ("table cells", lambda: ex.DiscreteTree.chain([0.1] * 100).joint()),
        ("table cells", lambda: ex.JointTable(np.broadcast_to(0.0, (2, MAX_TABLE_CELLS)))),
        ("states", lambda: ex.DiscreteTree({0: [1] + [0] * MAX_STATES}, {})),
        ("nodes", lambda: ex.GaussianTree.star([0.5] * MAX_DENSE_NODES).covariance),
        ("nodes", lambda: ex.GaussianTree.star([0.5] * MAX_DENSE_NODES).precision),
        ("transition probabilities", lambda: ex.DiscreteTree.chain([0.1] * 200, MAX_STATES)),
    ],
)
def test_sizes_past_a_limit_are_refused(what, call):
    with pytest.raises(ValueError, match=f"too many {what}.*the limit is"):
        call()


CHAIN = ex.DiscreteTree.chain([0.1, 0.2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ex.GaussianTree({}, nodes=5), "nodes must be a list"),
        (lambda: ex.GaussianTree({}, nodes=[[1]]), "nodes must hold labels"),
        (lambda: ex.JointTable([0.5, 0.5], truth=5), "truth must be a list"),
        (lambda: ex.JointTable([0.5, 0.5], states={0: 2}), "states of node 0 must be a list"),
        (lambda: CHAIN.joint(0), "nodes must be a list"),
        (lambda: CHAIN.with_noise({0.1, 0.2, 0.3}), "a set has no order"),
        (lambda: CHAIN.sample(1, rng="seed"), "rng must be"),
        (lambda: CHAIN.sample(1, 5), "given must be a dict"),
        (lambda: CHAIN.marginal(0, [1]), "given must be a dict"),
        (lambda: CHAIN.picture(weights=5), "weights must be a dict"),
    ],
)
def test_a_wrong_type_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda huge: ex.GaussianTree({}, nodes=huge),
        lambda huge: ex.GaussianTree({(0, 1): 0.5}, means=huge),
        lambda huge: ex.GaussianTree({(0, 1): 0.5}, hidden=huge),
        lambda huge: ex.DiscreteTree.chain(huge),
        lambda huge: ex.JointTable([huge]),
        lambda huge: ex.JointTable([0.5, 0.5], states={0: huge}),
        lambda huge: ex.Gaussian([[1]], truth=huge),
        lambda huge: CHAIN.joint(huge),
        lambda huge: CHAIN.sample(len(huge)),
        lambda huge: ex.GaussianTree.chain([0.5]).quantised(iter(int, 1)),
    ],
)
def test_a_huge_argument_is_refused_before_it_is_read(call):
    with pytest.raises(ValueError, match="the limit is"):
        call(range(10**12))


@pytest.mark.parametrize(
    "call",
    [
        ex.chow_liu,
        ex.IsingModel,
        ex.tree_from_weights,
        ex.tree_from_distances,
        ex.DiscreteTree.chain([0.1]).impute,
        lambda rows: ex.chow_liu({"a": rows[0]}),
        lambda rows: ex.DiscriminativeTrees().fit(rows, [0]),
    ],
)
def test_a_huge_range_as_a_row_is_refused_before_it_is_written_out(call):
    with pytest.raises(ValueError, match="too many cells"):
        call([range(10**12)])


def test_an_array_without_axes_is_no_pair():
    with pytest.raises(ValueError, match="expected a pair"):
        ex.information_density(ex.DiscreteTree.chain([0.1]), np.array(3))
