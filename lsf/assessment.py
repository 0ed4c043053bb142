"""One recording, graded phone by phone."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import torch

from datamodules.aligner import NOT_FOUND
from datamodules.lexicon import Lexicon
from datamodules.phones import IPA
from datamodules.preparation import prepare
from datamodules.records import Clip, InputError, Recording, Utterance
from lsf.calibration import FALSE_ALARMS
from lsf.flows.loading import load_flow
from lsf.flows.phone_flow import PhoneFlow
from lsf.method import Method
from lsf.scorer import Scorer, Scores

LEAST_HEARD = 0.25  # a smaller share of phones heard as expected means that other words were spoken


@dataclass(frozen=True)
class Phone:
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


@dataclass(frozen=True)
class Assessment:
    text: str
    false_alarms: float
    phones: list[Phone]
    recording: Recording = field(repr=False, compare=False)
    raw: Scores = field(repr=False, compare=False)

    def __iter__(self) -> Iterator[Phone]:
        return iter(self.phones)

    @property
    def score(self) -> float:
        return round(mean(phone.score for phone in self), 1)

    @property
    def words(self) -> list[dict[str, Any]]:
        return [
            {"word": phones[0].word, "start": phones[0].start, "end": phones[-1].end}
            | {"score": round(mean(p.score for p in phones), 1), "mispronounced": any(p.mispronounced for p in phones)}
            for phones in (list(group) for _, group in groupby(self, lambda phone: phone.word_index))
        ]

    def to_dict(self) -> dict[str, Any]:
        head = {"text": self.text, "score": self.score, "false_alarms": self.false_alarms}
        return head | {"words": self.words, "phones": [asdict(phone) for phone in self]}


class Assessor:
    """A loaded flow, for scoring many recordings.

    Args:
        flow: `wav2vec2`, `mel` or a folder written by `lsf fit`.
        false_alarms: The share of correctly said phones to flag, as measured on the flow's validation speakers.
        lexicon: A file of `word PH ON ES` lines that takes precedence over CMUdict.
        encoder: The hub name or folder of the flow's encoder, if it is kept elsewhere.
        method: How to whiten. The grades do not depend on it; the trajectories in `Assessment.raw` do.
    """

    def __init__(
        self,
        flow: str | Path = "wav2vec2",
        false_alarms: float = FALSE_ALARMS,
        lexicon: str | Path | None = None,
        encoder: str | None = None,
        method: Method | None = None,
    ) -> None:
        self.lexicon = Lexicon(Path(lexicon) if lexicon else None)
        loaded = None if flow == "f5" else load_flow(str(flow), encoder=encoder)
        if not isinstance(loaded, PhoneFlow) or loaded.calibration is None:
            raise InputError(f"the {flow} flow has no calibration to grade with; `lsf predict` gives its raw scores")
        self.calibration, self.false_alarms = loaded.calibration, false_alarms
        self.threshold = self.calibration.threshold(false_alarms)
        self.scorer = Scorer(loaded.to("cuda" if torch.cuda.is_available() else "cpu"), method or Method(1, probes=0))

    def __call__(self, audio: str | Path, text: str, phones: str = "") -> Assessment:
        """`phones` fixes the expected pronunciation, as in "DH AH | K AE T"."""
        try:
            return self.grade(
                prepare(Utterance(Path(audio).name, Clip(Path(audio)), text, phones=phones), self.lexicon)
            )
        except InputError as error:
            raise InputError(f"{audio}: {error}") from error

    def grade(self, recording: Recording) -> Assessment:
        (raw,) = self.scorer([recording])
        if isinstance(raw, InputError):
            raise raw
        scores, heard = raw.metrics["score"], raw.heard or []
        as_expected = np.array([segment.phone == phone for segment, phone in zip(raw.segments, heard)])
        if as_expected.mean() < LEAST_HEARD and len(recording.words) > 1:
            raise InputError(NOT_FOUND)
        phones = []
        for segment, value, grade, best in zip(raw.segments, scores, self.calibration.grade(scores), heard):
            wrong = bool(value < self.threshold) or not segment.spoken
            phones.append(
                Phone(
                    segment.word,
                    segment.word_index,
                    segment.phone,
                    IPA[segment.phone],
                    round(segment.start, 3),
                    round(segment.end, 3),
                    round(float(grade), 1) if segment.spoken else 0.0,
                    wrong,
                    segment.spoken,
                    best if best in IPA else None,
                    IPA.get(best),
                    segment.source,
                )
            )
        return Assessment(recording.text, self.false_alarms, phones, recording, raw)


def score(audio: str | Path, text: str, phones: str = "", **options: Any) -> Assessment:
    """Grade every phone of `text` as spoken in the file `audio`. `options` are those of `Assessor`."""
    return Assessor(**options)(audio, text, phones)
