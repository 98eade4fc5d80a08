"""How fast errors fall: crossover rates and the error exponent."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from exponents.data.labels import Pair
from exponents.formulas.arithmetic import Scalar, precise, public_mpf
from exponents.models.forest import Link
from exponents.models.model import ForestModel, Model, checked_model
from exponents.rates.crossover_search import MAX_CROSSOVERS, CrossoverSearch
from exponents.rates.crossovers import Crossover, Solver, is_small
from exponents.rates.error_exponent import trivial_exponent, weakest_swap
from exponents.rates.optimum_details import OptimumDetails
from exponents.rates.solutions import FLOAT_DIGITS, Effort
from exponents.results.rates import Exponent, Rate
from exponents.results.result import Result, assumptions
from exponents.results.sequence import Results
from exponents.results.table import Table
from exponents.runtime.checks import checked_digits, listed, one_of, whole_number
from exponents.runtime.kernels import small_job
from exponents.runtime.workers import limits_blas

# The learners bring the reader of data with them, which Chow-Liu's own exponent does not need.
if TYPE_CHECKING:
    from exponents.learning.protocol import Learner, LearnerLike
    from exponents.learning.rule import ChowLiuRule

METHODS = ("exact", "euclidean", "unit-variance")
_OPEN = "the limits did not meet within the effort allowed; the value is the best point found"
_UNDERFLOW = "the rate is below the range of floats; digits=15 gives it"
_LEAST_FLOAT = 1e-307


@limits_blas
def crossover_rate(
    model: Model, edge: Pair, pair: Pair, *, method: str = "exact", digits: int | None = None
) -> Rate:
    """The rate at which ``pair`` overtakes ``edge`` in empirical mutual information.

    ``J = min { D(Q || P) : I(Q_pair) >= I(Q_edge) }``, so that the crossover has probability about
    ``exp(-n J)``. It is 0 if the pair is at least as informative already.

    Parameters
    ----------
    model : Model
    edge, pair : tuple
        Any two different pairs of nodes.
    method : {"exact", "euclidean", "unit-variance"}
        ``"euclidean"`` is the approximation ``(I_e - I_f)^2 / (2 Var(S_e - S_f))``, with ``S`` the
        information density. ``"unit-variance"``, for Gaussians, leaves the squares out of ``S``.
    digits : int, optional
        Return an ``mpmath.mpf`` with this many correct digits, at most 5,000. A float is right to
        1e-9 relative.

    Returns
    -------
    Rate
        Exact where the global optimum is proven, as it is for Gaussian and binary nodes. Else it
        is a bracket whose ``value`` is the best found. It has a ``minimizer``, a ``multiplier`` and
        a ``certificate``. A model with symbols gives a formula.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorems 3.1, 3.7, 4.1 and 4.3.

    Examples
    --------
    >>> import exponents as ex
    >>> rate = ex.crossover_rate(ex.DiscreteTree.chain([0.2, 0.2]), (0, 1), (0, 2))
    >>> round(rate.value, 9), rate.certified, round(rate.multiplier, 4)
    (0.040821995, True, 0.6309)
    """
    digits = _checked(model, method, digits)
    first, second = model.link(edge), model.link(pair)
    if first == second:
        raise ValueError(f"edge and pair are both {model.pair(first)!r}; they must differ")
    model = model.simplest(digits)
    if model.symbolic:
        from exponents.symbolic.rates import symbolic_rate

        formula = symbolic_rate(model, first, second, method)
        return Rate(**rate_fields(model, formula, formula, first, second, method, digits))
    with small_job(is_small(model)):
        found = Solver(model, method).solve(first, second, Effort(working_digits(digits)))
    return _rate(model, found, method, digits)


@overload
def error_exponent(
    model: Model, *, method: str = ..., digits: int | None = ..., learner: ChowLiuRule | None = ...
) -> Exponent: ...
@overload
def error_exponent(
    model: Model, *, method: str = ..., digits: int | None = ..., learner: LearnerLike
) -> Result: ...
@overload
def error_exponent(
    model: Iterable[Model],
    *,
    method: str = ...,
    digits: int | None = ...,
    learner: ChowLiuRule | None = ...,
) -> Results[Exponent]: ...
@overload
def error_exponent(
    model: Iterable[Model], *, method: str = ..., digits: int | None = ..., learner: LearnerLike
) -> Results[Result]: ...
def error_exponent(
    model: Model | Iterable[Model],
    *,
    method: str = "exact",
    digits: int | None = None,
    learner: LearnerLike | None = None,
) -> Result | Results[Exponent] | Results[Result]:
    """The exponent ``K`` with which a learner's error probability falls, as ``exp(-n K)``.

    For Chow-Liu, ``K`` is the least `crossover_rate` over every non-edge and every edge on the path
    between its ends. It is 0, with the reason, where the learner does not converge to the truth.

    Parameters
    ----------
    model : Model, or a list of models
    method : {"exact", "euclidean", "unit-variance"}
    digits : int, optional
        As for `crossover_rate`.
    learner : ChowLiuRule, chow_liu or corr_thres, optional
        By default Chow-Liu. A rule's score takes the place of information in each crossover, and
        its required and forbidden edges leave out swaps. `corr_thres`, also as a
        ``functools.partial``, gives what `corr_thres_exponent` does.

    Returns
    -------
    Exponent, or a sequence of them
        With the weakest swap as ``edge`` and ``pair``, and the wrong tree as ``error_tree``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorems 3.4 and 3.10, and corollary 4.2.

    Examples
    --------
    >>> import exponents as ex
    >>> exponent = ex.error_exponent(ex.GaussianTree.star([0.1, 0.5, 0.9]))
    >>> round(exponent.value, 9), exponent.edge, exponent.pair
    (0.000252455, (0, 1), (1, 3))
    """
    if not isinstance(model, Model):
        # A data frame is iterable too, but is no list of models.
        is_list = np.iterable(model) and getattr(model, "ndim", 1) == 1
        models = listed(model, "models") if is_list else [model]
        ask = functools.partial(error_exponent, method=method, digits=digits, learner=learner)
        return Results([ask(checked_model(each)) for each in models])
    digits = _checked(model, method, digits)
    if learner is not None:
        from exponents.learning.protocol import as_learner

        if (rule := as_learner(learner).rule(model)) is None:
            return _own_exponent(model, as_learner(learner), method, digits)
        if not (rule.is_plain and rule.spans):
            return _rule_exponent(_learnable(model, digits), rule, method, digits)
    model = _learnable(model, digits)
    if model.symbolic and trivial_exponent(model) is None:
        from exponents.symbolic.rates import symbolic_exponent

        formula, edge, pair = symbolic_exponent(model, method)
        return Exponent(**rate_fields(model, formula, formula, edge, pair, method, digits))
    small = is_small(model)
    with small_job(small):
        search = weakest_swap if small else limits_blas(weakest_swap)
        low, high, edge, pair, note, tree = search(model, method, working_digits(digits))
    fields = rate_fields(model, low, high, edge, pair, method, digits, note)
    if tree is not None:
        fields.update(other_tree=tuple(map(model.pair, sorted(tree))), optimum=None)
    return Exponent(**fields)


@limits_blas
def crossover_table(model: Model, *, method: str = "exact", limit: int | None = 20) -> Table:
    """The cheapest swaps of an edge for a pair that spans it, distant pairs included.

    Parameters
    ----------
    model : Model
    method : {"exact", "euclidean", "unit-variance"}
    limit : int or None
        The number of rows; None lists every swap.

    Returns
    -------
    Table
        With the columns ``edge``, ``pair``, ``steps`` (the length of the pair's path) and ``rate``,
        a `crossover_rate`.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.crossover_table(ex.GaussianTree.chain([0.3, 0.6, 0.9]), limit=2)
    >>> table["edge"], table["pair"]
    ([(0, 1), (0, 1)], [(0, 2), (0, 3)])
    """
    _checked(model, method, None)
    model = _learnable(model, None)
    model.require_numeric("ranking the crossovers")
    size = len(model.nodes)
    count = whole_number(
        max(size**3 // 6, 1) if limit is None else limit, "limit", 1, MAX_CROSSOVERS
    )
    if not model.forest.connected:
        raise ValueError(
            "the model is a forest, whose parts Chow-Liu always joins; ask about one tree of it"
        )
    search = CrossoverSearch(Solver(model, method), Effort(), count)
    with small_job(is_small(model)):
        ranked = search.run().ranked()[:count] if size > 2 else []
    rows = [
        {
            "edge": model.pair(found.edge),
            "pair": model.pair(found.pair),
            "steps": len(model.forest.path_links(*found.pair)),
            "rate": _rate(model, found, method, None),
        }
        for found in ranked
    ]
    picture = (
        model.picture(model.pair(ranked[0].edge), model.pair(ranked[0].pair)) if rows else None
    )
    return Table(rows, caption="Crossover rates, cheapest first", picture=picture)


def _own_exponent(model: Model, learner: Learner, method: str, digits: int | None) -> Result:
    if (exponent := learner.exponent(model)) is None:
        raise ValueError(
            "error_exponent takes a ChowLiuRule, corr_thres, or chow_liu on the samples as they "
            "are drawn; for any other learner, error_probability and sample_size simulate it"
        )
    if method != "exact" or digits is not None:
        raise ValueError("this learner's exponent is an exact float; leave out method and digits")
    return exponent


@limits_blas
def _rule_exponent(
    model: ForestModel, rule: ChowLiuRule, method: str, digits: int | None
) -> Exponent:
    from exponents.questions.rule_exponents import rule_exponent, rule_optimum

    rule = rule.by_name(model)
    low, high, edge, pair, note, _ = rule_exponent(model, rule, method, working_digits(digits))
    fields = rate_fields(model, low, high, edge, pair, method, digits, note)
    if fields["optimum"] is not None and edge and pair and not rule.by_information:
        fields["optimum"] = rule_optimum(model, rule, edge, pair, digits)
    return Exponent(**fields)


def _checked(model: Model, method: str, digits: int | None) -> int | None:
    """Check the arguments, and give ``digits`` as a plain integer."""
    is_gaussian = checked_model(model).is_gaussian
    if one_of(method, "method", METHODS) == "unit-variance" and not is_gaussian:
        raise ValueError("'unit-variance' is for Gaussian models; use 'exact' or 'euclidean'")
    if digits is not None:
        model.require_numeric("digits=")
    return checked_digits(digits)


def working_digits(digits: int | None) -> int:
    """The digits that the solvers must get right: two more, so that the last one rounds well."""
    return FLOAT_DIGITS if digits is None else max(digits + 2, FLOAT_DIGITS)


def _learnable(model: Model, digits: int | None) -> ForestModel:
    """The model as one whose truth is a tree or forest over observed nodes."""
    if model.hidden:
        raise ValueError(
            f"Chow-Liu cannot learn the hidden node {model.hidden[0]!r}, so there is no exponent; "
            "simulate and sample_size cover latent trees"
        )
    return model.as_forest_model(digits)


def _rate(model: Model, found: Crossover, method: str, digits: int | None) -> Rate:
    low, high = found.solution.low, found.solution.high
    return Rate(**rate_fields(model, low, high, found.edge, found.pair, method, digits))


def rate_fields(
    model: Model,
    low: Scalar,
    high: Scalar,
    edge: Link | None,
    pair: Link | None,
    method: str,
    digits: int | None,
    note: str = "",
) -> dict[str, Any]:
    """The fields of a rate, with its limits as the kind of number that was asked for."""
    kind = "approximation" if method != "exact" else "exact" if low == high else "bracket"
    note, optimum = note or (_OPEN if kind == "bracket" else ""), None
    if not model.symbolic:
        if digits is None and 0 < high < _LEAST_FLOAT:
            low, high, note = 0.0, _LEAST_FLOAT, _UNDERFLOW
            kind = "bracket" if method == "exact" else kind
        elif digits is None:
            low, high = float(low), float(high)
        else:
            low, high = (public_mpf(precise(digits + 5).number(x)) for x in (low, high))
        if method == "exact" and edge is not None and pair is not None:
            optimum = OptimumDetails(model, edge, pair, digits)
    return {
        "value": high,
        "low": low,
        "high": high,
        "kind": kind,
        "method": method,
        "notes": (note, *assumptions(model)) if note else assumptions(model),
        "digits": None if kind == "bracket" else digits,
        "model": model,
        "edge": edge and model.pair(edge),
        "pair": pair and model.pair(pair),
        "optimum": optimum,
    }
