"""Telling a model's own samples from arrays of state labels that look the same."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array


class StateCodes(np.ndarray):
    """An array known to hold state codes. Slices keep the mark; arithmetic drops it."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain


def mark_codes(rows: Array, alphabets: Iterable[tuple[Hashable, ...]]) -> Array:
    """Mark sampled ``rows`` if a label, such as the 1 of ``(1, 2)``, is another state's code."""
    for labels in set(alphabets):
        codes = set(range(len(labels)))
        if any(label in codes and label != code for code, label in enumerate(labels)):
            return rows.view(StateCodes)
    return rows
