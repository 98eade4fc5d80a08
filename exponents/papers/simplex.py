"""The I-projection behind a crossover rate, on a slice of the simplex (thesis, figure 3.5)."""

import math
from typing import Any

import numpy as np
from matplotlib.tri import Triangulation
from scipy.special import rel_entr

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.papers.exhibits import Exhibit, Section, panels
from exponents.questions.rates import crossover_rate

_FLIPS = 0.1, 0.4
_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, math.sqrt(3) / 2]])
_CORNER_NAMES = ("$X_2 = X_1$", r"$X_0 = X_1 \neq X_2$", r"$X_0 = X_2 \neq X_1$")


def slice_coordinates(table: Array) -> Array:
    """The chances that the second edge does not flip, that it alone does, and that both do."""
    alone, both = table[0, 0, 1] + table[1, 1, 0], table[0, 1, 0] + table[1, 0, 1]
    return np.array([1 - alone - both, alone, both])


def projection(quick: bool) -> Section:
    """The triangle of symmetric distributions that holds both the model and its projection."""
    chain = DiscreteTree.chain(_FLIPS)
    rate = crossover_rate(chain, (0, 1), (0, 2))
    assert rate.minimizer is not None
    model, nearest = slice_coordinates(chain.joint()), slice_coordinates(rate.minimizer.joint())
    figure, (ax,) = panels("a", 4.6)
    _draw_slice(ax, model, rate.value, 40 if quick else 240)
    ends = np.array([model, nearest]) @ _CORNERS
    ax.plot(*ends.T, "o-", color="black", markersize=4, linewidth=1)
    ax.annotate("$P$", ends[0], xytext=(5, -3), textcoords="offset points")
    ax.annotate("$Q^*$", ends[1], xytext=(-9, 7), textcoords="offset points")
    text = rf"""A binary chain 0--1--2 has flip probabilities {_FLIPS[0]} and {_FLIPS[1]}.
The triangle holds the symmetric distributions in which the first edge flips as in $P$ whenever the
second does not. In the shaded part the pair 0--2 is at least as informative as the edge 0--1.
The solver's minimiser $Q^*$, found in the whole simplex, lies where the contour
$D(Q\,\|\,P) = J = {rate.value:.5f}$ touches that part."""
    caption = "The I-projection of P onto the crossover region, with contours of the divergence."
    return Section("The I-projection", text, [Exhibit("projection", caption, figure)])


def _draw_slice(ax: Any, model: Array, rate: float, steps: int) -> None:
    lower, upper = np.triu_indices(steps + 1)
    points = np.column_stack([lower, upper - lower, steps - upper]) / steps
    mesh = Triangulation(*(points @ _CORNERS).T)
    # A symmetric pair is the more informative, the further its flip probability is from 1/2.
    edge, pair = points @ [_FLIPS[0], 0, 1], points @ [_FLIPS[0], 1, 0]
    gain = np.abs(pair - 0.5) - np.abs(edge - 0.5)
    ax.tricontourf(mesh, gain, levels=[0, 1], colors="C1", alpha=0.3)
    divergence = rel_entr(points, model).sum(axis=1)
    others = rate * np.array([0.25, 2.5, 5, 9])
    ax.tricontour(mesh, divergence, levels=others, colors="0.6", linewidths=0.6)
    ax.tricontour(mesh, divergence, levels=[rate], colors="C0", linewidths=1.6)
    ax.fill(*_CORNERS.T, fill=False, color="black", linewidth=0.8)
    for corner, name, shift in zip(_CORNERS, _CORNER_NAMES, (-14, -14, 6), strict=True):
        ax.annotate(name, corner, xytext=(0, shift), textcoords="offset points", ha="center")
    ax.set(aspect="equal", xlim=(-0.12, 1.15), ylim=(-0.07, 0.93))
    ax.set_axis_off()
