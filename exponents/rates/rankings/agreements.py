"""Crossover rates of agreement counts and of signs.

One sample moves the pair's count ahead of the edge's by -1, 0 or 1. If ``A`` is the chance that
only the edge's nodes agree, and ``B`` that only the pair's do, Cramér's theorem gives the rate
``-log(1 - (sqrt A - sqrt B)^2)``; for three nodes this is theorem 1 of Tandon, Tan and Zhu (2020).
Signs are ranked by size, so there the pair may agree or disagree, and the cheaper counts.

``A - B`` is the gap in the scores. ``A + B`` concerns four nodes, and a limit on it bounds the
rate. Below, a pair's *spin* is 1 in a sample where its nodes agree, and else -1.
"""

import functools
import math

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.cramer import Values, trinomial_half_snr, trinomial_separation
from exponents.formulas.signs import sign_product
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Link
from exponents.models.model import DiscreteModel, Model
from exponents.models.scores import spin_tables, state_codes
from exponents.models.signs import GaussianSigns
from exponents.rates.crossovers import axes
from exponents.rates.rankings.solver import MOST_NODES, SCORE_ROUNDING, LinearSolver, ranks_by_size
from exponents.rates.rankings.swaps import AllPairs, NearbyPairs, PathStrengths, Swaps, SwapSource
from exponents.rates.rankings.tree_agreements import TreeAgreements
from exponents.rates.solutions import Optimum
from exponents.runtime.checks import within_limit

# Without a tree behind it, each pair of a model takes its own sum.
_MOST_TABULATED_NODES = 500


