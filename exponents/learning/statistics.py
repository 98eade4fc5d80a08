"""What the pair statistics of discrete and of Gaussian data share."""

import abc

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.dataset import Dataset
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

    def contenders(self, rows: Array, lanes: Array, floors: Array) -> Array:
        """A mask of ``rows`` that keeps all whose strength with some lane reaches its floor."""
        return np.ones(len(rows), dtype=bool)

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
