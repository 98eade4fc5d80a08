"""The options that say how to read a table: weights, states and bins."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np

from exponents.data.cells import Cells, listed
from exponents.data.labels import distinct
from exponents.formulas.arithmetic import Array
from exponents.runtime import checks

Family: TypeAlias = Literal["discrete", "gaussian", "rank"]
Bins: TypeAlias = int | Mapping[Hashable, int | Iterable[float]]
States: TypeAlias = Iterable[Hashable] | Mapping[Hashable, Iterable[Hashable]]
StateLabels: TypeAlias = dict[Hashable, tuple[Hashable, ...]]

GAP_RULES = ("pairwise", "drop")
#: Sums of weights and of pseudocounts up to this stay finite.
GREATEST_WEIGHT = 1e290


def read_weights(weights: object, cells: Cells) -> Array | None:
    """One weight a row. A series is matched to a frame by its index."""
    if weights is None:
        return None
    if not isinstance(weights, Iterable) or isinstance(weights, str):
        raise ValueError(f"weights must be numbers, one a row, not {weights!r}")
    if hasattr(weights, "reindex") and hasattr(weights, "index") and cells.index is not None:
        index = weights.index
        if len(index) == len(cells) and not index.equals(cells.index):
            if not (index.is_unique and cells.index.isin(index).all()):
                raise ValueError("weights and data have different indexes; pass weights.to_numpy()")
            weights = weights.reindex(cells.index)
    elif not hasattr(weights, "__array__"):
        weights = checks.listed(weights, "weights", max(len(cells), checks.MAX_NODES))
    try:
        values = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        raise ValueError("weights must be numbers, one a row") from None
    if values.shape != (len(cells),):
        raise ValueError(f"weights has shape {values.shape}, but the data have {len(cells):,} rows")
    if not (valid := (values >= 0) & (values < GREATEST_WEIGHT)).all():
        row = np.argmin(valid)
        raise ValueError(f"weights must be finite and not negative; row {row} has {values[row]}")
    if not values.any():
        raise ValueError("weights are all zero")
    return values


def read_states(states: object, names: Sequence[Hashable]) -> StateLabels:
    """The declared states of each column that has any."""
    if not isinstance(states, Mapping):
        return {} if states is None else dict.fromkeys(names, _alphabet(states))
    _require_known(states, names, "states")
    return {name: _alphabet(labels) for name, labels in states.items()}


def _alphabet(labels: object) -> tuple[Hashable, ...]:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise TypeError(f"states must list the labels, such as [0, 1], not {labels!r}")
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return distinct(checks.listed(labels, "states", checks.MAX_STATES), "state")


def read_bins(bins: object, names: Sequence[Hashable]) -> int | Mapping[Hashable, object] | None:
    if isinstance(bins, Mapping):
        _require_known(bins, names, "bins")
        return bins
    return None if bins is None else checks.whole_number(bins, "bins", 2, checks.MAX_STATES)


def _require_known(option: Mapping[Hashable, object], names: Sequence[Hashable], what: str) -> None:
    if unknown := option.keys() - set(names):
        raise ValueError(f"{what}= names {listed(unknown)}, but the columns are {listed(names)}")
