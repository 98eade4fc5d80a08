"""Rare errors among many states: the particle filter, independent pairs, and completed rows."""

import functools

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import chi2

import exponents as ex
from exponents.probabilities.annealing import planning
from exponents.probabilities.annealing.count_moves import TableMoves
from exponents.probabilities.annealing.independent_pair import SpreadTables
from exponents.probabilities.annealing.many_states import crossover
from exponents.probabilities.annealing.many_states.lead import Lead
from exponents.probabilities.annealing.many_states.mean_field import mean_field
from exponents.probabilities.annealing.many_states.particle_filter import ParticleFilter
from exponents.probabilities.annealing.stratum import Particles
from exponents.probabilities.trials.completed_rows import RowsFromTable, RowsFromTree
from exponents.probabilities.trials.row_statistics import RowStatistics
from tests.probabilities.agreement import assert_agree, random_discrete_tree

slow = functools.partial(pytest.param, marks=pytest.mark.slow)
annealed = functools.partial(ex.error_probability, method="annealing", rtol=0.1, rng=0)
CROSSOVER = {"crossover": ((0, 1), (0, 2))}


@pytest.fixture
def no_tempering(monkeypatch):
    def refuse(*arguments):
        raise AssertionError("a stratum was left to tempering")

    monkeypatch.setattr(crossover, "_SWEEPS_PER_NAT", np.inf)
    monkeypatch.setattr(planning, "Pilot", refuse)


@pytest.mark.parametrize("n", [40, 10**5], ids=["rows", "tables"])
def test_the_filter_keeps_each_sample_with_its_lead_and_weight(n):
    rng = np.random.default_rng(0)
    lead = Lead(random_discrete_tree(rng, [3, 4, 2]).joint_at([0, 1, 2]), [0, 1, 0, 2], n)
    sampler = ParticleFilter(lead, mean_field(lead, 1 / n**0.5), 8)
    population = sampler.run(50, 5, rng)
    tables = sampler.joint_tables(population, np.arange(50))
    assert (tables.sum(axis=(1, 2, 3)) == n).all()
    models = [ex.JointTable(table / n) for table in tables[:5]]
    leads = [n * (m.mutual_information(0, 1) - m.mutual_information(0, 2)) for m in models]
    assert population.leads[:5] == pytest.approx(leads, rel=1e-9, abs=1e-9)
    # The weights are those of the model, whose total is 1.
    totals = [np.exp(sampler.run(200, 50, rng).log_weights).mean() for _ in range(100)]
    assert abs(np.mean(totals) - 1) < 4 * np.std(totals) / 10 < 0.2


@pytest.mark.usefixtures("no_tempering")
@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        (ex.DiscreteTree.chain([0.3, 0.01], 8), 600, {"ties": "fail"}),
        slow(ex.DiscreteTree.chain([0.3, 0.01], 8), 600, {"ties": "order"}),
        slow(ex.DiscreteTree.chain([0.7, 0.1], 20), 700, {}),
        slow(random_discrete_tree(np.random.default_rng(3), [5, 6, 7]), 100, {}),
    ],
)
def test_the_filter_agrees_with_plain_trials(model, n, options):
    plain = ex.simulate(model, n, 100_000, rng=0, **CROSSOVER, **options)
    assert plain.errors > 100
    assert_agree(annealed(model, n, **CROSSOVER, **options), plain)


@pytest.mark.usefixtures("no_tempering")
@pytest.mark.parametrize(("flips", "n"), [((0.3, 0.25), 400), slow((0.4, 1e-7), 2 * 10**9)])
def test_the_filter_agrees_with_tilting_far_in_the_tail(flips, n):
    model = ex.DiscreteTree.chain(flips, 4)
    tilted = ex.error_probability(model, n, method="importance", rtol=0.1, rng=0, **CROSSOVER)
    assert tilted.value < 1e-12
    assert_agree(annealed(model, n, **CROSSOVER), tilted)


@pytest.mark.usefixtures("no_tempering")
@pytest.mark.parametrize(("states", "flip", "n"), [(8, 0.7, 1500), slow(3, 0.5, 6000)])
def test_an_edge_below_its_threshold_agrees_with_plain_trials(states, flip, n):
    pair = ex.DiscreteTree.symmetric({(0, 1): flip}, states)
    level = 0.85 * float(pair.mutual_information(0, 1))
    options = {"learner": functools.partial(ex.clthres, threshold=level)}
    plain = ex.simulate(pair, n, 100_000, rng=0, **options)
    assert 100 < plain.errors < 10_000
    assert_agree(annealed(pair, n, **options), plain)


