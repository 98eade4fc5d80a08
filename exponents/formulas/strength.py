"""The size of a correlation, kept so that neither it nor its distance from 1 loses digits."""

from typing import NamedTuple, TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array

Index: TypeAlias = Array | list[int] | slice


class Strength(NamedTuple):
    """Arrays of ``size = |correlation|`` and ``slack = 1 - size``."""

    size: Array
    slack: Array

    @classmethod
    def of_correlations(cls, rho: Array) -> "Strength":
        return cls(np.abs(rho), 1 - np.abs(rho))

    @classmethod
    def of_flips(cls, flip: Array, states: int = 2) -> "Strength":
        """A symmetric edge has correlation ``1 - flip * states / (states - 1)``."""
        redrawn = flip * states / (states - 1)
        return cls(np.abs(1 - redrawn), np.minimum(redrawn, 2 - redrawn))

    def at(self, index: Index) -> "Strength":
        return Strength(self.size[index], self.slack[index])

    def along_path(self) -> "Strength":
        """The strength between the ends of a path of these edges, as an array of one."""
        reached = np.cumprod(self.size)
        return Strength(reached[-1:], self.slack[:1] + (reached[:-1] * self.slack[1:]).sum())

    @property
    def unexplained(self) -> Array:
        """``1 - size^2``."""
        return self.slack * (1 + self.size)
