"""The Chow-Liu tree: the maximum spanning tree of empirical mutual informations."""

import functools
from types import SimpleNamespace
from typing import Any

import numpy as np

from exponents.data.columns import warn_of_data
from exponents.data.reader import GAP_RULES, read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.fitting import checked_pseudocount, fit_forest
from exponents.learning.pairs import pair_statistics
from exponents.learning.ranking import Penalty, best_links
from exponents.learning.trials import ChowLiuRule, in_trials
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.runtime.checks import one_of


def _in_trials(model: Any, n: int, **options: Any) -> Any:
    """The compiled rule, unless an option changes the edges that full samples give."""
    family = options.get("family") or model.family
    checked_pseudocount(options.pop("pseudocount", 0), "discrete" if "bins" in options else family)
    one_of(options.pop("missing", "drop"), "missing", GAP_RULES)
    if family == model.family and options.keys() <= {"family", "states"}:
        return ChowLiuRule()
    return functools.partial(_structure, **options)


def _structure(data: Array, penalty: Penalty = "chance", **options: Any) -> SimpleNamespace:
    links = best_links(pair_statistics(read_data(data, **options)), penalty)
    return SimpleNamespace(edges=[(u, v) for u, v in links.tolist()])


@in_trials(_in_trials)
def chow_liu(
    data: Any,
    *,
    family: str | None = None,
    weights: Any = None,
    bins: Any = None,
    missing: str = "pairwise",
    pseudocount: float = 0,
    states: Any = None,
    penalty: Penalty = "chance",
) -> DiscreteTree | GaussianTree:
    """Fit the tree of greatest likelihood: it maximises the sum of ``I(X_u; X_v)`` over edges.

    Of pairs that tie, the first in column order wins. A constant column stays as an isolated
    node, with a warning. No matrix of all pairs is held, so memory is linear in the data.

    Parameters
    ----------
    data : data frame or 2-D array
        One row a sample. Column names become nodes, and values become state labels. NaN, None,
        ``"?"`` and blank text are gaps.
    family : {"discrete", "gaussian"}, optional
        Needed only where the columns leave it in doubt.
    weights : array_like, optional
        How many samples each row stands for.
    bins : int or dict, optional
        Cut each column of measurements at its quantiles into this many states. A dict gives a
        number of bins, or a list of cut points, to the columns that it names.
    missing : {"pairwise", "drop"}
        Each pair uses the rows that hold both; or only the rows without a gap are used.
    pseudocount : float
        Added to each count of a root's states and of an edge's pairs of states. It never changes
        the edges.
    states : sequence or dict, optional
        The state labels of every column, or of those named, unseen states included.

    Returns
    -------
    DiscreteTree or GaussianTree
        Its ``fit`` records the rows used and each edge's information.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), section 2.5.2.

    Examples
    --------
    >>> import exponents as ex
    >>> rows = ex.DiscreteTree.star([0.1, 0.2, 0.3]).sample(2000, rng=0)
    >>> fitted = ex.chow_liu(rows)
    >>> fitted.edges
    ((0, 1), (0, 2), (0, 3))
    >>> print(fitted.fit)
    Chow-Liu on 2,000 rows
    """
    dataset = read_data(
        data, family=family, weights=weights, bins=bins, missing=missing, states=states
    )
    checked_pseudocount(pseudocount, dataset.family)
    pairs = pair_statistics(dataset)
    links = best_links(pairs, penalty)
    if (parts := np.count_nonzero(~dataset.constant) - len(links)) > 1:
        warn_of_data(
            f"the columns fall into {parts:,} groups with too few rows in common to join them, "
            "so the result is a forest"
        )
    return fit_forest(pairs, links, pseudocount=pseudocount)
