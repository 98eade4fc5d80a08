"""How far an empirical distribution strays: the prefactors of the proven bounds."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.model import Model

#: Rates are certified to ten digits, so this share of one is below the truth.
SAFE = 1 - 1e-9


class DivergenceMoments:
    """Upper bounds on ``E exp(s n D)``, for the empirical divergence of one node given others.

    These are Lemmas 5 and 6 of the manual's proofs. ``n`` is the number of samples, less the one
    that the mean of a Gaussian uses up.
    """

    def __init__(self, model: Model, n: int) -> None:
        self.states = int(model.as_discrete().sizes.max()) if model.is_discrete else None
        self.n = float(n if self.states else n - 1)

    def power(self, given: int) -> float:
        """The bound grows like ``(1 - s) ** -power`` for a node given that many others."""
        return float(self.states**given * (self.states - 1)) if self.states else (given + 1) / 2

    def best_share(self, power: Array | float, slope: Array | float) -> Array:
        """The ``s`` that minimises ``(1 - s) ** -power * exp(-s n slope)``, where it is allowed."""
        # A regression on three nodes has the moment only while n (1 - s) > 3.
        least = 1e-15 if self.states else max(4 / max(self.n, 1), 1e-15)
        return 1 - np.minimum(np.maximum(power / np.maximum(self.n * slope, 1e-200), least), 1)

    def log(self, s: Array, given: int) -> Array:
        """The logarithm of the bound, at values of ``s`` up to those of `best_share`."""
        leading = -self.power(given) * np.log1p(-s)
        if self.states or self.n <= 4:
            return leading
        # The ratio of gamma functions by Stirling's formula, whose remainder is below 1 / 12x.
        left = self.n * (1 - s)
        rest = [(size - given - 1) / 2 * np.log1p(-given / size) for size in (left, self.n)]
        return leading + rest[0] - rest[1] + 1 / (6 * (left - given))
