"""`lsf compare`: metrics, runs and score files side by side."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsf.evaluation.comparison import Source


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(
        "lsf compare",
        description="Compare metrics on their common segments, with paired intervals.",
    )
    add = parser.add_argument
    add("sources", nargs="+", type=Path, metavar="SOURCE", help="a run folder, .gop file or CSV")
    add(
        "--metrics",
        nargs="+",
        default=(),
        metavar="NAME",
        help="by default, all. An import path is measured on the paths that the runs have kept",
    )
    add("--against", metavar="NAME", help="the first source's metric that all are set against")
    add("--json", action="store_true", help="print JSON in place of the tables")
    add("--table", type=Path, action="append", default=[], metavar="FILE", help="a .csv or .tex")
    options = parser.parse_args(arguments)

    from datamodules.outputs import publishing
    from lsf.evaluation.comparison import compare
    from lsf.report import comparison_tables as tables
    from lsf.report.grids import write_grids

    sources = read_sources(options.sources, options.metrics)
    columns = {name for source in sources for name in source.table.column_names}
    result = compare(sources, column_names(options.metrics, columns), options.against)
    shown = [tables.figures_table(result), tables.differences_table(result)]
    shown = [grid for grid in shown if grid.rows]
    with publishing() as draft:
        write_grids(options.table, shown, tables.numeric_comparison(result), draft)
    if options.json:
        rows = [tables.flattened(row) for row in result.rows]
        print(json.dumps(vars(result) | {"rows": rows}, indent=1))
        return
    for grid in shown:
        grid.print()
    print(
        f"{result.segments:,} common segments, {result.mispronounced:,} mispronounced."
        f" Intervals are 95%, from a bootstrap over {result.speakers} speakers."
    )


def read_sources(paths: Sequence[Path], metrics: Sequence[str]) -> list["Source"]:
    from lsf.evaluation.comparison import Source
    from lsf.evaluation.score_files import read_scores
    from lsf.runs.folder import RunFolder

    folders = {path: RunFolder(path) for path in paths if path.is_dir()}
    like = next((folder.table() for folder in folders.values()), None)
    tables = {path: read_scores(path, like) for path in paths if path not in folders}
    in_files = {name for table in tables.values() for name in table.column_names}
    imported = [name for name in metrics if "." in name and name not in in_files]
    for path, folder in folders.items():
        tables[path] = folder.measure(*imported) if imported else folder.table()
    return [Source(str(path), tables[path], is_run=path in folders) for path in paths]


def column_names(metrics: Sequence[str], columns: set[str]) -> list[str]:
    """An import path stands for its function's column and that column's `_rel` form."""
    from datamodules.plugins import import_plugin

    names = []
    for metric in metrics:
        if "." in metric and metric not in columns:
            name = import_plugin(metric).__name__
            names += [name, f"{name}_rel"]
        else:
            names.append(metric)
    return names
