"""Two-phase sampling, for a learner that must be run on rows of a small discrete model.

Drawing a sample's joint table is a hundred times as quick as running a learner, and the table
mostly tells whether the learner will err: its weakest edge is too weak, or a non-edge too strong.
A pilot run fits that chance ``g`` by logistic regression. The learner then sees each table with a
probability ``q`` that is high only where ``g`` is far from 0 and 1, and

    g + 1{seen} (1{error} - g) / q

is unbiased, however poor the fit. It is the difference estimator of survey sampling.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, xlogy

from exponents.formulas.arithmetic import Array
from exponents.learning.protocol import Sample
from exponents.learning.random_ties import ties_settled_by
from exponents.models.model import checked_model
from exponents.probabilities.events import WrongGraph
from exponents.probabilities.route import RareEventRoute
from exponents.probabilities.running import Experiment, StoppingRule, batches
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Z95, Tally
from exponents.probabilities.trials.from_samples import GraphComparison
from exponents.results.probabilities import Probability

_MOST_CELLS, _LARGEST_SEPARATOR = 64, 2
# The pilot run goes on in rounds of this size until it has seen so many of each outcome.
_PILOT_TRIALS, _PILOT_OUTCOMES, _MOST_PILOT_ROUNDS = 100, 12, 40
# A ridge keeps the fit finite where the features separate the outcomes.
_RIDGE, _NEWTON_STEPS = 0.003, 40
# The pilot then runs the learner on so many of a batch's most borderline tables, and fits again.
_BORDERLINE_TRIALS = 80
# The learner sees at least this share of the tables, so that an error of another kind shows.
_LEAST_SEEN = 0.03
# The interval allows for so many such errors more than were seen.
_UNSEEN_ERRORS = 1.5
_LEAST_ERRORS, _BATCH = 10, 4096


@dataclass
class TwoPhaseTally(Tally):
    """``trials`` counts the tables, and ``errors`` those that the learner saw and erred on."""

    total: float = 0.0
    squares: float = 0.0

    @property
    def sound(self) -> bool:
        return self.errors >= _LEAST_ERRORS

    def probability(self, n: int) -> Probability:
        mean = min(max(self.total / self.trials, 0.0), 1.0)
        squares = max(self.squares - self.trials * mean**2, 0) + (_UNSEEN_ERRORS / _LEAST_SEEN) ** 2
        margin = Z95 * math.sqrt(squares) / self.trials
        return Probability.estimate(
            mean, max(mean - margin, 0), min(mean + margin, 1), "simulate", n=n
        )

    def trials_needed(self, rtol: float, target: float | None) -> float:
        mean = max(self.total, 1) / self.trials
        return 0.0 if target is not None else (Z95 / rtol) ** 2 * (1 - mean) / mean


class TwoPhaseTrials:
    """Tables of ``plain.n`` rows, some of which the learner is run on."""

    threaded = False

    def __init__(self, setting: Setting, plain: Experiment) -> None:
        assert setting.model is not None
        assert isinstance(setting.event, WrongGraph)
        self.n, self.seconds = plain.n, 2 * _LEAST_SEEN * plain.seconds
        self._model = model = setting.model.as_discrete()
        self._learner, self._shuffled = setting.learner, setting.ties == "random"
        self._comparison, self._allowed = GraphComparison(model, False), setting.event.wrong_edges
        self._joint = model.joint_at(range(len(model.nodes))).ravel()
        codes = np.indices(model.sizes.tolist()).reshape(len(model.sizes), -1)
        self._rows = np.column_stack(
            [
                np.take(model.sampled_states(size), each)
                for size, each in zip(model.sizes, codes, strict=True)
            ]
        )
        self._margins, self._signs = _information_terms(codes, model.sizes)
        pairs = itertools.combinations(range(len(codes)), 2)
        self._true = np.array([pair in self._comparison.links for pair in pairs])
        self._coefficients, self._rarity = np.empty(0), 1.0

    def _features(self, tables: Array) -> Array:
        """A 1, and ``sqrt(2 n I)`` of the weakest edge and the strongest non-edge.

        Each comes plain, and at its least given other nodes. So does the strongest edge, once, as a
        threshold may depend on it.
        """
        counts = tables @ self._margins
        informations = np.tensordot(xlogy(counts, counts), self._signs, 1)
        scores = np.sqrt(2 * np.maximum([informations[..., 0], informations.min(axis=2)], 0))
        extremes = [np.ones((1, len(tables)))]
        if self._true.any():
            extremes += [scores[..., self._true].min(axis=2), scores[1:, :, self._true].max(axis=2)]
        extremes += [] if self._true.all() else [scores[..., ~self._true].max(axis=2)]
        return np.vstack(extremes).T

    def _errs(self, table: Array, rng: np.random.Generator) -> bool:
        model, columns = self._model, np.arange(self._rows.shape[1])
        if self._shuffled:
            rng.shuffle(columns)
        rows = self._rows[:, columns][rng.permutation(np.repeat(np.arange(len(table)), table))]
        sample = Sample(rows, columns, model.family, model.sizes[columns], model)
        with ties_settled_by(rng if self._shuffled else None):
            edges = list(self._learner.edges(sample))
        return max(self._comparison.wrong_edges(edges, columns.tolist(), Tally())) > self._allowed

    def fit(self, rng: np.random.Generator) -> bool:
        """Run the pilot; False if it saw too few of one outcome."""
        tables, outcomes = [], []
        for _ in range(_MOST_PILOT_ROUNDS):
            tables.append(rng.multinomial(self.n, self._joint, _PILOT_TRIALS))
            outcomes += [self._errs(table, rng) for table in tables[-1]]
            if _PILOT_OUTCOMES <= sum(outcomes) <= len(outcomes) - _PILOT_OUTCOMES:
                self._rarity = float(np.var(outcomes))
                self._refine(np.vstack(tables), outcomes, rng)
                return True
            if sum(outcomes) > _PILOT_OUTCOMES:
                break
        return False

    def _refine(self, tables: Array, outcomes: list[bool], rng: np.random.Generator) -> None:
        rough = _logistic_fit(self._features(tables), np.array(outcomes))
        fresh = rng.multinomial(
            self.n, self._joint, len(tables) * _BORDERLINE_TRIALS // _PILOT_OUTCOMES
        )
        borderline = fresh[np.argsort(np.abs(self._features(fresh) @ rough))[:_BORDERLINE_TRIALS]]
        outcomes = outcomes + [self._errs(table, rng) for table in borderline]
        features = self._features(np.vstack([tables, borderline]))
        self._coefficients = _logistic_fit(features, np.array(outcomes))

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = TwoPhaseTally()
        for size in batches(trials, _BATCH, stop):
            tables = rng.multinomial(self.n, self._joint, size)
            values = expit(self._features(tables) @ self._coefficients)
            # Neyman's allocation, scaled so that with a useless fit one table in three is seen.
            chances = np.clip(np.sqrt(values * (1 - values) / self._rarity) / 3, _LEAST_SEEN, 1)
            for index in np.flatnonzero(rng.random(size) < chances).tolist():
                tally.errors += (erred := self._errs(tables[index], rng))
                values[index] += (erred - values[index]) / chances[index]
            tally.trials += size
            tally.total += float(values.sum())
            tally.squares += float(values @ values)
        return tally


def _information_terms(codes: Array, sizes: Array) -> tuple[Array, Array]:
    """The matrix that sums a table to its margins, and the signs of their ``k log k`` in ``n I``.

    The signs have an axis for the pair, and one for the nodes that are given, at first none.
    """
    nodes = range(len(sizes))
    terms = [
        [
            {frozenset(given): 1, frozenset({u, v, *given}): 1}
            | {frozenset({u, *given}): -1, frozenset({v, *given}): -1}
            for size in range(_LARGEST_SEPARATOR + 1)
            for given in itertools.combinations(set(nodes) - {u, v}, size)
        ]
        for u, v in itertools.combinations(nodes, 2)
    ]
    margins, signs = [], []
    for subset in dict.fromkeys(subset for pair in terms for term in pair for subset in term):
        cells = np.unique(codes.T * np.isin(nodes, list(subset)), axis=0, return_inverse=True)[1]
        margins.append(np.eye(cells.max() + 1)[cells.ravel()])
        signs += [[[term.get(subset, 0) for term in pair] for pair in terms]] * (cells.max() + 1)
    return np.hstack(margins), np.array(signs, dtype=float)


def _logistic_fit(features: Array, outcomes: Array) -> Array:
    """Damped Newton steps on the log-likelihood, with a ridge on all but the constant."""
    centres = np.append(0, features[:, 1:].mean(axis=0))
    features, ridge = features - centres, np.diag(np.where(centres == 0, 1e-6, _RIDGE))
    coefficients = np.zeros(len(centres))
    for _ in range(_NEWTON_STEPS):
        chances = expit(features @ coefficients)
        hessian = features.T * (chances * (1 - chances)) @ features + ridge
        step = np.linalg.solve(hessian, (outcomes - chances) @ features - ridge @ coefficients)
        coefficients += step / max(1.0, float(np.abs(step).max()) / 2)
    coefficients[0] -= coefficients @ centres
    return coefficients


class TwoPhaseSampling(RareEventRoute):
    """`sample_size` adds this route. It counts no errors by kind, as plain trials do."""

    name = "two phases"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        model = setting.model
        if model is None or setting.rule is not None or not isinstance(setting.event, WrongGraph):
            raise ValueError("two-phase sampling is for a learner that runs on rows of one model")
        checked_model(setting.source)
        if model.hidden or model.as_discrete().table_cells(range(len(model.nodes))) > _MOST_CELLS:
            raise ValueError("two-phase sampling needs a small table of observed nodes")

    def seconds(self, plain: Experiment, samples: float) -> float:
        return plain.seconds * (_PILOT_TRIALS + _BORDERLINE_TRIALS)

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        plain = self.setting.trials(n)
        trials = TwoPhaseTrials(self.setting, plain)
        return self.run(trials if trials.fit(self.setting.rng) else plain, stopping)
