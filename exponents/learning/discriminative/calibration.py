"""Turn held-out log-likelihoods into probabilities that mean what they say.

The probability of class ``c`` is taken as proportional to ``exp(slope * score_c + intercept_c)``,
and fitted by Newton's method to rows that the scores' trees never saw. For two classes this is
a logistic regression on the log-likelihood ratio. The slope is then shrunk towards 0, which is
the base rate, by as much as chance could explain.
"""

from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import SolverError

# Weak normal priors keep the fit finite where the classes separate, or one has no held-out rows.
# They are centred on Bayes's rule: a slope of 1, and the classes' log shares.
_SLOPE_PRECISION, _INTERCEPT_PRECISION = 0.5, 0.02
# The log-likelihood, in nats, that the best of a few scores gains over the base rate by chance.
# Held-out rows train the other folds, so this is more than for one score on fresh rows.
_CHANCE_GAIN = 2.5
# Past this many nats a class is ruled out, and a larger score would only let one row set the slope.
_GREATEST_SCORE = 1e3
_TOLERANCE, _MOST_STEPS = 1e-10, 200


@dataclass(frozen=True)
class Calibration:
    """A slope and intercepts, with the log-likelihood that they give the held-out labels."""

    slope: float
    intercepts: Array
    log_likelihood: float


class HeldOutScores:
    """``scores[c, row]`` is the log-likelihood of class ``c``, and ``labels[row]`` the truth."""

    def __init__(self, scores: Array, labels: Array, weights: Array, log_shares: Array) -> None:
        self.scores = np.maximum(scores - scores.max(0), -_GREATEST_SCORE)
        self.labels, self.weights, self.log_shares = labels, weights, log_shares
        self._counts = np.bincount(labels, weights, len(scores))
        self._true_score = float(self.scores[labels, np.arange(len(labels))] @ weights)

    def calibrated(self) -> Calibration:
        """The likeliest calibration whose slope is not negative."""
        best = self._maximised(0.0, free_slope=True)
        return best if best.slope > 0 else self.base_rate()

    def base_rate(self) -> Calibration:
        """The calibration that ignores the scores."""
        return Calibration(0.0, self.log_shares, float(self._counts @ self.log_shares))

    def shrunk(self, calibration: Calibration) -> Calibration:
        """``calibration`` with the positive-part James-Stein factor on its slope."""
        if not len(self.labels):
            return Calibration(1.0, self.log_shares, 0.0)
        gain = calibration.log_likelihood - self.base_rate().log_likelihood
        if gain <= _CHANCE_GAIN:
            return self.base_rate()
        return self._maximised(calibration.slope * (1 - _CHANCE_GAIN / gain), free_slope=False)

    def _maximised(self, slope: float, free_slope: bool) -> Calibration:
        """Damped Newton steps on ``[slope, *intercepts]``; the objective is strictly concave."""
        centre = np.append(1.0, self.log_shares)
        precisions = np.append(_SLOPE_PRECISION, np.full(len(self.scores), _INTERCEPT_PRECISION))
        free = slice(0 if free_slope else 1, None)
        point, step = np.append(slope, self.log_shares), np.zeros(len(centre))
        reached, total = -np.inf, max(1.0, self._counts.sum())
        for _ in range(_MOST_STEPS):
            trial = point + step
            log_likelihood, probabilities = self._evaluate(trial)
            objective = log_likelihood - precisions @ (trial - centre) ** 2 / 2
            if objective < reached - _TOLERANCE * total:
                step /= 2
                continue
            point, reached = trial, objective
            gradient, curvature = self._derivatives(probabilities)
            gradient -= precisions * (point - centre)
            # The term in `total` keeps the matrix regular where counts dwarf the priors.
            curvature += np.diag(precisions + 1e-13 * total)
            step[free] = np.linalg.solve(curvature[free, free], gradient[free])
            if step @ gradient <= _TOLERANCE * total:
                point += step
                return Calibration(float(point[0]), point[1:], log_likelihood)
        raise SolverError("the classifier's calibration did not converge; try calibrate=False")

    def _evaluate(self, point: Array) -> tuple[float, Array]:
        """The labels' log-likelihood, and each row's class probabilities."""
        logits = point[0] * self.scores + point[1:, None]
        tops = logits.max(0)
        odds = np.exp(logits - tops)
        sums = odds.sum(0)
        fitted = point[0] * self._true_score + point[1:] @ self._counts
        return float(fitted - (tops + np.log(sums)) @ self.weights), odds / sums

    def _derivatives(self, probabilities: Array) -> tuple[Array, Array]:
        """The log-likelihood's gradient, and its Hessian with the sign turned."""
        masses, means = probabilities * self.weights, (probabilities * self.scores).sum(0)
        deviations, expected = self.scores - means, masses.sum(1)
        moments = masses * deviations
        gradient = np.append(self._true_score - means @ self.weights, self._counts - expected)
        curvature = np.empty((len(gradient), len(gradient)))
        curvature[0, 0] = np.vdot(moments, deviations)
        curvature[0, 1:] = curvature[1:, 0] = moments.sum(1)
        curvature[1:, 1:] = np.diag(expected) - masses @ probabilities.T
        return gradient, curvature
