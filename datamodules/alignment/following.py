"""Following a reader: which words were read, when, and what else was said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice, product
from typing import NamedTuple

import numpy as np

from datamodules.alignment import search
from datamodules.alignment.extras import Leftovers
from datamodules.alignment.search import ADDED, EXPECTED, Costs, Network, Sounds
from datamodules.records import (
    NOT_FOUND,
    Extra,
    InputError,
    Phrase,
    Pronunciation,
    Script,
    Segment,
    Word,
)

Variant = Sequence[tuple[Word, Pronunciation]]
MOST_VARIANTS = 12  # of one reading of a numeral
LEAST_LEAD = 3  # of right phones over wrong ones, somewhere in a text that was read
CLEAR_LEAD = 5
# A phone that is added at a word's edge belongs to the word, if it is this long and this sure.
SHORTEST_ADDED = 3
LONGEST_ADDED = 10  # a longer vowel is a filler
SURE_OF_ADDED = 0.8


class Posteriors(NamedTuple):
    """What a model heard in each frame."""

    logs: np.ndarray  # (frames, phones + 1), with the pause last
    phones: Sequence[str]
    frames_per_second: float


class Followed(NamedTuple):
    segments: list[Segment]  # in the text's order
    extras: list[Extra]


@dataclass(frozen=True)
class Attempt:
    """One reading of one phrase."""

    phrase: int
    variant: Variant
    start: int
    states: np.ndarray  # of each frame: 3 times its slot, plus its state
    classes: np.ndarray  # of each slot

    @property
    def end(self) -> int:
        return self.start + len(self.states)

    @property
    def spans(self) -> np.ndarray:
        """(slots, 2): each phone's first frame and one past its last. A missing one has none."""
        slots = 3 * np.arange(len(self.classes))
        return self.start + self.states.searchsorted(np.stack([slots, slots + ADDED], 1))

    @property
    def lead(self) -> int:
        """The phones that were said as expected, less the others."""
        return 2 * int((np.unique(self.states) % 3 == EXPECTED).sum()) - len(self.classes)


def follow(script: Script, posteriors: Posteriors, costs: Costs = Costs()) -> Followed:  # noqa: B008
    """Of several readings of a word, the last one counts."""
    sounds = _sounds(posteriors.logs, costs)
    options = [list(_variants(phrase)) for phrase in script.phrases]
    attempts = _without_echoes(list(_attempts(options, sounds, posteriors.phones, costs)))
    if not attempts or not (len(options) == 1 or _has_read_something(attempts, sounds)):
        raise InputError(NOT_FOUND)

    last = {attempt.phrase: attempt for attempt in attempts}
    spans = {phrase: attempt.spans for phrase, attempt in last.items()}
    repeated = _repeated(attempts, len(sounds.free))
    taken = np.zeros(len(sounds.free), bool)
    for start, end in np.concatenate(list(spans.values())):
        taken[start:end] = True
    _take_added_phones(list(spans.values()), taken, sounds, posteriors)

    times = _edge_times(attempts, sounds, posteriors)
    segments: list[Segment] = []
    for phrase, own in enumerate(options):
        if phrase in last:
            segments += _segments(last[phrase].variant, times[spans[phrase]].tolist(), segments)
        else:
            now = segments[-1].end if segments else float(times[attempts[0].start])
            segments += _segments(own[0], [[now, now]] * _length(own[0]), segments)
    return Followed(segments, Leftovers(sounds, taken, repeated, posteriors.phones, times).extras())


def _sounds(logs: np.ndarray, costs: Costs) -> Sounds:
    logs = np.ascontiguousarray(logs, np.float32)
    free = search.free_path(logs, costs.change)
    cost = np.take_along_axis(logs, free[:, None], 1) - logs
    silent = free == logs.shape[1] - 1
    onset = (np.diff(free, prepend=-1) != 0) & ~silent
    return Sounds(cost.clip(max=costs.worst_frame), free, onset, silent)


def _variants(phrase: Phrase) -> Iterator[Variant]:
    for words in phrase.readings:
        choices = product(*(word.pronunciations for word in words))
        for choice in islice(choices, MOST_VARIANTS):
            yield list(zip(words, choice))


def _length(variant: Variant) -> int:
    return sum(len(phones) for _, phones in variant)


def _network(options: Sequence[Sequence[Variant]], known: Sequence[str]) -> Network:
    classes = {phone: i for i, phone in enumerate(known)}
    words = [phones for own in options for variant in own for _, phones in variant]
    if unknown := {phone for phones in words for phone in phones} - classes.keys():
        raise InputError(f"unknown phone {min(unknown)!r}: the flow knows {' '.join(known)}")
    sizes = (_length(variant) for own in options for variant in own)
    return Network(
        phones=np.array([classes[phone] for phones in words for phone in phones]),
        ends_word=np.array([i == len(phones) - 1 for phones in words for i in range(len(phones))]),
        first_slot=np.array(list(accumulate(sizes, initial=0))),
        first_variant=np.array(list(accumulate(map(len, options), initial=0))),
        length=np.array([_length(own[0]) for own in options]),
    )


