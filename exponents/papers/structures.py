"""Star, hybrid and chain (thesis, section 4.7.2), and the error against n by every route."""

import numpy as np

from exponents.display.curves import Curve, plot_curves
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.papers.exhibits import Exhibit, Section, drop_legend, panels
from exponents.papers.slopes import simulated_rates
from exponents.questions.error_curves import error_curves
from exponents.questions.rates import METHODS, error_exponent
from exponents.questions.sample_size import sample_size
from exponents.results.table import Table

# The number of edges in each shape's chain, and its exponent as read from figure 4.10.
_SHAPES = {"star": (0, 3.6e-4), "hybrid": (4, 1.0e-3), "chain": (9, 1.7e-3)}


def star_hybrid_chain(quick: bool) -> Section:
    """Figure 4.10, with the correlations in sorted order."""
    rng, sizes = np.random.default_rng(0), np.geomspace(250, 100_000, 3 if quick else 14)
    (shapes, drawn), (figure, (left, right)) = panels("abb;acc", 3.0), panels("ab", 3.1)
    rows: list[dict[str, object]] = []
    for number, (name, (tail, published)) in enumerate(_SHAPES.items()):
        tree = GaussianTree({(i if i < tail else 0, i + 1): (i + 1) / 10 for i in range(9)})
        exponents = {method: error_exponent(tree, method=method) for method in METHODS}
        needed = sample_size(tree, 0.01, rtol=0.2 if quick else 0.01, rng=rng)
        rows.append({"tree": name, **exponents, "published": published, "n for 1% error": needed})
        tree.picture(title=name).plot(drawn[number])
        color, options = f"C{number}", {"rtol": 0.2 if quick else 0.02, "rng": rng}
        errors, curves = simulated_rates(
            tree, sizes, exponents["exact"].value, name, color, **options
        )
        chance = Curve(curves[0].x, [error.value for error in errors], label=name, color=color)
        plot_curves([chance], left, xlabel="n", ylabel="error probability", logx=True)
        plot_curves(curves, right, xlabel="n", ylabel="-log(probability) / n", logx=True)
    right.ticklabel_format(axis="y", scilimits=(-2, 3))
    drop_legend(right)  # The left panel names the colours.
    text = r"""Three Gaussian trees share the correlations $0.1, \dots, 0.9$ (thesis, figure 4.10).
The thesis placed them at random; here they are sorted. The hybrid has the star's exponent, since in
both the weakest edge touches the strongest. The star's exponent does not depend on the placing, so
the published value for it cannot be reproduced."""
    exhibits = [
        Exhibit("structures", "The three trees.", shapes),
        Exhibit("structure-errors", "Errors and simulated rates; exponents are dashed.", figure),
        Exhibit(
            "structure-table",
            "Error exponents. The published ones are read from a figure.",
            Table(rows, digits=5),
        ),
    ]
    return Section("Star, hybrid and chain", text, exhibits)


def four_routes(quick: bool) -> Section:
    """The three-node binary chain of Tandon, Tan and Zhu."""
    sizes = (100, 300) if quick else (25, 50, *range(100, 701, 100))
    trials, rtol = (10**4, 0.2) if quick else (10**6, 0.02)
    table = error_curves(DiscreteTree.chain([0.2, 0.2]), sizes, trials=trials, rtol=rtol, rng=0)
    figure, (ax,) = panels("a", 3.8)
    table.plot(ax)
    text = r"""A binary chain of three nodes has flip probability 0.2 on both edges. The asymptotic
curve is the expansion of Tandon, Tan and Zhu (2020). It describes a learner that ranks agreement
counts, which errs a few percent less often than Chow--Liu."""
    exhibits = [
        Exhibit("four-routes", "The probability of error by four routes.", figure),
        Exhibit("four-routes-table", "The probability of error by four routes.", table),
    ]
    return Section("Error against sample size", text, exhibits)
