from dataclasses import replace

import numpy as np
import pytest

from datamodules.alignment import forced as aligner
from datamodules.pieces import cut
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.records import InputError, Segment, Word
from lsf.core.method import Method
from lsf.scoring.scorer import Scorer


def test_the_best_fitting_pronunciation_is_taken(recordings):
    the, _, *rest = Lexicon().script(recordings[0].text).words
    cat = Word("cat", (("M", "UW", "Z"), ("K", "AE", "T")))
    assert [
        p.phone
        for p in aligner.align(recordings[0].samples, 16_000, [the, cat, *rest])
        if p.word == 1
    ] == [
        "K",
        "AE",
        "T",
    ]


def test_the_cache_serves_only_the_same_audio_text_and_settings(recordings, monkeypatch):
    samples, words, calls = (
        recordings[0].samples[5:],
        Lexicon().script(recordings[0].text).words,
        [],
    )
    real = aligner._align
    monkeypatch.setattr(aligner, "_align", lambda *arguments: calls.append(1) or real(*arguments))
    assert (
        aligner.align(samples, 16_000, words) == aligner.align(samples.copy(), 16_000, words)
        and len(calls) == 1
    )
    aligner.align(samples * 0.9, 16_000, words)
    aligner.align(samples, 16_000, words[1:])
    aligner.align(samples, 15_000, words)
    monkeypatch.setattr(aligner, "REVISION", "other")
    aligner.align(samples, 16_000, words)
    assert len(calls) == 5


def test_text_that_cannot_fit_is_refused(recordings):
    with pytest.raises(InputError, match="not found"):
        aligner.align(recordings[0].samples, 16_000, Lexicon().script("elephant " * 500).words)


def test_a_long_recording_is_aligned_and_scored_in_pieces(recordings, mel_flow):
    clips = [*recordings, *recordings]
    samples, offsets = (
        np.concatenate([r.samples for r in clips]),
        np.cumsum([0, *(r.seconds for r in clips)]),
    )
    words = [Word(word[0].word, (tuple(s.phone for s in word),)) for r in clips for word in r.words]
    found = aligner.align(samples, 16_000, words)
    alone = [s.start + offset for r, offset in zip(clips, offsets) for s in r.segments]
    assert (
        offsets[-1] > 45
        and np.quantile(np.abs([p.start for p in found] - np.array(alone)), 0.97) < 0.05
    )

    segments = tuple(
        Segment(p.phone, p.start, p.end, words[p.word].text, p.word, i) for i, p in enumerate(found)
    )
    whole = replace(recordings[0], samples=samples, segments=segments)
    pieces = list(cut(whole, 10))
    assert max(piece.seconds for piece in pieces) <= 10.001
    assert tuple(segment for piece in pieces for segment in piece.segments) == segments
    assert all(
        p.offset <= p.segments[0].start and p.segments[-1].end <= p.offset + p.seconds + 1e-3
        for p in pieces
    )
    (scores,) = Scorer(mel_flow, Method(steps=1, probes=0))([whole])
    assert tuple(scores.segments) == segments and np.isfinite(scores.metrics["score"]).all()
