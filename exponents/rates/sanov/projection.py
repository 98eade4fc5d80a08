"""The I-projection of a model onto an event: ``min D(Q || P)`` over the laws ``Q`` in it.

The event is a union of cases, and its rate is the least of theirs. Each case is searched over its
own nodes, and proven only as far as the best of them needs. Source: the manual's page on events.
"""

import math
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Scalar, precise
from exponents.formulas.linear_algebra import invert
from exponents.formulas.precision import FIRST_DIGITS
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.model import Model
from exponents.rates.sanov.case_search import CaseSearch
from exponents.rates.sanov.cases import QuantityRanges
from exponents.rates.sanov.family import Minimiser
from exponents.rates.sanov.mean_boxes import TOLERANCE
from exponents.rates.solutions import FLOAT_DIGITS


@dataclass(frozen=True)
class IProjection:
    """Proven limits on a rate, equal where it is exact, and the minima found, cheapest first."""

    low: Scalar
    high: Scalar
    #: The nodes of each minimiser.
    positions: tuple[int, ...]
    minimisers: tuple[Minimiser, ...] = ()


def i_projection(
    model: Model,
    event: EmpiricalEvent,
    digits: int = FLOAT_DIGITS,
    ceiling: float = math.inf,
    explore: bool = False,
) -> IProjection:
    """The rate of an event. A lower limit of ``ceiling`` is enough.

    With ``explore`` every local minimum is wanted, roughly, rather than a proof.
    """
    cases = QuantityRanges(model).reduced_cases(event)
    searches = [CaseSearch(model, case, digits, explore) for case in cases]
    for search in sorted(searches, key=lambda search: search.high):
        if not explore:
            search.prove(min(ceiling, *(each.high for each in searches)))
    found = [
        _extended(model, x, s.event.positions, event.positions, digits)
        for s in searches
        for x in s.minimisers
    ]
    high = min((search.high for search in searches), default=math.inf)
    low = min((search.low for search in searches), default=math.inf)
    low = high if low >= high * (1 - 2 * TOLERANCE) else low
    return IProjection(low, high, event.positions, tuple(sorted(found, key=lambda x: x.rate)))


def _extended(
    model: Model, found: Minimiser, own: tuple[int, ...], positions: tuple[int, ...], digits: int
) -> Minimiser:
    """A law of some nodes, with the others following them as they do in the model."""
    own = own if found.joint.ndim and found.joint.size else ()
    if own == positions:
        return found
    is_precise = found.joint.dtype == object or digits > FLOAT_DIGITS
    xp = precise(digits + FIRST_DIGITS) if is_precise else np
    joint, places = model.joint_at(positions, xp), [positions.index(node) for node in own]
    if not own:
        return found._replace(joint=joint)
    if model.is_discrete:
        others = tuple(set(range(len(positions))) - set(places))
        margin = joint.sum(others, keepdims=True)
        ratios = found.joint.reshape(margin.shape) / np.where(margin == 0, 1, margin)
        return found._replace(joint=joint * ratios)
    block = joint[np.ix_(places, places)]
    slopes = joint[:, places] @ invert(block, xp).matrix
    means = None if found.means is None else slopes @ found.means
    return found._replace(joint=joint + slopes @ (found.joint - block) @ slopes.T, means=means)
