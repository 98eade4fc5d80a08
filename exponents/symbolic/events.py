"""Formulas for the rate of an event, from its linearised conditions."""

import itertools

import sympy

from exponents.formulas.arithmetic import Array
from exponents.symbolic.shortening import short


def euclidean_formula(values: Array, covariance: Array, equal: list[bool]) -> sympy.Expr:
    """The least ``|u|^2 / 2`` with ``values + A u >= 0``, or ``= 0``, where ``A A' = covariance``.

    It is the largest ``-t . values / 2`` over the sets of conditions whose multipliers
    ``t = -covariance^-1 values`` have the right signs, and 0 where there is no such set.
    """
    margins = sympy.Matrix([_tidied(value) for value in values])
    matrix = sympy.Matrix(covariance.tolist()).applyfunc(_tidied)
    options = []
    for size in range(1, len(equal) + 1):
        for rows in map(list, itertools.combinations(range(len(equal)), size)):
            block, own = matrix[rows, rows], margins[rows, :]
            if (determinant := _tidied(block.det(method="laplace"))) == 0:
                continue
            # The determinant is positive, so these have the signs of the multipliers.
            pulls = -own if size == 1 else -block.adjugate(method="laplace") * own
            signs = [pull >= 0 for pull, row in zip(pulls, rows, strict=True) if not equal[row]]
            form = own[0] ** 2 if size == 1 else _tidied(-pulls.dot(own))
            rate = form / (2 * determinant)
            options.append(sympy.Piecewise((rate, sympy.And(*signs)), (0, True)))
    if not options:
        raise ValueError(
            "the event has no Euclidean approximation, as its margins do not vary to first order "
            "at the model"
        )
    return sympy.Max(*options, evaluate=False) if len(options) > 1 else options[0]


def _tidied(expression: sympy.Expr) -> sympy.Expr:
    """Factored, with the terms of each logarithm gathered and its argument factored."""
    logs = {log: sympy.log(short(log.args[0])) for log in expression.atoms(sympy.log)}
    expression = expression.xreplace(logs)
    if logs and expression.is_Add:
        expression = sympy.collect(expression, list(expression.atoms(sympy.log)), short)
    return short(expression)
