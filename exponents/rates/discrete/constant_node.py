"""A binary edge against a pair with a constant node, which it can tie only by being independent.

The multiplier is then infinite, so no Lagrangian bound closes. The rate is the least divergence of
a product from the edge's table. At a minimum each margin is the best reply to the other, and on the
scale of log odds the two replies compose to an S-shaped map. Its stable fixed points are its least
and its greatest, which Newton's method reaches from the two ends of its range. Source: "A pair with
a constant node" in the manual's proofs.
"""

from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, Scalar, precise
from exponents.formulas.information import table_divergence
from exponents.rates.discrete.starts import constant_nodes
from exponents.rates.discrete.table import margin
from exponents.rates.solutions import Optimum


def needs_independence(possible: Array) -> bool:
    """Whether the edge is binary and a node of the pair has one possible state."""
    constant = any(
        margin(possible, [axis]).astype(bool).sum() == 1 for axis in {2, possible.ndim - 1}
    )
    return constant and possible.shape[:2] == (2, 2)


def nearest_products(joint: Callable[[Namespace], Array], digits: int) -> list[Optimum]:
    """Distributions with an independent edge, among them the nearest one to ``joint(xp)``."""
    xp = precise(BEYOND_FLOATS + digits)
    p = joint(xp)
    edge, optima = margin(p, [0, 1]), list(constant_nodes(p, xp))
    if not (edge > 0).all():  # A product that avoids an empty cell has a constant node.
        return optima
    for end in (0, 1):
        product = _fixed_point(xp.log(edge.reshape(2, 2)), end, xp).reshape(edge.shape)
        q = p * product / edge
        optima.append(Optimum(table_divergence(q, p, xp), np.inf, q))
    return optima


def _fixed_point(logs: Array, end: int, xp: Namespace) -> Array:
    """The product at which Newton's method stops, starting from the reply to ``j = end``."""

    def share(log_odds: Scalar) -> Scalar:
        return 1 / (1 + xp.exp(-log_odds))

    base_i, base_j = logs[1, 0] - logs[0, 0], logs[0, 1] - logs[0, 0]
    coupling = logs[1, 1] - logs[0, 1] - base_i
    z, inwards = base_i + coupling * end, coupling * (1 - 2 * end)
    while True:
        y = base_j + coupling * share(z)
        miss = base_i + coupling * share(y) - z
        slope = coupling**2 * share(z) * share(-z) * share(y) * share(-y)
        # The steps go inwards, unless the only fixed point is the other end's to find.
        if slope >= 1 or miss * inwards <= 0 or miss**2 <= xp.library.eps * coupling**2:
            return np.outer([share(-z), share(z)], [share(-y), share(y)])
        z += miss / (1 - slope)
