"""Samples from ``P exp(-t * lead)``, built up piece by piece in a particle filter.

The rows are drawn from the `mean_field`, which takes care of the part of the lead that is linear in
the counts. The rest has a variance that grows with the table, and would ruin the weights of whole
samples. So after each piece the population is resampled by a *twist*: that rest, at the counts
which a sample is expected to end with. The variances of the steps then add up, instead of
multiplying. The twists cancel in the end, so they need not be exact.
"""

import math
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.many_states.lead import Lead
from exponents.probabilities.annealing.many_states.mean_field import MeanField, row_law
from exponents.probabilities.annealing.many_states.pieces import Options, Pieces
from exponents.runtime.kernels import inlined, reordering_kernel

# Measured costs of a sample's step, and of each of its counts in a step and at the end.
_STEP_SECONDS, _COUNT_SECONDS, _LAST_COUNT_SECONDS = 3e-8, 1.9e-10, 1e-9
# Limits on the steps, and on the counts of all steps.
_MOST_STEPS, _MOST_STEP_COUNTS = 512, 2**17
_TABULATED = np.arange(4096.0)
_K_LOG_K = _TABULATED * np.log(np.maximum(_TABULATED, 1))


class Filtered(NamedTuple):
    """A population of whole samples."""

    #: The weights, whose mean over any event estimates its probability, and the edge's leads.
    log_weights: Array
    leads: Array
    #: The sum over the steps of the variances of their log weights.
    variance: float
    #: What `ParticleFilter.joint_tables` needs: the options, and ``[piece, sample]``.
    drawn: Options
    parents: Array
    choices: Array


class ParticleFilter:
    """For one multiplier, in up to so many ``steps``."""

    def __init__(self, lead: Lead, field: MeanField, steps: int) -> None:
        self.lead, self.field = lead, field
        steps = min(steps, _MOST_STEPS, math.ceil(_MOST_STEP_COUNTS / len(lead.signs)), lead.n)
        law, self.linear_spread = row_law(lead, field)
        self.pieces = Pieces(lead, law, steps)
        done = np.cumsum(self.pieces.rows)[:, None] / lead.n
        # Counts are held less these whole numbers, so that single precision is exact.
        self._bases = np.rint(done * field.means)
        self._mean_rises = np.diff(self._bases, axis=0, prepend=0)
        self._twists = self._twist_terms(done)
        self.sample_seconds = steps * _STEP_SECONDS + len(field.means) * (
            steps * _COUNT_SECONDS + _LAST_COUNT_SECONDS
        )

    def _twist_terms(self, done: Array) -> Array:
        """``[step, term, count]``: the twist is the sum of ``y (a + b y / (c + y))``.

        Here ``y`` is the expected count less a centre ``m``, and Bernstein's approximation is
        ``k log(k / m) = y + 3 y^2 / (2 (3 m + y))``. That is too low by ``m / 4`` at ``k = 0``, so
        a count that is still 0 adds this, times its chance of staying so.
        """
        field, lead = self.field, self.lead
        centres, powers = np.hypot(field.means, 1), -field.multiplier * lead.signs
        offsets = self._bases + (1 - done) * field.means - centres
        slopes = powers * np.log(centres / lead.n) - field.slopes
        of_empty = powers * centres / 4 * np.exp(-(1 - done) * field.means)
        # The rows to come will follow a change in the pair's counts, and resist one in the edge's.
        feedback = field.multiplier * lead.unexplained * (1 - done)
        gains = 1 / np.where(lead.of_pair, 1 - feedback, 1 + feedback)
        terms = np.broadcast_arrays(
            offsets, gains * slopes, gains * 1.5 * powers, 3 * centres, -self._bases, of_empty
        )
        return np.stack(terms, axis=1, dtype=np.float32)

    def run(self, size: int, options: int, rng: np.random.Generator) -> Filtered:
        """A population of ``size`` samples, which share so many ``options`` for each piece."""
        lead, field, steps = self.lead, self.field, len(self._bases)
        drawn = self.pieces.draw(rng, options)
        rises = self.pieces.counts(drawn, self._mean_rises)
        states, logs = np.zeros((size, len(field.means)), dtype=np.float32), np.zeros((3, size))
        parents = np.tile(np.arange(size), (steps, 1))
        choices = rng.integers(options, size=(steps, size))
        variance = _filter(rises, self._twists, choices, rng.random(steps), parents, states, logs)
        _finish(states, self._bases[-1], lead.signs, field.slopes, _K_LOG_K, logs)
        log_weights = logs[0] - logs[1] + lead.n * field.log_sum
        return Filtered(log_weights, logs[2], variance, drawn, parents, choices)

    def joint_tables(self, population: Filtered, chosen: Array) -> Array:
        """Of some samples, from the options that they and their ancestors took."""
        choices = np.empty((len(chosen), len(self._bases)), dtype=np.int64)
        for step in reversed(range(len(self._bases))):
            choices[:, step] = population.choices[step, chosen]
            chosen = population.parents[step, chosen]
        return self.pieces.joint_tables(population.drawn, choices)


