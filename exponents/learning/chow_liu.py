"""The Chow-Liu tree: the maximum spanning tree of empirical mutual informations."""

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import TableLike
from exponents.data.columns import warn_of_data
from exponents.data.dataset import Dataset
from exponents.data.options import GAP_RULES, Bins, Family, States
from exponents.data.reader import read_data, table_job
from exponents.learning.fitting import fit_forest, optional_pseudocount
from exponents.learning.pairs import pair_statistics
from exponents.learning.protocol import Learner, Sample, Source, simulated_as
from exponents.learning.ranking import Penalty, best_links, checked_penalty
from exponents.learning.rule import ChowLiuRule
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import Model
from exponents.runtime.checks import one_of
from exponents.runtime.workers import limits_blas


class ChowLiuLearner(Learner):
    """`chow_liu` in trials, where only its edges count."""

    def __init__(
        self,
        *,
        penalty: object = "chance",
        pseudocount: object = None,
        missing: object = "pairwise",
        **reading: object,
    ) -> None:
        self.penalty, self.pseudocount = checked_penalty(penalty), pseudocount
        self.missing = one_of(missing, "missing", GAP_RULES)
        self.reading = {name: option for name, option in reading.items() if option is not None}

    def rule(self, source: Source) -> ChowLiuRule | None:
        return ChowLiuRule(penalty=self.penalty) if self.reads_as_drawn(source) else None

    def reads_as_drawn(self, source: Source) -> bool:
        """Whether no option changes the edges that the samples' own statistics give."""
        family = "discrete" if "bins" in self.reading else self.reading.get("family", source.family)
        optional_pseudocount(self.pseudocount, str(family))
        has_gaps = isinstance(source, Model) and source.missing_shares is not None
        if has_gaps and self.missing == "drop":
            return False
        return self.reading.keys() <= {"family", "states"} and family == source.family

    def dataset(self, sample: Sample) -> Dataset:
        return sample.dataset(missing=self.missing, allow_ranks=True, **self.reading)

    def edges(self, sample: Sample) -> list[list[int]]:
        return best_links(pair_statistics(self.dataset(sample)), self.penalty).tolist()


@simulated_as(ChowLiuLearner)
@limits_blas
def chow_liu(
    data: TableLike,
    *,
    family: Family | None = None,
    weights: ArrayLike | None = None,
    bins: Bins | None = None,
    missing: str = "pairwise",
    pseudocount: float | None = None,
    states: States | None = None,
    penalty: Penalty = "chance",
) -> DiscreteTree | GaussianTree:
    """Fit the tree that maximises the sum over edges of ``I(X_u; X_v)`` less its chance level.

    Where all pairs have the same alphabets and rows, it is the tree of greatest likelihood. Of
    pairs that tie, the first in column order wins. A constant column stays as an isolated node,
    with a warning. No matrix of all pairs is held, so memory is linear in the data.

    Parameters
    ----------
    data : data frame or 2-D array
        One row per sample. Column names become nodes, and values become state labels. NaN, None,
        ``"?"`` and blank text are gaps.
    family : {"discrete", "gaussian", "rank"}, optional
        ``"rank"`` chooses the edges by the correlations of normal scores, and fits a Gaussian
        tree with those edges to the measurements. By default measurements are ``"gaussian"``, or
        ``"rank"`` if they are plainly not Gaussian; beside categories they are cut into bins.
    weights : array_like, optional
        How many samples each row stands for.
    bins : int or dict, optional
        Cut each column of measurements at its quantiles into this many states. A dict gives a
        number of bins, or a list of cut points, to the columns that it names.
    missing : {"pairwise", "drop"}
        Each pair uses the rows that hold both; or only the rows without a gap are used.
    pseudocount : float, optional
        Added to each count of a root's states and of an edge's pairs of states; 0 keeps empty
        cells empty. By default the empty cells of a row, and no others, share up to half a
        sample. It never changes the edges.
    states : sequence or dict, optional
        The state labels of every column, or of those named, unseen states included.
    penalty : {"chance", None}
        Subtract from each pair the information that chance reaches for its own alphabets and
        rows, which is the default threshold of `clthres`. None ranks plain informations.

    Returns
    -------
    DiscreteTree or GaussianTree
        Its ``fit`` records the rows used, any bins or normal scores, and each edge's information.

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
    penalty = checked_penalty(penalty)
    with table_job(data) as table:
        dataset = read_data(
            table, family=family, weights=weights, bins=bins, missing=missing, states=states,
            allow_ranks=True,
        )  # fmt: skip
        pseudocount = optional_pseudocount(pseudocount, dataset.family)
        pairs = pair_statistics(dataset)
        links = best_links(pairs, penalty)
        if (parts := np.count_nonzero(~dataset.constant) - len(links)) > 1:
            warn_of_data(
                f"the columns fall into {parts:,} groups with too few rows in common to join "
                "them, so the result is a forest"
            )
        return fit_forest(pairs, links, pseudocount=pseudocount, penalty=penalty, raw=True)
