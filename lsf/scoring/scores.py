"""What the scorer finds, with one entry for each segment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datamodules.records import Recording, Segment

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Measurement:
    """What trajectories gave. A name that ends in `_null` was measured without the text."""

    metrics: Columns  # (segments,)
    signals: Columns  # (segments, steps)
    paths: Columns  # (segments,) of arrays (steps + 1, frames, channels), if they are kept

    @classmethod
    def join(cls, pieces: Sequence["Measurement"]) -> "Measurement":
        return cls(
            concatenate([piece.metrics for piece in pieces]),
            concatenate([piece.signals for piece in pieces]),
            concatenate([piece.paths for piece in pieces]),
        )

    def take(self, index: list[int] | slice) -> "Measurement":
        def taken(columns: Columns) -> Columns:
            return {name: values[index] for name, values in columns.items()}

        return Measurement(taken(self.metrics), taken(self.signals), taken(self.paths))


@dataclass(frozen=True)
class Scores(Measurement):
    """One recording's results. The metrics include the flow's own, and `score`."""

    recording: Recording  # with its phones placed
    segments: list[Segment]
    phone_scores: np.ndarray  # `score` for each phone, also where the segments are words
    heard: list[str] | None
    added: dict[int, str]  # by word index: a phone too many
    coordinates: int  # in all the segments

    @classmethod
    def of_pieces(cls, pieces: Sequence["Scores"]) -> "Scores":
        measured = Measurement.join(pieces)
        return cls(
            measured.metrics,
            measured.signals,
            measured.paths,
            recording=pieces[0].recording,
            segments=[segment for piece in pieces for segment in piece.segments],
            phone_scores=np.concatenate([piece.phone_scores for piece in pieces]),
            heard=pieces[0].heard and [phone for piece in pieces for phone in piece.heard or ()],
            added={word: phone for piece in pieces for word, phone in piece.added.items()},
            coordinates=sum(piece.coordinates for piece in pieces),
        )


def concatenate(pieces: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
