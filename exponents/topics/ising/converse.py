"""How few samples are too few for any learner, on average over ``G(d, c/d)``."""

import math

from scipy.special import xlog1py, xlogy

from exponents.models.ising.ensemble import checked_mean_degree
from exponents.probabilities.bracketing import first_enough
from exponents.results.probabilities import Probability, SampleSize
from exponents.runtime.checks import MAX_NODES, real_number, whole_number
from exponents.topics.ising.counting_bound import log_unnamed_probability

_NOTES = ("for any learner and any couplings, on average over the random graph",)
# A floor within this share of the target meets it: rounding must not push a lower bound up.
_ROUNDING = 1e-9


def ising_error_floor(d: int, mean_degree: float, n: int) -> Probability:
    """A lower bound on every learner's error, with ``n`` samples of ``d`` spins on ``G(d, c/d)``.

    A learner can output at most ``2^(n d)`` graphs, so it succeeds at most as often as one of the
    ``2^(n d)`` likeliest graphs is drawn.

    Parameters
    ----------
    d, mean_degree
        As for `IsingEnsemble`.
    n : int

    Returns
    -------
    Probability
        A bound, whose ``log10`` stays right where its value underflows.

    References
    ----------
    The explicit form of theorem 3 in Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40
    (2012).

    Examples
    --------
    >>> import exponents as ex
    >>> round(ex.ising_error_floor(100, 2, n=6).value, 4)
    0.9555
    """
    n = whole_number(n, "n", 0)
    floor = log_unnamed_probability(*_checked(d, mean_degree), n)
    return Probability.from_logs(floor, floor, 0.0, "bound", "strong converse", n=n, notes=_NOTES)


def ising_strong_converse(d: int, mean_degree: float, error: float = 0.05) -> SampleSize:
    """The least ``n`` at which `ising_error_floor` is at most ``error``: no learner needs fewer.

    It grows like ``(c/2) log2 d`` for any ``error`` below 1.

    Parameters
    ----------
    d, mean_degree
        As for `IsingEnsemble`.
    error : float

    Returns
    -------
    SampleSize
        A lower bound.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.ising_strong_converse(100, 2, error=0.05).value
    8
    """
    (d, mean_degree), error = _checked(d, mean_degree), real_number(error, "error", 0, 1)

    def enough(n: int) -> bool:
        return log_unnamed_probability(d, mean_degree, n) <= math.log(error) + _ROUNDING

    n = first_enough(enough, least=0)
    return SampleSize.lower_bound(n, "strong converse", error=error, notes=_NOTES)


def ising_weak_converse(d: int, mean_degree: float) -> SampleSize:
    """The samples needed for an error that tends to 0: ``n >= C(d, 2) H(c/d) / d``, ``H`` in bits.

    This is the entropy of the graph over the bits in one sample.

    Parameters
    ----------
    d, mean_degree
        As for `IsingEnsemble`.

    Returns
    -------
    SampleSize
        A lower bound, whose ``value`` is the formula's and need not be whole.

    References
    ----------
    Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), eq. 41.

    Examples
    --------
    >>> import exponents as ex
    >>> round(ex.ising_weak_converse(100, 2).value, 3)
    7.001
    """
    d, mean_degree = _checked(d, mean_degree)
    chance = min(mean_degree, d - mean_degree) / d
    n = abs(float(xlogy(chance, chance) + xlog1py(1 - chance, -chance))) * (d - 1) / math.log(4)
    notes = (*_NOTES, "for an error that tends to 0")
    return SampleSize.lower_bound(n, "weak converse", notes=notes)


def _checked(d: int, mean_degree: float) -> tuple[int, float]:
    d = whole_number(d, "d", 1, MAX_NODES)
    return d, checked_mean_degree(mean_degree, d)
