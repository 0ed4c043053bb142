"""Which pronunciations of a word such as live or record fit its sentence."""

import re
from collections import defaultdict
from collections.abc import Sequence

import kaldialign

from datamodules.pronunciation.dictionaries import Accent, from_misaki, misaki
from datamodules.pronunciation.models import parts_of_speech
from datamodules.records import Pronunciation

CONTEXT_TOKENS = 8  # on each side
PLAUSIBLE = 0.15  # the least probability at which a second reading is accepted too
WORD_CLASSES = {"VB": "VERB", "NN": "NOUN", "JJ": "ADJ", "RB": "ADV"}
BEFORE_PRESENT = r"\b(to|please|(can|will|could|would|should|must|may|might|shall|do|does|did|let)"
BEFORE_PRESENT += r"(n't|'t|not|'s)?( \w+)?|won't( \w+)?|\w+'ll)$"
BEFORE_PAST = r"\b(he|she|it|been|being|is|are|\w+'ve|(have|has|had|was|were)(n't)?( \w+)?)$"
# Nouns that have both readings. Only the meaning would tell them apart.
EITHER_AS_NOUN = {"bass", "bow", "lead", "row", "sow", "tear"}
# Where misaki's entries lack a reading, or give one too widely.
CORRECTIONS: dict[str, dict[str, str | None]] = {
    "lead": {"DEFAULT": "lid", "NOUN": "lɛd"},
    "used": {},
}


def fitting(
    pronunciations: Sequence[Pronunciation], sentence: Sequence[str], position: int, accent: Accent
) -> Sequence[Pronunciation]:
    """Those that suit the word at `position`. All do if the word stands alone."""
    word = sentence[position].lower()
    if word == "read":
        return _tense_of_read(pronunciations, sentence[max(position - 2, 0) : position])
    entry = CORRECTIONS.get(word, misaki(accent).get(word))
    if not isinstance(entry, dict) or not entry or len(pronunciations) < 2:
        return pronunciations
    readings = {role: from_misaki(written)[0] for role, written in entry.items() if written}
    first = max(position - CONTEXT_TOKENS, 0)
    nearby = sentence[first : position + CONTEXT_TOKENS + 1]
    neighbours = sentence[max(position - 1, 0) : position + 2]
    is_alone = sum(token[0].isalnum() for token in neighbours) < 2
    if is_alone or len(set(readings.values())) < 2:
        return pronunciations

    chances: dict[Pronunciation, float] = defaultdict(float)
    for tag, chance in parts_of_speech(_in_usual_case(nearby), position - first).items():
        for phones in _for_tag(word, tag, readings, pronunciations):
            chances[phones] += chance
    likely = [phones for phones in pronunciations if chances[phones] >= PLAUSIBLE]
    return sorted(likely, key=lambda phones: -chances[phones]) or pronunciations


def _tense_of_read(
    listed: Sequence[Pronunciation], before: Sequence[str]
) -> Sequence[Pronunciation]:
    """A tagger cannot tell it, but a helping verb can. In "I read", nothing does."""
    words = " ".join(before).lower()
    for vowel, sign in (("IY", BEFORE_PRESENT), ("EH", BEFORE_PAST)):
        if re.search(sign, words):
            return [phones for phones in listed if vowel in phones]
    return listed


def _in_usual_case(tokens: Sequence[str]) -> list[str]:
    """In a text of capitals, the tagger would take every word for a name."""
    if not " ".join(tokens).isupper():
        return list(tokens)
    return [token if token == "I" else token.lower() for token in tokens]


def _for_tag(
    word: str, tag: str, readings: dict[str, Pronunciation], listed: Sequence[Pronunciation]
) -> Sequence[Pronunciation]:
    """The listed pronunciations that are nearer to this tag's reading than to any other."""
    word_class = WORD_CLASSES.get(tag[:2], "")
    if word_class in ("NOUN", "ADJ") and word.removesuffix("s") in EITHER_AS_NOUN:
        return listed
    wanted = readings.get(tag) or readings.get(word_class) or readings.get("DEFAULT")
    if wanted is None:
        return listed

    def distance(a: Pronunciation, b: Pronunciation) -> int:
        return kaldialign.edit_distance(a, b)["total"]

    return [
        phones
        for phones in listed
        if distance(phones, wanted) <= min(distance(phones, other) for other in readings.values())
    ]
