"""Importance sampling for a Gaussian model with missing cells.

Every error holds a crossover or an edge below its threshold. Each trial is drawn whole from the
tilt to one of those, or from the model, and weighed by the likelihood ratio of the whole mixture.
That ratio depends on the sample only through the sums of the pairs.
"""

import math

import numpy as np
from scipy.special import logsumexp

from exponents.formulas.arithmetic import Array
from exponents.probabilities.events import PairOvertakesEdge, WrongGraph
from exponents.probabilities.importance.incomplete_tilts import (
    HELD,
    Crossings,
    IncompleteTilts,
    case_masses,
    least_rates,
    solved_tilts,
)
from exponents.probabilities.importance.weighted_tally import WeightedTally
from exponents.probabilities.route import RareEventRoute
from exponents.probabilities.running import (
    PATIENCE_SECONDS,
    Experiment,
    OutOfReach,
    StoppingRule,
    batches,
)
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.from_statistics import CrossoverTrials, TreeTrials
from exponents.probabilities.trials.incomplete.gaussian_statistics import (
    IncompleteGaussianStatistics,
    RowLaws,
)
from exponents.probabilities.trials.incomplete.pair_sums import PairSums
from exponents.probabilities.truth import has_several_right_trees
from exponents.rates.tied_trees import swaps

_MOST_NODES = 200
# The covariances of all the tilts then take 130 MB.
_MOST_CELLS = 2**24
# The share of trials drawn from the model itself, which bounds every weight by its reciprocal.
_OWN_SHARE = 0.03
# Crossings that are this many nats dearer than the likeliest, times their number, are left out.
_MARGIN = 10.0
_SOLVED_AT_ONCE = 128
# A tilt must leave each of its pairs this many rows, and this share of those that it usually has.
# Otherwise the error may come as well from a few chance rows, which no tilt describes.
_LEAST_ROWS, _LEAST_SHARE = 20, 0.5
# The ratio's rounding is about 1e-16 times the root of n over a pair's unexplained variance.
_MOST_MAGNIFICATION = 1e11
# Measured: the trials that an effective sample takes, and the time of tilting one trial's rows.
_SAMPLE_TRIALS, _TILTED_ROWS_SECONDS = 4, 1e-4


class IncompleteImportance(RareEventRoute):
    """Tilt whole trials to the I-projections that allow for the gaps."""

    name = "importance"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        model, event = setting.model, setting.event
        if model is None or setting.rule is None or not model.is_gaussian:
            takes = False
        elif isinstance(event, WrongGraph):
            takes = len(model.nodes) <= _MOST_NODES and model.as_forest_model().forest.connected
            takes &= not (event.wrong_edges or has_several_right_trees(model))
        else:
            takes = isinstance(event, PairOvertakesEdge)
        if not takes or setting.rule is None or not setting.rule.is_plain:
            raise ValueError(
                "with missing cells, method='importance' takes Chow-Liu or CLThres on one Gaussian "
                f"tree of up to {_MOST_NODES} nodes, without wrong_edges; take method='simulate'"
            )

    def seconds(self, plain: Experiment, samples: float) -> float:
        return _SAMPLE_TRIALS * samples * plain.seconds

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        return self.tally_if_cheaper(self.setting.trials(n), stopping, PATIENCE_SECONDS)

    def tally_if_cheaper(self, plain: Experiment, stopping: StoppingRule, patience: float) -> Tally:
        assert isinstance(plain, TreeTrials | CrossoverTrials)
        return self.run(IncompleteTiltedTrials(plain), stopping, patience)


