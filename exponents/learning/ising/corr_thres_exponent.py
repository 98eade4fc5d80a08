"""The error exponent of correlation thresholding on a given model.

A pair's count of agreements is binomial, so by Cramér's theorem its mean product crosses a
threshold at the rate of a binary divergence. Only the weakest edge and the strongest non-edge can
attain the least of these rates, and the best threshold makes their two rates equal.
"""

import math
import sys
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.display.pictures import Mark, Picture
from exponents.display.text import joined, pair_text
from exponents.formulas.arithmetic import BEYOND_FLOATS, Arithmetic, Namespace, Scalar, precise
from exponents.formulas.information import table_divergence
from exponents.formulas.precision import FIRST_DIGITS, precisions
from exponents.formulas.resolution import float_unless_tiny
from exponents.models.ising.homogeneity import given_threshold
from exponents.models.ising.model import IsingModel, checked_ising
from exponents.models.ising.moments import mean_products
from exponents.models.model import Model
from exponents.models.parameters import exact_number
from exponents.results.result import Result, assumptions
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit
from exponents.runtime.workers import limits_blas


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ThresholdExponent(Result):
    """An exponent at a ``threshold``, with the ``pair`` likeliest to land on its wrong side."""

    heading: ClassVar[str] = "error exponent"
    model: IsingModel
    threshold: float
    pair: Pair

    @property
    def fault(self) -> str:
        wrong = "loses edge" if self.pair in self.model.edges else "adds non-edge"
        return joined([wrong, pair_text(self.pair)], " ")

    def details(self) -> list[str]:
        return [f"threshold {self.threshold:.6g}", joined(["likeliest error ", self.fault])]

    def columns(self) -> dict[str, object]:
        return {"threshold": self.threshold, "likeliest error": self.fault}

    def picture(self) -> Picture:
        mark = Mark(self.pair, "weak" if self.pair in self.model.edges else "rival", self.fault)
        return self.model.picture(marks=[mark])


class _CriticalPair(NamedTuple):
    """The weakest edge or the strongest non-edge, with the size of its mean product."""

    pair: Pair
    is_edge: bool
    size: Scalar

    def margin(self, threshold: Scalar) -> Scalar:
        """How far the pair lies on the right side of ``threshold``."""
        return self.size - threshold if self.is_edge else threshold - self.size


@limits_blas
def corr_thres_exponent(
    model: IsingModel,
    *,
    coupling_range: float | tuple[float, float] | None = None,
    threshold: float | None = None,
) -> ThresholdExponent:
    """The exact rate ``K`` in ``P(error) ~ exp(-n K)`` of `corr_thres` at a fixed threshold ``t``.

    A pair's count of agreements is binomial, so it crosses ``t`` at the rate
    ``D((1 + t)/2 || (1 + |C|)/2)``, where ``C`` is its exact correlation. ``K`` is the least of
    these, and is 0 if some pair already lies on the wrong side. A column that happens to be
    constant loses its edges, so ``K`` is also at most ``-log max P(x_u)`` for each joined node.

    Parameters
    ----------
    model : IsingModel
    coupling_range, threshold : optional
        As for `corr_thres`. By default, the threshold that gives this model its greatest ``K``.

    Returns
    -------
    ThresholdExponent
        In nats per sample, with its ``threshold`` and the ``pair`` likeliest to go wrong.

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3})
    >>> rate = ex.corr_thres_exponent(chain, threshold=0.2)
    >>> round(rate.value, 6), rate.pair in chain.edges
    (0.004476, True)
    """
    given = given_threshold(coupling_range, threshold)
    if len(checked_ising(model, "corr_thres_exponent").nodes) < 2:
        raise ValueError("an error exponent needs a model of at least two nodes")
    within_limit(len(model.nodes), MAX_DENSE_NODES, "nodes for corr_thres_exponent")
    critical, xp = _resolved_pairs(model, given)
    cut = _best_threshold(critical, xp) if given is None else xp.number(exact_number(given))
    # A given threshold that differs from a correlation only by its own rounding ties with it.
    tie = 0 if given is None else sys.float_info.epsilon * cut
    rates = [_crossing_rate(each, cut, xp) if each.margin(cut) > tie else 0 for each in critical]
    value, pair = float_unless_tiny(min(rates)), critical[rates.index(min(rates))].pair
    notes = assumptions(model)
    if model.edges and (frozen := _constant_column(model))[0] < value:
        value, pair, node = frozen
        notes += (f"column {node!r} is then constant",)
    found = {"model": model, "threshold": float(cut), "pair": pair, "notes": notes}
    return ThresholdExponent.point(value, "exact", "exact", unit="nats per sample", **found)


