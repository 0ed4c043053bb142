"""From text as people type it to the words that a reader says."""

import re
import unicodedata

from num2words import num2words

from datamodules.records import InputError

MOST_WORDS = 30_000
QUOTES = str.maketrans(
    dict.fromkeys("‘’ʼ`´′", "'") | dict.fromkeys("\u00ad\u200b\u200c\u200d\ufeff")
)
SPELT_OUT = str.maketrans(
    {"&": " and ", "%": " percent ", "+": " plus ", "=": " equals ", "@": " at ", "°": " degrees "}
    | {"æ": "ae", "œ": "oe", "ø": "o", "ß": "ss", "ł": "l"}
)
CURRENCIES = {"$": ("dollar", "cent"), "£": ("pound", "penny"), "€": ("euro", "cent")}
FRACTIONS = {"½": " one half ", "¼": " one quarter ", "¾": " three quarters "}
NUMBER = r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
TAG = r"\[[^\[\]]*\]|<[^<>\s]*>"  # [noise], <unk>


def spoken_words(text: str) -> list[str]:
    """Lower-case words without punctuation, with numerals spelt out."""
    text = re.sub(TAG, " ", text).translate(QUOTES | str.maketrans(FRACTIONS))
    text = "".join(
        c for c in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(c)
    )
    text = re.sub(rf"([$£€]) ?{NUMBER}(?:\.(\d\d))?(?!\.?\d)", _money, text)
    text = re.sub(r"\b(\d\d?):(\d\d)\b", _time, text)
    text = re.sub(rf"{NUMBER}(?:\.(\d+)|(st|nd|rd|th|'?s)\b)?", _number, text)
    words = re.findall(r"[^\W_]+(?:'[^\W_]+)*", text.translate(SPELT_OUT))
    if foreign := next((word for word in words if not word.isascii()), None):
        raise InputError(
            f"cannot pronounce {foreign!r}: the text must be English, in Latin letters"
        )
    if not words:
        raise InputError("the transcript is empty")
    if len(words) > MOST_WORDS:
        raise InputError(f"the transcript has {len(words):,} words; the limit is {MOST_WORDS:,}")
    return words


def _digits(digits: str) -> str:
    return " ".join(num2words(int(digit)) for digit in digits)


def _cardinal(number: str, form: str = "cardinal") -> str:
    digits = number.replace(",", "")
    if digits.startswith("0") or len(digits) > 15:
        return _digits(digits)
    return num2words(int(digits), to=form).replace(" and ", " ")


def _number(match: re.Match[str]) -> str:
    whole, decimals, suffix = match.groups()
    if decimals:
        return f" {_cardinal(whole)} point {_digits(decimals)} "
    if suffix in ("st", "nd", "rd", "th"):
        return f" {_cardinal(whole, 'ordinal')} "
    words = _cardinal(
        whole, "year" if len(whole) == 4 and 1100 <= int(whole) < 2100 else "cardinal"
    )
    return f" {re.sub('y$', 'ie', words)}s " if suffix else f" {words} "


def _money(match: re.Match[str]) -> str:
    sign, whole, cents = match.groups()
    amounts = zip((whole, (cents or "").lstrip("0")), CURRENCIES[sign])
    said = [f" {_cardinal(n)} {unit}{'' if n == '1' else 's'} " for n, unit in amounts if n]
    return "".join(said).replace("pennys", "pence")


def _time(match: re.Match[str]) -> str:
    hour, minute = (int(part) for part in match.groups())
    return f" {hour} " + (
        "o'clock " if not minute else f"oh {minute} " if minute < 10 else f"{minute} "
    )
