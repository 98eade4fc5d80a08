"""The older way to mark a built-in learner, until each has a `Learner` of its own."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from exponents.learning.protocol import FunctionLearner, Learner, Sample, Source, simulated_as
from exponents.learning.rule import ChowLiuRule as ChowLiuRule

Function = TypeVar("Function", bound=Callable[..., Any])


class _Adapted(Learner):
    def __init__(self, learner: Any, /, **keywords: Any) -> None:
        self.learner, self.keywords = learner, keywords

    def rule(self, source: Source) -> ChowLiuRule | None:
        self.run = self.learner.in_trials(source, 1000, **self.keywords)
        if not isinstance(self.run, ChowLiuRule):
            return None
        self.run = functools.partial(self.learner, **{"family": source.family, **self.keywords})
        get = self.keywords.get
        if self.learner.__name__ == "clthres":
            return ChowLiuRule.clthres(get("beta"), get("threshold"), get("penalty", "chance"))
        return ChowLiuRule(penalty=get("penalty", "chance"))

    def edges(self, sample: Sample) -> Any:
        return FunctionLearner(self.run).edges(sample)


def in_trials(adapt: Callable[..., Any]) -> Callable[[Function], Function]:
    """Mark a learner as built in."""

    def mark(learner: Function) -> Function:
        vars(learner)["in_trials"] = adapt
        return simulated_as(functools.partial(_Adapted, learner))(learner)

    return mark
