"""The conditions under which CorrThres and CMIT are consistent, and the samples that suffice."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Namespace, Scalar, precise, symbols
from exponents.formulas.precision import FIRST_DIGITS, precisions
from exponents.formulas.resolution import float_unless_tiny, least_resolved
from exponents.learning.ising.corr_thres_exponent import corr_thres_exponent
from exponents.models.ising.ensemble import IsingEnsemble, checked_mean_degree
from exponents.models.ising.homogeneity import correlation_gap, coupling_sizes
from exponents.models.ising.model import IsingModel, checked_ising
from exponents.models.parameters import exact_number
from exponents.results.probabilities import SampleSize
from exponents.results.scaling_law import ScalingLaw
from exponents.results.table import Table
from exponents.runtime.checks import one_of, real_number

# An exponent has ten sure digits, and its rounding must not pull an upper bound down.
_ROUNDING = 1e-10


class IsingCondition(NamedTuple):
    """The inequality ``left < right``, which ``statement`` spells out."""

    name: str
    statement: str
    left: float
    right: float
    #: ``right - left``, with its own digits where the two sides agree in all of theirs.
    margin: Scalar

    @property
    def holds(self) -> bool:
        return bool(self.margin > 0)

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        verdict = "holds" if self.holds else "fails"
        return f"{self.name} ({self.statement}) {verdict}: {self.left:.4g} against {self.right:.4g}"


class IsingConditions(Table):
    """A table of the conditions ``decay`` and ``homogeneity``; true if both hold."""

    def __init__(self, decay: IsingCondition, homogeneity: IsingCondition) -> None:
        self.decay, self.homogeneity = decay, homogeneity
        super().__init__(
            [(*each, "yes" if each else "no") for each in (decay, homogeneity)],
            columns=["condition", "statement", "left", "right", "margin", "holds"],
            digits=4,
        )

    def __bool__(self) -> bool:
        return self.decay.holds and self.homogeneity.holds


def ising_conditions(
    model: IsingModel | IsingEnsemble, *, mean_degree: float | None = None
) -> IsingConditions:
    """Check the two conditions of the guarantees, and show their margins.

    CMIT needs correlation decay, ``c tanh J_max < 1``. CorrThres also needs homogeneity,
    ``2 tanh^2 J_max < tanh J_min``. They concern typical random graphs: a particular graph with
    many short cycles can meet both and defeat either learner.

    Parameters
    ----------
    model : IsingModel or IsingEnsemble
        The couplings count by their size.
    mean_degree : float, optional
        The number ``c``. By default the ensemble's, or the graph's own mean degree.

    Returns
    -------
    Table
        It is true if both hold. Its ``decay`` and ``homogeneity`` have ``holds`` and ``margin``.

    Examples
    --------
    >>> import exponents as ex
    >>> conditions = ex.ising_conditions(ex.IsingEnsemble(100, 2, (0.1, 0.3)))
    >>> conditions.decay.holds, round(conditions.homogeneity.margin, 3)
    (True, -0.07)
    """
    degree, weakest, strongest = _summary(model)
    if mean_degree is not None:
        degree = checked_mean_degree(mean_degree, len(model.nodes))
    return IsingConditions(_decay(degree, strongest), _homogeneity(weakest, strongest))


def _decay(degree: float, strongest: float) -> IsingCondition:
    def terms(xp: Namespace) -> tuple[Scalar, Scalar]:
        c, coupling = _in(xp, degree), _in(xp, strongest)
        odds = xp.exp(-2 * coupling)  # This form of 1 - c tanh J holds where tanh J rounds to 1.
        return c - 1, 2 * c * odds / (1 + odds)

    left = degree * math.tanh(strongest)
    return IsingCondition("correlation decay", "c tanh J_max < 1", left, 1.0, _margin(terms))


def _homogeneity(weakest: float, strongest: float) -> IsingCondition:
    def terms(xp: Namespace) -> tuple[Scalar, Scalar]:
        return correlation_gap(_in(xp, weakest), _in(xp, strongest), xp)

    left, right = map(float, terms(np))
    return IsingCondition("homogeneity", "2 tanh^2 J_max < tanh J_min", left, right, _margin(terms))


def _in(xp: Namespace, value: float) -> Scalar:
    return value if xp is np else xp.number(exact_number(value))


def _margin(terms: Callable[[Namespace], tuple[Scalar, Scalar]]) -> Scalar:
    """The second term less the first, in as many digits as that takes."""
    for xp in precisions():
        first, second = terms(xp)
        least = least_resolved(xp) * abs(first)
        if abs(second - first) > max(least, sys.float_info.min if xp is np else 0):
            break
    return float(second - first) if xp is np else float_unless_tiny(second - first)


def ising_sufficient_samples(
    model: IsingModel | IsingEnsemble,
    error: float = 0.05,
    *,
    learner: str | Callable[..., object] = "corr_thres",
) -> SampleSize | ScalingLaw:
    """Samples that suffice in theory; `sample_size` finds how many are really needed.

    - CorrThres on a model: the proven bound ``log(d (d + 1) / error) / K``, with the exponent and
      best threshold of `corr_thres_exponent`.
    - CorrThres on an ensemble: the same with Hoeffding's ``K = g^2 / 8``, where ``g`` is the
      margin of homogeneity. It holds on all but a share of graphs that vanishes as ``d`` grows.
    - CMIT: the formula ``C log(d) / J_min^4``, for an error that tends to 0. The theorem leaves
      ``C`` open, so it stays a symbol.

    Raises ValueError, naming the condition, where the guarantee does not apply.

    Parameters
    ----------
    model : IsingModel or IsingEnsemble
    error : float
    learner : {"corr_thres", "cmit"}, or that function

    Returns
    -------
    SampleSize, or for CMIT a ScalingLaw

    References
    ----------
    Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), second remark on theorem 1.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.ising_sufficient_samples(ex.IsingEnsemble(100, 2, 0.3)).value
    6611
    >>> ex.ising_sufficient_samples(ex.IsingEnsemble(101, 2, 0.25), learner="cmit").value
    256*C*log(101)
    """
    error, conditions = real_number(error, "error", 0, 1), ising_conditions(model)
    name = one_of(getattr(learner, "__name__", learner), "learner", ("corr_thres", "cmit"))
    if (d := len(model.nodes)) < 2:
        raise ValueError("learning a graph needs at least two nodes")
    if name == "cmit":
        _, weakest, _ = _summary(model)
        faults = ["non-singularity (J_min > 0) fails: a coupling can be 0"] if weakest == 0 else []
        _require("CMIT", [conditions.decay], faults)
        return _cmit_scaling(d, weakest)
    # Each pair can cross the threshold on either side, and each column can stick at either spin.
    union = math.log(d * (d + 1)) - math.log(error)
    if (ensemble := _as_ensemble(model)) is None:
        return _proven_size(checked_ising(model, "a guarantee"), conditions, union, error)
    repels = ensemble.mixed or ensemble.coupling_range[0] < 0
    faults = ["ferromagnetism (J > 0) fails: some couplings are negative"] if repels else []
    _require("CorrThres", [conditions.decay, conditions.homogeneity], faults)
    n = _samples(union, precise(FIRST_DIGITS).number(conditions.homogeneity.margin) ** 2 / 8)
    method, notes = "Hoeffding, at the midpoint threshold", ("leaves out graphs with close cycles",)
    return SampleSize.point(n, "approximation", method, error=error, notes=notes)


def _as_ensemble(source: object) -> IsingEnsemble | None:
    return source if isinstance(source, IsingEnsemble) else None


def _summary(model: IsingModel | IsingEnsemble) -> tuple[float, float, float]:
    """``c``, ``J_min`` and ``J_max``."""
    if (ensemble := _as_ensemble(model)) is not None:
        return ensemble.mean_degree, *coupling_sizes(*ensemble.coupling_range)
    sizes = np.abs(checked_ising(model, "a guarantee").link_couplings.floats)
    degree = 2 * len(sizes) / len(model.nodes)
    return degree, float(sizes.min(initial=np.inf)), float(sizes.max(initial=0))


def _require(learner: str, conditions: list[IsingCondition], faults: list[str]) -> None:
    if failures := [str(each) for each in conditions if not each.holds] + faults:
        raise ValueError(f"{learner} has no guarantee here: {'; '.join(failures)}")


def _cmit_scaling(d: int, weakest: float) -> ScalingLaw:
    if weakest == math.inf:
        raise ValueError("the scaling depends on the weakest coupling, and this model has no edge")
    sympy = symbols().library
    constant = sympy.Symbol("C", positive=True)
    law = constant * sympy.log(d) / symbols().number(exact_number(weakest)) ** 4
    note = "sufficient as d grows, on typical random graphs; C is an open constant"
    return ScalingLaw.of(law, [constant], "samples", note)


def _proven_size(
    model: IsingModel, conditions: IsingConditions, union: float, error: float
) -> SampleSize:
    rate = corr_thres_exponent(model)
    if rate.value == 0:
        overlap = f"no threshold divides edges from non-edges (one that tries {rate.fault})"
        _require("CorrThres", [conditions.decay, conditions.homogeneity], [overlap])
    notes = (f"at threshold {rate.threshold:.6g}", *rate.notes)
    return SampleSize.upper_bound(
        _samples(union, rate.value), "Chernoff", low=1, error=error, notes=notes
    )


def _samples(union: float, rate: Scalar) -> int:
    """The ``n`` from which ``exp(union - n rate)`` is at most 1; it may be beyond floats."""
    xp = precise(FIRST_DIGITS)
    return int(xp.library.ceil(union * (1 + _ROUNDING) / xp.number(rate)))
