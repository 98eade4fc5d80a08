"""Telling a model's own samples from tables of state labels that look the same.

An array that `sample` returned is a `StateCodes`. A data frame or `numpy.asarray` drops that
class, but keeps a mark in the dtype. The mark also survives arithmetic, so it says only that the
numbers may be codes.
"""

import numpy as np

from exponents.formulas.arithmetic import Array

_MARK = "state codes"


class StateCodes(np.ndarray):
    """An array known to hold state codes. Slices stay so; arithmetic gives a plain array."""

    def __array_wrap__(  # type: ignore[override]
        self, array: Array, context: object = None, return_scalar: bool = False
    ) -> Array:
        plain = np.asarray(array)
        if may_be_codes(plain.dtype):
            plain = plain.view(plain.dtype.str)
        return plain[()] if return_scalar else plain


def mark_codes(rows: Array) -> StateCodes:
    return rows.view(np.dtype(rows.dtype.str, metadata={_MARK: True}), StateCodes)


def may_be_codes(dtype: object) -> bool:
    """Whether a column or array of this dtype was made from a sample's codes."""
    return isinstance(dtype, np.dtype) and _MARK in (dtype.metadata or ())
