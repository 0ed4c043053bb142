"""Dividing the speech between the parts of a flow."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from datamodules.alignment.forced import SPHINX_DELAY
from datamodules.corpora import default_layout, read_corpus
from datamodules.module import SpeechDataModule
from datamodules.pieces import cut
from datamodules.records import InputError, Recording, Utterance
from lsf.flows.phone.framing import FrontEnd
from lsf.training.examples import Example, examples_of
from lsf.training.rooms import nobody

log = logging.getLogger(__name__)

KEPT_FROM_LISTENER = 8  # one native utterance in this many
UTTERANCES_PER_NOISE = 50
LONGEST_EXAMPLE = 40.0  # seconds


@dataclass(frozen=True)
class TrainingSpeech:
    corpus: list[Example]  # three speakers in four
    validation: list[Example]  # the fourth, who only calibrate
    native: list[Example]
    unheard: list[Example]  # native speech for the grader, which the listener has not learnt
    noise: list[Example]

    @property
    def for_listener(self) -> list[Example]:
        """Native speech is more plentiful, so beside it the corpus counts twice."""
        return self.corpus * (2 if self.native else 1) + self.native + self.noise

    @property
    def phones(self) -> set[str]:
        examples = (*self.corpus, *self.validation, *self.native, *self.unheard)
        return {segment.phone for example in examples for segment in example.segments}


def gather_speech(
    data: SpeechDataModule, native: Path | None, front_end: FrontEnd, copies: int, limit: int | None
) -> TrainingSpeech:
    """`limit` is the most utterances to take of each kind."""

    def examples(utterances: Sequence[Utterance], copies: int = copies) -> list[Example]:
        return list(examples_of(_aligned(data, utterances[:limit]), front_end, copies))

    others = read_corpus(default_layout(native), native) if native else []
    heard = [u for i, u in enumerate(others, 1) if i % KEPT_FROM_LISTENER]
    corpus = examples(data.select("fit"))
    if not corpus:
        raise InputError("no utterance could be read and aligned; there is nothing to train on")
    noises = min(len(data.listed) + len(others), limit or 10**9) // UTTERANCES_PER_NOISE + 1
    return TrainingSpeech(
        corpus,
        validation=examples(data.select("validation"), copies=0),
        native=examples(heard),
        unheard=examples(others[KEPT_FROM_LISTENER - 1 :: KEPT_FROM_LISTENER]),
        noise=list(examples_of(map(nobody, range(noises)), front_end, copies=0)),
    )


def _aligned(data: SpeechDataModule, utterances: Sequence[Utterance]) -> Iterator[Recording]:
    items = zip(utterances, data.stream(utterances, "forced"))
    for utterance, item in tqdm(
        items, "Reading", len(utterances), leave=False, delay=2, mininterval=5
    ):
        if not isinstance(item, Recording):
            log.warning(f"Skipped {item.utterance}: {item.reason}")
        else:
            delay = SPHINX_DELAY if utterance.alignment is None else 0.0
            yield from (_from_zero(piece, delay) for piece in cut(item, LONGEST_EXAMPLE))


def _from_zero(piece: Recording, delay: float) -> Recording:
    shift = delay - piece.offset
    moved = (replace(s, start=s.start + shift, end=s.end + shift) for s in piece.segments)
    return replace(piece, segments=tuple(moved), offset=0.0)
