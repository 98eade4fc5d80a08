"""Trees whose touching edges have rates in closed form: Gaussian and symmetric binary ones."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from exponents.formulas import binary, gaussian
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, precise
from exponents.formulas.strength import Strength
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import Model
from exponents.models.parameters import Numbers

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


def closed_family(model: Model) -> tuple[str, Numbers] | None:
    """The family and each node's edge parameter, where the model has closed forms."""
    if isinstance(model, GaussianTree):
        return "gaussian", model.rho
    if isinstance(model, DiscreteTree) and model.sizes[0] == 2:
        return None if model.flips is None else ("binary", model.flips)
    return None


def strengths(family: str, parameters: Numbers, xp: Namespace = np) -> Strength:
    """The strengths of edges, with ``size`` and ``slack`` both to full relative precision."""
    read = Strength.of_correlations if family == "gaussian" else Strength.of_flips
    if xp is not np:
        return Strength(*map(xp.number, read(_subtractable(parameters, xp))))
    strength = read(parameters.floats)
    close = np.flatnonzero(np.minimum(strength.size, strength.slack) < 1e-3)
    if len(close):
        exact = read(_subtractable(parameters[close], xp))
        strength.size[close], strength.slack[close] = exact
    return strength


def _subtractable(parameters: Numbers, xp: Namespace) -> Array:
    """Fractions, and irrational parameters with so many digits that a difference keeps enough."""
    digits = BEYOND_FLOATS + (0 if xp is np else xp.library.dps)
    exact = [
        x if isinstance(x, Fraction) else precise(digits).number(x) for x in parameters.exact()
    ]
    return np.array(exact, dtype=object)
