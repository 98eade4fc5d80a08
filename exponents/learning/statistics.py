"""What the pair statistics of discrete and of Gaussian data share."""

import abc

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit


class PairStatistics(abc.ABC):
    """Each pair of variables, over the rows that hold both. ``links`` are rows of two positions."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @abc.abstractmethod
    def strengths(self, rows: Array, lanes: Array) -> Array:
        """A matrix for two lists of variables that rises with their information.

        It is -inf where a pair has too few samples in common.
        """

    def stretch(self, done: int) -> int:
        """How many rows to give `contenders` next, when the lanes have met ``done`` rows."""
        return 512

    def contenders(self, rows: Array, lanes: Array, floors: Array) -> tuple[Array, Array]:
        """Some places in ``rows``, the last among them, and their strengths.

        A strength below its lane's floor may be given as -inf, and a row of those left out.
        """
        return np.arange(len(rows)), self.strengths(rows, lanes)

    @abc.abstractmethod
    def informations(self, links: Array) -> Array:
        """Each link's empirical mutual information in nats, to full relative precision."""

    @abc.abstractmethod
    def rows(self, links: Array) -> Array:
        """For each link, the summed weight of the rows that hold both its ends."""

    def information_matrix(self) -> Array:
        """All informations: 0 on the diagonal, NaN where too few samples are in common."""
        nodes = self._all_nodes()
        matrix = self.strengths(nodes, nodes)
        matrix[matrix == -np.inf] = np.nan
        np.fill_diagonal(matrix, 0)
        return self._as_informations(matrix)

    def _as_informations(self, strengths: Array) -> Array:
        return strengths

    def _all_nodes(self) -> Array:
        within_limit(len(self.dataset.nodes), MAX_DENSE_NODES, "columns for a matrix of all pairs")
        return np.arange(len(self.dataset.nodes))


def as_links(links: Array) -> Array:
    return np.ascontiguousarray(links, dtype=np.int64).reshape(-1, 2)
