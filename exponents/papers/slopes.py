"""The simulated rate ``-log(probability) / n``, drawn with its limit."""

import math
from collections.abc import Iterable
from typing import Any

from exponents.display.curves import Curve
from exponents.models.model import Model
from exponents.questions.probabilities import error_probability


def simulated_rates(
    model: Model, sizes: Iterable[float], limit: float, label: str, color: str, **options: Any
) -> tuple[Any, list[Curve]]:
    """The probabilities of error, and the curves of their rate and of its exact limit."""
    n = [round(size) for size in sizes]
    errors = error_probability(model, n, **options)
    rows = [[-log * math.log(10) / error.n for log in error.log10_range()] for error in errors]
    rate, high, low = zip(*rows, strict=True)
    return errors, [
        Curve(n, rate, low, high, label=label, color=color),
        Curve([n[0], n[-1]], [limit] * 2, style="dashed", color=color),
    ]
