"""Gibbs sweeps on a lower and an upper state, which bound every start for couplings of any sign."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.ising.past import LANES, PastChain, adjacency, replayed_uniform
from exponents.runtime.kernels import kernel

# Within this total coupling at a node, its product of odds neither overflows nor underflows.
_MAX_TOTAL_COUPLING = 300.0


@dataclass(frozen=True, eq=False, kw_only=True)
class GibbsChain(PastChain):
    """Updates of each spin in turn, given ``exp(-2h)`` a node and ``exp(2J)`` a neighbour."""

    field_odds: Array
    link_odds: Array

    @classmethod
    def from_links(cls, links: Array, couplings: Array, fields: Array) -> Self | None:
        """The chain, or None if the couplings are too strong for floats."""
        if np.bincount(links.ravel(), np.abs(couplings).repeat(2)).max() > _MAX_TOTAL_COUPLING:
            return None
        graph = adjacency(links, len(fields))
        with np.errstate(over="ignore"):
            field_odds = np.exp(-2 * fields)
        return cls(graph=graph, field_odds=field_odds, link_odds=np.exp(2 * couplings[graph.rows]))

    def _extreme_states(self, rows: int) -> Array:
        bounds = np.zeros((-(-rows // LANES), 2, len(self.field_odds), LANES), dtype=np.uint8)
        bounds[:, 1] = 1
        return bounds

    def _sweep(self, keys: Array, bounds: Array, oldest: int, newest: int) -> None:
        starts, others, _ = self.graph
        _sweep_rows(starts, others, self.field_odds, self.link_odds, keys, bounds, oldest, newest)

    def _at_time_zero(self, keys: Array, bounds: Array) -> tuple[Array, Array]:
        lower, upper = bounds[:, 0], bounds[:, 1]
        codes = lower.transpose(1, 0, 2).reshape(len(self.field_odds), -1)
        return codes[:, : len(keys)], (lower == upper).all(1).ravel()[: len(keys)]


@kernel
def _sweep_rows(
    starts: Array,
    others: Array,
    field_odds: Array,
    link_odds: Array,
    keys: Array,
    all_bounds: Array,
    oldest: int,
    newest: int,
) -> None:
    size = len(field_odds)
    # The odds against spin +1: the greatest decide the lower state, the least the upper one.
    greatest, least = np.empty(LANES), np.empty(LANES)
    for group in range(len(all_bounds)):
        bounds, batch = all_bounds[group], keys[group * LANES : (group + 1) * LANES]
        lanes = len(batch)
        for age in range(oldest, newest, -1):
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
                    chance = replayed_uniform(batch[lane], age * size + node)
                    lower[lane] = chance * (1 + greatest[lane]) < 1
                    upper[lane] = chance * (1 + least[lane]) < 1
