"""CLThres on a star of 50 edges among 101 nodes (thesis, section 5.7.1)."""

import functools
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exponents.display.curves import Curve, plot_curves
from exponents.display.text import Markup
from exponents.learning.chow_liu import chow_liu
from exponents.learning.clthres import clthres
from exponents.models.discrete_tree import DiscreteTree
from exponents.papers.exhibits import Exhibit, Section, drop_legend, panels
from exponents.questions.probabilities import simulate
from exponents.results.table import Table

_BETAS = (0.25, 0.375, 0.5, 0.625, 0.75)
_BETA = "\N{GREEK SMALL LETTER BETA}"
_PANELS = {"errors": "Any error", "too_many": "Too many edges", "too_few": "Too few edges"}


def thresholds(quick: bool) -> Section:
    """Figures 5.1, 5.3 and 5.4."""
    forest = DiscreteTree.symmetric({(0, leaf): 0.3 for leaf in range(1, 51)}, nodes=range(101))
    rng, trials = np.random.default_rng(0), 20 if quick else 2000
    sizes = (500, 1000) if quick else (*range(100, 1000, 100), *range(1000, 2501, 250))
    figure, axes = panels("abc", 3.0)
    columns: dict[str, Sequence[object]] = {"n": sizes}
    for beta in _BETAS:
        learner, label = functools.partial(clthres, beta=beta), f"{_BETA} = {beta}"
        errors = simulate(forest, sizes, trials, learner=learner, rng=rng)
        columns[Markup(f"beta = {beta}", latex=rf"$\beta = {beta}$", html=label)] = errors
        for ax, (count, title) in zip(axes, _PANELS.items(), strict=True):
            shares = [getattr(error, count) / trials for error in errors]
            plot_curves([Curve(sizes, shares, label=label)], ax, xlabel="n", title=title)
    axes[0].set_ylabel("probability")
    _one_legend(figure, axes)
    table = Table(columns, digits=2)
    text = rf"""A star of 50 binary edges with flip probability 0.3 lies among 101 nodes.
CLThres keeps the Chow--Liu edges whose information reaches $\varepsilon_n = n^{{-\beta}}$ (thesis,
figures 5.3 and 5.4; here {trials:,} trials a point). It succeeds when the threshold falls between
the noise and the weakest edge (figure 5.1)."""
    gap = (
        "Thresholds between the strongest false edge and the weakest true one: medians and ranges."
    )
    exhibits = [
        Exhibit("forest-errors", "The errors of CLThres.", figure),
        Exhibit("forest-threshold", gap, _threshold_picture(forest, quick, rng)),
        Exhibit(
            "forest-table", "The probability that CLThres errs.", table if quick else table[1::2]
        ),
    ]
    return Section("Forests", text, exhibits)


def _one_legend(figure: Figure, axes: list[Axes]) -> None:
    for ax in axes:
        drop_legend(ax)
        ax.locator_params(axis="x", nbins=3)
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)


def _threshold_picture(forest: DiscreteTree, quick: bool, rng: np.random.Generator) -> Figure:
    sizes = np.geomspace(300, 3000 if quick else 30_000, 2 if quick else 7).round().tolist()
    repeats = range(1 if quick else 15)
    found = [[_extremes(forest, int(n), rng) for _ in repeats] for n in sizes]
    weakest, noise = np.quantile(found, [0.5, 0, 1], axis=1).transpose(2, 0, 1).tolist()
    ranges = {"weakest true edge": ("black", weakest), "strongest false edge": ("0.55", noise)}
    curves = [
        Curve(sizes, median, least, most, label, color=color)
        for label, (color, (median, least, most)) in ranges.items()
    ]
    for number in (0, 3, 4):
        beta, color = _BETAS[number], f"C{number}"
        levels, label = [n**-beta for n in sizes], f"{_BETA} = {beta}"
        curves.append(Curve(sizes, levels, label=label, style="dashed", color=color))
    figure, (ax,) = panels("aa", 3.0)
    plot_curves(curves, ax, xlabel="n", ylabel="information (nats)", logx=True, logy=True)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def _extremes(forest: DiscreteTree, n: int, rng: np.random.Generator) -> tuple[float, float]:
    """The least information of a true edge in a Chow-Liu tree, and the most of a false one."""
    fitted, true = chow_liu(forest.sample(n, rng=rng), family="discrete"), set(forest.edges)
    weights = {edge: fitted.mutual_information(*edge) for edge in fitted.edges}
    weakest = min(weights[edge] for edge in weights.keys() & true)
    return weakest, max(weights[edge] for edge in weights.keys() - true)
