"""Scores from outside: the files of the paper's authors, and CSV."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import pyarrow as pa

from datamodules.files import read_lines, read_text
from datamodules.phones import as_arpabet, is_pause, to_phone
from datamodules.pronunciation.matching import match_up
from datamodules.records import InputError
from datamodules.tables import read_table
from lsf.evaluation.columns import DESCRIPTIVE
from lsf.evaluation.decimals import number_reader

NUMERIC = r"[-−+]?[.,]?\d"
# An id alone on its line, and below it an index, a phone and a score.
BLOCK_START = r"(?m)^\s*[^\s,;]+\s*\n\s*\d+[ \t]+[^\s\d,;][^\s,;]*[ \t]+\[?[-−+]?(\.?\d|inf|nan)"
SCORE_ALIASES = {"utterance": ("id", "utterance_id", "utt", "utt_id"), "index": ("phone_index",)}
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "?": float("nan")}
Line = tuple[str, dict[str, float]]  # a phone and its scores


def read_scores(path: Path, like: pa.Table | None) -> pa.Table:
    start = "\n".join(read_text(path)[:4000].splitlines())
    in_blocks = path.suffix.lower() == ".gop" or re.search(BLOCK_START, start)
    return read_gop(path, like) if in_blocks else read_csv(path)


def read_gop(path: Path, like: pa.Table | None) -> pa.Table:
    """Such a file counts silences and may say words otherwise, so it is matched to `like`."""
    expected = defaultdict(list)
    if like is not None:
        for name, phone in zip(like["utterance"].to_pylist(), like["phone"].to_pylist()):
            expected[name].append(phone)
    rows = []
    for name, block in _blocks(path).items():
        phones = [phone for phone, _ in block]
        for (phone, scores), index in zip(block, match_up(phones, expected.get(name, phones))):
            if index is not None:
                rows.append({"utterance": name, "index": index, "phone": phone} | scores)
    if not rows:
        raise InputError(f"{path}: holds no scores")
    in_all = [name for name in rows[0] if all(name in row for row in rows)]
    return pa.Table.from_pylist(rows).select(in_all)


def _blocks(path: Path) -> dict[str, list[Line]]:
    blocks: dict[str, list[Line]] = {}
    name = ""
    for line in read_lines(path):
        fields = re.sub(r",\s+", ",", line).split()
        if len(fields) == 1:
            if line in blocks:
                raise InputError(f"{path}: duplicate id {line!r}")
            name = line
            blocks[name] = []
        elif not is_pause(fields[1]):
            try:
                blocks[name].append((to_phone(fields[1]), _named_scores(fields[2:])))
            except (ValueError, LookupError) as error:
                raise InputError(
                    f"{path}: {line!r} is not 'index phone score' below an utterance id"
                ) from error
    return blocks


def _named_scores(fields: Sequence[str]) -> dict[str, float]:
    """`score`, `score2` and so on. A list gives its mean, and its entries as `score_1` onwards."""
    if not fields:
        raise ValueError("no score")
    scores = {}
    for column, field in enumerate(fields, 1):
        name = "score" if column == 1 else f"score{column}"
        field = field.strip("[],").replace("−", "-")
        has_decimal_comma = re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", field)
        entries = [field.replace(",", ".")] if has_decimal_comma else field.split(",")
        values = list(map(float, entries))
        scores[name] = fmean(values)
        if len(values) > 1:
            scores |= {f"{name}_{i}": value for i, value in enumerate(values, 1)}
    return scores


def read_csv(path: Path) -> pa.Table:
    """`utterance`, `index` and columns of scores; `phone`, `speaker` and `label` are optional."""
    rows = list(read_table(path, ("utterance", "index"), SCORE_ALIASES))
    names = [name for name in rows[0].cells if name] if rows else []
    numeric = [name for name in names if any(re.match(NUMERIC, row.cells[name]) for row in rows)]
    scores = [name for name in numeric if name not in DESCRIPTIVE]
    if not scores:
        raise InputError(f"{path}: holds no scores")
    number = number_reader(row.cells[name] for row in rows for name in scores)
    known: dict[str, Callable[[str], object]] = {
        "utterance": str,
        "index": _index,
        "speaker": str,
        "phone": _phones,
        "label": lambda cell: TRUTH[cell.lower()] if cell.lower() in TRUTH else number(cell),
    }
    parsers = {name: known[name] for name in known if name in names}
    parsers |= dict.fromkeys(scores, number)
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
    return int(re.sub(r"[.,]0{1,2}$|[,.](?=\d{3}$)", "", cell))


def _phones(cell: str) -> str:
    """Symbols that are not ARPAbet are another language's, and stay as they are."""
    phones = [as_arpabet(symbol) for symbol in cell.split()]
    return cell if None in phones else " ".join(map(str, phones))
