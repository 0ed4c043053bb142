"""An aligner's symbols as ARPAbet phones, if they are English."""

import re
from collections.abc import Sequence

from datamodules.ipa import from_ipa, from_sampa
from datamodules.phones import VOWELS, as_arpabet, to_phone
from datamodules.pronunciation.matching import match_up
from datamodules.records import Pronunciation

ANNOTATORS_MARKS = re.compile(r"[\s*)`8]|_$")  # which L2-ARCTIC has in its ARPAbet symbols
ONLY_ENGLISH = re.compile("[ðɹɚɝ{]|r\\\\")
LEAST_AGREEMENT = 0.6


def english_phones(symbols: Sequence[str], usual: Sequence[str]) -> list[Pronunciation] | None:
    """Each symbol's phones, or None for another language's symbols.

    `usual` holds the dictionary's phones for the text, if there is a text. Other languages are
    written in the IPA and SAMPA too, so those count as English only if they agree with it.
    """
    if all(symbol.isdigit() for symbol in symbols):
        to_phone(symbols[0])  # refused, with the cause
    plain = [ANNOTATORS_MARKS.sub("", symbol) for symbol in symbols]
    arpabet = [as_arpabet(symbol) for symbol in plain]
    # Many sets share ARPAbet's consonants, so its vowels decide.
    if any(phone in VOWELS for phone in arpabet) and None not in arpabet:
        return [(str(phone),) for phone in arpabet]
    for convert in (from_ipa, from_sampa):
        converted = [convert(without_position(symbol)) or () for symbol in symbols]
        if all(converted) and _is_english(converted, symbols, usual):
            return converted
    if arpabet.count(None) > sum(phone in VOWELS for phone in arpabet):
        return None
    return [(to_phone(symbol),) for symbol in plain]


def without_position(symbol: str) -> str:
    return re.sub("_[BIES]$", "", symbol)


def _is_english(
    converted: Sequence[Pronunciation], symbols: Sequence[str], usual: Sequence[str]
) -> bool:
    if not usual:
        return any(map(ONLY_ENGLISH.search, symbols))
    phones = [phone for own in converted for phone in own]
    pairs = zip(phones, match_up(phones, usual))
    agreeing = sum(match is not None and usual[match] == phone for phone, match in pairs)
    return agreeing >= LEAST_AGREEMENT * len(phones)
