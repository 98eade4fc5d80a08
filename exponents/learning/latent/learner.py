"""Latent trees from data.

`structure` finds the shape from information distances, `likelihood_search` may refine it, and EM
fits the parameters.
"""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import TableLike, listed
from exponents.data.columns import warn_of_data
from exponents.data.dataset import Dataset
from exponents.data.options import Bins, Family, States
from exponents.data.reader import read_data
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import flat_informations
from exponents.learning.correlations import Correlations
from exponents.learning.fitting import empty_count, fit_forest, reading_record
from exponents.learning.latent.discrete_distances import DiscreteDistances
from exponents.learning.latent.discrete_em import DiscreteEM
from exponents.learning.latent.distances import CorrelationDistances, unmet_pairs
from exponents.learning.latent.em import EMFit, LatentTree, free_parameters, run_em
from exponents.learning.latent.gaussian_em import GaussianEM
from exponents.learning.latent.likelihood_search import fit_discrete, wants_search
from exponents.learning.latent.options import MAX_STEPS, LatentOptions
from exponents.learning.latent.shape import LatentShape
from exponents.learning.latent.structure import learn_shape
from exponents.learning.pairs import pair_statistics
from exponents.learning.protocol import Learner, Sample, simulated_as
from exponents.learning.ranking import Penalty, is_penalised
from exponents.learning.statistics import PairStatistics
from exponents.models.discrete_tree import table_heights
from exponents.models.fit import Fit
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit
from exponents.runtime.workers import limits_blas

# Weights with a smaller mean than this are probably shares, not counts.
_LEAST_MEAN_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class LatentFit(Fit):
    """How a latent tree was learnt. Its ``informations`` are those of the fitted model.

    Attributes
    ----------
    log_likelihood : float
        Of all the rows, with the hidden nodes summed out. Under ``normal_scores``, of the scores.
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


class LatentLearner(Learner):
    """`latent_tree` in trials. Only the shape counts, so EM runs only where it can change that."""

    def __init__(self, **keywords: Any) -> None:
        names = keywords.keys() & {option.name for option in fields(LatentOptions)}
        self.options = LatentOptions(**{name: keywords.pop(name) for name in names})
        self.reading = {name: option for name, option in keywords.items() if option is not None}

    def edges(self, sample: Sample) -> list[list[int]]:
        tested = _TestedShape(self._dataset(sample), self.options)
        return (tested.fit()[0].model if tested.wants_search else tested.shape).links.tolist()

    def _dataset(self, sample: Sample) -> Dataset:
        as_drawn = not self.reading.keys() & {"bins", "weights"} and sample.rows.dtype.kind != "f"
        if (
            sample.sizes is not None
            and as_drawn
            and self.reading.get("family") in (None, "discrete")
        ):
            # Spins are -1 and 1; all other samples hold codes.
            return Dataset.from_codes(np.maximum(sample.rows, 0), sample.sizes)
        return sample.dataset(allow_ranks=True, **self.reading)


@simulated_as(LatentLearner)
@limits_blas
def latent_tree(
    data: TableLike,
    *,
    method: str = "clnj",
    hidden_states: int | None = None,
    shortest: float | None = None,
    search: bool | None = None,
    max_steps: int = MAX_STEPS,
    family: Family | None = None,
    weights: ArrayLike | None = None,
    bins: Bins | None = None,
    missing: str = "pairwise",
    pseudocount: float | None = None,
    states: States | None = None,
    penalty: Penalty = "chance",
) -> LatentTree:
    """Fit a tree that may have hidden nodes, each with at least three neighbours.

    Information distances add along the paths of a tree, which fixes its shape. An edge at a
    hidden node is contracted unless its length is significantly above 0. Groups of columns with
    no significant dependence between them get separate trees. EM then fits the parameters.
    For discrete data whose tests are borderline, a local search by likelihood settles the shape.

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
        tests are borderline or alphabets differ, if it is quick and ``shortest`` is not given.
    max_steps : int
        The most EM steps; a warning says if they do not suffice.
    family, weights, bins, missing, pseudocount, states
        As in `chow_liu`.
    penalty : {"chance", None}
        Where gaps or alphabets differ, the spanning tree ranks each pair less its chance level,
        and edges are measured from well-filled columns. None uses the plain distances.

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
    options = LatentOptions(
        method, hidden_states, shortest, search, max_steps, pseudocount, penalty
    )
    dataset = read_data(
        data, family=family, weights=weights, bins=bins, missing=missing, states=states,
        allow_ranks=True,
    )  # fmt: skip
    tested = _TestedShape(dataset, options)
    _warn_of_weak_data(tested.pairs, tested.shape)
    best, searched = tested.fit()
    if not best.converged:
        warn_of_data(f"EM was still improving after {best.steps:,} steps; raise max_steps")
    empty_cells, empty_weight = 0, 0.0
    if options.pseudocount is None and isinstance(best.problem, DiscreteEM):
        empty_weight = empty_count(dataset)
        parameters, empty_cells = best.problem.without_empty_cells(best.parameters)
        best = EMFit(best.problem, parameters, best.steps, best.converged) if empty_cells else best
    tree = best.model
    fit = LatentFit(
        learner=method.upper(),
        rows=dataset.rows,
        rows_given=dataset.rows_given,
        total=dataset.total,
        pseudocount=options.pseudocount or 0.0,
        informations=_informations(tree),
        edge_rows=tested.pairs.rows(tested.shape.with_links(tree.links).surrogates[tree.links]),
        log_likelihood=float(best.log_likelihood),
        parameters=free_parameters(tree),
        steps=best.steps,
        converged=best.converged,
        searched=searched,
        penalty=penalty if is_penalised(tested.pairs, penalty) else None,
        empty_cells=empty_cells,
        empty_count=empty_weight,
        **reading_record(dataset),
    )
    return tree.with_fit(fit)


