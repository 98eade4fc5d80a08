"""Models to and from NetworkX graphs, and from pgmpy networks."""

import math
from typing import Any

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.ising.model import IsingModel
from exponents.models.joint_table import JointTable
from exponents.models.model import DiscreteModel, GaussianModel, Model
from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit


def to_networkx(model: Model) -> Any:
    """An undirected graph whose attributes `from_networkx` reads back."""
    import networkx as nx

    graph = nx.Graph(family=model.family)
    graph.add_nodes_from(model.nodes)
    graph.add_edges_from(model.edges)
    of_nodes, of_edges = _attributes(model)
    for name, values in of_nodes.items():
        nx.set_node_attributes(graph, values, name)
    for name, values in of_edges.items():
        nx.set_edge_attributes(graph, values, name)
    return graph


def _attributes(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    if isinstance(model, IsingModel):
        return {"field": model.fields}, {"coupling": model.couplings}
    of_nodes: dict[str, Any] = {"hidden": dict.fromkeys(model.hidden, True)}
    of_edges: dict[str, Any] = {}
    if isinstance(model, DiscreteModel):
        of_nodes["states"] = dict(model.states)
    if isinstance(model, GaussianModel):
        of_nodes["mean"] = dict(zip(model.nodes, model.means.tolist(), strict=True))
        of_nodes["scale"] = dict(zip(model.nodes, model.scales.tolist(), strict=True))
    if isinstance(model, GaussianTree):
        of_edges["correlation"] = model.correlations
    if isinstance(model, DiscreteTree):
        of_nodes["distribution"], of_edges["transition"] = model.roots, model.transitions
        of_edges["parent"] = {pair: pair[0] for pair in of_edges["transition"]}
    if not model.symbolic:
        of_edges["information"] = {pair: model.mutual_information(*pair) for pair in model.edges}
    return of_nodes, of_edges


def from_networkx(graph: Any) -> Model:
    """Build a model from a NetworkX graph; the attribute of its edges decides which.

    ================  =========================  ==========================================
    edge attribute    model                      other attributes
    ================  =========================  ==========================================
    ``correlation``   `GaussianTree`             ``mean``, ``scale``, ``hidden`` on nodes
    ``transition``    `DiscreteTree`             ``distribution`` on roots; ``states``,
                                                 ``hidden``; ``parent`` on undirected edges
    ``flip``          `DiscreteTree.symmetric`   ``hidden``; ``n_states`` on the graph
    ``coupling``      `IsingModel`               ``field`` on nodes
    ================  =========================  ==========================================

    Examples
    --------
    >>> import exponents as ex, networkx as nx
    >>> graph = nx.path_graph(3)
    >>> nx.set_edge_attributes(graph, 0.5, "correlation")
    >>> ex.from_networkx(graph) == ex.GaussianTree.chain([0.5, 0.5])
    True
    """
    import networkx as nx

    if not isinstance(graph, nx.Graph) or graph.is_multigraph():
        raise TypeError(f"expected a networkx Graph or DiGraph, not {type(graph).__name__}")

    def of_nodes(name: str) -> dict[Node, Any]:
        return nx.get_node_attributes(graph, name)

    kind, nodes = _edge_parameter(graph), list(graph)
    values = nx.get_edge_attributes(graph, kind)
    hidden = [node for node, is_hidden in of_nodes("hidden").items() if is_hidden]
    if kind == "coupling":
        return IsingModel(values, nodes=nodes, fields=of_nodes("field"))
    if kind == "correlation":
        means, scales = of_nodes("mean"), of_nodes("scale")
        return GaussianTree(values, nodes=nodes, means=means, scales=scales, hidden=hidden)
    if kind == "flip":
        size = graph.graph.get("n_states", 2)
        return DiscreteTree.symmetric(values, size, nodes=nodes, hidden=hidden)
    transitions = {_directed(graph, pair): matrix for pair, matrix in values.items()}
    roots, states = of_nodes("distribution"), of_nodes("states")
    return DiscreteTree(roots, transitions, nodes=nodes, states=states, hidden=hidden)


def _edge_parameter(graph: Any) -> str:
    """The one parameter that every edge carries; without edges, the nodes tell."""
    marks = {"correlation": "scale", "transition": "distribution", "coupling": "field"}
    if graph.number_of_edges():
        attributes = [found for *_, found in graph.edges(data=True)]
        kinds = [kind for kind in (*marks, "flip") if all(kind in found for found in attributes)]
    else:
        on_nodes = {name for _, found in graph.nodes(data=True) for name in found}
        kinds = [kind for kind, mark in marks.items() if mark in on_nodes]
    if len(kinds) != 1:
        raise ValueError(
            "all edges need one and the same of the attributes 'correlation', 'transition', "
            f"'flip' and 'coupling', but they share {' and '.join(map(repr, kinds)) or 'none'}"
        )
    return kinds[0]


def _directed(graph: Any, pair: Pair) -> Pair:
    if graph.is_directed():
        return pair
    attributes = graph.edges[pair]
    if "parent" not in attributes or attributes["parent"] not in pair:
        raise ValueError(f"edge {pair!r} needs the attribute 'parent', naming one of its ends")
    return pair if attributes["parent"] == pair[0] else (pair[1], pair[0])


def from_pgmpy(network: Any) -> DiscreteTree | JointTable:
    """Convert a pgmpy ``DiscreteBayesianNetwork``, keeping its node and state names.

    Where no node has two parents the result is a `DiscreteTree`, with the network's latent
    nodes hidden. Any other network becomes a `JointTable` over all its nodes, of at most 2**24
    cells, whose ``edges`` are its best tree.
    """
    cpds = getattr(network, "cpds", None)
    if cpds is None or not all(hasattr(cpd, "state_names") for cpd in cpds):
        raise TypeError(f"expected a pgmpy DiscreteBayesianNetwork, not {type(network).__name__}")
    network.check_model()
    nodes = list(network.nodes)
    by_node = {cpd.variable: cpd for cpd in cpds}
    states = {node: by_node[node].state_names[node] for node in nodes}
    tables = {(*cpd.variables[1:], cpd.variable): _conditional(cpd) for cpd in cpds}
    if all(len(family) <= 2 for family in tables):
        roots = {family[0]: table for family, table in tables.items() if len(family) == 1}
        transitions = {family: table for family, table in tables.items() if len(family) == 2}
        return DiscreteTree(roots, transitions, nodes=nodes, states=states, hidden=network.latents)
    cells = math.prod(map(len, states.values()))
    within_limit(cells, MAX_TABLE_CELLS, "table cells for a network that is not a tree")
    joint = np.ones([len(states[node]) for node in nodes])
    for family, table in tables.items():
        padded = table.reshape(table.shape + (1,) * (len(nodes) - len(family)))
        joint *= np.moveaxis(padded, range(len(family)), [nodes.index(node) for node in family])
    return JointTable(joint / joint.sum(), nodes=nodes, states=states)


def _conditional(cpd: Any) -> Array:
    """The node's probabilities along the last axis, with a file's rounding removed."""
    table = np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
    totals = table.sum(-1, keepdims=True)
    return table / np.where(np.abs(totals - 1) > 1e-12, totals, 1)
