"""Settle the shape of a discrete latent tree by its likelihood, where tests are borderline.

A test on distances looks at four nodes. In sparse data the evidence for a hidden node is spread
over many, and only the likelihood gathers it.
"""

import math

import numpy as np

from exponents.learning.latent.discrete_distances import DiscreteDistances
from exponents.learning.latent.discrete_em import DiscreteEM
from exponents.learning.latent.em import EMFit, free_parameters, run_em
from exponents.learning.latent.moves import improved
from exponents.learning.latent.options import LatentOptions
from exponents.learning.latent.shape import LatentShape
from exponents.learning.latent.structure import learn_shape
from exponents.runtime.checks import within_limit

#: The search keeps about eight floats for each distinct row and each state of a column.
_MOST_CELLS = 3 * 10**7
#: Up to here it takes seconds, and runs unasked.
_QUICK_CELLS = 5 * 10**6
#: The fixed cost of a node, in rows.
_OVERHEAD_ROWS = 2000
#: Moves nearly always run out well before this.
_MAX_SWEEPS = 30
#: Between moves EM need only be near enough to score them, in nats a parameter.
_ROUGH_TOLERANCE = 0.03


def wants_search(distances: DiscreteDistances, borderline: bool, options: LatentOptions) -> bool:
    if options.search is not None:
        return options.search
    return options.shortest is None and (borderline or not distances.additive)


def fit_discrete(
    distances: DiscreteDistances, shape: LatentShape, search: bool, options: LatentOptions
) -> tuple[EMFit, bool]:
    """The fit of ``shape``, or with ``search`` the best of several; and whether it searched.

    The score is BIC, less what a hidden node gains by chance.
    """
    em = DiscreteEM(distances.pairs, shape, distances.wanted, options.pseudocount or 0.0)
    rows, states = len(em.weights), int(distances.pairs.dataset.sizes.sum())
    if options.search:
        within_limit(rows * states, _MOST_CELLS, "distinct rows times states for search=True")
    fits = [run_em(em, em.start(), options.max_steps)]
    if not (options.search or (search and (rows + _OVERHEAD_ROWS) * states <= _QUICK_CELLS)):
        return fits[0], False
    per_parameter, per_node = math.log(max(distances.rows, 1)) / 2, math.log(shape.groupings)
    fullest = learn_shape(distances, options.method, 0.0)[0]
    for size in sorted({options.hidden_states or distances.states, distances.wanted}):
        node_penalty = per_node + per_parameter * size * (size - 1)
        fits.append(_moved(em.for_shape(fullest, size), node_penalty, options.max_steps))
    # Distances pass over much of what large alphabets say, so the plain forest may be best.
    links = distances.chow_liu_links
    plain = em.for_shape(shape.with_links(links))
    fits.append(run_em(plain, plain.start(), options.max_steps))

    def score(fit: EMFit) -> float:
        penalty = per_parameter * free_parameters(fit.model) + per_node * len(fit.model.hidden)
        return fit.log_likelihood - penalty

    return max(fits, key=score), True


def _moved(em: DiscreteEM, node_penalty: float, most_steps: int) -> EMFit:
    """Alternate EM and moves until no move gains; a hidden node costs ``node_penalty`` nats."""
    parameters = em.start()
    for _ in range(_MAX_SWEEPS):
        rough = run_em(em, parameters, most_steps, _ROUGH_TOLERANCE).model.as_discrete_tree()
        parameters = np.sqrt(rough.flat)
        if (moved := improved(rough, em.columns, em.weights, node_penalty)) is None:
            break
        parents, tables = moved
        place = {node: position for position, node in enumerate(parents)}
        links = [(place[parent], place[node]) for node, parent in parents.items() if parent >= 0]
        em = em.for_shape(LatentShape(len(em.columns), np.array(links), np.ones(len(links))))
        parameters = np.sqrt(np.concatenate(list(tables.values()), axis=None))
    return run_em(em, parameters, most_steps)
