"""An exclusion region around a tie: ``P`` given a set of cells on which ``I_e = I_f`` always.

No multiplier reaches such a point, so Theorem 8 does not apply. But near it ``I_e - I_f`` is almost
homogeneous in the mass outside the set. A feasible point with very little mass there could be
scaled up to one that beats the tie by a margin that floats can see, and a coarse branch and bound
rules that out. Source: Lemma 8 of the manual's proofs, whose constants these are.
"""

from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.rates.discrete.branch_and_bound import Boxes, Precision, least_open_bound, rounded_up
from exponents.rates.discrete.exclusion import ExclusionRegion
from exponents.rates.discrete.relaxation import ChordBound
from exponents.rates.discrete.table import margin, signed_margins
from exponents.rates.solutions import Optimum
from exponents.runtime.checks import MAX_DIGITS

# The price of a unit of ``I_e - I_f``. A higher one proves more ties, with a smaller region.
_PENALTY = 1000.0
# The coarse proof takes a few thousand evaluations in floats; this allows it about a second.
_BUDGET = 1e6


def tie_region(
    p: Array, tie: Optimum, log_p: Callable[[Precision], Array], xp: Namespace
) -> ExclusionRegion | None:
    """A region in which no feasible point is closer than the tie, if one can be proven."""
    r, outside = tie.joint, (p > 0) & ~(tie.joint > 0)
    powers = sum(sign * (margin(r, axes) == 0) for sign, axes in signed_margins(r.ndim))
    if not outside.any() or (outside & (powers > 0)).any():
        return None
    spread = 1 / (24 * _PENALTY)
    mass = min(r[r > 0].min() * spread, p[outside].min() / 21)
    penalised = _PenalisedRelaxation(p > 0, log_p, tie.rate, tie.rate - mass)
    if least_open_bound(penalised, penalised.bound.whole_space(), _BUDGET, MAX_DIGITS) is not None:
        return None
    radii = np.where(r > 0, xp.sqrt(r) * (spread / 2.1), 1)
    radii[outside] = xp.sqrt(mass / int(outside.sum()))
    return ExclusionRegion(xp.sqrt(r).ravel(), radii.ravel())


class _PenalisedRelaxation:
    """Proves ``D + penalty * max(I_e - I_f, 0) > cutoff`` wherever ``D <= rate``."""

    def __init__(
        self, possible: Array, log_p: Callable[[Precision], Array], rate: Scalar, cutoff: Scalar
    ) -> None:
        self.bound, self.log_p = ChordBound(possible, _PENALTY), log_p
        self.simplices, self.rate, self.cutoff = self.bound.simplices, rate, cutoff

    @property
    def evaluations(self) -> int:
        return self.bound.evaluations

    def confine(self, boxes: Boxes, precision: Precision) -> Boxes:
        farthest = rounded_up(2 * self.rate, precision)
        return self.bound.within(boxes, self.log_p(precision), farthest, precision)

    def examine(self, boxes: Boxes, precision: Precision) -> Boxes:
        cutoff = rounded_up(self.cutoff, precision)
        return self.bound.raised(boxes, self.log_p(precision), cutoff, precision)[0]

    def review(self, boxes: Boxes, precision: Precision) -> Boxes:
        return boxes
