"""Table 1 of Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012)."""

from exponents.papers.exhibits import Exhibit, Section
from exponents.topics.ising.experiments import ising_paper_table


def edit_distances(quick: bool) -> Section:
    """The rows for Erdos-Renyi graphs."""
    trials = 2 if quick else 50
    text = rf"""Ising models on random graphs of 80 nodes and mean degree 1 have couplings of
size 0.1 to 0.2 (Anandkumar, Tan, Huang and Willsky, \emph{{Annals of Statistics}} 40, 2012,
table 1). Each of our cells is a mean over {trials} graphs."""
    caption = "Lost and false edges for each true edge."
    exhibit = Exhibit("ising-table", caption, ising_paper_table(trials, rng=0))
    return Section("Ising models", text, [exhibit])
