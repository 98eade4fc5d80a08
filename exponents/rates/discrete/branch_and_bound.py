"""Branch and bound over a product of probability simplices, for entropies of the wrong sign.

Problem: minimise a function that would be convex but for some entropies, each of one simplex.

Method: a box gives each coordinate an interval. There ``-x log x`` lies above its chord, so each
entropy lies above a linear function, and a `Relaxation` that puts the one for the other is convex
and bounds the box from below. The gap shrinks with the square of the box, so each further digit
costs the same number of boxes. Boxes that rounding keeps open go on in a finer arithmetic.

Source: "Branch and bound" in the manual's proofs. Arrays hold one box a column, so that NumPy runs
along the boxes and nothing is compiled.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.precision import precisions, roundoff


class Precision(NamedTuple):
    """An arithmetic for the bounds, and what a box costs in it."""

    xp: Namespace
    convert: Callable[[Array], Array]
    roundoff: Scalar
    #: The time of one box, in units of one box in floats.
    cost: float

    @property
    def batch(self) -> int:
        """The number of boxes that take as long as NumPy's overhead on a batch."""
        return int(_FLOAT_BATCH / self.cost)


_FLOAT_BATCH = 400
# Measured times of a box, against floats. mpmath's grows with the digits from about this many on.
_LONG_COST, _MPMATH_COST, _CHEAP_DIGITS = 10.0, 1000.0, 400
# Arrays over this many boxes stay in the processor's cache.
_CHUNK = 2048
# The square root of the probability of a rare state.
_RARE = 1e-2
# What rounding is taken to cost a box before its first bound, in units of the roundoff.
_LEAST_NOISE = 32
# An arithmetic is skipped unless the minimum is this many times its roundoff.
_USEFUL_NOISE = 10_000


def bounding_precisions(last: int) -> Iterator[Precision]:
    """Floats, the processor's long floats if it has any, then mpmath up to ``last`` digits."""
    yield Precision(np, lambda values: np.asarray(values, float), roundoff(np), 1.0)
    if (long_roundoff := float(np.finfo(np.longdouble).eps)) < roundoff(np):
        yield Precision(np, _long_floats, long_roundoff, _LONG_COST)
    for xp in precisions(last=last, floats=False):

        def convert(values: Array, xp: Namespace = xp) -> Array:
            if values.dtype == np.longdouble:  # Two floats hold all its bits.
                rounded = values.astype(float)
                return xp.number(rounded) + xp.number((values - rounded).astype(float))
            return xp.number(values)

        cost = _MPMATH_COST * (1 + (xp.library.dps / _CHEAP_DIGITS) ** 2)
        yield Precision(xp, convert, roundoff(xp), cost)


def rounded_up(value: Scalar, precision: Precision) -> Scalar:
    """A value that is not negative, in the arithmetic of the boxes."""
    value = precision.convert(np.array([value]))[0]
    return np.nextafter(value, np.inf) if precision.xp is np else value


def _long_floats(values: Array) -> Array:
    rounded = values.astype(float)
    return rounded.astype(np.longdouble) + (values - rounded).astype(float)


class Boxes(NamedTuple):
    """Intervals ``lower <= x <= upper``, one row per coordinate, and what the relaxation found."""

    lower: Array
    upper: Array
    #: The relaxation's own variables, from which it starts in the parts of a box.
    duals: Array
    #: What a unit of each coordinate's entropy adds to the objective.
    weights: Array
    #: A proven lower bound in the box, and the rounding error that was taken off it.
    bounds: Array
    noise: Array

    @property
    def size(self) -> int:
        return len(self.bounds)

    def take(self, chosen: Array | slice) -> "Boxes":
        return Boxes(*(field[..., chosen] for field in self))

    @classmethod
    def joined(cls, parts: Iterable["Boxes"]) -> "Boxes":
        return cls(*(np.concatenate(fields, axis=-1) for fields in zip(*parts, strict=True)))

    def gaps(self, xp: Namespace) -> Array:
        """About the most by which each coordinate's chord lowers the bound."""
        return self.weights * (xp.sqrt(self.upper) - xp.sqrt(self.lower)) ** 2 / 2


