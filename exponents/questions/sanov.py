"""How fast does the probability of any event of the empirical distribution fall?"""

from exponents.formulas.arithmetic import symbols
from exponents.models.empirical.event import EmpiricalEvent, EventFunction
from exponents.models.model import Model, checked_model
from exponents.questions.rates import crossover_rate, rate_fields, working_digits
from exponents.rates.sanov.case_search import as_crossover
from exponents.rates.sanov.cases import smooth_cases
from exponents.rates.sanov.details import ProjectionDetails
from exponents.rates.sanov.euclidean import euclidean_rate, linearised
from exponents.rates.sanov.projection import i_projection
from exponents.results.rates import Rate
from exponents.results.result import assumptions
from exponents.runtime.checks import checked_digits, one_of
from exponents.runtime.workers import limits_blas

METHODS = ("exact", "euclidean")


@limits_blas
def sanov(
    model: Model, event: EventFunction, *, method: str = "exact", digits: int | None = None
) -> Rate:
    """The rate at which an event of the empirical distribution becomes unlikely.

    By Sanov's theorem its probability is about ``exp(-n J)``, with ``J = min D(Q || P)`` over the
    distributions ``Q`` in the event. Only the nodes that the event names enter.

    Parameters
    ----------
    model : Model
    event : callable
        Takes ``Q`` and returns a SymPy relation, or several joined by ``&``, ``|`` and ``~``.
        ``Q`` offers ``mutual_information(u, v, given=())``, ``entropy(*nodes, given=())``,
        ``correlation(u, v)``, ``mean_product(u, v)``, ``probability({node: state})`` and
        ``expectation(function, *nodes)``.
    method : {"exact", "euclidean"}
        ``"euclidean"`` is the approximation ``g(P)^2 / (2 Var(dg/dQ))`` for ``g(Q) >= 0``. It
        gives a formula if the model or the event holds symbols.
    digits : int, optional
        Return an ``mpmath.mpf`` with this many correct digits, at most 5,000. A float is right to
        1e-9 relative.

    Returns
    -------
    Rate
        With the nearest distribution as ``minimizer``. It is exact where the global minimum is
        proven, else a bracket whose ``value`` is the best found. It is 0 for an event that holds
        under the model, and infinite for an impossible one.

    Raises
    ------
    ValueError
        For an unknown node, a relation that is not about ``Q``, or a quantity that the model's
        family lacks.

    See Also
    --------
    error_probability : With ``event=``, the probability at a given sample size.

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.DiscreteTree.chain([0.2, 0.3])
    >>> rate = ex.sanov(chain, lambda Q: Q.mutual_information(0, 1) <= 0.05)
    >>> round(rate.value, 6), rate.certified
    (0.055798, True)
    """
    method, digits = one_of(method, "method", METHODS), checked_digits(digits)
    return event_rate(model, EmpiricalEvent.of(checked_model(model), event), method, digits)


def event_rate(model: Model, event: EmpiricalEvent, method: str, digits: int | None) -> Rate:
    """`sanov` for an event that has been parsed."""
    if crossover := as_crossover(model, event):
        return crossover_rate(model, *map(model.pair, crossover), method=method, digits=digits)
    if model.symbolic or event.parameters:
        return _formula(model, event, method, digits)
    model, working = model.simplest(digits), working_digits(digits)
    if method == "euclidean":
        rate = euclidean_rate(model, event, working)
        return Rate(**rate_fields(model, rate, rate, None, None, method, digits))
    found = i_projection(model, event, working)
    fields = rate_fields(model, found.low, found.high, None, None, method, digits)
    if found.minimisers:
        fields["optimum"] = ProjectionDetails.of(model, event, found, digits)
    return Rate(**fields)


def _formula(model: Model, event: EmpiricalEvent, method: str, digits: int | None) -> Rate:
    import sympy

    from exponents.symbolic.events import euclidean_formula

    if digits is not None or method == "exact":
        holder = "this model's parameters hold" if model.symbolic else "the event holds"
        task = "digits=" if digits is not None else "the exact rate of an event"
        raise ValueError(
            f"{task} needs numbers, but {holder} symbols; method='euclidean' gives a formula"
        )
    rates = []
    for case in smooth_cases(event):
        equal = [condition.relation == "==" for condition in case]
        rates.append(euclidean_formula(*linearised(model, case, symbols()), equal) if case else 0)
    rate = sympy.Min(*rates, evaluate=False) if len(rates) != 1 else sympy.sympify(rates[0])
    return Rate.point(rate, "approximation", method, model=model, notes=assumptions(model))
