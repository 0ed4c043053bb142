"""What to fix, in words that need no phonetics."""

from collections.abc import Sequence
from functools import cache

from lsf.scoring.assessment import GradedPhone

# Each phone's letters in a familiar word, and then its other spellings.
_SOUNDS = """AA o hot a ah al ea | AE a cat au ai | AH u cup a e i o ou oo oe io ia ai y
| AO aw saw o a au al oa ou oo ough augh | AW ow cow ou ough | AY i bike igh y ie eye ey uy ai ye
| B b bed bb | CH ch chip tch t c ti | D d dog dd ed | DH th this | EH e bed ea a ai ie ue ay ei
| ER er her ir ur or ar ear our re r urr err arr ure | EY ay day a ai ey ea eigh ei e aigh
| F f fish ff ph gh | G g go gg gu gh x | HH h hat wh j | IH i kit y e a u ui ee ea o ie
| IY ee see ea e y ie i ey ei eo | JH j jam g dg dge d gg gi | K k key c ck ch q cc x que
| L l leg ll le | M m man mm mb mn | N n no nn kn gn | NG ng sing n | OW o go oa ow oe ough ou ew
| OY oy boy oi | P p pen pp | R r red rr wr rh | S s sun ss c sc x ps z st
| SH sh ship ti ci s ss ch c ssi si | T t top tt ed th bt | TH th thin | UH oo book u oul o ou
| UW oo moon u ew o ue ou ui ough oe wo | V v van f | W w wet wh u o | Y y yes i u
| Z z zoo s zz ss x | ZH s measure si g z"""
_ENTRIES = {phone: rest for phone, *rest in map(str.split, _SOUNDS.split("|"))}
EXAMPLES_OF = {phone: f"the {letters} in {word}" for phone, (letters, word, *_) in _ENTRIES.items()}
SPELLINGS = {phone: {letters, *others} for phone, (letters, _, *others) in _ENTRIES.items()}


def sound(phone: str) -> str:
    return EXAMPLES_OF.get(phone, phone)


def word_advice(phones: Sequence[GradedPhone]) -> list[str]:
    """A clause for each flagged phone of one word."""
    letters = spell(phones[0].word, tuple(phone.phone for phone in phones))
    clauses = []
    for i, phone in enumerate(phones):
        if phone.mispronounced:
            clauses.append(f"{_name(letters, i, phone)} {_fault(phone)}")
    return clauses


def _name(letters: Sequence[str], i: int, phone: GradedPhone) -> str:
    if not letters[i]:
        return f"the sound of {sound(phone.phone)}"
    if letters.count(letters[i]) == 1:
        return f"the {letters[i]}"
    earlier = letters[:i].count(letters[i])
    return f"the {('first', 'second', 'third', 'next')[min(earlier, 3)]} {letters[i]}"


def _fault(phone: GradedPhone) -> str:
    if not phone.spoken:
        return "was missing"
    if phone.heard is None or phone.heard == phone.phone:
        return "was unclear"
    return f"sounded like {sound(phone.heard)}"


def spell(word: str, phones: tuple[str, ...]) -> tuple[str, ...]:
    """The letters of each phone, by the cheapest match. Some letters are silent."""

    @cache
    def cheapest(letter: int, phone: int) -> tuple[float, tuple[str, ...]]:
        if phone == len(phones):
            return len(word) - letter, ()
        options = []
        for size in range(min(4, len(word) - letter), -1, -1):
            letters = word[letter : letter + size]
            is_usual = letters in SPELLINGS.get(phones[phone], ())
            cost, rest = cheapest(letter + size, phone + 1)
            options.append((cost + (0 if is_usual else 1.5 + size), (letters, *rest)))
        if letter < len(word):
            cost, rest = cheapest(letter + 1, phone)
            options.append((cost + 1, rest))
        return min(options, key=lambda option: option[0])

    return cheapest(0, 0)[1]
