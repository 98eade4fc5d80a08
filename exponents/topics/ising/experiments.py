"""Experiments on the random-graph ensemble: edit distances, and recovery against n / log d."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import gammaincinv

from exponents.display.curves import Curve, plot_curves
from exponents.display.text import joined
from exponents.learning.ising.cmit import cmit
from exponents.learning.ising.corr_thres import corr_thres
from exponents.learning.protocol import LearnerLike, Sample, as_learner
from exponents.models.ising.ensemble import IsingEnsemble
from exponents.models.model import Seed
from exponents.questions.probabilities import simulate
from exponents.results.result import Result
from exponents.results.table import Table
from exponents.runtime.checks import listed, real_number, whole_number
from exponents.runtime.progress import progress
from exponents.topics.ising.converse import ising_error_floor, ising_strong_converse

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each size or ratio costs many trials, so a longer list is a mistake.
_MOST_POINTS = 10**4
# A converse is drawn through this many sizes, up to where its floor is this small.
_CONVERSE_POINTS, _LEAST_DRAWN_FLOOR = 60, 1e-4

# Table 1 of Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), rows "ER":
# CMIT and l1 logistic regression on attractive models, then both on mixed ones.
_PUBLISHED = {
    100: (1.0, 1.0, 1.0, 1.0),
    500: (0.53, 1.0, 0.5946, 1.0),
    1000: (0.102, 0.3378, 0.1351, 0.4342),
    5000: (0.0204, 0.2031, 0.1053, 0.0),
    10000: (0.0, 0.0, 0.0, 0.0),
}


def ising_edit_distance(
    ensemble: IsingEnsemble,
    n: int,
    trials: int = 20,
    *,
    learner: LearnerLike = cmit,
    rng: Seed = None,
) -> Result:
    """The lost and false edges for each true edge, over fresh graphs, with a 95% interval.

    The interval is Poisson's, widened where wrong pairs vary more than a Poisson count would.

    Parameters
    ----------
    ensemble : IsingEnsemble
    n : int
        The rows drawn from each graph.
    trials : int
        The number of graphs.
    learner : callable
        As for `simulate`.
    rng : int or Generator, optional

    Returns
    -------
    Result
        An estimate.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.ising_edit_distance(ex.IsingEnsemble(20, 1, 0.3), n=3000, trials=3, rng=0).value
    0.0
    """
    if not isinstance(ensemble, IsingEnsemble):
        raise TypeError(f"expected an IsingEnsemble, not {type(ensemble).__name__}")
    trials, generator = whole_number(trials, "trials", 2), np.random.default_rng(rng)
    finder = as_learner(learner)
    finder.rule(ensemble)
    counts = []
    with progress(trials, "trials") as advance:
        for _ in range(trials):
            model = ensemble.draw(generator)
            # Every order of the nodes is equally likely, so the columns need no shuffle.
            rows = model.sample(n, rng=generator)
            sample = Sample(rows, np.arange(ensemble.d), model.family, model.sizes)
            learnt = set(map(model.link, finder.edges(sample)))
            counts.append((len(learnt ^ set(model.edges)), len(model.edges)))
            advance(1)
    wrong, edges = np.array(counts, dtype=float).T
    if not edges.any():
        raise ValueError("no graph drawn had an edge; raise mean_degree or trials")
    value = float(wrong.sum() / edges.sum())
    spread = max(1.0, (wrong - value * edges).var(ddof=1) / wrong.mean()) if value else 1.0
    events = wrong.sum() / spread
    limits = gammaincinv([events, events + 1], [0.025, 0.975]) * spread / edges.sum()
    low, high = np.nan_to_num(limits).tolist()
    return Result.estimate(value, low, high, "simulate", unit="wrong pairs per edge")


def ising_paper_table(trials: int = 20, *, rng: Seed = None) -> Table:
    """The published experiment on ``G(80, 1/80)``, with ``|J|`` from 0.1 to 0.2, run again.

    Our columns use default thresholds. The published ones were tuned against the true graph.

    Parameters
    ----------
    trials : int
        The graphs drawn for each entry.
    rng : int or Generator, optional

    Returns
    -------
    Table
        The `ising_edit_distance` of both learners, by ``n`` and by the signs of the couplings.

    References
    ----------
    Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), table 1.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.ising_paper_table(trials=2, rng=0)["n"][:5]
    [100, 500, 1000, 5000, 10000]
    """
    generator, rows = np.random.default_rng(rng), []
    for mixed in (False, True):
        ensemble = IsingEnsemble(80, 1, (0.1, 0.2), mixed=mixed)
        for n, published in _PUBLISHED.items():
            seed = int(generator.integers(2**63))
            ours = [
                ising_edit_distance(ensemble, n, trials, learner=learner, rng=seed)
                for learner in (cmit, corr_thres)
            ]
            theirs = published[2:] if mixed else published[:2]
            rows.append((n, "mixed" if mixed else "attractive", *ours, *theirs))
    return Table(
        rows,
        columns=["n", "couplings", "CMIT", "CorrThres", "published CMIT", "published l1"],
        inputs=["n", "couplings"],
        caption="Wrong pairs for each true edge, on random graphs of 80 nodes and mean degree 1",
        notes=["The published thresholds were tuned against the true graph; ours are defaults."],
    )


class PhaseDiagram(Table):
    """Recovery against ``n / log d``; its plot also shows the most that any learner can recover."""

    mean_degree: float

    def plot(self, ax: "Axes | None" = None, *, label: str = "", **options: Any) -> "Axes":
        """Draw one curve and its converse for each ``d``.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        label : str, optional
            A name for these curves in the legend.
        **options
            ``xlabel``, ``ylabel``, ``logx``, ``logy`` and ``title``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        curves, widest = [], max(self["n / log d"])
        for number, d in enumerate(dict.fromkeys(self["d"])):
            rows, color = [row for row in self if row["d"] == d], f"C{number}"
            rates = [row["recovery"] for row in rows]
            y, low, high = zip(*((rate.value, rate.low, rate.high) for rate in rates), strict=True)
            x = [row["n / log d"] for row in rows]
            name = joined(filter(None, [label, f"d = {d}"]), ", ")
            curves.append(Curve(x, y, low, high, label=name, color=color))
            ample = ising_strong_converse(d, self.mean_degree, _LEAST_DRAWN_FLOOR).value + 1
            sizes = np.append(np.linspace(1, ample, _CONVERSE_POINTS), widest * math.log(d))
            sizes = np.unique(sizes.round())
            most = [1 - ising_error_floor(d, self.mean_degree, n).value for n in sizes]
            x = (sizes / math.log(d)).tolist()
            curves.append(Curve(x, most, label=f"converse, d = {d}", style="dashed", color=color))
        labels = {"xlabel": "n / log d", "ylabel": "probability of exact recovery", "logx": True}
        return plot_curves(curves, ax, **{**labels, **options})


