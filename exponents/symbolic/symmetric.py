"""The exact crossover rate of two touching pairs of a symmetric discrete tree.

On ``i - j - k`` the pair ``(i, k)`` overtakes the edge ``(i, j)`` when its ends agree as often.
The difference of the two counts is a random walk with steps 1, 0 and -1, and by Cramer's theorem
the rate is ``-log min over z of E[z^step]``. The tilted distribution is a stationary point of the
full problem with a multiplier of at most 1, and so its global optimum, as long as the onward flip
is at most ``(r - 1) / r`` for ``r`` states. With two states the same holds for any three nodes of
a tree seen through noise (Theorem 12 of the manual's proofs).
"""

import functools

import sympy
from sympy import Expr

from exponents.models.discrete_tree import flip_matrix

_UP, _DOWN = sympy.symbols("up down", cls=sympy.Dummy, positive=True)


@functools.cache
def _least_generating_function() -> Expr:
    """``min over z of E[z^step]``, where the steps 1 and -1 have the chances up and down."""
    z = sympy.Dummy(positive=True)
    generating = _UP * z + _DOWN / z + (1 - _UP - _DOWN)
    (best,) = sympy.solve(generating.diff(z), z)
    return generating.subs(z, best)


def symmetric_rate(edge: Expr, onward: Expr, n_states: int) -> Expr:
    """The rate for the flip probabilities ``edge`` and ``onward``, two symbols."""
    first, second = flip_matrix(edge, n_states), flip_matrix(onward, n_states)
    u, v = sympy.symbols("u v", positive=True)
    # By symmetry X_i may be taken to be 0.
    steps = {_UP: first[0, 1:] @ second[1:, 0], _DOWN: first[0, 0] * second[0, 1:].sum()}
    least = _least_generating_function().xreplace(steps).xreplace({edge: u, onward: v})
    # The walk moves only when the onward edge flips, so that flip is a common factor.
    shortfall = sympy.expand((1 - least) / v).xreplace({u: edge})
    return -sympy.log(1 - onward * sympy.powsimp(shortfall, force=True))


def binary_triple_rate(edge: Expr, pair: Expr, third: Expr, *, edge_leads: bool) -> Expr:
    """The rate for three binary nodes, from the sizes of the correlations of ij, ik and jk.

    Unless the edge is known to lead, the formula is 0 wherever it does not.
    """
    # Four times the chances that the pair alone agrees, and that the edge alone does.
    up, down = 1 - edge + pair - third, 1 + edge - pair - third
    x, y = sympy.symbols("x y", cls=sympy.Dummy, positive=True)
    gap = sympy.Dummy()
    shortfall = 1 - _least_generating_function().xreplace({_UP: x**2 / 4, _DOWN: y**2 / 4})
    square = sympy.expand(shortfall.xreplace({y: x + gap}))
    roots = sympy.sqrt(down) - sympy.sqrt(up)
    lead = roots if edge_leads else sympy.Max(0, roots, evaluate=False)
    return -sympy.log(1 - square.xreplace({gap: lead}))
