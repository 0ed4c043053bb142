"""Cutting a recording at its pauses, and where the reader went back."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from datamodules.records import InputError, Recording, Segment

KEPT_PAUSE = 0.5  # seconds on each side of a piece
Words = list[list[Segment]]


def cut(recording: Recording, longest: float) -> Iterator[Recording]:
    """Pieces of at most `longest` seconds that hold every word once, in the text's order."""
    if recording.seconds <= longest:
        yield recording
    else:
        yield from trimmed(recording, longest, KEPT_PAUSE)


def trimmed(recording: Recording, longest: float, margin: float) -> Iterator[Recording]:
    """The same, with no more than `margin` seconds before and after the words of a piece."""
    for words in _in_time_order(recording.words):
        yield from _cut_run(recording, words, longest, margin)


def _in_time_order(words: Words) -> list[Words]:
    runs = [words[:1]]
    for before, word in pairwise(words):
        if word[0].start < before[0].start:
            runs.append([])
        runs[-1].append(word)
    return runs


def _cut_run(
    recording: Recording, words: Words, longest: float, margin: float
) -> Iterator[Recording]:
    pauses = [(before[-1].end, after[0].start) for before, after in pairwise(words)]
    lengths = [end - start for start, end in pauses]
    middles = [0.0, *((start + end) / 2 for start, end in pauses), recording.seconds]
    starts = [max(middle, word[0].start - margin) for middle, word in zip(middles, words)]
    ends = [min(middle, word[-1].end + margin) for middle, word in zip(middles[1:], words)]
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


def _piece(recording: Recording, words: Words, start: float, end: float) -> Recording:
    first = min(round(start * recording.rate), len(recording.samples) - 1)
    return replace(
        recording,
        text=" ".join(word[0].word for word in words),
        samples=recording.samples[first : max(round(end * recording.rate), first + 1)],
        segments=tuple(segment for word in words for segment in word),
        offset=first / recording.rate,
    )
