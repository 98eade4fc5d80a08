"""Linear programmes that show a case to be empty, so that its rate is infinite.

Each takes the conditions that are affine in one kind of variable, adds what every law obeys, and
maximises the amount by which the strict conditions hold. The variables are the shares of the cells;
the entropies of all sets of nodes, under Shannon's inequalities; or Gaussian correlations, under
cuts of the positive definite cone.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import linprog

from exponents.formulas.arithmetic import Array
from exponents.models.empirical.cell_classes import CellClasses
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.empirical.quantities import Correlation, Entropy, Information, SampleQuantity
from exponents.models.model import Model
from exponents.rates.sanov.cases import Case

# Strict conditions that can hold by no more than this, relative to their terms, cannot hold.
_LEAST_MARGIN = 1e-13
# Entropies of more nodes have too many sets.
_MOST_NODES = 6
_MOST_CUTS = 40


def is_shown_empty(model: Model, case: Case) -> bool:
    """Whether no law meets all the conditions, by one of the programmes."""
    if _breaks_shannon(model, _affine_in(case, Entropy, Information)):
        return True
    if model.is_gaussian:
        return _is_never_definite(_affine_in(case, Correlation))
    if not (linear := tuple(each for each in case if each.margin.is_linear)):
        return False
    classes = CellClasses(model.as_discrete(), EmpiricalEvent((linear,)))
    values = np.array([classes.linear_values(each.margin) for each in linear], dtype=float)
    total = np.append(np.ones(len(classes)), -1)
    margins = np.column_stack([values, np.zeros(len(linear))])
    return _interior_point(linear, margins, [total, -total], (0, 1)) is None


def _affine_in(case: Case, *kinds: type[SampleQuantity]) -> Case:
    return tuple(
        each
        for each in case
        if each.margin.is_affine
        and all(isinstance(quantity, kinds) for quantity in each.margin.quantities.values())
    )


def _rows(case: Case, row_of: Callable[[SampleQuantity], Array]) -> Array:
    """Each margin's coefficients, with its constant last, from those of its quantities."""
    rows = []
    for condition in case:
        constant, slopes = condition.margin.affine_form
        terms = [float(slopes[k]) * row_of(x) for k, x in condition.margin.quantities.items()]
        row = np.sum(terms, axis=0)
        rows.append(np.append(row[:-1], row[-1] + float(constant)))
    return np.array(rows)


def _interior_point(
    case: Case, margins: Array, laws: list[Array], bounds: tuple[float | None, float | None]
) -> Array | None:
    """Variables that meet the conditions and keep ``laws`` at least 0; None if there are none."""
    margins = margins / np.maximum(np.abs(margins).max(1, keepdims=True), np.finfo(float).tiny)
    relations = np.array([condition.relation for condition in case])
    rows = np.vstack([margins, -margins[relations == "=="], *laws])
    strict = np.zeros(len(rows))
    strict[: len(case)] = relations == ">"
    size = rows.shape[1] - 1
    goal, limits = np.append(np.zeros(size), -1), [*[bounds] * size, (0, 1)]
    found = linprog(goal, np.column_stack([-rows[:, :-1], strict]), rows[:, -1], bounds=limits)
    if found.success:
        return found.x[:-1] if found.x[-1] >= _LEAST_MARGIN else None
    is_infeasible = found.status == 2
    return None if is_infeasible else np.zeros(size)


def _breaks_shannon(model: Model, case: Case) -> bool:
    positions = EmpiricalEvent((case,)).positions
    if not case or len(positions) > _MOST_NODES:
        return False
    # The entropy of a set of nodes is the variable at its bit mask.
    basis = np.eye(2 ** len(positions) + 1)

    def entropy(*nodes: int) -> Array:
        return basis[sum(1 << positions.index(node) for node in nodes)]

    def row_of(quantity: SampleQuantity) -> Array:
        nodes = quantity.positions
        if isinstance(quantity, Entropy):
            return entropy(*nodes) - entropy(*nodes[quantity.size :])
        u, v, *given = nodes
        return entropy(u, *given) + entropy(v, *given) - entropy(*nodes) - entropy(*given)

    laws = [entropy(), -entropy()]
    for u, v in itertools.combinations(positions, 2):
        others = [node for node in positions if node not in (u, v)]
        laws += [row_of(Information((u, v, *given))) for given in _subsets(others)]
    for node in positions if model.is_discrete else ():
        for given in _subsets([other for other in positions if other != node]):
            states = (model.as_discrete().log_joint_at((node, *given)) > -np.inf).sum(0).max()
            conditional = row_of(Entropy((node, *given), 1))
            laws += [conditional, math.log(states) * basis[-1] - conditional]
    return _interior_point(case, _rows(case, row_of), laws, (None, None)) is None


def _subsets(nodes: list[int]) -> Iterator[tuple[int, ...]]:
    for size in range(len(nodes) + 1):
        yield from itertools.combinations(nodes, size)


def _is_never_definite(case: Case) -> bool:
    positions = EmpiricalEvent((case,)).positions
    if not case:
        return False
    pairs: list[tuple[int, ...]] = list(itertools.combinations(positions, 2))
    upper = np.triu_indices(len(positions), 1)
    basis, cuts = np.eye(len(pairs) + 1), list[Array]()
    margins = _rows(case, lambda quantity: basis[pairs.index(quantity.positions)])
    for _ in range(_MOST_CUTS):
        if (correlations := _interior_point(case, margins, cuts, (-1, 1))) is None:
            return True
        matrix = np.eye(len(positions))
        matrix[upper] = correlations
        sizes, axes = np.linalg.eigh(matrix, UPLO="U")
        if sizes[0] >= 0:
            break
        cuts.append(np.append(2 * np.outer(axes[:, 0], axes[:, 0])[upper], 1))
    return False
