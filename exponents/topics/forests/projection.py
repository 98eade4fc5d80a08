"""The forest nearest to a model: its optimal tree, less the edges that carry no information."""

from collections.abc import Iterable

from exponents.models.forest import Forest, Link
from exponents.models.model import Model
from exponents.models.tree import Tree
from exponents.rates.noisy_strengths import NoisyStrengths
from exponents.runtime.checks import within_limit
from exponents.runtime.workers import limits_blas
from exponents.topics.forests.arguments import observed_model

# Ranking all pairs of a discrete model takes a table for each, which is minutes at this size.
MAX_RANKED_DISCRETE_NODES = 2000


@limits_blas
def forest_projection(model: Model) -> Tree:
    """The forest ``Q`` with the least ``D(P || Q)``, and among those the fewest edges.

    It is what CLThres learns from unlimited data. Ties go to the first pair in node order.

    Parameters
    ----------
    model : Model
        Any model without hidden nodes.

    Returns
    -------
    DiscreteTree or GaussianTree
        With the model's own margin on each edge.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 5.15.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.forest_projection(ex.Gaussian([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])).edges
    ((0, 1),)
    """
    links = projection_links(observed_model(model))
    if model.markov_tree is not None and len(links) == len(model.links):
        return model.markov_tree
    return project(model, links).with_fit(model.fit)


def projection_links(model: Model) -> list[Link]:
    """The edges of the first optimal tree whose information is more than rounding."""
    if model.markov_tree is not None and model.symbolic:
        return [(u, v) for u, v in model.links.tolist() if link_information(model, (u, v)) != 0]
    model.require_numeric("the forest projection")
    return sorted(
        link for link in _optimal_links(model) if not model.information_order.vanishes(link)
    )


def _optimal_links(model: Model) -> Iterable[Link]:
    if model.markov_tree is not None:
        return map(tuple, model.links.tolist())
    if model.noisy_tree is not None and (strengths := NoisyStrengths.of(model.noisy_tree)):
        return strengths.optimal_links()
    if model.is_discrete:
        what = "nodes to rank all pairs of a discrete model"
        within_limit(len(model.nodes), MAX_RANKED_DISCRETE_NODES, what)
    return model.information_order.first_optimal_tree()


def link_information(model: Model, link: Link) -> float:
    return model.mutual_information(*model.pair(link))


def project(model: Model, links: Iterable[Link]) -> Tree:
    """The forest with these edges that has the model's margins on each of them."""
    model.require_numeric("the forest projection")
    return model.projected_onto(Forest.from_links(model.nodes, links))
