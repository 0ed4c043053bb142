"""Forced alignment with pocketsphinx, in time and memory linear in the recording's length."""

import hashlib
import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from pocketsphinx import Decoder

from datamodules.audio import resample
from datamodules.files import atomically, cache_folder
from datamodules.records import InputError, Word

RATE, HOP = 16_000, 160
FRAMES_PER_SECOND = RATE // HOP
WINDOW = 30 * FRAMES_PER_SECOND  # longer audio is aligned piece by piece
WORDS_PER_WINDOW = 160
SHORTEST_PHONE = 3  # frames: one per HMM state
WIDE = {"beam": 1e-100, "wbeam": 1e-80, "pbeam": 1e-100}
WIDEST = dict.fromkeys(WIDE, 1e-300)  # slower; for speech so far from its text that every path was pruned
REVISION = f"1 {version('pocketsphinx')} {WIDE} {WIDEST}"  # part of the cache key: raise it when results change
NOT_FOUND = "the text was not found in the audio"


class AlignedPhone(NamedTuple):
    word: int
    phone: str
    start: float
    end: float
    fit: float  # acoustic log score per frame, against the best state that was evaluated


def align(samples: np.ndarray, rate: int, words: Sequence[Word]) -> list[AlignedPhone]:
    """Time the best-fitting pronunciation of each word. Results are cached by content."""
    key = hashlib.sha256(repr((REVISION, rate, [w.pronunciations for w in words])).encode())
    key.update(np.ascontiguousarray(samples).data)
    path = cache_folder() / "alignments" / key.hexdigest()[:2] / f"{key.hexdigest()}.json"
    try:
        phones = [AlignedPhone(*row) for row in json.loads(path.read_bytes())]
    except (OSError, ValueError):
        phones = _align(_to_pcm(samples, rate), words)
        with atomically(path) as scratch:
            scratch.write_text(json.dumps(phones))
    if not phones:
        raise InputError(NOT_FOUND)
    return phones


def _to_pcm(samples: np.ndarray, rate: int) -> np.ndarray:
    samples = resample(samples, rate, RATE)
    dither = np.random.default_rng(0).random(len(samples), np.float32) * 2 - 1  # digital silence has no cepstrum
    return (samples * (16_000 / np.abs(samples).max(initial=1e-9)) + 2 * dither).astype(np.int16)


def _align(pcm: np.ndarray, words: Sequence[Word]) -> list[AlignedPhone]:
    """Empty if the words cannot be placed."""
    if SHORTEST_PHONE * sum(min(map(len, word.pronunciations)) for word in words) > len(pcm) // HOP:
        return []
    phones: list[AlignedPhone] = []
    frame = done = 0
    while done < len(words):
        rest = pcm[frame * HOP :]
        frames, count = len(rest) // HOP, len(words) - done
        if frames > WINDOW:
            frames, count = _find_cut(rest[: WINDOW * HOP], words[done : done + WORDS_PER_WINDOW])
        if count:
            window = rest[: frames * HOP], words[done : done + count], frame
            piece = _align_piece(*window, WIDE) or _align_piece(*window, WIDEST)
            if not piece:
                return []
            phones += [phone._replace(word=phone.word + done) for phone in piece]
        frame, done = frame + frames, done + count
    return phones


def _decoder(words: Sequence[Word], beams: dict[str, float]) -> Decoder:
    """A decoder that knows word i as "i". A reused one would carry its noise estimate to the next audio."""
    decoder = Decoder(lm=None, dict=None, loglevel="FATAL", bestpath=False, **beams)
    for i, word in enumerate(words):
        for n, phones in enumerate(word.pronunciations, 1):
            decoder.add_word(f"{i}({n})" if n > 1 else str(i), " ".join(phones), update=False)
    return decoder


def _decode(decoder: Decoder, pcm: np.ndarray) -> None:
    decoder.start_utt()
    decoder.process_raw(pcm.tobytes(), full_utt=True)
    decoder.end_utt()


def _align_piece(pcm: np.ndarray, words: Sequence[Word], first: int, beams: dict[str, float]) -> list[AlignedPhone]:
    if SHORTEST_PHONE * len(words) > len(pcm) // HOP:
        return []
    decoder = _decoder(words, beams)
    try:
        decoder.set_align_text(" ".join(map(str, range(len(words)))))
        _decode(decoder, pcm)
        decoder.set_alignment()
        _decode(decoder, pcm)
    except RuntimeError:
        return []
    alignment = decoder.get_alignment()
    phones = [
        AlignedPhone(
            int(word.name.partition("(")[0]),
            phone.name,
            (first + phone.start) / FRAMES_PER_SECOND,
            (first + phone.start + phone.duration) / FRAMES_PER_SECOND,
            phone.score / max(phone.duration, 1),
        )
        for word in alignment
        if word.name[0].isdigit()
        for phone in word
    ]
    return phones if len({phone.word for phone in phones}) == len(words) else []


def _find_cut(pcm: np.ndarray, words: Sequence[Word]) -> tuple[int, int]:
    """A frame in a pause of this window, and how many of the words come before it."""
    decoder, end = _decoder(words, WIDE), len(words) + 1
    spoken = [(i, i + 1, 1.0, str(i)) for i in range(len(words))]
    decoder.add_fsg("prefix", decoder.create_fsg("prefix", 0, end, spoken + [(i, end, 1.0) for i in range(end)]))
    decoder.activate_search("prefix")
    _decode(decoder, pcm)
    found = [entry for entry in decoder.seg() or () if entry.word[0].isdigit()]
    gaps = zip([0, *(w.end_frame + 1 for w in found)], [*(w.start_frame for w in found), WINDOW])
    low, high = WINDOW // 2, WINDOW * 9 // 10  # the window's last words may be cut off
    _, middle, count = max(
        (min(stop, high) - max(start, low), (min(stop, high) + min(max(start, low), stop)) // 2, count)
        for count, (start, stop) in enumerate(gaps)
        if start <= high
    )
    return max(middle, 1), count
