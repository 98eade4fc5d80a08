"""Random words that depend only on a seed and a counter, so that loops over them vectorise."""

import numpy as np

from exponents.runtime.kernels import inlined


@inlined
def random_word(seed: np.uint64, counter: int) -> np.uint64:
    """Output number ``counter`` of the SplitMix64 generator."""
    word = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


def fresh_seed(rng: np.random.Generator) -> np.uint64:
    return np.uint64(rng.bit_generator.random_raw())
