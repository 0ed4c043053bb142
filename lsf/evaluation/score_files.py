"""Scores from outside: the paper's authors' `.gop` files, and CSV."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from datamodules.files import read_lines
from datamodules.phones import as_arpabet, is_pause, to_phone
from datamodules.pronunciation.matching import match_up
from datamodules.records import InputError
from datamodules.tables import read_table
from lsf.evaluation.columns import DESCRIPTIVE

NUMERIC = r"[-−+]?[.,]?\d"
SCORE_ALIASES = {"utterance": ("id", "utterance_id", "utt", "utt_id"), "index": ("phone_index",)}


def read_scores(path: Path, like: pa.Table | None) -> pa.Table:
    return read_gop(path, like) if path.suffix.lower() == ".gop" else read_csv(path)


def read_gop(path: Path, like: pa.Table | None) -> pa.Table:
    """Such a file counts silences and may say words otherwise, so it is matched to `like`."""
    expected = defaultdict(list)
    if like is not None:
        for name, phone in zip(like["utterance"].to_pylist(), like["phone"].to_pylist()):
            expected[name].append(phone)
    rows = []
    for name, block in _blocks(path).items():
        phones = [phone for phone, _ in block]
        for (phone, score), index in zip(block, match_up(phones, expected.get(name, phones))):
            if index is not None:
                rows.append({"utterance": name, "index": index, "phone": phone, "score": score})
    if not rows:
        raise InputError(f"{path}: holds no scores")
    return pa.Table.from_pylist(rows)


def _blocks(path: Path) -> dict[str, list[tuple[str, float]]]:
    blocks: dict[str, list[tuple[str, float]]] = {}
    name = ""
    for line in read_lines(path):
        fields = line.split()
        if len(fields) == 1:
            if line in blocks:
                raise InputError(f"{path}: duplicate id {line!r}")
            name = line
            blocks[name] = []
        elif not is_pause(fields[1]):
            try:
                blocks[name].append((to_phone(fields[1]), _number(fields[2])))
            except (ValueError, LookupError) as error:
                raise InputError(
                    f"{path}: {line!r} is not 'index phone score' below an utterance id"
                ) from error
    return blocks


def read_csv(path: Path) -> pa.Table:
    """`utterance`, `index` and columns of scores; `phone`, `speaker` and `label` are optional."""
    rows = list(read_table(path, ("utterance", "index"), SCORE_ALIASES))
    names = [name for name in rows[0].cells if name] if rows else []
    numeric = [name for name in names if any(re.match(NUMERIC, row.cells[name]) for row in rows)]
    scores = [name for name in numeric if name not in DESCRIPTIVE]
    if not scores:
        raise InputError(f"{path}: holds no scores")
    known: dict[str, Callable[[str], object]] = {
        "utterance": str,
        "index": _index,
        "speaker": str,
        "phone": _phones,
        "label": _number,
    }
    parsers = {name: known[name] for name in known if name in names} | dict.fromkeys(
        scores, _number
    )
    columns = defaultdict(list)
    for row in rows:
        if row.problem:
            raise InputError(f"{path}, line {row.line}: {row.problem}")
        for name, parse in parsers.items():
            try:
                columns[name].append(parse(row.cells[name]))
            except ValueError as error:
                raise InputError(f"{path}, line {row.line}, column {name!r}: {error}") from error
    return pa.table(columns)


def _index(cell: str) -> int:
    return int(cell.removesuffix(".0"))


def _phones(cell: str) -> str:
    """Symbols that are not ARPAbet are another language's, and stay as they are."""
    phones = [as_arpabet(symbol) for symbol in cell.split()]
    return cell if None in phones else " ".join(map(str, phones))


def _number(cell: str) -> float:
    missing = cell.lower() in ("", "na", "n/a", "null", "none")
    return float("nan" if missing else cell.replace(",", ".").replace("−", "-"))
