"""The table of one discrete crossover in one arithmetic, as the local solver takes it.

Its axes are ``(i, j, k)`` for the edge ``(i, j)`` and the pair ``(i, k)``, or else the edge and
then the pair.
"""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.precision import roundoff
from exponents.rates.discrete.descent import (
    MOST_STEPS,
    DescentEnd,
    DescentLimits,
    descend,
    descend_in_floats,
)
from exponents.rates.discrete.hessian import lay_out
from exponents.rates.solutions import FLOAT_DIGITS, Optimum

# A descent on more cells may last too long for Ctrl-C to wait.
_BRIEF_CELLS = 1000


def signed_margins(nodes: int) -> list[tuple[int, list[int]]]:
    """The signs and axes of the negative entropies that add up to ``I_e - I_f``."""
    u, v = (0, 2) if nodes == 3 else (2, 3)
    return [(1, [0, 1]), (-1, [0]), (-1, [1]), (-1, [u, v]), (1, [u]), (1, [v])]


def margin(joint: Array, axes: list[int]) -> Array:
    """The margin on ``axes``; the others stay, with length 1."""
    return joint.sum(tuple(set(range(joint.ndim)) - set(axes)), keepdims=True)


def lead_density(joint: Array, xp: Namespace) -> Array:
    """``S_e - S_f`` in each cell that ``joint`` fills; its mean is ``I_e - I_f``."""
    margins = [(sign, margin(joint, axes)) for sign, axes in signed_margins(joint.ndim)]
    terms = [xp.log(np.where(masses > 0, masses, 1)) * sign for sign, masses in margins]
    return sum(terms[1:], terms[0])


class CrossoverTable:
    """``P`` on its possible cells, or given that the cell is one of ``face``."""

    def __init__(self, table: Array, xp: Namespace = np, face: Array | None = None) -> None:
        self.table, self.xp, self.face = table, xp, face
        #: The Lagrangian is convex up to this multiplier.
        self.convex = 1.0 if table.ndim == 3 else 0.5
        possible = table > 0 if face is None else (table > 0) & face
        self.cells, self.layout = lay_out(possible.ravel().astype(float), np.array(table.shape))
        self.p = table.ravel()[self.cells]
        #: What it costs to stay on the face.
        self.offset: Scalar = 0
        if face is not None:
            self.offset = xp.log1p(table[~face].sum() / self.p.sum())
            self.p = self.p / self.p.sum()

    def descend(
        self,
        start: Array | None,
        multiplier: Scalar,
        cap: float,
        enough: float = math.inf,
        digits: int = FLOAT_DIGITS,
    ) -> DescentEnd:
        """Descend from ``Q`` proportional to ``P * start``, or from ``P``."""
        start = np.ones(len(self.p)) if start is None else start
        if self.xp is np:
            return self._descend_in_floats(start, float(multiplier), cap, enough)
        context = self.xp.library
        # The error of the value is this squared distance over the curvature, which may be small.
        tolerance = context.mpf(10) ** -(digits + 14)
        steps = MOST_STEPS + digits // 4
        limits = DescentLimits(self.convex, cap, enough, roundoff(self.xp), tolerance, steps)
        start, multiplier = self.xp.number(start), context.mpf(multiplier)
        return descend(self.p, self.layout, start, multiplier, limits, context)

    def _descend_in_floats(
        self, start: Array, multiplier: float, cap: float, enough: float
    ) -> DescentEnd:
        arguments = self.p, self.layout, start, multiplier, self.convex, cap, float(enough)
        if len(self.p) <= _BRIEF_CELLS:
            return descend_in_floats(*arguments)
        with ThreadPoolExecutor(1) as worker:
            try:
                return worker.submit(descend_in_floats, *arguments).result()
            except KeyboardInterrupt:
                self.layout.cancelled[0] = 1
                worker.shutdown(wait=False)
                raise

    def ratio_of(self, joint: Array) -> Array:
        """A start for `descend` at a distribution over the whole table, in any arithmetic."""
        q = joint.ravel()[self.cells]
        if self.xp is np or q.dtype != object:
            q = q.astype(float)
        return np.maximum(q / self.p, roundoff(self.xp) ** 2)

    def joint(self, q: Array) -> Array:
        joint = np.zeros(self.table.size, self.table.dtype)
        joint[self.cells] = q
        return joint.reshape(self.table.shape)

    def optimum(self, end: DescentEnd) -> Optimum:
        multiplier = end.multiplier or math.inf  # It is left at 0 only on an exact tie.
        return Optimum(end.value + self.offset, multiplier, self.joint(end.point.q))
