"""Estimates of divergences between discrete models that are too large to sum over.

Each measure is a sum of terms ``f(x) >= 0`` (see `log_tables`), and so the mean of ``f / M`` under
any mixture ``M``. Plain samples of the two models would miss rare states, which can hold all of
the sum. So ``M`` also has each model conditioned on its rare cells, and on the cells in which the
two differ (see `proposals`). While a few samples of a pilot run still dominate the variance, a
tree fitted to them joins the mixture. The final run is independent of the pilots, so unbiased.
"""

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar
from exponents.models.model import Seed
from exponents.probabilities.running import OutOfReach
from exponents.results.result import Result
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.annealing import annealed_limits
from exponents.topics.divergences.log_tables import (
    LogTerms,
    divergence_log_terms,
    from_log,
    log_ratios,
    log_sum,
    shortfall_log_terms,
)
from exponents.topics.divergences.proposals import (
    TreeProposal,
    changed_cell_weights,
    latent_tree,
    rare_cell_weights,
)
from exponents.topics.divergences.rounding import plain, rounding

Answer = TypeVar("Answer", bound=Result)

_CELLS_AT_ONCE = 2**22
# The final run draws this many values of nodes, in a number of samples between the two limits.
_VALUES, _LEAST_SAMPLES, _MOST_SAMPLES = 2e7, 4000, 200_000
# Shares of the mixture, before it is normalised. The models themselves keep every weight bounded.
_FREE_SHARE, _CONDITIONED_SHARE, _FLATTENED_SHARE, _FITTED_SHARE = 3.0, 1.5, 0.5, 2.0
# A model is also flattened if it has a transition this rare, as two such hardly ever meet.
_RARE_TRANSITION = 1e-3
_MOST_PILOTS, _PILOT_SHARE = 6, 0.1
# A variance that rests on fewer effective samples than this is not trusted.
_LEAST_EFFECTIVE = 30
# A new tree is fitted to so many of the heaviest samples.
_FITTED_SAMPLES = 300
# The mixture shows the Chernoff information only if about this many samples suit both models.
_LEAST_OVERLAP = 200
# The weights are skewed and their variance is estimated, so 1.96 would fall short of 95%.
_STANDARD_ERRORS = 2.3


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: Scalar
    low: Scalar
    high: Scalar
    method: str = "simulate"
    notes: tuple[str, ...] = ()

    def as_result(self, cls: type[Answer], notes: tuple[str, ...], **own: Any) -> Answer:
        own |= {"unit": "nats", "notes": notes + self.notes}
        if self.low == math.inf:  # One state that shows it is a proof.
            return cls.point(math.inf, "exact", self.method, **own)
        return cls.estimate(self.value, self.low, self.high, self.method, **own)


class MixtureSample(NamedTuple):
    """Samples, in runs of ``counts`` from each part of a mixture; Q's are first and P's second."""

    log_q: Array
    log_p: Array
    log_mixture: Array
    counts: list[int]
    #: The samples themselves, in a pilot run.
    rows: Array

    def log_weights(self, log_terms: LogTerms) -> Array:
        ratios = log_ratios(self.log_q, self.log_p)
        return log_terms(self.log_q, self.log_p, ratios) - self.log_mixture

    def limits(self, log_terms: LogTerms) -> tuple[Scalar, Scalar, Scalar]:
        """The sum of the terms, and the ends of its 95% interval."""
        logs, blur = self.log_weights(log_terms), self._rounding_error()
        if (largest := logs.max()) == -np.inf:
            return 0.0, 0.0, blur
        weights = np.exp(logs - largest)
        runs = np.split(weights, np.cumsum(self.counts)[:-1])
        spread = _STANDARD_ERRORS * math.sqrt(sum(len(run) * run.var(ddof=1) for run in runs))
        # One more of the heaviest sample allows for the skew, and for a term that none showed.
        total, unit = float(weights.sum()), from_log(largest) / len(weights)
        low, high = (total - spread) * unit - blur, (total + spread + 1) * unit + blur
        return total * unit, max(low, 0.0), high

    def _rounding_error(self) -> float:
        """Noise in a log-ratio ``r`` moves a term in proportion to ``r``, while that is small."""
        larger = np.maximum(self.log_q, self.log_p)
        noise = rounding() * (1 + np.abs(np.nan_to_num(larger, neginf=0)))
        sizes = np.minimum(np.abs(log_ratios(self.log_q, self.log_p)), 1) + noise
        return float(np.mean(np.exp(larger - self.log_mixture) * noise * sizes))


