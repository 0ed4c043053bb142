"""Error labels from a record of what was said."""

from collections.abc import Mapping, Sequence

from datamodules.phones import ALLOPHONES
from datamodules.pronunciation.matching import match_up
from datamodules.records import Pronunciation, Segment

# A flap or a reduced vowel is a correct way to say either of two dictionary phones.
EITHER = {"DX": ("T", "D"), "AX": ("AH", "IH"), "IX": ("IH", "AH")}


def label_errors(
    words: Sequence[Sequence[Segment]], said: Sequence[str], usual: Mapping[str, Pronunciation]
) -> list[int]:
    """1 for each expected phone that `said` replaces or lacks. Insertions count for nothing.

    `said` holds upper-case phones and lower-case words, whose pronunciations are in `usual`.
    """
    heard = _heard_phones(words, said, usual)
    expected = [segment.phone for word in words for segment in word]
    plain = [ALLOPHONES.get(symbol, symbol) for symbol in heard]
    return [
        int(match is None or phone not in EITHER.get(heard[match], (plain[match],)))
        for phone, match in zip(expected, match_up(expected, plain))
    ]


def _heard_phones(
    words: Sequence[Sequence[Segment]], said: Sequence[str], usual: Mapping[str, Pronunciation]
) -> list[str]:
    """A word of the prompt stands for its expected phones."""
    spellings = [word[0].word for word in words]
    pronunciations = [[segment.phone for segment in word] for word in words]
    anywhere = dict(zip(spellings, pronunciations))
    heard: list[str] = []
    for token, match in zip(said, match_up(said, spellings)):
        if token.isupper():
            heard.append(token)
        elif match is not None and spellings[match] == token:
            heard += pronunciations[match]
        else:
            heard += anywhere.get(token) or usual[token]
    return heard
