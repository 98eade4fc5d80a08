"""Sample sizes that are sufficient, and necessary, for finding the most divergent subset."""

import math
from typing import Any

import numpy as np
from scipy.special import betaln, entr, logsumexp

from exponents.formulas.arithmetic import Array
from exponents.probabilities.size_search import first_holding
from exponents.results.result import Result
from exponents.runtime.checks import SolverError, one_of, real_number
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.salient.decoder_errors import exponent_and_rivals, single_best
from exponents.topics.salient.error_exponent import Rival
from exponents.topics.salient.exhaustive_decoder import log_subsets, most_cells
from exponents.topics.salient.two_models import TwoModels, checked_size

_FORMS = ("bound", "thesis")


def salient_sufficient_samples(
    first: Any, second: Any, k: int, error: float = 0.05, *, method: str = "bound"
) -> Result:
    """Samples of each discrete model from which the exhaustive decoder errs at most at ``error``.

    ``method="bound"`` is proven for ``pseudocount=0``, by the method of types: the error is at most
    the sum over rivals ``T`` of ``C(n + m - 1, n)^2 exp(-n J_T)``, with ``m`` cells in the table of
    ``S`` and ``T`` together. ``method="thesis"`` is the scaling law as ``d`` grows, which ignores
    ``error``: ``n > max(r^(2 k), (k / C) log((d - k) / k))``, for ``r`` states and the exponent
    ``C``. `salient_sample_size` finds how many samples are really needed.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 7.65, and theorem 7.3 with its epsilon at 0.

    Examples
    --------
    >>> import exponents as ex
    >>> p, q = ex.DiscreteTree.chain([0.2, 0.25]), ex.DiscreteTree.chain([0.35, 0.25])
    >>> ex.salient_sufficient_samples(p, q, 2).value
    16101
    """
    error, method = real_number(error, "error", 0, 1), one_of(method, "method", _FORMS)
    models = TwoModels.read(first, second)
    exponent, rivals = exponent_and_rivals(models, k)
    if exponent.high == 0:
        single_best(models, k)
    if exponent.low == 0:
        raise SolverError("no positive lower limit on the error exponent could be proven")
    d, k = len(models.nodes), int(k)
    if method == "thesis":
        growth = k / exponent.low * math.log((d - k) / k) if k < d else 0
        n = math.floor(max(most_cells(models.p.sizes, k) ** 2, growth)) + 1 if k < d else 1
        notes = ("sufficient as n, d and k grow", *models.notes)
        return Result.point(n, "approximation", "scaling law", unit="samples", notes=notes)
    leader = {models.nodes.index(node) for node in exponent.nodes}
    n = _by_types(models.p.sizes, leader, rivals, error) if rivals else 1
    notes = (f"enough for an error of at most {error:g}", *models.notes)
    return Result(value=n, low=0, high=n, kind="bound", method="types", unit="samples", notes=notes)


def _by_types(sizes: list[int], leader: set[int], rivals: list[Rival], error: float) -> int:
    unions = (leader.union(rival.positions) for rival in rivals)
    cells = np.array([math.prod(sizes[node] for node in union) for union in unions], dtype=float)
    rates = np.array([rival.low for rival in rivals])

    def enough(n: int) -> bool:
        log_types = -np.log(n + cells) - betaln(n + 1.0, cells)
        return logsumexp(2 * log_types - float(n) * rates) <= math.log(error)

    # Each term is log-concave and starts at 1, so once below 1 it keeps falling.
    return first_holding(enough)


def salient_necessary_samples(
    first: Any, second: Any, k: int, error: float = 0.05, *, method: str = "bound"
) -> Result:
    """The samples of each discrete model below which every decoder errs more than ``error``.

    The error is averaged over a random renumbering of the nodes. By Fano's inequality,

        n >= ((1 - error) log C(d, k) - h(error)) / (I_P + I_Q),    I_P = d H(M_P) - H(P),

    where ``h`` is the binary entropy and ``M_P`` the mean of the nodes' margins.

    ``method="thesis"`` gives the printed ``(1 - error) k log(d / k) / (H(P) + H(Q))``. That is no
    bound: it takes a sample's entropy as if the numbering were known, and fails where the nodes
    are nearly constant.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 7.5 and appendix 7.E.

    Examples
    --------
    >>> import exponents as ex
    >>> fair = {node: [0.5, 0.5] for node in range(1000)}
    >>> p, q = ex.DiscreteTree(fair | {0: [0.6, 0.4]}, {}), ex.DiscreteTree(fair, {})
    >>> ex.salient_necessary_samples(p, q, 1).value
    317
    """
    error, method = real_number(error, "error", 0, 1), one_of(method, "method", _FORMS)
    models = TwoModels.read(first, second)
    d, k = len(models.nodes), checked_size(k, len(models.nodes))
    if not models.discrete:
        raise ValueError(
            "the necessary sample size rests on entropies, so it needs discrete models"
        )
    (p_entropy, p_mixed), (q_entropy, q_mixed) = _entropies(models.p), _entropies(models.q)
    if method == "thesis":
        n = (1 - error) * k * math.log(d / k) / max(p_entropy + q_entropy, 1e-300)
        notes = ("as printed, and not a valid bound for every model", *models.notes)
        return Result.point(math.ceil(n), "approximation", method, unit="samples", notes=notes)
    # Allowing for rounding in the difference keeps the bound on its safe side.
    leak = (p_mixed + q_mixed) * (1 + 1e-14) - p_entropy - q_entropy + 1e-300
    needed = (1 - error) * log_subsets(d, k) - entr(error) - entr(1 - error)
    n = max(0, math.ceil(needed / leak)) if needed > 0 else 0
    notes = ("for every decoder, averaged over renumberings of the nodes", *models.notes)
    return Result(
        value=n, low=n, high=math.inf, kind="bound", method="Fano", unit="samples", notes=notes
    )


def _entropies(side: Side) -> tuple[float, float]:
    """The entropy, and that of as many independent nodes with the mean margin."""
    margins: list[Array] = []
    if side.markov:
        pair, terms = side.pair_tables(np), []
        for node, parent in enumerate(side.forest.parents.tolist()):
            table = pair(parent, node)
            terms += [entr(table).sum(), -entr(table.sum(1)).sum()]
            margins.append(table.sum(0))
    else:
        terms = [entr(side.table(range(len(side)))).sum()]
        margins = [side.table([node]) for node in range(len(side))]
    by_state = ([m[state] for m in margins if state < len(m)] for state in range(max(side.sizes)))
    mean = np.array([math.fsum(shares) for shares in by_state]) / len(side)
    return math.fsum(terms), len(side) * float(entr(mean).sum())
