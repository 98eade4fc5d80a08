"""Normal and gamma variates in bulk, for the Gaussian trials whose time they dominate.

NumPy's generator gives one number a call, so its loops cannot vectorise. Here the common case of
each rejection method runs on counter-based words. A rejected candidate is replaced by a draw from
NumPy's generator, which keeps the distribution exact.
"""

import math

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined, kernel
from exponents.runtime.random_bits import random_word

_LAYERS = 256
_TAIL_START = 3.6541528853610088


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


@inlined
def _layer(word: np.uint64) -> np.uint64:
    return word & np.uint64(_LAYERS - 1)


@inlined
def _signed_fraction(word: np.uint64) -> float:
    """A number in (-1, 1) from the top 52 bits."""
    return (float(np.int64(word) >> 12) + 0.5) * 2.0**-51


@kernel
def standard_normals(count: int, seed: np.uint64, rng: np.random.Generator) -> Array:
    normals, in_overhang = np.empty(count), np.zeros(count + 7, np.bool_)
    for i in range(count):
        word = random_word(seed, i)
        normals[i] = _signed_fraction(word) * _WIDTHS[_layer(word)]
        in_overhang[i] = abs(normals[i]) >= _WIDTHS[_layer(word) + np.uint64(1)]
    eights = in_overhang[: len(in_overhang) // 8 * 8].view(np.uint64)
    for block in range(len(eights)):
        for i in range(8 * block, 8 * block + 8 if eights[block] else 0):
            if in_overhang[i]:
                normals[i] = _settled(normals[i], int(_layer(random_word(seed, i))), rng)
    return normals


@inlined
def _settled(candidate: float, layer: int, rng: np.random.Generator) -> float:
    """A candidate that lies beyond the layer above its own is tested against the density."""
    if layer > 0:
        height = _HEIGHTS[layer] + rng.random() * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        return candidate if height < math.exp(-candidate * candidate / 2) else rng.standard_normal()
    while True:
        excess = rng.standard_exponential() / _TAIL_START
        if excess * excess < 2 * rng.standard_exponential():
            return math.copysign(_TAIL_START + excess, candidate)


@kernel
def standard_gammas(
    shape: float, normals: Array, seed: np.uint64, rng: np.random.Generator
) -> None:
    """Turn standard normals into gamma variates, by Marsaglia and Tsang's cube."""
    centre = max(shape, 1.0) - 1 / 3
    scale = 1 / math.sqrt(9 * centre)
    for i in range(len(normals)):
        x, uniform = normals[i], abs(_signed_fraction(random_word(seed, i)))
        step = scale * x
        # With |step| < 1/2 the log of the acceptance ratio is above -centre step^4 * 3 / 2.
        accepted = abs(step) < 0.5 and uniform < 1 - 1.5 * centre * step**4
        if not accepted and step > -1:
            ratio = 3 * centre * (math.log1p(step) - step + step**2 / 2 - step**3 / 3)
            accepted = math.log(uniform) < ratio
        normals[i] = (
            centre * (1 + step) ** 3 if accepted and shape >= 1 else rng.standard_gamma(shape)
        )
