import itertools
import re
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import exponents as ex
from exponents.display.layout import NODE_HEIGHT, lay_out
from exponents.display.pictures import Picture


def test_a_model_lists_its_parameters_as_given():
    tree = ex.GaussianTree.chain([0.5, Fraction(1, 3), sympy.Symbol("a")])
    assert repr(tree) == "GaussianTree(4 nodes; correlations 0-1: 0.5, 1-2: 1/3, 2-3: a)"
    assert repr(ex.DiscreteTree.chain([0.1]).with_noise(0.05)) == (
        "NoisyDiscreteTree(2 nodes; 2 states; noise 0.05; flip probabilities 0-1: 0.1)"
    )


def test_each_edge_carries_its_own_parameter():
    correlations = {("c", "b"): 0.1, ("a", "d"): 0.2, ("b", "a"): 0.3}
    tree = ex.GaussianTree(correlations, nodes="dbca")
    drawn = {frozenset(pair): rho for pair, rho in tree.picture().labels.items()}
    assert drawn == {frozenset(pair): rho for pair, rho in correlations.items()}


@given(st.lists(st.tuples(st.integers(-1, 40), st.sampled_from([0.56, 0.9, 3.0])), min_size=1))
def test_no_two_nodes_of_a_forest_overlap(nodes):
    links = [(pick % node, node) for node, (pick, _) in enumerate(nodes) if node and pick >= 0]
    widths = [width for _, width in nodes]
    points = lay_out(widths, links, 1.0).points
    assert len(points) == len(nodes)
    for u, v in itertools.combinations(range(len(nodes)), 2):
        apart = points[u] - points[v]
        reach = (widths[u] + widths[v]) / 2
        assert abs(complex(apart.real / reach, apart.imag / NODE_HEIGHT)) >= 1


def test_a_graph_with_loops_draws_every_edge(ax):
    edges = [(0, 1), (1, 2), (2, 0), (2, 3)]
    Picture(range(5), edges, weights={(1, 0): 1.0}, hidden=[4]).plot(ax)
    assert [line.get_linewidth() > ax.lines[1].get_linewidth() for line in ax.lines] == [1, 0, 0, 0]
    assert [patch.get_linestyle() for patch in ax.patches] == ["-"] * 4 + ["--"]


@pytest.mark.parametrize("shape", [ex.GaussianTree.chain, ex.GaussianTree.star])
def test_a_huge_tree_is_cropped_around_its_marks(shape):
    tree = shape([0.5] * 20_000)
    edge = tree.edges[15_000]
    picture = tree.picture(edge, (edge[1], 15_002))
    assert {*edge, 15_002} <= set(picture.nodes)
    assert (len(picture.nodes), len(picture.edges)) == (25, 24)
    assert "25 of 20,001 nodes" in picture.to_latex()
    assert len(repr(tree)) < 300


def test_showing_a_large_covariance_does_not_search_for_its_tree():
    model = ex.Gaussian(np.eye(300) + 0.5)
    assert "300 nodes" in repr(model)
    assert "300 nodes" in model._repr_html_()
    assert "forest" not in vars(model)


def test_an_unknown_mark_is_refused():
    with pytest.raises(ValueError, match="unknown node 7"):
        ex.GaussianTree.chain([0.5]).picture((0, 7))


def test_a_caption_makes_a_figure():
    latex = ex.GaussianTree.chain([0.5]).to_latex(caption="5%", label="fig:a_b")
    assert re.fullmatch(r"\\begin\{figure\}.*\\caption\{5\\%\}\\label\{fig:a_b\}.*", latex, re.S)


def test_groups_colour_nodes_and_are_named_once(ax):
    groups = {0: "banks", 1: "banks", 2: "$oil$"}
    ex.GaussianTree.chain([0.5, 0.6, 0.7]).plot(ax, groups=groups)
    fills = [patch.get_facecolor() for patch in ax.patches]
    assert fills[0] == fills[1]
    assert len({fills[0], fills[2], fills[3]}) == 3
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["banks", "$oil$"]


def test_width_and_colour_show_strength_and_sign(ax):
    ex.GaussianTree.chain([0.2, 0.8, -0.8]).plot(ax)
    weak, strong, negative = ax.lines
    assert weak.get_linewidth() < strong.get_linewidth() == negative.get_linewidth()
    assert weak.get_color() == strong.get_color() != negative.get_color()


def test_no_names_overlap_in_a_tree_of_450_nodes():
    rng = np.random.default_rng(0)
    # Preferring early nodes gives the hubs that trees of stock returns have.
    edges = {(f"S{int(i * rng.random() ** 2)}", f"S{i}"): 0.5 for i in range(1, 450)}
    scene = ex.GaussianTree(edges).picture()._scene()
    centres = np.array([box.centre for box in scene.boxes])
    widths = np.array([box.width for box in scene.boxes])
    u, v = np.triu_indices(450, 1)
    apart = centres[u] - centres[v]
    assert ((abs(apart.real) >= (widths[u] + widths[v]) / 2) | (abs(apart.imag) >= 0.56)).all()
    # At 18 inches, this keeps the lettering above six points.
    assert max(scene.frame[2:]) < 65
