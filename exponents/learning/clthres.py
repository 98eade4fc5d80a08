"""CLThres: the Chow-Liu tree without its weak edges."""

from typing import Literal

from numpy.typing import ArrayLike

from exponents.data.cells import TableLike
from exponents.data.dataset import Dataset
from exponents.data.options import Bins, Family, States
from exponents.data.reader import read_data, table_job
from exponents.learning.chow_liu import ChowLiuLearner
from exponents.learning.cross_validation import cross_validated_beta
from exponents.learning.forest_path import ForestPath
from exponents.learning.protocol import Sample, Source, simulated_as
from exponents.learning.ranking import Penalty
from exponents.learning.rule import ChowLiuRule
from exponents.learning.thresholds import checked_cut
from exponents.models.model import Seed
from exponents.models.tree import Tree
from exponents.runtime.checks import whole_number
from exponents.runtime.workers import limits_blas

_FOLDS, _MOST_FOLDS = 5, 1000


class _ThresholdChoice:
    """The checked arguments that choose ``eps_n``."""

    def __init__(self, beta: object, threshold: object, folds: object) -> None:
        self.cross_validates = isinstance(beta, str)
        if self.cross_validates and beta != "cv":
            raise ValueError(f"beta must be a number in (0, 1) or 'cv', not {beta!r}")
        # Any beta serves to refuse a threshold beside "cv".
        self.beta, self.threshold = checked_cut(0.5 if self.cross_validates else beta, threshold)
        self.folds = whole_number(folds, "folds", 2, _MOST_FOLDS)

    def beta_for(self, dataset: Dataset, penalty: Penalty, rng: Seed) -> float | None:
        if self.cross_validates:
            return cross_validated_beta(dataset, self.folds, rng, penalty)
        return self.beta


class ClthresLearner(ChowLiuLearner):
    """`clthres` in trials. Samples come in random order, so fixed folds lose nothing."""

    def __init__(
        self,
        *,
        beta: object = None,
        threshold: object = None,
        folds: object = _FOLDS,
        rng: Seed = None,
        **options: object,
    ) -> None:
        super().__init__(**options)
        self.choice = _ThresholdChoice(beta, threshold, folds)

    def rule(self, source: Source) -> ChowLiuRule | None:
        if not self.reads_as_drawn(source) or self.choice.cross_validates:
            return None
        return ChowLiuRule.clthres(self.choice.beta, self.choice.threshold, self.penalty)

    def edges(self, sample: Sample) -> list[list[int]]:
        path = ForestPath(self.dataset(sample), penalty=self.penalty)
        beta = self.choice.beta_for(path.dataset, self.penalty, rng=0)
        return path.links[path.kept(beta=beta, threshold=self.choice.threshold)].tolist()


@simulated_as(ClthresLearner)
@limits_blas
def clthres(
    data: TableLike,
    *,
    beta: float | Literal["cv"] | None = None,
    threshold: float | None = None,
    folds: int = _FOLDS,
    rng: Seed = None,
    family: Family | None = None,
    weights: ArrayLike | None = None,
    bins: Bins | None = None,
    missing: str = "pairwise",
    pseudocount: float | None = None,
    states: States | None = None,
    penalty: Penalty = "chance",
) -> Tree:
    """Fit a forest: the Chow-Liu edges whose empirical information is at least ``eps_n``.

    It is consistent if ``eps_n -> 0`` and ``n eps_n / log n -> inf``. The default meets both
    conditions, and is high enough that independent columns get any edge at all in under 1% of
    data sets, whatever their number and their alphabets. With gaps, ``n`` is each pair's own.

    Parameters
    ----------
    data : data frame or 2-D array
        One row per sample, read as in `chow_liu`.
    beta : float or "cv", optional
        Take ``eps_n = n^-beta``, with ``0 < beta < 1``. ``"cv"`` chooses it by cross-validation.
    threshold : float, optional
        Take this ``eps_n``, in nats.
    folds, rng : optional
        The number of folds for ``beta="cv"``, and the seed that deals the rows among them.
    family, weights, bins, missing, pseudocount, states, penalty : optional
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
    choice = _ThresholdChoice(beta, threshold, folds)
    with table_job(data) as table:
        dataset = read_data(
            table, family=family, weights=weights, bins=bins, missing=missing, states=states,
            allow_ranks=True,
        )  # fmt: skip
        path = ForestPath(dataset, pseudocount, penalty)
        return path.at(beta=choice.beta_for(dataset, penalty, rng), threshold=choice.threshold)


@limits_blas
def clthres_path(
    data: TableLike,
    *,
    family: Family | None = None,
    weights: ArrayLike | None = None,
    bins: Bins | None = None,
    missing: str = "pairwise",
    pseudocount: float | None = None,
    states: States | None = None,
    penalty: Penalty = "chance",
) -> ForestPath:
    """Every forest that `clthres` can cut from the data's Chow-Liu tree, which is found once.

    Parameters
    ----------
    data : data frame or 2-D array
        One row per sample, read as in `chow_liu`.
    family, weights, bins, missing, pseudocount, states, penalty : optional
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
    with table_job(data) as table:
        dataset = read_data(
            table, family=family, weights=weights, bins=bins, missing=missing, states=states,
            allow_ranks=True,
        )  # fmt: skip
        dataset.warn_of_constants()
        return ForestPath(dataset, pseudocount, penalty)
