"""Kaldi's phone CTM files."""

from collections import defaultdict
from pathlib import Path

from datamodules.files import read_lines
from datamodules.records import InputError, Interval

CTM_LINE = "'id channel start duration phone'"


def read_ctm(path: Path) -> dict[str, tuple[Interval, ...] | str]:
    """Each lower-cased id's intervals in time order, or what is wrong with its lines."""
    intervals: dict[str, list[Interval]] = defaultdict(list)
    problems = {}
    for line in read_lines(path):
        if line.startswith((";;", "#")):
            continue
        name, *fields = line.split()
        try:
            start, duration = (float(field.replace(",", ".")) for field in fields[1:3])
            interval = Interval(start, round(start + duration, 6), fields[3])
        except (ValueError, IndexError):
            problems[name.lower()] = f"{path}: {line!r} is not {CTM_LINE}"
        else:
            intervals[name.lower()].append(interval)
    if not intervals:
        raise InputError(f"{path}: no line reads {CTM_LINE}")
    return {name: tuple(sorted(lines)) for name, lines in intervals.items()} | problems
