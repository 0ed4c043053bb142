"""From text as people type it to the words that a reader may say."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from datamodules.pronunciation import numerals
from datamodules.pronunciation import shorthand as short
from datamodules.pronunciation.numerals import Wordings, joined
from datamodules.records import InputError

MOST_WORDS = 30_000
LONGEST_TEXT = 50 * MOST_WORDS  # characters
PLAIN_LETTERS = str.maketrans(
    dict.fromkeys("‘’ʼ`´′", "'")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\ufeff\ufe0f")
    | {"æ": "ae", "œ": "oe", "ø": "o", "ß": "ss", "ł": "l", "Æ": "Ae", "Œ": "Oe", "Ø": "O"}
    | {"Ł": "L", "²": " squared ", "³": " cubed ", "º": "°"}
    | {sign: f" {sign}" for sign in "½⅓⅔¼¾⅕⅛⅜⅝⅞"}
)
# A transcriber's marks and HTML's formatting. Any other word in brackets is to be read.
SOUNDS = r"""\w*noise\w*|unk|sil|silence|spn|eps|pause|laugh\w*|cough\w*|breath\w*|sigh\w*|music
    |applause|inaudible|unintelligible|crosstalk"""
TAG = rf"[\[<](?:{SOUNDS})[\]>]|</?(?:s|b|i|u|p|em|strong|br)\ ?/?>"

WORD = r"[^\W\d_]+(?:'[^\W\d_]+)*"
INTEGER = r"(?:\d{1,3}(?:(?:,\d{3}){1,5}|(?:\ \d{3}){1,5})(?!\d)|\d+)"
DECIMAL = rf"(?:{INTEGER}(?:\.\d+)?|(?<![\w.])\.\d+)"
SIGN = f"[{''.join(numerals.CURRENCIES)}]"
MONTH = "|".join([*short.MONTHS, *(month[:3] for month in short.MONTHS), "sept"])
DAY = r"(?:[12]\d|3[01]|0?[1-9])"
UNIT = "|".join(map(re.escape, sorted(short.UNITS | short.FIXED_UNITS, key=len, reverse=True)))
ROMAN = r"(?=[IVXL]{2})(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})"
CONNECTOR = re.compile(rf"(?:(?<=\d)|(?<=\d )(?![-−]\d))([-–−xX*<>:/]) ?(?={SIGN}?\d)")
NUMBERED = r"war|part|chapter|book|act|volume|scene|grade|class|level|type|phase|stage|section"


class Token(NamedTuple):
    """A piece of the text. Punctuation has no readings."""

    written: str
    readings: tuple[tuple[str, ...], ...]  # each in lower-case words, the most usual first

    @property
    def is_unsayable(self) -> bool:
        is_symbol = unicodedata.category(self.written[0]) in ("So", "Sm", "Sc")
        return is_symbol and not self.readings and self.written not in "<>|~"


Rule = Callable[[re.Match[str]], Wordings]
RULES: list[tuple[re.Pattern[str], Rule]] = []


def plain(text: str) -> str:
    """Without accents, ligatures or curly apostrophes."""
    decomposed = unicodedata.normalize("NFKD", text.translate(PLAIN_LETTERS))
    return "".join(c for c in decomposed if not unicodedata.combining(c)).replace("⁄", "/")


def lexicon_key(written: str) -> str:
    return plain(written).lower().strip(".,;:!?\"“”()[]'-")


def tokens(text: str, own: Container[str] = ()) -> list[Token]:
    """A spelling whose `lexicon_key` is in `own` stays one word, whatever it holds."""
    if len(text) > LONGEST_TEXT:
        raise InputError(
            f"the transcript has {len(text):,} characters; the limit is {LONGEST_TEXT:,}"
        )
    untagged = re.sub(TAG, " ", plain(text), flags=re.I | re.X)
    found = list(_scan(" ".join(untagged.split()), own))
    words = [word for token in found if token.readings for word in token.readings[0]]
    if foreign := next((word for word in words if not word.isascii() and word not in own), None):
        raise InputError(
            f"cannot pronounce {foreign!r}: the text must be English, in Latin letters"
        )
    if not words:
        raise InputError("the transcript is empty")
    if len(words) > MOST_WORDS:
        raise InputError(f"the transcript has {len(words):,} words; the limit is {MOST_WORDS:,}")
    return found


def spoken_words(text: str) -> list[str]:
    """The most usual reading, in lower case and without punctuation."""
    return [word for token in tokens(text) if token.readings for word in token.readings[0]]


def _scan(text: str, own: Container[str]) -> Iterator[Token]:
    spelling = re.compile(r"\w[^\s,;!?—]{0,100}")
    position = 0
    while position < len(text):
        chunk = spelling.match(text, position) if own else None
        if chunk and (key := lexicon_key(chunk[0])) in own:
            token = Token(chunk[0][: len(key)], ((key,),))
        else:
            token = _connected(text, position) or _token_at(text, position)
        position += len(token.written)
        if token.written != " ":
            yield token


def _connected(text: str, position: int) -> Token | None:
    """A sign between two numbers, as one token with the second, since it may go unsaid."""
    if not (sign := CONNECTOR.match(text, position)):
        return None
    number = _token_at(text, sign.end())
    said = [tuple(wording.split()) for wording in short.CONNECTORS[sign[1].lower()]]
    usual = dict.fromkeys(number.readings[:3] + number.readings[-2:])
    readings = tuple(before + after for after in usual for before in said)
    return Token(sign[0] + number.written, readings)


def _token_at(text: str, position: int) -> Token:
    for pattern, read in RULES if text[position] != " " else ():
        if match := pattern.match(text, position):
            split = (tuple(re.findall(WORD, wording.lower())) for wording in read(match))
            if readings := tuple(dict.fromkeys(words for words in split if words)):
                return Token(match[0], readings)
    return Token(text[position], ())


def rule(pattern: str) -> Callable[[Rule], Rule]:
    """Rules are tried in the order of this file. One that gives no wording passes."""

    def register(read: Rule) -> Rule:
        RULES.append((re.compile(pattern, re.I | re.X), read))
        return read

    return register


@rule(rf"(?<!\w)[-−](?={SIGN}?\.?\d)")
def _negative(_: re.Match[str]) -> Wordings:
    return ["minus", "negative"]


@rule(rf"({SIGN})\ ?({DECIMAL})(?:\ ?(thousand|[mb]illion|trillion)\b|(k|m|bn?)\b)?")
def _sign_first(match: re.Match[str]) -> Wordings:
    sign, number, scale, letter = match.groups("")
    return numerals.money(sign, number, short.SCALES.get(letter.lower(), scale))


@rule(rf"({DECIMAL})(?:({SIGN})|\ ({SIGN})(?!\ ?\d))")
def _sign_last(match: re.Match[str]) -> Wordings:
    return numerals.money(match[2] or match[3], match[1])


@rule(r"([01]?\d|2[0-4]):([0-5]\d)(?!\d)")
def _time(match: re.Match[str]) -> Wordings:
    return numerals.clock(int(match[1]), int(match[2]))


@rule(rf"({DAY})([/.-])({DAY})\2(\d{{4}}|\d\d)(?!\d)")
def _date(match: re.Match[str]) -> Wordings:
    first, _, second, year = match.groups()
    days = []
    if int(first) <= 12:
        days += joined([short.MONTHS[int(first) - 1]], numerals.day_after_month(second)[:2])
    if int(second) <= 12:
        days += joined(numerals.day_before_month(first)[::2], [short.MONTHS[int(second) - 1]])
    days += joined(*(numerals.cardinal(str(int(part)))[:1] for part in (first, second)))
    return joined(days, numerals.whole(year)[:3])


@rule(rf"({MONTH})\.?\ ({DAY})(?:st|nd|rd|th)?\b(?![.,:/]\d)")
def _month_and_day(match: re.Match[str]) -> Wordings:
    return _dated(match[1], joined([_month(match[1])], numerals.day_after_month(match[2])))


@rule(rf"({DAY})(?:st|nd|rd|th)?\ ({MONTH})\b")
def _day_and_month(match: re.Match[str]) -> Wordings:
    return _dated(match[2], joined(numerals.day_before_month(match[1]), [_month(match[2])]))


def _month(written: str) -> str:
    return next(month for month in short.MONTHS if month.startswith(written.lower()))


def _dated(month: str, wordings: Wordings) -> Wordings:
    """In lower case, may and march are verbs, so the plain number comes first."""
    return wordings[::-1] if month in ("may", "march", "mar") else wordings


@rule(r"(?:(\d{1,3})\ )?(\d{1,3})/(\d{1,3})(?![\d/])")
def _fraction(match: re.Match[str]) -> Wordings:
    count, top, bottom = match.groups()
    parts = numerals.fraction(top, bottom)
    if count is None:
        return parts
    return joined(
        numerals.cardinal(count)[:1], ["and"], sorted(parts[:4], key=lambda part: part[0] != "a")
    )


@rule(rf"({INTEGER})(?:st|nd|rd|th)\b")
def _ordinal(match: re.Match[str]) -> Wordings:
    return numerals.ordinal(re.sub(r"\D", "", match[1]))


@rule(r"(\d{1,4})'?s\b")
def _plural_number(match: re.Match[str]) -> Wordings:
    return numerals.plural(match[1])


@rule(rf"({DECIMAL})\ ?({UNIT})(?![\w'])")
def _measure(match: re.Match[str]) -> Wordings:
    number, unit = match[1], match[2].lower()
    names = short.FIXED_UNITS.get(unit) or short.UNITS[unit]
    if unit in short.UNITS and number != "1":
        words = [name for name in names if len(name.split()[-1]) > 1]
        names = [short.IRREGULAR_PLURALS.get(name, f"{name}s") for name in words] + names
    return joined(numerals.amount(number)[:4], names)


@rule(DECIMAL)
def _number(match: re.Match[str]) -> Wordings:
    return numerals.amount(match[0]) if "." in match[0] else numerals.whole(match[0])


@rule(r"no\.(?=\ ?\d)")
def _number_sign(_: re.Match[str]) -> Wordings:
    return ["number", "no"]


@rule(rf"(?:{'|'.join(map(re.escape, short.ABBREVIATIONS))})(?![\w'])")
def _abbreviation(match: re.Match[str]) -> Wordings:
    return short.ABBREVIATIONS[match[0].lower()]


@rule(rf"(?:{ROMAN}|[IVX])(?![\w'])")
def _roman(match: re.Match[str]) -> Wordings:
    """A single letter is a numeral only after a name, or a word such as chapter."""
    letters = match[0]
    before = match.string[max(match.start() - 20, 0) : match.start()]
    is_counted = re.search(rf"\b(?:{NUMBERED}) $", before, re.I)
    if not letters or not (len(letters) > 1 or is_counted or re.search(r"[A-Z][a-z]+ $", before)):
        return []
    as_number = numerals.roman(letters)
    as_written = [letters, " ".join(letters)]
    is_likely = is_counted or (letters.isupper() and len(letters) > 1) or letters in ("ii", "iii")
    return as_number + as_written if is_likely else as_written + as_number


@rule(r"(?-i:[A-Z]{2,6})(?![\w'])")
def _capitals(match: re.Match[str]) -> Wordings:
    """Among lower-case words, capitals may be an acronym."""
    around = match.string[max(match.start() - 30, 0) : match.end() + 30]
    return [] if around.isupper() else [match[0], " ".join(match[0])]


@rule(r"(?:(?<=\w\ ')|(?<=\w')|(?<=\w-')|(?<=\w-))n(?=['-])|(?<=\w\ )n(?=')")
def _and(_: re.Match[str]) -> Wordings:
    return ["and"]


@rule(WORD)
def _word(match: re.Match[str]) -> Wordings:
    return [match[0]]


@rule(r"\S")
def _symbol(match: re.Match[str]) -> Wordings:
    return short.SYMBOLS.get(match[0], [])
