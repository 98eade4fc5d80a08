"""Trees whose touching edges have rates in closed form: Gaussian and symmetric ones."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exponents.formulas import binary, gaussian
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, Scalar, precise
from exponents.formulas.strength import Strength
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import Model
from exponents.models.parameters import Numbers
from exponents.rates.solutions import FLOAT_DIGITS, RELIABLE_FLOATS

FORMS: dict[tuple[str, str], Callable[[Strength, Strength, Namespace], Array]] = {
    ("gaussian", "exact"): gaussian.exact_rate,
    ("gaussian", "euclidean"): gaussian.euclidean_rate,
    ("gaussian", "unit-variance"): gaussian.unit_variance_rate,
    ("binary", "exact"): binary.exact_rate,
    ("binary", "euclidean"): binary.euclidean_rate,
}


def touching_rates(family: str, method: str, edge: Any, onward: Any) -> Array:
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
        if isinstance(model, GaussianTree):
            return cls("gaussian", method, model.rho)
        if not isinstance(model, DiscreteTree) or model.flips is None:
            return None
        states = int(model.sizes[0])
        aligned = model.flips.floats.max() < 1 - 1 / states - 1e-12
        if states == 2 or (method == "exact" and aligned):
            return cls("binary", method, model.flips, states)
        return None

    @cached_property
    def floats(self) -> Strength:
        return strengths(self.family, self.parameters, np, self.states)

    def strengths(self, children: Any, xp: Namespace) -> Strength:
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
        return rate_in(precise(digits + 20 - 4 * int(precise(15).library.log10(smallest))))


def strengths(family: str, parameters: Numbers, xp: Namespace = np, states: int = 2) -> Strength:
    """The strengths of edges, with ``size`` and ``slack`` both to full relative precision."""

    def read(values: Array) -> Strength:
        if family == "gaussian":
            return Strength.of_correlations(values)
        return Strength.of_flips(values, states)

    if xp is not np:
        return Strength(*map(xp.number, read(_subtractable(parameters, xp))))
    strength = read(parameters.floats)
    subtracted = np.minimum(strength.size, strength.slack) < 1e-3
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