class Simplices:
    """Coordinate ``c`` belongs to the simplex ``owners[c]``, whose coordinates add up to 1."""

    def __init__(self, owners: Array) -> None:
        self._together = (owners[:, None] == owners).astype(np.int8)
        self._others = self._together - np.eye(len(owners), dtype=np.int8)

    def chords(self, boxes: Boxes, xp: Namespace) -> Array:
        """Costs ``c`` such that the entropy of each simplex is at least ``sum of c x`` in a box."""
        lower, upper = boxes.lower, np.where(boxes.upper > 0, boxes.upper, 1)
        stretched = (lower > 0) & (lower < upper)
        growth = np.where(stretched, upper - lower, 1) / np.where(stretched, lower, 1)
        # The logarithmic mean of the two ends is ``lower / share``.
        share = np.where(stretched, xp.log1p(growth) / growth, lower / upper)
        return self._together @ (upper * share) - xp.log(upper) - share

    def bisect(self, boxes: Boxes, precision: Precision) -> Boxes:
        """Halve the coordinate with the largest gap, on the scale of square roots."""
        xp = precision.xp
        cut = boxes.gaps(xp).argmax(axis=0), np.arange(boxes.size)
        lower, upper = xp.sqrt(boxes.lower[cut]), xp.sqrt(boxes.upper[cut])
        middle = ((lower + upper) / 2) ** 2
        # A rare state may lie hundreds of powers of ten down, so there the exponent is halved.
        by_exponent = (upper < _RARE) & (4 * lower < upper)
        middle = np.where(by_exponent, np.maximum(lower, upper**2) * upper, middle)
        halves = Boxes.joined([boxes, boxes])
        halves.upper[cut] = halves.lower[cut[0], cut[1] + boxes.size] = middle
        return self.tightened(halves, precision)

    def tightened(self, boxes: Boxes, precision: Precision) -> Boxes:
        """Without the parts of each interval that the others rule out, and without empty boxes."""
        rounding = 2 * len(self._others) * precision.roundoff
        lower = np.maximum(boxes.lower, (1 - self._others @ boxes.upper) - rounding)
        upper = np.minimum(boxes.upper, (1 - self._others @ boxes.lower) + rounding)
        boxes, filled = boxes._replace(lower=lower, upper=upper), (lower <= upper).all(axis=0)
        return boxes if filled.all() else boxes.take(filled)


class Relaxation(Protocol):
    """What is particular to one minimisation."""

    simplices: Simplices

    @property
    def evaluations(self) -> int:
        """How often the relaxed problem of one box has been solved so far."""

    @property
    def cutoff(self) -> Scalar:
        """A box whose bound is above this is closed."""

    def confine(self, boxes: Boxes, precision: Precision) -> Boxes:
        """Cut off what cannot hold the minimum, before the work in each arithmetic."""

    def examine(self, boxes: Boxes, precision: Precision) -> Boxes:
        """Bound the boxes, and give those that may hold a point worth finding."""

    def review(self, boxes: Boxes, precision: Precision) -> Boxes:
        """Look for better points, given all open boxes, and give those that still matter."""


def least_open_bound(
    relaxation: Relaxation, boxes: Boxes, budget: float, most_digits: int
) -> Scalar | None:
    """Split boxes until none is open, which gives None, or ``budget`` evaluations are spent."""
    for precision in bounding_precisions(most_digits):
        if relaxation.cutoff < _USEFUL_NOISE * precision.roundoff:
            continue
        boxes = relaxation.confine(Boxes(*map(precision.convert, boxes)), precision)
        boxes = boxes._replace(noise=0 * boxes.noise + _LEAST_NOISE * precision.roundoff)
        boxes = relaxation.simplices.tightened(boxes, precision)
        boxes, budget = _split_until_resolved(relaxation, boxes, precision, budget)
        if not boxes.size:
            return None
        if budget <= 0:
            break
    least = boxes.bounds.min()
    return float(least) if precision.xp is np else least


def _split_until_resolved(
    relaxation: Relaxation, boxes: Boxes, precision: Precision, budget: float
) -> tuple[Boxes, float]:
    """The boxes that this arithmetic or the budget leaves open, and the rest of the budget."""
    while boxes.size and budget > 0:
        resolved = boxes.gaps(precision.xp).sum(axis=0) > boxes.noise
        if not resolved.any():
            break
        # The lower half goes first, so that the least bound has risen if the budget runs out.
        order = np.flatnonzero(resolved)[np.argsort(boxes.bounds[resolved])]
        count = min(max(len(order) // 2, _CHUNK), 1 + int(budget / precision.cost / 8))
        waiting = np.ones(boxes.size, dtype=bool)
        waiting[order[:count]] = False
        chosen, parts = boxes.take(~waiting), [boxes.take(waiting)]
        for start in range(0, chosen.size, _CHUNK // 2):
            halves = relaxation.simplices.bisect(
                chosen.take(slice(start, start + _CHUNK // 2)), precision
            )
            while 0 < 2 * halves.size <= precision.batch and not _near_rounding(halves, precision):
                halves = relaxation.simplices.bisect(halves, precision)
            before = relaxation.evaluations
            parts.append(relaxation.examine(halves, precision))
            budget -= (relaxation.evaluations - before + precision.batch) * precision.cost
        boxes = relaxation.review(Boxes.joined(parts), precision)
    return boxes, budget


def _near_rounding(boxes: Boxes, precision: Precision) -> bool:
    """Whether smaller boxes would only multiply those that rounding keeps open."""
    return bool((boxes.gaps(precision.xp).sum(axis=0) <= boxes.noise).any())
