"""The mean and variance of ``S_e - S_f``, from the definition of the information density."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr

from exponents.formulas.arithmetic import Array, symbols
from exponents.formulas.information import independent_part
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.runtime.checks import within_limit
from exponents.symbolic.shortening import factored, short

MAX_SYMBOLIC_CELLS = 10_000


class Moments(NamedTuple):
    """The mean ``I_e - I_f`` and the variance of a difference of information densities."""

    mean: Expr
    variance: Expr

    @property
    def half_snr(self) -> Expr:
        """``mean^2 / (2 variance)``: the Euclidean rate, where the mean is positive."""
        if self.mean == 0:
            return sympy.S.Zero
        return sympy.oo if self.variance == 0 else self.mean**2 / self.variance / 2

    def at(self, values: Mapping[Expr, Expr]) -> "Moments":
        """The moments with some symbols replaced."""
        return Moments(self.mean.xreplace(values), self.variance.xreplace(values))


def moments_at(model: Model, edge: Link, pair: Link, method: str = "euclidean") -> Moments:
    """The moments for two pairs of positions."""
    positions = list(dict.fromkeys([*edge, *pair]))
    rival = positions.index(pair[0]), positions.index(pair[1])
    if model.is_discrete:
        cells = model.as_discrete().table_cells(positions)
        within_limit(cells, MAX_SYMBOLIC_CELLS, "table cells in a formula")
        tables = [
            sympy.Array(model.joint_at(nodes, symbols()).tolist())
            for nodes in (edge, pair, positions)
        ]
        # Crossovers that differ only in the names of their symbols share one derivation.
        names = dict.fromkeys(x for table in tables for x in sympy.ordered(table.free_symbols))
        renamed = {name: _placeholder(index) for index, name in enumerate(names)}
        moments = _table_moments(*(table.xreplace(renamed) for table in tables), rival)
        return moments.at({placeholder: name for name, placeholder in renamed.items()})
    correlations = model.joint_at(positions, symbols())
    generic, moments = _gaussian_moments(len(positions), rival, method == "euclidean")
    values = {rho: sympy.sympify(correlations[cell]) for cell, rho in generic.items()}
    mean, variance = moments.at(values)
    return Moments(mean, short(variance))


@functools.cache
def _placeholder(index: int) -> Expr:
    return sympy.Dummy(f"p{index}", real=True)


def gaussian_density(rho: Expr, x: Expr, y: Expr) -> Expr:
    """``log p(x, y) - log p(x) - log p(y)`` for standard normals with correlation ``rho``."""
    joint = _log_normal(sympy.Matrix([[1, rho], [rho, 1]]), [x, y])
    return joint - _log_normal(sympy.eye(1), [x]) - _log_normal(sympy.eye(1), [y])


def _log_normal(covariance: sympy.Matrix, values: Sequence[Expr]) -> Expr:
    """The log-density, less the constant that cancels in every ratio."""
    vector, determinant = sympy.Matrix(values), covariance.det()
    form = (vector.T * covariance.adjugate() * vector)[0] / determinant
    return -sympy.log(determinant) / 2 - form / 2


@functools.cache
def _gaussian_moments(size: int, rival: Link, squares: bool) -> tuple[dict[Link, Expr], Moments]:
    """The moments for nodes (0, 1) against ``rival``, with a symbol for every correlation.

    Each density is a constant plus a form ``x' H x / 2`` of mean 0. By Isserlis' theorem two such
    forms have covariance ``tr(H C H' C) / 2``. Without ``squares``, ``H`` loses its diagonal.
    """
    generic = {(i, j): sympy.Dummy(real=True) for j in range(size) for i in range(j)}
    matrix = sympy.Matrix(size, size, lambda i, j: generic.get((min(i, j), max(i, j)), 1))
    x = sympy.symbols(f"x:{size}")
    means, forms = [], []
    for i, j in (0, 1), rival:
        density = gaussian_density(matrix[i, j], x[i], x[j])
        hessian = sympy.hessian(density, x)
        means.append(density.xreplace(dict.fromkeys(x, 0)))
        forms.append((hessian if squares else hessian - sympy.diag(*hessian.diagonal())) * matrix)
    own, other, shared = (
        factored((forms[i] * forms[j]).trace() / 2) for i, j in [(0, 0), (1, 1), (0, 1)]
    )
    mean = sympy.logcombine(2 * (means[0] - means[1]), force=True) / 2
    return generic, Moments(mean, own + other - 2 * shared)


@functools.lru_cache(maxsize=256)
def _table_moments(
    edge_table: sympy.Array, pair_table: sympy.Array, table: sympy.Array, rival: Link
) -> Moments:
    """The moments under ``table``, whose first two axes are the edge's."""
    edge, pair, joint = (np.array(each.tolist()) for each in (edge_table, pair_table, table))
    ratios = [_likelihood_ratios(edge), _likelihood_ratios(pair)]
    # A common factor, such as the 2 of a uniform binary margin, cancels in the difference.
    first = next(iter(ratios[0].values()))
    common = first.as_content_primitive()[0] if first.free_symbols else 1
    own, other = ({cell: ratio / common for cell, ratio in each.items()} for each in ratios)
    levels = [_masses((own[cell], edge[cell]) for cell in own)]
    levels.append(_masses((other[cell], pair[cell]) for cell in other))
    informations = [sum(p * sympy.log(ratio) for ratio, p in each.items()) for each in levels]
    mean = informations[0] - informations[1]
    both = _masses(
        ((own[cell[:2]], other[cell[rival[0]], cell[rival[1]]]), chance)
        for cell, chance in np.ndenumerate(joint)
        if cell[:2] in own and (cell[rival[0]], cell[rival[1]]) in other
    )
    if len(levels[0]) == len(levels[1]) == 2:
        return Moments(mean, _two_level_variance(levels[0], levels[1], both))
    square = sympy.Add(*(p * sympy.log(e / f) ** 2 for (e, f), p in both.items()))
    return Moments(mean, square - mean**2)


def _likelihood_ratios(table: Array) -> dict[tuple[int, ...], Expr]:
    """``P_uv / (P_u P_v)`` in every cell that can occur."""
    independent = independent_part(table)
    return {
        cell: short(chance / independent[cell])
        for cell, chance in np.ndenumerate(table)
        if short(chance) != 0
    }


def _masses(cells: Iterable[tuple[Expr, Expr]]) -> dict[Expr, Expr]:
    """The total probability of each value."""
    chances = defaultdict(list)
    for value, chance in cells:
        chances[value].append(chance)
    return {value: short(sympy.Add(*parts)) for value, parts in chances.items()}


def _two_level_variance(
    own: dict[Expr, Expr], other: dict[Expr, Expr], both: dict[Expr, Expr]
) -> Expr:
    """The variance where each density is a constant plus a step times an indicator."""
    (e0, p0), (e1, p1) = own.items()
    (f0, q0), (f1, q1) = other.items()
    step_e, step_f = sympy.log(e0 / e1), sympy.log(f0 / f1)
    covariance = short(both.get((e1, f1), 0) - p1 * q1)
    return p0 * p1 * step_e**2 + q0 * q1 * step_f**2 - 2 * step_e * step_f * covariance
