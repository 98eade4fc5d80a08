"""How a result shows itself."""

from typing import Any


class ResultDisplay:
    value: Any
    kind: Any

    def details(self) -> list[str]:
        """Plain phrases that follow the number, such as the weakest swap."""
        return []

    def __repr__(self) -> str:
        return "; ".join([f"{self.value}, {self.kind}", *self.details()])
