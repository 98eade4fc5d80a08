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
            "correspond; fit both with states=pooled.states, where pooled is fitted to the rows of "
            "both groups, or give both the same cut points in bins="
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
    """A fitted tree, with a fraction of a sample in each state that only ``other`` has.

    Any other model, and a tree fitted with ``pseudocount=0``, is returned as it is.
    """
    fit = model.fit
    if fit is None or model.markov_tree is None or model.is_gaussian or other.is_gaussian:
        return model
    if not (count := fit.empty_count or fit.pseudocount):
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
        rows = tree.conditional_at(node)
        seen = np.ones(1) if parent < 0 else tree.margins[parent, : len(rows)]
        # This is what the fit itself would have given to the state, had it been declared.
        counts = np.outer(count / (1 + seen), np.ones(sizes[node]))
        counts[:, : tree.sizes[node]] = rows * fit.total
        if parent >= 0:
            # Nothing is known of the child of an unseen state, so it follows its own margin.
            margin = seen @ counts
            counts = np.vstack([counts, np.tile(margin, (sizes[parent] - len(rows), 1))])
        tables.append(normalised_rows(counts).ravel())
    flat = np.concatenate(tables)
    wider = DiscreteTree.from_arrays(tree.nodes, tree.forest, sizes, flat, states, tree.hidden)
    return wider.with_fit(model.fit)
