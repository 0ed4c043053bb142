"""`lsf score`: grade one recording."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lsf.calibration import FALSE_ALARMS

if TYPE_CHECKING:
    from lsf.assessment import Assessment


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("lsf score", description="Score each phone of one recording, on this machine.")
    parser.add_argument("audio", type=Path)
    parser.add_argument("text", help="what the speaker was meant to say")
    parser.add_argument("--phones", default="", help='the expected ARPAbet phones, as in "DH AH | K AE T"')
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--report", type=Path, metavar="PAGE.html", help="also write a page, with the audio in it")
    parser.add_argument(
        "--false-alarms",
        type=float,
        default=FALSE_ALARMS,
        metavar="RATE",
        help="share of correct phones to flag (%(default)s)",
    )
    parser.add_argument("--flow", default="wav2vec2", help="wav2vec2 (default), mel, or a folder from `lsf fit`")
    parser.add_argument("--encoder", help="a folder that holds the flow's encoder, in place of the hub")
    parser.add_argument("--lexicon", type=Path, help="a file of `word PH ON ES` lines")
    options = parser.parse_args(arguments)
    if not options.audio.is_file():
        parser.error(f"{options.audio}: no such audio file")
    if options.report and options.report.suffix.lower() not in (".html", ".htm"):
        parser.error("--report takes the name of an .html file")

    from lsf.assessment import Assessor
    from lsf.method import Method

    method = Method(steps=16, directions=1) if options.report else None
    assessor = Assessor(options.flow, options.false_alarms, options.lexicon, options.encoder, method)
    assessment = assessor(options.audio, options.text, options.phones)
    if options.report:
        from lsf.report.pages import write_recording_page

        write_recording_page(assessment, assessor.scorer.method.times, options.report)
    if options.json:
        print(json.dumps(assessment.to_dict(), indent=1))
    else:
        show(assessment)


def show(assessment: "Assessment") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table, previous = (
        Table("word", "time", "phone", "IPA", Column("score", justify="right"), "", box=box.SIMPLE_HEAD),
        None,
    )
    for p in assessment:
        word = p.word + "*" * (p.source == "g2p") if p.word_index != previous else ""
        cells = word, f"{p.start:.2f}-{p.end:.2f}", p.phone, p.ipa, f"{p.score:.0f}", p.verdict
        table.add_row(*cells, style="bold red" if p.mispronounced else None)
        previous = p.word_index
    console = Console(markup=False, highlight=False)
    console.print(table)
    flagged = sum(phone.mispronounced for phone in assessment)
    console.print(f"Score {assessment.score:.0f}. Mispronounced: {flagged} of {len(assessment.phones)} phones.")
    if any(phone.source == "g2p" for phone in assessment):
        console.print("* Not in the dictionary: the pronunciation is a guess. --phones or --lexicon sets it.")
