"""Expectation-maximisation, accelerated by extrapolating from two steps at a time."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.workers import progress

#: EM stops when a round gains fewer nats than this a parameter; sampling noise costs 1/2 each.
TOLERANCE = 1e-4


class Problem(Protocol):
    """A model whose parameters may be any real vector."""

    def step(self, parameters: Array) -> tuple[float, Array]:
        """The objective at these parameters, and the parameters after one step."""

    def model(self, parameters: Array) -> Any: ...

    def log_likelihood(self, parameters: Array) -> float: ...


class Ascent:
    """Where EM stopped. The likelihood is scored afresh, so it is exactly the model's."""

    def __init__(self, problem: Problem, parameters: Array, steps: int, converged: bool) -> None:
        self._problem, self._parameters = problem, parameters
        self.model, self.steps, self.converged = problem.model(parameters), steps, converged

    @cached_property
    def log_likelihood(self) -> float:
        return self._problem.log_likelihood(self._parameters)


def free_parameters(tree: Any) -> int:
    """A hidden Gaussian node has no mean or scale of its own to fit."""
    if tree.family == "gaussian":
        return 2 * len(tree.observed) + len(tree.links)
    return int((np.diff(tree.offsets) // tree.sizes) @ (tree.sizes - 1))


def ascend(problem: Problem, start: Array, most_steps: int, tolerance: float = TOLERANCE) -> Ascent:
    """Climb until a round gains less than ``tolerance`` a parameter; no round goes down."""
    step, here, reach, steps, converged = problem.step, start, 4.0, 1, False
    tolerance *= max(1, free_parameters(problem.model(start)))
    height, once = step(here)
    with progress(None, "EM steps") as count:
        while steps + 3 <= most_steps and not converged:
            middle, twice = step(once)
            change, bend = once - here, twice - 2 * once + here
            stride = np.clip(np.sqrt((change @ change) / max(bend @ bend, 1e-300)), 1, reach)
            leap, settled = step(here + 2 * stride * change + stride**2 * bend)
            if leap >= middle:
                here, reach = settled, reach * (4 if stride == reach else 1)
            else:
                here, reach = twice, max(2.0, stride / 4)
            before, (height, once) = height, step(here)
            steps += 3
            count(3)
            converged = bool(height - before < tolerance and (leap >= middle or stride <= 2))
    return Ascent(problem, once, steps, converged)
