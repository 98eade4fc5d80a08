"""Where the counts of a discrete crossover are centred, and how widely they vary.

Near a tilt, the whitened tables ``y`` of the pair and the edge are normal under the model, and the
edge's lead ``n (I_edge - I_pair)`` is quadratic in them. Weighting by ``exp(-t * lead)`` leaves
them normal, and at the saddle point ``t`` the pair draws level with the edge on average.

Every array has one row per tilt. A tilt has four axes of one size: the pair's, then the edge's.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.probabilities.importance.proposals import row_products

# A direction with less variance than this is fixed, as the sum of a table is.
_NO_VARIANCE = 1e-14
# The multiplier is sought below this, to seven digits. It only shapes a proposal.
_LARGEST_MULTIPLIER, _BISECTIONS = 10.0, 25
# The expansion is local, so it may not move a cell by more than this factor.
_LARGEST_FACTOR = 5.0
_LEAST_EXCESS_VARIANCE = 1e-3


class QuadraticLead(NamedTuple):
    """The edge's lead as ``constant + slopes y + curvatures y^2 / 2``, with ``y`` white."""

    constant: Array
    slopes: Array
    curvatures: Array
    #: The mean of ``y`` under the model, where it is 0 under the tilt.
    model_means: Array
    #: Carries ``y`` to the change that it makes in the log of each cell of the two tables.
    scores: Array


def saddle_points(own: Array, tilts: Array, n: int, leads: Array) -> tuple[Array, Array]:
    """The mean of each crossover's counts, and the factor by which the pair's variance grows.

    ``own`` holds the model's tables, and ``leads`` the nats by which each edge may lead and lose.
    """
    size = tilts.shape[1]
    joint = tilts.reshape(len(tilts), size**2, size**2)
    lead = _quadratic_lead(own.reshape(joint.shape), joint, n)
    shifts, variances = _level_normal(lead, n * leads)
    centres = _moved(joint, np.einsum("lfy,ly->lf", lead.scores, shifts) / n**0.5)
    # One factor serves all directions, so the widest count most.
    excess = np.maximum(variances - 1, _LEAST_EXCESS_VARIANCE)
    spreads = 1 + (1 - 1 / size) * row_products(excess, excess) / excess.sum(axis=1)
    return centres.reshape(tilts.shape), spreads


def _both_tables(joint: Array) -> Array:
    """The cells of the pair's table, then those of the edge's."""
    return np.hstack([joint.sum(axis=2), joint.sum(axis=1)])


def _whitening(joint: Array) -> tuple[Array, Array]:
    """A root of the covariance of the two tables in one sample, and its inverse transposed."""
    means, blank = _both_tables(joint), np.zeros(joint.shape)
    moments = np.block([[blank, joint], [joint.mT, blank]]) + means[:, None] * np.eye(len(means.T))
    variances, axes = np.linalg.eigh(moments - means[:, None] * means[..., None])
    free = (variances > _NO_VARIANCE)[:, None]
    scales = np.sqrt(np.where(free, variances[:, None], 1))
    return axes * free * scales, axes * free / scales


def _quadratic_lead(own: Array, joint: Array, n: int) -> QuadraticLead:
    """Expand the lead around the tilts, along the axes on which its Hessian is diagonal."""
    (root, scores), means, blank = _whitening(joint), _both_tables(joint), np.zeros(joint.shape)
    (pair_slope, pair_hessian), (edge_slope, edge_hessian) = map(
        _information_derivatives, np.hsplit(means, 2)
    )
    gradient = np.hstack([-pair_slope, edge_slope])
    hessian = np.block([[-pair_hessian, blank], [blank, edge_hessian]])
    curvatures, axes = np.linalg.eigh(root.mT @ hessian @ root)
    root, scores = root @ axes, scores @ axes
    # The covariance of each cell with the model's log-likelihood ratio.
    ratio = joint * (log_or_zero(own) - log_or_zero(joint))
    covariances = _both_tables(ratio) - means * ratio.sum((1, 2))[:, None]
    return QuadraticLead(
        n * row_products(means, gradient),
        np.einsum("lf,lfy->ly", gradient, root) * n**0.5,
        curvatures,
        np.einsum("lf,lfy->ly", covariances, scores) * n**0.5,
        scores,
    )


def _level_normal(lead: QuadraticLead, wanted: Array) -> tuple[Array, Array]:
    """The means and variances of ``y`` under the weighting that makes the mean lead ``wanted``."""
    low = np.zeros(len(wanted))
    high = 1 / np.maximum(-lead.curvatures[:, 0], 1 / _LARGEST_MULTIPLIER)
    for _ in range(_BISECTIONS):
        t = (low + high) / 2
        variances = 1 / (1 + t[:, None] * lead.curvatures)
        means = (lead.model_means - t[:, None] * lead.slopes) * variances
        terms = lead.slopes * means + lead.curvatures * (means**2 + variances) / 2
        ahead = lead.constant + terms.sum(axis=1) > wanted
        low, high = np.where(ahead, t, low), np.where(ahead, high, t)
    return means, variances


def _moved(joint: Array, steps: Array) -> Array:
    """The joint tables, flattened, after these changes in the logs of the two tables' cells."""
    pair_steps, edge_steps = np.hsplit(steps, 2)
    change = pair_steps[..., None] + edge_steps[:, None]
    change -= row_products(steps, _both_tables(joint))[:, None, None]
    factors = np.clip(1 + change, 1 / _LARGEST_FACTOR, _LARGEST_FACTOR)
    return normalised_rows((joint * factors).reshape(len(joint), -1))


def _information_derivatives(cells: Array) -> tuple[Array, Array]:
    """The gradient and the Hessian of the information of flattened square tables."""
    size = round(cells.shape[1] ** 0.5)
    row, column = np.divmod(np.arange(size**2), size)
    gradient, hessian = np.zeros(cells.shape), np.zeros((*cells.shape, size**2))
    for sign, label in ((1, np.arange(size**2)), (-1, row), (-1, column)):
        alike = label[:, None] == label
        masses = cells @ alike
        gradient += sign * log_or_zero(masses)
        hessian += sign * alike / np.where(masses > 0, masses, np.inf)[:, None]
    return gradient, hessian


def log_or_zero(table: Array) -> Array:
    """The logarithm, with 0 in impossible cells."""
    return np.log(np.where(table > 0, table, 1))
