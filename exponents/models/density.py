"""The information density of a pair of nodes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.labels import Pair, checked_pair
from exponents.formulas.arithmetic import Array, precise
from exponents.formulas.information import table_density
from exponents.models.model import Model, checked_model

# Below these, floats may underflow in a product of margins, or lose digits in the logarithm.
_SMALL_CELL, _SMALL_DENSITY = 1e-150, 1e-6


def information_density(
    model: Model, pair: Pair
) -> Array | Callable[[ArrayLike, ArrayLike], Array]:
    """The information density ``S = log P_uv / (P_u P_v)``, whose mean is ``I(X_u; X_v)``.

    Parameters
    ----------
    model : Model
    pair : tuple
        Two nodes ``(u, v)``.

    Returns
    -------
    ndarray or callable
        For a discrete model a table with one row per state of ``u``, holding ``-inf`` in cells of
        probability 0. For a Gaussian model a function of the values ``(x_u, x_v)``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), section 3.5.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.information_density(ex.DiscreteTree.chain([0.25]), (0, 1)).round(4)
    array([[ 0.4055, -0.6931],
           [-0.6931,  0.4055]])
    """
    positions, xp = checked_model(model).positions(checked_pair(pair)), model.arithmetic
    joint = model.joint_at(positions, xp)
    if model.is_discrete:
        return _table_density(model, positions, joint)
    rho, information = joint[0, 1], model.mutual_information(*pair)
    normal = model.as_gaussian()
    means, scales = normal.means[positions], normal.scales_at(positions, xp)

    def density(x_u: ArrayLike, x_v: ArrayLike) -> Array:
        u, v = (x_u - means[0]) / scales[0], (x_v - means[1]) / scales[1]
        return information + rho * (2 * u * v - rho * (u * u + v * v)) * xp.exp(2 * information) / 2

    return density


def _table_density(model: Model, positions: list[int], joint: Array) -> Array:
    if model.symbolic:
        return np.where(joint == 0, -np.inf, table_density(joint, model.arithmetic))
    if joint.min() > _SMALL_CELL:
        density = table_density(joint, np)
        if np.abs(density).min() > _SMALL_DENSITY:
            return density
    xp = precise(model.resolving_digits)
    joint = model.joint_at(positions, xp)
    return np.where(joint == 0, -np.inf, table_density(joint, xp)).astype(float)
