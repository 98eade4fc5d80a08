"""The error exponent of a data set's own rows, with an interval over resamples."""

import math
from typing import Any

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.models.joint_table import JointTable
from exponents.probabilities.tally import Z95
from exponents.questions.rates import crossover_rate
from exponents.runtime.checks import SolverError
from exponents.topics.assessment.bootstrap import Bootstrap
from exponents.topics.assessment.report import PlugInExponent
from exponents.topics.assessment.row_projection import row_crossover

_RIVALS = 8
_MOST_SOLVED = 12
# A rate is about z^2 / (2 n), with z the gap in standard errors; it is hardly ever below half that.
_LEAST_SHARE = 0.5
# A swap this many standard errors behind the closest could still be the closest in truth.
_CONTENDING = 4.0
_TIED = 1e-10
_CERTIFIED_CELLS = 256


def plug_in_exponent(dataset: Dataset, bootstrap: Bootstrap) -> PlugInExponent:
    """The least crossover rate of the empirical distribution, among the closest swaps.

    The interval is built on square roots of rates, which move in step with the gaps. The least of
    several noisy rates is biased low, so the upper limit holds for all close swaps at once.
    """
    contest, swaps = bootstrap.contest, bootstrap.contest.swaps(_RIVALS)
    shared: dict[str, Any] = {"method": "resampled rows", "unit": "nats a sample"}
    if not len(swaps):
        return PlugInExponent.point(math.inf, "exact", notes=("no edge has a rival",), **shared)
    gaps, moves = bootstrap.gaps(swaps)
    errors = np.maximum(moves.std(0), _TIED)
    scores, noise = np.where(gaps > _TIED, gaps, 0) / errors, 1 / math.sqrt(2 * bootstrap.n)
    closest = np.argsort(scores, kind="stable")[:_MOST_SOLVED]
    rates, notes = _rates(dataset, contest.links[swaps[closest]], (scores[closest] * noise) ** 2)
    solved, roots = closest[: len(rates)], np.sqrt(rates)
    spreads = np.maximum(noise, np.where(roots < np.inf, roots, 0) / np.maximum(scores[solved], 1))
    moves = moves / errors
    low = np.quantile((roots + spreads * moves[:, solved]).min(1), 0.025, method="lower")
    contending = scores <= scores.min() + _CONTENDING
    reach = max(Z95, np.quantile(np.abs(moves[:, contending]).max(1), 0.95))
    edge, pair = (
        tuple(dataset.nodes[end] for end in link)
        for link in contest.links[swaps[solved[rates.argmin()]]]
    )
    return PlugInExponent(
        value=float(rates.min()),
        low=min(max(0.0, float(low)) ** 2, float(rates.min())),
        high=float((roots + reach * spreads).min() ** 2),
        kind="estimate",
        edge=edge,
        pair=pair,
        notes=notes,
        **shared,
    )


def _rates(dataset: Dataset, swaps: Array, rough: Array) -> tuple[Array, tuple[str, ...]]:
    """The rates of the first swaps, until the ``rough`` ones show that no other can be less."""
    rates: list[float] = []
    approximate = []
    for (edge, pair), guess in zip(swaps.tolist(), rough.tolist(), strict=True):
        if rates and _LEAST_SHARE * guess > min(rates):
            break
        rate = 0.0 if guess == 0 else _crossover(dataset, edge, pair)
        rates.append(guess if rate is None else rate)
        approximate.append(rate is None)
    note = "the weakest swap's rate is the Euclidean approximation, as its search failed"
    return np.array(rates), (note,) if approximate[np.argmin(rates)] else ()


def _crossover(dataset: Dataset, edge: list[int], pair: list[int]) -> float | None:
    """The global search for a small table; a search over the rows' weights for the rest."""
    nodes = sorted({*edge, *pair})
    part = dataset.select(nodes)
    columns, counts = part.distinct_rows()
    shares = counts / counts.sum()
    edge, pair = ([nodes.index(end) for end in link] for link in (edge, pair))
    if part.family == "gaussian" or part.has_gaps or part.sizes.prod() > _CERTIFIED_CELLS:
        return row_crossover(columns[edge], columns[pair], shares)
    table = np.zeros(part.sizes)
    table[tuple(columns)] = shares
    try:
        return float(crossover_rate(JointTable(table), (edge[0], edge[1]), (pair[0], pair[1])))
    except SolverError:
        return None
