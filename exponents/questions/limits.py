"""Can any learner do better? Limits from Le Cam's two-point method."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NotRequired, TypedDict, cast, overload

import numpy as np

from exponents.data.labels import Pair
from exponents.display.numbers import is_formula
from exponents.models.model import ForestModel, Model, checked_model
from exponents.probabilities.bracketing import first_enough
from exponents.probabilities.converse.rehanging import Move, rehung
from exponents.probabilities.converse.rivals import Alternative, hardest_rivals, moves
from exponents.questions.probabilities import Size, checked_sizes
from exponents.results.limits import BestExponent, ErrorFloor, Limit, NecessarySamples
from exponents.results.result import assumptions
from exponents.results.sequence import Results
from exponents.runtime.checks import real_number, within_limit
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    import sympy

    from exponents.symbolic.converse import SymbolicRivals

_METHOD = "two models"
_MOST_SYMBOLIC_MOVES = 100_000
# A floor is right to about 1e-13, so it tells only about this many sizes apart.
_MOST_SIZES = 10**12


@limits_blas
def best_exponent(model: Model) -> BestExponent:
    """An error exponent that no learner exceeds on both the model and its ``rival``.

    The rival cuts an edge ``i - j`` and hangs it on a neighbour ``k`` of ``j``. Any learner is also
    a test between the two, so its exponent is at most their Chernoff information ``C``. With the
    correlations ``a`` and ``b`` of the two edges,
    ``C = log(1 + a^2 (1 - |b|) / (2 (1 - a^2))) / 2``. For a symmetric tree ``C`` is Chow-Liu's own
    exponent, which is therefore the best possible.

    Parameters
    ----------
    model : Model
        Its truth is a tree or forest with no hidden node.

    Returns
    -------
    BestExponent
        A bound, with the second model as ``rival``. Symbols give a formula.

    See Also
    --------
    error_floor, necessary_samples, error_exponent

    Examples
    --------
    >>> import exponents as ex
    >>> limit = ex.best_exponent(ex.GaussianTree.chain([0.5, 0.6]))
    >>> round(limit.value, 10), limit.rival.edges
    (0.0322692606, ((0, 2), (1, 2)))
    """
    tree = _checked_tree(model)
    if tree.symbolic and (formulas := _symbolic_rivals(tree)):
        fields = _symbolic_fields(tree, formulas)
        return BestExponent.upper_bound(formulas.chernoff(), _METHOD, **fields)
    if not (rivals := hardest_rivals(tree)):
        return BestExponent.upper_bound(math.inf, _METHOD, **_fields(tree, None))
    chernoff = rivals[0].test.chernoff
    value = max(float(chernoff), sys.float_info.min) if chernoff else 0.0
    return BestExponent.upper_bound(value, _METHOD, **_fields(tree, rivals[0]))


@overload
def error_floor(model: Model, n: "Size | sympy.Expr") -> ErrorFloor: ...
@overload
def error_floor(model: Model, n: Iterable[Size]) -> Results[ErrorFloor]: ...
@limits_blas
def error_floor(model: Model, n: "Size | sympy.Expr | Iterable[Size]") -> Limit | Results[Limit]:
    """An error probability that every learner reaches, on the model or on its ``rival``.

    It is the mean error of the best test between the two: see `best_exponent`. For a Gaussian tree
    that is ``P(F < exp(-2 arccosh(exp C)))``, with ``F`` on ``(n, n)`` degrees of freedom. For a
    symmetric binary tree with the flips ``u`` and ``v`` it is ``P(B > M/2) + P(B = M/2) / 2``, with
    ``M ~ Binomial(n, v)`` and ``B ~ Binomial(M, u)``. Other models get a proven bound below it.

    Parameters
    ----------
    model : Model
        Its truth is a tree or forest with no hidden node.
    n : int, list of int or SymPy symbol
        The sample size.

    Returns
    -------
    ErrorFloor, or Results for a list of ``n``
        A bound, with the second model as ``rival``. Symbols give a formula.

    Examples
    --------
    >>> import exponents as ex
    >>> round(ex.error_floor(ex.DiscreteTree.chain([0.2, 0.2]), 100).value, 10)
    0.0022545242
    """
    tree, open_size = _checked_tree(model), is_formula(n) and n.free_symbols
    sizes = [cast("sympy.Expr", n)] if open_size else checked_sizes(n)
    floors: list[Limit]
    if (tree.symbolic or open_size) and (formulas := _symbolic_rivals(tree)):
        fields = _symbolic_fields(tree, formulas)
        floors = [Limit.lower_bound(formulas.floor(x), _METHOD, high=1, **fields) for x in sizes]
    else:
        rivals = hardest_rivals(tree)
        floors = [_floor(tree, rivals, size) for size in sizes]
    return Results(floors, n=sizes) if np.iterable(n) else floors[0]


def _floor(tree: ForestModel, rivals: list[Alternative], n: int) -> ErrorFloor:
    logs = [(rival.test.log_error(n), rival) for rival in rivals]
    log, rival = max(logs, key=lambda each: each[0], default=(-math.inf, None))
    return ErrorFloor.from_logs(log, log, 0.0, "bound", _METHOD, n=n, **_fields(tree, rival))


@limits_blas
def necessary_samples(model: Model, error: float = 0.05) -> NecessarySamples:
    """The samples without which every learner errs too often, on the model or on its ``rival``.

    It is the least ``n`` at which `error_floor` is at most ``error``.

    Parameters
    ----------
    model : Model
        Its truth is a tree or forest with no hidden node.
    error : float
        The probability of error that is tolerated.

    Returns
    -------
    NecessarySamples
        A bound that serves as an int, with the second model as ``rival``. It is infinite if the
        two models are one distribution.

    See Also
    --------
    sample_size : The samples that Chow-Liu needs.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.necessary_samples(ex.GaussianTree.star([i / 10 for i in range(1, 10)]), 0.01).value
    10719
    """
    tree, error = _checked_tree(model), real_number(error, "error", 0, 1)
    tree.require_numeric("a number of samples")
    sizes = [(_least_size(rival, error), rival) for rival in hardest_rivals(tree)]
    size, rival = max(sizes, key=lambda each: each[0], default=(0, None))
    return NecessarySamples.lower_bound(size, _METHOD, error=error, **_fields(tree, rival))


def _least_size(rival: Alternative, error: float) -> float:
    """One more than a size that is proven too small. More samples never harm the best test."""
    if error >= 0.5:  # A guess does that well.
        return 0
    if not (chernoff := rival.test.chernoff):
        return math.inf
    start = max(1, int(-math.log(2 * error) / chernoff))

    def enough(n: int) -> bool:
        return rival.test.log_error(n) <= math.log(error)

    unit = start // _MOST_SIZES + 1
    return (first_enough(lambda count: enough(count * unit), start // unit) - 1) * unit + 1


def _checked_tree(model: Model) -> ForestModel:
    if checked_model(model).hidden:
        raise ValueError(
            f"the limits on every learner are for observed trees, but {model.hidden[0]!r} is hidden"
        )
    return model.as_forest_model()


class _RivalFields(TypedDict):
    model: Model
    notes: tuple[str, ...]
    edge: NotRequired[Pair]
    pair: NotRequired[Pair]
    build_rival: NotRequired[Callable[[], Model]]


def _fields(tree: ForestModel, rival: Alternative | None) -> _RivalFields:
    if rival is None:
        return {
            "model": tree,
            "notes": ("no rival with another tree was found", *assumptions(tree)),
        }
    notes = (
        ("it holds even for a learner that sees the clean nodes",) if rival.sees_clean_nodes else ()
    )
    return _moved(tree, rival.move, rival.power, notes)


def _moved(
    tree: ForestModel, move: Move, power: float | None, notes: tuple[str, ...]
) -> _RivalFields:
    return {
        "model": tree,
        "notes": (*notes, *assumptions(tree)),
        "edge": tree.pair((move.i, move.j)),
        "pair": tree.pair((move.i, move.k)),
        "build_rival": functools.partial(rehung, tree, move, power),
    }


def _symbolic_rivals(tree: ForestModel) -> "SymbolicRivals | None":
    from exponents.symbolic.converse import SymbolicRivals

    degrees = tree.forest.degrees
    within_limit(int(degrees @ (degrees - 1)), _MOST_SYMBOLIC_MOVES, "touching edges with symbols")
    rows = moves(tree.forest, np.arange(len(tree.links)), int(degrees.max())).tolist()
    return SymbolicRivals(tree, rows) if rows else None


def _symbolic_fields(tree: ForestModel, formulas: "SymbolicRivals") -> _RivalFields:
    if len(formulas.candidates) > 1:
        return {"model": tree, "notes": assumptions(tree)}
    return _moved(tree, Move(*formulas.candidates[0].move), None, ())
