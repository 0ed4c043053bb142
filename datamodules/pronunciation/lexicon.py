"""Expected pronunciations: the user's lexicon, then CMUdict, then G2P."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pocketsphinx import get_model_path

from datamodules.files import read_lines
from datamodules.phones import to_phones
from datamodules.pronunciation import g2p
from datamodules.pronunciation.matching import match_up
from datamodules.pronunciation.text import QUOTES, spoken_words
from datamodules.records import InputError, Pronunciation, Word


@cache
def _cmudict() -> dict[str, str]:
    lines = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text("utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)


def read_lexicon(path: Path) -> dict[str, tuple[Pronunciation, ...]]:
    """A word and its phones on each line. A repeated word is another pronunciation."""
    entries: dict[str, tuple[Pronunciation, ...]] = {}
    for line in read_lines(path):
        if line.startswith((";;", "#")):
            continue
        content = line.split(" #")[0].replace('"', " ").strip(" ,;")
        entry, *symbols = re.split(r"[\s,;:]+", content)
        if not symbols:
            raise InputError(f"{path}: {line!r} has no phones")
        try:
            phones = to_phones(symbols)
        except InputError as error:
            raise InputError(f"{path}: in {line!r}: {error}") from error
        word = re.sub(r"\(\d+\)$", "", entry.lower().translate(QUOTES))
        if phones:
            entries[word] = (*entries.get(word, ()), phones)
    return entries


class Lexicon:
    def __init__(self, path: Path | None = None) -> None:
        self.own = read_lexicon(path) if path else {}

    def word(self, text: str) -> Word:
        if text in self.own:
            return Word(text, self.own[text], "lexicon")
        names = (text, *(f"{text}({n})" for n in range(2, 7)))
        known = tuple(tuple(_cmudict()[name].split()) for name in names if name in _cmudict())
        return Word(text, known, "dictionary") if known else Word(text, (g2p.guess(text),), "g2p")

    def words(self, text: str, phones: str = "") -> tuple[Word, ...]:
        """The words of `text`. `phones` fixes how they are said, with or without bars between."""
        spoken = spoken_words(text)
        if not phones.strip():
            return tuple(map(self.word, spoken))
        groups = [to_phones(re.split(r"[\s,;]+", group)) for group in phones.split("|")]
        if not any(groups):
            raise InputError("the expected phones are all silence")
        if len(groups) != len(spoken):
            groups = self._grouped(spoken, [phone for group in groups for phone in group])
        return tuple(Word(word, (group,)) for word, group in zip(spoken, groups) if group)

    def owners(self, words: Sequence[str], phones: Sequence[str]) -> list[int]:
        """The index of the word that each phone belongs to."""
        usual = [self.word(word).pronunciations[0] for word in words]
        usual_phones = [phone for word in usual for phone in word]
        usual_owners = [i for i, word in enumerate(usual) for _ in word]
        owners = []
        owner = 0
        for match in match_up(phones, usual_phones):
            if match is not None:
                owner = usual_owners[match]
            owners.append(owner)
        return owners

    def _grouped(self, words: Sequence[str], phones: Sequence[str]) -> list[Pronunciation]:
        groups: list[Pronunciation] = [() for _ in words]
        for phone, owner in zip(phones, self.owners(words, phones)):
            groups[owner] += (phone,)
        return groups
