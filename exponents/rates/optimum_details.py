"""What lies behind a numeric rate: its minimiser, multiplier and certificate, each on request."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Scalar, precise, public_mpf
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.rates.crossovers import Solver, axes, is_small
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Optimum
from exponents.results.certificates import Certificate
from exponents.runtime.kernels import small_job
from exponents.runtime.workers import limits_blas


@dataclass(frozen=True)
class OptimumDetails:
    """Solves a crossover again, with no closed form, the first time that it is asked."""

    model: Model
    edge: Link
    pair: Link
    digits: int | None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.model, self.edge, self.pair, self.digits)

    @limits_blas
    def _solved(self, effort: Effort) -> tuple[Optimum, ...]:
        solver = Solver(self.model, closed_forms=False)
        with small_job(is_small(self.model)):
            return solver.solve(self.edge, self.pair, effort).solution.optima

    @cached_property
    def _optimum(self) -> Optimum:
        # The value is flat around the minimiser, which therefore has half its digits.
        return self._solved(Effort(FLOAT_DIGITS if self.digits is None else 2 * self.digits + 4))[0]

    @property
    def multiplier(self) -> Scalar:
        if self.digits is None:
            return float(self._optimum.multiplier)
        return public_mpf(precise(self.digits + 5).number(self._optimum.multiplier))

    @cached_property
    def minimizer(self) -> Model:
        joint = self._optimum.joint
        xp = precise(4 * (self.digits or FLOAT_DIGITS) + 50) if joint.dtype == object else np
        return self.model.with_joint_at(axes(self.edge, self.pair), joint, xp)

    @cached_property
    def certificate(self) -> Certificate | None:
        from exponents.rates.discrete.certificate import discrete_certificate
        from exponents.rates.gaussian.certificate import gaussian_certificate

        positions = axes(self.edge, self.pair)
        if self.model.is_gaussian:
            return gaussian_certificate(self.model, positions, self.digits, self._solved)
        return discrete_certificate(self.model.as_discrete(), positions, self.digits, self._solved)
