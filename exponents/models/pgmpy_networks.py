"""Models to and from the Bayesian networks of pgmpy."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, precise
from exponents.formulas.information import normalised_rows
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian import Gaussian
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.joint_table import JointTable
from exponents.models.model import GaussianModel, Model
from exponents.models.parameters import Parameter
from exponents.runtime.checks import MAX_DENSE_NODES, MAX_TABLE_CELLS, within_limit
from exponents.runtime.extras import require
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

# Below this share of unexplained variance, a float correlation has lost four of its digits.
_SMALL_RESIDUAL = 1e-4


@limits_blas
def from_pgmpy(network: "DiscreteBayesianNetwork | LinearGaussianBayesianNetwork") -> Model:
    """Convert a discrete or linear Gaussian Bayesian network, keeping its node and state names.

    Parameters
    ----------
    network : pgmpy.models.DiscreteBayesianNetwork or LinearGaussianBayesianNetwork

    Returns
    -------
    Model
        Where no node has two parents, a `DiscreteTree` or a `GaussianTree`, with the network's
        latent nodes hidden. Otherwise a `JointTable` of at most 2**24 cells or a `Gaussian`, over
        all the nodes, whose ``edges`` are its best tree.

    Examples
    --------
    >>> import exponents as ex
    >>> network = ex.GaussianTree.chain([0.6, 0.8]).to_pgmpy()  # doctest: +SKIP
    >>> ex.from_pgmpy(network).edges  # doctest: +SKIP
    ((0, 1), (1, 2))
    """
    cpds = getattr(network, "cpds", None)
    is_gaussian = cpds is not None and all(hasattr(cpd, "beta") for cpd in cpds)
    if cpds is None or not (is_gaussian or all(hasattr(cpd, "state_names") for cpd in cpds)):
        raise TypeError(
            "expected a pgmpy DiscreteBayesianNetwork or LinearGaussianBayesianNetwork, "
            f"not {type(network).__name__}"
        )
    by_node = {cpd.variable: cpd for cpd in cpds}
    if lacking := [node for node in network.nodes if node not in by_node]:
        raise ValueError(f"node {lacking[0]!r} has no CPD; fit the network, or add its CPDs")
    network.check_model()
    return _from_linear(network, by_node) if is_gaussian else _from_tabular(network, by_node)


def _from_tabular(network: "DiscreteBayesianNetwork", cpds: "dict[Node, TabularCPD]") -> Model:
    nodes = list(network.nodes)
    states = {node: cpds[node].state_names[node] for node in nodes}
    tables = {(*cpd.variables[1:], node): _conditional(cpd) for node, cpd in cpds.items()}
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


def _conditional(cpd: "TabularCPD") -> Array:
    """The node's probabilities along the last axis, with a file's rounding removed."""
    table = np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
    return table if np.allclose(table.sum(-1), 1, rtol=0, atol=1e-12) else normalised_rows(table)


def _from_linear(
    network: "LinearGaussianBayesianNetwork", cpds: "dict[Node, LinearGaussianCPD]"
) -> Model:
    """Each node is ``beta[0] + beta[1:] @ parents``, plus noise of standard deviation ``std``."""
    import networkx as nx

    ordered = [cpds[node] for node in nx.topological_sort(network)]
    means: dict[Node, float] = {}
    for cpd in ordered:
        if len(cpd.beta) != len(cpd.evidence) + 1 or not 0 < cpd.std < math.inf:
            raise ValueError(
                f"the CPD of node {cpd.variable!r} needs a positive std, an intercept, and one "
                "coefficient for each parent"
            )
        means[cpd.variable] = float(cpd.beta @ [1, *(means[parent] for parent in cpd.evidence)])
    nodes = list(network.nodes)
    if any(len(cpd.evidence) > 1 for cpd in ordered):
        return Gaussian(_covariance(nodes, ordered), nodes=nodes, means=means)
    scales: dict[Node, float] = {}
    correlations: dict[Pair, Parameter] = {}
    for cpd in ordered:
        explained = float(cpd.beta[1] * scales[cpd.evidence[0]]) if cpd.evidence else 0.0
        scales[cpd.variable] = math.hypot(explained, cpd.std)
        for parent in cpd.evidence:
            correlations[parent, cpd.variable] = _correlation(explained, float(cpd.std))
    return GaussianTree(
        correlations, nodes=nodes, means=means, scales=scales, hidden=network.latents
    )


def _correlation(explained: float, residual: float) -> Parameter:
    """``e / sqrt(e^2 + r^2)``, with more digits where a float would lose the residual."""
    scale = math.hypot(explained, residual)
    if (residual / scale) ** 2 > _SMALL_RESIDUAL:
        return explained / scale
    xp = precise(min(BEYOND_FLOATS, 20 - 2 * round(math.log10(residual / scale))))
    return math.copysign(1, explained) / xp.sqrt(1 + xp.number(Fraction(residual / explained) ** 2))


def _covariance(nodes: list[Node], ordered: "list[LinearGaussianCPD]") -> Array:
    """Filled in from the roots down. pgmpy's own joint is rounded to eight decimals."""
    within_limit(len(nodes), MAX_DENSE_NODES, "nodes in a network that is not a tree")
    index, matrix = {node: place for place, node in enumerate(nodes)}, np.zeros((len(nodes),) * 2)
    for cpd in ordered:
        node, parents = index[cpd.variable], [index[parent] for parent in cpd.evidence]
        matrix[node] = matrix[:, node] = cpd.beta[1:] @ matrix[parents]
        matrix[node, node] = cpd.beta[1:] @ matrix[parents, node] + cpd.std**2
    return matrix


