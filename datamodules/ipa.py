"""English in the IPA and in SAMPA, as ARPAbet phones."""

import re
import unicodedata

from datamodules.phones import IPA
from datamodules.records import Pronunciation

# Sounds that the 39 phones merge, and other ways to write them.
_OTHERS = {
    "AA": "a ɒ",
    "AH": "ə ɐ ᵊ",
    "AO": "o",
    "AW": "aw ɑʊ",
    "AY": "aj ɑɪ",
    "EH": "e",
    "ER": "ɚ ɜ ɜɹ ɚɹ ɝɹ ɹ̩",
    "EY": "ej",
    "IH": "ᵻ ɨ",
    "OW": "ow əʊ əw",
    "OY": "ɔj oɪ",
    "UW": "ʉ",
    "CH": "ʧ",
    "G": "g ɟ",
    "HH": "ç ɦ",
    "JH": "ʤ",
    "K": "x c",
    "L": "ɫ ɬ ʎ",
    "M": "ɱ",
    "N": "ɲ ɾ̃",
    "R": "r ɻ",
    "T": "ɾ ʔ ʈ",
    "D": "ɖ",
    "W": "ʍ",
    "AH L": "l̩ ɫ̩",
    "AH M": "m̩",
    "AH N": "n̩",
}
FROM_IPA = {symbol: phone for phone, symbol in IPA.items()} | {
    symbol: phones for phones, symbols in _OTHERS.items() for symbol in symbols.split()
}
IPA_SYMBOL = re.compile("|".join(sorted(FROM_IPA, key=len, reverse=True)))
# Stress, length, ties, aspiration and the like.
DIACRITICS = re.compile("[ˈˌːˑʰʲʷˠ̪̯̥̚͜͡.]")
FROM_SAMPA = str.maketrans("AEIOUVQ{@3STDZN45?}", "ɑɛɪɔʊʌɒæəɜʃθðʒŋɾɫʔʉ", "\"%:'\\")


def from_ipa(transcription: str) -> Pronunciation | None:
    """None if it holds anything that is no sound of English."""
    # MFA writes TH and DH as dental stops where they are said so.
    dental = unicodedata.normalize("NFC", transcription).replace("d̪", "ð").replace("t̪", "θ")
    plain = DIACRITICS.sub("", dental)
    symbols = IPA_SYMBOL.findall(plain)
    if not symbols or "".join(symbols) != plain:
        return None
    return tuple(" ".join(FROM_IPA[symbol] for symbol in symbols).split())


def from_sampa(transcription: str) -> Pronunciation | None:
    ipa = transcription.replace("=", "̩").replace("@`", "ɚ").replace("3`", "ɝ")
    return from_ipa(ipa.translate(FROM_SAMPA))
