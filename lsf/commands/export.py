"""`lsf export`: a run's scores for spreadsheets and Praat."""

import filecmp
import shutil
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("lsf export", description="Write RUN/scores.csv and RUN/textgrids/, or those named.")
    parser.add_argument("run", type=Path)
    parser.add_argument("--csv", type=Path, metavar="FILE")
    parser.add_argument("--textgrid", type=Path, metavar="FOLDER")
    parser.add_argument("--metric", default="score", help="for the TextGrids' third tier")
    options = parser.parse_args(arguments)
    if not (options.csv or options.textgrid):
        options.csv, options.textgrid = options.run / "scores.csv", options.run / "textgrids"

    from lsf.evaluation.export import export_csv, export_textgrids
    from lsf.evaluation.run_folder import RunFolder

    with TemporaryDirectory() as scratch:
        run, table, grids, drafts = RunFolder(options.run), Path(scratch, "table"), Path(scratch, "grids"), {}
        if options.csv:
            export_csv(run, table)
            drafts[options.csv] = table
        if options.textgrid:
            export_textgrids(run, grids, options.metric)
            drafts |= {options.textgrid / grid.relative_to(grids): grid for grid in grids.rglob("*") if grid.is_file()}
        _publish(drafts)
    print("Wrote", " and ".join(str(path) for path in (options.csv, options.textgrid) if path))


def _publish(drafts: Mapping[Path, Path]) -> None:
    """Copy each draft to its place, unless that would replace any file with other content."""
    from datamodules.files import atomically
    from datamodules.records import InputError

    for path, draft in drafts.items():
        if path.exists() and not filecmp.cmp(path, draft, shallow=False):
            raise InputError(
                f"{path} exists with other content, so nothing was written."
                " Move it, or name a new place with --csv or --textgrid"
            )
    for path, draft in drafts.items():
        if not path.exists():
            with atomically(path) as scratch:
                shutil.copyfile(draft, scratch)
