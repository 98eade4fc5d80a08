"""Samples without which no decoder finds the subset: theorem 7.5 of the thesis, and its repair.

The nodes are renumbered at random. By Fano's inequality the samples must tell ``log C(d, k)`` nats
of the numbering, and one sample of P tells at most ``I_P = d H(M_P) - H(P)``, where ``M_P`` is the
mean of the nodes' margins. The theorem as printed has ``H(P)`` in its place, which is no bound.
"""

import functools
import math
from collections.abc import Hashable
from fractions import Fraction

import numpy as np
from scipy.special import entr

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.rounding import Rounded, rounding, settled
from exponents.topics.salient.exhaustive_decoder import log_subsets
from exponents.topics.salient.two_models import TwoModels


def fano_samples(models: TwoModels, k: int, error: float) -> float:
    """``((1 - error) log C(d, k) - h(error)) / (I_P + I_Q)``, rounded up."""
    needed = (1 - error) * log_subsets(len(models.nodes), k) - entr(error) - entr(1 - error)
    return _samples(needed, models, mixed=True)


def printed_samples(models: TwoModels, k: int, error: float) -> float:
    """``(1 - error) k log(d / k) / (H(P) + H(Q))``, rounded up."""
    return _samples((1 - error) * k * math.log(len(models.nodes) / k), models, mixed=False)


def _samples(needed: float, models: TwoModels, mixed: bool) -> float:
    """An int; infinite if a sample tells nothing, as all the nodes are alike in both models."""
    if needed <= 0:
        return 0
    orders = _state_orders(models.p)

    def told(xp: Namespace) -> Rounded:
        (p, p_mixed), (q, q_mixed) = (_entropies(x, orders, xp) for x in (models.p, models.q))
        size = len(models.nodes) + p_mixed + q_mixed
        return Rounded(p_mixed + q_mixed - p - q if mixed else p + q, 2 * rounding(xp) * size)

    trees = models.p.markov and models.q.markov
    work = sum(size**2 for size in models.p.sizes) if trees else models.p.cells
    nats = settled(told, work, insist=trees)
    if nats.value == nats.error == 0:
        return math.inf
    # Allowing for what rounding is left keeps the bound on its safe side.
    return math.ceil(Fraction(needed) / Fraction(str(nats.value + nats.error)))


def _state_orders(model: AlignedModel) -> list[list[int]]:
    """Each node's codes in the order of their labels, by which the nodes' states correspond."""

    @functools.cache
    def order(labels: tuple[Hashable, ...], size: int) -> list[int]:
        keys = [(0, x, "") if isinstance(x, int | float) else (1, 0, str(x)) for x in labels]
        return [*sorted(range(len(labels)), key=keys.__getitem__), *range(len(labels), size)]

    states = model.model.as_discrete().states
    return list(map(order, (states[node] for node in model.model.observed), model.sizes))


def _entropies(
    model: AlignedModel, orders: list[list[int]], xp: Namespace
) -> tuple[Scalar, Scalar]:
    """The entropy, and that of as many independent nodes with the mean margin."""
    if model.markov:
        pair = model.pair_tables(xp)
        tables = [pair(parent, node) for node, parent in enumerate(model.forest.parents.tolist())]
        entropy = _entropy(tables, xp) - _entropy([table.sum(1) for table in tables], xp)
        margins = [table.sum(0) for table in tables]
    else:
        entropy = _entropy([model.table(range(len(model)), xp)], xp)
        margins = [model.table([node], xp) for node in range(len(model))]
    margins = [margin[order] for margin, order in zip(margins, orders, strict=True)]
    add = math.fsum if xp is np else sum
    shares = [add(m[state] for m in margins if state < len(m)) for state in range(max(model.sizes))]
    return entropy, len(model) * _entropy([np.array(shares) / len(model)], xp)


def _entropy(tables: list[Array], xp: Namespace) -> Scalar:
    cells = np.concatenate(tables, axis=None)
    cells = cells[np.asarray(cells != 0)]
    return -(cells * xp.log(cells)).sum()
