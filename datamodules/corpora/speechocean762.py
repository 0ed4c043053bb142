"""speechocean762 (Zhang et al., Interspeech 2021) in its official layout."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from datamodules.corpora import kaldi
from datamodules.files import read_text
from datamodules.phones import to_phone
from datamodules.records import InputError, Utterance, Word

MISPRONOUNCED_BELOW = 0.5  # of the experts' mean score, from 0 to 2


RatedWord = TypedDict(
    "RatedWord", {"text": str, "phones": str | list[str], "phones-accuracy": list[float]}
)


def read(root: Path, split: str) -> Iterator[Utterance]:
    path = root / "scores.json"
    if not path.exists():
        path = root / "resource/scores.json"
    try:
        scores = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: {error}") from error
    for utterance in kaldi.read(root / split):
        try:
            yield _rated(utterance, scores[utterance.id]["words"])
        except InputError as error:
            yield replace(utterance, problem=f"{path}: {error}")
        except (KeyError, TypeError, ValueError):
            yield replace(
                utterance, problem=utterance.problem or f"{path} has no phone scores for it"
            )


def _rated(utterance: Utterance, entries: list[RatedWord]) -> Utterance:
    words = []
    for entry in entries:
        phones = entry["phones"]
        symbols = phones.split() if isinstance(phones, str) else phones
        words.append(Word(entry["text"].lower(), (tuple(map(to_phone, symbols)),)))
    ratings = tuple(float(rating) for entry in entries for rating in entry["phones-accuracy"])
    labels = tuple(int(rating < MISPRONOUNCED_BELOW) for rating in ratings)
    return replace(utterance, words=tuple(words), labels=labels, ratings=ratings)
