"""One recording, graded phone by phone."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby
from statistics import mean
from typing import TypedDict

from datamodules.records import Recording
from lsf.scoring.scores import Scores


@dataclass(frozen=True)
class GradedPhone:
    word: str
    word_index: int
    phone: str
    ipa: str
    start: float
    end: float
    score: float  # from 0 to 100
    mispronounced: bool
    spoken: bool
    heard: str | None  # None if nothing was
    heard_ipa: str | None
    source: str  # of the expected pronunciation

    @property
    def verdict(self) -> str:
        if not self.mispronounced:
            return ""
        if self.heard is None:
            return "not spoken"
        return "unclear" if self.heard == self.phone else f"heard {self.heard} /{self.heard_ipa}/"


class GradedWord(TypedDict):
    word: str
    start: float
    end: float
    score: float
    mispronounced: bool


@dataclass(frozen=True)
class Assessment:
    """The grades of one recording. Iterating over it gives its phones."""

    text: str
    false_alarms: float
    phones: list[GradedPhone]
    recording: Recording = field(repr=False, compare=False)
    raw: Scores = field(repr=False, compare=False)

    def __iter__(self) -> Iterator[GradedPhone]:
        return iter(self.phones)

    @property
    def score(self) -> float:
        return round(mean(phone.score for phone in self), 1)

    @property
    def words(self) -> list[GradedWord]:
        return [_word(list(phones)) for _, phones in groupby(self, lambda phone: phone.word_index)]

    def to_dict(self) -> dict[str, object]:
        """As `lsf score --json` prints it."""
        return {
            "text": self.text,
            "score": self.score,
            "false_alarms": self.false_alarms,
            "words": self.words,
            "phones": [asdict(phone) for phone in self],
        }


def _word(phones: list[GradedPhone]) -> GradedWord:
    return GradedWord(
        word=phones[0].word,
        start=phones[0].start,
        end=phones[-1].end,
        score=round(mean(phone.score for phone in phones), 1),
        mispronounced=any(phone.mispronounced for phone in phones),
    )
