"""A run's utterances for its page: all of them to search, and a few that are worth a look."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from datamodules import audio
from datamodules.records import InputError
from lsf.evaluation.columns import codes, numbers
from lsf.evaluation.curves import signal_names
from lsf.report.views import Picture, picture_of, signals_of, sound_of
from lsf.runs.folder import RunFolder, listed_clip

SHOWN_UTTERANCES = 6  # in each list
EXCERPT_SECONDS = 12.0


@dataclass(frozen=True)
class Pointer:
    utterance: int
    row: int  # of the segment to mark
    note: str


@dataclass(frozen=True)
class Shortlisted:
    title: str
    meaning: str
    entries: list[Pointer]


@dataclass
class Media:
    """For the stretch around a marked segment. The audio may have moved since the run."""

    signals: dict[int, dict[str, list[float]]]  # by row
    picture: Picture | None = None
    sound: str | None = None  # from the picture's start


class Excerpts:
    def __init__(self, run: RunFolder, with_audio: bool) -> None:
        self.run = run
        self.with_audio = with_audio
        self.scores = run.table()
        self.signals = run.table("signals")
        self.listing = run.listing()
        self.owners, self.names = codes(self.scores, "utterance")
        self.edges = self.owners.searchsorted(range(len(self.names) + 1)).tolist()
        self.rank = self._percentiles("score")

    def utterances(self) -> list[tuple[str, str, str, int, int]]:
        """The id, speaker, text, first row and one past the last."""
        speakers = self.scores["speaker"].take(self.edges[:-1]).to_pylist()
        texts = [self.listing[name]["text"] for name in self.names]
        return list(zip(self.names, speakers, texts, self.edges, self.edges[1:]))

    def segments(self) -> dict[str, list[object]]:
        """Column by column, which is half the size."""
        listed = ("phone", "word", "word_index", "label", "heard")
        columns = {n: self.scores[n].to_pylist() for n in listed if n in self.scores.column_names}
        for name in ("start", "end"):
            columns[name] = numbers(self.scores, name).round(2).tolist()
        for name in ("score", *self.run.summary().plugged_in):
            values = numbers(self.scores, name).tolist()
            columns[name] = [float(f"{v:.3g}") if np.isfinite(v) else None for v in values]
        return columns | {"percentile": (100 * self.rank).astype(int).tolist()}

    def times(self) -> dict[str, list[float]]:
        return {name: self.run.signal_times(name) for name in signal_names(self.signals)}

    def lists(self) -> list[Shortlisted]:
        means = np.bincount(self.owners, self.rank) / np.bincount(self.owners)
        by_utterance = np.lexsort([self.rank, self.owners, means[self.owners]])
        lowest = self._pointers(by_utterance, "Its lowest:", SHOWN_UTTERANCES)
        meaning = "The utterances whose segments have the lowest mean percentile."
        return [self._disputed(), Shortlisted("Lowest-scoring utterances", meaning, lowest)]

    def media(self, lists: Sequence[Shortlisted]) -> dict[int, Media]:
        """By the row that is marked."""
        return {entry.row: self._media(entry) for own in lists for entry in own.entries}

    def _disputed(self) -> Shortlisted:
        labels = numbers(self.scores, "label")
        if not (labels == 1).any():
            gaps = np.abs(self.rank - self._percentiles("disp_rel"))
            entries = self._pointers(np.argsort(-gaps), "", SHOWN_UTTERANCES)
            meaning = "No errors are labelled, so these are where score and disp_rel disagree most."
            return Shortlisted("Most disputed", meaning, entries)
        rising = np.argsort(self.rank)
        half = SHOWN_UTTERANCES // 2
        missed = rising[labels[rising] == 1][::-1]
        alarms = rising[labels[rising] == 0]
        entries = self._pointers(missed, "A missed error:", half)
        entries += self._pointers(alarms, "A false alarm:", half)
        meaning = "The errors with the highest scores, and the correct segments with the lowest."
        return Shortlisted("Most disputed", meaning, entries)

    def _pointers(self, rows: np.ndarray, note: str, count: int) -> list[Pointer]:
        """The first of `rows` in each of the first utterances."""
        _, firsts = np.unique(self.owners[rows], return_index=True)
        chosen = rows[np.sort(firsts)[:count]].tolist()
        return [Pointer(int(self.owners[row]), row, note) for row in chosen]

    def _percentiles(self, name: str) -> np.ndarray:
        return (rankdata(np.nan_to_num(numbers(self.scores, name))) - 0.5) / len(self.scores)

    def _media(self, marked: Pointer) -> Media:
        entry = self.listing[self.names[marked.utterance]]
        starts = numbers(self.scores, "start")
        centred = starts[marked.row] - EXCERPT_SECONDS / 2
        start = max(0.0, min(float(centred), entry["seconds"] - EXCERPT_SECONDS))
        end = min(start + EXCERPT_SECONDS, entry["seconds"])
        rows = np.arange(*self.edges[marked.utterance : marked.utterance + 2])
        rows = rows[(start <= starts[rows]) & (starts[rows] <= end)]
        own = self.signals.take(rows)
        signals = {name: numbers(own, name) for name in signal_names(own)}
        media = Media({row: signals_of(signals, i) for i, row in enumerate(rows.tolist())})
        with suppress(InputError):
            samples = audio.resample(*audio.load(listed_clip(entry)), audio.SPEECH_RATE)
            media.picture = picture_of(samples, start, end)
            if self.with_audio:
                first, last = (round(time * audio.SPEECH_RATE) for time in (start, end))
                media.sound = sound_of(samples[first:last])
        return media
