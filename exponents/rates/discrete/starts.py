"""Feasible points of a discrete crossover: local optima from many starts, and certain ties.

They give the upper limit where the table is too large for branch and bound, and the local optima
that importance sampling must not miss.
"""

import math
from collections.abc import Iterator

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.information import independent_part, table_divergence
from exponents.rates.discrete.descent import DescentEnd
from exponents.rates.discrete.local_optima import LARGEST_MULTIPLIER
from exponents.rates.discrete.table import CrossoverTable, lead_density, margin
from exponents.rates.solutions import Optimum

# The search makes fewer starts on large tables, and far fewer in many digits.
_FLOAT_SEARCH_CELLS = 1_000_000
_PRECISE_SEARCH_CELLS = 100


def many_starts(table: CrossoverTable, convex: DescentEnd, count: int) -> list[Optimum]:
    """Local optima from many starts, and the best other feasible point if it beats them all."""
    budget = _FLOAT_SEARCH_CELLS if table.xp is np else _PRECISE_SEARCH_CELLS
    optima = []
    others = [table.optimum(convex)] if convex.optimal else [*constant_nodes(table.table, table.xp)]
    for start, multiplier in _starts(table, convex, min(count, 2 + budget // len(table.p))):
        end = table.descend(start, multiplier, LARGEST_MULTIPLIER)
        # Where only ties are feasible, the last of the lead costs twice its multiplier to remove.
        unpaid = 2.01 * end.multiplier * max(end.point.lead, 0)
        rate = end.point.divergence + unpaid + end.noise
        # A descent that lands on a tie exactly is left with a multiplier of 0.
        found = Optimum(rate, end.multiplier or math.inf, table.joint(end.point.q))
        if end.optimal:
            optima.append(found)
            continue
        if (tie := _as_chain(table, found.joint)) is not None:
            others.append(tie)
        if unpaid <= 1e-4 * end.point.divergence and end.multiplier > 0:
            others.append(found)
    best = min(optima + others, key=lambda optimum: optimum.rate)
    return [best, *optima]


def _starts(table: CrossoverTable, convex: DescentEnd, count: int) -> Iterator[tuple[Array, float]]:
    """Tilts of the pair's table, in opposite pairs, from as faint as the edge to overwhelming."""
    yield convex.point.ratio, table.convex
    rng, layout = np.random.default_rng(0), table.layout
    faintest = min(max(float(convex.point.roughness), 1e-100), 1.0)
    for index in range(count // 2):
        tilt, multiplier = rng.standard_normal(len(layout.rows)), 1.0 + index % 3
        if index % 2:
            # Optima often have empty cells, and a descent rarely finds its way to those.
            scale, tilt = 6.0, np.sign(tilt + rng.uniform(-1, 1))
        else:
            scale = 3 * faintest ** (1 - (index // 2) % 4 / 3)
        for sign in (1, -1):
            yield np.exp(sign * scale * tilt[layout.in_pair]), multiplier


def _as_chain(table: CrossoverTable, joint: Array) -> Optimum | None:
    """The chain ``i - k - j`` with the margins of ``joint``, in which the pair cannot trail."""
    # Cells that the descent was emptying may stand in the way.
    for kept in (joint, joint * (joint > 1e-9)) if joint.ndim == 3 else ():
        chain = independent_part(kept / kept.sum())
        if not chain[table.table == 0].any():
            return Optimum(table_divergence(chain, table.table, table.xp), math.inf, chain)
    return None


def conditioned(kept: Array, p: Array, xp: Namespace) -> Optimum:
    """``P`` given that the cell is one of ``kept``. No tilt reaches it."""
    kept = np.broadcast_to(kept, p.shape)
    mass = p[kept].sum()
    return Optimum(xp.log1p(p[~kept].sum() / mass), math.inf, p * kept / mass)


def likeliest_states(p: Array) -> Iterator[Array]:
    """For each end of the edge, the cells in which it has its likeliest state."""
    for axis in (0, 1):
        masses = margin(p, [axis])
        yield np.arange(masses.size).reshape(masses.shape) == masses.argmax()


def constant_nodes(p: Array, xp: Namespace) -> list[Optimum]:
    """``P`` given the likeliest state of one end of the edge, which then has no information."""
    return [conditioned(kept, p, xp) for kept in likeliest_states(p)]


def always_tied(kept: Array) -> bool:
    """Whether the two informations are equal for every distribution on the cells ``kept``."""
    # An analytic function that vanishes at a random point vanishes everywhere.
    joint = kept * np.random.default_rng(0).uniform(1, 2, kept.shape)
    return bool(abs(lead_density(joint / joint.sum(), np)[kept]).max() < 1e-12)
