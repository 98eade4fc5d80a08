"""One discrete crossover: the convexity certificate first, and branch and bound where it fails.

Problem: ``J = min D(Q || P)`` subject to ``I(Q_f) >= I(Q_e)`` (thesis, theorem 3.1).

Method: a descent inside the convex range gives ``J`` if its multiplier stays there, and otherwise a
lower bound (Theorem 1 of the manual's proofs). Branch and bound then closes the gap where the
alphabets are small (Theorem 7). Where they are not, descents from many starts give an upper limit.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.rates.discrete.constant_node import nearest_products, needs_independence
from exponents.rates.discrete.descent import DescentEnd
from exponents.rates.discrete.global_minimum import CrossoverRelaxation
from exponents.rates.discrete.local_optima import LARGEST_MULTIPLIER, LocalSolver
from exponents.rates.discrete.relaxation import ChordBound
from exponents.rates.discrete.starts import many_starts
from exponents.rates.discrete.table import CrossoverTable
from exponents.rates.solutions import FLOAT_DIGITS, FULL_SEARCH, Effort, Optimum, Solution, meets

# The effort of branch and bound, in cells evaluated; sixty million take about a second.
# Boxes multiply with their dimension, so each entry is for dimensions up to its key. Past the last,
# branch and bound does not overtake the convex bound in any such time.
_TOUCHING_EFFORT = {6: 240e6, 12: 40e6, 20: 6e6}
_DISJOINT_EFFORT = {7: 25e6}
# Binary tables need a hundredth of this, unless their rate is far below the precision of floats.
_BINARY_EFFORT = 250e6
# What one box costs beyond its cells.
_BOX_CELLS = 30
# With no strict local minimum, as where only ties are feasible, the limits seldom meet, and this
# share of the effort does almost as well.
_TIE_SHARE = 0.1
_LARGEST_TABLE = 500
# A gap up to this many times the bound's own allowance for rounding may be nothing else.
_ROUNDING_MARGIN = 4
# A flat problem gains digits one step at a time, which is too slow for more than this many.
_MOST_FLAT_DIGITS = 500


def solve_discrete(joint: Callable[[Namespace], Array], effort: Effort) -> Solution:
    """Solve a crossover whose edge leads; ``joint(xp)`` is ``P`` over its nodes."""
    local = LocalSolver(joint, effort.digits)
    table, end = local.convex_descent(effort.ceiling)
    if end.low > effort.ceiling:
        return Solution(end.low)
    if end.optimal:
        return _in_convex_range(table, end, effort)
    low = end.low
    if not meets(low, end.value, 3):  # At the end of the convex range the valley can be flat.
        low = max(low, table.descend(None, 0.0, 0.999 * table.convex).low)
    if not effort.starts or low > effort.ceiling:
        return Solution(low)
    if effort.explore or not effort.prove:
        found = Solution.between(low, many_starts(table, end, effort.starts), effort.digits)
    else:
        found = _outside_convex_range(local, table, end, low, effort)
    return found if effort.outward else replace(found, outward=low)


def _in_convex_range(table: CrossoverTable, end: DescentEnd, effort: Effort) -> Solution:
    best = table.optimum(end)
    others = many_starts(table, end, effort.starts) if effort.explore and effort.starts else []
    others = [other for other in others if best.rate <= other.rate and other.multiplier < math.inf]
    return Solution.between(best.rate, [best, *others], effort.digits)


def _outside_convex_range(
    local: LocalSolver, table: CrossoverTable, end: DescentEnd, low: Scalar, effort: Effort
) -> Solution:
    if not effort.outward and needs_independence(local.possible):
        products = nearest_products(local.joint, effort.digits)
        return Solution.between(min(product.rate for product in products), products, effort.digits)
    cells = _cells_to_spend(local, effort)
    searched = not (effort.outward or _is_binary(local))
    optima = many_starts(table, end, effort.starts) if searched else []
    rounding = _ROUNDING_MARGIN * (end.value - low) + low / 10**FLOAT_DIGITS
    if searched and optima[0].rate - end.value <= rounding:
        low, optima = _at_end_of_convex_range(local, low, optima)
    if optima and meets(low, optima[0].rate, effort.digits):
        return Solution.between(low, optima, effort.digits)
    if cells:
        relaxation = CrossoverRelaxation(local, effort)
        relaxation.descend_from(table.joint(end.point.q), table.convex)
        if optima:
            relaxation.start_from(optima[0])
        if searched and not relaxation.regions:
            cells *= _TIE_SHARE
        if not meets(low, relaxation.high, effort.digits):
            low = max(low, relaxation.lower_limit(cells / (table.table.size + _BOX_CELLS)))
        optima += relaxation.optima
        gave_up = low <= effort.ceiling and not meets(low, relaxation.high, FLOAT_DIGITS)
        if gave_up and not (searched or effort.outward):
            optima += many_starts(table, end, effort.starts)
    return Solution(low) if effort.outward else Solution.between(low, optima, effort.digits)


def _at_end_of_convex_range(
    local: LocalSolver, low: Scalar, optima: list[Optimum]
) -> tuple[Scalar, list[Optimum]]:
    """Both limits in more digits, where only rounding holds them apart.

    That is so when the multiplier is exactly the last convex one, as against an independent node.
    The optimum may then be one of a continuum, which branch and bound could not close.
    """
    if meets(low, optima[0].rate, local.digits) or local.digits > _MOST_FLAT_DIGITS:
        return low, optima
    # There the bound is only as good as the point, and not its square.
    low = max(low, local.convex_descent(math.inf, 2 * local.digits)[1].low)
    table, end = local.descent_from(optima[0].joint, local.floats.convex)
    if end.optimal:
        table, end = local.in_all_digits(table, end, LARGEST_MULTIPLIER)
    return low, [table.optimum(end), *optima] if end.optimal else optima


def _is_binary(local: LocalSolver) -> bool:
    return max(local.floats.table.shape) <= 2


def _cells_to_spend(local: LocalSolver, effort: Effort) -> float:
    if _is_binary(local):
        return _BINARY_EFFORT
    if local.floats.table.size > _LARGEST_TABLE:
        return 0.0
    bound = ChordBound(local.possible, 1.0)
    efforts = _TOUCHING_EFFORT if bound.touching else _DISJOINT_EFFORT
    cells = next((cells for most, cells in efforts.items() if bound.dimension <= most), 0.0)
    return cells * effort.starts / FULL_SEARCH