@reordering_kernel
def _filter(
    rises: Array,
    twists: Array,
    choices: Array,
    uniforms: Array,
    parents: Array,
    states: Array,
    logs: Array,
) -> float:
    """Add the pieces, and resample before each but the first.

    ``logs[0]`` ends as each sample's log weight against the law of the pieces.
    """
    log_scale, variance = 0.0, 0.0
    inherited, own, weights = logs[0], logs[1], logs[2]
    for step in range(len(twists)):
        terms, sources = twists[step], parents[step]
        if step:
            for sample in range(len(own)):
                weights[sample] = own[sample] - inherited[sample]
            log_mean, spread = _resample(weights, uniforms[step], sources)
            log_scale, variance = log_scale + log_mean, variance + spread
        for sample in range(len(own)):
            inherited[sample] = own[sources[sample]]
        # The copies come first, while their parents are still as they were.
        for turn in range(2 * len(own)):
            sample = turn % len(own)
            if (sources[sample] == sample) == (turn < len(own)):
                continue
            new, rise = states[sample], rises[step, choices[step, sample]]
            if turn < len(own):
                old = states[sources[sample]]
                for count in range(len(new)):
                    new[count] = old[count]
            twist = np.float32(0)
            for count in range(len(new)):
                new[count] += rise[count]
                y = new[count] + terms[0, count]
                twist += y * (terms[1, count] + terms[2, count] * y / (terms[3, count] + y))
                twist += terms[5, count] * np.float32(new[count] == terms[4, count])
            own[sample] = twist
    for sample in range(len(own)):
        inherited[sample] = log_scale - inherited[sample]
    return variance


@inlined
def _resample(weights: Array, uniform: float, sources: Array) -> tuple[float, float]:
    """Systematically, from log weights; a sample that survives keeps its place in ``sources``.

    Gives the log of the mean weight, and the variance that their logs would have if normal.
    """
    size, largest, total, squares = len(weights), -np.inf, 0.0, 0.0
    for sample in range(size):
        largest = max(largest, weights[sample])
    for sample in range(size):
        weight = math.exp(weights[sample] - largest)
        total, squares = total + weight, squares + weight * weight
        weights[sample] = total
    # Each running sum becomes that sample's number of copies.
    before = 0
    for sample in range(size):
        reached = min(max(int(weights[sample] / total * size + uniform), before), size)
        reached = size if sample == size - 1 else reached
        weights[sample], before = reached - before, reached
    parent = 0
    for sample in range(size):
        if weights[sample] == 0:
            while weights[parent] < 2:
                parent += 1
            sources[sample] = parent
            weights[parent] -= 1
    return largest + math.log(total / size), math.log(size * squares / total**2)


@reordering_kernel
def _finish(
    states: Array, bases: Array, signs: Array, slopes: Array, k_log_k: Array, sums: Array
) -> None:
    """Write each sample's ``slopes . counts`` to ``sums[1]``, and its lead to ``sums[2]``."""
    for sample in range(len(states)):
        linear, tabulated, sums[2, sample] = 0.0, 0.0, 0.0
        for count in range(len(bases)):
            k = bases[count] + states[sample, count]
            linear += k * slopes[count]
            if k < len(k_log_k):
                tabulated += signs[count] * k_log_k[np.uint64(np.int64(k))]
            else:  # Writing to memory keeps the compiler from taking every count's logarithm.
                sums[2, sample] += signs[count] * k * math.log(k)
        sums[1, sample] = linear
        sums[2, sample] += tabulated
