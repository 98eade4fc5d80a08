"""Hypothesis testing and salient subsets. Sources are in V. Y. F. Tan's PhD thesis (MIT, 2011)."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import rel_entr

import exponents as ex
from tests.topics.divergences.examples import (
    as_table,
    frequencies,
    random_discrete,
    random_gaussian,
    random_links,
    table_divergence,
    two_classes,
)

rngs = st.integers(0, 10**6).map(np.random.default_rng)
SHAPES = [{}, {"edge_cost": 0}, {"max_edges": 2}, {"edge_cost": 0.03}]
SIZES = (2, 3, 2, 2)


def random_table(shape, rng):
    return rng.dirichlet(np.ones(math.prod(shape))).reshape(shape)


def allowed_forests(options):
    """Every set of edges on four nodes that the options allow."""
    pairs = list(itertools.combinations(range(4), 2))
    counts = range(options.get("max_edges", 3) + 1) if options else [3]
    sets = (edges for count in counts for edges in itertools.combinations(pairs, count))
    return [edges for edges in sets if not edges or nx.is_forest(nx.Graph(edges))]


def assert_best_pair(options, fitted, log_ratio_mean):
    """``log_ratio_mean(group, edges)`` is ``(E_p - E_q) log`` of that class's projection."""
    forests, cost = allowed_forests(options), options.get("edge_cost", 0)
    means = [{edges: log_ratio_mean(group, edges) for edges in forests} for group in (0, 1)]

    def objective(first, second):
        return means[0][first] - means[1][second] - cost * (len(first) + len(second))

    best = max(itertools.starmap(objective, itertools.product(forests, forests)))
    assert objective(fitted.first.edges, fitted.second.edges) == pytest.approx(best, abs=1e-10)


def projection(table, edges):
    def margin(*nodes):
        return table.sum(tuple(set(range(4)) - set(nodes)), keepdims=True)

    ratios = (margin(u, v) / (margin(u) * margin(v)) for u, v in edges)
    return math.prod(ratios, start=math.prod(map(margin, range(4))))


@given(rngs, st.sampled_from(SHAPES))
def test_discrete_trees_maximise_the_tree_approximate_j_divergence(rng, options):
    """Eqs. 6.14, 6.19 and 6.21, against every pair of forests."""
    X, y = two_classes(*(ex.JointTable(random_table(SIZES, rng)) for _ in range(2)), (90, 60))
    pooled = [
        (np.bincount(column) + 1) / (150 + size) for column, size in zip(X.T, SIZES, strict=True)
    ]
    imaginary = np.einsum("a,b,c,d->abcd", *pooled)
    typical = math.sqrt(90 * 60)
    p, q = ((typical * frequencies(X[y == c], SIZES) + imaginary) / (typical + 1) for c in (0, 1))
    [fitted] = ex.DiscriminativeTrees(calibrate=False, **options).fit(X, y).rounds_[0, 1]
    for tree, table in (fitted.first, p), (fitted.second, q):
        np.testing.assert_allclose(tree.joint(), projection(table, tree.edges))
    assert_best_pair(
        options,
        fitted,
        lambda group, edges: ((p - q) * np.log(projection((p, q)[group], edges))).sum(),
    )


@settings(max_examples=12)
@given(rngs, st.sampled_from(SHAPES))
def test_gaussian_trees_maximise_the_empirical_log_likelihood_ratio(rng, options):
    """Proposition 6.4, with each class's rows averaged, against every pair of forests."""
    X = np.vstack([(rng.normal(size=(n, 4)) + 0.3) @ rng.normal(size=(4, 4)) for n in (50, 30)])
    y = np.repeat([0, 1], (50, 30))
    [fitted] = (
        ex.DiscriminativeTrees(calibrate=False, smoothing=1e-12, **options).fit(X, y).rounds_[0, 1]
    )

    def mean(group, edges):
        rows = X[y == group]
        rho = {edge: np.corrcoef(rows.T)[edge] for edge in edges}
        tree = ex.GaussianTree(rho, nodes=range(4), means=rows.mean(0), scales=rows.std(0))
        logs = tree.log_likelihood(X)
        return logs[y == 0].mean() - logs[y == 1].mean()

    assert_best_pair(options, fitted, mean)


