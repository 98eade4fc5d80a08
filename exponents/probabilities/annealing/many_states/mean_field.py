"""The law of rows whose mean counts are those of ``P exp(-t * lead)``.

One more row in a cell multiplies that weight by ``exp(-t * sign * rise)`` for each of its counts,
where ``rise`` is that of ``k log k``. Averaging over Poisson counts makes the factors depend on the
mean counts alone, which are then found as a fixed point. For large counts that minimises the
Lagrangian ``D(Q || P) + t (I_e - I_f)``, which is convex for touching pairs and ``t < 1``.
"""

import math
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.many_states.lead import Lead

# The search ends once a step would add under this variance to a sample's log weight.
_SETTLED, _MOST_STEPS = 1e-3, 300


class MeanField(NamedTuple):
    """The tilt ``P exp(slopes . counts - n log_sum)``, and its mean counts."""

    multiplier: float
    slopes: Array
    log_sum: float
    means: Array


def mean_field(lead: Lead, multiplier: float, start: MeanField | None = None) -> MeanField:
    """Solve by a damped iteration, from the solution at another multiplier if there is one."""
    powers = -multiplier * lead.signs
    slopes = np.zeros(len(powers))
    if start is not None and start.multiplier:
        slopes = start.slopes * (multiplier / start.multiplier)
    for _ in range(_MOST_STEPS):
        field = _tilt(lead, multiplier, slopes)
        changes = powers * np.log(_typical_counts(field.means, powers) / lead.n) - slopes
        if _variance(lead, field.means, changes) < _SETTLED:
            break
        slopes = slopes + changes / (1 + multiplier)
    return field


def row_law(lead: Lead, field: MeanField) -> tuple[Array, float]:
    """The probability of each cell of the joint table, and the spread of the lead's linear part."""
    logs = field.slopes[lead.places].sum(axis=1) - field.log_sum
    law = lead.joint.ravel() * np.exp(logs)
    law /= law.sum()
    return law, math.sqrt(lead.n * law @ np.square(logs - law @ logs)) / field.multiplier


def _tilt(lead: Lead, multiplier: float, slopes: Array) -> MeanField:
    edge, pair = map(np.exp, lead.table_slopes(slopes))
    of_edge, of_pair = edge * (lead.coupling @ pair), pair * (edge @ lead.coupling)
    means = lead.with_margins(np.append(of_edge, of_pair) * (lead.n / of_edge.sum()))
    return MeanField(multiplier, slopes, math.log(of_edge.sum()), means)


def _typical_counts(means: Array, powers: Array) -> Array:
    """About the ``k`` at which ``(e k)^power`` is the mean of ``exp(power * rise)``.

    This joins the two limits: ``1 / e`` in an empty cell, and ``mean + power / 2`` in a full one.
    """
    offsets = powers / 2 + (1 / math.e - powers / 2) * np.exp(-2 * means)
    return np.maximum(means + offsets, 1 / math.e)


def _variance(lead: Lead, means: Array, slopes: Array) -> float:
    """An upper limit, within a factor of 2, on that of ``slopes . counts``."""
    tables = np.split(means[: lead.starts[2]], lead.starts[1:2])
    return sum(
        float(counts @ np.square(own - counts @ own / lead.n))
        for counts, own in zip(tables, lead.table_slopes(slopes), strict=True)
    )
