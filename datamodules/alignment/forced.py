"""Forced alignment with pocketsphinx, in time and memory linear in the recording's length."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from pocketsphinx import Decoder

from datamodules.audio import SPEECH_RATE, resample
from datamodules.files import atomically, cache_folder
from datamodules.records import NOT_FOUND, InputError, Recording, Word

SPHINX_HOP = 160
SPHINX_FRAME_RATE = SPEECH_RATE // SPHINX_HOP
WINDOW_FRAMES = 30 * SPHINX_FRAME_RATE  # longer audio is aligned piece by piece
WINDOW_WORDS = 160
SHORTEST_PHONE = 3  # frames: one per HMM state
BEAMS = {"beam": 1e-100, "wbeam": 1e-80, "pbeam": 1e-100}
# Slower; for speech so far from its text that every path was pruned.
WIDEST_BEAMS = dict.fromkeys(BEAMS, 1e-300)
# Part of the cache key: raise the number when results change.
REVISION = f"1 {version('pocketsphinx')} {BEAMS} {WIDEST_BEAMS}"
# Its windows last 25.6 ms, so the sound changes this long after the time that it gives.
SPHINX_DELAY = 0.008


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
        with suppress(OSError), atomically(path) as scratch:
            scratch.write_text(json.dumps(phones))
    if not phones:
        raise InputError(NOT_FOUND)
    return phones


def realign(recording: Recording) -> list[AlignedPhone]:
    """The recording's own phones, with no choice of pronunciations. Empty if they do not fit."""
    words = [Word("", (tuple(segment.phone for segment in word),)) for word in recording.words]
    try:
        return align(recording.samples, recording.rate, words)
    except InputError:
        return []


def _to_pcm(samples: np.ndarray, rate: int) -> np.ndarray:
    samples = resample(samples, rate, SPEECH_RATE)
    gain = 16_000 / np.abs(samples).max(initial=1e-9)
    # Digital silence has no cepstrum.
    dither = np.random.default_rng(0).random(len(samples), np.float32) * 2 - 1
    return (samples * gain + 2 * dither).astype(np.int16)


def _align(pcm: np.ndarray, words: Sequence[Word]) -> list[AlignedPhone]:
    """Empty if the words cannot be placed."""
    fewest_phones = sum(min(map(len, word.pronunciations)) for word in words)
    if SHORTEST_PHONE * fewest_phones > len(pcm) // SPHINX_HOP:
        return []
    phones: list[AlignedPhone] = []
    frame = 0
    done = 0
    while done < len(words):
        rest = pcm[frame * SPHINX_HOP :]
        frames = len(rest) // SPHINX_HOP
        count = len(words) - done
        if frames > WINDOW_FRAMES:
            window = rest[: WINDOW_FRAMES * SPHINX_HOP]
            frames, count = _find_cut(window, words[done : done + WINDOW_WORDS])
        if count:
            window = rest[: frames * SPHINX_HOP]
            said = words[done : done + count]
            piece = _align_piece(window, said, frame, BEAMS)
            piece = piece or _align_piece(window, said, frame, WIDEST_BEAMS)
            if not piece:
                return []
            phones += [phone._replace(word=phone.word + done) for phone in piece]
        frame += frames
        done += count
    return phones


def _decoder(words: Sequence[Word], beams: dict[str, float]) -> Decoder:
    """A decoder that knows word i as "i". A reused one would keep its noise estimate."""
    decoder = Decoder(lm=None, dict=None, loglevel="FATAL", bestpath=False, **beams)
    for i, word in enumerate(words):
        for n, phones in enumerate(word.pronunciations, 1):
            decoder.add_word(f"{i}({n})" if n > 1 else str(i), " ".join(phones), update=False)
    return decoder


def _decode(decoder: Decoder, pcm: np.ndarray) -> None:
    decoder.start_utt()
    decoder.process_raw(pcm.tobytes(), full_utt=True)
    decoder.end_utt()


def _align_piece(
    pcm: np.ndarray, words: Sequence[Word], first_frame: int, beams: dict[str, float]
) -> list[AlignedPhone]:
    if SHORTEST_PHONE * len(words) > len(pcm) // SPHINX_HOP:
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
            word=int(word.name.partition("(")[0]),
            phone=phone.name,
            start=(first_frame + phone.start) / SPHINX_FRAME_RATE,
            end=(first_frame + phone.start + phone.duration) / SPHINX_FRAME_RATE,
            fit=phone.score / max(phone.duration, 1),
        )
        for word in alignment
        if word.name[0].isdigit()
        for phone in word
    ]
    return phones if len({phone.word for phone in phones}) == len(words) else []


def _find_cut(pcm: np.ndarray, words: Sequence[Word]) -> tuple[int, int]:
    """A frame in a pause of this window, and how many of the words come before it."""
    decoder = _decoder(words, BEAMS)
    final = len(words) + 1
    onwards = [(i, i + 1, 1.0, str(i)) for i in range(len(words))]
    exits = [(i, final, 1.0) for i in range(final)]
    decoder.add_fsg("prefix", decoder.create_fsg("prefix", 0, final, onwards + exits))
    decoder.activate_search("prefix")
    _decode(decoder, pcm)

    found = [entry for entry in decoder.seg() or () if entry.word[0].isdigit()]
    pause_starts = [0, *(word.end_frame + 1 for word in found)]
    pause_ends = [*(word.start_frame for word in found), WINDOW_FRAMES]
    earliest = WINDOW_FRAMES // 2
    latest = WINDOW_FRAMES * 9 // 10  # the window's last words may be cut off
    cuts = []
    for count, (start, end) in enumerate(zip(pause_starts, pause_ends)):
        if start <= latest:
            usable = min(end, latest) - max(start, earliest)
            middle = (min(end, latest) + min(max(start, earliest), end)) // 2
            cuts.append((usable, middle, count))
    _, middle, count = max(cuts)
    return max(middle, 1), count
