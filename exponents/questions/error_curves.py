"""The probability of error against n, by every route at once."""

import contextlib
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from exponents.display.curves import Curve, plot_curves
from exponents.models.model import Model, Seed, checked_model
from exponents.questions.probabilities import Size, checked_sizes, error_probability, simulate
from exponents.questions.rates import error_exponent
from exponents.results.result import assumptions
from exponents.results.table import Table
from exponents.runtime.checks import SolverError, real_number, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The default sample sizes, as values of n K.
_DEPTHS = (0.5, 1, 2, 3, 4.5, 6, 8, 11, 15, 20, 25, 30)
# An error this common is left to plain simulation.
_COMMON = 0.5
_LOOKS: dict[str, Literal["dotted", "line", "dashed", "points"]] = {
    "bound": "dotted",
    "importance": "line",
    "asymptotic": "dashed",
    "simulation": "points",
}


class ErrorCurves(Table):
    """Probabilities of error by several routes, one row a sample size."""

    def plot(self, ax: "Axes | None" = None, *, label: str = "", **options: Any) -> "Axes":
        """Draw every route against ``n``.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default a new figure.
        label : str, optional
            A name to put before each route's in the legend.
        **options
            Such as ``logx`` or ``xlabel``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        curves = []
        for name, style in _LOOKS.items():
            if cells := [cell for cell in self[name] if cell is not None]:
                x, y, low, high = zip(
                    *((cell.n, *cell.log10_range()) for cell in cells), strict=True
                )
                low, legend = y if name == "bound" else low, f"{label}, {name}" if label else name
                curves.append(Curve(x, y, low, high, legend, style, True))
        options = {"xlabel": "n", "ylabel": "error probability", **options}
        return plot_curves(curves, ax, **options)


def error_curves(
    model: Model,
    n: Size | Iterable[Size] | None = None,
    *,
    trials: int = 100_000,
    rtol: float = 0.05,
    rng: Seed = None,
) -> ErrorCurves:
    """Chow-Liu's error by plain simulation, importance sampling, asymptotics and the bound.

    Parameters
    ----------
    model : Model
        The truth, a tree with no hidden node.
    n : list of int, optional
        By default twelve sizes up to ``30 / K``, where the error is near 1e-14.
    trials : int
        Plain trials at each size. They stop after the first size at which none fails.
    rtol : float
        The accuracy of importance sampling.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Table
        Its ``plot()`` is the picture. A cell is blank where its route is refused, and only
        plain simulation and the bound are given where the error exceeds 1/2.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.error_curves(ex.GaussianTree.chain([0.5, 0.6]), [100, 2000], rng=0)
    >>> [round(table[1][route].log10) for route in ("importance", "asymptotic", "bound")]
    [-29, -29, -27]
    """
    checked_model(model).require_numeric("a probability of error")
    trials, rtol = whole_number(trials, "trials"), real_number(rtol, "rtol", 0, 1)
    generator, rows, visible = np.random.default_rng(rng), [], True
    for size in _sample_sizes(model, n):
        found = {"bound": error_probability(model, size, method="bound")}
        if visible:
            found["simulation"] = simulate(model, size, trials, rng=generator)
            visible = found["simulation"].value > 0
        if not visible or found["simulation"].value < _COMMON:
            for method in ("importance", "asymptotic"):
                with contextlib.suppress(ValueError, SolverError):
                    found[method] = error_probability(
                        model, size, method=method, rtol=rtol, rng=generator
                    )
        rows.append({"n": size} | {name: replace(cell, notes=()) for name, cell in found.items()})
    notes = (*assumptions(model), "A blank marks a route that is refused, or of no use, at that n.")
    columns = ["n", "simulation", "importance", "asymptotic", "bound"]
    caption = "Probability of error"
    return ErrorCurves(rows, columns=columns, inputs=["n"], caption=caption, notes=notes)


def _sample_sizes(model: Model, n: object) -> list[int]:
    if n is not None:
        return sorted(set(checked_sizes(n)))
    rate = error_exponent(model).value
    if not 0 < rate < math.inf:
        raise ValueError(f"the exponent is {rate:g}, so it suggests no sample sizes; give n")
    return sorted({max(5, int(float(f"{depth / rate:.2g}"))) for depth in _DEPTHS})
