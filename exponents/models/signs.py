"""A Gaussian model of which only the signs about the means are seen."""

from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.signs import MOST_SIGNS, sign_table
from exponents.models.model import DiscreteModel, GaussianModel
from exponents.models.observed import ObservedTree
from exponents.models.parameters import Numbers
from exponents.models.tree import Tree


class GaussianSigns(ObservedTree, DiscreteModel):
    """The signs of any Gaussian model, negative first. For a tree they are its ``quantised(2)``."""

    clean: GaussianModel

    def __init__(self, clean: GaussianModel) -> None:
        super().__init__(clean)
        self._set(sizes=np.full(len(clean.nodes), 2))

    @property
    def channel_parameters(self) -> tuple[Numbers, ...]:
        return ()

    def with_clean(self, tree: Tree) -> "GaussianSigns":
        return GaussianSigns(tree.as_gaussian())

    def has_table(self, count: int) -> bool:
        """Whether `joint_at` takes so many nodes."""
        return count <= MOST_SIGNS or self.clean.latent_form() is not None

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        if len(positions) <= MOST_SIGNS:
            return sign_table(self.clean.joint_at(positions, xp), xp)
        if (latent := self.clean.latent_form()) is None:
            raise ValueError(f"outside trees, the table of signs takes at most {MOST_SIGNS} nodes")
        tree, first = latent
        return tree.as_gaussian_tree().quantised(2).joint_at([first + i for i in positions], xp)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return (self.clean.draw_codes(n, rng) > self.clean.means).astype(np.int64)

    def observation_notes(self) -> list[str]:
        return ["signs only"]
