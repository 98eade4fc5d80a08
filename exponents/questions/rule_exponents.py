"""The error exponent of a `ChowLiuRule` that is not plain Chow-Liu: which solver takes it."""

from exponents.learning.rule import ChowLiuRule
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Link
from exponents.models.model import ForestModel
from exponents.models.scores import ScoreFunction
from exponents.probabilities.truth import has_several_right_trees
from exponents.rates.error_exponent import Weakest
from exponents.rates.rankings.exponent import ScoreOptimum, exponent_of_shape, weakest_ranked_swap
from exponents.results.rates import RateDetails


def rule_exponent(model: ForestModel, rule: ChowLiuRule, method: str, digits: int) -> Weakest:
    """Limits on the exponent, or twice its formula, with the weakest swap."""
    _refuse_the_unknown(model, rule, method)
    constraints = rule.constraints(model.nodes)
    score = "information" if method == "unit-variance" else rule.score
    if not rule.spans:
        from exponents.rates.rankings.thresholds import thresholded_exponent

        model.require_numeric("the exponent of a rule with a threshold")
        least = rule.least_scores(len(model.nodes))
        return thresholded_exponent(model, score, constraints, least, method, digits)
    if (settled := exponent_of_shape(model, constraints)) is not None:
        return settled
    if not model.symbolic:
        return weakest_ranked_swap(model, score, constraints, method, digits)
    if callable(score):
        return _user_formula(model, score, constraints, method)
    from exponents.symbolic.rankings import ranked_exponent

    formula, swap = ranked_exponent(model, score, constraints, method)
    return Weakest(formula, formula, *(swap or ()))


def _refuse_the_unknown(model: ForestModel, rule: ChowLiuRule, method: str) -> None:
    if method == "unit-variance" and not (rule.spans and rule.score in ("information", "product")):
        raise ValueError(
            "'unit-variance' describes a spanning tree of raw products; for this rule use 'exact' "
            "or 'euclidean'"
        )
    if rule.thresholds_at_chance or rule.beta is not None:
        raise ValueError(
            "error_exponent takes a fixed threshold, not one that falls as n grows; "
            "underestimation_exponent gives the rate of lost edges, and error_probability and "
            "sample_size cover the whole error"
        )
    if not model.symbolic and has_several_right_trees(model):
        raise ValueError(
            "several trees are optimal projections of this model, and only plain Chow-Liu has an "
            "exponent for that; declare the true tree with truth="
        )


def _user_formula(
    model: ForestModel, function: ScoreFunction, constraints: EdgeConstraints, method: str
) -> Weakest:
    from exponents.models.traced_score import TracedScore
    from exponents.questions.sanov import event_rate
    from exponents.rates.rankings.user_scores import overtaking
    from exponents.symbolic.rankings import least_over

    score = TracedScore.of(function, model)
    formula, swap = least_over(
        model.forest,
        constraints,
        lambda edge, pair: event_rate(model, overtaking(score, edge, pair), method, None).value,
    )
    return Weakest(formula, formula, *(swap or ()))


def rule_optimum(
    model: ForestModel, rule: ChowLiuRule, edge: Link, pair: Link, digits: int | None
) -> RateDetails | None:
    """What lies behind the exact rate of a swap, under a score other than information."""
    if not callable(rule.score):
        return ScoreOptimum(model, rule.score, edge, pair, digits)
    from exponents.models.traced_score import TracedScore
    from exponents.questions.sanov import event_rate
    from exponents.rates.rankings.user_scores import overtaking

    event = overtaking(TracedScore.of(rule.score, model), edge, pair)
    return event_rate(model, event, "exact", digits).optimum
