"""Normal and chi variates in bulk, for the Gaussian trials whose time they dominate.

NumPy's generator gives one number a call, and the C library one logarithm, so loops over them
cannot vectorise. Here the words come from a counter, and the functions from their series.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import dual_use, reordering_kernel
from exponents.runtime.random_bits import random_word

_FRACTION_BITS = np.uint64(52)
_FRACTION_MASK = np.uint64(2**52 - 1)
_BITS_OF_ONE = np.float64(1).view(np.uint64)
_BITS_OF_ROOT_HALF = np.sqrt(0.5).view(np.uint64)
# Taylor coefficients in x^2, highest first. Each series is cut where it is exact to rounding:
# atanh(x) / x for |x| < 0.172, and sin(x) / x and cos(x) for |x| < pi / 4.
_ATANH = tuple(1 / (2 * k + 1) for k in range(9, -1, -1))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))


@dual_use
def _uniform(word: np.uint64) -> float:
    """A number in (0, 1) from the top 52 bits."""
    return np.uint64(word >> np.uint64(12) | _BITS_OF_ONE).view(np.float64) - (1 - 2.0**-53)


@dual_use
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = total * x + coefficients[index]
    return total


@dual_use
def _logarithm(x: float) -> float:
    """``log(2^k m) = k log 2 + 2 atanh((m - 1) / (m + 1))``, with ``m^2`` between 1/2 and 2."""
    bits = np.float64(x).view(np.uint64) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    power = np.int32(np.int64(bits >> _FRACTION_BITS) - 1023)
    mantissa = np.uint64((bits & _FRACTION_MASK) + _BITS_OF_ROOT_HALF).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    return power * math.log(2) + 2 * ratio * _polynomial(_ATANH, ratio * ratio)


@reordering_kernel
def fill_normals(normals: Array, seed: np.uint64) -> None:
    """Fill an array of even length with standard normals, by Box and Muller's transform."""
    half = len(normals) // 2
    first, second = normals[:half], normals[half:]
    for i in range(half):
        first[i] = math.sqrt(-2 * _logarithm(_uniform(random_word(seed, i))))
    for i in range(half):
        word = random_word(seed, half + i)
        # Twice this angle covers half the circle, and a spare bit chooses the half.
        angle = (_uniform(word) - 0.5) * (math.pi / 2)
        radius = -first[i] if word & np.uint64(1) else first[i]
        sine, cosine = angle * _polynomial(_SINE, angle**2), _polynomial(_COSINE, angle**2)
        first[i], second[i] = radius * (1 - 2 * sine * sine), radius * 2 * sine * cosine


def standard_normals(count: int, seed: np.uint64) -> Array:
    normals = np.empty(count + count % 2)
    fill_normals(normals, seed)
    return normals[:count]


@reordering_kernel
def fill_chis(chis: Array, freedom: Array, used: int, normals: Array, seed: np.uint64) -> None:
    """Turn standard normals into chi variates with ``freedom - used`` degrees, or 0 with none.

    This is Marsaglia and Tsang's (2000) cube. A bound accepts most candidates in a loop that
    vectorises, and marks the others with a negative number.
    """
    unsure = 0
    for i in range(len(chis)):
        degrees, x = freedom[i] - used, normals[i]
        centre = max(degrees, 2.0) / 2 - 1 / 3
        step = x / math.sqrt(9 * centre)
        # With |step| < 1/2 the log of the acceptance ratio is above -centre step^4 * 3 / 2.
        sure = (abs(step) < 0.5) & (_uniform(random_word(seed, i)) < 1 - 1.5 * centre * step**4)
        chi = math.sqrt(2 * centre * (1 + step) ** 3) if sure else -1.0
        chi = chi if degrees > 1 else abs(x) * max(degrees, 0.0)
        chis[i] = chi
        unsure += chi < 0
    for i in range(len(chis) if unsure else 0):
        word, x, centre = random_word(seed, i), normals[i], (freedom[i] - used) / 2 - 1 / 3
        while chis[i] < 0:
            step = x / math.sqrt(9 * centre)
            ratio = 3 * centre * (math.log1p(step) - step + step**2 / 2 - step**3 / 3)
            if step > -1 and math.log(_uniform(word)) < ratio:
                chis[i] = math.sqrt(2 * centre * (1 + step) ** 3)
            else:
                x = math.sqrt(-2 * math.log(_uniform(random_word(word, 1))))
                x *= math.cos(2 * math.pi * _uniform(random_word(word, 2)))
                word = random_word(word, 3)
