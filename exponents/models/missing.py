"""A model whose cells go missing at random."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.models.arguments import PerNode, one_a_node
from exponents.models.distribution import States
from exponents.models.forest import Forest
from exponents.models.model import Model
from exponents.models.parameters import Numbers
from exponents.models.presentation import node_values_text

if TYPE_CHECKING:
    from exponents.models.inference import Inference
    from exponents.models.tree import Tree

#: The calls that allow for the gaps, for the message with which all others refuse.
CALLS_WITH_GAPS = "sample, simulate, error_probability, sample_size and mistakes"


class IncompleteModel(Model):
    """``complete``, with the cell of node ``i`` lost from each row with probability ``shares[i]``.

    The losses are independent of each other and of the values. Queries about the distribution are
    those of ``complete``. Every method through which a question could reach that distribution, and
    so overlook the gaps, refuses instead.
    """

    complete: Model
    shares: Numbers

    def __init__(self, complete: Model, shares: Numbers) -> None:
        self._set(complete=complete, shares=shares)
        shared = ["nodes", "hidden", "fit", "family", "is_discrete", "is_gaussian"]
        shared += ["means" if complete.is_gaussian else "sizes"]
        self._set(**{name: getattr(complete, name) for name in shared})

    def require_complete(self) -> NoReturn:
        raise ValueError(
            "this model has missing cells, and this question does not allow for them. Those that "
            f"do: {CALLS_WITH_GAPS}. The model without gaps is its attribute `complete`"
        )

    @property
    def without_gaps(self) -> Model:
        return self.complete

    @property
    def missing_shares(self) -> Array:
        return self.shares.floats

    @property
    def links(self) -> Array:
        return self.complete.links

    @property
    def symbolic(self) -> bool:
        return self.complete.symbolic or self.shares.symbolic

    @property
    def states(self) -> States:
        return self.complete.states

    @property
    def accepts_any_projection(self) -> bool:
        return self.complete.accepts_any_projection

    def joint(self, nodes: Iterable[Node] | None = None) -> Array:
        return self.complete.joint(nodes)

    def mutual_information(self, u: Node, v: Node, given: Iterable[Node] = ()) -> Scalar:
        return self.complete.mutual_information(u, v, given)

    def inference(self) -> "Inference":
        return self.complete.inference()

    def with_clean(self, tree: "Tree") -> Model:
        return IncompleteModel(self.complete.with_clean(tree), self.shares)

    def with_missing(self, share: PerNode) -> Model:
        more = _read_shares(self, share)
        lost = 1 - self.shares.complements(None) * more.complements(None)
        return with_missing(self.complete, lost)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return self.complete.draw_codes(n, rng)

    def _for_users(self, rows: Array) -> Array:
        return self.complete._for_users(rows)

    def _lost_cells(self, n: int, rng: np.random.Generator) -> Array:
        return rng.random((n, len(self.nodes))) < self.shares.floats

    def _symbolic_marginal(self, position: int) -> Array | tuple[Scalar, Scalar]:
        return self.complete._symbolic_marginal(position)

    def edge_parameters(self, links: Array) -> tuple[str, list[Scalar]]:
        return self.complete.edge_parameters(links)

    def edge_strengths(self, links: Array) -> list[float]:
        return self.complete.edge_strengths(links)

    def observation_notes(self) -> list[str]:
        return [*self.complete.observation_notes(), f"missing {node_values_text(self.shares)}"]

    def _state_facts(self) -> list[str]:
        return self.complete._state_facts()

    def _parameters(self) -> Hashable:
        return self.complete, self.shares.key()

    def draw_codes(self, n: int, rng: np.random.Generator) -> NoReturn:
        self.require_complete()

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> NoReturn:
        self.require_complete()

    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> NoReturn:
        self.require_complete()

    def information_at(self, positions: Sequence[int], xp: Namespace = np) -> NoReturn:
        self.require_complete()

    def _float_information(self, positions: Sequence[int]) -> NoReturn:
        self.require_complete()

    def as_forest_model(self, digits: int | None = None) -> NoReturn:
        self.require_complete()

    def as_discrete(self, task: str = "this") -> NoReturn:
        self.require_complete()

    def as_gaussian(self, task: str = "this") -> NoReturn:
        self.require_complete()

    def projected_onto(self, forest: Forest) -> NoReturn:
        self.require_complete()

    def with_joint_at(self, positions: Sequence[int], joint: Array, xp: Namespace = np) -> NoReturn:
        self.require_complete()


def with_missing(model: Model, share: PerNode) -> Model:
    shares = _read_shares(model, share)
    return IncompleteModel(model, shares) if shares.floats.any() or any(shares.exact()) else model


def _read_shares(model: Model, share: PerNode) -> Numbers:
    def describe(node: int) -> str:
        return f"the missing share of node {model.nodes[node]!r}"

    shares = Numbers.read(one_a_node(share, model.nodes, "share", 0.0), describe)
    shares.require(describe, 0, 1)
    for node in np.flatnonzero(shares.floats == 1).tolist()[:1]:
        raise ValueError(f"{describe(node)} must be below 1; a node that is never seen is hidden=")
    return shares
