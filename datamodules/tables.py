"""CSV as spreadsheets save it and open it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from datamodules.files import atomically, read_text
from datamodules.records import InputError

HEADER_WITHIN = 50  # rows
FORMULA = r"[=+\-@\t\r]"


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    problem: str


def read_table(path: Path, required: Sequence[str], aliases: Mapping[str, Sequence[str]]) -> Iterator[Row]:
    """The rows below the first one that names the `required` columns, whatever the separator and case."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            top = islice(reader, HEADER_WITHIN)
            title = next((row for row in top if set(required) <= set(_column_names(row, aliases))), None)
            if title is None:
                continue
            header = _column_names(title, aliases)
            if twice := next((name for name in header if name and header.count(name) > 1), None):
                raise InputError(f"{path}: two columns are named {twice!r}")
            for row in reader:
                cells = [re.sub(rf"^'(?={FORMULA})", "", cell.strip()) for cell in row]
                if any(cells) and row != title:
                    yield Row(reader.line_num, *_name_cells(header, cells, delimiter))
            return
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    raise InputError(f"{path}: found no header row with the columns {', '.join(required)}")


def _column_names(row: Sequence[str], aliases: Mapping[str, Sequence[str]]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row]
    for column, others in aliases.items():
        if column not in names and (other := next((name for name in others if name in names), None)):
            names[names.index(other)] = column
    return names


def _name_cells(header: Sequence[str], cells: Sequence[str], delimiter: str) -> tuple[dict[str, str], str]:
    named = dict.fromkeys(header, "") | dict(zip(header, cells))
    if any(cells[len(header) :]):
        return named, f"more cells than columns; put text that holds {delimiter!r} in quotes"
    if any("\n" in cell and cell.count(delimiter) >= len(header) - 1 for cell in cells):
        return named, "a quote is not closed, so the cell takes in the rows after it"
    return named, ""


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    formula = re.compile(FORMULA)
    with atomically(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([f"'{c}" if isinstance(c, str) and formula.match(c) else c for c in row] for row in rows)
