"""What each command computes. Heavy libraries load only once the arguments have been read."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import exponents as ex
from exponents.cli.arguments import LEARNERS
from exponents.cli.messages import with_worded_notes
from exponents.display.text import counted, swap_text

if TYPE_CHECKING:
    from exponents.models.model import Model
    from exponents.results.table import Row

_ROUND_SIZES = (10, 15, 20, 25, 30, 40, 50, 60, 80, 100)


def compare(options: Namespace) -> str:
    trees = structures(options.parameters, _family(options), options.states)
    rows = _answers([_observed(tree, options) for tree in trees.values()], options)
    named: list[Row] = [{"structure": name, **row} for name, row in zip(trees, rows, strict=True)]
    states = "binary" if options.states in (None, 2) else f"{options.states}-state"
    kind = "Gaussian" if _family(options) == "gaussian" else f"symmetric {states}"
    return _written(named, f"{kind} trees of {len(options.parameters) + 1} nodes", options)


def tree(options: Namespace) -> str:
    parameters: dict[tuple[Hashable, Hashable], str] = {}
    for pair, parameter in options.edges:
        if pair in parameters:
            raise ValueError(f"the edge between {pair[0]!r} and {pair[1]!r} is given twice")
        parameters[pair] = parameter
    model = _observed(_model(parameters, _family(options), options.states), options)
    (row,) = _answers([model], options)
    text = _written([row], f"a tree of {len(model.nodes)} nodes", options)
    if options.format == "latex" and "exact" in row:
        text += "\n\n" + row["exact"].picture().to_latex(caption="The tree and its weakest swap")
    return text


def papers(options: Namespace) -> str:
    from exponents.papers import write_papers

    return "\n".join(map(str, write_papers(options.outdir, quick=options.quick)))


COMMANDS: dict[str, Callable[[Namespace], str]] = {
    "compare": compare,
    "tree": tree,
    "papers": papers,
}


def structures(
    parameters: Sequence[str], family: str, states: int | None = None
) -> dict[str, Model]:
    """The star, the hybrid and the chain, each with its edges in order of rising strength.

    The hybrid is a chain of the weaker half, with the stronger half as leaves on its weak end
    (V. Y. F. Tan, PhD thesis, MIT (2011), figure 4.9).
    """
    star = _model({(0, leaf + 1): value for leaf, value in enumerate(parameters)}, family, states)
    order = sorted(range(len(parameters)), key=lambda leaf: star.mutual_information(0, leaf + 1))

    def with_tail(length: int) -> Model:
        pairs = [(node if node < length else 0, node + 1) for node in range(len(order))]
        return _model(
            {pair: parameters[i] for pair, i in zip(pairs, order, strict=True)}, family, states
        )

    return {
        "star": with_tail(0),
        "hybrid": with_tail(len(order) // 2),
        "chain": with_tail(len(order)),
    }


def _family(options: Namespace) -> str:
    return options.family or ("gaussian" if options.states is None else "binary")


def _model(
    parameters: Mapping[tuple[Hashable, Hashable], str], family: str, states: int | None
) -> Model:
    if family == "gaussian":
        return ex.GaussianTree(parameters)
    return ex.DiscreteTree.symmetric(parameters, states or 2)


def _observed(model: Model, options: Namespace) -> Model:
    """The model as the learner sees it."""
    if model.is_gaussian and options.states is not None:
        if options.noise is not None:
            raise ValueError("a Gaussian tree takes --noise or --states, but not both")
        return model.as_gaussian_tree().quantised(options.states)
    if options.noise is None or model.markov_tree is None:
        return model
    try:
        return model.markov_tree.with_noise(options.noise)
    except ValueError as error:
        raise ValueError(f"argument --noise: {error}") from None


def _learner(options: Namespace) -> ex.ChowLiuRule | None:
    if options.learner == "clthres":
        return ex.ChowLiuRule.clthres()
    return None if options.learner == "chow-liu" else ex.ChowLiuRule(score=options.learner)


def _exponents(model: Model, options: Namespace) -> Row:
    """CLThres has none: its error falls more slowly than any exponential."""
    if options.learner == "clthres":
        return {}
    exact, euclidean = (
        ex.error_exponent(model, method=method, digits=options.digits, learner=_learner(options))
        for method in ("exact", "euclidean")
    )
    swap = exact.edge and exact.pair and swap_text(exact.edge, exact.pair)
    return {"exact": exact, "euclidean": euclidean, "weakest swap": swap}


def _answers(models: Sequence[Model], options: Namespace) -> list[Row]:
    rows = [_exponents(model, options) for model in models]
    sizes, trials, learner = options.n or [], options.trials, _learner(options)
    if not sizes and (trials or options.error is None):
        sizes = _telling_sizes(max(float(row.get("exact", 0)) for row in rows))
        trials = trials or max(1000, min(100_000, 10**7 // len(models[0].nodes) ** 2))
    shared = {"learner": learner, "wrong_edges": options.wrong_edges, "rng": options.seed}
    for model, row in zip(models, rows, strict=True):
        for n in sizes:
            row[f"error at n={n}"] = (
                ex.simulate(model, n, trials, **shared)
                if trials
                else ex.error_probability(model, n, **shared)
            )
        if options.error is not None:
            row[f"n for error {options.error!r}"] = ex.sample_size(model, options.error, **shared)
            if not options.wrong_edges:  # A rival has one wrong edge, which would be tolerated.
                row["any learner needs"] = ex.necessary_samples(model, options.error)
    return rows


def _telling_sizes(exponent: float) -> list[int]:
    """Round sizes near 2/K and 5/K, at which plain simulation still sees errors."""
    if not 0 < exponent < math.inf:
        return [1000]
    sizes = []
    for target in (2 / exponent, 5 / exponent):
        target = min(max(target, 10), 1e12)
        scale = 10 ** (int(math.log10(target)) - 1)
        sizes.append(scale * min(_ROUND_SIZES, key=lambda size: abs(size * scale - target)))
    return sorted(set(sizes))


def _written(rows: list[Row], subject: str, options: Namespace) -> str:
    caption, notes = f"{LEARNERS[options.learner]} on {subject}", []
    if options.noise is not None:
        caption += f", with noise {options.noise}"
    if options.states is not None and _family(options) == "gaussian":
        caption += f", in {options.states} bins"
    if options.wrong_edges:
        caption += f", allowing {counted(options.wrong_edges, 'wrong edge')}"
        notes = ["The exponents are for an exactly right tree."] if "exact" in rows[0] else []
    worded = [{name: with_worded_notes(cell) for name, cell in row.items()} for row in rows]
    return getattr(ex.Table(worded, caption=caption, notes=notes), f"to_{options.format}")()
