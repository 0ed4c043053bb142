"""Numbers as spreadsheets write them. The whole table shows which mark is its decimal one."""

import re
from collections.abc import Callable, Iterable

MISSING = r"|na|n/a|null|none|nan|-|#[a-z/0]+[!?]?"
GROUPED = r"[-+]?[1-9]\d{0,2}(?:%s\d{3})+"


def number_reader(cells: Iterable[str]) -> Callable[[str], float]:
    decimal_marks = {mark for cell in cells if (mark := _decimal_mark(_plain(cell)))}

    def read(cell: str) -> float:
        text = _plain(cell)
        if re.fullmatch(MISSING, text):
            return float("nan")
        mark = _decimal_mark(text)
        if mark is None and len(decimal_marks) == 1:
            (mark,) = decimal_marks
        if mark is None and "," in text:
            raise ValueError(f"the comma in {cell!r} may mark thousands or decimals; write a point")
        return float(
            text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", "")
        )

    return read


def _plain(cell: str) -> str:
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", cell.lower().replace("−", "-"))
    return re.sub(r"^\((.*)\)$", r"-\1", text)


def _decimal_mark(text: str) -> str | None:
    """None if the number has no mark, or could be read both ways."""
    marks = re.findall("[.,]", text)
    if not marks or not re.search(r"\d", text):
        return None
    if not re.fullmatch(GROUPED % re.escape(marks[-1]), text):
        return marks[-1]
    return None if len(marks) == 1 else ".,".replace(marks[-1], "")
