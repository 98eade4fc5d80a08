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


def tilted_tree_sampler(
    model: ForestModel,
    n: int,
    rule: ChowLiuRule,
    verdicts: Verdicts,
    rng: np.random.Generator,
    stop: Array,
) -> TiltedTreeSampler | None:
    """The sampler of the whole error, or None if it is left to tempering."""
    if not rule.by_information or len(model.nodes) < _FEWEST_NODES:
        return None
    family = _family(pair_scores(model, verdicts.truth.order, n, rule))
    if family is None or (proposal := _proposal(family, verdicts, rng, stop)) is None or stop[0]:
        return None
    sampler = TiltedTreeSampler(proposal, rng, stop)
    return sampler if sampler.is_reliable else None


def _family(scores: PairScores) -> PairTilts | None:
    model, nodes = scores.model, scores.positions.tolist()
    if model.is_discrete:
        is_binary = (model.as_discrete().sizes == 2).all()
        fits = is_binary and len(nodes) <= _MOST_BINARY_NODES
        return BinaryTilts(scores, model.joint_at(nodes)) if fits else None
    if len(nodes) > min(_MOST_GAUSSIAN_NODES, scores.n - 2):
        return None
    factor = model.as_gaussian().factor_at(nodes)
    is_regular = factor.diagonal().min() ** 2 >= _LEAST_UNEXPLAINED
    return GaussianTilts(scores, factor, scores.n - 1) if is_regular else None


def _proposal(
    family: PairTilts, verdicts: Verdicts, rng: np.random.Generator, stop: Array
) -> WayProposal | None:
    truth, known, lost = verdicts.truth, verdicts.known_edges, verdicts.wrong_edges + 1
    if not truth.unique:
        is_plain = lost == 1 and not len(known.required) + len(known.forbidden)
        fits = is_plain and family.nodes <= wrong_cuts.MOST_NODES
        return wrong_cuts.WrongCuts(family, verdicts) if fits else None
    meets = truth.true[known.required].all() and not truth.true[known.forbidden].any()
    sets = math.comb(max(0, family.nodes - 1 - len(known.required)), lost)
    fits = truth.connected and meets and lost <= _MOST_LOST and 0 < sets <= lost_edges.MOST_SETS
    return lost_edges.LostEdges(family, verdicts, rng, stop) if fits else None
