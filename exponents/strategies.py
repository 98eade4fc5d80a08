"""Hypothesis strategies for trees, to test conjectures about error exponents.

Needs the ``hypothesis`` extra. Parameters have three decimals, so that a counterexample can be
typed in again, and they shrink towards small trees with plain numbers. Every model is connected
and has strictly dependent edges. Compare results with `certainly_less`, never by their ``value``:
the value of a bracket is only an upper limit.
"""

import itertools
import math
from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np

from exponents.data.labels import Pair
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Link
from exponents.models.gaussian_tree import GaussianTree
from exponents.results.result import Result
from exponents.runtime.checks import MAX_NODES, real_number, whole_number
from exponents.runtime.extras import require

require("hypothesis", "hypothesis")

from hypothesis import strategies as st  # noqa: E402

__all__ = [
    "certainly_less",
    "correlations",
    "discrete_trees",
    "flips",
    "gaussian_trees",
    "symmetric_trees",
    "tree_shapes",
]

_STEPS = 1000
_MOST_STATES = 30

Built = TypeVar("Built", GaussianTree, DiscreteTree)
Row: TypeAlias = tuple[float, ...]


def tree_shapes(*, min_nodes: int = 3, max_nodes: int = 7) -> st.SearchStrategy[tuple[Link, ...]]:
    """Trees on the nodes 0 to ``d - 1``, as tuples of ``(parent, child)`` with parents first.

    Every shape can occur, and stars and chains are drawn more often than chance would give them.

    Parameters
    ----------
    min_nodes, max_nodes : int

    Returns
    -------
    hypothesis.strategies.SearchStrategy

    Examples
    --------
    >>> from exponents.strategies import tree_shapes
    >>> from hypothesis import given, settings
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(tree_shapes(min_nodes=4, max_nodes=4))
    ... def test_every_child_has_one_parent(edges):
    ...     assert [child for _, child in edges] == [1, 2, 3]
    >>> test_every_child_has_one_parent()
    """
    least = whole_number(min_nodes, "min_nodes", 2, MAX_NODES)
    most = whole_number(max_nodes, "max_nodes", least, MAX_NODES)

    def of_size(size: int) -> st.SearchStrategy[tuple[Link, ...]]:
        anywhere = st.tuples(*(st.integers(0, child - 1) for child in range(1, size)))
        star_or_chain = st.sampled_from([(0,) * (size - 1), tuple(range(size - 1))])
        parents = st.integers(0, 3).flatmap(lambda kind: anywhere if kind < 3 else star_or_chain)
        return parents.map(lambda chosen: tuple(zip(chosen, range(1, size), strict=True)))

    return st.integers(least, most).flatmap(of_size)


def correlations(
    *, min_correlation: float = 0.01, max_correlation: float = 0.99, signed: bool = True
) -> st.SearchStrategy[float]:
    """Correlations whose size lies between the limits; with ``signed``, of either sign.

    Parameters
    ----------
    min_correlation, max_correlation : float
    signed : bool

    Returns
    -------
    hypothesis.strategies.SearchStrategy

    Examples
    --------
    >>> from exponents.strategies import correlations
    >>> from hypothesis import given, settings
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(correlations(min_correlation=0.5))
    ... def test_edges_are_strong(rho):
    ...     assert 0.5 <= abs(rho) <= 0.99
    >>> test_edges_are_strong()
    """
    sizes = _decimals(min_correlation, max_correlation, "correlation")
    return st.builds(math.copysign, sizes, st.sampled_from([1, -1])) if signed else sizes


def flips(*, min_flip: float = 0.01, max_flip: float = 0.49) -> st.SearchStrategy[float]:
    """Flip probabilities between the limits.

    Parameters
    ----------
    min_flip, max_flip : float

    Returns
    -------
    hypothesis.strategies.SearchStrategy

    Examples
    --------
    >>> from exponents.strategies import flips
    >>> from hypothesis import given, settings
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(flips(max_flip=0.1))
    ... def test_flips_are_rare(flip):
    ...     assert 0.01 <= flip <= 0.1
    >>> test_flips_are_rare()
    """
    return _decimals(min_flip, max_flip, "flip")


