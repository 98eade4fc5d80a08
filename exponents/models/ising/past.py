"""Coupling from the past: exact draws from a Markov chain, with no burn-in to choose.

The chain starts in the past from two states that bound all others. Where they agree at time 0,
every start leads to that one row, which is therefore an exact draw. Other rows start again from
twice as far back, with the same random numbers. The method is Propp and Wilson's.
"""

import abc
import functools
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined
from exponents.runtime.progress import progress
from exponents.runtime.random_bits import random_word
from exponents.runtime.workers import ordered_map, thread_count

#: Rows advance side by side in batches of this many, so that inner loops vectorise.
LANES = 128
# One kernel call makes about this many visits to links, so that Ctrl-C is heard soon.
_VISITS_A_CALL = 10**8
# A chain is given up once a trial row has cost this much, after at least so many sweeps.
_MAX_VISITS_A_TRIAL_ROW = 2 * 10**7
_SWEEPS_ALWAYS_TRIED = 256
# Real rows first start where all but this share of the trial rows met.
_SHARE_RESTARTED = 0.2
# Each thread gets several batches at a time, so that few threads wait for the last.
_BATCHES_A_THREAD = 4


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
    def _extreme_states(self, rows: int) -> Array:
        """The lower and upper states of so many rows, which bound every start."""

    @abc.abstractmethod
    def _sweep(self, keys: Array, bounds: Array, oldest: int, newest: int) -> None:
        """Move ``bounds`` from ``oldest`` sweeps before time 0 to ``newest`` sweeps before it."""

    @abc.abstractmethod
    def _at_time_zero(self, keys: Array, bounds: Array) -> tuple[Array, Array]:
        """State codes, a column a key, and for which keys the two bounds met."""

    def run(self, keys: Array, sweeps: int) -> tuple[Array, Array]:
        """`_at_time_zero`, for rows that start ``sweeps`` sweeps back."""
        rows = self._batch_rows(sweeps)
        batches = [keys[start : start + rows] for start in range(0, len(keys), rows)]
        states = [(batch, self._extreme_states(len(batch))) for batch in batches]
        span = max(1, _VISITS_A_CALL // (len(batches[0]) * self._sweep_cost))

        def advance(oldest: int, state: tuple[Array, Array]) -> None:
            self._sweep(*state, oldest, max(0, oldest - span))

        for oldest in range(sweeps, 0, -span):
            list(ordered_map(functools.partial(advance, oldest), states))
        codes, met = zip(*(self._at_time_zero(*state) for state in states), strict=True)
        return np.hstack(codes), np.concatenate(met)

    def _batch_rows(self, sweeps: int) -> int:
        """The rows whose whole past fits one call; at least `LANES`, if a sweep of those fits."""
        swept_once = max(1, _VISITS_A_CALL // self._sweep_cost)
        return max(min(LANES, swept_once), swept_once // sweeps // LANES * LANES)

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
            if len(keys) < LANES * _SHARE_RESTARTED:
                enough.append(sweeps)
            if not len(keys):
                return replace(self, sweeps=enough[0])
            sweeps += sweeps // 2
        return None

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` exact and independent columns of state codes."""
        keys, drawn = _keys(n, rng), []
        rows = self._batch_rows(self.sweeps) * thread_count() * _BATCHES_A_THREAD
        with progress(n, "rows") as advance:
            for start in range(0, n, rows):
                drawn.append(self._finish(keys[start : start + rows]))
                advance(drawn[-1].shape[1])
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