def _attempts(
    options: Sequence[Sequence[Variant]], sounds: Sounds, known: Sequence[str], costs: Costs
) -> Iterator[Attempt]:
    network = _network(options, known)
    variants = [(phrase, variant) for phrase, own in enumerate(options) for variant in own]
    for number, start, end in search.find_phrases(sounds, network, costs).tolist():
        states = search.find_states(number, start, end, sounds, network, costs)
        classes = network.phones[network.first_slot[number] : network.first_slot[number + 1]]
        phrase, variant = variants[number]
        yield Attempt(phrase, variant, start, states, classes)


def _without_echoes(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Other talk can resemble words that were read. Only a clear second reading replaces one."""
    kept: list[Attempt] = []
    read: set[int] = set()
    for _, numbered in groupby(enumerate(attempts), lambda pair: pair[1].phrase - pair[0]):
        run = [attempt for _, attempt in numbered]
        phrases = {attempt.phrase for attempt in run}
        phones = sum(len(attempt.classes) for attempt in run)
        if not phrases <= read or sum(attempt.lead for attempt in run) >= min(CLEAR_LEAD, phones):
            kept += run
            read |= phrases
    return kept


def _has_read_something(attempts: Sequence[Attempt], sounds: Sounds) -> bool:
    """Other speech can be taken for the text, but then no stretch of it fits well."""
    leads = accumulate((a.lead for a in attempts), lambda run, lead: max(run, 0) + lead, initial=0)
    phones_heard = int(sounds.onset.sum())
    return max(leads) >= min(LEAST_LEAD, phones_heard // 5)


def _repeated(attempts: Sequence[Attempt], frames: int) -> np.ndarray:
    """The frames of earlier readings. One that is mostly wrong is just other speech."""
    last = {attempt.phrase: attempt for attempt in attempts}
    repeated = np.zeros(frames, bool)
    for is_last, same in groupby(attempts, lambda attempt: attempt is last[attempt.phrase]):
        run = list(same)
        if not is_last and sum(attempt.lead for attempt in run) >= 0:
            repeated[run[0].start : run[-1].end] = True
    return repeated


def _take_added_phones(
    phrases: Sequence[np.ndarray], taken: np.ndarray, sounds: Sounds, posteriors: Posteriors
) -> None:
    """Widen each phrase's spans over one clear phone that stands alone at its edge."""
    spare = np.pad(~taken & ~sounds.silent, 1)
    starts = {spans[0, 0]: spans for spans in phrases}
    ends = {spans[-1, 1]: spans for spans in phrases}
    for first, last in np.flatnonzero(np.diff(spare)).reshape(-1, 2):
        heard = sounds.free[first:last]
        sureness = np.exp(posteriors.logs[first:last, heard[0]]).mean()
        if not SHORTEST_ADDED <= last - first <= LONGEST_ADDED:
            continue
        if np.ptp(heard) or sureness < SURE_OF_ADDED:
            continue
        if last in starts:
            starts[last][0, 0] = first
        elif first in ends:
            ends[first][-1, 1] = last
        taken[first:last] = last in starts or first in ends


def _edge_times(attempts: Sequence[Attempt], sounds: Sounds, posteriors: Posteriors) -> np.ndarray:
    """The time of each frame's start, moved to where the posteriors of its two sides cross."""
    classes = sounds.free.copy()
    for attempt in attempts:
        slots, states = np.divmod(attempt.states, 3)
        own = classes[attempt.start : attempt.end]
        own[states == EXPECTED] = attempt.classes[slots[states == EXPECTED]]
    before, after = classes[:-1], classes[1:]
    edges = np.arange(1, len(classes))

    def share_of_before(frames: np.ndarray) -> np.ndarray:
        odds = posteriors.logs[frames, before] - posteriors.logs[frames, after]
        return (1 + np.tanh(odds / 2)) / 2

    shifts = (share_of_before(edges) + share_of_before(edges - 1) - 1).clip(-0.49, 0.49)
    frames = np.arange(len(classes) + 1) + np.pad(shifts, 1)
    return (frames / posteriors.frames_per_second).round(4)


def _segments(
    variant: Variant, spans: Sequence[Sequence[float]], earlier: Sequence[Segment]
) -> list[Segment]:
    first_word = earlier[-1].word_index + 1 if earlier else 0
    segments: list[Segment] = []
    for word_index, (word, phones) in enumerate(variant, first_word):
        own = spans[len(segments) : len(segments) + len(phones)]
        omitted = all(start == end for start, end in own)
        first_phone = len(earlier) + len(segments)
        segments += [
            Segment(phone, start, end, word.text, word_index, i, word.source, omitted=omitted)
            for i, (phone, (start, end)) in enumerate(zip(phones, own), first_phone)
        ]
    return segments
