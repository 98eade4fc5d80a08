"""Crossover rates and error exponents of models with symbols. Nodes are positions."""

import itertools
import sys

import sympy
from sympy import Expr

from exponents.formulas.arithmetic import BEYOND_FLOATS, symbols
from exponents.models.forest import Forest, Link, ordered
from exponents.models.model import Model
from exponents.runtime.checks import within_limit
from exponents.symbolic.families import Family, Normal, Symmetric, family_of
from exponents.symbolic.least import Swap, TouchingEdges, least
from exponents.symbolic.moments import Moments, moments_at
from exponents.symbolic.ranges import Ranges
from exponents.symbolic.shortening import short
from exponents.symbolic.symmetric import binary_triple_rate

MAX_SYMBOLIC_NODES = 300
MAX_SYMBOLIC_CROSSOVERS = 500


def symbolic_rate(model: Model, edge: Link, pair: Link, method: str) -> Expr:
    """The rate at which ``pair`` overtakes ``edge``; 0 where it is ahead already."""
    return _Derivation(model, method).rate(edge, pair)


def symbolic_exponent(
    model: Model, method: str, *, ascending: bool = False
) -> tuple[Expr, Link | None, Link | None]:
    """The exponent of a connected model, and its weakest swap if the symbols leave only one.

    With ``ascending``, the model's edges are taken to run from the weakest to the strongest.
    """
    within_limit(len(model.nodes), MAX_SYMBOLIC_NODES, "nodes in a symbolic exponent")
    value, crossover = _Derivation(model, method).exponent(ascending)
    return value, *(crossover or (None, None))


class _Derivation:
    def __init__(self, model: Model, method: str) -> None:
        self.model, self.method, self.ranges = model, method, Ranges.of(model)
        self.family = family_of(model)
        self.parameters: dict[Link, Expr] = {}
        if self.family is not None:
            links = map(tuple, model.links.tolist())
            self.parameters.update(zip(links, self.family.parameters(model), strict=True))

    def rate(self, edge: Link, pair: Link) -> Expr:
        if self._rest_of_path(pair, edge) is not None:
            return sympy.S.Zero  # The data-processing inequality puts the pair ahead.
        rest = self._rest_of_path(edge, pair)
        if rest and self.family is not None and self._acts_as_one_edge(rest):
            own = self._along(self.family, self._forest.path(*edge) or [])
            onward = self.family.along([self._along(self.family, piece) for piece in rest])
            if not self.family.signed_onward(self.method):
                onward = self.family.unsigned(onward, self.ranges)
            return self.family.rate(own, onward, self.method)
        if self.method == "exact":
            return self._of_binary_triple(edge, pair)
        mean, variance = moments_at(self.model, edge, pair, self.method)
        return Moments(mean if rest else self._lead(mean, edge, pair), variance).half_snr

    def exponent(self, ascending: bool) -> tuple[Expr, Swap | None]:
        if self.method == "exact" and self.family is None and not self._is_symmetric_binary:
            raise self._no_closed_form()
        forest, many_states = self._forest, self.family not in (Normal(), Symmetric(2))
        if self.family is None or (many_states and self.method != "exact"):
            crossovers = list(itertools.islice(forest.swaps(), MAX_SYMBOLIC_CROSSOVERS + 1))
            within_limit(len(crossovers), MAX_SYMBOLIC_CROSSOVERS, "terms in a symbolic exponent")
            return least((self.rate(*crossover), crossover) for crossover in crossovers)
        parameters = self.parameters
        if many_states:
            parameters = {e: self.family.unsigned(p, self.ranges) for e, p in parameters.items()}
        touching = TouchingEdges(
            self.family, self.method, parameters, self.ranges, ascending=ascending
        )
        return touching.exponent(forest)

    @property
    def _forest(self) -> Forest:
        return self.model.as_forest_model().forest

    @property
    def _is_symmetric_binary(self) -> bool:
        """Whether the model is a symmetric binary tree, with or without noise."""
        noisy = self.model.noisy_tree
        return family_of(self.model if noisy is None else noisy.clean) == Symmetric(2)

    def _of_binary_triple(self, edge: Link, pair: Link) -> Expr:
        if not self._is_symmetric_binary or len(ends := set(edge) ^ set(pair)) != 2:
            raise self._no_closed_form()
        own, other, third = (
            sympy.factor(4 * self.model.joint_at(link, symbols())[0, 0] - 1)
            for link in (edge, pair, sorted(ends))
        )
        if (sign := self.ranges.sign(own**2 - other**2)) == -1:
            return sympy.S.Zero
        return binary_triple_rate(*map(self._size, (own, other, third)), edge_leads=sign == 1)

    def _size(self, correlation: Expr) -> Expr:
        """The absolute value of a product, factor by factor, so that known signs drop out."""
        sizes = []
        for base, power in (each.as_base_exp() for each in sympy.Mul.make_args(correlation)):
            base = -base if base.as_coeff_Add()[0] < 0 else base
            sizes.append(base**power if power.is_even else self.ranges.size(base) ** power)
        return sympy.Mul(*sizes)

    def _rest_of_path(self, inner: Link, outer: Link) -> list[list[int]] | None:
        """If ``inner`` lies on the path of ``outer`` in a Markov tree, the pieces beyond it."""
        path = None if self.model.markov_tree is None else self._forest.path(*outer)
        if path is None or not set(inner) <= set(path):
            return None
        start, stop = sorted(map(path.index, inner))
        return [piece for piece in (path[: start + 1], path[stop:]) if len(piece) > 1]

    def _acts_as_one_edge(self, pieces: list[list[int]]) -> bool:
        """Whether the rate depends on the rest of the path only through its total correlation."""
        commutes = "euclidean" if isinstance(self.family, Symmetric) else "unit-variance"
        return len(pieces) == 1 or self.method == commutes

    def _along(self, family: Family, path: list[int]) -> Expr:
        return family.along([self.parameters[link] for link in map(ordered, path, path[1:])])

    def _lead(self, mean: Expr, edge: Link, pair: Link) -> Expr:
        """``max(0, I_e - I_f)``, without the ``Max`` where the sign is known."""
        own, other = self._strength(edge), self._strength(pair)
        if mean.is_number:
            sign: int | None = 1 if mean.evalf(maxn=BEYOND_FLOATS) > sys.float_info.min else -1
        else:
            sign = None if own is None or other is None else self.ranges.sign(own - other)
        if sign is None:
            return sympy.Max(0, mean, evaluate=False)
        return mean if sign > 0 else sympy.S.Zero

    def _strength(self, link: Link) -> Expr | None:
        """The squared correlation of a pair, where that alone fixes its information."""
        joint = symbols().number(self.model.joint_at(link, symbols()))
        if self.model.is_gaussian:
            return joint[0, 1] ** 2
        if joint.shape == (2, 2) and not any(map(sympy.expand, (joint - joint[::-1, ::-1])[0])):
            return short(4 * joint[0, 0] - 1) ** 2
        return None

    def _no_closed_form(self) -> ValueError:
        methods = "'euclidean' or 'unit-variance'" if self.model.is_gaussian else "'euclidean'"
        return ValueError(
            "the exact rate has a closed form only on a Gaussian or symmetric tree, where the pair "
            "shares a node with the edge and continues its path, and for any three nodes of a "
            f"symmetric binary tree, noisy or not; use method={methods} for a formula, "
            "or method='exact' with numbers in place of the symbols"
        )