class _TestedShape:
    """The ``shape`` that the tests on distances give, and the means to fit it."""

    def __init__(self, dataset: Dataset, options: LatentOptions) -> None:
        within_limit(len(dataset.nodes), MAX_DENSE_NODES, "columns for a latent tree")
        self.pairs, self._options = pair_statistics(dataset), options
        self._distances: CorrelationDistances | DiscreteDistances
        if isinstance(self.pairs, Correlations):
            options.refuse_discrete_only()
            self._distances = CorrelationDistances(self.pairs, options.penalty)
        else:
            self._distances = DiscreteDistances(self.pairs, options.hidden_states, options.penalty)
        self.shape, borderline = learn_shape(self._distances, options.method, options.shortest)
        self.wants_search = isinstance(self._distances, DiscreteDistances) and wants_search(
            self._distances, borderline, options
        )

    def fit(self) -> tuple[EMFit, bool]:
        """The best fit, and whether a search by likelihood settled its shape."""
        distances, options = self._distances, self._options
        if isinstance(distances, DiscreteDistances):
            return fit_discrete(distances, self.shape, self.wants_search, options)
        em = GaussianEM(distances.pairs, distances, self.shape)
        return run_em(em, em.start(), options.max_steps), False


def _warn_of_weak_data(pairs: PairStatistics, shape: LatentShape) -> None:
    dataset = pairs.dataset
    # Constant and duplicate columns get the same warnings as from any other learner.
    fit_forest(pairs, shape.links[shape.links.max(1) < shape.observed])
    if len(unmet := unmet_pairs(dataset)):
        names = listed((dataset.nodes[u], dataset.nodes[v]) for u, v in unmet.tolist())
        warn_of_data(
            "some columns share too few rows to have a distance, so they count as far apart and "
            f"the shape near them may be wrong: {names}"
        )
    if dataset.total < dataset.rows * _LEAST_MEAN_WEIGHT:
        warn_of_data(
            f"the weights sum to {dataset.total:.4g}, so the {dataset.rows:,} rows count as that "
            "many samples when edges are tested; scale the weights to the number of samples"
        )


def _informations(fitted: LatentTree) -> Array:
    children = fitted.forest.children
    if fitted.is_gaussian:
        return -np.log(fitted.as_gaussian_tree().unexplained[children]) / 2
    tree = fitted.as_discrete_tree()
    parents, sizes = tree.forest.parents, tree.sizes
    heights = table_heights(parents, sizes)
    above = tree.margins[parents][np.arange(tree.margins.shape[1]) < heights[:, None]]
    joints = tree.flat * above.repeat(sizes.repeat(heights))
    return flat_informations(joints, heights, sizes)[children]
