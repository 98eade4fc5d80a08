"""The exact probability of error of a small discrete model, by listing every type.

Chow-Liu sees only the counts of the cells, so the probability of error is the sum of the
multinomial probabilities of the counts on which it errs. With ``m`` possible cells there are
``C(n + m - 1, m - 1)`` of them.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from exponents.formulas.arithmetic import Array
from exponents.learning.count_entropy import entropy_table
from exponents.models.forest import Link
from exponents.models.model import DiscreteModel, Model
from exponents.models.projection import Projected
from exponents.models.tree import Tree
from exponents.probabilities.enumeration.right_trees import right_trees
from exponents.probabilities.enumeration.type_sums import Answers, Tallies, sum_errors
from exponents.rates.tied_trees import Edges, swaps
from exponents.results.probabilities import Probability
from exponents.runtime.workers import ordered_map, progress

MAX_SECONDS = 100.0
_MAX_NODES = 12
_MAX_CELLS = 4096
_MAX_SAMPLES = 100_000
_SECONDS_A_PIECE = 0.05


def enumerated_probability(
    model: Model,
    n: int,
    *,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Link, Link] | None = None,
) -> Probability:
    """The probability that Chow-Liu errs, or that ``crossover`` happens, up to rounding."""
    seconds = enumeration_seconds(model, n, wrong_edges=wrong_edges, crossover=crossover)
    if seconds == math.inf:
        raise ValueError(_refusal(model, n, crossover))
    positions = _watched(model, crossover)
    if crossover is None:
        pairs = list(itertools.combinations(positions, 2))
        trees = right_trees(model, wrong_edges) or []
        answers = _answers(
            [(tree, list(swaps(tree, len(positions)))) for tree in trees], pairs, ties
        )
    else:
        pairs = list(crossover)
        answers = _answers([(frozenset(pairs[:1]), [crossover])], pairs, ties)
    tallies = _tallies(model.joint_at(positions), positions, pairs, n)
    log = _sum_in_pieces(tallies, answers, n, math.ceil(seconds / _SECONDS_A_PIECE))
    return Probability.from_logs(log, log, log, "exact", "exact", n=n)


def enumeration_seconds(
    model: Model,
    n: int,
    *,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Link, Link] | None = None,
) -> float:
    """Roughly the processor time of `enumerated_probability`; ``inf`` where it is refused."""
    if not _applies(model, crossover) or n > _MAX_SAMPLES:
        return math.inf
    positions = _watched(model, crossover)
    cells = _possible_cells(model, positions)
    if cells is None or (types := _type_count(n, cells)) > 1e9 * MAX_SECONDS:
        return math.inf
    nanoseconds = 25.0
    if crossover is None:
        trees = right_trees(model, wrong_edges)
        if trees is None:
            return math.inf
        size = len(positions)
        # Ties are common in a few samples, and settling one visits every subset of the edges.
        settling = 2**size * size / n**2
        nanoseconds = 3 * size**2 + len(trees) * (size + settling)
    seconds = types * nanoseconds * 1e-9
    return seconds if seconds <= MAX_SECONDS else math.inf


def _applies(model: Model, crossover: tuple[Link, Link] | None) -> bool:
    return isinstance(model, DiscreteModel) and (
        crossover is not None or (isinstance(model, Tree | Projected) and not model.hidden)
    )


def _refusal(model: Model, n: int, crossover: tuple[Link, Link] | None) -> str:
    if not isinstance(model, DiscreteModel):
        return "method='exact' lists types, so it needs a discrete model; use method='importance'"
    if not _applies(model, crossover):
        return "method='exact' needs a true tree with no hidden nodes; use method='simulate'"
    return (
        f"the enumeration of types is too large for {len(_watched(model, crossover)):,} nodes at "
        f"n = {n:,} (the limit is about {MAX_SECONDS:g} seconds); use method='importance'"
    )


def _watched(model: Model, crossover: tuple[Link, Link] | None) -> Sequence[int]:
    return range(len(model.nodes)) if crossover is None else sorted({*crossover[0], *crossover[1]})


def _possible_cells(model: Model, positions: Sequence[int]) -> int | None:
    """The number of cells of positive probability, or None for a table that is too large."""
    assert isinstance(model, DiscreteModel)
    if len(positions) > _MAX_NODES or math.prod(model.sizes[positions].tolist()) > _MAX_CELLS:
        return None
    return int(np.count_nonzero(model.joint_at(positions)))


def _type_count(n: int, cells: int) -> int:
    return math.comb(n + cells - 1, cells - 1)


def _answers(
    trees: list[tuple[Edges, list[tuple[Link, Link]]]], pairs: Sequence[tuple[int, ...]], ties: str
) -> Answers:
    """Lay out each tree's (edge, non-edge) comparisons as indices into ``pairs``."""
    index = {pair: place for place, pair in enumerate(pairs)}
    lengths = np.array([len(comparisons) for _, comparisons in trees], dtype=np.int64)
    checks = np.zeros((len(trees), lengths.max(initial=0), 3), dtype=np.int64)
    for rows, (tree, comparisons) in zip(checks, trees, strict=True):
        for row, (edge, pair) in zip(rows, comparisons, strict=False):
            row[:] = index[pair], index[edge], sorted(tree).index(edge)
    return Answers(
        checks, lengths, max((len(tree) for tree, _ in trees), default=0), ties == "fail"
    )


def _tallies(
    table: Array, positions: Sequence[int], pairs: Sequence[tuple[int, ...]], n: int
) -> Tallies:
    states, width = np.argwhere(table > 0), max(table.shape)
    axes = np.array([[positions.index(node) for node in pair] for pair in pairs], dtype=np.int64)
    axes = axes.reshape(-1, 2)
    codes = np.hstack([states[:, axes[:, 0]] * width + states[:, axes[:, 1]], states])
    slots = np.unique(codes + width**2 * np.arange(codes.shape[1]), return_inverse=True)[1]
    counts = np.arange(n + 1)
    terms = np.log(table[table > 0])[:, None] * counts - gammaln(counts + 1)
    # No type is less likely than one that puts every sample in the rarest cell.
    unit = max(-terms.min(), 1.0) / 2.0**62
    whole = np.rint(terms / unit).astype(np.int64)
    slots = np.ascontiguousarray(slots.reshape(codes.shape))
    return Tallies(slots, axes + len(pairs), entropy_table(n)[0], whole, unit)


def _sum_in_pieces(tallies: Tallies, answers: Answers, n: int, pieces: int) -> float:
    """The logarithm of the probability, from runs of consecutive types summed on threads."""
    types = _type_count(n, len(tallies.slots))
    length, log = -(-types // pieces), -math.inf
    piece = functools.partial(_sum_piece, tallies, answers, n)
    runs = [range(start, min(start + length, types)) for start in range(0, types, length)]
    with progress(types, "types") as advance:
        for run, part in zip(runs, ordered_map(piece, runs), strict=True):
            log = np.logaddexp(log, part)
            advance(len(run))
    return float(log + gammaln(n + 1))


def _sum_piece(tallies: Tallies, answers: Answers, n: int, run: range) -> float:
    return sum_errors(_type_at(run.start, n, len(tallies.slots)), len(run), tallies, answers)


def _type_at(rank: int, n: int, cells: int) -> Array:
    """The counts at a given place in colexicographic order."""
    counts = np.zeros(cells, dtype=np.int64)
    for cell in range(cells - 1, 0, -1):
        while rank >= (block := _type_count(n, cell)):
            rank, n = rank - block, n - 1
            counts[cell] += 1
    counts[0] = n
    return counts
