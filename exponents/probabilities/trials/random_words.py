"""Random 64-bit words in bulk, from several SFC64 generators that run side by side.

SFC64 is one of NumPy's generators. It only adds and shifts, so it vectorises well on processors
that cannot multiply vectors of 64-bit words, where a counter's hash takes three times as long.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel

_GENERATORS, _STEPS = 16, 4
#: Words are made so many at a time.
WORD_BLOCK = _GENERATORS * _STEPS


def fresh_streams(rng: np.random.Generator) -> Array:
    """The state of the generators, which `fill_words` advances."""
    return rng.bit_generator.random_raw(4 * _GENERATORS)


@kernel
def fill_words(words: Array, count: int, streams: Array) -> None:
    """Write at least ``count`` words. The array needs `WORD_BLOCK` spare places after those."""
    for start in range(0, count, WORD_BLOCK):
        block = words[start:]
        for lane in range(_GENERATORS):
            a, b = streams[lane], streams[_GENERATORS + lane]
            c, counter = streams[2 * _GENERATORS + lane], streams[3 * _GENERATORS + lane]
            for step in range(_STEPS):
                block[step * _GENERATORS + lane] = word = a + b + counter
                a, b = b ^ b >> np.uint64(11), c + (c << np.uint64(3))
                counter += np.uint64(1)
                c = (c << np.uint64(24) | c >> np.uint64(40)) + word
            streams[lane], streams[_GENERATORS + lane] = a, b
            streams[2 * _GENERATORS + lane], streams[3 * _GENERATORS + lane] = c, counter
