"""Expectation-maximisation, accelerated by squared extrapolation.

Each round takes two EM steps, extrapolates along the parabola through them, and takes one more
step from there. An extrapolation that lowers the objective is dropped, so no round goes down.
"""

from functools import cached_property
from typing import Protocol, TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.runtime.progress import progress

LatentTree: TypeAlias = DiscreteTree | GaussianTree

#: EM stops when a round gains fewer nats than this a parameter; sampling noise costs 1/2 each.
TOLERANCE = 1e-4
# The longest extrapolation grows by this factor when it succeeds, and shrinks by it on a failure.
_STEP_FACTOR = 4.0
# An extrapolation this short is hardly more than plain EM, so its failure is no sign of progress.
_SHORT_STEP = 2.0
_STEPS_A_ROUND = 3


class EMProblem(Protocol):
    """A model whose parameters may be any real vector."""

    def step(self, parameters: Array) -> tuple[float, Array]:
        """The objective at these parameters, and the parameters after one step."""

    def model(self, parameters: Array) -> LatentTree: ...

    def log_likelihood(self, parameters: Array) -> float: ...


class EMFit:
    """Where EM stopped. The likelihood is scored afresh, so it is exactly the model's."""

    def __init__(self, problem: EMProblem, parameters: Array, steps: int, converged: bool) -> None:
        self.problem, self.parameters = problem, parameters
        self.model, self.steps, self.converged = problem.model(parameters), steps, converged

    @cached_property
    def log_likelihood(self) -> float:
        return self.problem.log_likelihood(self.parameters)


def free_parameters(tree: LatentTree) -> int:
    """A hidden Gaussian node has no mean or scale of its own to fit."""
    if tree.is_gaussian:
        return 2 * len(tree.observed) + len(tree.links)
    discrete = tree.as_discrete_tree()
    return int((np.diff(discrete.offsets) // discrete.sizes) @ (discrete.sizes - 1))


def run_em(
    problem: EMProblem, start: Array, most_steps: int, tolerance: float = TOLERANCE
) -> EMFit:
    """Iterate until a round gains less than ``tolerance`` a parameter."""
    tolerance *= max(1, free_parameters(problem.model(start)))
    current, longest, steps, converged = start, _STEP_FACTOR, 1, False
    objective, once = problem.step(current)
    with progress(None, "EM steps") as count:
        while steps + _STEPS_A_ROUND <= most_steps and not converged:
            after_one, twice = problem.step(once)
            length, extrapolated = _extrapolated(current, once, twice, longest)
            reached, stabilised = problem.step(extrapolated)
            if accepted := reached >= after_one:
                current, longest = stabilised, longest * (_STEP_FACTOR if length == longest else 1)
            else:
                current, longest = twice, max(_SHORT_STEP, length / _STEP_FACTOR)
            before, (objective, once) = objective, problem.step(current)
            converged = bool(objective - before < tolerance and (accepted or length <= _SHORT_STEP))
            steps += _STEPS_A_ROUND
            count(_STEPS_A_ROUND)
    return EMFit(problem, once, steps, converged)


def _extrapolated(start: Array, once: Array, twice: Array, longest: float) -> tuple[float, Array]:
    """The step length, and the point at that length; a length of 1 gives ``twice``."""
    change, curvature = once - start, twice - 2 * once + start
    length = np.clip(np.sqrt((change @ change) / max(curvature @ curvature, 1e-300)), 1, longest)
    return length, start + 2 * length * change + length**2 * curvature
