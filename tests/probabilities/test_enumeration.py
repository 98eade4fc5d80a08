import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import exponents as ex
from tests.references import REFERENCE, discrete_model


def exact(model, n, **options):
    return ex.error_probability(model, n, method="exact", **options)


@functools.cache
def kruskal_outcomes(weights, components):
    """Each tree's chance when every step takes a random best pair that closes no cycle."""
    pairs = itertools.combinations(range(len(components)), 2)
    live = {
        p: w for p, w in zip(pairs, weights, strict=True) if len({components[u] for u in p}) > 1
    }
    best = [pair for pair in live if live[pair] == max(live.values())]
    outcomes = {} if best else {frozenset(): Fraction(1)}
    for u, v in best:
        merged = tuple(components[u] if c == components[v] else c for c in components)
        for rest, chance in kruskal_outcomes(weights, merged).items():
            outcomes[rest | {(u, v)}] = outcomes.get(rest | {(u, v)}, 0) + chance / len(best)
    return outcomes


def exact_weight(rows, u, v):
    """``exp(n I) / n^n`` as a fraction."""

    def power(*columns):
        values = [tuple(row[c] for c in columns) for row in rows]
        return math.prod(values.count(x) ** values.count(x) for x in set(values))

    return Fraction(power(u, v), power(u) * power(v))


def samples(model, n):
    """Every multiset of ``n`` rows, with its probability."""
    table = model.joint()
    for rows in itertools.combinations_with_replacement(list(np.ndindex(table.shape)), n):
        orders = math.factorial(n) / math.prod(math.factorial(rows.count(x)) for x in set(rows))
        if chance := orders * math.prod(table[row] for row in rows):
            yield rows, chance


def brute_force(model, n, wrong_edges, truths):
    size, totals = len(model.nodes), {"random": 0.0, "fail": 0.0}
    for rows, chance in samples(model, n):
        weights = tuple(exact_weight(rows, *p) for p in itertools.combinations(range(size), 2))
        wrong = sum(
            share
            for tree, share in kruskal_outcomes(weights, tuple(range(size))).items()
            if all(len(tree - set(truth)) > wrong_edges for truth in truths)
        )
        totals["random"] += chance * wrong
        totals["fail"] += chance * (wrong > 0)
    return totals


MIXED = ex.DiscreteTree(
    {0: [0.3, 0.7]},
    {(0, 1): [[0.5, 0.5, 0], [0.1, 0.2, 0.7]], (1, 2): [[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]]},
)
# Two optimal trees: (0, 1) with either of (0, 2) and (1, 2).
TWINS = ex.JointTable(np.array([[[6, 2], [1, 1]], [[1, 1], [2, 6]]]) / 20)
FOREST = ex.DiscreteTree.symmetric({(0, 1): 0.1, (2, 3): 0.2})


@pytest.mark.parametrize(
    ("model", "n", "wrong_edges", "truths"),
    [
        (MIXED, 4, 0, None),
        (ex.DiscreteTree.chain([0.1, 0.3, 0.2]), 3, 0, None),
        (ex.DiscreteTree.star([0.1, 0.3, 0.2]), 3, 1, None),
        (
            ex.DiscreteTree.symmetric({(3, 1): 0.1, (1, 0): 0.2, (1, 4): 0.3, (4, 2): 0.1}),
            2,
            2,
            None,
        ),
        (ex.DiscreteTree.chain([0.1, 0.2]).with_noise([0, 0.3, 0]), 5, 0, None),
        (TWINS, 5, 0, [[(0, 1), (0, 2)], [(0, 1), (1, 2)]]),
        (FOREST, 2, 0, None),
        (FOREST, 3, 1, None),
    ],
)
def test_agrees_with_kruskal_on_every_sample(model, n, wrong_edges, truths):
    truths = truths or [[model.link(edge) for edge in model.edges]]
    by_tie_rule = brute_force(model, n, wrong_edges, truths)
    assert by_tie_rule
    for ties, expected in by_tie_rule.items():
        result = exact(model, n, ties=ties, wrong_edges=wrong_edges)
        assert result.value == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("crossover", [((1, 2), (0, 2)), ((1, 2), (0, 3))])
def test_one_crossover(crossover):
    model = ex.DiscreteTree.chain([0.1, 0.3, 0.2])
    beaten = tied = 0.0
    for rows, chance in samples(model, 3):
        edge, pair = (exact_weight(rows, *link) for link in crossover)
        beaten, tied = beaten + chance * (pair > edge), tied + chance * (pair == edge)
    for ties, share in (("random", 0.5), ("fail", 1)):
        result = exact(model, 3, ties=ties, crossover=crossover)
        assert result.value == pytest.approx(beaten + share * tied, rel=1e-11)


@pytest.mark.parametrize(
    ("case", "ties"),
    [(0, "random"), (0, "fail"), (2, "random")]
    + [
        pytest.param(*each, marks=pytest.mark.slow)
        for each in [(1, "random"), (1, "fail"), (2, "fail")]
    ],
)
def test_reference_values(case, ties):
    case = REFERENCE["enumerated"][case]
    result = exact(discrete_model(case), case["n"], ties=ties)
    assert result.certified
    expected = case["random_ties" if ties == "random" else "ties_fail"]
    assert result.value == pytest.approx(expected, abs=1e-10)


def test_probability_below_the_smallest_float():
    # Node 1 copies node 0 and node 2 is constant, so only constant samples tie the two pairs.
    model = ex.JointTable([[[0.5], [0]], [[0], [0.5]]])
    result = exact(model, 5000, crossover=((0, 1), (0, 2)))
    assert result.log10 == pytest.approx(-5000 * math.log10(2), rel=1e-13)


def test_an_impossible_error_is_zero():
    assert exact(ex.DiscreteTree.chain([0.2]), 9).value == 0
    assert exact(ex.DiscreteTree.chain([0.2, 0.2]), 9, wrong_edges=1).value == 0


@pytest.mark.parametrize(
    ("model", "n", "alternative"),
    [
        (ex.DiscreteTree.chain([0.2, 0.2]), 1000, "importance"),
        (ex.DiscreteTree.chain([0.2] * 1000), 2, "importance"),
        (ex.GaussianTree.chain([0.2, 0.2]), 5, "importance"),
        (ex.DiscreteTree.symmetric({(0, i): 0.1 for i in (1, 2, 3)}, hidden=[0]), 5, "simulate"),
    ],
)
def test_refusals_name_the_alternative(model, n, alternative):
    with pytest.raises(ValueError, match=f"method='{alternative}'"):
        exact(model, n)