class ProposalMixture:
    """The distribution that is sampled. ``parts`` holds a tree, whether it is conditioned, and its
    share."""

    def __init__(self, q: AlignedModel, p: AlignedModel) -> None:
        ours, theirs = latent_tree(q), latent_tree(p)
        self.models = (
            TreeProposal.of(q, rare_cell_weights(ours) + changed_cell_weights(ours, theirs)),
            TreeProposal.of(p, rare_cell_weights(theirs) + changed_cell_weights(theirs, ours)),
        )
        self.parts = [(model, False, _FREE_SHARE) for model in self.models]
        for model, latent in zip(self.models, (ours, theirs), strict=True):
            if model.cell_weights is not None:
                self.parts.append((model, True, _CONDITIONED_SHARE))
            if latent.least_logs.min() < math.log(_RARE_TRANSITION):
                self.parts.append((model.flattened(), False, _FLATTENED_SHARE))
        self.samples = int(np.clip(_VALUES / len(p.model.nodes), _LEAST_SAMPLES, _MOST_SAMPLES))

    def draw(self, rng: np.random.Generator, *, pilot: bool = False) -> MixtureSample:
        n = max(self.samples * _PILOT_SHARE, _LEAST_SAMPLES / 2) if pilot else self.samples
        whole = sum(share for _, _, share in self.parts)
        counts = [math.ceil(n * share / whole) for _, _, share in self.parts]
        step = max(1, _CELLS_AT_ONCE // max(model.work for model in self.models))
        logs, kept = [], [np.empty((0, len(self.models[0].model)), np.int16)]
        for (tree, conditioned, _), count in zip(self.parts, counts, strict=True):
            for done in range(0, count, step):
                rows = tree.draw(min(step, count - done), rng, conditioned=conditioned)
                logs.append(self._log_densities(rows, counts))
                if pilot:
                    kept.append(rows)
        log_q, log_p, log_mixture = np.hstack(logs)
        return MixtureSample(log_q, log_p, log_mixture, counts, np.concatenate(kept))

    def _log_densities(self, rows: Array, counts: list[int]) -> Array:
        """Of Q, of P and of the mixture."""
        trees = dict.fromkeys(tree for tree, _, _ in self.parts)
        densities = {tree: tree.log_densities(rows) for tree in trees}
        logs = np.array([densities[tree][conditioned] for tree, conditioned, _ in self.parts])
        largest = logs.max(0)
        mixture = largest + np.log(np.divide(counts, sum(counts)) @ np.exp(logs - largest))
        return np.array([logs[0], logs[1], mixture])

    def adapted_draw(
        self, terms_for: Callable[[MixtureSample], LogTerms | None], rng: np.random.Generator
    ) -> MixtureSample:
        """The final run, after pilots. ``terms_for`` gives None where adapting cannot help."""
        for model in itertools.islice(itertools.cycle(self.models), _MOST_PILOTS):
            pilot = self.draw(rng, pilot=True)
            if (log_terms := terms_for(pilot)) is None:
                break
            logs = pilot.log_weights(log_terms)
            if logs.max() == np.inf:
                return pilot
            if logs.max() == -np.inf or _effective_samples(2 * logs) >= _LEAST_EFFECTIVE:
                break
            heaviest = np.argsort(-logs)[:_FITTED_SAMPLES]
            fitted = model.flattened().fitted(pilot.rows[heaviest], _tempered(logs[heaviest]))
            self.parts.append((fitted, False, _FITTED_SHARE))
        return self.draw(rng)


def _effective_samples(log_weights: Array) -> float:
    return math.exp(2 * log_sum(log_weights) - log_sum(2 * log_weights))


def _tempered(log_weights: Array) -> Array:
    """The weights to a power that leaves enough effective samples, and adding up to those."""
    enough = min(_LEAST_EFFECTIVE, np.isfinite(log_weights).sum() / 2)
    while (effective := _effective_samples(log_weights)) < enough:
        log_weights = log_weights * 0.7
    return effective * np.exp(log_weights - log_sum(log_weights))


def sampled_divergence(q: AlignedModel, p: AlignedModel, rng: Seed) -> Estimate:
    """``D(Q || P)``."""
    mixture = ProposalMixture(q, p)
    sample = mixture.adapted_draw(lambda _: divergence_log_terms, np.random.default_rng(rng))
    if ((sample.log_p == -np.inf) & (sample.log_q > -np.inf)).any():
        return Estimate(math.inf, math.inf, math.inf)
    value, low, high = map(plain, sample.limits(divergence_log_terms))
    note = "infinite instead if the first model allows a rare state that the second forbids"
    return Estimate(value, low, high, notes=(note,) if _may_forbid(p) else ())


def _may_forbid(model: AlignedModel) -> bool:
    """Whether a state can be impossible. Noise in every node rules that out."""
    if any(len(codes) < model.sizes[node] for node, codes in model.codes.items()):
        return True
    latent = latent_tree(model)
    return any(
        latent.log_conditional(latent.offset + at).min() == -np.inf for at in model.positions
    )


def sampled_chernoff(q: AlignedModel, p: AlignedModel, rng: Seed) -> tuple[Estimate, float]:
    """The Chernoff information, and the best power of Q."""
    rng = np.random.default_rng(rng)
    mixture = ProposalMixture(q, p)
    sample = mixture.adapted_draw(lambda pilot: _chernoff_terms(pilot, mixture.samples)[0], rng)
    log_terms, t, close = _chernoff_terms(sample, mixture.samples)
    if log_terms is None:
        return _annealed(q, p, sample, rng)
    total, least, most = (float(each) for each in sample.limits(log_terms))
    if close:
        value, low, high = (-math.log1p(-each) for each in (total, least, most))
    else:
        value, low, high = -math.log(total), -math.log(most), -math.log(least)
    return Estimate(value, low, high), t


def _chernoff_terms(sample: MixtureSample, samples: int) -> tuple[LogTerms | None, float, bool]:
    """The terms at the best ``t``, that ``t``, and whether they are those of ``1 - Z``, not ``Z``.

    There are no terms if a run of ``samples`` would be too short to show ``Z``.
    """
    from scipy.optimize import minimize_scalar

    def overlap(t: float) -> LogTerms:
        return lambda log_q, log_p, _: t * log_q + (1 - t) * log_p

    def shortfall(t: float) -> LogTerms:
        return shortfall_log_terms(Fraction(t))

    def log_mean(log_terms: LogTerms) -> float:
        logs = sample.log_weights(log_terms)
        return max(log_sum(logs) - math.log(len(logs)), -1e300)

    close = log_mean(overlap(0.5)) > math.log(0.75)
    terms, sign = (shortfall, -1) if close else (overlap, 1)
    t = float(minimize_scalar(lambda t: sign * log_mean(terms(t)), bounds=(0, 1)).x)
    seen = close or log_mean(terms(t)) >= math.log(_LEAST_OVERLAP / samples)
    return terms(t) if seen else None, t, close


def _annealed(
    q: AlignedModel, p: AlignedModel, sample: MixtureSample, rng: np.random.Generator
) -> tuple[Estimate, float]:
    if not (q.markov and p.markov):
        raise OutOfReach(
            "the models are too far apart for plain sampling, and annealing needs two trees "
            "without hidden nodes or noise; divergence and j_divergence remain available"
        )
    # Annealing runs over the states that both allow, and these are their shares of Q and of P.
    n = sample.counts[0]
    allowed = np.isfinite(sample.log_q[: 2 * n]) & np.isfinite(sample.log_p[: 2 * n])
    shared = allowed.reshape(2, n).sum(1)
    if shared.min() < _LEAST_OVERLAP:
        raise OutOfReach(
            "nearly every sample of one model is impossible in the other, so sampling cannot "
            "find the Chernoff information; fit the trees with a pseudocount"
        )
    margin = _STANDARD_ERRORS * math.sqrt(max(1 / shared - 1 / n))
    low, value, high, t = annealed_limits(q, p, np.log(shared / n), rng)
    return Estimate(value, min(max(0.0, low - margin), value), high + margin, "annealing"), t
