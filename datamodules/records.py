"""What a corpus lists (`Utterance`) and what a model is given (`Recording`)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

Pronunciation = tuple[str, ...]
Level = Literal["phone", "word"]  # what one scored segment is
ExtraKind = Literal["insertion", "repetition", "filler"]


NOT_FOUND = "the text was not found in the audio"


class InputError(ValueError):
    """A fault in what the user supplied. Commands show its message, and no traceback."""


def check_choice(name: str, value: object, choices: object) -> None:
    """Refuse a value that the `Literal` type `choices` does not list."""
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


@dataclass(frozen=True, slots=True)
class Clip:
    """An audio file, or the part between two times. Channels are mixed unless one is named."""

    path: Path
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))  # a reader may give a string


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    pronunciations: tuple[Pronunciation, ...]
    source: str = "given"  # or "dictionary", "lexicon", "g2p"


@dataclass(frozen=True, slots=True)
class Phrase:
    """One token of a text. A numeral has several readings, with the most usual first."""

    readings: tuple[tuple[Word, ...], ...]


@dataclass(frozen=True, slots=True)
class Script:
    """What a reader may say."""

    phrases: tuple[Phrase, ...]
    ignored: tuple[str, ...] = ()  # symbols of the text that cannot be said

    @classmethod
    def of(cls, words: Iterable[Word]) -> "Script":
        return cls(tuple(Phrase(((word,),)) for word in words))

    @property
    def words(self) -> list[Word]:
        """The most usual reading."""
        return [word for phrase in self.phrases for word in phrase.readings[0]]


class Interval(NamedTuple):
    """A stretch of an existing alignment, with its symbol as written."""

    start: float
    end: float
    symbol: str


@dataclass(frozen=True, slots=True)
class Utterance:
    """One entry of a corpus. Listing it opens no audio."""

    id: str
    clip: Clip
    text: str = ""
    speaker: str = ""
    words: tuple[Word, ...] = ()  # expected pronunciations, word by word
    phones: str = ""  # or as typed: "DH AH | K AE T"
    labels: tuple[int | None, ...] = ()  # per expected phone; 1 is mispronounced
    ratings: tuple[float, ...] = ()  # per expected phone, on the corpus's own scale
    said: tuple[str, ...] | None = None  # PHONES and words that were heard, to derive labels from
    correct: bool = False  # known to hold no error
    alignment: Path | tuple[Interval, ...] | None = None  # a TextGrid, or the lines of a CTM
    problem: str = ""  # why it cannot be scored
    strict: bool = False  # expect only the dictionary's own pronunciations, and no weak forms
    tier: str = ""  # the speaker's name in a TextGrid of several

    @property
    def voice(self) -> str:
        """The speaker. An utterance that names none counts as a speaker of its own."""
        return self.speaker or self.id


@dataclass(frozen=True, slots=True)
class Segment:
    """One expected phone, timed in seconds."""

    phone: str
    start: float
    end: float
    word: str = ""
    word_index: int = 0
    index: int = 0
    source: str = "given"
    label: int | None = None
    rating: float | None = None
    omitted: bool = False  # its whole word was not read

    @property
    def spoken(self) -> bool:
        """A phone that is missing from the recording takes no time."""
        return self.end > self.start


class Subscriptable:
    """A record that reads the same in Python as in its JSON."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass(frozen=True)
class Extra(Subscriptable):
    """Speech that is not in the text, or an earlier reading of words that were read again."""

    kind: ExtraKind
    start: float
    end: float
    heard: str  # ARPAbet phones


@dataclass(frozen=True, slots=True)
class Pending:
    """The text of a recording whose phones have no times yet."""

    script: Script
    utterance: Utterance  # for its labels
    said_words: Mapping[str, Pronunciation] = field(default_factory=dict)  # of `utterance.said`


@dataclass(frozen=True, slots=True)
class Recording:
    """Mono audio with its timed phones. The first sample lies at `offset` seconds."""

    id: str
    speaker: str
    text: str
    samples: np.ndarray
    rate: int
    segments: tuple[Segment, ...]
    offset: float = 0.0
    pending: Pending | None = None  # until an aligner has made the segments
    extras: tuple[Extra, ...] = ()
    ignored: tuple[str, ...] = ()  # symbols of the text that cannot be said
    signal_to_noise: float | None = None  # in dB, if the reader was followed

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def words(self) -> list[list[Segment]]:
        return [list(phones) for _, phones in groupby(self.segments, lambda s: s.word_index)]


class Skipped(NamedTuple):
    utterance: str
    reason: str
