"""`lsf report`: a run as one HTML page."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(
        "lsf report", description="Write a run's report as one page that opens offline."
    )
    add = parser.add_argument
    add("run", type=Path)
    add("--out", type=Path, metavar="PAGE.html", help="by default, RUN/report.html")
    add("--audio", action="store_true", help="embed the audio of the utterances shown")
    add("--pdf", action="store_true", help="also write each figure to RUN/figures/")
    add(
        "--metrics",
        nargs="+",
        default=(),
        metavar="NAME",
        help="those to show; the first is drawn first",
    )
    options = parser.parse_args(arguments)
    page = options.out or options.run / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        parser.error("--out takes the name of an .html file")

    from datamodules.outputs import publishing
    from lsf.report.figures import run_figures, save_pdf
    from lsf.report.run_page import run_page
    from lsf.runs.folder import RunFolder

    run = RunFolder(options.run)
    figures = run_figures(run, options.metrics)
    folder = options.run / "figures"
    with publishing() as draft:
        draft(page).write_text(run_page(run, figures, options.metrics, options.audio), "utf-8")
        for title in figures if options.pdf else ():
            save_pdf(figures[title], draft(folder / f"{title.lower().replace(' ', '_')}.pdf"))
    print(f"Wrote {page}" + (f" and {folder}" if options.pdf else ""))
