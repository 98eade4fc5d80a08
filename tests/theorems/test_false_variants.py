"""Plausible statements that are false: each test must find a counterexample."""

import itertools

import numpy as np
import pytest
from hypothesis import strategies as st

import exponents as ex
from exponents.strategies import certainly_less, flips, gaussian_trees
from tests.theorems.support import counterexample, swaps


def test_an_unsorted_chain_is_not_always_best():
    def beats_the_chain(tree):
        chain = ex.GaussianTree.chain(tree.correlations.values())
        return certainly_less(ex.error_exponent(chain), ex.error_exponent(tree))

    tree = counterexample(
        gaussian_trees().filter(lambda t: t.forest.degrees.max() > 2), beats_the_chain
    )
    assert len(tree.nodes) >= 5  # With four nodes the only other shape is the star.


def test_above_rho_crit_the_sorted_chain_is_not_always_best():
    def beats_the_sorted_chain(tree):
        chain = ex.GaussianTree.chain(sorted(tree.correlations.values(), key=abs))
        return certainly_less(*ex.error_exponent([chain, tree], method="unit-variance"))

    tree = counterexample(gaussian_trees(min_correlation=0.4), beats_the_sorted_chain)
    assert max(map(abs, tree.correlations.values())) > ex.symbolic.rho_crit()


def rate_exceeds(table, floor):
    """Prove that ``(i, k)`` overtakes ``(i, j)`` at a rate above ``floor``, for a binary table.

    Where the pair wins, ``E_Q log(V / W) >= 0`` for ``V = Q(i | k)`` and any ``W(i | j)``, so the
    divergence is at least ``-log E_P (V / W)^t``. Boxes of ``V`` are halved until that suffices.
    """
    t = np.geomspace(0.25, 16, 60)[:, None, None, None]
    corners = np.array(list(itertools.product([-1, 1], repeat=2)))
    centres, half = np.full((1, 2), 0.5), 0.5
    while 0 < len(centres) < 5000:
        middle, *ends = (np.stack([v, 1 - v], 1) for v in (centres, centres - half, centres + half))
        w = np.einsum("ijk,tnik->tnij", table, middle**t) ** (1 / (1 + t))
        weights = np.einsum("ijk,tnij->tnik", table, (w / w.sum(2, keepdims=True)) ** -t)
        # The greater of V^t and its tangent is convex, and so is greatest at an end of the box.
        convex = (np.maximum(v**t, middle**t * (1 + t * (v / middle - 1))) for v in ends)
        mean = np.maximum(*((weights * each).sum(2) for each in convex)).sum(2)
        half /= 2
        centres = centres[-np.log(mean.min(0)) <= floor]
        centres = (centres[:, None] + half * corners).reshape(-1, 2)
    return len(centres) == 0


def distant_pair_wins(tree, method):
    """Whether every touching crossover is proven dearer than the exponent."""
    exponent = ex.error_exponent(tree, method=method)

    def dearer(edge, pair):
        if method == "euclidean":
            return certainly_less(exponent, ex.crossover_rate(tree, edge, pair, method=method))
        (i,), (j,), (k,) = set(edge) & set(pair), set(edge) - set(pair), set(pair) - set(edge)
        return rate_exceeds(tree.joint([i, j, k]), exponent.high * (1 + 1e-6))

    return all(dearer(edge, pair) for edge, pair, steps in swaps(tree) if steps == 2)


def test_the_proof_of_a_lower_limit_is_sharp():
    chain = ex.DiscreteTree.chain([0.2, 0.3])
    rate = ex.crossover_rate(chain, (0, 1), (0, 2)).value
    assert rate_exceeds(chain.joint(), 0.99 * rate)
    assert not rate_exceeds(chain.joint(), 1.001 * rate)


def skewed_chains(rare, *matrices):
    """Binary chains of four nodes, from the chance of state 0 in each row, jittered by 10%."""

    def rows(*chances):
        near = (
            st.integers(-10, 10).map(lambda k, p=p: p + min(p, 1 - p) * k / 100) for p in chances
        )
        return st.tuples(*(each.map(lambda p: (p, 1 - p)) for each in near))

    transitions = {(node, node + 1): rows(*matrix) for node, matrix in enumerate(matrices)}
    root = rows(rare).map(lambda row: {0: row[0]})
    return st.builds(
        ex.DiscreteTree, root, st.fixed_dictionaries(transitions), nodes=st.just(range(4))
    )


@pytest.mark.parametrize(
    ("method", "chains"),
    [
        ("exact", skewed_chains(0.04, (0.88, 0.99), (0.36, 0.04), (0.97, 0.99))),
        ("euclidean", skewed_chains(0.02, (0.99, 0.18), (0.99, 0.17), (0.08, 0.99))),
    ],
    ids=["exact", "euclidean"],
)
def test_touching_edges_do_not_always_decide_a_discrete_exponent(method, chains):
    """Counterexamples are rare among all trees, so the search starts near some."""
    chain = counterexample(chains, lambda tree: distant_pair_wins(tree, method), 20)
    assert ex.error_exponent(chain, method=method).pair == (0, 3)


def test_very_noisy_alone_does_not_make_the_approximation_tight():
    """Theorem 3.7 of Tan's thesis asks only that the two pairs' tables be close."""

    def chain(flip):
        return ex.DiscreteTree.chain([flip, 1e-9])

    def is_loose(flip):
        rates = (ex.error_exponent(chain(flip), method=method) for method in ("euclidean", "exact"))
        return certainly_less(*rates, rtol=0.1)

    found = chain(counterexample(flips(), is_loose))
    assert abs(found.joint([0, 1]) - found.joint([0, 2])).max() < 1e-9
