"""Settle the shape of a discrete latent tree by its likelihood, where distances leave doubt.

A test on distances looks at four nodes. In sparse data the evidence for a hidden node is spread
over many, and only the likelihood gathers it.
"""

import math

import numpy as np

from exponents.learning.latent.discrete_distances import DiscreteDistances
from exponents.learning.latent.discrete_em import DiscreteEM
from exponents.learning.latent.em import Ascent, ascend, free_parameters
from exponents.learning.latent.moves import improved
from exponents.learning.latent.shape import Shape
from exponents.learning.latent.structure import learn_shape
from exponents.models.dataset import Dataset

#: The search keeps about six floats for each row and state.
_MAX_CELLS = 3 * 10**7
_MAX_SWEEPS = 30
_ROUGH_TOLERANCE = 0.03


def can_search(dataset: Dataset) -> bool:
    return dataset.family == "discrete" and dataset.rows * dataset.sizes.sum() <= _MAX_CELLS


def likelier(
    tested: Ascent,
    shape: Shape,
    em: DiscreteEM,
    distances: DiscreteDistances,
    method: str,
    most_steps: int,
) -> Ascent:
    """The better of ``tested`` and the tree that moves reach from one with every positive edge.

    ``tested`` is the fit of ``shape``. The score is BIC, less what a hidden node gains by chance.
    """
    per_parameter, per_node = math.log(max(distances.rows, 1)) / 2, math.log(shape.rivals)
    price = per_node + per_parameter * distances.states * (distances.states - 1)
    em = em.for_shape(learn_shape(distances, method, 0.0)[0])
    parameters, steps = em.start(), 0
    for _ in range(_MAX_SWEEPS):
        rough = ascend(em, parameters, most_steps, _ROUGH_TOLERANCE)
        parameters, steps = np.sqrt(rough.model.flat), steps + rough.steps
        if (moved := improved(rough.model, em.evidence, em.weights, price)) is None:
            break
        parents, tables = moved
        place = {node: position for position, node in enumerate(parents)}
        links = [(place[parent], place[node]) for node, parent in parents.items() if parent >= 0]
        em = em.for_shape(Shape(len(distances.matrix), np.array(links), np.ones(len(links))))
        parameters = np.sqrt(np.concatenate(list(tables.values()), axis=None))
    found = ascend(em, parameters, most_steps)

    def score(fit: Ascent) -> float:
        penalty = per_parameter * free_parameters(fit.model) + per_node * len(fit.model.hidden)
        return fit.log_likelihood - penalty

    return max(tested, found._replace(steps=steps + found.steps), key=score)
