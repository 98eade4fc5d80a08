"""The global minimum for four Gaussian nodes, by branch and bound over ``(c, s)``.

`gaussian.dual` gives a lower bound at each ``(c, s)`` from any multipliers. Over a box, let the
multipliers follow their tangents. The determinant in that bound is then a polynomial of degree 8,
and the box holds no better point if that polynomial, less the best value so far, is positive. This
is proven in exact arithmetic. Tangents lose nothing to second order, so the box around a strict
minimum closes at a size that does not depend on the digits asked for. The proof is Theorem 11 of
the manual's proofs.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar
from exponents.formulas.precision import roundoff
from exponents.rates.gaussian.dual import DualPoint, PairsDual, adjugate, determinant, pair_form
from exponents.rates.gaussian.polynomials import Polynomial, X, Y, is_positive, shortfall

# Ordinary models take tens of boxes, and nearly singular ones a few thousand.
_MOST_BOXES = 50_000
# Room for rounding in the limits that the margins set, and in the half-width of a box.
_SPARE_RANGE, _SPARE_WIDTH = 1.1, 1 + 2.0**-20
# The differences that give the tangents span this share of a box.
_TANGENT_STEP = 2.0**-10
# A point within this share of the best may lie by a second minimum, as where symmetry makes two.
_NEAR_TIE = 0.01
# A split that narrows the shortfall by fewer bits than this was along the wrong axis.
_LEAST_GAIN = 0.25

_exact = np.frompyfunc(Polynomial.constant, 1, 1)


class ShapeBox(NamedTuple):
    """Ranges of ``c`` and of ``s``. The second has one sign, and its smaller size first."""

    c: tuple[Scalar, Scalar]
    s: tuple[Scalar, Scalar]

    def joined(self, other: "ShapeBox") -> "ShapeBox":
        """The least box that holds both."""
        c, s = self.c + other.c, self.s + other.s
        return ShapeBox((min(c), max(c)), (min(s, key=abs), max(s, key=abs)))

    def is_near(self, point: DualPoint) -> bool:
        """Whether the point is within a quarter of the width, and a square about it has c < 1."""
        if self.c[1] - self.c[0] >= 1 - self.c[1] or point.s * self.s[0] < 0:
            return False
        return all(
            4 * abs(2 * x - first - last) <= 6 * abs(last - first)
            for (first, last), x in zip(self, (point.c, point.s), strict=True)
        )


class PairsBranchAndBound:
    """Lowers ``best`` to the global minimum of ``growth = exp(2 D)``, and proves it.

    The proof is to within the factor ``1 + tolerance``, and goes no higher than ``ceiling``.
    """

    def __init__(
        self, dual: PairsDual, minima: Sequence[DualPoint], tolerance: Scalar, ceiling: Scalar
    ) -> None:
        self.dual, self.tolerance, self.ceiling = dual, tolerance, ceiling
        self.minima = list(minima)
        # A narrower box has no differences to give its tangents.
        self._resolution = 4 * roundoff(dual.xp) / _TANGENT_STEP
        #: The boxes that may hold a point within the tolerance of the best, by their anchors.
        self.close_boxes: dict[DualPoint, ShapeBox] = {}
        self._precision, self._near_tie = _exact(dual.precision), _NEAR_TIE

    @property
    def best(self) -> DualPoint:
        return min(self.minima, key=lambda point: point.growth)

    def prove(self, boxes: Sequence[ShapeBox] | None = None) -> bool:
        """Split the boxes, by default the whole plane, until each is proven; False if not."""
        turns = itertools.count()
        heap = [(0.0, next(turns), box, math.inf, 0) for box in boxes or self._first_boxes()]
        for _ in range(_MOST_BOXES):
            if not heap:
                return True
            *_, box, last_depth, last_axis = heapq.heappop(heap)
            if any(abs(last - first) <= abs(last) * self._resolution for first, last in box):
                return False
            if self._margin_rules_out(box):
                continue
            anchor = self._anchor(box)
            if (failure := self._examine(box, anchor)) is not None:
                depth, axis = failure
                if last_depth - _LEAST_GAIN < depth < math.inf and anchor not in self.minima:
                    axis = 1 - last_axis
                for half in self._halves(box, axis):
                    heapq.heappush(heap, (anchor.growth, next(turns), half, depth, axis))
        return False

    def _margin_limit(self) -> Scalar:
        """Moving a margin's shape by the hyperbolic distance ``d`` costs ``log cosh d``.

        This is the ``cosh d`` beyond which that alone is more than the best.
        """
        growth = min(self.best.growth, self.ceiling) + self.dual.noise
        return self.dual.sqrt(1 + _SPARE_RANGE * (growth - 1))

    def _first_boxes(self) -> Iterator[ShapeBox]:
        """A box for each sign, which holds every shape that the two margins allow."""
        sqrt, matrix, limit = self.dual.sqrt, self.dual.matrix, self._margin_limit()
        reach, edge = sqrt(1 - 1 / limit**2), abs(matrix[0, 1])
        for sign in (1, -1):
            pair = sign * matrix[2, 3]
            low = max((edge - reach) / (1 - edge * reach), 0 * reach)
            high = (pair + reach) / (1 + pair * reach)
            if low < high:
                cosh = 1 + (limit - 1) * sqrt((1 - low**2) * (1 - pair**2)) + self.dual.noise
                ratio = cosh + sqrt(cosh**2 - 1)
                yield ShapeBox((low, high), (sign / ratio, sign * ratio))

    def _margin_rules_out(self, box: ShapeBox) -> bool:
        """Whether every shape in the box is too far from the pair's own."""
        pair = self.dual.matrix[2, 3] * (1 if box.s[0] > 0 else -1)
        s = min(max(1, abs(box.s[0])), abs(box.s[1]))
        cosh = (s + 1 / s) / 2
        c = min(max(pair / cosh, box.c[0]), box.c[1])
        return cosh - c * pair > self._margin_limit() * self.dual.sqrt((1 - c**2) * (1 - pair**2))

    def _middle(self, box: ShapeBox) -> tuple[Scalar, Scalar]:
        """Halfway in ``artanh c`` and in ``log |s|``."""
        (low, high), (first, last) = box
        odds = self.dual.sqrt((1 + low) / (1 - low) * (1 + high) / (1 - high))
        return (odds - 1) / (odds + 1), first * self.dual.sqrt(last / first)

    def _halves(self, box: ShapeBox, axis: int) -> Iterator[ShapeBox]:
        middle, (first, last) = self._middle(box)[axis], box[axis]
        for part in (first, middle), (middle, last):
            yield ShapeBox(box.c, part) if axis else ShapeBox(part, box.s)

    def _anchor(self, box: ShapeBox) -> DualPoint:
        """The point whose tangents serve the box: a best minimum nearby, or else the middle."""
        middle = self.dual.solve(*self._middle(box))
        if middle.growth * (1 + self.tolerance / 4) < self.best.growth:
            self.minima.append(self.dual.local_minimum(middle))
        tied = self.best.growth * (1 + 2 * self.tolerance)
        near = (point for point in self.minima[::-1] if point.growth <= tied and box.is_near(point))
        return next(near, middle)

    def _examine(self, box: ShapeBox, anchor: DualPoint) -> tuple[float, int] | None:
        """Try to prove the box; if that fails, give its `shortfall`."""
        is_minimum = anchor in self.minima
        centre = anchor[:2] if is_minimum else tuple((first + last) / 2 for first, last in box)
        growth, base, definite = self._bound(box, anchor, centre)
        above = min(self.best.growth * (1 + self.tolerance), self.ceiling)
        if definite and is_positive(growth - base * Polynomial.constant(above)):
            return None
        below = min(self.best.growth / (1 + self.tolerance), self.ceiling)
        excess = growth - base * Polynomial.constant(below)
        if definite and below < above and is_positive(excess):
            self.close_boxes[anchor] = box.joined(self.close_boxes.get(anchor, box))
            return None
        if not is_minimum and anchor.growth - above < self._near_tie * (above - 1):
            self.minima.append(self.dual.local_minimum(anchor))
            self._near_tie /= 4
        return shortfall(excess, base)

    def _tangents(self, box: ShapeBox, anchor: DualPoint) -> Array:
        """The slopes in ``c`` and ``s`` of the three numbers of `_path_values`, as rows."""
        c, s, values = anchor.c, anchor.s, _path_values(anchor)
        along_c = min(box.c[1] - box.c[0], 1 - c) * _TANGENT_STEP
        along_s = min(abs(box.s[1] - box.s[0]), abs(s)) * _TANGENT_STEP
        columns = []
        for step, shape in (along_c, (c + along_c, s)), (along_s, (c, s + along_s)):
            nearby = self.dual.solve(*shape, anchor.pair_multiplier)
            columns.append((_path_values(nearby) - values) / step)
            if not (nearby.r * anchor.r > 0 and anchor.edge_multiplier > 0):
                columns[-1][1:] *= 0
        tangents = np.array(columns).T
        # The edge's multiplier must not turn negative in the box, so it may fall more slowly.
        moves = tangents[1, :, None] * (np.array(box) - np.array([[c], [s]]))
        fall = -moves.min(1).sum() + abs(moves).sum() * (_SPARE_WIDTH - 1)
        if fall > values[1]:
            tangents[1] *= values[1] / fall
        return tangents

    def _bound(
        self, box: ShapeBox, anchor: DualPoint, centre: tuple[Scalar, ...]
    ) -> tuple[Polynomial, Polynomial, bool]:
        """The bound on ``growth`` as a ratio of polynomials, on a square that covers the box.

        The bound needs a positive definite matrix. If it is so at the centre, which the last value
        says, it stays so wherever its determinant stays positive.
        """
        widths = abs(np.array(box).T - np.array(centre)).max(0) * _SPARE_WIDTH
        c, s = shape = _exact(np.array(centre)) + _exact(widths) * np.array([X, Y])
        moves = _exact(self._tangents(box, anchor)) @ (shape - _exact(np.array(anchor[:2])))
        pair_multiplier, edge_multiplier, r = _exact(_path_values(anchor)) + moves
        unexplained, precision = Polynomial.constant(1) - c * c, self._precision
        edge, edge_size = _tilted(precision[:2, :2], -edge_multiplier, c, r, unexplained)
        pair, pair_size = _tilted(precision[2:, 2:], pair_multiplier, c, s, unexplained)
        explained = precision[:2, 2:] @ adjugate(pair) @ precision[2:, :2]
        coupling = unexplained * determinant(precision[:2, 2:])
        growth = edge_size * pair_size - (adjugate(edge) * explained).sum() + coupling * coupling
        minors = pair[0, 0], pair_size, edge[0, 0] * pair_size - unexplained * explained[0, 0]
        base = unexplained * unexplained * Polynomial.constant(self.dual.determinant)
        return growth, base, all(minor.positive_at_origin for minor in minors)


def _path_values(point: DualPoint) -> Array:
    """``(1 - c^2) l``, ``(1 - c^2) m`` and ``r``: for independent pairs they are linear in c."""
    factor = (1 - point.c) * (1 + point.c)
    return np.array([point.pair_multiplier * factor, point.edge_multiplier * factor, point.r])


def _tilted(
    block: Array, multiplier: Polynomial, c: Polynomial, s: Polynomial, unexplained: Polynomial
) -> tuple[Array, Polynomial]:
    """``(1 - c^2) block + multiplier A``, and its determinant over ``1 - c^2``."""
    form, scaled = pair_form(c, s), multiplier * s
    size = unexplained * determinant(block) + multiplier * (adjugate(block) * form).sum()
    return block * unexplained + form * multiplier, size - scaled * scaled
