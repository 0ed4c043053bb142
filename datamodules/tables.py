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

Aliases = Mapping[str, Sequence[str]]  # other names that a column may have
HEADER_WITHIN = 50  # rows
FORMULA = r"[=+\-@\t\r]"


class TableRow(NamedTuple):
    line: int
    cells: dict[str, str]
    problem: str


def read_table(path: Path, required: Sequence[str], aliases: Aliases) -> Iterator[TableRow]:
    """The rows below the first that names the `required` columns, with any separator and case."""
    text = read_text(path)
    for delimiter in ",;\t|":
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            title = _find_header(reader, required, aliases)
            if title is None:
                continue
            header = _column_names(title, aliases)
            if repeated := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"{path}: two columns are named {repeated[0]!r}")
            for row in reader:
                cells = [re.sub(rf"^'(?={FORMULA})", "", cell.strip()) for cell in row]
                if any(cells) and row != title:
                    named = dict.fromkeys(header, "") | dict(zip(header, cells))
                    yield TableRow(reader.line_num, named, _problem(header, cells, delimiter))
            return
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    raise InputError(f"{path}: found no header row with the columns {', '.join(required)}")


def _find_header(
    rows: Iterator[list[str]], required: Sequence[str], aliases: Aliases
) -> list[str] | None:
    for row in islice(rows, HEADER_WITHIN):
        if set(required) <= set(_column_names(row, aliases)):
            return row
    return None


def _column_names(row: Sequence[str], aliases: Aliases) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row]
    for column, others in aliases.items():
        present = [name for name in others if name in names]
        if present and column not in names:
            names[names.index(present[0])] = column
    return names


def _problem(header: Sequence[str], cells: Sequence[str], delimiter: str) -> str:
    if any(cells[len(header) :]):
        return f"more cells than columns; put text that holds {delimiter!r} in quotes"
    if any("\n" in cell and cell.count(delimiter) >= len(header) - 1 for cell in cells):
        return "a quote is not closed, so the cell takes in the rows after it"
    return ""


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with atomically(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell
