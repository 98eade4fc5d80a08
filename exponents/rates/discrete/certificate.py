"""The certificate of a discrete rate in the convex range, from the solver's optimum."""

from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise, public_mpf
from exponents.models.model import DiscreteModel
from exponents.rates.discrete.table import lead_density, margin
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Optimum
from exponents.results.certificates import DiscreteCertificate
from exponents.runtime.checks import within_limit

#: Interval arithmetic takes about a minute on so many cells.
MAX_CERTIFIED_CELLS = 300_000
# Up to this size a second solve in more digits is quick, and makes the limits safe near ``t = 1``.
_REFINED_CELLS = 1000
# The numbers of a rate above this fit in floats.
_FLOAT_RATE = 1e-5


def discrete_certificate(
    model: DiscreteModel,
    positions: tuple[int, ...],
    digits: int | None,
    solve: Callable[[Effort], tuple[Optimum, ...]],
) -> DiscreteCertificate | None:
    """The certificate; None if the rate is 0 or its multiplier is outside the convex range."""
    cells, claimed = model.table_cells(positions), digits or FLOAT_DIGITS - 1
    within_limit(cells, MAX_CERTIFIED_CELLS, "table cells in a certificate")
    refined = digits is not None or cells <= _REFINED_CELLS
    optima = solve(
        Effort(2 * max(claimed, FLOAT_DIGITS) + 10 if refined else FLOAT_DIGITS, starts=0)
    )
    convex = 1.0 if len(positions) == 3 else 0.5
    if not (optima and optima[0].rate > 0 and 0 < optima[0].multiplier <= convex):
        return None
    working = 2 * claimed + 30 - int(precise(15).library.log10(optima[0].rate))
    xp = precise(working)
    rate, t, r = (xp.number(x) for x in (optima[0].rate, optima[0].multiplier, optima[0].joint))
    r, tolerance = r / r.sum(), rate / 10**claimed
    if len(positions) == 3:
        totals = margin(r, [1])
        u = (margin(r, [0, 1]) / np.where(totals > 0, totals, 1))[:, :, 0]
    else:
        u = r
    numbers = (
        t,
        u,
        _strictly_feasible(r, tolerance / (4 * t), xp),
        rate - tolerance,
        rate + tolerance,
    )
    publish = np.frompyfunc(lambda x: public_mpf(xp.number(x)), 1, 1)
    if digits is None and rate > _FLOAT_RATE and r[r > 0].min() > 1e-300:
        t, u, q, low, high = (np.asarray(x, dtype=float)[()] for x in numbers)
    else:
        t, u, q, low, high = map(publish, numbers)
    p = publish(model.joint_at(positions, precise(working + 20)))
    nodes = tuple(model.nodes[position] for position in positions)
    return DiscreteCertificate(nodes=nodes, P=p, t=t, U=u, Q=q, low=low, high=high, digits=working)


def _strictly_feasible(r: Array, room: Scalar, xp: Namespace) -> Array:
    """``R`` tilted until the pair leads by about ``room``, which intervals can see."""
    density = lead_density(r, xp)
    lead = (r * density).sum()
    q = r * xp.exp(density * (-(lead + room) / (r * (density - lead) ** 2).sum()))
    return q / q.sum()