@limits_blas
def to_pgmpy(model: Model) -> "DiscreteBayesianNetwork | LinearGaussianBayesianNetwork":
    """The network that `Model.to_pgmpy` describes."""
    model.require_numeric("a pgmpy network")
    require("pgmpy", "pgmpy")
    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

    model = model.simplest()
    names = list(model.nodes)
    if (latent := model.latent_form()) is not None:
        model, names = latent[0], _latent_names(names[: latent[1]], names) + names
    if model.is_discrete:
        network, tables = DiscreteBayesianNetwork(), model.as_discrete().bayesian_network()
        cpds = [_tabular_cpd(model, family, table, names) for family, table in tables.items()]
    else:
        network, everything = LinearGaussianBayesianNetwork(), tuple(range(len(names)))
        families = (
            latent[0].forest.families() if latent else (everything[: i + 1] for i in everything)
        )
        cpds = [_linear_cpd(model.as_gaussian(), list(family), names) for family in families]
    network.add_nodes_from(names)
    network.add_edges_from([(parent, cpd.variable) for cpd in cpds for parent in cpd.variables[1:]])
    network.latents = {names[node] for node in model.positions(model.hidden)}
    network.add_cpds(*cpds)
    return network


def _latent_names(behind: Sequence[Node], taken: Sequence[Node]) -> list[Node]:
    """Names for the clean values behind noisy nodes."""
    names: list[Node] = []
    used = set(taken)
    for node in behind:
        name = f"clean {node}"
        while name in used:
            name += "'"
        used.add(name)
        names.append(name)
    return names


def _tabular_cpd(
    model: Model, family: Sequence[int], table: Array, names: list[Node]
) -> "TabularCPD":
    """The last node of ``family`` given the others."""
    from pgmpy.factors.discrete import TabularCPD

    *parents, node = family
    return TabularCPD(
        names[node],
        table.shape[-1],
        table.reshape(-1, table.shape[-1]).T,
        evidence=[names[parent] for parent in parents] or None,
        evidence_card=list(table.shape[:-1]) or None,
        state_names={names[each]: list(model.states[model.nodes[each]]) for each in family},
    )


def _linear_cpd(model: GaussianModel, family: list[int], names: list[Node]) -> "LinearGaussianCPD":
    """The regression of the last node of ``family`` on the others."""
    from pgmpy.factors.continuous import LinearGaussianCPD
    from scipy.linalg import solve_triangular

    (*parents, node), scales = family, model.scales_at(family)
    if model.markov_tree is not None:
        tree = model.as_gaussian_tree()
        slopes, residual = tree.rho.floats[[node]][: len(parents)], tree.unexplained[node] ** 0.5
    else:
        factor, residual = model.factor[: node + 1, :node], model.factor[node, node]
        slopes = solve_triangular(factor[:-1].T, factor[-1])
    slopes = slopes * scales[-1] / scales[:-1]
    beta = [model.means[node] - slopes @ model.means[parents], *slopes]
    evidence = [names[parent] for parent in parents]
    return LinearGaussianCPD(names[node], beta, float(residual * scales[-1]), evidence)
