"""One column of data: its labels and gaps, and what kind of variable it holds."""

import dataclasses
import enum
import inspect
import numbers
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import INEXACT_FROM, listed
from exponents.data.pieces import awaited
from exponents.data.spellings import GAP_MARKS, composed, is_number, plain, trimmed, typed_number
from exponents.formulas.arithmetic import Array

if TYPE_CHECKING:
    import pandas as pd

#: Whole numbers with up to this many values are categories.
FEW_STATES = 20
#: Fractions with up to this many values are categories, such as doses, in `MANY_CELLS` or more.
FEW_LEVELS = 5
MANY_CELLS = 30
#: A column with fewer values than this is never taken for an identifier.
FEWEST_IDENTIFIERS = 6
# Codes count from 0 or 1, and a sample may leave out a fifth of them.
_CODE_RANGE = 1.25
# Few rating scales have more points than this, and a value seen this often is rare.
_SCALE_POINTS, _RARE = 7, 2


class DataWarning(UserWarning):
    """Something in the data changes what the result means."""


class TooManyValues(ValueError):
    """A column that cannot be states. A learner without ``bins=`` gives advice of its own."""

    def __init__(self, fault: str, advice: str) -> None:
        super().__init__(fault, advice)
        self.fault = fault

    def __str__(self) -> str:
        return "; ".join(self.args)


def warn_of_data(message: str) -> None:
    """Warn from the user's own line, however deep the call."""
    package, level, frame = str(Path(__file__).parents[1]), 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


class ColumnKind(enum.Enum):
    CATEGORIES = enum.auto()
    MEASUREMENTS = enum.auto()
    #: Many whole numbers that count from 0 or 1: states, unless the table holds measurements.
    CODES = enum.auto()
    CONSTANT = enum.auto()


def are_few(size: ArrayLike, cells: ArrayLike, fractions: bool) -> Array:
    """Whether ``size`` different numbers in so many cells are the states of a variable.

    This one rule serves a single column and a whole block of them.
    """
    size, cells = np.asarray(size), np.asarray(cells)
    if fractions:
        return (size <= FEW_LEVELS) & (cells >= MANY_CELLS)
    return (size <= FEW_STATES) & ~like_identifiers(size, cells)


