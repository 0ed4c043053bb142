"""The page for one recording, which opens offline."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from datamodules.audio import SPEECH_RATE, resample
from datamodules.pronunciation.matching import match_up
from datamodules.pronunciation.text import lexicon_key
from datamodules.records import Extra
from lsf.core.method import Method
from lsf.report.advice import sound, spell, word_advice
from lsf.report.views import Picture, picture_of, render, signals_of, sound_of
from lsf.scoring.assessment import Assessment, GradedPhone

PICTURE_SECONDS = 12
LONGEST_WITH_RESPONSES = 30  # seconds; α and β take some 200 more passes
EXTRA_NAMES = {"insertion": "extra speech", "repetition": "repeated", "filler": "um"}
EXTRA_ADVICE = {
    "insertion": "something was said that is not in the text",
    "repetition": "some words were read again; the last try is scored",
    "filler": "there was an “um” or “uh”",
}


@dataclass(frozen=True)
class PhoneView:
    phone: str
    ipa: str
    letters: str
    start: float
    end: float
    score: int
    flagged: bool
    verdict: str
    signals: dict[str, list[float]]


@dataclass
class ItemView:
    """A word of the text, or speech beside it."""

    text: str
    kind: str  # a word's error, or "extra"
    start: float
    end: float
    advice: str = ""
    guessed: bool = False
    phones: list[PhoneView] = field(default_factory=list)


@dataclass(frozen=True)
class Fix:
    item: int
    subject: str
    advice: str


def page_method(seconds: float) -> Method:
    return Method(steps=16, directions=1) if seconds <= LONGEST_WITH_RESPONSES else Method(steps=8)


def recording_page(assessment: Assessment, method: Method) -> str:
    recording = assessment.recording
    samples = resample(recording.samples, recording.rate, SPEECH_RATE)
    items = _with_extras(list(_words(assessment)), assessment.extras)
    data = {
        "items": items,
        "sound": sound_of(samples),
        "pictures": _pictures(samples, recording.seconds),
        "times": {name: method.signal_times(name) for name in assessment.raw.signals},
    }
    errors = [word["error"] for word in assessment.words]
    return render(
        "recording.html",
        data,
        title=recording.id,
        assessment=assessment,
        correct=errors.count("none"),
        items=items,
        fixes=list(_fixes(items)),
    )


def _words(assessment: Assessment) -> Iterator[ItemView]:
    numbered = groupby(enumerate(assessment), lambda pair: pair[1].word_index)
    spoken = [word["word"] for word in assessment.words]
    for word, written, (_, own) in zip(
        assessment.words, _as_written(spoken, assessment.text), numbered
    ):
        numbers, phones = zip(*own)
        clauses = word_advice(phones)
        if word["added"]:
            clauses.append(f"a sound like {sound(word['added'])} was added")
        letters = spell(word["word"], tuple(phone.phone for phone in phones))
        yield ItemView(
            written,
            str(word["error"]),
            word["start"],
            word["end"],
            advice="not read" if word["error"] == "omitted" else "; ".join(clauses),
            guessed=phones[0].source == "g2p",
            phones=[
                _phone(phone, spelt, signals_of(assessment.raw.signals, number))
                for number, phone, spelt in zip(numbers, phones, letters)
            ],
        )


def _phone(phone: GradedPhone, letters: str, signals: dict[str, list[float]]) -> PhoneView:
    return PhoneView(
        phone.phone,
        phone.ipa,
        letters,
        phone.start,
        phone.end,
        score=int(phone.score),
        flagged=phone.mispronounced,
        verdict=phone.verdict or "correct",
        signals=signals,
    )


def _as_written(words: Sequence[str], text: str) -> list[str]:
    """With the text's own capitals and punctuation, where a word stands in it as it is said."""
    written = text.split()
    keys = [lexicon_key(chunk) for chunk in written]
    pairs = zip(words, match_up(words, keys))
    return [written[i] if i is not None and keys[i] == word else word for word, i in pairs]


def _with_extras(words: list[ItemView], extras: Sequence[Extra]) -> list[ItemView]:
    """Each stands before the word that was read next."""
    read = sorted((word.start, i) for i, word in enumerate(words) if word.kind != "omitted")
    before: dict[int, list[ItemView]] = {}
    for extra in extras:
        place = bisect_right(read, (extra.start, -1))
        following = read[place][1] if place < len(read) else read[-1][1] + 1
        name, advice = EXTRA_NAMES[extra.kind], EXTRA_ADVICE[extra.kind]
        view = ItemView(name, "extra", extra.start, extra.end, advice)
        before.setdefault(following, []).append(view)
    items = [item for i, word in enumerate(words) for item in (*before.get(i, ()), word)]
    return items + before.get(len(words), [])


def _fixes(items: Sequence[ItemView]) -> Iterator[Fix]:
    """A run of omitted words is one thing to fix."""
    for kind, same in groupby(range(len(items)), lambda i: items[i].kind):
        places = list(same)
        names = [lexicon_key(items[i].text) for i in places]
        if kind == "omitted":
            shown = names if len(names) <= 8 else [*names[:4], "…", *names[-3:]]
            yield Fix(places[0], " ".join(shown), "not read")
        elif kind == "mispronounced":
            yield from (Fix(i, name, items[i].advice) for i, name in zip(places, names))
        elif kind == "extra":
            yield from (Fix(i, f"At {items[i].start:.1f} s", items[i].advice) for i in places)


def _pictures(samples: np.ndarray, seconds: float) -> list[Picture]:
    """They overlap by a second, so that a word lies whole in the one where it begins."""
    starts = np.arange(math.ceil(seconds / PICTURE_SECONDS)) * PICTURE_SECONDS
    return [picture_of(samples, a, min(a + PICTURE_SECONDS + 1, seconds)) for a in starts.tolist()]
