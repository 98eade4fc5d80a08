"""From a table of data to a tree, and to how far that tree can be trusted."""

import dataclasses
import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import numpy as np

from exponents.data.labels import Pair
from exponents.data.reader import Dataset, read_data
from exponents.display.cells import cell_text
from exponents.display.numbers import significant
from exponents.learning.chow_liu import chow_liu
from exponents.learning.fitting import fit_forest
from exponents.learning.forest_path import ForestPath, sample_worth
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.model import Seed
from exponents.models.tree import Tree
from exponents.probabilities.running import OutOfReach, run_until
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Tally
from exponents.questions.rates import error_exponent
from exponents.results.result import Result
from exponents.runtime.checks import real_number, whole_number, within_limit
from exponents.runtime.workers import progress
from exponents.topics.assessment.bootstrap import Bootstrap, Resampler
from exponents.topics.assessment.candidate_pairs import Contest
from exponents.topics.assessment.markov_check import worst_violation
from exponents.topics.assessment.plug_in_exponent import plug_in_exponent
from exponents.topics.assessment.report import Assessment, EdgeMap, NeededSamples, Rival
from exponents.topics.assessment.rough_sample_size import MOST_SAMPLES, affordable_goal, rough_size

MOST_COLUMNS = 2000
RAREST_ERROR = 1e-4
#: A sample size is within reach up to this many times the data at hand.
_REACH = 10
_TESTED_RIVALS = 4
_MOST_STATES = 12
_SLOWEST_TRIAL_SECONDS = 0.02
_NAMED = 6


def assess(
    data: Any,
    *,
    error: float = 0.05,
    wrong_edges: int = 0,
    rng: Seed = None,
    family: str | None = None,
    weights: Any = None,
    bins: Any = None,
    missing: str = "pairwise",
    states: Any = None,
) -> Assessment:
    """Fit the Chow-Liu tree, and say which edges to trust and how much more data would help.

    The headline figures resample the rows, gaps included, so they do not assume that the data
    come from a tree. Their 95% intervals allow for the rows being a sample themselves: near a
    tie, the exponent may be 0 and the sample size infinite. The figures that take the fitted tree
    as true stand beside them, and can be far more hopeful.

    Parameters
    ----------
    data : data frame or 2-D array
        Independent rows, with at most 2000 columns.
    error : float
        The target probability of error, at least 1e-4.
    wrong_edges : int
        The lost edges that ``sample_size`` tolerates. ``exponent`` is always for the whole tree.
    rng : int or Generator, optional
    family, weights, bins, missing, states : optional
        As in `chow_liu`.

    Returns
    -------
    Assessment
        With ``model``, ``support``, ``rivals``, ``exponent``, ``sample_size`` and more.

    Examples
    --------
    >>> import exponents as ex
    >>> rows = ex.GaussianTree.chain([0.5, 0.99]).sample(300, rng=0)
    >>> report = ex.assess(rows, rng=0)
    >>> report.support[1, 2], report.support[0, 1] < 0.95, report.rivals[0, 1].pair
    (1.0, True, (0, 2))
    >>> report.sample_size.high
    inf
    """
    if real_number(error, "error", 0, 1) < RAREST_ERROR:
        raise ValueError(
            f"resampling cannot see an error below {RAREST_ERROR:g}; sample_size(chow_liu(data), "
            "error) can, but takes the fitted tree as true"
        )
    wrong_edges, rng = whole_number(wrong_edges, "wrong_edges", 0), np.random.default_rng(rng)
    dataset = read_data(
        data, family=family, weights=weights, bins=bins, missing=missing, states=states
    )
    n = _checked_size(dataset)
    model = chow_liu(dataset)
    # A constant column can be in no edge, so the rest is about the others.
    path = ForestPath(dataset.select(np.flatnonzero(~dataset.constant).tolist()))
    tree = fit_forest(path.pairs, path.links, warn=False)
    if not tree.edges:
        raise ValueError("no two columns share enough rows to be joined, so there is no tree")
    contest = Contest(tree.forest, path.pairs.information_matrix())
    with progress(None, "resamples") as advance:
        resampler = Resampler(path.dataset, n, contest, rng, advance)
        needed = _needed(resampler, error, wrong_edges)
        partial = _partial(resampler, needed)
    bootstrap = resampler.bootstrap
    violation, weak_edges = _violation(path.dataset, tree, contest), _weak_edges(path)
    notes = violation + _cautions(tree, weak_edges, contest)
    tree_exponent, tree_size = _tree_exponent(tree, notes), _tree_size(tree, needed, n, rng, notes)
    return Assessment(
        model=model,
        support=EdgeMap(zip(tree.edges, bootstrap.support[contest.edges].tolist(), strict=True)),
        rivals=_rivals(tree, bootstrap),
        resamples=bootstrap.trials,
        exponent=plug_in_exponent(path.dataset, bootstrap),
        sample_size=needed,
        partial_sample_size=partial,
        tree_exponent=tree_exponent,
        tree_sample_size=tree_size,
        not_a_tree=bool(violation),
        weak_edges=weak_edges,
        notes=tuple(notes),
    )


