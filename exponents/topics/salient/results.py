"""Answers about the nodes that tell two distributions apart."""

from dataclasses import dataclass

from exponents.data.labels import Node
from exponents.display.cells import cell_text
from exponents.display.text import joined
from exponents.results.result import Result


def _set_text(nodes: tuple[Node, ...]) -> str:
    return joined(["{", cell_text(list(nodes)), "}"])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SalientSubset(Result):
    """A subset of nodes, with the divergence on it as ``value``.

    Attributes
    ----------
    nodes : tuple
        In the order of the first model's nodes, or of the first data set's columns.
    runner_up : tuple or None
        The next best subset. The tree decoder names one only if it ties.
    margin : float or None
        How much less the runner-up scores: its divergence, less chance where that is allowed for.
    p_value : float or None
        With permutations, the chance that some subset would look as good if the groups were alike.
    """

    heading = "divergence"

    nodes: tuple[Node, ...]
    runner_up: tuple[Node, ...] | None = None
    margin: float | None = None
    p_value: float | None = None
    unit: str = "nats"

    def details(self) -> list[str]:
        phrases: list[str] = [joined(["nodes ", _set_text(self.nodes)])]
        if self.runner_up is not None:
            # A margin outside the range of floats is an mpf, which takes no format.
            size = (
                f"{self.margin:.3g}" if isinstance(self.margin, float) else cell_text(self.margin)
            )
            lead = joined([" by ", size]) if self.margin else ""
            relation = "ahead of " if self.margin else "tied with "
            phrases.append(joined([relation, _set_text(self.runner_up), lead]))
        if self.p_value is not None:
            phrases.append(f"p = {self.p_value:.3g}")
        return phrases

    def columns(self) -> dict[str, object]:
        tested = {} if self.p_value is None else {"p-value": self.p_value}
        return {"nodes": list(self.nodes), **tested}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Saliency(Result):
    """The divergence that lies outside ``nodes``. It is true if they are ``salient``."""

    heading = "divergence outside"

    nodes: tuple[Node, ...]
    salient: bool
    unit: str = "nats"

    def __bool__(self) -> bool:
        return self.salient

    def details(self) -> list[str]:
        return [joined([_set_text(self.nodes), " is salient" if self else " is not salient"])]

    def columns(self) -> dict[str, object]:
        return {"nodes": list(self.nodes), "salient": self.salient}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SalientExponent(Result):
    """The error exponent of finding ``nodes``, with the ``rival`` that overtakes them soonest."""

    heading = "error exponent"

    nodes: tuple[Node, ...]
    rival: tuple[Node, ...] | None = None
    unit: str = "nats per sample"

    def details(self) -> list[str]:
        if self.rival is None:
            return []
        return [joined(["weakest swap ", _set_text(self.nodes), " -> ", _set_text(self.rival)])]

    def columns(self) -> dict[str, object]:
        return {"nodes": list(self.nodes), "rival": self.rival and list(self.rival)}
