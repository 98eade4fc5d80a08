"""The probability of error against n, by every route at once."""

import contextlib
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, cast

from exponents.display.curves import Curve, plot_curves
from exponents.models.model import Model, Seed, checked_model
from exponents.probabilities.routes import Routes
from exponents.probabilities.running import StoppingRule, run_trials, running_tallies
from exponents.probabilities.setting import Setting
from exponents.questions.limits import error_floor
from exponents.questions.probabilities import Size, checked_sizes
from exponents.questions.rates import error_exponent
from exponents.results.probabilities import Probability
from exponents.results.result import assumptions
from exponents.results.table import Table
from exponents.runtime.checks import SolverError, real_number, whole_number
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from exponents.results.sequence import Results

# The default sample sizes, as values of n K.
_DEPTHS = (0.5, 1, 2, 3, 4.5, 6, 8, 11, 15, 20, 25, 30)
# An error this common is left to plain simulation.
_COMMON = 0.5
# Among more nodes, so is one above the second figure: thousands of crossovers compete there.
_MANY_NODES, _COMMON_AMONG_MANY = 20, 0.02
# By default a size gets at most so many plain trials, and at most so many seconds by their own
# guess. They end at a size that shows so few errors that the next would show none.
_MOST_TRIALS, _TRIAL_SECONDS, _LEAST_TRIALS, _FEW_ERRORS = 100_000, 0.1, 1000, 10
_LOOKS: dict[str, Literal["dotted", "line", "dashed", "points"]] = {
    "bound": "dotted",
    "importance": "line",
    "asymptotic": "dashed",
    "simulation": "points",
    "floor": "dotted",
}


class ErrorCurves(Table):
    """Probabilities of error by several routes, one row per sample size."""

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
                low, high = (y, y) if name in ("bound", "floor") else (low, high)
                legend = f"{label}, {name}" if label else name
                curves.append(Curve(x, y, low, high, legend, style, True))
        options = {"xlabel": "n", "ylabel": "error probability", **options}
        return plot_curves(curves, ax, **options)


@limits_blas
def error_curves(
    model: Model,
    n: Size | Iterable[Size] | None = None,
    *,
    trials: int | None = None,
    rtol: float = 0.05,
    rng: Seed = None,
) -> ErrorCurves:
    """Chow-Liu's error by plain simulation, importance sampling, asymptotics and the bound.

    Under them lies `error_floor`, which no learner beats on both the model and its rival.

    Parameters
    ----------
    model : Model
        The truth, a tree with no hidden node.
    n : list of int, optional
        By default twelve sizes up to ``30 / K``, where the error is near 1e-14.
    trials : int, optional
        Plain trials at each size, up to the first size at which none fails. By default they stop
        at the accuracy ``rtol``, at 100,000, or for a large model after about 0.1 s.
    rtol : float
        The accuracy of sampling.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Table
        Its ``plot()`` is the picture. A cell is blank where its route is refused, and
        importance sampling and the asymptotics are left out where the error exceeds 1/2, or
        0.02 among more than 20 nodes.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.error_curves(ex.GaussianTree.chain([0.5, 0.6]), [100, 2000], rng=0)
    >>> [round(table[1][route].log10) for route in ("importance", "asymptotic", "bound")]
    [-29, -29, -27]
    """
    checked_model(model).require_numeric("a probability of error")
    trials = None if trials is None else whole_number(trials, "trials")
    stopping, setting = StoppingRule(real_number(rtol, "rtol", 0, 1)), Setting(model, rng=rng)
    # Each route keeps its solved crossovers from one size to the next.
    routes = {method: Routes(setting, method) for method in ("bound", "importance", "asymptotic")}
    sizes, rows, visible = _sample_sizes(model, n), [], True
    common = _COMMON if len(model.nodes) <= _MANY_NODES else _COMMON_AMONG_MANY
    for size, floor in zip(sizes, _floors(model, sizes), strict=True):
        found = {"bound": routes["bound"].probability(size, stopping), **floor}
        if visible:
            found["simulation"] = simulated = _simulated(setting, size, trials, stopping)
            visible = (simulated.errors or 0) > (_FEW_ERRORS if trials is None else 0)
        if not visible or found["simulation"].value < common:
            for method in ("importance", "asymptotic"):
                with contextlib.suppress(ValueError, SolverError):
                    found[method] = routes[method].probability(size, stopping)
        rows.append({"n": size} | {name: replace(cell, notes=()) for name, cell in found.items()})
    notes = (*assumptions(model), "A blank marks a route that is refused, or of no use, at that n.")
    columns = ["n", "simulation", "importance", "asymptotic", "bound", "floor"]
    caption = "Probability of error"
    return ErrorCurves(rows, columns=columns, inputs=["n"], caption=caption, notes=notes)


def _simulated(setting: Setting, n: int, trials: int | None, stopping: StoppingRule) -> Probability:
    plain = setting.trials(n)
    if trials is not None:
        return run_trials(plain, trials, setting.rng).probability(n)
    most = min(_MOST_TRIALS, max(_LEAST_TRIALS, round(_TRIAL_SECONDS / plain.seconds)))
    with contextlib.closing(running_tallies(plain, most, setting.rng, None)) as tallies:
        for tally in tallies:
            if stopping.met(estimate := tally.probability(n)):
                break
    return estimate


def _floors(model: Model, sizes: list[int]) -> list[dict[str, Probability]]:
    """A cell for each size; none where the model has no rival, or is not covered."""
    try:
        floors = cast("Results[Probability]", error_floor(model, sizes))
    except (ValueError, SolverError):
        return [{} for _ in sizes]
    return [{"floor": floor} if floor.log10 > -math.inf else {} for floor in floors]


def _sample_sizes(model: Model, n: object) -> list[int]:
    if n is not None:
        return sorted(set(checked_sizes(n)))
    rate = error_exponent(model).value
    if not 0 < rate < math.inf:
        raise ValueError(f"the exponent is {rate:g}, so it suggests no sample sizes; give n")
    return sorted({max(5, int(float(f"{depth / rate:.2g}"))) for depth in _DEPTHS})