def ising_phase(
    sizes: Iterable[int],
    mean_degree: float,
    coupling: float | tuple[float, float],
    ratios: Iterable[float],
    trials: int = 50,
    *,
    learner: LearnerLike = cmit,
    rng: Seed = None,
) -> PhaseDiagram:
    """The probability of exact recovery at ``n = ratio * log d``, a fresh graph each trial.

    Parameters
    ----------
    sizes : sequence of int
        The numbers of nodes ``d``.
    mean_degree, coupling
        As for `IsingEnsemble`.
    ratios : sequence of float
    trials : int
        For each size and ratio.
    learner : callable
        As for `simulate`.
    rng : int or Generator, optional

    Returns
    -------
    Table
        Its ``plot()`` draws the curves together with the strong converse.

    Examples
    --------
    >>> import exponents as ex
    >>> phase = ex.ising_phase([10, 20], 1, 0.3, ratios=[10, 1000], trials=5, rng=0)
    >>> [rate.value for rate in phase["recovery"]]
    [0.0, 1.0, 0.0, 1.0]
    """
    sizes, ratios = listed(sizes, "sizes", _MOST_POINTS), listed(ratios, "ratios", _MOST_POINTS)
    ratios = sorted(real_number(ratio, "each ratio", 0) for ratio in ratios)
    ensembles = [
        IsingEnsemble(whole_number(d, "each size", 2), mean_degree, coupling) for d in sizes
    ]
    if not (ratios and ensembles):
        raise ValueError("sizes and ratios must each hold at least one number")
    generator, rows = np.random.default_rng(rng), []
    for ensemble in ensembles:
        scale = math.log(ensemble.d)
        for n in (max(1, round(ratio * scale)) for ratio in ratios):
            error = simulate(ensemble, n, trials, learner=learner, rng=generator)
            limits = {"value": 1 - error.value, "low": 1 - error.high, "high": 1 - error.low}
            recovery = Result(**limits, kind=error.kind, method=error.method)
            rows.append({"n / log d": n / scale, "d": ensemble.d, "n": n, "recovery": recovery})
    diagram = PhaseDiagram(rows, inputs=["n / log d", "d"], caption="Exact recovery of the graph")
    diagram.mean_degree = ensembles[0].mean_degree
    return diagram
