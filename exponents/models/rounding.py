"""How far the rounding of float parameters can move a quantity that is computed from them.

A parameter given as a float stands for some number within a few units of its last place. To first
order, a quantity ``f`` is then uncertain by ``sum of |df / dx| * rounding(x)`` over the parameters
``x``. The derivatives are finite differences in many digits, so any formula that is written for an
arithmetic ``xp`` has this bound. Unlike interval arithmetic, it sees that a parameter shared by
two informations moves both alike, so a real difference of 1e-200 between them stays.
"""

from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import Arithmetic, Array, Namespace, Scalar

EPSILON = float(np.finfo(float).eps)
# A parameter is taken to be the outcome of a few float operations, each good to half of EPSILON.
_UNITS = 3
# A multiple of this, such as 0.375, is held by a float without any rounding.
_SHORT_BINARY = 2.0**-10
# Each derivative costs one evaluation. Past this many distinct values, several move at once. Their
# effects then add with the signs of their derivatives, as their real rounding errors do.
_MOST_DERIVATIVES = 16
# A finite difference takes this share of the rounding, so that its second order is negligible.
_STEP = 2.0**-20


def parameter_rounding(values: Array, epsilons: Array) -> Array:
    """A bound on the error of each float, whose type has the relative spacing ``epsilons``."""
    size = np.abs(values)
    # A number computed as 1 - x has lost its last digits, and shows it by ending in zero bits.
    complement = (size < 1) & (1 - (1 - size) == size)
    bound = epsilons * (_UNITS * size + complement / 2)
    bound[np.mod(size, _SHORT_BINARY) == 0] = 0
    # Zero and one are the ends of a parameter's range: no other float is mistaken for them.
    return np.minimum(bound, np.where(size <= 1, np.minimum(size, 1 - size), size) / 4)


def amplified(epsilon: float) -> float:
    """The most error that an input is ever granted: the last third of its digits."""
    return epsilon ** (2 / 3)


class Displacing(Arithmetic):
    """Many digits, in which chosen float parameters move a little towards zero as they are read."""

    def __init__(self, xp: Arithmetic, moved: Array) -> None:
        vars(self).update(vars(xp))
        self.moved, self.seen = moved, set[float]()

    def shifts(self, floats: Array, rounding: Array) -> Array:
        """What to subtract from these parameters."""
        self.seen.update(floats[rounding > 0].tolist())
        shifts = np.isin(floats, self.moved) * np.copysign(rounding, floats)
        return self.number(shifts) * _STEP


def propagated_rounding(evaluate: Callable[[Namespace], Scalar], xp: Arithmetic) -> Scalar:
    """The first-order bound on the error that float parameters put on ``evaluate(xp)``.

    An array gets a bound for each entry. Equal floats count as one parameter, so the order of
    the nodes does not matter.
    """
    unmoved = Displacing(xp, np.empty(0))
    value = evaluate(unmoved)
    parameters, bound = np.array(sorted(unmoved.seen)), value * 0
    for first in range(min(len(parameters), _MOST_DERIVATIVES)):
        moved = evaluate(Displacing(xp, parameters[first::_MOST_DERIVATIVES]))
        bound = bound + abs(moved - value) / _STEP
    return bound
