"""What each command computes. Heavy libraries load only once the arguments have been read."""

import math
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import exponents as ex
from exponents.display.text import swap_text

_ROUND_SIZES = (10, 15, 20, 25, 30, 40, 50, 60, 80, 100)


def compare(options: Namespace) -> str:
    models = structures(options.parameters, options.family)
    rows = _answers(list(models.values()), options)
    named = [{"structure": name, **row} for name, row in zip(models, rows, strict=True)]
    kind = "Gaussian" if options.family == "gaussian" else "symmetric binary"
    caption = f"Chow-Liu on {kind} trees of {len(options.parameters) + 1} nodes"
    return _written(named, caption, options)


def tree(options: Namespace) -> str:
    parameters: dict[tuple[str, str], str] = {}
    for pair, parameter in options.edges:
        if pair in parameters:
            raise ValueError(f"the edge between {pair[0]!r} and {pair[1]!r} is given twice")
        parameters[pair] = parameter
    model = _model(parameters, options.family)
    (row,) = _answers([model], options)
    text = _written([row], f"Chow-Liu on a tree of {len(model.nodes)} nodes", options)
    if options.format == "latex":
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


def structures(parameters: Sequence[str], family: str) -> dict[str, Any]:
    """The star, the hybrid and the chain, each with its edges in order of rising strength.

    The hybrid is a chain of the weaker half, with the stronger half as leaves on its weak end
    (V. Y. F. Tan, PhD thesis, MIT (2011), figure 4.9).
    """
    star = _model({(0, leaf + 1): value for leaf, value in enumerate(parameters)}, family)
    order = sorted(range(len(parameters)), key=lambda leaf: star.mutual_information(0, leaf + 1))

    def with_tail(length: int) -> Any:
        pairs = [(node if node < length else 0, node + 1) for node in range(len(order))]
        return _model({pair: parameters[i] for pair, i in zip(pairs, order, strict=True)}, family)

    return {
        "star": with_tail(0),
        "hybrid": with_tail(len(order) // 2),
        "chain": with_tail(len(order)),
    }


def _model(parameters: Mapping[Any, str], family: str) -> Any:
    return (ex.GaussianTree if family == "gaussian" else ex.DiscreteTree.symmetric)(parameters)


def _answers(models: Sequence[Any], options: Namespace) -> list[dict[str, Any]]:
    exponents = [ex.error_exponent(model, digits=options.digits) for model in models]
    sizes, trials = options.n or [], options.trials
    if not sizes and (trials or options.error is None):
        sizes = _telling_sizes(max(map(float, exponents)))
        trials = trials or max(1000, min(100_000, 10**7 // len(models[0].nodes) ** 2))
    rows = []
    for model, exact in zip(models, exponents, strict=True):
        row = {
            "exact": exact,
            "euclidean": ex.error_exponent(model, method="euclidean", digits=options.digits),
            "weakest swap": exact.edge and exact.pair and swap_text(exact.edge, exact.pair),
        }
        for n in sizes:
            row[f"error at n={n}"] = (
                ex.simulate(model, n, trials, rng=options.seed)
                if trials
                else ex.error_probability(model, n, rng=options.seed)
            )
        if options.error is not None:
            size = ex.sample_size(model, options.error, rng=options.seed)
            row[f"n for error {options.error!r}"] = size
        rows.append(row)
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


def _written(rows: list[dict[str, Any]], caption: str, options: Namespace) -> str:
    return getattr(ex.Table(rows, caption=caption), f"to_{options.format}")()
