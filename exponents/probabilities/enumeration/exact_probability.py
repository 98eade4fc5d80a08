"""The exact probability of error of a small discrete model, by listing every type.

Chow-Liu sees only the counts of the cells, so the probability of error is the sum of the
multinomial probabilities of the counts on which it errs. With ``m`` possible cells there are
``C(n + m - 1, m - 1)`` of them.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import gammaln

from exponents.formulas.arithmetic import Array
from exponents.learning.thresholds import chance_level
from exponents.models.forest import Link
from exponents.models.scores import spin_tables, state_codes
from exponents.probabilities.enumeration.right_trees import right_trees
from exponents.probabilities.enumeration.type_sums import (
    CellMargins,
    Penalties,
    RightTrees,
    sum_errors,
)
from exponents.probabilities.setting import ChowLiuProblem
from exponents.probabilities.trials.count_keys import InformationKeys
from exponents.probabilities.truth import Truth
from exponents.rates.tied_trees import Edges, swaps
from exponents.results.probabilities import Probability
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map

MAX_SECONDS = 100.0
# Past these, the tables alone would be slow to lay out, however few the types.
_MAX_NODES = 12
_MAX_CELLS = 4096
_MAX_SAMPLES = 100_000
# Ctrl-C is heard between pieces.
_SECONDS_A_PIECE = 0.05
# The measured cost of one type of a crossover.
_CROSSOVER_NANOSECONDS = 25.0
# Far below every weight, and far enough from the least integer that differences do not overflow.
_CONSTANT_WEIGHT = -(2**62)


def enumerated_probability(problem: ChowLiuProblem, n: int) -> Probability:
    """The probability that Chow-Liu errs, or that a crossover happens, up to rounding."""
    seconds = enumeration_seconds(problem, n)
    if seconds == math.inf:
        raise ValueError(_refusal(problem, n))
    positions, crossover = _watched(problem), problem.crossover
    if crossover is None:
        pairs = list(itertools.combinations(positions, 2))
        trees = right_trees(problem.model.as_forest_model(), problem.wrong_edges) or []
        known = problem.constraints
        comparisons = [
            (tree, [swap for swap in swaps(tree, len(positions)) if known.allow(*swap)])
            for tree in trees
            if known.required <= tree and known.forbidden.isdisjoint(tree)
        ]
    else:
        pairs, comparisons = list(crossover), [(frozenset(crossover[:1]), [crossover])]
    table = problem.model.joint_at(positions)
    scale = InformationKeys(n, max(table.shape) if problem.penalised else 0)
    if problem.score == "information":
        cells = _cell_margins(table, positions, pairs, scale)
    else:
        cells = _agreement_margins(problem, pairs, n)
    piece = functools.partial(
        sum_errors,
        cells=cells,
        trees=_laid_out(comparisons, pairs, problem.ties),
        penalties=_penalties(problem, pairs, cells, scale, max(table.shape)),
    )
    log = _sum_in_pieces(piece, n, len(cells.slots), math.ceil(seconds / _SECONDS_A_PIECE))
    return Probability.from_logs(log, log, log, "exact", "exact", n=n)


def enumeration_seconds(problem: ChowLiuProblem, n: int) -> float:
    """Roughly the processor time of `enumerated_probability`; ``inf`` where it is refused."""
    model, positions = problem.model.as_discrete("method='exact'"), _watched(problem)
    if n > _MAX_SAMPLES or len(positions) > _MAX_NODES or model.table_cells(positions) > _MAX_CELLS:
        return math.inf
    if problem.score == "information":
        types = _type_count(n, int(np.count_nonzero(model.joint_at(positions))))
    else:
        pairs = problem.crossover or list(itertools.combinations(positions, 2))
        types = _type_count(n, len(_agreement_patterns(problem, pairs)[0]))
    if types > 1e9 * MAX_SECONDS or not _constants_are_covered(problem):
        return math.inf
    nanoseconds = _CROSSOVER_NANOSECONDS
    if problem.crossover is None:
        trees, size = right_trees(model.as_forest_model(), problem.wrong_edges), len(positions)
        if trees is None:
            return math.inf
        # Ties are common in a few samples, and settling one visits every subset of the edges.
        settling = 2**size * size / n**2
        nanoseconds = 3 * size**2 + len(trees) * (size + settling)
    seconds = types * nanoseconds * 1e-9
    return seconds if seconds <= MAX_SECONDS else math.inf


def _constants_are_covered(problem: ChowLiuProblem) -> bool:
    """Whether a constant column, which `chow_liu` leaves out, may as well take a false edge."""
    if not problem.penalised or problem.crossover is not None:
        return True
    truth = Truth(problem.model.as_forest_model())
    return truth.unique and truth.connected and not problem.constraints


def _refusal(problem: ChowLiuProblem, n: int) -> str:
    if len(problem.model.nodes) <= _MAX_NODES and not _constants_are_covered(problem):
        return (
            "where alphabets differ, method='exact' takes learner=chow_liu only with one right, "
            "connected tree and no constraints; use method='simulate'"
        )
    return (
        f"the enumeration of types is too large for {len(_watched(problem)):,} nodes at "
        f"n = {n:,} (the limit is about {MAX_SECONDS:g} seconds); use method='importance'"
    )


def _watched(problem: ChowLiuProblem) -> Sequence[int]:
    if problem.crossover is None:
        return range(len(problem.model.nodes))
    return sorted({*problem.crossover[0], *problem.crossover[1]})


def _type_count(n: int, cells: int) -> int:
    return math.comb(n + cells - 1, cells - 1)


def _laid_out(
    trees: list[tuple[Edges, list[tuple[Link, Link]]]], pairs: Sequence[Link], ties: str
) -> RightTrees:
    """Lay out each tree's (edge, non-edge) comparisons as indices into ``pairs``."""
    index = {pair: place for place, pair in enumerate(pairs)}
    lengths = np.array([len(comparisons) for _, comparisons in trees], dtype=np.int64)
    checks = np.zeros((len(trees), lengths.max(initial=0), 3), dtype=np.int64)
    for rows, (tree, comparisons) in zip(checks, trees, strict=True):
        for row, (edge, pair) in zip(rows, comparisons, strict=False):
            row[:] = index[pair], index[edge], sorted(tree).index(edge)
    return RightTrees(
        checks, lengths, max((len(tree) for tree, _ in trees), default=0), ties == "fail"
    )