def _decimals(least: float, most: float, name: str) -> st.SearchStrategy[float]:
    least, most = real_number(least, f"min_{name}", 0, 1), real_number(most, f"max_{name}", 0, 1)
    if least > most:
        raise ValueError(f"min_{name} must be at most max_{name}, but {least} > {most}")
    steps = st.integers(math.floor(least * _STEPS), math.ceil(most * _STEPS))
    return steps.map(lambda step: min(max(step / _STEPS, least), most))


def gaussian_trees(
    *,
    min_nodes: int = 3,
    max_nodes: int = 7,
    min_correlation: float = 0.01,
    max_correlation: float = 0.99,
    signed: bool = True,
) -> st.SearchStrategy[GaussianTree]:
    """Gaussian trees of any shape, with `correlations` on their edges.

    Parameters
    ----------
    min_nodes, max_nodes : int
    min_correlation, max_correlation : float
    signed : bool

    Returns
    -------
    hypothesis.strategies.SearchStrategy

    Examples
    --------
    >>> import exponents as ex
    >>> from exponents.strategies import gaussian_trees
    >>> from hypothesis import given, settings
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(gaussian_trees(max_nodes=4))
    ... def test_errors_decay(tree):
    ...     assert ex.error_exponent(tree).low > 0
    >>> test_errors_decay()
    """
    values = correlations(
        min_correlation=min_correlation, max_correlation=max_correlation, signed=signed
    )
    return _on_shapes(GaussianTree, values, min_nodes, max_nodes)


def symmetric_trees(
    *,
    min_nodes: int = 3,
    max_nodes: int = 7,
    n_states: int = 2,
    min_flip: float = 0.01,
    max_flip: float = 0.49,
) -> st.SearchStrategy[DiscreteTree]:
    """Symmetric discrete trees of any shape, with `flips` on their edges.

    Parameters
    ----------
    min_nodes, max_nodes : int
    n_states : int
    min_flip, max_flip : float

    Returns
    -------
    hypothesis.strategies.SearchStrategy

    Examples
    --------
    >>> from exponents.strategies import symmetric_trees
    >>> from hypothesis import given, settings
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(symmetric_trees(n_states=3))
    ... def test_margins_are_uniform(tree):
    ...     assert abs(tree.marginal(1) - 1 / 3).max() < 1e-12
    >>> test_margins_are_uniform()
    """
    size = whole_number(n_states, "n_states", 2, _MOST_STATES)
    values = flips(min_flip=min_flip, max_flip=max_flip).filter(lambda u: u != (size - 1) / size)
    return _on_shapes(
        lambda edges: DiscreteTree.symmetric(edges, size), values, min_nodes, max_nodes
    )


def _on_shapes(
    build: Callable[[dict[Pair, float]], Built],
    values: st.SearchStrategy[float],
    min_nodes: int,
    max_nodes: int,
) -> st.SearchStrategy[Built]:
    # Not ``st.fixed_dictionaries``, which shuffles its keys and so the order of the nodes.
    def on(shape: tuple[Link, ...]) -> st.SearchStrategy[Built]:
        drawn = st.tuples(*[values] * len(shape))
        return drawn.map(lambda parameters: build(dict(zip(shape, parameters, strict=True))))

    return tree_shapes(min_nodes=min_nodes, max_nodes=max_nodes).flatmap(on)


