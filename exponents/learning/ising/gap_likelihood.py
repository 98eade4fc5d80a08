"""Couplings and fields of greatest pseudo-likelihood, where rows have gaps.

The objective is the sum, over the spins that were seen, of ``log P(x_u | the rest of the row)``,
plus the logarithm of a normal prior. Summing out a missing neighbour ``w`` adds the message
``atanh(tanh J tanh c)`` to the field on ``u``, where the cavity field ``c`` is what ``w`` feels
from everything else. That is exact unless the missing spins, with ``u``, close a cycle. Round a
triangle ``x_u`` would help to predict itself and inflate the couplings, so there it is taken out.

Messages between missing spins are passed a fixed number of times, from zero. The objective is
therefore a smooth function of the parameters alone, and it has a maximum, which L-BFGS finds.
Running belief propagation to a fixed point instead need not settle on strong cycles.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.ising.spins import Spins
from exponents.runtime.checks import SolverError
from exponents.runtime.kernels import inlined, kernel

# A spin is felt across one more missing spin than this. Longer runs of gaps are rare, and weak.
_PASSES = 3
# The search ends once no parameter, moved alone, is this many standard errors from its best.
_TOLERANCE = 1e-3
# With very many rows the rounding of the sum can end it sooner. This is still far below the noise.
_ACCEPTED = 0.02
_MAX_STEPS = 5_000
# L-BFGS remembers this many steps, which costs little beside a pass over the rows.
_MEMORY = 40
# A trial step may round the hyperbolic tangents to 1, whose inverse is infinite.
_NEARLY_ONE = 1 - 1e-15
_MESSAGES_AT_ONCE = 2**20

# The record of a message: its value, and its slopes in the coupling and in the cavity field.
_VALUE, _BY_COUPLING, _BY_CAVITY = range(3)


class _Arcs(NamedTuple):
    """Both directions of each link. Arc ``a`` runs along link ``a // 2``, against ``a ^ 1``."""

    sources: Array
    #: The triangles on arc ``a`` have the numbers from ``starts[a]`` up to ``starts[a + 1]``.
    starts: Array
    #: The arcs from each triangle's third node to the source of ``a``, and to its target.
    to_source: Array
    to_target: Array

    @classmethod
    def of(cls, links: Array) -> "_Arcs":
        sources, targets = links.ravel().tolist(), links[:, ::-1].ravel().tolist()
        into: dict[int, dict[int, int]] = {node: {} for node in sources}
        for arc, (source, target) in enumerate(zip(sources, targets, strict=True)):
            into[target][source] = arc
        starts, to_source, to_target = [0], [], []
        for source, target in zip(sources, targets, strict=True):
            thirds = into[source].keys() & into[target].keys()
            to_source += [into[source][third] for third in thirds]
            to_target += [into[target][third] for third in thirds]
            starts.append(len(to_source))
        return cls(*(np.array(part, np.int64) for part in (sources, starts, to_source, to_target)))


def maximise_with_gaps(
    spins: Spins, links: Array, start: Array, precisions: Array, prior_precision: float
) -> tuple[Array, Array]:
    """The couplings and the fields. ``start`` and its rough ``precisions`` list them so."""
    count, arcs = len(links), _Arcs.of(links)
    rows = np.ascontiguousarray((spins.codes == 1).T.view(np.int8) - (spins.codes == 0).T)
    steps = _whitening(spins, links, precisions)

    def loss(position: Array) -> tuple[float, Array]:
        parameters = start + steps @ position
        value, slopes = prior_precision * parameters @ parameters / 2, prior_precision * parameters
        for some in pieces(spins.n, len(parameters) + len(arcs.to_source), _MESSAGES_AT_ONCE):
            value += _add_rows(rows[some], arcs, parameters[:count], parameters[count:], slopes)
        return value, steps.T @ slopes

    options = {"gtol": _TOLERANCE, "ftol": 0, "maxiter": _MAX_STEPS, "maxcor": _MEMORY}
    found = optimize.minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
    if not np.abs(found.jac).max() <= _ACCEPTED:
        raise SolverError(
            "the fit of the couplings under these gaps did not converge; raise the threshold, "
            "or leave out the columns with the most gaps"
        )
    couplings, fields = np.split(start + steps @ found.x, [count])
    return couplings, fields


