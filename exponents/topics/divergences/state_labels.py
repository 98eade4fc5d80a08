"""The states of two discrete models, where their labels differ."""

import sys
from collections.abc import Hashable

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.information import normalised_rows
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.model import DiscreteModel, Model


def common_states(q: DiscreteModel, p: DiscreteModel, node: Node) -> list[Hashable] | None:
    """The states of a node whose labels differ, or None where they go by position."""
    first, second = q.states[node], p.states[node]
    union = list(dict.fromkeys(first + second))
    if _are_bins(first) and _are_bins(second) and set(first) != set(second):
        raise ValueError(
            f"node {node!r} was cut into different bins in the two models, so their states do not "
            "correspond; fit the second to the first's bins with "
            "chow_liu(data, states=first.states), or give both the same cut points in bins="
        )
    # Only a model fitted to data may lack a state, which its sample happened not to show.
    complete = all(m.fit is not None or len(m.states[node]) == len(union) for m in (q, p))
    if complete and len(union) < len(first) + len(second):
        return union
    if len(first) == len(second) and tuple(range(len(first))) in (first, second):
        return None
    raise ValueError(
        f"node {node!r} has the states {first!r} in one model and {second!r} in the other; "
        "states are matched by label, so fit both with the same states="
    )


def _are_bins(states: tuple[Hashable, ...]) -> bool:
    pandas = sys.modules.get("pandas")  # Without it there are no intervals.
    return pandas is not None and isinstance(states[0], pandas.Interval)


def with_unseen_states(model: Model, other: Model) -> Model:
    """A fitted tree, with the share of an empty cell for each state that only ``other`` has.

    Any other model, and a tree fitted with ``pseudocount=0``, is returned as it is.
    """
    count = getattr(model.fit, "empty_count", 0) or getattr(model.fit, "pseudocount", 0)
    if not (count and model.markov_tree is not None and model.is_discrete and other.is_discrete):
        return model
    tree, theirs = model.as_discrete_tree(), other.as_discrete()
    states = dict(tree.states)
    for node in set(tree.nodes).intersection(theirs.observed):
        if states[node] != theirs.states[node]:
            states[node] = tuple(common_states(tree, theirs, node) or states[node])
    sizes = np.array([len(states[node]) for node in tree.nodes])
    if (sizes == tree.sizes).all():
        return model
    tables = []
    for node, parent in enumerate(tree.forest.parents.tolist()):
        rows, known = tree.conditional_at(node), tree.sizes[node]
        seen = np.ones(1) if parent < 0 else tree.margins[parent, : len(rows)]
        counts = np.zeros((1 if parent < 0 else sizes[parent], sizes[node]))
        counts[: len(rows), :known] = rows * np.maximum(model.fit.total * seen, count)[:, None]
        counts[: len(rows), known:] = count
        # Nothing is known of the child of an unseen state, so it follows its own margin.
        tables.append(normalised_rows(counts, counts.sum(0)).ravel())
    flat = np.concatenate(tables)
    wider = DiscreteTree.from_arrays(tree.nodes, tree.forest, sizes, flat, states, tree.hidden)
    return wider.with_fit(model.fit)
