"""The Chernoff information between the chain ``i - j - k`` and its rival ``j - k - i``.

The rival's edge ``(i, k)`` has the parameter of ``(i, j)``, up to sign. The two models mirror each
other, so the information is ``-log of the integral of sqrt(P Q)``.
"""

from exponents.formulas.arithmetic import Namespace, Scalar


def gaussian_separation(a: Scalar, b: Scalar) -> Scalar:
    """``exp(2 C) - 1``, for the correlation ``a`` of ``(i, j)`` and the size ``b`` of the next."""
    return a**2 * (1 - b) / (1 - a**2) / 2


def gaussian_chernoff(a: Scalar, b: Scalar, xp: Namespace) -> Scalar:
    """``log(1 + a^2 (1 - b) / (2 (1 - a^2))) / 2``."""
    return xp.log1p(gaussian_separation(a, b)) / 2


def symmetric_votes(u: Scalar, v: Scalar, states: int) -> tuple[Scalar, Scalar]:
    """The chances that in one sample ``i`` agrees with ``j`` alone, and with ``k`` alone.

    ``u`` and ``v`` are the flip probabilities of ``(i, j)`` and ``(j, k)``. No other sample tells
    the two models apart.
    """
    return v * (1 - u), v * u / (states - 1)


def symmetric_chernoff(u: Scalar, v: Scalar, states: int, xp: Namespace) -> Scalar:
    """``-log(1 - v (sqrt(1 - u) - sqrt(u / (states - 1)))^2)``."""
    return -xp.log1p(-v * (xp.sqrt(1 - u) - xp.sqrt(u / (states - 1))) ** 2)
