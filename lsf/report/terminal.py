"""One recording's assessment in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from lsf.scoring.assessment import Assessment

MOST_HEARD = 60  # characters of extra speech's phones


def print_assessment(assessment: Assessment) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_phone_table(assessment))
    for line in (*_events(assessment), *_totals(assessment)):
        console.print(line)
    for warning in assessment.warnings:
        console.print(warning, style="bold yellow")


def _phone_table(assessment: Assessment) -> Table:
    score = Column("score", justify="right")
    table = Table("word", "time", "phone", "IPA", score, "", box=box.SIMPLE_HEAD)
    omitted = {word["word_index"] for word in assessment.words if word["error"] == "omitted"}
    previous = None
    for phone in assessment:
        is_first = phone.word_index != previous
        previous = phone.word_index
        word = phone.word + "*" * (phone.source == "g2p") if is_first else ""
        if phone.word_index not in omitted:
            time = f"{phone.start:.2f}-{phone.end:.2f}"
            cells = word, time, phone.phone, phone.ipa, str(int(phone.score)), phone.verdict
            table.add_row(*cells, style="bold red" if phone.mispronounced else None)
        elif is_first:
            table.add_row(word, "", "", "", "0", "omitted", style="dim")
    return table


def _events(assessment: Assessment) -> list[str]:
    events = [(pause.start, pause.end, "pause") for pause in assessment.pauses]
    for word in assessment.words:
        if word["added"]:
            events.append((word["start"], word["end"], f"{word['added']} added to {word['word']}"))
    for extra in assessment.extras:
        heard = extra.heard if len(extra.heard) <= MOST_HEARD else extra.heard[:MOST_HEARD] + "…"
        events.append((extra.start, extra.end, f"{extra.kind}: {heard}"))
    return [f"{start:.2f}-{end:.2f}  {what}" for start, end, what in sorted(events)]


def _totals(assessment: Assessment) -> list[str]:
    errors = [word["error"] for word in assessment.words]
    omitted = {word["word_index"] for word in assessment.words if word["error"] == "omitted"}
    read = [phone for phone in assessment if phone.word_index not in omitted]
    flagged = sum(phone.mispronounced for phone in read)
    lines = [
        f"Score {assessment.score:.0f}. Mispronounced: {flagged} of {len(read)} phones.",
        f"Words: {errors.count('none')} correct, {errors.count('mispronounced')} mispronounced,"
        f" {len(omitted)} omitted.",
        f"Completeness {assessment.completeness:.0f}%;"
        f" {assessment.words_correct_per_minute:.0f} words correct per minute.",
    ]
    if any(phone.source == "g2p" for phone in assessment):
        lines.append("* Not in the dictionary, so a guess. --phones or --lexicon sets it.")
    return lines
