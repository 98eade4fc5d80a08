"""The risk of a learnt forest: its excess divergence, and the order at which that falls."""

import dataclasses
import math

import numpy as np

from exponents.formulas.arithmetic import Namespace, Scalar, symbols
from exponents.formulas.precision import refined
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.models.tree import Tree
from exponents.results.result import Result, assumptions
from exponents.results.scaling_law import ScalingLaw
from exponents.runtime.workers import limits_blas
from exponents.topics.divergences.questions import divergence
from exponents.topics.forests.arguments import Count, checked_count, observed_model
from exponents.topics.forests.projection import link_information, project, projection_links

# Floats keep ten digits of a difference of informations that is this share of their sum.
_RESOLVED = 1e-5
# The projection is held in floats, which leaves a smaller risk fewer than nine digits.
_LEAST_EXACT_RISK = 1e-13


@limits_blas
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

    Returns
    -------
    Result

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
    if (tree := observed_model(estimate).simplest().markov_tree) is None:
        raise TypeError(f"the estimate must be a tree or forest, not {type(estimate).__name__}")
    if unmatched := set(observed_model(model).nodes) ^ set(estimate.nodes):
        raise ValueError(
            f"the estimate must have the model's nodes, but only one has {unmatched.pop()!r}; "
            "learn it from a data frame with those column names"
        )
    model.require_numeric("the risk")
    if model.simplest().markov_tree is not None:  # A forest is its own projection.
        risk = divergence(model, tree)
    else:
        best, chosen = set(projection_links(model)), set(map(model.link, tree.edges))
        misfit = divergence(project(model, sorted(chosen)), tree)
        value = _lost_information(model, best - chosen, chosen - best) + misfit.value
        kind = misfit.kind if value > _LEAST_EXACT_RISK else "approximation"
        risk = dataclasses.replace(misfit, value=value, low=value, high=value, kind=kind)
    # Only the truth, not the estimate, is taken on trust.
    notes = assumptions(model) + tuple(n for n in risk.notes if n not in assumptions(estimate))
    return dataclasses.replace(risk, notes=notes)


def _lost_information(model: Model, missed: set[Link], added: set[Link]) -> float:
    """The information of the missed edges less that of the added ones, however close the two."""
    terms = [link_information(model, link) for link in missed]
    terms += [-link_information(model, link) for link in added]

    def difference(xp: Namespace) -> Scalar:
        if xp is np:
            return math.fsum(terms)
        ahead, behind = (sum(model.information_at(e, xp) for e in part) for part in (missed, added))
        return ahead - behind

    return max(0.0, refined(difference, _RESOLVED * sum(map(abs, terms))))


def forest_risk_order(n: Count, d: Count) -> ScalingLaw:
    """The order in probability of CLThres's `forest_risk`: ``C d log d / n^(1 - gamma)``.

    It holds for any ``gamma > 0``, with an open constant ``C``, under the conditions of
    `forest_sufficient_samples`.

    Parameters
    ----------
    n, d : int or SymPy expression
        The numbers of samples and of nodes.

    Returns
    -------
    ScalingLaw

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 5.10.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.forest_risk_order(1000, 21).value
    21*1000**(gamma - 1)*C*log(21)
    """
    sympy = symbols().library
    n, d = checked_count(n, "n", 1), checked_count(d, "d", 2)
    constant, gamma = sympy.symbols("C gamma", positive=True)
    law = constant * d * sympy.log(d) * n ** (gamma - 1)
    note = "an order in probability; C is an open constant, and gamma > 0 is free"
    return ScalingLaw.of(law, [constant, gamma], "nats", note)
