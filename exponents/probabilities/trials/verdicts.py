"""Compiled verdicts on trials, from one integer key per pair that rises with its information.

Nodes are numbered so that parents in the true forest come first, and the pair ``i > j`` has the
index ``i (i - 1) / 2 + j``.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import dual_use, kernel, small_job
from exponents.runtime.random_bits import random_word

LOWEST = np.iinfo(np.int64).min
# The screen's own table stays in the cache.
_SCREEN_CELLS = 2**14
# Often only a few tied trials need their trees, which is not worth compiling for.
_FEW_KEYS, _UNCOMPILED_SECONDS = 2**10, 2.0


@dual_use
def pair_index(u: int, v: int) -> int:
    high = max(u, v)
    return (high * (high - 1) >> 1) + min(u, v)


def screen_trials(keys: Array, parents: Array) -> Array:
    """For a true tree, -1 where it is the only best tree, 0 where it ties and 1 where it is beaten.

    It is beaten exactly when a non-edge beats the weakest edge on its path. That is quickest to
    find where ``keys`` is the transpose of an array with a row for each pair.
    """
    verdicts, lanes = np.full(len(keys), -1), max(128, _SCREEN_CELLS // (keys.shape[1] + 1))
    weakest = np.empty((keys.shape[1], min(len(keys), lanes)), dtype=np.int64)
    _screen(np.ascontiguousarray(keys.T), parents, weakest, verdicts)
    return verdicts


@kernel
def _screen(keys: Array, parents: Array, weakest: Array, verdicts: Array) -> None:
    for start in range(0, len(verdicts), weakest.shape[1]):
        first, lanes = np.uint64(start), np.uint64(min(weakest.shape[1], len(verdicts) - start))
        for node in range(1, len(parents)):
            parent, row = parents[node], node * (node - 1) >> 1
            edge = row + parent
            for lane in range(lanes):
                weakest[edge, lane] = keys[edge, first + lane]
            for other in range(node):
                pair, above = row + other, pair_index(parent, other)
                for lane in range(np.uint64(0) if other == parent else lanes):
                    weakest[pair, lane] = least = min(weakest[edge, lane], weakest[above, lane])
                    key = keys[pair, first + lane]
                    verdict = np.int64(key > least) - np.int64(key < least)
                    verdicts[first + lane] = max(verdicts[first + lane], verdict)


def spanning_trees(keys: Array, priorities: Array, seed: np.uint64, size: int) -> Array:
    """The pairs in each trial's maximum spanning tree, by Prim's algorithm.

    Of equal keys the higher priority wins, and of equal priorities a random one. There is a row
    of ``priorities`` for each trial, or one for all.
    """
    trees = np.empty((len(keys), size - 1), dtype=np.int64)
    work = np.empty((3, size), dtype=np.int64)
    with small_job(keys.size <= _FEW_KEYS, _UNCOMPILED_SECONDS):
        _prim(trees, np.ascontiguousarray(keys), priorities, seed, *work)
    return trees


@kernel
def _prim(
    trees: Array,
    keys: Array,
    priorities: Array,
    seed: np.uint64,
    outside: Array,
    link: Array,
    best: Array,
) -> None:
    size = len(outside)
    for trial in range(len(keys)):
        ranks, salt = priorities[trial % len(priorities)], np.uint64(random_word(seed, trial))
        for place in range(size - 1):
            outside[place], link[place], best[place] = place + 1, 0, LOWEST
        newest = 0
        for left in range(size - 1, 0, -1):
            top = 0
            for place in range(left):
                pair = pair_index(newest, outside[place])
                key = keys[trial, pair]
                if key > best[place] or (
                    key == best[place] and _wins_tie(pair, link[place], ranks, salt)
                ):
                    link[place], best[place] = pair, key
                if best[place] > best[top] or (
                    best[place] == best[top] and _wins_tie(link[place], link[top], ranks, salt)
                ):
                    top = place
            newest, trees[trial, left - 1] = outside[top], link[top]
            outside[top], link[top], best[top] = outside[left - 1], link[left - 1], best[left - 1]


@dual_use
def _wins_tie(pair: int, rival: int, ranks: Array, salt: np.uint64) -> bool:
    if ranks[pair] != ranks[rival]:
        return ranks[pair] > ranks[rival]
    return bool(random_word(salt, pair) > random_word(salt, rival))
