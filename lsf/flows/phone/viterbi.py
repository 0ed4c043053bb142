"""Aligning phones to frame posteriors, where a phone may be replaced and a word missing."""

from collections.abc import Sequence

import numpy as np

# Costs in log probability.
SKIP = 5.0  # for each phone of a missing word
CUT_OFF = 4.0  # the same at the end, where words go missing most often
SWAP = 10.0  # for a phone said as another; above SKIP, so that missing words do not squeeze in


def viterbi(scores: np.ndarray, words: Sequence[Sequence[int]], silence: int) -> np.ndarray:
    """(phones, 2) frame spans under `scores` (frames, classes); empty for a missing word.

    A phone's slot may hold any one phone but its neighbours'. Otherwise a wrong phone would shrink
    to one frame, and its neighbours would take the frames, and the blame.
    """
    expected = np.array([c for word in words for c in (silence, *word)] + [silence])
    slots, spoken = np.arange(len(expected)), expected != silence
    cost = np.where(spoken, SWAP, np.inf) * np.ones((scores.shape[1], 1))  # (classes, slots)
    phones = np.pad(expected[spoken], 1, constant_values=silence)
    cost[silence] = cost[phones[:-2], slots[spoken]] = cost[phones[2:], slots[spoken]] = np.inf
    cost[expected, slots] = 0
    after = SKIP * spoken.cumsum()  # a jump between words pays for the phones that it passes
    enter = np.where(~spoken | np.roll(~spoken, 1), SKIP * spoken - after, -np.inf)
    leave = np.where(~spoken | np.roll(~spoken, -1), after, -np.inf)

    best, began = enter - cost + scores[0, :, None], np.zeros(cost.shape, int)
    sources, starts = np.zeros(
        (2, len(scores), len(slots)), int
    )  # of a slot entered, or left, at each frame
    for frame in range(1, len(scores)):
        either = best.max(0)
        top = np.maximum.accumulate(either + leave)
        origin = np.maximum.accumulate(np.where(either + leave == top, slots, 0))
        jump = top[:-1] + enter[1:]
        sources[frame, 1:] = np.where(jump > either[:-1], origin[:-1], slots[:-1])
        moved = np.append(-np.inf, np.maximum(jump, either[:-1])) - cost
        began[moved > best] = frame
        best = np.maximum(moved, best) + scores[frame, :, None]
        starts[frame] = began[best.argmax(0), slots]

    path, end = np.zeros(len(scores), int), len(scores)
    slot = np.argmax(best.max(0) + leave * CUT_OFF / SKIP)
    while end:
        start = starts[end - 1, slot]
        path[start:end] = slot
        slot, end = sources[start, slot], start
    return np.stack([path.searchsorted(slots[spoken], side) for side in ("left", "right")], 1)
