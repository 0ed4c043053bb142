"""A batch's results as Arrow tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from datamodules.records import InputError, Recording, Skipped
from lsf.evaluation.columns import SEGMENT_COLUMNS
from lsf.flows.calibration import FALSE_ALARMS, Calibration
from lsf.scoring.reading import Reading, summarise_reading
from lsf.scoring.scores import Scores

ROW_KEY = ["utterance", "index"]


@dataclass(frozen=True)
class Prediction:
    """The tables have the same rows, one for each segment. `paths` is empty unless kept."""

    scores: pa.Table
    signals: pa.Table
    paths: pa.Table
    seconds: dict[str, float]  # of each utterance that was scored
    skipped: list[Skipped]
    coordinates: int = 0  # in all the segments
    readings: dict[str, Reading] = field(default_factory=dict)  # of each utterance that was scored

    def to(self, *_: object, **__: object) -> "Prediction":
        """Lightning moves what a step returns to the CPU, where the tables already are."""
        return self


def to_prediction(
    recordings: Sequence[Recording],
    results: Sequence[Scores | InputError],
    skipped: list[Skipped],
    calibration: Calibration | None = None,
) -> Prediction:
    pairs = list(zip(recordings, results, strict=True))
    scored = [(recording, found) for recording, found in pairs if isinstance(found, Scores)]
    failed = [Skipped(r.id, str(found)) for r, found in pairs if isinstance(found, InputError)]
    if not scored:
        return Prediction(pa.table({}), pa.table({}), pa.table({}), {}, skipped + failed)

    joined = Scores.of_pieces([found for _, found in scored])
    scores = _score_table([r for r, found in scored for _ in found.segments], joined)
    key = {name: scores[name] for name in ROW_KEY}
    return Prediction(
        scores,
        signals=pa.table(key | {name: _lists(values) for name, values in joined.signals.items()}),
        paths=pa.table(key | _path_columns(joined) if joined.paths else {}),
        seconds={recording.id: recording.seconds for recording, _ in scored},
        skipped=skipped + failed,
        coordinates=joined.coordinates,
        readings={recording.id: _reading(found, calibration) for recording, found in scored},
    )


def _reading(scores: Scores, calibration: Calibration | None) -> Reading:
    grades = calibration.grade(scores.phone_scores, FALSE_ALARMS) if calibration else None
    return summarise_reading(scores, grades)


def _score_table(owners: Sequence[Recording], scores: Scores) -> pa.Table:
    columns = {
        "utterance": pa.array([recording.id for recording in owners]),
        "speaker": pa.array([recording.speaker for recording in owners]),
    }
    for name, kind in SEGMENT_COLUMNS.items():
        columns[name] = pa.array([getattr(segment, name) for segment in scores.segments], kind)
    if scores.heard:
        columns["heard"] = pa.array(scores.heard)
    for name, values in scores.metrics.items():
        columns[name] = pa.array(values, pa.float64())
    return pa.table(columns)


def _lists(values: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _path_columns(scores: Scores) -> dict[str, pa.Array]:
    columns = {"channels": pa.array([path.shape[-1] for path in scores.paths["path"]])}
    for name, paths in scores.paths.items():
        columns[name] = pa.array([path.ravel() for path in paths], pa.large_list(pa.float32()))
    return columns
