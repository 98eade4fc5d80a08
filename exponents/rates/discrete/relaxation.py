"""A lower bound on a discrete crossover in each box, in Gallager's form.

For the edge ``(i, j)`` and the pair ``(u, v)``,

    I_e - I_f = H(u | v) + H(i) - H(i | j) - H(u)

and ``H(i) - H(u)`` drops out if the pairs touch, when ``u = i``. The boxes confine ``Q(u | v)`` and
``Q(i)``, so that the first two entropies lie above their chords. The other two lie below their
cross entropies with any ``U(i | j)`` and ``w(u)``. With ``c`` the chords plus ``log w``, the best
``U`` has a closed form, and for every ``t >= 0`` and ``w``

    D(Q || P) + t (I_e - I_f) >= -log sum_j (sum_i A(i, j)^(1 / (1 + t)))^(1 + t)

where ``A(i, j)`` is the sum of ``P exp(-t c)`` over the other nodes. The bound is concave in ``t``
and ``t log w``, and Newton steps raise it. Source: Theorem 7 of the manual's proofs.
"""

import math
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.rates.discrete.branch_and_bound import Boxes, Precision, Simplices

#: The logarithm that stands for an impossible cell. More mass in ``P`` only lowers a bound.
LOG_OF_ZERO = -1e30
# Likewise for ``w``, but too small to make up for an impossible cell at any multiplier.
_LOG_OF_NO_WEIGHT = -1e15
_LEAST_MULTIPLIER, _LEAST_MASS = 1e-6, 1e-300
# A box that holds ``P`` drives ``t`` to 0, where its parts would see no gain in any step.
_LEAST_START = 0.25
# Most boxes need one or two steps from their parent's multiplier; their parts go on from there.
_MOST_STEPS = 8
# A step is not worth taking if it promises less than this share of the way to the cutoff.
_WORTHWHILE = 0.1
# A long step promises less than the steps after it can give, and needs only this share of that.
_LONG_STEP_SHARE = 0.01
# The quadratic model holds for a change of ``t`` up to this, and up to this share of ``t``.
_TRUSTED_STEP = 0.3
# What a change of ``t`` may add to the step of ``w``, in units of the way to ``Q(u)``.
_LONGEST_TURN = 4.0
# Operations that round, on the way to one bound, with room to spare.
_ROUNDINGS = 16


class RelaxedMinimum(NamedTuple):
    """For each box, the bound at some duals, the ``Q`` that attains it, and Newton's next step."""

    value: Array
    #: With the axes ``i``, ``j``, the other nodes, and the boxes.
    q: Array
    step: Array
    #: The step that would be taken with ``t`` held.
    turn: Array
    promise: Array


