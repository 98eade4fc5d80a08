"""The choices that `latent_tree` offers, checked once."""

from dataclasses import dataclass

from exponents.learning.fitting import optional_pseudocount
from exponents.learning.latent.structure import METHODS
from exponents.learning.ranking import Penalty, checked_penalty
from exponents.runtime.checks import one_of, real_number, whole_number

#: Most fits take tens of steps, and those with a barely identified node hundreds.
MAX_STEPS = 3000
_MOST_HIDDEN_STATES = 100


@dataclass(frozen=True)
class LatentOptions:
    method: str = "clnj"
    hidden_states: int | None = None
    shortest: float | None = None
    search: bool | None = None
    max_steps: int = MAX_STEPS
    pseudocount: float | None = None
    penalty: Penalty = "chance"

    def __post_init__(self) -> None:
        one_of(self.method, "method", METHODS)
        checked = vars(self)
        checked["max_steps"] = whole_number(self.max_steps, "max_steps")
        checked["pseudocount"] = optional_pseudocount(self.pseudocount, "discrete")
        if self.hidden_states is not None:
            most = _MOST_HIDDEN_STATES
            checked["hidden_states"] = whole_number(self.hidden_states, "hidden_states", 2, most)
        checked_penalty(self.penalty)
        if self.shortest is not None:
            checked["shortest"] = real_number(self.shortest, "shortest")
            if self.shortest < 0:
                raise ValueError(f"shortest is a length, so it cannot be {self.shortest!r}")
        if self.search not in (None, True, False):
            raise ValueError(f"search must be True, False or None, not {self.search!r}")

    def refuse_discrete_only(self) -> None:
        optional_pseudocount(self.pseudocount, "gaussian")
        for name in "hidden_states", "search":
            if getattr(self, name):
                raise ValueError(f"{name} is for discrete data, but these data are Gaussian")
