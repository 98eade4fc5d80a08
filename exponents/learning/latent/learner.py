"""Latent trees from data or from distances."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import Correlations
from exponents.learning.fitting import checked_pseudocount, fit_forest
from exponents.learning.latent.discrete_distances import DiscreteDistances
from exponents.learning.latent.discrete_em import DiscreteEM
from exponents.learning.latent.distances import GaussianDistances, gaussian_distances
from exponents.learning.latent.em import ascend, free_parameters
from exponents.learning.latent.gaussian_em import GaussianEM
from exponents.learning.latent.search import can_search, likelier
from exponents.learning.latent.shape import Shape
from exponents.learning.latent.structure import METHODS, learn_shape
from exponents.learning.pairs import pair_statistics
from exponents.learning.trials import in_trials
from exponents.models.columns import warn_of_data
from exponents.models.data import Dataset, read_data
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.fit import Fit
from exponents.models.gaussian_tree import GaussianTree
from exponents.runtime.checks import (
    MAX_DENSE_NODES,
    one_of,
    real_number,
    whole_number,
    within_limit,
)

_MAX_STEPS = 3000
_READING = ("family", "weights", "bins", "missing", "states")


@dataclass(frozen=True, eq=False)
class LatentFit(Fit):
    """How a latent tree was learnt. Its ``informations`` are those of the fitted model.

    Attributes
    ----------
    log_likelihood : float
        Of all the rows, with the hidden nodes summed out.
    parameters : int
        The number of free parameters.
    steps : int
        The EM steps taken.
    converged : bool
    searched : bool
        Whether the distances left doubt, so that the likelihood settled the shape.
    """

    log_likelihood: float
    parameters: int
    steps: int
    converged: bool
    searched: bool

    @property
    def bic(self) -> float:
        """``log_likelihood - parameters * log(n) / 2``; higher is better."""
        return self.log_likelihood - self.parameters * math.log(self.total) / 2

    def __str__(self) -> str:
        return (
            f"{super().__str__()}; log-likelihood {self.log_likelihood:,.1f}, BIC {self.bic:,.1f}"
        )


def _in_trials(model: Any, n: int, **options: Any) -> Any:
    """Only the shape is judged, so EM runs only where it can change the shape."""
    reading = {name: options.pop(name) for name in _READING if name in options}
    sizes = None
    if "bins" not in reading and reading.setdefault("family", model.family) == "discrete":
        sizes = model.sizes[model.positions(model.observed)] if model.hidden else model.sizes
    return functools.partial(_edges, sizes=sizes, reading=reading, options=options)


def _edges(rows: Array, sizes: Array | None, reading: dict[str, Any], options: Any) -> Any:
    method, shortest = options.get("method", "clnj"), options.get("shortest")
    check_options(method, shortest)
    if sizes is None or "weights" in reading:
        dataset = read_data(rows, **reading)
    else:  # Spins are -1 and 1; all other samples hold codes.
        dataset = Dataset.from_codes(np.maximum(rows, 0), sizes)
    pairs, distances = _distances(dataset, options.get("hidden_states"))
    shape, doubtful = learn_shape(distances, method, shortest)
    if not (doubtful and can_search(dataset)):
        return shape.links.tolist()
    em = DiscreteEM(pairs, shape, distances.states, options.get("pseudocount", 0))
    steps = options.get("max_steps", _MAX_STEPS)
    best = likelier(ascend(em, em.start(), steps), shape, em, distances, method, steps)
    return best.model.links.tolist()


@in_trials(_in_trials)
def latent_tree(
    data: Any,
    *,
    method: str = "clnj",
    hidden_states: int | None = None,
    shortest: float | None = None,
    max_steps: int = _MAX_STEPS,
    family: str | None = None,
    weights: Any = None,
    bins: Any = None,
    missing: str = "pairwise",
    pseudocount: float = 0,
    states: Any = None,
) -> DiscreteTree | GaussianTree:
    """Fit a tree that may have hidden nodes, each with at least three neighbours.

    Information distances add along the paths of a tree, which fixes its shape. An edge at a
    hidden node is contracted unless its length is significantly above 0. Groups of columns with
    no significant dependence between them get separate trees. EM then fits the parameters.
    For discrete data whose tests leave doubt, a local search by likelihood settles the shape.

    Parameters
    ----------
    data : data frame or 2-D array
    method : {"clnj", "clrg", "nj", "rg"}
        Neighbour joining or recursive grouping, on all columns or, after "cl", on each
        neighbourhood of their minimum spanning tree.
    hidden_states : int, optional
        The number of states of a discrete hidden node, at most that of any column. By default
        the rank that the pairs' tables show.
    shortest : float, optional
        Contract exactly the hidden nodes' edges that are shorter than this, with no test.
    max_steps : int
        The most EM steps; a warning says if they do not suffice.
    family, weights, bins, missing, pseudocount, states
        As in `chow_liu`.

    Returns
    -------
    DiscreteTree or GaussianTree
        Its ``hidden`` nodes, "h1", "h2" and so on, follow the columns in ``nodes``. Its ``fit``
        has ``log_likelihood``, ``parameters`` and ``bic``.

    References
    ----------
    M. J. Choi, V. Y. F. Tan, A. Anandkumar and A. S. Willsky, Learning latent tree graphical
    models, JMLR 12 (2011).

    Examples
    --------
    >>> import exponents as ex
    >>> star = ex.GaussianTree({("cause", leaf): 0.8 for leaf in range(4)}, hidden=["cause"])
    >>> fitted = ex.latent_tree(star.sample(2000, rng=0))
    >>> fitted.hidden, fitted.edges
    (('h1',), ((0, 'h1'), (1, 'h1'), (2, 'h1'), (3, 'h1')))
    """
    check_options(method, shortest)
    max_steps = whole_number(max_steps, "max_steps")
    dataset = read_data(
        data, family=family, weights=weights, bins=bins, missing=missing, states=states
    )
    pseudocount = checked_pseudocount(pseudocount, dataset.family)
    pairs, distances = _distances(dataset, hidden_states)
    shape, doubtful = learn_shape(distances, method, shortest)
    # Constant and duplicate columns get the same warnings as from any other learner.
    fit_forest(pairs, shape.links[shape.links.max(1) < shape.observed])
    if dataset.family == "gaussian":
        em: Any = GaussianEM(pairs, distances, shape)
    else:
        em = DiscreteEM(pairs, shape, distances.states, pseudocount)
    best = ascend(em, em.start(), max_steps)
    searched = doubtful and can_search(dataset)
    if searched:
        best = likelier(best, shape, em, distances, method, max_steps)
    if not best.converged:
        warn_of_data(f"EM was still improving after {best.steps:,} steps; raise max_steps")
    tree = best.model
    ends = Shape(shape.observed, tree.links, np.ones(len(tree.links))).surrogates[tree.links]
    facts = method.upper(), dataset.rows, dataset.rows_given, dataset.total, pseudocount
    edges = _informations(tree), pairs.rows(ends)
    scores = best.log_likelihood, free_parameters(tree), best.steps, best.converged, searched
    return tree.with_fit(LatentFit(*facts, *edges, *scores))


def check_options(method: str, shortest: float | None) -> None:
    one_of(method, "method", METHODS)
    if shortest is not None and real_number(shortest, "shortest") < 0:
        raise ValueError(f"shortest is a length, so it cannot be {shortest!r}")


def _distances(dataset: Dataset, hidden_states: int | None) -> tuple[Any, Any]:
    """The pair statistics and the distances."""
    within_limit(len(dataset.nodes), MAX_DENSE_NODES, "columns for a latent tree")
    pairs = pair_statistics(dataset)
    if not isinstance(pairs, Correlations):
        if hidden_states is not None:
            hidden_states = whole_number(hidden_states, "hidden_states", 2)
        return pairs, DiscreteDistances(pairs, hidden_states)
    if hidden_states is not None:
        raise ValueError("hidden_states is for discrete data, but these data are Gaussian")
    rho = pairs.correlation_matrix()
    return pairs, GaussianDistances(gaussian_distances(rho), dataset.total, rho, pairs)


def _informations(tree: DiscreteTree | GaussianTree) -> Array:
    children = tree.forest.children
    if isinstance(tree, GaussianTree):
        return -np.log(tree.unexplained[children]) / 2
    return np.array([tree.information_at(link) for link in tree.links.tolist()])
