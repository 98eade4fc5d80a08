"""The likely ways of erring as a list, and the rest as a random sample.

A way that is cheap only as a whole, as where a leaf takes over all the edges of a hub, is seldom
drawn, and then has a large weight. So a pilot run draws until it finds little that is new, and what
it has found is from then on weighed exactly.
"""

import math

import numpy as np
from scipy.special import expit, logsumexp

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.tree_tilts.proposals import WayProposal, Ways
from exponents.probabilities.annealing.weights import systematic_sample

# The search draws so many ways at a time for each crossover. It ends once so many rounds in a row
# add under this share to the probability.
_ROUND, _MOST_ROUNDS, _QUIET_ROUNDS, _QUIET_SHARE = 64, 12, 2, 0.005
# Half of the search is near the known ways, which are taken by this power of their probabilities.
_GUIDING = 0.5
# A cost lacks the factors that are not exponential, so blocks follow this power of a weight.
_FLATTENING = 0.85
# For each block, at least so many new ways are drawn.
_LEAST_NEW = 0.5


class KnownWays:
    """Draws ways for blocks of samples, about in proportion to their probabilities."""

    def __init__(self, proposal: WayProposal, rng: np.random.Generator, stop: Array) -> None:
        self._proposal, count, quiet = proposal, _ROUND * proposal.crossovers, 0
        self._known, unlisted = _distinct(proposal.draw(rng, count)), 1.0
        for _ in range(_MOST_ROUNDS if len(self._known.costs) else 0):
            unlisted = self._search(rng, count)
            quiet = quiet + 1 if unlisted < _QUIET_SHARE else 0
            if quiet >= _QUIET_ROUNDS or stop[0]:
                break
        #: Of the likeliest way; infinite if none was found.
        self.cost = max(0.0, float(self._known.costs.min(initial=math.inf)))
        self._new_per_block = _LEAST_NEW + 4 * unlisted
        self.seconds = self._new_per_block * proposal.seconds

    def _search(self, rng: np.random.Generator, count: int) -> float:
        """Add to the list, and estimate the share of the probability that it had lacked."""
        known, (new, logs) = self._known, self._new(rng, count)
        guides = known.strengths[systematic_sample(-_GUIDING * known.costs, count, rng)]
        near = _distinct(self._unlisted(self._proposal.draw_near(rng, guides)))
        self._known = known.joined(_distinct(new.joined(near)))
        log_lacking = logsumexp([*logs, *-near.costs, -math.inf])
        return float(expit(log_lacking - logsumexp(-known.costs)))

    def _unlisted(self, ways: Ways) -> Ways:
        return ways.take(~np.isin(ways.names, self._known.names) & np.isfinite(ways.costs))

    def _new(self, rng: np.random.Generator, count: int) -> tuple[Ways, Array]:
        """Of so many random ways, those not listed, and the logarithms of their weights."""
        ways = self._unlisted(self._proposal.draw(rng, count))
        return ways, -ways.costs - ways.log_chances - math.log(count)

    def draw(self, rng: np.random.Generator, blocks: int) -> tuple[Ways, Array]:
        """A way for each block, and the logarithm of the factor on the block's probability."""
        new, logs = self._new(rng, math.ceil(self._new_per_block * blocks))
        ways, logs = self._known.joined(new), np.append(-self._known.costs, logs)
        shares = _FLATTENING * logs - logsumexp(_FLATTENING * logs)
        chosen = systematic_sample(shares, blocks, rng)
        factors = logs[chosen] + ways.costs[chosen] - shares[chosen] - math.log(blocks)
        return ways.take(chosen), factors


def _distinct(ways: Ways) -> Ways:
    """Each possible way once."""
    firsts = np.unique(ways.names, return_index=True)[1]
    return ways.take(firsts[np.isfinite(ways.costs[firsts])])