class IncompleteTiltedTrials:
    """Whole trials from a mixture of the model and its tilts. Law 0 is the model."""

    threaded = True

    def __init__(self, plain: TreeTrials | CrossoverTrials) -> None:
        assert isinstance(plain.statistics, IncompleteGaussianStatistics)
        self.n, self.plain, self.statistics = plain.n, plain, plain.statistics
        self.seconds = plain.seconds + (_TILTED_ROWS_SECONDS if self.statistics.by_rows else 0)
        self.tilts = tilts = self._likely_tilts()
        costs = self.n * tilts.rates
        self.log_unit = -float(costs.min())
        # Prefactors are unknown, so the dearer tilts get more than their exponential share.
        shares = np.exp(costs.min() - costs) * (1 + costs - costs.min())
        self.shares = np.append(_OWN_SHARE, (1 - _OWN_SHARE) * shares / shares.sum())
        own = RowLaws.of_model(self.statistics.covariance)
        covariances = tilts.covariances(self.statistics.covariance, self.statistics.shares)
        self.laws = RowLaws(
            np.vstack([own.ends, tilts.ends]),
            np.vstack([own.weights, np.exp(tilts.case_cumulants)]),
            np.vstack([own.covariances, covariances]),
        )

    def _crossings(self) -> Crossings:
        """Each crossover with either sign of its pair, and each edge that may be dropped."""
        plain, statistics = self.plain, self.statistics
        levels, edges = statistics.ranking.levels, np.empty((0, 2), dtype=int)
        pairs = np.column_stack(np.tril_indices(statistics.size, -1))
        if isinstance(plain, TreeTrials):
            tree = frozenset((v, u) for u, v in pairs[plain.truth.true].tolist())
            ends = np.array(list(swaps(tree, statistics.size)), dtype=int).reshape(-1, 2, 2)
            edges = edges if levels.rule.spans else pairs[plain.truth.true]
        else:
            ends = pairs[plain.columns][None]
        ends = np.sort(np.vstack([ends, ends, np.stack([edges, edges], axis=1)]))[..., ::-1]
        overtaking = (len(ends) - len(edges)) // 2
        signs = np.repeat([1, -1, 0], [overtaking, overtaking, len(edges)])
        rows = np.rint(self.n * (1 - statistics.shares[pairs]).prod(axis=1)).astype(np.int64)
        edge, pair = _pair_indices(ends.reshape(-1, 4)).T
        penalties = levels.chance(rows) if levels.penalised else np.zeros(len(rows))
        allowances = np.where(
            signs, penalties[edge] - penalties[pair], levels.thresholds(rows)[edge]
        )
        return Crossings(ends.reshape(-1, 4), signs, allowances)

    def _likely_tilts(self) -> IncompleteTilts:
        """Solve the crossings in the order of their lower limits, until the rest are too dear."""
        law, crossings = (self.statistics.covariance, self.statistics.shares), self._crossings()
        unexplained = 1 - np.square(np.tril(law[0], -1)).max()
        if not len(crossings.ends) or math.sqrt(self.n) > _MOST_MAGNIFICATION * unexplained:
            raise OutOfReach("importance sampling has no tilt for this model with missing cells")
        limits = least_rates(crossings, *law)
        waiting, found, most = np.argsort(limits, kind="stable"), [], math.inf
        while len(waiting := waiting[limits[waiting] <= most]):
            some, waiting = np.split(waiting, [_SOLVED_AT_ONCE])
            found.append(solved_tilts(crossings.take(some), *law))
            most = min(most, found[-1].rates.min() + (_MARGIN + math.log(len(limits))) / self.n)
        tilts = IncompleteTilts(*map(np.concatenate, zip(*found, strict=True)))
        tilts = tilts.take(tilts.rates <= most)
        self._require_sound(tilts)
        return tilts

    def _require_sound(self, tilts: IncompleteTilts) -> None:
        shares, size = self.statistics.shares, self.statistics.size
        likely = tilts.take(self.n * (tilts.rates - tilts.rates.min()) <= _MARGIN / 2)
        usual = case_masses(likely.ends, shares) @ HELD
        if not (likely.held >= np.maximum(_LEAST_SHARE * usual, _LEAST_ROWS / self.n)).all():
            raise OutOfReach(
                f"at n = {self.n:,} some pairs have too few rows in common for importance sampling"
            )
        if 4 * len(tilts.ends) * size**2 > _MOST_CELLS:
            raise OutOfReach(
                f"{len(tilts.ends):,} crossovers among {size} nodes with missing cells are too "
                "many for importance sampling"
            )

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = WeightedTally(log_unit=self.log_unit)
        for size in batches(trials, self.statistics.batch, stop):
            chosen = rng.choice(len(self.shares), size, p=self.shares)
            sums = self.statistics.sums(rng, self.laws, chosen, stop)
            if stop[0]:
                break
            # A trial far from every tilt makes no error, and its weight could overflow.
            weights = np.exp(np.minimum(-self._log_ratios(sums) - self.log_unit, 300))
            failed = self.plain.failed(self.statistics.ranking.rank(sums), rng, tally, weights)
            total, squares = float(weights[failed].sum()), float(np.square(weights[failed]).sum())
            tally.trials, tally.tilted = tally.trials + size, tally.tilted + size
            tally.errors += int(np.count_nonzero(failed))
            tally.total, tally.squares = tally.total + total, tally.squares + squares
        tally.weights, tally.squared_weights = tally.total, tally.squares
        return tally

    def _log_ratios(self, sums: PairSums) -> Array:
        """``log(mixture / model)`` for each trial."""
        pairs, forms = _pair_indices(self.tilts.ends), self.tilts.forms[..., None]
        terms = forms[:, :, 0, 0] * sums.xx[pairs] + forms[:, :, 1, 1] * sums.yy[pairs]
        terms = terms / 2 + forms[:, :, 0, 1] * sums.xy[pairs]
        logs = terms.sum(axis=1) - self.n * self.tilts.cumulants[:, None]
        tilted = logsumexp(logs + np.log(self.shares[1:, None]), axis=0)
        return np.logaddexp(tilted, math.log(self.shares[0]))


def _pair_indices(ends: Array) -> Array:
    """The edge's and the pair's index in `verdicts`, from ends with the later first."""
    return ends[:, ::2] * (ends[:, ::2] - 1) // 2 + ends[:, 1::2]