@pytest.mark.usefixtures("no_tempering")
def test_the_filter_agrees_with_tilting_on_small_disjoint_pairs():
    model, disjoint = ex.DiscreteTree.chain([0.03, 0.3, 0.03], 3), {"crossover": ((1, 2), (0, 3))}
    tilted = ex.error_probability(model, 2000, method="importance", rtol=0.1, rng=0, **disjoint)
    assert tilted.value < 1e-9
    assert_agree(annealed(model, 2000, **disjoint), tilted)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("middle", "last", "n"),
    [
        ([[0.45, 0.3, 0.25], [0.25, 0.3, 0.45]], [[0.535, 0.465], [0.5, 0.5], [0.465, 0.535]], 870),
        (0.15 * np.eye(3) + 0.85 / 3, 0.03 * np.eye(3) + 0.97 / 3, 3400),
    ],
)
def test_a_nearly_independent_pair_can_overtake_in_any_direction(middle, last, n):
    model = ex.DiscreteTree({0: np.ones(len(middle)) / len(middle)}, {(0, 1): middle, (1, 2): last})
    tilted = ex.error_probability(model, n, method="importance", rtol=0.04, rng=0, **CROSSOVER)
    for seed in range(4):
        assert_agree(annealed(model, n, rtol=0.07, rng=seed, **CROSSOVER), tilted)


@pytest.mark.slow
def test_the_filter_agrees_with_tempering_far_in_the_tail(monkeypatch):
    model = ex.DiscreteTree.star([0.1, 0.3, 0.5, 0.2], 20)
    filtered = annealed(model, 1200, rtol=0.05)
    monkeypatch.setattr(crossover.ManyStateCrossover, "shortcut", lambda stratum: None)
    assert filtered.value < 1e-11
    assert_agree(annealed(model, 1200), filtered)


def test_spread_tables_reach_every_table_with_its_weight():
    joint, rng = np.outer([0.6, 0, 0.3, 0.1], [0.5, 0.3, 0.2]), np.random.default_rng(0)
    law = SpreadTables(TableMoves(joint, 12), joint, 3.0)
    states, tables = law.draw(rng, 40_000)
    weights = np.exp(law.log_ratios(states, tables))
    assert (tables.sum(axis=(1, 2)) == 12).all()
    assert weights.mean() == pytest.approx(1, abs=0.02)
    assert np.tensordot(weights, tables, 1) / (12 * len(weights)) == pytest.approx(joint, abs=0.006)


@pytest.mark.usefixtures("no_tempering")
@pytest.mark.parametrize("states", [3, slow(8)])
def test_an_independent_pair_has_the_tail_of_a_chi_squared_law(states):
    pair, n, freedom = (
        ex.JointTable(np.ones((states, states)) / states**2),
        10**7,
        (states - 1) ** 2,
    )
    level = chi2.isf(1e-15, freedom) / (2 * n)
    found = ex.error_probability(
        pair, n, event=lambda Q: Q.mutual_information(0, 1) >= level, rng=0, rtol=0.1
    )
    assert found.method == "annealing"
    assert_agree(found, 1e-15)


@pytest.mark.parametrize("states", [3, slow(6)])
def test_false_edges_among_more_states_agree_with_plain_trials(states):
    forest = ex.DiscreteTree.symmetric({(0, 1): 0.2}, states, nodes=range(3))
    level = chi2.isf(1e-3, (states - 1) ** 2) / 400
    options = {"learner": functools.partial(ex.clthres, threshold=level)}
    plain = ex.simulate(forest, 200, 100_000, rng=0, **options)
    assert plain.errors > 150
    assert_agree(annealed(forest, 200, **options), plain)


def test_an_overdispersed_law_keeps_the_model_under_its_steps():
    joint, rng = np.array([0.5, 0.3, 0.2]), np.random.default_rng(0)
    moves = TableMoves(joint, 50)
    far = rng.multinomial(50, rng.dirichlet([2, 2, 2], 100))
    wider = moves.overdispersed(Particles(far, far, np.zeros(100)))
    states, statistics = wider.draw(rng, 40_000)
    assert states.var(axis=0)[0] > 3 * 50 * 0.25
    assert logsumexp(wider.log_ratios(states, statistics)) == pytest.approx(
        np.log(40_000), abs=0.05
    )

    class Anywhere:
        def potentials(self, statistics):
            return np.zeros(len(statistics))

    particles = Particles(*moves.draw(rng, 20_000), np.zeros(20_000))
    for _ in range(10):
        assert wider.step(particles, Anywhere(), 0.0, 0.3, rng) > 0.1
    assert particles.states.var(axis=0) == pytest.approx(50 * joint * (1 - joint), rel=0.05)


@pytest.mark.parametrize("source", ["tree", "table"])
def test_completed_rows_follow_the_conditional_law(source):
    rng = np.random.default_rng(1)
    model = random_discrete_tree(rng, [3, 2, 4, 3, 2, 3]).with_noise(0.1)
    order = model.forest.order
    rows = RowStatistics(model, order, 10, None)
    completed = RowsFromTable(rows, model, order)
    if source == "tree":
        completed = RowsFromTree(rows, rows.source.law)
    given = {1: 1, 4: 0, 5: 1}
    codes = completed._drawn({k: np.full(40_000, v) for k, v in given.items()}, 40_000, rng)
    law = model.joint_at(order.tolist())[:, 1, :, :, 0, 1]
    found = np.zeros(law.shape)
    np.add.at(found, tuple(codes[[0, 2, 3]]), 1 / 40_000)
    assert (list(given.values()) == codes[list(given)].T).all()
    assert found == pytest.approx(law / law.sum(), abs=0.008)
