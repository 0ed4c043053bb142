"""From a listed utterance to a recording with timed, labelled phones."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamodules import audio
from datamodules.aligner import align
from datamodules.alignments import given_segments
from datamodules.labelling import label_errors
from datamodules.lexicon import Lexicon
from datamodules.records import InputError, Recording, Segment, Skipped, Utterance

UTTERANCES_PER_WORKER = 16  # fewer do not repay starting a process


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
    recording = Recording(utterance.id, utterance.voice, "", samples, rate, tuple(segments), own_alignment=given)
    text = " ".join(utterance.text.split() or [word[0].word for word in recording.words])
    return replace(recording, text=text, segments=_labelled(recording, utterance, lexicon))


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
    return tuple(replace(s, index=i, label=labels[i], rating=ratings[i]) for i, s in enumerate(segments))


def prepare_or_skip(utterance: Utterance, lexicon: Lexicon) -> Recording | Skipped:
    try:
        return prepare(utterance, lexicon)
    except InputError as error:
        return Skipped(utterance.id, f"{utterance.clip.path}: {error}" if utterance.clip.path != Path() else str(error))


def align_ahead(utterances: Sequence[Utterance], lexicon: Lexicon, workers: int) -> Iterator[None]:
    """Fill the alignment cache in parallel, yielding once for each utterance."""
    waiting = [u for u in utterances if u.alignment is None and not u.problem]
    workers = min(workers, len(waiting) // UTTERANCES_PER_WORKER)
    if workers < 2:
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        yield from pool.map(partial(_fill_cache, lexicon=lexicon), waiting, chunksize=8)
    finally:
        pool.shutdown(cancel_futures=True)


def _fill_cache(utterance: Utterance, lexicon: Lexicon) -> None:
    prepare_or_skip(utterance, lexicon)


def _end_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
