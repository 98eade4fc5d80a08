"""Two models, and the searches for their most divergent subset."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Scalar, precise
from exponents.models.forest import Forest
from exponents.models.model import checked_model
from exponents.results.result import assumptions
from exponents.runtime.checks import MAX_TABLE_CELLS, whole_number
from exponents.topics.divergences.aligned_models import AlignedModel, matched_fully
from exponents.topics.divergences.nearby_models import differing_nodes
from exponents.topics.divergences.questions import longest_input, simplest
from exponents.topics.divergences.rounding import Rounded, attempt
from exponents.topics.divergences.routes import divergence_route, exact_divergence
from exponents.topics.divergences.state_labels import with_unseen_states
from exponents.topics.salient.exhaustive_decoder import (
    MOST_SECONDS,
    ROUNDING_FLOOR,
    ScoredSubset,
    SubsetSearch,
    most_cells,
    tie_floor,
)
from exponents.topics.salient.model_scores import listing_scorer, subset_scorer
from exponents.topics.salient.subset_divergences import Scorer
from exponents.topics.salient.subtree_decoder import best_subtree, require_program
from exponents.topics.salient.trials import MOST_LISTED_CELLS, listed_search
from exponents.topics.salient.two_samples import sample_search

DECODERS = ("auto", "exhaustive", "tree")
# A search that takes longer gives way to the dynamic program, where that is proven as good.
_QUICK_SECONDS = 0.5
# Near ties are settled in many digits up to this many cells and nodes, which takes seconds.
_MOST_PRECISE_WORK = 50_000
# Rounding float parameters moves a divergence v by about this times v + sqrt(v), though never by
# more than the share that follows.
_INPUT_ROUNDING, _MOST_INPUT_ROUNDING = 2e-15, 1e-9
# Exact parameters with more digits than this can differ by less than the float scores show.
_SHORT_DIGITS = 12


def checked_size(k: object, d: int) -> int:
    if (k := whole_number(k, "k")) > d:
        raise ValueError(f"k = {k:,} is larger than the number of nodes, d = {d:,}")
    return k


@dataclass(frozen=True, eq=False)
class TwoModels:
    """``p`` and ``q`` on their common observed nodes."""

    p: AlignedModel
    q: AlignedModel

    @classmethod
    def read(cls, first: object, second: object) -> "TwoModels":
        one, other = checked_model(first), checked_model(second)
        for model in one, other:
            model.require_numeric("a salient subset")
        return cls(*matched_fully(*simplest(one, with_unseen_states(other, one))))

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.p.model.observed

    @property
    def discrete(self) -> bool:
        return self.p.model.is_discrete

    @property
    def notes(self) -> tuple[str, ...]:
        return assumptions(self.p.model, self.q.model)

    def labels(self, positions: Sequence[int]) -> tuple[Node, ...]:
        return tuple(self.nodes[position] for position in positions)

    def divergence(self, positions: Sequence[int]) -> Rounded | None:
        """The divergence on some nodes, to full precision; None if no exact route is feasible."""
        return exact_divergence(self.p.restricted(positions), self.q.restricted(positions))

    @cached_property
    def whole(self) -> Rounded | None:
        """`divergence` on all the nodes."""
        return exact_divergence(self.p, self.q)

    @cached_property
    def equal(self) -> bool:
        return differing_nodes(self.p, self.q) == set()

    @cached_property
    def common_forest(self) -> Forest | None:
        """The least forest on which both models are Markov, if there is one."""
        if not (self.p.markov and self.q.markov):
            return None
        links = np.unique(np.concatenate([self.p.forest.links, self.q.forest.links]), axis=0)
        try:
            return Forest.from_links(self.nodes, links.tolist())
        except ValueError:  # The two sets of edges close a cycle.
            return None

    def decode(self, k: int, method: str) -> "Decision":
        """The subset of greatest divergence, by the decoder ``method``."""
        (search, scorer), forest = self._search(k), self.common_forest
        if method == "tree" and forest is None:
            raise ValueError(
                "method='tree' needs two trees or forests whose edges together close no cycle; "
                "take method='exhaustive'"
            )
        if k == len(self.nodes) and self.whole is not None:
            everything = ScoredSubset(tuple(range(k)), self.whole.value)
            return Decision(everything, method.replace("auto", "exhaustive"), True)
        slow = method == "auto" and search.total_seconds > _QUICK_SECONDS
        if forest is not None and (method == "tree" or slow):
            subtree = self._by_dynamic_program(forest, k)
            if subtree.proven or method == "tree" or search.total_seconds > MOST_SECONDS:
                return subtree
        advice = "lower k" if forest is None else "lower k, or take method='tree'"
        search.require_affordable(advice)
        best = search.best(score := scorer())
        if self._too_close_for_floats(best) and (finer := self._precise_best(best, search, score)):
            return Decision(finer, "exhaustive", True)
        return Decision(best, "exhaustive", best.value > ROUNDING_FLOOR or self.equal)

    def _by_dynamic_program(self, forest: Forest, k: int) -> "Decision":
        require_program(len(forest), k)
        best = best_subtree(forest, subset_scorer(self.p, self.q, dense=False), k)
        assert self.whole is not None
        if best.value > ROUNDING_FLOOR:
            all_connected = k == 1 or not len(forest.links)
            return Decision(
                best, "tree", all_connected or best.value >= tie_floor(float(self.whole.value))
            )
        # Floats see no difference, but the parameters may show where it lies.
        differing = differing_nodes(self.p, self.q)
        if differing and len(differing) <= k:
            marks = np.isin(np.arange(len(forest)), list(differing)).astype(float)
            best = best_subtree(forest, lambda subsets: marks[subsets].sum(1), k)
            best = best._replace(value=self.whole.value)
        return Decision(best, "tree", differing is not None and differing <= set(best.positions))

    def _search(self, k: int) -> tuple[SubsetSearch, Callable[[], Scorer]]:
        """The cheapest exhaustive search, and what makes its scorer."""
        p, q, d = self.p, self.q, len(self.nodes)
        if not self.discrete:
            return sample_search(d, k, None, 0), lambda: subset_scorer(p, q, dense=k > 1)
        # Seconds, fitted to timings. A model that is only a table is summed whole for each subset.
        seconds = 4e-5 * k + 1e-7 * most_cells(p.sizes, k)
        if any(model.latent is None and model.ising is None for model in (p, q)):
            seconds += 2e-8 * min(p.cells, MAX_TABLE_CELLS)
        if p.cells <= MOST_LISTED_CELLS and (search := listed_search(p, k)).seconds < seconds:
            return search, lambda: listing_scorer(p, q)
        return SubsetSearch(d, k, seconds), lambda: subset_scorer(p, q, dense=False)

    def _too_close_for_floats(self, best: ScoredSubset) -> bool:
        """Whether a tie in floats may be none, as the inputs are known better than that."""
        if best.runner_up is None or not best.tied or best.value == math.inf:
            return False
        apart = abs(best.value - best.runner_up.value) > _input_rounding(best.value)
        long = longest_input(self.p.model, self.q.model) > _SHORT_DIGITS
        extreme = not math.sqrt(ROUNDING_FLOOR) < best.value < sys.float_info.max
        return (apart or long or extreme) and not self.equal

    def _precise_best(
        self, rough: ScoredSubset, search: SubsetSearch, score: Scorer
    ) -> ScoredSubset | None:
        """The best of the subsets that tie in floats; None if that is too much work."""
        tying: list[list[int]] = []
        for subsets in search.chunks():
            tying += subsets[score(subsets) >= tie_floor(rough.value)].tolist()
            if len(tying) * search.d > _MOST_PRECISE_WORK:
                return None
        routes = [divergence_route(self.p.restricted(x), self.q.restricted(x)) for x in tying]
        if sum(route[1] if route else math.inf for route in routes) > _MOST_PRECISE_WORK:
            return None
        models = self.p.model, self.q.model
        xp = precise(2 * max(model.resolving_digits for model in models))
        found = [
            (tuple(x), attempt(route[0], xp))
            for x, route in zip(tying, routes, strict=True)
            if route
        ]
        top = max(rounded.value for _, rounded in found)
        slack = 100 * max(rounded.error for _, rounded in found)
        if any(model.input_epsilon for model in models):
            slack += min(_input_rounding(top), _MOST_INPUT_ROUNDING * abs(top))
        # Of those that still tie, the first comes first.
        (first, one), (second, other), *_ = sorted(
            found, key=lambda each: -min(each[1].value, top - slack)
        )
        runner_up = ScoredSubset(second, max(other.value, 0))
        return ScoredSubset(first, max(one.value, 0), runner_up, bool(other.value >= top - slack))

    def finite_best(self, k: int) -> ScoredSubset:
        """The subset that a decoder should find, whose divergence must be finite."""
        best = self.decode(k, "exhaustive").best
        if best.value == math.inf:
            raise ValueError(
                f"the divergence on {self.labels(best.positions)!r} is infinite, as the second "
                "model forbids a state that the first allows; the theory needs it to be finite"
            )
        return best

    def single_best(self, k: int) -> ScoredSubset:
        """The best subset; refuses the models if it ties with another."""
        best = self.decode(k, "auto").best
        # The dynamic program sees only connected rivals, but a node that adds nothing shows a tie.
        unrivalled = best.runner_up is None and 1 < k < len(self.nodes)
        if best.tied or (
            unrivalled and self.decode(k - 1, "tree").best.value >= tie_floor(float(best.value))
        ):
            raise ValueError(
                f"{self.labels(best.positions)!r} ties with another subset of {k:,} nodes, so "
                "there is no single right answer; if fewer nodes hold all the divergence, lower k"
            )
        return best


class Decision(NamedTuple):
    """What a decoder chose for two models. Scores settled in many digits keep them."""

    best: ScoredSubset
    method: str
    #: Whether no subset at all can beat it.
    proven: bool


def _input_rounding(divergence: Scalar) -> Scalar:
    return _INPUT_ROUNDING * (abs(divergence) + abs(divergence) ** 0.5)
