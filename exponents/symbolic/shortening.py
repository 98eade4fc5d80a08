"""Rational functions written as a person would: factored, with ``1 - a**2`` kept whole.

``sympy.simplify`` is never called: its time has no bound, and it splits logarithms and roots in
ways that hold for only some signs.
"""

import functools
import itertools
from collections import Counter

import sympy
from sympy import Expr

# Factoring takes seconds beyond these sizes, and what it returns is no shorter.
_MOST_OPERATIONS = 250
_MOST_SYMBOLS = 8
_HIGHEST_POWER = 16


@functools.lru_cache(maxsize=4096)
def short(expression: Expr) -> Expr:
    """The factored form of ``expression``, unless it is shorter as it stands."""
    size = sympy.count_ops(expression)
    if expression.is_Atom or size > _MOST_OPERATIONS or not _few_terms(expression):
        return expression
    candidate = factored(expression)
    return candidate if sympy.count_ops(candidate) <= size + 1 else expression


def _few_terms(expression: Expr) -> bool:
    powers = (power.exp for power in expression.atoms(sympy.Pow) if power.exp.is_Rational)
    return len(expression.free_symbols) <= _MOST_SYMBOLS and all(
        abs(power) <= _HIGHEST_POWER for power in powers
    )


def factored(expression: Expr) -> Expr:
    """A product of powers of polynomials, each with a positive lowest term."""
    powers: Counter[Expr] = Counter()
    rest = []
    for factor in sympy.Mul.make_args(sympy.factor(expression)):
        base, power = factor.as_base_exp()
        if not (base.is_Add and power.is_Integer):
            rest.append(factor)
        elif _lowest_coefficient(base) < 0:
            powers[-base] += int(power)
            rest.append(sympy.S.NegativeOne**power)
        else:
            powers[base] += int(power)
    _join_conjugates(powers)
    return sympy.Mul(*rest, *(base**power for base, power in powers.items()))


def _lowest_coefficient(polynomial: Expr) -> Expr:
    return polynomial.as_ordered_terms(order="grlex")[-1].as_coeff_Mul()[0]


def _join_conjugates(powers: Counter[Expr]) -> None:
    """Replace ``(1 - x) (1 + x)`` by ``1 - x**2``."""
    binomials = [base for base in powers if len(base.args) == 2]
    for first, second in itertools.combinations(binomials, 2):
        product = sympy.expand(first * second)
        if powers[first] * powers[second] > 0 and len(product.args) == 2:
            shared = min(powers[first], powers[second], key=abs)
            powers.update({first: -shared, second: -shared, product: shared})
