"""A learnt graph as an Ising model, with the record of how it was found."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.labels import Node, Pair, checked_pair, locate
from exponents.formulas.arithmetic import Array
from exponents.learning.ising.couplings import fit_parameters
from exponents.learning.ising.spins import Spins
from exponents.models.fit import Fit
from exponents.models.ising.model import IsingModel

_PAIRS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class LearntGraph:
    """The links that passed a threshold on a statistic."""

    links: Array
    statistic: str
    threshold: float
    #: The dependent pairs that CMIT examined, and their separators, padded with -1.
    tested: tuple[Array, Array] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Separators(Mapping[Pair, tuple[Node, ...]]):
    """Maps each pair that is not an edge, either way round, to nodes that separate it."""

    nodes: tuple[Node, ...]
    links: Array
    pairs: Array
    sets: Array

    @cached_property
    def _index(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    @cached_property
    def _found(self) -> dict[tuple[int, ...], list[int] | None]:
        found = dict(zip(map(tuple, self.pairs.tolist()), self.sets.tolist(), strict=True))
        return found | dict.fromkeys(map(tuple, self.links.tolist()))

    def __getitem__(self, pair: object) -> tuple[Node, ...]:
        try:
            link = tuple(sorted(locate(self._index, checked_pair(pair))))
        except ValueError as error:
            raise KeyError(str(error)) from None
        if (separator := self._found.get(link, [])) is None:
            raise KeyError(f"{pair!r} is an edge: no set of nodes separates it")
        return tuple(self.nodes[position] for position in sorted(separator) if position >= 0)

    def __iter__(self) -> Iterator[Pair]:
        for u, v in itertools.combinations(range(len(self.nodes)), 2):
            if self._found.get((u, v), []) is not None:
                yield self.nodes[u], self.nodes[v]

    def __len__(self) -> int:
        return math.comb(len(self.nodes), 2) - len(self.links)

    def __repr__(self) -> str:
        shown = [f"{pair!r}: {self[pair]!r}" for pair in itertools.islice(self, _PAIRS_SHOWN)]
        if len(self) > _PAIRS_SHOWN:
            shown.append(f"... ({len(self):,} pairs)")
        return "{" + ", ".join(shown) + "}"


@dataclass(frozen=True, eq=False)
class IsingFit(Fit):
    """The ``fit`` of a model from `corr_thres` or `cmit`.

    Attributes
    ----------
    statistic : str
        What was compared with the threshold.
    threshold : float
        With gaps, the default of `cmit` is that of a test on all the rows.
    separators : mapping or None
        From `cmit`: for each removed pair, nodes given which its information is at most the
        threshold. They are ``()`` where no conditioning was needed.
    """

    statistic: str
    threshold: float
    separators: Separators | None = field(repr=False)

    def on_edges(self, kept: Array) -> Self:
        """The record without the edges that the mask ``kept`` leaves out."""
        separators = self.separators
        if separators is not None:
            separators = replace(separators, links=separators.links[kept])
        per_edge = {name: getattr(self, name)[kept] for name in ("informations", "edge_rows")}
        return replace(self, separators=separators, **per_edge)

    def __str__(self) -> str:
        return f"{super().__str__()}; threshold {self.threshold:.4g} on {self.statistic}"


def fitted_model(learner: str, graph: LearntGraph, spins: Spins, dataset: Dataset) -> IsingModel:
    parameters = fit_parameters(spins, graph.links)
    model = IsingModel.from_arrays(dataset.nodes, graph.links, *parameters, dataset.states)
    counts = spins.counts(model.links)
    fit = IsingFit(
        learner=learner,
        rows=spins.n,
        rows_given=dataset.rows_given,
        total=spins.n,
        pseudocount=0,
        informations=counts.informations(),
        edge_rows=counts.rows.astype(np.int64),
        statistic=graph.statistic,
        threshold=graph.threshold,
        separators=graph.tested and Separators(model.nodes, model.links, *graph.tested),
    )
    return model.with_fit(fit)