def as_ising(model: Model) -> IsingModel:
    """An Ising model itself, or the one equal to a binary tree with no impossible cell."""
    if model.markov_tree is None or model.hidden or not model.is_discrete:
        return checked_ising(model, "the exponent of corr_thres")
    model.require_numeric("the exponent of corr_thres")
    tree, xp = model.as_discrete_tree(), precise(model.resolving_digits)
    if (tree.sizes != 2).any() or not np.isfinite(tree.log_flat).all():
        raise ValueError("the exponent of corr_thres needs two states and no probability of 0")
    couplings, fields = {}, dict.fromkeys(tree.nodes, 0)
    for family in tree.forest.families():
        logs, labels = xp.log(tree.conditional_at(family[-1], xp)), [tree.nodes[i] for i in family]
        rises = logs[:, 1] - logs[:, 0]
        fields[labels[-1]] += rises.sum() / (2 * len(rises))
        if len(family) == 2:
            fields[labels[0]] += (logs[1].sum() - logs[0].sum()) / 4
            couplings[labels[0], labels[1]] = (rises[1] - rises[0]) / 4
    return IsingModel(couplings, nodes=tree.nodes, fields=fields).with_fit(tree.fit)


def _resolved_pairs(
    model: IsingModel, threshold: float | None
) -> tuple[list[_CriticalPair], Arithmetic]:
    """The critical pairs, in an arithmetic that holds the squares of their margins."""
    # No pair disagrees more rarely than a spin defies its field and all its neighbours.
    couplings, fields = np.abs(model.link_couplings.floats), np.abs(model.node_fields.floats)
    totals = fields + np.bincount(model.links.ravel(), couplings.repeat(2), len(fields))
    for xp in precisions(last=BEYOND_FLOATS + math.ceil(2 * totals.max() / math.log(10))):
        critical = _critical_pairs(model, xp)
        margins, least = _margins(critical, threshold), model.least_resolved(xp)
        gaps = [*margins, *(1 - each.size for each in critical)]
        if min(margins, default=0) <= -least or min(gaps) >= least:
            break
    else:  # The two sizes are equal, and the last digits of either are noise.
        if threshold is None:
            critical = [each._replace(size=critical[-1].size) for each in critical]
    fine = precise(FIRST_DIGITS if xp is np else 2 * xp.library.dps)
    return [each._replace(size=fine.number(each.size)) for each in critical], fine


def _margins(critical: list[_CriticalPair], threshold: float | None) -> list[Scalar]:
    """The differences that must be positive for the exponent to be."""
    if threshold is not None:
        return [each.margin(threshold) for each in critical]
    if not critical[-1].is_edge:
        return []
    return [critical[-1].margin(critical[0].size if len(critical) == 2 else 0)]


def _critical_pairs(model: IsingModel, xp: Namespace) -> list[_CriticalPair]:
    """The strongest non-edge and then the weakest edge, of those that the model has."""
    sizes, (first, second) = np.abs(mean_products(model, xp)), model.links.T
    critical = []
    if len(first):
        u, v = model.links[sizes[first, second].argmin()]
        critical.append(_CriticalPair(model.pair((u, v)), True, sizes[u, v]))
    sizes[first, second] = sizes[second, first] = -1
    np.fill_diagonal(sizes, -1)
    u, v = divmod(int(sizes.argmax()), len(sizes))
    if sizes[u, v] >= 0:
        critical.insert(0, _CriticalPair(model.pair((u, v)), False, sizes[u, v]))
    return critical


def _best_threshold(critical: list[_CriticalPair], xp: Arithmetic) -> Scalar:
    """Where the two crossing rates are equal, which is the point of Chernoff's information."""
    if len(critical) == 1:
        # Without non-edges the rate rises as the threshold falls, so take a negligible one.
        return critical[0].size * sys.float_info.epsilon if critical[0].is_edge else xp.number(1)
    low, high = (each.size for each in critical)
    if low >= high:
        return high
    disagreeing, agreeing = xp.log((1 - low) / (1 - high)), xp.log((1 + high) / (1 + low))
    return (disagreeing - agreeing) / (disagreeing + agreeing)


def _crossing_rate(critical: _CriticalPair, threshold: Scalar, xp: Arithmetic) -> Scalar:
    at_threshold, true = (np.array([1 - size, 1 + size]) / 2 for size in (threshold, critical.size))
    return table_divergence(at_threshold, true, xp)


def _constant_column(model: IsingModel) -> tuple[Scalar, Pair, Node]:
    """The least rate at which a joined node shows one spin only, an edge of it, and the node."""
    rarer = model.marginals().min(1)
    joined_nodes = np.unique(model.links)
    node = joined_nodes[rarer[joined_nodes].argmin()]
    rate = -math.log1p(-rarer[node])
    if rate < sys.float_info.min:
        tiny = joined_nodes[rarer[joined_nodes] < sys.float_info.min].tolist()
        log_rate, node = min((model.log_joint_at([each]).min(), each) for each in tiny)
        rate = float_unless_tiny(precise(FIRST_DIGITS).exp(log_rate))
    return rate, model.pair((node, min(model.neighbours[node]))), model.nodes[node]
