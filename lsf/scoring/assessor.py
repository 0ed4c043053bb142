"""Grading single recordings with a loaded flow."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from datamodules.alignment.forced import NOT_FOUND
from datamodules.phones import IPA
from datamodules.preparation import prepare
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.records import Clip, InputError, Recording, Segment, Utterance
from lsf.core.method import Method
from lsf.flows.base import Flow
from lsf.flows.calibration import FALSE_ALARMS
from lsf.flows.loading import load_calibrated
from lsf.scoring.assessment import Assessment, GradedPhone
from lsf.scoring.scorer import Scorer

LEAST_HEARD = 0.25  # a smaller share of phones heard as expected means that other words were spoken


class Assessor:
    """A loaded flow, for scoring many recordings.

    Args:
        flow: `wav2vec2`, `mel` or a folder written by `lsf fit`.
        false_alarms: The share of correct phones to flag, on the flow's validation speakers.
        lexicon: A file of `word PH ON ES` lines that takes precedence over CMUdict.
        encoder: The hub name or folder of the flow's encoder, if it is kept elsewhere.
        method: How to whiten. Only the trajectories in `Assessment.raw` depend on it.
    """

    def __init__(
        self,
        flow: Flow | str | Path = "wav2vec2",
        false_alarms: float = FALSE_ALARMS,
        lexicon: str | Path | None = None,
        encoder: str | None = None,
        method: Method | None = None,
    ) -> None:
        self.lexicon = Lexicon(Path(lexicon) if lexicon else None)
        loaded, self.calibration = load_calibrated(flow, encoder)
        self.false_alarms = false_alarms
        self.threshold = self.calibration.threshold(false_alarms)
        loaded.to("cuda" if torch.cuda.is_available() else "cpu")
        self.scorer = Scorer(loaded, method or Method(steps=1, probes=0))

    def __call__(self, audio: str | Path, text: str, phones: str = "") -> Assessment:
        """`phones` fixes the expected pronunciation, as in "DH AH | K AE T"."""
        utterance = Utterance(Path(audio).name, Clip(Path(audio)), text, phones=phones)
        try:
            return self.grade(prepare(utterance, self.lexicon))
        except InputError as error:
            raise InputError(f"{audio}: {error}") from error

    def grade(self, recording: Recording) -> Assessment:
        (raw,) = self.scorer([recording])
        if isinstance(raw, InputError):
            raise raw
        heard = raw.heard or []
        as_expected = [segment.phone == phone for segment, phone in zip(raw.segments, heard)]
        if np.mean(as_expected) < LEAST_HEARD and len(recording.words) > 1:
            raise InputError(NOT_FOUND)
        phones = list(map(self._graded, raw.segments, raw.metrics["score"], heard))
        return Assessment(recording.text, self.false_alarms, phones, recording, raw)

    def _graded(self, segment: Segment, value: np.ndarray, heard: str) -> GradedPhone:
        return GradedPhone(
            word=segment.word,
            word_index=segment.word_index,
            phone=segment.phone,
            ipa=IPA[segment.phone],
            start=round(segment.start, 3),
            end=round(segment.end, 3),
            score=round(float(self.calibration.grade(value)), 1) if segment.spoken else 0.0,
            mispronounced=bool(value < self.threshold) or not segment.spoken,
            spoken=segment.spoken,
            heard=heard if heard in IPA else None,
            heard_ipa=IPA.get(heard),
            source=segment.source,
        )


def score(audio: str | Path, text: str, phones: str = "", **options: Any) -> Assessment:
    """Grade every phone of `text` as spoken in `audio`. `options` are those of `Assessor`."""
    return Assessor(**options)(audio, text, phones)
