"""Certificates: the few numbers from which a reader can check a rate without the solver.

This module shares no formula with the solvers, on purpose. The proofs are Theorems 1 and 6 of the
manual's proofs.
"""

import abc
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, Scalar, precise, public_mpf

if TYPE_CHECKING:
    from mpmath.ctx_iv import MPIntervalContext, ivmpf


@dataclass(frozen=True, kw_only=True, eq=False)
class Certificate(abc.ABC):
    """A claim that a crossover rate lies between ``low`` and ``high``, with its proof.

    Attributes
    ----------
    nodes : tuple
        ``(i, j, k)`` for the edge ``(i, j)`` and the pair ``(i, k)``, or else the edge and then
        the pair.
    P : ndarray
        The model's distribution on ``nodes``.
    t : float or mpmath.mpf
        The Lagrange multiplier of the lower limit.
    Q : ndarray
        A distribution under which the pair is at least as informative as the edge. Its divergence
        from ``P`` is the upper limit.
    low, high : float or mpmath.mpf
        The limits that are claimed.
    digits : int
        The digits of the intervals, all of which ``P`` has right.
    """

    nodes: tuple[Node, ...]
    P: Array
    t: Scalar
    Q: Array
    low: Scalar
    high: Scalar
    digits: int

    def limits(self) -> tuple[Scalar, Scalar]:
        """The limits that the numbers prove, in mpmath's interval arithmetic.

        Returns
        -------
        low, high : mpmath.mpf
            Rounded outwards. A limit whose conditions fail is 0 or infinite.

        Examples
        --------
        >>> import exponents as ex
        >>> rate = ex.crossover_rate(ex.DiscreteTree.chain([0.2, 0.2]), (0, 1), (0, 2))
        >>> [round(float(limit), 9) for limit in rate.certificate.limits()]
        [0.040821995, 0.040821995]
        """
        from mpmath.ctx_iv import MPIntervalContext

        iv, exact = MPIntervalContext(), precise(self.digits + 5).library
        iv.dps = self.digits
        lower, upper = self._lower_limit(iv), self._upper_limit(iv)
        low = exact.zero if lower is None else exact.make_mpf(lower._mpi_[0])
        high = exact.inf if upper is None else exact.make_mpf(upper._mpi_[1])
        return public_mpf(low if low > 0 else exact.zero), public_mpf(high)

    def check(self) -> bool:
        """Whether the numbers prove ``low <= rate <= high``. No solver takes part.

        Returns
        -------
        bool

        Examples
        --------
        >>> import dataclasses
        >>> import exponents as ex
        >>> rate = ex.crossover_rate(ex.DiscreteTree.chain([0.2, 0.2]), (0, 1), (0, 2))
        >>> rate.certificate.check(), dataclasses.replace(rate.certificate, t=0.6).check()
        (True, False)
        """
        low, high = self.limits()
        return bool(self.low <= low <= high <= self.high)

    @abc.abstractmethod
    def _lower_limit(self, iv: "MPIntervalContext") -> "ivmpf | None":
        """An interval around the lower limit; None if its conditions fail."""

    @abc.abstractmethod
    def _upper_limit(self, iv: "MPIntervalContext") -> "ivmpf | None":
        """An interval around ``D(Q || P)``; None unless ``Q`` is proven feasible."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DiscreteCertificate(Certificate):
    """The `Certificate` of a discrete crossover.

    For touching pairs, ``0 <= t <= 1`` and ``B(i, k) = sum_j P(i, j, k) U(i | j)^-t``,

        rate >= -log sum_k (sum_i B(i, k)^(1 / (1 - t)))^(1 - t)

    For disjoint pairs, ``m = 1 - 2 t >= 0`` and ``c = log(U / P) + t (S_e(U) - S_f(U))``, with
    ``S`` the information density,

        rate >= -m log sum U exp(-c / m)

    Attributes
    ----------
    U : ndarray
        For touching pairs a conditional distribution, with one column per state of ``j``. For
        disjoint pairs a distribution on all four nodes.
    """

    U: Array

    def _lower_limit(self, iv: "MPIntervalContext") -> "ivmpf | None":
        p, u, possible = self._model(iv), np.asarray(self.U), self.P > 0
        touching = p.ndim == 3
        needed = possible.any(axis=2) if touching else possible
        if u.shape != needed.shape or not (_is_mass(u) and (u[needed] > 0).all()):
            return None
        if not 0 <= self.t <= (1 if touching else 0.5):
            return None
        t, u = iv.mpf(self.t), _intervals(np.where(needed, u, 0), iv)
        if touching:
            log_u = _logs(u, iv) - _logs(u.sum(axis=0), iv)
            b = (p * np.frompyfunc(iv.exp, 1, 1)(log_u * -t)[:, :, None]).sum(axis=1)
            columns = (
                column[kept] for column, kept in zip(b.T, possible.sum(1).T > 0, strict=True)
            )
            return -iv.log(sum(_norm(column, 1 - t, iv) for column in columns if len(column)))
        u = u / u.sum()
        log_u = _logs(u, iv)
        exponents = log_u * (1 - 2 * t) - (log_u - _logs(p, iv) + _lead_density(u, iv) * t)
        return -iv.log(_norm(np.frompyfunc(iv.exp, 1, 1)(exponents[possible]), 1 - 2 * t, iv))

    def _upper_limit(self, iv: "MPIntervalContext") -> "ivmpf | None":
        q = np.asarray(self.Q)
        if q.shape != self.P.shape or not _is_mass(q) or (q[~(self.P > 0)] > 0).any():
            return None
        q = _intervals(q, iv)
        q = q / q.sum()
        if not (q * _lead_density(q, iv)).sum().b <= 0:
            return None
        return (q * (_logs(q, iv) - _logs(self._model(iv), iv))).sum()

    def _model(self, iv: "MPIntervalContext") -> Array:
        """Intervals that hold the model's cells."""
        return _intervals(self.P, iv) * (1 + iv.mpf([-1, 1]) / 10**self.digits)


def _is_mass(values: Array) -> bool:
    return bool(((values >= 0) & (values < np.inf)).all() and (values > 0).any())


def _intervals(values: Array, iv: "MPIntervalContext") -> Array:
    return np.frompyfunc(iv.mpf, 1, 1)(values)


def _logs(masses: Array, iv: "MPIntervalContext") -> Array:
    """Logarithms, with 0 for an empty cell, whose term has no weight."""
    return np.frompyfunc(lambda mass: iv.log(mass) if mass.b > 0 else iv.zero, 1, 1)(masses)


def _lead_density(joint: Array, iv: "MPIntervalContext") -> Array:
    """``S_e - S_f``, whose mean is ``I_e - I_f``."""

    def log_margin(*axes: int) -> Array:
        return _logs(joint.sum(tuple(set(range(joint.ndim)) - set(axes)), keepdims=True), iv)

    def density(u: int, v: int) -> Array:
        return log_margin(u, v) - log_margin(u) - log_margin(v)

    return density(0, 1) - (density(0, 2) if joint.ndim == 3 else density(2, 3))


def _norm(values: Array, share: "ivmpf", iv: "MPIntervalContext") -> "ivmpf":
    """``(sum of values^(1 / share))^share``, which for a share of 0 is the largest value."""
    if share.b == 0:
        return iv.mpf([max(value.a for value in values), max(value.b for value in values)])
    return sum(iv.exp(iv.log(value) / share) for value in values) ** share
