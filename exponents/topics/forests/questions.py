"""What it costs to learn a given forest: the two ways to err, the projection and the risk."""

import dataclasses
import math

from exponents.formulas.arithmetic import symbols
from exponents.models.forest import Forest, Link
from exponents.models.model import DiscreteModel, Model, checked_model
from exponents.models.tree import Tree
from exponents.results.result import Result, assumptions
from exponents.topics.divergences.questions import divergence
from exponents.topics.forests.results import Underestimation
from exponents.topics.forests.underestimation import (
    cheapest_vanishing,
    link_information,
    project,
    projection_links,
)


def underestimation_exponent(model: Model) -> Underestimation:
    """The exponent ``L`` in ``P(CLThres keeps too few edges) ~ exp(-n L)``, as ``eps_n -> 0``.

    ``L = min over edges e of min { D(Q || P_e) : Q a product }``. For a Gaussian edge that is its
    mutual information, and symbols give a formula. For a table the problem is not convex, and
    branch and bound finds its global minimum.

    Parameters
    ----------
    model : Model
        A tree or forest. Any other model is judged on the edges of its `forest_projection`.

    Returns
    -------
    Underestimation
        With the weakest ``edge``. Its ``kind`` is ``"bracket"`` where the search cannot prove nine
        digits within a few seconds, as with strong dependence between many states.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eqs. 5.37 and 5.41.

    Examples
    --------
    >>> import exponents as ex
    >>> exponent = ex.underestimation_exponent(ex.DiscreteTree.chain([0.05, 0.3]))
    >>> round(exponent.value, 10), exponent.edge, exponent.kind
    (0.0871766936, (1, 2), 'exact')
    """
    links, notes = _true_links(model)
    shared = {"model": model, "unit": "nats a sample", "notes": notes}
    if not links:
        shared["notes"] = (*notes, "there is no edge to lose")
        return Underestimation.point(math.inf, "exact", "closed form", **shared)
    if not isinstance(model, DiscreteModel):
        informations = [link_information(model, link) for link in links]
        least = symbols().library.Min(*informations) if model.symbolic else min(informations)
        edge = model.pair(links[informations.index(least)]) if least in informations else None
        return Underestimation.point(least, "exact", "closed form", edge=edge, **shared)
    model.require_numeric("the underestimation exponent of a discrete model")
    found = cheapest_vanishing(model, links)
    return Underestimation(
        value=found.rate,
        low=found.lower,
        high=found.rate,
        kind="exact" if found.lower == found.rate else "bracket",
        method="branch and bound",
        model=model,
        edge=model.pair(found.link),
        margins=found.margins,
        unit="nats a sample",
        notes=notes,
    )


def overestimation_rate(model: Model) -> Result:
    """The rate ``c`` in ``P(CLThres keeps too many edges) ~ exp(-c n eps_n)``.

    It holds where ``eps_n -> 0`` and ``n eps_n / log n -> inf``. It is 1 for every forest with two
    or more parts, and infinite for a tree. The thesis places it between 1 and an open constant.
    But for an independent pair, ``D(Q || P) = I(Q) + D(Q_u || P_u) + D(Q_v || P_v)``, so a table
    with the true margins and information ``eps_n`` costs exactly ``eps_n``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 5.3 and eq. 5.46.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.overestimation_rate(ex.GaussianTree({(0, 1): 0.5}, nodes=range(3))).value
    1.0
    >>> ex.overestimation_rate(ex.GaussianTree.chain([0.5, 0.5])).value
    inf
    """
    links = projection_links(_observed(model))
    varying = len(model.nodes)
    if isinstance(model, DiscreteModel):  # A constant node never shows any information.
        varying = sum(int((model.joint([node]) != 0).sum()) > 1 for node in model.nodes)
    if varying - len(links) > 1:
        rate, note = 1.0, "false edges fade like exp(-n eps_n), slower than any other error"
    else:
        rate, note = math.inf, "no two varying nodes are apart, so no edge can be added"
    notes = (*assumptions(model), note)
    return Result.point(rate, "exact", "closed form", unit="times n eps_n", notes=notes)


def forest_projection(model: Model) -> Tree:
    """The forest ``Q`` with the least ``D(P || Q)``, and among those the fewest edges.

    It is what CLThres learns from unlimited data. Ties go to the first pair in node order.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 5.15.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.forest_projection(ex.Gaussian([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])).edges
    ((0, 1),)
    """
    links = projection_links(_observed(model))
    if isinstance(model, Tree) and len(links) == len(model.links):
        return model
    return project(model, links).with_fit(model.fit)


def forest_risk(model: Model, estimate: Tree) -> Result:
    """The excess divergence ``D(P || estimate) - D(P || forest_projection(P))``, in nats.

    It is the information lost by the estimate's edges, plus the divergence of its parameters from
    the right ones for those edges. Neither needs a full table.

    Parameters
    ----------
    model : Model
        The true distribution ``P``.
    estimate : DiscreteTree or GaussianTree
        A forest on the same nodes. The risk is infinite if it forbids a state that ``P`` allows.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 5.22.

    Examples
    --------
    >>> import exponents as ex
    >>> apart = ex.DiscreteTree.symmetric({}, nodes=[0, 1])
    >>> round(ex.forest_risk(ex.DiscreteTree.chain([0.25]), apart).value, 6)
    0.130812
    """
    if not isinstance(_observed(estimate), Tree):
        raise TypeError(f"the estimate must be a tree or forest, not {type(estimate).__name__}")
    if unmatched := set(_observed(model).nodes) ^ set(estimate.nodes):
        raise ValueError(
            f"the estimate must have the model's nodes, but only one has {unmatched.pop()!r}; "
            "learn it from a data frame with those column names"
        )
    best, chosen = set(projection_links(model)), set(map(model.link, estimate.edges))
    misfit = divergence(project(model, sorted(chosen)), estimate)
    lost = math.fsum(
        link_information(model, link) * (1 if link in best else -1) for link in best ^ chosen
    )
    risk = max(0.0, lost) + misfit.value
    # Only the truth, not the estimate, is taken on trust.
    notes = assumptions(model) + tuple(n for n in misfit.notes if n not in assumptions(estimate))
    return dataclasses.replace(misfit, value=risk, low=risk, high=risk, notes=notes)


def _observed(model: Model) -> Model:
    if checked_model(model).hidden:
        raise ValueError(
            f"the forest theory needs every node observed, but {model.hidden[0]!r} is hidden"
        )
    return model


def _true_links(model: Model) -> tuple[list[Link], tuple[str, ...]]:
    """The edges that CLThres should keep, and the notes that go with an answer about them."""
    notes = assumptions(_observed(model))
    if not isinstance(model, Tree):
        notes += ("unless the model is Markov on these edges, another pair may replace one",)
        if not isinstance(getattr(model, "truth", None), Forest):
            return projection_links(model), notes
    return [(u, v) for u, v in model.links.tolist()], notes
