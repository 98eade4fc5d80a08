"""Formulas for the exponents of other scores, and under required or forbidden edges."""

import itertools
from collections.abc import Callable, Iterator

import sympy
from sympy import Expr

from exponents.formulas.arithmetic import symbols
from exponents.formulas.cramer import product_variance, touching_product_rate, trinomial_half_snr
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Forest, Link, ordered
from exponents.models.model import ForestModel
from exponents.models.scores import spin_tables, state_codes
from exponents.runtime.checks import within_limit
from exponents.symbolic.least import Swap, least
from exponents.symbolic.ranges import Ranges
from exponents.symbolic.rates import MAX_SYMBOLIC_CROSSOVERS, MAX_SYMBOLIC_NODES, symbolic_rate


def ranked_exponent(
    model: ForestModel, score: str, constraints: EdgeConstraints, method: str
) -> tuple[Expr, Swap | None]:
    """The exponent of a named score, and its weakest swap if the symbols leave only one."""
    within_limit(len(model.nodes), MAX_SYMBOLIC_NODES, "nodes in a symbolic exponent")
    edges, forest = model.one_parameter_edges, model.forest
    # On a symmetric binary tree, signs have Chow-Liu's exact rates.
    if score == "information" or (score, method, edges and edges.states) == ("sign", "exact", 2):
        nearest = edges is not None and (method == "exact" or edges.states <= 2)
        return least_over(
            forest,
            constraints,
            lambda edge, pair: symbolic_rate(model, edge, pair, method),
            nearest,
        )
    rates = _LinearRates(model, score, method)
    if model.is_gaussian:
        nearest = edges is not None and all(min(forest.degrees[link]) == 1 for link in forest.links)
    else:
        # Beyond a required edge that mostly flips, a second one can restore the agreement.
        nearest = edges is not None and (score == "sign" or not constraints.required)
    return least_over(forest, constraints, rates.rate, nearest)


def least_over(
    forest: Forest,
    constraints: EdgeConstraints,
    rate: Callable[[Link, Link], Expr],
    nearest: bool = False,
) -> tuple[Expr, Swap | None]:
    """The least rate of the allowed swaps. With ``nearest``, rates rise as a path is extended."""
    every = _nearest_swaps(forest, constraints) if nearest else forest.swaps()
    most = MAX_SYMBOLIC_NODES**2 if nearest else MAX_SYMBOLIC_CROSSOVERS
    swaps = list(itertools.islice((swap for swap in every if constraints.allow(*swap)), most + 1))
    within_limit(len(swaps), most, "terms in a symbolic exponent")
    return least((rate(*swap), swap) for swap in swaps)


def _nearest_swaps(forest: Forest, constraints: EdgeConstraints) -> Iterator[Swap]:
    """The swaps whose path holds no shorter one of the same edge that is allowed."""
    for i, j in forest.links.tolist():
        blocked, seen = [(i, j)], {(i, j)}
        for ends in blocked:
            path = forest.path(*ends) or []
            for end, fixed in (ends, ends[::-1]):
                for further in set(forest.neighbours[end]) - set(path):
                    if (pair := ordered(further, fixed)) in seen:
                        continue
                    seen.add(pair)
                    if pair in constraints.forbidden:
                        blocked.append(pair)
                    elif _holds_no_allowed(forest, (i, j), pair, constraints):
                        yield (i, j), pair


def _holds_no_allowed(forest: Forest, edge: Link, pair: Link, constraints: EdgeConstraints) -> bool:
    path = forest.path(*pair) or []
    cut = max(map(path.index, edge))
    inner = set(itertools.starmap(ordered, itertools.product(path[:cut], path[cut:])))
    return inner - {edge, pair} <= constraints.forbidden


