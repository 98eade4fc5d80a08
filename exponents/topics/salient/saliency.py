"""The divergence that lies outside a subset: definition 7.1 and lemma 7.1 of the thesis.

``S`` is salient if ``D(P_S || Q_S) = D(P || Q)``, or equally if ``P / Q`` depends on ``x_S`` alone.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Namespace
from exponents.topics.divergences.nearby_models import differing_nodes
from exponents.topics.divergences.rounding import Rounded, settled
from exponents.topics.divergences.routes import divergence_route
from exponents.topics.salient.two_models import TwoModels

# A difference that is truly 0 is worked out at every precision, and salient subsets are the usual
# case. Counting it as this many sums keeps the test of one to about a second.
_SUMS = 64


def divergence_outside(
    models: TwoModels, positions: list[int], whole: Rounded, part: Rounded
) -> Rounded:
    """``whole - part``, which are the divergences on all nodes and on ``positions``."""
    if not positions or whole.value == math.inf:
        return whole
    rough = Rounded(whole.value - part.value, whole.error + part.error)
    if len(positions) == len(models.nodes):
        return Rounded(0.0)
    if rough.exact and rough.value > 0:
        return rough
    if (differing := differing_nodes(models.p, models.q)) is not None and differing <= {*positions}:
        return Rounded(0.0)
    everything = divergence_route(models.p, models.q)
    subset = divergence_route(models.p.restricted(positions), models.q.restricted(positions))
    assert everything is not None
    assert subset is not None

    def difference(xp: Namespace) -> Rounded:
        if xp is np:
            return rough
        one, other = everything[0](xp), subset[0](xp)
        return Rounded(one.value - other.value, one.error + other.error)

    outside = settled(difference, _SUMS * (everything[1] + subset[1]))
    # Within rounding of 0, the difference has no digits of its own.
    return outside._replace(value=0.0) if outside.value <= outside.error else outside
