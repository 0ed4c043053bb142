"""`lsf export`: a run's scores and tables for spreadsheets, Praat and LaTeX."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(
        "lsf export",
        description="Write the run's tables as CSV, and RUN/textgrids/; or the files named.",
    )
    add = parser.add_argument
    add("run", type=Path)
    add("--csv", type=Path, metavar="FILE", help="every segment's scores")
    add("--textgrid", type=Path, metavar="FOLDER")
    add("--metric", default="score", help="for the TextGrids' third tier")
    add(
        "--table",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the AUROC table, as .csv or .tex",
    )
    add("--metrics", nargs="+", default=(), metavar="NAME", help="for the table; by default, all")
    options = parser.parse_args(arguments)
    everything = not (options.csv or options.textgrid or options.table)
    if everything:
        options.csv = options.run / "scores.csv"
        options.textgrid = options.run / "textgrids"

    from datamodules.outputs import publishing
    from lsf.report.grids import write_grids
    from lsf.report.run_tables import chosen_table_one, numeric_table
    from lsf.runs.export import export_csv, export_textgrids
    from lsf.runs.folder import RunFolder

    run = RunFolder(options.run)
    summary = run.summary()
    summary.check_metrics(options.metrics)
    shown = chosen_table_one(summary, options.metrics)
    with publishing() as draft:
        write_grids(options.table, [shown], numeric_table(summary, options.metrics), draft)
        if options.csv:
            export_csv(run, draft(options.csv))
        for name in ("utterances", "words", "extras", "pauses") if everything else ():
            if run.has(name):
                export_csv(run, draft(options.run / f"{name}.csv"), name)
        if options.textgrid:
            export_textgrids(run, lambda name: draft(options.textgrid / name), options.metric)
    written = (options.csv, options.textgrid, *options.table)
    print("Wrote", " and ".join(str(path) for path in written if path))
