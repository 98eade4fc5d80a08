"""How a built-in learner tells the simulator what it is."""

from collections.abc import Callable
from typing import Any, TypeVar

from exponents.learning.rule import ChowLiuRule as ChowLiuRule

Function = TypeVar("Function", bound=Callable[..., Any])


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