class ChordBound:
    """The bounds for one table. The duals are ``t``, followed for four nodes by ``log w``."""

    def __init__(self, possible: Array, cap: float) -> None:
        self.shape, self.cap, self.touching = possible.shape, cap, possible.ndim == 3
        pair = possible.sum(axis=1 if self.touching else (0, 1)) > 0
        self.height, self.width = pair.shape
        self._possible_u = pair.sum(axis=1) > 0
        pair[0] |= ~pair.any(axis=0)  # Even the simplex of an impossible state needs a point.
        margin = np.zeros(0, dtype=bool) if self.touching else possible.any(axis=(1, 2, 3))
        self._free = np.concatenate([pair.ravel(), margin])
        self._owners = np.full(len(self._free), self.width)
        self._owners[: pair.size] = np.arange(pair.size) % self.width
        self.simplices, self.evaluations = Simplices(self._owners), 0

    @property
    def dimension(self) -> int:
        """The number of free coordinates that the boxes confine."""
        return int(self._free.sum() - self._owners.max() - 1)

    def whole_space(self) -> Boxes:
        upper = self._free.astype(float)[:, None]
        log_w = np.where(self._possible_u, -math.log(self._possible_u.sum()), _LOG_OF_NO_WEIGHT)
        duals = np.array([1.0] if self.touching else [1.0, *log_w])[:, None]
        return Boxes(0 * upper, upper, duals, 1 + 0 * upper, np.zeros(1), np.zeros(1))

    def within(self, boxes: Boxes, log_p: Array, divergence: Scalar, precision: Precision) -> Boxes:
        """The parts of the boxes that a ``Q`` within that divergence of ``P`` can reach.

        A divergence is at least the squared distance between the square roots of any two margins.
        """
        xp, p = precision.xp, precision.xp.exp(log_p).reshape(self.shape)
        pair = p.sum(axis=1 if self.touching else (0, 1))
        edge = p[:0, 0, 0] if self.touching else p.sum(axis=(1, 2, 3))
        entries = xp.sqrt(np.concatenate([pair.ravel(), edge]))
        totals = xp.sqrt(np.concatenate([pair.sum(axis=0), [p.sum()]]))[self._owners]
        # The entries come from their logarithms, and are only as good as those.
        reach = xp.sqrt(divergence) + 1000 * precision.roundoff
        lower = (np.maximum(entries - reach, 0) / (totals + reach)) ** 2
        upper = ((entries + reach) / np.maximum(totals - reach, reach)) ** 2
        return boxes._replace(
            weights=np.where(boxes.noise > 0, boxes.weights, totals[:, None] ** 2),  # Unexamined.
            lower=np.maximum(boxes.lower, lower[:, None]),
            upper=np.minimum(boxes.upper, upper[:, None]),
        )

    def raised(
        self, boxes: Boxes, log_p: Array, cutoff: Scalar, precision: Precision
    ) -> tuple[Boxes, Array, Array]:
        """The boxes whose bounds stay below ``cutoff``, with each relaxed ``Q`` and its value."""
        xp, duals = precision.xp, boxes.duals.copy()
        best = self._ascend(log_p, boxes, duals, cutoff, xp)
        size = (1 + duals[0]) * (math.log(log_p.size) + abs(best.value))
        noise = size * (_ROUNDINGS * precision.roundoff)
        below = np.flatnonzero(~(best.value - noise > cutoff))
        q, duals, noise = best.q[..., below], duals[:, below], noise[below]
        # The parts of a box start one step further on, if that step is small enough to trust.
        step = best.step[:, below]
        onward = self._moved(duals, step * _is_small(step, duals[0]), xp)
        # At a large ``t`` the bound is almost piecewise linear, and Newton's steps can lose their
        # way. It is concave and 0 at 0, so where it is negative a smaller ``t`` is better.
        bounds, inherited = best.value[below] - noise, boxes.bounds[below]
        onward[0] = np.maximum(np.where(bounds < 0, onward[0] / 4, onward[0]), _LEAST_START)
        weights = self._masses(q)[self._owners] * (1 + duals[0])
        lower, upper = boxes.lower[:, below], boxes.upper[:, below]
        return Boxes(lower, upper, onward, weights, np.maximum(bounds, inherited), noise), q, bounds

    def _ascend(
        self, log_p: Array, boxes: Boxes, duals: Array, cutoff: Scalar, xp: Namespace
    ) -> RelaxedMinimum:
        """Move ``duals``, in place, while that may close a box or gain as much as a split."""
        chords, gaps = self.simplices.chords(boxes, xp), boxes.gaps(xp).sum(axis=0)
        best, trust = self.minimum(log_p, chords, duals, xp), np.ones(duals.shape[1])
        for _ in range(_MOST_STEPS):
            shortfall = -(best.value - cutoff)
            least = np.minimum(shortfall * _WORTHWHILE, gaps)
            least = np.where(_is_small(best.step, duals[0]), least, least * _LONG_STEP_SHARE)
            active = np.flatnonzero((shortfall > 0) & (best.promise * trust > least))
            if not len(active):
                break
            # A rare cell can make the bound fall off a cliff in ``t``, so that part is cut first.
            turn, share = best.turn[:, active], trust[active]
            step = turn * np.minimum(16 * share, 1) + (best.step[:, active] - turn) * share
            moved = self._moved(duals[:, active], step, xp)
            trial = self.minimum(log_p, chords[:, active], moved, xp)
            better = trial.value > best.value[active]
            for kept, new in zip((duals, *best), (moved, *trial), strict=True):
                kept[..., active[better]] = new[..., better]
            trust[active] = np.where(better, np.minimum(2 * share, 1), share / 4)
        return best

    def _masses(self, q: Array) -> Array:
        """The mass of each simplex: ``Q(v)``, and then 1 for the margin of ``i``."""
        columns = q.reshape(math.prod(self.shape[:-1]), self.width, -1).sum(axis=0)
        return np.concatenate([columns, columns.sum(axis=0, keepdims=True)])

    def _moved(self, duals: Array, step: Array, xp: Namespace) -> Array:
        duals = duals + step
        if not self.touching:
            duals[1:] -= _softmax(duals[1:], 0, xp)[1]
        return duals

    def minimum(self, log_p: Array, chords: Array, duals: Array, xp: Namespace) -> RelaxedMinimum:
        """The least relaxed Lagrangian. ``log_p`` has the axes of `RelaxedMinimum.q`."""
        self.evaluations += duals.shape[1]
        t, cost = duals[0], self._cell_costs(chords, duals[1:])
        given_edge, log_a = _softmax(log_p - t * cost, 2, xp)
        powers = log_a / (1 + t)
        u, log_norms = _softmax(powers, 0, xp)
        margin, log_f = _softmax(log_norms * (1 + t), 1, xp)
        moments = _RelaxedMoments(given_edge, u, margin, t)
        density = moments.of(cost + (powers - log_norms))
        if self.touching:
            step, promise = self._step_of_multiplier(
                t, density.mean, moments.bend(density, density)
            )
            return RelaxedMinimum(-log_f[0, 0, 0], moments.q, step[None], 0 * step[None], promise)
        return RelaxedMinimum(-log_f[0, 0, 0], moments.q, *self._step(duals, density, moments, xp))

    def _cell_costs(self, chords: Array, log_w: Array) -> Array:
        entries = self.height * self.width
        if self.touching:
            return chords.reshape(self.height, 1, self.width, -1)
        return chords[entries:, None, None] + (chords[:entries] + log_w.repeat(self.width, axis=0))

    def _step_of_multiplier(self, t: Array, slope: Array, bend: Array) -> tuple[Array, Array]:
        """Newton's step, held to a factor of about three, and the rise that it promises."""
        reach = np.where(slope > 0, np.minimum(2 * t + 1, self.cap - t), t - _LEAST_MULTIPLIER)
        reach = np.minimum(reach, np.where(slope > 0, reach, 2 * t / 3))
        inside = abs(slope) < bend * reach
        step = np.where(inside, slope / np.where(inside, bend, 1), np.sign(slope) * reach)
        return step, step * (slope - bend * step / 2)

    def _step(
        self, duals: Array, density: "_VarianceParts", moments: "_RelaxedMoments", xp: Namespace
    ) -> tuple[Array, Array, Array]:
        """Newton's step in the plane of ``t`` and of the direction from ``w`` towards ``Q(u)``."""
        t, w = duals[0], xp.exp(duals[1:])
        margin = moments.q.sum(axis=(0, 1)).reshape(self.height, self.width, -1).sum(axis=1)
        heading = (
            xp.log(np.where(margin > 0, margin, _LEAST_MASS)) - duals[1:]
        ) * self._possible_u[:, None]
        heading -= (w * heading).sum(axis=0)
        turn = moments.of(heading.repeat(self.width, axis=0))
        # The bound bends through ``Q``, and through the sum of ``w`` with a weight of ``1 / t``.
        through_q, through_w = moments.bend(turn, turn), (w * heading**2).sum(axis=0)
        through_w = np.where(through_w > 0, through_w, 1)
        bend, coupling = through_q + through_w / t, moments.bend(density, turn)
        best_turn = turn.mean / bend
        step, promise = self._step_of_multiplier(
            t,
            density.mean - coupling * best_turn + through_w * (best_turn / t) ** 2 / 2,
            moments.bend(density, density) - coupling**2 / bend,
        )

        def with_turn(change: Array) -> Array:
            # With ``t`` held, the best length lies between 1 / (1 + t) and 1.
            scale = through_q * (t + change) + through_w
            length = np.minimum(np.maximum(turn.mean / scale, 1 / (1 + t)), 1)
            length -= np.minimum(
                np.maximum(coupling * change / scale, -_LONGEST_TURN), _LONGEST_TURN
            )
            return np.concatenate([change[None], length * heading])

        return with_turn(step), with_turn(0 * step), promise + turn.mean * best_turn / 2


