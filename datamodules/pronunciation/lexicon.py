"""Expected pronunciations: the user's lexicon, then the dictionaries, then a guess."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datamodules.files import read_lines
from datamodules.phones import VOWELS, to_phones
from datamodules.pronunciation import dictionaries, homographs
from datamodules.pronunciation.dictionaries import Accent
from datamodules.pronunciation.inflection import inflected
from datamodules.pronunciation.language import check_english
from datamodules.pronunciation.matching import match_up
from datamodules.pronunciation.models import guess
from datamodules.pronunciation.text import Token, lexicon_key, tokens
from datamodules.records import InputError, Phrase, Pronunciation, Script, Word, check_choice

LEXICON_HEADER = r"(?i)\W*(words?|spelling|grapheme)s?\W+(phon|pronunciation|arpabet|transcri)"


def read_lexicon(path: Path) -> dict[str, tuple[Pronunciation, ...]]:
    """A word, any probabilities, and its phones on each line. A word may have several lines."""
    entries: dict[str, tuple[Pronunciation, ...]] = {}
    for line in read_lines(path):
        content = line.split(" #")[0].replace('"', " ").strip(" ,;")
        if not content or line.startswith((";;", "#")) or re.match(LEXICON_HEADER, line):
            continue
        entry, *symbols = re.split(r"[\s,;:]+", content)
        while symbols and re.fullmatch(r"[\d.]+(e-?\d+)?", symbols[0]):
            del symbols[0]
        if not symbols:
            raise InputError(f"{path}: {line!r} has no phones")
        try:
            phones = to_phones(symbols)
        except InputError as error:
            raise InputError(f"{path}: in {line!r}: {error}") from error
        word = lexicon_key(re.sub(r"\(\d+\)$", "", entry))
        if phones:
            entries[word] = (*entries.get(word, ()), phones)
    return entries


class Lexicon:
    def __init__(self, path: Path | None = None, accent: Accent = "us") -> None:
        check_choice("accent", accent, Accent)
        self.own = read_lexicon(path) if path else {}
        self.accent = accent

    def word(self, text: str) -> Word:
        """A word on its own, with the readings that it can have in any sentence."""
        if text in self.own:
            return Word(text, self.own[text], "lexicon")
        if found := dictionaries.listed(text, self.accent):
            return Word(text, tuple(dict.fromkeys(found)), "dictionary")
        if found := inflected(text, lambda stem: self.own.get(stem, ())):
            return Word(text, tuple(found), "lexicon")
        if found := inflected(text, lambda stem: dictionaries.listed(stem, self.accent)):
            return Word(text, tuple(dict.fromkeys(found)), "dictionary")
        return Word(text, self._guesses(text), "g2p")

    def listed(self, text: str) -> Pronunciation:
        """The usual pronunciation, or none if it would be a guess."""
        return next(iter(self.own.get(text) or dictionaries.listed(text, self.accent)), ())

    def script(self, text: str, phones: str = "") -> Script:
        """What a reader of `text` may say. `phones` fixes that, with or without bars."""
        found = tokens(text, self.own)
        ignored = tuple(dict.fromkeys(token.written for token in found if token.is_unsayable))
        spoken = [word for token in found if token.readings for word in token.readings[0]]
        if phones.strip():
            return replace(Script.of(self._fixed(spoken, phones)), ignored=ignored)
        check_english(text, [word for word in spoken if word not in self.own])
        sentence = [token.written for token in found]
        phrases = [
            self._phrase(token, sentence, position, is_alone=len(spoken) == 1)
            for position, token in enumerate(found)
            if token.readings
        ]
        return Script(tuple(phrases), ignored)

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

    def _phrase(self, token: Token, sentence: list[str], position: int, is_alone: bool) -> Phrase:
        def in_sentence(text: str) -> Word:
            word = self.word(text)
            if word.source != "dictionary" or is_alone:
                return word
            fitting = word.pronunciations
            if text == token.written.lower():
                fitting = tuple(homographs.fitting(fitting, sentence, position, self.accent))
            weak = dictionaries.weak_forms(text, self.accent)
            return replace(word, pronunciations=tuple(dict.fromkeys([*fitting, *weak])))

        readings = [tuple(map(in_sentence, reading)) for reading in token.readings]
        known = [words for words in readings if all(word.source != "g2p" for word in words)]
        # An acronym that no dictionary lists is more often spelt out.
        return Phrase(tuple(known + [words for words in readings if words not in known]))

    def _guesses(self, text: str) -> tuple[Pronunciation, ...]:
        guessed = guess(text)
        if not VOWELS.intersection(guessed):
            letters = (self.word(letter).pronunciations[-1] for letter in re.findall("[a-z]", text))
            return tuple(phone for letter in letters for phone in letter), guessed
        return (dictionaries.non_rhotic(guessed) if self.accent == "gb" else guessed,)

    def _fixed(self, words: Sequence[str], phones: str) -> list[Word]:
        groups = [to_phones(re.split(r"[\s,;]+", group)) for group in phones.split("|")]
        if not any(groups):
            raise InputError("the expected phones are all silence")
        if len(groups) != len(words):
            groups = self._grouped(words, [phone for group in groups for phone in group])
        return [Word(word, (group,)) for word, group in zip(words, groups) if group]

    def _grouped(self, words: Sequence[str], phones: Sequence[str]) -> list[Pronunciation]:
        groups: list[Pronunciation] = [() for _ in words]
        for phone, owner in zip(phones, self.owners(words, phones)):
            groups[owner] += (phone,)
        return groups