class AgreementSolver(LinearSolver):
    """Agreement counts, or with ``unsigned`` the size of the mean spin, of a discrete model."""

    def __init__(self, model: Model, method: str, unsigned: bool) -> None:
        super().__init__(model, method)
        self._unsigned, self._rounding = unsigned, SCORE_ROUNDING
        self._codes = state_codes(self.observed.states, by_label=not unsigned)
        #: A limit on ``A + B``.
        self._most_discordant = 1.0
        self._on_paths = False
        self._tree: TreeAgreements | None = None

    @property
    def observed(self) -> DiscreteModel:
        return self.model.as_discrete()

    def _mean_spin(self, link: Link, xp: Namespace) -> Scalar:
        (spins,) = spin_tables(self._codes, link, [link])
        return (self.observed.joint_at(link, xp) * spins).sum()

    def score(self, link: Link, xp: Namespace) -> Scalar:
        return self._scores(self._mean_spin(link, xp))

    def _scores(self, mean_spins: Values) -> Values:
        return (abs(mean_spins) if self._unsigned else mean_spins) / 2

    def optima(self, edge: Link, pair: Link, xp: Namespace) -> list[Optimum]:
        table = self.observed.joint_at(positions := axes(edge, pair), xp)
        own, other = spin_tables(self._codes, positions, [edge, pair])
        if not self._unsigned:
            return [self._optimum(table, (other - own) // 2, xp)]
        own = own if (table * own).sum() > 0 else -own
        return [self._optimum(table, (sign * other - own) // 2, xp) for sign in (1, -1)]

    def _optimum(self, table: Array, steps: Array, xp: Namespace) -> Optimum:
        """The tilt under which the ``steps`` of the pair's lead have the mean 0."""
        behind, level, ahead = ((table * (steps == step)).sum() for step in (-1, 0, 1))
        balanced = xp.sqrt(behind * ahead)
        if not level + balanced:
            return Optimum(math.inf, math.inf, table)
        if self.method != "exact":
            rate = (behind - ahead) ** 2 / (2 * (level * (behind + ahead) + 4 * behind * ahead))
        elif (separation := (behind - ahead) ** 2 / (behind + ahead + 2 * balanced)) < 1 / 2:
            rate = -xp.log1p(-separation)
        else:
            rate = -xp.log(level + 2 * balanced)
        factors = np.array([balanced / behind, 1, balanced / ahead if ahead else 0])
        tilted = table * factors[steps + 1] / (level + 2 * balanced)
        return Optimum(rate, xp.log(behind / ahead) / 2 if ahead else math.inf, tilted)

    def swaps(self, constraints: EdgeConstraints, least_only: bool) -> SwapSource:
        forest, paths = self.model.as_forest_model().forest, self._paths()
        if paths is not None:
            self._on_paths = True
            if self.observed.sizes[0] == 2 and (paths.strengths >= 0).all():
                self._most_discordant = 1 / 2
            return NearbyPairs(forest, paths, constraints, least_only)
        spins = self._all_mean_spins()
        return AllPairs(forest, spins, self._scores(spins), constraints)

    def _paths(self) -> PathStrengths | None:
        """In a symmetric tree, the second eigenvalues of the edges' channels multiply."""
        edges = self.model.one_parameter_edges
        if edges is None or (np.array(self._codes) != self._codes[0]).any():
            return None
        kept = 1 - 1 / edges.states
        strengths = 1 - edges.values.floats / kept
        exact = (
            strengths
            if edges.values.rationals is None
            else edges.states * (1 - edges.values.exact()) - 1
        )
        strengths = np.abs(strengths) if self._unsigned else strengths
        return PathStrengths(
            strengths, ranks_by_size(exact), lambda x: x * kept, lambda x: x / kept, True
        )

    def _all_mean_spins(self) -> Array:
        size = len(self.model.nodes)
        within_limit(size, MOST_NODES, "nodes in a ranking of all pairs")
        self._tree = TreeAgreements.of(self.observed, self._codes)
        if self._tree is not None:
            spins = self._tree.mean_spins
            clean = (self.model.clean_model or self.model).one_parameter_edges
            if clean is not None and clean.states == 2:
                # The spins of (i, u) and (j, v) are independent, and not both constant.
                self._most_discordant = (1 + np.abs(spins - np.eye(size)).max()) / 2
            return spins
        within_limit(size, _MOST_TABULATED_NODES, "nodes in a ranking of all pairs of this model")
        spins = np.eye(size)
        for u, v in zip(*np.triu_indices(size, 1), strict=True):
            spins[u, v] = spins[v, u] = self._mean_spin((int(u), int(v)), np)
        return spins

    def widest_gap(self, rate: float, edges: Array) -> Array:
        return np.sqrt(2 * self._most_discordant * rate) + self._rounding

    def lower_bounds(self, swaps: Swaps) -> Array:
        if self._on_paths:
            return self._bound(*self._along_paths(swaps))
        own, other, low, high = self._spin_moments(swaps)
        if not self._unsigned:
            return self._bound((own - other) / 2, (1 - low) / 2)
        alike = np.where(own > 0, 1 - low, 1 + high) / 2, np.where(own > 0, 1 + high, 1 - low) / 2
        leads = (np.abs(own) - other) / 2, (np.abs(own) + other) / 2
        return np.minimum(*map(self._bound, leads, alike))

    def _along_paths(self, swaps: Swaps) -> tuple[Array, Array]:
        """``A - B`` and ``A + B``. The rest of the path acts as one symmetric edge."""
        states = self.observed.sizes[0]
        own, rest = ((1 - each) * (1 - 1 / states) for each in (swaps.edge, swaps.near * swaps.far))
        behind, ahead = rest * (1 - own), rest * own / (states - 1)
        return behind - ahead, behind + ahead

    def _spin_moments(self, swaps: Swaps) -> tuple[Array, Array, Array, Array]:
        """The mean spins of the edge and of the pair, and limits on their mean product."""
        if self._tree is not None:
            product = self._tree.spin_products(swaps)
            return swaps.edge, swaps.pair, product, product
        return swaps.edge, swaps.pair, *_frechet_limits(swaps.near, swaps.far, self._unsigned)

    def _bound(self, lead: Array, discordant: Array) -> Array:
        lead = np.maximum(lead - self._rounding, 0)
        discordant = np.maximum(np.minimum(discordant, 1), lead) + self._rounding
        if self.method != "exact":
            return trinomial_half_snr(lead, discordant)
        return -np.log1p(-trinomial_separation(lead, discordant, np))


def _frechet_limits(near: Array, far: Array, is_binary: bool) -> tuple[Array, Array]:
    """Limits on the mean product of two pairs' spins, from the pairs that join their ends.

    Where ``u`` agrees with ``i``, and ``v`` with ``j``, the two spins are equal.
    """
    if is_binary:
        return np.abs(near + far) - 1, 1 - np.abs(near - far)
    return near + far - 1, np.ones(len(near))


class GaussianSignSolver(AgreementSolver):
    """The signs of a Gaussian model. Its strengths are the correlations.

    In a tree, given the sizes of all values, the edges' spins are independent, and the sizes are
    positively associated. So two pairs' spins have at least the mean product of the two paths
    between their ends, and the pair's own sign is the cheaper. docs/rankings.md has the proofs.
    """

    def __init__(self, model: Model, method: str) -> None:
        super().__init__(model, method, unsigned=True)

    @functools.cached_property
    def observed(self) -> DiscreteModel:
        return GaussianSigns(self.model.as_gaussian())

    def _mean_spin(self, link: Link, xp: Namespace) -> Scalar:
        return sign_product(self.model.joint_at(link, xp)[0, 1], xp)

    def _paths(self) -> PathStrengths | None:
        if (edges := self.model.one_parameter_edges) is None:
            return None
        sizes = np.abs(edges.values.floats)
        self._allow_for(sizes.max())
        return PathStrengths(
            sizes,
            ranks_by_size(sizes if edges.values.rationals is None else edges.values.exact()),
            lambda rho: sign_product(rho, np) / 2,
            lambda score: np.sin(np.pi * np.maximum(score, 0)),
            False,
        )

    def _all_mean_spins(self) -> Array:
        size = len(self.model.nodes)
        within_limit(size, MOST_NODES, "nodes in a ranking of all pairs")
        correlations = self.model.joint_at(range(size))
        self._allow_for(np.abs(correlations - np.eye(size)).max())
        return sign_product(correlations, np)

    def _allow_for(self, strongest: float) -> None:
        """The arcsine magnifies the rounding of a correlation near 1."""
        self._rounding = SCORE_ROUNDING / math.sqrt(max(1 - strongest**2, SCORE_ROUNDING))

    def _along_paths(self, swaps: Swaps) -> tuple[Array, Array]:
        own, other, near, far = (sign_product(rho, np) for rho in swaps[4:8])
        return (own - other) / 2, (1 - near * far) / 2
