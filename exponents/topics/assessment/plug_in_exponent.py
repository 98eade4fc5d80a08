"""The error exponent of a data set's own rows, with an interval over resamples.

The rows are taken as the population. Its exponent is the least crossover rate over the swaps of an
edge for a rival (thesis, theorem 3.4), and only the swaps that the bootstrap finds close can be it.
"""

import math

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.models.forest import ordered
from exponents.models.joint_table import JointTable
from exponents.probabilities.tally import Z95
from exponents.rates.crossovers import Solver
from exponents.rates.solutions import Effort
from exponents.runtime.checks import SolverError
from exponents.runtime.kernels import small_job
from exponents.topics.assessment.bootstrap import Bootstrap
from exponents.topics.assessment.candidate_pairs import CandidatePairs
from exponents.topics.assessment.report import METHOD, PlugInExponent
from exponents.topics.assessment.row_projection import row_crossover

# The rivals of each edge that are compared, and the closest swaps whose rates are solved for.
_RIVALS = 8
_MOST_SOLVED = 12
# A rate is about z^2 / (2 n), with z the gap in standard errors; it is hardly ever below half that.
_LEAST_SHARE = 0.5
# A swap this many standard errors behind the closest could still be the closest in truth.
_CLOSE = 4.0
# A gap in strength below this is rounding.
_TIED = 1e-10
# The global search takes a fraction of a second up to this many cells, and uncompiled up to that.
_SEARCHED_CELLS, _SMALL_CELLS = 256, 81


def plug_in_exponent(dataset: Dataset, bootstrap: Bootstrap) -> PlugInExponent:
    """The least crossover rate of the empirical distribution, among the closest swaps.

    The interval is built on square roots of rates, which move in step with the gaps. The least of
    several noisy rates is biased low, so the upper limit holds for all close swaps at once.
    """
    candidates, swaps = bootstrap.candidates, bootstrap.candidates.swaps(_RIVALS)
    if not len(swaps):
        return PlugInExponent.point(math.inf, "exact", METHOD, notes=("no edge has a rival",))
    gaps, moves = bootstrap.gaps(swaps)
    moves = moves.T
    errors = np.maximum(moves.std(0), _TIED)
    scores, noise = np.where(gaps > _TIED, gaps, 0) / errors, 1 / math.sqrt(2 * bootstrap.n)
    closest = np.argsort(scores, kind="stable")[:_MOST_SOLVED]
    rates, notes = _rates(dataset, candidates, swaps[closest], (scores[closest] * noise) ** 2)
    solved, roots = closest[: len(rates)], np.sqrt(rates)
    spreads = np.maximum(noise, np.where(roots < np.inf, roots, 0) / np.maximum(scores[solved], 1))
    moves = moves / errors
    low = np.quantile((roots + spreads * moves[:, solved]).min(1), 0.025, method="lower")
    close = scores <= scores.min() + _CLOSE
    reach = max(Z95, np.quantile(np.abs(moves[:, close]).max(1), 0.95))
    edge, pair = (
        tuple(dataset.nodes[end] for end in link)
        for link in candidates.links[swaps[solved[rates.argmin()]]]
    )
    return PlugInExponent(
        value=float(rates.min()),
        low=min(max(0.0, float(low)) ** 2, float(rates.min())),
        high=float((roots + reach * spreads).min() ** 2),
        kind="estimate",
        edge=edge,
        pair=pair,
        notes=notes,
        method=METHOD,
    )


def _rates(
    dataset: Dataset, candidates: CandidatePairs, swaps: Array, rough: Array
) -> tuple[Array, tuple[str, ...]]:
    """The rates of the first swaps, until the ``rough`` ones show that no other can be less."""
    rates: list[float] = []
    approximate = []
    for swap, guess in zip(swaps, rough.tolist(), strict=True):
        if rates and _LEAST_SHARE * guess > min(rates):
            break
        (edge, pair), penalties = candidates.links[swap].tolist(), candidates.penalties[swap]
        rate = _crossover(dataset, edge, pair, penalties[0] - penalties[1]) if guess else 0.0
        rates.append(guess if rate is None else rate)
        approximate.append(rate is None)
    note = "the weakest swap's rate is the Euclidean approximation, as its search failed"
    return np.array(rates), (note,) if approximate[np.argmin(rates)] else ()


def _crossover(dataset: Dataset, edge: list[int], pair: list[int], lead: float) -> float | None:
    """The rate at which the edge's information comes to exceed the pair's by only ``lead``.

    A small table gets the global search, and the rest a search over the rows' weights.
    """
    nodes = sorted({*edge, *pair})
    part = dataset.select(nodes)
    columns, counts = part.distinct_rows()
    shares = counts / counts.sum()
    edge, pair = ([nodes.index(end) for end in link] for link in (edge, pair))
    if lead or part.is_gaussian or part.has_gaps or part.sizes.prod() > _SEARCHED_CELLS:
        return row_crossover(columns[edge], columns[pair], shares, lead)
    table = np.zeros(part.sizes)
    table[tuple(columns)] = shares
    effort = Effort(prove=False)  # A proof of the minimum would be lost in the sampling error.
    try:
        with small_job(table.size <= _SMALL_CELLS):
            found = Solver(JointTable(table)).solve(ordered(*edge), ordered(*pair), effort)
    except SolverError:
        return None
    return float(found.solution.high)
