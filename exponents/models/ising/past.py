"""Coupling from the past, with a bounding chain so that couplings may have either sign.

Gibbs sweeps start in the past with every spin unknown, between a lower and an upper state. Where
the two agree at time 0, every start leads to that one row, which is therefore an exact draw.
Other rows start again from twice as far back, with the same random numbers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined, kernel
from exponents.runtime.workers import ordered_map, progress

# Rows advance side by side, so that the inner loops vectorise.
LANES = 128
_UPDATES_A_TASK = 10**8
# Within this total coupling at a node, its product of odds neither overflows nor underflows.
_MAX_PULL = 300.0


@dataclass(frozen=True, eq=False)
class BoundingChain:
    """Gibbs sweeps over nodes ``0 .. d-1``; node ``i``'s links are ``starts[i]:starts[i + 1]``."""

    starts: Array
    others: Array
    couplings: Array
    fields: Array
    #: How far back a row starts at first.
    sweeps: int = 1

    @classmethod
    def from_links(cls, links: Array, couplings: Array, fields: Array) -> Self:
        ends, others = links.T.ravel(), links[:, ::-1].T.ravel()
        order = np.argsort(ends, kind="stable")
        starts = np.searchsorted(ends[order], np.arange(len(fields) + 1))
        return cls(starts, others[order], np.tile(couplings, 2)[order], fields)

    def run(self, keys: Array, sweeps: int) -> tuple[Array, Array]:
        """The lower states at time 0, a column a key, and which of them met the upper ones."""
        lower = np.empty((len(self.fields), len(keys)), dtype=np.uint8)
        met = np.empty(len(keys), dtype=bool)
        with np.errstate(over="ignore"):
            odds = np.exp(-2 * self.fields), np.exp(2 * self.couplings)
        _sweep_rows(self.starts, self.others, *odds, keys, sweeps, lower, met)
        return lower, met

    def tuned(self, max_sweeps: int) -> Self | None:
        """The chain with a good first start, or None if trial rows do not all meet in time.

        Giving up on a real row would bias the rest, so only these trial rows have a deadline.
        """
        if np.add.reduceat(np.abs(self.couplings), self.starts[:-1]).max() > _MAX_PULL:
            return None
        keys, sweeps, enough = _keys(LANES, np.random.default_rng(0)), 4, []
        while sweeps <= max_sweeps:
            share = self.run(keys, sweeps)[1].mean()
            if share > 0.8:
                enough.append(sweeps)
            if share == 1:
                return replace(self, sweeps=enough[0])
            sweeps += sweeps // 2
        return None

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` exact and independent columns of state codes."""
        keys = _keys(n, rng)
        rows = LANES * max(1, _UPDATES_A_TASK // (LANES * self.sweeps * len(self.others)))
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
def _uniform(key: np.uint64, counter: int) -> float:
    """Number ``counter`` of the SplitMix64 stream ``key``: the past is replayed, never stored."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def _sweep_rows(
    starts: Array,
    others: Array,
    field_odds: Array,
    link_odds: Array,
    keys: Array,
    sweeps: int,
    codes: Array,
    met: Array,
) -> None:
    size = len(field_odds)
    bounds = np.empty((2, size, LANES), dtype=np.uint8)
    # The odds against spin +1: the greatest decide the lower state, the least the upper one.
    greatest, least = np.empty(LANES), np.empty(LANES)
    for first in range(0, len(keys), LANES):
        batch = keys[first : first + LANES]
        lanes = len(batch)
        bounds[0], bounds[1] = 0, 1
        for age in range(sweeps, 0, -1):
            for node in range(size):
                for lane in range(lanes):
                    greatest[lane] = least[lane] = field_odds[node]
                for link in range(starts[node], starts[node + 1]):
                    if_down, if_up = link_odds[link], 1 / link_odds[link]
                    repels = int(if_down < 1)
                    worst, best = bounds[repels, others[link]], bounds[1 - repels, others[link]]
                    for lane in range(lanes):
                        greatest[lane] *= if_up if worst[lane] else if_down
                        least[lane] *= if_up if best[lane] else if_down
                lower, upper = bounds[0, node], bounds[1, node]
                for lane in range(lanes):
                    chance = _uniform(batch[lane], age * size + node)
                    lower[lane] = chance * (1 + greatest[lane]) < 1
                    upper[lane] = chance * (1 + least[lane]) < 1
        met[first : first + lanes] = True
        for node in range(size):
            for lane in range(lanes):
                codes[node, first + lane] = bounds[0, node, lane]
                met[first + lane] &= bounds[0, node, lane] == bounds[1, node, lane]
