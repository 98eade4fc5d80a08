"""Agreement counts against Chow-Liu, from Tandon, Tan and Zhu (2020).

The settings are those of V. Y. F. Tan's talk "Learning tree models in noise" (2021), slides 17, 18
and 20.
"""

import numpy as np
from matplotlib.axes import Axes

from exponents.display.curves import Curve, plot_curves
from exponents.display.text import Markup
from exponents.learning.rule import ChowLiuRule
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.model import Model
from exponents.papers.exhibits import Exhibit, Section, panels
from exponents.questions.probabilities import error_probability
from exponents.questions.rates import error_exponent
from exponents.results.table import Table

_LEARNERS = {"agreement": ChowLiuRule(score="agreement"), "Chow-Liu": ChowLiuRule()}
_THETA = Markup("theta", latex=r"$\theta$", html="&theta;")
_THETA_SIGN = "\N{GREEK SMALL LETTER THETA}"
# Each tree with its edges' flip probability, its noise, and the least and greatest sample size.
_CASES = (
    ("3 nodes", DiscreteTree.chain, 3, 0.1, 0.01, (40, 270)),
    ("3 nodes", DiscreteTree.chain, 3, 0.4, 0.04, (200, 1200)),
    ("star of 10", DiscreteTree.star, 10, 0.4, 0.02, (200, 1300)),
    ("chain of 10", DiscreteTree.chain, 10, 0.4, 0.02, (200, 1300)),
)


def against_chow_liu(quick: bool) -> Section:
    """Both learners' exponents and probabilities of error, clean and noisy."""
    rng, rows = np.random.default_rng(0), []
    small, large = panels("ab", 2.9), panels("ab", 2.9)
    for (name, shape, size, flip, noise, ends), ax in zip(_CASES, small[1] + large[1], strict=True):
        sizes = [ends[1]] if quick else np.linspace(*ends, 6).round().astype(int).tolist()
        curves = []
        for level, color in ((0, "C0"), (noise, "C1")):
            model = shape([flip] * (size - 1)).with_noise(level)
            row: dict[str, object] = {"tree": name, _THETA: flip, "q": level, "n": sizes[-1]}
            for label, rule in _LEARNERS.items():
                errors = error_probability(
                    model, sizes, learner=rule, rtol=0.3 if quick else 0.02, rng=rng
                )
                logs = [error.log10 for error in errors]
                name_in_legend, is_line = f"{label}, q = {level}", label == "agreement"
                curves.append(
                    Curve(
                        sizes,
                        logs,
                        label=name_in_legend,
                        style="dashed" if is_line else "points",
                        log10=True,
                        color=color,
                    )
                )
                row[label] = errors[-1]
            rows.append(row)
        title = f"{name}, {_THETA_SIGN} = {flip}"
        plot_curves(curves, ax, xlabel="n", ylabel="error probability", title=title)
    exponents, (axes,) = panels("a", 2.9)
    _plot_exponents(axes, 3 if quick else 33)
    text = r"""Every edge of a binary tree flips with probability $\theta$, and noise flips each
node with probability $q$. Tandon, Tan and Zhu (2020) rank the pairs by how often they agree, which
is the likeliest tree for such models. It has Chow-Liu's exponent, and errs less often
at small $n$ (V.~Y.~F. Tan, \emph{Learning tree models in noise}, 2021, slides 17, 18 and 20)."""
    caption = "Agreement counts as dashed lines, and Chow-Liu as points."
    exhibits = [
        Exhibit("agreement-exponents", f"Exponents on three nodes. {caption}", exponents),
        Exhibit("agreement-three-nodes", f"Errors on three nodes. {caption}", small[0]),
        Exhibit("agreement-ten-nodes", f"Errors on ten nodes. {caption}", large[0]),
        Exhibit(
            "agreement-table", "Probabilities of error at the largest sample size.", Table(rows)
        ),
    ]
    return Section("Agreement counts against Chow-Liu", text, exhibits)


def _plot_exponents(ax: Axes, points: int) -> None:
    flips, curves = np.linspace(0.005, 0.495, points).tolist(), []
    for noise, color in ((0, "C0"), (0.01, "C1"), (0.1, "C2")):
        models: list[Model] = [DiscreteTree.chain([flip] * 2).with_noise(noise) for flip in flips]
        agreement, chow_liu = (
            [each.value for each in error_exponent(models, learner=rule)]
            for rule in _LEARNERS.values()
        )
        curves.append(Curve(flips, agreement, label=f"q = {noise}", style="dashed", color=color))
        curves.append(Curve(flips[::2], chow_liu[::2], style="points", color=color))
    plot_curves(curves, ax, xlabel=_THETA_SIGN, ylabel="error exponent")