def _cell_margins(
    table: Array, positions: Sequence[int], pairs: Sequence[Link], scale: InformationKeys
) -> CellMargins:
    states, width = np.argwhere(table > 0), max(table.shape)
    axes = np.array([[positions.index(node) for node in pair] for pair in pairs], dtype=np.int64)
    axes = axes.reshape(-1, 2)
    codes = np.hstack([states[:, axes[:, 0]] * width + states[:, axes[:, 1]], states])
    slots = np.unique(codes + width**2 * np.arange(codes.shape[1]), return_inverse=True)[1]
    slots = np.ascontiguousarray(slots.reshape(codes.shape))
    terms, origins = _cell_terms(table[table > 0], scale.n), np.zeros(slots.max() + 1, np.int64)
    return CellMargins(slots, axes + len(pairs), scale.entropy, *terms, origins)


def _agreement_patterns(problem: ChowLiuProblem, pairs: Sequence[Link]) -> tuple[Array, Array]:
    """The possible patterns of which pairs agree, and their probabilities. No more is needed."""
    model, positions = problem.model, _watched(problem)
    codes = state_codes(model.states, by_label=problem.score == "agreement")
    agree = np.reshape(spin_tables(codes, positions, list(pairs)), (len(pairs), -1)).T > 0
    table = model.joint_at(positions).ravel()
    patterns, kinds = np.unique(agree[table > 0], axis=0, return_inverse=True)
    return patterns, np.bincount(kinds.ravel(), table[table > 0])


def _agreement_margins(problem: ChowLiuProblem, pairs: Sequence[Link], n: int) -> CellMargins:
    """Each pair counts its disagreements and its agreements; one more margin stands for nodes."""
    patterns, probabilities = _agreement_patterns(problem, pairs)
    slots = np.column_stack([patterns, np.zeros(len(patterns), bool)]) + 2 * np.arange(
        len(pairs) + 1
    )
    origins, counts = np.zeros(2 * len(pairs) + 2, np.int64), np.arange(2 * n + 1)
    if problem.score == "sign":  # k^2 + (n - k)^2 rises with |2k - n|.
        terms = counts**2
    else:  # Only the counters of agreements reach past n.
        terms, origins[1::2] = np.maximum(counts - n, 0), n
    # A step in a count must outweigh the few units that settle a tie by order.
    terms *= len(pairs)
    ends = np.full((len(pairs), 2), len(pairs))
    return CellMargins(
        np.ascontiguousarray(slots), ends, terms, *_cell_terms(probabilities, n), origins
    )


def _cell_terms(probabilities: Array, n: int) -> tuple[Array, float]:
    """``log(p^k / k!)`` as integers, and their unit."""
    counts = np.arange(n + 1)
    terms = np.log(probabilities)[:, None] * counts - gammaln(counts + 1)
    # No type is less likely than one that puts every sample in the rarest cell.
    unit = max(-terms.min(), 1.0) / 2.0**62
    return np.rint(terms / unit).astype(np.int64), unit


def _penalties(
    problem: ChowLiuProblem,
    pairs: Sequence[Link],
    cells: CellMargins,
    scale: InformationKeys,
    most_states: int,
) -> Penalties:
    fixed = np.zeros(len(pairs), dtype=np.int64)
    if problem.ties == "order":
        fixed += [sorted(pairs).index(pair) for pair in pairs]
    levels, constant = np.zeros((0, 0), dtype=np.int64), _CONSTANT_WEIGHT - fixed
    if problem.penalised:
        states = np.maximum(np.arange(min(most_states, scale.n) + 1), 1)
        nats = chance_level(scale.n, len(problem.model.nodes), (states[:, None], states))
        levels = scale.in_units(nats)
    if problem.penalised and problem.crossover is None:
        edges = problem.model.links.tolist()
        constant -= [len(pairs) if list(pair) in edges else 0 for pair in pairs]
    firsts = np.append(cells.slots.min(axis=0), cells.slots.max() + 1)
    return Penalties(fixed, levels, constant, firsts)


def _sum_in_pieces(piece: Callable[[Array, int], float], n: int, cells: int, pieces: int) -> float:
    """The logarithm of the probability, from runs of consecutive types summed on threads."""
    types = _type_count(n, cells)
    length, log = -(-types // pieces), -math.inf
    runs = [range(start, min(start + length, types)) for start in range(0, types, length)]
    parts = ordered_map(lambda run: piece(_type_at(run.start, n, cells), len(run)), runs)
    with progress(types, "types") as advance:
        for run, part in zip(runs, parts, strict=True):
            log = np.logaddexp(log, part)
            advance(len(run))
    return float(log + gammaln(n + 1))


def _type_at(rank: int, n: int, cells: int) -> Array:
    """The counts at a given place in colexicographic order."""
    counts = np.zeros(cells, dtype=np.int64)
    for cell in range(cells - 1, 0, -1):
        while rank >= (block := _type_count(n, cell)):
            rank, n = rank - block, n - 1
            counts[cell] += 1
    counts[0] = n
    return counts
