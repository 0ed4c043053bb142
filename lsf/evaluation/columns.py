"""Tables of scores, with one row for each segment."""

import numpy as np
import pyarrow as pa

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


def metric_names(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in DESCRIPTIVE]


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
