"""The segments that are scored, phones or whole words, and the frames that are masked for them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from datamodules.records import Level, Segment
from lsf.core.method import Method
from lsf.flows.base import Sample


def slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(accumulate(sizes, initial=0))]


class Segmentation:
    def __init__(self, sample: Sample, level: Level) -> None:
        self.sample = sample
        phones = sample.recording.segments
        if level == "word":
            self.members = slices([len(word) for word in sample.recording.words])
            self.segments = [_whole_word(phones[own]) for own in self.members]
        else:
            self.members = slices([1] * len(phones))
            self.segments = list(phones)
        first, last = sample.spans.T.tolist()
        self.spans = torch.tensor([(min(first[own]), max(last[own])) for own in self.members])

    def __len__(self) -> int:
        return len(self.segments)

    @property
    def coordinates(self) -> int:
        return int(self.spans.diff().sum()) * self.sample.features.shape[1]

    def means(self, per_phone: np.ndarray) -> np.ndarray:
        values = np.asarray(per_phone)
        if values.shape != (len(self.sample.spans),):
            raise TypeError("a flow's own scores must have one value for each phone")
        return np.array([values[own].mean() for own in self.members])

    def spread(self, per_segment: np.ndarray) -> np.ndarray:
        """Each phone gets its segment's value."""
        return np.repeat(per_segment, [own.stop - own.start for own in self.members])

    def joined(self, per_phone: Sequence[str]) -> list[str]:
        return [" ".join(per_phone[own]) for own in self.members]

    def masked(self, group: Tensor, method: Method, pauses_too: bool) -> Tensor:
        """The spans to hide in the audio context while the segments of `group` are measured."""
        if method.context == "unmasked":
            return self.spans[:0]
        spans = self._widened(self.spans[group]) if method.widen else self.spans[group]
        if method.context == "shared" and pauses_too:
            return torch.stack([spans.min(), spans.max()])[None]
        return spans

    def _widened(self, spans: Tensor) -> Tensor:
        """A short span grows evenly on both sides, to the sample's mean phone length."""
        usual = self.sample.spans.diff().double().mean().round().long()
        first, last = spans.T
        lacking = (usual - (last - first)).clamp(min=0)
        widened = torch.stack([first - lacking // 2, last + (lacking + 1) // 2], 1)
        return widened.clamp(0, len(self.sample.features))


def _whole_word(phones: Sequence[Segment]) -> Segment:
    """A word is mispronounced if any of its phones is."""
    labels = [phone.label for phone in phones]
    ratings = [phone.rating for phone in phones if phone.rating is not None]
    label_without_errors = None if None in labels else 0
    return replace(
        phones[0],
        phone=" ".join(phone.phone for phone in phones),
        end=phones[-1].end,
        index=phones[0].word_index,
        label=1 if 1 in labels else label_without_errors,
        rating=sum(ratings) / len(ratings) if ratings else None,
    )
