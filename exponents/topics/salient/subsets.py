"""Which nodes tell two distributions apart?"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from exponents.data.cells import TableLike
from exponents.data.labels import Node, locate
from exponents.data.options import Bins, Family
from exponents.learning.fitting import optional_pseudocount
from exponents.learning.ranking import Penalty, checked_penalty
from exponents.models.model import Model, Seed
from exponents.runtime.checks import listed, one_of, real_number, whole_number
from exponents.runtime.workers import limits_blas
from exponents.topics.divergences.questions import labelled
from exponents.topics.divergences.rounding import Rounded, plain
from exponents.topics.salient.exhaustive_decoder import ROUNDING_FLOOR, ScoredSubset
from exponents.topics.salient.permutation_test import MOST_PERMUTATIONS, permutation_p_value
from exponents.topics.salient.results import Saliency, SalientSubset
from exponents.topics.salient.saliency import divergence_outside
from exponents.topics.salient.two_models import DECODERS, TwoModels, checked_size
from exponents.topics.salient.two_samples import Decoded, Decoder, TwoSamples


@limits_blas
def salient_subset(
    first: "Model | TableLike",
    second: "Model | TableLike",
    k: int,
    *,
    method: str = "auto",
    pseudocount: float | None = None,
    family: Family | None = None,
    bins: Bins | None = None,
    penalty: Penalty = "chance",
    permutations: int = 0,
    rng: Seed = None,
) -> SalientSubset:
    """The ``k`` nodes ``S`` with the greatest divergence ``D(P_S || Q_S)``, in nats.

    Parameters
    ----------
    first, second : Model, or data frame or 2-D array
        Two models or two data sets, for ``P`` and ``Q``. Nodes and states are matched by label.
        With gaps, each subset uses the rows that hold all its columns.
    k : int
        The size of the subset.
    method : {"auto", "exhaustive", "tree"}
        ``"exhaustive"`` scores every subset, and refuses at once a search of over about a minute.
        ``"tree"`` finds the best connected subset of a common tree by dynamic programming; for
        data, that is the Chow-Liu tree of the two summed informations. ``"auto"`` is exhaustive,
        except for two models on a common tree that are too large for it.
    pseudocount : float, optional
        For discrete data, added to each cell of each subset's tables. By default nothing is added,
        unless a divergence would be infinite: then 8 rows are spread evenly over every table.
        With 0 there is no ``penalty`` either, which gives the decoder of the thesis.
    family, bins
        For data, as in `chow_liu`. Both data sets share their states and bins. Measurements that
        are plainly not Gaussian are compared by their normal scores, so that no outlier decides.
    penalty : {"chance", None}
        For data whose columns differ in their numbers of states or rows, ``"chance"`` ranks each
        subset by the part of its divergence that chance does not explain. None ranks by the plain
        divergence, which favours many states and few rows.
    permutations : int
        For data, how many times to deal the rows to the two groups at random and search again.
    rng : int or Generator, optional
        For the permutations.

    Returns
    -------
    SalientSubset
        Has ``nodes`` and ``value``. Of subsets that tie, one is given and another named.
        With permutations, ``p_value`` tests whether the groups differ, allowing for the search.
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
    >>> ex.salient_subset(p.sample(300, rng=0), q.sample(300, rng=1), 2, permutations=99).p_value
    0.01
    """
    one_of(method, "method", DECODERS)
    penalty = checked_penalty(penalty)
    permutations = whole_number(permutations, "permutations", 0, MOST_PERMUTATIONS)
    models = [given for given in (first, second) if isinstance(given, Model)]
    if len(models) == 1:
        raise TypeError(
            "give two models or two data sets, not one of each; chow_liu(data) fits a model, and "
            "model.sample(n) draws data"
        )
    if models:
        if not (pseudocount is None and family is None and bins is None and not permutations):
            raise ValueError(
                "pseudocount, family, bins and permutations describe data, but these are two models"
            )
        return _of_models(TwoModels.read(first, second), k, method)
    samples = TwoSamples.read(first, second, family, bins)
    pseudocount = optional_pseudocount(pseudocount, samples.rows.family)
    if pseudocount == 0 and not samples.rows.is_gaussian:
        penalty = None
    # Data need not be a tree, so only the user can choose the decoder that assumes one.
    k, method = checked_size(k, len(samples.rows.nodes)), method.replace("auto", "exhaustive")
    return _of_samples(samples, Decoder(k, method, pseudocount, penalty), permutations, rng)


def _of_samples(
    samples: TwoSamples, decoder: Decoder, permutations: int, rng: Seed
) -> SalientSubset:
    if decoder.method == "exhaustive":
        advice = "lower k, or take method='tree' if the data follow one tree"
        samples.search(decoder.k).require_affordable(advice)
    decoded = samples.decode(decoder)
    fields = _subset_fields(decoded.best, samples.rows.nodes)
    if permutations:
        chosen, rng = decoded.best.positions, np.random.default_rng(rng)
        fields["p_value"] = permutation_p_value(samples, decoder, chosen, permutations, rng)
    notes = tuple(_sample_notes(decoder, decoded))
    if samples.rows.normal_scores:
        notes += ("of the normal scores, not the measurements",)
    return SalientSubset.point(
        decoded.divergence, "approximation", decoder.method, notes=notes, **fields
    )


def _sample_notes(decoder: Decoder, decoded: Decoded) -> Iterable[str]:
    yield "the samples' own divergence, which noise tends to inflate"
    if decoded.penalised:
        yield "subsets ranked by the part of it that is above chance"
    if decoder.method == "tree":
        yield "assumes a common tree, and searches only its connected subsets"
    if count := decoded.smoothing.to_each:
        yield f"{count:g} added to each cell"
    if count := decoded.smoothing.in_all:
        yield f"{count:g} rows spread over each table, as a divergence was infinite"


def _of_models(models: TwoModels, k: int, method: str) -> SalientSubset:
    best, method, proven = models.decode(checked_size(k, len(models.nodes)), method)
    rounded, fields = _exactly(models, best.positions), _subset_fields(best, models.nodes)
    if proven:
        return labelled(SalientSubset, rounded, "exact", method, models.notes, **fields)
    if method == "tree":
        note = "the best connected subset; another may have more than this divergence"
        return SalientSubset.lower_bound(
            rounded.value, method, notes=(note, *models.notes), **fields
        )
    high = 2 * ROUNDING_FLOOR
    fields |= {"notes": ("no subset rises above the rounding of floats", *models.notes)}
    return SalientSubset.bracket(
        rounded.value, max(high, rounded.value), method, value=rounded.value, **fields
    )


def _subset_fields(best: ScoredSubset, nodes: Sequence[Node]) -> dict[str, Any]:
    fields: dict[str, Any] = {"nodes": tuple(nodes[i] for i in best.positions)}
    if (second := best.runner_up) is not None:
        fields["runner_up"] = tuple(nodes[i] for i in second.positions)
        fields["margin"] = 0.0 if best.tied else plain(best.value - second.value)
    return fields


def _exactly(models: TwoModels, positions: Sequence[int]) -> Rounded:
    rounded = models.whole if len(positions) == len(models.nodes) else models.divergence(positions)
    if rounded is None:
        raise ValueError(
            f"the divergence on these {len(positions):,} nodes needs a table of more than 2**24 "
            "cells, as they do not form a tree in both models"
        )
    return rounded


@limits_blas
def saliency(first: Model, second: Model, nodes: Iterable[Node], *, rtol: float = 1e-9) -> Saliency:
    """Test whether ``D(P_S || Q_S) = D(P || Q)`` for two models and the nodes ``S``.

    Equally, the other nodes have the same distribution given ``S`` in both models, so the best
    test between the models needs only ``S``.

    Parameters
    ----------
    first, second : Model
    nodes : sequence
        The subset ``S``.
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
    positions = sorted(locate(index, [nodes] if isinstance(nodes, str) else listed(nodes, "nodes")))
    whole = _exactly(models, range(len(index)))
    part = _exactly(models, positions) if positions else Rounded(0.0)
    if part.value == math.inf:
        raise ValueError(
            "the divergence on these nodes is infinite, as the second model forbids a state that "
            "the first allows, so it cannot be compared with the whole; try the models swapped"
        )
    outside = divergence_outside(models, positions, whole, part)
    salient = outside.value < math.inf and outside.value <= rtol * whole.value
    fields = {"nodes": models.labels(positions), "salient": bool(salient)}
    return labelled(Saliency, outside, "exact", "exact", models.notes, **fields)
