"""The scores by which a rule may rank pairs, and the nodes on which each has a meaning."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from exponents.data.cells import listed
from exponents.data.columns import are_intervals
from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array
from exponents.models.distribution import States
from exponents.models.forest import Link

if TYPE_CHECKING:
    from exponents.models.empirical.distribution import EmpiricalDistribution

#: A score as users write it: a SymPy expression of ``Q``, for two node labels.
ScoreFunction: TypeAlias = Callable[["EmpiricalDistribution", Node, Node], object]
NamedScore: TypeAlias = Literal["information", "agreement", "sign", "product"]
Score: TypeAlias = NamedScore | ScoreFunction
NAMED_SCORES: tuple[NamedScore, ...] = ("information", "agreement", "sign", "product")


def require_meaning(score: object, is_gaussian: bool, states: States) -> None:
    """Refuse a named score for nodes on which it is not defined."""
    if score == "agreement" and is_gaussian:
        raise ValueError(
            "score='agreement' counts equal states, which measurements never have; take "
            "score='sign', or cut them into bins"
        )
    if score == "product" and not is_gaussian:
        raise ValueError(
            "raw products rank the pairs of a Gaussian model, but this is discrete; for two "
            "states take score='sign'"
        )
    if score == "sign" and (many := [node for node, own in states.items() if len(own) > 2]):
        raise ValueError(
            "score='sign' needs measurements or two states, but these nodes have more: "
            f"{listed(many)}; take score='agreement', or read data with family='gaussian' or bins=2"
        )


def state_codes(states: States, by_label: bool) -> list[Array]:
    """For each node, a code for each of its states. Two nodes agree where their codes are equal.

    States are matched by their order, or ``by_label``, where bins count as their ranks. Labels
    cannot rank nodes that fall into groups with none in common, so those are refused.
    """
    if not by_label:
        orders = {size: np.arange(size) for size in set(map(len, states.values()))}
        return [orders[len(labels)] for labels in states.values()]
    states = {
        node: tuple(range(len(own))) if are_intervals(own) else own for node, own in states.items()
    }
    codes: dict[Hashable, int] = {}
    alphabets = {
        labels: np.array([codes.setdefault(label, len(codes)) for label in labels], dtype=np.int64)
        for labels in dict.fromkeys(states.values())
    }
    left = {labels: node for node, labels in reversed([*states.items()]) if len(labels) > 1}
    reached = [left.popitem()] if left else []
    for labels, _ in reached:
        sharing = [other for other in left if not set(labels).isdisjoint(other)]
        reached += [(other, left.pop(other)) for other in sharing]
    if left:
        (labels, node), (others, other) = reached[0], left.popitem()
        raise ValueError(
            f"score='agreement' counts equal labels, but {node!r} ({listed(labels)}) and "
            f"{other!r} ({listed(others)}) share none; give them common labels, or for two "
            "states take score='sign'"
        )
    return [alphabets[labels] for labels in states.values()]


def spin_tables(codes: list[Array], positions: Sequence[int], links: list[Link]) -> list[Array]:
    """For each link, a table over ``positions``: 1 where its nodes agree, and else -1."""
    grids = np.meshgrid(*(codes[node] for node in positions), indexing="ij", copy=False)
    return [2 * (grids[positions.index(u)] == grids[positions.index(v)]) - 1 for u, v in links]
