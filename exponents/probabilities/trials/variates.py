"""Normal and chi variates in bulk, for the Gaussian trials whose time they dominate.

NumPy's generator gives one number per call. Here the usual case of each rejection method is a short
loop over random words. A candidate that needs more takes them from a hash of its own word.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.trials.random_words import WORD_BLOCK, fill_words, fresh_streams
from exponents.runtime.kernels import dual_use, kernel, reordering_kernel
from exponents.runtime.random_bits import random_word

_LAYERS = 1024
# With this start the last layer ends at the mode.
_TAIL_START = 4.038849846109505
_BITS_OF_ONE = np.float64(1).view(np.uint64)


def _layer_widths() -> Array:
    """The ziggurat of Marsaglia and Tsang (2000): layers of equal area under ``exp(-x^2 / 2)``."""
    height = math.exp(-(_TAIL_START**2) / 2)
    area = _TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    widths = [area / height, _TAIL_START]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _layer_widths()
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)
# A word's low bits choose the layer, and the word as a signed integer a place along it.
_UNITS = _WIDTHS * 2.0**-63
# A signed word smaller than this lies under the layer above, and so under the density.
_INNER = (_WIDTHS[1:] / _WIDTHS[:-1] * 2.0**63).astype(np.uint64)
# A loop of fixed length is unrolled.
_RUN = 8


@dual_use
def _uniform(word: np.uint64) -> float:
    """A number in (0, 1) from the top 52 bits."""
    return np.uint64(word >> np.uint64(12) | _BITS_OF_ONE).view(np.float64) - (1 - 2.0**-53)


@kernel
def fill_normals(normals: Array, count: int, words: Array) -> None:
    """A standard normal from each of at least ``count`` words, as `fill_words` leaves them."""
    for start in range(0, count, _RUN):
        for step in range(_RUN):
            i = np.uint64(start + step)
            word = words[i]
            layer = word & np.uint64(_LAYERS - 1)
            is_inner = word + _INNER[layer] < _INNER[layer] * np.uint64(2)
            normals[i] = np.int64(word) * _UNITS[layer] if is_inner else _tested_normal(word)


@kernel
def _tested_normal(word: np.uint64) -> float:
    """The whole method: a candidate beyond the layer above is tested against the density."""
    while True:
        layer = np.int64(word & np.uint64(_LAYERS - 1))
        x = np.int64(word) * _UNITS[layer]
        if abs(x) < _WIDTHS[layer + 1]:
            return x
        while layer == 0:
            excess = -math.log(_uniform(random_word(word, 1))) / _TAIL_START
            if excess * excess < -2 * math.log(_uniform(random_word(word, 2))):
                return math.copysign(_TAIL_START + excess, x)
            word = random_word(word, 3)
        rise = _uniform(random_word(word, 1)) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if _HEIGHTS[layer] + rise < math.exp(-x * x / 2):
            return x
        word = random_word(word, 3)


def standard_normals(count: int, rng: np.random.Generator) -> Array:
    words = np.empty(count + WORD_BLOCK, dtype=np.uint64)
    fill_words(words, count, fresh_streams(rng))
    fill_normals(words.view(float), count, words)
    return words[:count].view(float)


@kernel
def chi_laws(freedom: Array, first: int | np.int64, count: int) -> Array:
    """What `fill_chis` needs for ``freedom - first``, and for each of ``count - 1`` degrees fewer.

    Each law has a row of the degrees, and a row of the factors on the normals.
    """
    laws = np.empty((count, 2, len(freedom)))
    for law in range(count):
        for i in range(len(freedom)):
            laws[law, 0, i] = degrees = max(freedom[i] - first - law, 0)
            laws[law, 1, i] = 1 / math.sqrt(4.5 * max(degrees, 2) - 3)
    return laws


@reordering_kernel
def fill_chis(chis: Array, law: Array, normals: Array, words: Array) -> None:
    """Turn standard normals and random words into chi variates; 0 where there are no degrees.

    This is Marsaglia and Tsang's (2000) cube. A bound accepts most candidates in a loop that
    vectorises, and marks the others with a negative number.
    """
    unsure = 0
    for i in range(len(chis)):
        degrees, x = law[0, i], normals[i]
        centre, step = degrees / 2 - 1 / 3, x * law[1, i]
        # With |step| < 1/2 the log of the acceptance ratio is above -centre step^4 * 3 / 2.
        sure = (abs(step) < 0.5) & (_uniform(words[i]) < 1 - 1.5 * centre * step**4)
        chi = math.sqrt(2 * centre * (1 + step) ** 3) if sure else -1.0
        chis[i] = chi = chi if degrees > 1 else abs(x) * degrees
        unsure += chi < 0
    for i in range(len(chis) if unsure else 0):
        word, x, centre = words[i], normals[i], law[0, i] / 2 - 1 / 3
        while chis[i] < 0:
            step = x * law[1, i]
            ratio = 3 * centre * (math.log1p(step) - step + step**2 / 2 - step**3 / 3)
            if step > -1 and math.log(_uniform(word)) < ratio:
                chis[i] = math.sqrt(2 * centre * (1 + step) ** 3)
            else:
                x, word = _tested_normal(random_word(word, 1)), random_word(word, 2)