def _whitening(spins: Spins, links: Array, precisions: Array) -> sparse.csr_array:
    """Columns of nearly independent changes in the parameters, each of about a standard error.

    The fields at the ends of a link move with its coupling, so as to keep the mean spins.
    """
    means = 2 * spins.ups / np.maximum(spins.filled, 1) - 1
    places = len(links) + links.ravel(), np.repeat(np.arange(len(links)), 2)
    shifts = sparse.coo_array((-means[links[:, ::-1].ravel()], places), (len(precisions),) * 2)
    scales = sparse.diags_array(precisions**-0.5)
    return sparse.csr_array(scales + shifts @ scales)


@kernel
def _add_rows(rows: Array, arcs: _Arcs, couplings: Array, fields: Array, slopes: Array) -> float:
    """Minus the rows' log pseudo-likelihood, whose gradient is added to ``slopes``.

    ``rows`` holds spins, with 0 for a gap. ``felt[step]`` is the field on each node after a pass.
    The last pass runs over the ``outer`` arcs, to seen spins, and the others over ``inner`` ones.
    """
    sources, strengths, loss = arcs.sources, np.tanh(couplings), 0.0
    felt, by_felt = np.empty((_PASSES + 2, len(fields))), np.empty((_PASSES + 2, len(fields)))
    messages = np.zeros((_PASSES + 2, len(sources), 3))
    by_message, round_triangles = messages[:, :, 0].copy(), np.empty((len(arcs.to_source), 3))
    listed: Array = np.empty(len(sources), np.int64)
    for row in rows:
        for node in range(len(row)):
            felt[0, node] = fields[node]
        first_outer, last_inner = len(listed), -1
        for arc in range(len(sources)):
            felt[0, sources[arc ^ 1]] += couplings[arc // 2] * row[sources[arc]]
            if row[sources[arc]] == 0 and row[sources[arc ^ 1]] == 0:
                last_inner += 1
                listed[last_inner] = arc
            elif row[sources[arc]] == 0:
                first_outer -= 1
                listed[first_outer] = arc
        inner, outer = listed[: last_inner + 1], listed[first_outer:]
        _pass_inside(sources, strengths, inner, felt, messages, by_message)
        _pass_outward(row, arcs, couplings, strengths, outer, felt, messages, round_triangles)
        for node in range(len(row)):
            against = -2 * row[node] * felt[-1, node]
            lesser = np.exp(-abs(against)) if row[node] else 0.0
            loss += max(against, 0.0) + np.log1p(lesser)
            by_felt[-1, node] = -2 * row[node] * (1.0 if against > 0 else lesser) / (1 + lesser)
        _back_outward(row, arcs, outer, messages, round_triangles, by_felt, by_message, slopes)
        _back_inside(row, sources, inner, messages, by_felt, by_message, slopes)
    return loss


@inlined
def _message(strength: float, cavity: float) -> tuple[float, float, float]:
    """The record of ``atanh(strength tanh(cavity))``, where ``strength`` is ``tanh J``."""
    mean = np.tanh(cavity)
    product = _NEARLY_ONE * strength * mean
    gain = 1 / (1 - product**2)
    return np.arctanh(product), gain * mean * (1 - strength**2), gain * strength * (1 - mean**2)


@kernel
def _pass_inside(
    sources: Array, strengths: Array, inner: Array, felt: Array, messages: Array, by_message: Array
) -> None:
    """The passes among missing spins. They also clear ``by_message`` for the way back."""
    for step in range(1, _PASSES + 2):
        for node in range(felt.shape[1]):
            felt[step, node] = felt[0, node]
    for step in range(1, _PASSES + 1):
        for arc in inner:
            cavity = felt[step - 1, sources[arc]] - messages[step - 1, arc ^ 1, _VALUE]
            for part, value in enumerate(_message(strengths[arc // 2], cavity)):
                messages[step, arc, part] = value
            felt[step, sources[arc ^ 1]] += messages[step, arc, _VALUE]
            by_message[step, arc] = 0.0


@kernel
def _pass_outward(
    row: Array,
    arcs: _Arcs,
    couplings: Array,
    strengths: Array,
    outer: Array,
    felt: Array,
    messages: Array,
    round_triangles: Array,
) -> None:
    """The messages to seen spins, each without that spin's own effect on its missing neighbours."""
    sources, starts, to_source, to_target = arcs
    for arc in outer:
        spin = row[sources[arc ^ 1]]
        cavity = felt[_PASSES, sources[arc]] - couplings[arc // 2] * spin
        for triangle in range(starts[arc], starts[arc + 1]):
            side = to_source[triangle]
            if row[sources[side]] == 0:
                third = felt[_PASSES - 1, sources[side]] - messages[_PASSES - 1, side ^ 1, _VALUE]
                third -= couplings[to_target[triangle] // 2] * spin
                for part, value in enumerate(_message(strengths[side // 2], third)):
                    round_triangles[triangle, part] = value
                cavity += round_triangles[triangle, _VALUE] - messages[_PASSES, side, _VALUE]
        for part, value in enumerate(_message(strengths[arc // 2], cavity)):
            messages[-1, arc, part] = value
        felt[-1, sources[arc ^ 1]] += messages[-1, arc, _VALUE]


@kernel
def _back_outward(
    row: Array,
    arcs: _Arcs,
    outer: Array,
    messages: Array,
    round_triangles: Array,
    by_felt: Array,
    by_message: Array,
    slopes: Array,
) -> None:
    """The chain rule through `_pass_outward`; ``by_x`` is the slope of the loss in ``x``."""
    sources, starts, to_source, to_target = arcs
    for step in range(_PASSES + 1):
        for node in range(len(row)):
            by_felt[step, node] = 0.0
    for arc in outer:
        spin, by_value = row[sources[arc ^ 1]], by_felt[-1, sources[arc ^ 1]]
        by_cavity = by_value * messages[-1, arc, _BY_CAVITY]
        slopes[arc // 2] += by_value * messages[-1, arc, _BY_COUPLING] - by_cavity * spin
        by_felt[_PASSES, sources[arc]] += by_cavity
        for triangle in range(starts[arc], starts[arc + 1]):
            side = to_source[triangle]
            if row[sources[side]] == 0:
                by_third = by_cavity * round_triangles[triangle, _BY_CAVITY]
                slopes[side // 2] += by_cavity * round_triangles[triangle, _BY_COUPLING]
                slopes[to_target[triangle] // 2] -= by_third * spin
                by_felt[_PASSES - 1, sources[side]] += by_third
                by_message[_PASSES - 1, side ^ 1] -= by_third
                by_message[_PASSES, side] -= by_cavity


@kernel
def _back_inside(
    row: Array,
    sources: Array,
    inner: Array,
    messages: Array,
    by_felt: Array,
    by_message: Array,
    slopes: Array,
) -> None:
    """The chain rule through `_pass_inside`, and through the fields that every pass starts from."""
    for step in range(_PASSES, 0, -1):
        for arc in inner:
            by_value = by_felt[step, sources[arc ^ 1]] + by_message[step, arc]
            by_cavity = by_value * messages[step, arc, _BY_CAVITY]
            slopes[arc // 2] += by_value * messages[step, arc, _BY_COUPLING]
            by_felt[step - 1, sources[arc]] += by_cavity
            by_message[step - 1, arc ^ 1] -= by_cavity
    for node in range(len(row)):
        for step in range(1, _PASSES + 2):
            by_felt[0, node] += by_felt[step, node]
        slopes[len(sources) // 2 + node] += by_felt[0, node]
    for arc in range(len(sources)):
        slopes[arc // 2] += by_felt[0, sources[arc ^ 1]] * row[sources[arc]]
