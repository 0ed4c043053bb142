"""From a listed utterance to a recording, and from an aligner's segments to labelled ones."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from datamodules import audio
from datamodules.alignment.forced import align
from datamodules.alignment.given import given_segments
from datamodules.files import printable
from datamodules.labelling import label_errors
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.pronunciation.text import spoken_words
from datamodules.records import InputError, Pending, Recording, Script, Segment, Skipped, Utterance

Aligner = Literal["follow", "forced"]
LONGEST_PATH = 1000  # characters, in a message


def prepare(utterance: Utterance, lexicon: Lexicon, aligner: Aligner = "forced") -> Recording:
    """With `follow`, the recording stays pending, since only a flow can follow its reader."""
    if utterance.problem:
        raise InputError(utterance.problem)
    script = Script(()) if utterance.alignment is not None else _script(utterance, lexicon)
    samples, rate = audio.load(utterance.clip)
    recording = pending_recording(utterance, samples, rate, script, lexicon)
    if utterance.alignment is not None:
        return placed(recording, given_segments(utterance, recording, lexicon))
    return forced(recording) if aligner == "forced" else recording


def prepare_or_skip(
    utterance: Utterance, lexicon: Lexicon, aligner: Aligner = "forced"
) -> Recording | Skipped:
    try:
        return prepare(utterance, lexicon, aligner)
    except InputError as error:
        path = utterance.clip.path
        reason = str(error) if path == Path() else f"{str(path)[:LONGEST_PATH]}: {error}"
        return Skipped(utterance.id, printable(reason))


def pending_recording(
    utterance: Utterance, samples: np.ndarray, rate: int, script: Script, lexicon: Lexicon
) -> Recording:
    said = {token for token in utterance.said or () if not token.isupper()}
    pending = Pending(script, utterance, {w: lexicon.word(w).pronunciations[0] for w in said})
    text = " ".join(utterance.text.split())
    return Recording(
        utterance.id, utterance.voice, text, samples, rate, (), 0.0, pending, ignored=script.ignored
    )


def forced(recording: Recording) -> Recording:
    """Place all of the text's most usual reading, whatever was said."""
    assert recording.pending is not None
    words = recording.pending.script.words
    segments = [
        Segment(phone, start, end, words[i].text, i, source=words[i].source)
        for i, phone, start, end, _ in align(recording.samples, recording.rate, words)
    ]
    return placed(recording, segments)


def placed(recording: Recording, segments: Sequence[Segment]) -> Recording:
    """A pending recording with its segments, which get their indices and labels."""
    pending = recording.pending
    assert pending is not None
    recording = replace(recording, segments=tuple(segments), pending=None)
    text = recording.text or " ".join(word[0].word for word in recording.words)
    return replace(recording, text=text, segments=_labelled(recording, pending))


def _script(utterance: Utterance, lexicon: Lexicon) -> Script:
    if utterance.words:
        return Script.of(utterance.words)
    if not utterance.text:
        raise InputError("the transcript is empty, or none was found for this audio")
    if utterance.strict:
        return Script.of(map(lexicon.word, spoken_words(utterance.text)))
    return lexicon.script(utterance.text, utterance.phones)


def _labelled(recording: Recording, pending: Pending) -> tuple[Segment, ...]:
    segments = recording.segments
    utterance = pending.utterance
    labels: Sequence[int | None] = utterance.labels or [segment.label for segment in segments]
    if utterance.said is not None:
        labels = label_errors(recording.words, utterance.said, pending.said_words)
    elif utterance.correct:
        labels = [label or 0 for label in labels]
    if len(labels) != len(segments):
        phones = " ".join(segment.phone for segment in segments)
        raise InputError(f"{len(labels)} labels for {len(segments)} phones ({phones})")
    ratings = utterance.ratings or (None,) * len(segments)
    return tuple(
        replace(segment, index=i, label=labels[i], rating=ratings[i])
        for i, segment in enumerate(segments)
    )
