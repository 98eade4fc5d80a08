"""A Gaussian model of which only the signs about the means are seen."""

from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.signs import MOST_SIGNS, sign_table
from exponents.models.model import DiscreteModel, GaussianModel, Model
from exponents.models.observed import ObservedTree
from exponents.models.parameters import Numbers
from exponents.models.quantised import MOST_CORRELATION, QuantisedTree
from exponents.models.tree import Tree
from exponents.runtime.checks import MAX_TABLE_CELLS

# The quadrature of a noisy tree's table stays quick up to this many nodes.
_MOST_NOISY_SIGNS = 10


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

    def table_cells(self, positions: Sequence[int]) -> int:
        """A table that cannot be worked out counts as too large, so that samplers draw rows."""
        latent = self.clean.latent_form()
        most = _MOST_NOISY_SIGNS if latent is not None and _can_quantise(latent[0]) else MOST_SIGNS
        return super().table_cells(positions) if len(positions) <= most else MAX_TABLE_CELLS + 1

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        if len(positions) <= MOST_SIGNS:
            return sign_table(self.clean.joint_at(positions, xp), xp)
        self.require_table(positions)
        latent = self.clean.latent_form()
        assert latent is not None
        tree, first = latent
        return tree.as_gaussian_tree().quantised(2).joint_at([first + i for i in positions], xp)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return (self.clean.draw_codes(n, rng) > self.clean.means).astype(np.int64)

    def observation_notes(self) -> list[str]:
        return ["signs only"]


def signs_of(model: GaussianModel) -> DiscreteModel:
    """The discrete model of the signs."""
    if model.markov_tree is not None and _can_quantise(model):
        return model.as_gaussian_tree().quantised(2)
    return GaussianSigns(model)


def _can_quantise(tree: Model) -> bool:
    return bool(np.abs(tree.as_gaussian_tree().rho.floats).max() <= MOST_CORRELATION)


def gaussian_behind_signs(model: Model) -> GaussianModel | None:
    """The model if it is Gaussian, or the Gaussian model whose signs it is."""
    if model.is_gaussian:
        return model.as_gaussian()
    if isinstance(model, QuantisedTree):
        halved = all(isinstance(level, int) and level == 2 for level in model.levels)
        return model.clean if halved else None
    return model.clean if isinstance(model, GaussianSigns) else None
