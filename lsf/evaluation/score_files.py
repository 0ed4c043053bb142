"""Scores from outside: the paper's authors' `.gop` files, and CSV."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from datamodules.files import read_lines
from datamodules.lexicon import match_up
from datamodules.phones import is_pause, to_phone
from datamodules.records import InputError
from datamodules.tables import read_table
from lsf.evaluation.rows import DESCRIPTIVE

NUMERIC = r"[-−+]?[.,]?\d"
ALIASES = {"utterance": ("id", "utterance_id", "utt", "utt_id"), "index": ("phone_index",)}


def read_gop(path: Path, like: pa.Table | None) -> pa.Table:
    """A `.gop` file counts silences and may pronounce words otherwise, so phones are matched to `like`'s."""
    blocks: dict[str, list[tuple[str, float]]] = {}
    for line in read_lines(path):
        fields = line.split()
        if len(fields) == 1:
            if line in blocks:
                raise InputError(f"{path}: duplicate id {line!r}")
            block = blocks[line] = []
            continue
        try:
            if not is_pause(fields[1]):
                block.append((to_phone(fields[1]), _number(fields[2])))
        except (ValueError, IndexError, UnboundLocalError) as error:
            raise InputError(f"{path}: {line!r} is not 'index phone score' below an utterance id") from error
    expected = defaultdict(list)
    for name, phone in zip(*(like[c].to_pylist() for c in ("utterance", "phone"))) if like else ():
        expected[name].append(phone)
    rows = []
    for name, block in blocks.items():
        phones = [phone for phone, _ in block]
        for (phone, score), index in zip(block, match_up(phones, expected.get(name, phones))):
            if index is not None:
                rows.append({"utterance": name, "index": index, "phone": phone, "score": score})
    if not rows:
        raise InputError(f"{path}: holds no scores")
    return pa.Table.from_pylist(rows)


def read_csv(path: Path) -> pa.Table:
    """`utterance`, `index` and one or more columns of scores; `phone`, `speaker` and `label` are optional."""
    rows = list(read_table(path, ("utterance", "index"), ALIASES))
    names = [name for name in rows[0].cells if name] if rows else []
    scores = [
        name for name in names if name not in DESCRIPTIVE and any(re.match(NUMERIC, row.cells[name]) for row in rows)
    ]
    if not scores:
        raise InputError(f"{path}: holds no scores")
    readers: dict[str, Callable[[str], object]]
    readers = {"utterance": str, "index": _index, "speaker": str, "phone": _phones, "label": _number}
    readers = {name: read for name, read in readers.items() if name in names} | dict.fromkeys(scores, _number)
    columns = defaultdict(list)
    for line, cells, problem in rows:
        for name, read in readers.items():
            try:
                if problem:
                    raise InputError(problem)
                columns[name].append(read(cells[name]))
            except ValueError as error:
                raise InputError(f"{path}, line {line}, column {name!r}: {error}") from error
    return pa.table(columns)


def _index(cell: str) -> int:
    return int(cell.removesuffix(".0"))


def _phones(cell: str) -> str:
    return " ".join(map(to_phone, cell.split()))


def _number(cell: str) -> float:
    missing = cell.lower() in ("", "na", "n/a", "null", "none")
    return float("nan" if missing else cell.replace(",", ".").replace("−", "-"))
