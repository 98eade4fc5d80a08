"""Trials that hand real samples to any learner."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from exponents.data.labels import checked_pair
from exponents.formulas.arithmetic import Array
from exponents.learning.protocol import Learner, Sample
from exponents.models.forest import Link
from exponents.models.hidden import RecoveryJudge
from exponents.models.model import Model
from exponents.models.projection import Projected
from exponents.probabilities.running import batches
from exponents.probabilities.tally import Tally
from exponents.probabilities.truth import Truth
from exponents.runtime.checks import within_limit

MOST_CELLS = 10**9
# A smaller trial is mostly Python, so threads would only queue for the GIL.
_THREADED_CELLS = 10**5


class Marker:
    """Marks the graphs that a learner returns against one model's truth."""

    def __init__(self, model: Model, record: bool) -> None:
        self.size, self.record = len(model.nodes), record
        self.links = set(map(tuple, model.links.tolist()))
        self.latent = RecoveryJudge(model) if model.hidden else None
        self.truth = Truth(model) if isinstance(model, Projected) and model.truth is None else None

    def mark(self, learnt: Any, tally: Tally) -> tuple[int, int]:
        """The numbers of edges lost and added. If it is wanted, ``tally`` learns which."""
        edges = getattr(learnt, "edges", learnt)
        if not isinstance(edges, Iterable):
            raise TypeError(
                "a learner must return something whose edges are pairs of column positions, "
                f"not {type(learnt).__name__}"
            )
        if self.latent is not None:
            return self.latent(edges)
        links = set(map(self._link, edges))
        shared = len(links & self.links)
        if self.truth is not None and not self.truth.unique:
            mask = np.zeros((1, len(self.truth.pairs)), dtype=bool)
            mask[0, self.truth.index(list(links))] = True
            shared = int(self.truth.shared(mask)[0])
        lost, added = len(self.links) - shared, len(links) - shared
        if self.record and (lost or added):
            tally.record((tuple(sorted(self.links - links)), tuple(sorted(links - self.links))), 1)
        return lost, added

    def _link(self, edge: Any) -> Link:
        u, v = checked_pair(edge)
        ends = {end.__index__() for end in (u, v) if hasattr(end, "__index__")}
        if len(ends) < 2 or min(ends) < 0 or max(ends) >= self.size:
            raise ValueError(
                f"the learner returned the edge {edge!r}; an edge must be two different column "
                f"positions, from 0 to {self.size - 1}"
            )
        return min(ends), max(ends)


class LearnerTrials:
    """Trials of ``learner(model.sample(n))``. An ensemble draws a fresh model for each."""

    def __init__(
        self,
        source: Any,
        n: int,
        learner: Learner,
        wrong_edges: int,
        record: bool,
    ) -> None:
        within_limit(n * len(source.nodes), MOST_CELLS, "values in one sample for a learner")
        self.source, self.n, self.learner, self.wrong_edges = source, n, learner, wrong_edges
        self.seconds = 3e-4 + 3e-8 * n * len(source.nodes)
        self.threaded = learner.thread_safe and n * len(source.nodes) >= _THREADED_CELLS
        self._marker = Marker(source, record) if isinstance(source, Model) else None

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = Tally()
        marks = [self._trial(rng, tally) for _ in batches(trials, 1, stop)]
        lost, added = np.reshape(marks, (-1, 2)).T
        tally.count(lost, added, self.wrong_edges)
        return tally

    def _trial(self, rng: np.random.Generator, tally: Tally) -> tuple[int, int]:
        model = self.source if self._marker else self.source.draw(rng)
        marker = self._marker or Marker(model, record=False)
        rows, sizes = model.sample(self.n, rng=rng), getattr(model, "sizes", None)
        sizes = None if sizes is None else sizes[model.positions(model.observed)]
        sample = Sample(rows, np.arange(rows.shape[1]), model.family, sizes)
        return marker.mark(self.learner.edges(sample), tally)
