"""Calibrating a trained flow on held-out speakers."""

import logging
from collections.abc import Iterable

import numpy as np

from datamodules.records import Recording, Segment
from lsf.core.method import Method
from lsf.evaluation.auroc import auroc, by_label
from lsf.flows.base import Flow
from lsf.flows.calibration import Calibration
from lsf.scoring.scorer import Scorer
from lsf.scoring.scores import Scores
from lsf.training.frames import is_clean

log = logging.getLogger(__name__)


def calibrate(flow: Flow, recordings: Iterable[Recording]) -> Calibration | None:
    """None unless the recordings hold both correct and mispronounced phones."""
    scorer = Scorer(flow, Method(steps=1, probes=0))
    segments, values = [], []
    for recording in recordings:
        (result,) = scorer([recording])
        if isinstance(result, Scores):
            labelled = [segment.label is not None for segment in result.segments]
            segments += [segment for segment in result.segments if segment.label is not None]
            values += list(result.metrics["score"][labelled])
    scores = np.array(values)
    labels = np.array([segment.label for segment in segments])
    if len(set(labels)) < 2:
        log.warning("The validation speakers lack labels of both kinds, so the flow cannot grade.")
        return None
    log.info(f"Pooled AUROC on the validation speakers: {auroc(*by_label(scores, labels)):.3f}")
    grades = np.array([_grade(segment) for segment in segments])
    return Calibration.fit(scores, grades, np.array([is_clean(segment) for segment in segments]))


def _grade(segment: Segment) -> float:
    if segment.rating is None:
        return 0 if segment.label else 100
    return 50 * segment.rating
