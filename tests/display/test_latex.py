"""Every kind of table and picture compiles with pdflatex, and fits its page."""

import math

import numpy as np
import sympy

import exponents as ex
from exponents.display.latex import PREAMBLE
from tests.display.samples import NAMES, awkward_tree, between, exact, rare

A = sympy.Symbol("a_1", positive=True)


def article(fragments):
    """With the narrow line of the plain article class."""
    body = "\n\\clearpage\n".join(fragments)
    return f"\\documentclass{{article}}{PREAMBLE}\\begin{{document}}\n{body}\n\\end{{document}}"


def tables():
    results = [
        exact(2.5e-4),
        exact(math.inf),
        exact(A**2 / (1 - A)),
        between(0.2, 0.1, math.inf, "bracket", notes=(NAMES[0],)),
        between(0.2, 0.0, 0.2, "bound"),
        between(1200, 1100, 1200),
        rare(-557.25),
        ex.Result.point(-0.5, "approximation", "euclidean"),
    ]
    star = ex.GaussianTree.star([0.1, 0.5, 0.9])
    yield from results
    yield ex.Table({NAMES[0]: NAMES, NAMES[5]: results}, caption=" ".join(NAMES), label="tab:a_b")
    yield ex.Table({"name": NAMES}, notes=NAMES)
    yield ex.Table([{f"column {i}": 1 / 3 for i in range(15)}], caption="Wide")
    yield ex.Table({"n": range(130)}, caption="Long")
    yield ex.Table({"tree": [star] * 10, "rate": [A / 2] * 10}, caption="Tall rows")
    yield ex.Table([])
    yield ex.error_exponent([star, star])
    yield ex.crossover_table(star)
    yield ex.compare_structures([0.1, 0.4, 0.7, 0.9])


def pictures():
    rng = np.random.default_rng(0)
    yield ex.error_exponent(awkward_tree()).picture()
    yield ex.GaussianTree.chain([A, "1/3", -0.5])
    yield ex.GaussianTree({(int(rng.integers(i)), i): 0.5 for i in range(1, 40)}, hidden=[0])
    yield ex.GaussianTree({}, nodes=["alone"])
    yield ex.GaussianTree.star([0.5] * 1000)
    yield ex.DiscreteTree.chain([0.1] * 30).with_noise(0.1)
    yield ex.DiscreteTree({0: [0.3, 0.7]}, {(0, 1): [[0.9, 0.1], [0.2, 0.8]]})
    yield ex.JointTable(np.arange(8).reshape(2, 2, 2) / 28)
    yield ex.Gaussian([[1, A], [A, 1]])
    yield ex.IsingModel({(0, 1): 0.3, (1, 2): 0.3, (2, 0): -0.2})


def test_tables_and_pictures(pdflatex):
    fragments = [each.to_latex() for each in tables()]
    fragments += [each.to_latex(caption=NAMES[0]) for each in pictures()]
    log = pdflatex(article(fragments))
    assert "Overfull" not in log
    assert "Float too large" not in log


def test_any_character_compiles(pdflatex):
    codes = [*range(0x250), *range(0x391, 0x3CA), *range(0x2010, 0x2030), 0x4E2D, 0x1F600]
    lines = ["".join(map(chr, codes[start : start + 16])) for start in range(0, len(codes), 16)]
    pdflatex(ex.Table({"text": lines}, caption=lines[-1]).to_latex(standalone=True))
