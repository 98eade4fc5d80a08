"""Latent trees from data or from distances."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exponents.data.cells import listed
from exponents.data.columns import warn_of_data
from exponents.data.reader import Dataset, read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.count_kernels import table_informations
from exponents.learning.fitting import fit_forest
from exponents.learning.latent.discrete_distances import DiscreteDistances
from exponents.learning.latent.distances import CorrelationDistances, unmet_pairs
from exponents.learning.latent.em import ascend, free_parameters
from exponents.learning.latent.gaussian_em import GaussianEM
from exponents.learning.latent.likelihood_search import fit_discrete, wants_search
from exponents.learning.latent.options import MAX_STEPS, Options
from exponents.learning.latent.shape import Shape
from exponents.learning.latent.structure import learn_shape
from exponents.learning.pairs import pair_statistics
from exponents.learning.trials import in_trials
from exponents.models.discrete_tree import DiscreteTree, table_heights
from exponents.models.fit import Fit
from exponents.models.gaussian_tree import GaussianTree
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit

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
        The EM steps taken on the final shape.
    converged : bool
    searched : bool
        Whether a search by likelihood settled the shape.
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
    return functools.partial(_edges, sizes=sizes, reading=reading, options=Options(**options))


def _edges(rows: Array, sizes: Array | None, reading: dict[str, Any], options: Options) -> Any:
    if sizes is None or "weights" in reading:
        dataset = read_data(rows, **reading)
    else:  # Spins are -1 and 1; all other samples hold codes.
        dataset = Dataset.from_codes(np.maximum(rows, 0), sizes)
    pairs, distances, shape, search = _shaped(dataset, options)
    if search:
        return fit_discrete(pairs, distances, shape, search, options)[0].model.links.tolist()
    return shape.links.tolist()


@in_trials(_in_trials)
def latent_tree(
    data: Any,
    *,
    method: str = "clnj",
    hidden_states: int | None = None,
    shortest: float | None = None,
    search: bool | None = None,
    max_steps: int = MAX_STEPS,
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
        The number of states of a discrete hidden node. By default the rank that the pairs'
        tables show.
    shortest : float, optional
        Contract exactly the hidden nodes' edges that are shorter than this, with no test.
    search : bool, optional
        Whether to refine a discrete tree by its likelihood. By default that is done where the
        tests leave doubt or alphabets differ, if it is quick and ``shortest`` is not given.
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
    options = Options(method, hidden_states, shortest, search, max_steps, pseudocount)
    dataset = read_data(
        data, family=family, weights=weights, bins=bins, missing=missing, states=states
    )
    pairs, distances, shape, searched = _shaped(dataset, options)
    _warn_of_weak_data(pairs, shape)
    if dataset.family == "gaussian":
        em = GaussianEM(pairs, distances, shape)
        best = ascend(em, em.start(), options.max_steps)
    else:
        best, searched = fit_discrete(pairs, distances, shape, searched, options)
    if not best.converged:
        warn_of_data(f"EM was still improving after {best.steps:,} steps; raise max_steps")
    tree = best.model
    ends = Shape(shape.observed, tree.links, np.ones(len(tree.links))).surrogates[tree.links]
    fit = LatentFit(
        learner=method.upper(),
        rows=dataset.rows,
        rows_given=dataset.rows_given,
        total=dataset.total,
        pseudocount=options.pseudocount,
        informations=_informations(tree),
        edge_rows=pairs.rows(ends),
        log_likelihood=float(best.log_likelihood),
        parameters=free_parameters(tree),
        steps=best.steps,
        converged=best.converged,
        searched=searched,
    )
    return tree.with_fit(fit)


def _shaped(dataset: Dataset, options: Options) -> tuple[Any, Any, Shape, bool]:
    """The pair statistics, the distances, their shape, and whether it calls for a search."""
    within_limit(len(dataset.nodes), MAX_DENSE_NODES, "columns for a latent tree")
    pairs = pair_statistics(dataset)
    if dataset.family == "gaussian":
        options.refuse_discrete_only()
        gaussian = CorrelationDistances(pairs)
        return pairs, gaussian, learn_shape(gaussian, options.method, options.shortest)[0], False
    distances = DiscreteDistances(pairs, options.hidden_states)
    shape, doubtful = learn_shape(distances, options.method, options.shortest)
    return pairs, distances, shape, wants_search(distances, doubtful, options)


def _warn_of_weak_data(pairs: Any, shape: Shape) -> None:
    dataset = pairs.dataset
    # Constant and duplicate columns get the same warnings as from any other learner.
    fit_forest(pairs, shape.links[shape.links.max(1) < shape.observed])
    if len(unmet := unmet_pairs(dataset)):
        names = listed((dataset.nodes[u], dataset.nodes[v]) for u, v in unmet.tolist())
        warn_of_data(
            "some columns share too few rows to have a distance, so they count as far apart and "
            f"the shape near them may be wrong: {names}"
        )
    if dataset.total < dataset.rows / 4:
        warn_of_data(
            f"the weights sum to {dataset.total:.4g}, so the {dataset.rows:,} rows count as that "
            "many samples when edges are tested; scale the weights to the number of samples"
        )


def _informations(tree: DiscreteTree | GaussianTree) -> Array:
    children = tree.forest.children
    if isinstance(tree, GaussianTree):
        return -np.log(tree.unexplained[children]) / 2
    parents, sizes = tree.forest.parents, tree.sizes
    heights = table_heights(parents, sizes)
    above = tree.margins[parents][np.arange(tree.margins.shape[1]) < heights[:, None]]
    joints = tree.flat * above.repeat(sizes.repeat(heights))
    return table_informations(joints, heights, sizes)[children]
