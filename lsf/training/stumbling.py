"""Recordings spliced as a stumbling reader would read them.

An encoder guesses words from their sentence. On such speech guessing fails, so the listener learns
to go by the sound.
"""

import random
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from datamodules.audio import SPEECH_RATE, resample
from datamodules.records import Recording, Segment
from lsf.training.rooms import in_a_room

FEWEST_TO_SPLICE = 3  # words
MOST_SPLICED = 8
TONE = SPEECH_RATE // 16  # samples of the room's own sound, which fill the gaps


def stumbling(recording: Recording) -> Recording | None:
    """With words left out, repeated, moved and cut short. None if it has too few."""
    words = [word for word in recording.words if word[-1].end > word[0].start]
    samples = resample(recording.samples, recording.rate, SPEECH_RATE)
    if len(words) < FEWEST_TO_SPLICE or len(samples) < TONE:
        return None
    chance = random.Random(zlib.crc32(recording.samples.tobytes()))
    blocks = samples[: len(samples) // TONE * TONE].reshape(-1, TONE)
    quietest = blocks[blocks.std(1).argmin()] * (chance.random() < 0.7)
    tone = np.concatenate([quietest, quietest[::-1]])

    def gap(longest: float) -> np.ndarray:
        return np.resize(tone, round(chance.uniform(0.03, longest) * SPEECH_RATE))

    pieces = [gap(0.4)]
    segments: list[Segment] = []
    previous_end = None
    for number, word in enumerate(_misread(words, chance)):
        start, end = word[0].start, word[-1].end
        goes_on = previous_end is not None and 0 <= start - previous_end < 0.3
        if goes_on and chance.random() < 0.9:
            start = previous_end or 0.0
        elif segments and chance.random() < 0.65:
            pieces.append(gap(0.3))
        shift = sum(map(len, pieces)) / SPEECH_RATE - start
        pieces.append(samples[round(start * SPEECH_RATE) : round(end * SPEECH_RATE)])
        segments += [
            replace(s, start=s.start + shift, end=s.end + shift, word_index=number) for s in word
        ]
        previous_end = end
    spliced = np.concatenate([*pieces, gap(0.4)])
    if chance.random() < 0.3:
        spliced = in_a_room(spliced, np.random.default_rng(chance.getrandbits(32)))
    spliced = spliced.astype(np.float32)
    return replace(recording, samples=spliced, rate=SPEECH_RATE, segments=tuple(segments))


def _misread(words: list[list[Segment]], chance: random.Random) -> Iterator[list[Segment]]:
    count = min(chance.randint(2, MOST_SPLICED), len(words))
    first = chance.randint(0, len(words) - count)
    for place, word in enumerate(words[first : first + count]):
        slip = chance.random()
        if slip < 0.15 and place:
            continue
        if slip < 0.25:
            yield word
        elif slip < 0.4:
            yield chance.choice(words)
        elif slip < 0.45 and len(word) > 2:
            yield word[: chance.randint(1, len(word) - 1)]
        yield word
