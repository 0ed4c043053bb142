"""`lsf export`: a run's scores for spreadsheets and Praat."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("lsf export", description="Write RUN/scores.csv and RUN/textgrids/, or those named.")
    parser.add_argument("run", type=Path)
    parser.add_argument("--csv", type=Path, metavar="FILE")
    parser.add_argument("--textgrid", type=Path, metavar="FOLDER")
    parser.add_argument("--metric", default="score", help="for the TextGrids' third tier")
    options = parser.parse_args(arguments)

    from lsf.evaluation.export import export_csv, export_textgrids
    from lsf.evaluation.run_folder import RunFolder

    if options.csv and options.csv.exists():
        parser.error(f"{options.csv} exists; name a new file")
    if options.textgrid and any(p.suffix.lower() == ".textgrid" for p in options.textgrid.rglob("*")):
        parser.error(f"{options.textgrid} already holds TextGrids; name a new folder")
    if not (options.csv or options.textgrid):
        options.csv, options.textgrid = options.run / "scores.csv", options.run / "textgrids"
    if options.csv:
        export_csv(RunFolder(options.run), options.csv)
        print(f"Wrote {options.csv}")
    if options.textgrid:
        export_textgrids(RunFolder(options.run), options.textgrid, options.metric)
        print(f"Wrote {options.textgrid}")