def like_identifiers(size: ArrayLike, cells: ArrayLike) -> Array:
    """Whether ``size`` different values in so many cells repeat too seldom to be states."""
    size = np.asarray(size)
    share = np.where(size > FEW_STATES, 0.5, 0.9)
    return (size >= FEWEST_IDENTIFIERS) & (size >= share * np.asarray(cells))


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """Each cell as a position in ``labels``, or -1 for a gap.

    ``labels`` is a sorted array for numbers, and otherwise a tuple.
    """

    name: Hashable
    codes: Array
    labels: Array | tuple[Hashable, ...]
    #: Whether the user declared the labels to be states.
    categorical: bool = False

    @classmethod
    def read(
        cls, name: Hashable, cells: "Array | pd.Series", declared: Sequence[Hashable] = ()
    ) -> "Column":
        """Marks such as ``"?"`` are gaps, unless they are categories or ``declared`` states."""
        import pandas as pd

        if isinstance(cells.dtype, pd.ArrowDtype):
            cells = _without_arrow_dictionary(cells)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            coded = pd.Categorical(cells)
            return cls(name, coded.codes, tuple(coded.categories.tolist()), True)._merged(composed)
        if cells.dtype.kind == "c":
            raise ValueError(f"column {name!r} holds complex numbers; give each part a column")
        if cells.dtype == float and len(set(np.asarray(cells)[:MANY_CELLS].tolist())) > FEW_STATES:
            # Values that seldom repeat must be sorted anyway, so hashing them first gains nothing.
            return cls._of_numbers(name, np.arange(len(cells)), np.asarray(cells))
        # pandas hashes the objects behind a column of text faster than the column, unless Arrow
        # holds it.
        holds_objects = getattr(cells.dtype, "storage", None) == "python" and cells.dtype == "str"
        try:
            codes, found = pd.factorize(np.asarray(cells) if holds_objects else cells)
        except TypeError as error:
            raise TypeError(f"column {name!r} must hold one value per cell ({error})") from None
        if found.dtype.kind in "iuf":
            return cls._of_numbers(name, codes, np.asarray(found))
        labels = tuple(x.item() if isinstance(x, np.generic) else x for x in found.tolist())
        column = cls(name, codes, labels)._merged(composed if declared else trimmed)
        return column._without_gap_marks(declared)

    @classmethod
    def _of_numbers(cls, name: Hashable, codes: Array, found: Array) -> "Column":
        require_finite([name], found[None])
        labels, ranks = awaited(np.unique, found, return_inverse=True)
        if len(labels) and np.isnan(labels[-1]):  # A nullable column holds NaN beside its nulls.
            labels, ranks = labels[:-1], np.where(np.isnan(found), -1, ranks)
        if np.all((labels == np.rint(labels)) & (np.abs(labels) < INEXACT_FROM)):
            labels = labels.astype(np.int64)
        return cls(name, looked_up(ranks, codes), labels)

    def _merged(self, spelling: Callable[[Hashable], Hashable]) -> "Column":
        """With one label for all those that have the same ``spelling``."""
        spelt = [spelling(label) for label in self.states]
        index = {label: code for code, label in enumerate(dict.fromkeys(spelt))}
        if len(index) == len(spelt):
            return self
        codes = looked_up([index[label] for label in spelt], self.codes)
        return dataclasses.replace(self, codes=codes, labels=tuple(index))

    def _without_gap_marks(self, declared: Sequence[Hashable]) -> "Column":
        kept = [x for x in self.states if x in declared or plain(x) not in GAP_MARKS]
        column = self._among(_in_order(kept))
        # One mark is enough for read_csv to leave a whole column of measurements as text.
        marked = len(kept) < len(self.labels)
        numeric = column._as_numbers() if marked or all(map(is_number, kept)) else None
        if numeric is None:
            return column
        if any(isinstance(x, str) for x in kept):
            few_codes = numeric.whole and len(kept) == len(numeric.labels) <= FEW_STATES
            return column if few_codes or any(x in declared for x in kept) else numeric
        return numeric

    def _among(self, labels: list[Hashable]) -> "Column":
        index = {label: code for code, label in enumerate(labels)}
        codes = looked_up([index.get(label, -1) for label in self.states], self.codes)
        return Column(self.name, codes, tuple(labels))

    def _as_numbers(self) -> "Column | None":
        """The column, if all its labels are numbers or plainly spell them."""
        values = [typed_number(label) for label in self.states]
        if not all(map(is_number, values)):
            return None
        found = np.array(values) if all(isinstance(x, int) for x in values) else None
        if found is None or found.dtype == object:
            found = np.array(values, dtype=float)
        return self._of_numbers(self.name, self.codes, found)

    @property
    def numeric(self) -> bool:
        return isinstance(self.labels, np.ndarray)

    @property
    def whole(self) -> bool:
        return isinstance(self.labels, np.ndarray) and self.labels.dtype.kind != "f"

    @property
    def states(self) -> tuple[Hashable, ...]:
        return tuple(self.labels.tolist()) if isinstance(self.labels, np.ndarray) else self.labels

    @cached_property
    def counts(self) -> Array:
        return self.masses(None)

    def masses(self, weights: Array | None) -> Array:
        """The summed weight of each label's cells."""
        return np.bincount(np.add(self.codes, 1, dtype=int), weights, len(self.labels) + 1)[1:]

    @cached_property
    def kind(self) -> ColumnKind:
        labels, size = self.labels, len(self.labels)
        if not isinstance(labels, np.ndarray):
            return ColumnKind.CATEGORIES
        if size <= 1:
            return ColumnKind.CONSTANT
        if are_few(size, self.counts.sum(), fractions=not self.whole):
            return ColumnKind.CATEGORIES
        if self.whole and labels[0] in (0, 1) and labels[-1] <= _CODE_RANGE * size:
            return ColumnKind.CODES
        return ColumnKind.MEASUREMENTS

    @property
    def has_long_tail(self) -> bool:
        """Whether it holds more numbers than a rating scale, and some of them hardly occur.

        Such is a count, and new rows are likely to bring new values.
        """
        return self.numeric and len(self.labels) > _SCALE_POINTS and self.counts.min() <= _RARE

    def numbers(self) -> Array:
        """The cells as floats, with NaN for a gap."""
        column = self if self.numeric else self._as_numbers() or self
        for label in () if column.numeric else column.states:
            if not isinstance(typed_number(label), numbers.Real):
                raise ValueError(
                    f"column {self.name!r} holds {label!r}, but Gaussian data must be numbers"
                )
        return np.append(np.asarray(column.labels, dtype=float), np.nan)[column.codes]

    def codes_among(self, states: Sequence[Hashable], unknown: int = -1) -> Array:
        """Each cell's position in ``states``. A number also matches an interval that holds it."""
        if are_intervals(states) and (self.numeric or all(map(is_number, self.labels))):
            values, places = np.asarray(self.labels), np.full(len(self.labels), unknown)
            for code, interval in enumerate(states):
                places[_inside(values, interval)] = code
            return looked_up(places, self.codes)
        index = {state: code for code, state in enumerate(states)}
        found = [index.get(label, unknown) for label in self.states]
        if unknown in found:
            found = self._codes_by_meaning(states, found, unknown)
        return looked_up(found, self.codes)

    def _codes_by_meaning(
        self, states: Sequence[Hashable], found: list[int], unknown: int
    ) -> list[int]:
        """Match the other labels in any spelling and spacing, and numbers with their text."""
        index = {typed_number(trimmed(state)): code for code, state in enumerate(states)}
        return [
            index.get(typed_number(trimmed(label)), unknown) if code == unknown else code
            for label, code in zip(self.states, found, strict=True)
        ]

    def with_states(self, states: tuple[Hashable, ...], advice: str = "") -> "Column":
        """The column coded by ``states``, which must cover its values."""
        codes = self.codes_among(states, unknown=-2)
        if (codes == -2).any():
            values = [self.states[code] for code in dict.fromkeys(self.codes[codes == -2].tolist())]
            if are_intervals(states):  # The cell that kept the column from being numbers.
                values.sort(key=lambda value: is_number(typed_number(value)))
            raise ValueError(
                f"column {self.name!r} holds {values[0]!r}, which is not among its states "
                f"{listed(states)}{advice}"
            )
        return Column(self.name, codes, states, True)


