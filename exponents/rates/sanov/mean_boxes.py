"""A proven lower limit on the rate of one case, by branch and bound on boxes of means.

On a box, each margin is at most a concave function: its conditional entropies as they are, and an
affine enclosure of the rest. For any multipliers and any point, the tangents of those functions
give a tilt ``Q`` and a number ``b`` with ``D(R || P) >= b + D(R || Q)`` for every law ``R`` of the
event in the box. So ``b`` bounds the box. And a law that beats the best rate ``U`` lies within
``U - b`` of ``Q``, which shrinks the box. The gap closes with the square of the box's width.
Source: "Branch and bound" in the manual's page on events.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array
from exponents.rates.sanov.affine_forms import Enclosures, XLogX
from exponents.rates.sanov.constraints import Constraints, Linearisation
from exponents.rates.sanov.convexity import unmatched
from exponents.rates.sanov.family import Nodes, Tilted
from exponents.rates.sanov.interior_point import Iterates, deviations, first_iterates, newton_step

#: A box is dropped once it cannot beat the best rate by this share.
TOLERANCE = 2e-10
# The relative rounding of the terms of a bound, which is taken from it.
_ROUNDING = 4e-16
_BATCH, _FULL_BATCH, _MOST_CUTS = 512, 48, 4
_MOST_STEPS, _MOST_ROOT_STEPS = 14, 80
# A relaxation is solved well enough once it is this near, as a share of what the box lacks.
_SOLVED = 0.2
# The measured cost of a step: its fixed part, and for each box and squared unknown.
_STEP_SECONDS, _ENTRY_SECONDS, _BOX_SECONDS = 2.5e-4, 2.5e-8, 4e-6
# With more independent coordinates the search seldom closes, so it gets a tenth of its time.
_MOST_COORDINATES = 7
# With more features than this, one batch of boxes takes too long.
_MOST_EXPANDED_FEATURES = 300
# A search whose gap is below this share of the rate will probably close, so it gets more time.
_NEARLY_CLOSED, _EXTENSION = 0.05, 3
_MOST_NEW_SEARCHES = 4
# A side is measured in its feature's deviation, whose square is at least this share of the model's.
_LEAST_UNIT = 0.05
# Without a law in the event, a Gaussian search stops at this rate.
_HIGHEST_RATE = 20.0


class _MeanBoxes(NamedTuple):
    low: Array
    high: Array
    bound: Array
    #: The tilt that gave the bound, and the one from which the next relaxation starts.
    centre: Array
    start: Array

    def rows(self, which: Array) -> "_MeanBoxes":
        return _MeanBoxes(*(part[which] for part in self))

    def joined(self, other: "_MeanBoxes") -> "_MeanBoxes":
        return _MeanBoxes(*map(np.concatenate, zip(self, other, strict=True)))


class _ConcaveMargins:
    """The margins as concave sums of entropies, plus parts that are enclosed on each box."""

    def __init__(self, constraints: Constraints) -> None:
        family = self.family = constraints.family
        cleared = constraints.cleared()
        cleared += [-x for x, equal in zip(cleared, constraints.equal, strict=True) if equal]
        #: The margins of the case itself come first, then the cuts.
        self.own = len(cleared)
        cleared += constraints.cuts
        self.weights = np.zeros((len(cleared), len(family.entropies)))
        self.rests = [self._rest(row, margin) for row, margin in enumerate(cleared)]
        curved = [x for rest in self.rests for x in sympy.Add.make_args(rest) if _is_curved(x)]
        self.coordinates = self._columns(curved)
        # Outside its box, a chord of x log x only tightens a margin, so it needs no walls.
        self.walled = self._columns([x for x in curved if not _is_chord(x)])

    def _columns(self, terms: list[sympy.Expr]) -> Array:
        used = set().union(*(term.free_symbols for term in terms))
        return np.flatnonzero([feature in used for feature in self.family.features])

    def _rest(self, row: int, margin: sympy.Expr) -> sympy.Expr:
        """Note the concave entropies of a margin in ``weights``, and return what remains."""
        symbols, weights, rest = self.family.entropies, dict[Nodes, float](), sympy.S.Zero
        for term in sympy.Add.make_args(_distributed(margin)):
            weight, factor = term.as_independent(*symbols.values(), as_Add=False)
            nodes = next((nodes for nodes in symbols if symbols[nodes] == factor), None)
            if nodes is None or weight.free_symbols:
                rest += term
            else:
                weights[nodes] = weights.get(nodes, 0.0) + float(weight)
        left = unmatched(weights)
        self.weights[row] = [weights.get(nodes, 0) - left.get(nodes, 0) for nodes in symbols]
        rest += sum(weight * symbols[nodes] for nodes, weight in left.items())
        formulas = {x: self.family.entropy_formula(n) for n, x in symbols.items() if rest.has(x)}
        return _distributed(rest.xreplace(formulas))

    def planes(self, low: Array, high: Array) -> tuple[Array, Array]:
        """For each box, the constants and slopes of the affine parts, and then of its walls."""
        enclosures, rows = Enclosures(self.family.features, low, high), len(self.rests)
        walls = np.eye(low.shape[1])[self.walled]
        slopes = np.zeros((len(low), rows + 2 * len(walls), low.shape[1]))
        slopes[:, rows:] = np.vstack([walls, -walls])
        constants = np.hstack([slopes[:, :rows, 0], -low[:, self.walled], high[:, self.walled]])
        for row, rest in enumerate(self.rests):
            form = enclosures.of(rest)
            slopes[:, row] = form.slopes
            constants[:, row] = form.centre + form.error - (form.slopes * enclosures.middle).sum(1)
        return constants, slopes

    def at(self, means: Array, constants: Array, slopes: Array) -> Linearisation:
        family, rows = self.family, len(self.rests)
        values, gradients = constants + (slopes @ means[:, :, None])[:, :, 0], slopes.copy()
        used = [(n, w) for n, w in zip(family.entropies, self.weights.T, strict=True) if w.any()]
        for nodes, weights in used:
            entropy, gradient = family.entropy(nodes, means)
            values[:, :rows] += entropy[:, None] * weights
            gradients[:, :rows] += gradient[:, None] * weights[:, None]
        # A margin that could not be enclosed is left out.
        lost = ~np.isfinite(constants)
        values[lost], gradients[lost] = 1.0, 0.0

        def hessian(multipliers: Array) -> Array:
            total = np.zeros((len(means), len(family), len(family)))
            for nodes, weights in used:
                family.add_entropy_hessian(
                    total, nodes, means, (multipliers * ~lost)[:, :rows] @ weights
                )
            return total

        return Linearisation(values, gradients, hessian)


def _distributed(expression: sympy.Expr) -> sympy.Expr:
    """With constant factors multiplied into the sums that they stand before."""
    terms = []
    for term in sympy.Add.make_args(expression):
        factor, rest = term.as_independent(*term.free_symbols, as_Add=False)
        parts = sympy.Add.make_args(_distributed(rest)) if rest.is_Add else [rest]
        terms += [factor * part for part in parts]
    return sympy.Add(*terms)


def _is_curved(term: sympy.Expr) -> bool:
    return bool(term.free_symbols) and not term.as_independent(*term.free_symbols)[1].is_Symbol


def _is_chord(term: sympy.Expr) -> bool:
    factor, rest = term.as_independent(*term.free_symbols, as_Add=False)
    return isinstance(rest, XLogX) and bool(factor > 0)


class BoxSearch:
    """Raises the lower limit towards ``best``, the least rate known in the event.

    ``improve`` takes a tilt that may lead to a better law, and returns the new least rate.
    """

    def __init__(
        self, constraints: Constraints, best: float, improve: Callable[[Array], float]
    ) -> None:
        self.constraints, self.family, self.improve = constraints, constraints.family, improve
        most = self.family.largest_divergence
        # A lower limit above the largest divergence shows that the case is empty.
        limit = most + 1 if math.isfinite(most) else _HIGHEST_RATE
        self.best, self.seconds, self._searches = best if best < math.inf else limit, 0.0, 0

    def lower_limit(self, seconds: float) -> float:
        """The proven limit after about so much processor time, by a guess that uses no clock."""
        family = self.family
        if len(family) > _MOST_EXPANDED_FEATURES or not family.has_short_entropies:
            return 0.0
        relaxation, theta = _ConcaveMargins(self.constraints), np.zeros((1, len(family)))
        covariance = family.covariance(family.at(theta))[0, relaxation.coordinates]
        if len(covariance) and np.linalg.matrix_rank(covariance) > _MOST_COORDINATES:
            seconds /= 10
        unlimited = np.full(theta.shape, np.inf)
        root = self._shrunk(_MeanBoxes(-unlimited, unlimited, np.zeros(1), theta, theta))
        boxes = self._bounded(relaxation, root, _MOST_ROOT_STEPS)
        while True:
            boxes = boxes.rows(
                np.argsort(boxes.bound)[: np.count_nonzero(boxes.bound < self._enough)]
            )
            if not len(boxes.bound):
                return self._enough
            is_near = boxes.bound[0] >= self.best * (1 - _NEARLY_CLOSED)
            if self.seconds > seconds * (_EXTENSION if is_near else 1) or not len(
                relaxation.coordinates
            ):
                return float(boxes.bound[0])
            order = np.arange(len(boxes.bound))
            batch = self._cut(self._shrunk(boxes.rows(order[:_BATCH])), relaxation.coordinates)
            boxes = boxes.rows(order[_BATCH:])
            if len(batch.bound):
                boxes = boxes.joined(self._bounded(relaxation, batch, _MOST_STEPS))

    @property
    def _enough(self) -> float:
        return self.best * (1 - TOLERANCE)

    def _shrunk(self, boxes: _MeanBoxes) -> _MeanBoxes:
        """Each box cut down to the laws that could beat the best; empty ones are dropped."""
        low, high = self.family.reach(self.family.at(boxes.centre), self.best - boxes.bound)
        boxes = boxes._replace(low=np.fmax(boxes.low, low), high=np.fmin(boxes.high, high))
        return boxes.rows(np.flatnonzero((boxes.low <= boxes.high).all(1)))

    def _cut(self, boxes: _MeanBoxes, coordinates: Array) -> _MeanBoxes:
        """Halve the widest side; several times if the batch is so small that steps are free."""
        covariance = self.family.covariance(self.family.at(boxes.start))
        units = np.sqrt(
            np.einsum("bii->bi", covariance) + _LEAST_UNIT * self.family.model_variances
        )
        for _ in range(_MOST_CUTS):
            rows = np.arange(len(boxes.bound))
            sides = coordinates[((boxes.high - boxes.low) / units)[:, coordinates].argmax(1)]
            middles = (boxes.low[rows, sides] + boxes.high[rows, sides]) / 2
            boxes, units = boxes.joined(boxes), np.vstack([units, units])
            boxes.high[rows, sides] = boxes.low[rows + len(rows), sides] = middles
            if len(boxes.bound) >= _FULL_BATCH:
                break
        return boxes

    def _bounded(self, relaxation: _ConcaveMargins, boxes: _MeanBoxes, steps: int) -> _MeanBoxes:
        """The boxes with the best bounds that some steps on their relaxations give."""
        family, live = self.family, np.arange(len(boxes.bound))
        constants, slopes = relaxation.planes(boxes.low, boxes.high)
        equal = np.zeros(constants.shape[1], dtype=bool)
        tilted = family.at(boxes.start)
        margins = relaxation.at(tilted.means, constants, slopes)
        distance = np.sqrt(np.minimum(self.best - boxes.bound, 1))
        now = first_iterates(boxes.start, margins, family.covariance(tilted), equal, distance)
        now = _with_fitted_multipliers(now, margins, family.covariance(tilted), relaxation.own)
        for _ in range(steps):
            unknowns = len(family) + len(equal)
            self.seconds += _STEP_SECONDS + len(live) * (
                _BOX_SECONDS + _ENTRY_SECONDS * unknowns**2
            )
            now, gaps = newton_step(family, now, tilted, margins, equal)
            tilted = family.at(now.theta)
            margins = relaxation.at(tilted.means, constants[live], slopes[live])
            bound, centre = self._dual_bound(tilted.means, margins, now.multipliers)
            better = bound > boxes.bound[live]
            for kept, new in (boxes.bound, bound), (boxes.centre, centre), (boxes.start, now.theta):
                kept[live[better]] = new[better]
            lacking = self._enough - boxes.bound[live]
            going = (lacking > 0) & (gaps > _SOLVED * lacking) & np.isfinite(margins.values).all(1)
            if not going.any():
                break
            if not going.all():
                live, now = live[going], now.rows(going)
                tilted = Tilted(*(part[going] for part in tilted))
                margins = relaxation.at(tilted.means, constants[live], slopes[live])
        self._look_for_better(boxes)
        return boxes

    def _dual_bound(self, means: Array, margins: Linearisation, t: Array) -> tuple[Array, Array]:
        theta = (t[:, None] @ margins.gradients)[:, 0]
        log_partition = self.family.at(theta).log_partition
        bound = (theta * means).sum(1) - log_partition - (t * margins.values).sum(1)
        terms = (t[:, None] @ np.abs(margins.gradients))[:, 0] * (1 + np.abs(means))
        return bound - _ROUNDING * terms.sum(1), theta

    def _look_for_better(self, boxes: _MeanBoxes) -> None:
        """Search anew from a relaxed solution that is nearly in the event, and beats the best."""
        if self._searches >= _MOST_NEW_SEARCHES:
            return
        family, theta = self.family, boxes.start
        tilted = family.at(theta)
        margins, rates = self.constraints.at(tilted.means), np.abs(family.divergence(theta, tilted))
        misses = np.where(self.constraints.equal, np.abs(margins.values), -margins.values)
        distance = (np.maximum(misses, 0) / deviations(margins, family.covariance(tilted))).sum(1)
        guesses = np.nan_to_num((np.sqrt(rates) + 2 * distance) ** 2, nan=np.inf)
        if guesses.min() < self.best * (1 - 10 * TOLERANCE):
            self._searches += 1
            self.best = min(self.best, self.improve(theta[guesses.argmin()]))


def _with_fitted_multipliers(
    now: Iterates, margins: Linearisation, covariance: Array, rows: int
) -> Iterates:
    """Start the margins' multipliers where they best explain the parent's tilt."""
    gradients = margins.gradients[:, :rows]
    responses = gradients @ covariance
    gram = responses @ gradients.transpose(0, 2, 1)
    ridge = 1e-3 * np.einsum("bii->bi", gram) + np.finfo(float).tiny
    gram = np.nan_to_num(gram + ridge[:, :, None] * np.eye(rows))
    fitted = np.linalg.solve(gram, responses @ now.theta[:, :, None])[:, :, 0]
    products = (now.multipliers * now.slacks)[:, :rows]
    now.multipliers[:, :rows] = np.fmax(now.multipliers[:, :rows], fitted)
    now.slacks[:, :rows] = products / now.multipliers[:, :rows]
    return now
