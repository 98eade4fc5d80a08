"""The error exponent of a `ChowLiuRule` that is not plain Chow-Liu."""

from exponents.learning.rule import ChowLiuRule
from exponents.models.forest import Link
from exponents.models.model import ForestModel
from exponents.probabilities.truth import has_several_right_trees
from exponents.rates.error_exponent import Weakest
from exponents.rates.rankings.exponent import ScoreOptimum, exponent_of_shape, weakest_ranked_swap
from exponents.results.rates import RateDetails


def rule_exponent(model: ForestModel, rule: ChowLiuRule, method: str, digits: int) -> Weakest:
    """Limits on the exponent, or twice its formula, with the weakest swap."""
    constraints, score = rule.constraints(model.nodes), rule.score
    if method == "unit-variance":
        if score not in ("information", "product"):
            raise ValueError(
                "'unit-variance' describes raw products; for this score use 'exact' or 'euclidean'"
            )
        score = "information"
    if rule.thresholds_at_chance or rule.beta is not None:
        raise ValueError(
            "with a threshold that falls as n grows, false edges are not exponentially rare; "
            "underestimation_exponent gives the rate of lost edges, and error_probability and "
            "sample_size cover the whole error"
        )
    if not rule.spans:
        raise ValueError("a rule with a threshold has no exponent here; use error_probability")
    if not model.symbolic and has_several_right_trees(model):
        raise ValueError(
            "several trees are optimal projections of this model, and only plain Chow-Liu has an "
            "exponent for that; declare the true tree with edges="
        )
    if (settled := exponent_of_shape(model, constraints)) is not None:
        return settled
    if not model.symbolic:
        return weakest_ranked_swap(model, score, constraints, method, digits)
    from exponents.symbolic.rankings import ranked_exponent

    assert not callable(score)
    formula, swap = ranked_exponent(model, score, constraints, method)
    return Weakest(formula, formula, *(swap or ()))


def rule_optimum(
    model: ForestModel, rule: ChowLiuRule, edge: Link, pair: Link, digits: int | None
) -> RateDetails:
    """The minimiser of a swap under a score other than information."""
    return ScoreOptimum(model, rule.score, edge, pair, digits)
