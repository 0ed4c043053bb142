"""A run's scores as CSV and as Praat TextGrids."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from praatio.textgrid import IntervalTier, PointTier, Textgrid

from datamodules.records import Interval
from datamodules.tables import write_table
from lsf.runs.folder import RunFolder


class _Scored(NamedTuple):
    utterance: str
    word_index: int
    word: str
    phone: str
    start: float
    end: float
    value: float


def export_csv(run: RunFolder, path: Path, name: str = "scores") -> None:
    table = run.table(name)
    rows = (row.values() for batch in table.to_batches(10_000) for row in batch.to_pylist())
    write_table(path, table.column_names, rows)


def export_textgrids(run: RunFolder, place: Callable[[str], Path], metric: str = "score") -> None:
    """One for each utterance, with tiers `words`, `phones`, the metric, `extras` and `missing`.

    `place` turns a file's name into the path to write.
    """
    run.summary().check_metrics([metric])
    listing = run.listing()
    table = run.table()
    columns = [table[name].to_pylist() for name in (*_Scored._fields[:-1], metric)]
    extras = defaultdict(list)
    for row in run.table("extras").to_pylist() if run.has("extras") else ():
        text = f"{row['kind']}: {row['heard']}"
        extras[row["utterance"]].append(Interval(row["start"], row["end"], text))
    for name, phones in groupby(map(_Scored, *columns), lambda phone: phone.utterance):
        grid = _textgrid(list(phones), extras[name], listing[name]["seconds"], metric)
        path = place(f"{_file_name(name)}.TextGrid")
        grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def _textgrid(
    phones: Sequence[_Scored], extras: list[Interval], seconds: float, metric: str
) -> Textgrid:
    words = [list(own) for _, own in groupby(phones, lambda phone: phone.word_index)]
    tiers = {
        "words": [Interval(word[0].start, word[-1].end, word[0].word) for word in words],
        "phones": [Interval(phone.start, phone.end, phone.phone) for phone in phones],
        metric: [Interval(phone.start, phone.end, f"{phone.value:.4g}") for phone in phones],
    }
    if extras:
        tiers["extras"] = extras
    end = max(seconds, *(interval.end for tier in tiers.values() for interval in tier))
    grid = Textgrid(0, end)
    for name, intervals in tiers.items():
        grid.addTier(IntervalTier(name, list(_apart(intervals)), 0, end))
    # Praat has no empty intervals, and only one point at a time.
    missing = defaultdict(list)
    for phone in phones:
        if phone.end == phone.start:
            missing[phone.start].append(f"{phone.word}:{phone.phone}")
    if missing:
        points = [(time, " ".join(names)) for time, names in sorted(missing.items())]
        grid.addTier(PointTier("missing", points, 0, end))
    return grid


def _apart(intervals: Iterable[Interval]) -> Iterator[tuple[float, float, str]]:
    """Praat allows neither overlaps nor the empty intervals of unspoken phones."""
    previous = 0.0
    for start, end, text in sorted(intervals):
        if end > max(start, previous):
            yield max(start, previous), end, text
            previous = end


def _file_name(utterance: str) -> str:
    """The id as a path that stays inside the folder."""
    parts = utterance.split("/")
    nested = all(part.strip(".") and "\\" not in part and ":" not in part for part in parts)
    return utterance if nested else quote(utterance, safe="").replace(".", "%2E")
