"""Cutting a long recording at its pauses."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from datamodules.records import InputError, Recording, Segment

KEPT_PAUSE = 0.5  # seconds on each side of a piece


def cut(recording: Recording, longest: float) -> Iterator[Recording]:
    """Pieces of at most `longest` seconds that hold every word once."""
    if recording.seconds <= longest:
        yield recording
        return
    words = recording.words
    pauses = [(before[-1].end, after[0].start) for before, after in pairwise(words)]
    lengths = [end - start for start, end in pauses]
    middles = [0.0, *((start + end) / 2 for start, end in pauses), recording.seconds]
    starts = [max(middle, word[0].start - KEPT_PAUSE) for middle, word in zip(middles, words)]
    ends = [min(middle, word[-1].end + KEPT_PAUSE) for middle, word in zip(middles[1:], words)]
    first = 0
    while first < len(words):
        last = first - 1
        while last + 1 < len(words) and ends[last + 1] - starts[first] <= longest:
            last += 1
        if last < first:
            word = words[first][0].word
            raise InputError(f"the alignment does not fit: {word!r} lasts over {longest:g} s")
        if last < len(words) - 1:  # the longest pause among the later words that fit
            last = max(range((first + last) // 2, last + 1), key=lambda i: (lengths[i], i))
        yield _piece(recording, words[first : last + 1], starts[first], ends[last])
        first = last + 1


def _piece(recording: Recording, words: list[list[Segment]], start: float, end: float) -> Recording:
    first = round(start * recording.rate)
    return replace(
        recording,
        text=" ".join(word[0].word for word in words),
        samples=recording.samples[first : round(end * recording.rate)],
        segments=tuple(segment for word in words for segment in word),
        offset=first / recording.rate,
    )
