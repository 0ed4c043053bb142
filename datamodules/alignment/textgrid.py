"""Praat's TextGrids. praatio's reader misreads exponents and accepts a file that is cut short."""

import re
from pathlib import Path
from typing import NamedTuple

from datamodules.files import read_text
from datamodules.records import InputError, Interval

# Only strings and numbers are data, in the long format and the short. `[1]` and `! ...` are not.
TEXTGRID_TOKEN = re.compile(r'"[^"]*(?:""[^"]*)*"|!.*|\[\d*\]|(?<![\w.])[-+]?\.?\d[-+.\deE]*')


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]


class _Parser:
    def __init__(self, content: str) -> None:
        tokens = TEXTGRID_TOKEN.findall(content)
        self.values = (token for token in tokens if token[0] not in "![")

    def text(self) -> str:
        quoted = next(self.values)
        if not quoted.startswith('"'):
            raise ValueError(f"{quoted} stands where text should")
        return quoted[1:-1].replace('""', '"').strip()

    def number(self) -> float:
        return float(next(self.values)) + 0.0  # no negative zero

    def size(self) -> int:
        """The count that follows a start and an end time."""
        self.number()
        self.number()
        return int(self.number())

    def interval_tiers(self) -> list[Tier]:
        if not (self.text().startswith("ooTextFile") and self.text() == "TextGrid"):
            raise ValueError("its header is wrong")
        tiers = []
        for _ in range(self.size()):
            kind = self.text()
            name = self.text()
            entries = range(self.size())
            if kind == "IntervalTier":
                intervals = [Interval(self.number(), self.number(), self.text()) for _ in entries]
                tiers.append(Tier(name, intervals))
            else:
                for _ in entries:
                    self.number()
                    self.text()
        return tiers


def read_tiers(path: Path) -> list[Tier]:
    parser = _Parser(read_text(path))
    try:
        return parser.interval_tiers()
    except (StopIteration, ValueError, OverflowError) as error:
        cause = str(error) or "it is cut short"
        raise InputError(f"{path}: not a TextGrid in Praat's text format: {cause}") from error


def read_textgrid(path: Path) -> tuple[list[Interval], list[Interval]]:
    """The phones tier and the words tier, which may be absent."""
    tiers = read_tiers(path)
    phones = [tier for tier in tiers if re.search(r"\bphones?$", tier.name.lower())]
    words = [tier for tier in tiers if re.search(r"\bwords?$", tier.name.lower())]
    if len(phones) != 1:
        names = [tier.name for tier in tiers]
        raise InputError(f"{path}: needs one tier named 'phones'; it has {names}")
    return phones[0].intervals, words[0].intervals if words else []
