"""Closed forms, derived with SymPy from the definitions.

A model with symbols gives formulas through ``crossover_rate`` and ``error_exponent``. The names
here give the steps of those derivations, and the formulas of the theory one by one.
"""

from exponents.symbolic.catalogue import (
    chain_exponent,
    density_moments,
    ratio_series,
    rho_crit,
    star_exponent,
    touching_rate,
)
from exponents.symbolic.gaussian import (
    GaussianRate,
    GaussianScale,
    gaussian_objective,
    gaussian_quartic,
)
from exponents.symbolic.moments import Moments

__all__ = [
    "GaussianRate",
    "GaussianScale",
    "Moments",
    "chain_exponent",
    "density_moments",
    "gaussian_objective",
    "gaussian_quartic",
    "ratio_series",
    "rho_crit",
    "star_exponent",
    "touching_rate",
]
