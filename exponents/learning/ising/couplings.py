"""Couplings and fields on a known graph, by logistic regression of each spin on its neighbours.

The two ends of a link each estimate its coupling, and count by their precision, so that a hub
relies on its leaves. The fields are then fitted with the couplings held fixed.

With gaps, a regression uses the rows that hold the node and all its neighbours. Where those are
few, as at a hub, the regressions only give a start to `maximise_with_gaps`, which uses every row.
"""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from exponents.formulas.arithmetic import Array
from exponents.formulas.elimination import neighbour_sets
from exponents.learning.ising.gap_likelihood import maximise_with_gaps
from exponents.learning.ising.spins import Spins
from exponents.models.ising.sampler import cell_numbers
from exponents.runtime.checks import SolverError

# A normal prior of standard deviation 4 keeps estimates finite where neighbours predict a spin
# without error. It weighs as much as a sixteenth of a row.
_PRIOR_PRECISION = 1 / 16
# Up to this many neighbours, rows are counted by their pattern.
_MAX_TABULATED_DEGREE = 12
# Multiplications in one Newton step of every node; this many take minutes.
_MAX_WORK = 10**12
_MAX_NEWTON_STEPS = 500
# Newton's method converges quadratically, so a step that moves no log-odds by more is the last.
_NEWTON_TOLERANCE = 1e-6
# Below this share of a node's rows, those without gaps in its neighbours are too few.
_ENOUGH_COMPLETE = 0.5


class _Regressions(NamedTuple):
    """The regressions of some nodes of one degree, which share the patterns of ``design``."""

    nodes: Array
    #: For each node, the rows of the links to its neighbours.
    link_rows: Array
    #: The neighbours' spins. A gap holds 0.
    design: Array
    #: How often each node is -1 and +1 in each pattern.
    downs: Array
    ups: Array


def fit_parameters(spins: Spins, links: Array) -> tuple[Array, Array]:
    """Each link's coupling and each node's field."""
    around = [sorted(others) for others in neighbour_sets(range(spins.d), links.tolist()).values()]
    if sum(len(others) ** 2 * (len(others) + spins.n) for others in around) > _MAX_WORK:
        raise ValueError(
            f"the threshold keeps {len(links):,} edges, too many to fit couplings to; raise it"
        )
    link_rows = {(u, v): row for row, (u, v) in enumerate(links.tolist())}
    link_rows |= {(v, u): row for (u, v), row in link_rows.items()}
    gappy = [node for node in range(spins.d) if _has_few_complete_rows(spins, node, around[node])]
    rest = sorted(set(range(spins.d)) - set(gappy))
    regressions = list(_regressions(spins, rest, around, link_rows))
    regressions += [_row_by_row(spins, node, around[node], link_rows) for node in gappy]
    totals, precisions = _coupling_evidence(regressions, len(links))
    couplings = totals / precisions
    fields, field_precisions = _fields(regressions, couplings, spins.d)
    if not gappy:
        return couplings, fields
    start, precisions = np.append(couplings, fields), np.append(precisions, field_precisions)
    return maximise_with_gaps(spins, links, start, precisions, _PRIOR_PRECISION)


def _has_few_complete_rows(spins: Spins, node: int, others: list[int]) -> bool:
    if not spins.has_gaps:
        return False
    complete = np.count_nonzero(spins.codes[[node, *others]].min(0) >= 0)
    return bool(complete < _ENOUGH_COMPLETE * spins.filled[node])


def _regressions(
    spins: Spins, nodes: list[int], around: list[list[int]], link_rows: dict[tuple[int, int], int]
) -> Iterator[_Regressions]:
    """The regressions of ``nodes``, each on the rows that hold all its neighbours."""
    by_degree = collections.defaultdict(list)
    for node in nodes:
        by_degree[len(around[node])].append(node)
    for degree, alike in by_degree.items():
        if degree > _MAX_TABULATED_DEGREE or 2**degree > spins.n:
            for node in alike:
                every = _row_by_row(spins, node, around[node], link_rows)
                held = every.design.all(1)
                yield every._replace(downs=every.downs * held, ups=every.ups * held)
            continue
        counts = np.array([_pattern_counts(spins, [*around[node], node]) for node in alike])
        patterns = np.arange(2**degree)[:, None] >> np.arange(degree)[::-1] & 1
        rows = np.array([[link_rows[u, v] for v in around[u]] for u in alike], dtype=int)
        yield _Regressions(np.array(alike), rows, 2 * patterns - 1, counts[:, ::2], counts[:, 1::2])


def _pattern_counts(spins: Spins, nodes: list[int]) -> Array:
    cells = cell_numbers(spins.codes.view(np.uint8), nodes)
    if spins.has_gaps:
        cells = cells[spins.codes[nodes].min(0) >= 0]
    return np.bincount(cells, minlength=2 ** len(nodes))


def _row_by_row(
    spins: Spins, node: int, others: list[int], link_rows: dict[tuple[int, int], int]
) -> _Regressions:
    own, codes = spins.codes[node, None], spins.codes[others].T
    design = (codes == 1).view(np.int8) - (codes == 0).view(np.int8)
    rows = np.array([[link_rows[node, other] for other in others]], dtype=int)
    downs, ups = (own == 0).view(np.int8), (own == 1).view(np.int8)
    return _Regressions(np.array([node]), rows, design, downs, ups)


def _coupling_evidence(regressions: list[_Regressions], link_count: int) -> Array:
    """For each link, the sum of its estimates times their precisions, and that of the latter."""
    evidence = np.zeros((2, link_count))
    for _, rows, design, downs, ups in regressions:
        with_field = np.column_stack([design, np.ones(len(design))])
        estimates, curvatures = _logistic(with_field, np.zeros(1), downs, ups)
        precisions = 1 / np.linalg.inv(curvatures).diagonal(axis1=1, axis2=2)[:, :-1]
        np.add.at(evidence[0], rows, precisions * estimates[:, :-1])
        np.add.at(evidence[1], rows, precisions)
    return evidence


def _fields(regressions: list[_Regressions], couplings: Array, d: int) -> Array:
    """Each node's field, and its precision."""
    found = np.empty((2, d))
    for nodes, rows, design, downs, ups in regressions:
        from_neighbours, constant = couplings[rows] @ design.T, np.ones((len(design), 1))
        fields, curvatures = _logistic(constant, from_neighbours, downs, ups)
        found[:, nodes] = fields.ravel(), curvatures.ravel()
    return found


def _logistic(design: Array, offsets: Array, downs: Array, ups: Array) -> tuple[Array, Array]:
    """Fit ``P(+1) = expit(2 (offset + design @ theta))`` to each row of counts; give curvatures."""
    theta = np.zeros((len(ups), design.shape[1]))
    prior = _PRIOR_PRECISION * np.eye(design.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        log_odds = 2 * (offsets + theta @ design.T)
        up, down = expit(log_odds), expit(-log_odds)
        slopes = 2 * (ups * down - downs * up) @ design - _PRIOR_PRECISION * theta
        curvatures = (design.T * (4 * up * down * (ups + downs))[:, None]) @ design + prior
        steps = np.linalg.solve(curvatures, slopes[..., None])[..., 0]
        # Over a change x of the log-odds the curvature grows at most exp(x) times, so a Newton
        # step shortened by log(1 + x) / x always gains.
        change = 2 * np.abs(steps @ design.T).max(1, keepdims=True) + np.finfo(float).tiny
        theta += steps * (np.log1p(change) / change)
        if change.max() < _NEWTON_TOLERANCE:
            return theta, curvatures
    raise SolverError("the logistic regression of a spin on its neighbours did not converge")
