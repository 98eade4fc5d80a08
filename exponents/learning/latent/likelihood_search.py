"""Settle the shape of a discrete latent tree by its likelihood, where distances leave doubt.

A test on distances looks at four nodes. In sparse data the evidence for a hidden node is spread
over many, and only the likelihood gathers it.
"""

import math

import numpy as np

from exponents.learning.chow_liu import best_links
from exponents.learning.counts import Counts
from exponents.learning.latent.discrete_distances import DiscreteDistances
from exponents.learning.latent.discrete_em import DiscreteEM
from exponents.learning.latent.em import Ascent, ascend, free_parameters
from exponents.learning.latent.moves import improved
from exponents.learning.latent.options import Options
from exponents.learning.latent.shape import Shape
from exponents.learning.latent.structure import learn_shape
from exponents.runtime.checks import within_limit

#: The search keeps about eight floats for each distinct row and each state of a column.
_MOST_CELLS = 3 * 10**7
#: Up to here it takes seconds, and runs unasked.
_QUICK_CELLS = 5 * 10**6
#: The fixed cost of a node, in rows.
_OVERHEAD_ROWS = 2000
_MAX_SWEEPS = 30
_ROUGH_TOLERANCE = 0.03


def wants_search(distances: DiscreteDistances, doubtful: bool, options: Options) -> bool:
    if options.search is not None:
        return options.search
    return options.shortest is None and (doubtful or not distances.additive)


def fit_discrete(
    pairs: Counts, distances: DiscreteDistances, shape: Shape, search: bool, options: Options
) -> tuple[Ascent, bool]:
    """The fit of ``shape``, or with ``search`` the best of several; and whether it searched.

    The score is BIC, less what a hidden node gains by chance.
    """
    em = DiscreteEM(pairs, shape, distances.wanted, options.pseudocount)
    rows, states = len(em.weights), int(pairs.dataset.sizes.sum())
    if options.search:
        within_limit(rows * states, _MOST_CELLS, "distinct rows times states for search=True")
    fits = [ascend(em, em.start(), options.max_steps)]
    if not (options.search or (search and (rows + _OVERHEAD_ROWS) * states <= _QUICK_CELLS)):
        return fits[0], False
    per_parameter, per_node = math.log(max(distances.rows, 1)) / 2, math.log(shape.rivals)
    fullest = learn_shape(distances, options.method, 0.0)[0]
    for size in sorted({options.hidden_states or distances.states, distances.wanted}):
        price = per_node + per_parameter * size * (size - 1)
        fits.append(_moved(em.for_shape(fullest, size), price, options.max_steps))
    # Distances pass over much of what large alphabets say, so the plain forest may be best.
    links = distances.dependent(best_links(pairs))
    plain = em.for_shape(Shape(shape.observed, links, np.ones(len(links))))
    fits.append(ascend(plain, plain.start(), options.max_steps))

    def score(fit: Ascent) -> float:
        penalty = per_parameter * free_parameters(fit.model) + per_node * len(fit.model.hidden)
        return fit.log_likelihood - penalty

    return max(fits, key=score), True


def _moved(em: DiscreteEM, price: float, most_steps: int) -> Ascent:
    """Alternate EM and moves until no move gains, where a hidden node costs ``price`` nats."""
    parameters = em.start()
    for _ in range(_MAX_SWEEPS):
        rough = ascend(em, parameters, most_steps, _ROUGH_TOLERANCE).model
        parameters = np.sqrt(rough.flat)
        if (moved := improved(rough, em.columns, em.weights, price)) is None:
            break
        parents, tables = moved
        place = {node: position for position, node in enumerate(parents)}
        links = [(place[parent], place[node]) for node, parent in parents.items() if parent >= 0]
        em = em.for_shape(Shape(len(em.columns), np.array(links), np.ones(len(links))))
        parameters = np.sqrt(np.concatenate(list(tables.values()), axis=None))
    return ascend(em, parameters, most_steps)
