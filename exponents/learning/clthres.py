"""CLThres: the Chow-Liu tree without its weak edges."""

import functools
import inspect
from typing import Any, Literal

from exponents.data.reader import Dataset, read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.cross_validation import cross_validated_beta
from exponents.learning.forest_path import ForestPath
from exponents.learning.ranking import Penalty
from exponents.learning.thresholds import edge_threshold
from exponents.learning.trials import ChowLiuRule, in_trials
from exponents.models.model import Seed
from exponents.models.tree import Tree
from exponents.runtime.checks import whole_number

_FOLDS, _MOST_FOLDS = 5, 1000
_READING = {"family", "weights", "bins", "missing", "states"}


def _as_trial(model: Any, n: int, **keywords: Any) -> Any:
    """The compiled rule, unless the keywords change how the samples are read or scored."""
    inspect.signature(clthres).bind(None, **keywords)
    beta, threshold = keywords.get("beta"), keywords.get("threshold")
    rereads = any(keywords.get(name) is not None for name in ("weights", "bins", "states"))
    if rereads or keywords.get("family") not in (None, model.family):
        return functools.partial(_trial_links, keywords)
    if isinstance(beta, str):
        return functools.partial(_trial_links, keywords | {"family": model.family})
    sizes = None
    if model.family == "discrete":
        alike = (model.sizes == model.sizes[0]).all()
        sizes = (model.sizes[0],) * 2 if alike else (model.sizes[:, None], model.sizes)
    cut = edge_threshold(n, len(model.nodes), sizes, beta=beta, threshold=threshold)
    return ChowLiuRule(threshold=cut if cut.ndim else float(cut))


def _trial_links(keywords: dict[str, Any], samples: Array) -> Array:
    """The forest's edges alone. Samples come in random order, so fixed folds lose nothing."""
    dataset = read_data(samples, **{name: keywords[name] for name in keywords.keys() & _READING})
    threshold, path = (
        keywords.get("threshold"),
        ForestPath(dataset, 0, keywords.get("penalty", "chance")),
    )
    beta = _chosen_beta(dataset, keywords.get("beta"), threshold, keywords.get("folds", _FOLDS), 0)
    return path.links[path.informations >= path.thresholds(beta=beta, threshold=threshold)]


def _chosen_beta(
    dataset: Dataset, beta: Any, threshold: Any, folds: int, rng: Seed
) -> float | None:
    """``beta`` as a number, with it and ``threshold`` checked."""
    cross_validate = isinstance(beta, str)
    if cross_validate and beta != "cv":
        raise ValueError(f"beta must be a number in (0, 1) or 'cv', not {beta!r}")
    edge_threshold(1, 2, beta=0.5 if cross_validate else beta, threshold=threshold)
    folds = whole_number(folds, "folds", 2, _MOST_FOLDS)
    return cross_validated_beta(dataset, folds, rng) if cross_validate else beta


@in_trials(_as_trial)
def clthres(
    data: Any,
    *,
    beta: float | Literal["cv"] | None = None,
    threshold: float | None = None,
    folds: int = _FOLDS,
    rng: Seed = None,
    family: str | None = None,
    weights: Any = None,
    bins: Any = None,
    missing: str = "pairwise",
    pseudocount: float = 0,
    states: Any = None,
    penalty: Penalty = "chance",
) -> Tree:
    """Fit a forest: the Chow-Liu edges whose empirical information is at least ``eps_n``.

    It is consistent if ``eps_n -> 0`` and ``n eps_n / log n -> inf``. The default meets both
    conditions, and is high enough that independent columns get any edge at all in under 1% of
    data sets, whatever their number and their alphabets. With gaps, ``n`` is each pair's own.

    Parameters
    ----------
    data : data frame or 2-D array
    beta : float or "cv", optional
        Take ``eps_n = n^-beta``, with ``0 < beta < 1``. ``"cv"`` chooses it by cross-validation.
    threshold : float, optional
        Take this ``eps_n``, in nats.
    folds, rng : optional
        The number of folds for ``beta="cv"``, and the seed that deals the rows among them.
    family, weights, bins, missing, pseudocount, states : optional
        As in `chow_liu`. Whole weights count repeated rows; with others, ``n`` is the effective
        sample size ``(sum w)^2 / sum w^2``.

    Returns
    -------
    DiscreteTree or GaussianTree
        Its ``fit`` has the ``threshold`` and ``beta`` used.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), section 5.3 and theorem 5.3.

    Examples
    --------
    >>> import exponents as ex
    >>> rows = ex.DiscreteTree.symmetric({(0, 1): 0.2, (2, 3): 0.3}).sample(1000, rng=0)
    >>> ex.clthres(rows).edges
    ((0, 1), (2, 3))
    >>> ex.clthres(rows, threshold=0.15).edges
    ((0, 1),)
    """
    dataset = read_data(
        data, family=family, weights=weights, bins=bins, missing=missing, states=states
    )
    chosen = _chosen_beta(dataset, beta, threshold, folds, rng)
    return ForestPath(dataset, pseudocount, penalty).at(beta=chosen, threshold=threshold)


def clthres_path(
    data: Any,
    *,
    family: str | None = None,
    weights: Any = None,
    bins: Any = None,
    missing: str = "pairwise",
    pseudocount: float = 0,
    states: Any = None,
    penalty: Penalty = "chance",
) -> ForestPath:
    """Every forest that `clthres` can cut from the data's Chow-Liu tree, which is found once.

    Parameters
    ----------
    data : data frame or 2-D array
    family, weights, bins, missing, pseudocount, states : optional
        As in `chow_liu`.

    Returns
    -------
    ForestPath
        A sequence whose entry ``k`` is the fitted forest with ``k`` edges. It shows as a table,
        and ``at(beta=...)`` or ``at(threshold=...)`` picks a forest.

    Examples
    --------
    >>> import exponents as ex
    >>> path = ex.clthres_path(ex.DiscreteTree.chain([0.3, 0.1]).sample(1000, rng=0))
    >>> [forest.edges for forest in path]
    [(), ((1, 2),), ((0, 1), (1, 2))]
    """
    dataset = read_data(
        data, family=family, weights=weights, bins=bins, missing=missing, states=states
    )
    dataset.warn_of_constants()
    return ForestPath(dataset, pseudocount, penalty)
