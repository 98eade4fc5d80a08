"""How a built-in learner tells the simulator what it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class ChowLiuRule:
    """A learner that the simulator runs from sufficient statistics, without drawing samples.

    It takes the maximum spanning tree of the empirical informations, and keeps the edges with at
    least ``threshold`` nats: one number, or a matrix with one for each pair of columns. With
    ``raw_products`` it takes Gaussian means and variances as known, and ranks pairs by the size
    of their mean product.
    """

    threshold: Any = 0.0
    raw_products: bool = False


def in_trials(adapt: Callable[..., Any]) -> Callable[[Function], Function]:
    """Mark a learner as built in.

    The simulator calls ``adapt(model, n, **keywords)``, with the keywords of any
    ``functools.partial`` around the learner. It returns what to run instead: a `ChowLiuRule`, or
    a picklable, thread-safe function of ``model.sample(n)`` that knows the model's family and
    alphabets.
    """

    def mark(learner: Function) -> Function:
        vars(learner)["in_trials"] = adapt
        return learner

    return mark
