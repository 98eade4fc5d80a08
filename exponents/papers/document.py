"""Run every experiment and write the document that holds them."""

import os
from pathlib import Path

from exponents.display.latex import document
from exponents.papers import agreements, binary_star, forests, ising, simplex, structures
from exponents.papers.exhibits import Section
from exponents.runtime.progress import progress

_EXPERIMENTS = (
    binary_star.rates,
    binary_star.convergence,
    simplex.projection,
    structures.star_hybrid_chain,
    structures.four_routes,
    forests.thresholds,
    agreements.against_chow_liu,
    ising.edit_distances,
)
_OPENING = r"""\renewcommand{\textfraction}{0}\renewcommand{\bottomfraction}{1}
\setcounter{totalnumber}{4}\setcounter{bottomnumber}{4}
\begin{center}\LARGE Learning graphical models: the experiments, recomputed\end{center}
\noindent Every number is computed by \texttt{exponents papers}, unless it is marked as published.
Rates are in nats per sample, and nodes count from 0.
``The thesis'' is V.~Y.~F. Tan's (MIT, 2011)."""
_QUICK = r"\textbf{This is a quick run, with few points and few trials.}"


def write_papers(outdir: str | os.PathLike[str], *, quick: bool = False) -> list[Path]:
    """Regenerate the published experiments as LaTeX tables and figures.

    The seeds are fixed, so each run gives the same numbers.

    Parameters
    ----------
    outdir : path
        A folder, made if need be. Files of the same names in it are replaced.
    quick : bool
        Use few points and trials.

    Returns
    -------
    list of Path
        The files written. The first is ``main.tex``, which ``pdflatex`` compiles in that folder.
    """
    folder = Path(outdir)
    folder.mkdir(parents=True, exist_ok=True)
    main, files, parts = folder / "main.tex", [], []
    with progress(len(_EXPERIMENTS), "experiments") as advance:
        for experiment in _EXPERIMENTS:
            section = experiment(quick)
            files += [file for exhibit in section.exhibits for file in exhibit.write(folder)]
            parts.append(_latex(section))
            advance(1)
    body = [_OPENING, _QUICK if quick else "", "\n\\clearpage\n\n".join(parts)]
    main.write_text(document("\n\n".join(body)), encoding="utf-8")
    return [main, *files]


def _latex(section: Section) -> str:
    inputs = (rf"\input{{{exhibit.name}}}" for exhibit in section.exhibits)
    return "\n".join([rf"\section{{{section.title}}}", section.text, "", *inputs])
