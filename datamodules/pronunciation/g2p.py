"""Pronunciations for words outside the dictionary, from eSpeak NG."""

import re
from collections.abc import Callable
from functools import cache

from datamodules.phones import IPA
from datamodules.records import InputError, Pronunciation

FROM_IPA = {ipa: phone for phone, ipa in IPA.items()} | {
    **{
        "ə": "AH",
        "ɐ": "AH",
        "ᵻ": "IH",
        "ɚ": "ER",
        "ɜ": "ER",
        "ɜɹ": "ER",
        "ɚɹ": "ER",
        "a": "AA",
        "e": "EH",
    },
    **{"o": "AO", "ɾ": "T", "ʔ": "T", "n̩": "AH N", "r": "R", "x": "K", "ç": "HH", "ɬ": "L"},
}
SYMBOL = re.compile("|".join(sorted(FROM_IPA, key=len, reverse=True)))
LONGEST_WORD = 100


@cache
def _espeak() -> Callable[[list[str]], list[str]]:
    import espeakng_loader
    from phonemizer.backend import EspeakBackend
    from phonemizer.backend.espeak.wrapper import EspeakWrapper

    EspeakWrapper.set_library(espeakng_loader.get_library_path())
    EspeakWrapper.set_data_path(espeakng_loader.get_data_path())
    return EspeakBackend("en-us", language_switch="remove-flags").phonemize


def guess(word: str) -> Pronunciation:
    ipa = _espeak()([word])[0].replace("ː", "") if len(word) <= LONGEST_WORD else ""
    phones = " ".join(FROM_IPA[symbol] for symbol in SYMBOL.findall(ipa)).split()
    if not phones:
        raise InputError(f"cannot pronounce {word[:LONGEST_WORD]!r}; add it to a lexicon")
    return tuple(phones)
