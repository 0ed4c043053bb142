"""The dictionaries: CMUdict as pocketsphinx ships it, and misaki's American and British ones."""

import re
from functools import cache
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Literal

import msgspec
from pocketsphinx import get_model_path

from datamodules.ipa import from_ipa
from datamodules.phones import VOWELS
from datamodules.records import Pronunciation

Accent = Literal["us", "gb"]
Entry = str | dict[str, str | None]  # of misaki's: a homograph has one for each part of speech

FROM_MISAKI = str.maketrans(
    {"A": "eɪ", "I": "aɪ", "W": "aʊ", "Y": "ɔɪ", "O": "oʊ", "Q": "oʊ", "a": "æ"}
)
# British sounds that lie between two of the 39 phones, which are American.
BETWEEN = {"ɒ": ("ɑ", "ɔ"), "ɛː": ("ɛ", "ɛə"), "ᵊ": ("ə", "")}
# How function words are said without stress, where CMUdict does not list it.
WEAK_FORMS = {
    "am": ["AH M"],
    "and": ["AH N", "AE N"],
    "as": ["AH Z"],
    "at": ["AH T"],
    "could": ["K AH D"],
    "do": ["D AH"],
    "from": ["F R AH M", "F ER M"],
    "had": ["HH AH D", "AH D"],
    "has": ["HH AH Z", "AH Z"],
    "have": ["HH AH V", "AH V"],
    "he": ["IY"],
    "her": ["ER"],
    "him": ["IH M"],
    "his": ["IH Z"],
    "of": ["AH"],
    "should": ["SH AH D"],
    "them": ["DH AH M"],
    "the": ["DH AH", "DH IY"],
    "to": ["T AH", "T UW"],
    "a": ["AH", "EY"],
    "an": ["AH N"],
    "but": ["B AH T"],
    "can": ["K AH N"],
    "than": ["DH AH N"],
    "that": ["DH AH T"],
    "was": ["W AH Z"],
    "would": ["W AH D"],
    "you": ["Y AH"],
    "your": ["Y ER"],
}
BRITISH_WEAK_FORMS = {"are": ["AH"], "for": ["F AH"], "her": ["HH AH", "AH"], "were": ["W AH"]}


@cache
def _cmudict() -> dict[str, str]:
    lines = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text("utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)


@cache
def misaki(accent: Accent, grade: str = "gold") -> dict[str, Entry]:
    """The gold entries were checked by its authors; the silver ones are mostly inflections."""
    return msgspec.json.decode((files("misaki") / f"data/{accent}_{grade}.json").read_bytes())


def misaki_entry(word: str, accent: Accent) -> Entry | None:
    gold = misaki(accent)
    return gold.get(word) or misaki(accent, "silver").get(word) or gold.get(word.capitalize())


def is_common(word: str) -> bool:
    """CMUdict has many foreign names, and misaki many rare loans. Few of either are in both."""
    return word in _cmudict() and misaki_entry(word, "us") is not None


def from_misaki(transcription: str) -> list[Pronunciation]:
    pieces = re.split(f"({'|'.join(BETWEEN)})", transcription.replace("əɹ", "ɚ"))
    choices = product(*(BETWEEN.get(piece, (piece,)) for piece in pieces))
    found = (from_ipa("".join(choice).translate(FROM_MISAKI)) for choice in choices)
    return [phones for phones in found if phones][:4]


def listed(word: str, accent: Accent) -> list[Pronunciation]:
    """Every reading that the dictionaries give; none if they lack the word."""
    names = (word, *(f"{word}({n})" for n in range(2, 7)))
    american = [tuple(_cmudict()[name].split()) for name in names if name in _cmudict()]
    if accent == "us" and american:
        return american
    entry = misaki_entry(word, accent) or {}
    transcriptions = [entry] if isinstance(entry, str) else filter(None, entry.values())
    found = [phones for written in transcriptions for phones in from_misaki(written)]
    if accent == "us":
        return found
    found = found or [non_rhotic(phones) for phones in american]
    return found + [linked for phones in found for linked in _with_linking_r(word, phones)]


def weak_forms(word: str, accent: Accent) -> list[Pronunciation]:
    forms = WEAK_FORMS.get(word, []) + BRITISH_WEAK_FORMS.get(word, []) * (accent == "gb")
    return [tuple(form.split()) for form in forms]


def non_rhotic(phones: Pronunciation) -> Pronunciation:
    """British speakers sound an R only before a vowel."""
    following = (*phones[1:], "")
    return tuple(p for p, after in zip(phones, following) if p != "R" or after in VOWELS)


def _with_linking_r(word: str, phones: Pronunciation) -> list[Pronunciation]:
    """A final written r is sounded when a vowel follows."""
    if not re.search("re?$", word) or phones[-1] not in VOWELS - {"ER"}:
        return []
    if phones[-1] != "AH":
        return [(*phones, "R")]
    linked = [(*phones[:-1], "ER"), (*phones, "R")]
    return [*linked, (*phones[:-1], "R")] if phones[-2:-1] in (("IH",), ("EH",)) else linked
