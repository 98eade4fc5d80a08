"""Random models for the tests of divergences, classifiers and salient subsets."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax

import exponents as ex


def random_links(size, rng):
    order = rng.permutation(size).tolist()
    return [(order[rng.integers(i)], order[i]) for i in range(1, size)]


def random_discrete(sizes, rng, links=None, concentration=1.0, **options):
    links = random_links(len(sizes), rng) if links is None else links
    roots = set(range(len(sizes))) - {child for _, child in links}
    return ex.DiscreteTree(
        {root: rng.dirichlet(np.full(sizes[root], concentration)) for root in roots},
        {(u, v): rng.dirichlet(np.full(sizes[v], concentration), sizes[u]) for u, v in links},
        **options,
    )


def random_gaussian(size, rng, links=None):
    links = random_links(size, rng) if links is None else links
    return ex.GaussianTree(
        {link: rng.uniform(-0.95, 0.95) for link in links},
        nodes=rng.permutation(size).tolist(),
        means=rng.normal(size=size),
        scales=rng.uniform(0.5, 2, size),
    )


def as_table(model):
    return model.joint(sorted(model.nodes))


def table_divergence(p, q, subset):
    """``D(P_S || Q_S)`` from two full tables."""
    others = tuple(set(range(p.ndim)) - set(subset))
    return rel_entr(p.sum(others), q.sum(others)).sum()


def frequencies(rows, sizes, pseudocount=0.0):
    table = np.full(sizes, float(pseudocount))
    np.add.at(table, tuple(np.transpose(rows)), 1)
    return table / table.sum()


def two_classes(first, second, n, seed=0):
    """Rows with their columns in the order of the nodes' names, and labels 0 and 1."""
    rng = np.random.default_rng(seed)
    rows = [
        model.sample(size, rng=rng)[:, np.argsort(model.nodes)]
        for model, size in zip((first, second), n, strict=True)
    ]
    return np.vstack(rows), np.repeat([0, 1], n)


def searched_rate(p, q, leader, rival, rng, starts):
    """The least cost that a general solver finds over the two whole tables."""

    def tables(x):
        return [softmax(half.clip(-200, 200)).reshape(p.shape) for half in np.split(x, 2)]

    def cost(x):
        return rel_entr(tables(x), [p, q]).sum()

    def deficit(x):
        return table_divergence(*tables(x), rival) - table_divergence(*tables(x), leader)

    origin = np.log([p, q]).ravel()
    limit = {"constraints": {"type": "ineq", "fun": deficit}, "options": {"ftol": 1e-13}}
    found = [
        minimize(cost, origin + start % 4 * rng.normal(size=len(origin)), method="SLSQP", **limit)
        for start in range(starts)
    ]
    return min((each.fun for each in found if deficit(each.x) > -1e-11), default=math.inf)
