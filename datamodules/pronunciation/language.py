"""Refusing text that is plainly not English. Names and made-up words pass."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from datamodules.pronunciation.dictionaries import is_common
from datamodules.records import InputError

FEWEST_WORDS = 3  # fewer could be any language
USUAL_SHARE = 0.75  # of common English words, above which no detector is asked
SURE = 0.7


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def check_english(text: str, words: Sequence[str]) -> None:
    """`words` are those of the text that the user has not given a pronunciation."""
    common = sum(is_common(word.partition("'")[0]) for word in words)
    if len(words) < FEWEST_WORDS or common > USUAL_SHARE * len(words):
        return
    language, chance = _detector().classify(text.lower())
    if language not in ("en", "pcm") and chance > SURE:  # pcm is an English-based creole
        raise InputError(
            f"the text is not English (it looks like {language!r}). If it is, give its words in a"
            " lexicon, or its phones"
        )
