"""Trials that hand real samples to any learner.

A learner that settles ties by column order would learn the truth from the order of ``nodes``. So
each trial shuffles the columns, and the edges are carried back before they are compared.
"""

from collections.abc import Hashable, Iterable

import numpy as np

from exponents.data.labels import checked_pair
from exponents.formulas.arithmetic import Array
from exponents.learning.protocol import Learner, Sample, Source
from exponents.learning.random_ties import ties_settled_by
from exponents.models.forest import Link
from exponents.models.hidden import SplitDistance
from exponents.models.ising.ensemble import IsingEnsemble
from exponents.models.model import Model
from exponents.probabilities.running import batches
from exponents.probabilities.tally import Tally
from exponents.probabilities.truth import Truth
from exponents.runtime.checks import within_limit

MOST_CELLS = 10**9
# A smaller trial is mostly Python, so threads would only queue for the GIL.
_THREADED_CELLS = 10**5
# Measured on `chow_liu`: the cost of a call, and of drawing and reading one value.
_CALL_SECONDS, _CELL_SECONDS = 3e-4, 3e-8


class GraphComparison:
    """Compares the graphs that a learner returns with one model's truth."""

    def __init__(self, model: Model, record: bool) -> None:
        self.source, self.record, model = model, record, model.without_gaps
        self.links = set(map(tuple, model.links.tolist()))
        self.latent = SplitDistance(model) if model.hidden else None
        self.truth = Truth(model.as_forest_model()) if model.accepts_any_projection else None

    def wrong_edges(
        self, edges: Iterable[Iterable[Hashable]], columns: list[int], tally: Tally
    ) -> tuple[int, int]:
        """The numbers of edges lost and added. If it is wanted, ``tally`` learns which.

        The learner saw the model's column ``columns[i]`` in place ``i``.
        """
        if self.latent is not None:
            moved: dict[Hashable, int] = dict(enumerate(columns))
            return self.latent([[moved.get(end, end) for end in checked_pair(e)] for e in edges])
        links = {_link(edge, columns) for edge in edges}
        shared = len(links & self.links)
        if self.truth is not None and not self.truth.unique:
            shared = int(self.truth.shared(self.truth.mask(list(links))[None])[0])
        lost, added = len(self.links) - shared, len(links) - shared
        if self.record and (lost or added):
            tally.record((tuple(sorted(self.links - links)), tuple(sorted(links - self.links))), 1)
        return lost, added


def _link(edge: Iterable[Hashable], columns: list[int]) -> Link:
    ends = {end.__index__() for end in checked_pair(edge) if hasattr(end, "__index__")}
    if len(ends) < 2 or min(ends) < 0 or max(ends) >= len(columns):
        raise ValueError(
            f"the learner returned the edge {edge!r}; an edge must be two different column "
            f"positions, from 0 to {len(columns) - 1}"
        )
    u, v = sorted(columns[end] for end in ends)
    return u, v


class LearnerTrials:
    """Trials of a learner on ``model.sample(n)``. An ensemble draws a fresh model for each."""

    def __init__(
        self, source: Source, n: int, learner: Learner, ties: str, wrong_edges: int, record: bool
    ) -> None:
        if ties == "fail":
            raise ValueError(
                "ties='fail' concerns Chow-Liu's ranking of pairs; this learner shows only its "
                "edges, and settles its own ties"
            )
        cells = n * len(source.nodes)
        within_limit(cells, MOST_CELLS, "values in one sample for a learner")
        self.n, self.learner, self.wrong_edges = n, learner, wrong_edges
        self.shuffled = ties == "random"
        self.seconds = _CALL_SECONDS + _CELL_SECONDS * cells
        self.threaded = learner.thread_safe and cells >= _THREADED_CELLS
        self._source: IsingEnsemble | GraphComparison = (
            source if isinstance(source, IsingEnsemble) else GraphComparison(source, record)
        )

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = Tally()
        outcomes = [self._trial(rng, tally) for _ in batches(trials, 1, stop)]
        lost, added = np.reshape(outcomes, (-1, 2)).T
        tally.count(lost, added, self.wrong_edges)
        return tally

    def _trial(self, rng: np.random.Generator, tally: Tally) -> tuple[int, int]:
        comparison = self._source
        if not isinstance(comparison, GraphComparison):
            comparison = GraphComparison(comparison.draw(rng), record=False)
        sample = self._sample(comparison.source, rng)
        # Measurements do not tie.
        with ties_settled_by(rng if self.shuffled and sample.sizes is not None else None):
            edges = self._edges(sample)
        return comparison.wrong_edges(edges, sample.columns.tolist(), tally)

    def _edges(self, sample: Sample) -> list[Iterable[Hashable]]:
        """The learner's edges; none if it refuses a sample whose gaps leave a column empty."""
        try:
            return list(self.learner.edges(sample))
        except ValueError:
            gaps = np.isnan(sample.rows)
            drops_rows = getattr(self.learner, "missing", None) == "drop"
            if gaps.all(axis=0).any() or (drops_rows and gaps.any(axis=1).all()):
                return []
            raise

    def _sample(self, model: Model, rng: np.random.Generator) -> Sample:
        rows = model.sample(self.n, rng=rng)
        columns, sizes = np.arange(rows.shape[1]), None
        if self.shuffled:
            rng.shuffle(columns)
            rows = rows[:, columns]
        if model.is_discrete:
            observed = model.positions(model.observed) if model.hidden else slice(None)
            sizes = model.without_gaps.as_discrete().sizes[observed][columns]
        return Sample(rows, columns, model.family, sizes, model)
