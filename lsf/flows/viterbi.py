"""Aligning expected phones to frame posteriors, where whole words may be missing."""

from collections.abc import Sequence

import numpy as np

SKIP = 6.0  # log probability given up for each phone of a word that is left out


def viterbi(scores: np.ndarray, words: Sequence[Sequence[int]], silence: int) -> np.ndarray:
    """(phones, 2) frame spans under `scores` (frames, classes). Phones of a missing word get empty spans."""
    classes = np.array([c for word in words for c in (silence, *word)] + [silence])
    states, spoken = np.arange(len(classes)), classes != silence
    can_enter, can_leave = ~spoken | np.roll(~spoken, 1), ~spoken | np.roll(~spoken, -1)
    after = SKIP * spoken.cumsum()
    enter = np.where(can_enter, SKIP * spoken - after, -np.inf)  # a jump costs the phones that it passes
    leave = np.where(can_leave, after, -np.inf)

    best, sources = enter + scores[0, classes], np.zeros((len(scores), len(classes)), np.int32)
    for frame in range(1, len(scores)):
        leaving = best + leave
        top = np.maximum.accumulate(leaving)
        origin = np.maximum.accumulate(np.where(leaving == top, states, 0))
        jump = top[:-1] + enter[1:]
        moved = np.maximum(jump, best[:-1])
        source = np.where(jump > best[:-1], origin[:-1], states[:-1])
        sources[frame, 1:] = np.where(moved > best[1:], source, states[1:])
        best[1:] = np.maximum(moved, best[1:])
        best += scores[frame, classes]

    path = [int(np.argmax(best + leave))]
    for source in sources[:0:-1]:
        path.append(source[path[-1]])
    return np.stack([np.searchsorted(path[::-1], states[spoken], side) for side in ("left", "right")], 1)
