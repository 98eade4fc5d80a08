"""When Chow-Liu or another learner errs, which mistake does it make?"""

import dataclasses
from concurrent.futures import Executor

from exponents.learning.protocol import LearnerLike
from exponents.models.model import Model, Seed, checked_model
from exponents.probabilities.routes import SAMPLING_METHODS, Routes
from exponents.probabilities.running import StoppingRule
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Z95
from exponents.results.mistakes import Mistakes, WrongTree
from exponents.runtime.checks import one_of, real_number, whole_number
from exponents.runtime.workers import limits_blas


@limits_blas
def mistakes(
    model: Model,
    n: int,
    *,
    method: str = "auto",
    rtol: float = 0.02,
    limit: int = 10,
    learner: LearnerLike | None = None,
    ties: str = "random",
    rng: Seed = None,
    executor: Executor | None = None,
) -> Mistakes:
    """The probability that each edge is lost, and the likeliest wrong trees.

    Parameters
    ----------
    model : Model
        The truth, with no hidden node.
    n : int
        The sample size.
    method : {"auto", "simulate", "importance", "annealing"}
        The sampler, as in `error_probability`.
    rtol : float
        The precision of the probability of any error. Rarer mistakes get wider intervals, and one
        that no trial made gets only an upper limit.
    limit : int
        The number of wrong trees to list.
    learner, ties, rng, executor
        As in `simulate`.

    Returns
    -------
    Mistakes
        A table, whose ``plot()`` draws the tree. It has ``error``, ``lost`` and ``trees``.

    Examples
    --------
    >>> import exponents as ex
    >>> found = ex.mistakes(ex.GaussianTree.chain([0.3, 0.8]), n=200, rng=0)
    >>> found.trees[0].lost, found.trees[0].added
    (((0, 1),), ((0, 2),))
    """
    n, limit = whole_number(n, "n"), whole_number(limit, "limit", 0)
    method = one_of(method, "method", SAMPLING_METHODS)
    rtol = real_number(rtol, "rtol", 0, 1)
    if checked_model(model, missing=True).hidden:
        raise ValueError(
            "a learner names hidden nodes as it likes, so its mistakes cannot be matched to "
            "edges; error_probability gives the chance of any error"
        )
    setting = Setting(model, learner, ties, rng=rng, executor=executor, record=True)
    routes = Routes(setting, method)
    if setting.certainty is not None and setting.certainty.value == 0:
        raise ValueError(f"there is no mistake to make: {setting.certainty.reason}")
    tally = routes.tally(n, StoppingRule(rtol, least_errors=(Z95 / rtol) ** 2 / 2))
    lost = {
        model.pair(link): tally.probability_of(tally.lost[link], n)
        for link in map(tuple, model.links.tolist())
    }
    trees = [
        WrongTree(
            tuple(map(model.pair, missing)),
            tuple(map(model.pair, added)),
            tally.probability_of(weight, n),
        )
        for (missing, added), weight in tally.mistakes.most_common(limit)
    ]
    error = dataclasses.replace(tally.probability(n), notes=setting.notes)
    return Mistakes(model, error, lost, trees)
