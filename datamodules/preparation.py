"""From a listed utterance to a recording with timed, labelled phones."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datamodules import audio
from datamodules.alignment.forced import align
from datamodules.alignment.given import given_segments
from datamodules.labelling import label_errors
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.records import InputError, Recording, Segment, Skipped, Utterance


def prepare(utterance: Utterance, lexicon: Lexicon) -> Recording:
    if utterance.problem:
        raise InputError(utterance.problem)
    given = utterance.alignment is not None
    words = () if given else utterance.words or lexicon.words(utterance.text, utterance.phones)
    samples, rate = audio.load(utterance.clip)
    if given:
        segments = given_segments(utterance, len(samples) / rate, lexicon)
    else:
        segments = [
            Segment(phone, start, end, words[i].text, i, source=words[i].source)
            for i, phone, start, end, _ in align(samples, rate, words)
        ]
    recording = Recording(
        utterance.id, utterance.voice, "", samples, rate, tuple(segments), own_alignment=given
    )
    text = " ".join(utterance.text.split() or [word[0].word for word in recording.words])
    return replace(recording, text=text, segments=_labelled(recording, utterance, lexicon))


def prepare_or_skip(utterance: Utterance, lexicon: Lexicon) -> Recording | Skipped:
    try:
        return prepare(utterance, lexicon)
    except InputError as error:
        path = utterance.clip.path
        return Skipped(utterance.id, str(error) if path == Path() else f"{path}: {error}")


def _labelled(recording: Recording, utterance: Utterance, lexicon: Lexicon) -> tuple[Segment, ...]:
    segments = recording.segments
    labels: Sequence[int | None] = utterance.labels or [segment.label for segment in segments]
    if utterance.said is not None:
        labels = label_errors(recording.words, utterance.said, lexicon)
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
