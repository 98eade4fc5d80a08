"""The exponent and the sample size that would hold if the fitted tree were true."""

import math

import numpy as np

from exponents.learning.ranking import Penalty
from exponents.learning.rule import ChowLiuRule
from exponents.models.tree import Tree
from exponents.probabilities.running import OutOfReach, run_trials
from exponents.probabilities.setting import Setting
from exponents.questions.rates import error_exponent
from exponents.results.result import Result
from exponents.topics.assessment.report import NeededSamples
from exponents.topics.assessment.rough_sample_size import (
    MOST_SAMPLES,
    affordable_precision,
    rough_size,
)

# Past these, a figure that stands only beside the headline would take most of the time.
_MOST_STATES = 12
_SLOWEST_TRIAL_SECONDS = 0.02


def tree_exponent(tree: Tree, notes: list[str]) -> Result | None:
    """The tree's own exponent; or a note on why there is none."""
    if tree.is_discrete and tree.as_discrete_tree().sizes.max() > _MOST_STATES:
        notes.append(
            "With this many states, the fitted tree's exponent can take minutes; "
            "error_exponent of the model gives it."
        )
        return None
    return error_exponent(tree)


def tree_sample_size(
    tree: Tree,
    penalty: Penalty,
    needed: NeededSamples,
    start: float,
    rng: np.random.Generator,
    notes: list[str],
) -> NeededSamples | None:
    """The tree's own size for the target of ``needed``, by plain trials; or a note on why not."""
    setting = Setting(tree, ChowLiuRule(penalty=penalty), wrong_edges=needed.wrong_edges, rng=rng)
    least = 3 if tree.is_gaussian else 2
    start = round(min(max(start, least), MOST_SAMPLES))

    def run(size: int, trials: int) -> tuple[int, int]:
        if (experiment := setting.trials(size)).seconds > _SLOWEST_TRIAL_SECONDS:
            raise OutOfReach(f"trials with {size:,} samples are too slow")
        return run_trials(experiment, trials, rng).errors, trials

    try:
        rtol = affordable_precision(needed.error, setting.trials(start).seconds)
        low, size = rough_size(run, needed.error, rtol, start, least)
    except ValueError as reason:  # The simulator also refuses a tree with duplicate columns.
        notes.append(f"The fitted tree's own sample size was not found: {reason}.")
        return None
    unreached = ("out of reach, as edges tie with their rivals",) if size == math.inf else ()
    return NeededSamples.rounded(
        (size, low, size), "simulate", needed.error, needed.wrong_edges, unreached + setting.notes
    )
