"""Chow-Liu on rows drawn with replacement, and how many of them it needs.

A resample is a multinomial count for each distinct row, so its cost does not grow with its size.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Generator
from functools import cached_property

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.probabilities.running import Goal
from exponents.probabilities.tally import Tally
from exponents.runtime.workers import ordered_map
from exponents.topics.assessment.candidate_pairs import Contest, strength
from exponents.topics.assessment.resampled_pairs import GaussianPairs, TablePairs
from exponents.topics.assessment.rough_sample_size import MOST_SAMPLES, affordable_goal, rough_size

_BOOTSTRAP_SECONDS = 1.0
_FEWEST_TRIALS, _MOST_TRIALS = 200, 2000
_BATCH, _BATCH_CELLS = 64, 2**23
# The bootstrap has too few trials for a rarer error. Ratios of sizes hardly depend on the level.
_RAREST_LEVEL = 0.05


class Resampler:
    """Draws resamples of a data set that holds ``n`` samples, and judges its fitted tree."""

    def __init__(
        self,
        dataset: Dataset,
        n: int,
        contest: Contest,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> None:
        self.n, self.contest, self.rng, self.advance = n, contest, rng, advance
        columns, counts = dataset.distinct_rows()
        self.shares = counts / counts.sum()
        self.pairs: TablePairs | GaussianPairs
        if dataset.family == "gaussian":
            self.pairs, self.least = GaussianPairs(columns, contest.links), 3
        else:
            self.pairs, self.least = TablePairs(columns, dataset.sizes, contest.links), 2
        self.seconds = self.pairs.seconds + 5e-8 * len(self.shares) + 4e-9 * contest.size**2
        cells = max(len(self.shares), self.pairs.cells)
        self.batch = max(1, min(_BATCH, _BATCH_CELLS // cells))

    def resamples(self, n: int) -> Generator[tuple[Array, Array], None, None]:
        """Endless batches: each resample's strengths, and the pairs that its tree holds."""
        entropy = self.rng.integers(2**63, size=2).tolist()

        def batch(index: int) -> tuple[Array, Array]:
            rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(index,)))
            strengths = strength(self.pairs.informations(*self._draw(n, rng)))
            return strengths, self.contest.winners(strengths, rng)

        with contextlib.closing(ordered_map(batch, itertools.count())) as batches:
            for drawn in batches:
                self.advance(self.batch)
                yield drawn

    def _draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Some rows, and how often each resample of a batch holds each of them."""
        rows = np.arange(len(self.shares))
        if 2 * n > len(rows):
            return rows, rng.multinomial(n, self.shares, self.batch).astype(float)
        drawn = rng.choice(rows, n * self.batch, p=self.shares)
        rows, places = np.unique(drawn, return_inverse=True)
        places += np.arange(self.batch).repeat(n) * len(rows)
        counts = np.bincount(places, minlength=self.batch * len(rows))
        return rows, counts.reshape(self.batch, -1).astype(float)

    @cached_property
    def bootstrap(self) -> "Bootstrap":
        """Resamples of the data's own size."""
        trials = min(max(_BOOTSTRAP_SECONDS / self.seconds, _FEWEST_TRIALS), _MOST_TRIALS)
        with contextlib.closing(self.resamples(self.n)) as batches:
            drawn = list(itertools.islice(batches, math.ceil(trials / self.batch)))
        strengths, winners = (np.concatenate(part) for part in zip(*drawn, strict=True))
        return Bootstrap(self.contest, self.n, strengths, winners, self.rng)

    def sample_size(self, error: float, wrong_edges: int) -> tuple[float, float, float]:
        """The size of resample that errs with probability at most ``error``, and its 95% limits.

        The size comes from resamples of that size, aimed below ``error`` by their own margin. Its
        limits scale it as the bootstrap says that moving every gap to its own limit would.
        """
        bootstrap, goal = self.bootstrap, affordable_goal(error, self.seconds)
        level, margin = max(error, _RAREST_LEVEL), 1 + goal.rtol
        narrow, wide = bootstrap.limiting_strengths
        low = bootstrap.size_for(wide, level * margin, wrong_edges)
        size = guess = bootstrap.size_for(self.contest.strengths, level / margin, wrong_edges)
        if guess < math.inf:
            _, size = rough_size(lambda n: self._run(n, goal, wrong_edges), goal, guess, self.least)
        if size == math.inf:
            # Columns that are copies in these rows may yet differ in about one row in n.
            return math.inf, max(self.least, math.floor(min(low, self.n))), math.inf
        high = bootstrap.size_for(narrow, level / margin, wrong_edges)
        low, high = size * min(1, low / guess), size * max(1, high / guess)
        return size, max(self.least, math.floor(low)), high if high == math.inf else math.ceil(high)

    def _run(self, n: int, goal: Goal, wrong_edges: int) -> Tally:
        tally, edges = Tally(), self.contest.edges
        with contextlib.closing(self.resamples(n)) as batches:
            while not (tally.trials and goal.met(tally.probability(n))):
                lost = len(edges) - next(batches)[1][:, edges].sum(1)
                tally.count(lost, lost, wrong_edges)
        return tally


class Bootstrap:
    """Resamples of the data's own size ``n``.

    At another size ``m`` the strengths stray ``sqrt(n / m)`` times as far, to first order. So these
    resamples also tell, roughly but cheaply, what other sizes and other gaps would give.
    """

    def __init__(
        self, contest: Contest, n: int, strengths: Array, winners: Array, rng: np.random.Generator
    ) -> None:
        self.contest, self.n, self.rng, self.trials = contest, n, rng, len(strengths)
        self.deviations = strengths - contest.strengths
        #: For each pair, the share of the resampled trees that hold it.
        self.support = winners.mean(0)

    def gaps(self, swaps: Array) -> tuple[Array, Array]:
        """By how much each edge is stronger than its rival, and how each resample moves that."""
        edges, rivals = swaps.T
        gaps = self.contest.strengths[edges] - self.contest.strengths[rivals]
        return gaps, self.deviations[:, edges] - self.deviations[:, rivals]

    @cached_property
    def limiting_strengths(self) -> tuple[Array, Array]:
        """The strengths with every rival's gap at its lower 95% limit, and at its upper one."""
        contest = self.contest
        _, moves = self.gaps(np.column_stack([contest.bottlenecks, range(len(contest.links))]))
        margins = np.quantile(np.abs(moves), 0.95, axis=0)
        return contest.strengths + margins, contest.strengths - margins

    def lost(self, strengths: Array, size: float, trials: Array | slice = slice(None)) -> Array:
        """The edges that some resamples would lose at ``size``, were these the true strengths."""
        rescaled = strengths + self.deviations[trials] * math.sqrt(self.n / size)
        return self.contest.lost(rescaled, self.rng)

    def size_for(self, strengths: Array, error: float, wrong_edges: int) -> float:
        """The size at which a share ``error`` of the resamples would lose too many edges."""
        undecided, allowed = np.arange(self.trials), error * self.trials
        failing, passing, size = 1.0, math.inf, float(MOST_SAMPLES)
        # A resample that fails at one size fails at smaller ones, so each verdict settles some.
        while passing > 1.02 * failing and len(undecided):
            fails = self.lost(strengths, size, undecided) > wrong_edges
            if fails.sum() > allowed:
                if size == MOST_SAMPLES:
                    return math.inf
                failing, undecided = size, undecided[fails]
            else:
                passing, undecided, allowed = size, undecided[~fails], allowed - fails.sum()
            size = math.sqrt(failing * passing)
        return passing
