"""How a model shows itself."""

from typing import Any


class ModelDisplay:
    nodes: Any
    edges: Any

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.nodes)} nodes, edges {self.edges[:12]})"
