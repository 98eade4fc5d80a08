"""One column of data: its labels and gaps, what kind of variable it holds, and its bins."""

import dataclasses
import inspect
import itertools
import numbers
import re
import warnings
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from exponents.data.cells import listed
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_STATES, whole_number

#: Whole numbers with up to this many values are categories.
FEW_STATES = 20
#: Fractions with up to this many values, often repeated, may be categories.
FEW_LEVELS = 5
#: A column with fewer values than this is never taken for an identifier.
FEWEST_IDENTIFIERS = 6

_GAP_MARKS = frozenset({"", "?", "nan", "n/a", "#n/a", "<na>", "null"})
_DOUBTFUL_MARKS = frozenset({"na", "."})
_NUMBER = re.compile(r"[-+\u2212]?[$€£]?(?=[.,]?\d)[\d.,' ]+(e[-+]?\d+)? ?[%$€£]?")
_INTEGER = re.compile(r"[-+]?\d+")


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


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """Each cell as a position in ``labels``, or -1 for a gap.

    ``labels`` is a sorted array for numbers, and otherwise a tuple.
    """

    name: Hashable
    codes: Array
    labels: Any
    categorical: bool = False

    @classmethod
    def read(cls, name: Hashable, cells: Any, declared: Sequence[Hashable] = ()) -> "Column":
        """Marks such as ``"?"`` are gaps, unless they are categories or ``declared`` states."""
        import pandas as pd

        if isinstance(cells.dtype, pd.CategoricalDtype):
            return cls(name, cells.array.codes, tuple(cells.dtype.categories.tolist()), True)
        if cells.dtype.kind == "c":
            raise ValueError(f"column {name!r} holds complex numbers; give each part a column")
        try:
            # pandas hashes the objects behind a column of text faster than the column.
            codes, found = pd.factorize(np.asarray(cells) if cells.dtype == "str" else cells)
        except TypeError as error:
            raise TypeError(f"column {name!r} must hold one value a cell ({error})") from None
        if found.dtype.kind in "iuf":
            return cls._of_numbers(name, codes, np.asarray(found))
        labels = [x.item() if isinstance(x, np.generic) else x for x in found.tolist()]
        kept = [x for x in labels if x in declared or _plain(x) not in _GAP_MARKS]
        column = cls(name, codes, tuple(labels))
        if all(isinstance(x, numbers.Real | Decimal) and not isinstance(x, bool) for x in kept):
            return cls._of_numbers(name, column.codes_among(kept), np.array(kept, dtype=float))
        kept = _in_order(kept)
        return cls(name, column.codes_among(kept), tuple(kept))

    @classmethod
    def _of_numbers(cls, name: Hashable, codes: Array, found: Array) -> "Column":
        require_finite([name], found[None])
        labels, ranks = np.unique(found, return_inverse=True)
        if np.all((labels == np.rint(labels)) & (np.abs(labels) < 2**53)):
            labels = labels.astype(np.int64)
        return cls(name, _looked_up(ranks, codes), labels)

    @property
    def numeric(self) -> bool:
        return isinstance(self.labels, np.ndarray)

    @property
    def states(self) -> tuple[Hashable, ...]:
        return tuple(self.labels.tolist()) if self.numeric else self.labels

    @cached_property
    def counts(self) -> Array:
        return np.bincount(np.add(self.codes, 1, dtype=int), minlength=len(self.labels) + 1)[1:]

    @cached_property
    def kind(self) -> str:
        """``"discrete"``, ``"continuous"``, ``"constant"``, or a kind that could be either.

        Those are ``"counts"`` (many whole numbers) and ``"levels"`` (a few repeated fractions).
        """
        size = len(self.labels)
        if not self.numeric:
            return "discrete"
        if size <= 1:
            return "constant"
        if self.labels.dtype.kind == "f":
            return "levels" if size <= FEW_LEVELS and self.counts.sum() >= 30 else "continuous"
        like_codes = self.labels[0] in (0, 1) and self.labels[-1] <= 1.25 * size
        return "discrete" if size <= FEW_STATES or like_codes else "counts"

    @property
    def measured(self) -> bool:
        """Whether the column holds measurements, which ``bins`` should cut."""
        return self.kind == "continuous" or (self.numeric and len(self.labels) > FEW_STATES)

    def numbers(self) -> Array:
        """The cells as floats, with NaN for a gap."""
        for label in () if self.numeric else self.labels:
            if not isinstance(label, numbers.Real):
                self._refuse_numbers_as_text()
                raise ValueError(
                    f"column {self.name!r} holds {label!r}, but Gaussian data must be numbers"
                )
        return np.append(np.asarray(self.labels, dtype=float), np.nan)[self.codes]

    def codes_among(self, states: Sequence[Hashable], unknown: int = -1) -> Array:
        """Each cell's position in ``states``. A number also matches an interval that holds it."""
        index = {state: code for code, state in enumerate(states)}
        if self.numeric and are_intervals(states):
            places = np.full(len(self.labels), unknown)
            for interval, code in index.items():
                places[_inside(self.labels, interval)] = code
            return _looked_up(places, self.codes)
        return _looked_up([index.get(label, unknown) for label in self.states], self.codes)

    def with_states(self, states: tuple[Hashable, ...], advice: str = "") -> "Column":
        """The column coded by ``states``, which must cover its values."""
        codes = self.codes_among(states, unknown=-2)
        if (codes == -2).any():
            value = self.states[self.codes[np.argmax(codes == -2)]]
            raise ValueError(
                f"column {self.name!r} holds {value!r}, which is not among its states "
                f"{listed(states)}{advice}"
            )
        return Column(self.name, codes, states, True)

    def binned(self, bins: Any, weights: Array | None) -> "Column":
        """Cut at quantiles into ``bins`` intervals, or at the points that ``bins`` lists."""
        import pandas as pd

        if not self.numeric:
            raise ValueError(f"bins= names column {self.name!r}, which does not hold numbers")
        if np.iterable(bins) and not isinstance(bins, str):
            cuts = np.array(list(bins), dtype=float)
            if cuts.ndim != 1 or not np.all(np.diff(cuts) > 0) or np.isnan(cuts).any():
                raise ValueError(f"the cut points of column {self.name!r} must increase")
            cuts = cuts[np.isfinite(cuts)]
        else:
            cuts = self._quantiles(whole_number(bins, "bins", 2, MAX_STATES), weights)
        ends = itertools.pairwise([-np.inf, *cuts.astype(float).tolist(), np.inf])
        return self.with_states(tuple(pd.Interval(*pair) for pair in ends))

    def _quantiles(self, bins: int, weights: Array | None) -> Array:
        if len(self.labels) <= bins:
            return self.labels[:-1]
        mass = np.cumsum(np.bincount(np.add(self.codes, 1, dtype=int), weights)[1:])
        places = np.searchsorted(mass * bins, np.arange(1, bins) * mass[-1])
        # A cut at the greatest value would leave the last bin empty.
        return self.labels[np.unique(np.minimum(places, len(self.labels) - 2))]

    def refuse_serial_numbers(self) -> None:
        """Refuse whole numbers that never repeat, and either rise or leave none out."""
        size = len(self.labels)
        if not self.numeric or self.labels.dtype.kind == "f" or size < FEWEST_IDENTIFIERS:
            return
        codes = self.codes[self.codes >= 0]
        unbroken = self.labels[-1] - self.labels[0] == size - 1
        if len(codes) == size and (unbroken or np.all(np.diff(codes) > 0)):
            raise identifier_error(self.name)

    def require_categories(self) -> None:
        """Refuse a column whose labels cannot be meant as the states of a variable."""
        if not (self.numeric or self.categorical):
            self._refuse_numbers_as_text()
            self._refuse_doubtful_labels()
        size, cells = int(np.count_nonzero(self.counts)), int(self.counts.sum())
        if self.kind == "continuous" and size > FEW_STATES:
            raise TooManyValues(
                f"column {self.name!r} holds measurements ({size:,} different values), not "
                "categories",
                "cut it with bins=, such as bins=4",
            )
        if max(size, len(self.labels)) > MAX_STATES or like_identifiers(size, cells):
            raise TooManyValues(
                f"column {self.name!r} has {len(self.labels):,} different values in {cells:,} "
                "rows, like an identifier, and would seem to explain every other column",
                f"drop it, cut it with bins=, or declare up to {MAX_STATES:,} states with states=",
            )
        if self.categorical and (marks := [x for x in self.labels if _plain(x) in _GAP_MARKS]):
            warn_of_data(
                f"column {self.name!r} has the category {marks[0]!r}, which counts as a state; "
                "if it marks a gap, remove it with .cat.remove_categories"
            )

    def _refuse_numbers_as_text(self) -> None:
        texts = [x for x in self.labels if isinstance(x, str) and _NUMBER.fullmatch(_plain(x))]
        fractions = [x for x in texts if not _INTEGER.fullmatch(_plain(x))]
        if 2 * len(texts) > len(self.labels) and (fractions or len(texts) > FEW_STATES):
            raise ValueError(
                f"column {self.name!r} holds numbers typed as text, such as "
                f"{(fractions or texts)[0]!r}; convert it (pandas.to_numeric, or decimal=',' in "
                "read_csv), drop it if it is an identifier, or make it categorical"
            )
        others = [x for x in self.labels if not isinstance(x, numbers.Real)]
        if others and len(self.labels) - len(others) > FEW_STATES:
            raise ValueError(f"column {self.name!r} mixes numbers with {listed(others)}")

    def _refuse_doubtful_labels(self) -> None:
        spellings: dict[str, list[Hashable]] = {}
        for label in self.labels:
            spellings.setdefault(_plain(label), []).append(label)
        for plain, labels in spellings.items():
            if len(labels) > 1:
                raise ValueError(
                    f"column {self.name!r} has the labels {listed(labels)}, which differ only in "
                    "case, outer spaces or type; unify them, or make the column categorical"
                )
            if plain in _DOUBTFUL_MARKS:
                raise ValueError(
                    f"column {self.name!r} holds {labels[0]!r}, which may be a gap or a state; "
                    "replace it by None, or make the column categorical"
                )


