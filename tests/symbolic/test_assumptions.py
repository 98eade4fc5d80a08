"""What the symbols decide is decided, what they leave open stays open, and the rest is refused."""

import pytest
import sympy
from sympy import Rational

import exponents as ex
from exponents.symbolic import touching_rate

a, b = sympy.symbols("a b", positive=True)
p, q = sympy.symbols("p q")


@pytest.mark.parametrize("method", ["exact", "euclidean", "unit-variance"])
def test_an_open_order_stays_a_min(method):
    exponent = ex.error_exponent(ex.GaussianTree.chain([a, b]), method=method)
    both = touching_rate(a, b, method=method), touching_rate(b, a, method=method)
    assert isinstance(exponent.value, sympy.Min)
    assert set(exponent.value.args) == set(both)
    assert exponent.edge is None


@pytest.mark.parametrize(
    ("strong", "weak"),
    [(a, a / 2), (p, p**2), (p, -p / 3), ((1 + b) / 2, a / (2 + 2 * a)), (a, a / (1 + b))],
)
def test_a_decided_order_names_the_weakest_swap(strong, weak):
    exponent = ex.error_exponent(ex.GaussianTree.chain([strong, weak]))
    assert exponent.value == touching_rate(weak, strong)
    assert (exponent.edge, exponent.pair) == ((1, 2), (0, 2))


@pytest.mark.parametrize(
    "model",
    [
        ex.GaussianTree.chain([a, a * b]),  # Nothing says that b is below 1.
        ex.GaussianTree.chain([a, 0.5]),
        ex.GaussianTree.chain([a, a + Rational(1, 10**6) - a**2 / 10**5]),
        ex.GaussianTree.chain([p, p - Rational(1, 10**12)]),
        ex.DiscreteTree.chain([a, a / 2]),  # A flip of 0.9 is stronger than one of 0.45.
    ],
)
def test_an_order_that_holds_only_mostly_is_not_taken(model):
    assert isinstance(ex.error_exponent(model).value, sympy.Min)


def test_the_unit_variance_order_is_decided_only_below_rho_crit():
    def exponent(strong):
        return ex.error_exponent(
            ex.GaussianTree.chain([strong, strong / 2]), method="unit-variance"
        )

    assert exponent(a).edge is None
    assert exponent(a / (2 + 2 * a)).edge == (1, 2)


def test_equal_edges_give_one_term():
    exponent = ex.error_exponent(ex.DiscreteTree.star([p] * 9))
    assert exponent.value == touching_rate(p, p, family="binary")
    assert exponent.edge in exponent.model.edges
    assert exponent.pair not in exponent.model.edges


def test_flips_beyond_one_half_are_folded():
    assert touching_rate(p, (1 + a) / 2, family="binary") == touching_rate(
        p, (1 - a) / 2, family="binary"
    )
    assert touching_rate(p, q, family="binary").has(sympy.Min(q, 1 - q))


@pytest.mark.parametrize("method", ["exact", "euclidean"])
def test_degenerate_models_give_zero_or_infinity(method):
    def exponent(model):
        return ex.error_exponent(model, method=method).value

    chain = ex.GaussianTree.chain([a, b])
    assert ex.crossover_rate(chain, (0, 2), (0, 1), method=method).value == 0
    assert exponent(ex.GaussianTree.chain([a, 0])) == 0
    assert exponent(ex.DiscreteTree.chain([a, 0])) == 0
    assert exponent(ex.DiscreteTree.star([a, 0.5, b])) == 0
    assert exponent(ex.GaussianTree({(0, 1): a, (2, 3): b})) == 0
    assert exponent(ex.GaussianTree.chain([a])) == sympy.oo


def test_equal_noise_keeps_the_order_and_unequal_noise_may_not():
    chain = ex.GaussianTree.chain([a, a])
    assert not ex.error_exponent(chain.with_noise(b), method="euclidean").value.has(sympy.Max)
    assert ex.error_exponent(chain.with_noise([0, b, 0]), method="euclidean").value.has(sympy.Max)


@pytest.mark.parametrize(
    "model",
    [
        ex.DiscreteTree.chain([a, b], n_states=3),
        ex.DiscreteTree.chain([a, a], n_states=3).with_noise(0.1),
        ex.GaussianTree.chain([0.5, 0.5]).with_noise(a),
        ex.DiscreteTree({0: [a, 1 - a]}, dict.fromkeys([(0, 1), (1, 2)], ((0.9, 0.1), (0.2, 0.8)))),
    ],
)
def test_no_closed_form_names_the_methods_that_work(model):
    with pytest.raises(ValueError, match=r"closed form.*'euclidean'.*'exact'.*numbers"):
        ex.error_exponent(model)
    with pytest.raises(ValueError, match=r"closed form.*'euclidean'"):
        ex.crossover_rate(model, (0, 1), (0, 2))
    assert ex.error_exponent(model, method="euclidean").value.free_symbols


def test_four_nodes_have_no_exact_closed_form():
    with pytest.raises(ValueError, match="'euclidean' or 'unit-variance'"):
        ex.crossover_rate(ex.GaussianTree.chain([a, b, a]), (1, 2), (0, 3))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ex.GaussianTree.chain([a] * 300), "too many nodes"),
        (ex.DiscreteTree.chain([a] * 20, 3), "too many terms"),
        (ex.DiscreteTree.chain([a, b], 30), "too many table cells"),
        (ex.Gaussian([[1, a, 0], [a, 1, b], [0, b, 1]]), "needs numbers"),
    ],
)
def test_limits_are_refused_at_once(model, message):
    with pytest.raises(ValueError, match=message):
        ex.error_exponent(model, method="euclidean")


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="method for binary trees"):
        touching_rate(a, b, family="binary", method="unit-variance")
    with pytest.raises(ValueError, match="must be a finite number"):
        touching_rate("a + 1", b)
    with pytest.raises(ValueError, match=r"must lie in \(-1, 1\)"):
        touching_rate(1 + a, b)
    with pytest.raises(ValueError, match="digits"):
        ex.symbolic.rho_crit(0)
