"""Sample sizes that are sufficient, and necessary, for finding the most divergent subset."""

from exponents.models.model import Model
from exponents.results.probabilities import SampleSize
from exponents.runtime.checks import SolverError, one_of, real_number
from exponents.topics.salient.achievability import samples_by_types, scaling_law_samples
from exponents.topics.salient.converse import fano_samples, printed_samples
from exponents.topics.salient.decoder_errors import exponent_and_rivals
from exponents.topics.salient.two_models import TwoModels, checked_size

_FORMS = ("bound", "thesis")


def salient_sufficient_samples(
    first: Model, second: Model, k: int, error: float = 0.05, *, method: str = "bound"
) -> SampleSize:
    """Samples of each discrete model from which the exhaustive decoder errs at most at ``error``.

    ``method="bound"`` is proven for ``pseudocount=0``, by the method of types: the error is at most
    the sum over rivals ``T`` of ``C(n + m - 1, n)^2 exp(-n J_T)``, with ``m`` cells in the table of
    ``S`` and ``T`` together. ``method="thesis"`` is the scaling law as ``d`` grows, which ignores
    ``error``: ``n > max(r^(2 k), (k / C) log((d - k) / k))``, for ``r`` states and the exponent
    ``C``. `salient_sample_size` finds how many samples are really needed.

    Parameters
    ----------
    first, second : Model
        Two discrete models.
    k : int
        The size of the subset.
    error : float
    method : {"bound", "thesis"}

    Returns
    -------
    SampleSize
        An upper bound, or for ``"thesis"`` an approximation.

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
    exponent, rivals = exponent_and_rivals(models, k := checked_size(k, len(models.nodes)))
    if exponent.high == 0:
        models.single_best(k)
    if exponent.low == 0:
        raise SolverError("no positive lower limit on the error exponent could be proven")
    if method == "thesis":
        n = scaling_law_samples(models.p.sizes, k, exponent.low)
        notes = ("sufficient as n, d and k grow", *models.notes)
        return SampleSize.point(n, "approximation", "scaling law", notes=notes)
    leader = {models.nodes.index(node) for node in exponent.nodes}
    n = samples_by_types(models.p.sizes, leader, rivals, error) if rivals else 1
    return SampleSize.upper_bound(n, "types", error=error, notes=models.notes)


def salient_necessary_samples(
    first: Model, second: Model, k: int, error: float = 0.05, *, method: str = "bound"
) -> SampleSize:
    """The samples of each discrete model below which every decoder errs more than ``error``.

    The error is averaged over a random renumbering of the nodes. By Fano's inequality,

        n >= ((1 - error) log C(d, k) - h(error)) / (I_P + I_Q),    I_P = d H(M_P) - H(P),

    where ``h`` is the binary entropy and ``M_P`` the mean of the nodes' margins.

    ``method="thesis"`` gives the printed ``(1 - error) k log(d / k) / (H(P) + H(Q))``. That is no
    bound: it takes a sample's entropy as if the numbering were known, and fails where the nodes
    are nearly constant.

    Parameters
    ----------
    first, second : Model
        Two discrete models.
    k : int
        The size of the subset.
    error : float
    method : {"bound", "thesis"}

    Returns
    -------
    SampleSize
        A lower bound, or for ``"thesis"`` an approximation. It is infinite if no numbering of the
        nodes can be told from another.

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
    k = checked_size(k, len(models.nodes))
    if not models.discrete:
        raise ValueError(
            "the necessary sample size rests on entropies, so it needs discrete models"
        )
    if method == "thesis":
        n = printed_samples(models, k, error)
        notes = ("as printed, and not a valid bound for every model", *models.notes)
        return SampleSize.point(n, "approximation", method, error=error, notes=notes)
    notes = ("for every decoder, averaged over renumberings of the nodes", *models.notes)
    return SampleSize.lower_bound(fano_samples(models, k, error), "Fano", error=error, notes=notes)
