"""gruut's two small models: parts of speech, and pronunciations of unknown words."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from datamodules.ipa import from_ipa
from datamodules.records import InputError, Pronunciation

LONGEST_WORD = 100
_TAGGING = threading.Lock()  # a CRF keeps its last input


@cache
def _guesser() -> Any:
    from gruut.g2p import GraphemesToPhonemes
    from gruut_lang_en import get_lang_dir

    return GraphemesToPhonemes(get_lang_dir() / "g2p/model.crf")


@cache
def _tagger() -> Any:
    from gruut.pos import PartOfSpeechTagger
    from gruut_lang_en import get_lang_dir

    return PartOfSpeechTagger(get_lang_dir() / "pos/model.crf")


def guess(word: str) -> Pronunciation:
    with _TAGGING:
        symbols = _guesser()(word.replace("'", "")) if len(word) <= LONGEST_WORD else []
    phones = tuple(phone for symbol in symbols for phone in from_ipa(symbol) or ())
    if not phones:
        raise InputError(f"cannot pronounce {word[:LONGEST_WORD]!r}; add it to a lexicon")
    return phones


def parts_of_speech(words: Sequence[str], position: int) -> dict[str, float]:
    """The probability of each Penn Treebank tag for the word at `position`."""
    with _TAGGING:
        _tagger()(words)
        crf = _tagger().crf_tagger
        return {tag: crf.marginal(tag, position) for tag in crf.labels()}
