"""Tables for the terminal, spreadsheets and LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from datamodules.records import InputError
from datamodules.tables import write_table

IN_LATEX = {
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "Δ": r"$\Delta$", "[": "{[}"},
}


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def print(self) -> None:
        table = Table(*self.header, box=box.SIMPLE_HEAD)
        for row in self.rows:
            table.add_row(*map(str, row))
        Console(markup=False, emoji=False, highlight=False, width=400).print(table)

    def latex(self) -> str:
        """A tabular that needs the booktabs package."""
        head, *body = (" & ".join(map(_escaped, row)) + r" \\" for row in (self.header, *self.rows))
        begin = rf"\begin{{tabular}}{{{'l' * len(self.header)}}}"
        lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join(lines) + "\n"


def write_grids(
    paths: Sequence[Path], shown: Sequence[Grid], numeric: Grid, draft: Callable[[Path], Path]
) -> None:
    """A `.tex` file gets the tables as they are shown, and a `.csv` file one number to a cell."""
    for path in paths:
        if path.suffix.lower() == ".tex":
            draft(path).write_text("\n".join(grid.latex() for grid in shown), "utf-8")
        elif path.suffix.lower() == ".csv":
            write_table(draft(path), numeric.header, numeric.rows)
        else:
            raise InputError(f"{path}: a table's name must end in .csv or .tex")


def _escaped(cell: object) -> str:
    text = "".join(IN_LATEX.get(symbol, symbol) for symbol in str(cell))
    return re.sub(r"(?<![\w/-])-(?=\d)", "$-$", text)
