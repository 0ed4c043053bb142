"""The usual ways to read a numeral aloud, the most usual first."""

import re
from collections.abc import Sequence
from itertools import product

from num2words import num2words

Wordings = list[str]
MOST_DIGITS = 15  # longer numbers are read digit by digit
FRACTION_NAMES = {2: ("half", "halves"), 4: ("quarter", "quarters")}
CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
}
ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50}


def joined(*parts: Sequence[str]) -> Wordings:
    """Every choice of one wording from each part."""
    return [" ".join(choice) for choice in product(*parts)]


def digit_by_digit(digits: str) -> Wordings:
    plain = " ".join(num2words(int(digit)) for digit in digits)
    return [plain, plain.replace("zero", "oh")]


def cardinal(digits: str) -> Wordings:
    if len(digits) > MOST_DIGITS or (digits.startswith("0") and len(digits) > 1):
        return digit_by_digit(digits)
    with_and = num2words(int(digits))
    wordings = [with_and.replace(" and ", " "), with_and]
    return wordings + [re.sub("^one (?=hundred|thousand|.illion)", "a ", w) for w in wordings]


def ordinal(digits: str) -> Wordings:
    if len(digits) > MOST_DIGITS:
        return digit_by_digit(digits)
    with_and = num2words(int(digits), to="ordinal")
    return [with_and.replace(" and ", " "), with_and]


def whole(written: str) -> Wordings:
    """A count, or else a year, a room or a telephone number."""
    digits = re.sub(r"\D", "", written)
    wordings = cardinal(digits)
    if len(digits) == 4 and digits[0] != "0" and digits[1] != "0":
        rest = int(digits[2:])
        ending = [num2words(rest), f"and {num2words(rest)}"] if rest else [""]
        wordings += joined([f"{num2words(int(digits[:2]))} hundred"], ending)
    if " " in written:  # thousands, or several numbers in a row
        wordings += [" ".join(cardinal(group)[0] for group in written.split())]
    if digits != written or digits.startswith("0"):
        return wordings + digit_by_digit(digits) * (digits == "0")
    if len(digits) in (3, 4):
        in_pairs = [num2words(int(digits), to="year"), _in_pairs(digits)]
        is_year = 1100 <= int(digits) < 2100
        wordings = in_pairs + wordings if is_year else wordings + in_pairs
    return wordings + digit_by_digit(digits) * (len(digits) > 2)


def _in_pairs(digits: str) -> str:
    return f"{num2words(int(digits[:-2]))} {_minutes(int(digits[-2:])) or 'hundred'}"


def _minutes(number: int) -> str:
    return "" if not number else f"oh {num2words(number)}" if number < 10 else num2words(number)


def amount(written: str) -> Wordings:
    """A number that counts something, with or without decimals."""
    before, _, decimals = written.partition(".")
    digits = re.sub(r"\D", "", before)
    if not decimals:
        return cardinal(digits)
    wholes = cardinal(digits) if digits.strip("0") else ["zero", "", "nought", "oh"]
    fractions = digit_by_digit(decimals) + cardinal(decimals)[:1] * (len(decimals) == 2)
    halves = joined(wholes[:1], ["and a half"]) if decimals == "5" and digits.strip("0") else []
    return joined(wholes, ["point"], fractions) + halves


def plural(digits: str) -> Wordings:
    """As in the 1960s."""
    return [re.sub("y$", "ie", re.sub("x$", "xe", wording)) + "s" for wording in whole(digits)[:2]]


def fraction(top: str, bottom: str) -> Wordings:
    count = cardinal(top)[0]
    divided = joined([count], ["over", "out of", "slash", ""], cardinal(bottom)[:1])
    if not 1 < int(bottom) <= 100:
        return divided
    part = ordinal(bottom)[0]
    names = [FRACTION_NAMES.get(int(bottom), (part, f"{part}s"))]
    if bottom == "4":
        names.append(("fourth", "fourths"))
    if top != "1":
        return joined([count], [many for _, many in names]) + divided
    article = "an" if part[0] == "e" else "a"
    return joined(["one", article, ""], [one for one, _ in names]) + divided


def money(sign: str, written: str, scale: str = "") -> Wordings:
    """`scale` is a word such as million."""
    one, many, small_one, small_many = CURRENCIES[sign]
    if scale:
        return joined(amount(written), [scale], [many, one])
    before, _, decimals = written.partition(".")
    digits = re.sub(r"\D", "", before) or "0"
    as_number = joined(amount(written), [many])
    if len(decimals) > 2:
        return as_number
    units = ["one " + one, "a " + one] if digits == "1" else joined(cardinal(digits), [many, one])
    cents = int(decimals.ljust(2, "0"))
    if not cents:
        return units
    change = f"{num2words(cents)} {small_one if cents == 1 else small_many}"
    if digits == "0":
        return [change, *as_number[:1]]
    in_coins = joined(units[:2], [change, f"and {change}", num2words(cents)])
    short = [f"{cardinal(digits)[0]} {_minutes(cents)}"]
    return in_coins + short + as_number[:1] if len(decimals) == 2 else as_number[:1] + in_coins


def clock(hour: int, minute: int) -> Wordings:
    now, then = (num2words((h - 1) % 12 + 1) for h in (hour, hour + 1))
    hours = [num2words(hour), now]
    if not minute:
        return joined(hours, ["o'clock", ""]) + joined(hours[:1], ["hundred"] * (hour > 12))
    spans = {15: ["quarter", "a quarter"], 30: ["half"]}
    nearest = min(minute, 60 - minute)
    relation = [f"past {now}"] if minute <= 30 else [f"to {then}"]
    relative = joined(spans.get(nearest, [num2words(nearest)]), relation)
    return joined(hours, [_minutes(minute)]) + relative


def day_after_month(day: str) -> Wordings:
    return [*joined(["", "the"], ordinal(day)[:1]), num2words(int(day))]


def day_before_month(day: str) -> Wordings:
    return [*joined(["", "the"], ordinal(day)[:1], ["of", ""]), num2words(int(day))]


def roman(letters: str) -> Wordings:
    values = [ROMAN_VALUES[letter] for letter in letters.lower()]
    signed = (-value if value < after else value for value, after in zip(values, [*values[1:], 0]))
    digits = str(sum(signed))
    return [cardinal(digits)[0], *joined(["the", ""], ordinal(digits)[:1])]
