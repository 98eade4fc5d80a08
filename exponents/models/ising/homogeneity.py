"""The range of mean products that divides edges from other pairs, when couplings are alike."""

import math
import numbers
from typing import Any

from exponents.models.ising.ensemble import coupling_limits


def coupling_sizes(low: float, high: float) -> tuple[float, float]:
    """The least and greatest ``|J|`` for ``J`` from ``low`` to ``high``."""
    return max(low, -high, 0.0), max(-low, high)


def correlation_gap(weakest: float, strongest: float) -> tuple[float, float]:
    """``2 tanh^2 J_max``, what two paths of two edges carry, and an edge's ``tanh J_min``."""
    return 2 * math.tanh(strongest) ** 2, math.tanh(weakest)


def given_threshold(coupling_range: Any, threshold: Any) -> float | None:
    """The threshold of CorrThres that either argument sets, if one does."""
    if coupling_range is None:
        if threshold is not None and not (
            isinstance(threshold, numbers.Real) and 0 < float(threshold) <= 1
        ):
            raise ValueError(f"threshold must be a mean product in (0, 1], not {threshold!r}")
        return None if threshold is None else float(threshold)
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
    return (others + edges) / 2