def are_intervals(states: Sequence[Hashable]) -> bool:
    return bool(states) and all(hasattr(state, "closed") for state in states)


def require_finite(names: Sequence[Hashable], columns: Array) -> None:
    if (infinite := np.isinf(columns)).any():
        raise ValueError(
            f"column {names[int(infinite.any(1).argmax())]!r} holds an infinite value; "
            "replace it by NaN if it is a gap"
        )


def looked_up(places: ArrayLike, codes: Array) -> Array:
    """The place of each code; a gap stays a gap."""
    places = np.asarray(places, dtype=np.int64)
    if np.array_equal(places, np.arange(len(places))):
        return codes
    return np.append(places, -1).take(codes)


def _without_arrow_dictionary(cells: "pd.Series") -> "pd.Series":
    """An Arrow dictionary column as the categorical that it is; any other as it is."""
    if hasattr(cells.dtype.pyarrow_dtype, "ordered"):
        return cells.array.__arrow_array__().to_pandas()
    return cells


def _in_order(labels: list[Hashable]) -> list[Hashable]:
    try:
        return sorted(labels, key=composed)  # type: ignore[arg-type]
    except TypeError:
        return sorted(labels, key=repr)


def _inside(values: Array, interval: "pd.Interval") -> Array:
    above = values >= interval.left if interval.closed_left else values > interval.left
    return above & (values <= interval.right if interval.closed_right else values < interval.right)
