"""How much a sum over crossovers overstates their union."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from exponents.formulas.arithmetic import Array
from exponents.models.model import Model
from exponents.rates.minimisers import Tilt

# The share is wanted to a factor of 2, so these keep its cost to a fraction of a second: the
# log-likelihood ratios in all, the rows of the sample, and the crossovers that are looked at.
_SCORES = 3 * 10**5
_LEAST_ROWS, _MOST_ROWS = 1000, 10_000
_PROBED = 100


def double_counting(model: Model, tilts: Sequence[Tilt], shares: Array, n: int) -> float:
    """Roughly the share of the sum that counts a data set twice, as it holds two crossovers.

    Each crossover is taken as a normal tail event of the log-likelihood ratio of its minimiser.
    The moments of those ratios come from a fixed sample. ``shares`` weighs the crossovers.
    """
    if len(tilts) == 1:
        return 0.0
    rows = model.draw_codes(
        min(max(_SCORES // len(tilts), _LEAST_ROWS), _MOST_ROWS), np.random.default_rng(0)
    )
    if model.is_gaussian:
        rows = (rows - model.as_gaussian().means) / model.as_gaussian().scales
    scores = np.array([_score(model, tilt, rows[:, list(tilt.positions)]) for tilt in tilts])
    ratios = scores if model.is_gaussian else np.exp(scores)
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)
    quantiles = (np.arange(_PROBED) + 0.5) / _PROBED
    probed, counts = np.unique(np.searchsorted(np.cumsum(shares), quantiles), return_counts=True)
    # How far each probed minimiser carries the others' scores, as a share of their own move.
    own = np.maximum(np.einsum("ij,ij->i", ratios, scores), 1e-300)
    carried = ratios[probed] @ scores.T / own
    alike = np.clip(scores[probed] @ scores.T, -0.999, 0.999)
    distances = np.sqrt([2 * n * tilt.rate for tilt in tilts])
    # A tail event overshoots its boundary by about the reciprocal of its distance.
    overshoot = alike / np.maximum(distances[probed, None], 1)
    also = ndtr(((carried - 1) * distances + overshoot) / np.sqrt(1 - alike**2))
    also[np.arange(len(probed)), probed] = 0
    return float(np.average(np.log1p(also.sum(axis=1) / 2), weights=counts))


def _score(model: Model, tilt: Tilt, rows: Array) -> Array:
    """The log-likelihood ratio of a minimiser at each row; for Gaussians, a multiple of it."""
    joint = model.joint_at(tilt.positions)
    if model.is_gaussian:
        return np.einsum("ti,ti->t", rows @ np.subtract(*np.linalg.inv([joint, tilt.joint])), rows)
    cells = tuple(rows.T)
    return np.log(np.maximum(tilt.joint[cells] / joint[cells], 1e-9))
