"""`lsf report`: a run as one HTML page."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("lsf report", description="Write a run's report as one page that opens offline.")
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, metavar="PAGE.html", help="by default, RUN/report.html")
    parser.add_argument("--audio", action="store_true", help="embed the audio of the utterances shown")
    parser.add_argument("--pdf", action="store_true", help="also write each figure to RUN/figures/")
    options = parser.parse_args(arguments)
    page = options.out or options.run / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        parser.error("--out takes the name of an .html file")

    from lsf.evaluation.run_folder import RunFolder
    from lsf.report.pages import write_run_page

    figures = write_run_page(RunFolder(options.run), page, options.audio)
    print(f"Wrote {page}")
    if options.pdf:
        folder = options.run / "figures"
        folder.mkdir(exist_ok=True)
        for title, figure in figures.items():
            figure.savefig(folder / f"{title.lower().replace(' ', '_')}.pdf")
        print(f"Wrote {folder}")
