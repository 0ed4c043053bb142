"""Alignments that users already have. Their times are never moved."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

from datamodules.alignment.ctm import read_ctm
from datamodules.alignment.textgrid import read_textgrid
from datamodules.files import walk
from datamodules.phones import VOWELS, as_arpabet, is_pause, to_phone
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.pronunciation.text import spoken_words
from datamodules.records import InputError, Interval, Segment, Utterance

TOLERANCE = 0.05  # seconds of rounding allowed in overlaps and at the end
ANNOTATORS_MARKS = re.compile(r"[\s*)`8]|_$")  # which L2-ARCTIC has in its ARPAbet symbols


def attach(utterances: Iterable[Utterance], source: Path) -> Iterator[Utterance]:
    """Give each utterance its alignment from a CTM file or a folder of TextGrids."""
    found: dict[str, list[Path | tuple[Interval, ...] | str]] = defaultdict(list)
    if source.is_dir():
        for path in walk(source):
            if path.suffix.lower() == ".textgrid":
                for name in {path.relative_to(source).with_suffix("").as_posix(), path.stem}:
                    found[name.lower()].append(path)
    else:
        found.update({name: [lines] for name, lines in read_ctm(source).items()})
    for utterance in utterances:
        name = utterance.id.lower()
        match found.get(name) or found.get(name.rpartition("/")[2]) or []:
            case [str(problem)]:
                yield replace(utterance, problem=problem)
            case [Path() | tuple() as alignment]:
                yield replace(utterance, alignment=alignment)
            case others:
                amount = "several alignments" if others else "no alignment"
                problem = utterance.problem or f"{source} has {amount} for it"
                yield replace(utterance, problem=problem)


def given_segments(utterance: Utterance, seconds: float, lexicon: Lexicon) -> list[Segment]:
    """The phones of the utterance's own alignment, checked against `seconds` of audio."""
    if isinstance(utterance.alignment, Path):
        intervals, word_tier = read_textgrid(utterance.alignment)
    else:
        intervals, word_tier = list(utterance.alignment or ()), []
    _check_fit(intervals, seconds)
    spoken = [interval for interval in intervals if not is_pause(_expected(interval))]
    if not spoken:
        raise InputError("the alignment holds no phones")
    symbols = [_expected(interval) for interval in spoken]
    arpabet = _arpabet(symbols)
    phones = arpabet or [re.sub("_[BIES]$", "", symbol) for symbol in symbols]

    if timed_words := [word for word in word_tier if not is_pause(word.symbol)]:
        words = [word.symbol.lower() for word in timed_words]
        owners = _owners_by_time(spoken, timed_words)
    elif arpabet:
        words = spoken_words(utterance.text)
        owners = lexicon.owners(words, phones)
    else:
        owners = _owners_by_pauses(spoken)
        words = utterance.text.lower().split()
        if len(words) != owners[-1] + 1:
            words = [""] * len(spoken)
    return [
        Segment(phone, start, min(end, seconds), words[owner], owner, label=_label(symbol))
        for phone, (start, end, symbol), owner in zip(phones, spoken, owners)
    ]


def _expected(interval: Interval) -> str:
    """L2-ARCTIC marks an error as `expected,heard,kind`, and an insertion expects silence."""
    symbol = interval.symbol.split(",")[0].strip()
    is_marked_pause = len(symbol) > 1 and is_pause(ANNOTATORS_MARKS.sub("", symbol))
    return "" if is_marked_pause else symbol


def _label(symbol: str) -> int | None:
    return 1 if "," in symbol else None


def _arpabet(symbols: Sequence[str]) -> list[str] | None:
    """The symbols as English phones, or None if they are from another set.

    Many sets share ARPAbet's consonants, so its vowels decide.
    """
    if all(symbol.isdigit() for symbol in symbols):
        return [to_phone(symbol) for symbol in symbols]  # refused, with the cause
    plain = [ANNOTATORS_MARKS.sub("", symbol) for symbol in symbols]
    phones = [as_arpabet(symbol) for symbol in plain]
    if phones.count(None) > sum(phone in VOWELS for phone in phones):
        return None
    return [to_phone(symbol) for symbol in plain]


def _owners_by_time(phones: Sequence[Interval], words: Sequence[Interval]) -> list[int]:
    starts = [word.start for word in words]
    middles = [(phone.start + phone.end) / 2 for phone in phones]
    return [max(bisect_right(starts, middle) - 1, 0) for middle in middles]


def _owners_by_pauses(phones: Sequence[Interval]) -> list[int]:
    """With no dictionary, a word begins after a pause or at Kaldi's mark for a first phone."""
    begins = [
        phone.start > before.end + 1e-3 or phone.symbol.endswith(("_B", "_S"))
        for before, phone in pairwise(phones)
    ]
    return list(accumulate(begins, initial=0))


def _check_fit(intervals: Sequence[Interval], seconds: float) -> None:
    previous = 0.0
    for start, end, symbol in intervals:
        if is_pause(symbol):
            continue
        if not (math.isfinite(end) and previous - TOLERANCE <= start <= end):
            raise InputError(f"the alignment's times overlap or run backwards at {start:g} s")
        if end > seconds + TOLERANCE:
            raise InputError(
                f"the alignment does not fit: a phone ends at {end:g} s,"
                f" the audio at {seconds:.2f} s"
            )
        previous = end
    # One that lists its final silence ends with the audio, unless its frame shift is wrong.
    if intervals and is_pause(intervals[-1].symbol) and intervals[-1].end < seconds / 2:
        raise InputError(
            f"the alignment does not fit: it ends at {intervals[-1].end:g} s,"
            f" the audio at {seconds:.2f} s (chain models need a frame shift of 0.03)"
        )
