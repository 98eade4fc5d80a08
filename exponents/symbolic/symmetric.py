"""The exact crossover rate of two touching edges of a symmetric discrete tree.

On ``i - j - k`` the pair ``(i, k)`` overtakes the edge ``(i, j)`` when its ends agree as often.
The difference of the two counts is a random walk with steps 1, 0 and -1, and by Cramer's theorem
the rate is ``-log min over z of E[z^step]``. The tilted distribution is a stationary point of the
full problem with a multiplier of at most 1, and so its global optimum, as long as the onward flip
is at most ``(r - 1) / r`` for ``r`` states.
"""

import sympy
from sympy import Expr

from exponents.models.discrete_tree import flip_matrix


def symmetric_rate(edge: Expr, onward: Expr, n_states: int) -> Expr:
    """The rate for the flip probabilities ``edge`` and ``onward``, two symbols."""
    first, second = flip_matrix(edge, n_states), flip_matrix(onward, n_states)
    z, up, down, u, v = sympy.symbols("z up down u v", positive=True)
    generating = up * z + down / z + (1 - up - down)
    (best,) = sympy.solve(generating.diff(z), z)
    # By symmetry X_i may be taken to be 0.
    steps = {up: first[0, 1:] @ second[1:, 0], down: first[0, 0] * second[0, 1:].sum()}
    least = generating.subs(z, best).xreplace(steps).xreplace({edge: u, onward: v})
    # The walk moves only when the onward edge flips, so that flip is a common factor.
    shortfall = sympy.expand((1 - least) / v).xreplace({u: edge})
    return -sympy.log(1 - onward * sympy.powsimp(shortfall, force=True))
