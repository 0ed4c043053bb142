"""A corpus as frames, and the crops that flow matching trains on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.records import Segment
from lsf.flows.phone.flow import PhoneFlow
from lsf.flows.phone.inventory import QUARTERS, Inventory
from lsf.training.examples import is_clean

PAUSE_FRAMES = 5  # that are kept on each side of speech


class Crop(NamedTuple):
    """Each is (rows, frames, ...)."""

    x: Tensor
    context: Tensor
    tokens: Tensor
    noise: Tensor
    time: Tensor  # (rows, 1)


@dataclass(frozen=True)
class Frames:
    """The speech of a corpus, end to end. Phones that were not said well have the unknown token."""

    values: Tensor
    tokens: Tensor
    inventory: Inventory

    @classmethod
    def join(cls, flow: PhoneFlow, speech: Iterable[tuple[Sequence[Segment], Tensor]]) -> "Frames":
        inventory = flow.inventory
        values, tokens = [], []
        for segments, features in speech:
            spoken = [segment for segment in segments if segment.spoken]
            if not spoken:
                continue
            clean = torch.tensor([is_clean(segment) for segment in spoken])
            classes = inventory.classes(spoken).where(clean, inventory.unknown)
            spans = flow.frame_spans(spoken, 0.0, len(features))
            own = inventory.frame_tokens(classes, spans, len(features))
            is_speech = (own // QUARTERS != inventory.pause).float()
            near = F.max_pool1d(is_speech[None], 2 * PAUSE_FRAMES + 1, 1, PAUSE_FRAMES)[0] > 0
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
    time_power: float
    seed: int
    done: int = 0  # batches of the epoch that is under way

    def state_dict(self) -> dict[str, int]:
        return {"done": self.done}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.done = state["done"]

    def __len__(self) -> int:
        return self.batches

    def __iter__(self) -> Iterator[Crop]:
        classes = self.frames.classes
        begins = (classes.diff() != 0) | (self.frames.tokens.diff() < 0)
        segments = F.pad(begins, (1, 0)).cumsum(0)
        length = min(self.length, len(classes))
        for number in range(self.done % self.batches, self.batches):
            self.generator = torch.Generator().manual_seed(self.seed * 7919 + number)
            self.done = number + 1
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
        noise = torch.randn(x.shape, generator=self.generator)
        time = by_row() ** self.time_power  # phones are decided near the noise
        return Crop(x, x * ~masked[..., None], tokens, noise, time)
