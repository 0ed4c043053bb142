"""How a text was read, word by word: errors, extra speech, completeness, speed and pauses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from datamodules.records import Extra, Segment, Subscriptable
from lsf.flows.calibration import PASS_MARK
from lsf.scoring.scores import Scores

WordError = Literal["none", "mispronounced", "omitted"]
SHORTEST_PAUSE = 0.5  # seconds
WITH_ADDED_PHONE = 40.0  # the most that such a word scores
LEAST_SIGNAL_TO_NOISE = 6.0  # dB; below it, noise alone fails one correct word in six or more


class GradedWord(TypedDict):
    """`score` and `error` are None only in runs of a flow that cannot grade."""

    word: str
    word_index: int
    start: float
    end: float
    score: float | None  # that of its worst phone
    mispronounced: bool
    error: WordError | None
    added: str | None  # a phone too many, as the L of "black" for "back"


@dataclass(frozen=True)
class Pause(Subscriptable):
    start: float
    end: float


@dataclass(frozen=True)
class Reading:
    words: list[GradedWord]
    extras: list[Extra]
    pauses: list[Pause]
    completeness: float  # the percentage of the words that were read
    words_correct_per_minute: float | None
    signal_to_noise: float | None  # in dB
    too_noisy: bool
    ignored: str  # symbols of the text that cannot be said


def summarise_reading(scores: Scores, grades: np.ndarray | None) -> Reading:
    """`grades` has one for each phone."""
    recording = scores.recording
    words = []
    first = 0
    for phones in recording.words:
        worst = None if grades is None else float(grades[first : first + len(phones)].min())
        words.append(_word(phones, worst, scores.added.get(phones[0].word_index)))
        first += len(phones)
    read = [word for word in words if word["error"] != "omitted"]
    noise = recording.signal_to_noise
    return Reading(
        words,
        extras=list(recording.extras),
        pauses=list(_pauses(read, recording.extras)),
        completeness=round(100 * len(read) / len(words), 1),
        words_correct_per_minute=None if grades is None else _correct_per_minute(read),
        signal_to_noise=noise,
        too_noisy=noise is not None and noise < LEAST_SIGNAL_TO_NOISE,
        ignored=" ".join(recording.ignored),
    )


def _word(phones: Sequence[Segment], score: float | None, added: str | None) -> GradedWord:
    error: WordError | None = None
    if phones[0].omitted:
        error = "omitted"
        score = 0.0
    elif score is not None:
        score = min(score, WITH_ADDED_PHONE) if added else score
        error = "mispronounced" if score < PASS_MARK else "none"
    return GradedWord(
        word=phones[0].word,
        word_index=phones[0].word_index,
        start=round(phones[0].start, 3),
        end=round(phones[-1].end, 3),
        score=score,
        mispronounced=error in ("mispronounced", "omitted"),
        error=error,
        added=added,
    )


def _span(read: Sequence[GradedWord]) -> tuple[float, float]:
    return min(word["start"] for word in read), max(word["end"] for word in read)


def _correct_per_minute(read: Sequence[GradedWord]) -> float:
    """From the first scored word to the last, with any pauses and extra speech between."""
    start, end = _span(read)
    correct = sum(word["error"] == "none" for word in read)
    return round(60 * correct / max(end - start, 0.1), 1)


def _pauses(read: Sequence[GradedWord], extras: Sequence[Extra]) -> Iterator[Pause]:
    """Silences between the first scored word and the last."""
    now, last = _span(read)
    speech = [(word["start"], word["end"]) for word in read] + [(e.start, e.end) for e in extras]
    for start, end in sorted(speech):
        if now + SHORTEST_PAUSE <= start < last:
            yield Pause(round(now, 3), round(start, 3))
        now = max(now, end)
