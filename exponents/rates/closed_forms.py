"""Crossovers with rates in closed form: in Gaussian and symmetric trees, and noisy binary ones.

The formulas are in `exponents.formulas.gaussian` and `exponents.formulas.binary`. This module reads
a model's parameters for them, and raises the precision where floats would underflow or cancel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from exponents.formulas import binary, gaussian
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, Scalar, precise
from exponents.formulas.precision import precisions, roundoff
from exponents.formulas.strength import Index, Strength
from exponents.models.model import Model
from exponents.models.parameters import Numbers
from exponents.rates.solutions import FLOAT_DIGITS, RELIABLE_FLOATS, within_digits
from exponents.runtime.checks import MAX_DIGITS, SolverError

# A flip this close to uniform may only have been rounded to the positive side.
_NEAR_UNIFORM = 1e-12
# A float difference below this has lost three digits, so it is taken from the exact parameter.
_CANCELLED = 1e-3
# A form is a product of at most so many strengths, so its terms cancel by no more than that power.
_MOST_FACTORS = 4
_SPARE_DIGITS = 20
# Generous for the roundings in a cell of a table, which do not cancel.
_ROUNDED_TERMS = 64

FORMS: dict[tuple[str, str], Callable[[Strength, Strength, Namespace], Array]] = {
    ("gaussian", "exact"): gaussian.exact_rate,
    ("gaussian", "euclidean"): gaussian.euclidean_rate,
    ("gaussian", "unit-variance"): gaussian.unit_variance_rate,
    ("binary", "exact"): binary.exact_rate,
    ("binary", "euclidean"): binary.euclidean_rate,
}


def touching_rates(family: str, method: str, edge: ArrayLike, onward: ArrayLike) -> Array:
    """The rate at which an edge is overtaken through the next one, for arrays of parameters.

    The parameters are correlations (``"gaussian"``) or flip probabilities (``"binary"``).
    """
    edge, onward = np.broadcast_arrays(np.asarray(edge, float), np.asarray(onward, float))
    first, second = (strengths(family, Numbers(side.flatten())) for side in (edge, onward))
    return FORMS[family, method](first, second, np).reshape(edge.shape)


@dataclass(frozen=True)
class ClosedForm:
    """One method's rates in one tree. An edge is its child's index in ``parameters``."""

    family: str
    method: str
    parameters: Numbers
    states: int = 2

    @classmethod
    def of(cls, model: Model, method: str) -> "ClosedForm | None":
        if (edges := model.one_parameter_edges) is None:
            return None
        if edges.kind == "correlation":
            return cls("gaussian", method, edges.values)
        closed = cls("binary", method, edges.values, edges.states)
        return closed if closed.accepts(edges.values) else None

    def accepts(self, flips: Numbers) -> bool:
        """With more than two states, only the exact form holds, for positive correlations."""
        if self.states == 2:
            return True
        return self.method == "exact" and flips.floats.max() < 1 - 1 / self.states - _NEAR_UNIFORM

    @cached_property
    def floats(self) -> Strength:
        return strengths(self.family, self.parameters, np, self.states)

    def strengths(self, children: Index, xp: Namespace) -> Strength:
        if xp is np:
            return self.floats.at(children)
        return strengths(self.family, self.parameters[children], xp, self.states)

    def rates(self, edge: Strength, onward: Strength, xp: Namespace) -> Array:
        if self.states > 2:
            return binary.exact_rate(edge, onward, xp, self.states)
        return FORMS[self.family, self.method](edge, onward, xp)

    def rate(self, edge: int, path: list[int], digits: int) -> Scalar:
        """The rate at which an edge loses to the pair that spans it and ``path``, the rest."""

        def rate_in(xp: Namespace) -> Scalar:
            onward = self.strengths(path, xp).along_path()
            return self.rates(self.strengths([edge], xp), onward, xp)[0]

        with np.errstate(all="ignore"):
            rate = float(rate_in(np)) if digits <= FLOAT_DIGITS else 0.0
        if RELIABLE_FLOATS < rate < np.inf:
            return rate
        # The series that keep floats exact near 0 have no counterpart here, so digits stand in.
        smallest = min(x for x in np.ravel(self.strengths([edge, *path], precise(15))) if x)
        cancelled = -_MOST_FACTORS * int(precise(15).library.log10(smallest))
        return rate_in(precise(digits + _SPARE_DIGITS + cancelled))


def noisy_triple_rate(model: Model, positions: Sequence[int], digits: int) -> Scalar | None:
    """The rate at which ``(i, k)`` overtakes ``(i, j)``, which leads, in a symmetric binary tree.

    The tree may be noisy, and the three nodes may lie anywhere in it. None for any other model.
    """
    clean = model if model.noisy_tree is None else model.noisy_tree.clean
    closed = ClosedForm.of(clean, "exact") if model.is_discrete and len(positions) == 3 else None
    if closed is None or closed.states != 2:
        return None
    for xp in precisions(digits + _SPARE_DIGITS, 4 * MAX_DIGITS, floats=digits <= FLOAT_DIGITS):
        edge_only, pair_only = binary.lone_agreements(model.joint_at(positions, xp))
        noise = _ROUNDED_TERMS * roundoff(xp) * edge_only
        if edge_only > pair_only and within_digits(noise, edge_only - pair_only, digits):
            rate = binary.triple_rate(edge_only, pair_only, xp)
            if xp is not np or min(rate, pair_only) > RELIABLE_FLOATS:
                return rate
    raise SolverError("the crossover rate is too small to resolve")


def strengths(family: str, parameters: Numbers, xp: Namespace = np, states: int = 2) -> Strength:
    """The strengths of edges, with ``size`` and ``slack`` both to full relative precision."""

    def read(values: Array) -> Strength:
        if family == "gaussian":
            return Strength.of_correlations(values)
        return Strength.of_flips(values, states)

    if xp is not np:
        return Strength(*map(xp.number, read(_subtractable(parameters, xp))))
    strength = read(parameters.floats)
    subtracted = np.minimum(strength.size, strength.slack) < _CANCELLED
    close = np.flatnonzero(subtracted & (np.abs(parameters.floats) > 0.25))
    if len(close):
        strength.size[close], strength.slack[close] = read(_subtractable(parameters[close], xp))
    return strength


def _subtractable(parameters: Numbers, xp: Namespace) -> Array:
    """Fractions, and irrational parameters with so many digits that a difference keeps enough."""
    digits = BEYOND_FLOATS + (0 if xp is np else xp.library.dps)
    exact = [
        x if isinstance(x, Fraction) else precise(digits).number(x) for x in parameters.exact()
    ]
    return np.array(exact, dtype=object)
