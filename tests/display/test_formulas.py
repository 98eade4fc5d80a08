"""Formulas read as a person writes them, mean what they did, and fit a column."""

import pytest
import sympy

import exponents as ex
from exponents.display.formulas import Formula

a, b, q = sympy.symbols("a b q", positive=True)
THETA = sympy.Symbol("\N{GREEK SMALL LETTER THETA}", positive=True)


def noisy_rate(tree):
    return ex.crossover_rate(tree.chain([a, b]).with_noise(q), (0, 1), (0, 2), method="euclidean")


def two_columns(fragments):
    opening = r"\documentclass[twocolumn]{article}\usepackage{amsmath,booktabs,tikz}"
    return "\n\n".join([opening, r"\begin{document}", *fragments, r"\end{document}"])


def test_one_comes_before_what_is_subtracted():
    rate = ex.crossover_rate(ex.GaussianTree.chain([a, b]), (0, 1), (0, 2), method="euclidean")
    assert repr(rate).startswith("(1 - a**2*b**2)*log((1 - a**2*b**2)/(1 - a**2))**2/")
    assert r"\left(1 - a^{2} b^{2}\right) \log^{2}" in rate.to_latex()
    assert r"1 - a^{2} b^{2}" in rate._repr_latex_()
    assert r"1 - a^{2} b^{2}" in rate._repr_html_()


def test_the_published_form_keeps_its_shape():
    published = -sympy.log(1 - a * (1 - sympy.sqrt(4 * a * (1 - a))))
    assert repr(Formula(published)) == "-log(1 - a*(1 - 2*sqrt(a*(1 - a))))"


def test_roots_of_numbers_that_may_both_be_negative_stay_apart():
    x, y = sympy.symbols("x y", real=True)
    assert repr(Formula(sympy.sqrt(x) * sympy.sqrt(y))) == "sqrt(x)*sqrt(y)"


@pytest.mark.parametrize("tree", [ex.GaussianTree, ex.DiscreteTree])
def test_named_parts_make_up_the_whole(tree):
    whole = noisy_rate(tree).value
    main, definitions = repr(Formula(whole)).split(", where ")
    names = {str(symbol): symbol for symbol in (a, b, q)}
    parts = dict(each.split(" = ") for each in definitions.split(", "))
    names |= {name: sympy.Symbol(name) for name in parts}
    value = sympy.parse_expr(main, names)
    for _ in parts:
        value = value.xreplace({names[n]: sympy.parse_expr(x, names) for n, x in parts.items()})
    point = {a: sympy.Rational(1, 5), b: sympy.Rational(1, 7), q: sympy.Rational(1, 11)}
    assert abs((value / whole).subs(point).evalf(30) - 1) < 1e-25


def test_long_formulas_fit_a_column(pdflatex):
    terms = sympy.symbols("x1:40")
    answers = [
        noisy_rate(ex.GaussianTree),
        noisy_rate(ex.DiscreteTree),
        ex.error_exponent(ex.GaussianTree.chain([a, b, q]), method="unit-variance"),
        ex.error_exponent(ex.GaussianTree.chain([a, b])),
        ex.error_exponent(ex.DiscreteTree.chain([THETA, THETA])),
        *map(Formula, [sum(terms), sympy.prod(1 - x for x in terms), 1 / sympy.sqrt(sum(terms))]),
    ]
    fragments = [f"Its rate is then {answer.to_latex()} as claimed." for answer in answers]
    fragments.append(ex.Table({"rate": answers[:2]}).to_latex())
    assert "Overfull" not in pdflatex(two_columns(fragments))


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("\N{GREEK SMALL LETTER RHO}", r"\rho"),
        ("\N{GREEK SMALL LETTER RHO}\N{SUBSCRIPT ONE}", r"\rho_{1}"),
        ("rho_12", r"\rho_{12}"),
        (r"\hat{\rho}_{i,j}", r"\hat{\rho}_{i,j}"),
        ("r%", r"\text{r\%}"),
        (r"\input{x}", r"\text{\textbackslash{}input\{x\}}"),
    ],
)
def test_a_symbol_is_set_as_mathematics_or_as_text(name, latex):
    assert Formula(sympy.Symbol(name)).to_latex() == f"${latex}$"


def test_any_name_compiles(pdflatex):
    names = ["r%", "x_{1}_{2}", "a b", "é", "a$b", "_x", "{", "x^", "a&b#", "x^2_i", "\\", "中"]
    atoms = [*map(sympy.Symbol, names), *(sympy.Function(name)(a) for name in names)]
    pdflatex(two_columns([Formula(atom**2).to_latex() for atom in atoms]))


def test_symbols_are_mathematics_as_nodes_headers_and_axes(ax):
    x, y, rho = sympy.symbols("x_1 x_2 rho")
    assert "{$x_{1}$}" in ex.GaussianTree({(x, y): 0.5}).to_latex()
    table = ex.Table({rho: [0.1, 0.2], "edge": [(x, y)] * 2, "$rate$": [1, 2]})
    assert r"$\rho$ & edge" in table.to_latex()
    assert "$x_{1}$-$x_{2}$" in table.to_latex()
    table.plot(ax)
    assert (ax.get_xlabel(), ax.xaxis.label.get_parse_math()) == (r"$\rho$", True)
    assert (ax.get_ylabel(), ax.yaxis.label.get_parse_math()) == ("$rate$", False)