@given(rngs)
def test_discriminative_forests_are_nested(rng):
    """Corollary 6.6."""
    X, y = two_classes(random_gaussian(6, rng), random_gaussian(6, rng), (40, 40))
    rounds = [
        ex.DiscriminativeTrees(calibrate=False, max_edges=k).fit(X, y).rounds_[0, 1][0]
        for k in range(6)
    ]
    assert len(rounds[-1].first.edges) > len(rounds[0].first.edges)
    for smaller, larger in itertools.pairwise(rounds):
        assert set(smaller.first.edges) <= set(larger.first.edges)
        assert set(smaller.second.edges) <= set(larger.second.edges)


@given(rngs)
def test_each_round_of_boosting_takes_the_step_of_least_exponential_loss(rng):
    """Algorithm 2, with the step at most 1; the loss bounds the training error."""
    X, y = two_classes(*(ex.JointTable(random_table(SIZES, rng)) for _ in range(2)), (90, 60))
    fitted, margins = ex.DiscriminativeTrees(calibrate=False, n_rounds=4).fit(X, y), np.zeros(150)
    for each in fitted.rounds_[0, 1]:
        odds = each.first.log_likelihood(X) - each.second.log_likelihood(X) + each.offset
        trials = margins + np.outer([each.weight, *np.linspace(0, 1, 50)], (1 - 2 * y) * odds)
        losses, margins = np.exp(-trials / 2).mean(1), trials[0]
        assert losses[0] <= losses.min() + 1e-12
    np.testing.assert_allclose(fitted.decision_function(X), (2 * y - 1) * margins, atol=1e-9)
    assert 1 - fitted.score(X, y) <= losses[0]


@given(rngs, st.integers(1, 12))
def test_chernoff_information_and_j_divergence_bound_the_best_tests_error(rng, n):
    """Eq. 6.6 and lemma 2.23, for ``n`` samples and equal priors."""
    p, q = random_table([2], rng), random_table([2], rng)
    error = sum(
        math.comb(n, k) * min(x[0] ** k * x[1] ** (n - k) for x in (p, q)) for k in range(n + 1)
    )
    assert math.exp(-n * ex.j_divergence(p, q).value) / 4 <= error / 2
    assert error / 2 <= math.exp(-n * ex.chernoff_information(p, q).value) / 2 * (1 + 1e-12)


@given(rngs, st.booleans())
def test_the_three_definitions_of_saliency_agree(rng, shared):
    """Lemma 7.1: equal divergence, equal Chernoff information, and a shared conditional."""
    margins = [random_table((2, 3, 1), rng) for _ in range(2)]
    rests = rng.dirichlet(np.ones(2), (2, 2, 3))
    p, q = margins[0] * rests[0], margins[1] * rests[0 if shared else 1]
    test = ex.saliency(ex.JointTable(p), ex.JointTable(q), [0, 1])
    assert bool(test) == shared
    assert test.value == pytest.approx(rel_entr(p, q).sum() - rel_entr(*margins).sum(), abs=1e-14)
    whole, part = ex.chernoff_information(p, q), ex.chernoff_information(*margins)
    assert math.isclose(whole.value, part.value, rel_tol=1e-9) == shared


