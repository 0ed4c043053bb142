"""One recording's assessment in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from lsf.scoring.assessment import Assessment


def print_assessment(assessment: Assessment) -> None:
    score = Column("score", justify="right")
    table = Table("word", "time", "phone", "IPA", score, "", box=box.SIMPLE_HEAD)
    previous = None
    for phone in assessment:
        word = phone.word + "*" * (phone.source == "g2p") if phone.word_index != previous else ""
        time = f"{phone.start:.2f}-{phone.end:.2f}"
        cells = word, time, phone.phone, phone.ipa, f"{phone.score:.0f}", phone.verdict
        table.add_row(*cells, style="bold red" if phone.mispronounced else None)
        previous = phone.word_index
    console = Console(markup=False, highlight=False)
    console.print(table)
    flagged = sum(phone.mispronounced for phone in assessment)
    total = len(assessment.phones)
    console.print(f"Score {assessment.score:.0f}. Mispronounced: {flagged} of {total} phones.")
    if any(phone.source == "g2p" for phone in assessment):
        console.print("* Not in the dictionary, so a guess. --phones or --lexicon sets it.")
