"""A run's scores as CSV and as Praat TextGrids."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from praatio.textgrid import IntervalTier, Textgrid

from datamodules.files import atomically
from datamodules.records import InputError
from datamodules.tables import write_table
from lsf.evaluation.run_folder import RunFolder


def _rows(table: pa.Table) -> Iterator[dict[str, Any]]:
    return (row for batch in table.to_batches(10_000) for row in batch.to_pylist())


def export_csv(run: RunFolder, path: Path) -> None:
    table = run.table()
    write_table(path, table.column_names, (row.values() for row in _rows(table)))


def export_textgrids(run: RunFolder, folder: Path, metric: str = "score") -> None:
    """One file for each utterance, with tiers `words`, `phones` and the metric."""
    if metric not in run.summary()["metrics"]:
        raise InputError(f"{run.path} has no metric {metric!r}")
    seconds = {row["utterance"]: row["seconds"] for row in run.table("utterances").to_pylist()}
    for name, group in groupby(_rows(run.table()), lambda row: row["utterance"]):
        rows = list(group)
        words = [list(phones) for _, phones in groupby(rows, lambda row: row["word_index"])]
        end = max(seconds[name], rows[-1]["end"])
        tiers = {
            "words": [(word[0]["start"], word[-1]["end"], word[0]["word"]) for word in words],
            "phones": [(row["start"], row["end"], row["phone"]) for row in rows],
            metric: [(row["start"], row["end"], f"{row[metric]:.4g}") for row in rows],
        }
        grid = Textgrid(0, end)
        for tier, intervals in tiers.items():
            grid.addTier(IntervalTier(tier, list(_apart(intervals)), 0, end))
        with atomically(folder / f"{_file_name(name)}.TextGrid") as scratch:
            grid.save(str(scratch), "long_textgrid", includeBlankSpaces=True)


def _apart(intervals: Iterable[tuple[float, float, str]]) -> Iterator[tuple[float, float, str]]:
    """Praat allows neither overlaps nor the empty intervals of unspoken phones."""
    previous = 0.0
    for start, end, text in intervals:
        if end > (start := max(start, previous)):
            yield start, end, text
            previous = end


def _file_name(utterance: str) -> str:
    """The id as a path that stays inside the folder."""
    parts = utterance.split("/")
    nested = all(part.strip(".") and "\\" not in part and ":" not in part for part in parts)
    return utterance if nested else quote(utterance, safe="").replace(".", "%2E")
