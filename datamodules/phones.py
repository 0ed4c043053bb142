"""The 39 stressless ARPAbet phones."""

import re

from datamodules.records import InputError

_CHART = """AA ɑ AE æ AH ʌ AO ɔ AW aʊ AY aɪ B b CH tʃ D d DH ð EH ɛ ER ɝ EY eɪ F f G ɡ HH h IH ɪ IY i JH dʒ K k
L l M m N n NG ŋ OW oʊ OY ɔɪ P p R ɹ S s SH ʃ T t TH θ UH ʊ UW u V v W w Y j Z z ZH ʒ""".split()  # noqa: SIM905
IPA = dict(zip(_CHART[::2], _CHART[1::2]))
PHONES = tuple(IPA)
SILENCE = "SIL"
ALLOPHONES = {"AX": "AH", "IX": "IH", "AXR": "ER", "DX": "T"}
PAUSES = {"", "SIL", "SP", "SPN", "NSN", "<EPS>", "<SIL>", "<UNK>"}


def bare(symbol: str) -> str:
    """`ao1_I` as `AO`: upper case, without stress or word position."""
    return re.sub(r"[012]?(_[BIES])?$", "", symbol.strip().upper())


def is_pause(symbol: str) -> bool:
    return bare(symbol) in PAUSES or symbol.startswith("+")


def to_phone(symbol: str) -> str:
    phone = ALLOPHONES.get(bare(symbol), bare(symbol))
    if phone not in IPA:
        hint = "; turn integer ids into symbols with phones.txt" if symbol.isdigit() else ""
        raise InputError(f"unknown phone {symbol!r}: phones must be ARPAbet, such as K AE1 T{hint}")
    return phone
