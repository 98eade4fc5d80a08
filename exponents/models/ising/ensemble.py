"""Ising models on Erdős-Rényi random graphs."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.ising.model import IsingModel
from exponents.models.ising.parameters import MAX_PARAMETER
from exponents.models.model import Seed
from exponents.models.parameters import Numbers
from exponents.runtime.checks import MAX_NODES, real_number, whole_number, within_limit

MAX_EDGES = 10**7


@dataclass(frozen=True)
class IsingEnsemble:
    """Ising models without fields on ``G(d, c/d)``: each pair is an edge with probability ``c/d``.

    Given to `simulate` or `sample_size`, it supplies a fresh model for each trial.

    Parameters
    ----------
    d : int
        The number of nodes, which count from 0.
    mean_degree : float
        The number ``c``, from 0 to ``d``.
    coupling : number or (low, high)
        Every edge's coupling, or the range from which each is drawn uniformly.
    mixed : bool
        Whether each coupling is then negated with probability 1/2.

    References
    ----------
    Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), section 5.1.

    Examples
    --------
    >>> import exponents as ex
    >>> set(ex.IsingEnsemble(100, 2, 0.3).draw(rng=0).couplings.values())
    {0.3}
    """

    d: int
    mean_degree: float
    coupling: float | tuple[float, float]
    _: KW_ONLY
    mixed: bool = False
    family: ClassVar[str] = "discrete"
    is_discrete: ClassVar[bool] = True
    is_gaussian: ClassVar[bool] = False
    has_forest_truth: ClassVar[bool] = False
    hidden: ClassVar[tuple[()]] = ()

    def __post_init__(self) -> None:
        d = whole_number(self.d, "d", 1, MAX_NODES)
        mean_degree = checked_mean_degree(self.mean_degree, d)
        within_limit(round(mean_degree * (d - 1) / 2), MAX_EDGES, "edges")
        coupling = coupling_limits(self.coupling, "coupling")
        self.__dict__.update(d=d, mean_degree=mean_degree, coupling=coupling)

    @property
    def nodes(self) -> tuple[int, ...]:
        return tuple(range(self.d))

    @property
    def sizes(self) -> Array:
        return np.full(self.d, 2)

    @property
    def coupling_range(self) -> tuple[float, float]:
        return coupling_limits(self.coupling, "coupling")

    def simplest(self, digits: int | None = None) -> Self:
        """The ensemble itself: no one tree stands for it."""
        return self

    def draw(self, rng: Seed = None) -> IsingModel:
        """One model, in time proportional to its size.

        Parameters
        ----------
        rng : int or Generator, optional

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> import exponents as ex
        >>> ex.IsingEnsemble(3, 3, 0.3).draw(rng=0).edges
        ((0, 1), (0, 2), (1, 2))
        """
        rng, pairs = np.random.default_rng(rng), math.comb(self.d, 2)
        count = rng.binomial(pairs, self.mean_degree / self.d)
        # Pair u < v has the number v (v - 1) / 2 + u.
        chosen, firsts = rng.choice(pairs, count, replace=False), np.arange(self.d).cumsum()
        later = np.searchsorted(firsts, chosen, side="right")
        links = np.column_stack([chosen - firsts[later - 1], later])
        low, high = self.coupling_range
        couplings = rng.uniform(low, high, size=count)
        if self.mixed:
            couplings *= rng.choice([-1, 1], size=count)
        return IsingModel.from_arrays(self.nodes, links, couplings, np.zeros(self.d))


def checked_mean_degree(value: object, d: int) -> float:
    if not 0 <= (mean_degree := real_number(value, "mean_degree")) <= d:
        raise ValueError(
            f"mean_degree must be a number from 0 to d = {d:,}, as a pair is an edge with "
            f"probability (mean degree) / d, not {value!r}"
        )
    return mean_degree


def coupling_limits(value: object, name: str) -> tuple[float, float]:
    """A number or a range as ``(low, high)``."""
    ends = [value, value]
    if np.iterable(value) and not isinstance(value, str):
        ends = list(itertools.islice(value, 3))
    limits = Numbers.read(ends, lambda _: name)
    if len(ends) != 2 or not limits.floats[0] <= limits.floats[1]:
        raise ValueError(f"{name} must be a number or a range (low, high), not {value!r}")
    limits.require(lambda _: name, -MAX_PARAMETER, MAX_PARAMETER)
    low, high = limits.floats.tolist()
    return low, high
