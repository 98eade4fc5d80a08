"""Which errors the tilts towards wrong trees can take."""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import ForestModel
from exponents.probabilities.annealing.scores import PairScores, pair_scores
from exponents.probabilities.annealing.tree_tilts import lost_edges, wrong_cuts
from exponents.probabilities.annealing.tree_tilts.families import (
    BinaryTilts,
    GaussianTilts,
    PairTilts,
)
from exponents.probabilities.annealing.tree_tilts.proposals import WayProposal
from exponents.probabilities.annealing.tree_tilts.sampler import TiltedTreeSampler
from exponents.probabilities.annealing.verdicts import Verdicts

_FEWEST_NODES, _MOST_GAUSSIAN_NODES, _MOST_BINARY_NODES = 4, 40, 14
# Beyond this a block seldom has a sample near all the boundaries.
_MOST_LOST = 5
# With less of a node's variance left, rounding spoils the covariances of the strengths.
_LEAST_UNEXPLAINED = 1e-6


def has_tree_tilts(model: ForestModel, n: int, rule: ChowLiuRule, verdicts: Verdicts) -> bool:
    """Whether the error of a rule for spanning trees is of a kind that the tilts take."""
    truth, known, nodes = verdicts.truth, verdicts.known_edges, len(model.nodes)
    if not rule.by_information or nodes < _FEWEST_NODES:
        return False
    if model.is_discrete:
        fits = nodes <= _MOST_BINARY_NODES and bool((model.as_discrete().sizes == 2).all())
    else:
        fits = nodes <= min(_MOST_GAUSSIAN_NODES, n - 2)
    if not truth.unique:
        is_plain = not (verdicts.wrong_edges or len(known.required) or len(known.forbidden))
        return fits and is_plain and nodes <= wrong_cuts.MOST_NODES
    meets = truth.true[known.required].all() and not truth.true[known.forbidden].any()
    lost = verdicts.wrong_edges + 1
    sets = math.comb(max(0, nodes - 1 - len(known.required)), lost)
    listable = lost <= _MOST_LOST and 0 < sets <= lost_edges.MOST_SETS
    return fits and truth.connected and bool(meets) and listable


def tilted_tree_sampler(
    model: ForestModel,
    n: int,
    rule: ChowLiuRule,
    verdicts: Verdicts,
    rng: np.random.Generator,
    stop: Array,
) -> TiltedTreeSampler | None:
    """The sampler of the whole error, or None if it is left to tempering."""
    if not has_tree_tilts(model, n, rule, verdicts):
        return None
    if (family := _family(pair_scores(model, verdicts.truth.order, n, rule))) is None:
        return None
    proposal: WayProposal
    if verdicts.truth.unique:
        proposal = lost_edges.LostEdges(family, verdicts, rng, stop)
    else:
        proposal = wrong_cuts.WrongCuts(family, verdicts)
    sampler = TiltedTreeSampler(proposal, rng, stop)
    return sampler if sampler.is_reliable else None


def _family(scores: PairScores) -> PairTilts | None:
    model, nodes = scores.model, scores.positions.tolist()
    if model.is_discrete:
        return BinaryTilts(scores, model.joint_at(nodes))
    factor = model.as_gaussian().factor_at(nodes)
    is_regular = factor.diagonal().min() ** 2 >= _LEAST_UNEXPLAINED
    return GaussianTilts(scores, factor, scores.n - 1) if is_regular else None