class _LinearRates:
    """The rates of `exponents.rates.rankings`, as formulas."""

    def __init__(self, model: ForestModel, score: str, method: str) -> None:
        self.model, self.score, self.method, self.ranges = model, score, method, Ranges.of(model)
        self._known: dict[tuple[Expr, ...], Expr] = {}

    def rate(self, edge: Link, pair: Link) -> Expr:
        moments = self._gaussian(edge, pair) if self.model.is_gaussian else self._spins(edge, pair)
        key = (*moments, sympy.Integer(len({*edge, *pair})))
        if key not in self._known:
            self._known[key] = self._of_moments(moments, touching=key[-1] == 3)
        return self._known[key]

    def _spins(self, edge: Link, pair: Link) -> list[Expr]:
        """The mean spins of the edge and the pair, and their mean product."""
        positions, model = sorted({*edge, *pair}), self.model.as_discrete()
        codes = state_codes(model.states, by_label=self.score == "agreement")
        own, other = spin_tables(codes, positions, [edge, pair])
        table = model.joint_at(positions, symbols())
        return [sympy.factor((table * spins).sum()) for spins in (own, other, own * other)]

    def _gaussian(self, edge: Link, pair: Link) -> list[Expr]:
        """The correlations of the edge and the pair, and what couples their products."""
        if len(positions := sorted({*edge, *pair})) > 3 and (self.method, self.score) != (
            "euclidean",
            "product",
        ):
            raise ValueError(
                f"with score={self.score!r}, a pair that shares no node with the edge has no "
                "closed form, and this model has one; put numbers in place of the symbols"
            )
        joint = symbols().number(self.model.joint_at(positions, symbols()))
        (i, j), (u, v) = (map(positions.index, link) for link in (edge, pair))
        if len(positions) == 3:
            return [joint[i, j], joint[u, v], joint[tuple({i, j} ^ {u, v})]]
        return [joint[i, j], joint[u, v], joint[i, u] * joint[j, v] + joint[i, v] * joint[j, u]]

    def _of_moments(self, moments: list[Expr], touching: bool) -> Expr:
        own, other, coupling = moments
        if self.score == "agreement":
            return self._signed_rate(own, other, coupling, touching, leads=False)
        if self.model.one_parameter_edges is not None:
            own, other, coupling = map(self._size, moments)
            return self._signed_rate(own, other, coupling, touching, leads=True)
        orientation = self.ranges.sign(own) or sympy.sign(own)
        rates = (
            self._signed_rate(
                orientation * own, s * other, s * orientation * coupling, touching, False
            )
            for s in (1, -1)
        )
        return least((rate, None) for rate in rates)[0]

    def _size(self, product: Expr) -> Expr:
        """The absolute value, factor by factor, so that known signs drop out."""
        powers = (each.as_base_exp() for each in sympy.Mul.make_args(sympy.factor(product)))
        return sympy.Mul(
            *(base**k if k.is_even else self.ranges.size(base) ** k for base, k in powers)
        )

    def _signed_rate(
        self, own: Expr, other: Expr, coupling: Expr, touching: bool, leads: bool
    ) -> Expr:
        """The rate at which the pair's mean reaches the edge's, which ``leads`` or may not."""
        if self.score == "sign" and self.model.is_gaussian:
            own, other, coupling = (2 * sympy.asin(x) / sympy.pi for x in (own, other, coupling))
        sign = 1 if leads else self.ranges.sign(own - other)
        if sign == -1:
            return sympy.S.Zero

        def positive(lead: Expr) -> Expr:
            return lead if sign else sympy.Max(0, lead, evaluate=lead.is_number)

        lead = sympy.factor(own - other)
        if self.score == "product" and self.method == "exact":
            rate = sympy.S(touching_product_rate(positive(lead), coupling, symbols()))
            return rate.replace(sympy.log, lambda x: sympy.log(1 + sympy.factor(x - 1)))
        if self.score == "product":
            covariance = coupling + own * other if touching else coupling
            return positive(lead) ** 2 / (
                2 * sympy.factor(product_variance(own, other, covariance))
            )
        if self.method != "exact":
            rate = sympy.factor(trinomial_half_snr(lead / 2, (1 - coupling) / 2))
            return rate if sign else sympy.Piecewise((rate, lead > 0), (0, True))
        behind, ahead = (sympy.factor((1 - coupling + s * lead) / 4) for s in (1, -1))
        return -sympy.log(1 - positive(sympy.sqrt(behind) - sympy.sqrt(ahead)) ** 2)
