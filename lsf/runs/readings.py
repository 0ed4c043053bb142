"""A run's tables of how each text was read."""

from collections.abc import Mapping

import msgspec
import pyarrow as pa

from lsf.scoring.reading import Reading

_TIMES = {"start": pa.float64(), "end": pa.float64()}
LISTED_COLUMNS = {
    "words": {"word": pa.string(), "word_index": pa.int32(), **_TIMES}
    | {"score": pa.float64(), "error": pa.string(), "added": pa.string()},
    "extras": {"kind": pa.string(), **_TIMES, "heard": pa.string()},
    "pauses": _TIMES,
}
UTTERANCE_COLUMNS = {
    "completeness": pa.float64(),
    "words_correct_per_minute": pa.float64(),
    "signal_to_noise": pa.float64(),
    "too_noisy": pa.bool_(),
    "ignored": pa.string(),
}


def reading_tables(
    listing: pa.Table, readings: Mapping[str, Reading | None]
) -> dict[str, pa.Table]:
    """By name. `utterances` is the listing with more columns."""
    plain = {name: msgspec.to_builtins(reading) or {} for name, reading in readings.items()}
    for column, kind in UTTERANCE_COLUMNS.items():
        values = [reading.get(column) for reading in plain.values()]
        listing = listing.append_column(column, pa.array(values, kind))
    tables = {"utterances": listing}
    for table, columns in LISTED_COLUMNS.items():
        rows = [row | {"utterance": name} for name in plain for row in plain[name].get(table, ())]
        tables[table] = pa.Table.from_pylist(rows, pa.schema({"utterance": pa.string()} | columns))
    return tables
