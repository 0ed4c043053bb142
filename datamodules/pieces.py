"""Cutting a long recording at its pauses."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from datamodules.records import InputError, Recording

MARGIN = 0.5  # seconds of a pause kept on each side of a piece


def cut(recording: Recording, longest: float) -> Iterator[Recording]:
    """Pieces of at most `longest` seconds that hold every word once."""
    if recording.seconds <= longest:
        yield recording
        return
    words = recording.words
    pauses = [(a[-1].end, b[0].start) for a, b in pairwise(words)]
    middles = [0.0, *((a + b) / 2 for a, b in pauses), recording.seconds]
    starts = [max(middle, word[0].start - MARGIN) for middle, word in zip(middles, words)]
    ends = [min(middle, word[-1].end + MARGIN) for middle, word in zip(middles[1:], words)]
    first = 0
    while first < len(words):
        last = first - 1
        while last + 1 < len(words) and ends[last + 1] - starts[first] <= longest:
            last += 1
        if last < first:
            raise InputError(f"the alignment does not fit: {words[first][0].word!r} lasts over {longest:g} s")
        if last < len(words) - 1:  # the longest pause among the later words that fit
            last = max(range((first + last) // 2, last + 1), key=lambda i: (pauses[i][1] - pauses[i][0], i))
        segments = tuple(segment for word in words[first : last + 1] for segment in word)
        text = " ".join(word[0].word for word in words[first : last + 1])
        begin = round(starts[first] * recording.rate)
        samples = recording.samples[begin : round(ends[last] * recording.rate)]
        yield replace(recording, text=text, samples=samples, segments=segments, offset=begin / recording.rate)
        first = last + 1
