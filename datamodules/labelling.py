"""Error labels from a record of what was said."""

from collections.abc import Sequence

from datamodules.lexicon import Lexicon, match_up
from datamodules.phones import ALLOPHONES
from datamodules.records import Segment

# A flap or a reduced vowel is a correct way to say either of two dictionary phones.
EITHER = {"DX": ("T", "D"), "AX": ("AH", "IH"), "IX": ("IH", "AH")}


def label_errors(words: Sequence[Sequence[Segment]], said: Sequence[str], lexicon: Lexicon) -> list[int]:
    """1 for each expected phone that `said` replaces or lacks. Insertions count for nothing.

    `said` holds upper-case phones and lower-case words; a word of the prompt stands for its expected phones.
    """
    prompt = [(word[0].word, [segment.phone for segment in word]) for word in words]
    anywhere = dict(prompt)
    heard: list[str] = []
    for token, match in zip(said, match_up(said, [word for word, _ in prompt])):
        if token.isupper():
            heard.append(token)
        elif match is not None and prompt[match][0] == token:
            heard += prompt[match][1]
        else:
            heard += anywhere.get(token) or lexicon.word(token).pronunciations[0]
    expected = [phone for _, phones in prompt for phone in phones]
    plain = [ALLOPHONES.get(symbol, symbol) for symbol in heard]
    return [
        int(match is None or phone not in EITHER.get(heard[match], (plain[match],)))
        for phone, match in zip(expected, match_up(expected, plain))
    ]