@settings(max_examples=60)
@given(rngs, st.integers(1, 8), st.integers(0, 3), st.booleans())
def test_the_dynamic_program_equals_brute_force_over_subtrees(rng, k, cuts, discrete):
    """Eq. 7.29. In a forest, each tree gives one connected part or none."""
    links, sizes = random_links(8, rng), rng.integers(2, 4, 8)
    links = [links[i] for i in sorted(rng.permutation(7)[cuts:])]
    if discrete:
        p, q = (random_discrete(sizes, rng, links) for _ in range(2))
        tables = as_table(p), as_table(q)
    else:
        p, q = (random_gaussian(8, rng, links) for _ in range(2))

    def divergence(subset):
        if discrete:
            return table_divergence(*tables, subset)
        part = ex.Gaussian(p.joint(subset), nodes=subset, means=p.means[p.positions(subset)])
        return ex.divergence(part, q).value

    graph = nx.Graph(links)
    trees = list(nx.connected_components(graph))
    values = {
        subset: divergence(subset)
        for subset in itertools.combinations(range(8), k)
        if all(nx.is_connected(graph.subgraph(part)) for t in trees if (part := t & set(subset)))
    }
    result = ex.salient_subset(p, q, k, method="tree")
    assert result.value == pytest.approx(max(values.values()), rel=1e-9)
    assert result.value == pytest.approx(values[tuple(sorted(result.nodes))], rel=1e-9)


@given(rngs, st.integers(1, 5))
def test_on_data_the_dynamic_program_is_best_on_the_tree_of_summed_informations(rng, k):
    """Proposition 7.8 and eq. 7.28, from the samples' own tables."""
    links = random_links(6, rng)
    models = (random_discrete([2] * 6, rng, links, concentration=5) for _ in range(2))
    X, y = two_classes(*models, (3000, 2000))
    tables = [frequencies(X[y == group], [2] * 6) for group in (0, 1)]
    graph, joints = nx.Graph(), [ex.JointTable(table) for table in tables]
    for pair in itertools.combinations(range(6), 2):
        graph.add_edge(*pair, weight=sum(each.mutual_information(*pair) for each in joints))
    tree = nx.maximum_spanning_tree(graph)

    def decomposed(part):
        nodes = sum((1 - degree) * table_divergence(*tables, [v]) for v, degree in part.degree)
        return nodes + sum(table_divergence(*tables, edge) for edge in part.edges)

    parts = filter(nx.is_connected, map(tree.subgraph, itertools.combinations(range(6), k)))
    best, result = (
        max(parts, key=decomposed),
        ex.salient_subset(X[:3000], X[3000:], k, method="tree"),
    )
    assert (set(result.nodes), result.value) == (set(best), pytest.approx(decomposed(best)))


@given(rngs)
def test_no_pair_of_tables_that_misleads_the_decoder_costs_less_than_the_exponent(rng):
    """Proposition 7.2."""
    p, q = random_table((2, 2), rng), random_table((2, 2), rng)
    exponent = ex.salient_exponent(ex.JointTable(p), ex.JointTable(q), 1)
    spreads = 10 ** rng.uniform(-2, 0.7, (4000, 1, 1, 1))
    tilted = np.array([p, q]) * np.exp(spreads * rng.normal(size=(4000, 2, 2, 2)))
    tilted /= tilted.sum((2, 3), keepdims=True)
    alone = [rel_entr(*tilted.sum(axis).swapaxes(0, 1)).sum(1) for axis in (3, 2)]
    misled = alone[exponent.rival[0]] >= alone[exponent.nodes[0]]
    costs = rel_entr(tilted, [p, q]).sum((1, 2, 3))
    assert 0 < exponent.low <= exponent.high <= costs[misled].min(initial=math.inf)


@settings(max_examples=10)
@given(rngs, st.floats(0.01, 0.4))
def test_below_the_necessary_samples_the_best_decoder_errs(rng, error):
    """Theorem 7.5, with its entropies mended, against the decoder that knows both distributions."""
    d, (usual, first, second) = 30, rng.uniform(0.3, 0.7, 3)
    rest = {node: [1 - usual, usual] for node in range(1, d)}
    p, q = (ex.DiscreteTree({0: [1 - one, one]} | rest, {}) for one in (first, second))
    n = ex.salient_necessary_samples(p, q, 1, error).value - 1
    scores = np.zeros((2000, d))
    for one in first, second:
        ones = rng.binomial(n, [one] + [usual] * (d - 1), scores.shape)
        scores += ones * math.log(one / usual * (1 - usual) / (1 - one))
    assert np.mean(scores[:, 1:].max(1) >= scores[:, 0]) > error
