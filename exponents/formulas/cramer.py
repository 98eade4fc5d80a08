"""Rates at which the mean of independent variables with a negative mean reaches 0.

By Cramér's theorem the rate is ``max over t >= 0 of -log E[exp(t Z)]``. A ranking that is linear in
the empirical distribution needs no more: ``Z`` is what one sample adds to the pair's score, less
what it adds to the edge's.
"""

from typing import TypeVar

from exponents.formulas.arithmetic import Array, Namespace, Scalar

#: One number of any arithmetic, or an array of floats.
Values = TypeVar("Values", Array, Scalar)


def trinomial_separation(lead: Values, discordant: Values, xp: Namespace) -> Values:
    """``(sqrt A - sqrt B)^2``, from ``lead = A - B`` and ``discordant = A + B``.

    If ``Z`` is -1 with chance ``A``, 1 with chance ``B`` and else 0, the rate is minus the
    logarithm of one less this.
    """
    return lead**2 / (discordant + xp.sqrt(discordant**2 - lead**2))


def trinomial_half_snr(lead: Values, discordant: Values) -> Values:
    """``E[Z]^2 / (2 Var Z)`` for the same ``Z``."""
    return lead**2 / (2 * (discordant - lead**2))


def touching_product_rate(lead: Values, third: Values, xp: Namespace) -> Values:
    """The rate for ``Z = X_i (X_k - X_j)``, with mean ``-lead`` and ``third = E[X_j X_k]``.

    ``Z`` is a product of two normals. If ``r`` is their correlation, it is ``-log(1 - r^2) / 2``.
    """
    return -xp.log1p(-(lead**2) / (2 * (1 - third))) / 2


def product_variance(edge: Values, pair: Values, covariance: Values) -> Values:
    """The variance of ``X_u X_v - X_i X_j``, from their means and their covariance."""
    return 2 + edge**2 + pair**2 - 2 * covariance


def bernstein_bound(lead: Values, variance: Values, scale: Values) -> Values:
    """A lower bound on the rate of a sub-gamma ``Z`` with this variance and scale."""
    return lead**2 / (2 * (variance + scale * lead))