def are_intervals(states: Sequence[Hashable]) -> bool:
    return bool(states) and all(hasattr(state, "closed") for state in states)


def like_identifiers(size: int, cells: int) -> bool:
    """Whether ``size`` different values in so many cells repeat too seldom to be states."""
    return size >= FEWEST_IDENTIFIERS and size >= cells * (0.5 if size > FEW_STATES else 0.9)


def identifier_error(name: Hashable) -> ValueError:
    return ValueError(
        f"column {name!r} numbers the rows, like an identifier; drop it, or make it the index"
    )


def require_finite(names: Sequence[Hashable], columns: Array) -> None:
    if (infinite := np.isinf(columns)).any():
        raise ValueError(
            f"column {names[int(infinite.any(1).argmax())]!r} holds an infinite value; "
            "replace it by NaN if it is a gap"
        )


def _plain(label: Hashable) -> str:
    return (label.decode("latin-1") if isinstance(label, bytes) else str(label)).strip().casefold()


def _in_order(labels: list[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)


def _looked_up(places: Any, codes: Array) -> Array:
    """The place of each code; a gap stays a gap."""
    if np.array_equal(places, np.arange(len(places))):
        return codes
    return np.append(places, -1).take(codes)


def _inside(values: Array, interval: Any) -> Array:
    above = values >= interval.left if interval.closed_left else values > interval.left
    return above & (values <= interval.right if interval.closed_right else values < interval.right)
