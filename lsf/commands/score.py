"""`lsf score`: grade one recording."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from datamodules.outputs import check_replaceable, publishing
from datamodules.records import Clip
from lsf.flows.calibration import FALSE_ALARMS

if TYPE_CHECKING:
    from lsf.scoring.assessment import Assessment
    from lsf.scoring.assessor import Assessor


def main(arguments: Sequence[str]) -> None:
    options = parse(arguments)

    if options.report:
        check_replaceable(options.report)
    assessor = load_assessor(options)
    if options.report:
        assessment = assess_and_report(assessor, options)
    else:
        assessment = assessor(options.audio, options.text, options.phones)
    if options.json:
        print(json.dumps(assessment.to_dict(), indent=1))
    else:
        from lsf.report.terminal import print_assessment

        print_assessment(assessment)


def load_assessor(options: Namespace) -> "Assessor":
    from lsf.scoring.assessor import Assessor

    return Assessor(
        options.flow, options.false_alarms, options.lexicon, options.encoder, accent=options.accent
    )


def assess_and_report(assessor: "Assessor", options: Namespace) -> "Assessment":
    from datamodules.audio import estimate_seconds
    from lsf.report.recording_page import page_method, recording_page

    method = page_method(estimate_seconds(Clip(options.audio)))
    assessment = assessor.using(method)(options.audio, options.text, options.phones)
    with publishing() as draft:
        draft(options.report).write_text(recording_page(assessment, method), "utf-8")
    return assessment


def add_assessor_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--false-alarms",
        type=float,
        default=FALSE_ALARMS,
        metavar="RATE",
        help="share of learners' correct phones to flag (%(default)s)",
    )
    add("--accent", choices=("us", "gb"), default="us", help="the pronunciations to expect")
    add("--flow", default="whisper", help="whisper (default), mel, wav2vec2 or a flow's folder")
    add("--encoder", help="a folder that holds the flow's encoder, in place of the hub")
    add("--lexicon", type=Path, help="a file of `word PH ON ES` lines")


def parse(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        "lsf score", description="Score each phone of one recording, on this machine."
    )
    add = parser.add_argument
    add("audio", type=Path)
    add("text", help="what the speaker was meant to say")
    add("--phones", default="", help='the expected ARPAbet phones, as in "DH AH | K AE T"')
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--report", type=Path, metavar="PAGE.html", help="also write a page, with the audio in it")
    add_assessor_options(parser)
    options = parser.parse_args(arguments)
    if not options.audio.is_file():
        parser.error(f"{options.audio}: no such audio file")
    if options.report and options.report.suffix.lower() not in (".html", ".htm"):
        parser.error("--report takes the name of an .html file")
    return options
