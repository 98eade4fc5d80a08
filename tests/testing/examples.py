"""Random models for the tests of divergences, classifiers and salient subsets."""

import numpy as np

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
