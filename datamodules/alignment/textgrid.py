"""Praat's TextGrids. praatio's reader misreads exponents and accepts a file that is cut short."""

import re
from pathlib import Path
from typing import NamedTuple

from datamodules.files import read_text
from datamodules.records import InputError, Interval

# Only strings and numbers are data, in the long format and the short. `[1]` and `! ...` are not.
TEXTGRID_TOKEN = re.compile(r'"[^"]*(?:""[^"]*)*"|!.*|\[\d*\]|(?<![\w.])[-+]?\.?\d[-+.\deE]*')

# As MFA, FAVE, MAUS, SPPAS and people name them.
PHONE_TIER = re.compile(r"(?i)(?<![a-z])(phone(me)?s?|phonalign|segments?)(?![a-z])|^MAU$")
WORD_TIER = re.compile(r"(?i)(?<![a-z])(words?|tokensalign)(?![a-z])|^ORT(-MAU)?$")


class Voice(NamedTuple):
    name: str
    phones: list[Interval]
    words: list[Interval]  # or sentences


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]


class _Parser:
    def __init__(self, content: str) -> None:
        tokens = TEXTGRID_TOKEN.findall(content)
        self.values = (token for token in tokens if token[0] not in "![")

    def text(self) -> str:
        quoted = next(self.values)
        if not quoted.startswith('"'):
            raise ValueError(f"{quoted} stands where text should")
        return quoted[1:-1].replace('""', '"').strip()

    def number(self) -> float:
        return float(next(self.values)) + 0.0  # no negative zero

    def size(self) -> int:
        """The count that follows a start and an end time."""
        self.number()
        self.number()
        return int(self.number())

    def interval_tiers(self) -> list[Tier]:
        if not (self.text().startswith("ooTextFile") and self.text() == "TextGrid"):
            raise ValueError("its header is wrong")
        tiers = []
        for _ in range(self.size()):
            kind = self.text()
            name = self.text()
            entries = range(self.size())
            if kind == "IntervalTier":
                intervals = [Interval(self.number(), self.number(), self.text()) for _ in entries]
                tiers.append(Tier(name, intervals))
            else:
                for _ in entries:
                    self.number()
                    self.text()
        return tiers


def read_tiers(path: Path) -> list[Tier]:
    parser = _Parser(read_text(path))
    try:
        return parser.interval_tiers()
    except (StopIteration, ValueError, OverflowError) as error:
        cause = str(error) or "it is cut short"
        raise InputError(f"{path}: not a TextGrid in Praat's text format: {cause}") from error


def read_voices(path: Path) -> list[Voice]:
    """The speakers who have phones. If none has, each tier of text is a speaker."""
    tiers = read_tiers(path)
    phones = _by_speaker(tiers, PHONE_TIER)
    words = _by_speaker(tiers, WORD_TIER)
    if len(phones) == 1 and len(words) == 1:
        return [Voice("", *phones.values(), *words.values())]
    if phones:
        voices = [Voice(name, own, words.get(name, [])) for name, own in phones.items()]
    else:
        texts = words or {tier.name: tier.intervals for tier in tiers}
        voices = [Voice(name, [], own) for name, own in texts.items()]
    speaking = [v for v in voices if any(interval.symbol for interval in v.phones or v.words)]
    if not speaking:
        names = [tier.name for tier in tiers]
        raise InputError(f"{path}: has neither a tier named 'phones' nor any text; it has {names}")
    return speaking


def read_textgrid(path: Path, speaker: str = "") -> tuple[list[Interval], list[Interval]]:
    """One speaker's phones, and their words if there is a tier of them."""
    voices = [voice for voice in read_voices(path) if voice.phones and speaker in ("", voice.name)]
    if len(voices) != 1:
        raise InputError(f"{path}: needs one tier named 'phones'; it has {len(voices)}")
    return voices[0].phones, voices[0].words


def _by_speaker(tiers: list[Tier], kind: re.Pattern[str]) -> dict[str, list[Interval]]:
    """A tier's name, less the word for its kind, is its speaker's."""
    named = [tier for tier in tiers if kind.search(tier.name)]
    return {kind.sub("", tier.name).strip(" -_:/()"): tier.intervals for tier in named}
