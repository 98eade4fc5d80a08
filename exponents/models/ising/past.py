"""Coupling from the past: exact draws from a Markov chain, with no burn-in to choose.

The chain starts in the past from two states that bound all others. Where they agree at time 0,
every start leads to that one row, which is therefore an exact draw. Other rows start again from
twice as far back, with the same random numbers.
"""

import abc
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined
from exponents.runtime.random_bits import random_word
from exponents.runtime.workers import ordered_map, progress

#: Rows advance side by side in batches of this many, so that inner loops vectorise.
LANES = 128
_VISITS_A_TASK = 10**8
_MAX_VISITS_A_TRIAL_ROW = 2 * 10**7
_SWEEPS_ALWAYS_TRIED = 256


class Adjacency(NamedTuple):
    """Node ``i``'s neighbours, and the rows of its links, are at ``starts[i]:starts[i + 1]``."""

    starts: Array
    others: Array
    rows: Array


def adjacency(links: Array, size: int) -> Adjacency:
    """Each node's links, in the order given."""
    order = np.argsort(links.ravel(), kind="stable")
    starts = np.searchsorted(links.ravel()[order], np.arange(size + 1))
    return Adjacency(starts, links.ravel()[order ^ 1], order // 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class PastChain(abc.ABC):
    """A chain whose rows start, at first, ``sweeps`` sweeps back."""

    graph: Adjacency
    sweeps: int = 1
    #: Roughly how many simple steps it takes to visit a link.
    visit_cost: ClassVar[int] = 1

    @abc.abstractmethod
    def run(self, keys: Array, sweeps: int) -> tuple[Array, Array]:
        """State codes at time 0, a column a key, and for which keys the two bounds met."""

    @property
    def _sweep_cost(self) -> int:
        return self.visit_cost * len(self.graph.others)

    def tuned(self, max_sweeps: int) -> Self | None:
        """The chain with a good first start, or None if trial rows do not all meet in time.

        Giving up on a real row would bias the rest, so only these trial rows have a deadline.
        """
        affordable = max(_SWEEPS_ALWAYS_TRIED, _MAX_VISITS_A_TRIAL_ROW // self._sweep_cost)
        keys, sweeps, enough = _keys(LANES, np.random.default_rng(0)), 4, []
        while sweeps <= min(max_sweeps, affordable):
            keys = keys[~self.run(keys, sweeps)[1]]
            if len(keys) < LANES / 5:
                enough.append(sweeps)
            if not len(keys):
                return replace(self, sweeps=enough[0])
            sweeps += sweeps // 2
        return None

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` exact and independent columns of state codes."""
        keys = _keys(n, rng)
        rows = LANES * max(1, _VISITS_A_TASK // (LANES * self.sweeps * self._sweep_cost))
        batches = (keys[start : start + rows] for start in range(0, n, rows))
        drawn = []
        with progress(n, "rows") as advance:
            for codes in ordered_map(self._finish, batches):
                drawn.append(codes)
                advance(codes.shape[1])
        return np.hstack(drawn)

    def _finish(self, keys: Array) -> Array:
        codes, met = self.run(keys, sweeps := self.sweeps)
        while len(waiting := np.flatnonzero(~met)):
            sweeps *= 2
            codes[:, waiting], met[waiting] = self.run(keys[waiting], sweeps)
        return codes


def _keys(n: int, rng: np.random.Generator) -> Array:
    return rng.integers(2**64, size=n, dtype=np.uint64)


@inlined
def replayed_uniform(key: np.uint64, counter: int) -> float:
    """Number ``counter`` of the stream ``key``: the past is replayed, never stored."""
    return (np.int64(random_word(key, counter) >> np.uint64(12)) + 0.5) * 2.0**-52