def discrete_trees(
    *,
    min_nodes: int = 3,
    max_nodes: int = 5,
    n_states: int | tuple[int, int] = (2, 3),
    min_probability: float = 0.01,
) -> st.SearchStrategy[DiscreteTree]:
    """Discrete trees of any shape, with any root distribution and transition matrices.

    Parameters
    ----------
    min_nodes, max_nodes : int
    n_states : int, or a pair of them
        The states of every node, or the least and the most that a node may have.
    min_probability : float
        The least entry of any row. With 0, cells may be empty and a node may copy its parent.

    Returns
    -------
    hypothesis.strategies.SearchStrategy

    Examples
    --------
    >>> from exponents.strategies import discrete_trees
    >>> from hypothesis import given, settings
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(discrete_trees(n_states=(2, 4)))
    ... def test_edges_carry_information(tree):
    ...     assert tree.mutual_information(*tree.edges[0]) > 0
    >>> test_edges_carry_information()
    """
    fewest, most = n_states if isinstance(n_states, tuple | list) else (n_states, n_states)
    fewest = whole_number(fewest, "n_states", 2, _MOST_STATES)
    most = whole_number(most, "n_states", fewest, _MOST_STATES)
    floor = math.ceil(round(real_number(min_probability, "min_probability") * _STEPS, 9))
    if not 0 <= floor * most < _STEPS:
        raise ValueError(
            f"min_probability must lie in [0, 1/{most}) for {most} states, not {min_probability}"
        )
    shapes = tree_shapes(min_nodes=min_nodes, max_nodes=max_nodes)

    @st.composite
    def trees(draw: st.DrawFn) -> DiscreteTree:
        shape = draw(shapes)
        sizes = [draw(st.integers(fewest, most)) for _ in range(len(shape) + 1)]
        root = draw(_distributions(sizes[0], floor).filter(lambda row: max(row) < 1))
        margins = [np.array(root)]
        transitions: dict[Pair, list[Row]] = {}
        for parent, child in shape:
            matrices = _dependent_matrices(margins[parent], _distributions(sizes[child], floor))
            transitions[parent, child] = draw(matrices)
            margins.append(margins[parent] @ transitions[parent, child])
        return DiscreteTree({0: root}, transitions)

    return trees()


def _distributions(size: int, floor: int) -> st.SearchStrategy[Row]:
    """The gaps between random cuts of the unit interval, each at least ``floor`` steps."""
    spare = _STEPS - size * floor

    def gaps(cuts: list[int]) -> tuple[float, ...]:
        ends = itertools.pairwise([0, *sorted(cuts), spare])
        return tuple((right - left + floor) / _STEPS for left, right in ends)

    return st.lists(st.integers(0, spare), min_size=size - 1, max_size=size - 1).map(gaps)


def _dependent_matrices(
    margin: np.ndarray, rows: st.SearchStrategy[Row]
) -> st.SearchStrategy[list[Row]]:
    """Transition matrices in which two parent states that can occur have different rows."""
    matrices = st.lists(rows, min_size=len(margin), max_size=len(margin))
    return matrices.filter(lambda matrix: len(set(itertools.compress(matrix, margin))) > 1)


def certainly_less(first: Result | float, second: Result | float, *, rtol: float = 1e-8) -> bool:
    """Whether the whole of ``first`` lies below the whole of ``second``, by more than rounding.

    To test ``a <= b``, assert ``not certainly_less(b, a)``: overlapping brackets then pass, and a
    failure is a true counterexample. Estimates are compared by their 95% intervals.

    Parameters
    ----------
    first, second : Result or float
    rtol : float
        The relative gap below which two limits count as equal.

    Returns
    -------
    bool

    Examples
    --------
    >>> import exponents as ex
    >>> from exponents.strategies import certainly_less
    >>> bracket = ex.Result(value=0.3, low=0.1, high=0.3, kind="bracket", method="search")
    >>> certainly_less(0.2, bracket), certainly_less(0.05, bracket)
    (False, True)
    """
    high = first.high if isinstance(first, Result) else first
    low = second.low if isinstance(second, Result) else second
    return bool(high < low) and (low == math.inf or low - high > rtol * max(abs(low), abs(high)))
