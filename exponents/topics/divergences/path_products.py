"""Products of edge values along the paths of a forest, in time logarithmic in their length."""

from collections.abc import Callable
from typing import Generic, TypeVar

from exponents.models.forest import Forest

Value = TypeVar("Value")


class PathProducts(Generic[Value]):
    """Multiplies ``step(child)``, the value of each child's edge, from an ancestor downwards.

    Each node has one jump to an ancestor, of length ``2^k - 1`` as in the skew-binary numbers.
    The product over a jump is computed when it is first needed.
    """

    def __init__(
        self,
        forest: Forest,
        step: Callable[[int], Value],
        multiply: Callable[[Value, Value], Value],
    ) -> None:
        self._step, self._multiply = step, multiply
        self._parents, self._depths = parents, depths = forest.parents.tolist(), forest.depths
        self._jumps = jumps = list(range(len(parents)))
        self._products: dict[int, Value] = {}
        for node in forest.order.tolist():
            if (parent := parents[node]) >= 0:
                far = jumps[parent]
                even = depths[parent] - depths[far] == depths[far] - depths[jumps[far]]
                jumps[node] = jumps[far] if even else parent

    def meeting(self, u: int, v: int) -> int:
        """The deepest common ancestor, or -1 for nodes of different trees."""
        parents, depths, jumps = self._parents, self._depths, self._jumps
        if depths[u] < depths[v]:
            u, v = v, u
        while depths[u] > depths[v]:
            u = jumps[u] if depths[jumps[u]] >= depths[v] else parents[u]
        while u != v:
            apart = jumps[u] != jumps[v] and depths[u] > 0
            u, v = (jumps[u], jumps[v]) if apart else (parents[u], parents[v])
        return u

    def down(self, ancestor: int, node: int, start: Value) -> Value:
        """``start`` times the steps from ``ancestor`` down to ``node``."""
        factors = []
        while node != ancestor:
            if self._depths[self._jumps[node]] >= self._depths[ancestor]:
                factors.append(self._over_jump(node))
                node = self._jumps[node]
            else:
                factors.append(self._step(node))
                node = self._parents[node]
        for factor in reversed(factors):
            start = self._multiply(start, factor)
        return start

    def _over_jump(self, node: int) -> Value:
        if node not in self._products:
            parent, product = self._parents[node], self._step(node)
            if self._jumps[node] != parent:
                above = self._over_jump(self._jumps[parent]), self._over_jump(parent)
                product = self._multiply(self._multiply(*above), product)
            self._products[node] = product
        return self._products[node]
