"""Scores as Arrow tables, one row for each segment."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from datamodules.records import Recording, Skipped

if TYPE_CHECKING:
    from lsf.scorer import Scores

SEGMENT_COLUMNS = {
    "word": pa.string(),
    "word_index": pa.int32(),
    "index": pa.int32(),
    "phone": pa.string(),
    "start": pa.float64(),
    "end": pa.float64(),
    "label": pa.int8(),
    "rating": pa.float64(),
    "source": pa.string(),
}
DESCRIPTIVE = {"utterance", "speaker", "heard", *SEGMENT_COLUMNS}


class Prediction(NamedTuple):
    """What one batch gave."""

    rows: pa.Table  # scores and signals
    seconds: dict[str, float]  # of each scored utterance
    skipped: list[Skipped]


def to_table(scored: Sequence[tuple[Recording, "Scores"]]) -> pa.Table:
    if not scored:
        return pa.table({})
    pairs = [(recording, segment) for recording, scores in scored for segment in scores.segments]
    columns = {"utterance": [r.id for r, _ in pairs], "speaker": [r.speaker for r, _ in pairs]}
    columns |= {name: pa.array([getattr(s, name) for _, s in pairs], kind) for name, kind in SEGMENT_COLUMNS.items()}
    joined = scored[0][1].join([scores for _, scores in scored])
    columns |= {"heard": joined.heard} if joined.heard else {}
    columns |= {name: pa.array(values, pa.float64()) for name, values in joined.metrics.items()}
    for name, values in joined.signals.items():
        columns[f"signal/{name}"] = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return pa.table(columns)


def metric_names(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in DESCRIPTIVE and not name.startswith("signal/")]


def numbers(table: pa.Table, name: str) -> np.ndarray:
    """A column as floats, with NaN for null; a signal as (segments, steps)."""
    column = table[name].combine_chunks()
    if pa.types.is_fixed_size_list(column.type):
        return column.flatten().to_numpy().reshape(len(table), -1)
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False)


def codes(table: pa.Table, name: str) -> tuple[np.ndarray, list[str]]:
    """A text column as integers, with the text of each."""
    encoded = table[name].combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
