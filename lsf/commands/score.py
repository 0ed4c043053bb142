"""`lsf score`: grade one recording."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from datamodules.outputs import publishing
from lsf.flows.calibration import FALSE_ALARMS


def main(arguments: Sequence[str]) -> None:
    options = parse(arguments)

    from lsf.core.method import Method
    from lsf.report.terminal import print_assessment
    from lsf.scoring.assessor import Assessor

    method = Method(steps=16, directions=1) if options.report else None
    assessor = Assessor(
        options.flow, options.false_alarms, options.lexicon, options.encoder, method
    )
    assessment = assessor(options.audio, options.text, options.phones)
    if options.report:
        from lsf.report.pages import recording_page

        with publishing() as draft:
            page = recording_page(assessment, assessor.scorer.method)
            draft(options.report).write_text(page, "utf-8")
    if options.json:
        print(json.dumps(assessment.to_dict(), indent=1))
    else:
        print_assessment(assessment)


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
    add(
        "--false-alarms",
        type=float,
        default=FALSE_ALARMS,
        metavar="RATE",
        help="share of correct phones to flag (%(default)s)",
    )
    add("--flow", default="wav2vec2", help="wav2vec2 (default), mel, or a folder from `lsf fit`")
    add("--encoder", help="a folder that holds the flow's encoder, in place of the hub")
    add("--lexicon", type=Path, help="a file of `word PH ON ES` lines")
    options = parser.parse_args(arguments)
    if not options.audio.is_file():
        parser.error(f"{options.audio}: no such audio file")
    if options.report and options.report.suffix.lower() not in (".html", ".htm"):
        parser.error("--report takes the name of an .html file")
    return options
