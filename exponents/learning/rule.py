"""Learners that take the maximum spanning tree of a score for each pair."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import TableLike
from exponents.data.labels import Node, Pair
from exponents.data.options import Bins, Family, States
from exponents.data.reader import read_data, table_job
from exponents.formulas.arithmetic import Array
from exponents.learning.rule_fit import fitted_forest, learnt_forest
from exponents.learning.thresholds import edge_threshold
from exponents.models.constraints import EdgeConstraints, checked_constraints
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import Model
from exponents.models.scores import NAMED_SCORES, Score, require_meaning
from exponents.runtime.checks import one_of
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    from exponents.learning.protocol import Sample, Source


@dataclass(frozen=True)
class ChowLiuRule:
    """A learner that takes the maximum spanning tree of a score, and may drop its weak edges.

    Call it on data, or pass it as ``learner`` to `error_exponent`, `error_probability`, `simulate`
    or `sample_size`. Its trials run from sufficient statistics. With no arguments it is Chow-Liu
    as the theory describes it.

    Parameters
    ----------
    threshold : float, array_like or "chance"
        The score that an edge needs to stay: one number, or a matrix with one for each pair of
        columns. For informations it is in nats, and may be the level that chance reaches, as in
        `clthres`. A mean product ``m`` counts as ``-log(1 - m^2) / 2`` nats.
    raw_products : bool
        The same as ``score="product"``.
    score : {"information", "agreement", "sign", "product"} or callable
        ``"agreement"`` is the share of rows in which two discrete nodes have the same label.
        ``"sign"`` is the size of the mean product of their signs: those of Gaussians about their
        means, or two states as -1 and +1. ``"product"`` is the size of the mean product of
        Gaussians whose means and variances are known. A function ``lambda Q, u, v: ...`` returns a
        SymPy expression of the empirical distribution ``Q``, as in `sanov`, for two node labels.
    required, forbidden : list of pairs
        Edges that the tree must have, and that it may not have, as pairs of node labels.
    beta : float, optional
        Take the threshold ``n^-beta``.
    penalty : {None, "chance"}
        With ``"chance"``, rank pairs by information less their chance level, as `chow_liu` does.

    Raises
    ------
    ValueError
        If the required edges hold a cycle or, once the nodes are known, the forbidden ones a cut.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), sections 2.5.2 and 5.3. Agreement counts are from his
    talk on work with Tandon and Zhu, "Learning tree models in noise" (2021), slide 9.

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.DiscreteTree.chain([0.2, 0.2])
    >>> rule = ex.ChowLiuRule(score="agreement")
    >>> rule(chain.sample(500, rng=0)).edges
    ((0, 1), (1, 2))
    >>> forest = ex.GaussianTree({(0, 1): 0.8, (2, 3): 0.8})
    >>> ex.simulate(forest, 500, 1000, learner=ex.ChowLiuRule(threshold=0.1), rng=0).errors
    0
    """

    threshold: ArrayLike | Literal["chance"] = 0.0
    raw_products: bool = False
    _: dataclasses.KW_ONLY
    score: Score = "information"
    required: Iterable[Pair] = ()
    forbidden: Iterable[Pair] = ()
    beta: float | None = None
    penalty: Literal["chance"] | None = None

    thread_safe = True

    def __post_init__(self) -> None:
        self._check_score()
        required, forbidden = checked_constraints(self.required, self.forbidden)
        vars(self).update(required=required, forbidden=forbidden)
        if self.penalty is not None:
            one_of(self.penalty, "penalty", ("chance",))
        if not self.thresholds_at_chance:
            least = np.asarray(self.threshold)
            if least.dtype.kind not in "iufO" or not (least.astype(float) >= 0).all():
                raise ValueError(
                    f"threshold must be 'chance', or numbers of at least 0, not {self.threshold!r}"
                )
        if self.beta is not None:
            edge_threshold(1, 2, beta=self.beta, threshold=1 if self._has_threshold else None)
        if not self.by_information and (self.penalty or self.beta or self.thresholds_at_chance):
            raise ValueError(
                "penalty, beta and threshold='chance' are levels of information; with another "
                "score, threshold must be a number"
            )

    def _check_score(self) -> None:
        if not callable(self.score) and self.score not in NAMED_SCORES:
            raise ValueError(
                f"score must be one of {', '.join(map(repr, NAMED_SCORES))}, or a function "
                f"lambda Q, u, v: ..., not {self.score!r}"
            )
        if not isinstance(self.raw_products, int | np.bool_):
            raise TypeError(f"raw_products must be True or False, not {self.raw_products!r}")
        if self.raw_products and self.score not in ("information", "product"):
            raise ValueError("raw_products=True means score='product', so give no other score")
        if self.raw_products or self.score == "product":
            vars(self).update(score="product", raw_products=True)

    def __repr__(self) -> str:
        given = {
            field.name: value
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) is not field.default
            and not (isinstance(value, str | tuple | float) and value == field.default)
        }
        given.pop("raw_products", None)
        return f"ChowLiuRule({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    @limits_blas
    def __call__(
        self,
        data: TableLike,
        *,
        family: Family | None = None,
        weights: ArrayLike | None = None,
        bins: Bins | None = None,
        missing: str = "pairwise",
        pseudocount: float | None = None,
        states: States | None = None,
    ) -> DiscreteTree | GaussianTree:
        """Choose the edges by the rule, and fit their parameters as `chow_liu` does.

        Measurements count as standardised already, unless they plainly are not. Then their own
        means and standard deviations serve, or for signs their medians.

        Parameters
        ----------
        data : data frame or 2-D array
            One row per sample. With gaps, each pair is scored on the rows that hold both its nodes.
        family, weights, bins, missing, pseudocount, states : optional
            As in `chow_liu`. Only informations turn to normal scores by default.

        Returns
        -------
        DiscreteTree or GaussianTree

        Examples
        --------
        >>> import exponents as ex
        >>> chain = ex.GaussianTree({("a", "b"): 0.8, ("b", "c"): 0.7})
        >>> frame = chain.sample(500, frame=True, rng=0)
        >>> ex.ChowLiuRule(score="sign", forbidden=[("b", "c")])(frame).edges
        (('a', 'b'), ('a', 'c'))
        """
        with table_job(data) as table:
            read = functools.partial(
                read_data, table, family=family, weights=weights, missing=missing, states=states,
                allow_ranks=self.by_information or family is not None,
            )  # fmt: skip
            dataset = read(bins=bins)
            if self.score == "sign" and bins is None and dataset.bin_medians:
                dataset = read(bins=dict.fromkeys(dataset.bin_medians, 2))
            return fitted_forest(self, dataset, pseudocount)

    @classmethod
    def clthres(
        cls,
        beta: float | None = None,
        threshold: float | None = None,
        penalty: Literal["chance"] | None = "chance",
    ) -> Self:
        """The rule that `clthres` follows with these arguments."""
        edge_threshold(1, 2, beta=beta, threshold=threshold)
        if beta is not None:
            return cls(beta=beta, penalty=penalty)
        return cls("chance" if threshold is None else threshold, penalty=penalty)

    @property
    def thresholds_at_chance(self) -> bool:
        """Whether each pair's threshold is its chance level."""
        return isinstance(self.threshold, str) and self.threshold == "chance"

    @property
    def _has_threshold(self) -> bool:
        return self.thresholds_at_chance or bool(np.any(self.threshold))

    @property
    def spans(self) -> bool:
        """Whether it drops no edge, and so always returns a spanning tree."""
        return self.beta is None and not self._has_threshold

    @property
    def by_information(self) -> bool:
        """Whether it ranks pairs by their empirical information, with or without the penalty."""
        return self.score == "information"

    @property
    def is_plain(self) -> bool:
        """Whether it ranks by information, with no edge required or forbidden."""
        return self.by_information and not (self.required or self.forbidden)

    def constraints(self, nodes: Sequence[Node]) -> EdgeConstraints:
        """The required and forbidden edges as positions in ``nodes``, if a tree can meet them."""
        return EdgeConstraints.among(nodes, tuple(self.required), tuple(self.forbidden))

    def by_name(self, model: Model) -> Self:
        """The same rule with a named score, where its function ranks the pairs as one does."""
        if not callable(self.score) or not self.spans:
            return self
        from exponents.models.traced_score import TracedScore

        name = TracedScore.of(self.score, model).name()
        return self if name is None else dataclasses.replace(self, score=name)

    def fixed_thresholds(self, d: int) -> Array:
        """The part of each pair's threshold that does not vanish as ``n`` grows, as a matrix."""
        least = np.asarray(0 if self.thresholds_at_chance else self.threshold, dtype=float)
        if (least.ndim and not set(least.shape) <= {1, d}) or least.ndim > 2:
            raise ValueError(
                f"threshold must be a number or a {d} by {d} matrix, not {least.shape}"
            )
        return np.broadcast_to(least, (d, d))

    def least_scores(self, d: int) -> Array:
        """`fixed_thresholds` in the unit of the score."""
        least = self.fixed_thresholds(d)
        return np.sqrt(-np.expm1(-2 * least)) if self.raw_products else least

    def rule(self, source: "Source") -> Self:
        """As a `Learner`, it is its own rule. It refuses a source that it cannot learn."""
        if self.is_plain:
            return self
        if not isinstance(source, Model):
            self.constraints(source.nodes)
            return self
        self.constraints(source.observed)
        states = {node: source.states[node] for node in source.observed if source.is_discrete}
        require_meaning(self.score, source.is_gaussian, states)
        return self

    def exponent(self, model: Model) -> None:
        """As a `Learner`, it leaves its exponent to the theory of crossovers."""

    def edges(self, sample: "Sample") -> list[list[int]]:
        """As a `Learner`, its edges in one trial's rows."""
        dataset, places = sample.labelled_dataset(standardised=not callable(self.score))
        return places[learnt_forest(self, dataset).links].tolist()
