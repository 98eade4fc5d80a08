"""Slow, plain versions of the Ising calculations, and small graphs to try them on."""

import itertools

import numpy as np
from hypothesis import strategies as st

import exponents as ex


def enumerate_spins(model):
    """Every row of spins, in table order, and its probability."""
    rows = np.array(list(itertools.product([-1, 1], repeat=len(model.nodes))))
    energy = rows @ np.array(list(model.fields.values()))
    for pair, coupling in model.couplings.items():
        energy = energy + coupling * rows[:, model.positions(pair)].prod(1)
    weights = np.exp(energy - energy.max())
    return rows, weights / weights.sum()


def empirical_information(spins, u, v, given=()):
    def entropy(columns):
        cells = (spins[:, list(columns)] > 0) @ 2 ** np.arange(len(columns))
        shares = np.bincount(cells) / len(spins)
        return -np.sum(shares[shares > 0] * np.log(shares[shares > 0]))

    return entropy([u, *given]) + entropy([v, *given]) - entropy([u, v, *given]) - entropy(given)


def cmit_by_the_rule(spins, threshold, size):
    nodes = range(spins.shape[1])
    return tuple(
        (u, v)
        for u, v in itertools.combinations(nodes, 2)
        if all(
            empirical_information(spins, u, v, given) > threshold
            for k in range(size + 1)
            for given in itertools.combinations(set(nodes) - {u, v}, k)
        )
    )


def on_graph(graph, coupling, **options):
    """An Ising model with one coupling on every edge of a NetworkX graph."""
    return ex.IsingModel(dict.fromkeys(graph.edges, coupling), nodes=graph.nodes, **options)


@st.composite
def small_models(draw, most=7, strongest=1.0):
    """Any graph, with couplings of both signs and fields."""
    d = draw(st.integers(3, most))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    density = draw(st.sampled_from([0.6, 0.3, 0.9]))
    pairs = [pair for pair in itertools.combinations(range(d), 2) if rng.random() < density]
    couplings = {pair: rng.uniform(-strongest, strongest) for pair in pairs}
    return ex.IsingModel(couplings, nodes=range(d), fields=rng.uniform(-1, 1, d))
