"""The error exponent of correlation thresholding on a given model."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize_scalar

from exponents.data.labels import Node, Pair
from exponents.display.pictures import Mark, Picture
from exponents.display.text import pair_text
from exponents.formulas.information import table_divergence
from exponents.models.ising.homogeneity import given_threshold
from exponents.models.ising.model import IsingModel, checked_ising
from exponents.results.result import Result, assumptions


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
        return f"{wrong} {pair_text(self.pair)}"

    def details(self) -> list[str]:
        return [f"threshold {self.threshold:.6g}", f"likeliest error {self.fault}"]

    def columns(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "likeliest error": self.fault}

    def picture(self) -> Picture:
        mark = Mark(self.pair, "weak" if self.pair in self.model.edges else "rival", self.fault)
        return self.model.picture(marks=[mark])


def corr_thres_exponent(
    model: IsingModel, *, coupling_range: Any = None, threshold: float | None = None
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

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3})
    >>> rate = ex.corr_thres_exponent(chain, threshold=0.2)
    >>> round(rate.value, 6), rate.pair in chain.edges
    (0.004476, True)
    """
    cut = given_threshold(coupling_range, threshold)
    critical = _critical_pairs(checked_ising(model, "corr_thres_exponent"))

    def least_rate(cut: float) -> tuple[float, Pair]:
        rates = []
        for pair, is_edge, agreement in critical:
            margin = (agreement[1] - agreement[0] - cut) * (1 if is_edge else -1)
            at_cut = np.array([1 - cut, 1 + cut]) / 2
            rates.append((table_divergence(at_cut, agreement, np) if margin > 0 else 0.0, pair))
        return min(rates, key=lambda each: each[0])

    if cut is None:
        sizes = {is_edge: float(np.ptp(agreement)) for _, is_edge, agreement in critical}
        low, high = sizes.get(False, 0.0), sizes.get(True, 1.0)
        cut = high
        if low < high:
            search = {"bounds": (low, high), "options": {"xatol": 1e-12 * (high - low)}}
            cut = float(minimize_scalar(lambda t: -least_rate(t)[0], **search).x)
    (value, pair), notes = least_rate(cut), assumptions(model)
    if model.edges and (frozen := _constant_column(model))[0] < value:
        value, pair, node = frozen
        notes += (f"column {node!r} is then constant",)
    found = {"model": model, "threshold": cut, "pair": pair, "notes": notes}
    return ThresholdExponent.point(value, "exact", "exact", unit="nats a sample", **found)


def _constant_column(model: IsingModel) -> tuple[float, Pair, Node]:
    """The least rate at which a joined node shows one spin only, an edge of it, and the node."""
    rarer = model.marginals().min(1)[model.links]
    row, end = divmod(rarer.argmin(), 2)
    pair = model.pair(model.links[row])
    return -math.log1p(-rarer[row, end]), pair, pair[end]


def _critical_pairs(model: IsingModel) -> list[tuple[Pair, bool, Any]]:
    """The strongest non-edge and the weakest edge, with the chances of ``x_u x_v``, rarer first."""
    if len(model.nodes) < 2:
        raise ValueError("an error exponent needs a model of at least two nodes")
    sizes, (first, second) = np.abs(model.correlations()), model.links.T
    links = [(model.links[sizes[first, second].argmin()], True)] if len(first) else []
    sizes[first, second] = sizes[second, first] = -1
    np.fill_diagonal(sizes, -1)
    if sizes.max() >= 0:
        links.insert(0, (np.array(divmod(sizes.argmax(), len(sizes))), False))
    critical = []
    for link, is_edge in links:
        table = model.joint_at(link.tolist())
        agreement = np.sort([table.trace(), table[::-1].trace()])
        if agreement[0] == 0:
            raise ValueError(f"the pair {model.pair(link)!r} is too strongly coupled for floats")
        critical.append((model.pair(link), is_edge, agreement))
    return critical
