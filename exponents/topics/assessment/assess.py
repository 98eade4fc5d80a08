"""From a table of data to a tree, and to how far that tree can be trusted."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import TableLike
from exponents.data.dataset import Dataset
from exponents.data.options import Bins, Family, States
from exponents.data.reader import read_data, table_job
from exponents.learning.chow_liu import chow_liu
from exponents.learning.protocol import FunctionLearner, as_learner
from exponents.learning.ranking import Penalty, checked_penalty
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import Seed
from exponents.runtime.checks import real_number, whole_number
from exponents.runtime.workers import limits_blas
from exponents.topics.assessment.any_learner import (
    BuiltInLearner,
    GraphAssessment,
    UserLearner,
    assess_learner,
)
from exponents.topics.assessment.report import Assessment
from exponents.topics.assessment.tree_assessment import assess_tree

RAREST_ERROR = 1e-4
_USUAL_ERROR = 0.05
# The options of `read_data` that learners take too, with their defaults.
_READING = {"family": None, "weights": None, "bins": None, "missing": "pairwise", "states": None}


@limits_blas
def assess(
    data: TableLike,
    *,
    learner: Callable[..., object] | None = None,
    error: float = _USUAL_ERROR,
    wrong_edges: int = 0,
    rng: Seed = None,
    family: Family | None = None,
    weights: ArrayLike | None = None,
    bins: Bins | None = None,
    missing: str = "pairwise",
    states: States | None = None,
    penalty: Penalty = "chance",
) -> Assessment | GraphAssessment:
    """Fit the Chow-Liu tree, and say which edges to trust and how much more data would help.

    The headline figures resample the rows, gaps included, so they do not assume that the data
    come from a tree. Their 95% intervals allow for the rows being a sample themselves: near a
    tie, the exponent may be 0 and the sample size infinite. The figures that take the fitted tree
    as true stand beside them, and can be far more hopeful.

    Parameters
    ----------
    data : data frame or 2-D array
        Independent rows, with at most 2000 columns.
    learner : callable, optional
        Another learner than `chow_liu`: one such as `cmit`, `clthres` or `latent_tree`, a
        ``functools.partial`` of it, or any function from a table to a model or to pairs of column
        names. It is run on 200 resamples, and the report has no exponent or sample size.
    error : float
        The target probability of error, at least 1e-4.
    wrong_edges : int
        The lost edges that ``sample_size`` tolerates. ``exponent`` is always for the whole tree.
    rng : int or Generator, optional
    family, weights, bins, missing, states, penalty : optional
        As in `chow_liu`.

    Returns
    -------
    Assessment or GraphAssessment
        With ``model``, ``support`` and ``recovery(n)``; for the Chow-Liu tree also ``rivals``,
        ``exponent``, ``sample_size`` and more.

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
    if (error := real_number(error, "error", 0, 1)) < RAREST_ERROR:
        raise ValueError(
            f"resampling cannot see an error below {RAREST_ERROR:g}; sample_size(chow_liu(data), "
            "error) can, but takes the fitted tree as true"
        )
    wrong_edges, rng = whole_number(wrong_edges, "wrong_edges", 0), np.random.default_rng(rng)
    values = family, weights, bins, missing, states
    reading: dict[str, Any] = {
        name: value
        for (name, default), value in zip(_READING.items(), values, strict=True)
        if not (value is None or (isinstance(value, str) and value == default))
    }
    penalty, learner = checked_penalty(penalty), chow_liu if learner is None else learner
    built_in = not isinstance(as_learner(learner), FunctionLearner | ChowLiuRule)
    function, options = _unwrapped(learner) if built_in else (learner, {})
    reading |= {name: options.pop(name) for name in _READING if name in options}
    if function is chow_liu and options.keys() <= {"penalty"}:
        penalty = checked_penalty(options.get("penalty", penalty))
        return assess_tree(_read(data, reading), penalty, error, wrong_edges, rng)
    if error != _USUAL_ERROR or wrong_edges or penalty is None:
        raise ValueError(
            "error, wrong_edges and penalty concern the Chow-Liu tree; with another learner, give "
            "it its options by functools.partial, and plan with the report's recovery(n)"
        )
    if built_in:
        fixed = functools.partial(function, **options)
        return assess_learner(BuiltInLearner(fixed, _read(data, reading)), rng)
    if reading:
        raise ValueError(
            f"your own learner gets the rows as they are, so {next(iter(reading))}= cannot reach "
            "it; apply that option inside the learner"
        )
    return assess_learner(UserLearner(learner, data), rng)


def _unwrapped(learner: Callable[..., object]) -> tuple[Callable[..., object], dict[str, Any]]:
    """A learner's function, and the keywords of any ``functools.partial`` around it."""
    if isinstance(learner, functools.partial):
        return learner.func, dict(learner.keywords)
    return learner, {}


def _read(data: TableLike, reading: dict[str, Any]) -> Dataset:
    with table_job(data) as table:
        return read_data(table, **reading, allow_ranks=True)
