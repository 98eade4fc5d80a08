"""`cmit` and `corr_thres` for trials and resamples, which need the graph but no couplings."""

from collections.abc import Callable

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.reader import GAP_RULES
from exponents.formulas.arithmetic import Array
from exponents.learning.ising.fit import LearntGraph
from exponents.learning.ising.spins import Spins, read_spins
from exponents.learning.protocol import Learner, Sample, Source
from exponents.runtime.checks import one_of


class SpinLearner(Learner):
    """The graph that ``find(spins, **options)`` gives."""

    def __init__(
        self, find: Callable[..., LearntGraph], missing: str = "pairwise", **options: object
    ) -> None:
        self.find, self.options = find, options
        self.missing = one_of(missing, "missing", GAP_RULES)

    def rule(self, source: Source) -> None:
        if not source.is_discrete or np.max(getattr(source, "sizes", 0)) > 2:
            raise ValueError("corr_thres and cmit need a model whose nodes have two states")

    def edges(self, sample: Sample) -> list[list[int]]:
        if sample.rows.dtype.kind == "f":  # Only rows with gaps are floats.
            return self.links(sample.dataset()).tolist()
        spins = Spins(np.ascontiguousarray((sample.rows > 0).T).view(np.int8))
        return self.find(spins, **self.options).links.tolist()

    def links(self, dataset: Dataset) -> Array:
        """The edges as pairs of positions. Weights count as repeated rows; nothing is warned of."""
        if self.missing == "drop" and dataset.has_gaps:
            if not (complete := dataset.present.all(0)).any():
                return np.empty((0, 2), dtype=np.int64)
            dataset = dataset.take(np.flatnonzero(complete))
        return self.find(read_spins(dataset, self.missing)[0], **self.options).links
