"""Couplings and fields on a known graph, by logistic regression of each spin on its neighbours."""

import collections
from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from exponents.formulas.arithmetic import Array
from exponents.formulas.elimination import neighbour_sets
from exponents.learning.ising.spins import Spins
from exponents.models.ising.sampler import cell_numbers
from exponents.runtime.checks import SolverError

# A normal prior of standard deviation 4 keeps estimates finite where neighbours predict a spin
# without error. It weighs as much as a sixteenth of a row.
_PRIOR_PRECISION = 1 / 16
_MAX_TABULATED_DEGREE = 12
_MAX_WORK = 10**12


def fit_parameters(spins: Spins, links: Array) -> tuple[Array, Array]:
    """Each link's coupling and each node's field.

    The two ends of a link each estimate its coupling, and count by their precision, so that a hub
    relies on its leaves. The fields are then fitted with the couplings held fixed.
    """
    around = [sorted(others) for others in neighbour_sets(range(spins.d), links.tolist()).values()]
    if sum(len(others) ** 2 * (len(others) + spins.n) for others in around) > _MAX_WORK:
        raise ValueError(
            f"the threshold keeps {len(links):,} edges, too many to fit couplings to; raise it"
        )
    keys = links[:, 0] * spins.d + links[:, 1]
    order = np.argsort(keys)
    totals, precisions, groups = np.zeros(len(links)), np.zeros(len(links)), []
    for nodes, design, downs, ups in _regressions(spins, around):
        others = np.array([around[node] for node in nodes], dtype=int)
        own = np.minimum(nodes[:, None], others) * spins.d + np.maximum(nodes[:, None], others)
        rows = order[np.searchsorted(keys, own, sorter=order)]
        with_field = np.column_stack([design, np.ones(len(design))])
        estimates, curvatures = _logistic(with_field, np.zeros(1), downs, ups)
        weights = 1 / np.linalg.inv(curvatures).diagonal(axis1=1, axis2=2)[:, :-1]
        np.add.at(totals, rows, weights * estimates[:, :-1])
        np.add.at(precisions, rows, weights)
        groups.append((nodes, rows, design, downs, ups))
    couplings, fields = totals / precisions, np.empty(spins.d)
    for nodes, rows, design, downs, ups in groups:
        pulls = couplings[rows] @ design.T
        fields[nodes] = _logistic(np.ones((len(design), 1)), pulls, downs, ups)[0][:, 0]
    return couplings, fields


def _regressions(
    spins: Spins, around: list[list[int]]
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Nodes, the patterns of neighbours that they share, and their counts of -1 and +1 in each."""
    by_degree = collections.defaultdict(list)
    for node, others in enumerate(around):
        by_degree[len(others)].append(node)
    for degree, nodes in by_degree.items():
        if degree > _MAX_TABULATED_DEGREE or 2**degree > spins.n:
            for node in nodes:
                own, design = spins.codes[node, None], spins.codes[around[node]].T.view(np.int8)
                yield np.array([node]), 2 * design - 1, 1 - own, own
            continue
        cells = (cell_numbers(spins.codes, [*around[node], node]) for node in nodes)
        counts = np.array([np.bincount(each, minlength=2 << degree) for each in cells])
        patterns = np.arange(2**degree)[:, None] >> np.arange(degree)[::-1] & 1
        yield np.array(nodes), 2 * patterns - 1, counts[:, 0::2], counts[:, 1::2]


def _logistic(design: Array, offsets: Array, downs: Array, ups: Array) -> tuple[Array, Array]:
    """Fit ``P(+1) = expit(2 (offset + design @ theta))`` to each row of counts; give curvatures."""
    theta = np.zeros((len(ups), design.shape[1]))
    prior = _PRIOR_PRECISION * np.eye(design.shape[1])
    for _ in range(500):
        log_odds = 2 * (offsets + theta @ design.T)
        up, down = expit(log_odds), expit(-log_odds)
        slopes = 2 * (ups * down - downs * up) @ design - _PRIOR_PRECISION * theta
        curvatures = (design.T * (4 * up * down * (ups + downs))[:, None]) @ design + prior
        steps = np.linalg.solve(curvatures, slopes[..., None])[..., 0]
        # Over a change x of the log-odds the curvature grows at most exp(x) times, so a Newton
        # step shortened by log(1 + x) / x always gains.
        change = 2 * np.abs(steps @ design.T).max(1, keepdims=True)
        theta += steps * np.log1p(change + 1e-300) / (change + 1e-300)
        if change.max() < 1e-6:
            return theta, curvatures
    raise SolverError("the logistic regression of a spin on its neighbours did not converge")
