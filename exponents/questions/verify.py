"""Does the theory hold? Closed forms, exact rates and simulated slopes side by side."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri_exp

from exponents.data.labels import Pair
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import Model, Seed, checked_model
from exponents.probabilities.truth import has_several_right_trees
from exponents.questions.probabilities import error_probability
from exponents.questions.rates import crossover_rate, crossover_table, error_exponent
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.crossovers import Solver
from exponents.rates.solutions import Effort
from exponents.results.probabilities import Probability
from exponents.results.rates import Rate
from exponents.results.result import Result
from exponents.results.table import Table
from exponents.runtime.checks import SolverError, whole_number

# The values of n * rate between which a slope is measured.
_TILTED_DEPTHS = (100, 200)
_PLAIN_DEPTHS = (1.5, 6)
_UNIT = "nats per sample"
_NOTES = (
    "A slope is the fall of the log-probability between two sample sizes, with the 1/sqrt(n) "
    "prefactor taken out. Its interval adds a factor of 2 for what is left of the prefactor.",
    "The sizes are {} and {} over the rate for importance sampling, and {} and {} over it for "
    "plain sampling.".format(*_TILTED_DEPTHS, *_PLAIN_DEPTHS),
)
_RAW_NOTE = (
    "The raw-product learner takes means and variances as known. Its closed form is the "
    "unit-variance one, which nears its rate only as the next edge nears 1."
)


def verify(model: Model, *, limit: int = 3, rng: Seed = None) -> Table:
    """Check the theory against simulation, for the leading crossovers and the whole tree.

    Parameters
    ----------
    model : Model
        Any numeric model with a positive, finite error exponent.
    limit : int
        The number of crossovers, cheapest first.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Table
        ``closed form`` is exact where the model has such a form, and otherwise the Euclidean
        approximation. ``exact rate`` comes from the general solver. ``agrees`` says whether it lies
        in the interval of the ``simulated slope``. For a Gaussian tree, a last row checks the
        unit-variance form against a learner that ranks raw products,
        ``ChowLiuRule(score="product")``.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.verify(ex.GaussianTree.chain([0.5, 0.6]), limit=1, rng=0)
    >>> table["event"], table["agrees"]
    (['crossover', 'whole tree', 'crossover'], [True, True, True])
    """
    checked_model(model).require_numeric("verify")
    limit, generator = whole_number(limit, "limit"), np.random.default_rng(rng)
    exponent = error_exponent(model)
    if not 0 < exponent.value < math.inf:
        reason = "; ".join(exponent.notes)
        raise ValueError(f"the exponent is {exponent.value:g}, so there is no slope: {reason}")
    model, notes = exponent.model, list(_NOTES)
    leading = [row["rate"] for row in crossover_table(model, limit=limit) if row["rate"].value > 0]
    rows = [_chow_liu_row(rate, (rate.edge, rate.pair), generator, notes) for rate in leading]
    rows.append(_chow_liu_row(exponent, None, generator, notes))
    if model.is_gaussian and model.markov_tree is not None:
        rows.append(_raw_product_row(model, generator, notes))
        notes.append(_RAW_NOTE)
    return Table(rows, caption="Theory against simulation", notes=dict.fromkeys(notes))


def _chow_liu_row(
    rate: Rate, crossover: tuple[Pair, Pair] | None, rng: np.random.Generator, notes: list[str]
) -> dict[str, object]:
    model, edge, pair = rate.model, rate.edge, rate.pair
    if edge is None or pair is None:
        raise ValueError("the exponent names no crossover, so there is no slope to check")
    if crossover is None:
        euclidean: Result = error_exponent(model, method="euclidean")
    else:
        euclidean = crossover_rate(model, edge, pair, method="euclidean")
    forms = {"closed form": euclidean, "exact rate": rate}
    if ClosedForm.of(model, "exact") and len({*edge, *pair}) == 3:
        solver = Solver(model, closed_forms=False)
        found = solver.solve(model.link(edge), model.link(pair), Effort()).solution
        exact = Result.bracket(float(found.low), float(found.high), "exact", unit=_UNIT)
        forms = {"closed form": rate, "euclidean": euclidean, "exact rate": exact}
    # With several right trees an error may take two crossovers, which tilting one seldom finds.
    plain = crossover is None and has_several_right_trees(model)
    method, depths = ("simulate", _PLAIN_DEPTHS) if plain else ("importance", _TILTED_DEPTHS)
    probability = functools.partial(
        error_probability, model, method=method, rtol=0.1, crossover=crossover, rng=rng
    )
    event = {"event": "crossover" if crossover else "whole tree", "learner": "Chow-Liu"}
    checked = _check(forms["exact rate"], probability, depths, notes)
    return event | {"edge": edge, "pair": pair} | forms | checked


def _raw_product_row(model: Model, rng: np.random.Generator, notes: list[str]) -> dict[str, object]:
    """The weakest swap of a learner that ranks raw products, beside the thesis's form for it."""
    learner = ChowLiuRule(score="product")
    exact = error_exponent(model, learner=learner)
    assert exact.edge is not None
    assert exact.pair is not None
    edge, pair = exact.edge, exact.pair
    probability = functools.partial(
        error_probability,
        model,
        method="importance",
        rtol=0.1,
        learner=learner,
        crossover=(edge, pair),
        rng=rng,
    )
    closed = crossover_rate(model, edge, pair, method="unit-variance")
    row = {"event": "crossover", "learner": "raw products", "edge": edge, "pair": pair}
    checked = _check(exact, probability, _TILTED_DEPTHS, notes)
    return row | {"closed form": closed, "exact rate": exact} | checked


def _check(
    rate: Result,
    probability: Callable[[int], Probability],
    depths: tuple[float, float],
    notes: list[str],
) -> dict[str, object]:
    """The simulated slope and the verdict. Where it cannot be had, a note says why."""
    if rate.value == math.inf:
        return {}
    try:
        measured = slope(*(probability(math.ceil(depth / rate.value)) for depth in depths))
    except (ValueError, SolverError) as refusal:
        notes.append(f"A slope is blank: {refusal}.")
        return {}
    agrees = bool(measured.low <= rate.high and rate.low <= measured.high)
    return {"simulated slope": measured, "agrees": agrees}


def slope(first: Probability, second: Probability) -> Result:
    """The rate of decay between two small probabilities, each read as a normal tail."""

    def depth(log10: float) -> float:
        return float(ndtri_exp(log10 * math.log(10)) ** 2 / 2)

    if second.log10_low == -math.inf or max(first.high, second.high) > 0.5:
        raise ValueError("the probabilities are not in the tail that a slope describes")
    steps, allowance = second.n - first.n, math.log(2)
    return Result(
        value=(depth(second.log10) - depth(first.log10)) / steps,
        low=(depth(second.log10_high) - depth(first.log10_low) - allowance) / steps,
        high=(depth(second.log10_low) - depth(first.log10_high) + allowance) / steps,
        kind="estimate",
        method=first.method,
        unit=_UNIT,
    )