def _is_small(step: Array, t: Array) -> Array:
    """Whether a step stays where the quadratic model, and so its promise, can be trusted."""
    small = abs(step[0]) < _TRUSTED_STEP * np.minimum(t, 1)
    return small & (abs(step[1:]) * (1 + t) < 1).all(axis=0) if len(step) > 1 else small


class _VarianceParts(NamedTuple):
    """A function of the cell, split into what ``j``, then ``i``, then the other nodes explain."""

    mean: Array
    by_j: Array
    by_i: Array
    by_rest: Array


class _RelaxedMoments:
    """Derivatives of the bound, which are moments under the relaxed minimiser."""

    def __init__(self, given_edge: Array, u: Array, margin: Array, t: Array) -> None:
        self.given_edge, self.u, self.margin, self.t = given_edge, u, margin, t
        self.edge = u * margin
        self.q = given_edge * self.edge

    def of(self, values: Array) -> _VarianceParts:
        given_edge = (self.given_edge * values).sum(axis=2, keepdims=True)
        given_j = (self.u * given_edge).sum(axis=0, keepdims=True)
        mean = (self.margin * given_j).sum(axis=(0, 1, 2))
        return _VarianceParts(mean, given_j - mean, given_edge - given_j, values - given_edge)

    def bend(self, first: _VarianceParts, second: _VarianceParts) -> Array:
        """A covariance, less the part that ``U`` absorbs."""
        cells = (0, 1, 2)
        return (
            (self.margin * first.by_j * second.by_j).sum(axis=cells)
            + (self.edge * first.by_i * second.by_i).sum(axis=cells) / (1 + self.t)
            + (self.q * first.by_rest * second.by_rest).sum(axis=cells)
        )


def _softmax(logs: Array, axis: int, xp: Namespace) -> tuple[Array, Array]:
    """``exp(logs)`` over its sum along an axis, and the logarithm of that sum."""
    largest = logs.max(axis=axis, keepdims=True)
    terms = xp.exp(logs - largest)
    total = terms.sum(axis=axis, keepdims=True)
    return terms / total, largest + xp.log(total)
