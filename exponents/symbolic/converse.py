"""Limits on every learner, for Gaussian and symmetric trees with symbols."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy import Expr

from exponents.formulas.arithmetic import symbols
from exponents.formulas.chernoff import (
    gaussian_chernoff,
    gaussian_separation,
    symmetric_chernoff,
    symmetric_votes,
)
from exponents.models.model import ForestModel
from exponents.symbolic.families import family_of
from exponents.symbolic.least import Min, undominated
from exponents.symbolic.ranges import Ranges


class Max(sympy.Function):
    """The greatest of some terms, found once they are numbers. SymPy's own refuses a ``Sum``."""

    @classmethod
    def eval(cls, *terms: Expr) -> Expr | None:
        if len(terms) == 1:
            return terms[0]
        return sympy.Max(*terms) if all(term.is_comparable for term in terms) else None


class Candidate(NamedTuple):
    """A move ``i, j, k``, with the parameter of ``i - j`` and the unsigned one of ``j - k``."""

    move: tuple[int, int, int]
    edge: Expr
    onward: Expr


class SymbolicRivals:
    """The rivals that the symbols leave in the running: a weak edge beside a strong one is hard."""

    def __init__(self, model: ForestModel, moves: list[tuple[int, int, int]]) -> None:
        family, parameters = family_of(model), model.one_parameter_edges
        if family is None or parameters is None:
            raise ValueError(
                "the limits on every learner have a formula only for Gaussian and symmetric "
                "trees; give this model numbers"
            )
        self.states, ranges = parameters.states, Ranges.of(model)
        values = dict(zip(map(tuple, model.links.tolist()), family.parameters(model), strict=True))

        def candidates() -> Iterator[Candidate]:
            for i, j, k in moves:
                onward = values.get((min(j, k), max(j, k)), family.parameter(sympy.S.Zero))
                if self.states <= 2:
                    onward = family.unsigned(onward, ranges)
                yield Candidate((i, j, k), values[min(i, j), max(i, j)], onward)

        def is_as_hard(first: Candidate, second: Candidate) -> bool:
            # With more than two states, the sign of a correlation matters too.
            own, other = (family.correlation(each.edge) for each in (first, second))
            if self.states > 2 and own != other and not ranges.at_most(sympy.S.Zero, own * other):
                return False
            onwards = (family.correlation(each.onward) for each in (second, first))
            return ranges.at_most(own**2, other**2) and ranges.at_most(*onwards)

        distinct = {each[1:]: each for each in candidates()}
        self.candidates = undominated(distinct.values(), is_as_hard)

    def chernoff(self) -> Expr:
        """The least Chernoff information."""
        if self.states:
            terms = (
                symmetric_chernoff(u, v, self.states, symbols()) for _, u, v in self.candidates
            )
        else:
            terms = (gaussian_chernoff(a, b, symbols()) for _, a, b in self.candidates)
        return Min(*dict.fromkeys(terms))

    def floor(self, n: int | Expr) -> Expr:
        """The greatest error of the best test."""
        floors = (self._floor(edge, onward, sympy.S(n)) for _, edge, onward in self.candidates)
        return Max(*dict.fromkeys(floors))

    def _floor(self, edge: Expr, onward: Expr, n: Expr) -> Expr:
        if not self.states:
            from sympy.functions.special.beta_functions import betainc_regularized

            squared_overlap = 1 / (1 + gaussian_separation(edge, onward))
            return betainc_regularized(n / 2, sympy.S.Half, 0, squared_overlap) / 2
        # Half the sum of min(P, Q) over the counts of samples for the model and for the rival.
        votes, against = sympy.symbols("m b", integer=True, nonnegative=True, cls=sympy.Dummy)
        right, wrong = symmetric_votes(edge, onward, self.states)
        ways = sympy.binomial(n, votes) * sympy.binomial(votes, against)
        chances = (x ** (votes - against) * y**against for x, y in ((right, wrong), (wrong, right)))
        term = (
            ways
            * sympy.expand(1 - right - wrong) ** (n - votes)
            * sympy.Min(*chances, evaluate=False)
        )
        return sympy.Sum(term, (against, 0, n), (votes, 0, n)) / 2
