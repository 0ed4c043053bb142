"""One recording, graded phone by phone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from statistics import mean

import msgspec

from datamodules.phones import IPA
from datamodules.records import Extra, Recording, Segment
from lsf.flows.calibration import PASS_MARK, Calibration
from lsf.scoring.reading import GradedWord, Pause, Reading, summarise_reading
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
    mispronounced: bool  # exactly if the score is under 50
    spoken: bool
    heard: str | None  # None if nothing was
    heard_ipa: str | None
    source: str  # of the expected pronunciation

    @property
    def verdict(self) -> str:
        if not self.mispronounced:
            return ""
        if not self.spoken:
            return "not spoken"
        if self.heard in (None, self.phone):
            return "unclear"
        return f"heard {self.heard} /{self.heard_ipa}/"


@dataclass(frozen=True)
class AssessmentRecord:
    """An assessment as JSON."""

    text: str
    score: float
    completeness: float
    words_correct_per_minute: float
    false_alarms: float
    signal_to_noise: float | None
    too_noisy: bool
    warnings: list[str]
    words: list[GradedWord]
    extras: list[Extra]
    pauses: list[Pause]
    phones: list[GradedPhone]


@dataclass(frozen=True)
class Assessment(Reading):
    """The grades of one recording. Iterating over it gives its phones."""

    text: str
    false_alarms: float
    phones: list[GradedPhone]
    recording: Recording = field(repr=False, compare=False)
    raw: Scores = field(repr=False, compare=False)

    @classmethod
    def of(cls, raw: Scores, calibration: Calibration, false_alarms: float) -> "Assessment":
        recording = raw.recording
        grades = calibration.grade(raw.phone_scores, false_alarms)
        heard = raw.heard or [segment.phone for segment in recording.segments]
        return cls(
            **vars(summarise_reading(raw, grades)),
            text=recording.text,
            false_alarms=false_alarms,
            phones=list(map(_graded, recording.segments, grades.tolist(), heard)),
            recording=recording,
            raw=raw,
        )

    def __iter__(self) -> Iterator[GradedPhone]:
        return iter(self.phones)

    @property
    def score(self) -> float:
        return round(mean(phone.score for phone in self), 1)

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the grades, in plain words."""
        found = []
        if self.too_noisy:
            found.append(
                "This recording is too noisy to judge: correct sounds may be marked wrong."
                " Record again in a quieter place, or nearer the microphone."
            )
        if self.ignored:
            found.append(f"These symbols cannot be said, and were left out: {self.ignored}")
        return found

    def to_dict(self) -> dict[str, object]:
        """As `lsf score --json` prints it."""
        names = [own.name for own in fields(AssessmentRecord)]
        return msgspec.to_builtins({name: getattr(self, name) for name in names})


def _graded(segment: Segment, grade: float, heard: str) -> GradedPhone:
    score = 0.0 if segment.omitted else grade
    is_missing = segment.omitted or (score < PASS_MARK and heard not in IPA)
    was_heard = heard in IPA and not segment.omitted
    return GradedPhone(
        word=segment.word,
        word_index=segment.word_index,
        phone=segment.phone,
        ipa=IPA.get(segment.phone, segment.phone),
        start=round(segment.start, 3),
        end=round(segment.end, 3),
        score=score,
        mispronounced=score < PASS_MARK,
        spoken=not is_missing,
        heard=heard if was_heard else None,
        heard_ipa=IPA[heard] if was_heard else None,
        source=segment.source,
    )