def _checked_size(dataset: Dataset) -> int:
    within_limit(len(dataset.nodes), MOST_COLUMNS, "columns to assess")
    if np.count_nonzero(~dataset.constant) < 2:
        raise ValueError("assess needs at least two columns that are not constant")
    n = round(dataset.total * sample_worth(dataset))
    within_limit(n, MOST_SAMPLES, "samples, by their weights")
    return n


def _needed(resampler: Resampler, error: float, wrong_edges: int) -> NeededSamples:
    value, low, high = resampler.sample_size(error, wrong_edges)
    notes = []
    if value == math.inf:
        notes.append("out of reach, as edges tie with their rivals in these rows")
    elif high == math.inf:
        notes.append("no upper limit, as these rows cannot rule out a tie")
    return NeededSamples(
        **_rounded(value, low, high),
        kind="estimate",
        method="resampled rows",
        error=error,
        wrong_edges=wrong_edges,
        notes=tuple(notes),
    )


def _rounded(value: float, low: float, high: float) -> dict[str, Any]:
    """The searches are good to a few percent, so sizes keep three digits, on the safe side."""
    ends = {
        "value": (value, ROUND_CEILING),
        "low": (low, ROUND_FLOOR),
        "high": (high, ROUND_CEILING),
    }
    return {
        name: size if size == math.inf else int(significant(Decimal(size), 3, rounding))
        for name, (size, rounding) in ends.items()
    }


def _partial(resampler: Resampler, needed: NeededSamples) -> NeededSamples | None:
    """Where ``needed`` is out of reach, the size for the fewest wrong edges that are within it."""
    contest, reach = resampler.contest, _REACH * resampler.n
    if needed.value <= reach and needed.high < math.inf:
        return None
    lost = resampler.bootstrap.lost(contest.strengths, reach)
    fewest = max(needed.wrong_edges + 1, int(np.quantile(lost, 1 - needed.error, method="higher")))
    return _needed(resampler, needed.error, fewest) if fewest < len(contest.edges) else None


def _rivals(tree: Tree, bootstrap: Bootstrap) -> EdgeMap:
    contest, rivals = bootstrap.contest, EdgeMap()
    for edge, rival in contest.swaps(1):
        gap = max(0.0, float(contest.informations[edge] - contest.informations[rival]))
        rivals[tree.pair(contest.links[edge])] = Rival(
            tree.pair(contest.links[rival]), gap, float(bootstrap.support[rival])
        )
    return rivals


def _violation(dataset: Dataset, tree: Tree, contest: Contest) -> list[str]:
    """A sentence, if the data are clearly not Markov on the tree."""
    rivals = contest.links[np.unique(contest.swaps(_TESTED_RIVALS)[:, 1])]
    if (found := worst_violation(dataset, tree.forest, rivals)) is None:
        return []
    u, v, between = (tree.nodes[position] for position in found[0])
    return [
        f"The data are clearly not a tree: given {between}, which should separate them, {u} and "
        f"{v} still share {found[1]:.2g} nats. The fitted tree is only the best approximation."
    ]


def _weak_edges(path: ForestPath) -> tuple[Pair, ...]:
    weak = np.flatnonzero(path.informations < path.thresholds())
    return tuple(path.edges[index] for index in weak[::-1])


def _cautions(tree: Tree, weak_edges: tuple[Pair, ...], contest: Contest) -> list[str]:
    notes = []
    if weak_edges:
        named = cell_text(list(weak_edges), most_items=_NAMED)
        notes.append(
            f"The data look like a forest: chance could explain {len(weak_edges):,} of the edges "
            f"({named}), which clthres leaves out."
        )
    if not tree.forest.connected:
        notes.append("Some columns share no rows, and the figures leave out how those are joined.")
    if contest.screened:
        notes.append(
            f"Resamples choose among {len(contest.links):,} pairs, each edge's strongest rivals, "
            "so with many equal rivals the figures are hopeful."
        )
    return notes


def _tree_exponent(tree: Tree, notes: list[str]) -> Result | None:
    if isinstance(tree, DiscreteTree) and tree.sizes.max() > _MOST_STATES:
        notes.append(
            "With this many states, the fitted tree's exponent can take minutes; "
            "error_exponent of the model gives it."
        )
        return None
    return error_exponent(tree)


def _tree_size(
    tree: Tree, needed: NeededSamples, n: int, rng: np.random.Generator, notes: list[str]
) -> NeededSamples | None:
    """The sample size if ``tree`` were true, by plain trials; or a note on why there is none."""
    setting = Setting(tree, None, "random", needed.wrong_edges, None, rng, None)
    start = round(min(needed.low, n))

    def trials_at(size: int) -> Tally:
        if (trials := setting.trials(size)).seconds > _SLOWEST_TRIAL_SECONDS:
            raise OutOfReach(f"trials with {size:,} samples are too slow")
        return run_until(trials, goal, rng)

    try:
        goal = affordable_goal(needed.error, setting.trials(start).seconds)
        low, size = rough_size(trials_at, goal, start, 3 if tree.family == "gaussian" else 2)
    except ValueError as reason:  # The simulator also refuses a tree with duplicate columns.
        notes.append(f"The fitted tree's own sample size was not found: {reason}.")
        return None
    unreached = ("out of reach, as edges tie with their rivals",) if size == math.inf else ()
    return dataclasses.replace(
        needed, **_rounded(size, low, size), method="simulate", notes=unreached + setting.notes
    )
