"""The minimiser of an event as a model, in the labels and units of the user's own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar, precise, public_mpf
from exponents.formulas.precision import FIRST_DIGITS
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.gaussian import Gaussian
from exponents.models.model import Model
from exponents.rates.sanov.projection import IProjection


@dataclass(frozen=True, eq=False)
class ProjectionDetails:
    """What lies behind the rate of an event."""

    model: Model
    positions: tuple[int, ...]
    joint: Array
    shifts: Array | None
    #: Known where the event is one condition, in the form in which it was solved.
    multiplier: Scalar | None
    digits: int | None
    certificate: None = None

    @classmethod
    def of(
        cls, model: Model, event: EmpiricalEvent, found: IProjection, digits: int | None
    ) -> Self:
        best, multiplier = found.minimisers[0], None
        if (
            len(event.conditions) == len(best.multipliers) == 1
            and event.conditions[0].margin.is_affine
        ):
            multiplier = _public(np.array(best.multipliers), digits)[0]
        shifts = best.means if best.means is not None and best.means.any() else None
        shifts = None if shifts is None else _public(shifts, None)
        joint = (
            best.joint
            if best.joint.dtype != object
            else _public(best.joint, (digits or 0) + FIRST_DIGITS)
        )
        return cls(model, found.positions, joint, shifts, multiplier, digits)

    @cached_property
    def minimizer(self) -> Model:
        xp = precise((self.digits or 0) + FIRST_DIGITS) if self.joint.dtype == object else np
        joint = self.joint if xp is np else xp.number(self.joint)
        nearest = self.model.with_joint_at(self.positions, joint, xp)
        if self.shifts is None:
            return nearest
        model = self.model.as_gaussian()
        means = model.means[list(self.positions)] + self.shifts * model.scales_at(self.positions)
        scales = model.scales_at(self.positions, xp)
        return Gaussian(joint * np.outer(scales, scales), nodes=nearest.nodes, means=means)


def _public(values: Array, digits: int | None) -> Array:
    """Floats, or ordinary mpmath numbers, which unlike those of a private context pickle."""
    if digits is None:
        return values.astype(float)
    return np.frompyfunc(public_mpf, 1, 1)(precise(digits + 5).number(values.astype(object)))
