"""The scikit-learn face of discriminative trees."""

import itertools
import math
import numbers
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from exponents.data.cells import require_few_cells
from exponents.data.dataset import Dataset
from exponents.data.reader import read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.discriminative.classes import Background
from exponents.learning.discriminative.features import UNSEEN_RULES, read_features
from exponents.learning.discriminative.rounds import PairLearner, PairRounds, coupled
from exponents.learning.discriminative.selection import calibrated_rounds, selected_rounds
from exponents.models.inference import row_log_likelihoods
from exponents.runtime.checks import one_of, real_number, whole_number, within_limit
from exponents.runtime.workers import limits_blas

_MOST_CLASSES = 200
_ODDS_AT_ONCE = 2**22


class DiscriminativeTrees(ClassifierMixin, BaseEstimator):
    """Classify by the likelihood ratio of trees that are learnt to tell the classes apart.

    By default, cross-validation inside `fit` chooses among naive Bayes, Chow-Liu forests and
    trees, and a discriminative forest, and calibrates the probabilities. Features that say
    nothing give the base rate. No random numbers are needed, and gaps are summed out.

    With ``max_edges``, ``edge_cost``, ``n_rounds`` or ``calibrate=False``, every pair of classes
    gets the thesis's trees. For empirical distributions ``p`` and ``q``, the trees ``P`` and ``Q``
    keep their class's pairs on their edges and maximise ``sum (p - q) log(P / Q)``. So ``P`` is
    the maximum spanning tree of ``(E_p - E_q)[log p_uv / (p_u p_v)]``, and ``Q`` likewise.

    Parameters
    ----------
    max_edges : int, optional
        Learn forests of at most this many edges, each of positive gain. With 0 this is naive Bayes.
    edge_cost : float, optional
        Learn forests whose edges each gain more than this many nats.
    n_rounds : int
        More than 1 joins up to this many pairs of trees by Real AdaBoost.
    calibrate : bool
        False gives the thesis's classifier: Bayes's rule on trees that span all features, unless
        a size is given. Nothing is held out or allowed for chance, so it is overconfident.
    smoothing : float
        The number of imaginary rows added to a class of typical size; others get them in
        proportion. Their features are independent, and spread as in all classes together.
    family, bins
        As in `chow_liu`. Measurements beside categories are binned.
    unseen : {"warn", "gap", "error"}
        A discrete value that training never showed is a gap, with or without a warning, or is
        refused.

    Attributes
    ----------
    classes_ : ndarray
        The labels that have rows of positive weight.
    family_ : str
    rounds_ : dict
        Maps each pair of labels to its list of rounds. A round has the models ``first`` and
        ``second``, and adds ``weight * (log first(x) - log second(x) + offset)`` to the log odds.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), chapter 6: eq. 6.16 and algorithms 1 and 2.

    Examples
    --------
    >>> import numpy as np
    >>> import exponents as ex
    >>> alike, unlike = ex.GaussianTree.chain([0.9, 0.5]), ex.GaussianTree.chain([-0.9, 0.5])
    >>> X = np.vstack([alike.sample(500, rng=0), unlike.sample(500, rng=1)])
    >>> trees = ex.DiscriminativeTrees(max_edges=1).fit(X, ["alike"] * 500 + ["unlike"] * 500)
    >>> trees.predict([[1, 1, 0], [1, -1, np.nan]]).tolist()
    ['alike', 'unlike']
    >>> trees.rounds_["alike", "unlike"][0].first.edges
    ((0, 1),)
    """

    # Classifiers that the first release pickled lack the attribute, and were not calibrated.
    calibrate: bool = False

    def __init__(
        self,
        *,
        max_edges: int | None = None,
        edge_cost: float | None = None,
        n_rounds: int = 1,
        calibrate: bool = True,
        smoothing: float = 1.0,
        family: str | None = None,
        bins: int | Mapping[Hashable, int | Sequence[float]] | None = None,
        unseen: str = "warn",
    ) -> None:
        self.max_edges = max_edges
        self.edge_cost = edge_cost
        self.n_rounds = n_rounds
        self.calibrate = calibrate
        self.smoothing = smoothing
        self.family = family
        self.bins = bins
        self.unseen = unseen

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.categorical = self.family == "discrete"
        return tags

    @limits_blas
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the trees, and unless told otherwise choose their size and calibrate them.

        Parameters
        ----------
        X : data frame or 2-D array
            One row per sample, read as by `chow_liu`.
        y : array_like
            Each row's class.
        sample_weight : array_like, optional
            The number of samples that each row stands for.

        Returns
        -------
        DiscriminativeTrees
            This classifier.
        """
        limits, smoothing = self._limits(), real_number(self.smoothing, "smoothing", 1e-100, 1e100)
        one_of(self.unseen, "unseen", UNSEEN_RULES)
        if not isinstance(self.calibrate, bool | np.bool_):
            raise ValueError(f"calibrate must be True or False, not {self.calibrate!r}")
        X, y = validate_data(self, _table(X), y, skip_check_array=True)
        labels, codes = np.unique(_labels(y), return_inverse=True)
        check_consistent_length(X, codes)
        _require_classes(labels)
        dataset = self._read(X, sample_weight)
        codes = codes[dataset.kept]
        present = np.flatnonzero(np.bincount(codes))
        _require_classes(labels[present])
        if self.calibrate and (worth := dataset.sample_worth) != 1:
            dataset = dataset.with_weights(dataset.row_weights * worth)
        classes = [dataset.take(codes == code) for code in present]
        learner = PairLearner(Background.of(dataset, smoothing), *limits, bool(self.calibrate))
        rounds = self._learn(learner, classes)
        self.classes_, self.family_ = labels[present], dataset.family
        self._constant = dataset.constant
        names = self.classes_.tolist()
        self.rounds_ = {(names[i], names[j]): each for (i, j), each in rounds.items()}
        return self

    def _learn(self, learner: PairLearner, classes: list[Dataset]) -> PairRounds:
        if not self.calibrate:
            return learner.all_pairs(classes)
        if self.max_edges is None and self.edge_cost is None and learner.n_rounds == 1:
            return selected_rounds(classes, learner.background)
        return calibrated_rounds(classes, learner)

    def _limits(self) -> tuple[int | None, float, int]:
        """The most edges, the gain that an edge must exceed, and the most rounds."""
        most = None if self.max_edges is None else whole_number(self.max_edges, "max_edges", 0)
        n_rounds = whole_number(self.n_rounds, "n_rounds")
        if self.edge_cost is None:
            return most, -math.inf if most is None else 0.0, n_rounds
        if not (isinstance(self.edge_cost, numbers.Real) and float(self.edge_cost) >= 0):
            raise ValueError(f"edge_cost must be a number of at least 0, not {self.edge_cost!r}")
        return most, float(self.edge_cost), n_rounds

    def _read(self, X: ArrayLike, weights: ArrayLike | None) -> Dataset:
        # scikit-learn pairs weights with rows by position, whatever their index.
        weights = None if weights is None else np.asarray(weights)
        try:
            return read_data(X, family=self.family, weights=weights, bins=self.bins)
        except TypeError as error:
            message = f"each cell of the X argument must be a string, a number or a gap: {error}"
            raise TypeError(message) from None

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of `predict_proba`, which stays right where that underflows.

        Parameters
        ----------
        X : data frame or 2-D array
            Rows with the features of `fit`, in the same order.

        Returns
        -------
        ndarray
            One row per sample, and one column per entry of ``classes_``.
        """
        check_is_fitted(self, "rounds_")
        X = validate_data(self, _table(X), reset=False, skip_check_array=True)
        tree = next(iter(self.rounds_.values()))[0].first
        evidence = read_features(tree, X, one_of(self.unseen, "unseen", UNSEEN_RULES))
        if tree.is_gaussian and self._constant.any():
            evidence = np.where(self._constant, np.nan, evidence)  # They have no scale to go by.
        return np.concatenate([coupled(odds) for odds in self._log_odds(evidence)])

    def _log_odds(self, evidence: Array) -> Iterator[Array]:
        size = len(self.classes_)
        every_round = itertools.chain.from_iterable(self.rounds_.values())
        trees = {id(tree): tree for each in every_round for tree in (each.first, each.second)}
        step = max(1, _ODDS_AT_ONCE // max(size**2, len(trees), evidence.shape[1]))
        for rows in np.split(evidence, range(step, len(evidence), step)):
            odds = np.zeros((size, size, len(rows)))
            # By default a class has one tree, which serves in all its pairs.
            logs = {key: row_log_likelihoods(tree, rows) for key, tree in trees.items()}
            for i, j, rounds in zip(*np.triu_indices(size, 1), self.rounds_.values(), strict=True):
                with np.errstate(invalid="ignore"):
                    for each in rounds:
                        odds[i, j] += each.combined(logs[id(each.first)], logs[id(each.second)])
                odds[j, i] = -odds[i, j]
            if not np.isfinite(odds).all():
                raise ValueError("a row lies so far from the training data that its odds overflow")
            yield odds

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability.

        Parameters
        ----------
        X : data frame or 2-D array

        Returns
        -------
        ndarray
            One row per sample, and one column per entry of ``classes_``.
        """
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: ArrayLike) -> Array:
        """For two classes the log odds of the second; for more, each class's log probability.

        Parameters
        ----------
        X : data frame or 2-D array

        Returns
        -------
        ndarray
            One entry a sample, or one row.
        """
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class of each row.

        Parameters
        ----------
        X : data frame or 2-D array

        Returns
        -------
        ndarray
            Entries of ``classes_``.
        """
        likeliest = self.predict_log_proba(X).argmax(1)
        return self.classes_[likeliest]


def _table(X: ArrayLike) -> ArrayLike:
    """A frame as it is, so that its columns keep their types; anything else as a 2-D array."""
    if hasattr(X, "columns") or np.ma.isMaskedArray(X):
        return X
    if isinstance(X, list | tuple):
        require_few_cells(X, "X")
        X = np.array(X, dtype=object)
    return check_array(X, dtype=None, accept_sparse="csr", ensure_all_finite=False)


def _labels(given: ArrayLike) -> Array:
    import pandas as pd

    y: Array = column_or_1d(given, warn=True)
    if (gaps := pd.isna(y)).any() or (y.dtype.kind == "f" and (gaps := np.isinf(y)).any()):
        raise ValueError(f"y contains NaN, infinity or a gap in row {gaps.argmax()}; drop that row")
    check_classification_targets(y)
    return y


def _require_classes(labels: Array) -> None:
    if len(labels) < 2:
        raise ValueError(
            f"the rows that count hold only one class, {labels.tolist()}; telling classes apart "
            "needs at least two, and chow_liu fits a tree to one"
        )
    within_limit(len(labels), _MOST_CLASSES, "classes")
