"""Which nodes tell two distributions apart?"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from exponents.data.labels import Node, locate
from exponents.learning.fitting import checked_pseudocount
from exponents.models.model import Model
from exponents.results.result import Kind
from exponents.runtime.checks import one_of, real_number
from exponents.topics.divergences.precision import Rounded
from exponents.topics.divergences.questions import labelled
from exponents.topics.salient.exhaustive_decoder import FAINTEST, Choice
from exponents.topics.salient.results import Saliency, SalientSubset
from exponents.topics.salient.two_models import DECODERS, TwoModels, checked_size
from exponents.topics.salient.two_samples import TwoSamples


def salient_subset(
    first: Any,
    second: Any,
    k: int,
    *,
    method: str = "auto",
    pseudocount: float | None = None,
    family: str | None = None,
    bins: Any = None,
) -> SalientSubset:
    """The ``k`` nodes ``S`` with the greatest divergence ``D(P_S || Q_S)``, in nats.

    Parameters
    ----------
    first, second : Model, or data frame or 2-D array
        Two models or two data sets, for ``P`` and ``Q``. Nodes and states are matched by label.
        With gaps, each subset uses the rows that hold all its columns.
    k : int
    method : {"auto", "exhaustive", "tree"}
        ``"exhaustive"`` scores every subset, and refuses at once a search of over about a minute.
        ``"tree"`` finds the best connected subset of a common tree by dynamic programming; for
        data, that is the Chow-Liu tree of the two summed informations. ``"auto"`` is exhaustive,
        except for two models on a common tree that are too large for it.
    pseudocount : float, optional
        For discrete data, added to each cell of each subset's tables. By default nothing is added,
        unless a divergence would be infinite: then 8 rows are spread evenly over every table.
    family, bins
        For data, as in `chow_liu`. Both data sets share their states and bins.

    Returns
    -------
    SalientSubset
        Has ``nodes`` and ``value``. Of subsets that tie, the exhaustive search gives the first.
        For models, a subtree that is not proven best of all subsets has the kind ``"bound"``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eqs. 7.7 and 7.29.

    Examples
    --------
    >>> import exponents as ex
    >>> p, q = ex.DiscreteTree.chain([0.2, 0.1, 0.2]), ex.DiscreteTree.chain([0.2, 0.4, 0.2])
    >>> best = ex.salient_subset(p, q, 2)
    >>> best.nodes, round(best.value, 6)
    ((1, 2), 0.226289)
    >>> ex.salient_subset(p.sample(1000, rng=0), q.sample(1000, rng=1), 2).nodes
    (1, 2)
    """
    one_of(method, "method", DECODERS)
    if isinstance(first, Model) != isinstance(second, Model):
        raise TypeError(
            "give two models or two data sets, not one of each; chow_liu(data) fits a model, and "
            "model.sample(n) draws data"
        )
    if not isinstance(first, Model):
        return _of_samples(TwoSamples.read(first, second, family, bins), k, method, pseudocount)
    if not (pseudocount is None and family is None and bins is None):
        raise ValueError("pseudocount, family and bins describe data, but these are two models")
    return _of_models(TwoModels.read(first, second), k, method)


def _of_samples(samples: TwoSamples, k: int, method: str, pseudocount: Any) -> SalientSubset:
    nodes, notes = samples.rows.nodes, ["the samples' own divergence, which noise tends to inflate"]
    search = samples.search(k := checked_size(k, len(nodes)))
    if pseudocount is not None:
        pseudocount = checked_pseudocount(pseudocount, samples.rows.family)
    # Data need not be a tree, so only the user can choose the decoder that assumes one.
    if (method := method.replace("auto", "exhaustive")) == "exhaustive":
        search.require_affordable("lower k, or take method='tree' if the data follow one tree")
    else:
        notes.append("assumes a common tree, and searches only its connected subsets")
    choice, added = samples.decode(k, method, pseudocount)
    if added.to_each:
        notes.append(f"{added.to_each:g} added to each cell")
    if added.in_all:
        notes.append(f"{added.in_all:g} rows spread over each table, as a divergence was infinite")
    fields = _subset_fields(choice, nodes)
    return SalientSubset.point(choice.value, "approximation", method, notes=(*notes,), **fields)


def _of_models(models: TwoModels, k: int, method: str) -> SalientSubset:
    choice, method, best = models.decode(checked_size(k, len(models.nodes)), method)
    rounded, fields = _exactly(models, choice.positions), _subset_fields(choice, models.nodes)
    kind: Kind = "bound"
    high, note = math.inf, "the best connected subset; another may have more than this divergence"
    if best and (choice.value > FAINTEST or models.p.model == models.q.model):
        return labelled(SalientSubset, rounded, "exact", method, models.notes, **fields)
    if best:
        kind, high, note = "bracket", 2 * FAINTEST, "no subset rises above the rounding of floats"
    return SalientSubset(
        value=rounded.value,
        low=rounded.value,
        high=high,
        kind=kind,
        method=method,
        notes=(note, *models.notes),
        **fields,
    )


def _subset_fields(choice: Choice, nodes: Sequence[Node]) -> dict[str, Any]:
    fields: dict[str, Any] = {"nodes": tuple(nodes[i] for i in choice.positions)}
    if (second := choice.runner_up) is not None:
        fields["runner_up"] = tuple(nodes[i] for i in second.positions)
        fields["margin"] = 0.0 if choice.tied else choice.value - second.value
    return fields


def _exactly(models: TwoModels, positions: Sequence[int]) -> Rounded:
    if (rounded := models.divergence(positions)) is None:
        raise ValueError(
            f"the divergence on these {len(positions):,} nodes needs a table of more than 2**24 "
            "cells, as they do not form a tree in both models"
        )
    return rounded


def saliency(first: Any, second: Any, nodes: Iterable[Node], *, rtol: float = 1e-9) -> Saliency:
    """Test whether ``D(P_S || Q_S) = D(P || Q)`` for two models and the nodes ``S``.

    Equally, the other nodes have the same distribution given ``S`` in both models, so the best
    test between the models needs only ``S``.

    Parameters
    ----------
    first, second : Model
    nodes : sequence
    rtol : float
        The share of the whole divergence that may lie outside a salient subset.

    Returns
    -------
    Saliency
        True or false. Its ``value`` is ``D(P || Q) - D(P_S || Q_S)``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), definition 7.1 and lemma 7.1.

    Examples
    --------
    >>> import exponents as ex
    >>> p, q = ex.GaussianTree.chain([0.5, 0.9, 0.5]), ex.GaussianTree.chain([0.5, 0.1, 0.5])
    >>> bool(ex.saliency(p, q, [1, 2])), bool(ex.saliency(p, q, [0, 1, 3]))
    (True, False)
    """
    models, rtol = TwoModels.read(first, second), real_number(rtol, "rtol", 0, 1)
    index = {node: position for position, node in enumerate(models.nodes)}
    positions = sorted(locate(index, [nodes] if isinstance(nodes, str) else nodes))
    whole = _exactly(models, range(len(index)))
    part = _exactly(models, positions) if positions else Rounded(0.0)
    if part.value == math.inf:
        raise ValueError(
            "the divergence on these nodes is infinite, as the second model forbids a state that "
            "the first allows, so it cannot be compared with the whole; try the models swapped"
        )
    outside, doubt = max(0.0, whole.value - part.value), whole.error + part.error
    salient = outside < math.inf and outside <= rtol * whole.value + doubt
    # Within rounding of 0, the difference has no digits of its own.
    rounded = Rounded(0.0) if outside <= doubt + 1e-15 * part.value else Rounded(outside, doubt)
    fields = {"nodes": models.labels(positions), "salient": bool(salient)}
    return labelled(Saliency, rounded, "exact", "exact", models.notes, **fields)
