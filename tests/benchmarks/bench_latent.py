"""CLNJ on 2000 leaves against scikit-bio's neighbour joining: on distances, and from data."""

import importlib.util
from functools import partial

import numpy as np

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time
from tests.learning.latent.examples import binary_edges, gaussian

LEAVES = 2000


def sample_distances(rows):
    return -np.log(np.abs(np.corrcoef(rows, rowvar=False)))


def joined(distances):
    from skbio import DistanceMatrix
    from skbio.tree import nj

    return nj(DistanceMatrix(distances, validate=False))


def joined_from_rows(rows):
    return joined(sample_distances(rows))


def ratios():
    if not importlib.util.find_spec("skbio"):
        return
    rng = np.random.default_rng(0)
    edges = binary_edges(LEAVES, rng)
    model = gaussian(edges, rng.uniform(0.7, 0.9, len(edges)))
    rows = model.sample(10_000, rng=rng)
    for name, distances, n in [
        ("exact", ex.information_distances(model), None),
        ("sampled", sample_distances(rows), len(rows)),
    ]:
        ours = best_time(partial(ex.tree_from_distances, distances, n=n))
        theirs = best_time(partial(joined, distances))
        yield Ratio(f"CLNJ, {LEAVES} leaves, {name} distances", "scikit-bio nj", ours, theirs, 2)
    # The rival stops at the shape, while latent_tree also tests each edge and runs EM.
    for n in 1000, 2000, 10_000:
        ours = best_time(partial(ex.latent_tree, rows[:n]))
        theirs = best_time(partial(joined_from_rows, rows[:n]))
        job = f"latent_tree with EM, {LEAVES} leaves, n={n:,}"
        yield Ratio(job, "corrcoef and scikit-bio nj", ours, theirs, 2)
