"""What the simulator asks of a learner.

A user passes `chow_liu`, a ``functools.partial`` of it, a `ChowLiuRule` or any function of the
samples. `as_learner` turns each into a `Learner`, which answers two questions: is it a rule on the
statistics of pairs, so that trials need no rows and the theory may apply; and if not, which edges
does it find in these rows? One that is no rule may also know its own error exponent.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.reader import read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.ising.ensemble import IsingEnsemble
from exponents.models.model import Model
from exponents.results.result import Result

#: What a trial draws its samples from. An ensemble gives a fresh model each time.
Source: TypeAlias = Model | IsingEnsemble
Function = TypeVar("Function", bound=Callable[..., object])


@dataclass(frozen=True, eq=False)
class Sample:
    """One trial's data, with what a built-in learner is told about them.

    Attributes
    ----------
    rows : ndarray
        ``model.sample(n)``, with its columns shuffled so that their order tells nothing.
    columns : ndarray
        Where each column stood before the shuffle.
    family : str
    sizes : ndarray or None
        The number of states of each column of ``rows``; None for measurements.
    model : Model, optional
        Where the rows come from. A rule reads from it the labels, and any units that it knows.
    """

    rows: Array
    columns: Array
    family: str
    sizes: Array | None
    model: Model | None = None

    def dataset(self, **reading: object) -> Dataset:
        """The rows, read with options of `read_data`. Those that name columns follow them."""
        if reading.get("family") is None and reading.get("bins") is None:
            reading["family"] = self.family
        places = {column: place for place, column in enumerate(self.columns.tolist())}
        for name, option in reading.items():
            if isinstance(option, Mapping):
                reading[name] = {places.get(key, key): value for key, value in option.items()}
        return read_data(self.rows, **reading)  # type: ignore[arg-type]

    def labelled_dataset(self, standardised: bool) -> tuple[Dataset, Array]:
        """The rows in the model's own order and labels, and each node's place in ``rows``.

        Measurements may be ``standardised`` by the model's own means and deviations.
        """
        assert self.model is not None
        nodes, places = self.model.observed, np.argsort(self.columns)
        if self.sizes is None:
            columns = self.rows.T[places]
            if standardised:
                gaussian, own = self.model.without_gaps.as_gaussian(), self.model.positions(nodes)
                columns = (columns - gaussian.means[own, None]) / gaussian.scales[own, None]
            return Dataset.from_measurements(nodes, columns), places
        # The spin -1 of an Ising model is its first state, and a gap has the code -1.
        rows = np.nan_to_num(np.maximum(self.rows[:, places], 0), nan=-1)
        codes = Dataset.from_codes(rows, self.sizes[places])
        labels = [self.model.states[node] for node in nodes]
        return dataclasses.replace(codes, nodes=nodes, labels=labels), places


@runtime_checkable
class Learner(Protocol):
    """A learner with its options fixed. It is pickled to reach an executor's workers."""

    #: Whether several threads may call `edges` at once.
    thread_safe: bool = True

    def rule(self, source: Source) -> ChowLiuRule | None:
        """The rule that finds the same edges in samples of ``source`` at every ``n``, if any.

        It is asked once, before any trial, so it raises for a source that it cannot learn.
        """
        return None

    def edges(self, sample: Sample) -> Iterable[Iterable[Hashable]]:
        """Pairs of positions in ``sample.rows``. Other labels stand for hidden nodes."""

    def exponent(self, model: Model) -> Result | None:
        """The exact error exponent on ``model``, if a learner that is no rule has one."""
        return None


#: What a user may pass as ``learner``.
LearnerLike: TypeAlias = Callable[..., object] | Learner


@dataclass(frozen=True)
class FunctionLearner(Learner):
    """A user's function of the rows, of which nothing else is known."""

    function: Callable[[Array], object]
    thread_safe: bool = False

    def edges(self, sample: Sample) -> Iterable[Iterable[Hashable]]:
        learnt = self.function(sample.rows)
        edges = getattr(learnt, "edges", learnt)
        if not isinstance(edges, Iterable):
            raise TypeError(
                "a learner must return something whose edges are pairs of column positions, "
                f"not {type(learnt).__name__}"
            )
        return edges


# Keyed by identity, as a wrapper copies a function's attributes but need not learn the same edges.
_BUILT_IN: dict[int, Callable[..., Learner]] = {}


def simulated_as(build: Callable[..., Learner]) -> Callable[[Function], Function]:
    """Declare that trials of a public learner run ``build(**keywords)`` in its place.

    The keywords are those of any ``functools.partial`` around it, checked against its signature.
    """

    def declare(function: Function) -> Function:
        _BUILT_IN[id(function)] = build
        return function

    return declare


def as_learner(learner: object) -> Learner:
    """The `Learner` for what a user passed as ``learner``."""
    if isinstance(learner, Learner) and not isinstance(learner, type):
        return learner
    if not callable(learner):
        raise TypeError(f"learner must be a function of the samples, not {learner!r}")
    function: Callable[..., object] = learner
    keywords: dict[str, object] = {}
    if isinstance(learner, functools.partial) and not learner.args:
        function, keywords = learner.func, learner.keywords
    if id(function) not in _BUILT_IN:
        return FunctionLearner(learner)
    inspect.signature(function).bind(None, **keywords)
    return _BUILT_IN[id(function)](**keywords)
