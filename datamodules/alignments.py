"""Alignments that users already have: Kaldi phone CTMs and Praat TextGrids."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from datamodules.files import read_lines, read_text, walk
from datamodules.lexicon import Lexicon
from datamodules.phones import is_pause, to_phone
from datamodules.records import InputError, Interval, Segment, Utterance
from datamodules.text import spoken_words

TOLERANCE = 0.05  # seconds of rounding allowed in overlaps and at the end
# Only strings and numbers are data, in the long format and the short. `[1]` and `! ...` are comments.
TEXTGRID_TOKEN = re.compile(r'"[^"]*(?:""[^"]*)*"|!.*|\[\d*\]|(?<![\w.])[-+]?\.?\d[-+.\deE]*')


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
    """The phones tier and the words tier, which may be absent.

    praatio's reader is not used: it misreads exponents and accepts a file that is cut short.
    """
    values = (match[0] for match in TEXTGRID_TOKEN.finditer(read_text(path)) if match[0][0] not in "![")

    def text() -> str:
        quoted = next(values)
        if not quoted.startswith('"'):
            raise ValueError(f"{quoted} stands where text should")
        return quoted[1:-1].replace('""', '"').strip()

    def number() -> float:
        return float(next(values)) + 0.0  # no negative zero

    tiers = []
    try:
        if not (text().startswith("ooTextFile") and text() == "TextGrid"):
            raise ValueError("its header is wrong")
        for _ in range(int([number(), number(), number()][-1])):
            kind, name, _, _, size = text(), text().lower(), number(), number(), int(number())
            if kind == "IntervalTier":
                tiers.append((name, [Interval(number(), number(), text()) for _ in range(size)]))
            else:
                _ = [(number(), text()) for _ in range(size)]
    except (StopIteration, ValueError, OverflowError) as error:
        raise InputError(f"{path}: not a TextGrid in Praat's text format: {str(error) or 'it is cut short'}") from error
    phones, words = ([t for name, t in tiers if re.search(rf"\b{kind}s?$", name)] for kind in ("phone", "word"))
    if len(phones) != 1:
        raise InputError(f"{path}: needs one tier named 'phones'; it has {[name for name, _ in tiers]}")
    return phones[0], words[0] if words else []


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
