"""A corpus as frames, and the crops that flow matching trains on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.records import Recording, Segment
from lsf.flows.phone.flow import PhoneFlow
from lsf.flows.phone.inventory import QUARTERS, Inventory

CLEAN = 1.8  # the lowest rating, out of 2, at which a phone counts as an example of itself
PAUSE_FRAMES = 5  # that are kept on each side of speech


def is_clean(segment: Segment) -> bool:
    return not segment.label and (segment.rating is None or segment.rating >= CLEAN)


class Crop(NamedTuple):
    """Each is (rows, frames, ...)."""

    x: Tensor
    context: Tensor
    tokens: Tensor


@dataclass(frozen=True)
class Frames:
    """The speech of a corpus, end to end. Phones that were not said well have the unknown token."""

    values: Tensor
    tokens: Tensor
    inventory: Inventory

    @classmethod
    def join(cls, flow: PhoneFlow, recordings: Iterable[tuple[Recording, Tensor]]) -> "Frames":
        inventory = flow.inventory
        values, tokens = [], []
        for recording, features in recordings:
            spoken = [segment for segment in recording.segments if segment.spoken]
            if not spoken:
                continue
            clean = torch.tensor([is_clean(segment) for segment in spoken])
            classes = inventory.classes(spoken).where(clean, inventory.unknown)
            spans = flow.frame_spans(spoken, recording.offset, len(features))
            own = inventory.frame_tokens(classes, spans, len(features))
            speech = (own // QUARTERS != inventory.pause).float()
            near = F.max_pool1d(speech[None], 2 * PAUSE_FRAMES + 1, 1, PAUSE_FRAMES)[0] > 0
            values.append(features.cpu()[near])
            tokens.append(own[near])
        return cls(torch.cat(values), torch.cat(tokens), inventory)

    @property
    def classes(self) -> Tensor:
        return self.tokens // QUARTERS

    @property
    def known(self) -> Tensor:
        return (self.classes != self.inventory.unknown).nonzero()[:, 0]


@dataclass
class Crops:
    """An epoch of random batches, masked in every way that scoring masks them."""

    frames: Frames
    batches: int
    rows: int
    length: int
    generator: torch.Generator

    def __len__(self) -> int:
        return self.batches

    def __iter__(self) -> Iterator[Crop]:
        classes = self.frames.classes
        begins = (classes.diff() != 0) | (self.frames.tokens.diff() < 0)
        segments = F.pad(begins, (1, 0)).cumsum(0)
        length = min(self.length, len(classes))
        for _ in range(self.batches):
            first = torch.randint(
                len(classes) - length + 1, (self.rows, 1), generator=self.generator
            )
            index = first + torch.arange(length)
            yield self._crop(index, segments[index] - segments[first])

    def _crop(self, index: Tensor, segments: Tensor) -> Crop:
        inventory = self.frames.inventory
        x = self.frames.values[index].float()
        tokens = self.frames.tokens[index]

        def by_row() -> Tensor:
            return torch.rand(self.rows, 1, generator=self.generator)

        def by_segment() -> Tensor:
            return torch.rand(segments.shape, generator=self.generator).gather(1, segments)

        all_masked = by_row() < 0.6
        masked = (all_masked | (by_segment() < by_row())) & (tokens // QUARTERS != inventory.pause)
        null = by_row() < 0.2
        partly_known = by_row() < 0.3
        hidden = null | (partly_known & (by_segment() < by_row() / 2))
        tokens = tokens.masked_fill(hidden, inventory.unknown * QUARTERS)
        return Crop(x, x * ~masked[..., None], tokens)
