"""The certificate of a Gaussian rate in the convex range, from the solver's optimum."""

from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import precise, public_mpf
from exponents.models.model import Model
from exponents.rates.gaussian.margin import resolved_margins
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Optimum
from exponents.results.gaussian_certificate import GaussianCertificate

# Floats hold a certificate whose rate is this many orders of magnitude from being unresolved.
_FLOAT_ORDERS = 5
_SPARE_DIGITS = 10


def gaussian_certificate(
    model: Model,
    positions: tuple[int, ...],
    digits: int | None,
    solve: Callable[[Effort], tuple[Optimum, ...]],
) -> GaussianCertificate | None:
    """The certificate; None if the rate is 0 or its multiplier is outside the convex range."""
    claimed, rough = digits or FLOAT_DIGITS - 1, solve(Effort(starts=0))
    if not (rough and rough[0].rate > 0):
        return None
    condition = next(resolved_margins(lambda xp: model.joint_at(positions, xp), 0)).condition
    log10 = precise(15).library.log10
    lost = max(0, int(2 * log10(condition) - log10(rough[0].rate)))
    # The minimiser has half the digits of the value, and ``1 - t`` can be as small as the rate.
    working = 2 * (claimed + lost + _SPARE_DIGITS)
    best, xp = solve(Effort(working, starts=0))[0], precise(working + _SPARE_DIGITS)
    rate, t, u = (xp.number(x) for x in (best.rate, best.multiplier, best.joint))
    if not 0 < t < (1 if len(positions) == 3 else 0.5):
        return None
    tolerance, squared, q = rate / 10**claimed, u[0, 1] ** 2 / (u[0, 0] * u[1, 1]), u.copy()
    # Weaken the edge until the pair leads by a margin that intervals can see.
    q[0, 1] = q[1, 0] = u[0, 1] * (1 - tolerance / (4 * t) * (1 - squared) / squared)
    numbers = t, u, q, rate - tolerance, rate + tolerance
    publish = np.frompyfunc(lambda x: public_mpf(xp.number(x)), 1, 1)
    if digits is None and lost < _FLOAT_ORDERS:
        t, u, q, low, high = (np.asarray(x, dtype=float)[()] for x in numbers)
    else:
        t, u, q, low, high = map(publish, numbers)
    p = publish(model.joint_at(positions, precise(working + 2 * _SPARE_DIGITS)))
    nodes = tuple(model.nodes[position] for position in positions)
    return GaussianCertificate(nodes=nodes, P=p, t=t, U=u, Q=q, low=low, high=high, digits=working)
