"""How fast the chance falls that CLThres keeps a false edge."""

import math

from exponents.models.model import Model
from exponents.results.result import Result, assumptions
from exponents.topics.forests.arguments import observed_model
from exponents.topics.forests.projection import projection_links


def overestimation_rate(model: Model) -> Result:
    """The rate ``c`` in ``P(CLThres keeps too many edges) ~ exp(-c n eps_n)``.

    It holds where ``eps_n -> 0`` and ``n eps_n / log n -> inf``. It is 1 for every forest with two
    or more parts, and infinite for a tree. The thesis places it between 1 and an open constant.
    But for an independent pair, ``D(Q || P) = I(Q) + D(Q_u || P_u) + D(Q_v || P_v)``, so a table
    with the true margins and information ``eps_n`` costs exactly ``eps_n``.

    Parameters
    ----------
    model : Model
        A tree or forest. Any other model is judged on the edges of its `forest_projection`.

    Returns
    -------
    Result
        Exact, in units of ``n eps_n``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 5.3 and eq. 5.46.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.overestimation_rate(ex.GaussianTree({(0, 1): 0.5}, nodes=range(3))).value
    1.0
    >>> ex.overestimation_rate(ex.GaussianTree.chain([0.5, 0.5])).value
    inf
    """
    links = projection_links(observed_model(model))
    varying = len(model.nodes)
    if model.is_discrete:  # A constant node never shows any information.
        varying = sum(int((model.joint([node]) != 0).sum()) > 1 for node in model.nodes)
    if varying - len(links) > 1:
        rate, note = (
            1.0,
            "the chance of a false edge falls like exp(-n eps_n), slower than any other error",
        )
    else:
        rate, note = math.inf, "no two varying nodes are apart, so no edge can be added"
    notes = (*assumptions(model), note)
    return Result.point(rate, "exact", "closed form", unit="times n eps_n", notes=notes)
