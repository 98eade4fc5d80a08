"""A two-column paper, put together from the calculator's output with no edits."""

import pytest
import sympy
from matplotlib.figure import Figure

import exponents as ex

PAPER = r"""\documentclass[twocolumn]{article}
\usepackage{amsmath,booktabs,tikz}
\title{Stars are harder to learn than chains}\author{}\date{}
\begin{document}\maketitle
\section{Exponents}
On a binary chain whose edges flip with probability $\theta$, the error exponent is <binary>.
On a Gaussian chain the Euclidean approximation to the crossover rate is <gaussian>.
Noise makes the binary formula longer: it becomes <noisy> in nats per sample.
<structures>
\section{Sample sizes}
The star of Figure~\ref{fig:star} has the exponent <exponent>, which is <share> of the best
possible. At $n = 2000$ it is learnt wrongly with probability <error>. An error of 1\% takes
<size> samples, and any learner needs at least <necessary>. In full, the size is <statement>.
<tree>
<sweep>
\begin{figure}[htbp]\includegraphics[width=\linewidth]{curves}
\caption{The star and the chain.}\end{figure}
\end{document}
"""


def pieces():
    a, b, q, theta, rho = sympy.symbols("a b q \N{GREEK SMALL LETTER THETA} rho", positive=True)
    crossover = {"edge": (0, 1), "pair": (0, 2), "method": "euclidean"}
    hub, *leaves = sympy.symbols("X_0:5")
    star = ex.GaussianTree(
        {(hub, x): r for x, r in zip(leaves, [0.3, -0.5, 0.7, 0.8], strict=True)}
    )
    exponent, size = ex.error_exponent(star), ex.sample_size(star, 0.01, rtol=0.05, rng=0)
    rates = [
        {rho: r, "exponent": ex.error_exponent(ex.GaussianTree.chain([r, 0.6]))} for r in (0.2, 0.4)
    ]
    numbers = {
        "binary": ex.error_exponent(ex.DiscreteTree.chain([theta, theta])),
        "gaussian": ex.crossover_rate(ex.GaussianTree.chain([a, b]), **crossover),
        "noisy": ex.crossover_rate(ex.DiscreteTree.chain([a, a]).with_noise(q), **crossover),
        "exponent": exponent,
        "error": ex.error_probability(star, 2000, rtol=0.1, rng=0),
        "size": size,
        "necessary": ex.necessary_samples(star, 0.01),
    }
    return {name: result.to_latex(bare=True, digits=3) for name, result in numbers.items()} | {
        "share": f"{exponent / ex.best_exponent(star):.2f}",
        "statement": size.to_latex(),
        "structures": ex.compare_structures([0.1, 0.4, 0.7, 0.9]).to_latex(),
        "tree": exponent.picture().to_latex(caption="The star.", label="fig:star"),
        "sweep": ex.Table(rates).to_latex(caption="Exponents of a chain.", digits=3),
    }


@pytest.fixture
def curves(tmp_path):
    figure = Figure(figsize=(3.3, 2.5), layout="constrained")
    ax = figure.subplots()
    for name in ("star", "chain"):
        tree = getattr(ex.GaussianTree, name)([0.3, 0.5, 0.7, 0.8])
        ex.error_probability(tree, [100, 400, 800], rtol=0.1, rng=0).plot(ax, label=name)
    figure.savefig(tmp_path / "curves.pdf")
    return ax


def test_the_paper_compiles_with_no_overfull_box(pdflatex, curves):
    paper = PAPER
    for name, latex in pieces().items():
        paper = paper.replace(f"<{name}>", latex)
    log = pdflatex(paper)
    assert "Overfull" not in log
    assert "Float too large" not in log
    legend = [text.get_text() for text in curves.get_legend().get_texts()]
    assert sorted(legend) == ["chain", "slope exp(-nK)", "star"]
