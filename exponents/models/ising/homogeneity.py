"""The range of mean products that divides edges from other pairs, when couplings are alike."""

import numpy as np

from exponents.formulas.arithmetic import Namespace, Scalar
from exponents.models.ising.ensemble import coupling_limits
from exponents.runtime.checks import real_number


def coupling_sizes(low: float, high: float) -> tuple[float, float]:
    """The least and greatest ``|J|`` for ``J`` from ``low`` to ``high``."""
    return max(low, -high, 0.0), max(-low, high)


def correlation_gap(
    weakest: Scalar, strongest: Scalar, xp: Namespace = np
) -> tuple[Scalar, Scalar]:
    """``2 tanh^2 J_max``, what two paths of two edges carry, and an edge's ``tanh J_min``."""
    return 2 * xp.tanh(strongest) ** 2, xp.tanh(weakest)


def given_threshold(coupling_range: object, threshold: object) -> float | None:
    """The threshold of CorrThres that either argument sets, if one does."""
    if coupling_range is None:
        if threshold is None:
            return None
        if not 0 < (size := real_number(threshold, "threshold")) <= 1:
            raise ValueError(f"threshold must be a mean product in (0, 1], not {threshold!r}")
        return size
    if threshold is not None:
        raise ValueError("give coupling_range or threshold, not both")
    weakest, strongest = coupling_sizes(*coupling_limits(coupling_range, "coupling_range"))
    others, edges = correlation_gap(weakest, strongest)
    if others >= edges:
        raise ValueError(
            f"homogeneity fails for couplings from {weakest:g} to {strongest:g} in size: "
            f"2 tanh^2 J_max = {others:.4g} is not below tanh J_min = {edges:.4g}, so no threshold "
            "is guaranteed; use cmit, or set threshold"
        )
    return float(others + edges) / 2
