"""The least of many crossover rates, with every term left out that is known to lose."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import sympy
from sympy import Expr

from exponents.models.forest import Forest, Link, ordered
from exponents.symbolic.families import Family
from exponents.symbolic.ranges import Ranges

Swap: TypeAlias = tuple[Link, Link]
Item = TypeVar("Item")

# Just below `rho_crit`: up to here the unit-variance rate rises with the edge's correlation.
_RISES_UP_TO = sympy.Rational("0.630548")


class Min(sympy.Min):
    """A ``sympy.Min`` of many formulas, which compares them only once they are all numbers.

    SymPy's own tries every pair again after each substitution: many seconds for a ten-node tree.
    """

    def __new__(cls, *terms: Expr, **options: object) -> Expr:
        if all(sympy.sympify(term).is_number for term in terms):
            return sympy.Min(*terms, **options)
        if len(terms) <= 3:
            return sympy.Min(*terms, evaluate=False)
        return super().__new__(cls, *terms, evaluate=False)


def least(rates: Iterable[tuple[Expr, Swap | None]]) -> tuple[Expr, Swap | None]:
    """The minimum, and the crossover that attains it whatever the symbols, if there is one."""
    distinct: dict[Expr, Swap | None] = {}
    for rate, crossover in rates:
        if rate == 0:
            return rate, crossover
        distinct.setdefault(rate, crossover)
    numbers = sorted((rate for rate in distinct if rate.is_number), key=lambda rate: rate.evalf(50))
    terms = [rate for rate in distinct if not rate.is_number] + numbers[:1]
    terms = [rate for rate in terms if rate != sympy.oo] or terms
    return Min(*terms), distinct[terms[0]] if len(terms) == 1 else None


def undominated(items: Iterable[Item], beats: Callable[[Item, Item], bool]) -> list[Item]:
    """The items that no other is known to beat; of equal ones, the first."""
    kept: list[Item] = []
    for item in items:
        if not any(beats(other, item) for other in kept):
            kept = [other for other in kept if not beats(item, other)] + [item]
    return kept


class _EdgeGroups(NamedTuple):
    """The weakest of ``edges`` is overtaken through the strongest of ``onward``."""

    edges: list[Link]
    onward: list[Link]


class TouchingEdges:
    """The exponent of a tree in which only touching edges matter.

    A rate falls as the onward edge gets stronger, and rises with the edge's own strength; the
    unit-variance form rises only up to `rho_crit`. With ``ascending``, the edges in ``parameters``
    are taken to run from the weakest to the strongest.
    """

    def __init__(
        self,
        family: Family,
        method: str,
        parameters: Mapping[Link, Expr],
        ranges: Ranges,
        *,
        ascending: bool = False,
    ) -> None:
        self.family, self.method, self.parameters, self.ranges = family, method, parameters, ranges
        self.ranks = {link: rank for rank, link in enumerate(parameters)} if ascending else None
        self.strengths = {link: family.correlation(p) ** 2 for link, p in parameters.items()}
        self.rising = method != "unit-variance" or all(
            ranges.at_most(strength, _RISES_UP_TO**2) for strength in self.strengths.values()
        )

    def exponent(self, forest: Forest) -> tuple[Expr, Swap | None]:
        hubs = [
            [ordered(node, other) for other in neighbours]
            for node, neighbours in enumerate(forest.neighbours)
        ]
        if self.rising:
            groups = [group for hub in hubs if len(hub) > 1 for group in self._at_node(hub)]
        else:
            groups = [self._of_edge(link, hubs) for link in self.parameters]
        return least(map(self._rate, undominated(groups, self._beats)))

    def _weaker(self, first: Link, second: Link) -> bool:
        if self.ranks is not None and self.ranks[first] <= self.ranks[second]:
            return True
        return self.ranges.at_most(self.strengths[first], self.strengths[second])

    def _strongest(self, links: Iterable[Link]) -> list[Link]:
        return undominated(links, lambda first, second: self._weaker(second, first))

    def _at_node(self, hub: Sequence[Link]) -> list[_EdgeGroups]:
        # Searching from opposite ends picks two different edges where all are equal.
        weakest, strongest = undominated(hub, self._weaker), self._strongest(reversed(hub))
        if len(weakest) == 2 and set(weakest) == set(strongest):
            return [_EdgeGroups([one], [other]) for one, other in itertools.permutations(weakest)]
        return [_EdgeGroups(weakest, strongest)]

    def _of_edge(self, link: Link, hubs: Sequence[Sequence[Link]]) -> _EdgeGroups:
        touching = (other for node in link for other in hubs[node] if other != link)
        return _EdgeGroups([link], self._strongest(touching))

    def _beats(self, first: _EdgeGroups, second: _EdgeGroups) -> bool:
        def no_easier(own: Link, other: Link) -> bool:
            return self._weaker(own, other) and (self.rising or self._weaker(other, own))

        return all(any(no_easier(e, other) for e in first.edges) for other in second.edges) and all(
            any(self._weaker(other, e) for e in first.onward) for other in second.onward
        )

    def _rate(self, group: _EdgeGroups) -> tuple[Expr, Swap | None]:
        edge = self._extreme(group.edges, strongest=False, signed=True)
        signed = self.family.signed_onward(self.method)
        onward = self._extreme(group.onward, strongest=True, signed=signed)
        rate = self.family.rate(edge, onward, self.method)
        if len(group.edges) > 1 or len(group.onward) > 1:
            return rate, None
        u, v = sorted(set(group.edges[0]) ^ set(group.onward[0]))
        return rate, (group.edges[0], (u, v))

    def _extreme(self, links: Sequence[Link], *, strongest: bool, signed: bool) -> Expr:
        if signed and len(links) == 1:
            return self.parameters[links[0]]
        unsigned = [self.family.unsigned(self.parameters[link], self.ranges) for link in links]
        return self.family.extreme(unsigned, strongest=strongest)
