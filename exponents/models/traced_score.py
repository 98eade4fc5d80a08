"""A user's score ``lambda Q, u, v: ...``, traced into a statistic for each pair.

Most scores do nothing with ``u`` and ``v`` but hand them to ``Q``. Those are traced once for each
kind of pair, and the others once for each pair. Pairs whose statistics have one form are then
evaluated together.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, NoReturn, Self

import numpy as np
import sympy

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, symbols
from exponents.models.distribution import States
from exponents.models.empirical.distribution import EmpiricalDistribution
from exponents.models.empirical.quantities import Correlation, Information, Mean
from exponents.models.empirical.statistic import Statistic, moment_quantities, table_quantities
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.models.scores import NamedScore, ScoreFunction
from exponents.runtime.checks import within_limit

# A trace takes a fraction of a millisecond.
_MOST_TRACES = 200_000
_EXAMPLE = "lambda Q, u, v: abs(Q.correlation(u, v))"


class ScoreGroup(NamedTuple):
    """Pairs whose scores are one statistic of the nodes ``0, 1, ...``, which have one shape."""

    statistic: Statistic
    #: Where the pairs stand in the list that was asked about.
    places: Array
    #: For each pair, the positions that the statistic's nodes stand for, in increasing order.
    positions: Array

    def of_tables(self, tables: Array) -> tuple[Array, Array]:
        """The score of each table, and a limit on its rounding."""
        with np.errstate(all="ignore"):
            values = table_quantities(self.statistic.quantities, tables, self._axes)
            return self._with_rounding(values, len(tables))

    def of_moments(self, covariances: Array, means: Array | None) -> tuple[Array, Array]:
        """Like `of_tables`, for Gaussian samples in standard units."""
        values = moment_quantities(self.statistic.quantities, covariances, means, self._axes)
        return self._with_rounding(values, len(covariances))

    @property
    def _axes(self) -> range:
        return range(self.positions.shape[1])

    def _with_rounding(self, values: dict[sympy.Symbol, Array], count: int) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            scores, rounding = self.statistic.with_rounding(values)
        scores = np.where(np.isnan(scores), -np.inf, scores)
        rounding = np.where(np.isfinite(rounding), rounding, 0)
        return np.broadcast_to(scores, count), np.broadcast_to(rounding, count)


def tied_ranks(scores: Array, rounding: Array) -> Array:
    """Integers that rise with the scores of each row, equal where only rounding parts them."""
    order = np.argsort(scores, axis=1) + scores.shape[1] * np.arange(len(scores))[:, None]
    ascending, errors = scores.take(order), rounding.take(order)
    ranks = np.zeros(scores.shape, dtype=np.int64)
    rises = ascending[:, 1:] > ascending[:, :-1] + errors[:, 1:] + errors[:, :-1]
    ranks.put(order[:, 1:], np.cumsum(rises, axis=1))
    return ranks


class TracedScore:
    """A score on given nodes. The other arguments are those of `EmpiricalDistribution`."""

    def __init__(
        self,
        function: ScoreFunction,
        nodes: Sequence[Node],
        states: States | None,
        units: Callable[[int], tuple[object, object]] | None = None,
    ) -> None:
        self.function, self.nodes, self._states, self._units = function, nodes, states, units
        self._empirical = EmpiricalDistribution(nodes, states, units and self._noted_units)
        self._statistics: dict[Link, Statistic] = {}
        self._units_were_read = False

    @classmethod
    def of(cls, function: ScoreFunction, model: Model) -> Self:
        """The score on the samples of a model."""
        if model.is_discrete:
            return cls(function, model.nodes, model.states)
        gaussian = model.as_gaussian()

        def units(node: int) -> tuple[object, object]:
            return gaussian.means[node], gaussian.scales_at([node], symbols())[0]

        is_standard = (
            not model.symbolic and (gaussian.scales == 1).all() and not gaussian.means.any()
        )
        return cls(function, model.nodes, None, None if is_standard else units)

    def _noted_units(self, node: int) -> tuple[object, object]:
        self._units_were_read = True
        return (0, 1) if self._units is None else self._units(node)

    def statistic(self, link: Link) -> Statistic:
        """The score of one pair, whose nodes the function gets in their own order."""
        if link not in self._statistics:
            try:
                expression = self.function(self._empirical, *(self.nodes[end] for end in link))
            except TypeError as error:
                if "truth value of Relational" not in str(error):
                    raise
                raise TypeError(
                    "a score cannot compare Q's quantities by 'if', min or max; use SymPy's Min "
                    "and Max"
                ) from error
            self._statistics[link] = self._empirical.statistic(expression)
            if not self._empirical.was_asked:
                raise ValueError(f"the score does not use Q; a score looks like {_EXAMPLE}")
        return self._statistics[link]

    def lead(self, edge: Link, pair: Link) -> Statistic:
        """The score of ``pair`` less that of ``edge``."""
        ahead, behind = self.statistic(pair), self.statistic(edge)
        return self._empirical.statistic(ahead.expression - behind.expression)

    def groups(self, links: Array) -> list[ScoreGroup]:
        """The scores of ``links``, which are rows ``(u, v)`` with ``u < v``."""
        alphabets = [() if self._states is None else self._states[node] for node in self.nodes]
        codes = {labels: code for code, labels in enumerate(dict.fromkeys(alphabets))}
        kinds = np.array([codes[labels] for labels in alphabets])[links] @ [len(codes), 1]
        order = np.argsort(kinds, kind="stable")
        found: dict[Hashable, list[ScoreGroup]] = {}
        for places in (
            np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(links) else ()
        ):
            alike = self._ignores_labels(*links[places[0]].tolist())
            if not alike:
                within_limit(len(links), _MOST_TRACES, "pairs for a score that reads their labels")
            for some in [places] if alike else places[:, None]:
                u, v = links[some[0]].tolist()
                positions = sorted({u, v, *self.statistic((u, v)).positions})
                moved = renumbered(self.statistic((u, v)), positions)
                shape = tuple(len(alphabets[node]) for node in positions)
                group = ScoreGroup(moved, some, links[some] if alike else np.array([positions]))
                key = moved.expression, tuple(moved.quantities.values()), shape
                found.setdefault(key, []).append(group)
        return [_joined(groups) for groups in found.values()]

    def name(self) -> NamedScore | None:
        """The named score of which this is an increasing function, where that is plain to see."""
        alphabets = {()} if self._states is None else set(self._states.values())
        if len(self.nodes) < 2 or len(alphabets) > 1 or not self._ignores_labels(0, 1):
            return None
        statistic, size = self.statistic((0, 1)), len(alphabets.pop())
        if len(statistic.quantities) != 1 or statistic.parameters:
            return None
        ((symbol, quantity),) = statistic.quantities.items()
        slope, form = statistic.expression.as_independent(symbol, as_Add=True)[1].as_independent(
            symbol, as_Add=False
        )
        by_size = slope > 0 and form in (abs(symbol), symbol**2)
        if quantity == Information((0, 1)):
            return "information" if by_size or (slope > 0 and form == symbol) else None
        if self._states is None:
            product = self._empirical.mean_product(*self.nodes[:2])
            known: dict[object, NamedScore] = {
                Correlation((0, 1)): "information",
                product: "product",
            }
            return (known.get(quantity) or known.get(symbol)) if by_size else None
        if not isinstance(quantity, Mean) or quantity.positions != (0, 1) or size < 2:
            return None
        same, different = quantity.values[:2]
        if quantity.values != tuple(np.where(np.eye(size), same, different).flat):
            return None
        if form == symbol and slope * (same - different) > 0:
            return "agreement"
        return "sign" if by_size and size == 2 and same == -different != 0 else None

    def _ignores_labels(self, u: int, v: int) -> bool:
        """Whether the score is the same for every pair with the states of these two."""
        own = self.statistic((u, v))
        labels = (_SealedLabel(self.nodes[end]) for end in (u, v))
        try:
            sealed = self.function(_Unsealing(self._empirical), *labels)  # type: ignore[arg-type]
            is_same = self._empirical.statistic(sealed).expression == own.expression
        except (Exception, _LabelRead):  # The function has just worked on the labels themselves.
            return False
        return is_same and not self._units_were_read and set(own.positions) <= {u, v}


def renumbered(statistic: Statistic, positions: list[int]) -> Statistic:
    """The statistic on the nodes ``0, 1, ...``, in symbols that depend on its form alone."""
    moved = {
        symbol: dataclasses.replace(each, positions=tuple(map(positions.index, each.positions)))
        for symbol, each in statistic.quantities.items()
    }
    order = sorted(moved, key=lambda x: (type(moved[x]).__name__, moved[x].positions))
    names = {symbol: _numbered_symbol(index) for index, symbol in enumerate(order)}
    return Statistic(statistic.expression.xreplace(names), {names[x]: moved[x] for x in order})


@functools.cache
def _numbered_symbol(index: int) -> sympy.Symbol:
    return sympy.Dummy(f"quantity{index}", real=True)


def _joined(groups: list[ScoreGroup]) -> ScoreGroup:
    statistics, places, positions = zip(*groups, strict=True)
    return ScoreGroup(statistics[0], np.concatenate(places), np.concatenate(positions))


class _LabelRead(BaseException):
    """A score looked at a label. No ``except Exception`` in the user's function may hide that."""


class _SealedLabel:
    """A label that can only be passed on to `_Unsealing`."""

    def __init__(self, label: Node) -> None:
        self.sealed_label = label

    def _refuse(self, *_: object) -> NoReturn:
        raise _LabelRead

    __eq__ = __hash__ = __bool__ = __repr__ = __getattr__ = _refuse
    # `isinstance` asks for this.
    __class__ = property(_refuse)


class _Unsealing:
    """``Q`` for sealed labels."""

    def __init__(self, empirical: EmpiricalDistribution) -> None:
        self._empirical = empirical

    def __getattr__(self, name: str) -> Callable[..., sympy.Expr]:
        method = getattr(self._empirical, name)

        def call(*arguments: object, **options: object) -> sympy.Expr:
            opened = {key: _unsealed(value) for key, value in options.items()}
            return method(*map(_unsealed, arguments), **opened)

        return call


def _unsealed(argument: object) -> object:
    if type(argument) is _SealedLabel:
        return argument.sealed_label
    if type(argument) is list or type(argument) is tuple:
        return type(argument)(map(_unsealed, argument))
    return argument
