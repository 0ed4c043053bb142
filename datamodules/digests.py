"""Hashes of all that utterances are scored from. Moving a corpus does not change them."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from datamodules.files import file_hash
from datamodules.records import Utterance


def digest_utterances(utterances: Iterable[Utterance]) -> dict[str, str]:
    @cache
    def content(path: Path) -> str:
        try:
            return file_hash(path, 64)
        except (OSError, ValueError):
            return ""

    def digest(u: Utterance) -> str:
        audio = content(u.clip.path), u.clip.start, u.clip.end, u.clip.channel
        words = [(word.text, word.pronunciations) for word in u.words]
        alignment = content(u.alignment) if isinstance(u.alignment, Path) else u.alignment
        expected = u.text, u.phones, words, alignment
        labels = u.speaker, u.labels, u.ratings, u.said, u.correct, bool(u.problem)
        return hashlib.sha256(repr((audio, expected, labels)).encode()).hexdigest()[:16]

    return {utterance.id: digest(utterance) for utterance in utterances}
