"""Alignments that users already have: Kaldi phone CTMs and Praat TextGrids."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from praatio.utilities.textgrid_io import parseTextgridStr

from datamodules.files import read_lines, read_text, walk
from datamodules.lexicon import Lexicon
from datamodules.phones import is_pause, to_phone
from datamodules.records import InputError, Interval, Segment, Utterance
from datamodules.text import spoken_words

TOLERANCE = 0.05  # seconds of rounding allowed in overlaps and at the end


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
                problem = f"{source} has {'several alignments' if others else 'no alignment'} for it"
                yield replace(utterance, problem=utterance.problem or problem)


def read_ctm(path: Path) -> dict[str, tuple[Interval, ...] | str]:
    """Each lower-cased id's intervals in time order, or what is wrong with its lines."""
    intervals: dict[str, list[Interval]] = defaultdict(list)
    problems = {}
    for line in read_lines(path):
        if line.startswith((";;", "#")):
            continue
        name, *fields = line.split()
        try:
            start, duration = (float(field.replace(",", ".")) for field in fields[1:3])
            intervals[name.lower()].append(Interval(start, round(start + duration, 6), fields[3]))
        except (ValueError, IndexError):
            problems[name.lower()] = f"{path}: {line!r} is not 'id channel start duration phone'"
    if not intervals:
        raise InputError(f"{path}: no line reads 'id channel start duration phone'")
    return {name: tuple(sorted(lines)) for name, lines in intervals.items()} | problems


def read_textgrid(path: Path) -> tuple[list[Interval], list[Interval]]:
    """The phones tier and the words tier, which may be absent."""
    text = "".join(f"{line}\n" for line in read_lines(path))
    # praatio's patterns match neither a sign nor an exponent, and would misread both.
    text = re.sub(r"(?m)^(x(?:min|max)) *= *([-+.\deE]+)$", lambda m: f"{m[1]} = {_plain(m[2])}", text)
    try:
        tiers = parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
        named = [
            (tier["name"].lower(), [Interval(float(a), float(b), s.strip()) for a, b, s in tier["entries"]])
            for tier in tiers
            if tier["class"] == "IntervalTier"
        ]
    except Exception as error:  # praatio reports bad input with whichever error comes first
        raise InputError(f"{path}: not a TextGrid in Praat's text format") from error
    phones, words = ([t for name, t in named if re.search(rf"\b{kind}s?$", name)] for kind in ("phone", "word"))
    if len(phones) != 1:
        raise InputError(f"{path}: needs one tier named 'phones'; it has {[name for name, _ in named]}")
    return phones[0], words[0] if words else []


def _plain(number: str) -> str:
    try:
        return f"{max(0.0, float(number)):.9f}"
    except ValueError:
        return number


def given_segments(utterance: Utterance, seconds: float, lexicon: Lexicon) -> list[Segment]:
    """The phones of the utterance's own alignment, checked against `seconds` of audio."""
    source = utterance.alignment
    intervals, tier = read_textgrid(source) if isinstance(source, Path) else (list(source or ()), [])
    _check_fit(intervals, seconds)
    segments = list(_phones(intervals, seconds))
    if not segments:
        raise InputError("the alignment holds no phones")
    if tier := [word for word in tier if not is_pause(word.symbol)]:
        words, starts = [word.symbol.lower() for word in tier], [word.start for word in tier]
        owners = [max(bisect_right(starts, (s.start + s.end) / 2) - 1, 0) for s in segments]
    else:
        words = spoken_words(utterance.text)
        owners = lexicon.owners(words, [segment.phone for segment in segments])
    return [replace(s, word=words[owner], word_index=owner) for s, owner in zip(segments, owners)]


def _phones(intervals: Sequence[Interval], seconds: float) -> Iterator[Segment]:
    """Expected phones. L2-ARCTIC marks an error as `expected,heard,kind`, and an insertion expects silence."""
    for start, end, symbol in intervals:
        expected, *error = re.sub(r"[\s*)`8]|_$", "", symbol).split(",") if not symbol.isdigit() else [symbol]
        if not is_pause(expected):
            yield Segment(to_phone(expected), start, min(end, seconds), label=1 if error else None)


def _check_fit(intervals: Sequence[Interval], seconds: float) -> None:
    previous = 0.0
    for start, end, symbol in intervals:
        if is_pause(symbol):
            continue
        if not (math.isfinite(end) and previous - TOLERANCE <= start <= end):
            raise InputError(f"the alignment's times overlap or run backwards at {start:g} s")
        if end > seconds + TOLERANCE:
            raise InputError(f"the alignment does not fit: a phone ends at {end:g} s, the audio at {seconds:.2f} s")
        previous = end
    # An alignment that lists its final silence ends with the audio, unless its frame shift is wrong.
    if intervals and is_pause(intervals[-1].symbol) and intervals[-1].end < seconds / 2:
        raise InputError(
            f"the alignment does not fit: it ends at {intervals[-1].end:g} s, the audio at {seconds:.2f} s"
            " (chain models need a frame shift of 0.03)"
        )
