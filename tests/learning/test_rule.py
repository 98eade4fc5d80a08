"""A `ChowLiuRule` on data."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sympy

import exponents as ex
from exponents.models.traced_score import TracedScore

Rule = ex.ChowLiuRule
NAMES = list("abcdef")


def total(edges, score):
    return sum(score(u, v) for u, v in edges)


def assert_best(fitted, score):
    graph = nx.Graph()
    graph.add_weighted_edges_from(
        (u, v, score(u, v)) for u, v in itertools.combinations(fitted.nodes, 2)
    )
    assert len(fitted.edges) == len(fitted.nodes) - 1
    assert total(fitted.edges, score) == pytest.approx(
        total(nx.maximum_spanning_tree(graph).edges, score)
    )


def with_gaps(frame):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.25)


@pytest.fixture
def labels():
    codes = ex.DiscreteTree.chain([0.5] * 5, n_states=3).sample(60, rng=0)
    codes[:, 2] = np.maximum(codes[:, 2], 1)  # So its codes differ from the others'.
    return with_gaps(pd.DataFrame(np.array(["low", "mid", "top"])[codes], columns=NAMES))


@pytest.fixture
def measurements():
    rows = ex.GaussianTree.chain([0.3, -0.4, 0.2, 0.3, -0.3]).sample(60, rng=0)
    return with_gaps(pd.DataFrame(rows, columns=NAMES))


@pytest.mark.parametrize(
    "score", ["agreement", lambda Q, u, v: Q.expectation(lambda x, y: x == y, u, v)]
)
def test_agreement_compares_labels_on_the_rows_that_hold_both(labels, score):
    def agreement(u, v):
        both = labels[[u, v]].dropna()
        return (both[u] == both[v]).mean()

    assert_best(Rule(score=score)(labels), agreement)


@pytest.mark.parametrize(
    ("score", "transform"),
    [
        ("sign", np.sign),
        ("product", np.positive),
        (lambda Q, u, v: Q.mean_product(u, v) ** 2, np.positive),
    ],
)
def test_signs_and_products(measurements, score, transform):
    values = transform(measurements)
    assert_best(Rule(score=score)(measurements), lambda u, v: abs((values[u] * values[v]).mean()))


def test_information_is_chow_liu(labels, measurements):
    for frame in (labels, measurements):
        assert Rule()(frame) == ex.chow_liu(frame, penalty=None)
        assert Rule(penalty="chance")(frame) == ex.chow_liu(frame)
        assert Rule.clthres(beta=0.7)(frame).edges == ex.clthres(frame, beta=0.7).edges
        written = Rule(score=lambda Q, u, v: Q.mutual_information(u, v))
        assert written(frame).edges == Rule()(frame).edges


@pytest.mark.parametrize("score", ["sign", "product", lambda Q, u, v: abs(Q.mean_product(u, v))])
def test_measurements_in_their_own_units_are_standardised(score):
    chain = ex.GaussianTree.chain([0.7, -0.8, 0.6])
    fitted = Rule(score=score)(chain.sample(2000, rng=0) * [1, 30, 0.01, 5] + [170, 0, -3, 1e6])
    assert fitted.edges == chain.edges
    assert fitted.means[0] == pytest.approx(170, abs=0.1)


def test_signs_cut_measurements_beside_two_states_in_two():
    frame = pd.DataFrame(ex.GaussianTree.chain([0.8, 0.8]).sample(900, rng=0), columns=list("xyz"))
    frame["y"] = np.where(frame["y"] > 0, "no", "yes")
    assert Rule(score="sign")(frame).edges == (("x", "y"), ("y", "z"))


@pytest.mark.parametrize("score", ["agreement", lambda Q, u, v: -Q.entropy(u, v)])
def test_weights_count_as_repeated_rows(labels, score):
    weights = np.random.default_rng(0).integers(0, 30, len(labels))
    repeated = labels.loc[labels.index.repeat(weights)]
    assert Rule(score=score)(labels, weights=weights).edges == Rule(score=score)(repeated).edges


def test_a_score_may_read_labels_and_name_other_nodes(labels):
    prior = {("a", "f"): 5, ("c", "e"): 5}
    favoured = Rule(score=lambda Q, u, v: Q.mutual_information(u, v) + prior.get((u, v), 0))
    assert set(prior) <= set(favoured(labels).edges)

    def least_conditional(Q, u, v):
        return sympy.Min(*(Q.mutual_information(u, v, [w]) for w in range(4) if w not in (u, v)))

    for chain in (ex.DiscreteTree.chain([0.2] * 3), ex.GaussianTree.chain([0.7] * 3)):
        assert Rule(score=least_conditional)(chain.sample(2000, rng=0)).edges == chain.edges


@pytest.mark.parametrize(
    "extra",
    [
        lambda u: u == "c",
        lambda u: u in {"c"},
        lambda u: f"{u}" == "c",
        lambda u: isinstance(u, int),
        lambda u: u > "b",
    ],
)
def test_no_use_of_a_label_goes_unnoticed(extra):
    nodes = ["a", "b", "c", 3] if extra.__code__.co_names == ("isinstance", "int") else list("abcd")
    traced = TracedScore(lambda Q, u, v: Q.correlation(u, v) + int(extra(v)), nodes, None)
    assert len(traced.groups(np.array([[0, 1], [0, 2], [0, 3]]))) == 2


@pytest.mark.parametrize("score", ["information", "sign", lambda Q, u, v: abs(Q.correlation(u, v))])
def test_constraints_give_the_best_tree_that_meets_them(score):
    frame = pd.DataFrame(
        ex.GaussianTree.chain([0.9, 0.8, 0.5, 0.9]).sample(4000, rng=0), columns=NAMES[:5]
    )
    fitted = Rule(score=score, required=[("e", "a")], forbidden=[("b", "c")])(frame)
    assert fitted.edges == (("a", "b"), ("a", "c"), ("a", "e"), ("d", "e"))


def test_constraints_on_a_wide_table():
    chain = ex.DiscreteTree.chain([0.1] * 399)
    rule = Rule(score="agreement", required=[(0, 399)], forbidden=[(200, 201)])
    assert set(rule(chain.sample(800, rng=0)).edges) ^ set(chain.edges) == {(0, 399), (200, 201)}


def test_a_required_edge_stays_whatever_its_score(labels):
    assert Rule(threshold=9, required=[("a", "f")])(labels).edges == (("a", "f"),)
    with pytest.warns(UserWarning, match="constant"):
        fitted = Rule(required=[("a", "g")])(labels.assign(g="low"))
    assert [edge for edge in fitted.edges if "g" in edge] == [("a", "g")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"required": [("a", "b"), ("d", "e"), ("b", "c"), ("c", "a")]},
            "cycle 'c' - 'b' - 'a' - 'c'",
        ),
        (
            {"forbidden": list(itertools.product("ab", "cdef"))},
            r"cut between \{'a', 'b'\} and \{'c', 'd'",
        ),
        ({"required": [("a", "b")], "forbidden": [("b", "a")]}, "both required and forbidden"),
        ({"required": [("a", "z")]}, "unknown node 'z'"),
        ({"required": ("a", "b")}, "list of pairs"),
        ({"forbidden": [("a", "a")]}, "two different nodes"),
        ({"score": "agreements"}, "score must be one of"),
        ({"score": "sign"}, "two states"),
        ({"score": "sign", "raw_products": True}, "no other score"),
        ({"score": "agreement", "penalty": "chance"}, "levels of information"),
        ({"score": lambda Q, u, v: 1}, "does not use Q"),
        ({"score": lambda Q, u, v: Q.entropy(u) > 1}, "expression of Q"),
        ({"score": lambda Q, u, v: max(Q.entropy(u), Q.entropy(v))}, "SymPy's Min"),
    ],
)
def test_refusals(labels, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Rule(**options)(labels)


def test_agreement_matches_bins_by_rank():
    chain = ex.GaussianTree.chain([0.7, 0.8, 0.6])
    assert (
        Rule(score="agreement")(chain.sample(2000, rng=0) * [1, 2, 3, 4], bins=3).edges
        == chain.edges
    )


def test_agreement_needs_common_labels():
    frame = pd.DataFrame({"rain": ["no", "yes"] * 5, "grass": ["dry", "wet"] * 5})
    with pytest.raises(ValueError, match="share none"):
        Rule(score="agreement")(frame)


def test_the_released_arguments():
    assert Rule(0.0, True) == Rule(raw_products=True) == Rule(score="product")
    assert (
        repr(Rule(score="sign", required=[[0, 1]]))
        == "ChowLiuRule(score='sign', required=((0, 1),))"
    )
