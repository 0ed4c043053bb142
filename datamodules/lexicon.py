"""Expected pronunciations: the user's lexicon, then CMUdict, then G2P."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from kaldialign import align
from pocketsphinx import get_model_path

from datamodules import g2p
from datamodules.files import read_lines
from datamodules.phones import is_pause, to_phone
from datamodules.records import InputError, Pronunciation, Word
from datamodules.text import QUOTES, spoken_words

GAP = "*"
WINDOW = 1000  # phones aligned at once; edit distance is quadratic


@cache
def _cmudict() -> dict[str, str]:
    lines = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text("utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)


class Lexicon:
    """`path` holds a word and its phones on each line; a repeated word is another pronunciation."""

    def __init__(self, path: Path | None = None) -> None:
        self.own: dict[str, tuple[Pronunciation, ...]] = {}
        for line in read_lines(path) if path else ():
            if line.startswith((";;", "#")):
                continue
            entry, *symbols = re.split(r"[\s,;:]+", line.split(" #")[0].replace('"', " ").strip(" ,;"))
            word = re.sub(r"\(\d+\)$", "", entry.lower().translate(QUOTES))
            try:
                phones = tuple(to_phone(symbol) for symbol in symbols if not is_pause(symbol))
            except InputError as error:
                raise InputError(f"{path}: in {line!r}: {error}") from error
            if not symbols:
                raise InputError(f"{path}: {line!r} has no phones")
            if phones:
                self.own[word] = (*self.own.get(word, ()), phones)

    def word(self, text: str) -> Word:
        if text in self.own:
            return Word(text, self.own[text], "lexicon")
        names = (text, *(f"{text}({n})" for n in range(2, 7)))
        known = tuple(tuple(_cmudict()[name].split()) for name in names if name in _cmudict())
        return Word(text, known, "dictionary") if known else Word(text, (g2p.guess(text),), "g2p")

    def words(self, text: str, phones: str = "") -> tuple[Word, ...]:
        """The words of `text`. `phones` fixes how they are said; bars between its words are optional."""
        spoken = spoken_words(text)
        if not phones.strip():
            return tuple(map(self.word, spoken))
        groups = [[to_phone(s) for s in re.split(r"[\s,;]+", g) if not is_pause(s)] for g in phones.split("|")]
        if len(groups) != len(spoken):
            flat, groups = [phone for group in groups for phone in group], [[] for _ in spoken]
            for phone, owner in zip(flat, self.owners(spoken, flat)):
                groups[owner].append(phone)
        if not any(groups):
            raise InputError("the expected phones are all silence")
        return tuple(Word(word, (tuple(group),)) for word, group in zip(spoken, groups) if group)

    def owners(self, words: Sequence[str], phones: Sequence[str]) -> list[int]:
        """The index of the word that each phone belongs to."""
        usual = [(p, i) for i, word in enumerate(words) for p in self.word(word).pronunciations[0]]
        owners: list[int] = []
        for match in match_up(phones, [phone for phone, _ in usual]):
            owners.append(usual[match][1] if match is not None else owners[-1] if owners else 0)
        return owners


def match_up(expected: Sequence[str], found: Sequence[str]) -> list[int | None]:
    """For each expected symbol, the position in `found` that edit distance pairs it with, if any."""
    matches: list[int | None] = []
    position = 0
    while len(matches) < len(expected):
        done = len(matches)
        last = len(expected) - done <= WINDOW
        for ours, theirs in align(expected[done : done + WINDOW], found[position:][: None if last else WINDOW], GAP):
            if ours != GAP:
                matches.append(None if theirs == GAP else position)
            position += theirs != GAP
            if not last and len(matches) == done + WINDOW // 2:
                break
    return matches
